//! The systems that run on either side of Rapier's step.

use std::time::Duration;

use bevy::{
    ecs::{message::MessageCursor, query::QueryData, system::SystemParam},
    platform::time::Instant,
    prelude::*,
};
use bevy_rapier3d::prelude::*;
use fogline_sdk::{Engine, GroupConfig};

use crate::{
    Controlled, Fogline, KeepLocal, Pinned, Priority, Sheddable,
    mirror::{Marks, Mirror, RapierWorld, Step},
    pace,
};

#[derive(QueryData)]
#[query_data(mutable)]
pub(crate) struct Context {
    entity: Entity,
    simulation: &'static mut RapierContextSimulation,
    bodies: &'static mut RapierRigidBodySet,
    colliders: &'static mut RapierContextColliders,
    joints: &'static mut RapierContextJoints,
    configuration: &'static RapierConfiguration,
    ahead: &'static SimulationToRenderTime,
    pinned: Option<&'static Pinned>,
    priority: Option<&'static Priority>,
    sheddable: Option<&'static Sheddable>,
}

impl ContextItem<'_, '_> {
    fn world(&mut self) -> RapierWorld<'_> {
        RapierWorld {
            simulation: &mut self.simulation,
            bodies: &mut self.bodies.bodies,
            colliders: &mut self.colliders.colliders,
            joints: &mut self.joints,
        }
    }

    fn group_config(&self, mode: TimestepMode) -> GroupConfig {
        let config = GroupConfig::new(format!("physics-{}", self.entity))
            .engine(Engine::Own)
            .tick_hz(pace::tick_hz(mode))
            .priority(self.priority.map_or(0, |priority| priority.0));
        match self.sheddable {
            Some(sheddable) => config.core(sheddable.core).essential(),
            None => config,
        }
    }
}

/// The components that Rapier's own structures do not show.
#[derive(SystemParam)]
pub(crate) struct MarkQueries<'w, 's> {
    controlled: Query<'w, 's, Entity, Or<(With<Controlled>, With<KinematicCharacterController>)>>,
    kept_local: Query<'w, 's, Entity, With<KeepLocal>>,
    disabled_bodies: Query<'w, 's, Entity, With<RigidBodyDisabled>>,
    disabled_colliders: Query<'w, 's, Entity, With<ColliderDisabled>>,
}

impl MarkQueries<'_, '_> {
    fn of(&self, context: &ContextItem) -> Marks {
        // A mark on a collider stands for its body.
        let body = |entity| context.colliders.collider_parent(&context.bodies, entity).unwrap_or(entity);
        Marks {
            controlled: self.controlled.iter().map(body).collect(),
            kept_local: self.kept_local.iter().map(body).collect(),
            disabled_bodies: self.disabled_bodies.iter().collect(),
            disabled_colliders: self.disabled_colliders.iter().collect(),
        }
    }
}

/// What is known of the run of Rapier's step system that is under way.
#[derive(Resource, Debug, Default)]
pub(crate) struct Run {
    began: Option<Instant>,
    /// A game may pause by a run condition on Rapier's sets.
    has_run: bool,
}

pub(crate) fn note_running(mut run: ResMut<Run>) {
    run.has_run = true;
}

/// Takes in what the game has done to its bodies, and readies each context to step only what runs in the game.
#[expect(clippy::too_many_arguments, reason = "they are a system's parameters")]
pub(crate) fn before(
    mut fogline: ResMut<Fogline>,
    mut contexts: Query<Context>,
    marks: MarkQueries,
    velocities: Query<&Velocity>,
    mut reweighed: MessageReader<MassModifiedMessage>,
    mode: Res<TimestepMode>,
    time: Res<Time>,
    mut run: ResMut<Run>,
) {
    let Fogline { session, mirrors, pin, .. } = &mut *fogline;
    for (_, mirror) in mirrors.extract_if(|entity, _| !contexts.contains(*entity)) {
        _ = session.remove_group(mirror.group());
    }
    let reweighed: Vec<Entity> = reweighed.read().map(|message| **message).collect();
    for mut context in &mut contexts {
        if !mirrors.contains_key(&context.entity) {
            match session.add_physics(context.group_config(*mode)) {
                Ok(group) => _ = mirrors.insert(context.entity, Mirror::new(group)),
                Err(error) => warn_once!("a Rapier context stays in the game: {error}"),
            }
        }
        let Some(mirror) = mirrors.get_mut(&context.entity) else { continue };
        let step = Step {
            is_taken: context.configuration.physics_pipeline_active
                && pace::will_step(*mode, time.delta_secs(), context.ahead.diff),
            seconds: pace::simulated_seconds(*mode, time.delta_secs()),
            substeps: pace::substeps(*mode),
            gravity: context.configuration.gravity,
            pin: context.pinned.map_or(*pin, |pinned| pinned.0),
        };
        mirror.run_seconds = if context.configuration.physics_pipeline_active { step.seconds } else { 0.0 };
        let marks = marks.of(&context);
        let set_velocity = |entity| velocities.get(entity).ok().copied();
        mirror.before_step(session, &mut context.world(), step, marks, &reweighed, &set_velocity);
    }
    *run = Run { began: Some(Instant::now()), has_run: false };
}

/// Tells the SDK what the step has cost, and what has become of the bodies.
pub(crate) fn after(mut fogline: ResMut<Fogline>, mut contexts: Query<Context>, run: Res<Run>) {
    let took = run.began.map_or(Duration::ZERO, |began| began.elapsed());
    let Fogline { session, mirrors, .. } = &mut *fogline;
    // One system steps every context, so its time is shared out by their awake bodies.
    let weight = |simulation: &RapierContextSimulation| 1 + simulation.islands.num_active_bodies();
    let total: usize = contexts.iter().map(|context| weight(context.simulation)).sum();
    for mut context in &mut contexts {
        let Some(mirror) = mirrors.get_mut(&context.entity) else { continue };
        if !run.has_run {
            mirror.skip_step();
        }
        let cost = took.mul_f64(weight(&context.simulation) as f64 / total as f64);
        mirror.after_step(session, &mut context.world(), cost);
    }
}

/// Shows what the session's frame has brought: the bodies' places, their motions and their events.
pub(crate) fn follow(
    mut fogline: ResMut<Fogline>,
    mut contexts: Query<Context>,
    mut collisions: ResMut<Messages<CollisionEvent>>,
    mut cursor: Local<MessageCursor<CollisionEvent>>,
    mut forces: MessageWriter<ContactForceEvent>,
    mut interpolations: Query<(Entity, &mut TransformInterpolation)>,
) {
    let Fogline { session, mirrors, .. } = &mut *fogline;
    for event in cursor.read(&collisions) {
        let (CollisionEvent::Started(first, ..) | CollisionEvent::Stopped(first, ..)) = event;
        for context in &contexts {
            if let Some(mirror) = mirrors.get_mut(&context.entity) {
                mirror.touches.note(*event, context.colliders.entity2collider().contains_key(first));
            }
        }
    }
    for mut context in &mut contexts {
        let Some(mirror) = mirrors.get_mut(&context.entity) else { continue };
        let events = mirror.follow(session, &mut context.world());
        collisions.write_batch(events.collisions);
        forces.write_batch(events.forces);
    }
    cursor.clear(&collisions);
    // The stream's poses are interpolated to the frame already.
    if mirrors.values().any(Mirror::is_offloaded) {
        for (entity, mut interpolation) in &mut interpolations {
            if fogline.placement(entity) == crate::BodyPlacement::Offloaded {
                interpolation.start = None;
            }
        }
    }
}
