//! What is on screen of a group, a world or a watch.

use fogline_sdk::{Error, Motion, ObjectId};

use crate::{
    bodies::FoglineBody,
    handles::{self, FoglineHandle, SessionMember},
    math::{FoglineId, FoglineMotion, FoglineObjectMotion, FoglineObjectPose, id},
    memory::{Out, fill},
    outcome::{CallResult, FoglineResult, NONE, call},
};

const VIEW: &str = "a physics or AI group, a world or a watch";
pub(crate) const SOLID_VIEW: &str = "a physics group, a world or a watch";

/// Evaluates `$body` with whichever kind of view a handle stands for.
macro_rules! with_view {
    ($handle:expr, $view:ident => $body:expr) => {
        handles::with($handle, VIEW, |entry, member| {
            let session = &entry.session;
            let outcome: Result<CallResult, Error> = match member {
                SessionMember::Group(group) => session
                    .physics(group)
                    .map(|$view| $body)
                    .or_else(|_| session.ai(group).map(|$view| $body)),
                SessionMember::World(world) => session.world(world).map(|$view| $body),
                SessionMember::Watch(watch) => session.watched(watch).map(|$view| $body),
                SessionMember::Session => return None,
            };
            outcome.ok()
        })
    };
}

unsafe fn list<T: From<(ObjectId, Motion)>>(
    view: FoglineHandle,
    array: *mut T,
    capacity: usize,
    count: *mut usize,
) -> FoglineResult {
    call(|| with_view!(view, view => unsafe { fill(array, capacity, count, view.motions().map(T::from)) }))
}

/// Where to draw every object of a physics or AI group, a world or a watch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_poses(
    view: FoglineHandle,
    poses: *mut FoglineObjectPose,
    capacity: usize,
    count: *mut usize,
) -> FoglineResult {
    unsafe { list(view, poses, capacity, count) }
}

/// The same, with their velocities.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_motions(
    view: FoglineHandle,
    motions: *mut FoglineObjectMotion,
    capacity: usize,
    count: *mut usize,
) -> FoglineResult {
    unsafe { list(view, motions, capacity, count) }
}

/// One object's pose and velocities. It gives NONE unless that is on screen.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_motion(
    view: FoglineHandle,
    object: FoglineId,
    motion: *mut FoglineMotion,
) -> FoglineResult {
    let set = |found: Option<Motion>| unsafe { Out::new("motion", motion) }?.set(found.ok_or(NONE)?.into());
    call(|| with_view!(view, view => set(view.motion(id(object)))))
}

/// A body of a physics group or a watch, as it was spawned or last changed, or an object that is in sight in a world. It gives NONE if there is no such one.
/// Its kind is the one that it has now. For where it is, call `fogline_motion`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_body(
    view: FoglineHandle,
    object: FoglineId,
    body: *mut FoglineBody,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::versioned("body", body) }?;
        handles::with(view, SOLID_VIEW, |entry, member| {
            let found = match member {
                SessionMember::Group(group) => entry.session.physics(group).ok()?.body(id(object)),
                SessionMember::World(world) => entry
                    .session
                    .world(world)
                    .ok()?
                    .object(id(object))
                    .map(|seen| (&**seen.body, seen.body.kind)),
                SessionMember::Watch(watch) => {
                    entry.session.watched(watch).ok()?.body(id(object)).map(|body| (body, body.kind))
                }
                SessionMember::Session => return None,
            };
            Some(found.ok_or(NONE).and_then(|(body, kind)| out.set(entry.lent.body(body, kind))))
        })
    })
}
