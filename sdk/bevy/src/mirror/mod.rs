//! Keeps one Rapier context and one physics group of the SDK the same.
//!
//! The game's Rapier is the group's own engine. The mirror finds what the game has done by comparing that world with how
//! it was left, so it makes no difference whether the game used a component, a controller or Rapier's own sets.
//!
//! While the group is away, a body keeps its type, so that queries and impulses work on it as they always do. Its
//! [`Role`] says what the step does with it.

mod bodies;
mod body;
mod joints;
mod orders;
mod pushes;
mod query_tree;
mod touches;

use std::time::Duration;

use bevy::{
    platform::collections::{HashMap, HashSet},
    prelude::*,
};
use bevy_rapier3d::{
    prelude::{RapierContextJoints, RapierContextSimulation, Velocity},
    rapier::{
        dynamics::{ImpulseJointHandle, RigidBodySet},
        geometry::{Collider, ColliderSet},
    },
};
use body::{Bodies, Role};
use fogline_sdk::{self as sdk, GroupId, ObjectId, PhysicsGroup, Pin, Placement, Session, Solver};
use query_tree::QueryTree;
use touches::{Events, Touches};

use crate::{
    BodyPlacement, LocalReason,
    convert::ToSdk,
    describe::{self, Shapes},
};

/// While the group stays in the game, the SDK needs only its rough size, so it is brought up to date after this many steps.
const IDLE_STEPS: u32 = 30;
/// How much of the running mean of a step's cost comes from each step.
const COST_WEIGHT: f32 = 0.05;

/// One context's parts.
pub(crate) struct RapierWorld<'a> {
    pub(crate) simulation: &'a mut RapierContextSimulation,
    pub(crate) bodies: &'a mut RigidBodySet,
    pub(crate) colliders: &'a mut ColliderSet,
    pub(crate) joints: &'a mut RapierContextJoints,
}

fn collider_entity(collider: &Collider) -> Entity {
    Entity::try_from_bits(collider.user_data as u64).unwrap_or(Entity::PLACEHOLDER)
}

/// One run of Rapier's step system, for one context.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Step {
    pub(crate) is_taken: bool,
    pub(crate) seconds: f32,
    pub(crate) substeps: usize,
    pub(crate) gravity: Vec3,
    pub(crate) pin: Pin,
}

/// The entities that have each of the components that Rapier's own structures do not show.
#[derive(Debug, Default)]
pub(crate) struct Marks {
    pub(crate) controlled: HashSet<Entity>,
    pub(crate) kept_local: HashSet<Entity>,
    pub(crate) disabled_bodies: HashSet<Entity>,
    pub(crate) disabled_colliders: HashSet<Entity>,
}

#[derive(Debug)]
pub(crate) struct Mirror {
    group: GroupId,
    /// The simulated seconds of one run of the step system.
    pub(crate) run_seconds: f32,
    /// The simulated seconds of all runs so far.
    now: f64,
    step: Step,
    marks: Marks,
    bodies: Bodies,
    entities: HashMap<ObjectId, Entity>,
    joints: HashMap<ImpulseJointHandle, joints::MirroredJoint>,
    shapes: Shapes,
    pub(crate) touches: Touches,
    query_tree: Option<QueryTree>,
    /// The settings that the SDK was last given.
    gravity: Option<Vec3>,
    solver: Option<Solver>,
    pin: Pin,
    local_reason: Option<LocalReason>,
    is_offloaded: bool,
    /// The context has a body or a collider that the game has put straight into Rapier's sets.
    has_strays: bool,
    /// The game did not run the last step that was prepared, so it may not run this one.
    was_skipped: bool,
    /// Whether this step is being mirrored, and how many in a row have not been.
    is_syncing: bool,
    idle_steps: u32,
    /// The seconds that a step takes in the game: lately, when last mirrored, and when the whole group was last there.
    cost: f32,
    synced_cost: f32,
    local_cost: f32,
}

impl Mirror {
    pub(crate) fn new(group: GroupId) -> Self {
        Self {
            group,
            run_seconds: 0.0,
            now: 0.0,
            step: Step::default(),
            marks: Marks::default(),
            bodies: Bodies::default(),
            entities: HashMap::new(),
            joints: HashMap::new(),
            shapes: Shapes::default(),
            touches: Touches::default(),
            query_tree: None,
            gravity: None,
            solver: None,
            pin: Pin::Auto,
            local_reason: None,
            is_offloaded: false,
            has_strays: false,
            was_skipped: false,
            is_syncing: false,
            idle_steps: IDLE_STEPS,
            cost: 0.0,
            synced_cost: 0.0,
            local_cost: 0.0,
        }
    }

    pub(crate) fn group(&self) -> GroupId {
        self.group
    }

    pub(crate) fn is_offloaded(&self) -> bool {
        self.is_offloaded
    }

    pub(crate) fn local_reason(&self) -> Option<LocalReason> {
        self.local_reason.clone()
    }

    pub(crate) fn body_local_reason(&self, entity: Entity) -> Option<LocalReason> {
        self.bodies.get(&entity)?.local_reason(entity, &self.marks, self.now)
    }

    pub(crate) fn placement(&self, entity: Entity) -> Option<BodyPlacement> {
        Some(match self.bodies.get(&entity)?.role {
            Role::Live if self.is_offloaded => BodyPlacement::Near,
            Role::Live => BodyPlacement::Local,
            Role::Ghost | Role::Parked => BodyPlacement::Offloaded,
        })
    }

