//! What one party is shown of a group: a time, the poses at that time, and the events up to it.

use std::collections::{HashMap, VecDeque};

use fogline_protocol::{Epoch, Motion, ObjectId, Seq, Tick};
use fogline_replication::InterpolatedState;
use fogline_simulation::Description;

use crate::source::{StateSource, TickEvents};

/// Events that the game has yet to read. Past this, the oldest are dropped.
const MAX_UNREAD_EVENTS: usize = 65_536;
/// Two authorities that report the same thing within the first of these saw one happening. So they did
/// at any distance, from when they parted until the second of these after the hand-over.
const SAME_EVENT_SECONDS: [u64; 2] = [1, 5];
/// A delivered event is remembered for longer than two epochs can overlap.
const MEMORY_SECONDS: u64 = 20;
/// The exact queries between shapes that one frame may spend on doubtful poses.
const QUERIES_IN_FRAME: usize = 64;

#[derive(Debug)]
pub struct Viewer<D: Description> {
    tick_hz: u32,
    time: f64,
    pub(crate) interpolated: InterpolatedState,
    unread: VecDeque<D::Event>,
    delivered: HashMap<(u64, u64), (Epoch, Tick)>,
    pruned: Tick,
    /// Where the epoch on screen parted from the one before, and when the viewer turned to it.
    last_switch: (Tick, Tick),
}

impl<D: Description> Viewer<D> {
    pub(crate) fn new(tick_hz: u32) -> Self {
        Self {
            tick_hz,
            time: 0.0,
            interpolated: InterpolatedState::default(),
            unread: VecDeque::new(),
            delivered: HashMap::new(),
            pruned: Tick(0),
            last_switch: (Tick(u64::MAX), Tick(0)),
        }
    }

    /// The simulated time on screen, in ticks.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The tick whose step is on screen, in part or whole.
    pub fn tick(&self) -> Tick {
        Tick(self.time.ceil() as u64)
    }

    pub fn motion(&self, id: ObjectId) -> Option<&Motion> {
        self.interpolated.get(id)
    }

    pub fn motions(&self) -> impl Iterator<Item = (ObjectId, &Motion)> {
        self.interpolated.iter()
    }

    pub fn len(&self) -> usize {
        self.interpolated.len()
    }

    pub fn is_empty(&self) -> bool {
        self.interpolated.is_empty()
    }

    pub(crate) fn next_event(&mut self) -> Option<D::Event> {
        self.unread.pop_front()
    }

    pub(crate) fn advance_to(&mut self, time: f64) {
        self.time = self.time.max(time);
    }

    /// Delivers the source's events up to the time shown. Returns the echoes of those that last.
    pub(crate) fn deliver_due(&mut self, source: &mut StateSource<D>) -> Vec<D::Command> {
        let (tick, mut echoes) = (self.tick(), Vec::new());
        while let Some(tick_events) = source.events.pop_front_if(|tick_events| tick_events.tick <= tick) {
            self.deliver(source, tick_events, &mut echoes);
        }
        echoes
    }

    /// Around a hand-over two authorities live through the same time, not quite alike. Each event that
    /// one has delivered cancels the other's next report of the same thing.
    pub(crate) fn deliver(
        &mut self,
        source: &StateSource<D>,
        tick_events: TickEvents<D::Event>,
        echoes: &mut Vec<D::Command>,
    ) {
        let [near, far] = SAME_EVENT_SECONDS.map(|seconds| seconds * u64::from(self.tick_hz));
        let was_shown =
            tick_events.tick <= source.counts_after.0 && tick_events.applied <= source.counts_after.1;
        for event in tick_events.events {
            let (key, echo) = (D::event_key(&event), D::echo(&event));
            let is_repeat = self.delivered.get(&key).is_some_and(|&(other, then)| {
                let is_overlap =
                    then >= self.last_switch.0 && tick_events.tick.0 <= self.last_switch.1.0 + far;
                other != source.epoch
                    && (echo.is_some() || is_overlap || then.0.abs_diff(tick_events.tick.0) <= near)
            });
            // What only the candidate saw, in a time that was shown from elsewhere, never happened.
            if was_shown && echo.is_none() && !is_repeat {
                continue;
            }
            self.delivered.insert(key, (source.epoch, tick_events.tick));
            if !is_repeat {
                echoes.extend(echo);
                if self.unread.len() == MAX_UNREAD_EVENTS {
                    self.unread.pop_front();
                }
                self.unread.push_back(event);
            }
        }
        let (now, memory) = (self.tick(), MEMORY_SECONDS * u64::from(self.tick_hz));
        if now.0 > self.pruned.0 + memory {
            self.delivered.retain(|_, (_, then)| then.0 + memory > now.0);
            self.pruned = now;
        }
    }

    /// Turns to another epoch, from one that has been shown up to command `shown_to`.
    pub(crate) fn switch_to(&mut self, source: &mut StateSource<D>, shown_to: Seq) {
        // One that follows hard on another hand-over has not shared that one's history either.
        let (diverged_at, switched) = self.last_switch;
        if self.tick().0 <= switched.0 + SAME_EVENT_SECONDS[1] * u64::from(self.tick_hz) {
            source.diverged_at = source.diverged_at.min(diverged_at);
        }
        self.last_switch = (source.diverged_at, self.tick());
        source.counts_after = (self.tick(), shown_to);
        self.interpolated.change_timeline();
    }

    pub(crate) fn draw(&mut self, source: &mut StateSource<D>) {
        self.interpolated.update(&mut source.timeline, self.time);
    }

    /// Keeps what has been drawn to what is possible in the group that `shown` describes.
    pub(crate) fn constrain(&mut self, shown: &D, may_lack_samples: bool) {
        let doubtful = self.interpolated.doubtful(may_lack_samples);
        for (id, shift) in
            shown.constrain(&doubtful, &|id| self.interpolated.get(id).copied(), QUERIES_IN_FRAME)
        {
            self.interpolated.apply_constraint(id, shift);
        }
    }
}
