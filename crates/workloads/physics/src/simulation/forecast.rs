//! Estimates how many contacts the next step will have, and refuses a step that would have too many.
//!
//! A step cannot be stopped once it has begun, and thousands of bodies in one spot make millions of contacts in it.
//! Contacts that build up slowly show in Rapier's own count. So only the bodies that can gain many at once are looked at.

use std::collections::HashSet;

use fogline_protocol::{Malformed, limits::MAX_OBJECTS};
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
use crate::{Level, Solver, rapier_colliders};

/// A group may have this many contacts, and some more for each collider. A box in a tight stack has thirteen.
const MAX_CONTACTS: usize = 100_000;
const MAX_CONTACTS_PER_COLLIDER: usize = 24;
/// Work is counted in pairs of overlapping bounds. A pair that collides costs this many times one that does not.
const CONTACT_WORK: usize = 16;
/// The most times that one step may solve a contact or a joint, or move a body, beyond what the default solver would.
const MAX_EXTRA_SOLVES: usize = 4_000_000;
/// Rapier's memory for a pair of overlapping bounds, and for each contact that it has.
const PAIR_BYTES: usize = 200;
const CONTACT_BYTES: usize = 500;
/// A body with more parts than this can gain many contacts at once.
const FEW_PARTS: usize = 8;
/// What changes slowly is looked at once in this many steps.
const SLOW_PERIOD_STEPS: u32 = 4;

#[derive(Debug, Default)]
pub(super) struct Forecast {
    /// The bodies that have been added, teleported or changed since the last step.
    placed: Vec<RigidBodyHandle>,
    /// Whether every body may gain many contacts in the next step.
    are_all_placed: bool,
    /// The most extra substeps that any body has had.
    extra_substeps: u32,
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

    pub(super) fn on_all_placed(&mut self) {
        self.are_all_placed = true;
    }

    pub(super) fn on_extra_substeps(&mut self, extra_substeps: u32) {
        self.extra_substeps = self.extra_substeps.max(extra_substeps);
    }

    pub(super) fn on_step(&mut self) {
        self.are_all_placed = false;
        self.placed.clear();
        self.steps = self.steps.wrapping_add(1);
    }

    pub(super) fn contact_bytes(&self) -> usize {
        self.peak_bytes + self.expected_bytes
    }
}

/// A collider, where it is expected to be.
struct Located<'a> {
    body: &'a RigidBody,
    collider: &'a Collider,
    pose: Pose,
    /// How near another collider must be for Rapier to make a contact.
    margin: f32,
}

