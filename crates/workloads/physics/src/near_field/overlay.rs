//! The poses that a near field puts on screen in place of the worker's.

use fogline_protocol::{Motion, ObjectId, Pose};
use fogline_simulation::Slots;
use glam::{Quat, Vec3};

use crate::guide::turn_between;

/// The offset with which a body crosses the border halves in this many seconds.
const HALF_LIFE_SECONDS: f32 = 0.06;
/// An offset under this many metres and radians is over.
const NEGLIGIBLE: f32 = 1e-3;
/// A body that is further than this many metres from itself has been teleported, and is not blended.
const MAX_OFFSET_METRES: f32 = 3.0;

#[derive(Debug, Clone, Copy)]
struct Drawn {
    motion: Motion,
    /// The offset from the pose of the side that has the body.
    shift: Vec3,
    turn: Vec3,
    is_near: bool,
}

/// The bodies that are in the near field, or have just left it and are still being blended.
#[derive(Debug, Default)]
pub struct Overlay {
    drawn: Slots<Drawn>,
    ids: Vec<ObjectId>,
}

impl Overlay {
    pub fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.drawn.get(id).ok().map(|drawn| drawn.motion)
    }

    pub fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.ids.iter().filter_map(|id| Some((*id, self.motion(*id)?)))
    }

    /// Draws a frame of `seconds`, from the motions of the near field's bodies and those of the whole group.
    pub fn draw(
        &mut self,
        seconds: f32,
        near: impl Iterator<Item = (ObjectId, Motion)>,
        far: &dyn Fn(ObjectId) -> Option<Motion>,
    ) {
        let kept = 0.5_f32.powf(seconds / HALF_LIFE_SECONDS);
        let mut last: Vec<_> =
            self.ids.drain(..).filter_map(|id| Some((id, self.drawn.remove(id)?))).collect();
        last.sort_unstable_by_key(|(id, _)| *id);
        let before = |id| last.binary_search_by_key(&id, |(id, _)| *id).ok().map(|at| last[at].1);
        for (id, motion) in near {
            let entering = || far(id).map(|far| Drawn::offset(far.pose, motion, true));
            let drawn = before(id).map(|last| last.next(motion, true, seconds, kept)).or_else(entering);
            self.insert(id, drawn.unwrap_or(Drawn::offset(motion.pose, motion, true)));
        }
        for &(id, last) in &last {
            let leaving = far(id)
                .filter(|_| self.drawn.get(id).is_err())
                .map(|far| last.next(far, false, seconds, kept));
            if let Some(drawn) =
                leaving.filter(|drawn| drawn.shift.length() + drawn.turn.length() > NEGLIGIBLE)
            {
                self.insert(id, drawn);
            }
        }
    }

    /// Shows at once where the game's own engine has put a body of the near field.
    pub fn place(&mut self, id: ObjectId, motion: Motion) {
        if let Some(drawn) = self.drawn.get_mut(id).filter(|drawn| drawn.is_near) {
            *drawn = Drawn::offset(motion.pose, motion, true);
        }
    }

    fn insert(&mut self, id: ObjectId, drawn: Drawn) {
        self.drawn.insert(id, drawn);
        self.ids.push(id);
    }
}

impl Drawn {
    /// A body that its side has at `motion`, and that is drawn at `pose`.
    fn offset(pose: Pose, motion: Motion, is_near: bool) -> Self {
        let is_close = pose.position.distance(motion.pose.position) <= MAX_OFFSET_METRES;
        let pose = if is_close { pose } else { motion.pose };
        let shift = pose.position - motion.pose.position;
        Self {
            motion: Motion { pose, ..motion },
            shift,
            turn: turn_between(motion.pose.rotation, pose.rotation),
            is_near,
        }
    }

    /// The same body `seconds` later, by when only the share `kept` of its offset is left.
    fn next(self, motion: Motion, is_near: bool, seconds: f32, kept: f32) -> Self {
        if is_near != self.is_near {
            return Self::offset(self.motion.after(seconds).pose, motion, is_near);
        }
        let [shift, turn] = [self.shift, self.turn].map(|offset| offset * kept);
        if shift.length() + turn.length() <= NEGLIGIBLE {
            return Self { motion, shift: Vec3::ZERO, turn: Vec3::ZERO, is_near };
        }
        let pose =
            Pose::new(motion.pose.position + shift, Quat::from_scaled_axis(turn) * motion.pose.rotation);
        Self { motion: Motion { pose, ..motion }, shift, turn, is_near }
    }
}
