//! Encodes a world's entries as the records of its log, and decodes them again.
//!
//! A log starts with a snapshot. Later ones are written into it, and what lies before them can then be trimmed.

use std::collections::HashMap;

use bytes::Bytes;
use fogline_physics::{Level, wire};
use fogline_protocol::{
    AssetHash, Malformed,
    world::{Entry, LogDecoder, Orders, Piece, Record, Snapshot, WorldSpec, entry::What, order},
};
use fogline_simulation::Assets;
use prost::Message;

use crate::{WorldState, world_state::read_mesh};

/// The format of release 0.1. All that fits it is written in it, so that a site can run both releases during an upgrade.
pub const FIRST_FORMAT: u32 = 1;
/// It adds joints, several colliders on a body, more shapes, and objects with meshes.
const LATEST_FORMAT: u32 = 2;
/// What this release's heartbeats give as their `log_revision`. A reader of revision 0 ignores `InstanceMerge.as_of`, and
/// reads only the first format.
pub const REVISION: u32 = 1;
/// A larger record or snapshot is split into pieces of this size, which fits well within a NATS message.
const PIECE_BYTES: usize = 256 << 10;

pub(crate) fn check_version(version: u32) -> Result<(), Malformed> {
    if !(FIRST_FORMAT..=LATEST_FORMAT).contains(&version) {
        return Err(Malformed(format!(
            "the world's log has format {version}, and this release reads formats {FIRST_FORMAT} to {LATEST_FORMAT}"
        )));
    }
    Ok(())
}

/// The oldest format that can hold a batch of orders.
pub fn orders_format(orders: &Orders) -> u32 {
    let is_basic = |order: &order::What| match order {
        order::What::Spawn(spawn) => spawn.body.iter().all(wire::is_basic),
        order::What::Join(_) | order::What::SetJoint(_) | order::What::Unjoin(_) => false,
        _ => true,
    };
    if orders.meshes.is_empty() && orders.orders.iter().flat_map(|order| &order.what).all(is_basic) {
        FIRST_FORMAT
    } else {
        LATEST_FORMAT
    }
}

pub(crate) fn spec_format(spec: &WorldSpec) -> u32 {
    let is_basic = spec.joints.is_empty()
        && spec.meshes.is_empty()
        && spec.objects.iter().chain(&spec.props).all(wire::is_basic);
    if is_basic { FIRST_FORMAT } else { LATEST_FORMAT }
}

fn pieces(bytes: Bytes, version: u32, whole: u64, is_snapshot: bool) -> Vec<Bytes> {
    let count = bytes.len().div_ceil(PIECE_BYTES) as u32;
    let record = |(data, index): (&[u8], u32)| {
        let piece = Some(Piece { whole, index, count, data: bytes.slice_ref(data), is_snapshot });
        Record { version, piece, ..Record::default() }.encode_to_vec().into()
    };
    bytes.chunks(PIECE_BYTES).zip(0..).map(record).collect()
}

/// Encodes entries as the records to append, in order. `whole` ties their pieces together, and must be random.
pub fn records(entries: Vec<Entry>, whole: u64) -> Vec<Bytes> {
    let format = |entry: &Entry| match &entry.what {
        Some(What::Orders(orders)) => orders_format(orders),
        _ => FIRST_FORMAT,
    };
    let version = entries.iter().map(format).max().unwrap_or(FIRST_FORMAT);
    let bytes = Bytes::from(Record { version, entries, piece: None }.encode_to_vec());
    if bytes.len() <= PIECE_BYTES { vec![bytes] } else { pieces(bytes, version, whole, false) }
}

/// Encodes a snapshot as the records to append. Its world state must be new, or have just applied a mark.
pub fn snapshot_records(snapshot: &Snapshot, whole: u64) -> Vec<Bytes> {
    pieces(snapshot.encode_to_vec().into(), snapshot.version, whole, true)
}

/// One record of the log, decoded and ready for [`WorldState::apply`].
#[derive(Debug, Clone, Default)]
pub struct DecodedRecord {
    pub position: u64,
    pub(crate) entries: Vec<Entry>,
    /// The levels in its entries. They take long to check, so the reader does that in advance.
    pub(crate) levels: Assets<Level>,
    /// The meshes in its orders, which are checked in advance too.
    pub(crate) meshes: Assets<Level>,
    /// The `whole` id of the snapshot that this record completes, if any.
    pub snapshot: Option<u64>,
    /// If this record is one piece of something larger, whether more pieces follow.
    pub has_more: Option<bool>,
}

impl DecodedRecord {
    /// The levels and objects' meshes in the record. None of them has been built.
    pub fn meshes(&self) -> impl Iterator<Item = &Level> {
        self.levels.values().chain(self.meshes.values())
    }
}