impl Located<'_> {
    fn shape(&self) -> &dyn Shape {
        self.collider.shape()
    }

    fn bounds(&self) -> Aabb {
        self.shape().compute_aabb(&self.pose).loosened(self.margin / 2.0)
    }

    /// The work of the pair that this makes with `other`. Counting stops soon after `limit`.
    fn work_with(&self, other: &Self, limit: usize) -> usize {
        let has_sensor = self.collider.is_sensor() || other.collider.is_sensor();
        let collides = (self.body.is_dynamic() || other.body.is_dynamic() || has_sensor)
            && self.body.user_data != other.body.user_data
            && self.collider.collision_groups().test(other.collider.collision_groups());
        if !collides {
            return 1;
        }
        // The parts of the first are looked up among those of the second, so that should be the larger.
        let triangles = |located: &Self| located.shape().as_trimesh().map(|mesh| mesh.num_triangles());
        let (first, second) = if triangles(self) > triangles(other) { (other, self) } else { (self, other) };
        let relative = second.pose.inv_mul(&first.pose);
        let tree = second.shape().as_composite_shape().map(|composite| composite.bvh());
        let work_within = |bounds: Aabb| {
            let bounds = bounds.loosened(self.margin);
            CONTACT_WORK
                * match tree {
                    Some(tree) => tree.intersect_aabb(&bounds).take(limit / CONTACT_WORK + 1).count(),
                    None => usize::from(bounds.intersects(&second.shape().compute_local_aabb())),
                }
        };
        let Some(parts) = first.shape().as_composite_shape() else {
            return work_within(first.shape().compute_aabb(&relative)).max(1);
        };
        let near = second.shape().compute_aabb(&relative.inverse()).loosened(self.margin);
        let mut work = 1;
        for index in parts.bvh().intersect_aabb(&near) {
            parts.map_part_at(index, &mut |pose, part, _| {
                work +=
                    work_within(part.compute_aabb(&(relative * pose.copied().unwrap_or_default()))).max(1);
            });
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
        let most = MAX_CONTACTS + MAX_CONTACTS_PER_COLLIDER * self.rapier.colliders.len().min(MAX_OBJECTS);
        let limit = most * CONTACT_WORK;
        let expected = self.expected_work(is_slow_check, limit);
        let pairs = pairs.len() + self.rapier.narrow_phase.intersection_graph().raw_graph().raw_edges().len();
        let forecast = &mut self.forecast;
        forecast.peak_bytes = forecast.peak_bytes.max(pairs * PAIR_BYTES + contacts * CONTACT_BYTES);
        forecast.expected_bytes = expected / CONTACT_WORK * (PAIR_BYTES + CONTACT_BYTES);
        if expected.max(pairs + contacts * CONTACT_WORK) > limit {
            return Err(Malformed(format!(
                "too many bodies overlap: a step would have over {most} contacts"
            )));
        }
        self.check_solver(contacts.max(expected / CONTACT_WORK))
    }

    /// Refuses a step whose solver would go over its contacts, joints and bodies too many times.
    fn check_solver(&self, contacts: usize) -> Result<(), Malformed> {
        let passes = |solver: Solver, extra_substeps: u32| {
            ((solver.substeps + extra_substeps) * solver.iterations) as usize
        };
        let extra_passes = passes(self.description.solver, self.forecast.extra_substeps)
            .saturating_sub(passes(Solver::default(), 0));
        if extra_passes * (contacts + self.joints.len() + self.awake.len()) > MAX_EXTRA_SOLVES {
            return Err(Malformed::new(
                "the solver has too many substeps and iterations for a group of this size",
            ));
        }
        Ok(())
    }

    fn locate<'a>(&self, body: &'a RigidBody, collider: &'a Collider, shift: Vec3) -> Located<'a> {
        let pose = Pose::from_translation(shift) * rapier_colliders::pose(collider, body.position());
        Located { body, collider, pose, margin: self.description.solver.contact_distance }
    }

    fn locate_all<'a>(&'a self, body: &'a RigidBody, shift: Vec3) -> impl Iterator<Item = Located<'a>> {
        rapier_colliders::of(&self.rapier, body).map(move |collider| self.locate(body, collider, shift))
    }

    /// The colliders that can gain many contacts in the next step.
    fn movers(&self, is_slow_check: bool) -> Vec<Located<'_>> {
        let bodies = &self.rapier.bodies;
        if self.forecast.are_all_placed {
            return bodies.iter().flat_map(|(_, body)| self.locate_all(body, Vec3::ZERO)).collect();
        }
        let mut seen: HashSet<_> = HashSet::new();
        let placed = self.forecast.placed.iter().filter(|handle| seen.insert(**handle));
        let placed = placed.filter_map(|handle| bodies.get(*handle));
        let mut movers: Vec<_> = placed.flat_map(|body| self.locate_all(body, Vec3::ZERO)).collect();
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
            let parts = blueprint.built.iter().map(|collider| {
                collider.shape().as_composite_shape().map_or(1, |parts| parts.bvh().leaf_count() as usize)
            });
            let has_many_parts = parts.sum::<usize>() > FEW_PARTS;
            // Bodies that pass through each other can gather in one place, and reach something else together.
            let can_gather = !body.is_dynamic() || blueprint.built.iter().any(|own| !own.collides_with(own));
            let is_mover = shift.length_squared() > blueprint.reach * blueprint.reach
                || has_many_parts
                || blueprint.reach > dense_width
                || can_gather && is_slow_check;
            if is_mover && seen.insert(handle) {
                movers.extend(self.locate_all(body, shift));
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
                    Some(body) => mover.work_with(&self.locate(body, collider, Vec3::ZERO), limit),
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
