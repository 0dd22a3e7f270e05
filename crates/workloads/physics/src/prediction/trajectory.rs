//! Predicts the path that one dynamic body takes by itself: through the air, or along flat ground.

use fogline_protocol::{CommandPrediction, Motion, Plane, Pose};
use glam::Vec3;
use rapier3d::parry::{
    bounding_volume::{Aabb, BoundingVolume},
    query::{self, ShapeCastOptions},
    shape::{Ball, Shape as Solid},
};

use super::{Change, Neighbour, Predictor, QUERY_EFFORT};
use crate::{BodyKind, Shape, description::Entry, field_forces::Wrench, to_rapier};

/// A body is swept this many metres above its ground, so that the sweep does not hit the ground.
const SKIN: f32 = 0.02;
/// A curved path is swept as this many straight segments.
const CHORDS: u32 = 6;
/// A body that is slower than this, in metres a second, counts as still.
const STILL_SPEED: f32 = 0.1;
/// A body that leaves the ground, or lands on it, more slowly than this stays there.
const MAX_GROUNDED_SPEED: f32 = 0.5;
/// The cosine of the steepest slope that counts as flat.
const FLAT_COSINE: f32 = 0.995;
/// A body is not predicted if damping would take more than this share of its velocity.
const MAX_DAMPED: f32 = 0.4;

/// Where a sweep first meets something.
struct SweepHit<'a> {
    /// The share of the sweep's length that comes before the hit.
    share: f32,
    /// The normal, which points out of the obstacle.
    normal: Vec3,
    entry: &'a Entry,
}

/// Predicts one body, among the still obstacles that it could reach.
struct BodyPredictor<'a> {
    predictor: &'a Predictor<'a>,
    entry: &'a Entry,
    /// The body's motion without the predicted change.
    base: Motion,
    obstacles: Vec<Neighbour<'a>>,
    up: Vec3,
}

/// What stands in for a body in a sweep.
#[derive(Clone, Copy)]
struct SweepShape {
    /// Whether the body turns as it goes, in which case its bounding ball is swept.
    is_turning: bool,
    /// How far the shape is raised for the sweep, in metres.
    lift: f32,
}

impl<'a> Predictor<'a> {
    /// Predicts a dynamic body that has the motion `base` without `change`. `None` means that it must wait for its
    /// authority.
    pub(super) fn predict_trajectory(
        &'a self,
        entry: &'a Entry,
        base: Motion,
        change: &Change,
        neighbours: &[Neighbour<'a>],
    ) -> Option<CommandPrediction> {
        let body = &entry.body;
        let is_plain = body.has_plain_surface() && body.has_plain_dynamics() && body.shape.level().is_none();
        if !is_plain || entry.lasting != Wrench::default() {
            return None;
        }
        let prediction = CommandPrediction {
            jump: change.jump,
            linear_velocity: change.linear,
            angular_velocity: change.angular,
            seconds: self.context.horizon,
            ..CommandPrediction::at(entry.id, base.pose)
        };
        let velocity = base.linear_velocity + change.linear;
        let obstacles = self.obstacles(entry, base.pose.position, velocity, neighbours)?;
        let body_predictor = BodyPredictor {
            predictor: self,
            entry,
            base,
            obstacles,
            up: -self.description.gravity.normalize_or_zero(),
        };
        let ground = body_predictor.ground(base.pose.position)?;
        match ground {
            Some(ground) if velocity.dot(body_predictor.up) <= MAX_GROUNDED_SPEED => {
                body_predictor.slide(prediction, &ground)
            }
            _ => body_predictor.fly(prediction, ground.is_some()),
        }
    }

    /// The still bodies that `entry` could reach. `None` if it could meet a moving one or a field, or the effort budget is spent.
    fn obstacles(
        &self,
        entry: &Entry,
        position: Vec3,
        velocity: Vec3,
        neighbours: &[Neighbour<'a>],
    ) -> Option<Vec<Neighbour<'a>>> {
        self.spend(neighbours.len())?;
        let seconds = self.context.lag + self.context.horizon;
        let fall = self.description.gravity.length() * seconds * seconds / 2.0;
        let range = Aabb::from_half_extents(
            position,
            Vec3::splat(entry.body.reach + velocity.length() * seconds + fall),
        );
        if self.description.fields.values().any(|field| field.region().intersects(&range)) {
            return None;
        }
        let mut obstacles = Vec::new();
        for other in neighbours.iter().filter(|other| entry.collides_with(other.entry)) {
            let offset = other.motion.pose.position - position;
            let reach = entry.body.reach + other.entry.body.reach + SKIN;
            let speed = other.motion.linear_velocity.length()
                + other.motion.angular_velocity.length() * other.entry.body.reach;
            let is_dropped =
                other.has_jumped && other.entry.kind == BodyKind::Dynamic && !other.motion.is_at_rest();
            if speed < STILL_SPEED && !is_dropped && !other.is_uncertain {
                obstacles
                    .extend((offset.length() < reach + velocity.length() * seconds + fall).then_some(*other));
                continue;
            }
            // Two dynamic bodies fall alike, so their nearest approach follows from their velocities.
            let closing = velocity - other.motion.linear_velocity;
            let nearest_at = (offset.dot(closing) / closing.length_squared().max(1e-12)).clamp(0.0, seconds);
            let falls_alike = other.entry.kind == BodyKind::Dynamic
                && other.entry.body.has_plain_dynamics()
                && !other.is_uncertain;
            if (offset - closing * nearest_at).length() < reach + if falls_alike { 0.0 } else { fall } {
                return None;
            }
        }
        Some(obstacles)
    }
}

impl<'a> BodyPredictor<'a> {
    fn is_round(&self) -> bool {
        matches!(self.entry.body.shape, Shape::Sphere { .. })
    }

