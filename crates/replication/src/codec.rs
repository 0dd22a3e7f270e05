//! The bit layout of samples. Each datagram can be read without any other.

use std::io;

use bitstream_io::{BigEndian, BitRead, BitReader, BitWrite, BitWriter};
use fogline_protocol::{Malformed, Motion, Pose, Seq, lease::State, limits::MAX_INDICES};
use glam::{I64Vec3, Quat, Vec3};

const STEPS_PER_METRE: f64 = 1024.0;
/// For metres and radians a second alike.
const STEPS_PER_SPEED: f64 = 128.0;
const MAX_STEPS: i64 = 1 << 40;
const ROTATION_BITS: u32 = 11;
/// Even, so that zero is one of the values.
const ROTATION_STEPS: f32 = ((1 << ROTATION_BITS) - 2) as f32;
const WIDTH_BITS: u32 = 6;
/// No sample is longer.
pub(crate) const MAX_SAMPLE_BYTES: usize = 80;

/// One object's state at a tick.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub index: u32,
    /// The low bits of the object's generation.
    pub generation: u8,
    pub motion: Motion,
    /// The last command that touched it, or 0 when the viewer already knows.
    pub touched: Seq,
    /// The last command that made it jump, or 0 when the viewer already knows.
    pub jumped: Seq,
}

fn quantise(vector: Vec3, steps: f64) -> I64Vec3 {
    let limit = I64Vec3::splat(MAX_STEPS);
    (vector.as_dvec3() * steps).round().as_i64vec3().clamp(-limit, limit)
}

fn restore(vector: I64Vec3, steps: f64) -> Vec3 {
    (vector.as_dvec3() / steps).as_vec3()
}

/// "Smallest three": a unit quaternion's largest part follows from the others.
fn quantise_rotation(rotation: Quat) -> (u8, [u16; 3]) {
    let parts = rotation.to_array();
    let largest = (0..4).max_by(|&a, &b| parts[a].abs().total_cmp(&parts[b].abs())).unwrap_or(3);
    let scale = parts[largest].signum() * std::f32::consts::FRAC_1_SQRT_2;
    let step = |n: usize| ((parts[(largest + n) % 4] * scale + 0.5).clamp(0.0, 1.0) * ROTATION_STEPS).round();
    (largest as u8, [1, 2, 3].map(|n| step(n) as u16))
}

fn restore_rotation(largest: u8, steps: [u16; 3]) -> Quat {
    let small = steps.map(|step| (f32::from(step) / ROTATION_STEPS - 0.5) * std::f32::consts::SQRT_2);
    let big = (1.0 - Vec3::from(small).length_squared()).max(0.0).sqrt();
    let mut parts = [big, small[0], small[1], small[2]];
    parts.rotate_right(largest.into());
    Quat::from_array(parts).normalize()
}

fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

/// Packs samples into one datagram.
pub(crate) struct Packer {
    bits: BitWriter<Vec<u8>, BigEndian>,
    written: u32,
    applied: Seq,
    index: i64,
    position: I64Vec3,
}

impl Packer {
    pub(crate) fn new(applied: Seq) -> Self {
        Self { bits: BitWriter::new(Vec::new()), written: 0, applied, index: 0, position: I64Vec3::ZERO }
    }

    pub(crate) fn len(&self) -> usize {
        self.written.div_ceil(8) as usize
    }

    fn put(&mut self, width: u32, value: u64) {
        self.bits.write_var(width, value).expect("the value fits its width, and a Vec takes any write");
        self.written += width;
    }

    /// Numbers that share one width, which goes first.
    fn put_sized<const N: usize>(&mut self, values: [u64; N]) {
        let largest = values.iter().fold(0, |all, value| all | value);
        let width = (u64::BITS - largest.leading_zeros()).min(63);
        self.put(WIDTH_BITS, width.into());
        values.into_iter().for_each(|value| self.put(width, value.min(u64::MAX >> 1)));
    }

    fn put_vector(&mut self, vector: I64Vec3) {
        self.put_sized(vector.to_array().map(zigzag));
    }