/// A hash of a batch of orders, which is never 0.
pub fn batch_hash(orders: &Orders) -> u64 {
    AssetHash::of(&orders.encode_to_vec()).prefix().max(1)
}

/// The next item that a [`LogReader`] has decoded.
#[derive(Debug)]
pub enum LogItem {
    /// The world as of a snapshot. It comes first, and once.
    Start(Box<WorldState>),
    /// One record, with its size in bytes.
    DecodedRecord(DecodedRecord, usize),
}

/// Decodes a log's records in order, and reassembles those that were split into pieces.
#[derive(Debug, Default)]
pub struct LogReader {
    /// The positions of the first and the last record that have been read.
    span: Option<(u64, u64)>,
    /// The pieces received so far, by their `whole` id.
    reassemblies: HashMap<u64, Vec<Bytes>>,
    has_begun: bool,
    /// The records that were read while looking for a snapshot to begin with.
    early: Vec<DecodedRecord>,
}

impl LogDecoder for LogReader {
    type Item = LogItem;

    fn is_slow(&self, record: &[u8]) -> bool {
        record.len() > 16 << 10 || !self.reassemblies.is_empty()
    }

    fn decode(&mut self, position: u64, record: Bytes) -> Result<Option<LogItem>, Malformed> {
        let bytes = record.len();
        Ok(match self.read(position, record)? {
            (Some(world_state), _) => Some(LogItem::Start(world_state.into())),
            (None, decoded) => decoded.map(|decoded| LogItem::DecodedRecord(decoded, bytes)),
        })
    }
}

impl LogReader {
    /// The position of the last record that has been read.
    pub fn position(&self) -> u64 {
        self.span.map_or(0, |(_, last)| last)
    }

    /// Reads the next record. Returns the world state once, as soon as it is known, and after that each decoded record.
    /// After an error, the caller must start again with a new reader.
    pub fn read(
        &mut self,
        position: u64,
        record: Bytes,
    ) -> Result<(Option<WorldState>, Option<DecodedRecord>), Malformed> {
        let (first, last) = self.span.unwrap_or((position, position.saturating_sub(1)));
        if position != last + 1 {
            return Err(Malformed(format!("the world's log goes from record {last} to {position}")));
        }
        self.span = Some((first, position));
        let mut record = Record::decode(record)?;
        let mut decoded = DecodedRecord { position, ..DecodedRecord::default() };
        check_version(record.version)?;
        decoded.has_more = record.piece.as_ref().map(|piece| piece.index < piece.count.saturating_sub(1));
        let mut start = None;
        if let Some((piece, bytes)) = record.piece.take().and_then(|piece| self.reassemble(piece)) {
            if !piece.is_snapshot {
                record = Record::decode(bytes)?;
            } else {
                decoded.snapshot = Some(piece.whole);
                let snapshot = (!self.has_begun).then(|| Snapshot::decode(bytes)).transpose()?;
                start = snapshot.filter(|snapshot| snapshot.position.saturating_add(1) >= first);
            }
        }
        for entry in &record.entries {
            match &entry.what {
                Some(What::Mark(_)) => self.reassemblies.clear(),
                Some(What::Level(bytes)) => decoded
                    .levels
                    .extend(Level::unbuilt(bytes.clone()).ok().map(|level| (AssetHash::of(bytes), level))),
                Some(What::Orders(orders)) => decoded.meshes.extend(orders.meshes.iter().flat_map(read_mesh)),
                _ => {}
            }
        }
        decoded.entries = record.entries;
        if self.has_begun {
            return Ok((None, Some(decoded)));
        }
        self.early.push(decoded);
        let Some(snapshot) = start else { return Ok((None, None)) };
        let mut world_state = WorldState::restore(snapshot)?;
        let from = world_state.position();
        for decoded in std::mem::take(&mut self.early).iter().filter(|decoded| decoded.position > from) {
            world_state.apply(decoded);
        }
        self.has_begun = true;
        Ok((Some(world_state), None))
    }

    /// Returns the reassembled bytes, if this piece is the last. A piece that was written twice is ignored.
    fn reassemble(&mut self, piece: Piece) -> Option<(Piece, Bytes)> {
        if piece.index == 0 {
            self.reassemblies.entry(piece.whole).or_default();
        }
        let so_far =
            self.reassemblies.get_mut(&piece.whole).filter(|so_far| so_far.len() == piece.index as usize)?;
        // A reader that has begun needs only to know that a snapshot is complete.
        so_far.push(if piece.is_snapshot && self.has_begun { Bytes::new() } else { piece.data.clone() });
        if so_far.len() != piece.count as usize {
            return None;
        }
        let bytes = self.reassemblies.remove(&piece.whole)?.concat().into();
        Some((piece, bytes))
    }
}