    /// The first obstacle on a straight path. The outer `None` means that the budget is spent, or that a query failed.
    fn sweep(&self, sweep_shape: SweepShape, from: Vec3, travel: Vec3) -> Option<Option<SweepHit<'a>>> {
        let body = &self.entry.body;
        let from = from + self.up * sweep_shape.lift;
        let ball = Ball::new(body.reach);
        let solid: &dyn Solid = if sweep_shape.is_turning { &ball } else { &**body.built[0].shape() };
        let here = to_rapier(Pose::new(from, self.base.pose.rotation));
        let options = ShapeCastOptions { max_time_of_impact: 1.0, ..Default::default() };
        let mut first: Option<SweepHit<'a>> = None;
        for other in &self.obstacles {
            let apart = other.motion.pose.position.distance(from + travel / 2.0);
            if apart > other.entry.body.reach + body.reach + travel.length() / 2.0 {
                continue;
            }
            let colliders = other.entry.body.placed(other.motion.pose);
            for (there, collider) in colliders.filter(|(_, collider)| collider.collides_with(&body.built[0]))
            {
                self.predictor.spend(QUERY_EFFORT)?;
                let hit = query::cast_shapes(
                    &there,
                    Vec3::ZERO,
                    &**collider.shape(),
                    &here,
                    travel,
                    solid,
                    options,
                )
                .ok()?;
                if let Some(hit) =
                    hit.filter(|hit| first.as_ref().is_none_or(|first| hit.time_of_impact < first.share))
                {
                    first = Some(SweepHit {
                        share: hit.time_of_impact,
                        normal: there.rotation * hit.normal1,
                        entry: other.entry,
                    });
                }
            }
        }
        Some(first)
    }

