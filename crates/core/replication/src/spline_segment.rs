//! A stretch of an object's curve, as polynomials. Most frames evaluate one, and look at no sample.

use fogline_protocol::{Motion, Pose};
use glam::{Quat, Vec3, Vec4};

use crate::Sample;

/// A rotation is interpolated along a straight chord, so one segment may turn by only this many radians.
const MAX_TURN: f32 = 0.25;
/// A change of velocity that amounts to fewer metres than this within a segment cannot bend its curve far.
const NOTICEABLE: f32 = 0.1;

#[derive(Debug, Clone, Copy)]
pub(crate) struct SplineSegment {
    /// The tick at which the segment starts. Its polynomials count seconds from here.
    from: f64,
    /// The segment holds until just before this tick.
    pub(crate) until: f64,
    start: Motion,
    /// The position's coefficients for the time, its square and its cube.
    travel: [Vec3; 3],
    /// The change in the rotation's quaternion each second.
    turning: Vec4,
    acceleration: Vec3,
    angular_acceleration: Vec3,
}

impl SplineSegment {
    pub(crate) fn still(start: Motion, until: f64) -> Self {
        Self {
            from: 0.0,
            until,
            start,
            travel: [Vec3::ZERO; 3],
            turning: Vec4::ZERO,
            acceleration: Vec3::ZERO,
            angular_acceleration: Vec3::ZERO,
        }
    }

    /// The segment that starts at `time`, by dead reckoning from a sample at `tick`.
    pub(crate) fn reckoned(tick: f64, sample: &Sample, time: f64, until: f64, tick_seconds: f32) -> Self {
        let start = sample.after((time - tick) as f32 * tick_seconds);
        let turning = Quat::from_vec4((start.angular_velocity / 2.0).extend(0.0)) * start.pose.rotation;
        Self {
            from: time,
            until: until.min(time + f64::from(MAX_TURN / (start.angular_velocity.length() * tick_seconds))),
            start,
            travel: [start.linear_velocity, sample.acceleration / 2.0, Vec3::ZERO],
            turning: turning.into(),
            acceleration: sample.acceleration,
            angular_acceleration: Vec3::ZERO,
        }
    }

    /// The segment at `time` of the Hermite curve from `start`, at tick `from`, to `end`, at tick `to`.
    pub(crate) fn hermite(
        from: f64,
        start: Motion,
        to: f64,
        end: Motion,
        time: f64,
        tick_seconds: f32,
    ) -> Self {
        let span = (to - from) as f32 * tick_seconds;
        let mean = (end.pose.position - start.pose.position) / span;
        let first = start.linear_velocity;
        let last = end.linear_velocity;
        let [leaving, arriving] = slopes(first, last, mean, span);
        let mut spline = Self {
            from,
            until: to,
            start,
            travel: [
                leaving,
                (3.0 * mean - 2.0 * leaving - arriving) / span,
                (leaving + arriving - 2.0 * mean) / (span * span),
            ],
            turning: chord(start.pose.rotation, end.pose.rotation) / span,
            // The curve's slope includes error correction, so the reported velocity comes from the samples instead.
            acceleration: (last - first) / span,
            angular_acceleration: (end.angular_velocity - start.angular_velocity) / span,
        };
        let lasts = MAX_TURN
            / start.angular_velocity.length_squared().max(end.angular_velocity.length_squared()).sqrt();
        if 2.0 * lasts < span {
            let at = (time - from) as f32 * tick_seconds;
            let turned =
                |at: f32| start.after(at).pose.rotation.lerp(end.after(at - span).pose.rotation, at / span);
            let now = turned(at);
            let lasts = lasts.min(span - at).max(1e-4);
            spline.turning = chord(now, turned(at + lasts)) / lasts;
            spline.start.pose.rotation = Quat::from_vec4(Vec4::from(now) - spline.turning * at);
            spline.until = to.min(time + f64::from(lasts / tick_seconds));
        }
        spline
    }

