//! Keeps the shadows in one part of a group where the other part's objects are on screen.

use std::{collections::VecDeque, time::Duration};

use fogline_protocol::{Motion, ObjectId, Seq};
use fogline_simulation::{Divisible, Simulation};

use crate::Owner;

const PERIOD: Duration = Duration::from_millis(50);
/// Casts that may be on their way. On a link too slow for them all, shadows move in longer strides.
const MAX_UNSHOWN: usize = 10;
/// How far ahead an object's motion is carried, at most. A shadow cannot be stopped by what it hits, so one that is
/// sent where its object never goes does more harm than one that is late.
const MAX_FORESIGHT: Duration = Duration::from_millis(50);
/// An object that is this much further on than its speed explains, in metres, has been put there.
const JUMP: f32 = 1.0;

#[derive(Debug, Default)]
pub(crate) struct Caster {
    /// Until a part has an object of its own, nothing can meet its shadows, and they are left alone.
    is_awake: bool,
    /// Since the last cast.
    waited: Duration,
    /// By index.
    last: Vec<Option<(ObjectId, Motion)>>,
    unshown: VecDeque<Seq>,
}

impl Caster {
    /// Call it before `to` is given an object.
    pub(crate) fn wake<S: Simulation<Description: Divisible>>(&mut self, from: &Owner<S>, to: &mut Owner<S>) {
        if !self.is_awake {
            self.cast(from, to);
            self.is_awake = true;
        }
    }

    pub(crate) fn frame<S: Simulation<Description: Divisible>>(
        &mut self,
        elapsed: Duration,
        from: &Owner<S>,
        to: &mut Owner<S>,
    ) {
        while self.unshown.pop_front_if(|seq| *seq <= to.ledger.shown_to()).is_some() {}
        self.waited = (self.waited + elapsed.mul_f32(to.rate())).min(Duration::from_secs(1));
        if self.is_awake && self.waited + elapsed / 2 >= PERIOD && self.unshown.len() < MAX_UNSHOWN {
            self.cast(from, to);
        }
    }

    fn cast<S: Simulation<Description: Divisible>>(&mut self, from: &Owner<S>, to: &mut Owner<S>) {
        let within = std::mem::take(&mut self.waited).max(PERIOD);
        let foresight = (to.status().lag.mul_f32(to.rate()) + within).min(MAX_FORESIGHT).as_secs_f32();
        let (mut put, mut sent) = (Vec::new(), Vec::new());
        for (id, motion) in from.viewer().motions().filter(|(id, _)| to.intended().is_shadow(*id)) {
            if self.last.len() <= id.index() {
                self.last.resize(id.index() + 1, None);
            }
            let last = self.last[id.index()].replace((id, *motion)).filter(|(last, _)| *last == id);
            let has_jumped = last.map_or(!self.is_awake, |(_, last)| {
                let reach =
                    (last.linear_velocity.length() + motion.linear_velocity.length()) * within.as_secs_f32();
                last.is_at_rest() && motion.is_at_rest()
                    || last.pose.position.distance(motion.pose.position) > reach + JUMP
            });
            if last != Some((id, *motion)) {
                if has_jumped { &mut put } else { &mut sent }.push((id, motion.after(foresight).pose));
            }
        }
        for (poses, within) in [(put, Duration::ZERO), (sent, within)] {
            // It is refused only when the log is full, or an object has fallen out of range.
            if !poses.is_empty() && to.issue(S::Description::cast(poses, within)).is_ok() && !within.is_zero()
            {
                self.unshown.push_back(to.ledger.issued());
            }
        }
    }
}
