//! Corrects poses that did not come from an authority, so that bodies stay out of fixed ones and joints stay closed.
//!
//! A viewer that has lost the sample of a landing draws the body falling on, through the floor. The blend from one
//! authority's pose to another's can cut a corner too. Such poses are projected onto the constraints, as in
//! position based dynamics (Müller, Heidelberger, Hennix and Ratcliff, 2007).

use std::collections::{BTreeMap, VecDeque};

use fogline_protocol::{Motion, ObjectId, Pose};
use glam::Vec3;
use rapier3d::parry::{
    bounding_volume::Aabb,
    partitioning::{Bvh, BvhBuildStrategy},
    query,
};

use crate::{BodyKind, PhysicsDescription, Ray, description::Entry, query_tree::QueryTree};

/// How far a body may sink into a fixed one, in metres. A solver leaves as much.
const ALLOWED_DEPTH: f32 = 0.04;
/// How far a joint may be open, in metres.
const ALLOWED_GAP: f32 = 0.05;
/// How many times a joint may be looked at, on average, while the gaps of a chain are shared out.
const JOINT_PASSES: usize = 64;

/// One round of corrections, with the shift that each body has been given so far.
struct Projection<'a> {
    description: &'a PhysicsDescription,
    motion: &'a dyn Fn(ObjectId) -> Option<Motion>,
    shifts: BTreeMap<ObjectId, Vec3>,
}

impl PhysicsDescription {
    /// The shifts that move the `doubtful` bodies out of fixed ones, and close their joints.
    pub(crate) fn project(
        &self,
        doubtful: &[ObjectId],
        motion: &dyn Fn(ObjectId) -> Option<Motion>,
        max_queries: usize,
    ) -> Vec<(ObjectId, Vec3)> {
        let entries = doubtful.iter().filter_map(|id| self.entry(*id).ok());
        let entries: Vec<_> = entries.filter(|entry| entry.kind == BodyKind::Dynamic).collect();
        let mut projection = Projection { description: self, motion, shifts: BTreeMap::new() };
        if !entries.is_empty() {
            projection.push_out_of_fixed(&entries, max_queries);
            projection.close_joints(&entries);
        }
        projection.shifts.into_iter().collect()
    }

    /// The dynamic bodies whose centres have crossed the surface of a fixed body. No projection could bring those back.
    pub(crate) fn find_tunnelled(
        &self,
        before: &dyn Fn(ObjectId) -> Option<Motion>,
        now: &dyn Fn(ObjectId) -> Option<Motion>,
    ) -> Vec<ObjectId> {
        let of_kind = |kind| self.entries().filter(move |entry| entry.kind == kind);
        let mut fixed = QueryTree::default();
        fixed.update(
            of_kind(BodyKind::Static).filter_map(|entry| Some((entry.id, now(entry.id)?.pose, &entry.body))),
        );
        let crossed = |entry: &Entry| {
            let from = before(entry.id)?.pose.position;
            let way = now(entry.id)?.pose.position - from;
            let hit = fixed.cast_ray(Ray::new(from, way).max_distance(way.length())).ok()??;
            entry.collides_with(self.entry(hit.id).ok()?).then_some(entry.id)
        };
        of_kind(BodyKind::Dynamic).filter_map(crossed).collect()
    }
}

