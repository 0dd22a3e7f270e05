//! A physics group that the game's own engine simulates.

use std::collections::VecDeque;

use fogline_sdk::{Body, Command, Joint, JointId, Motion, ObjectId, Order, Touch, Vec3};

use crate::{
    bodies::{FoglineBody, FoglineBodyKind},
    handles::{self, FoglineHandle, GroupEntry, LentHandles},
    joints::FoglineJoint,
    math::{FOGLINE_NO_ID, FoglineId, FoglineMotion, FoglineObjectMotion, FoglinePose, FoglineVec3, id},
    memory::{Out, read_plain, slice, versioned},
    outcome::{FoglineResult, NONE, call},
    physics,
};

/// What the game's own engine must do, with the fields that say how. Pass over a kind that you do not know.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglineOrderKind {
    /// Start an empty world with the gravity `vector`, and step it from now on. Its bodies and joints follow.
    Resume,
    /// Stop stepping: a worker has the group.
    Stop,
    /// `object`, and the body.
    Spawn,
    /// `object`, with its joints.
    Remove,
    /// `object` gets `vector`, at `second_vector` in the world if `has_point`.
    Impulse,
    /// `object` gets the linear velocity `vector`, and the angular velocity `second_vector`.
    SetVelocity,
    /// `object`, to `pose`.
    Teleport,
    /// `object`, to `pose`, over `seconds`.
    MoveKinematic,
    /// `object` becomes `body_kind`.
    SetKind,
    /// `joint_id`, and the joint.
    Join,
    /// `joint_id`.
    Unjoin,
    /// `vector`.
    SetGravity,
    /// Contacts with `layers`, of `min_impulse` or more, are wanted.
    ReportContacts,
    /// `object` is spun by `vector`.
    AngularImpulse,
    /// `object` has the force `vector` and the torque `second_vector` in every step from now on.
    SetForce,
    /// `object` gets the colliders, mass and settings of the body. It keeps its kind and its motion.
    SetBody,
    /// `joint_id` becomes the joint, if it is still there.
    SetJoint,
    /// `field_id` is new or has changed: see `fogline_physics_field`.
    SetField,
    /// `field_id`.
    RemoveField,
    /// The solver's settings have changed: see `fogline_physics_solver`.
    SetSolver,
}

/// One order. Its kind says which fields it has.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineOrder {
    size: u32,
    kind: FoglineOrderKind,
    object: FoglineId,
    joint_id: u64,
    seconds: f64,
    vector: FoglineVec3,
    second_vector: FoglineVec3,
    pose: FoglinePose,
    body_kind: FoglineBodyKind,
    layers: u32,
    min_impulse: f32,
    has_point: bool,
    field_id: u64,
}

versioned!(FoglineOrder, first_ended_with: has_point);

#[derive(Debug)]
enum QueuedOrder {
    Body(FoglineOrderKind, ObjectId, Box<Body>),
    Joint(FoglineOrderKind, JointId, Box<Joint>),
    Plain(FoglineOrder),
}

/// The orders that the caller has yet to take. A snapshot becomes one order for each of its bodies and joints.
#[derive(Debug, Default)]
pub(crate) struct OrderQueue {
    pending: VecDeque<QueuedOrder>,
}

fn blank(kind: FoglineOrderKind, object: Option<ObjectId>) -> FoglineOrder {
    FoglineOrder {
        size: 0,
        kind,
        object: object.map_or(FOGLINE_NO_ID, ObjectId::to_bits),
        joint_id: 0,
        seconds: 0.0,
        vector: FoglineVec3::default(),
        second_vector: FoglineVec3::default(),
        pose: FoglinePose::default(),
        body_kind: FoglineBodyKind::Dynamic,
        layers: 0,
        min_impulse: 0.0,
        has_point: false,
        field_id: 0,
    }
}

