//! The bodies of a watched physics group, and the queries that use them.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_offload::Watcher;
use fogline_physics::{LazyQueryTree, PhysicsDescription, QueryTree};
use fogline_protocol::{Malformed, limits::MAX_INDICES};

use super::{AnyWatcher, Watch};
use crate::{
    Blueprint, Body, Command, Hit, Layers, ObjectId, Pose, Quat, Ray, Refused, Shape, levels::Levels,
};

/// A body is forgotten once it has been off the screen for this long. It arrives a little before it is shown.
const FORGET_AFTER: Duration = Duration::from_secs(5);
/// Twice the hull points that a group may have, which leaves room for bodies that are yet to be forgotten.
const MAX_POINTS: usize = 8_000_000;

#[derive(Debug)]
struct KnownBody {
    body: Arc<Blueprint>,
    last_needed: Instant,
}

#[derive(Debug, Default)]
pub(super) struct WatchedBodies {
    known: HashMap<ObjectId, KnownBody>,
    points: usize,
    swept_at: Option<Instant>,
    levels: Levels,
    query_tree: LazyQueryTree,
}

impl WatchedBodies {
    /// Takes the bodies that have arrived, and now and then forgets those that have gone.
    pub(super) fn frame(&mut self, watcher: &mut Watcher<PhysicsDescription>, now: Instant) {
        self.query_tree.invalidate();
        watcher.read_bodies(&self.levels, |command| match command {
            Command::Spawn { id, body } if self.known.len() < MAX_INDICES && self.points < MAX_POINTS => {
                self.points += body.points();
                let old = self.known.insert(id, KnownBody { body, last_needed: now });
                self.points -= old.map_or(0, |old| old.body.points());
                Ok(())
            }
            _ => Err(Malformed::new("a watcher was sent something other than a group's bodies")),
        });
        if now < *self.swept_at.get_or_insert(now) + FORGET_AFTER {
            return;
        }
        self.swept_at = Some(now);
        // A stream that is still loading has bodies that are not on screen yet.
        let is_settled = watcher.is_live(now);
        self.known.retain(|id, known| {
            if !is_settled || watcher.viewer().motion(*id).is_some() {
                known.last_needed = now;
            }
            now < known.last_needed + FORGET_AFTER
        });
        self.points = self.known.values().map(|known| known.body.points()).sum();
    }
}

impl Watch {
    fn tree(&self) -> Result<&QueryTree, Refused> {
        let bodies = self.bodies.as_ref().filter(|_| !matches!(self.kind, Some(AnyWatcher::Ai(_))));
        let bodies = bodies
            .ok_or(Refused::Invalid("only a physics group that is watched with its bodies can be queried"))?;
        Ok(bodies.query_tree.get(|tree| {
            tree.update(self.poses().filter_map(|(id, pose)| Some((id, pose, &bodies.known.get(&id)?.body))));
        }))
    }

    /// A body's colliders, mass and tag, if the group is [watched with its bodies](crate::Session::watch_with_bodies).
    pub fn body(&self, id: ObjectId) -> Option<&Body> {
        Some(&self.bodies.as_ref()?.known.get(&id)?.body)
    }

    /// The first body on screen that a ray meets. Like the other queries, it needs the group's bodies.
    pub fn cast_ray(&self, ray: Ray) -> Result<Option<Hit>, Refused> {
        self.tree()?.cast_ray(ray)
    }

    /// The first body on screen that a shape meets, as it moves along `ray` with this rotation.
    pub fn cast_shape(&self, shape: &Shape, rotation: Quat, ray: Ray) -> Result<Option<Hit>, Refused> {
        self.tree()?.cast_shape(shape, rotation, ray)
    }

    /// The bodies on screen that a shape at `pose` touches, by a solid collider on any of `layers`.
    pub fn overlap(
        &self,
        shape: &Shape,
        pose: impl Into<Pose>,
        layers: Layers,
    ) -> Result<Vec<ObjectId>, Refused> {
        self.tree()?.overlap(shape, pose.into(), layers)
    }
}
