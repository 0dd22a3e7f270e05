//! A player's own avatar, moved at once by its inputs and put right by what the world says.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use fogline_physics::{CharacterState, Ground};
use fogline_protocol::{
    Malformed, Motion, ObjectId, Pose,
    world::{Inputs, Own, Rules},
};
use fogline_replication::ChannelStats;
use glam::Vec3;

use super::{pacing::Pacing, view::MAX_BLEND_M};
use crate::{
    Controls,
    avatar::{self, Input, MAX_INPUTS},
};

/// A prediction that is off by less, in metres or in metres a second, was right.
const TOLERANCE: f32 = 2e-3;
/// What a correction has moved the avatar by is halved on screen in this many seconds.
const HALF_LIFE: f32 = 0.06;
/// Inputs that have not been confirmed, in seconds. Past this, the oldest are forgotten.
const MAX_UNCONFIRMED: usize = 2;

#[derive(Debug)]
pub(super) struct Prediction {
    pub(super) rules: Rules,
    pub(super) avatar: ObjectId,
    pacing: Pacing,
    /// The last tick that the world has spoken of, and the stance then.
    confirmed: Option<(u64, CharacterState)>,
    /// For each later tick in turn: its input, and the stance that it is expected to lead to.
    unconfirmed: VecDeque<(u64, Input, CharacterState)>,
    /// The tick of the last input.
    last: u64,
    /// What corrections have yet to show.
    offset: Vec3,
    /// Since the last input.
    pub(super) has_jumped: bool,
    facing: Input,
    is_stalled: bool,
    pub(super) confirmed_input: u64,
    pub(super) corrections: u64,
}

impl Prediction {
    pub(super) fn new(now: Instant, rules: Rules, avatar: ObjectId) -> Self {
        let (
            confirmed,
            unconfirmed,
            last,
            offset,
            has_jumped,
            facing,
            is_stalled,
            confirmed_input,
            corrections,
        ) = Default::default();
        Self {
            rules,
            avatar,
            pacing: Pacing::new(now),
            confirmed,
            unconfirmed,
            last,
            offset,
            has_jumped,
            facing,
            is_stalled,
            confirmed_input,
            corrections,
        }
    }

    pub(super) fn clock(&self) -> f64 {
        self.pacing.clock
    }

    pub(super) fn next_input(&self) -> u64 {
        self.last + 1
    }

    /// `None` in a world of local lag, and until the world has said where the avatar is.
    pub(super) fn shown(&self) -> Option<Motion> {
        let (_, confirmed) = self.confirmed.filter(|_| self.rules.local_lag_ms == 0)?;
        let mut stances = self
            .unconfirmed
            .iter()
            .rev()
            .map(|(.., character_state)| character_state.position)
            .chain([confirmed.position; 2]);
        let (to, from) = (stances.next()?, stances.next()?);
        let position =
            from.lerp(to, (self.pacing.clock - self.last as f64).clamp(0.0, 1.0) as f32) + self.offset;
        let linear_velocity = (to - from) * self.rules.tick_hz as f32;
        Some(Motion { linear_velocity, ..Motion::at_rest(Pose::new(position, self.facing.rotation())) })
    }

    /// Takes the world's word for the avatar at `tick`. If that is not what was predicted, the later inputs are played again.
    pub(super) fn reconcile(&mut self, tick: u64, own: &Own, ground: &mut Ground) -> Result<(), Malformed> {
        let (real, was) = (avatar::character_state(own.character_state.as_ref())?, self.shown());
        self.pacing.on_input_acknowledged(own.heard, f64::from(own.early_us) / 1e6, &self.rules);
        self.confirmed_input = own.input;
        let predicted =
            std::iter::from_fn(|| self.unconfirmed.pop_front_if(|(then, ..)| *then <= tick)).last();
        self.confirmed = Some((tick, real));
        let predicted =
            predicted.filter(|(then, ..)| *then == tick).map(|(.., character_state)| character_state);
        let is_right = predicted.is_some_and(|it| {
            it.position.abs_diff_eq(real.position, TOLERANCE)
                && it.external_velocity.abs_diff_eq(real.external_velocity, TOLERANCE)
                && it.is_grounded == real.is_grounded
        });
        if is_right || self.rules.local_lag_ms > 0 {
            return Ok(());
        }
        self.corrections += u64::from(predicted.is_some());
        let mut character_state = real;
        for (_, input, next) in &mut self.unconfirmed {
            character_state = avatar::step(ground, &self.rules, character_state, *input);
            *next = character_state;
        }
        if let Some((was, now)) = was.zip(self.shown()) {
            let offset = self.offset + was.pose.position - now.pose.position;
            self.offset = if offset.length() < MAX_BLEND_M { offset } else { Vec3::ZERO };
        }
        Ok(())
    }

    /// Returns the inputs to send, if a tick has passed. In a stall the avatar waits, like everything else.
    pub(super) fn frame(
        &mut self,
        (now, elapsed): (Instant, Duration),
        link: (&ChannelStats, f64),
        (controls, is_stalled): (Controls, bool),
        ground: &mut Ground,
    ) -> Option<Inputs> {
        self.offset *= 0.5_f32.powf(elapsed.as_secs_f32() / HALF_LIFE);
        self.facing = Input::new(controls);
        if std::mem::replace(&mut self.is_stalled, is_stalled) || is_stalled {
            self.pacing.reset();
            return None;
        }
        self.pacing.advance((now, elapsed), link, &self.rules);
        let (tick, (confirmed_tick, confirmed)) = (self.pacing.clock as u64, self.confirmed?);
        let most = MAX_UNCONFIRMED * self.rules.tick_hz as usize;
        if tick < self.last || tick > self.last + most as u64 {
            self.unconfirmed.clear();
            self.last = confirmed_tick.max(tick.saturating_sub(most as u64)).min(tick);
        }
        (tick > self.last).then_some(())?;
        let mut input = self.facing;
        input.jump |= std::mem::take(&mut self.has_jumped);
        for tick in std::mem::replace(&mut self.last, tick) + 1..=tick {
            let mut character_state =
                self.unconfirmed.back().map_or(confirmed, |(.., character_state)| *character_state);
            if self.rules.local_lag_ms == 0 {
                character_state = avatar::step(ground, &self.rules, character_state, input);
            }
            self.unconfirmed.push_back((tick, input, character_state));
            input = self.facing;
        }
        self.unconfirmed.drain(..self.unconfirmed.len().saturating_sub(most));
        self.pacing.on_sent(now, tick);
        let recent = self.unconfirmed.range(self.unconfirmed.len().saturating_sub(MAX_INPUTS)..);
        Some(avatar::put_inputs(self.avatar, tick, recent.map(|(_, input, _)| *input)))
    }
}
