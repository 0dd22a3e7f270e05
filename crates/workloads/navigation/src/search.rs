//! A path at any angle, in as many instalments as the caller likes.
//!
//! It is the shortest, unless that proves too dear. Among thousands of small obstacles in the open, each corner sees
//! most of the others, and an exact search takes the square of their number. A rough one then takes over.

use crate::{Mesh, Spot, Waypoint, exact::Exact, mesh::RectId, rough::Rough};

/// The patience of a search that has a thread to itself: about a third of a second.
const PATIENCE: u32 = 2_000_000;
/// Beyond its patience, an exact search may look into this many rectangles for each corner that it has reached. In a
/// maze it never needs to.
const EFFORT_EACH_CORNER: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// The start, each turn and the goal.
    Found(Vec<Waypoint>),
    NoPath,
}

/// One search at a time. It keeps its memory for the next.
#[derive(Debug, Default)]
pub struct Search {
    exact: Exact,
    rough: Option<Rough>,
    rects: [RectId; 2],
    spent: usize,
    patience: usize,
}

impl Search {
    /// `patience` is the effort that is always allowed for finding the very shortest path.
    pub fn begin(&mut self, mesh: &Mesh, from: Spot, to: Spot, patience: u32) {
        self.exact.begin(mesh, from, to);
        (self.rough, self.rects, self.spent, self.patience) =
            (None, [from.rect, to.rect], 0, patience as usize);
    }

    /// Looks into as many rectangles as `effort` allows, and takes them from it. `None` means that there is more to do.
    pub fn run(&mut self, mesh: &Mesh, effort: &mut u32) -> Option<Outcome> {
        while *effort > 0 {
            let (cost, outcome) = match &mut self.rough {
                Some(rough) => rough.advance(mesh),
                None => (1, self.exact.advance(mesh)),
            };
            (*effort, self.spent) = (effort.saturating_sub(cost), self.spent + 1);
            if outcome.is_some() {
                return outcome;
            } else if self.rough.is_none()
                && self.spent > self.patience + EFFORT_EACH_CORNER * self.exact.corners()
            {
                self.rough = Some(Rough::new(self.exact.ends, self.rects));
            }
        }
        None
    }

    /// A whole search, in one go.
    pub fn shortest(&mut self, mesh: &Mesh, from: Spot, to: Spot) -> Outcome {
        self.begin(mesh, from, to, PATIENCE);
        self.run(mesh, &mut { u32::MAX }).unwrap_or(Outcome::NoPath)
    }
}
