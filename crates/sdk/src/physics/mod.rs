//! A physics group: its poses, its bodies and its events. The modules below have its commands, queries, near field and
//! saving.

mod commands;
mod near_field;
mod near_part;
mod own_engine;
mod queries;
mod saving;

use fogline_offload::{Parts, Screen};
use fogline_physics::{ExternalEngine, LazyQueryTree, MoveTimer, PhysicsDescription};
use fogline_simulation::Simulation;
use near_field::Controls;
use near_part::NearPart;

use crate::{
    Blueprint, Body, BodyKind, Engine, Field, FieldId, GroupConfig, Joint, JointId, MassProperties, Motion,
    ObjectId, PhysicsEvent, Pose, Solver, owner::AnyOwner,
};

#[cfg(not(fogline_no_engine))]
type SdkEngine = fogline_physics::PhysicsSimulation;
/// No group has [`Engine::Sdk`] in such a build, and this keeps Rapier's pipeline out of it.
#[cfg(fogline_no_engine)]
type SdkEngine = ExternalEngine;

/// A group's owner, and its near field while that runs.
#[derive(Debug)]
struct Owners<S: Simulation> {
    parts: Parts<S>,
    near: Option<NearPart<S>>,
}

impl<S: Simulation<Description = PhysicsDescription>> Owners<S> {
    fn new(config: &GroupConfig) -> Box<Self> {
        Box::new(Self { parts: Parts::new(config.tick_hz, config.mode.split()), near: None })
    }
}

/// The group's owners, whose type depends on which engine steps the group in the game.
#[derive(Debug)]
enum Driver {
    Sdk(Box<Owners<SdkEngine>>),
    Own { owners: Box<Owners<ExternalEngine>>, is_running: bool },
}

/// Evaluates an expression on the group's owner and its near field, whichever type they have.
macro_rules! with_owner {
    (&mut $driver:expr, $parts:ident $(, $near:ident)? => $body:expr) => {
        with_owner!([&mut] $driver, $parts $(, $near)? => $body)
    };
    (&$driver:expr, $parts:ident $(, $near:ident)? => $body:expr) => {
        with_owner!([&] $driver, $parts $(, $near)? => $body)
    };
    ([$($borrow:tt)+] $driver:expr, $parts:ident $(, $near:ident)? => $body:expr) => {
        match $($borrow)+ $driver {
            $crate::physics::Driver::Sdk(owners) => {
                let $crate::physics::Owners { parts: $parts, $(near: $near,)? .. } = $($borrow)+ **owners;
                $body
            }
            $crate::physics::Driver::Own { owners, .. } => {
                let $crate::physics::Owners { parts: $parts, $(near: $near,)? .. } = $($borrow)+ **owners;
                $body
            }
        }
    };
}
use with_owner;

/// Rigid bodies that move between the game and a worker together. They meet no body of another group.
///
/// A command is checked at once, and takes effect in the next frame. While the group is offloaded that takes a round
/// trip and a small buffer, and the SDK [predicts](GroupConfig::guessing) the outcome meanwhile. Poses, queries and
/// events all describe what is on screen.
#[derive(Debug)]
pub struct PhysicsGroup {
    driver: Driver,
    joints_made: u64,
    fields_made: u64,
    move_timer: MoveTimer,
    query_tree: Box<LazyQueryTree>,
    controls: Box<Controls>,
}

impl PhysicsGroup {
    pub(crate) fn new(config: &GroupConfig) -> Self {
        let driver = match config.engine {
            Engine::Sdk => Driver::Sdk(Owners::new(config)),
            Engine::Own => Driver::Own { owners: Owners::new(config), is_running: false },
        };
        Self {
            driver,
            joints_made: 0,
            fields_made: 0,
            move_timer: MoveTimer::default(),
            query_tree: Box::default(),
            controls: Box::default(),
        }
    }

