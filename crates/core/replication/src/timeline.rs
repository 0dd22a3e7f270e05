//! The samples that a viewer has received from one authority, and the curves through them.

use std::collections::{BTreeMap, VecDeque};

use fogline_protocol::{Motion, ObjectId, Seq, Tick, lease::State};

use crate::{Sample, spline_segment::SplineSegment, table::slot};

/// How fast an error that lost samples left behind is corrected, in metres a second.
pub(crate) const CORRECTION_SPEED: f32 = 1.5;
/// The error that built up before a sample is spread over this many more seconds, if the sample comes early enough.
const EASING_SECONDS: f32 = 0.075;
/// Samples kept for one object. A viewer that is further behind than this skips some.
const MAX_SAMPLES: usize = 64;
const MAX_STAMPS: usize = 4_096;

/// How far an authority had got with the owner's commands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CommandStamp {
    pub applied: Seq,
    /// The viewer has the effect of every command up to this. `None` until it has every object.
    pub settled: Option<Seq>,
}

impl CommandStamp {
    fn merge(&mut self, other: CommandStamp) {
        *self = Self { applied: self.applied.max(other.applied), settled: self.settled.max(other.settled) };
    }
}

#[derive(Debug)]
struct ReceivedSample {
    tick: Tick,
    sample: Sample,
    /// How many ticks the sample was ahead of the screen when it arrived.
    notice: f32,
}

/// The samples of one object index, ascending by tick.
#[derive(Debug, Default)]
struct Track {
    samples: VecDeque<ReceivedSample>,
}

/// An object's place on its curve.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) spline: SplineSegment,
    pub(crate) touched: Seq,
    pub(crate) jumped: Seq,
}

/// The recent samples of every object, from which its motion at any time can be read.
#[derive(Debug)]
pub struct Timeline {
    tick_seconds: f32,
    /// The ticks between two of the sender's rounds. Dead reckoning was still right at the round before a sample.
    round: f64,
    tracks: Vec<Track>,
    /// For each object index, whether a sample has arrived since the screen was last updated.
    pub(crate) revised: Vec<bool>,
    /// The time on screen, in ticks, if the screen is drawn from this timeline.
    pub(crate) shown: f64,
    stamps: BTreeMap<Tick, CommandStamp>,
    pub(crate) reached: CommandStamp,
    newest: Option<Tick>,
}

impl Timeline {
    pub fn new(tick_hz: u32, ticks_per_round: u64) -> Self {
        Self {
            tick_seconds: 1.0 / tick_hz as f32,
            round: ticks_per_round as f64,
            tracks: Vec::new(),
            revised: Vec::new(),
            shown: 0.0,
            stamps: BTreeMap::new(),
            reached: CommandStamp::default(),
            newest: None,
        }
    }

    pub(crate) fn tick_seconds(&self) -> f32 {
        self.tick_seconds
    }

    /// The latest tick whose state has arrived.
    pub fn newest(&self) -> Option<Tick> {
        self.newest
    }

    /// Adds some or all of the state at `tick`.
    pub fn insert(&mut self, tick: Tick, stamp: CommandStamp, samples: impl IntoIterator<Item = Sample>) {
        self.newest = self.newest.max(Some(tick));
        self.stamp(tick, stamp);
        self.seed(tick, samples);
    }

    /// Adds samples, without taking them as a sign of how far the authority has got.
    pub fn seed(&mut self, tick: Tick, samples: impl IntoIterator<Item = Sample>) {
        for sample in samples {
            let track = slot(&mut self.tracks, sample.index as usize);
            track.forget_before(self.shown);
            track.insert(tick, sample, (tick.0 as f64 - self.shown) as f32);
            *slot(&mut self.revised, sample.index as usize) = true;
        }
    }

