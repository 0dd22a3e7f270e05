//! Predicts the effect of a frame's commands, to show until their authority has confirmed them.
//!
//! Only a body that moves alone can be predicted without a step: one that has no joint, meets nothing that moves, and
//! feels no force but gravity.
//! If any command of a frame cannot be predicted, none is, so that they all appear together.

mod trajectory;

use std::{cell::Cell, collections::BTreeMap};

use fogline_protocol::{CommandPrediction, Motion, ObjectId, Pose, PredictedOutcome};
use fogline_simulation::PredictionContext;
use glam::Vec3;
use rapier3d::parry::query;

use super::{
    BodyKind, Command, PhysicsDescription, command::radial_impulse_at, description::Entry,
    waking::CONTACT_MARGIN,
};

/// The effort budget: how many bodies a frame's predictions may look at in all. That takes about a millisecond.
const EFFORT: usize = 100_000;
/// An exact query between two shapes counts as looking at this many bodies.
const QUERY_EFFORT: usize = 100;

/// All that a frame's commands do to one body.
#[derive(Debug, Clone, Copy, Default)]
struct Change {
    /// The index, within the frame, of the last command that changed the body.
    command: usize,
    jump: Option<Pose>,
    /// `linear` and `angular` are added to the body's velocities, which a jump has first set to zero.
    linear: Vec3,
    angular: Vec3,
    is_removed: bool,
    /// Whether this change makes an earlier prediction's head start wrong.
    ends_prediction: bool,
}

/// A body that a changed one may meet.
#[derive(Debug, Clone, Copy)]
struct Neighbour<'a> {
    entry: &'a Entry,
    /// The body's motion, with this frame's changes.
    motion: Motion,
    /// Whether the body will soon be shown doing something that has not been predicted.
    is_uncertain: bool,
    has_jumped: bool,
}

/// Gathers a frame's commands into a change for each body, and predicts those changes.
struct Predictor<'a> {
    description: &'a PhysicsDescription,
    context: &'a PredictionContext<'a, PhysicsDescription>,
    changes: BTreeMap<ObjectId, Change>,
    must_wait: bool,
    effort: Cell<usize>,
}

impl PhysicsDescription {
    pub(super) fn predictions(
        &self,
        commands: &[&Command],
        context: &PredictionContext<'_, Self>,
    ) -> Vec<(usize, CommandPrediction)> {
        let mut predictor = Predictor {
            description: self,
            context,
            changes: BTreeMap::new(),
            must_wait: false,
            effort: EFFORT.into(),
        };
        for (index, command) in commands.iter().enumerate() {
            predictor.add(index, command);
        }
        if predictor.changes.is_empty() {
            return Vec::new();
        }
        predictor.predict_all().unwrap_or_else(|| predictor.mark_waiting())
    }
}

