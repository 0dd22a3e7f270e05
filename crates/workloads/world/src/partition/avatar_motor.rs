//! Moves an avatar on its authority. It applies one input for each tick, however many the player sends, so that no
//! player can outrun another.

use std::collections::BTreeMap;

use fogline_physics::{CharacterState, Ground, radial_impulse_at};
use fogline_protocol::{
    Motion, ObjectId, Pose,
    physics::vector,
    world::{AvatarCheckpoint, Inputs, Own, Rules, push},
};
use glam::Vec3;

use crate::{
    Entity,
    avatar::{self, Input},
};

/// When inputs are missing, the last one is repeated for this long. Then the avatar stops.
const INPUT_HOLD_SECONDS: f64 = 0.25;
/// How far ahead of the world's clock an input may be, beyond the local lag.
const MAX_AHEAD_SECONDS: f64 = 1.0;

/// How many ticks a player may be ahead of the world's clock.
pub(super) fn max_ticks_ahead(rules: &Rules) -> f64 {
    (MAX_AHEAD_SECONDS + f64::from(rules.local_lag_ms) / 1e3) * f64::from(rules.tick_hz)
}

#[derive(Debug)]
pub(super) struct AvatarMotor {
    pub(super) character_state: CharacterState,
    /// The newest input that has been applied, and its tick.
    last_input: Input,
    last_tick: u64,
    waiting: BTreeMap<u64, Input>,
    /// The tick of the newest input that has arrived, and how early it arrived.
    received_tick: u64,
    early_seconds: f64,
}

impl AvatarMotor {
    /// Starts an avatar that has no checkpoint from its last known motion.
    pub(super) fn new(motion: &Motion) -> Self {
        let character_state = CharacterState {
            position: motion.pose.position,
            external_velocity: Vec3::Y * motion.linear_velocity.y,
            is_grounded: false,
        };
        Self {
            character_state,
            last_input: Input::facing(motion.pose.rotation),
            last_tick: 0,
            waiting: BTreeMap::new(),
            received_tick: 0,
            early_seconds: 0.0,
        }
    }

    /// Restores an avatar from its hand-over checkpoint, as it was at the entity's `tick`.
    pub(super) fn resume(entity: &Entity) -> Option<Self> {
        let AvatarCheckpoint { character_state, last, waiting } = entity.avatar_checkpoint.as_ref()?;
        let read = |inputs| avatar::inputs(inputs).unwrap_or_default();
        let mut motor = Self {
            character_state: avatar::character_state(character_state.as_ref()).ok()?,
            ..Self::new(&entity.motion)
        };
        if let Some((tick, input)) = last.iter().flat_map(read).next() {
            motor.last_tick = tick;
            motor.last_input = input;
        }
        motor.waiting = waiting.iter().flat_map(read).collect();
        Some(motor)
    }

    pub(super) fn avatar_checkpoint(&self, id: ObjectId) -> AvatarCheckpoint {
        let put = |(&tick, &input)| avatar::put_inputs(id, tick, [input]);
        AvatarCheckpoint {
            character_state: Some(avatar::put_character_state(self.character_state)),
            last: Some(put((&self.last_tick, &self.last_input))),
            waiting: self.waiting.iter().map(put).collect(),
        }
    }

    pub(super) fn own(&self) -> Own {
        let early_us = (self.early_seconds * 1e6) as i32;
        Own {
            character_state: Some(avatar::put_character_state(self.character_state)),
            input: self.last_tick,
            heard: self.received_tick,
            early_us,
        }
    }

    /// Queues all of `inputs`, which arrived at the world time `clock`, or none. The first input for a tick is final.
    pub(super) fn take(&mut self, inputs: &Inputs, clock: f64, rules: &Rules) -> Result<(), &'static str> {
        let each = avatar::inputs(inputs)?;
        if inputs.tick as f64 > clock + max_ticks_ahead(rules) {
            return Err("the inputs run ahead of the world's clock");
        } else if inputs.tick > self.received_tick {
            self.received_tick = inputs.tick;
            self.early_seconds = (inputs.tick as f64 - clock) / f64::from(rules.tick_hz);
        }
        let oldest = (clock - max_ticks_ahead(rules)).max(self.last_tick as f64);
        for (tick, input) in each.into_iter().filter(|(tick, _)| *tick as f64 > oldest) {
            self.waiting.entry(tick).or_insert(input);
        }
        Ok(())
    }

    /// Advances the avatar by one tick. Of the inputs that are due, only the newest counts, and any jump among them.
    pub(super) fn step(&mut self, ground: &mut Ground, rules: &Rules, tick: u64) -> Motion {
        let mut jump = false;
        while let Some(due) = self.waiting.first_entry().filter(|first| *first.key() <= tick) {
            (self.last_tick, self.last_input) = due.remove_entry();
            jump |= self.last_input.jump;
        }
        let is_stale =
            tick.saturating_sub(self.last_tick) as f64 > INPUT_HOLD_SECONDS * f64::from(rules.tick_hz);
        let mut input = if is_stale { self.last_input.halted() } else { self.last_input };
        input.jump = jump;
        let from = self.character_state.position;
        self.character_state = avatar::step(ground, rules, self.character_state, input);
        let linear_velocity = (self.character_state.position - from) * rules.tick_hz as f32;
        Motion {
            linear_velocity,
            ..Motion::at_rest(Pose::new(self.character_state.position, input.rotation()))
        }
    }

    pub(super) fn push(&mut self, push: &push::What, mass: f32) {
        let CharacterState { position, external_velocity, is_grounded } = &mut self.character_state;
        match *push {
            push::What::Impulse(push) => *external_velocity += vector(push.impulse) / mass,
            push::What::Blast(blast) => {
                *external_velocity +=
                    radial_impulse_at(vector(blast.centre), blast.radius, blast.impulse, *position)
                        .unwrap_or_default()
                        / mass
            }
            push::What::Velocity(velocity) => *external_velocity = vector(Some(velocity)),
            push::What::Teleport(to) => {
                *position = vector(Some(to));
                *is_grounded = false;
            }
        }
        *external_velocity = external_velocity.clamp_length_max(1e3);
    }
}
