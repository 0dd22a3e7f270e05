//! Cutting messages into segments, and putting them together again in order.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use bytes::{Buf, Bytes, BytesMut};
use fogline_protocol::{
    Malformed,
    lease::{Note, Segment},
};
use prost::Message;

/// The most bytes that are buffered while an earlier segment is missing.
const MAX_EARLY_BYTES: usize = 8 << 20;
/// What keeping a segment costs beyond its data.
const SEGMENT_OVERHEAD: usize = 64;
const MAX_VARINT_BYTES: usize = 10;
/// A slice longer than this is bulk data, which repeats would only slow down.
const MAX_REPEATED_BYTES: usize = 256;
const REMEMBERED_SEGMENTS: usize = 16;

fn span(segment: &Segment) -> Range<u64> {
    segment.offset..segment.offset + segment.data.len() as u64
}

/// The sending half of the reliable stream.
#[derive(Debug, Default)]
pub(crate) struct Outbound {
    unsent: BytesMut,
    offset: u64,
    lost: VecDeque<Segment>,
    /// The last short slices, which end at `offset`, each with the times that it is still to be repeated.
    repeats: VecDeque<(Bytes, u8)>,
    /// The byte ranges of the last segments to be acknowledged. A lost segment that they cover is not sent again.
    delivered: VecDeque<Range<u64>>,
}

impl Outbound {
    pub(crate) fn push(&mut self, message: &Note) {
        self.unsent.extend_from_slice(&message.encode_length_delimited_to_vec());
    }

    pub(crate) fn backlog(&self) -> usize {
        self.unsent.len() + self.lost.iter().map(|segment| segment.data.len()).sum::<usize>()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.unsent.is_empty() && self.lost.is_empty()
    }

    pub(crate) fn on_delivered(&mut self, segment: &Segment) {
        self.delivered.truncate(REMEMBERED_SEGMENTS - 1);
        self.delivered.push_front(span(segment));
    }

    pub(crate) fn resend(&mut self, segment: Segment) {
        let Range { mut start, end } = span(&segment);
        while let Some(covering) = self.delivered.iter().find(|range| range.contains(&start)) {
            start = covering.end;
        }
        if start < end {
            self.lost.push_back(Segment {
                offset: start,
                data: segment.data.slice((start - segment.offset) as usize..),
            });
        }
    }

    /// The next segment, of at most `capacity` bytes. Lost data goes first, since all else waits on it. A short slice
    /// also goes in the next `repeats` segments, so that a loss seldom costs a round trip.
    pub(crate) fn take(&mut self, capacity: usize, repeats: u8) -> Option<Segment> {
        if let Some(mut segment) = self.lost.pop_front() {
            if segment.data.len() > capacity {
                let data = segment.data.split_off(capacity);
                self.lost.push_front(Segment { offset: segment.offset + capacity as u64, data });
            }
            return Some(segment);
        }
        let fresh = self.unsent.split_to(capacity.min(self.unsent.len())).freeze();
        self.offset += fresh.len() as u64;
        let mut bytes = fresh.len() + self.repeats.iter().map(|(slice, _)| slice.len()).sum::<usize>();
        while let Some((slice, _)) = self.repeats.pop_front_if(|(_, left)| *left == 0 || bytes > capacity) {
            bytes -= slice.len();
        }
        for (_, left) in &mut self.repeats {
            *left = left.saturating_sub(1);
        }
        let data: Bytes = self.repeats.iter().flat_map(|(slice, _)| slice).chain(&fresh).copied().collect();
        match fresh.len() {
            0 => {}
            1..=MAX_REPEATED_BYTES => self.repeats.push_back((fresh, repeats)),
            _ => self.repeats.clear(),
        }
        let offset = self.offset - data.len() as u64;
        (!data.is_empty()).then_some(Segment { offset, data })
    }
}

/// The receiving half of the reliable stream.
#[derive(Debug, Default)]
pub(crate) struct Inbound {
    ordered: BytesMut,
    offset: u64,
    early: BTreeMap<u64, Bytes>,
    early_bytes: usize,
}

impl Inbound {
    pub(crate) fn held_bytes(&self) -> usize {
        self.ordered.capacity() + self.early_bytes
    }

    /// Returns false if the buffer has no space for the segment, which must then not be acknowledged.
    pub(crate) fn insert(&mut self, Segment { offset, data }: Segment) -> bool {
        if offset > self.offset {
            if self.early.get(&offset).is_some_and(|kept| kept.len() >= data.len()) {
                return true;
            }
            if self.early_bytes > MAX_EARLY_BYTES {
                return false;
            }
            self.early_bytes += data.len() + SEGMENT_OVERHEAD;
            if let Some(shorter) = self.early.insert(offset, data) {
                self.early_bytes -= shorter.len() + SEGMENT_OVERHEAD;
            }
            return true;
        }
        self.append(offset, &data);
        while let Some(entry) = self.early.first_entry().filter(|entry| *entry.key() <= self.offset) {
            let (offset, data) = entry.remove_entry();
            self.early_bytes -= data.len() + SEGMENT_OVERHEAD;
            self.append(offset, &data);
        }
        true
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ordered.is_empty()
    }

    fn append(&mut self, offset: u64, data: &[u8]) {
        let fresh = data.get((self.offset - offset) as usize..).unwrap_or_default();
        self.ordered.extend_from_slice(fresh);
        self.offset += fresh.len() as u64;
    }

    pub(crate) fn next_message(&mut self, max_bytes: usize) -> Result<Option<Note>, Malformed> {
        let mut rest = &self.ordered[..];
        let length = match prost::decode_length_delimiter(&mut rest) {
            Ok(length) => length,
            Err(_) if self.ordered.len() < MAX_VARINT_BYTES => return Ok(None),
            Err(error) => return Err(error.into()),
        };
        if length > max_bytes {
            let limit = max_bytes >> 20;
            return Err(Malformed(format!("a message of {length} bytes is over the limit of {limit} MiB")));
        }
        if rest.len() < length {
            return Ok(None);
        }
        self.ordered.advance(self.ordered.len() - rest.len());
        Ok(Some(Note::decode(self.ordered.split_to(length).freeze())?))
    }
}
