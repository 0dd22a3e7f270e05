//! A near field while it runs: a second, small simulation in the game, and its commands to and from the whole group.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use fogline_lease::Frame;
use fogline_offload::Owner;
use fogline_physics::{
    MoveTimer, PhysicsDescription, PhysicsSimulation,
    near_field::{EventMerger, NearField, Side, Sides, moved_body, placements, settings},
    radial_impulse_at,
};
use fogline_protocol::Seq;
use fogline_simulation::Simulation;

use crate::{Command, Motion, ObjectId, PhysicsEvent, Refused, Vec3};

/// The most rounds of guides that may be on their way. On a link that is too slow for them all, they come less often.
const MAX_UNSHOWN_ROUNDS: usize = 16;

/// A radial impulse. It reaches past the near field, so that gets it only when the worker's shows.
#[derive(Debug)]
struct Blast {
    /// Its number among the whole group's commands.
    seq: Seq,
    centre: Vec3,
    radius: f32,
    impulse: f32,
    /// The bodies that were simulated in the game when it was issued. Any that join later bring its effect with them.
    bodies: Vec<ObjectId>,
}

#[derive(Debug)]
pub(super) struct NearPart<S: Simulation> {
    pub(super) owner: Owner<S>,
    pub(super) field: NearField,
    move_timer: MoveTimer,
    /// The numbers of the rounds of guides that the worker has yet to show.
    unshown_rounds: VecDeque<Seq>,
    blasts: VecDeque<Blast>,
    /// The commands since the last frame that the whole group has not been given.
    kept: Vec<Command>,
}

