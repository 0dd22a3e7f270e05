//! Searches for a path at any angle, in as many instalments as the caller likes.
//!
//! The path is the shortest, unless finding that costs too much. Among thousands of small obstacles in the open, each
//! corner sees most of the others, and an exact search takes quadratic time. An approximate search then takes over.

use crate::{RectMesh, Spot, Waypoint, approximate::ApproximateSearch, exact::ExactSearch, mesh::RectId};

/// The effort allowed to an exact search that has a thread to itself: about a third of a second.
const EXACT_EFFORT: u32 = 2_000_000;
/// Beyond its allowed effort, an exact search may expand this many rectangles for each corner that it has reached. In a
/// maze it never needs more.
const EFFORT_EACH_CORNER: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub enum SearchOutcome {
    /// The start, each turn and the goal.
    Found(Vec<Waypoint>),
    NoPath,
}

/// Runs one search at a time, and reuses its memory for the next.
#[derive(Debug, Default)]
pub struct PathSearch {
    exact: ExactSearch,
    approximate: Option<ApproximateSearch>,
    rects: [RectId; 2],
    spent: usize,
    exact_effort: usize,
}

impl PathSearch {
    /// Starts a search. `exact_effort` is the effort that is always allowed for finding the very shortest path.
    pub fn begin(&mut self, mesh: &RectMesh, from: Spot, to: Spot, exact_effort: u32) {
        self.exact.begin(mesh, from, to);
        self.approximate = None;
        self.rects = [from.rect, to.rect];
        self.spent = 0;
        self.exact_effort = exact_effort as usize;
    }

    /// Expands as many rectangles as `effort` allows, and subtracts them from it. `None` means that there is more to
    /// do.
    pub fn run(&mut self, mesh: &RectMesh, effort: &mut u32) -> Option<SearchOutcome> {
        while *effort > 0 {
            let (cost, outcome) = match &mut self.approximate {
                Some(approximate) => approximate.advance(mesh),
                None => (1, self.exact.advance(mesh)),
            };
            *effort = effort.saturating_sub(cost);
            self.spent += 1;
            if outcome.is_some() {
                return outcome;
            } else if self.approximate.is_none()
                && self.spent > self.exact_effort + EFFORT_EACH_CORNER * self.exact.corners()
            {
                self.approximate = Some(ApproximateSearch::new(self.exact.ends, self.rects));
            }
        }
        None
    }

    /// Runs a whole search in one call.
    pub fn shortest(&mut self, mesh: &RectMesh, from: Spot, to: Spot) -> SearchOutcome {
        self.begin(mesh, from, to, EXACT_EFFORT);
        self.run(mesh, &mut { u32::MAX }).unwrap_or(SearchOutcome::NoPath)
    }
}
