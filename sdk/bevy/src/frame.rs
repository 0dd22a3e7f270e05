//! Advances the SDK's session once in each of Bevy's frames, however many times physics is stepped in it.

use std::time::Duration;

use bevy::{
    ecs::{
        schedule::ScheduleLabel,
        system::{NonSendMarker, SystemParam},
    },
    platform::time::Instant,
    prelude::*,
};
use fogline_sdk::Event;

use crate::Fogline;

/// The greatest time scale that a group takes.
const MAX_TIME_SCALE: f32 = 8.0;
/// A frame that is longer than this may have been slow for a reason outside Bevy's main schedule.
const SLOW_FRAME: Duration = Duration::from_millis(18);

/// An event of the SDK, such as a move, or a request to shed bodies.
#[derive(Message, Debug, Clone)]
pub struct FoglineEvent {
    /// The Rapier context that it is about, if any.
    pub context: Option<Entity>,
    /// What has happened. It also prints as a sentence.
    pub event: Event,
}

/// The schedule that ends a frame, so that all of the game's systems count as its busy time.
#[derive(ScheduleLabel, Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct AfterLast;

#[derive(Resource, Debug, Default)]
pub(crate) struct FrameClock {
    /// Whether Rapier steps in one of the fixed schedules, which run any number of times in a frame.
    pub(crate) is_physics_fixed: bool,
    began: Option<Instant>,
    /// How long the main schedule took in the last frame.
    busy: Duration,
    has_advanced: bool,
}

#[derive(SystemParam)]
pub(crate) struct SessionFrame<'w> {
    fogline: ResMut<'w, Fogline>,
    clock: ResMut<'w, FrameClock>,
    real: Res<'w, Time<Real>>,
    game: Res<'w, Time<Virtual>>,
    fixed: Res<'w, Time<Fixed>>,
    events: MessageWriter<'w, FoglineEvent>,
    /// The SDK reads its thread's CPU clock, so it stays on the main thread.
    _main_thread: NonSendMarker,
}

impl SessionFrame<'_> {
    fn advance_once(&mut self) {
        if std::mem::replace(&mut self.clock.has_advanced, true) {
            return;
        }
        let Fogline { session, mirrors, crowd, .. } = &mut *self.fogline;
        let elapsed = self.real.delta();
        if !elapsed.is_zero() {
            let scale = |seconds: f32| (seconds / elapsed.as_secs_f32()).clamp(0.0, MAX_TIME_SCALE);
            for mirror in mirrors.values_mut() {
                let seconds = if self.clock.is_physics_fixed {
                    mirror.run_seconds * self.game.delta().div_duration_f32(self.fixed.timestep())
                } else {
                    std::mem::take(&mut mirror.run_seconds)
                };
                _ = session.set_time_scale(mirror.group(), scale(seconds));
            }
            if let Some(crowd) = *crowd {
                _ = session.set_time_scale(crowd, scale(self.game.delta_secs()));
            }
        }
        // Time outside the main schedule may be a frame cap, drawing or a throttle. Told nothing, the SDK tells those apart.
        if elapsed > SLOW_FRAME && self.clock.busy < elapsed / 2 {
            session.frame(elapsed);
        } else {
            session.frame_with_busy(elapsed, self.clock.busy);
        }
        while let Some(event) = session.next_event() {
            let group = match event {
                Event::Moved { group, .. }
                | Event::NoHelp { group, .. }
                | Event::Shed { group, .. }
                | Event::Restore { group, .. }
                | Event::GroupFailed { group, .. } => Some(group),
                _ => None,
            };
            let context = mirrors.iter().find(|(_, mirror)| Some(mirror.group()) == group);
            info!("{event}");
            self.events.write(FoglineEvent { context: context.map(|(entity, _)| *entity), event });
        }
    }
}

pub(crate) fn begin(mut clock: ResMut<FrameClock>) {
    clock.began = Some(Instant::now());
    clock.has_advanced = false;
}

pub(crate) fn advance_once(mut frame: SessionFrame) {
    frame.advance_once();
}

/// Advances the session if this frame has had no physics.
pub(crate) fn end(mut frame: SessionFrame) {
    frame.advance_once();
    frame.clock.busy = frame.clock.began.map_or(Duration::ZERO, |began| began.elapsed());
}
