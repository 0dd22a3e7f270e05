//! The bodies, joints and settings of a physics group, without their motion.

mod checks;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use fogline_protocol::{AssetHash, CommandPrediction, GroupKind, Malformed, Motion, ObjectId, Pose};
use fogline_simulation::{
    Appearance, Assets, CommandTarget, Description, Disturbance, MembershipChange, PredictionContext,
    Refused, Slots, Splittable, Transition,
};
use glam::Vec3;

use crate::{
    Blueprint, Body, BodyKind, Command, ContactFilter, ContactForce, Event, Field, FieldId, Joint, JointId,
    Level, Solver, Touch, blueprint::BuiltCollider, field_forces::Wrench, wire,
};

/// One body of a description.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) id: ObjectId,
    pub(crate) body: Arc<Blueprint>,
    pub(crate) kind: BodyKind,
    /// Where a kinematic body was last sent, and how long it was given.
    pub(crate) target: Option<(Pose, Duration)>,
    /// The linear and angular velocities that a kinematic body has been told to keep.
    pub(crate) drive: Option<[Vec3; 2]>,
    /// The force and torque that the game has put on it.
    pub(crate) lasting: Wrench,
    pub(crate) joints: Vec<JointId>,
    pub(crate) is_ghost: bool,
    /// How many bodies were spawned before this one.
    pub(crate) serial: u64,
}

impl Entry {
    pub(crate) fn collides_with(&self, other: &Self) -> bool {
        let meets = |own: &BuiltCollider| other.body.built.iter().any(|theirs| own.collides_with(theirs));
        self.id != other.id && self.body.built.iter().any(meets)
    }

    /// A motion at rest, at the body's last target or else where it was spawned. A ghost is never on screen, so this is
    /// all that is known of it.
    pub(crate) fn ghost_motion(&self) -> Motion {
        Motion::at_rest(self.target.map_or(self.body.motion.pose, |(pose, _)| pose))
    }
}

/// All that a physics group's commands have decided.
#[derive(Debug, Clone)]
pub struct PhysicsDescription {
    entries: Slots<Entry>,
    pub(crate) spawned: u64,
    pub(crate) points: usize,
    /// The levels in use, each with the number of colliders that use it.
    levels: HashMap<AssetHash, (Level, usize)>,
    pub(crate) joints: BTreeMap<JointId, Joint>,
    pub(crate) gravity: Vec3,
    pub(crate) contacts: ContactFilter,
    pub(crate) fields: BTreeMap<FieldId, Field>,
    pub(crate) solver: Solver,
    /// Whether every command so far is one that release 0.1 knows.
    is_basic: bool,
}

impl Default for PhysicsDescription {
    fn default() -> Self {
        Self {
            entries: Slots::default(),
            spawned: 0,
            points: 0,
            levels: HashMap::new(),
            joints: BTreeMap::new(),
            gravity: Vec3::NEG_Y * 9.81,
            contacts: ContactFilter::default(),
            fields: BTreeMap::new(),
            solver: Solver::default(),
            is_basic: true,
        }
    }
}

impl PhysicsDescription {
    /// A body as it was spawned or last changed, and its kind now.
    pub fn body(&self, id: ObjectId) -> Option<(&Body, BodyKind)> {
        self.entry(id).ok().map(|entry| (&**entry.body, entry.kind))
    }

    pub fn blueprint(&self, id: ObjectId) -> Option<&Arc<Blueprint>> {
        self.entry(id).ok().map(|entry| &entry.body)
    }

    pub fn field(&self, id: FieldId) -> Option<&Field> {
        self.fields.get(&id)
    }

    pub fn solver(&self) -> Solver {
        self.solver
    }

