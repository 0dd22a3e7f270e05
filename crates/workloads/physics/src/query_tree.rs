//! A bounding volume hierarchy over the bodies on screen, and the queries that use it.

use std::{
    fmt,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use fogline_protocol::{ObjectId, Pose};
use fogline_simulation::{Refused, refused::require};
use glam::Quat;
use rapier3d::parry::{
    bounding_volume::Aabb,
    partitioning::{Bvh, BvhBuildStrategy, BvhWorkspace},
    query::{self, RayCast, ShapeCastOptions},
};

use crate::{Blueprint, Body, Hit, Layers, Ray, Shape, to_rapier};

/// A leaf is larger than its body by this share of the body's reach, so that a small move leaves the tree as it is.
const MARGIN_SHARE: f32 = 0.1;
const MAX_MARGIN: f32 = 0.1;
/// The tree is built afresh if more than one in this many of its bodies have come or gone.
const REBUILD_PARTS: usize = 4;

/// A body, and where it is.
#[derive(Debug)]
pub(crate) struct PlacedBody {
    pub(crate) id: ObjectId,
    pub(crate) pose: Pose,
    pub(crate) body: Arc<Blueprint>,
    /// The number of the last update that had the body.
    seen_in: u64,
}

/// The bodies on screen. Each is a leaf, whose number is its object index.
#[derive(Default)]
pub struct QueryTree {
    bodies: Vec<Option<PlacedBody>>,
    tree: Bvh,
    workspace: BvhWorkspace,
    updates: u64,
}

impl fmt::Debug for QueryTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QueryTree").field("bodies", &self.tree.leaf_count()).finish_non_exhaustive()
    }
}

fn probe(shape: &Shape, pose: Pose) -> Result<Blueprint, Refused> {
    require(shape.level().is_none(), "a level cannot be the shape of a query")?;
    Blueprint::new(Body::fixed(shape.clone()).at(pose))
}

fn build_tree(leaves: Vec<(usize, Aabb)>) -> Bvh {
    // Parry's builder panics on one or two leaves, unless they are numbered from zero.
    if leaves.len() > 2 {
        return Bvh::from_iter(BvhBuildStrategy::Binned, leaves);
    }
    let mut tree = Bvh::new();
    for (index, bounds) in leaves {
        tree.insert(bounds, index as u32);
    }
    tree
}