    fn put_mark(&mut self, mark: Seq) {
        self.put(1, (mark.0 > 0).into());
        if mark.0 > 0 {
            self.put_sized([self.applied.0.saturating_sub(mark.0)]);
        }
    }

    /// Appends `sample`, and returns its motion as the viewer will read it.
    pub(crate) fn push(&mut self, sample: &Sample) -> Motion {
        let follows = i64::from(sample.index) == self.index + 1;
        self.put(1, follows.into());
        if !follows {
            self.put_sized([zigzag(i64::from(sample.index) - self.index)]);
        }
        self.index = sample.index.into();
        self.put(1, (sample.generation > 0).into());
        if sample.generation > 0 {
            self.put(8, sample.generation.into());
        }
        self.put_mark(sample.touched);
        self.put_mark(sample.jumped);

        let Motion { pose, linear_velocity, angular_velocity } = sample.motion;
        self.put(1, sample.motion.is_at_rest().into());
        if sample.motion.is_at_rest() {
            // Sent once and then never again, so it can afford to be exact.
            for part in pose.position.to_array().into_iter().chain(pose.rotation.to_array()) {
                self.put(32, part.to_bits().into());
            }
            return sample.motion;
        }
        let position = quantise(pose.position, STEPS_PER_METRE);
        self.put_vector(position - self.position);
        self.position = position;
        let (largest, steps) = quantise_rotation(pose.rotation);
        self.put(2, largest.into());
        steps.into_iter().for_each(|step| self.put(ROTATION_BITS, step.into()));
        let [linear, angular] = [linear_velocity, angular_velocity].map(|v| quantise(v, STEPS_PER_SPEED));
        self.put_vector(linear);
        self.put_vector(angular);
        Motion {
            pose: Pose::new(restore(position, STEPS_PER_METRE), restore_rotation(largest, steps)),
            linear_velocity: restore(linear, STEPS_PER_SPEED),
            angular_velocity: restore(angular, STEPS_PER_SPEED),
        }
        .awake()
    }

    pub(crate) fn finish(mut self) -> Vec<u8> {
        self.put(self.written.next_multiple_of(8) - self.written, 0);
        self.bits.into_writer()
    }
}

struct Unpacker<'a> {
    bits: BitReader<&'a [u8], BigEndian>,
    applied: Seq,
    index: i64,
    position: I64Vec3,
}

impl Unpacker<'_> {
    fn sized<const N: usize>(&mut self) -> io::Result<[u64; N]> {
        let width = self.bits.read_var(WIDTH_BITS)?;
        let mut values = [0; N];
        for value in &mut values {
            *value = self.bits.read_var(width)?;
        }
        Ok(values)
    }

    fn vector(&mut self) -> io::Result<I64Vec3> {
        Ok(self.sized::<3>()?.map(unzigzag).into())
    }

    fn mark(&mut self) -> io::Result<Seq> {
        Ok(Seq(if self.bits.read_bit()? { self.applied.0.saturating_sub(self.sized::<1>()?[0]) } else { 0 }))
    }

    fn motion(&mut self) -> io::Result<Motion> {
        if self.bits.read_bit()? {
            let mut parts = [0.0; 7];
            for part in &mut parts {
                *part = f32::from_bits(self.bits.read_var(32)?);
            }
            return Ok(Motion::at_rest(Pose::new(Vec3::from_slice(&parts), Quat::from_slice(&parts[3..]))));
        }
        self.position = self.position.saturating_add(self.vector()?);
        let largest = self.bits.read_var(2)?;
        let mut steps = [0; 3];
        for step in &mut steps {
            *step = self.bits.read_var(ROTATION_BITS)?;
        }
        Ok(Motion {
            pose: Pose::new(restore(self.position, STEPS_PER_METRE), restore_rotation(largest, steps)),
            linear_velocity: restore(self.vector()?, STEPS_PER_SPEED),
            angular_velocity: restore(self.vector()?, STEPS_PER_SPEED),
        }
        .awake())
    }

    fn sample(&mut self) -> io::Result<Sample> {
        self.index += if self.bits.read_bit()? { 1 } else { unzigzag(self.sized::<1>()?[0]) };
        if !(0..MAX_INDICES as i64).contains(&self.index) {
            return Err(io::Error::other("an object's index is out of range"));
        }
        let generation = if self.bits.read_bit()? { self.bits.read_var(8)? } else { 0 };
        let (touched, jumped, motion) = (self.mark()?, self.mark()?, self.motion()?);
        if !motion.is_finite() || (motion.pose.rotation.length_squared() - 1.0).abs() > 0.01 {
            return Err(io::Error::other("a pose is not finite, or its rotation is no unit quaternion"));
        }
        Ok(Sample { index: self.index as u32, generation, motion, touched, jumped })
    }
}

