//! What a player is shown: one stream at a time, a little behind its newest state.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::{Duration, Instant},
};

use fogline_offload::{Playout, PlayoutClock};
use fogline_physics::{BodyKind, Ground};
use fogline_protocol::{Motion, ObjectId, Tick, physics::vector, world::logged_event};
use fogline_replication::InterpolatedState;

use super::{
    Event,
    stream::{Objects, PartitionStream},
};

/// A screen that is further than this from where it should be leaps there.
const MAX_DISTANCE: Duration = Duration::from_millis(500);
/// If two accounts of an object's position differ by more than this, it jumps as in a teleport, and is not blended.
pub(super) const MAX_BLEND_M: f32 = 3.0;

#[derive(Debug, Default)]
pub(super) struct View {
    /// The time on screen, in ticks.
    pub(super) time: f64,
    pub(super) epoch: Option<u64>,
    pub(super) instance: u32,
    interpolated: InterpolatedState,
    /// The objects on screen.
    pub(super) objects: Objects,
    /// The fixed objects on screen.
    pub(super) ground: Ground,
    /// Whether the objects on screen may differ from those that the stream has in sight.
    is_stale: bool,
    /// The playout clock, which is made once the world's tick rate is known.
    clock: Option<PlayoutClock>,
    last_serial: u64,
}

impl View {
    pub(super) fn motion(&self, id: ObjectId) -> Option<Motion> {
        let (alias, _) = self.objects.get(&id)?;
        self.interpolated.get(*alias).copied()
    }

    pub(super) fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.objects.iter().filter_map(|(id, (alias, _))| Some((*id, *self.interpolated.get(*alias)?)))
    }

    pub(super) fn frame(
        &mut self,
        now: Instant,
        elapsed: Duration,
        streams: &mut BTreeMap<u64, PartitionStream>,
        events: &mut VecDeque<Event>,
    ) {
        let shown = self.epoch.and_then(|epoch| streams.get(&epoch));
        // The latest stream that could be shown sets the pace, but only state that has arrived is ever on screen.
        let Some(leading) = streams.values().rev().find(|stream| stream.is_whole()).or(shown) else { return };
        let (Some(progress), Some(tick_hz)) = (leading.progress(now), leading.tick_hz()) else { return };
        let clock = self.clock.get_or_insert_with(|| PlayoutClock::new(tick_hz));
        match clock.follow(self.time, elapsed, progress, MAX_DISTANCE) {
            Playout::Smooth(time) => self.time = time,
            Playout::Leap(time) => {
                self.time = time;
                // Nothing on screen is worth blending from.
                self.interpolated = InterpolatedState::default();
                self.is_stale = true;
            }
        }
        self.switch_to_latest(streams, events);
        let Some(stream) = self.epoch.and_then(|epoch| streams.get_mut(&epoch)) else { return };
        self.update_shown(stream, events);
        if let Some((_, timeline)) = &mut stream.state {
            self.interpolated.update(timeline, self.time);
        }
    }

    fn switch_to_latest(
        &mut self,
        streams: &mut BTreeMap<u64, PartitionStream>,
        events: &mut VecDeque<Event>,
    ) {
        let tick = self.time.ceil() as u64;
        let is_ready = |stream: &mut PartitionStream| {
            stream.apply_visibility_updates(tick);
            let timeline = stream.state.as_mut().map(|(_, timeline)| timeline);
            let covers = timeline.is_some_and(|timeline| {
                timeline.advance_to(Tick(tick)).settled.is_some() && timeline.newest() >= Some(Tick(tick))
            });
            covers && stream.objects.is_some()
        };
        let mut later = streams.iter_mut().rev().take_while(|(epoch, _)| Some(**epoch) > self.epoch);
        let Some(epoch) = later.find_map(|(epoch, stream)| is_ready(stream).then_some(*epoch)) else {
            return;
        };
        let kept = streams.split_off(&epoch);
        // Events that have arrived on the old streams, but have not been shown, must not be missed.
        for old in std::mem::replace(streams, kept).values_mut() {
            self.emit_events(old, u64::MAX, events);
        }
        let Some(PartitionStream { objects: Some(next), state: Some((_, timeline)), welcome, .. }) =
            streams.get(&epoch)
        else {
            return;
        };
        let mut aliases = HashMap::new();
        for (id, (alias, _)) in &mut self.objects {
            let new = next.get(id).map_or(ObjectId::from_bits(u64::MAX), |(new, _)| *new);
            let both = self.interpolated.get(*alias).zip(timeline.motion(new, self.time));
            let is_near = both
                .is_some_and(|(was, (now, _))| was.pose.position.distance(now.pose.position) < MAX_BLEND_M);
            aliases.extend(is_near.then_some((*alias, new)));
            *alias = new;
        }
        self.interpolated.rename(|alias| aliases.get(&alias).copied());
        self.epoch = Some(epoch);
        self.instance = welcome.map_or(0, |welcome| welcome.instance);
        self.is_stale = true;
    }

    /// Brings the objects and events on screen up to the time shown.
    fn update_shown(&mut self, stream: &mut PartitionStream, events: &mut VecDeque<Event>) {
        let tick = self.time.ceil() as u64;
        self.is_stale |= stream.apply_visibility_updates(tick);
        let (Some(objects), Some((_, timeline))) = (&stream.objects, &mut stream.state) else { return };
        timeline.advance_to(Tick(tick));
        if std::mem::take(&mut self.is_stale) {
            let is_gone = |id: &ObjectId, (alias, _): &mut (ObjectId, _)| {
                objects.get(id).is_none_or(|(now, _)| now != alias)
            };
            for (id, (alias, _)) in self.objects.extract_if(.., is_gone) {
                self.interpolated.remove(alias);
                self.ground.remove(id);
                events.push_back(Event::Left(id));
            }
            for (&id, (alias, object)) in objects {
                if self.interpolated.get(*alias).is_some() {
                    continue;
                }
                let Some((motion, _)) = timeline.motion(*alias, self.time) else {
                    self.is_stale = true;
                    continue;
                };
                self.interpolated.insert(*alias, motion);
                if self.objects.insert(id, (*alias, object.clone())).is_none() {
                    events.push_back(Event::Entered(id));
                    if object.body.kind == BodyKind::Static {
                        self.ground.insert(id, motion.pose, &object.body);
                    }
                }
            }
        }
        self.emit_events(stream, tick, events);
    }

    /// Passes on a stream's events up to `tick`. Each goes only once, though two streams carry it around a switch.
    fn emit_events(&mut self, stream: &mut PartitionStream, tick: u64, events: &mut VecDeque<Event>) {
        while let Some(unshown) = stream.unshown.pop_front_if(|unshown| unshown.tick <= tick) {
            let Some(event) = unshown.logged_event.filter(|event| event.serial > self.last_serial) else {
                continue;
            };
            self.last_serial = event.serial;
            if let Some(logged_event::What::Shot(shot)) = event.what {
                let by = ObjectId::from_bits(event.id);
                let hit = shot.hit.map(ObjectId::from_bits);
                events.push_back(Event::Shot { by, from: vector(shot.from), to: vector(shot.to), hit });
            }
        }
    }
}
