//! The poses that a game draws.
//!
//! A late sample or a new authority changes an object's curve under it. The screen keeps the object
//! where it was, as an offset from the new curve, and takes that offset to zero along a Hermite curve.
//! The owner's predictions of unconfirmed commands are added on top.
//!
//! All that serves only whoever is looking. An object that is not being read can be **deferred**: no update touches it,
//! and a read takes it straight from its curve.

use std::collections::BTreeMap;

use fogline_protocol::{CommandPrediction, Motion, ObjectId, Pose, PredictedOutcome, Seq};
use glam::{Quat, Vec3};

use crate::{
    Timeline,
    hermite::{CurvePoint, hermite, turn_between},
    predictions::Predictions,
    reads::Reads,
    spline_segment::SplineSegment,
    table::slot,
    timeline::CORRECTION_SPEED,
};

const BLEND_SECONDS: std::ops::RangeInclusive<f32> = 0.15..=2.0;
/// A shift below this, in metres, is rounding.
const NEGLIGIBLE: f32 = 2e-4;
/// A pose is doubtful if it is this many metres or radians off its curve.
const DOUBTFUL_OFFSET: f32 = 0.02;
/// While samples may be missing, a pose is doubtful if its object moves this many metres or radians a second.
const DOUBTFUL_SPEED: f32 = 0.2;
/// An object is held off its curve for at most this many seconds. By then the curve must be right.
const MAX_CONSTRAINED_SECONDS: f32 = 1.5;

/// The offset between where an object is drawn and its curve, which fades to zero.
#[derive(Debug, Clone, Copy, Default)]
struct Correction {
    /// The offset in position.
    shift: CurvePoint,
    /// The offset in rotation, as an axis scaled by the angle.
    turn: CurvePoint,
    seconds_left: f32,
    /// The seconds since [`InterpolatedState::apply_constraint`] first added to this correction.
    constrained_for: Option<f32>,
}

impl Correction {
    fn add(&mut self, old: Pose, new: Pose) {
        let shift = old.position - new.position;
        if shift.length() < NEGLIGIBLE
            && (old.rotation * new.rotation.conjugate()).xyz().length() < 10.0 * NEGLIGIBLE
        {
            return;
        }
        self.shift.value += shift;
        self.turn.value = turn_between(new.rotation, Quat::from_scaled_axis(self.turn.value) * old.rotation);
        let seconds = self.shift.value.length().max(self.turn.value.length() / 4.0) / CORRECTION_SPEED;
        self.seconds_left = seconds.clamp(*BLEND_SECONDS.start(), *BLEND_SECONDS.end());
    }

    fn fade(&mut self, seconds: f32) {
        if self.seconds_left == 0.0 {
            return;
        }
        if seconds >= self.seconds_left {
            *self = Self::default();
            return;
        }
        for offset in [&mut self.shift, &mut self.turn] {
            *offset = hermite(*offset, CurvePoint::default(), self.seconds_left, seconds);
        }
        self.seconds_left -= seconds;
        self.constrained_for = self.constrained_for.map(|before| before + seconds);
    }

    fn applied_to(&self, motion: Motion) -> Motion {
        if self.seconds_left == 0.0 {
            return motion;
        }
        let rotation =
            Motion { angular_velocity: self.turn.value, ..motion }.after(1.0).pose.rotation.normalize();
        Motion { pose: Pose::new(motion.pose.position + self.shift.value, rotation), ..motion }
    }
}

#[derive(Debug)]
struct InterpolatedObject {
    id: ObjectId,
    /// The motion on screen, which includes the correction and any predictions.
    drawn: Motion,
    spline: SplineSegment,
    correction: Correction,
    jumped: Seq,
    /// The object is new or has jumped, so there is nothing to blend from.
    fresh: bool,
    /// `spline` did not come from the timeline that is in use now.
    is_from_old_timeline: bool,
    /// Nothing will change until a sample comes.
    idle: bool,
    /// The object's removal has been predicted.
    is_hidden: bool,
}

impl InterpolatedObject {
    /// Finds the spline segment for `time`. `is_changed` means that the curve may no longer pass through where the
    /// object was drawn at time `before`.
    fn plan(&mut self, timeline: &Timeline, before: f64, time: f64, is_changed: bool) {
        let tick_seconds = timeline.tick_seconds();
        let fresh = std::mem::take(&mut self.fresh);
        let was = self.spline.at(before, tick_seconds);
        let then = is_changed.then(|| timeline.read(self.id, before)).flatten();
        let Some(now) = then.filter(|then| time < then.spline.until).or_else(|| timeline.read(self.id, time))
        else {
            self.spline = SplineSegment::still(was, f64::INFINITY);
            self.is_from_old_timeline = true;
            return;
        };
        if fresh || now.jumped > self.jumped {
            self.correction = Correction::default();
            self.jumped = self.jumped.max(now.jumped);
        } else if is_changed {
            // This is where the object would have been drawn last time, had the new curve been known then.
            let then = then
                .filter(|then| then.jumped == now.jumped)
                .map(|then| then.spline.at(before, tick_seconds));
            let then = then.unwrap_or_else(|| {
                now.spline.at(time, tick_seconds).after((before - time) as f32 * tick_seconds)
            });
            self.correction.add(was.pose, then.pose);
        }
        self.spline = now.spline;
        self.is_from_old_timeline = false;
    }