impl OrderQueue {
    fn take(&mut self, order: Order) {
        use FoglineOrderKind as Kind;
        let pair = |kind, id, first: Vec3, second: Vec3| FoglineOrder {
            vector: first.into(),
            second_vector: second.into(),
            ..blank(kind, id)
        };
        let simple = match order {
            Order::Resume(snapshot) => {
                self.pending.push_back(QueuedOrder::Plain(pair(
                    Kind::Resume,
                    None,
                    snapshot.gravity,
                    Vec3::ZERO,
                )));
                self.pending.extend(
                    snapshot
                        .bodies
                        .into_iter()
                        .map(|(id, body)| QueuedOrder::Body(Kind::Spawn, id, body.into())),
                );
                self.pending.extend(
                    snapshot
                        .joints
                        .into_iter()
                        .map(|(id, joint)| QueuedOrder::Joint(Kind::Join, id, joint.into())),
                );
                return;
            }
            Order::Stop => blank(Kind::Stop, None),
            Order::Apply(command) => match command {
                Command::Spawn { id, body } => {
                    return self.pending.push_back(QueuedOrder::Body(
                        Kind::Spawn,
                        id,
                        Body::clone(&body).into(),
                    ));
                }
                Command::Join { id, joint } => {
                    return self.pending.push_back(QueuedOrder::Joint(Kind::Join, id, joint.into()));
                }
                Command::SetBody { id, body } => {
                    return self.pending.push_back(QueuedOrder::Body(
                        Kind::SetBody,
                        id,
                        Body::clone(&body).into(),
                    ));
                }
                Command::SetJoint { id, joint } => {
                    return self.pending.push_back(QueuedOrder::Joint(Kind::SetJoint, id, joint.into()));
                }
                Command::AngularImpulse { id, impulse } => {
                    pair(Kind::AngularImpulse, Some(id), impulse, Vec3::ZERO)
                }
                Command::SetForce { id, force, torque } => pair(Kind::SetForce, Some(id), force, torque),
                Command::SetField { id, .. } => {
                    FoglineOrder { field_id: id.0, ..blank(Kind::SetField, None) }
                }
                Command::RemoveField { id } => {
                    FoglineOrder { field_id: id.0, ..blank(Kind::RemoveField, None) }
                }
                Command::SetSolver { .. } => blank(Kind::SetSolver, None),
                Command::Remove { id } => blank(Kind::Remove, Some(id)),
                Command::Impulse { id, impulse, point } => FoglineOrder {
                    has_point: point.is_some(),
                    ..pair(Kind::Impulse, Some(id), impulse, point.unwrap_or_default())
                },
                Command::SetVelocity { id, linear, angular } => {
                    pair(Kind::SetVelocity, Some(id), linear, angular)
                }
                Command::Teleport { id, pose } => {
                    FoglineOrder { pose: pose.into(), ..blank(Kind::Teleport, Some(id)) }
                }
                Command::MoveKinematic { id, pose, within } => FoglineOrder {
                    pose: pose.into(),
                    seconds: within.as_secs_f64(),
                    ..blank(Kind::MoveKinematic, Some(id))
                },
                Command::SetKind { id, kind } => {
                    FoglineOrder { body_kind: FoglineBodyKind::of(kind), ..blank(Kind::SetKind, Some(id)) }
                }
                Command::Unjoin { id } => FoglineOrder { joint_id: id.0, ..blank(Kind::Unjoin, None) },
                Command::SetGravity { gravity } => pair(Kind::SetGravity, None, gravity, Vec3::ZERO),
                Command::ReportContacts { filter } => FoglineOrder {
                    layers: filter.layers.0,
                    min_impulse: filter.min_impulse,
                    ..blank(Kind::ReportContacts, None)
                },
                _ => return,
            },
            _ => return,
        };
        self.pending.push_back(QueuedOrder::Plain(simple));
    }
}

