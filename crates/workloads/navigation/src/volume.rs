//! The shapes that mark ground as an area.

use fogline_simulation::{
    Refused,
    refused::{MAX_METRES, count, number, require, vector},
};
use glam::{Vec2, Vec3, Vec3Swizzles};

const MAX_CORNERS: usize = 256;

#[derive(Debug, Clone, PartialEq)]
enum Outline {
    Polygon(Vec<Vec2>),
    Circle { centre: Vec2, radius: f32 },
}

/// An upright shape that marks the ground inside it.
#[derive(Debug, Clone, PartialEq)]
pub struct Volume {
    outline: Outline,
    bottom: f32,
    top: f32,
}

impl Volume {
    /// A box, by its centre, its whole size, and the radians by which it is turned about Y.
    pub fn cuboid(centre: impl Into<Vec3>, size: impl Into<Vec3>, yaw: f32) -> Self {
        let centre = centre.into();
        let half = size.into() / 2.0;
        let corner =
            |signs: [f32; 2]| centre.xz() + Vec2::from_angle(-yaw).rotate(half.xz() * Vec2::from(signs));
        Self::prism(
            [[-1.0, -1.0], [-1.0, 1.0], [1.0, 1.0], [1.0, -1.0]].map(corner),
            centre.y - half.y,
            centre.y + half.y,
        )
    }

    /// A cylinder, by its centre, its radius and its whole height.
    pub fn cylinder(centre: impl Into<Vec3>, radius: f32, height: f32) -> Self {
        let centre = centre.into();
        let outline = Outline::Circle { centre: centre.xz(), radius };
        Self { outline, bottom: centre.y - height / 2.0, top: centre.y + height / 2.0 }
    }

    /// A polygon between two heights. It has 3 to 256 corners, each an X and a Z, and may be concave.
    pub fn prism(corners: impl IntoIterator<Item: Into<Vec2>>, bottom: f32, top: f32) -> Self {
        Self { outline: Outline::Polygon(corners.into_iter().map(Into::into).collect()), bottom, top }
    }

    pub(crate) fn check(&self) -> Result<(), Refused> {
        number("a volume's bottom", self.bottom, -MAX_METRES..=MAX_METRES)?;
        number("a volume's top", self.top, self.bottom..=MAX_METRES)?;
        match &self.outline {
            Outline::Polygon(corners) => {
                require(corners.len() >= 3, "a volume's outline needs at least three corners")?;
                count("corners in a volume", corners.len(), MAX_CORNERS)?;
                corners
                    .iter()
                    .try_for_each(|corner| vector("a volume's corner", corner.extend(0.0), MAX_METRES))
            }
            Outline::Circle { centre, radius } => {
                vector("a volume's centre", centre.extend(0.0), MAX_METRES)?;
                number("a volume's radius", *radius, 0.0..=MAX_METRES)
            }
        }
    }

    /// The least and the greatest X and Z.
    pub(crate) fn bounds(&self) -> [Vec2; 2] {
        match &self.outline {
            Outline::Polygon(corners) => {
                crate::raster::bounds(corners.iter().map(|corner| corner.extend(0.0))).map(Vec3::truncate)
            }
            Outline::Circle { centre, radius } => [centre - radius, centre + radius],
        }
    }

    /// The work of testing one point, in edges.
    pub(crate) fn edges(&self) -> usize {
        if let Outline::Polygon(corners) = &self.outline { corners.len() } else { 1 }
    }

    pub(crate) fn contains(&self, point: Vec3) -> bool {
        let at = point.xz();
        (self.bottom..=self.top).contains(&point.y)
            && match &self.outline {
                Outline::Circle { centre, radius } => centre.distance_squared(at) <= radius * radius,
                // A ray from a point inside crosses the outline an odd number of times.
                Outline::Polygon(corners) => {
                    let edges = corners.iter().zip(corners.iter().cycle().skip(1));
                    let is_crossed = |(a, b): &(&Vec2, &Vec2)| {
                        (a.y > at.y) != (b.y > at.y) && at.x < a.x + (b.x - a.x) * (at.y - a.y) / (b.y - a.y)
                    };
                    edges.filter(is_crossed).count() % 2 == 1
                }
            }
    }
}