    /// The commands that give a new group this one's solver, fields, lasting forces and kinematic velocities.
    pub(crate) fn settings(&self) -> impl Iterator<Item = Command> {
        let solver = (self.solver != Solver::default()).then_some(Command::SetSolver { solver: self.solver });
        let fields = self.fields.iter().map(|(&id, &field)| Command::SetField { id, field });
        let forces = self.entries().filter(|entry| entry.lasting != Wrench::default());
        let forces = forces.map(|&Entry { id, lasting: Wrench { force, torque }, .. }| Command::SetForce {
            id,
            force,
            torque,
        });
        let drives = self.entries().filter_map(|entry| {
            entry.drive.map(|[linear, angular]| Command::SetVelocity { id: entry.id, linear, angular })
        });
        solver.into_iter().chain(fields).chain(forces).chain(drives)
    }

    pub fn joint(&self, id: JointId) -> Option<&Joint> {
        self.joints.get(&id)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().map(|(_, entry)| entry)
    }

    pub(crate) fn levels(&self) -> impl Iterator<Item = &Level> {
        self.levels.values().map(|(level, _)| level)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn entry(&self, id: ObjectId) -> Result<&Entry, Refused> {
        self.entries.get(id)
    }

    pub(crate) fn is_dynamic(&self, id: ObjectId) -> bool {
        self.entry(id).is_ok_and(|entry| entry.kind == BodyKind::Dynamic)
    }

    pub(crate) fn is_kinematic(&self, id: ObjectId) -> bool {
        self.entry(id).is_ok_and(|entry| entry.kind == BodyKind::Kinematic)
    }

    /// The body whose simulation reports what passes between these two, where each may be another's ghost. It is the more
    /// mobile one, since its simulation is sure to find the contact.
    pub(crate) fn reporter(&self, bodies: [ObjectId; 2]) -> Option<&Entry> {
        let mobility = |kind| {
            [BodyKind::Static, BodyKind::Kinematic, BodyKind::Dynamic].iter().position(|it| *it == kind)
        };
        bodies.into_iter().filter_map(|id| self.entry(id).ok()).max_by_key(|entry| mobility(entry.body.kind))
    }

    pub(crate) fn has_colliders(&self, touch: &Touch) -> bool {
        let has = |(id, index): (ObjectId, u8)| {
            self.entry(id).is_ok_and(|entry| usize::from(index) < entry.body.built.len())
        };
        touch.bodies.into_iter().zip(touch.colliders).all(has)
    }

    /// Whether a joint keeps these two bodies from colliding.
    pub(crate) fn is_joined_apart(&self, entry: &Entry, other: ObjectId) -> bool {
        let mut joints = entry.joints.iter().filter_map(|id| self.joint(*id));
        joints.any(|joint| !joint.bodies_collide && joint.bodies.contains(&other))
    }

    fn change(&mut self, id: ObjectId, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = self.entries.get_mut(id) {
            change(entry);
        }
    }

    fn spawn(&mut self, id: ObjectId, body: &Arc<Blueprint>, is_ghost: bool) {
        let kind = if is_ghost && body.kind == BodyKind::Dynamic { BodyKind::Kinematic } else { body.kind };
        let entry = Entry {
            id,
            body: body.clone(),
            kind,
            target: None,
            drive: None,
            lasting: Wrench::default(),
            joints: Vec::new(),
            is_ghost,
            serial: self.spawned,
        };
        self.entries.insert(id, entry);
        self.spawned += 1;
        self.hold_shapes(body);
    }

    fn remove(&mut self, id: ObjectId) {
        let Some(entry) = self.entries.remove(id) else { return };
        self.release_shapes(&entry.body);
        for joint in entry.joints {
            self.unjoin(joint);
        }
    }

    fn set_body(&mut self, id: ObjectId, body: &Blueprint) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        let new = Arc::new(body.in_place_of(&entry.body));
        let old = std::mem::replace(&mut entry.body, new);
        self.hold_shapes(body);
        self.release_shapes(&old);
    }

