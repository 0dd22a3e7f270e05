//! A spatial hash over X and Z, for finding the objects near a point.

use glam::{IVec2, Vec2};
use rustc_hash::FxHashMap;

#[derive(Debug, Clone, Copy)]
struct GridEntry {
    index: u32,
    at: Vec2,
    reach: f32,
}

#[derive(Debug)]
pub(super) struct Grid {
    cell: f32,
    cells: FxHashMap<IVec2, Vec<GridEntry>>,
    /// The entries that reach too far beyond their cell. Every query checks them all.
    large: Vec<GridEntry>,
}

impl Grid {
    pub(super) fn new(cell: f32) -> Self {
        Self { cell, cells: FxHashMap::default(), large: Vec::new() }
    }

    fn cell_of(&self, at: Vec2) -> IVec2 {
        (at / self.cell).floor().as_ivec2()
    }

    pub(super) fn clear(&mut self) {
        self.cells.retain(|_, entries| !entries.is_empty());
        for entries in self.cells.values_mut() {
            entries.clear();
        }
        self.large.clear();
    }

    pub(super) fn insert(&mut self, index: usize, at: Vec2, reach: f32) {
        let entries = if reach > self.cell / 4.0 {
            &mut self.large
        } else {
            self.cells.entry(self.cell_of(at)).or_default()
        };
        entries.push(GridEntry { index: index as u32, at, reach });
    }

    /// The index of each entry that comes within `radius` of `centre`, with its distance from there.
    pub(super) fn near(&self, centre: Vec2, radius: f32) -> impl Iterator<Item = (usize, f32)> {
        let [low, high] = [-1.0, 1.0].map(|sign| self.cell_of(centre + sign * (radius + self.cell / 4.0)));
        let cells = (low.x..=high.x)
            .flat_map(move |x| (low.y..=high.y).filter_map(move |y| self.cells.get(&IVec2::new(x, y))));
        let entries = cells.flatten().chain(&self.large);
        entries
            .map(move |entry| (entry.index as usize, entry.at.distance(centre) - entry.reach))
            .filter(move |(_, gap)| *gap <= radius)
    }
}
