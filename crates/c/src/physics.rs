//! A physics group's commands and queries.

use std::mem::MaybeUninit;

use fogline_sdk::{JointId, Layers, PhysicsGroup, Pose};

use crate::{
    bodies::{FoglineBody, FoglineBodyKind, FoglineJoint},
    handles::{self, FoglineHandle},
    math::{FoglineId, FoglinePose, FoglineVec3, id},
    memory::{Out, duration, fill, read, read_plain, write_optional},
    outcome::{CallResult, FoglineResult, NONE, call},
};

pub(crate) fn with(
    group: FoglineHandle,
    work: impl FnOnce(&mut PhysicsGroup) -> CallResult,
) -> FoglineResult {
    call(|| handles::group(group, |entry, group| work(entry.session.physics_mut(group)?)))
}

/// Adds a body. Its id can be used in commands at once. `object` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_spawn(
    group: FoglineHandle,
    body: *const FoglineBody,
    object: *mut FoglineId,
) -> FoglineResult {
    with(group, |physics| unsafe {
        write_optional(object, physics.spawn(read("body", body)?.body()?)?.to_bits())
    })
}

/// Removes a body and its joints.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_physics_remove(group: FoglineHandle, object: FoglineId) -> FoglineResult {
    with(group, |physics| Ok(physics.remove(id(object))?))
}

/// Pushes a dynamic body, in newton seconds: at `point` in the world or, if that is null, at its centre of mass.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_impulse(
    group: FoglineHandle,
    object: FoglineId,
    impulse: *const FoglineVec3,
    point: *const FoglineVec3,
) -> FoglineResult {
    with(group, |physics| match unsafe { (read_plain("impulse", impulse)?, read_plain("point", point)) } {
        (impulse, Ok(point)) => Ok(physics.impulse_at(id(object), impulse, point)?),
        (impulse, Err(_)) => Ok(physics.impulse(id(object), impulse)?),
    })
}

/// Pushes dynamic bodies away from `centre`: with all of `impulse` there, and none at `radius`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_radial_impulse(
    group: FoglineHandle,
    centre: *const FoglineVec3,
    radius: f32,
    impulse: f32,
) -> FoglineResult {
    with(group, |physics| {
        Ok(physics.radial_impulse(unsafe { read_plain("centre", centre) }?, radius, impulse)?)
    })
}

/// Sets a dynamic body's velocities.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_set_velocity(
    group: FoglineHandle,
    object: FoglineId,
    linear: *const FoglineVec3,
    angular: *const FoglineVec3,
) -> FoglineResult {
    with(group, |physics| unsafe {
        Ok(physics.set_velocity(
            id(object),
            read_plain("linear", linear)?,
            read_plain("angular", angular)?,
        )?)
    })
}

/// Puts a body elsewhere, meeting nothing on the way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_teleport(
    group: FoglineHandle,
    object: FoglineId,
    pose: *const FoglinePose,
) -> FoglineResult {
    with(group, |physics| Ok(physics.teleport(id(object), unsafe { read_plain("pose", pose) }?)?))
}

/// Moves a kinematic body to `pose` at a steady speed, `within` this many simulated seconds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_move_kinematic(
    group: FoglineHandle,
    object: FoglineId,
    pose: *const FoglinePose,
    within: f64,
) -> FoglineResult {
    with(group, |physics| {
        Ok(physics.move_kinematic(
            id(object),
            unsafe { read_plain("pose", pose) }?,
            duration("within", within)?,
        )?)
    })
}

/// Switches a body between dynamic and kinematic.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_physics_set_kind(
    group: FoglineHandle,
    object: FoglineId,
    kind: MaybeUninit<FoglineBodyKind>,
) -> FoglineResult {
    with(group, |physics| Ok(physics.set_kind(id(object), FoglineBodyKind::kind(kind)?)?))
}

/// Joins two bodies. `joint_id` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_join(
    group: FoglineHandle,
    joint: *const FoglineJoint,
    joint_id: *mut u64,
) -> FoglineResult {
    with(group, |physics| unsafe {
        write_optional(joint_id, physics.join(read("joint", joint)?.joint()?)?.0)
    })
}

/// Removes a joint. It is no error if the joint has just broken.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_physics_unjoin(group: FoglineHandle, joint_id: u64) -> FoglineResult {
    with(group, |physics| Ok(physics.unjoin(JointId(joint_id))?))
}

/// A joint. It gives NONE once that has broken or been removed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_joint(
    group: FoglineHandle,
    joint_id: u64,
    joint: *mut FoglineJoint,
) -> FoglineResult {
    with(group, |physics| {
        unsafe { Out::versioned("joint", joint) }?
            .set(FoglineJoint::of(physics.joint(JointId(joint_id)).ok_or(NONE)?))
    })
}

/// By default it is 9.81 downwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_set_gravity(
    group: FoglineHandle,
    gravity: *const FoglineVec3,
) -> FoglineResult {
    with(group, |physics| Ok(physics.set_gravity(unsafe { read_plain("gravity", gravity) }?)?))
}

/// Makes an event of each blow of at least `min_impulse` newton seconds to a body on one of `layers`.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_physics_report_contacts(
    group: FoglineHandle,
    layers: u32,
    min_impulse: f32,
) -> FoglineResult {
    with(group, |physics| Ok(physics.report_contacts(Layers(layers), min_impulse)?))
}

/// The bodies on screen, on any of `layers`, that a shape at `pose` touches.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_overlap(
    group: FoglineHandle,
    shape: FoglineHandle,
    pose: *const FoglinePose,
    layers: u32,
    objects: *mut FoglineId,
    capacity: usize,
    count: *mut usize,
) -> FoglineResult {
    with(group, |physics| unsafe {
        let found = physics.overlap(
            &handles::shape(shape)?,
            Pose::from(read_plain("pose", pose)?),
            Layers(layers),
        )?;
        fill(objects, capacity, count, found.into_iter().map(|id| id.to_bits()))
    })
}
