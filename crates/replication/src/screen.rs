//! The poses that a game draws.
//!
//! A late sample or a new authority changes an object's curve under it. The screen keeps the object
//! where it was, as an offset from the new curve, and takes that offset to zero along a Hermite curve.

use fogline_protocol::{Motion, ObjectId, Pose, Seq, Tick};
use glam::{Quat, Vec3};

use crate::{
    Timeline,
    hermite::{hermite, turn_between},
    table::slot,
    timeline::CORRECTION_SPEED,
};

const BLEND_SECONDS: std::ops::RangeInclusive<f32> = 0.15..=2.0;
/// A shift below this, in metres or radians, is rounding.
const NEGLIGIBLE: f32 = 1e-4;

#[derive(Debug, Clone, Copy, Default)]
struct Correction {
    /// The offset and its velocity, in position and in rotation.
    shift: (Vec3, Vec3),
    turn: (Vec3, Vec3),
    seconds_left: f32,
}

impl Correction {
    fn add(&mut self, old: Pose, new: Pose) {
        let (shift, turn) = (old.position - new.position, turn_between(new.rotation, old.rotation));
        if shift.length() < NEGLIGIBLE && turn.length() < 10.0 * NEGLIGIBLE {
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
        let rotation = (Quat::from_scaled_axis(self.turn.0) * motion.pose.rotation).normalize();
        Motion { pose: Pose::new(motion.pose.position + self.shift.0, rotation), ..motion }
    }
}

#[derive(Debug)]
struct Shown {
    id: ObjectId,
    /// On its curve, and with its correction.
    on_curve: Motion,
    drawn: Motion,
    correction: Correction,
    jumped: Seq,
    /// Not drawn yet, so there is nothing to blend from.
    fresh: bool,
    /// `on_curve` did not come from the curve that is in use now.
    adrift: bool,
    /// Nothing will change until a sample comes.
    idle: bool,
    /// Until a sample comes it goes straight on, without turning, from this tick and place. Most of a crowd does,
    /// and is then drawn without a look at its samples.
    straight: Option<(Tick, Vec3)>,
}

#[derive(Debug, Default)]
pub struct Screen {
    objects: Vec<Option<Shown>>,
    count: usize,
    time: f64,
}

impl Screen {
    /// Shows an object at `motion` until the timeline says more.
    pub fn insert(&mut self, id: ObjectId, motion: Motion) {
        let shown = Shown {
            id,
            on_curve: motion,
            drawn: motion,
            correction: Correction::default(),
            jumped: Seq(0),
            fresh: true,
            adrift: false,
            idle: false,
            straight: None,
        };
        self.count += usize::from(slot(&mut self.objects, id.index()).replace(shown).is_none());
    }

    /// Draws an object at `motion` from now on, for an authority that has no timeline.
    pub fn place(&mut self, id: ObjectId, motion: Motion) {
        if let Some(shown) = self.objects.get_mut(id.index()).and_then(Option::as_mut).filter(|s| s.id == id)
        {
            (shown.on_curve, shown.drawn, shown.correction) = (motion, motion, Correction::default());
            shown.straight = None;
        }
    }

    pub fn remove(&mut self, id: ObjectId) {
        if self.get(id).is_some() {
            self.objects[id.index()] = None;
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

    /// Moves every object to `time`, in ticks, which must not be before the last.
    pub fn update(&mut self, timeline: &mut Timeline, time: f64) {
        let before = std::mem::replace(&mut self.time, time);
        let seconds = (time - before) as f32 * timeline.tick_seconds();
        for shown in self.objects.iter_mut().flatten() {
            let index = shown.id.index();
            let revised =
                timeline.tracks.get_mut(index).is_some_and(|track| std::mem::take(&mut track.revised));
            if shown.idle && !revised && !shown.adrift {
                continue;
            }
            if let Some((tick, from)) = shown.straight.filter(|_| !revised && !shown.adrift) {
                let gone = (time - tick.0 as f64) as f32 * timeline.tick_seconds();
                shown.on_curve.pose.position = from + shown.on_curve.linear_velocity * gone;
                shown.correction.fade(seconds);
                shown.drawn = shown.correction.applied_to(shown.on_curve);
                continue;
            }
            let fresh = std::mem::take(&mut shown.fresh);
            let Some(reading) = timeline.read(shown.id, time) else {
                shown.adrift = true;
                continue;
            };
            if fresh || reading.jumped > shown.jumped {
                (shown.correction, shown.jumped) = (Correction::default(), shown.jumped.max(reading.jumped));
            } else if revised || shown.adrift {
                // Where the object would have been drawn last time, had this been known then.
                let then = timeline.read(shown.id, before).filter(|then| then.jumped == reading.jumped);
                let then = then.map_or_else(|| reading.motion.after(-seconds), |then| then.motion);
                shown.correction.add(shown.on_curve.pose, then.pose);
            }
            shown.correction.fade(seconds);
            (shown.on_curve, shown.drawn) = (reading.motion, shown.correction.applied_to(reading.motion));
            shown.adrift = false;
            let last = timeline.tracks[index].forget_before(time);
            shown.idle =
                last.is_some_and(|(_, last)| last.is_at_rest()) && shown.correction.seconds_left == 0.0;
            let straight = last.filter(|(_, last)| last.angular_velocity == Vec3::ZERO && !last.is_at_rest());
            shown.straight = straight.map(|(tick, last)| (tick, last.pose.position));
        }
    }
}
