//! Searches for a path at any angle, in as many instalments as the caller likes.
//!
//! Where all ground costs the same and there is no link, the path is the very shortest, unless finding that costs too
//! much. Among thousands of small obstacles in the open, each corner sees most of the others, and an exact search takes
//! quadratic time. The weighted search then takes over, as it does from the start on any other ground.

use crate::{QueryFilter, RectMesh, Spot, Waypoint, exact::ExactSearch, weighted::WeightedSearch};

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
    weighted: WeightedSearch,
    is_weighted: bool,
    ends: [Spot; 2],
    spent: usize,
    exact_effort: usize,
}

impl PathSearch {
    /// Starts a search. `exact_effort` is the effort that is always allowed for finding the very shortest path.
    pub fn begin(&mut self, mesh: &RectMesh, filter: &QueryFilter, [from, to]: [Spot; 2], exact_effort: u32) {
        self.is_weighted = !filter.is_plain();
        if self.is_weighted {
            self.weighted.begin(mesh, filter, from, to);
        } else {
            self.exact.begin(mesh, from, to);
        }
        self.ends = [from, to];
        self.spent = 0;
        self.exact_effort = exact_effort as usize;
    }

    /// Expands as many rectangles as `effort` allows, and subtracts them from it. `None` means that there is more to
    /// do.
    pub fn run(&mut self, mesh: &RectMesh, filter: &QueryFilter, effort: &mut u32) -> Option<SearchOutcome> {
        while *effort > 0 {
            let (cost, outcome) = if self.is_weighted {
                self.weighted.advance(mesh, filter)
            } else {
                (1, self.exact.advance(mesh))
            };
            *effort = effort.saturating_sub(cost);
            self.spent += 1;
            if outcome.is_some() {
                return outcome;
            } else if !self.is_weighted
                && self.spent > self.exact_effort + EFFORT_EACH_CORNER * self.exact.corners()
            {
                let [from, to] = self.ends;
                self.weighted.begin(mesh, filter, from, to);
                self.is_weighted = true;
            }
        }
        None
    }

    /// Runs a whole search in one call.
    pub fn cheapest(&mut self, mesh: &RectMesh, filter: &QueryFilter, ends: [Spot; 2]) -> SearchOutcome {
        self.begin(mesh, filter, ends, EXACT_EFFORT);
        self.run(mesh, filter, &mut { u32::MAX }).unwrap_or(SearchOutcome::NoPath)
    }
}
