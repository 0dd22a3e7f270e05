//! Estimates how many contacts the next step will have, and refuses a step that would have too many.
//!
//! A step cannot be stopped once it has begun, and thousands of bodies in one spot make millions of contacts in it.
//! Contacts that build up slowly show in Rapier's own count. So only the bodies that can gain many at once are looked at.

use std::collections::HashSet;

use fogline_protocol::Malformed;
use glam::Vec3;
use rapier3d::{
    math::Pose,
    parry::{
        bounding_volume::{Aabb, BoundingVolume},
        partitioning::{Bvh, BvhBuildStrategy},
        shape::Shape,
    },
    prelude::{Collider, QueryFilter, RigidBody, RigidBodyHandle},
};

use super::{PhysicsSimulation, id_of};
use crate::Level;

/// A group may have this many contacts, and some more for each body. A box in a tight stack has thirteen.
const MAX_CONTACTS: usize = 100_000;
const MAX_CONTACTS_PER_BODY: usize = 24;
/// Work is counted in pairs of overlapping bounds. A pair that collides costs this many times one that does not.
const CONTACT_WORK: usize = 16;
/// Rapier's memory for a pair of overlapping bounds, and for each contact that it has.
const PAIR_BYTES: usize = 200;
const CONTACT_BYTES: usize = 500;
/// A compound with more parts than this can gain many contacts at once.
const FEW_PARTS: usize = 8;
/// What changes slowly is looked at once in this many steps.
const SLOW_PERIOD_STEPS: u32 = 4;

#[derive(Debug, Default)]
pub(super) struct Forecast {
    /// The bodies that have been added, teleported or given another kind since the last step.
    placed: Vec<RigidBodyHandle>,
    steps: u32,
    /// Rapier's contacts, when they were last counted.
    contacts: usize,
    /// The most memory that Rapier's contacts have taken. It does not give that back.
    peak_bytes: usize,
    /// The memory of the contacts that the next step may add.
    expected_bytes: usize,
}

impl Forecast {
    pub(super) fn on_placed(&mut self, body: RigidBodyHandle) {
        self.placed.push(body);
    }

    pub(super) fn on_step(&mut self) {
        self.placed.clear();
        self.steps = self.steps.wrapping_add(1);
    }

    pub(super) fn contact_bytes(&self) -> usize {
        self.peak_bytes + self.expected_bytes
    }
}

/// A body, where it is expected to be.
struct Located<'a> {
    body: &'a RigidBody,
    collider: &'a Collider,
    pose: Pose,
}

impl Located<'_> {
    fn shape(&self) -> &dyn Shape {
        self.collider.shape()
    }

    fn bounds(&self) -> Aabb {
        self.shape().compute_aabb(&self.pose)
    }

    /// The work of the pair that this makes with `other`. Counting stops soon after `limit`.
    fn work_with(&self, other: &Self, limit: usize) -> usize {
        let collides = (self.body.is_dynamic() || other.body.is_dynamic())
            && self.collider.collision_groups().test(other.collider.collision_groups());
        if !collides {
            return 1;
        }
        // A level is never dynamic, so at most one of the two is a level.
        let (first, second) = if self.shape().as_trimesh().is_some() { (other, self) } else { (self, other) };
        let relative = second.pose.inv_mul(&first.pose);
        let tree = second.shape().as_composite_shape().map(|composite| composite.bvh());
        let work_within = |bounds: Aabb| {
            CONTACT_WORK
                * match tree {
                    Some(tree) => tree.intersect_aabb(&bounds).take(limit / CONTACT_WORK + 1).count(),
                    None => usize::from(bounds.intersects(&second.shape().compute_local_aabb())),
                }
        };
        let Some(compound) = first.shape().as_compound() else {
            return work_within(first.shape().compute_aabb(&relative)).max(1);
        };
        let near = second.shape().compute_aabb(&relative.inverse());
        let mut work = 1;
        for index in compound.bvh().intersect_aabb(&near) {
            let (pose, part) = &compound.shapes()[index as usize];
            work += work_within(part.compute_aabb(&(relative * pose))).max(1);
            if work > limit {
                break;
            }
        }
        work
    }
}

