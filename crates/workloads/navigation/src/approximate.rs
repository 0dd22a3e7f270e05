//! Finds a path that is nearly the shortest, for the cost of expanding each rectangle once.

use std::{cmp::Reverse, collections::BinaryHeap};

use glam::IVec2;
use rustc_hash::FxHashSet;

use crate::{RectMesh, SearchOutcome, Waypoint, mesh::RectId};

/// How many points ahead smoothing looks for one that it can reach in a straight line.
const LOOK_AHEAD: usize = 24;

/// Where a rectangle is entered.
#[derive(Debug, Clone, Copy)]
struct Entry {
    rect: RectId,
    at: IVec2,
    walked: f32,
    parent: usize,
}

#[derive(Debug)]
pub(crate) struct ApproximateSearch {
    /// The start and the goal.
    ends: [Waypoint; 2],
    goal: RectId,
    entries: Vec<Entry>,
    open: BinaryHeap<Reverse<(u32, usize)>>,
    entered: FxHashSet<RectId>,
    /// The points of the found path that are yet to be smoothed, with the goal first.
    unsmoothed: Vec<(RectId, Waypoint)>,
    /// The smoothed path so far, from the start.
    smoothed: Vec<Waypoint>,
}

impl ApproximateSearch {
    pub(crate) fn new(ends: [Waypoint; 2], [start, goal]: [RectId; 2]) -> Self {
        let entries = vec![Entry { rect: start, at: ends[0].at, walked: 0.0, parent: 0 }];
        Self {
            ends,
            goal,
            entries,
            open: [Reverse((0, 0))].into(),
            entered: FxHashSet::default(),
            unsmoothed: Vec::new(),
            smoothed: Vec::new(),
        }
    }

    /// Takes one step of the search. Returns its cost, counted in rectangles, and the outcome if the search is over.
    pub(crate) fn advance(&mut self, mesh: &RectMesh) -> (u32, Option<SearchOutcome>) {
        if let Some((rect, from)) = self.unsmoothed.pop() {
            self.smoothed.push(from);
            let mut ahead = self.unsmoothed.iter().rev().take(LOOK_AHEAD);
            let skipped = ahead.rposition(|(_, to)| mesh.cross(rect, from.at, *to).is_some()).unwrap_or(0);
            self.unsmoothed.truncate(self.unsmoothed.len() - skipped);
            return (
                LOOK_AHEAD as u32,
                self.unsmoothed.is_empty().then(|| SearchOutcome::Found(std::mem::take(&mut self.smoothed))),
            );
        }
        let Some(Reverse((_, index))) = self.open.pop() else { return (1, Some(SearchOutcome::NoPath)) };
        if self.entries[index].rect == self.goal {
            self.trace(mesh, index);
        } else if self.entered.insert(self.entries[index].rect) {
            self.expand(mesh, index);
        }
        (1, None)
    }

    fn expand(&mut self, mesh: &RectMesh, parent: usize) {
        let from = self.entries[parent];
        let goal = self.ends[1].at;
        // Head for the goal if the portal leads towards it. Otherwise the path is on a detour, so keep straight on.
        let directions = [from.at - self.entries[from.parent].at, goal - from.at];
        for portal in mesh.portals(from.rect).iter().filter(|portal| !self.entered.contains(&portal.to)) {
            let (axis, sign) = portal.crossing();
            let direction = directions
                .iter()
                .rev()
                .find(|direction| direction[axis] * sign > 0)
                .map_or(glam::Vec2::ZERO, |direction| direction.as_vec2() / direction[axis] as f32);
            let on = from.at.as_vec2() + direction * (portal.low[axis] - from.at[axis]) as f32;
            let at = on.as_ivec2().clamp(portal.low, portal.high);
            let walked = from.walked + (at - from.at).as_vec2().length();
            self.open
                .push(Reverse(((walked + (goal - at).as_vec2().length()).to_bits(), self.entries.len())));
            self.entries.push(Entry { rect: portal.to, at, walked, parent });
        }
    }

    fn trace(&mut self, mesh: &RectMesh, mut index: usize) {
        self.unsmoothed.push((self.goal, self.ends[1]));
        while index > 0 {
            let Entry { rect, at, parent, .. } = self.entries[index];
            self.unsmoothed.push((rect, Waypoint { at, height_mm: mesh.cell_height(rect, at) }));
            index = parent;
        }
        self.unsmoothed.push((self.entries[0].rect, self.ends[0]));
    }
}
