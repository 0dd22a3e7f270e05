//! Starting a feed for a viewer that has the objects already, as they were in the checkpoint.

use fogline_protocol::{Seq, Tick};

use super::{Feed, sent_history::SentHistory};
use crate::{
    Channel, ObjectTable,
    codec::{SeedChecksum, seed},
};

/// The viewer has every object only once it has been sent those with at least this priority. The rest are near enough.
const STRAY_PRIORITY: f32 = 2.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Seeding {
    /// The authority is replaying time that the viewer will never show, so no sample is worth sending.
    Waiting,
    FirstRound,
}

impl Feed {
    /// Takes the viewer to have each object of the checkpoint at `tick` whose seed has its checksum. Call it on a new feed.
    pub fn seed(&mut self, table: &ObjectTable, tick: Tick, checksums: &[u8]) {
        let (checksums, _): (&[SeedChecksum], _) = checksums.as_chunks();
        if checksums.is_empty() {
            return;
        }
        self.packer.has_seeds = true;
        self.seeding = Some(Seeding::Waiting);
        for (object, checksum) in table.iter().zip(checksums) {
            let (seed, own) = seed(object, tick.0);
            if own == *checksum {
                let slot = &mut self.slots[object.id.index()];
                slot.history = SentHistory::seeded(seed, object.motion);
                slot.must_send = false;
                slot.is_never_sent = false;
                self.never_sent -= 1;
                self.unsettled.remove(&(object.id.index() as u32));
            }
        }
    }

    /// Starts coarsely, and with a small window, on a link that is known to be narrow.
    pub fn assume_narrow(&mut self, channel: &mut Channel, coarseness: u32) {
        self.budget.set_coarseness(coarseness);
        channel.assume_narrow();
    }

    /// Records that the authority has reached the time on the viewer's screen.
    pub fn on_caught_up(&mut self) {
        self.seeding = self.seeding.and(Some(Seeding::FirstRound));
    }

    /// Treats the objects that have strayed from their seeds as ones that the viewer lacks.
    pub(super) fn introduce_strays(&mut self, due: &[(u32, f32)]) {
        for &(index, _) in due.iter().filter(|(_, priority)| *priority >= STRAY_PRIORITY) {
            let slot = &mut self.slots[index as usize];
            slot.must_send = true;
            self.never_sent += usize::from(!std::mem::replace(&mut slot.is_never_sent, true));
            self.unsettled.entry(index).or_insert((Seq(0), Seq(0)));
        }
    }
}
