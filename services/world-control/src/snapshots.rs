//! When a world's log gets a snapshot, and how far it can then be trimmed.
//!
//! Each snapshot is announced by a mark, and holds the world's state at the mark's position.

use std::time::{Duration, Instant};

use fogline_world::{Changes, DecodedRecord};

/// A snapshot is due after this many records or bytes, but not before four times its own size.
const AFTER_RECORDS: usize = 2_000;
const AFTER_BYTES: usize = 1 << 20;
/// The same for a game that is short of storage, which waits for only twice the snapshot's size.
const TIGHT_AFTER_BYTES: usize = 128 << 10;
/// A snapshot's mark makes readers drop any large entry that has only partly been written. So a snapshot is put off for
/// this long after a piece of such an entry, or after another mark, unless the log has grown by too much.
const DELAY: Duration = Duration::from_secs(10);
const MAX_UNSAVED_BYTES: usize = 256 << 20;
/// How long readers have to pass a snapshot, if the log is to be trimmed right up to it.
const READERS_GRACE: Duration = Duration::from_secs(1);

/// What this replica must do about a record that it has read.
#[derive(Debug, PartialEq)]
pub(crate) enum SnapshotStep {
    /// Write the state as it is now, under this mark.
    Write(u64),
    /// After this wait, drop the records before this position.
    Trim(Duration, u64),
}

#[derive(Debug, Default)]
pub(crate) struct Snapshots {
    /// The records and bytes that have been logged since the last mark or finished snapshot.
    unsaved_records: usize,
    unsaved_bytes: usize,
    /// The size of the last snapshot, counted from its mark to its end.
    last_bytes: usize,
    mark_request: u64,
    mark_position: u64,
    /// The position of the last mark that has a snapshot.
    saved: Option<u64>,
    /// The request number of the mark that this replica wrote, and whether storage was tight then.
    own_mark: Option<(u64, bool)>,
    delayed_since: Option<Instant>,
    /// The most objects that the world has had since this replica last wrote a mark.
    most_objects: usize,
}

impl Snapshots {
    /// Returns the request number of a mark to write, if a snapshot is due. A snapshot has every mesh in it.
    pub(crate) fn mark_if_due(&mut self, mesh_bytes: usize, objects: usize, is_tight: bool) -> Option<u64> {
        let bytes = self.unsaved_bytes;
        let size = self.last_bytes.max(mesh_bytes);
        let is_delayed =
            bytes < MAX_UNSAVED_BYTES && self.delayed_since.is_some_and(|since| since.elapsed() < DELAY);
        let has_grown = (self.unsaved_records > AFTER_RECORDS || bytes > AFTER_BYTES) && bytes > 4 * size;
        self.most_objects = self.most_objects.max(objects);
        // A backend that is short of storage makes room by removing objects, which frees nothing until a snapshot.
        let has_shrunk =
            objects < self.most_objects / 2 && self.last_bytes + bytes > mesh_bytes + TIGHT_AFTER_BYTES;
        if is_delayed || !(has_grown || is_tight && (has_shrunk || bytes > TIGHT_AFTER_BYTES.max(2 * size))) {
            return None;
        }
        self.most_objects = objects;
        self.unsaved_records = 0;
        self.unsaved_bytes = 0;
        Some(self.own_mark.insert((fastrand::u64(1..), is_tight)).0)
    }

    pub(crate) fn on_record(
        &mut self,
        decoded: &DecodedRecord,
        bytes: usize,
        changes: &Changes,
    ) -> Option<SnapshotStep> {
        self.unsaved_records += 1;
        self.unsaved_bytes += bytes;
        if let Some(has_more) = decoded.has_more.or(changes.mark.map(|_| true)) {
            self.delayed_since = has_more.then(Instant::now);
        }
        let step = if let Some(request) = changes.mark {
            self.mark_request = request;
            self.mark_position = decoded.position;
            self.own_mark.filter(|(own, _)| *own == request).map(|_| SnapshotStep::Write(request))
        } else if decoded.snapshot == Some(self.mark_request) {
            self.last_bytes = self.unsaved_bytes;
            self.trim()
        } else {
            return None;
        };
        self.unsaved_records = 0;
        self.unsaved_bytes = 0;
        step
    }

    /// The previous snapshot is usually kept, so that a reader which is a little behind is not cut off.
    fn trim(&mut self) -> Option<SnapshotStep> {
        let previous = self.saved.replace(self.mark_position);
        let (_, is_tight) = self.own_mark.take_if(|(own, _)| *own == self.mark_request)?;
        Some(match is_tight {
            true => SnapshotStep::Trim(READERS_GRACE, self.mark_position + 1),
            false => SnapshotStep::Trim(Duration::ZERO, previous? + 1),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_most_objects_brings_a_snapshot_when_storage_is_tight() {
        let mut snapshots = Snapshots { last_bytes: 10 << 20, ..Snapshots::default() };
        let steps = [(1_000, true), (600, true), (100, false), (100, true), (100, true)];
        let is_due = steps.map(|(objects, is_tight)| snapshots.mark_if_due(0, objects, is_tight).is_some());
        assert_eq!(is_due, [false, false, false, true, false]);
    }
}
