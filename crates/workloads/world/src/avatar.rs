//! An avatar's body, its inputs, and the step that a partition and a predicting player both take.

use std::{f32::consts::TAU, sync::Arc};

use fogline_physics::{Blueprint, Body, CharacterInput, CharacterState, Ground, Shape};
use fogline_protocol::{
    Malformed, ObjectId,
    world::{self, Inputs, Rules},
};
use fogline_simulation::Refused;
use glam::{IVec2, Quat, Vec2, Vec3};

const FULL_SPEED: i32 = 127;
const YAW_STEPS: i32 = 4_096;
/// The most inputs in one packet.
pub(crate) const MAX_INPUTS: usize = 8;

/// What a player is telling its avatar to do.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Controls {
    /// The walk along X and Z, as a share of the world's walking speed. A vector longer than 1 is shortened.
    pub walk: Vec2,
    /// The turn about Y, in radians. At 0 the avatar faces +Z.
    pub yaw: f32,
    /// The avatar jumps if it is on the ground. A press that is shorter than a tick still counts.
    pub jump: bool,
}

impl Controls {
    /// Walking along X and Z, at a share of the world's walking speed.
    pub fn walking(x: f32, z: f32) -> Self {
        Self { walk: Vec2::new(x, z), ..Self::default() }
    }

    fogline_protocol::setters! { yaw: f32, jump: bool }
}

/// Controls for one tick, as they are sent.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Input {
    walk: IVec2,
    yaw: i32,
    pub(crate) jump: bool,
}

impl Input {
    pub(crate) fn new(Controls { walk, yaw, jump }: Controls) -> Self {
        let walk = walk / walk.abs().max_element().max(1.0);
        let walk = (walk.clamp_length_max(1.0) * FULL_SPEED as f32).as_ivec2();
        Self { walk, yaw: (yaw.rem_euclid(TAU) / TAU * YAW_STEPS as f32).round() as i32 % YAW_STEPS, jump }
    }

    pub(crate) fn facing(rotation: Quat) -> Self {
        Self::new(Controls::default().yaw(2.0 * rotation.y.atan2(rotation.w)))
    }

    pub(crate) fn rotation(self) -> Quat {
        Quat::from_rotation_y(self.yaw as f32 / YAW_STEPS as f32 * TAU)
    }

    pub(crate) fn halted(self) -> Self {
        Self { yaw: self.yaw, ..Self::default() }
    }
}

/// Encodes the inputs of consecutive ticks, of which the last is `tick`.
pub(crate) fn put_inputs(avatar: ObjectId, tick: u64, inputs: impl IntoIterator<Item = Input>) -> Inputs {
    let numbers =
        inputs.into_iter().flat_map(|input| [input.walk.x, input.walk.y, input.yaw, input.jump.into()]);
    Inputs { avatar: avatar.to_bits(), tick, numbers: numbers.collect() }
}

/// Decodes and checks the inputs, and pairs each with its tick. The error is sent to the player.
pub(crate) fn inputs(all: &Inputs) -> Result<Vec<(u64, Input)>, &'static str> {
    let (each, rest) = all.numbers.as_chunks::<4>();
    if each.len() > MAX_INPUTS || each.len() as u64 > all.tick || !rest.is_empty() {
        return Err("the inputs are malformed, or too many");
    }
    let read = |(back, &[x, z, yaw, jump]): (usize, &[i32; 4])| {
        let walk = IVec2::new(x, z);
        if walk.as_dvec2().length() > f64::from(FULL_SPEED) + 0.01 {
            return Err("an input walks faster than the world allows");
        }
        Ok((all.tick - back as u64, Input { walk, yaw: yaw.rem_euclid(YAW_STEPS), jump: jump != 0 }))
    };
    each.iter().rev().enumerate().rev().map(read).collect()
}

pub(crate) fn put_character_state(character_state: CharacterState) -> world::CharacterState {
    world::CharacterState {
        numbers: [character_state.position.to_array(), character_state.external_velocity.to_array()].concat(),
        is_grounded: character_state.is_grounded,
    }
}

pub(crate) fn character_state(
    character_state: Option<&world::CharacterState>,
) -> Result<CharacterState, Malformed> {
    let valid = character_state
        .filter(|state| state.numbers.len() == 6 && state.numbers.iter().all(|number| number.abs() <= 2e6));
    let world::CharacterState { numbers, is_grounded } =
        valid.ok_or_else(|| Malformed::new("a stance is out of range"))?;
    Ok(CharacterState {
        position: Vec3::from_slice(numbers),
        external_velocity: Vec3::from_slice(&numbers[3..]),
        is_grounded: *is_grounded,
    })
}

pub(crate) fn body(rules: &Rules, centre: Vec3, tag: u64) -> Result<Arc<Blueprint>, Refused> {
    let shape = Shape::capsule(rules.avatar_height_m / 2.0 - rules.avatar_radius_m, rules.avatar_radius_m);
    Blueprint::new(Body::kinematic(shape).at(centre).mass(rules.avatar_mass_kg).tag(tag)).map(Arc::new)
}

/// The centre of an avatar that is put down with its feet just above `feet`.
pub(crate) fn centre(rules: &Rules, feet: Vec3) -> Vec3 {
    feet + Vec3::Y * (rules.avatar_height_m / 2.0 + 0.05)
}

/// The point from which an avatar's shots start.
pub(crate) fn eye(rules: &Rules, centre: Vec3) -> Vec3 {
    centre + Vec3::Y * (rules.avatar_height_m / 2.0 - rules.avatar_radius_m)
}

pub(crate) fn step(
    ground: &mut Ground,
    rules: &Rules,
    character_state: CharacterState,
    input: Input,
) -> CharacterState {
    let character_input = CharacterInput {
        radius: rules.avatar_radius_m,
        height: rules.avatar_height_m,
        walk: input.walk.as_vec2() * (rules.walk_speed / FULL_SPEED as f32),
        jump: if input.jump { rules.jump_speed } else { 0.0 },
        gravity: rules.gravity,
        seconds: 1.0 / rules.tick_hz as f32,
    };
    let character_state = ground.step(character_state, character_input);
    CharacterState {
        position: character_state.position.clamp(Vec3::splat(-1e6), Vec3::splat(1e6)),
        ..character_state
    }
}
