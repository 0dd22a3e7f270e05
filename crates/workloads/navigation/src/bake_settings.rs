//! What counts as walkable ground, and how finely it is baked.

use crate::NavMeshError;

/// What counts as walkable in a level of triangles. Ground faces up: seen from above, its corners run
/// anticlockwise. A level that nearly all faces down is taken to be wound the other way.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct BakeSettings {
    /// The precision of the mesh, from 0.05 to 4 m. Up to a cell is lost along each wall and drop. By default,
    /// 0.125 m for a level up to 128 m square, and otherwise the least of 0.25, 0.5 and 1 m that is within the
    /// limit on cells.
    pub cell_size: Option<f32>,
    /// The clear height that an agent needs, from 0.1 to 20 m. 2 m by default.
    pub headroom: f32,
    /// The highest step that an agent takes. 0.9 m by default. It is never more than 45% of the headroom, nor less than
    /// the steepest slope rises in a cell.
    pub step_height: f32,
    /// The steepest slope that an agent climbs, from 0 to 80 degrees. 45 by default.
    pub max_slope_degrees: f32,
}

impl Default for BakeSettings {
    fn default() -> Self {
        Self { cell_size: None, headroom: 2.0, step_height: 0.9, max_slope_degrees: 45.0 }
    }
}

impl BakeSettings {
    fogline_protocol::setters! { cell_size: Option<f32>, headroom: f32, step_height: f32, max_slope_degrees: f32 }

    /// Refuses a setting that is out of range.
    pub fn check(&self) -> Result<(), NavMeshError> {
        let ranges = [
            ("the cell size", self.cell_size.unwrap_or(1.0), 0.05..=4.0),
            ("the headroom", self.headroom, 0.1..=20.0),
            ("the step height", self.step_height, 0.0..=20.0),
            ("the slope in degrees", self.max_slope_degrees, 0.0..=80.0),
        ];
        ranges.into_iter().find(|(_, value, range)| !range.contains(value)).map_or(
            Ok(()),
            |(what, value, range)| {
                let (least, most) = range.into_inner();
                Err(NavMeshError::Setting(format!("{what} is {value}, and must be from {least} to {most}")))
            },
        )
    }

    /// The limit on a step's height. It is under half the headroom, so that a step never leads to two floors.
    pub(crate) fn most_climb(&self) -> f32 {
        0.45 * self.headroom
    }
}
