//! The shortest path at any angle.
//!
//! This is A* over what can be seen from the start and from each corner, after Cui, Harabor and Grastien's
//! Polyanya (2017). A cone of sight is held as two integer rays, so no rounding can lose a path.

use std::{cmp::Reverse, collections::BinaryHeap};

use glam::{DVec2, IVec2};
use rustc_hash::FxHashMap;

use crate::{
    RectMesh, SearchOutcome, Spot, Waypoint,
    heightfield::SIDES,
    mesh::{Corner, Portal, RectId},
    query::cross,
};

/// The start, or a corner that has been reached.
#[derive(Debug, Clone, Copy)]
struct Root {
    at: IVec2,
    rect: RectId,
    walked: f64,
    parent: u32,
    /// Whether a shorter path to the same corner has been found since.
    is_superseded: bool,
}

/// The directions from a root in which a rectangle is seen: from `right`, anticlockwise to `left`.
#[derive(Debug, Clone, Copy)]
struct Cone {
    root: u32,
    rect: RectId,
    right: IVec2,
    left: IVec2,
}

fn is_between(right: IVec2, direction: IVec2, left: IVec2) -> bool {
    cross(right, direction) >= 0 && cross(direction, left) >= 0
}

fn length(direction: IVec2) -> f64 {
    direction.as_dvec2().length()
}

#[derive(Debug, Default)]
pub(crate) struct ExactSearch {
    /// The start and the goal.
    ends: [Waypoint; 2],
    goal: RectId,
    roots: Vec<Root>,
    /// The best root at each corner.
    reached: FxHashMap<(IVec2, RectId), u32>,
    cones: Vec<Cone>,
    /// Each key is the bits of an estimate and then its cone's index, inverted so that the newest of equals is first.
    open: BinaryHeap<Reverse<u64>>,
    /// Cones that are no worse than the one being expanded, and so skip the heap.
    next: Vec<Cone>,
    /// The estimate of the last cone that was taken from the heap.
    bound: f32,
    /// The length of the best path so far, and its last root.
    best: Option<(f64, u32)>,
}

impl ExactSearch {
    pub(crate) fn begin(&mut self, mesh: &RectMesh, from: Spot, to: Spot) {
        self.ends = [mesh.waypoint(from), mesh.waypoint(to)];
        self.goal = to.rect;
        self.bound = 0.0;
        self.best = None;
        self.roots.clear();
        self.reached.clear();
        self.cones.clear();
        self.open.clear();
        self.next.clear();
        if mesh.region(from) == mesh.region(to) {
            self.roots.push(Root {
                at: self.ends[0].at,
                rect: from.rect,
                walked: 0.0,
                parent: 0,
                is_superseded: false,
            });
            self.next.extend(SIDES.map(|right| Cone { root: 0, rect: from.rect, right, left: right.perp() }));
        }
    }

    pub(crate) fn corners(&self) -> usize {
        self.reached.len()
    }

    /// Expands one more cone, or returns the outcome if the search is over.
    pub(crate) fn advance(&mut self, mesh: &RectMesh) -> Option<SearchOutcome> {
        let Some(cone) = self.pop() else {
            return Some(
                self.best
                    .map_or(SearchOutcome::NoPath, |(_, last)| SearchOutcome::Found(self.route(mesh, last))),
            );
        };
        self.expand(mesh, cone);
        None
    }

    fn pop(&mut self) -> Option<Cone> {
        let cone = self.next.pop().or_else(|| {
            let Reverse(key) = self.open.pop()?;
            self.bound = f32::from_bits((key >> 32) as u32);
            Some(self.cones[!key as u32 as usize])
        });
        cone.filter(|_| self.best.is_none_or(|(length, _)| self.bound < length as f32))
    }

    fn push(&mut self, cone: Cone, estimate: f64) {
        if estimate as f32 <= self.bound {
            self.next.push(cone);
        } else {
            self.open.push(Reverse(
                u64::from((estimate as f32).to_bits()) << 32 | u64::from(!(self.cones.len() as u32)),
            ));
            self.cones.push(cone);
        }
    }

