//! Predicts a player's own avatar: inputs move it at once, and the world's state corrects it.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use fogline_offload::MAX_BLEND_M;
use fogline_physics::{CharacterState, Ground};
use fogline_protocol::{
    Malformed, Motion, ObjectId, Pose,
    world::{Inputs, Own, Rules},
};
use fogline_replication::ChannelStats;
use glam::Vec3;

use super::pacing::Pacing;
use crate::{
    Controls,
    avatar::{self, Input, MAX_INPUTS},
};

/// A prediction counts as right if it is off by less than this, in metres or in metres a second.
const TOLERANCE: f32 = 2e-3;
/// The visible error that a correction leaves is halved in this many seconds.
const HALF_LIFE: f32 = 0.06;
/// How many seconds of unconfirmed inputs are kept. Past this, the oldest are forgotten.
const MAX_UNCONFIRMED: usize = 2;

#[derive(Debug)]
pub(super) struct Prediction {
    pub(super) rules: Rules,
    pub(super) avatar: ObjectId,
    pacing: Pacing,
    /// The last tick that the world has confirmed, and the avatar's state then.
    confirmed: Option<(u64, CharacterState)>,
    /// For each tick after the confirmed one: its input, and the state that it is predicted to lead to.
    unconfirmed: VecDeque<(u64, Input, CharacterState)>,
    /// The tick of the last input.
    last: u64,
    /// The offset on screen that hides recent corrections. It decays to zero.
    offset: Vec3,
    /// Whether jump has been pressed since the last input.
    pub(super) has_jumped: bool,
    facing: Input,
    is_stalled: bool,
    pub(super) confirmed_input: u64,
    pub(super) corrections: u64,
}

impl Prediction {
    pub(super) fn new(now: Instant, rules: Rules, avatar: ObjectId) -> Self {
        Self {
            rules,
            avatar,
            pacing: Pacing::new(now),
            confirmed: None,
            unconfirmed: VecDeque::new(),
            last: 0,
            offset: Vec3::ZERO,
            has_jumped: false,
            facing: Input::default(),
            is_stalled: false,
            confirmed_input: 0,
            corrections: 0,
        }
    }

    pub(super) fn clock(&self) -> f64 {
        self.pacing.clock
    }

    pub(super) fn next_input(&self) -> u64 {
        self.last + 1
    }

    /// The predicted motion to show. `None` in a world with local lag, and until the world has sent the avatar's state.
    pub(super) fn shown(&self) -> Option<Motion> {
        let (_, confirmed) = self.confirmed.filter(|_| self.rules.local_lag_ms == 0)?;
        let mut positions = self
            .unconfirmed
            .iter()
            .rev()
            .map(|(.., character_state)| character_state.position)
            .chain([confirmed.position; 2]);
        let to = positions.next()?;
        let from = positions.next()?;
        let position =
            from.lerp(to, (self.pacing.clock - self.last as f64).clamp(0.0, 1.0) as f32) + self.offset;
        let linear_velocity = (to - from) * self.rules.tick_hz as f32;
        Some(Motion { linear_velocity, ..Motion::at_rest(Pose::new(position, self.facing.rotation())) })
    }

    /// Accepts the world's state of the avatar at `tick`. If the prediction was wrong, the later inputs are replayed.
    pub(super) fn reconcile(&mut self, tick: u64, own: &Own, ground: &mut Ground) -> Result<(), Malformed> {
        let real = avatar::character_state(own.character_state.as_ref())?;
        let was = self.shown();
        self.pacing.on_input_acknowledged(own.heard, f64::from(own.early_us) / 1e6, &self.rules);
        self.confirmed_input = own.input;
        let predicted =
            std::iter::from_fn(|| self.unconfirmed.pop_front_if(|(then, ..)| *then <= tick)).last();
        self.confirmed = Some((tick, real));
        let predicted =
            predicted.filter(|(then, ..)| *then == tick).map(|(.., character_state)| character_state);
        let is_right = predicted.is_some_and(|state| {
            state.position.abs_diff_eq(real.position, TOLERANCE)
                && state.external_velocity.abs_diff_eq(real.external_velocity, TOLERANCE)
                && state.is_grounded == real.is_grounded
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
        now: Instant,
        elapsed: Duration,
        (link, arriving): (&ChannelStats, f64),
        controls: Controls,
        is_stalled: bool,
        ground: &mut Ground,
    ) -> Option<Inputs> {
        self.offset *= 0.5_f32.powf(elapsed.as_secs_f32() / HALF_LIFE);
        self.facing = Input::new(controls);
        if std::mem::replace(&mut self.is_stalled, is_stalled) || is_stalled {
            self.pacing.reset();
            return None;
        }
        self.pacing.advance(now, elapsed, link, arriving, &self.rules);
        let tick = self.pacing.clock as u64;
        let (confirmed_tick, confirmed) = self.confirmed?;
        let most = MAX_UNCONFIRMED * self.rules.tick_hz as usize;
        if tick < self.last || tick > self.last + most as u64 {
            self.unconfirmed.clear();
            self.last = confirmed_tick.max(tick.saturating_sub(most as u64)).min(tick);
        }
        if tick <= self.last {
            return None;
        }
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