    /// Where the object's curve has it at `time`.
    fn on_curve(&self, timeline: &Timeline, time: f64) -> Motion {
        timeline
            .read(self.id, time)
            .map_or(self.drawn, |reading| reading.spline.at(time, timeline.tick_seconds()))
    }

    fn defer(&mut self) {
        self.spline = SplineSegment::still(self.drawn, 0.0);
        self.correction = Correction::default();
        self.idle = true;
    }

    /// Makes a deferred object as if it had been updated to `time`.
    fn resume(&mut self, timeline: &Timeline, time: f64) {
        self.fresh = true;
        self.idle = false;
        self.plan(timeline, time, time, false);
        self.drawn = self.without_predictions(time, timeline.tick_seconds());
    }

    fn without_predictions(&self, time: f64, tick_seconds: f32) -> Motion {
        self.correction.applied_to(self.spline.at(time, tick_seconds))
    }
}

/// The motion on screen of each of a group's objects: interpolated, corrected and predicted.
#[derive(Debug, Default)]
pub struct InterpolatedState {
    objects: Vec<Option<InterpolatedObject>>,
    predictions: BTreeMap<ObjectId, Predictions>,
    /// Whether updates may defer objects. If so, read them with [`Self::read`] and [`Self::peek`], and call
    /// [`Self::resume_all`] before anything else that needs their motions.
    pub may_defer: bool,
    reads: Reads,
    /// For each object index, whether it is deferred. It is apart from the objects, so that those stay out of the cache.
    deferred: Vec<bool>,
    count: usize,
    has_corrections: bool,
    time: f64,
    tick_seconds: f32,
}

fn find(objects: &mut [Option<InterpolatedObject>], id: ObjectId) -> Option<&mut InterpolatedObject> {
    objects.get_mut(id.index())?.as_mut().filter(|shown| shown.id == id)
}

impl InterpolatedState {
    /// Shows an object at `motion` until the timeline has a sample of it.
    pub fn insert(&mut self, id: ObjectId, motion: Motion) {
        let is_hidden = self.any(id).is_some_and(|shown| shown.is_hidden);
        let shown = InterpolatedObject {
            id,
            drawn: motion,
            spline: SplineSegment::still(motion, 0.0),
            correction: Correction::default(),
            jumped: Seq(0),
            fresh: true,
            is_from_old_timeline: false,
            idle: false,
            is_hidden,
        };
        self.add(shown);
    }

    fn add(&mut self, shown: InterpolatedObject) {
        let index = shown.id.index();
        self.reads.add(index);
        *slot(&mut self.deferred, index) = false;
        self.count += usize::from(slot(&mut self.objects, index).replace(shown).is_none());
    }

    /// An object's motion on screen, even if it is deferred. It is then kept up to date for a while.
    pub fn read(&self, id: ObjectId, timeline: &Timeline) -> Option<Motion> {
        let shown = self.any(id).filter(|shown| !shown.is_hidden)?;
        self.reads.record(id.index());
        Some(if self.deferred[id.index()] { shown.on_curve(timeline, self.time) } else { shown.drawn })
    }

    /// An object's motion with no predictions, even if it is deferred. That does not count as a read.
    pub fn peek(&self, id: ObjectId, timeline: &Timeline) -> Option<Motion> {
        let shown = self.any(id)?;
        Some(match self.deferred[id.index()] {
            true => shown.on_curve(timeline, self.time),
            false => shown.without_predictions(self.time, self.tick_seconds),
        })
    }

    /// Brings an object up to date, if it is deferred.
    pub fn resume(&mut self, id: ObjectId, timeline: &Timeline) {
        if let Some(shown) = find(&mut self.objects, id)
            && std::mem::take(&mut self.deferred[id.index()])
        {
            shown.resume(timeline, self.time);
        }
    }

    /// Puts an object on its curve at once, with no blend.
    pub fn snap_to_curve(&mut self, id: ObjectId, timeline: &Timeline) {
        if let Some(shown) = find(&mut self.objects, id) {
            shown.correction = Correction::default();
            shown.resume(timeline, self.time);
        }
    }

