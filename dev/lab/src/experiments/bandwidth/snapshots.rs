//! The baseline, after Fiedler's *Snapshot Compression*: every tick's poses, quantised, as deltas on an acknowledged
//! snapshot.
//!
//! Fiedler tuned the widths of the fields by hand, to one recording. Here each snapshot picks its own best widths.

use fogline_sdk::Pose;

const UNITS_A_METRE: f32 = 512.0;
/// Each of a quaternion's three smallest components takes nine bits.
const ROTATION_STEPS: f32 = 511.0;
const WIDTH_BITS: u32 = 5;
const COUNT_BITS: u32 = 17;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Quantised {
    position: [i32; 3],
    largest: u32,
    rotation: [i32; 3],
}

impl From<Pose> for Quantised {
    fn from(Pose { position, rotation }: Pose) -> Self {
        let parts = rotation.to_array();
        let largest = (1..4).fold(0, |best, at| if parts[at].abs() > parts[best].abs() { at } else { best });
        let part = |at: usize| parts[at + usize::from(at >= largest)] * parts[largest].signum();
        Self {
            position: (position * UNITS_A_METRE).round().as_ivec3().to_array(),
            largest: largest as u32,
            rotation: [0, 1, 2].map(|at| ((part(at) / 2_f32.sqrt() + 0.5) * ROTATION_STEPS).round() as i32),
        }
    }
}

#[derive(Debug, Default)]
struct Bits(Vec<bool>);

impl Bits {
    fn put(&mut self, width: u32, value: u32) {
        self.0.extend((0..width).map(|at| value >> at & 1 == 1));
    }

    /// Writes each value in the narrowest of three widths that holds it. A prefix names the width: one bit for the
    /// first, and two for the others.
    fn put_all(&mut self, values: &[u32]) {
        let length = |value: u32| u32::BITS - value.leading_zeros();
        let mut counts = [0; 33];
        for &value in values {
            counts[length(value) as usize] += 1;
        }
        let widest = values.iter().copied().max().map_or(0, length);
        let class = |widths: [u32; 3], length: u32| widths.iter().filter(|width| **width < length).count();
        let cost = |widths: &[u32; 3]| -> u32 {
            let bits = |class: usize| widths[class] + 1 + u32::from(class > 0);
            (0..=widest).map(|length| counts[length as usize] * bits(class(*widths, length))).sum()
        };
        let choices =
            (0..=widest).flat_map(|small| (small..=widest).map(move |middle| [small, middle, widest]));
        let widths = choices.min_by_key(cost).unwrap_or_default();
        for width in widths {
            self.put(WIDTH_BITS, width);
        }
        for &value in values {
            let class = class(widths, length(value));
            self.put(1 + u32::from(class > 0), [0, 1, 3][class]);
            self.put(widths[class], value);
        }
    }
}

fn deltas(from: [i32; 3], to: [i32; 3]) -> [u32; 3] {
    [0, 1, 2].map(|at| to[at] - from[at]).map(|delta| ((delta << 1) ^ (delta >> 31)) as u32)
}

/// The bits of `snapshot`, for a receiver that has `base`.
pub(super) fn encode(base: &[Quantised], snapshot: &[Quantised]) -> Vec<bool> {
    let changed: Vec<_> = (0..base.len()).filter(|at| base[*at] != snapshot[*at]).collect();
    // The objects that have changed are coded as the gaps between them, or as a bit for each if that is shorter.
    let mut bits = Bits(vec![true]);
    bits.put(COUNT_BITS, changed.len() as u32);
    let gaps = changed.iter().scan(0, |next, at| Some((at - std::mem::replace(next, at + 1)) as u32));
    bits.put_all(&gaps.collect::<Vec<_>>());
    if bits.0.len() > base.len() {
        bits.0 = [false].into_iter().chain(base.iter().zip(snapshot).map(|(old, new)| old != new)).collect();
    }
    let mut shifts = Vec::new();
    let mut turns = Vec::new();
    for (old, new) in changed.into_iter().map(|at| (base[at], snapshot[at])) {
        let has_shifted = old.position != new.position;
        let has_turned = (old.largest, old.rotation) != (new.largest, new.rotation);
        bits.0.extend([has_shifted, has_turned]);
        bits.0.extend(has_turned.then_some(old.largest != new.largest));
        shifts.extend(deltas(old.position, new.position).into_iter().filter(|_| has_shifted));
        if old.largest != new.largest {
            bits.put(2, new.largest);
            for part in new.rotation {
                bits.put(9, part as u32);
            }
        } else if has_turned {
            turns.extend(deltas(old.rotation, new.rotation));
        }
    }
    bits.put_all(&shifts);
    bits.put_all(&turns);
    bits.0
}