    pub(crate) fn owner(&self) -> &dyn AnyOwner {
        with_owner!(&self.driver, parts => parts)
    }

    pub(crate) fn owner_mut(&mut self) -> &mut dyn AnyOwner {
        self.query_tree.invalidate();
        with_owner!(&mut self.driver, parts => parts)
    }

    /// Each part's viewer, with the description that is on screen and the one that its commands so far have made.
    fn parts(&self) -> impl Iterator<Item = (Screen<'_>, &PhysicsDescription, &PhysicsDescription)> {
        let both = with_owner!(&self.driver, parts => {
            [parts.local.as_ref(), Some(&parts.movable)].map(|part| part.map(|part| (part.viewer(), part.shown(), part.intended())))
        });
        both.into_iter().flatten()
    }

    /// Where to draw a body. `None` until its spawn shows, and once its removal does.
    pub fn pose(&self, id: ObjectId) -> Option<Pose> {
        self.motion(id).map(|motion| motion.pose)
    }

    /// A body's pose and velocities.
    pub fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.controls.overlay.motion(id).or_else(|| with_owner!(&self.driver, parts => parts.motion(id)))
    }

    /// Where to draw every body.
    pub fn poses(&self) -> impl Iterator<Item = (ObjectId, Pose)> {
        self.motions().map(|(id, motion)| (id, motion.pose))
    }

    /// Every body's pose and velocities.
    pub fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        let overlay = &self.controls.overlay;
        let shown = self.parts().flat_map(|(viewer, ..)| viewer.motions());
        // The near field may have a new body before the worker has.
        let is_new =
            |(id, _): &(ObjectId, Motion)| with_owner!(&self.driver, parts => parts.motion(*id).is_none());
        shown
            .map(|(id, motion)| (id, overlay.motion(id).unwrap_or(motion)))
            .chain(overlay.motions().filter(is_new))
    }

    /// A body as it was spawned or last changed, with its shape and tag, and the kind that it has been given since.
    pub fn body(&self, id: ObjectId) -> Option<(&Body, BodyKind)> {
        let descriptions =
            with_owner!(&self.driver, parts => [parts.owner_of(id).intended(), parts.owner_of(id).shown()]);
        descriptions.into_iter().find_map(|description| description.body(id))
    }

    fn blueprint(&self, id: ObjectId) -> Option<&Blueprint> {
        self.parts()
            .find_map(|(_, shown, intended)| intended.blueprint(id).or(shown.blueprint(id)))
            .map(AsRef::as_ref)
    }

    /// Each dynamic or kinematic body, and where it is drawn.
    pub(crate) fn movable_bodies(&self) -> impl Iterator<Item = (ObjectId, Pose, &Blueprint)> {
        let movable =
            self.poses().filter(|(id, _)| self.body(*id).is_some_and(|(_, kind)| kind != BodyKind::Static));
        movable.filter_map(|(id, pose)| Some((id, pose, self.blueprint(id)?)))
    }

    /// The mass, centre of mass and inertia that a body has while it is dynamic.
    pub fn mass_properties(&self, id: ObjectId) -> Option<MassProperties> {
        self.blueprint(id).map(Blueprint::mass_properties)
    }

    /// A field, until it is removed.
    pub fn field(&self, id: FieldId) -> Option<&Field> {
        with_owner!(&self.driver, parts => parts.movable.intended().field(id))
    }

    /// How the group's contacts and joints are solved.
    pub fn solver(&self) -> Solver {
        with_owner!(&self.driver, parts => parts.movable.intended().solver())
    }

    /// A joint, until it breaks or is removed.
    pub fn joint(&self, id: JointId) -> Option<&Joint> {
        self.parts().find_map(|(.., intended)| intended.joint(id))
    }

    /// The oldest event that the game has not read. Each comes in the frame that shows it.
    pub fn next_event(&mut self) -> Option<PhysicsEvent> {
        self.controls.events.next_event()
    }
}
