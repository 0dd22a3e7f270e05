//! A physics group's commands.

use std::mem::MaybeUninit;

use fogline_sdk::{Body, JointId, Layers, PhysicsGroup};

use crate::{
    bodies::{FoglineBody, FoglineBodyKind},
    colliders::FoglineCollider,
    handles::{self, FoglineHandle},
    joints::FoglineJoint,
    math::{FoglineId, FoglinePose, FoglineVec3, id},
    memory::{Out, duration, read, read_all, read_plain, write_optional},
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
    unsafe { fogline_physics_spawn_with(group, body, std::ptr::null(), 0, object) }
}

unsafe fn read_body(
    body: *const FoglineBody,
    colliders: *const FoglineCollider,
    count: usize,
) -> CallResult<Body> {
    let colliders =
        unsafe { read_all("colliders", colliders, count) }?.into_iter().map(FoglineCollider::collider);
    unsafe { read("body", body) }?.body(colliders.collect::<CallResult<_>>()?)
}

/// Adds a body that has up to 255 more colliders than its own shape. They get the indices from 1 on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_spawn_with(
    group: FoglineHandle,
    body: *const FoglineBody,
    colliders: *const FoglineCollider,
    count: usize,
    object: *mut FoglineId,
) -> FoglineResult {
    with(group, |physics| unsafe {
        write_optional(object, physics.spawn(read_body(body, colliders, count)?)?.to_bits())
    })
}

/// Gives a body the shape, mass, settings and tag of `body`, and just these more colliders. It keeps its id, its kind, its
/// motion and its joints.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_set_body(
    group: FoglineHandle,
    object: FoglineId,
    body: *const FoglineBody,
    colliders: *const FoglineCollider,
    count: usize,
) -> FoglineResult {
    with(group, |physics| Ok(physics.set_body(id(object), unsafe { read_body(body, colliders, count) }?)?))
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

/// Spins a dynamic body about its centre of mass, in newton metre seconds about the world's axes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_angular_impulse(
    group: FoglineHandle,
    object: FoglineId,
    impulse: *const FoglineVec3,
) -> FoglineResult {
    with(
        group,
        |physics| Ok(physics.angular_impulse(id(object), unsafe { read_plain("impulse", impulse) }?)?),
    )
}

/// Sets the force at a body's centre of mass, and the torque on it, which act in every step until they are set again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_set_force(
    group: FoglineHandle,
    object: FoglineId,
    force: *const FoglineVec3,
    torque: *const FoglineVec3,
) -> FoglineResult {
    with(group, |physics| unsafe {
        Ok(physics.set_force(id(object), read_plain("force", force)?, read_plain("torque", torque)?)?)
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

/// Sets a body's velocities. A kinematic body keeps them until it is given others, or a move.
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

/// Says whether the game steers a body, such as a player. While a worker has the group, that body, what is jointed to it and what is near it are simulated in the game, with no lag.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_physics_set_controlled(
    group: FoglineHandle,
    object: FoglineId,
    is_controlled: bool,
) -> FoglineResult {
    with(group, |physics| Ok(physics.set_controlled(id(object), is_controlled)?))
}

/// Gives `FOGLINE_RESULT_NONE` unless the game has said that it controls a body.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_physics_is_controlled(group: FoglineHandle, object: FoglineId) -> FoglineResult {
    with(group, |physics| if physics.is_controlled(id(object)) { Ok(()) } else { Err(NONE) })
}

/// Gives `FOGLINE_RESULT_NONE` unless a body is simulated in the near field. None is while the whole group is in the game.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_physics_is_near(group: FoglineHandle, object: FoglineId) -> FoglineResult {
    with(group, |physics| if physics.is_near(id(object)) { Ok(()) } else { Err(NONE) })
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

/// Replaces a joint with another between the same bodies. It is no error if the joint has just broken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_set_joint(
    group: FoglineHandle,
    joint_id: u64,
    joint: *const FoglineJoint,
) -> FoglineResult {
    with(
        group,
        |physics| Ok(physics.set_joint(JointId(joint_id), unsafe { read("joint", joint) }?.joint()?)?),
    )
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