    pub(crate) fn offloaded_bodies(&self) -> usize {
        let bodies = self.bodies.values().filter(|_| self.is_offloaded);
        bodies.filter(|body| body.role != Role::Live).count()
    }

    /// How many seconds less a step takes in the game than it did before the group left.
    pub(crate) fn saved_seconds(&self) -> f32 {
        self.local_cost - self.cost
    }

    pub(crate) fn before_step(
        &mut self,
        session: &mut Session,
        world: &mut RapierWorld<'_>,
        step: Step,
        marks: Marks,
        reweighed: &[Entity],
        set_velocity: &dyn Fn(Entity) -> Option<Velocity>,
    ) {
        self.step = step;
        self.marks = marks;
        if let Some(tree) = &mut self.query_tree {
            tree.take_out(world);
        }
        let is_moving = session.status(self.group).is_ok_and(|status| status.is_moving);
        let Ok(physics) = session.physics_mut(self.group) else { return };
        self.local_reason = self.sync_settings(physics, world).err();
        let was_syncing = self.is_syncing;
        self.is_syncing = self.query_tree.is_some() || is_moving || self.idle_steps >= IDLE_STEPS;
        if self.is_syncing {
            self.find_changes(physics, world, reweighed);
            if was_syncing {
                self.send_pushes(physics, world, set_velocity);
            }
        }
        if self.query_tree.is_some() {
            if step.is_taken && !std::mem::take(&mut self.was_skipped) {
                self.unpair_parked(world);
            }
            self.hold_parked_joints(world);
            self.prepare_proxies(world);
            self.touches.mute(world, &self.bodies);
        }
        let pin = if self.local_reason.is_some() { Pin::Local } else { step.pin };
        if std::mem::replace(&mut self.pin, pin) != pin {
            _ = session.pin(self.group, pin);
        }
    }

    fn sync_settings(
        &mut self,
        physics: &mut PhysicsGroup,
        world: &RapierWorld<'_>,
    ) -> Result<(), LocalReason> {
        if self.has_strays {
            return Err(LocalReason::Unsupported("a body or a collider that belongs to no entity"));
        }
        if self.gravity != Some(self.step.gravity) {
            physics.set_gravity(self.step.gravity.to_sdk())?;
            self.gravity = Some(self.step.gravity);
        }
        let solver = describe::solver(&world.simulation.integration_parameters, self.step.substeps)?;
        if self.solver != Some(solver) {
            physics.set_solver(solver)?;
            self.solver = Some(solver);
        }
        Ok(())
    }

    /// Records that the game has not run the step after all.
    pub(crate) fn skip_step(&mut self) {
        self.step.is_taken = false;
        self.was_skipped = true;
        self.run_seconds = 0.0;
    }

    pub(crate) fn after_step(&mut self, session: &mut Session, world: &mut RapierWorld<'_>, cost: Duration) {
        _ = session.spend(self.group, cost, Duration::ZERO);
        self.now += f64::from(self.run_seconds);
        self.cost += (cost.as_secs_f32() - self.cost) * COST_WEIGHT;
        if !self.is_offloaded {
            self.local_cost = self.cost;
        }
        if self.query_tree.is_some() {
            self.touches.unmute(world);
            self.release_proxies(world);
        }
        let Ok(physics) = session.physics_mut(self.group) else { return };
        _ = physics.set_reports_stale(!self.is_syncing);
        if !self.is_syncing {
            // A sudden load may need help at once, and the SDK must then know its size.
            let is_sudden = cost.as_secs_f32() > 2.0 * self.synced_cost + 1e-3;
            self.idle_steps = if is_sudden { IDLE_STEPS } else { self.idle_steps + 1 };
            return;
        }
        if self.step.is_taken {
            self.idle_steps = 0;
            self.synced_cost = cost.as_secs_f32();
            self.describe_changes(physics, world);
            self.sync_joints(physics, world);
            self.sync_control(physics);
        }
        self.report(physics, world);
        if self.query_tree.is_some() {
            self.touches.report(physics, world, &self.bodies);
        }
    }

    /// Carries out what the session's frame has brought, and returns the events that Rapier has not sent itself.
    pub(crate) fn follow(&mut self, session: &mut Session, world: &mut RapierWorld<'_>) -> Events {
        let mut events = Events::default();
        let was_offloaded = self.is_offloaded;
        let status =
            session.status(self.group).ok().filter(|status| status.cause != sdk::PlacementCause::Failed);
        self.is_offloaded = status.as_ref().is_some_and(|status| status.placement != Placement::Local);
        let mut physics = session.physics_mut(self.group).ok();
        if let Some(physics) = &mut physics {
            self.take_orders(physics, world);
        }
        if was_offloaded || self.is_offloaded {
            self.assign_roles(physics.as_deref(), world);
        }
        if self.is_offloaded && self.query_tree.is_none() {
            self.query_tree = Some(QueryTree::new(world, &self.bodies));
            self.touches.leave(self.now);
        }
        let is_shared = self.query_tree.is_some();
        if let Some(physics) = physics {
            self.touches.take_events(physics, world, (&self.bodies, &self.entities), is_shared, &mut events);
        }
        // Rapier's own tree and contacts have every body again only after a step.
        let is_back = !was_offloaded && !self.is_offloaded && self.step.is_taken;
        if is_shared && is_back {
            self.query_tree = None;
            self.touches.come_back(world, &mut events);
        } else if let Some(tree) = &mut self.query_tree {
            tree.put_in(world, &mut self.bodies);
            self.touches.settle(self.now, world, &self.bodies, &mut events);
        } else {
            self.touches.end_inherited(world, &mut events);
        }
        events
    }
}
