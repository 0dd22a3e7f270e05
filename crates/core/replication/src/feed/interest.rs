//! A viewer's settings, and the errors that they allow in each object.

use std::time::Duration;

use fogline_protocol::lease::{View, view::Policy};
use glam::Vec3;

use crate::Object;

const DEFAULT_TOLERANCE_MM: u32 = 30;
const DEFAULT_PERIOD_MS: u32 = 100;
/// An error in rotation may move an object's furthest point by this many tolerances. Most of the object is nearer its
/// origin, and errors in rotation are noticed less.
const ROTATION_TOLERANCE_FACTOR: f32 = 2.0;
/// The largest tolerance for rotation, in radians, however small or far an object is.
const MAX_TURN: f32 = 0.4;
/// No distance makes the tolerance more than this many times as large.
const MAX_TOLERANCE_SCALE: f32 = 32.0;

#[derive(Debug, Clone, Copy)]
pub(super) struct InterestSettings {
    pub(super) policy: Policy,
    pub(super) period: Duration,
    tolerance: f32,
    pub(super) bytes_per_second: Option<f32>,
    focus: Option<(Vec3, f32)>,
}

impl InterestSettings {
    /// Any setting in `view` that is missing or invalid gets its default.
    pub(super) fn new(view: &View) -> Self {
        let or = |value: u32, usual: u32| if value == 0 { usual } else { value };
        let focus = match view.focus[..] {
            [x, y, z, radius] => Some((Vec3::new(x, y, z), radius)),
            _ => None,
        };
        Self {
            policy: view.policy(),
            period: Duration::from_millis(or(view.period_ms, DEFAULT_PERIOD_MS).into()),
            tolerance: or(view.tolerance_mm, DEFAULT_TOLERANCE_MM) as f32 / 1e3,
            bytes_per_second: (view.budget_kbps > 0).then_some(view.budget_kbps as f32 * 125.0),
            focus: focus.filter(|(point, radius)| point.is_finite() && *radius > 0.0),
        }
    }

    /// The errors allowed in an object, in metres and in radians. Past the focus's radius they grow with distance, so
    /// that an error takes up the same angle of view.
    pub(super) fn tolerances(&self, object: &Object) -> [f32; 2] {
        let distance = |(point, radius): (Vec3, f32)| {
            (point.distance(object.motion.pose.position) - object.reach) / radius
        };
        let metres = self.tolerance * self.focus.map_or(1.0, distance).clamp(1.0, MAX_TOLERANCE_SCALE);
        [metres, (ROTATION_TOLERANCE_FACTOR * metres / object.reach).min(MAX_TURN)]
    }
}
