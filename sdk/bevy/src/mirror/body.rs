//! What a mirror keeps for one body.

use bevy::{ecs::entity::EntityIndexMap, prelude::*};
use bevy_rapier3d::rapier::{
    dynamics::{LockedAxes, RigidBody, RigidBodyHandle, RigidBodyType},
    geometry::{Collider, ColliderHandle, ColliderSet, InteractionGroups},
    math::Pose,
};
use fogline_sdk::{BodyKind, Motion, ObjectId};

use super::{Marks, RapierWorld, collider_entity};
use crate::{
    LocalReason,
    convert::ToSdk,
    describe::{GHOST_SOLVER_GROUPS, Structure},
};

/// A body is steered once the game has changed it this many times, with no longer than `STEERING_GAP` seconds between two.
const STEERING_CHANGES: u8 = 4;
const STEERING_GAP: f64 = 0.1;
/// It stays steered for this many seconds after the last change, as a player does who lets go of a key for a moment.
const STEERING_MEMORY: f64 = 3.0;

/// Each body, by the entity of its rigid body or else of its collider. They keep roughly Rapier's own order, so that a
/// pass over them reads its sets in sequence.
pub(super) type Bodies = EntityIndexMap<MirroredBody>;

/// What a body is in Rapier.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Body(RigidBodyHandle),
    /// A collider with no rigid body.
    Collider(ColliderHandle),
}

impl Source {
    pub(super) fn body<'a>(self, world: &'a RapierWorld<'_>) -> Option<&'a RigidBody> {
        if let Self::Body(handle) = self { world.bodies.get(handle) } else { None }
    }

    pub(super) fn body_mut<'a>(self, world: &'a mut RapierWorld<'_>) -> Option<&'a mut RigidBody> {
        if let Self::Body(handle) = self { world.bodies.get_mut(handle) } else { None }
    }

    pub(super) fn loose_collider(&self) -> &[ColliderHandle] {
        if let Self::Collider(handle) = self { std::slice::from_ref(handle) } else { &[] }
    }

    /// Fills `found` with its colliders that the game has not disabled.
    pub(super) fn find_colliders<'a>(
        self,
        body: Option<&RigidBody>,
        colliders: &'a ColliderSet,
        marks: &Marks,
        found: &mut Vec<(ColliderHandle, &'a Collider)>,
    ) {
        let handles = body.map_or(self.loose_collider(), RigidBody::colliders);
        let all = handles.iter().filter_map(|handle| Some((*handle, colliders.get(*handle)?)));
        found.clear();
        found.extend(
            all.filter(|(_, collider)| !marks.disabled_colliders.contains(&collider_entity(collider))),
        );
    }

    pub(super) fn state(self, world: &RapierWorld<'_>) -> Option<State> {
        Some(match self {
            Self::Body(handle) => State::of(world.bodies.get(handle)?),
            Self::Collider(handle) => {
                State { pose: *world.colliders.get(handle)?.position(), ..State::RESTING }
            }
        })
    }
}

/// A body's motion, as Rapier has it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct State {
    pub(super) pose: Pose,
    pub(super) linear: Vec3,
    pub(super) angular: Vec3,
    pub(super) is_asleep: bool,
}

impl State {
    pub(super) const RESTING: Self =
        Self { pose: Pose::IDENTITY, linear: Vec3::ZERO, angular: Vec3::ZERO, is_asleep: true };

    pub(super) fn of(body: &RigidBody) -> Self {
        Self {
            pose: *body.position(),
            linear: body.linvel(),
            angular: body.angvel(),
            is_asleep: body.is_sleeping() || !body.is_dynamic() && !body.is_moving(),
        }
    }

    pub(super) fn motion(&self) -> Motion {
        let pose = self.pose.to_sdk();
        if self.is_asleep {
            return Motion::at_rest(pose);
        }
        Motion { pose, linear_velocity: self.linear.to_sdk(), angular_velocity: self.angular.to_sdk() }
            .awake()
    }
}

/// What Rapier's step does with a body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It is simulated in the game, or the game says where it is.
    Live,
    /// It follows the stream, and live bodies may touch it. Its axes are locked during the step, so nothing moves it.
    Ghost,
    /// It follows the stream, and is disabled, so it costs the step nothing.
    Parked,
}

/// How regularly the game has been changing a body.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Steering {
    changes: u8,
    last_change: f64,
}

impl Steering {
    pub(super) fn count(&mut self, now: f64) {
        if now > self.last_change {
            let goes_on = now - self.last_change <= STEERING_GAP || self.is_steered(now);
            self.changes = if goes_on { self.changes.saturating_add(1) } else { 1 };
            self.last_change = now;
        }
    }

    pub(super) fn is_steered(&self, now: f64) -> bool {
        self.changes >= STEERING_CHANGES && now - self.last_change < STEERING_MEMORY
    }
}

