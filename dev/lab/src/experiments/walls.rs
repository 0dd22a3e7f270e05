//! Checks places and paths against a level itself, and not against its navigation mesh.

use std::{path::Path, time::Duration};

use anyhow::Result;
use fogline_sdk::{Access, Body, Config, GroupConfig, GroupId, Layers, Level, Ray, Session, Shape, Vec3};
use fogline_simulation::Grid;

/// How far feet may be from the surface. On a stair they follow a ramp.
const FOOTING: f32 = 0.5;
/// The height at which a body must be clear of triangles: above any step, and below any ceiling.
const CHEST: f32 = 1.3;
/// How much of a radius is put down to rounding, in metres.
const ROUNDING: f32 = 0.002;
const SAMPLE_METRES: f32 = 0.05;

#[derive(Debug)]
pub(super) enum Walls {
    Cells(Vec<Vec<bool>>),
    Triangles(Box<Session>, GroupId),
}

impl Walls {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let file = fogline_tools::files::read(path)?;
        if Grid::is_grid_map(&file) {
            return Ok(Self::Cells(Grid::read(&file)?.rows().map(Vec::from).collect()));
        }
        let mut session = Session::start(Config::new(Access::offline()))?;
        let group = session.add_physics(GroupConfig::new("level"))?;
        session.physics_mut(group)?.spawn(Body::fixed(Level::from_obj(&file)?))?;
        session.frame(Duration::from_millis(20));
        Ok(Self::Triangles(session.into(), group))
    }

    /// Whether a body of this radius has ground under its feet, and touches no wall.
    pub(super) fn stands(&self, feet: Vec3, radius: f32) -> bool {
        let radius = (radius - ROUNDING).max(0.0);
        match self {
            Self::Cells(rows) => {
                let cells = |at: f32| (at - radius).floor() as i64..=(at + radius).floor() as i64;
                cells(feet.z).flat_map(|z| cells(feet.x).map(move |x| (x, z))).all(|(x, z)| {
                    let corner = Vec3::new(x as f32, 0.0, z as f32);
                    rows.get(z as usize).and_then(|row| row.get(x as usize)) == Some(&true)
                        || feet.clamp(corner, corner + Vec3::new(1.0, 0.0, 1.0)).distance(feet) > radius
                })
            }
            Self::Triangles(session, group) => session.physics(*group).is_ok_and(|level| {
                let down = level.cast_ray(Ray::new(feet + Vec3::Y * CHEST, Vec3::NEG_Y));
                let touched = level.overlap(
                    &Shape::sphere(radius.max(SAMPLE_METRES)),
                    feet + Vec3::Y * CHEST,
                    Layers::ALL,
                );
                let is_beside_wall = radius < SAMPLE_METRES;
                down.is_ok_and(|hit| hit.is_some_and(|hit| (hit.distance - CHEST).abs() < FOOTING))
                    && (is_beside_wall || touched.is_ok_and(|bodies| bodies.is_empty()))
            }),
        }
    }

    /// Whether a body can stand all along a path, and passes through no wall between.
    pub(super) fn passes(&self, path: &[Vec3], radius: f32) -> bool {
        path.windows(2).all(|leg| {
            let samples = (leg[0].distance(leg[1]) / SAMPLE_METRES).ceil().max(1.0);
            (0..=samples as usize)
                .all(|sample| self.stands(leg[0].lerp(leg[1], sample as f32 / samples), radius))
                && !self.cuts(leg[0], leg[1])
        })
    }

    /// Whether a line meets a wall, however briefly.
    fn cuts(&self, from: Vec3, to: Vec3) -> bool {
        match self {
            // A line enters a new cell only where it crosses the grid, so look at both sides of each crossing.
            Self::Cells(_) => [0, 2].into_iter().any(|axis| {
                let mut lines =
                    from[axis].min(to[axis]).ceil() as i32..=from[axis].max(to[axis]).floor() as i32;
                from[axis] != to[axis]
                    && lines.any(|line| {
                        let mut crossing =
                            from.lerp(to, (line as f32 - from[axis]) / (to[axis] - from[axis]));
                        [-0.5, 0.5].into_iter().any(|side| {
                            crossing[axis] = line as f32 + side;
                            !self.stands(crossing, 0.0)
                        })
                    })
            }),
            Self::Triangles(session, group) => {
                let ray = Ray::new(from + Vec3::Y * CHEST, to - from).max_distance(from.distance(to));
                from != to && !session.physics(*group).is_ok_and(|level| level.cast_ray(ray) == Ok(None))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_clips_a_corner_or_slips_between_two_is_caught() {
        let walls =
            Walls::Cells(vec![vec![true, false, true], vec![false, true, true], vec![true, true, true]]);
        let passes = |from: [f32; 2], to: [f32; 2], radius| {
            walls.passes(&[from, to].map(|[x, z]| Vec3::new(x, 0.0, z)), radius)
        };
        assert!(passes([2.5, 0.5], [1.5, 2.5], 0.0) && passes([2.5, 0.5], [2.5, 2.5], 0.5));
        assert!(!passes([0.5, 0.5], [1.5, 1.5], 0.0));
        assert!(!passes([2.49, 0.5], [1.49, 1.5], 0.0));
        assert!(!passes([2.3, 0.5], [2.3, 2.5], 0.4));
    }
}
