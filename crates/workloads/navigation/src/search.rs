//! A path at any angle, in as many instalments as the caller likes.
//!
//! It is the shortest, unless that proves too dear. Among thousands of small obstacles in the open, each corner sees
//! most of the others, and an exact search takes the square of their number. A rough one then takes over.

use crate::{RectMesh, Spot, Waypoint, approximate::ApproximateSearch, exact::ExactSearch, mesh::RectId};

/// The patience of a search that has a thread to itself: about a third of a second.
const EXACT_EFFORT: u32 = 2_000_000;
/// Beyond its patience, an exact search may look into this many rectangles for each corner that it has reached. In a
/// maze it never needs to.
const EFFORT_EACH_CORNER: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub enum SearchOutcome {
    /// The start, each turn and the goal.
    Found(Vec<Waypoint>),
    NoPath,
}

/// One search at a time. It keeps its memory for the next.
#[derive(Debug, Default)]
pub struct PathSearch {
    exact: ExactSearch,
    approximate: Option<ApproximateSearch>,
    rects: [RectId; 2],
    spent: usize,
    exact_effort: usize,
}

impl PathSearch {
    /// `patience` is the effort that is always allowed for finding the very shortest path.
    pub fn begin(&mut self, mesh: &RectMesh, from: Spot, to: Spot, exact_effort: u32) {
        self.exact.begin(mesh, from, to);
        (self.approximate, self.rects, self.spent, self.exact_effort) =
            (None, [from.rect, to.rect], 0, exact_effort as usize);
    }

    /// Looks into as many rectangles as `effort` allows, and takes them from it. `None` means that there is more to do.
    pub fn run(&mut self, mesh: &RectMesh, effort: &mut u32) -> Option<SearchOutcome> {
        while *effort > 0 {
            let (cost, outcome) = match &mut self.approximate {
                Some(approximate) => approximate.advance(mesh),
                None => (1, self.exact.advance(mesh)),
            };
            (*effort, self.spent) = (effort.saturating_sub(cost), self.spent + 1);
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

    /// A whole search, in one go.
    pub fn shortest(&mut self, mesh: &RectMesh, from: Spot, to: Spot) -> SearchOutcome {
        self.begin(mesh, from, to, EXACT_EFFORT);
        self.run(mesh, &mut { u32::MAX }).unwrap_or(SearchOutcome::NoPath)
    }
}