/// The lasting state that the SDK was last given for a body.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sent {
    /// Where a body is that the game positions.
    pub(super) pose: Pose,
    /// The linear and angular velocity of a kinematic body that the game drives by them.
    pub(super) velocities: [Vec3; 2],
    pub(super) force_and_torque: [Vec3; 2],
    pub(super) is_controlled: bool,
}

#[derive(Debug)]
pub(super) struct MirroredBody {
    pub(super) source: Source,
    pub(super) body_type: RigidBodyType,
    /// Its id and its kind in the group. `None` until it has been described, or if the SDK takes nothing in its place.
    pub(super) object: Option<(ObjectId, BodyKind)>,
    pub(super) structure: Structure,
    /// The game has changed its structure. It is live for one step, in which Rapier works out its mass, and is then
    /// described again.
    pub(super) has_changed: bool,
    /// Its colliders, in the order of its description.
    pub(super) colliders: Vec<ColliderHandle>,
    pub(super) has_collision_events: bool,
    /// Why the worker has only a stand-in for it.
    pub(super) fault: Option<LocalReason>,
    /// Why the worker lacks one of its joints.
    pub(super) joint_fault: Option<LocalReason>,
    pub(super) role: Role,
    /// It has become live, and has yet to be stepped among its neighbours.
    pub(super) is_joining: bool,
    /// Rapier's narrow phase may have pairs of its colliders.
    pub(super) has_pairs: bool,
    /// The game has put it to sleep. No command does that, so it is spawned again.
    pub(super) must_respawn: bool,
    /// The game has pushed it as it changed it, so the worker gets the push before the change that may allow that.
    pub(super) must_resend_velocity: bool,
    /// The kind that the SDK has ordered the game's engine to give it, if it has ordered it at all.
    pub(super) ordered_kind: Option<BodyKind>,
    /// How many orders to set its velocity will only repeat what the game has done.
    pub(super) echoes: u32,
    /// The game's own locked axes, while the step has them all locked.
    pub(super) own_axes: Option<LockedAxes>,
    /// Its state when the game last got to see it.
    pub(super) left: State,
    /// The query tree has yet to learn where it is.
    pub(super) has_moved: bool,
    pub(super) steering: Steering,
    pub(super) sent: Sent,
}

impl MirroredBody {
    pub(super) fn new(source: Source) -> Self {
        Self {
            source,
            body_type: RigidBodyType::Fixed,
            object: None,
            structure: Structure::default(),
            has_changed: true,
            colliders: Vec::new(),
            has_collision_events: false,
            fault: None,
            joint_fault: None,
            role: Role::Live,
            is_joining: false,
            has_pairs: true,
            must_respawn: false,
            must_resend_velocity: false,
            ordered_kind: None,
            echoes: 0,
            own_axes: None,
            left: State::RESTING,
            has_moved: true,
            steering: Steering::default(),
            sent: Sent::default(),
        }
    }

    pub(super) fn id(&self) -> Option<ObjectId> {
        self.object.map(|(id, _)| id)
    }

    pub(super) fn is_dynamic(&self) -> bool {
        self.body_type == RigidBodyType::Dynamic
    }

    /// Whether the game says where the body is, so that no simulation does.
    pub(super) fn is_positioned_by_game(&self) -> bool {
        matches!(self.body_type, RigidBodyType::Fixed | RigidBodyType::KinematicPositionBased)
    }

    pub(super) fn local_reason(&self, entity: Entity, marks: &Marks, now: f64) -> Option<LocalReason> {
        if marks.kept_local.contains(&entity) {
            Some(LocalReason::Kept)
        } else if let Some(fault) = self.fault.as_ref().or(self.joint_fault.as_ref()) {
            Some(fault.clone())
        } else if marks.controlled.contains(&entity) {
            Some(LocalReason::Controlled)
        } else {
            self.steering.is_steered(now).then_some(LocalReason::Steered)
        }
    }

    pub(super) fn set_role(&mut self, role: Role, world: &mut RapierWorld<'_>) {
        let old = std::mem::replace(&mut self.role, role);
        if old == role {
            return;
        }
        self.echoes = 0;
        self.is_joining = role == Role::Live;
        self.has_pairs |= role != Role::Parked;
        if let Some(body) = self.source.body_mut(world) {
            body.set_enabled(role != Role::Parked);
        }
        self.set_solver_groups(role == Role::Ghost, world);
    }

    /// Gives its colliders a ghost's solver groups or the default ones, unless the game has given them others.
    pub(super) fn set_solver_groups(&self, is_ghost: bool, world: &mut RapierWorld<'_>) {
        let default = InteractionGroups::all();
        let (old, new) =
            if is_ghost { (default, GHOST_SOLVER_GROUPS) } else { (GHOST_SOLVER_GROUPS, default) };
        for handle in &self.colliders {
            if let Some(collider) = world.colliders.get_mut(*handle).filter(|it| it.solver_groups() == old) {
                collider.set_solver_groups(new);
            }
        }
    }
}