impl<'a> Predictor<'a> {
    fn entry(&self, id: ObjectId) -> Option<&'a Entry> {
        self.description.entry(id).or(self.context.shown.entry(id)).ok()
    }

    /// Takes `effort` from the frame's budget. `None` if too little is left.
    fn spend(&self, effort: usize) -> Option<()> {
        let left = self.effort.get().checked_sub(effort)?;
        self.effort.set(left);
        Some(())
    }

    /// A body's motion on screen, with the frame's commands so far.
    fn motion(&self, id: ObjectId) -> Option<Motion> {
        let change = self.changes.get(&id).copied().unwrap_or_default();
        let mut motion = change.jump.map(Motion::at_rest).or_else(|| (self.context.motion)(id))?;
        motion.linear_velocity += change.linear;
        motion.angular_velocity += change.angular;
        Some(motion)
    }

    fn change(&mut self, command: usize, id: ObjectId) -> &mut Change {
        let change = self.changes.entry(id).or_default();
        change.command = command;
        change
    }

    fn jump(&mut self, command: usize, id: ObjectId, to: Motion) {
        let change = self.change(command, id);
        change.jump = Some(to.pose);
        change.linear = to.linear_velocity;
        change.angular = to.angular_velocity;
    }

    /// Changes a dynamic body's velocities by what `push` makes of its present motion.
    fn push(&mut self, command: usize, id: ObjectId, push: impl FnOnce(&Entry, Motion) -> [Vec3; 2]) {
        let Some(entry) = self.entry(id).filter(|entry| entry.kind == BodyKind::Dynamic) else { return };
        let [linear, angular] = self.motion(id).map(|motion| push(entry, motion)).unwrap_or_default();
        let change = self.change(command, id);
        change.linear += linear;
        change.angular += angular;
    }

    fn add(&mut self, index: usize, command: &Command) {
        match *command {
            Command::Spawn { id, ref body } => self.jump(index, id, body.start()),
            Command::Remove { id } if self.entry(id).is_some_and(|entry| entry.is_ghost) => {}
            Command::Remove { id } => self.change(index, id).is_removed = true,
            Command::Teleport { id, pose } => {
                let is_dynamic = self.description.is_dynamic(id);
                let kept = self.motion(id).filter(|_| is_dynamic).map(Motion::awake).unwrap_or_default();
                self.jump(index, id, Motion { pose, ..kept });
            }
            Command::Impulse { id, impulse, point } => self.push(index, id, |entry, motion| {
                let mass = entry.body.rapier_mass();
                let centre = motion.pose.position + motion.pose.rotation * mass.local_com;
                let twist = point.map_or(Vec3::ZERO, |point| (point - centre).cross(impulse));
                [impulse * mass.inv_mass, mass.world_inv_inertia(&motion.pose.rotation).mul_vec(twist)]
            }),
            Command::AngularImpulse { id, impulse } => self.push(index, id, |entry, motion| {
                [
                    Vec3::ZERO,
                    entry.body.rapier_mass().world_inv_inertia(&motion.pose.rotation).mul_vec(impulse),
                ]
            }),
            Command::SetVelocity { id, linear, angular } => {
                self.push(index, id, |_, motion| {
                    [linear - motion.linear_velocity, angular - motion.angular_velocity]
                });
            }
            Command::RadialImpulse { centre, radius, impulse } => {
                if self.spend(self.description.len()).is_none() {
                    self.must_wait = true;
                    return;
                }
                for id in self.description.entries().map(|entry| entry.id) {
                    if let Some(push) = self
                        .motion(id)
                        .and_then(|now| radial_impulse_at(centre, radius, impulse, now.pose.position))
                    {
                        self.push(index, id, |entry, _| {
                            [push * entry.body.rapier_mass().inv_mass, Vec3::ZERO]
                        });
                    }
                }
            }
            Command::Join { joint, .. } => {
                self.must_wait = true;
                for id in joint.bodies {
                    self.change(index, id).ends_prediction = true;
                }
            }
            Command::SetKind { id, .. } | Command::SetBody { id, .. } => {
                self.must_wait = true;
                self.change(index, id).ends_prediction = true;
            }
            Command::Unjoin { .. } => self.must_wait = true,
            Command::SetGravity { gravity } => self.must_wait |= gravity != self.context.shown.gravity,
            // These show nothing at once.
            Command::MoveKinematic { .. }
            | Command::TimedMove { .. }
            | Command::SetForce { .. }
            | Command::SetJoint { .. }
            | Command::SetField { .. }
            | Command::RemoveField { .. }
            | Command::SetSolver { .. }
            | Command::ReportContacts { .. }
            | Command::SpawnGhost { .. }
            | Command::GhostUpdate { .. }
            | Command::Guide { .. } => {}
        }
    }

    /// Every body that is on screen, or will be by the time that this frame's commands are.
    fn neighbours(&self) -> Option<Vec<Neighbour<'a>>> {
        self.spend(self.description.len())?;
        let present = self.description.entries().map(|entry| {
            let motion = self.motion(entry.id);
            Neighbour {
                entry,
                motion: motion.unwrap_or(entry.ghost_motion()),
                is_uncertain: !entry.is_ghost && (motion.is_none() || (self.context.is_awaited)(entry.id)),
                has_jumped: self.changes.get(&entry.id).is_some_and(|change| change.jump.is_some()),
            }
        });
        let is_leaving = |entry: &&Entry| {
            self.description.entry(entry.id).is_err() && !self.changes.contains_key(&entry.id)
        };
        let leaving = self.context.shown.entries().filter(is_leaving).filter_map(|entry| {
            Some(Neighbour {
                entry,
                motion: (self.context.motion)(entry.id)?,
                is_uncertain: true,
                has_jumped: false,
            })
        });
        Some(present.chain(leaving).collect())
    }

    fn predict_all(&self) -> Option<Vec<(usize, CommandPrediction)>> {
        if self.must_wait {
            return None;
        }
        let neighbours = self.neighbours()?;
        let prediction = |(&id, change): (&ObjectId, &Change)| {
            Some((change.command, self.prediction(id, change, &neighbours)?))
        };
        self.changes.iter().map(prediction).collect()
    }

    fn prediction(
        &self,
        id: ObjectId,
        change: &Change,
        neighbours: &[Neighbour<'a>],
    ) -> Option<CommandPrediction> {
        let shown = (self.context.motion)(id);
        let entry =
            self.entry(id).filter(|entry| entry.joints.is_empty() && !(self.context.is_awaited)(id))?;
        if let Some(old) = shown.filter(|_| change.is_removed || change.jump.is_some()) {
            // A body near others cannot leave early: they would hang in the air, or bounce off nothing.
            if !self.dynamic_near(entry, old, neighbours)?.is_empty() {
                return None;
            }
        }
        if change.is_removed {
            return Some(CommandPrediction::only(id, PredictedOutcome::Vanishes));
        }
        let Some(pose) = change.jump else {
            return self.predict_trajectory(entry, shown?, change, neighbours);
        };
        let arrival = Motion::at_rest(pose);
        if entry.kind == BodyKind::Dynamic && (change.linear, change.angular) != (Vec3::ZERO, Vec3::ZERO) {
            return self.predict_trajectory(entry, arrival, change, neighbours);
        }
        // Until the authority has applied the jump, other bodies would pass through this one.
        self.dynamic_near(entry, arrival, neighbours)?.is_empty().then(|| CommandPrediction::at(id, pose))
    }

    /// The dynamic bodies that touch `entry` when it has `motion`, or could before the command is confirmed. `None` if
    /// the effort budget is spent.
    fn dynamic_near(
        &self,
        entry: &Entry,
        motion: Motion,
        neighbours: &[Neighbour<'a>],
    ) -> Option<Vec<ObjectId>> {
        self.spend(neighbours.len())?;
        let seconds = self.context.lag;
        let mut near = Vec::new();
        for other in
            neighbours.iter().filter(|other| other.entry.kind == BodyKind::Dynamic && !other.has_jumped)
        {
            let falling = if other.motion.is_at_rest() {
                0.0
            } else {
                self.description.gravity.length() * seconds / 2.0
            };
            let closing = other.motion.linear_velocity.distance(motion.linear_velocity) + falling;
            let margin = CONTACT_MARGIN + closing * seconds;
            let apart = other.motion.pose.position.distance(motion.pose.position);
            if apart < entry.body.reach + other.entry.body.reach + margin && entry.collides_with(other.entry)
            {
                for [(here, own), (there, theirs)] in
                    entry.body.colliding_pairs(motion.pose, &other.entry.body, other.motion.pose)
                {
                    self.spend(QUERY_EFFORT)?;
                    if !matches!(query::contact(&here, own, &there, theirs, margin), Ok(None)) {
                        near.push(other.entry.id);
                        break;
                    }
                }
            }
        }
        Some(near)
    }

    /// Marks each changed body as waiting for its authority.
    fn mark_waiting(&self) -> Vec<(usize, CommandPrediction)> {
        let mut waiting = Vec::new();
        let mut new_walls = Vec::new();
        for (&id, change) in &self.changes {
            let outcome =
                if change.ends_prediction { PredictedOutcome::Exact } else { PredictedOutcome::Unknown };
            waiting.push((change.command, CommandPrediction::only(id, outcome)));
            let wall = self.entry(id).filter(|entry| entry.kind != BodyKind::Dynamic).zip(change.jump);
            new_walls.extend(wall.map(|(entry, pose)| (change.command, entry, pose)));
        }
        if new_walls.is_empty() {
            return waiting;
        }
        // A predicted body's head start could carry it into one of the new walls.
        self.effort.set(EFFORT);
        let mut ahead = self.neighbours().unwrap_or_default();
        ahead.retain(|neighbour| (self.context.is_ahead)(neighbour.entry.id));
        for (command, entry, pose) in new_walls {
            let near = self.dynamic_near(entry, Motion::at_rest(pose), &ahead).unwrap_or_default();
            waiting.extend(
                near.into_iter().map(|id| (command, CommandPrediction::only(id, PredictedOutcome::Exact))),
            );
        }
        waiting
    }
}
