//! A physics group: its poses, queries and events. Its commands are in `commands`.

mod commands;
mod own_engine;

use fogline_offload::{Parts, Split, Viewer};
use fogline_physics::{ExternalEngine, MoveTimer, PhysicsDescription, PhysicsSimulation};

use crate::{
    Body, BodyKind, Engine, GroupConfig, Hit, Joint, JointId, Layers, Motion, ObjectId, PhysicsEvent, Pose,
    Ray, Refused, Shape, owner::AnyOwner,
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
    move_timer: MoveTimer,
}

impl PhysicsGroup {
    pub(crate) fn new(config: &GroupConfig) -> Self {
        let driver = match config.engine {
            Engine::Sdk => Driver::Sdk(Parts::new(config.tick_hz, config.mode.split()).into()),
            Engine::Own => {
                Driver::Own { owner: Parts::new(config.tick_hz, Split::Whole).into(), is_running: false }
            }
        };
        Self { driver, joints_made: 0, move_timer: MoveTimer::default() }
    }

    pub(crate) fn owner(&self) -> &dyn AnyOwner {
        with_owner!(&self.driver, owner => &**owner)
    }

    pub(crate) fn owner_mut(&mut self) -> &mut dyn AnyOwner {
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

    /// Each part's bodies on screen, with the description that holds them. A body whose spawn is only predicted is in
    /// the intended description, and not yet in the shown one.
    fn drawn(&self) -> impl Iterator<Item = (&PhysicsDescription, impl Iterator<Item = (ObjectId, Pose)>)> {
        self.parts().flat_map(|(viewer, shown, intended)| {
            [(shown, true), (intended, false)].map(|(description, is_shown)| {
                let own = viewer.motions().filter(move |(id, _)| shown.body(*id).is_some() == is_shown);
                (description, own.map(|(id, motion)| (id, motion.pose)))
            })
        })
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

    /// A body as it was spawned, with its shape and tag, and the kind that it has been given since.
    pub fn body(&self, id: ObjectId) -> Option<(&Body, BodyKind)> {
        let descriptions =
            with_owner!(&self.driver, parts => [parts.owner_of(id).intended(), parts.owner_of(id).shown()]);
        descriptions.into_iter().find_map(|description| description.body(id))
    }

    /// A joint, until it breaks or is removed.
    pub fn joint(&self, id: JointId) -> Option<&Joint> {
        self.parts().find_map(|(.., intended)| intended.joint(id))
    }

    /// The oldest event that the game has not read. Each comes in the frame that shows it.
    pub fn next_event(&mut self) -> Option<PhysicsEvent> {
        with_owner!(&mut self.driver, owner => owner.next_event())
    }

    /// The first body on screen that a ray meets.
    pub fn cast_ray(&self, ray: Ray) -> Result<Option<Hit>, Refused> {
        let hits = self.drawn().map(|(description, poses)| description.cast_ray(poses, ray));
        let hits = hits.filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
        Ok(hits.into_iter().min_by(|a, b| a.distance.total_cmp(&b.distance)))
    }

    /// The bodies on screen, on any of `layers`, that a shape at `pose` touches.
    pub fn overlap(
        &self,
        shape: &Shape,
        pose: impl Into<Pose>,
        layers: Layers,
    ) -> Result<Vec<ObjectId>, Refused> {
        let pose = pose.into();
        let found = self.drawn().map(|(description, poses)| description.overlap(poses, shape, pose, layers));
        Ok(found.collect::<Result<Vec<_>, _>>()?.concat())
    }
}
