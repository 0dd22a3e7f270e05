//! What one party is shown of a group: a time, the poses at that time, and the events up to it.

use std::collections::{HashMap, VecDeque};

use fogline_protocol::{Epoch, Motion, ObjectId, Seq, Tick};
use fogline_replication::InterpolatedState;
use fogline_simulation::Description;

use crate::{
    lasting_events::LastingEvents,
    source::{StateSource, TickEvents},
};

/// The most events that may wait for the game to read them. Past this, the oldest are dropped.
const MAX_UNREAD_EVENTS: usize = 65_536;
/// If two authorities report the same event within this many seconds of each other, it happened only once.
const SAME_EVENT_SECONDS: u64 = 1;
/// From when two authorities diverged until this many seconds after the hand-over, their reports of the same event
/// count as one, however far apart they are.
const OVERLAP_SECONDS: u64 = 5;
/// A delivered event is remembered for longer than two epochs can overlap.
const MEMORY_SECONDS: u64 = 20;
/// The exact queries between shapes that one frame may spend on doubtful poses.
const QUERIES_IN_FRAME: usize = 64;

/// The viewer's latest switch from one epoch to another.
#[derive(Debug, Clone, Copy)]
struct Switch {
    /// The tick at which the new epoch diverged from the one before.
    diverged_at: Tick,
    /// The tick that was on screen at the switch.
    at: Tick,
}

/// The objects and events of a group as they are on screen.
#[derive(Debug)]
pub struct Viewer<D: Description> {
    tick_hz: u32,
    time: f64,
    pub(crate) interpolated: InterpolatedState,
    unread: VecDeque<D::Event>,
    delivered: HashMap<(u64, u64), (Epoch, Tick)>,
    pruned: Tick,
    /// The epoch that is on screen.
    epoch: Epoch,
    last_switch: Switch,
    lasting: LastingEvents<D>,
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
            epoch: Epoch(0),
            lasting: LastingEvents::new(),
            last_switch: Switch { diverged_at: Tick(u64::MAX), at: Tick(0) },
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

    /// Delivers the source's events up to the time shown. Returns the commands that echo their lasting effects.
    pub(crate) fn deliver_due(&mut self, source: &mut StateSource<D>) -> Vec<D::Command> {
        let tick = self.tick();
        let mut echoes = Vec::new();
        self.epoch = source.epoch;
        while let Some(tick_events) = source.events.pop_front_if(|tick_events| tick_events.tick <= tick) {
            self.deliver(source, tick_events, &mut echoes);
        }
        for event in self.lasting.settle(Tick(tick.0.saturating_sub(self.settling_ticks()))) {
            self.queue(event);
        }
        echoes
    }

    /// For how long two authorities may differ on when something begins or ends: half a second.
    fn settling_ticks(&self) -> u64 {
        u64::from(self.tick_hz / 2)
    }

    fn queue(&mut self, event: D::Event) {
        if self.unread.len() == MAX_UNREAD_EVENTS {
            self.unread.pop_front();
        }
        self.unread.push_back(event);
    }

    /// Delivers one step's events. Around a hand-over, two authorities simulate the same time and differ a little. So
    /// each event that one has delivered cancels the other's next report of the same event.
    pub(crate) fn deliver(
        &mut self,
        source: &StateSource<D>,
        tick_events: TickEvents<D::Event>,
        echoes: &mut Vec<D::Command>,
    ) {
        let near = SAME_EVENT_SECONDS * u64::from(self.tick_hz);
        let far = OVERLAP_SECONDS * u64::from(self.tick_hz);
        let (shown_tick, shown_to) = source.counts_after;
        let was_shown = tick_events.tick <= shown_tick && tick_events.applied <= shown_to;
        let now = self.tick();
        for event in tick_events.events {
            let key = D::event_key(&event);
            let echo = D::echo(&event);
            let transition = D::transition(&event);
            if let Some(transition) = transition.as_ref().filter(|_| source.epoch == self.epoch) {
                self.lasting.report(transition, now);
            }
            let is_repeat = self.delivered.get(&key).is_some_and(|&(other, then)| {
                let is_overlap =
                    then >= self.last_switch.diverged_at && tick_events.tick.0 <= self.last_switch.at.0 + far;
                let apart = then.0.abs_diff(tick_events.tick.0);
                other != source.epoch
                    && match transition {
                        Some(_) => is_overlap && apart <= self.settling_ticks(),
                        None => echo.is_some() || is_overlap || apart <= near,
                    }
            });
            // An event that only the candidate had, at a time that was shown from the old authority, is dropped.
            if was_shown && echo.is_none() && !is_repeat {
                continue;
            }
            self.delivered.insert(key, (source.epoch, tick_events.tick));
            if !is_repeat && transition.is_none_or(|transition| self.lasting.tell(&transition, now)) {
                echoes.extend(echo);
                self.queue(event);
            }
        }
        let memory = MEMORY_SECONDS * u64::from(self.tick_hz);
        if now.0 > self.pruned.0 + memory {
            self.delivered.retain(|_, (_, then)| then.0 + memory > now.0);
            self.pruned = now;
        }
    }

    /// Switches to another epoch, from one that has been shown up to command `shown_to`.
    pub(crate) fn switch_to(&mut self, source: &mut StateSource<D>, shown_to: Seq) {
        // An epoch that closely follows another hand-over has not shared the history before that one either.
        let Switch { diverged_at, at: switched } = self.last_switch;
        if self.tick().0 <= switched.0 + OVERLAP_SECONDS * u64::from(self.tick_hz) {
            source.diverged_at = source.diverged_at.min(diverged_at);
        }
        self.last_switch = Switch { diverged_at: source.diverged_at, at: self.tick() };
        source.counts_after = (self.tick(), shown_to);
        self.interpolated.change_timeline();
        self.lasting.change_authority(self.tick());
    }

    pub(crate) fn draw(&mut self, source: &mut StateSource<D>) {
        self.interpolated.update(&mut source.timeline, self.time);
    }

    /// Puts each object that has been taken through a wall or a floor back at its last sample, so that it is not resumed there.
    pub(crate) fn undo_tunnelling(&mut self, shown: &D, source: &mut StateSource<D>) {
        let tick = self.tick();
        let last_sample = |id| source.timeline.last_sample(id, tick);
        let sampled = |id| Some(last_sample(id)?.motion);
        // A constraint may have pushed an object out of the far side, while its curve has come back.
        let mut tunnelled = shown.tunnelled(&sampled, &|id| self.interpolated.without_predictions(id));
        tunnelled.extend(shown.tunnelled(&sampled, &|id| source.state(id, tick).0));
        let samples: Vec<_> = tunnelled.iter().copied().filter_map(last_sample).collect();
        source.timeline.seed(tick, samples);
        for id in tunnelled {
            self.interpolated.snap_to_curve(id, &source.timeline);
        }
    }

    /// Corrects the drawn poses that are impossible in the group that `shown` describes.
    pub(crate) fn constrain(&mut self, shown: &D, may_lack_samples: bool) {
        let doubtful = self.interpolated.doubtful(may_lack_samples);
        for (id, shift) in
            shown.constrain(&doubtful, &|id| self.interpolated.get(id).copied(), QUERIES_IN_FRAME)
        {
            self.interpolated.apply_constraint(id, shift);
        }
    }
}