    /// What the body would stand on at `position`. The outer `None` means that it would be wedged or buried there, or
    /// that the sweep failed.
    fn ground(&self, position: Vec3) -> Option<Option<SweepHit<'a>>> {
        let hit =
            self.sweep(SweepShape { is_turning: false, lift: SKIN }, position, self.up * (-2.0 * SKIN))?;
        hit.as_ref().is_none_or(|hit| hit.share > 0.0).then_some(hit)
    }

    /// The time at which a curved path first meets an obstacle, and the hit. The outer `None` means that a sweep
    /// failed.
    fn trace(
        &self,
        sweep_shape: SweepShape,
        seconds: f32,
        offset: impl Fn(f32) -> Vec3,
    ) -> Option<Option<(f32, SweepHit<'a>)>> {
        let part = seconds / CHORDS as f32;
        for at in (0..CHORDS).map(|chord| chord as f32 * part) {
            if let Some(hit) =
                self.sweep(sweep_shape, self.base.pose.position + offset(at), offset(at + part) - offset(at))?
            {
                return Some(Some((at + hit.share * part, hit)));
            }
        }
        Some(None)
    }

    fn fly(&self, mut prediction: CommandPrediction, is_grounded: bool) -> Option<CommandPrediction> {
        let body = &self.entry.body;
        let gravity = self.predictor.description.gravity;
        // The base motion of a body that is already in the air includes its fall, so gravity is not added again.
        let is_falling = !is_grounded && !self.base.is_at_rest();
        let spin = (self.base.angular_velocity + prediction.angular_velocity).length();
        let is_turning = !self.is_round() && spin * prediction.seconds * body.reach > SKIN;
        let damping = body.linear_damping.max(if is_turning { body.angular_damping } else { 0.0 });
        if damping * prediction.seconds > MAX_DAMPED {
            return None;
        }
        prediction.acceleration =
            if is_falling { Vec3::ZERO } else { gravity } - prediction.linear_velocity * body.linear_damping;
        let sweep_shape = SweepShape { is_turning, lift: if is_grounded { SKIN } else { 0.0 } };
        self.clip_at_obstacle(prediction, sweep_shape, if is_falling { gravity } else { Vec3::ZERO })
    }

    fn slide(&self, mut prediction: CommandPrediction, ground: &SweepHit<'_>) -> Option<CommandPrediction> {
        let body = &self.entry.body;
        let up = self.up;
        if !ground.entry.body.has_plain_surface() {
            return None;
        }
        let friction = (body.friction + ground.entry.body.friction) / 2.0;
        let push = prediction.linear_velocity;
        let spin = prediction.angular_velocity;
        let slide = push.reject_from_normalized(up);
        let press = -push.dot(up);
        let is_flat = ground.normal.dot(up) > FLAT_COSINE;
        // Friction absorbs a push this weak, so there is nothing to show.
        if slide.length() <= friction * press.max(0.0) + 1e-3 && (is_flat || prediction.jump.is_none()) {
            return Some(CommandPrediction {
                linear_velocity: Vec3::ZERO,
                angular_velocity: Vec3::ZERO,
                seconds: 0.0,
                ..prediction
            });
        }
        let before = self.base.linear_velocity;
        let is_braked =
            before.length() > STILL_SPEED && (before + slide).dot(before) < before.length_squared() / 2.0;
        // Whether a barrel rolls or slides depends on which way it lies.
        let may_roll = !body.shape.is_basic();
        if !is_flat || is_braked || may_roll || body.linear_damping * prediction.seconds > MAX_DAMPED {
            return None;
        }
        let slide = slide.clamp_length_max(slide.length() - friction * press.max(0.0));
        let mut sweep_shape = SweepShape { is_turning: false, lift: SKIN };
        if let Shape::Sphere { radius } = body.shape {
            // A solid ball that has begun to roll keeps five sevenths of its speed, and gains from its spin.
            prediction.linear_velocity = (5.0 * slide + 2.0 * radius * spin.cross(up)) / 7.0;
            prediction.angular_velocity = up.cross(prediction.linear_velocity) / radius;
        } else {
            let braking = friction * self.predictor.description.gravity.length();
            prediction.linear_velocity = slide;
            prediction.angular_velocity = Vec3::ZERO;
            prediction.acceleration = slide.normalize_or_zero() * -braking;
            prediction.seconds = prediction.seconds.min(slide.length() / braking);
            let half = body.bounds(Pose::new(Vec3::ZERO, self.base.pose.rotation)).half_extents();
            let height = half.dot(up.abs());
            let may_topple = friction * height > half.dot(slide.normalize_or_zero().abs());
            if may_topple || (self.base.angular_velocity + spin).length() * body.reach > STILL_SPEED {
                sweep_shape = SweepShape { is_turning: true, lift: body.reach - height + SKIN };
            }
        }
        let prediction = self.clip_at_obstacle(prediction, sweep_shape, Vec3::ZERO)?;
        let seconds = self.predictor.context.horizon;
        for at in [seconds / 3.0, 2.0 * seconds / 3.0, seconds] {
            self.ground(self.base.pose.position + before * at + prediction.shift(at))??;
        }
        Some(prediction)
    }

    /// Ends a prediction at its first obstacle. `None` if the impact would come too soon for the authority to show it.
    fn clip_at_obstacle(
        &self,
        prediction: CommandPrediction,
        sweep_shape: SweepShape,
        base_acceleration: Vec3,
    ) -> Option<CommandPrediction> {
        let lag = self.predictor.context.lag;
        let horizon = self.predictor.context.horizon;
        if base_acceleration != Vec3::ZERO || self.base.linear_velocity.length() > STILL_SPEED {
            // A body that already moves cannot be held at an obstacle, so its shown and real paths must both be clear.
            let base = |at: f32| (self.base.linear_velocity + base_acceleration * (at / 2.0)) * at;
            let shown = self.trace(sweep_shape, lag + horizon, |at| {
                base(at) + prediction.shift(prediction.progress(at, lag))
            })?;
            let real = self
                .trace(sweep_shape, lag + horizon, |at| base(at) + prediction.shift((at - lag).max(0.0)))?;
            return (shown.is_none() && real.is_none()).then_some(prediction);
        }
        let Some((seconds, hit)) = self.trace(sweep_shape, prediction.seconds, |at| prediction.shift(at))?
        else {
            return Some(prediction);
        };
        let velocity = prediction.linear_velocity + prediction.acceleration * seconds;
        let bounce =
            -velocity.dot(hit.normal) * (self.entry.body.restitution + hit.entry.body.restitution) / 2.0;
        let comes_to_rest = !sweep_shape.is_turning
            && hit.entry.body.has_plain_surface()
            && hit.normal.dot(self.up) > FLAT_COSINE
            && bounce < MAX_GROUNDED_SPEED
            && velocity.reject_from_normalized(self.up).length() < MAX_GROUNDED_SPEED;
        let stop = self.base.pose.position + self.up * sweep_shape.lift + prediction.shift(seconds);
        let limit = Some(Plane { normal: hit.normal, point: stop });
        (comes_to_rest || seconds >= CommandPrediction::LEAST_FADE_SHARE * lag).then_some(CommandPrediction {
            seconds,
            limit,
            ..prediction
        })
    }
}
