//! What an owner does to get its checkpoint across quickly, and what it remembers of its last lease for that.

use std::time::Duration;

use bytes::Bytes;
use fogline_protocol::lease::{Checkpoint, Ticket};
use fogline_simulation::{Asset, Description, Simulation};

use super::{AuthoritySlot, Owner, Place, handover::HandOver};
use crate::packing;

/// For how long after a lease its worker is likely to have its checkpoint.
const MEMORY: Duration = Duration::from_secs(30);
/// A checkpoint goes ahead of assets that are no bigger than this. Behind more, it would be stale when it was loaded.
const MAX_EARLY_ASSET_BYTES: usize = 256 << 10;
/// A link is narrow if its stream has lately been this coarse. The next then starts at `STARTING_COARSENESS`.
pub(super) const NARROW_COARSENESS: u32 = 3;
const STARTING_COARSENESS: u32 = 4;

/// The group's present lease or, for a while after that has ended, its last.
#[derive(Debug, Default)]
pub(super) struct LastLease {
    worker: String,
    /// The checkpoint that the worker loaded, if it has kept that.
    base: Option<Bytes>,
    since_end: Duration,
}

impl<S: Simulation> Owner<S> {
    /// Tells the owner which worker has the lease that a hand-over has just been started to, and what that can read.
    pub fn introduce_candidate(&mut self, ticket: &Ticket) {
        if let Some(client) = self.candidate_client().filter(|client| client.validator.is_none()) {
            client.worker.clone_from(&ticket.worker);
            client.revision = ticket.revision;
        }
    }

    /// The worker that the group has just left, if any. A hand-over to it sends less.
    pub fn last_worker(&self) -> &str {
        if self.authority().is_some() { &self.last_lease.worker } else { "" }
    }

    pub(super) fn remember_lease(&mut self, elapsed: Duration) {
        let client = self.slot.client();
        self.link_memory.count_frame(elapsed, client.as_ref().map(|client| client.coarseness));
        match client {
            Some(_) => {}
            None if self.last_lease.since_end > MEMORY => self.last_lease = LastLease::default(),
            None => self.last_lease.since_end += elapsed,
        }
    }

    /// Records that the current worker has taken over, from this checkpoint if that was packed.
    pub(super) fn on_worker_committed(&mut self, base: Option<Bytes>) {
        if let Some(client) = self.slot.client() {
            self.last_lease = LastLease { worker: client.worker.clone(), base, since_end: Duration::ZERO };
        }
    }

    /// Records that a worker has ended a lease before it took over, as one does that lacks the checkpoint to copy from.
    pub(super) fn on_candidate_ended(&mut self) {
        self.last_lease.base = None;
    }

    /// Whether the checkpoint need not wait for the candidate to have the assets.
    pub(super) fn may_send_early(&mut self) -> bool {
        let asset_bytes = |owner: &Self| -> usize {
            owner.command_log.intended.assets().iter().map(|asset| asset.bytes().len()).sum()
        };
        self.candidate_client().is_some_and(|client| client.revision > 0)
            && asset_bytes(self) <= MAX_EARLY_ASSET_BYTES
    }

    /// Packs a checkpoint if the candidate can read that. One that the owner has just taken also seeds the stream.
    pub(super) fn pack(&mut self, mut checkpoint: Checkpoint) -> Checkpoint {
        let Some(HandOver {
            slot: Some(AuthoritySlot { place: Place::Remote(client), source }), base, ..
        }) = &mut self.handover
        else {
            return checkpoint;
        };
        if client.revision == 0 {
            return checkpoint;
        }
        if let Some(authority) = self.slot.authority() {
            checkpoint.seed_checksums = client.seed(authority, source);
        }
        let last = &self.last_lease;
        let (packing, packed) =
            packing::pack(&checkpoint.data, last.base.as_deref().filter(|_| last.worker == client.worker));
        let whole = std::mem::replace(&mut checkpoint.data, packed);
        *base = Some(whole).filter(|whole| packing::BASE_BYTES.contains(&whole.len()));
        client.coarseness = Some(self.link_memory.recent_coarseness())
            .filter(|recent| *recent >= NARROW_COARSENESS)
            .map_or(0, |_| STARTING_COARSENESS);
        Checkpoint { packing: Some(packing), coarseness: client.coarseness, ..checkpoint }
    }
}
