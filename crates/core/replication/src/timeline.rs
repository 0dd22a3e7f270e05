//! What a viewer has been told by one authority, and the curves through it.

use std::collections::{BTreeMap, VecDeque};

use fogline_protocol::{Motion, ObjectId, Seq, Tick};

use crate::{Sample, spline_segment::SplineSegment, table::slot};

/// How fast an error that lost samples left behind is made good, in metres a second.
pub(crate) const CORRECTION_SPEED: f32 = 1.5;
/// The error that built up before a sample is spread over this many more seconds, if the sample comes in time for that.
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

#[derive(Debug, Default)]
struct Track {
    /// Ascending by tick, each with the ticks that it was ahead of the screen when it came.
    samples: VecDeque<(Tick, Sample, f32)>,
}

/// An object's place on its curve.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) spline: SplineSegment,
    pub(crate) touched: Seq,
    pub(crate) jumped: Seq,
}

#[derive(Debug)]
pub struct Timeline {
    tick_seconds: f32,
    /// Ticks between two looks by the sender. Dead reckoning was right at the last look before a sample.
    round: f64,
    tracks: Vec<Track>,
    /// By index: whether a sample has come since the screen last looked.
    pub(crate) revised: Vec<bool>,
    /// The time on screen, if it is this timeline's.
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
        for sample in samples {
            slot(&mut self.tracks, sample.index as usize).insert(
                tick,
                sample,
                (tick.0 as f64 - self.shown) as f32,
            );
            *slot(&mut self.revised, sample.index as usize) = true;
        }
    }

    /// Notes how far the authority had got at `tick`.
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

    /// Whether the viewer has every object at some tick.
    pub fn is_complete(&self) -> bool {
        self.reached.settled.is_some() || self.first_complete().is_some()
    }

    /// The first tick after those reached at which the viewer has every object, if one is known.
    pub fn first_complete(&self) -> Option<Tick> {
        self.stamps.iter().find(|(_, stamp)| stamp.settled.is_some()).map(|(tick, _)| *tick)
    }

    /// The object's motion at `time`, in ticks, and the last command whose effect is in it. Unlike the
    /// curve on screen, it has no part of a later command's effect.
    pub fn motion(&self, id: ObjectId, time: f64) -> Option<(Motion, Seq)> {
        let reading = self.read_by(id, time, |sample| sample.touched)?;
        Some((reading.spline.at(time, self.tick_seconds), reading.touched))
    }

    pub(crate) fn read(&self, id: ObjectId, time: f64) -> Option<Reading> {
        self.read_by(id, time, |sample| sample.jumped)
    }

    /// Blends two samples only if they have the same `mark`.
    fn read_by(&self, id: ObjectId, time: f64, mark: impl Fn(&Sample) -> Seq) -> Option<Reading> {
        let samples = &self.tracks.get(id.index())?.samples;
        let split = samples.iter().position(|(tick, ..)| tick.0 as f64 > time).unwrap_or(samples.len());
        let of_this = |at: usize| {
            let (tick, sample, _) = samples.get(at)?;
            (sample.generation == id.generation() as u8).then_some((tick.0 as f64, sample))
        };
        let (before, after) = (split.checked_sub(1).and_then(of_this), of_this(split));
        // Not `f64::ceil`, which on many targets is a call.
        let has_begun = |tick: f64| time > tick - 1.0;
        let spline = match (before, after) {
            (Some(from), Some(to)) if mark(to.1) == mark(from.1) => {
                self.between(from, to, samples[split].2, time)
            }
            // A new authority's first sample can be up to a tick ahead of the screen.
            (None, Some(to)) if has_begun(to.0) && to.1.jumped == Seq(0) => {
                SplineSegment::reckoned(to, time, to.0, self.tick_seconds)
            }
            // A spawn or a jump shows as soon as its tick has begun.
            (_, Some((tick, sample))) if has_begun(tick) => SplineSegment::still(sample.motion, tick),
            (Some(from), to) => SplineSegment::reckoned(
                from,
                time,
                to.map_or(f64::INFINITY, |to| to.0 - 1.0),
                self.tick_seconds,
            ),
            (None, _) => return None,
        };
        let (_, shown) = after.filter(|(tick, _)| has_begun(*tick)).or(before)?;
        Some(Reading { spline, touched: shown.touched, jumped: shown.jumped })
    }

    /// Dead reckoning from one sample for as long as it was right, then a curve into the next, which came `notice` ticks early.
    fn between(&self, from: (f64, &Sample), to: (f64, &Sample), notice: f32, time: f64) -> SplineSegment {
        let (start, end, seconds) =
            (from.1.motion, to.1.motion, |ticks: f64| ticks as f32 * self.tick_seconds);
        let (gap, round) = (seconds(to.0 - from.0), seconds(self.round));
        let mut begins = from.0;
        if gap > round {
            // What a change of velocity within the last round cannot explain has built up, or is due to lost samples.
            let velocity = start.linear_velocity + from.1.acceleration * gap;
            let reached = start.pose.position + (start.linear_velocity + velocity) * (gap / 2.0);
            let unexplained =
                reached.distance(end.pose.position) - velocity.distance(end.linear_velocity) * round - 0.04;
            let needed = round + unexplained.max(0.0) / CORRECTION_SPEED;
            let eased = needed + EASING_SECONDS + unexplained.min(0.0) / CORRECTION_SPEED;
            begins = begins
                .max(to.0 - f64::from(needed.max(eased.min(notice * self.tick_seconds)) / self.tick_seconds));
        }
        // A curve that begins just as its sample comes must not be put off by rounding.
        if time < begins - 1e-3 {
            return SplineSegment::reckoned(from, time, begins, self.tick_seconds);
        }
        SplineSegment::hermite(
            (begins, from.1.after(seconds(begins - from.0))),
            (to.0, end),
            time,
            self.tick_seconds,
        )
    }

    /// Forgets what no time from `time` on needs of an object.
    pub(crate) fn forget_before(&mut self, id: ObjectId, time: f64) {
        let samples = &mut self.tracks[id.index()].samples;
        while samples.get(1).is_some_and(|(tick, ..)| tick.0 as f64 <= time) {
            samples.pop_front();
        }
    }
}

impl Track {
    fn insert(&mut self, tick: Tick, mut sample: Sample, notice: f32) {
        let at = self.samples.iter().rposition(|(other, ..)| *other <= tick).map_or(0, |before| before + 1);
        let before = at.checked_sub(1).map(|before| &self.samples[before]);
        let same_object =
            before.map(|(_, other, _)| other).filter(|other| other.generation == sample.generation);
        let overtaken = same_object.is_some_and(|other| (1..other.touched.0).contains(&sample.touched.0));
        if let Some(other) = same_object {
            // Marks that the viewer has acknowledged are left out of later samples.
            sample.touched = sample.touched.max(other.touched);
            sample.jumped = sample.jumped.max(other.jumped);
        }
        match before {
            // One tick can be sent several times, as commands arrive during a pause.
            Some((other, ..)) if *other == tick && overtaken => return,
            Some((other, ..)) if *other == tick => self.samples[at - 1].1 = sample,
            _ => self.samples.insert(at, (tick, sample, notice)),
        }
        if self.samples.len() > MAX_SAMPLES {
            self.samples.remove(1);
        }
    }
}
