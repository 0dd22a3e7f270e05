//! The `pile` scene: boxes dropped in layers between four walls, and a ball that stirs them.

use std::time::Duration;

use anyhow::{Result, bail};
use fogline_sdk::{Body, Level, Pose, Shape, Vec3};

use crate::arena::Arena;

const LAYERS: usize = 10;
/// The distance between the centres of neighbouring boxes as they are dropped.
const PITCH: f32 = 1.15;
pub const BALL_RADIUS: f32 = 2.5;
const BALL_SPEED: f32 = 5.0;
/// The gap between the ball and a wall, so that a box at any angle gets by.
const CLEARANCE: f32 = 1.9;
/// Rough boxes make a loose heap. Smooth ones pack into a block whose cost keeps growing.
const FRICTION: f32 = 1.5;
/// Keeps a box that is flung, or that falls off the heap, under about 12 m/s.
const DRAG: f32 = 0.6;
const LEAST_SIDE: f32 = 6.0;
const WALL_THICKNESS: f32 = 20.0;
const WALL_HEIGHT: f32 = 4_000.0;

#[derive(Debug, Clone)]
pub struct Pile {
    pub arena: Arena,
    pub boxes: usize,
    level: Option<Level>,
    /// Where the lowest box of each column starts.
    columns: Vec<Vec3>,
}

impl Pile {
    pub fn new(level: Option<Level>, boxes: usize) -> Result<Self> {
        let across = (boxes.div_ceil(LAYERS).max(1) as f32).sqrt().ceil();
        let side = (across * PITCH * 1.6).max(12.0);
        let Some(level) = level else { return Ok(Self::lay_out(Arena::flat(side), None, boxes, across)) };
        let mut most = 0;
        for arena in Arena::candidates(&level, side).filter(|arena| arena.side >= LEAST_SIDE) {
            let pile = Self::lay_out(arena, Some(level.clone()), boxes, across);
            let highest =
                pile.columns.iter().fold(f32::NEG_INFINITY, |highest, column| highest.max(column.y));
            let layers = ((pile.arena.ceiling - highest).min(WALL_HEIGHT / 4.0) / PITCH + 0.5) as usize;
            if layers * pile.columns.len() >= boxes {
                return Ok(pile);
            }
            most = most.max(layers * pile.columns.len());
        }
        if most == 0 {
            bail!("the level has no open ground {LEAST_SIDE} m square, which the pile needs");
        }
        bail!("the level's roomiest ground holds {most} boxes under its ceiling, not {boxes}")
    }

    fn lay_out(arena: Arena, level: Option<Level>, boxes: usize, across: f32) -> Self {
        let across = across.min((arena.side / PITCH).floor());
        let mut pile = Self { arena, boxes, level, columns: Vec::new() };
        let ball = pile.ball_at(Duration::ZERO).position;
        for index in 0..(across * across) as usize {
            let place = Vec3::new(index as f32 % across, 0.0, (index as f32 / across).floor());
            let foot = pile.arena.centre + (place - (across - 1.0) / 2.0).with_y(0.0) * PITCH;
            let corners =
                [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]].map(|[x, z]| Vec3::new(x, 0.0, z) / 2.0);
            let ground =
                corners.into_iter().fold(f32::MIN, |top, corner| top.max(pile.arena.ground(foot + corner)));
            let is_over_ball = (foot - ball).with_y(0.0).length() < BALL_RADIUS + 1.0;
            pile.columns.push(
                foot.with_y(0.8 + if is_over_ball { ground.max(ball.y + BALL_RADIUS) } else { ground }),
            );
        }
        pile
    }

    /// The ground and the walls.
    pub fn fixtures(&self) -> Vec<Body> {
        let Arena { centre, side, .. } = &self.arena;
        let thick = WALL_THICKNESS;
        let wide = side + 2.0 * thick;
        let slab = || Body::fixed(Shape::cuboid([wide, thick, wide])).at(centre - Vec3::Y * thick / 2.0);
        let walls = [Vec3::X, Vec3::NEG_X, Vec3::Z, Vec3::NEG_Z].map(|out| {
            let size = Vec3::new(wide, WALL_HEIGHT, wide) - out.abs() * (wide - thick);
            Body::fixed(Shape::cuboid(size)).at(centre + out * (side + thick) / 2.0).friction(FRICTION)
        });
        [self.level.clone().map_or_else(slab, Body::fixed)].into_iter().chain(walls).collect()
    }

    pub fn ball(&self) -> Body {
        Body::kinematic(Shape::sphere(BALL_RADIUS)).at(self.ball_at(Duration::ZERO))
    }

    /// The ball's pose at `time`. It circles half sunk, so that it lifts boxes and never presses one into the ground.
    pub fn ball_at(&self, time: Duration) -> Pose {
        let half = self.arena.side / 2.0;
        let orbit = (half - BALL_RADIUS - CLEARANCE).min(0.45 * half).max(0.0);
        let angle =
            (time.as_secs_f64() * f64::from(BALL_SPEED / orbit.max(1.0)) % std::f64::consts::TAU) as f32;
        let point = self.arena.centre + Vec3::new(angle.cos(), 0.0, angle.sin()) * orbit;
        Pose::at(point.with_y(self.arena.ground(point)))
    }

    pub fn nth_box(&self, index: usize) -> Body {
        let mut random = fastrand::Rng::with_seed(index as u64);
        // Each box starts a little out of line, so that the columns topple.
        let nudge = Vec3::new(random.f32() - 0.5, 0.0, random.f32() - 0.5) * (PITCH - 1.02);
        let lift = Vec3::Y * PITCH * (index / self.columns.len()) as f32;
        Body::dynamic(Shape::cube(1.0))
            .at(self.columns[index % self.columns.len()] + lift + nudge)
            .friction(FRICTION)
            .linear_damping(DRAG)
    }

    /// Whether a box is between the walls, above the ground and below the ceiling.
    pub fn holds(&self, position: Vec3) -> bool {
        (position - self.arena.centre).with_y(0.0).abs().max_element() < self.arena.side / 2.0
            && (self.arena.ground(position) - 1.0..self.arena.ceiling + 1.0).contains(&position.y)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn room(side: f32, height: f32) -> Level {
        let corners = |y| [[0.0, y, 0.0], [0.0, y, side], [side, y, side], [side, y, 0.0]];
        Level::new(&[corners(0.0), corners(height)].concat(), &[[0, 1, 2], [0, 2, 3], [4, 6, 5], [4, 7, 6]])
            .unwrap()
    }

    #[test]
    fn boxes_start_apart_and_inside() {
        for (level, boxes) in [(None, 1), (None, 1_000), (Some(room(10.0, 30.0)), 1_000)] {
            let pile = Pile::new(level, boxes).unwrap();
            let starts: Vec<_> = (0..boxes).map(|index| pile.nth_box(index).motion.pose.position).collect();
            for (index, start) in starts.iter().enumerate() {
                assert!(pile.holds(*start), "{start}");
                assert!(starts[..index].iter().all(|other| (other - start).abs().max_element() > 1.0));
            }
        }
    }

    #[test]
    fn a_level_with_too_little_room_says_so() {
        assert!(Pile::new(Some(room(3.0, 30.0)), 10).unwrap_err().to_string().contains("no open ground"));
    }
}
