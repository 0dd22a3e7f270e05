//! What a viewer has been told by one authority, and the curves through it.

use std::collections::{BTreeMap, VecDeque};

use fogline_protocol::{Motion, ObjectId, Pose, Seq, Tick};

use crate::{Sample, hermite::hermite, table::slot};

/// How fast an error that lost samples left behind is made good, in metres a second.
pub(crate) const CORRECTION_SPEED: f32 = 1.5;
/// Samples kept for one object. A viewer that is further behind than this skips some.
const MAX_SAMPLES: usize = 64;
const MAX_STAMPS: usize = 4_096;

/// How far an authority had got with the owner's commands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp {
    pub applied: Seq,
    /// The viewer has the effect of every command up to this. `None` until it has every object.
    pub settled: Option<Seq>,
}

impl Stamp {
    fn merge(&mut self, other: Stamp) {
        *self = Self { applied: self.applied.max(other.applied), settled: self.settled.max(other.settled) };
    }
}

#[derive(Debug, Default)]
pub(crate) struct Track {
    /// Ascending by tick.
    samples: VecDeque<(Tick, Sample)>,
    /// Whether a sample has come since the screen last looked.
    pub(crate) revised: bool,
}

/// An object's place on its curve.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) motion: Motion,
    pub(crate) touched: Seq,
    pub(crate) jumped: Seq,
}

#[derive(Debug)]
pub struct Timeline {
    tick_seconds: f32,
    /// Ticks between two looks by the sender. Dead reckoning was right at the last look before a sample.
    round: f64,
    pub(crate) tracks: Vec<Track>,
    stamps: BTreeMap<Tick, Stamp>,
    reached: Stamp,
    newest: Option<Tick>,
}