    fn hold_shapes(&mut self, body: &Body) {
        self.points += body.points();
        for level in body.levels() {
            let (_, users) = self.levels.entry(level.hash()).or_insert_with(|| (level.clone(), 0));
            *users += 1;
        }
    }

    fn release_shapes(&mut self, body: &Body) {
        self.points -= body.points();
        for hash in body.levels().map(Level::hash) {
            match self.levels.get_mut(&hash) {
                Some((_, users)) if *users > 1 => *users -= 1,
                _ => _ = self.levels.remove(&hash),
            }
        }
    }

    /// Whether release 0.1 could carry a command out.
    fn is_basic_command(&self, command: &Command) -> bool {
        match *command {
            Command::Spawn { ref body, .. } | Command::SpawnGhost { ref body, .. } => {
                body.is_basic_as(body.kind)
            }
            Command::SetKind { id, kind } => self.entry(id).is_ok_and(|entry| entry.body.is_basic_as(kind)),
            Command::SetVelocity { id, .. } => self.is_dynamic(id),
            Command::Join { ref joint, .. } => joint.is_basic(),
            Command::Remove { .. }
            | Command::Impulse { .. }
            | Command::RadialImpulse { .. }
            | Command::Teleport { .. }
            | Command::MoveKinematic { .. }
            | Command::TimedMove { .. }
            | Command::Unjoin { .. }
            | Command::SetGravity { .. }
            | Command::ReportContacts { .. }
            | Command::GhostUpdate { .. } => true,
            _ => false,
        }
    }

    pub(crate) fn unjoin(&mut self, id: JointId) {
        for body in self.joints.remove(&id).into_iter().flat_map(|joint| joint.bodies) {
            self.change(body, |entry| entry.joints.retain(|joint| *joint != id));
        }
    }
}

impl Description for PhysicsDescription {
    const KIND: GroupKind = GroupKind::Physics;
    const REVISION: u32 = 1;
    type Command = Command;
    type Event = Event;
    type Asset = Level;

    fn check(&self, command: &Command) -> Result<(), Refused> {
        self.check_command(command)
    }

    fn record(&mut self, command: &Command) -> Option<MembershipChange> {
        self.is_basic = self.is_basic && self.is_basic_command(command);
        match *command {
            Command::Spawn { id, ref body } => {
                self.spawn(id, body, false);
                return Some(MembershipChange::Added(id, body.start()));
            }
            Command::SpawnGhost { id, ref body } => {
                self.spawn(id, body, true);
                return Some(MembershipChange::GhostAdded(id));
            }
            Command::GhostUpdate { ref poses, within } => {
                for &(id, pose) in poses {
                    self.change(id, |entry| entry.target = Some((pose, within)));
                }
            }
            Command::Remove { id } => {
                self.remove(id);
                return Some(MembershipChange::Removed(id));
            }
            Command::Teleport { id, .. } => self.change(id, |entry| entry.target = None),
            Command::MoveKinematic { id, pose, within } | Command::TimedMove { id, pose, within, .. } => {
                self.change(id, |entry| {
                    entry.target = Some((pose, within));
                    entry.drive = None;
                });
            }
            Command::SetVelocity { id, linear, angular } if self.is_kinematic(id) => {
                self.change(id, |entry| {
                    entry.target = None;
                    entry.drive = Some([linear, angular]).filter(|drive| *drive != [Vec3::ZERO; 2]);
                });
            }
            Command::SetForce { id, force, torque } => {
                self.change(id, |entry| entry.lasting = Wrench { force, torque })
            }
            Command::SetBody { id, ref body } => self.set_body(id, body),
            Command::SetJoint { id, joint } => _ = self.joints.entry(id).and_modify(|old| *old = joint),
            Command::SetField { id, field } => _ = self.fields.insert(id, field),
            Command::RemoveField { id } => _ = self.fields.remove(&id),
            Command::SetSolver { solver } => self.solver = solver,
            Command::SetKind { id, kind } => {
                self.change(id, |entry| {
                    entry.kind = kind;
                    entry.target = None;
                    entry.drive = None;
                });
            }
            Command::Join { id, joint } => {
                self.joints.insert(id, joint);
                for body in joint.bodies {
                    self.change(body, |entry| entry.joints.push(id));
                }
            }
            Command::Unjoin { id } => self.unjoin(id),
            Command::SetGravity { gravity } => self.gravity = gravity,
            Command::ReportContacts { filter } => self.contacts = filter,
            Command::Impulse { .. }
            | Command::AngularImpulse { .. }
            | Command::RadialImpulse { .. }
            | Command::Guide { .. }
            | Command::SetVelocity { .. } => {}
        }
        None
    }

    fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.entries().map(|entry| entry.id)
    }

    fn assets(&self) -> Vec<Level> {
        self.levels.values().map(|(level, _)| level.clone()).collect()
    }

    fn revision(&self) -> u32 {
        if self.is_basic { 0 } else { Self::REVISION }
    }

    fn event_key(event: &Event) -> (u64, u64) {
        event.key()
    }

    fn echo(event: &Event) -> Option<Command> {
        if let Event::JointBroken(id) = *event { Some(Command::Unjoin { id }) } else { None }
    }

    fn transition(event: &Event) -> Option<Transition<Event>> {
        let (Event::TouchBegan(touch) | Event::TouchEnded(touch)) = *event else { return None };
        let beginning = Event::TouchBegan(touch);
        Some(Transition { is_beginning: *event == beginning, beginning, end: Event::TouchEnded(touch) })
    }

    fn placed_objects(command: &Command) -> Vec<ObjectId> {
        match *command {
            Command::Spawn { id, .. } | Command::SpawnGhost { id, .. } | Command::Teleport { id, .. } => {
                vec![id]
            }
            Command::MoveKinematic { id, within, .. } | Command::TimedMove { id, within, .. }
                if within.is_zero() =>
            {
                vec![id]
            }
            Command::GhostUpdate { ref poses, .. } => poses.iter().map(|(id, _)| *id).collect(),
            Command::Guide { ref guides, .. } => guides.iter().map(|guide| guide.id).collect(),
            _ => Vec::new(),
        }
    }

    fn gravity(&self) -> Vec3 {
        self.gravity
    }

    fn reach_of(&self, id: ObjectId) -> f32 {
        self.entry(id).map_or(1.0, |entry| entry.body.reach)
    }

    fn appearance(&self, id: ObjectId) -> Option<Appearance<Level>> {
        let body = self.entry(id).ok()?.body.clone();
        let assets = body.levels().cloned().collect();
        Some(Appearance { spawn: Self::encode_command(&Command::Spawn { id, body }), assets })
    }

    fn predicted_object(command: &Command) -> Option<ObjectId> {
        match *command {
            Command::Spawn { id, .. }
            | Command::Remove { id }
            | Command::Impulse { id, .. }
            | Command::AngularImpulse { id, .. }
            | Command::SetVelocity { id, .. }
            | Command::Teleport { id, .. } => Some(id),
            _ => None,
        }
    }

    fn predict(
        &self,
        commands: &[&Command],
        context: &PredictionContext<'_, Self>,
    ) -> Vec<(usize, CommandPrediction)> {
        self.predictions(commands, context)
    }

    fn constrain(
        &self,
        doubtful: &[ObjectId],
        motion: &dyn Fn(ObjectId) -> Option<Motion>,
        max_queries: usize,
    ) -> Vec<(ObjectId, Vec3)> {
        self.project(doubtful, motion, max_queries)
    }

    fn tunnelled(
        &self,
        before: &dyn Fn(ObjectId) -> Option<Motion>,
        now: &dyn Fn(ObjectId) -> Option<Motion>,
    ) -> Vec<ObjectId> {
        self.find_tunnelled(before, now)
    }

    fn disturbs(&self, command: &Command, shown: &dyn Fn(ObjectId) -> Option<Motion>) -> Vec<Disturbance> {
        self.disturbances(command, shown)
    }

    fn may_have_woken(
        &self,
        disturbances: &[Disturbance],
        motion: &dyn Fn(ObjectId) -> Motion,
    ) -> Vec<ObjectId> {
        self.woken(disturbances, motion)
    }

    fn is_plausible_event(&self, event: &Event) -> bool {
        match *event {
            Event::Contact(contact) => contact.bodies.into_iter().all(|id| self.entry(id).is_ok()),
            Event::TouchBegan(touch) | Event::ContactForce(ContactForce { touch, .. }) => {
                self.has_colliders(&touch)
            }
            // Its bodies may be gone, and a viewer drops an end that had no beginning.
            Event::TouchEnded(_) => true,
            Event::JointBroken(id) => {
                self.joint(id).is_some_and(|joint| joint.break_force.or(joint.break_torque).is_some())
            }
        }
    }

    fn command_assets(command: &Command) -> Vec<Level> {
        match command {
            Command::Spawn { body, .. }
            | Command::SpawnGhost { body, .. }
            | Command::SetBody { body, .. } => body.levels().cloned().collect(),
            _ => Vec::new(),
        }
    }

    fn encode_command(command: &Command) -> Bytes {
        wire::encode_command(command)
    }

    fn decode_command(bytes: Bytes, levels: &Assets<Level>) -> Result<Command, Malformed> {
        wire::decode_command(bytes, levels)
    }

    fn encode_event(event: &Event) -> Bytes {
        wire::encode_event(event)
    }

    fn decode_event(bytes: Bytes) -> Result<Option<Event>, Malformed> {
        wire::decode_event(bytes)
    }
}

