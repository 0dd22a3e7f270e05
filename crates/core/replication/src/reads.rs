//! Which objects' poses a game is reading.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// An object counts as read for this many updates, so that a game may read it at a lower rate than it draws.
const RECENT_UPDATES: u32 = 4;

/// The update after which each object was last read. Reads take `&self`, and may come from several threads.
#[derive(Debug, Default)]
pub(crate) struct Reads {
    update: u32,
    by_index: Vec<AtomicU32>,
}

impl Reads {
    /// Starts to track an index, which counts as just read.
    pub(crate) fn add(&mut self, index: usize) {
        *crate::table::slot(&mut self.by_index, index).get_mut() = self.update;
    }

    pub(crate) fn record(&self, index: usize) {
        self.by_index[index].store(self.update, Relaxed);
    }

    pub(crate) fn on_update(&mut self) {
        self.update = self.update.wrapping_add(1);
    }

    pub(crate) fn is_recent(&self, index: usize) -> bool {
        self.update.wrapping_sub(self.by_index[index].load(Relaxed)) <= RECENT_UPDATES
    }
}