/// Reads all of a state's samples, or none.
pub fn decode_samples(state: &State) -> Result<Vec<Sample>, Malformed> {
    let bits = BitReader::new(&state.samples[..]);
    let mut unpacker = Unpacker { bits, applied: Seq(state.applied), index: 0, position: I64Vec3::ZERO };
    let samples: io::Result<_> = (0..state.count).map(|_| unpacker.sample()).collect();
    samples.map_err(|error| Malformed(format!("unreadable state: {error}")))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn vector(limit: f32) -> impl Strategy<Value = Vec3> {
        prop::array::uniform3(-limit..limit).prop_map(Vec3::from)
    }

    prop_compose! {
        fn sample()(
            index in 0..MAX_INDICES as u32, generation: u8, marks in [0..1u64 << 40, 0..2u64], resting: bool,
            position in vector(8e3), turn in vector(4.0), linear in vector(300.0), angular in vector(50.0),
        ) -> Sample {
            let pose = Pose::new(position, Quat::from_scaled_axis(turn));
            let moving = Motion { pose, linear_velocity: linear, angular_velocity: angular };
            let motion = if resting { Motion::at_rest(pose) } else { moving };
            Sample { index, generation, motion, touched: Seq(marks[0]), jumped: Seq(marks[1]) }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn samples_come_back_within_a_millimetre_and_exactly_at_rest(sent in prop::collection::vec(sample(), 0..20)) {
            let mut packer = Packer::new(Seq(1 << 40));
            let promised: Vec<_> = sent.iter().map(|sample| packer.push(sample)).collect();
            let samples = packer.finish().into();
            let state = State { applied: 1 << 40, count: sent.len() as u32, samples, ..State::default() };
            let read = decode_samples(&state).unwrap();
            prop_assert_eq!(read.len(), sent.len());
            for ((sent, read), motion) in sent.iter().zip(read).zip(promised) {
                prop_assert_eq!(read, Sample { motion, ..*sent });
                prop_assert!(motion.pose.position.distance(sent.motion.pose.position) < 1e-3);
                prop_assert!(motion.pose.rotation.angle_between(sent.motion.pose.rotation) < 0.3f32.to_radians());
                prop_assert!(motion.linear_velocity.distance(sent.motion.linear_velocity) < 0.01);
                prop_assert!(!sent.motion.is_at_rest() || motion == sent.motion);
            }
        }

        #[test]
        fn any_bytes_give_finite_samples_or_an_error(bytes: Vec<u8>, count: u8, applied: u64) {
            let state = State { applied, count: u32::from(count % 4), samples: bytes.into(), ..State::default() };
            for sample in decode_samples(&state).unwrap_or_default() {
                prop_assert!(sample.motion.after(10.0).is_finite());
            }
        }
    }

    #[test]
    fn the_longest_sample_fits_its_bound() {
        let far = Vec3::splat(f32::MAX);
        let motion = Motion { pose: Pose::at(far), linear_velocity: far, angular_velocity: far };
        let mut packer = Packer::new(Seq(u64::MAX));
        packer.push(&Sample { index: 399_999, generation: 255, motion, touched: Seq(1), jumped: Seq(1) });
        assert!(packer.len() <= MAX_SAMPLE_BYTES, "{}", packer.len());
    }
}