#[cfg(test)]
mod tests {
    use fogline_sdk::{Quat, Vec3};

    use super::*;

    struct Reader(std::vec::IntoIter<bool>);

    impl Reader {
        fn take(&mut self, width: u32) -> u32 {
            (0..width).map(|at| u32::from(self.0.next().unwrap()) << at).sum()
        }

        fn take_all(&mut self, count: usize) -> Vec<u32> {
            let widths = [(); 3].map(|()| self.take(WIDTH_BITS));
            let value = |_| {
                let class = if self.take(1) == 0 { 0 } else { 1 + self.take(1) };
                self.take(widths[class as usize])
            };
            (0..count).map(value).collect()
        }
    }

    fn decode(base: &[Quantised], bits: Vec<bool>) -> Vec<Quantised> {
        let mut reader = Reader(bits.into_iter());
        let mut all = base.to_vec();
        let changed: Vec<usize> = if reader.take(1) == 1 {
            let count = reader.take(COUNT_BITS);
            let mut next = 0;
            let index = |gap: u32| {
                next += gap as usize + 1;
                next - 1
            };
            reader.take_all(count as usize).into_iter().map(index).collect()
        } else {
            (0..base.len()).filter(|_| reader.take(1) == 1).collect()
        };
        let mut fields = [Vec::new(), Vec::new()];
        for at in changed {
            fields[0].extend((reader.take(1) == 1).then_some(at));
            if reader.take(1) == 0 {
            } else if reader.take(1) == 1 {
                all[at].largest = reader.take(2);
                all[at].rotation = [(); 3].map(|()| reader.take(9) as i32);
            } else {
                fields[1].push(at);
            }
        }
        for (field, objects) in fields.iter().enumerate() {
            for (at, delta) in reader.take_all(3 * objects.len()).into_iter().enumerate() {
                let object = &mut all[objects[at / 3]];
                [&mut object.position, &mut object.rotation][field][at % 3] +=
                    (delta >> 1) as i32 ^ -((delta & 1) as i32);
            }
        }
        assert_eq!(reader.0.len(), 0);
        all
    }

    #[test]
    fn a_snapshot_is_read_back_whole_from_fewer_bits_than_fiedler_took() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut vector = || Vec3::new(random.f32(), random.f32(), random.f32()) - 0.5;
        let poses: Vec<_> =
            (0..901).map(|_| Pose::new(vector() * 30.0, Quat::from_scaled_axis(vector() * 6.0))).collect();
        let base: Vec<Quantised> = poses.iter().map(|pose| (*pose).into()).collect();
        for every in [1, 3, 50] {
            let mut snapshot = base.clone();
            for (new, old) in snapshot.iter_mut().zip(&poses).step_by(every) {
                *new = Pose::new(
                    old.position + vector() * 0.3,
                    Quat::from_scaled_axis(vector() * 0.3) * old.rotation,
                )
                .into();
            }
            let bits = encode(&base, &snapshot);
            assert!(bits.len() < 150 + 60 * 901 / every, "{} bits for one in {every}", bits.len());
            assert_eq!(decode(&base, bits), snapshot);
        }
        assert_eq!(encode(&base, &base).len(), 63);
    }
}
