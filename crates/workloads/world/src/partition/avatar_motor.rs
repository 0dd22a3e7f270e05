//! An avatar on its authority. It takes one input for each tick, whatever its player sends, so no player can outrun another.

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

/// An input stands in for those that are missing after it for this long. Then the avatar stops.
const INPUT_HOLD_SECONDS: f64 = 0.25;
/// How far ahead of the world's clock an input may be, beyond the local lag.
const MAX_AHEAD_SECONDS: f64 = 1.0;

/// The ticks by which a player may be ahead.
pub(super) fn max_ticks_ahead(rules: &Rules) -> f64 {
    (MAX_AHEAD_SECONDS + f64::from(rules.local_lag_ms) / 1e3) * f64::from(rules.tick_hz)
}

#[derive(Debug)]
pub(super) struct AvatarMotor {
    pub(super) character_state: CharacterState,
    /// The newest that has been applied, with its tick.
    last: (u64, Input),
    waiting: BTreeMap<u64, Input>,
    /// The newest that has come, and the seconds by which it was early.
    heard: (u64, f64),
}

impl AvatarMotor {
    /// For one that is taken over where it was last known to be.
    pub(super) fn new(motion: &Motion) -> Self {
        let character_state = CharacterState {
            position: motion.pose.position,
            external_velocity: Vec3::Y * motion.linear_velocity.y,
            is_grounded: false,
        };
        Self {
            character_state,
            last: (0, Input::facing(motion.pose.rotation)),
            waiting: BTreeMap::new(),
            heard: (0, 0.0),
        }
    }

    /// For one that has been handed over, as it was at the thing's tick.
    pub(super) fn resume(entity: &Entity) -> Option<Self> {
        let AvatarCheckpoint { character_state, last, waiting } = entity.avatar_checkpoint.as_ref()?;
        let read = |inputs| avatar::inputs(inputs).unwrap_or_default();
        let mut motor = Self {
            character_state: avatar::character_state(character_state.as_ref()).ok()?,
            ..Self::new(&entity.motion)
        };
        motor.last = last.iter().flat_map(read).next().unwrap_or(motor.last);
        motor.waiting = waiting.iter().flat_map(read).collect();
        Some(motor)
    }

    pub(super) fn avatar_checkpoint(&self, id: ObjectId) -> AvatarCheckpoint {
        let put = |(&tick, &input)| avatar::put_inputs(id, tick, [input]);
        AvatarCheckpoint {
            character_state: Some(avatar::put_character_state(self.character_state)),
            last: Some(put((&self.last.0, &self.last.1))),
            waiting: self.waiting.iter().map(put).collect(),
        }
    }

    pub(super) fn own(&self) -> Own {
        let early_us = (self.heard.1 * 1e6) as i32;
        Own {
            character_state: Some(avatar::put_character_state(self.character_state)),
            input: self.last.0,
            heard: self.heard.0,
            early_us,
        }
    }

    /// Takes all of `inputs`, which came at the time `clock`, or none. What has been said for a tick cannot be changed.
    pub(super) fn take(&mut self, inputs: &Inputs, clock: f64, rules: &Rules) -> Result<(), &'static str> {
        let each = avatar::inputs(inputs)?;
        if inputs.tick as f64 > clock + max_ticks_ahead(rules) {
            return Err("the inputs run ahead of the world's clock");
        } else if inputs.tick > self.heard.0 {
            self.heard = (inputs.tick, (inputs.tick as f64 - clock) / f64::from(rules.tick_hz));
        }
        let oldest = (clock - max_ticks_ahead(rules)).max(self.last.0 as f64);
        each.into_iter()
            .filter(|(tick, _)| *tick as f64 > oldest)
            .for_each(|(tick, input)| _ = self.waiting.entry(tick).or_insert(input));
        Ok(())
    }

    /// Of those that have come late, only a jump and the newest count.
    pub(super) fn step(&mut self, ground: &mut Ground, rules: &Rules, tick: u64) -> Motion {
        let mut jump = false;
        while let Some(due) = self.waiting.first_entry().filter(|first| *first.key() <= tick) {
            self.last = due.remove_entry();
            jump |= self.last.1.jump;
        }
        let is_stale =
            tick.saturating_sub(self.last.0) as f64 > INPUT_HOLD_SECONDS * f64::from(rules.tick_hz);
        let mut input = if is_stale { self.last.1.halted() } else { self.last.1 };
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
            push::What::Blast(it) => {
                *external_velocity += radial_impulse_at(vector(it.centre), it.radius, it.impulse, *position)
                    .unwrap_or_default()
                    / mass
            }
            push::What::Velocity(velocity) => *external_velocity = vector(Some(velocity)),
            push::What::Teleport(to) => (*position, *is_grounded) = (vector(Some(to)), false),
        }
        *external_velocity = external_velocity.clamp_length_max(1e3);
    }
}
