//! A physics group: its poses, its bodies and its events. The modules below have its commands, queries and saving.

mod commands;
mod own_engine;
mod queries;
mod saving;

use fogline_offload::{Parts, Split, Viewer};
use fogline_physics::{ExternalEngine, LazyQueryTree, MoveTimer, PhysicsDescription, PhysicsSimulation};

use crate::{
    Blueprint, Body, BodyKind, Engine, Field, FieldId, GroupConfig, Joint, JointId, MassProperties, Motion,
    ObjectId, PhysicsEvent, Pose, Solver, owner::AnyOwner,
};

/// The group's owner, whose type depends on which engine steps the group in the game.
#[derive(Debug)]
enum Driver {
    Sdk(Box<Parts<PhysicsSimulation>>),
    Own { owner: Box<Parts<ExternalEngine>>, is_running: bool },
}

/// Evaluates an expression on the group's owner, whichever type it has.
macro_rules! with_owner {
    ($driver:expr, $owner:ident => $body:expr) => {
        match $driver {
            Driver::Sdk($owner) => $body,
            Driver::Own { owner: $owner, .. } => $body,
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
}

impl PhysicsGroup {
    pub(crate) fn new(config: &GroupConfig) -> Self {
        let driver = match config.engine {
            Engine::Sdk => Driver::Sdk(Parts::new(config.tick_hz, config.mode.split()).into()),
            Engine::Own => {
                Driver::Own { owner: Parts::new(config.tick_hz, Split::Whole).into(), is_running: false }
            }
        };
        Self {
            driver,
            joints_made: 0,
            fields_made: 0,
            move_timer: MoveTimer::default(),
            query_tree: Box::default(),
        }
    }

    pub(crate) fn owner(&self) -> &dyn AnyOwner {
        with_owner!(&self.driver, owner => &**owner)
    }

    pub(crate) fn owner_mut(&mut self) -> &mut dyn AnyOwner {
        self.query_tree.invalidate();
        with_owner!(&mut self.driver, owner => &mut **owner)
    }

    /// Each part's viewer, with the description that is on screen and the one that its commands so far have made.
    fn parts(
        &self,
    ) -> impl Iterator<Item = (&Viewer<PhysicsDescription>, &PhysicsDescription, &PhysicsDescription)> {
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
        with_owner!(&self.driver, parts => parts.motion(id).copied())
    }

    /// Where to draw every body.
    pub fn poses(&self) -> impl Iterator<Item = (ObjectId, Pose)> {
        self.motions().map(|(id, motion)| (id, motion.pose))
    }

    /// Every body's pose and velocities.
    pub fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.parts().flat_map(|(viewer, ..)| viewer.motions()).map(|(id, motion)| (id, *motion))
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
        with_owner!(&mut self.driver, owner => owner.next_event())
    }
}
