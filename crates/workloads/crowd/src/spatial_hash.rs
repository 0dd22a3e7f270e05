//! A spatial hash, which finds each agent's neighbours for steering.

use std::ops::Range;

use fogline_navigation::Spot;
use glam::{IVec2, Vec2};

use crate::{Gait, terrain::Profile, walker::WalkerState};

/// How far beyond touching an agent sees others, in metres.
pub(crate) const NEIGHBOUR_RANGE: f32 = 3.0;
/// The most discs that are checked in each of three rows of squares, so that a heap costs no more than a dense crowd.
const MAX_IN_ROW: usize = 64;

/// A member as others see it in a step, and what it wants.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Disc {
    /// The disc's index in `SpatialHash::unsorted`.
    pub(crate) order: u32,
    pub(crate) spot: Spot,
    pub(crate) radius: f32,
    pub(crate) velocity: Vec2,
    pub(crate) wanted: Vec2,
    pub(crate) end: Vec2,
    pub(crate) gait: Gait,
    pub(crate) rank: u32,
    pub(crate) state: WalkerState,
    pub(crate) profile: Profile,
    pub(crate) is_squeezing: bool,
    /// Whether the member is to be steered in this step.
    pub(crate) is_active: bool,
}

/// Discs, sorted by the squares of a grid that wraps round.
#[derive(Debug, Default)]
pub(crate) struct SpatialHash {
    pub(crate) unsorted: Vec<Disc>,
    pub(crate) discs: Vec<Disc>,
    /// For each disc in `unsorted`, its index in `discs`.
    pub(crate) places: Vec<u32>,
    /// For each disc in `discs`, its index in `unsorted`.
    orders: Vec<u32>,
    /// The index in `discs` of each square's first disc.
    square_starts: Vec<u32>,
    per_metre: f32,
    across: i32,
    squares: usize,
}

impl SpatialHash {
    fn square(&self, at: Vec2, step: IVec2) -> usize {
        let square = (at * self.per_metre).as_ivec2().wrapping_add(step);
        square.y.wrapping_mul(self.across).wrapping_add(square.x) as usize & (self.squares - 1)
    }

    /// Fills `discs` from `unsorted`, with a counting sort by square.
    pub(crate) fn sort(&mut self) {
        let widest = self.unsorted.iter().fold(0.0, |widest, disc| disc.radius.max(widest));
        self.per_metre = 1.0 / (2.0 * widest + NEIGHBOUR_RANGE);
        self.squares = (4 * self.unsorted.len()).next_power_of_two().max(64);
        self.across = self.squares.isqrt() as i32 | 1;
        self.places.clear();
        self.square_starts.clear();
        self.square_starts.resize(self.squares + 1, 0);
        for at in 0..self.unsorted.len() {
            let square = self.square(self.unsorted[at].spot.at, IVec2::ZERO);
            self.square_starts[square] += 1;
            self.places.push(square as u32);
        }
        let mut total = 0;
        for count in &mut self.square_starts {
            total += *count;
            *count = total;
        }
        self.orders.resize(self.unsorted.len(), 0);
        for (order, place) in self.places.iter_mut().enumerate().rev() {
            let first = &mut self.square_starts[*place as usize];
            *first -= 1;
            *place = *first;
            self.orders[*first as usize] = order as u32;
        }
        // The discs are copied in a loop of their own, because cache misses overlap for scattered loads, but not
        // stores.
        self.discs.clear();
        self.discs.extend(self.orders.iter().map(|order| self.unsorted[*order as usize]));
    }

    /// The other discs that are in sight of the one at `place`, and less than `height` above or below it.
    pub(crate) fn near<'a>(
        &'a self,
        place: usize,
        height: f32,
        neighbours: &'a mut NeighbourBuffer,
    ) -> impl Iterator<Item = &'a Disc> {
        let own = &self.discs[place];
        let mut count = 0;
        let mut visit = |squares: Range<usize>| {
            let start = self.square_starts[squares.start] as usize;
            let end = self.square_starts[squares.end] as usize;
            let start = place.saturating_sub(MAX_IN_ROW / 2).min(end.saturating_sub(MAX_IN_ROW)).max(start);
            // This loop has no branch, since the processor could not predict which discs are in sight.
            for (other, at) in self.discs[start..end.min(start + MAX_IN_ROW)].iter().zip(start..) {
                let is_near = other.spot.at.distance_squared(own.spot.at)
                    < (own.radius + other.radius + NEIGHBOUR_RANGE).powi(2);
                neighbours.places[count] = at as u32;
                count += usize::from(
                    is_near & ((other.spot.height - own.spot.height).abs() < height) & (at != place),
                );
            }
        };
        for row in -1..=1 {
            let first = self.square(own.spot.at, IVec2::new(-1, row));
            visit(first..self.squares.min(first + 3));
            if first + 3 > self.squares {
                visit(0..first + 3 - self.squares);
            }
        }
        neighbours.places[..count].iter().map(|at| &self.discs[*at as usize])
    }
}

/// Scratch space for [`SpatialHash::near`]. A row that wraps round is visited in two parts.
#[derive(Debug)]
pub(crate) struct NeighbourBuffer {
    places: [u32; 6 * MAX_IN_ROW],
}

impl Default for NeighbourBuffer {
    fn default() -> Self {
        Self { places: [0; _] }
    }
}