impl Splittable for PhysicsDescription {
    const IS_STEADY: bool = false;

    fn command_target(command: &Command, [home, roaming]: [&Self; 2]) -> CommandTarget<Command> {
        match *command {
            Command::Spawn { id, ref body } => {
                CommandTarget::Adds(Command::SpawnGhost { id, body: body.clone() })
            }
            Command::Remove { .. } => CommandTarget::Removes,
            Command::Impulse { id, .. }
            | Command::AngularImpulse { id, .. }
            | Command::SetForce { id, .. }
            | Command::Teleport { id, .. }
            | Command::SetVelocity { id, .. }
            | Command::MoveKinematic { id, .. }
            | Command::TimedMove { id, .. }
            | Command::SetKind { id, .. } => CommandTarget::Object(id),
            // A joint goes to one part only. In both, each body would hang from the other's ghost, and could not move.
            Command::Join { joint: Joint { bodies, .. }, .. } => {
                let is_dynamic_in = |part: &Self| bodies.into_iter().find(|id| part.is_dynamic(*id));
                CommandTarget::Object(is_dynamic_in(roaming).or(is_dynamic_in(home)).unwrap_or(bodies[0]))
            }
            Command::SpawnGhost { .. } | Command::GhostUpdate { .. } | Command::Guide { .. } => {
                CommandTarget::Movable
            }
            Command::RadialImpulse { .. }
            | Command::Unjoin { .. }
            | Command::SetGravity { .. }
            | Command::SetBody { .. }
            | Command::SetJoint { .. }
            | Command::SetField { .. }
            | Command::RemoveField { .. }
            | Command::SetSolver { .. }
            | Command::ReportContacts { .. } => CommandTarget::Everywhere,
        }
    }

    fn is_ghost(&self, id: ObjectId) -> bool {
        self.entry(id).is_ok_and(|entry| entry.is_ghost)
    }

    fn move_ghosts(poses: Vec<(ObjectId, Pose)>, within: Duration) -> Command {
        Command::GhostUpdate { poses, within }
    }
}