    /// Adds the state that a packet carries.
    pub fn receive(&mut self, state: &State, samples: Vec<Sample>) {
        // These loads do not depend on each other, so their cache misses overlap, as those of the insertions would not.
        let tracks = samples.iter().filter_map(|sample| self.tracks.get(sample.index as usize));
        std::hint::black_box(tracks.flat_map(|track| &track.samples).fold(0, |sum, kept| sum ^ kept.tick.0));
        let settled = state.unsettled.map(|unsettled| Seq(state.applied.saturating_sub(unsettled)));
        self.insert(Tick(state.tick), CommandStamp { applied: Seq(state.applied), settled }, samples);
    }

    /// Records how far the authority had got with the owner's commands at `tick`.
    pub fn stamp(&mut self, tick: Tick, stamp: CommandStamp) {
        self.stamps.entry(tick).or_default().merge(stamp);
        if self.stamps.len() > MAX_STAMPS {
            self.stamps.pop_first();
        }
    }

    /// How far the authority is known to have got by `tick`. `tick` must not go back between calls.
    pub fn advance_to(&mut self, tick: Tick) -> CommandStamp {
        while let Some(entry) = self.stamps.first_entry().filter(|entry| *entry.key() <= tick) {
            self.reached.merge(entry.remove());
        }
        self.reached
    }

    /// Advances to `tick`, and says how far the authority had got then, if the viewer has every object as it was.
    pub fn covers(&mut self, tick: Tick) -> Option<CommandStamp> {
        let stamp = self.advance_to(tick);
        (stamp.settled.is_some() && self.newest >= Some(tick)).then_some(stamp)
    }

    /// Whether the viewer has every object at some tick.
    pub fn is_complete(&self) -> bool {
        self.reached.settled.is_some() || self.first_complete().is_some()
    }

    /// The first tick, later than [`Self::advance_to`] has reached, at which the viewer is known to have every object.
    pub fn first_complete(&self) -> Option<Tick> {
        self.stamps.iter().find(|(_, stamp)| stamp.settled.is_some()).map(|(tick, _)| *tick)
    }

    /// The object's motion at `time`, in ticks, and the last command whose effect is in it. Unlike the
    /// curve on screen, it has no part of a later command's effect.
    pub fn motion(&self, id: ObjectId, time: f64) -> Option<(Motion, Seq)> {
        let reading = self.read_by(id, time, |sample| sample.touched)?;
        Some((reading.spline.at(time, self.tick_seconds), reading.touched))
    }

    /// The object's newest sample up to `tick`.
    pub fn last_sample(&self, id: ObjectId, tick: Tick) -> Option<Sample> {
        let last = self.tracks.get(id.index())?.samples.iter().rfind(|received| received.tick <= tick)?;
        Some(last.sample).filter(|sample| sample.generation == id.generation() as u8)
    }

    pub(crate) fn read(&self, id: ObjectId, time: f64) -> Option<Reading> {
        self.read_by(id, time, |sample| sample.jumped)
    }

    /// Reads an object's curve at `time`. It interpolates between two samples only if they have the same `mark`.
    fn read_by(&self, id: ObjectId, time: f64, mark: impl Fn(&Sample) -> Seq) -> Option<Reading> {
        let samples = &self.tracks.get(id.index())?.samples;
        let split =
            samples.iter().position(|received| received.tick.0 as f64 > time).unwrap_or(samples.len());
        let of_this = |at: usize| {
            let ReceivedSample { tick, sample, .. } = samples.get(at)?;
            (sample.generation == id.generation() as u8).then_some((tick.0 as f64, sample))
        };
        let before = split.checked_sub(1).and_then(of_this);
        let after = of_this(split);
        // This avoids `f64::ceil`, which is a function call on many targets.
        let has_begun = |tick: f64| time > tick - 1.0;
        let spline = match (before, after) {
            (Some((from_tick, from)), Some((to_tick, to))) if mark(to) == mark(from) => {
                self.between(from_tick, from, to_tick, to, samples[split].notice, time)
            }
            // A new authority's first sample can be up to a tick ahead of the screen.
            (None, Some((tick, sample))) if has_begun(tick) && sample.jumped == Seq(0) => {
                SplineSegment::reckoned(tick, sample, time, tick, self.tick_seconds)
            }
            // A spawn or a jump shows as soon as its tick has begun.
            (_, Some((tick, sample))) if has_begun(tick) => SplineSegment::still(sample.motion, tick),
            (Some((tick, sample)), next) => SplineSegment::reckoned(
                tick,
                sample,
                time,
                next.map_or(f64::INFINITY, |(next_tick, _)| next_tick - 1.0),
                self.tick_seconds,
            ),
            (None, _) => return None,
        };
        let (_, shown) = after.filter(|(tick, _)| has_begun(*tick)).or(before)?;
        Some(Reading { spline, touched: shown.touched, jumped: shown.jumped })
    }

