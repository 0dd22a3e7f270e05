//! A physics group: its poses, queries and events. Its commands are in `commands`.

mod commands;
mod own_engine;

use fogline_runner::{Owner, Viewer};
use fogline_simulation::physics::{Mirror, Scene, World};

use crate::{
    Body, BodyKind, Engine, GroupConfig, Hit, Joint, JointId, Layers, Motion, ObjectId, PhysicsEvent, Pose,
    Ray, Refused, Shape, group::AnyOwner,
};

#[derive(Debug)]
enum Driver {
    Sdk(Box<Owner<World>>),
    Own { owner: Box<Owner<Mirror>>, is_running: bool },
}

/// Does the same to either kind of owner.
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
/// A command is checked at once, and takes effect in the next frame, or a round trip and a small buffer
/// later while the group is offloaded. Poses, queries and events all describe what is on screen.
#[derive(Debug)]
pub struct PhysicsGroup {
    driver: Driver,
    joints_made: u64,
}

impl PhysicsGroup {
    pub(crate) fn new(config: &GroupConfig) -> Self {
        let driver = match config.engine {
            Engine::Sdk => Driver::Sdk(Owner::new(config.tick_hz).into()),
            Engine::Own => Driver::Own { owner: Owner::new(config.tick_hz).into(), is_running: false },
        };
        Self { driver, joints_made: 0 }
    }

    pub(crate) fn owner(&self) -> &dyn AnyOwner {
        with_owner!(&self.driver, owner => &**owner)
    }

    pub(crate) fn owner_mut(&mut self) -> &mut dyn AnyOwner {
        with_owner!(&mut self.driver, owner => &mut **owner)
    }

    fn viewer(&self) -> &Viewer<Scene> {
        with_owner!(&self.driver, owner => owner.viewer())
    }

    fn shown(&self) -> &Scene {
        with_owner!(&self.driver, owner => owner.shown())
    }

    fn intended(&self) -> &Scene {
        with_owner!(&self.driver, owner => owner.intended())
    }

    /// Where to draw a body. `None` until its spawn has taken effect, and once its removal has.
    pub fn pose(&self, id: ObjectId) -> Option<Pose> {
        self.motion(id).map(|motion| motion.pose)
    }

    /// A body's pose and velocities.
    pub fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.viewer().motion(id).copied()
    }

    /// Where to draw every body.
    pub fn poses(&self) -> impl Iterator<Item = (ObjectId, Pose)> {
        self.motions().map(|(id, motion)| (id, motion.pose))
    }

    /// Every body's pose and velocities.
    pub fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.viewer().motions().map(|(id, motion)| (id, *motion))
    }

    /// A body as it was spawned, with its shape and tag, and the kind that it has been given since.
    pub fn body(&self, id: ObjectId) -> Option<(&Body, BodyKind)> {
        self.intended().body(id).or_else(|| self.shown().body(id))
    }

    /// A joint, until it breaks or is removed.
    pub fn joint(&self, id: JointId) -> Option<&Joint> {
        self.intended().joint(id)
    }

    /// The oldest event that the game has not read. Each comes in the frame that shows it.
    pub fn next_event(&mut self) -> Option<PhysicsEvent> {
        with_owner!(&mut self.driver, owner => owner.next_event())
    }

    /// The first body on screen that a ray meets.
    pub fn cast_ray(&self, ray: Ray) -> Result<Option<Hit>, Refused> {
        self.shown().cast_ray(self.poses(), ray)
    }

    /// The bodies on screen, on any of `layers`, that a shape at `pose` touches.
    pub fn overlap(
        &self,
        shape: &Shape,
        pose: impl Into<Pose>,
        layers: Layers,
    ) -> Result<Vec<ObjectId>, Refused> {
        self.shown().overlap(self.poses(), shape, pose.into(), layers)
    }
}
