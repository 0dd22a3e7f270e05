//! The ground that an obstacle blocks.

use std::ops::RangeInclusive;

use glam::Vec2;

/// An obstacle in a heightfield's plan view: an upright box with rounded edges, or a cylinder if `half_size` is zero.
#[derive(Debug, Clone, PartialEq)]
pub struct Footprint {
    pub centre: Vec2,
    /// The direction of the box's own X axis.
    pub axis: Vec2,
    pub half_size: Vec2,
    pub rounding: f32,
    /// The heights of the floors that the obstacle blocks.
    pub floors: RangeInclusive<f32>,
    /// A solid footprint is cut out of a mesh. The ground under any other stays, and paths avoid it if they can.
    pub is_solid: bool,
}

impl Footprint {
    /// The greatest distance from the centre to any point of the footprint.
    pub fn reach(&self) -> f32 {
        self.half_size.length() + self.rounding
    }

    /// The corners of the box round everything within `margin` of the footprint.
    pub fn bounds(&self, margin: f32) -> [Vec2; 2] {
        let half = self.axis.abs() * self.half_size.x + self.axis.perp().abs() * self.half_size.y;
        [-1.0, 1.0].map(|sign| self.centre + (half + self.rounding + margin) * sign)
    }

    /// How far a point is outside the footprint, which is negative inside it, and the direction that leads away.
    pub fn distance_to(&self, point: Vec2) -> (f32, Vec2) {
        let offset = point - self.centre;
        let own = Vec2::new(offset.dot(self.axis), offset.dot(self.axis.perp()));
        let beyond = own.abs() - self.half_size;
        let outside = beyond.max(Vec2::ZERO);
        let nearest_face = if beyond.x > beyond.y { Vec2::X } else { Vec2::Y };
        let away = outside.normalize_or(nearest_face) * own.signum();
        (outside.length() + beyond.max_element().min(0.0) - self.rounding, self.axis.rotate(away))
    }

    /// Whether the footprint comes within `margin` of a rectangle, given as its centre, its X axis and half its size.
    pub fn is_near(&self, (centre, axis, half_size): (Vec2, Vec2, Vec2), margin: f32) -> bool {
        // The gap between two boxes is at least as long as its parts along either one's axes.
        let gap = |own: Vec2, own_half: Vec2, other: Vec2, other_half: Vec2| {
            let along = |axis: Vec2| {
                let other_reach = Vec2::new(axis.dot(other), axis.dot(other.perp())).abs().dot(other_half);
                axis.dot(centre - self.centre).abs() - other_reach
            };
            (Vec2::new(along(own), along(own.perp())) - own_half).max(Vec2::ZERO).length()
        };
        let gaps = [
            gap(self.axis, self.half_size, axis, half_size),
            gap(axis, half_size, self.axis, self.half_size),
        ];
        gaps[0].max(gaps[1]) < margin + self.rounding
    }
}
