//! Straightens a path, by dropping and moving its points wherever that makes it cheaper.

use fogline_protocol::LinkId;
use glam::{IVec2, Vec2};

use crate::{QueryFilter, RectMesh, Waypoint, heightfield::UNITS, mesh::RectId};

/// A point is dropped if that raises the cost of its two legs by no more than this share, which is rounding.
const ROUNDING: f32 = 1e-4;
/// A point is moved only if that saves this share of its two legs' cost.
const LEAST_SAVING: f32 = 1e-4;
/// The shortest move of a point, in units.
const LEAST_MOVE: f32 = UNITS as f32 / 8.0;
/// A baked area's true edge may be most of a cell from its cells' edges, so a path keeps this many units from those.
const CLEARANCE: i32 = UNITS * 3 / 4;
/// How many moves of one point are tried in one pass, at most.
const MAX_TRIES: usize = 48;
/// Following a leg across this many cells is one unit of effort.
const CELLS_IN_EFFORT: u32 = 16;

#[derive(Debug, Clone, Copy)]
pub(crate) struct PathPoint {
    pub(crate) rect: RectId,
    /// Its coordinates are odd, so it is in only one rectangle.
    pub(crate) at: IVec2,
    /// The link that leads on from here.
    pub(crate) link: Option<LinkId>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Pass {
    /// Drops each point that the path is no dearer without.
    Drop,
    /// Also moves each point that stays.
    Relax,
    /// Moves each point a little away from dearer ground.
    KeepClear,
}

const PASSES: [Pass; 5] = [Pass::Drop, Pass::Relax, Pass::Relax, Pass::Drop, Pass::KeepClear];

/// Smooths one path, a point at a time, so that a long one can take several steps of a simulation.
#[derive(Debug)]
pub(crate) struct Smoother {
    /// The points that this pass has dealt with, from the start.
    done: Vec<PathPoint>,
    /// The rest, from the goal.
    left: Vec<PathPoint>,
    pass: usize,
    /// The start and the goal.
    ends: [Waypoint; 2],
    /// The longest move of a point, in units.
    first_move: f32,
    effort: u32,
}

impl Smoother {
    /// `spacing` is how far apart the points were that the search chose from.
    pub(crate) fn new(mut points: Vec<PathPoint>, ends: [Waypoint; 2], spacing: i32) -> Self {
        points.reverse();
        Self { done: Vec::new(), left: points, pass: 0, ends, first_move: spacing as f32 / 2.0, effort: 0 }
    }

    /// Deals with one point. Returns the effort, and the route once it is finished.
    pub(crate) fn advance(&mut self, mesh: &RectMesh, filter: &QueryFilter) -> (u32, Option<Vec<Waypoint>>) {
        let Some(point) = self.left.pop() else {
            self.pass += 1;
            if self.pass >= PASSES.len() {
                return (1, Some(self.route(mesh)));
            }
            self.left.extend(self.done.drain(..).rev());
            return (1, None);
        };
        let neighbours = self.done.last().copied().zip(self.left.last().copied());
        match neighbours.filter(|(before, _)| before.link.is_none() && point.link.is_none()) {
            Some((before, after)) if PASSES[self.pass] == Pass::KeepClear => {
                let moved = self.keep_clear(mesh, filter, [before, point, after]);
                self.done.push(moved.unwrap_or(point));
            }
            Some((before, after)) => {
                let improved = self.improve(mesh, filter, [before, point, after]);
                self.done.extend(improved);
            }
            None => self.done.push(point),
        }
        (std::mem::take(&mut self.effort).max(1), None)
    }

    /// The cost of the straight way from a point to `to`, and the rectangle in which it ends.
    fn leg(
        &mut self,
        mesh: &RectMesh,
        filter: &QueryFilter,
        from: PathPoint,
        to: IVec2,
    ) -> Option<(f32, RectId)> {
        self.effort += from.at.chebyshev_distance(to) / (CELLS_IN_EFFORT * UNITS as u32);
        filter.follow_line(mesh, from.rect, from.at, to)
    }