/// A frame that takes no time, and so only carries out the commands that are waiting.
pub(super) fn at_once(frame: Frame<'_>) -> Frame<'_> {
    Frame { elapsed: Duration::ZERO, ..frame }
}

/// The simulated seconds by which a command that is issued now takes effect after what is on screen.
fn lead_seconds<S: Simulation>(owner: &Owner<S>) -> f32 {
    let viewer = owner.viewer();
    // A game's own engine is drawn as it is.
    let ticks_ahead = if S::EXTERNAL { 0.0 } else { viewer.tick().0 as f64 - viewer.time() };
    (owner.lead().as_secs_f32() * owner.rate()).max(ticks_ahead as f32 / owner.tick_hz() as f32)
}

impl<S: Simulation<Description = PhysicsDescription>> NearPart<S> {
    pub(super) fn new(far: &Owner<S>) -> Self {
        let mut part = Self {
            owner: Owner::new(far.tick_hz()),
            field: NearField::default(),
            move_timer: MoveTimer::default(),
            unshown_rounds: VecDeque::new(),
            blasts: VecDeque::new(),
            kept: Vec::new(),
        };
        part.issue_all(settings(far.intended()));
        part
    }

    /// The commands are copies of what the whole group has accepted, so the smaller one accepts them too.
    pub(super) fn issue_all(&mut self, commands: impl IntoIterator<Item = Command>) {
        for command in commands {
            _ = self.owner.issue(command);
        }
    }

    /// Gives one of the game's commands to the whole group, to the near field, or to both.
    pub(super) fn issue(&mut self, far: &mut Owner<S>, command: Command) -> Result<(), Refused> {
        if self.field.takes_alone(&command, self.owner.intended()) {
            self.owner.issue(command.clone())?;
            self.field.takes(&command, self.owner.intended());
            self.kept.push(command);
            return Ok(());
        }
        far.issue(command.clone())?;
        if let Command::RadialImpulse { centre, radius, impulse } = command {
            let [seq, _] = far.command_numbers();
            self.blasts.push_back(Blast {
                seq,
                centre,
                radius,
                impulse,
                bodies: self.field.simulated().collect(),
            });
        }
        self.relay(command);
        Ok(())
    }

    fn relay(&mut self, command: Command) {
        if let Command::TimedMove { id, pose, within, .. } = command {
            // The move is timed afresh, since the game's simulation has no link to wait for.
            if self.field.takes(&Command::MoveKinematic { id, pose, within }, self.owner.intended()) {
                let command = self.move_timer.command(id, pose, within, self.owner.owner_clock());
                self.issue_all([command]);
            }
        } else if self.field.takes(&command, self.owner.intended()) {
            self.issue_all([command]);
        }
    }

    /// A body's motion in the game's simulation, `seconds` before the step that it is at.
    fn motion(&self, id: ObjectId, seconds: f32) -> Option<Motion> {
        Some(self.owner.authority()?.simulation().motion(id)?.after(-seconds))
    }

    /// Advances by a frame that the whole group has just shown.
    pub(super) fn frame(
        &mut self,
        far: &mut Owner<S>,
        controlled: &BTreeSet<ObjectId>,
        events: &mut EventMerger,
        frame: Frame<'_>,
    ) {
        let seconds = frame.elapsed.as_secs_f32() * far.rate();
        let [_, shown] = far.command_numbers();
        while self.unshown_rounds.pop_front_if(|seq| *seq <= shown).is_some() {}
        self.field.seams.clear();
        self.release_blasts(shown);
        if self.field.is_hurried() {
            self.owner.frame(at_once(frame), |_, _| {});
            self.plan(far, controlled, 0.0, seconds);
        }
        self.step(far, events, frame);
        self.plan(far, controlled, seconds, 0.0);
    }

    /// Takes a last frame, and gives its bodies back to a group that is in the game again.
    pub(super) fn finish(&mut self, far: &mut Owner<S>, events: &mut EventMerger, frame: Frame<'_>) {
        self.release_blasts(Seq(u64::MAX));
        // A game's own engine will not get to carry these out in the near field.
        let kept = std::mem::take(&mut self.kept);
        self.step(far, events, frame);
        self.place_bodies(far, lead_seconds(&self.owner) - lead_seconds(far));
        for command in kept.into_iter().filter(|_| S::EXTERNAL) {
            _ = far.issue(command);
        }
        far.frame(at_once(frame), |_, _| {});
    }

    fn release_blasts(&mut self, shown: Seq) {
        while let Some(blast) = self.blasts.pop_front_if(|blast| blast.seq <= shown) {
            let push = |&id: &ObjectId| {
                let position = self.motion(id, 0.0)?.pose.position;
                let impulse = radial_impulse_at(blast.centre, blast.radius, blast.impulse, position)?;
                Some(Command::Impulse { id, impulse, point: None })
            };
            let pushes: Vec<_> = blast.bodies.iter().filter_map(push).collect();
            if !pushes.is_empty() {
                self.field.hurry();
            }
            self.issue_all(pushes);
        }
    }

    fn step(&mut self, far: &mut Owner<S>, events: &mut EventMerger, frame: Frame<'_>) {
        self.kept.clear();
        self.owner.set_rate(far.rate());
        self.owner.frame(frame, |_, _| {});
        self.owner.forget_unused_ids();
        while let Some(event) = self.owner.next_event() {
            if let PhysicsEvent::JointBroken(id) = event {
                _ = far.issue(Command::Unjoin { id });
            }
            events.add(event, true, Some((&self.field, self.owner.intended())));
        }
    }

    /// Issues the commands that keep the two simulations together, `elapsed` simulated seconds after the last call. The
    /// near field's screen is `behind` the whole group's by so many seconds.
    fn plan(&mut self, far: &mut Owner<S>, controlled: &BTreeSet<ObjectId>, elapsed: f32, behind: f32) {
        let lead = lead_seconds(&self.owner) - behind;
        let simulation = self.owner.authority().map(|authority| authority.simulation());
        let sides = Sides {
            far: Side {
                description: far.intended(),
                motion: &|id| far.viewer().motion(id),
                lead: lead_seconds(far),
            },
            unpredicted: &|id| far.unpredicted_motion(id),
            near: Side {
                description: self.owner.intended(),
                motion: &|id| Some(simulation?.motion(id)?.after(-lead)),
                lead,
            },
            controlled,
            is_confirmed: &|id| far.shown().body(id).is_some() && far.is_confirmed(id),
            elapsed,
            step: 1.0 / far.tick_hz() as f32,
            is_external: S::EXTERNAL,
        };
        let commands = self.field.frame(sides, self.unshown_rounds.len() < MAX_UNSHOWN_ROUNDS);
        let added = commands
            .near
            .iter()
            .filter_map(|command| if let Command::Spawn { id, .. } = command { Some(*id) } else { None });
        let unpredicted: BTreeSet<_> = added.filter(|id| !far.is_predicted(*id)).collect();
        self.issue_all(commands.near);
        // These bodies have joined as the screen has them, which lacks what is still on its way to the worker.
        let missed = far
            .unshown_commands()
            .filter(|command| moved_body(command).is_some_and(|id| unpredicted.contains(&id)));
        for command in missed {
            self.relay(command.clone());
        }
        // A command is refused only if the log is full, and then the next round tries again.
        let issued = commands.far.into_iter().filter_map(|command| far.issue(command).ok()).count();
        self.unshown_rounds.extend((issued > 0).then(|| far.command_numbers()[0]));
    }

    /// Gives the whole group the motions that the bodies which the game leads had `seconds` before their last step.
    fn place_bodies(&self, far: &mut Owner<S>, seconds: f32) {
        let near =
            Side { description: self.owner.intended(), motion: &|id| self.motion(id, seconds), lead: 0.0 };
        for command in placements(near, self.field.leading()) {
            _ = far.issue(command);
        }
    }

    /// Makes the whole group's commands describe the bodies that the game leads, with every command so far.
    pub(super) fn share_bodies(&mut self, far: &mut Owner<S>) {
        let near = self.owner.copy::<PhysicsSimulation>();
        let near = Side {
            description: self.owner.intended(),
            motion: &|id| near.simulation().motion(id),
            lead: 0.0,
        };
        for command in placements(near, self.field.leading()) {
            _ = far.issue(command);
        }
    }
}