    /// Whether the segment never ends and its position never changes.
    pub(crate) fn is_idle(&self) -> bool {
        self.until == f64::INFINITY && self.travel == [Vec3::ZERO; 3]
    }

    pub(crate) fn at(&self, time: f64, tick_seconds: f32) -> Motion {
        let Self { start, travel, .. } = self;
        let at = (time - self.from) as f32 * tick_seconds;
        let rotation = if self.turning == Vec4::ZERO {
            start.pose.rotation
        } else {
            Quat::from_vec4((Vec4::from(start.pose.rotation) + self.turning * at).normalize())
        };
        Motion {
            pose: Pose::new(
                start.pose.position + at * (travel[0] + at * (travel[1] + at * travel[2])),
                rotation,
            ),
            linear_velocity: start.linear_velocity + self.acceleration * at,
            angular_velocity: start.angular_velocity + self.angular_acceleration * at,
        }
    }
}

/// The slopes at the two ends of a curve that lasts `span` seconds, between samples with these velocities.
///
/// A plain Hermite curve swings past the place where a fast body was stopped, and draws it backing out of the wall. So
/// the slopes are limited, as Fritsch and Carlson do for monotone interpolation (1980).
fn slopes(mut first: Vec3, mut last: Vec3, mean: Vec3, span: f32) -> [Vec3; 2] {
    // A body that hit something keeps its velocity until the next step, though it has stopped short.
    let heading = (first + last).normalize_or_zero();
    let slowest = first.dot(heading).min(last.dot(heading));
    let covered = mean.dot(heading).max(0.0);
    if covered < slowest / 2.0 && (slowest - covered) * span > NOTICEABLE {
        return [mean; 2];
    }
    // In an impact, the body moves at one velocity and then at the other. The curve must stay inside that corner.
    let impact = last - first;
    if impact.length() * span > NOTICEABLE {
        let before_impact = ((last - mean).dot(impact) / impact.length_squared()).clamp(0.0, 1.0);
        first += impact * (1.0 - 3.0 * before_impact).max(0.0);
        last -= impact * (3.0 * before_impact - 2.0).max(0.0);
    }
    [first, last]
}

fn chord(from: Quat, to: Quat) -> Vec4 {
    Vec4::from(if from.dot(to) < 0.0 { -to } else { to }) - Vec4::from(from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn legs_follow_a_body_that_falls_and_spins_at_any_speed() {
        for spin in [0.0, 0.3, 5.0, 70.0] {
            let linear_velocity = Vec3::new(3.0, 4.0, 0.0);
            let angular_velocity = Vec3::new(0.6, 0.0, 0.8) * spin;
            let motion = Motion {
                pose: Pose::new(Vec3::ONE, Quat::from_rotation_y(1.0)),
                linear_velocity,
                angular_velocity,
            };
            let sample = Sample { motion, acceleration: Vec3::NEG_Y * 9.81, ..Sample::default() };
            let plans: [&dyn Fn(f64) -> SplineSegment; 2] =
                [&|time| SplineSegment::reckoned(0.0, &sample, time, 30.0, 0.01), &|time| {
                    SplineSegment::hermite(0.0, motion, 30.0, sample.after(0.3), time, 0.01)
                }];
            for plan in plans {
                let mut spline = plan(0.0);
                for time in (0..300).map(|tenths| f64::from(tenths) / 10.0) {
                    spline = if time < spline.until { spline } else { plan(time) };
                    let shown = spline.at(time, 0.01).pose;
                    let seconds = time as f32 / 100.0;
                    let real = Quat::from_scaled_axis(angular_velocity * seconds) * motion.pose.rotation;
                    assert!(shown.position.distance(sample.after(seconds).pose.position) < 1e-5);
                    assert!(
                        (shown.rotation * real.conjugate()).xyz().length() < 1e-3,
                        "{spin} rad/s at {time}"
                    );
                }
            }
        }
    }
}