impl QueryTree {
    /// Makes the tree hold just these bodies. It does little for those that have not moved since the last update.
    pub fn update<'a>(&mut self, bodies: impl Iterator<Item = (ObjectId, Pose, &'a Arc<Blueprint>)>) {
        self.updates += 1;
        let seen_in = self.updates;
        let mut moved = Vec::new();
        let mut added = 0;
        for (id, pose, body) in bodies {
            if self.bodies.len() <= id.index() {
                self.bodies.resize_with(id.index() + 1, || None);
            }
            match &mut self.bodies[id.index()] {
                Some(old) if old.id == id && Arc::ptr_eq(&old.body, body) => {
                    old.seen_in = seen_in;
                    if std::mem::replace(&mut old.pose, pose) == pose {
                        continue;
                    }
                }
                slot => {
                    *slot = Some(PlacedBody { id, pose, body: body.clone(), seen_in });
                    added += 1;
                }
            }
            moved.push((id.index() as u32, body.bounds(pose), (MARGIN_SHARE * body.reach).min(MAX_MARGIN)));
        }
        let gone = self.bodies.iter_mut().filter_map(|slot| slot.take_if(|old| old.seen_in != seen_in));
        let gone: Vec<_> = gone.map(|old| old.id.index() as u32).collect();
        if REBUILD_PARTS * (added + gone.len()) > self.tree.leaf_count() as usize {
            let leaves = self.bodies.iter().flatten().map(|it| (it.id.index(), it.body.bounds(it.pose)));
            self.tree = build_tree(leaves.collect());
            return;
        }
        for &leaf in &gone {
            self.tree.remove(leaf);
        }
        for &(leaf, bounds, margin) in &moved {
            self.tree.insert_or_update_partially(bounds, leaf, margin);
        }
        if !(moved.is_empty() && gone.is_empty()) {
            self.tree.optimize_incremental(&mut self.workspace);
            self.tree.refit(&mut self.workspace);
        }
    }

    fn leaf(&self, leaf: u32) -> Option<&PlacedBody> {
        self.bodies[leaf as usize].as_ref()
    }

    pub(crate) fn get(&self, id: ObjectId) -> Option<&PlacedBody> {
        self.bodies.get(id.index())?.as_ref().filter(|placed| placed.id == id)
    }

    /// The bodies that may reach into `bounds`, in the order of their indices.
    pub(crate) fn near(&self, bounds: Aabb) -> impl Iterator<Item = &PlacedBody> {
        let mut leaves: Vec<_> = self.tree.intersect_aabb(&bounds).collect();
        leaves.sort_unstable();
        leaves.into_iter().filter_map(|leaf| self.leaf(leaf))
    }

    /// The first body that a ray meets.
    pub fn cast_ray(&self, ray: Ray) -> Result<Option<Hit>, Refused> {
        let ray = ray.checked()?;
        let line = query::Ray::new(ray.origin, ray.direction);
        let found = self.tree.find_best(
            just_past(ray.max_distance),
            |node, limit| node.cast_ray(&line, limit),
            |leaf, limit| {
                let placed = self.leaf(leaf)?;
                ray.cast_at((placed.id, placed.pose, &placed.body), limit).map(|hit| (hit.distance, hit))
            },
        );
        Ok(found.map(|(_, (_, hit))| hit))
    }

    /// The first body that a shape meets, as its origin moves along a ray.
    pub fn cast_shape(&self, shape: &Shape, rotation: Quat, ray: Ray) -> Result<Option<Hit>, Refused> {
        let ray = ray.checked()?;
        let probe = probe(shape, Pose::new(ray.origin, rotation))?;
        let start = to_rapier(probe.motion.pose);
        let extent = probe.bounds(Pose::new([0.0; 3], rotation));
        let line = query::Ray::new(ray.origin, ray.direction);
        let found = self.tree.find_best(
            just_past(ray.max_distance),
            |node, limit| {
                let grown = Aabb::new(node.mins() - extent.maxs, node.maxs() - extent.mins);
                grown.cast_local_ray(&line, limit, true).unwrap_or(f32::MAX)
            },
            |leaf, limit| {
                let placed = self.leaf(leaf)?;
                let options = ShapeCastOptions::with_max_time_of_impact(limit);
                let hit = ray.nearest_hit((placed.id, placed.pose, &placed.body), |(pose, solid)| {
                    let moving = &**probe.built[0].shape();
                    let hit = query::cast_shapes(
                        &pose,
                        glam::Vec3::ZERO,
                        solid,
                        &start,
                        ray.direction,
                        moving,
                        options,
                    )
                    .ok()??;
                    Some((
                        hit.time_of_impact,
                        pose.transform_point(hit.witness1),
                        pose.rotation * hit.normal1,
                    ))
                });
                hit.map(|hit| (hit.distance, hit))
            },
        );
        Ok(found.map(|(_, (_, hit))| hit))
    }

    /// The bodies that have a solid collider, on any of `layers`, that a shape at `pose` touches.
    pub fn overlap(&self, shape: &Shape, pose: Pose, layers: Layers) -> Result<Vec<ObjectId>, Refused> {
        let probe = probe(shape, pose)?;
        let touching = self.near(probe.bounds(pose)).filter(|placed| {
            placed.body.placed(placed.pose).any(|(there, collider)| {
                !collider.is_sensor
                    && collider.layers.intersects(layers)
                    && query::intersection_test(
                        &to_rapier(pose),
                        &**probe.built[0].shape(),
                        &there,
                        &**collider.shape(),
                    )
                    .is_ok_and(|found| found.intersecting)
            })
        });
        Ok(touching.map(|placed| placed.id).collect())
    }
}

/// The tree keeps only what is nearer than its limit, and a hit at the very end of a ray counts.
fn just_past(distance: f32) -> f32 {
    distance.next_up().min(f32::MAX)
}

/// A tree that is brought up to date by the first query after a change, so that a game with no queries pays nothing.
#[derive(Debug, Default)]
pub struct LazyQueryTree {
    current: OnceLock<QueryTree>,
    outdated: Mutex<QueryTree>,
}

impl LazyQueryTree {
    /// Call it whenever the screen may change.
    pub fn invalidate(&mut self) {
        if let Some(tree) = self.current.take() {
            self.outdated = tree.into();
        }
    }

    /// The tree. If it is out of date, `update` is given it first.
    pub fn get(&self, update: impl FnOnce(&mut QueryTree)) -> &QueryTree {
        self.current.get_or_init(|| {
            let mut tree = std::mem::take(&mut *self.outdated.lock().unwrap_or_else(PoisonError::into_inner));
            update(&mut tree);
            tree
        })
    }
}
