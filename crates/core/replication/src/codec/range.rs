//! A binary range coder with adaptive probabilities.
//!
//! Writing and reading are one trait, so that the layout is written down once.

/// The probability of a 0 is a fixed-point fraction with this many bits.
const PROBABILITY_BITS: u32 = 15;
/// Keeps every probability this far from certainty, so that no bit costs more than ten bits to code.
const MARGIN: i32 = 32;
/// A settled probability moves towards each new bit by one part in two to this power.
const MAX_ADAPTATION_SHIFT: u32 = 7;
/// A byte is shifted out whenever the range falls below this.
const TOP: u32 = 1 << 24;

/// The estimated probability that one kind of bit is 0, and how many such bits have been seen.
#[derive(Debug, Clone, Copy)]
pub(super) struct Probability {
    zero: u16,
    seen: u8,
}

impl Probability {
    pub(super) const EVEN: Self = Self { zero: 1 << (PROBABILITY_BITS - 1), seen: 0 };

    fn split(self, range: u32) -> u32 {
        (range >> PROBABILITY_BITS) * u32::from(self.zero)
    }

    fn update(&mut self, bit: bool) {
        let target = if bit { MARGIN } else { (1 << PROBABILITY_BITS) - MARGIN };
        let shift = (u32::from(self.seen) + 3).ilog2().min(MAX_ADAPTATION_SHIFT);
        self.zero = (i32::from(self.zero) + ((target - i32::from(self.zero)) >> shift)) as u16;
        self.seen = self.seen.saturating_add(1);
    }
}

/// An encoder writes the value that each call is given, and a decoder ignores it and reads one. Both return the value
/// that is on the wire.
pub(super) trait Coder {
    fn range(&self) -> u32;
    /// Codes one bit. A 0 takes the part of the range below `split`.
    fn code_bit(&mut self, split: u32, bit: bool) -> bool;

    fn bit(&mut self, probability: &mut Probability, bit: bool) -> bool {
        let bit = self.code_bit(probability.split(self.range()), bit);
        probability.update(bit);
        bit
    }

    /// Codes the low `width` bits of `value`, highest first, with 0 and 1 equally likely.
    fn raw_bits(&mut self, width: u32, value: u64) -> u64 {
        (0..width)
            .rev()
            .fold(0, |all, at| all << 1 | u64::from(self.code_bit(self.range() >> 1, value >> at & 1 == 1)))
    }

    /// Codes a number's length in bits, in unary up to `N`, and then its bits below the highest.
    fn number<const N: usize>(&mut self, probability: &mut [Probability; N], value: u64) -> u64 {
        let wanted = u64::BITS - value.leading_zeros();
        let mut length = 0;
        while length < N as u32 && self.bit(&mut probability[length as usize], wanted > length) {
            length += 1;
        }
        if length == N as u32 {
            length = (length + self.raw_bits(6, wanted.wrapping_sub(length).into()) as u32).min(63);
        }
        length.checked_sub(1).map_or(0, |rest| 1 << rest | self.raw_bits(rest, value))
    }

    /// Codes a number's magnitude, and then its sign unless it is zero.
    fn signed<const N: usize>(
        &mut self,
        probability: &mut [Probability; N],
        sign: &mut Probability,
        value: i64,
    ) -> i64 {
        let size = self.number(probability, value.unsigned_abs()) as i64;
        if size != 0 && self.bit(sign, value < 0) { -size } else { size }
    }
}

#[derive(Debug)]
pub(super) struct RangeEncoder {
    low: u32,
    range: u32,
    bytes: Vec<u8>,
}

impl RangeEncoder {
    pub(super) fn new() -> Self {
        Self { low: 0, range: u32::MAX, bytes: Vec::new() }
    }

    /// The length in bytes that the output would have if it were finished now.
    pub(super) fn len(&self) -> usize {
        self.bytes.len() + 1
    }

    fn add_with_carry(&mut self, by: u32) {
        let mut carries;
        (self.low, carries) = self.low.overflowing_add(by);
        let mut earlier = self.bytes.iter_mut().rev();
        while carries && let Some(byte) = earlier.next() {
            (*byte, carries) = byte.overflowing_add(1);
        }
    }

    /// Ends the output. One more byte is enough, since the decoder reads zeros past the end.
    pub(super) fn finish(mut self) -> Vec<u8> {
        self.add_with_carry(TOP - 1);
        self.bytes.push((self.low >> 24) as u8);
        self.bytes
    }
}

impl Coder for RangeEncoder {
    fn range(&self) -> u32 {
        self.range
    }

    fn code_bit(&mut self, split: u32, bit: bool) -> bool {
        self.add_with_carry(if bit { split } else { 0 });
        self.range = if bit { self.range - split } else { split };
        while self.range < TOP {
            self.bytes.push((self.low >> 24) as u8);
            self.low <<= 8;
            self.range <<= 8;
        }
        bit
    }
}

#[derive(Debug)]
pub(super) struct RangeDecoder<'a> {
    code: u32,
    range: u32,
    bytes: &'a [u8],
    taken: usize,
}

impl<'a> RangeDecoder<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        let mut reader = Self { code: 0, range: u32::MAX, bytes, taken: 0 };
        for _ in 0..4 {
            reader.take();
        }
        reader
    }

    fn take(&mut self) {
        self.code = self.code << 8 | u32::from(self.bytes.get(self.taken).copied().unwrap_or(0));
        self.taken += 1;
    }

    /// How many bytes an encoder would have written for the bits that have been read so far.
    pub(super) fn len(&self) -> usize {
        self.taken - 3
    }
}

impl Coder for RangeDecoder<'_> {
    fn range(&self) -> u32 {
        self.range
    }

    fn code_bit(&mut self, split: u32, _: bool) -> bool {
        let bit = self.code >= split;
        self.code -= if bit { split } else { 0 };
        self.range = if bit { self.range - split } else { split };
        while self.range < TOP {
            self.take();
            self.range <<= 8;
        }
        bit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(coder: &mut impl Coder, values: &[i64]) -> Vec<i64> {
        let mut probability = [Probability::EVEN; 8];
        let mut sign = Probability::EVEN;
        values.iter().map(|value| coder.signed(&mut probability, &mut sign, *value)).collect()
    }

    fn written(values: &[i64]) -> Vec<u8> {
        let mut writer = RangeEncoder::new();
        code(&mut writer, values);
        writer.finish()
    }

    #[test]
    fn numbers_of_every_size_come_back_from_exactly_the_bytes_written() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 0..300 {
            let values: Vec<_> =
                (0..count).map(|_| random.i64(i64::MIN + 1..) >> random.u32(0..64)).collect();
            let bytes = written(&values);
            let mut reader = RangeDecoder::new(&bytes);
            assert_eq!((code(&mut reader, &vec![0; count]), reader.len()), (values, bytes.len()));
        }
    }

    #[test]
    fn a_skewed_source_costs_little_more_than_its_entropy() {
        let mut random = fastrand::Rng::with_seed(1);
        let values: Vec<_> = (0..80_000).map(|_| i64::from(random.u8(..10) == 0)).collect();
        let bits_each = written(&values).len() as f32 / 10_000.0;
        assert!((0.46..0.49).contains(&bits_each), "{bits_each}, against 0.469");
    }
}
