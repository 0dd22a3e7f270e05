//! Keeps the ghosts in one part of a split group where the other part's objects are on screen.

use std::{collections::VecDeque, time::Duration};

use fogline_protocol::{Motion, ObjectId, Seq};
use fogline_simulation::{Simulation, Splittable};

use crate::Owner;

const PERIOD: Duration = Duration::from_millis(50);
/// The most updates that may be on their way. On a link too slow for them all, ghosts move in longer strides.
const MAX_UNSHOWN: usize = 10;
/// A steady object's ghost is sent this far ahead, and left to go there unless its object strays.
const STEADY_LOOKAHEAD: Duration = Duration::from_millis(500);
/// How far an object may stray from its last update before its ghost is updated again.
const MAX_DRIFT_METRES: f32 = 0.1;
/// An object that has moved this many metres further than its speed explains has been teleported.
const JUMP: f32 = 1.0;

/// The last update that a ghost was given.
#[derive(Debug, Clone, Copy)]
struct GhostUpdate {
    id: ObjectId,
    motion: Motion,
    age: Duration,
    /// Whether the ghost was teleported to its place, and so is not moving.
    was_put: bool,
}

/// Issues the commands that move the ghosts of one part.
#[derive(Debug, Default)]
pub(crate) struct GhostUpdater {
    /// Until a part has an object of its own, nothing can meet its ghosts, and they are left alone.
    is_awake: bool,
    /// The simulated time since the ghosts were last moved.
    waited: Duration,
    /// The last update of each ghost, by object index.
    last: Vec<Option<GhostUpdate>>,
    /// The commands that move ghosts and are not yet on screen.
    unshown: VecDeque<Seq>,
}

impl GhostUpdater {
    /// Brings the ghosts up to date and starts to move them. Call it before `to` is given an object.
    pub(crate) fn wake<S: Simulation<Description: Splittable>>(
        &mut self,
        from: &Owner<S>,
        to: &mut Owner<S>,
    ) {
        if !self.is_awake {
            self.move_ghosts(from, to);
            self.is_awake = true;
        }
    }

    pub(crate) fn frame<S: Simulation<Description: Splittable>>(
        &mut self,
        elapsed: Duration,
        from: &Owner<S>,
        to: &mut Owner<S>,
    ) {
        while self.unshown.pop_front_if(|seq| *seq <= to.command_log.shown_to()).is_some() {}
        self.waited = (self.waited + elapsed.mul_f32(to.rate())).min(Duration::from_secs(1));
        if self.is_awake && self.waited + elapsed / 2 >= PERIOD && self.unshown.len() < MAX_UNSHOWN {
            self.move_ghosts(from, to);
        }
    }

    fn move_ghosts<S: Simulation<Description: Splittable>>(&mut self, from: &Owner<S>, to: &mut Owner<S>) {
        let waited = std::mem::take(&mut self.waited).max(PERIOD);
        let (within, lookahead) = if S::Description::IS_STEADY {
            let within = STEADY_LOOKAHEAD.max(waited);
            (within, within + to.status().lag.mul_f32(to.rate()))
        } else {
            // A ghost cannot be stopped by what it hits. Sent ahead of a body that lands, it would press the body
            // below into the ground, whose own ghost would then throw the first one off.
            (waited, Duration::ZERO)
        };
        let mut put = Vec::new();
        let mut sent = Vec::new();
        for (id, motion) in from.viewer().motions() {
            if self.last.len() <= id.index() {
                self.last.resize(id.index() + 1, None);
            }
            let slot = &mut self.last[id.index()];
            let has_jumped = match slot.as_mut().filter(|last| last.id == id) {
                None => !self.is_awake,
                Some(last) if last.motion == motion => continue,
                Some(last) => {
                    last.age += waited;
                    let drift = last
                        .motion
                        .after(last.age.as_secs_f32())
                        .pose
                        .position
                        .distance(motion.pose.position);
                    if drift < MAX_DRIFT_METRES
                        && !last.was_put
                        && last.age + waited <= within
                        && !motion.is_at_rest()
                    {
                        continue;
                    }
                    let speeds = last.motion.linear_velocity.length() + motion.linear_velocity.length();
                    last.motion.is_at_rest() && motion.is_at_rest()
                        || drift > speeds * waited.as_secs_f32() + JUMP
                }
            };
            *slot = Some(GhostUpdate { id, motion, age: Duration::ZERO, was_put: has_jumped });
            if to.intended().is_ghost(id) {
                if has_jumped {
                    put.push((id, motion.pose));
                } else {
                    sent.push((id, motion.after(lookahead.as_secs_f32()).pose));
                }
            }
        }
        for (poses, within) in [(put, Duration::ZERO), (sent, within)] {
            // The command is refused only when the log is full, or an object has fallen out of range.
            if !poses.is_empty()
                && to.issue(S::Description::move_ghosts(poses, within)).is_ok()
                && !within.is_zero()
            {
                self.unshown.push_back(to.command_log.issued());
            }
        }
    }
}
