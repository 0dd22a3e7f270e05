//! What a player is shown: one stream at a time, a little behind its newest state.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::{Duration, Instant},
};

use fogline_offload::Buffer;
use fogline_physics::{BodyKind, Ground};
use fogline_protocol::{Motion, ObjectId, Tick, physics::vector, world::happening};
use fogline_replication::{Screen, ticks_per_round};

use super::{
    Event,
    stream::{Objects, Stream},
};

/// The rounds by which the screen keeps behind, besides what the link calls for.
const BUFFER_ROUNDS: f64 = 1.75;
/// The share of its distance from there that the screen makes up in a second, and the most that this changes its speed by.
const SLEW: (f64, f64) = (2.0, 0.25);
/// A screen that is further from there than this, in seconds, leaps.
const MAX_DISTANCE: f64 = 0.5;
/// What the world has moved by more than this between two words of it is shown there at once, as a teleport is.
pub(super) const MAX_BLEND_M: f32 = 3.0;

#[derive(Debug, Default)]
pub(super) struct View {
    /// In ticks.
    pub(super) time: f64,
    pub(super) stint: Option<u64>,
    pub(super) instance: u32,
    screen: Screen,
    /// Those on screen.
    pub(super) objects: Objects,
    /// The fixed ones among them.
    pub(super) ground: Ground,
    /// Whether the screen may differ from the stream's roll.
    is_stale: bool,
    buffer: Buffer,
    last_serial: u64,
}

impl View {
    pub(super) fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.screen.get(self.objects.get(&id)?.0).copied()
    }

    pub(super) fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.objects.iter().filter_map(|(id, (alias, _))| Some((*id, *self.screen.get(*alias)?)))
    }

    pub(super) fn frame(
        &mut self,
        now: Instant,
        elapsed: Duration,
        streams: &mut BTreeMap<u64, Stream>,
        events: &mut VecDeque<Event>,
    ) {
        let shown = self.stint.and_then(|stint| streams.get(&stint));
        // The latest that could be shown sets the pace, but only what has come is ever on screen.
        let Some(leading) = streams.values().rev().find(|stream| stream.is_whole()).or(shown) else { return };
        let (Some(clock), Some(newest), Some(tick_hz)) =
            (leading.clock(now), leading.newest(), leading.tick_hz())
        else {
            return;
        };
        let rate = f64::from(tick_hz);
        let buffer = self.buffer.length(&leading.channel.stats()).as_secs_f64() * rate
            + BUFFER_ROUNDS * ticks_per_round(tick_hz) as f64;
        let behind = (clock - buffer - self.time) / rate;
        if behind.abs() > MAX_DISTANCE && (behind > 0.0 || self.time > newest as f64) {
            // Nothing on screen is worth blending from.
            (self.time, self.screen, self.is_stale) = ((clock - buffer).max(0.0), Screen::default(), true);
        } else {
            let speed = 1.0 + (SLEW.0 * behind).clamp(-SLEW.1, SLEW.1);
            self.time = (self.time + elapsed.as_secs_f64() * speed * rate).min(newest as f64).max(self.time);
        }
        self.turn_to_latest(streams, events);
        let Some(stream) = self.stint.and_then(|stint| streams.get_mut(&stint)) else { return };
        self.show(stream, events);
        if let Some((_, timeline)) = &mut stream.state {
            self.screen.update(timeline, self.time);
        }
    }

    fn turn_to_latest(&mut self, streams: &mut BTreeMap<u64, Stream>, events: &mut VecDeque<Event>) {
        let tick = self.time.ceil() as u64;
        let is_ready = |stream: &mut Stream| {
            stream.call_roll(tick);
            let timeline = stream.state.as_mut().map(|(_, timeline)| timeline);
            let covers = timeline
                .is_some_and(|it| it.reach(Tick(tick)).settled.is_some() && it.newest() >= Some(Tick(tick)));
            covers && stream.objects.is_some()
        };
        let mut later = streams.iter_mut().rev().take_while(|(stint, _)| Some(**stint) > self.stint);
        let Some(stint) = later.find_map(|(stint, stream)| is_ready(stream).then_some(*stint)) else {
            return;
        };
        let kept = streams.split_off(&stint);
        // Those that the old streams have told of but not shown must not be missed.
        std::mem::replace(streams, kept).values_mut().for_each(|old| self.tell(old, u64::MAX, events));
        let Some(Stream { objects: Some(next), state: Some((_, timeline)), welcome, .. }) =
            streams.get(&stint)
        else {
            return;
        };
        let mut aliases = HashMap::new();
        for (id, (alias, _)) in &mut self.objects {
            let new = next.get(id).map_or(ObjectId::from_bits(u64::MAX), |(new, _)| *new);
            let both = self.screen.get(*alias).zip(timeline.motion(new, self.time));
            let is_near = both
                .is_some_and(|(was, (now, _))| was.pose.position.distance(now.pose.position) < MAX_BLEND_M);
            aliases.extend(is_near.then_some((*alias, new)));
            *alias = new;
        }
        self.screen.rename(|alias| aliases.get(&alias).copied());
        (self.stint, self.instance, self.is_stale) =
            (Some(stint), welcome.map_or(0, |welcome| welcome.instance), true);
    }

    /// Brings the objects and events on screen up to the time shown.
    fn show(&mut self, stream: &mut Stream, events: &mut VecDeque<Event>) {
        let tick = self.time.ceil() as u64;
        self.is_stale |= stream.call_roll(tick);
        let (Some(objects), Some((_, timeline))) = (&stream.objects, &mut stream.state) else { return };
        timeline.reach(Tick(tick));
        if std::mem::take(&mut self.is_stale) {
            let is_gone = |id: &ObjectId, (alias, _): &mut (ObjectId, _)| {
                objects.get(id).is_none_or(|(now, _)| now != alias)
            };
            for (id, (alias, _)) in self.objects.extract_if(.., is_gone) {
                self.screen.remove(alias);
                self.ground.remove(id);
                events.push_back(Event::Left(id));
            }
            for (&id, (alias, object)) in objects {
                if self.screen.get(*alias).is_some() {
                    continue;
                }
                let Some((motion, _)) = timeline.motion(*alias, self.time) else {
                    self.is_stale = true;
                    continue;
                };
                self.screen.insert(*alias, motion);
                if self.objects.insert(id, (*alias, object.clone())).is_none() {
                    events.push_back(Event::Entered(id));
                    if object.body.kind == BodyKind::Static {
                        self.ground.insert(id, motion.pose, &object.body);
                    }
                }
            }
        }
        self.tell(stream, tick, events);
    }

    /// Two streams tell of the same shots for a while.
    fn tell(&mut self, stream: &mut Stream, tick: u64, events: &mut VecDeque<Event>) {
        while let Some(told) = stream.told.pop_front_if(|told| told.tick <= tick) {
            let Some(it) = told.happening.filter(|it| it.serial > self.last_serial) else { continue };
            self.last_serial = it.serial;
            if let Some(happening::What::Shot(shot)) = it.what {
                let (by, hit) = (ObjectId::from_bits(it.id), shot.hit.map(ObjectId::from_bits));
                events.push_back(Event::Shot { by, from: vector(shot.from), to: vector(shot.to), hit });
            }
        }
    }
}