/// Converts a queued order. One with a body also fills `body_out`, and one with a joint `joint_out`.
fn write_order(
    queued: QueuedOrder,
    lent: &mut LentHandles,
    body_out: Out<FoglineBody>,
    joint_out: Out<FoglineJoint>,
) -> crate::outcome::CallResult<FoglineOrder> {
    Ok(match queued {
        QueuedOrder::Plain(order) => order,
        QueuedOrder::Body(kind, id, body) => {
            body_out.set(lent.body(&body, body.kind))?;
            blank(kind, Some(id))
        }
        QueuedOrder::Joint(kind, id, joint) => {
            joint_out.set(FoglineJoint::of(&joint))?;
            FoglineOrder { joint_id: id.0, ..blank(kind, None) }
        }
    })
}

/// What the game's own engine must do next. After each frame, carry out every order until this gives NONE, and then step the
/// engine unless it has been stopped. An order with a body also fills `body`, and one with a joint `joint`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_next_order(
    group: FoglineHandle,
    order: *mut FoglineOrder,
    body: *mut FoglineBody,
    joint: *mut FoglineJoint,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::versioned("order", order) }?;
        let body_out = unsafe { Out::versioned("body", body) }?;
        let joint_out = unsafe { Out::versioned("joint", joint) }?;
        handles::group(group, |entry, group| {
            let physics = entry.session.physics_mut(group)?;
            let GroupEntry { orders, .. } = entry.groups.get_mut(&group).ok_or(NONE)?;
            while orders.pending.is_empty() {
                orders.take(physics.next_order().ok_or(NONE)?);
            }
            out.set(write_order(
                orders.pending.pop_front().ok_or(NONE)?,
                &mut entry.lent,
                body_out,
                joint_out,
            )?)
        })
    })
}

/// Says where the game's own engine has put bodies. After each step, report every one that moved or fell asleep.
/// Both velocities at zero mean asleep: see `fogline_motion_wake`. One that has just been removed is passed over. A motion that is refused gives an error, and the others still count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_report_motions(
    group: FoglineHandle,
    motions: *const FoglineObjectMotion,
    count: usize,
) -> FoglineResult {
    physics::with(group, |physics| {
        let each = unsafe { slice("motions", motions, count) }?.iter();
        let report = |(id, motion): (ObjectId, FoglineMotion)| physics.report_motion(id, motion.into()).err();
        let errors = each.map(|motion| motion.parts()).filter_map(report);
        let last = errors
            .filter(|refused| !matches!(refused, fogline_sdk::Refused::UnknownObject(_)))
            .reduce(|_, later| later);
        last.map_or(Ok(()), |refused| Err(refused.into()))
    })
}

/// Says that a touch has begun or ended in the game's own engine. It comes back as an event, unless the game has had that event
/// from a worker. After the order to resume, report every touch that the new world has.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_physics_report_touch(
    group: FoglineHandle,
    object: FoglineId,
    collider: u8,
    other: FoglineId,
    other_collider: u8,
    is_sensor: bool,
    is_touching: bool,
) -> FoglineResult {
    let touch = Touch::new((id(object), collider), (id(other), other_collider), is_sensor);
    physics::with(group, |physics| Ok(physics.report_touch(touch, is_touching)?))
}

/// Says whether the game's own engine has skipped reports. While the group is in the game and is not moving, a few reports a
/// second are enough. A move waits until they are fresh again.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_physics_set_reports_stale(group: FoglineHandle, is_stale: bool) -> FoglineResult {
    physics::with(group, |physics| Ok(physics.set_reports_stale(is_stale)?))
}

/// It gives OK if a worker or a spare core simulates the group, even if only to catch up with the game. While it gives NONE, a
/// push that the game's own engine has made needs no command, since its reports carry the effect.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_physics_is_simulated_elsewhere(group: FoglineHandle) -> FoglineResult {
    physics::with(group, |physics| physics.is_simulated_elsewhere().then_some(()).ok_or(NONE))
}

/// Makes a motion one that is never taken for a sleeping body's. One that is still for an instant, such as one just dropped, needs it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_motion_wake(motion: *mut FoglineMotion) -> FoglineResult {
    call(|| unsafe {
        Out::new("motion", motion)?.set(Motion::from(read_plain("motion", motion)?).awake().into())
    })
}