    pub fn resume_all(&mut self, timeline: &Timeline) {
        for (shown, is_deferred) in self.objects.iter_mut().zip(&mut self.deferred) {
            if let Some(shown) = shown.as_mut().filter(|_| std::mem::take(is_deferred)) {
                shown.resume(timeline, self.time);
            }
        }
    }

    /// Looks up an object, whether or not it is hidden.
    fn any(&self, id: ObjectId) -> Option<&InterpolatedObject> {
        self.objects.get(id.index())?.as_ref().filter(|shown| shown.id == id)
    }

    /// Draws an object at `motion` from now on, for an authority that has no timeline.
    pub fn place(&mut self, id: ObjectId, motion: Motion) {
        if let Some(shown) = find(&mut self.objects, id) {
            shown.spline = SplineSegment::still(motion, 0.0);
            shown.drawn = motion;
            shown.correction = Correction::default();
            self.predictions.remove(&id);
        }
    }

    /// Shows what command `seq` is expected to do, until the timeline has its effect. A jump also puts a new object on
    /// screen.
    pub fn add_prediction(&mut self, seq: Seq, prediction: CommandPrediction) {
        if let Some(pose) = prediction.jump.filter(|_| self.any(prediction.id).is_none()) {
            self.insert(prediction.id, Motion::at_rest(pose));
        }
        let shown = find(&mut self.objects, prediction.id);
        if prediction.outcome == PredictedOutcome::Vanishes {
            if let Some(shown) = shown.filter(|shown| !shown.is_hidden) {
                shown.is_hidden = true;
                self.count -= 1;
            }
            return;
        }
        let predictions = self.predictions.entry(prediction.id).or_default();
        predictions.add(seq, prediction);
        if let Some(shown) = shown {
            shown.drawn = predictions.applied_to(shown.without_predictions(self.time, self.tick_seconds));
        }
    }

    /// Leaves each object where it is drawn, for an authority that starts from there.
    pub fn adopt_drawn(&mut self) {
        self.predictions.clear();
        for shown in self.objects.iter_mut().flatten() {
            shown.spline = SplineSegment::still(shown.drawn, 0.0);
            shown.correction = Correction::default();
        }
    }

    /// Whether the authority has confirmed every command that is predicted or awaited for an object.
    pub fn is_confirmed(&self, id: ObjectId) -> bool {
        self.predictions.get(&id).is_none_or(Predictions::are_confirmed)
            && !self.any(id).is_some_and(|shown| shown.is_hidden)
    }

    /// Whether an object has an unconfirmed command whose effect could not be predicted.
    pub fn is_awaited(&self, id: ObjectId) -> bool {
        self.predictions.get(&id).is_some_and(Predictions::is_awaited)
    }

    /// Whether a prediction draws an object ahead of its authority.
    pub fn is_ahead(&self, id: ObjectId) -> bool {
        self.predictions.get(&id).is_some_and(Predictions::is_ahead)
    }

    /// An object's motion as it would be drawn with no predictions.
    pub fn without_predictions(&self, id: ObjectId) -> Option<Motion> {
        self.any(id).map(|shown| shown.without_predictions(self.time, self.tick_seconds))
    }

    /// The objects that may be drawn in an impossible place. Set `may_lack_samples` if the stream has just lost
    /// samples.
    pub fn doubtful(&self, may_lack_samples: bool) -> Vec<ObjectId> {
        if !may_lack_samples && !self.has_corrections {
            return Vec::new();
        }
        let is_doubtful = |shown: &&InterpolatedObject| {
            let Correction { shift, turn, constrained_for, .. } = shown.correction;
            let speed = shown.drawn.linear_velocity.length().max(shown.drawn.angular_velocity.length());
            let is_off_curve =
                constrained_for.is_some() || shift.value.length().max(turn.value.length()) > DOUBTFUL_OFFSET;
            is_off_curve || may_lack_samples && speed > DOUBTFUL_SPEED
        };
        self.objects
            .iter()
            .flatten()
            .filter(|shown| !shown.idle)
            .filter(is_doubtful)
            .map(|shown| shown.id)
            .collect()
    }

    /// Shifts an object off its curve. The shift fades as soon as the calls stop.
    pub fn apply_constraint(&mut self, id: ObjectId, shift: Vec3) {
        let Some(shown) = find(&mut self.objects, id) else { return };
        let correction = &mut shown.correction;
        if *correction.constrained_for.get_or_insert(0.0) < MAX_CONSTRAINED_SECONDS {
            correction.shift.value += shift;
            correction.shift.velocity = Vec3::ZERO;
            correction.seconds_left = correction.seconds_left.max(*BLEND_SECONDS.start());
            shown.drawn.pose.position += shift;
            shown.idle = false;
        }
    }

