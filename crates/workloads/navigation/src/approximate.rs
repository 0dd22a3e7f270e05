//! A path that is nearly the shortest, for the cost of looking into each rectangle once.

use std::{cmp::Reverse, collections::BinaryHeap};

use glam::IVec2;
use rustc_hash::FxHashSet;

use crate::{RectMesh, SearchOutcome, Waypoint, mesh::RectId};

/// How many points on a straight line is tried for, when the path is pulled taut.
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
    ends: [Waypoint; 2],
    goal: RectId,
    entries: Vec<Entry>,
    open: BinaryHeap<Reverse<(u32, usize)>>,
    entered: FxHashSet<RectId>,
    /// Once the goal is found: the points that are yet to be pulled taut, from the goal, and those that have been.
    unsmoothed: Vec<(RectId, Waypoint)>,
    smoothed: Vec<Waypoint>,
}

impl ApproximateSearch {
    pub(crate) fn new(ends: [Waypoint; 2], [start, goal]: [RectId; 2]) -> Self {
        let entries = vec![Entry { rect: start, at: ends[0].at, walked: 0.0, parent: 0 }];
        let (entered, unsmoothed, smoothed) = Default::default();
        Self { ends, goal, entries, open: [Reverse((0, 0))].into(), entered, unsmoothed, smoothed }
    }

    /// Does a little more, and says how many rectangles that counts as.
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
        let (from, goal) = (self.entries[parent], self.ends[1].at);
        // Straight on is the best guess where the goal lies behind a detour, and towards it where it does not.
        let ways = [from.at - self.entries[from.parent].at, goal - from.at];
        for portal in mesh.portals(from.rect).iter().filter(|portal| !self.entered.contains(&portal.to)) {
            let (axis, sign) = portal.crossing();
            let way = ways
                .iter()
                .rev()
                .find(|way| way[axis] * sign > 0)
                .map_or(glam::Vec2::ZERO, |way| way.as_vec2() / way[axis] as f32);
            let on = from.at.as_vec2() + way * (portal.low[axis] - from.at[axis]) as f32;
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
