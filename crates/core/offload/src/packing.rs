//! Makes a checkpoint small for the way to a worker.
//!
//! A checkpoint is a protobuf message with a field for each object. The fields that the worker has in the group's last
//! checkpoint, such as shapes, joints and sleeping bodies, are copied from there. The rest is compressed.

use std::{collections::HashMap, ops::RangeInclusive};

use bytes::Bytes;
use fogline_protocol::{AssetHash, Malformed, lease::checkpoint::Packing, limits::MAX_MESSAGE_BYTES};

/// The sizes of the checkpoints that a later one may copy from. A smaller one is not worth keeping, nor a larger one its
/// memory.
pub(crate) const BASE_BYTES: RangeInclusive<usize> = 8 << 10..=8 << 20;
/// A copy that stands alone takes about this much to describe.
const MIN_COPY_BYTES: usize = 12;
/// The game that compresses is short of time already.
const FASTEST: u8 = 1;

/// The length of the field that `message` starts with, if that is a varint or has a length.
fn field_length(message: &[u8]) -> Option<usize> {
    let mut rest = message;
    let wire_type = prost::decode_length_delimiter(&mut rest).ok()? & 7;
    let number = prost::decode_length_delimiter(&mut rest).ok()?;
    let head = message.len() - rest.len();
    match wire_type {
        0 => Some(head),
        2 => Some(head.checked_add(number)?).filter(|length| *length <= message.len()),
        _ => None,
    }
}

/// The fields of a message, with their offsets. What cannot be split is one field.
fn fields(message: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let rest = Some(&message[offset..]).filter(|rest| !rest.is_empty())?;
        let length = field_length(rest).unwrap_or(rest.len());
        offset += length;
        Some((offset - length, &rest[..length]))
    })
}

/// Packs a checkpoint's `data` for a worker that has `base`.
pub(crate) fn pack(data: &[u8], base: Option<&[u8]>) -> (Packing, Bytes) {
    let base = base.unwrap_or_default();
    let offsets: HashMap<_, _> = fields(base).map(|(offset, field)| (field, offset)).collect();
    let mut copies: Vec<[u32; 3]> = Vec::new();
    let mut literals = Vec::new();
    let mut literals_before_copy = 0;
    for (_, field) in fields(data) {
        let last = copies.last_mut().filter(|_| literals.len() == literals_before_copy);
        if let Some([_, offset, length]) = last
            && base[(*offset + *length) as usize..].starts_with(field)
        {
            *length += field.len() as u32;
        } else if let Some(&offset) = offsets.get(field).filter(|_| field.len() >= MIN_COPY_BYTES) {
            copies.push(
                [literals.len() - literals_before_copy, offset, field.len()].map(|number| number as u32),
            );
            literals_before_copy = literals.len();
        } else {
            literals.extend_from_slice(field);
        }
    }
    let base = if copies.is_empty() { Bytes::new() } else { AssetHash::of(base).into() };
    let packing = Packing { size: data.len() as u32, base, copies: copies.into_flattened() };
    (packing, miniz_oxide::deflate::compress_to_vec(&literals, FASTEST).into())
}

/// Undoes [`pack`]. It takes no more memory than twice the size that `packing` states.
pub(crate) fn unpack(packing: &Packing, packed: &[u8], base: &[u8]) -> Result<Bytes, Malformed> {
    let size = packing.size as usize;
    let unpack = || {
        let literals = miniz_oxide::inflate::decompress_to_vec_with_limit(packed, size).ok()?;
        let mut literals = &literals[..];
        let mut data = Vec::with_capacity(size);
        for [before, offset, length] in
            packing.copies.as_chunks().0.iter().map(|copy| copy.map(|number| number as usize))
        {
            let pieces = [literals.split_off(..before)?, base.get(offset..offset.checked_add(length)?)?];
            (data.len() + before + length <= size).then(|| data.extend(pieces.into_iter().flatten()))?;
        }
        (data.len() + literals.len() == size).then(|| data.extend_from_slice(literals))?;
        Some(data.into())
    };
    (size <= MAX_MESSAGE_BYTES)
        .then(unpack)
        .flatten()
        .ok_or(Malformed::new("a checkpoint cannot be unpacked"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(random: &mut fastrand::Rng) -> Vec<u8> {
        let length = random.u8(..60);
        [10, length].into_iter().chain((0..length).map(|_| random.u8(..))).collect()
    }

    #[test]
    fn only_the_fields_that_have_changed_take_space() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut records: Vec<_> = (0..1_000).map(|_| record(&mut random)).collect();
        let base = records.concat();
        for _ in 0..10 {
            records.remove(random.usize(..records.len()));
            records.insert(random.usize(..records.len()), record(&mut random));
        }
        let data = records.concat();
        let (packing, packed) = pack(&data, Some(&base));
        assert!(packed.len() + 3 * packing.copies.len() < data.len() / 30, "{} bytes", packed.len());
        assert_eq!(unpack(&packing, &packed, &base).unwrap(), data);
    }

    #[test]
    fn any_bytes_come_back_and_a_packing_that_does_not_fit_is_refused() {
        let mut random = fastrand::Rng::with_seed(2);
        for length in 0..200 {
            let base = [record(&mut random), record(&mut random)].concat();
            let data: Vec<_> = base.iter().copied().chain((0..length).map(|_| random.u8(..12))).collect();
            let (packing, packed) = pack(&data, Some(&base));
            assert_eq!(unpack(&packing, &packed, &base).unwrap(), data);
            let wrong = [
                Packing { size: packing.size + 1, ..packing.clone() },
                Packing { size: packing.size - 1, ..packing.clone() },
                Packing { size: u32::MAX, ..packing.clone() },
                Packing { copies: vec![0, u32::MAX, u32::MAX], ..packing.clone() },
            ];
            assert!(wrong.iter().all(|packing| unpack(packing, &packed, &base).is_err()));
        }
    }
}