    /// Where an object is drawn, with no predictions, if a constraint holds it off its curve.
    pub fn constrained_pose(&self, id: ObjectId) -> Option<Pose> {
        self.any(id)?.correction.constrained_for.and(self.without_predictions(id)).map(|motion| motion.pose)
    }

    /// Every object's id, including objects whose removal is only predicted.
    pub fn ids(&self) -> impl Iterator<Item = ObjectId> {
        self.objects.iter().flatten().map(|shown| shown.id)
    }

    pub fn remove(&mut self, id: ObjectId) {
        if let Some(is_hidden) = self.any(id).map(|shown| shown.is_hidden) {
            self.objects[id.index()] = None;
            self.predictions.remove(&id);
            self.count -= usize::from(!is_hidden);
        }
    }

    pub fn get(&self, id: ObjectId) -> Option<&Motion> {
        self.any(id).filter(|shown| !shown.is_hidden).map(|shown| &shown.drawn)
    }

    pub fn iter(&self) -> impl Iterator<Item = (ObjectId, &Motion)> {
        self.objects.iter().flatten().filter(|shown| !shown.is_hidden).map(|shown| (shown.id, &shown.drawn))
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Records that command `seq` made an object jump. Unless the jump has been drawn, the next pose is not blended.
    pub fn expect_jump(&mut self, id: ObjectId, seq: Seq) {
        if let Some(shown) = find(&mut self.objects, id).filter(|shown| shown.jumped < seq) {
            shown.fresh = true;
            shown.jumped = seq;
        }
    }

    /// Prepares for the next update to come from another authority's timeline.
    pub fn change_timeline(&mut self) {
        for shown in self.objects.iter_mut().flatten() {
            shown.is_from_old_timeline = true;
        }
    }

    /// Prepares for a timeline that has other ids for the objects, and numbers its commands differently. An object with
    /// no new id is removed.
    pub fn rename(&mut self, new_id: impl Fn(ObjectId) -> Option<ObjectId>) {
        self.count = 0;
        self.predictions.clear();
        for shown in std::mem::take(&mut self.objects).into_iter().flatten() {
            if let Some(id) = new_id(shown.id) {
                let shown = InterpolatedObject { id, jumped: Seq(0), is_from_old_timeline: true, ..shown };
                self.add(shown);
            }
        }
    }

    /// Moves every object to `time`, in ticks, which must not be before that of the last update.
    pub fn update(&mut self, timeline: &mut Timeline, time: f64) {
        let before = std::mem::replace(&mut self.time, time);
        let tick_seconds = timeline.tick_seconds();
        let seconds = (time - before) as f32 * tick_seconds;
        timeline.shown = time;
        self.tick_seconds = tick_seconds;
        self.has_corrections = false;
        self.reads.on_update();
        for id in self.predictions.keys().filter(|id| id.index() < self.objects.len()) {
            self.reads.record(id.index());
        }
        for (index, (shown, is_deferred)) in self.objects.iter_mut().zip(&mut self.deferred).enumerate() {
            let defers = self.may_defer && !self.reads.is_recent(index);
            if defers && *is_deferred {
                continue;
            }
            let was_deferred = std::mem::replace(is_deferred, defers);
            let Some(shown) = shown else { continue };
            if defers {
                shown.defer();
                continue;
            } else if was_deferred {
                shown.resume(timeline, before);
            }
            let is_changed =
                timeline.revised.get_mut(index).is_some_and(std::mem::take) || shown.is_from_old_timeline;
            if is_changed || time >= shown.spline.until {
                shown.plan(timeline, before, time, is_changed);
            } else if shown.idle {
                continue;
            }
            shown.correction.fade(seconds);
            self.has_corrections |= shown.correction.seconds_left > 0.0;
            shown.drawn = shown.without_predictions(time, tick_seconds);
            shown.idle = shown.spline.is_idle() && shown.correction.seconds_left == 0.0;
        }
        let settled = timeline.reached.settled.unwrap_or_default();
        self.predictions.retain(|&id, predictions| {
            let Some(shown) = find(&mut self.objects, id) else {
                // The object's spawn is awaited, or it is a ghost.
                predictions.confirm(settled, Vec3::ZERO);
                return predictions.is_awaited();
            };
            predictions.age(seconds);
            let real = shown.without_predictions(time, tick_seconds);
            shown.drawn = predictions.applied_to(real);
            if timeline
                .read(id, time)
                .is_some_and(|reading| predictions.confirm(reading.touched.max(settled), real.pose.position))
            {
                let revealed = predictions.applied_to(real);
                shown.correction.add(shown.drawn.pose, revealed.pose);
                shown.idle = false;
            } else {
                shown.drawn = predictions.applied_to(real);
            }
            !predictions.is_empty()
        });
    }
}
