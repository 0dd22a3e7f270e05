//! What one slot of the client's cache draws, and its bytes. `docs/protocol.md` gives the layout.

use std::f32::consts::SQRT_2;

use bytes::{Buf, BufMut};
use fogline_protocol::{Motion, Pose};
use glam::{IVec3, Quat, Vec3, Vec4};
use prost::encoding::{decode_varint, encode_varint};

const STEPS_PER_METRE: f32 = 512.0;
/// The steps in one metre a second, and in one radian a second.
const STEPS_PER_SPEED: f32 = 64.0;
const HALF_TURN_STEPS: f32 = 16_383.0;
/// A client extrapolates a motion for this long, which hides a lost instruction. Then the object stands still.
const MAX_EXTRAPOLATION_MS: u64 = 400;
/// The largest size of an encoded instruction.
pub(crate) const MAX_BYTES: usize = 64;

/// What one slot draws: a style and a quantised motion. With a style of 0, the slot draws nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Instruction {
    pub(crate) style: u32,
    position: IVec3,
    /// The quaternion's three smallest elements. The top bits of the first two say which element is left out.
    rotation: [u16; 3],
    velocities: [IVec3; 2],
}

/// The pose at which a client shows an object, `age_ms` after its instruction was built.
pub(crate) fn extrapolate(motion: &Motion, age_ms: u64) -> Pose {
    motion.after(age_ms.min(MAX_EXTRAPOLATION_MS) as f32 / 1e3).pose
}

fn put_vector(bytes: &mut Vec<u8>, vector: IVec3) {
    for element in vector.to_array() {
        encode_varint(((element << 1) ^ (element >> 31)) as u32 as u64, bytes);
    }
}

fn take_number(bytes: &mut &[u8]) -> Option<u32> {
    decode_varint(bytes).ok()?.try_into().ok()
}

fn take_vector(bytes: &mut &[u8]) -> Option<IVec3> {
    let mut element = || take_number(bytes).map(|folded| (folded >> 1) as i32 ^ -((folded & 1) as i32));
    Some(IVec3::new(element()?, element()?, element()?))
}

impl Instruction {
    pub(crate) fn new(style: u32, Motion { pose, linear_velocity, angular_velocity }: &Motion) -> Self {
        let elements = Vec4::from(pose.rotation);
        let largest = elements.abs().max_position();
        let elements = elements * elements[largest].signum() * SQRT_2;
        let rotation = [0, 1, 2].map(|at| {
            let steps = ((elements[at + usize::from(at >= largest)].clamp(-1.0, 1.0) + 1.0)
                * HALF_TURN_STEPS)
                .round();
            steps as u16 | (largest as u16 >> at & 1) << 15
        });
        let steps = |vector: Vec3, steps: f32| (vector * steps).round().as_ivec3();
        let velocities =
            [linear_velocity, angular_velocity].map(|velocity| steps(*velocity, STEPS_PER_SPEED));
        Self { style, position: steps(pose.position, STEPS_PER_METRE), rotation, velocities }
    }

    pub(crate) fn is_moving(&self) -> bool {
        self.velocities != [IVec3::ZERO; 2]
    }

    pub(crate) fn motion(&self) -> Motion {
        let largest = usize::from(self.rotation[0] >> 15 | self.rotation[1] >> 15 << 1);
        let small = Vec3::from(
            self.rotation.map(|steps| (f32::from(steps & 0x7fff) / HALF_TURN_STEPS - 1.0) / SQRT_2),
        );
        let mut elements = small.extend((1.0 - small.length_squared()).max(0.0).sqrt()).to_array();
        elements[largest..].rotate_right(1);
        let [linear_velocity, angular_velocity] =
            self.velocities.map(|steps| steps.as_vec3() / STEPS_PER_SPEED);
        let pose = Pose::new(self.position.as_vec3() / STEPS_PER_METRE, Quat::from_array(elements));
        Motion { pose, linear_velocity, angular_velocity }
    }

    pub(crate) fn put(&self, slot: usize, bytes: &mut Vec<u8>) {
        encode_varint(slot as u64, bytes);
        encode_varint(u64::from(self.style) << 1 | u64::from(self.is_moving()), bytes);
        if self.style != 0 {
            put_vector(bytes, self.position);
            for steps in self.rotation {
                bytes.put_u16_le(steps);
            }
        }
        if self.is_moving() {
            for velocity in self.velocities {
                put_vector(bytes, velocity);
            }
        }
    }

    /// Decodes one instruction and its slot from the front of `bytes`.
    pub(crate) fn take(bytes: &mut &[u8]) -> Option<(usize, Self)> {
        let slot = take_number(bytes)?;
        let head = take_number(bytes)?;
        let mut instruction = Self { style: head >> 1, ..Self::default() };
        if instruction.style != 0 {
            instruction.position = take_vector(bytes)?;
            let mut element = || bytes.try_get_u16_le().ok();
            instruction.rotation = [element()?, element()?, element()?];
        }
        if head & 1 == 1 {
            instruction.velocities = [take_vector(bytes)?, take_vector(bytes)?];
        }
        Some((slot as usize, instruction))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_motion_comes_back_within_a_step_and_no_turn_comes_back_exactly() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut vector = |size: f32| Vec3::from([(); 3].map(|()| (2.0 * random.f32() - 1.0) * size));
        for size in [1.0, 1e3].repeat(500) {
            let pose = Pose::new(vector(size), Quat::from_scaled_axis(vector(4.0)));
            let motion = Motion { pose, linear_velocity: vector(size), angular_velocity: vector(size) };
            let mut bytes = Vec::new();
            Instruction::new(u32::MAX >> 1, &motion).put(20_000, &mut bytes);
            let (slot, taken) = Instruction::take(&mut &bytes[..]).unwrap();
            assert!(bytes.len() <= MAX_BYTES && (slot, taken.style) == (20_000, u32::MAX >> 1));
            let back = taken.motion();
            assert!(back.pose.position.distance(pose.position) < 0.002);
            assert!((back.pose.rotation * Vec3::ONE).distance(pose.rotation * Vec3::ONE) < 5e-4);
            assert!(back.angular_velocity.distance(motion.angular_velocity) < 0.014);
            assert_eq!(Instruction::take(&mut &bytes[..bytes.len() - 1]), None);
        }
        assert_eq!(Instruction::new(1, &Motion::default()).motion(), Motion::default());
    }
}