    /// The segment at `time` between two samples: dead reckoning from `from` for as long as that was right, and then a
    /// curve into `to`, which arrived `notice` ticks early.
    fn between(
        &self,
        from_tick: f64,
        from: &Sample,
        to_tick: f64,
        to: &Sample,
        notice: f32,
        time: f64,
    ) -> SplineSegment {
        let start = from.motion;
        let end = to.motion;
        let seconds = |ticks: f64| ticks as f32 * self.tick_seconds;
        let gap = seconds(to_tick - from_tick);
        let round = seconds(self.round);
        let mut begins = from_tick;
        if gap > round {
            // Any gap that a change of velocity in the last round cannot explain built up slowly, or is due to loss.
            let velocity = start.linear_velocity + from.acceleration * gap;
            let reached = start.pose.position + (start.linear_velocity + velocity) * (gap / 2.0);
            let unexplained =
                reached.distance(end.pose.position) - velocity.distance(end.linear_velocity) * round - 0.04;
            let needed = round + unexplained.max(0.0) / CORRECTION_SPEED;
            let eased = needed + EASING_SECONDS + unexplained.min(0.0) / CORRECTION_SPEED;
            begins = begins.max(
                to_tick - f64::from(needed.max(eased.min(notice * self.tick_seconds)) / self.tick_seconds),
            );
        }
        // A curve that begins just as its sample arrives must not be delayed by rounding.
        if time < begins - 1e-3 {
            return SplineSegment::reckoned(from_tick, from, time, begins, self.tick_seconds);
        }
        SplineSegment::hermite(
            begins,
            from.after(seconds(begins - from_tick)),
            to_tick,
            end,
            time,
            self.tick_seconds,
        )
    }
}

impl Track {
    /// Drops the samples that are not needed to read the object at `time` or later.
    fn forget_before(&mut self, time: f64) {
        while self.samples.get(1).is_some_and(|next| next.tick.0 as f64 <= time) {
            self.samples.pop_front();
        }
    }

    fn insert(&mut self, tick: Tick, mut sample: Sample, notice: f32) {
        let at = self.samples.iter().rposition(|other| other.tick <= tick).map_or(0, |before| before + 1);
        let before = at.checked_sub(1).map(|before| &self.samples[before]);
        let same_object =
            before.map(|other| &other.sample).filter(|other| other.generation == sample.generation);
        let overtaken = same_object.is_some_and(|other| (1..other.touched.0).contains(&sample.touched.0));
        if let Some(other) = same_object {
            // Later samples leave out `touched` and `jumped` once the viewer has acknowledged them.
            sample.touched = sample.touched.max(other.touched);
            sample.jumped = sample.jumped.max(other.jumped);
        }
        match before {
            // One tick can be sent several times, as commands arrive during a pause.
            Some(other) if other.tick == tick && overtaken => return,
            Some(other) if other.tick == tick => self.samples[at - 1].sample = sample,
            _ => self.samples.insert(at, ReceivedSample { tick, sample, notice }),
        }
        if self.samples.len() > MAX_SAMPLES {
            self.samples.remove(1);
        }
    }
}
