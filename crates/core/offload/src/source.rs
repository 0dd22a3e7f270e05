//! What a viewer has received from the authority of one epoch.

use std::collections::{HashMap, VecDeque};

use fogline_protocol::{Epoch, Malformed, Motion, ObjectId, Seq, Tick, lease::Events};
use fogline_replication::{CommandStamp, Timeline, ticks_per_round};
use fogline_simulation::Description;

/// The most steps whose events may wait to be shown. A sound authority is never this far ahead.
const MAX_WAITING_STEPS: usize = 16_384;

/// The events of one step.
#[derive(Debug)]
pub(crate) struct TickEvents<E> {
    pub(crate) tick: Tick,
    pub(crate) applied: Seq,
    pub(crate) events: Vec<E>,
}

#[derive(Debug)]
pub(crate) struct StateSource<D: Description> {
    pub(crate) epoch: Epoch,
    pub(crate) timeline: Timeline,
    pub(crate) events: VecDeque<TickEvents<D::Event>>,
    /// This epoch shared the history of the one before at least up to this tick.
    pub(crate) diverged_at: Tick,
    /// The last tick and command that were shown from an earlier epoch.
    pub(crate) counts_after: (Tick, Seq),
    /// The state in which an earlier epoch left the objects that had no sample here.
    inherited: HashMap<ObjectId, (Option<Motion>, Seq)>,
}

impl<D: Description> StateSource<D> {
    /// A source for an authority in this process, which reports every step.
    pub(crate) fn local(epoch: Epoch, tick_hz: u32, diverged_at: Tick) -> Self {
        Self {
            epoch,
            timeline: Timeline::new(tick_hz, 1),
            events: VecDeque::new(),
            diverged_at,
            counts_after: Default::default(),
            inherited: HashMap::new(),
        }
    }

    pub(crate) fn remote(epoch: Epoch, tick_hz: u32, diverged_at: Tick) -> Self {
        let timeline = Timeline::new(tick_hz, ticks_per_round(tick_hz));
        Self { timeline, ..Self::local(epoch, tick_hz, diverged_at) }
    }

    pub(crate) fn on_events(
        &mut self,
        message: Events,
        is_real: impl Fn(&D::Event) -> bool,
    ) -> Result<(), Malformed> {
        if self.events.len() >= MAX_WAITING_STEPS {
            return Err(Malformed::new("events are too far ahead of the time shown"));
        }
        let events = message.events.into_iter().filter_map(|event| D::decode_event(event).transpose());
        let events = events.filter(|event| event.as_ref().map_or(true, &is_real));
        self.push(TickEvents {
            tick: Tick(message.tick),
            applied: Seq(message.applied),
            events: events.collect::<Result<_, _>>()?,
        });
        Ok(())
    }

    pub(crate) fn push(&mut self, tick_events: TickEvents<D::Event>) {
        // The stamp ensures that an event never names an object that is yet to be shown.
        self.timeline.stamp(tick_events.tick, CommandStamp { applied: tick_events.applied, settled: None });
        self.events.push_back(tick_events);
    }

    /// An object's motion at `tick`, unless no sample of it has arrived, and the last command applied to it.
    pub(crate) fn state(&self, id: ObjectId, tick: Tick) -> (Option<Motion>, Seq) {
        let sampled =
            self.timeline.motion(id, tick.0 as f64).map(|(motion, touched)| (Some(motion), touched));
        sampled.or_else(|| self.inherited.get(&id).copied()).unwrap_or_default()
    }

    /// Copies from the `old` source the state of each object on screen that has no sample here yet.
    pub(crate) fn inherit(&mut self, old: &mut Self, tick: Tick, shown: impl Iterator<Item = ObjectId>) {
        let settled = old.timeline.advance_to(tick).settled.unwrap_or_default();
        let unsampled = shown.filter(|id| self.timeline.motion(*id, tick.0 as f64).is_none());
        self.inherited = unsampled
            .map(|id| {
                let (motion, touched) = old.state(id, tick);
                (id, (motion, touched.max(settled)))
            })
            .collect();
    }
}
