//! Walks an avatar among a world's fixed bodies. A worker and a player that predicts the walk both use this, and get the
//! same result.

use std::{collections::BTreeMap, fmt};

use fogline_protocol::{ObjectId, Pose};
use glam::{Vec2, Vec3, Vec3Swizzles};
use rapier3d::parry::{
    bounding_volume::Aabb,
    partitioning::{Bvh, BvhBuildStrategy},
    shape::SharedShape,
};

use super::capsule::{Gait, MAX_STEP_RADII};
use crate::{Blueprint, blueprint::PlacedShape};

/// The least upward part of the normal of ground that can be stood on: a slope of 50°.
const MIN_GROUND_NORMAL_Y: f32 = 0.642;
/// How fast a character on the ground loses the speed that an impact has given it, in m/s².
const BRAKING: f32 = 12.0;
const TOP_SPEED: f32 = 60.0;

/// Where a character is, and how it would move if it did not walk.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CharacterState {
    /// The position of the capsule's centre.
    pub position: Vec3,
    pub external_velocity: Vec3,
    pub is_grounded: bool,
}

/// A character's size, and what it does in one step.
#[derive(Debug, Clone, Copy)]
pub struct CharacterInput {
    pub radius: f32,
    pub height: f32,
    /// The walking velocity along X and Z, in metres a second.
    pub walk: Vec2,
    /// The upward speed with which the character leaves the ground, or zero for no jump.
    pub jump: f32,
    pub gravity: f32,
    pub seconds: f32,
}

#[derive(Clone)]
struct Solid(rapier3d::math::Pose, SharedShape);

/// The fixed bodies that characters walk on and collide with.
#[derive(Default)]
pub struct Ground {
    bodies: BTreeMap<ObjectId, Vec<Solid>>,
    /// A spatial index of `bodies`, which the first step after a change builds again.
    index: Option<(Vec<Solid>, Bvh)>,
}

impl fmt::Debug for Ground {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ground").field("bodies", &self.bodies.len()).finish_non_exhaustive()
    }
}

impl Ground {
    pub fn insert(&mut self, id: ObjectId, pose: Pose, body: &Blueprint) {
        let solids = body.placed(pose).filter(|(_, collider)| !collider.is_sensor);
        self.bodies
            .insert(id, solids.map(|(pose, collider)| Solid(pose, collider.shape().clone())).collect());
        self.index = None;
    }

    pub fn remove(&mut self, id: ObjectId) {
        if self.bodies.remove(&id).is_some() {
            self.index = None;
        }
    }

    /// The bodies within `reach` of `centre`. They are in id order, so a walk does not depend on what is far away.
    fn near(&mut self, centre: Vec3, reach: f32) -> Vec<PlacedShape<'_>> {
        let (solids, bvh) = self.index.get_or_insert_with(|| {
            let bounds: Vec<_> =
                self.bodies.values().flatten().map(|Solid(pose, shape)| shape.compute_aabb(pose)).collect();
            (
                self.bodies.values().flatten().cloned().collect(),
                Bvh::from_leaves(BvhBuildStrategy::Binned, &bounds),
            )
        });
        let mut found: Vec<_> =
            bvh.intersect_aabb(&Aabb::from_half_extents(centre, Vec3::splat(reach))).collect();
        found.sort_unstable();
        found.into_iter().map(|at| &solids[at as usize]).map(|Solid(pose, shape)| (*pose, &**shape)).collect()
    }

    pub fn step(&mut self, state: CharacterState, input: CharacterInput) -> CharacterState {
        let mut external_velocity = state.external_velocity.clamp_length_max(TOP_SPEED);
        let CharacterInput { radius, height, seconds, .. } = input;
        if state.is_grounded && external_velocity.y <= 0.0 {
            external_velocity =
                external_velocity.with_y(0.0).move_towards(Vec3::ZERO, BRAKING * seconds).with_y(input.jump);
        }
        let is_standing = state.is_grounded && external_velocity.y == 0.0;
        let fall = if is_standing { 0.0 } else { input.gravity * seconds };
        let wanted = (external_velocity + input.walk.extend(-fall / 2.0).xzy()) * seconds;
        let solids = self.near(state.position, height + 2.0 * wanted.length());
        let gait =
            Gait { radius, height, step_radii: MAX_STEP_RADII, min_ground_normal_y: MIN_GROUND_NORMAL_Y };
        let arrival = gait.travel(&solids, state.position, wanted, is_standing);
        external_velocity.y = if arrival.is_grounded || arrival.has_hit_ceiling && external_velocity.y > 0.0 {
            0.0
        } else {
            external_velocity.y - fall
        };
        CharacterState { position: arrival.centre, external_velocity, is_grounded: arrival.is_grounded }
    }
}