impl Timeline {
    pub fn new(tick_hz: u32, ticks_per_round: u64) -> Self {
        Self {
            tick_seconds: 1.0 / tick_hz as f32,
            round: ticks_per_round as f64,
            tracks: Vec::new(),
            stamps: BTreeMap::new(),
            reached: Stamp::default(),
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
    pub fn insert(&mut self, tick: Tick, stamp: Stamp, samples: impl IntoIterator<Item = Sample>) {
        self.newest = self.newest.max(Some(tick));
        self.stamp(tick, stamp);
        for sample in samples {
            slot(&mut self.tracks, sample.index as usize).insert(tick, sample);
        }
    }

    /// Notes how far the authority had got at `tick`.
    pub fn stamp(&mut self, tick: Tick, stamp: Stamp) {
        self.stamps.entry(tick).or_default().merge(stamp);
        if self.stamps.len() > MAX_STAMPS {
            self.stamps.pop_first();
        }
    }

    /// How far the authority is known to have got by `tick`. `tick` must not go back between calls.
    pub fn reach(&mut self, tick: Tick) -> Stamp {
        while let Some(entry) = self.stamps.first_entry().filter(|entry| *entry.key() <= tick) {
            self.reached.merge(entry.remove());
        }
        self.reached
    }

    /// The first tick after those reached at which the viewer has every object, if one is known.
    pub fn first_complete(&self) -> Option<Tick> {
        self.stamps.iter().find(|(_, stamp)| stamp.settled.is_some()).map(|(tick, _)| *tick)
    }

    /// The object's motion at `time`, in ticks, and the last command whose effect is in it. Unlike the
    /// curve on screen, it has no part of a later command's effect.
    pub fn motion(&self, id: ObjectId, time: f64) -> Option<(Motion, Seq)> {
        self.read_by(id, time, |sample| sample.touched).map(|reading| (reading.motion, reading.touched))
    }

    pub(crate) fn read(&self, id: ObjectId, time: f64) -> Option<Reading> {
        self.read_by(id, time, |sample| sample.jumped)
    }

    /// Blends two samples only if they have the same `mark`.
    fn read_by(&self, id: ObjectId, time: f64, mark: impl Fn(&Sample) -> Seq) -> Option<Reading> {
        let samples = &self.tracks.get(id.index())?.samples;
        let split = samples.iter().position(|(tick, _)| tick.0 as f64 > time).unwrap_or(samples.len());
        let of_this = |at: usize| {
            let (tick, sample) = samples.get(at)?;
            (sample.generation == id.generation() as u8).then_some((tick.0 as f64, sample))
        };
        let (before, after) = (split.checked_sub(1).and_then(of_this), of_this(split));
        let motion = match (before, after) {
            (Some(from), Some(to)) if mark(to.1) == mark(from.1) => self.between(from, to, time),
            // A new authority's first sample can be up to a tick ahead of the screen.
            (None, Some((tick, sample))) if tick <= time.ceil() && sample.jumped == Seq(0) => {
                sample.motion.after(self.seconds(time - tick))
            }
            // A spawn or a jump shows as soon as its tick has begun.
            (_, Some((tick, sample))) if tick <= time.ceil() => sample.motion,
            (Some((tick, sample)), _) => sample.motion.after(self.seconds(time - tick)),
            (None, _) => return None,
        };
        let (_, shown) = after.filter(|(tick, _)| *tick <= time.ceil()).or(before)?;
        Some(Reading { motion, touched: shown.touched, jumped: shown.jumped })
    }

    fn seconds(&self, ticks: f64) -> f32 {
        ticks as f32 * self.tick_seconds
    }

    /// Dead reckoning from one sample for as long as it was right, then a curve into the next.
    fn between(&self, from: (f64, &Sample), to: (f64, &Sample), time: f64) -> Motion {
        let (start, end) = (from.1.motion, to.1.motion);
        let (gap, elapsed) = (self.seconds(to.0 - from.0), self.seconds(time - from.0));
        let round = self.seconds(self.round);
        // What a change of velocity within the last round cannot explain is due to lost samples.
        let error = (start.pose.position + start.linear_velocity * gap).distance(end.pose.position);
        let unexplained = error - start.linear_velocity.distance(end.linear_velocity) * round - 0.03;
        let span = (round + unexplained.max(0.0) / CORRECTION_SPEED).min(gap);
        let at = elapsed - (gap - span);
        if at <= 0.0 {
            return start.after(elapsed);
        }
        let start = start.after(gap - span);
        let ends = [start, end].map(|motion| (motion.pose.position, motion.linear_velocity));
        let share = at / span;
        let turned = [start.after(at), end.after(at - span)].map(|motion| motion.pose.rotation);
        Motion {
            pose: Pose::new(hermite(ends[0], ends[1], span, at).0, turned[0].lerp(turned[1], share)),
            // The curve's slope includes the correction, which is no speed that the object has.
            linear_velocity: start.linear_velocity.lerp(end.linear_velocity, share),
            angular_velocity: start.angular_velocity.lerp(end.angular_velocity, share),
        }
    }
}

impl Track {
    fn insert(&mut self, tick: Tick, mut sample: Sample) {
        let at = self.samples.iter().rposition(|(other, _)| *other <= tick).map_or(0, |before| before + 1);
        let before = at.checked_sub(1).map(|before| self.samples[before]);
        let same_object = before.filter(|(_, other)| other.generation == sample.generation);
        let overtaken =
            same_object.is_some_and(|(_, other)| (1..other.touched.0).contains(&sample.touched.0));
        if let Some((_, other)) = same_object {
            // Marks that the viewer has acknowledged are left out of later samples.
            sample.touched = sample.touched.max(other.touched);
            sample.jumped = sample.jumped.max(other.jumped);
        }
        match before {
            // One tick can be sent several times, as commands arrive during a pause.
            Some((other, _)) if other == tick && overtaken => return,
            Some((other, _)) if other == tick => self.samples[at - 1].1 = sample,
            _ => self.samples.insert(at, (tick, sample)),
        }
        if self.samples.len() > MAX_SAMPLES {
            self.samples.remove(1);
        }
        self.revised = true;
    }

    /// Forgets what no time from `time` on needs. Returns the last sample, if none is still to be reached.
    pub(crate) fn forget_before(&mut self, time: f64) -> Option<(Tick, Motion)> {
        while self.samples.get(1).is_some_and(|(tick, _)| tick.0 as f64 <= time) {
            self.samples.pop_front();
        }
        self.samples
            .back()
            .filter(|(tick, _)| tick.0 as f64 <= time)
            .map(|(tick, sample)| (*tick, sample.motion))
    }
}
