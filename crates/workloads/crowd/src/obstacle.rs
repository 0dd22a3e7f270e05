//! Things that block the way for a while.

use fogline_navigation::{Footprint, Heightfield};
use fogline_simulation::{
    Refused,
    refused::{MAX_METRES, number, vector},
};
use glam::{Vec2, Vec3, Vec3Swizzles};

/// An obstacle that rises no more than this above a floor leaves it open, so that a door blocks only its own floor.
const MIN_BLOCKING_HEIGHT: f32 = 0.1;

/// An upright box or cylinder that agents plan round, such as a closed door.
///
/// It blocks each floor that it stands on, or hangs over by less than the headroom.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Obstacle {
    pub(crate) centre: Vec3,
    pub(crate) size: Vec3,
    pub(crate) yaw: f32,
    pub(crate) is_round: bool,
}

impl Obstacle {
    /// A box, by its centre and its whole size, of up to 1,000 m.
    pub fn cuboid(centre: impl Into<Vec3>, size: impl Into<Vec3>) -> Self {
        Self { centre: centre.into(), size: size.into(), yaw: 0.0, is_round: false }
    }

    /// A cylinder, by its centre, its radius and its whole height.
    pub fn cylinder(centre: impl Into<Vec3>, radius: f32, height: f32) -> Self {
        Self { is_round: true, ..Self::cuboid(centre, [2.0 * radius, height, 2.0 * radius]) }
    }

    /// Turns it about Y by this many radians.
    #[must_use]
    pub fn yaw(self, yaw: f32) -> Self {
        Self { yaw, ..self }
    }

    pub(crate) fn check(&self) -> Result<(), Refused> {
        vector("an obstacle's centre", self.centre, MAX_METRES)?;
        number("an obstacle's yaw", self.yaw, -1e4..=1e4)?;
        self.size
            .to_array()
            .into_iter()
            .try_for_each(|side| number("an obstacle's size", side, 0.0..=1_000.0))
    }

    pub(crate) fn footprint(&self, field: &Heightfield) -> Footprint {
        let half = self.size / 2.0;
        let (half_size, rounding) = if self.is_round { (Vec2::ZERO, half.x) } else { (half.xz(), 0.0) };
        let floors = self.centre.y - half.y - field.headroom() + MIN_BLOCKING_HEIGHT
            ..=self.centre.y + half.y - MIN_BLOCKING_HEIGHT.min(half.y);
        Footprint {
            centre: field.to_plan_view(self.centre),
            axis: Vec2::from_angle(-self.yaw),
            half_size,
            rounding,
            floors,
        }
    }
}
