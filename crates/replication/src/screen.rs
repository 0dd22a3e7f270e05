//! The poses that a game draws.
//!
//! A late sample or a new authority changes an object's curve under it. The screen keeps the object
//! where it was, as an offset from the new curve, and takes that offset to zero along a Hermite curve.
//! On top of that come the owner's guesses at commands that are on their way.

use std::collections::BTreeMap;

use fogline_protocol::{Guess, Motion, ObjectId, Pose, Seq};
use glam::{Quat, Vec3};

use crate::{
    Timeline,
    guesses::Guesses,
    hermite::{hermite, turn_between},
    leg::Leg,
    table::slot,
    timeline::CORRECTION_SPEED,
};

const BLEND_SECONDS: std::ops::RangeInclusive<f32> = 0.15..=2.0;
/// A shift below this, in metres, is rounding.
const NEGLIGIBLE: f32 = 2e-4;

#[derive(Debug, Clone, Copy, Default)]
struct Correction {
    /// The offset and its velocity, in position and in rotation.
    shift: (Vec3, Vec3),
    turn: (Vec3, Vec3),
    seconds_left: f32,
}

impl Correction {
    fn add(&mut self, old: Pose, new: Pose) {
        let shift = old.position - new.position;
        if shift.length() < NEGLIGIBLE
            && (old.rotation * new.rotation.conjugate()).xyz().length() < 10.0 * NEGLIGIBLE
        {
            return;
        }
        self.shift.0 += shift;
        self.turn.0 = turn_between(new.rotation, Quat::from_scaled_axis(self.turn.0) * old.rotation);
        let seconds = self.shift.0.length().max(self.turn.0.length() / 4.0) / CORRECTION_SPEED;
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
            *offset = hermite(*offset, (Vec3::ZERO, Vec3::ZERO), self.seconds_left, seconds);
        }
        self.seconds_left -= seconds;
    }

    fn applied_to(&self, motion: Motion) -> Motion {
        if self.seconds_left == 0.0 {
            return motion;
        }
        let rotation =
            Motion { angular_velocity: self.turn.0, ..motion }.after(1.0).pose.rotation.normalize();
        Motion { pose: Pose::new(motion.pose.position + self.shift.0, rotation), ..motion }
    }
}

#[derive(Debug)]
struct Shown {
    id: ObjectId,
    /// With its correction, and any guesses.
    drawn: Motion,
    leg: Leg,
    correction: Correction,
    jumped: Seq,
    /// Not drawn yet, so there is nothing to blend from.
    fresh: bool,
    /// `leg` did not come from the timeline that is in use now.
    adrift: bool,
    /// Nothing will change until a sample comes.
    idle: bool,
}

impl Shown {
    /// Finds the leg for `time`. `is_changed` is for a curve that may no longer pass where it was drawn, at `before`.
    fn plan(&mut self, timeline: &mut Timeline, [before, time]: [f64; 2], is_changed: bool) {
        let (tick_seconds, fresh) = (timeline.tick_seconds(), std::mem::take(&mut self.fresh));
        let was = self.leg.at(before, tick_seconds);
        let then = is_changed.then(|| timeline.read(self.id, before)).flatten();
        let Some(now) = then.filter(|then| time < then.leg.until).or_else(|| timeline.read(self.id, time))
        else {
            return (self.leg, self.adrift) = (Leg::still(was, f64::INFINITY), true);
        };
        if fresh || now.jumped > self.jumped {
            (self.correction, self.jumped) = (Correction::default(), self.jumped.max(now.jumped));
        } else if is_changed {
            // Where the object would have been drawn last time, had this been known then.
            let then =
                then.filter(|then| then.jumped == now.jumped).map(|then| then.leg.at(before, tick_seconds));
            let then = then.unwrap_or_else(|| {
                now.leg.at(time, tick_seconds).after((before - time) as f32 * tick_seconds)
            });
            self.correction.add(was.pose, then.pose);
        }
        (self.leg, self.adrift) = (now.leg, false);
        timeline.forget_before(self.id, time);
    }

    fn unguessed(&self, time: f64, tick_seconds: f32) -> Motion {
        self.correction.applied_to(self.leg.at(time, tick_seconds))
    }
}

#[derive(Debug, Default)]
pub struct Screen {
    objects: Vec<Option<Shown>>,
    guesses: BTreeMap<ObjectId, Guesses>,
    count: usize,
    time: f64,
    tick_seconds: f32,
}

fn find(objects: &mut [Option<Shown>], id: ObjectId) -> Option<&mut Shown> {
    objects.get_mut(id.index())?.as_mut().filter(|shown| shown.id == id)
}

impl Screen {
    /// Shows an object at `motion` until the timeline says more.
    pub fn insert(&mut self, id: ObjectId, motion: Motion) {
        let (correction, jumped, adrift, idle) = Default::default();
        let shown = Shown {
            id,
            drawn: motion,
            leg: Leg::still(motion, 0.0),
            correction,
            jumped,
            fresh: true,
            adrift,
            idle,
        };
        self.count += usize::from(slot(&mut self.objects, id.index()).replace(shown).is_none());
    }