impl Projection<'_> {
    fn pose(&self, id: ObjectId) -> Option<Pose> {
        let entry = self.description.entry(id).ok()?;
        let pose = if entry.is_ghost { entry.ghost_motion() } else { (self.motion)(id)? }.pose;
        Some(Pose { position: pose.position + self.shifts.get(&id).copied().unwrap_or_default(), ..pose })
    }

    fn shift(&mut self, id: ObjectId, by: Vec3) {
        *self.shifts.entry(id).or_default() += by;
    }

    fn push_out_of_fixed(&mut self, entries: &[&Entry], max_queries: usize) {
        let fixed = self.description.entries().filter(|entry| entry.kind == BodyKind::Static);
        let fixed: Vec<_> = fixed.filter_map(|entry| Some((entry, self.pose(entry.id)?))).collect();
        let fixed_bounds: Vec<_> = fixed.iter().map(|(entry, pose)| entry.body.bounds(*pose)).collect();
        // The tree is for whichever bodies are fewer, since building it is most of the work.
        let tree =
            (fixed.len() <= entries.len()).then(|| Bvh::from_leaves(BvhBuildStrategy::Binned, &fixed_bounds));
        let moving: Vec<_> =
            entries.iter().filter_map(|entry| Some((*entry, (self.motion)(entry.id)?))).collect();
        let rough = |(entry, motion): &(&Entry, Motion)| {
            Aabb::from_half_extents(motion.pose.position, Vec3::splat(entry.body.reach))
        };
        let mut candidates = Vec::new();
        if let Some(tree) = tree {
            for (index, body) in moving.iter().enumerate() {
                candidates.extend(tree.intersect_aabb(&rough(body)).map(|fixed| (index, fixed as usize)));
            }
        } else {
            let tree =
                Bvh::from_leaves(BvhBuildStrategy::Binned, &moving.iter().map(rough).collect::<Vec<_>>());
            for (index, bounds) in fixed_bounds.iter().enumerate() {
                candidates.extend(tree.intersect_aabb(bounds).map(|body| (body as usize, index)));
            }
        }
        let mut pairs = Vec::new();
        for (body, index) in candidates {
            let (entry, motion) = moving[body];
            let (fixed, fixed_pose) = fixed[index];
            let bounds = entry.body.bounds(motion.pose);
            let depth = (bounds.maxs - fixed_bounds[index].mins)
                .min(fixed_bounds[index].maxs - bounds.mins)
                .min_element();
            if depth > ALLOWED_DEPTH && entry.collides_with(fixed) {
                pairs.push((motion.linear_velocity.length(), entry, fixed, fixed_pose));
            }
        }
        // The fastest bodies go wrong soonest, so they get the limited queries first.
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, entry, fixed, fixed_pose) in pairs.into_iter().take(max_queries) {
            let Some(pose) =
                self.pose(entry.id).filter(|_| !self.description.is_joined_apart(entry, fixed.id))
            else {
                continue;
            };
            let contacts = fixed
                .body
                .colliding_pairs(fixed_pose, &entry.body, pose)
                .filter_map(|[(at_a, a), (at_b, b)]| query::contact(&at_a, a, &at_b, b, 0.0).ok()?);
            if let Some(contact) = contacts.min_by(|a, b| a.dist.total_cmp(&b.dist))
                && contact.dist < -ALLOWED_DEPTH
            {
                self.shift(entry.id, contact.normal1 * (-contact.dist - ALLOWED_DEPTH));
            }
        }
    }

    fn close_joints(&mut self, entries: &[&Entry]) {
        let description = self.description;
        let mut open: VecDeque<_> = entries.iter().flat_map(|entry| entry.joints.iter().copied()).collect();
        for _ in 0..JOINT_PASSES * open.len() {
            let Some(id) = open.pop_front() else { return };
            let Some(joint) = description.joint(id) else { continue };
            let [Some(first), Some(second)] = joint.bodies.map(|body| self.pose(body)) else { continue };
            let gap = joint.gap([first, second]);
            if gap.length() <= 1.2 * ALLOWED_GAP {
                continue;
            }
            let excess = gap - gap.clamp_length_max(ALLOWED_GAP);
            let free_ends = joint.bodies.iter().filter(|body| description.is_dynamic(**body)).count() as f32;
            for (body, correction) in joint.bodies.into_iter().zip([excess, -excess]) {
                if let Some(entry) =
                    description.entry(body).ok().filter(|entry| entry.kind == BodyKind::Dynamic)
                {
                    self.shift(body, correction / free_ends);
                    open.extend(entry.joints.iter().filter(|other| **other != id));
                }
            }
        }
    }
}