    fn expand(&mut self, mesh: &RectMesh, cone @ Cone { right, left, .. }: Cone) {
        let root = self.roots[cone.root as usize];
        if root.is_superseded {
            return;
        }
        let to_goal = self.ends[1].at - root.at;
        if cone.rect == self.goal && is_between(right, to_goal, left) {
            let total = root.walked + length(to_goal);
            self.best = self.best.filter(|(best, _)| *best <= total).or(Some((total, cone.root)));
        }
        for corner in mesh.corners(cone.rect) {
            let direction = corner.at - root.at;
            if direction != IVec2::ZERO && is_between(right, direction, left) {
                self.turn_corner(corner, cone.root, direction);
            }
        }
        for portal in mesh.portals(cone.rect) {
            let (axis, sign) = portal.crossing();
            let [low, high] = [portal.low - root.at, portal.high - root.at];
            if low[axis] * sign <= 0 || portal.is_dead_end && portal.to != self.goal {
                continue;
            }
            let (first, last) = if (axis == 0) == (sign > 0) { (low, high) } else { (high, low) };
            let narrow = |own: IVec2, portal: IVec2| {
                if is_between(right, portal, left) {
                    Some(portal)
                } else {
                    is_between(first, own, last).then_some(own)
                }
            };
            if let (Some(right), Some(left)) = (narrow(right, first), narrow(left, last))
                && cross(right, left) > 0
            {
                let cone = Cone { rect: portal.to, right, left, ..cone };
                self.push(cone, root.walked + Self::heuristic(portal, low[axis], cone, to_goal));
            }
        }
    }

    /// The least distance from a root to the goal, through the part of a portal that a cone sees.
    fn heuristic(portal: &Portal, depth: i32, cone: Cone, to_goal: IVec2) -> f64 {
        let (axis, sign) = portal.crossing();
        let depth = f64::from(depth).abs();
        let meet =
            |direction: IVec2| f64::from(direction[1 - axis]) * depth / f64::from(direction[axis]).abs();
        let a = meet(cone.right);
        let b = meet(cone.left);
        let goal = DVec2::new(f64::from(to_goal[axis] * sign), to_goal[1 - axis].into());
        // A goal on the root's side is as far as its mirror image.
        let beyond = (goal.x - depth).abs();
        let through = (goal.y * depth / (depth + beyond)).clamp(a.min(b), a.max(b));
        DVec2::new(depth, through).length() + DVec2::new(beyond, goal.y - through).length()
    }

    /// Adds a root at a corner that was reached along `direction`, with a cone over the area that the corner hides.
    fn turn_corner(&mut self, corner: &Corner, parent: u32, direction: IVec2) {
        let heading = direction.signum() * corner.blocked;
        if heading.x == heading.y {
            return;
        }
        let walked = self.roots[parent as usize].walked + length(direction);
        let root = self.roots.len() as u32;
        let best = self.reached.entry((corner.at, corner.wall_rects[0])).or_insert(root);
        if let Some(rival) = self.roots.get_mut(*best as usize) {
            if rival.walked <= walked + 1e-6 {
                return;
            }
            rival.is_superseded = true;
            *best = root;
        }
        let axis = usize::from(heading.y > heading.x);
        let wall = corner.blocked * SIDES[axis];
        let rect = corner.wall_rects[axis];
        // A ray that runs straight on along the wall hides nothing, but may have come through a gap too thin to see
        // more.
        let edge = if cross(direction, wall) == 0 { wall - corner.blocked } else { direction };
        let (right, left) = if cross(edge, wall) > 0 { (edge, wall) } else { (wall, edge) };
        self.roots.push(Root { at: corner.at, rect, walked, parent, is_superseded: false });
        self.push(Cone { root, rect, right, left }, walked + length(self.ends[1].at - corner.at));
    }

    fn route(&self, mesh: &RectMesh, mut last: u32) -> Vec<Waypoint> {
        let mut route = vec![self.ends[1]];
        while last > 0 {
            let Root { at, rect, parent, .. } = self.roots[last as usize];
            if cross(at - self.roots[parent as usize].at, route[route.len() - 1].at - at) != 0 {
                route.push(Waypoint::new(at, mesh.cell_height(rect, at)));
            }
            last = parent;
        }
        route.push(self.ends[0]);
        route.reverse();
        route
    }
}
