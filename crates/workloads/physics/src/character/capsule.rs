//! Moves an upright capsule among solid shapes.
//!
//! The capsule is taken as a column of balls, each of which is pushed out from the nearest point of a shape. That point
//! is exact on a floor of any size, where a swept shape sinks in by centimetres.

use glam::{Vec3, Vec3Swizzles};
use rapier3d::parry::query::Ray;

use crate::blueprint::PlacedShape;

/// The highest step that can be climbed, in radii.
pub(super) const MAX_STEP_RADII: f32 = 0.85;
/// The furthest that the capsule moves between two collision checks, in radii.
pub(super) const SUBSTEP_RADII: f32 = 0.5;
/// The capsule touches what is this near, in metres.
const TOUCHING: f32 = 0.02;
const MAX_PUSHES: usize = 6;
/// A shift smaller than this, in metres, counts as none.
const NEGLIGIBLE: f32 = 2e-4;

/// A capsule's size, and what it can walk on.
#[derive(Debug, Clone, Copy)]
pub(super) struct Gait {
    pub(super) radius: f32,
    pub(super) height: f32,
    /// The highest step that is climbed, and the furthest drop that is walked down, in radii.
    pub(super) step_radii: f32,
    /// The least upward part of the normal of ground that can be stood on.
    pub(super) min_ground_normal_y: f32,
}

/// Where a move has ended.
#[derive(Debug, Clone, Copy)]
pub(super) struct Arrival {
    pub(super) centre: Vec3,
    pub(super) is_grounded: bool,
    pub(super) has_hit_ceiling: bool,
}

impl Gait {
    /// The height of each ball above the capsule's centre, from the foot up.
    fn balls(self) -> impl Iterator<Item = f32> {
        let span = self.height - 2.0 * self.radius;
        let gaps = (span / (1.3 * self.radius)).ceil().clamp(1.0, 16.0);
        (0..=gaps as usize).map(move |ball| span * (ball as f32 / gaps - 0.5))
    }

    /// The point of a shape that the lowest ball to touch it is nearest to, and the normal there.
    pub(super) fn touch(self, (pose, shape): &PlacedShape<'_>, centre: Vec3) -> Option<(Vec3, Vec3)> {
        self.balls().map(|above| centre + Vec3::Y * above).find_map(|ball| {
            let point = shape.project_point(pose, ball, false).point;
            (ball.distance(point) <= self.radius + TOUCHING)
                .then(|| (point, (ball - point).normalize_or(Vec3::Y)))
        })
    }

    /// Moves the capsule by `wanted`, as far as `solids` allow. One that `is_standing` climbs steps, and keeps to ground
    /// that falls away.
    pub(super) fn travel(
        self,
        solids: &[PlacedShape<'_>],
        from: Vec3,
        wanted: Vec3,
        is_standing: bool,
    ) -> Arrival {
        let mut body = CharacterCapsule {
            solids,
            gait: self,
            centre: from,
            is_standing,
            is_supported: false,
            has_hit_ceiling: false,
        };
        let substeps = (wanted.length() / (SUBSTEP_RADII * self.radius)).ceil().max(1.0);
        for _ in 0..substeps as usize {
            body.centre += wanted / substeps;
            body.depenetrate();
        }
        if is_standing {
            let centre = body.centre - Vec3::Y * self.step_radii * self.radius;
            let mut lower = CharacterCapsule { centre, is_supported: false, ..body };
            lower.depenetrate();
            body = if lower.is_supported { lower } else { body };
        }
        // Rounding must not keep a character that stands still awake.
        let is_negligible = (body.centre - from).abs().cmplt(Vec3::splat(NEGLIGIBLE));
        Arrival {
            centre: Vec3::select(is_negligible, from, body.centre),
            is_grounded: wanted.y <= 0.0 && body.is_supported,
            has_hit_ceiling: body.has_hit_ceiling,
        }
    }
}

#[derive(Clone, Copy)]
struct CharacterCapsule<'a> {
    solids: &'a [PlacedShape<'a>],
    gait: Gait,
    centre: Vec3,
    is_standing: bool,
    is_supported: bool,
    has_hit_ceiling: bool,
}

impl CharacterCapsule<'_> {
    /// Pushes the capsule out of every body that it overlaps.
    fn depenetrate(&mut self) {
        let solids = self.solids;
        for _ in 0..MAX_PUSHES {
            let before = self.centre;
            for (ball, above) in self.gait.balls().enumerate() {
                for solid in solids {
                    self.push_out_of(solid, above, ball == 0);
                }
            }
            if self.centre.abs_diff_eq(before, NEGLIGIBLE) {
                return;
            }
        }
    }

    /// Pushes the ball that is `above` metres over the capsule's centre out of one body.
    fn push_out_of(&mut self, solid: &PlacedShape<'_>, above: f32, is_foot: bool) {
        let (pose, shape) = solid;
        let ball = self.centre + Vec3::Y * above;
        let radius = self.gait.radius;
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
                && away.y >= (1.0 - self.gait.step_radii) * radius
                && self.has_tread(solid, ball - away, normal)
        };
        if is_foot && (normal.y >= self.gait.min_ground_normal_y || is_step()) {
            // The push is straight up, so that the capsule does not slide down a slope.
            self.centre.y += (radius * radius - away.xz().length_squared()).sqrt() - away.y;
            self.is_supported = true;
        } else if normal.y > 0.0 && normal.y < self.gait.min_ground_normal_y {
            // The push is horizontal, so that the capsule does not creep up a wall.
            let back = normal.with_y(0.0);
            self.centre += back * (radius - distance) / back.length_squared();
        } else {
            self.centre += normal * (radius - distance);
            self.has_hit_ceiling |= normal.y < -0.5;
        }
    }

    /// Whether there is level ground just behind an edge.
    fn has_tread(&self, (pose, shape): &PlacedShape<'_>, edge: Vec3, normal: Vec3) -> bool {
        let gap = self.gait.radius / 8.0;
        let ray = Ray::new(edge - normal.with_y(0.0).normalize_or_zero() * gap + Vec3::Y * gap, Vec3::NEG_Y);
        shape
            .cast_ray_and_get_normal(pose, &ray, 2.0 * gap, true)
            .is_some_and(|hit| hit.normal.y.abs() >= self.gait.min_ground_normal_y)
    }
}