impl PhysicsSimulation {
    pub(super) fn check_contacts(&mut self) -> Result<(), Malformed> {
        let pairs = self.rapier.narrow_phase.contact_graph().raw_graph().raw_edges();
        let is_slow_check = self.forecast.steps.is_multiple_of(SLOW_PERIOD_STEPS);
        if is_slow_check && !self.awake.is_empty() {
            self.forecast.contacts = pairs.iter().map(|pair| pair.weight.manifolds().len()).sum();
        }
        let contacts = self.forecast.contacts;
        let most = MAX_CONTACTS + MAX_CONTACTS_PER_BODY * self.description.len();
        let limit = most * CONTACT_WORK;
        let expected = self.expected_work(is_slow_check, limit);
        let forecast = &mut self.forecast;
        forecast.peak_bytes = forecast.peak_bytes.max(pairs.len() * PAIR_BYTES + contacts * CONTACT_BYTES);
        forecast.expected_bytes = expected / CONTACT_WORK * (PAIR_BYTES + CONTACT_BYTES);
        if expected.max(pairs.len() + contacts * CONTACT_WORK) > limit {
            return Err(Malformed(format!(
                "too many bodies overlap: a step would have over {most} contacts"
            )));
        }
        Ok(())
    }

    fn locate<'a>(&'a self, body: &'a RigidBody, shift: Vec3) -> Located<'a> {
        let collider = &self.rapier.colliders[body.colliders()[0]];
        let mut pose = body.position() * collider.position_wrt_parent().copied().unwrap_or_default();
        pose.translation += shift;
        Located { body, collider, pose }
    }

    /// The bodies that can gain many contacts in the next step.
    fn movers(&self, is_slow_check: bool) -> Vec<Located<'_>> {
        let bodies = &self.rapier.bodies;
        let mut seen: HashSet<_> = HashSet::new();
        let placed = self.forecast.placed.iter().filter(|handle| seen.insert(**handle));
        let placed = placed.filter_map(|handle| bodies.get(*handle));
        let mut movers: Vec<_> = placed.map(|body| self.locate(body, Vec3::ZERO)).collect();
        let dense_width = self.description.levels().map(Level::dense_width).fold(f32::INFINITY, f32::min);
        let on_paths = self.paths.keys().map(|id| self.slots[id.index()].handle);
        for handle in self.awake.iter().copied().chain(on_paths) {
            let Some(body) = bodies.get(handle).filter(|body| !body.is_fixed()) else { continue };
            let id = id_of(body);
            let Ok(entry) = self.description.entry(id) else { continue };
            let shift = if self.paths.contains_key(&id) {
                self.slots[id.index()].placed - self.origin.0 - body.translation()
            } else {
                body.linvel() * self.step_seconds()
            };
            let blueprint = &entry.body;
            let has_many_parts =
                matches!(&blueprint.shape, crate::Shape::Compound(parts) if parts.len() > FEW_PARTS);
            // Bodies that pass through each other can gather in one place, and reach something else together.
            let can_gather = !body.is_dynamic() || !blueprint.layers.intersects(blueprint.collides_with);
            let is_mover = shift.length_squared() > blueprint.reach * blueprint.reach
                || has_many_parts
                || blueprint.reach > dense_width
                || can_gather && is_slow_check;
            if is_mover && seen.insert(handle) {
                movers.push(self.locate(body, shift));
            }
        }
        movers
    }

    /// The work of the movers' pairs. Counting stops soon after `limit`.
    fn expected_work(&self, is_slow_check: bool, limit: usize) -> usize {
        let movers = self.movers(is_slow_check);
        if movers.is_empty() {
            return 0;
        }
        let bounds: Vec<_> = movers.iter().map(Located::bounds).collect();
        let tree = Bvh::from_leaves(BvhBuildStrategy::Binned, &bounds);
        let is_mover: HashSet<_> = movers.iter().map(|mover| mover.body.user_data).collect();
        let mut work = 0;
        for (index, (mover, bounds)) in movers.iter().zip(&bounds).enumerate() {
            for other in tree.intersect_aabb(bounds).filter(|other| *other as usize > index) {
                work += mover.work_with(&movers[other as usize], limit);
                if work > limit {
                    return work;
                }
            }
            for (_, collider) in self.rapier.intersect_aabb_conservative(*bounds, QueryFilter::default()) {
                let body = collider.parent().and_then(|handle| self.rapier.bodies.get(handle));
                work += match body.filter(|body| !is_mover.contains(&body.user_data)) {
                    Some(body) => mover.work_with(&self.locate(body, Vec3::ZERO), limit),
                    None => 0,
                };
                if work > limit {
                    return work;
                }
            }
        }
        work
    }
}