    /// The cost of going from `before` to `after` by way of `at`, and the point there.
    fn detour(
        &mut self,
        mesh: &RectMesh,
        filter: &QueryFilter,
        [before, after]: [PathPoint; 2],
        at: IVec2,
    ) -> Option<(f32, PathPoint)> {
        self.effort += 1;
        let (first, rect) = self.leg(mesh, filter, before, at)?;
        let point = PathPoint { rect, at, link: None };
        let (second, last) = self.leg(mesh, filter, point, after.at)?;
        (last == after.rect).then_some((first + second, point))
    }

    /// What takes the place of the middle one of three points, if any is needed.
    fn improve(
        &mut self,
        mesh: &RectMesh,
        filter: &QueryFilter,
        [before, mut point, after]: [PathPoint; 3],
    ) -> Option<PathPoint> {
        let Some((mut cost, _)) = self.detour(mesh, filter, [before, after], point.at) else {
            return Some(point);
        };
        let direct = self.leg(mesh, filter, before, after.at).filter(|(_, last)| *last == after.rect);
        if direct.is_some_and(|(direct, _)| direct <= cost * (1.0 + ROUNDING)) {
            return None;
        }
        let mut length = self.first_move;
        let mut tries = 0;
        while PASSES[self.pass] == Pass::Relax && length >= LEAST_MOVE && tries < MAX_TRIES {
            // Moves along the legs pull the point to a corner, and moves along the axes slide it on an area's edge.
            let [back, on] =
                [before, after].map(|other| (other.at - point.at).as_vec2().clamp_length_max(length));
            let moves =
                [back, on, Vec2::X * length, Vec2::NEG_X * length, Vec2::Y * length, Vec2::NEG_Y * length];
            let better = moves.into_iter().find_map(|by| {
                tries += 1;
                let moved = self.detour(mesh, filter, [before, after], (point.at + by.as_ivec2()) | 1);
                moved.filter(|(moved_cost, _)| *moved_cost < cost * (1.0 - LEAST_SAVING))
            });
            match better {
                Some(moved) => (cost, point) = moved,
                None => length /= 4.0,
            }
        }
        Some(point)
    }

    /// The middle one of three points, moved away from the dearer ground that it is beside, if it is beside any.
    fn keep_clear(
        &mut self,
        mesh: &RectMesh,
        filter: &QueryFilter,
        [before, point, after]: [PathPoint; 3],
    ) -> Option<PathPoint> {
        if mesh.field().is_exact() {
            return None;
        }
        let cost_at = |step: IVec2| {
            let rect = mesh.follow_line(point.rect, point.at, point.at + step * CLEARANCE, |_, _| {}).ok()?;
            Some(filter.cost_of(mesh, rect))
        };
        let around = [-1, 0, 1].into_iter().flat_map(|x| [-1, 0, 1].map(|y| IVec2::new(x, y)));
        let costs: Vec<_> = around.filter_map(|step| Some((step, cost_at(step)?))).collect();
        let least = costs.iter().map(|(_, cost)| *cost).fold(f32::MAX, f32::min);
        let towards_dearer: IVec2 =
            costs.iter().filter(|(_, cost)| *cost > least).map(|(step, _)| *step).sum();
        let away = Some(-towards_dearer.signum()).filter(|away| *away != IVec2::ZERO)?;
        let dearest = costs.iter().map(|(_, cost)| *cost).fold(0.0, f32::max);
        let (cost, _) = self.detour(mesh, filter, [before, after], point.at)?;
        // A wall may be in the way along one axis.
        [away, away.with_x(0), away.with_y(0)].into_iter().filter(|step| *step != IVec2::ZERO).find_map(
            |step| {
                let (moved_cost, moved) =
                    self.detour(mesh, filter, [before, after], point.at + step * CLEARANCE)?;
                (moved_cost <= cost + 4.0 * CLEARANCE as f32 * dearest).then_some(moved)
            },
        )
    }

    fn route(&self, mesh: &RectMesh) -> Vec<Waypoint> {
        let turns = self.done[1..self.done.len() - 1].iter().map(|&PathPoint { rect, at, link }| {
            let height = mesh.spot(rect, at.as_vec2() * mesh.field().unit()).height;
            Waypoint { at, height_mm: (height * 1e3).round() as i32, link }
        });
        [self.ends[0]].into_iter().chain(turns).chain([self.ends[1]]).collect()
    }
}