    /// Draws an object at `motion` from now on, for an authority that has no timeline.
    pub fn place(&mut self, id: ObjectId, motion: Motion) {
        if let Some(shown) = find(&mut self.objects, id) {
            (shown.leg, shown.drawn, shown.correction) =
                (Leg::still(motion, 0.0), motion, Correction::default());
            self.guesses.remove(&id);
        }
    }

    /// Shows what command `seq` is expected to do, until the timeline has it. A jump also puts a new object on screen.
    pub fn guess(&mut self, seq: Seq, guess: Guess) {
        if let Some(pose) = guess.jump.filter(|_| self.get(guess.id).is_none()) {
            self.insert(guess.id, Motion::at_rest(pose));
        }
        if let Some(shown) = find(&mut self.objects, guess.id) {
            let guesses = self.guesses.entry(guess.id).or_default();
            guesses.add(seq, guess);
            shown.drawn = guesses.applied_to(shown.unguessed(self.time, self.tick_seconds));
        }
    }

    /// Leaves each object where it is drawn, for an authority that starts from there.
    pub fn adopt_drawn(&mut self) {
        self.guesses.clear();
        for shown in self.objects.iter_mut().flatten() {
            (shown.leg, shown.correction) = (Leg::still(shown.drawn, 0.0), Correction::default());
        }
    }

    /// Whether every command that has been guessed at for an object is in what its authority has sent.
    pub fn is_confirmed(&self, id: ObjectId) -> bool {
        self.guesses.get(&id).is_none_or(Guesses::are_confirmed)
    }

    /// An object as it would be drawn with no guesses.
    pub fn unguessed(&self, id: ObjectId) -> Option<Motion> {
        let shown = self.objects.get(id.index())?.as_ref().filter(|shown| shown.id == id)?;
        Some(shown.unguessed(self.time, self.tick_seconds))
    }

    pub fn remove(&mut self, id: ObjectId) {
        if self.get(id).is_some() {
            self.objects[id.index()] = None;
            self.guesses.remove(&id);
            self.count -= 1;
        }
    }

    pub fn get(&self, id: ObjectId) -> Option<&Motion> {
        self.objects.get(id.index())?.as_ref().filter(|shown| shown.id == id).map(|shown| &shown.drawn)
    }

    pub fn iter(&self) -> impl Iterator<Item = (ObjectId, &Motion)> {
        self.objects.iter().flatten().map(|shown| (shown.id, &shown.drawn))
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The next update comes from another authority's timeline.
    pub fn change_timeline(&mut self) {
        self.objects.iter_mut().flatten().for_each(|shown| shown.adrift = true);
    }

    /// The next update comes from a timeline that has other ids for the objects, and counts other commands. One that has no new id goes.
    pub fn rename(&mut self, new_id: impl Fn(ObjectId) -> Option<ObjectId>) {
        (self.count, self.guesses) = Default::default();
        for shown in std::mem::take(&mut self.objects).into_iter().flatten() {
            if let Some(id) = new_id(shown.id) {
                let shown = Shown { id, jumped: Seq(0), adrift: true, ..shown };
                self.count += usize::from(slot(&mut self.objects, id.index()).replace(shown).is_none());
            }
        }
    }

    /// Moves every object to `time`, in ticks, which must not be before the last.
    pub fn update(&mut self, timeline: &mut Timeline, time: f64) {
        let (before, tick_seconds) = (std::mem::replace(&mut self.time, time), timeline.tick_seconds());
        let seconds = (time - before) as f32 * tick_seconds;
        (timeline.shown, self.tick_seconds) = (time, tick_seconds);
        for (index, shown) in self.objects.iter_mut().enumerate() {
            let Some(shown) = shown else { continue };
            let is_changed = timeline.revised.get_mut(index).is_some_and(std::mem::take) || shown.adrift;
            if is_changed || time >= shown.leg.until {
                shown.plan(timeline, [before, time], is_changed);
            } else if shown.idle {
                continue;
            }
            shown.correction.fade(seconds);
            shown.drawn = shown.unguessed(time, tick_seconds);
            shown.idle = shown.leg.is_idle() && shown.correction.seconds_left == 0.0;
        }
        let settled = timeline.reached.settled.unwrap_or_default();
        self.guesses.retain(|&id, guesses| {
            let Some(shown) = find(&mut self.objects, id) else { return false };
            guesses.age(seconds);
            shown.drawn = guesses.applied_to(shown.unguessed(time, tick_seconds));
            if timeline.read(id, time).is_some_and(|reading| guesses.confirm(reading.touched.max(settled))) {
                let revealed = guesses.applied_to(shown.unguessed(time, tick_seconds));
                shown.correction.add(shown.drawn.pose, revealed.pose);
                shown.idle = false;
            }
            !guesses.is_empty()
        });
    }
}
