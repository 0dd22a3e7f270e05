//! Walks an upright capsule among fixed bodies. A worker and a player that predicts the walk both use this, and get the
//! same result.
//!
//! The capsule is taken as a column of balls, each of which is pushed out from the nearest point of a body. That point
//! is exact on a floor of any size, where a swept shape sinks in by centimetres.

use std::{collections::BTreeMap, fmt};

use fogline_protocol::{ObjectId, Pose};
use glam::{Vec2, Vec3, Vec3Swizzles};
use rapier3d::parry::{
    bounding_volume::Aabb,
    partitioning::{Bvh, BvhBuildStrategy},
    query::Ray,
    shape::SharedShape,
};

use crate::{Blueprint, to_rapier};

/// The highest step that is climbed, and the furthest drop that is walked down, in radii.
const STEP_HEIGHT_RADII: f32 = 0.85;
/// The furthest that the capsule moves between two collision checks, in radii.
const SUBSTEP_RADII: f32 = 0.5;
/// The least upward part of the normal of ground that can be stood on: a slope of 50°.
const MIN_GROUND_NORMAL_Y: f32 = 0.642;
/// How fast a character on the ground loses the speed that an impact has given it, in m/s².
const BRAKING: f32 = 12.0;
const TOP_SPEED: f32 = 60.0;
const MAX_PUSHES: usize = 6;
/// A shift smaller than this, in metres, counts as none.
const NEGLIGIBLE: f32 = 2e-4;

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
    bodies: BTreeMap<ObjectId, Solid>,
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
        self.bodies.insert(id, Solid(to_rapier(pose), body.solid().clone()));
        self.index = None;
    }

    pub fn remove(&mut self, id: ObjectId) {
        if self.bodies.remove(&id).is_some() {
            self.index = None;
        }
    }

    /// The bodies within `reach` of `centre`. They are in id order, so a walk does not depend on what is far away.
    fn near(&mut self, centre: Vec3, reach: f32) -> Vec<&Solid> {
        let (solids, bvh) = self.index.get_or_insert_with(|| {
            let bounds: Vec<_> =
                self.bodies.values().map(|Solid(pose, shape)| shape.compute_aabb(pose)).collect();
            (self.bodies.values().cloned().collect(), Bvh::from_leaves(BvhBuildStrategy::Binned, &bounds))
        });
        let mut found: Vec<_> =
            bvh.intersect_aabb(&Aabb::from_half_extents(centre, Vec3::splat(reach))).collect();
        found.sort_unstable();
        found.into_iter().map(|at| &solids[at as usize]).collect()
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
        let mut body = CharacterCapsule {
            solids: &solids,
            input,
            centre: state.position,
            is_standing,
            is_supported: false,
            has_hit_ceiling: false,
        };
        let substeps = (wanted.length() / (SUBSTEP_RADII * radius)).ceil().max(1.0);
        for _ in 0..substeps as usize {
            body.centre += wanted / substeps;
            body.depenetrate();
        }
        if is_standing {
            let mut lower = CharacterCapsule {
                centre: body.centre - Vec3::Y * STEP_HEIGHT_RADII * radius,
                is_supported: false,
                ..body
            };
            lower.depenetrate();
            body = if lower.is_supported { lower } else { body };
        }
        let is_grounded = wanted.y <= 0.0 && body.is_supported;
        external_velocity.y = if is_grounded || body.has_hit_ceiling && external_velocity.y > 0.0 {
            0.0
        } else {
            external_velocity.y - fall
        };
        // Rounding must not keep a character that stands still awake.
        let shift = body.centre - state.position;
        let position = Vec3::select(shift.abs().cmplt(Vec3::splat(NEGLIGIBLE)), state.position, body.centre);
        CharacterState { position, external_velocity, is_grounded }
    }
}

#[derive(Clone, Copy)]
struct CharacterCapsule<'a> {
    solids: &'a [&'a Solid],
    input: CharacterInput,
    centre: Vec3,
    is_standing: bool,
    is_supported: bool,
    has_hit_ceiling: bool,
}

impl CharacterCapsule<'_> {
    /// Pushes the capsule out of every body that it overlaps.
    fn depenetrate(&mut self) {
        let span = self.input.height - 2.0 * self.input.radius;
        let solids = self.solids;
        let gaps = (span / (1.3 * self.input.radius)).ceil().clamp(1.0, 16.0);
        for _ in 0..MAX_PUSHES {
            let before = self.centre;
            for ball in 0..=gaps as usize {
                for solid in solids {
                    self.push_out_of(solid, span * (ball as f32 / gaps - 0.5), ball == 0);
                }
            }
            if self.centre.abs_diff_eq(before, NEGLIGIBLE) {
                return;
            }
        }
    }

    /// Pushes the ball that is `above` metres over the capsule's centre out of one body.
    fn push_out_of(&mut self, solid: &Solid, above: f32, is_foot: bool) {
        let Solid(pose, shape) = solid;
        let ball = self.centre + Vec3::Y * above;
        let radius = self.input.radius;
        let local = pose.inverse_transform_point(ball);
        let nearest = shape.project_local_point(local, false);
        let away = pose.rotation * (local - nearest.point);
        if nearest.is_inside && shape.as_trimesh().is_none() {
            self.centre -= away + away.normalize_or(Vec3::NEG_Y) * radius;
            return;
        }
        let distance = away.length();
        let normal = away.normalize_or(Vec3::Y);
        if distance >= radius {
            return;
        }
        let is_step = || {
            self.is_standing
                && away.y >= (1.0 - STEP_HEIGHT_RADII) * radius
                && self.has_tread(solid, ball - away, normal)
        };
        if is_foot && (normal.y >= MIN_GROUND_NORMAL_Y || is_step()) {
            // The push is straight up, so that the capsule does not slide down a slope.
            self.centre.y += (radius * radius - away.xz().length_squared()).sqrt() - away.y;
            self.is_supported = true;
        } else if normal.y > 0.0 && normal.y < MIN_GROUND_NORMAL_Y {
            // The push is horizontal, so that the capsule does not creep up a wall.
            let back = normal.with_y(0.0);
            self.centre += back * (radius - distance) / back.length_squared();
        } else {
            self.centre += normal * (radius - distance);
            self.has_hit_ceiling |= normal.y < -0.5;
        }
    }

    /// Whether there is level ground just behind an edge.
    fn has_tread(&self, Solid(pose, shape): &Solid, edge: Vec3, normal: Vec3) -> bool {
        let gap = self.input.radius / 8.0;
        let ray = Ray::new(edge - normal.with_y(0.0).normalize_or_zero() * gap + Vec3::Y * gap, Vec3::NEG_Y);
        shape
            .cast_ray_and_get_normal(pose, &ray, 2.0 * gap, true)
            .is_some_and(|hit| hit.normal.y.abs() >= MIN_GROUND_NORMAL_Y)
    }
}
