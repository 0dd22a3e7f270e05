//! The point that a physics group is simulated about.
//!
//! An `f32` has steps of 8 mm at 100 km, which is more than a slow body moves in a substep. So Rapier works in a space
//! whose origin is near the bodies that move.

use fogline_protocol::Pose;
use glam::Vec3;

/// Origins are on a grid of this many metres, so that a scene near the game's own origin is not shifted at all.
const GRID: f32 = 1_024.0;

/// The origin of Rapier's space, as a position in the game's space.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Origin(pub(crate) Vec3);

impl Origin {
    /// The grid point nearest to `point`, unless the game's own origin is near enough.
    pub(crate) fn near(point: Vec3) -> Self {
        Self(if is_far(point) { (point / GRID).round() * GRID } else { Vec3::ZERO })
    }

    /// An origin near the median of `points`, which a few outliers do not move.
    pub(crate) fn among(mut points: Vec<Vec3>) -> Self {
        if points.is_empty() {
            return Self::default();
        }
        let middle = points.len() / 2;
        let median = [0, 1, 2]
            .map(|axis| points.select_nth_unstable_by(middle, |a, b| a[axis].total_cmp(&b[axis])).1[axis]);
        Self::near(median.into())
    }

    pub(crate) fn to_local(self, pose: Pose) -> Pose {
        Pose { position: pose.position - self.0, ..pose }
    }
}

/// Whether a position is far enough from the origin of its space for another origin to be better.
pub(crate) fn is_far(position: Vec3) -> bool {
    position.abs().max_element() > GRID
}
