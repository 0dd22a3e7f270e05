//! A partition's simulation: its own objects, and what it knows of every other object in its instance.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use fogline_physics::{
    Blueprint, BodyKind, Command, Event, Ground, JointId, PhysicsDescription, PhysicsSimulation,
    radial_impulse_at,
};
use fogline_protocol::{
    Malformed, Motion, ObjectId, Pose,
    physics::vector,
    world::{self, GhostUpdate, Rules, push},
};
use fogline_simulation::{Description, Simulation};
use glam::{Vec3, Vec3Swizzles};

use super::{HoldMemory, avatar_motor::AvatarMotor, grid::Grid};
use crate::{Area, Entity, PartitionId, WorldState, motions, rules::LAG_COMPENSATION_WINDOW};

/// Dead reckoning stops after this many seconds, since the object's authority must have stopped.
const MAX_RECKONING: f32 = 0.15;
/// A ghost is not moved by less than this, or bodies on either side of a border would keep each other awake.
const MIN_GHOST_MOVE: f32 = 5e-4;
/// The memory of a tracked object, with a usual history.
const TRACKED_BYTES: usize = 1_000;

/// What a partition knows of one object, which is either its own or a ghost.
#[derive(Debug)]
pub(super) struct TrackedEntity {
    pub(super) id: ObjectId,
    pub(super) body: Arc<Blueprint>,
    pub(super) is_own: bool,
    /// The latest motion from the authority. It is that of `tick`, with the pushes up to the log position `upto`.
    pub(super) motion: Motion,
    pub(super) tick: u64,
    upto: u64,
    /// The log position of the last teleport that `motion` includes.
    pub(super) jumped: u64,
    /// The pose at which the object was last put into the physics simulation. `None` if it is not in there.
    placed: Option<Pose>,
    /// The motion that players are shown now.
    pub(super) shown: Motion,
    /// The shown pose at each recent tick at which it changed, for lag compensation.
    history: VecDeque<(u64, Pose)>,
    /// The tick at which the object was made, or 0 if that was before this partition began.
    created_tick: u64,
    pub(super) motor: Option<Box<AvatarMotor>>,
}

impl TrackedEntity {
    pub(super) fn is_placed(&self) -> bool {
        self.placed.is_some()
    }

    /// Whether the physics engine moves the object. It does not move ghosts or avatars.
    fn is_simulated(&self) -> bool {
        self.is_own && self.motor.is_none()
    }

    fn at(&self, tick: u64, tick_seconds: f32) -> Motion {
        match (tick as f64 - self.tick as f64) as f32 * tick_seconds {
            _ if self.is_own => self.motion,
            seconds if seconds > MAX_RECKONING => Motion::at_rest(self.motion.pose),
            seconds => self.motion.after(seconds.max(-MAX_RECKONING)),
        }
    }

    /// The pose at which players were shown the object at `time`, which is in ticks.
    pub(super) fn pose_at(&self, time: f64) -> Option<Pose> {
        let next = self.history.partition_point(|(tick, _)| (*tick as f64) < time);
        let before = self.history.get(next.wrapping_sub(1));
        let after = self.history.get(next);
        let pose = match (before, after) {
            (Some((_, from)), Some((tick, to))) => {
                let share = (1.0 - (*tick as f64 - time)).max(0.0) as f32;
                Pose::new(from.position.lerp(to.position, share), from.rotation.lerp(to.rotation, share))
            }
            _ => before.or(after)?.1,
        };
        (time + 1.0 > self.created_tick as f64).then_some(pose)
    }
}

#[derive(Debug)]
pub(super) struct PartitionSimulation {
    pub(super) partition: PartitionId,
    pub(super) instance: u32,
    pub(super) tick: u64,
    /// The log position at which this simulation began.
    first_position: u64,
    rules: Rules,
    physics: PhysicsSimulation,
    ground: Ground,
    /// The objects, at the index of their id.
    tracked: Vec<Option<TrackedEntity>>,
    /// The objects that are in the physics simulation, at the positions where they are shown.
    pub(super) grid: Grid,
    /// The joints that have been put into the physics simulation.
    joined: BTreeSet<JointId>,
    /// The joints that have broken here, until the log says so.
    pub(super) broken_joints: BTreeSet<JointId>,
}

fn apply_command(physics: &mut PhysicsSimulation, command: Command) {
    if physics.description().check(&command).is_ok() {
        physics.apply(&command, &mut drop);
    }
}

fn find(tracked: &mut [Option<TrackedEntity>], id: ObjectId) -> Option<&mut TrackedEntity> {
    tracked.get_mut(id.index())?.as_mut().filter(|tracked| tracked.id == id)
}

impl PartitionSimulation {
    pub(super) fn new(world_state: &WorldState, place: &world::Partition, tick: u64) -> Self {
        let rules = *world_state.rules();
        let mut physics =
            PhysicsSimulation::resume(PhysicsDescription::default(), &|_| Motion::default(), rules.tick_hz);
        apply_command(&mut physics, Command::SetGravity { gravity: Vec3::NEG_Y * rules.gravity });
        Self {
            partition: place.id,
            instance: place.instance,
            tick,
            first_position: world_state.position(),
            rules,
            physics,
            ground: Ground::default(),
            tracked: Vec::new(),
            grid: Grid::new(rules.interest_radius_m),
            joined: BTreeSet::new(),
            broken_joints: BTreeSet::new(),
        }
    }

    pub(super) fn at_index(&self, index: usize) -> Option<&TrackedEntity> {
        self.tracked.get(index)?.as_ref()
    }

    pub(super) fn get(&self, id: ObjectId) -> Option<&TrackedEntity> {
        self.at_index(id.index()).filter(|tracked| tracked.id == id)
    }

    pub(super) fn position(&self, id: ObjectId) -> Option<Vec3> {
        self.get(id).map(|tracked| tracked.motion.pose.position)
    }

    pub(super) fn motor(&mut self, id: ObjectId) -> Option<&mut AvatarMotor> {
        find(&mut self.tracked, id)?.motor.as_deref_mut()
    }

    pub(super) fn own(&self) -> impl Iterator<Item = &TrackedEntity> {
        self.tracked.iter().flatten().filter(|tracked| tracked.is_own)
    }

    fn unplace(&mut self, tracked: &mut TrackedEntity) {
        if tracked.placed.take().is_some() {
            apply_command(&mut self.physics, Command::Remove { id: tracked.id });
            self.ground.remove(tracked.id);
        }
    }

    /// Brings one object up to date with the world state.
    pub(super) fn sync_entity(&mut self, world_state: &WorldState, id: ObjectId) {
        self.tracked.resize_with(self.tracked.len().max(id.index() + 1), || None);
        let old = self.tracked[id.index()].take_if(|old| old.id == id);
        let entity = world_state.entity(id);
        let Some(entity) = entity.filter(|entity| entity.instance == self.instance) else {
            if let Some(mut old) = old {
                self.unplace(&mut old);
            }
            return;
        };
        let mut tracked = old.unwrap_or_else(|| TrackedEntity {
            id,
            body: entity.body.clone(),
            is_own: false,
            motion: entity.motion,
            tick: entity.tick,
            upto: entity.upto,
            jumped: 0,
            placed: None,
            shown: entity.motion,
            history: VecDeque::new(),
            created_tick: if entity.since > self.first_position { self.tick + 1 } else { 0 },
            motor: None,
        });
        if !tracked.is_own && entity.tick >= tracked.tick && entity.upto >= tracked.upto
            || entity.upto > tracked.upto && !tracked.is_own
        {
            tracked.motion = entity.motion;
            tracked.tick = entity.tick;
            tracked.upto = entity.upto;
        }
        match (tracked.is_own, entity.partition == self.partition) {
            (false, true) => self.adopt(&mut tracked, entity),
            (true, false) => {
                if tracked.motor.take().is_none() {
                    self.unplace(&mut tracked);
                }
                tracked.is_own = false;
                tracked.tick = self.tick;
            }
            _ => {}
        }
        if tracked.is_own {
            let unapplied = entity.pending.iter().filter(|(position, _)| *position > tracked.upto);
            for (_, push) in unapplied.collect::<Vec<_>>() {
                self.push(&mut tracked, push);
            }
            tracked.upto = world_state.position();
        }
        // One record can reuse an index, so the object that had it before may not have been removed yet.
        if let Some(mut other) = self.tracked[id.index()].replace(tracked) {
            self.unplace(&mut other);
        }
    }

    /// Makes this partition the object's authority, and advances the object to the current tick.
    fn adopt(&mut self, tracked: &mut TrackedEntity, entity: &Entity) {
        let tick_seconds = 1.0 / self.rules.tick_hz as f32;
        let is_fresh = |tick: u64| self.tick.saturating_sub(tick) as f32 * tick_seconds <= MAX_RECKONING;
        if let Some(mut motor) = AvatarMotor::resume(entity) {
            tracked.motion = entity.motion;
            tracked.upto = entity.upto;
            for tick in (entity.tick + 1..=self.tick).filter(|_| is_fresh(entity.tick)) {
                tracked.motion = motor.step(&mut self.ground, &self.rules, tick);
            }
            tracked.motor = Some(motor.into());
        } else if entity.is_avatar {
            tracked.motor = Some(AvatarMotor::new(&tracked.motion).into());
        } else {
            // The time during which the object had no authority is dropped.
            let motion =
                if is_fresh(tracked.tick) { tracked.at(self.tick, tick_seconds) } else { tracked.motion };
            self.unplace(tracked);
            if let Ok(body) =
                tracked.body.copy(BodyKind::Dynamic, motion, tracked.body.tag, motion.is_at_rest())
            {
                apply_command(&mut self.physics, Command::Spawn { id: tracked.id, body: body.into() });
                tracked.motion = motion;
                tracked.placed = Some(motion.pose);
            }
        }
        tracked.is_own = true;
        tracked.tick = self.tick;
    }

    fn push(&mut self, tracked: &mut TrackedEntity, push: &push::What) {
        let id = tracked.id;
        let motion = tracked.motion;
        tracked.tick = self.tick;
        if let Some(motor) = &mut tracked.motor {
            motor.push(push, tracked.body.mass);
            tracked.motion.pose.position = motor.character_state.position;
            return;
        }
        let command = match *push {
            push::What::Impulse(push) => Command::Impulse {
                id,
                impulse: vector(push.impulse),
                point: push.point.map(Some).map(vector),
            },
            push::What::Blast(blast) => {
                match radial_impulse_at(
                    vector(blast.centre),
                    blast.radius,
                    blast.impulse,
                    motion.pose.position,
                ) {
                    Some(impulse) => Command::Impulse { id, impulse, point: None },
                    None => return,
                }
            }
            push::What::Velocity(to) => {
                Command::SetVelocity { id, linear: vector(Some(to)), angular: motion.angular_velocity }
            }
            push::What::Teleport(to) => {
                Command::Teleport { id, pose: Pose { position: vector(Some(to)), ..motion.pose } }
            }
        };
        apply_command(&mut self.physics, command);
        tracked.motion = self.physics.motion(id).unwrap_or(motion);
    }

    pub(super) fn on_ghost_update(&mut self, ghost_update: &GhostUpdate) {
        for (id, motion) in ghost_update.motions.iter().flat_map(motions::read) {
            if let Some(tracked) = find(&mut self.tracked, id)
                .filter(|tracked| !tracked.is_own && ghost_update.tick > tracked.tick)
            {
                tracked.motion = motion;
                tracked.tick = ghost_update.tick;
                tracked.upto = ghost_update.upto;
            }
        }
    }

    /// Takes one step. Only the ghosts inside `wanted` take part.
    pub(super) fn step(
        &mut self,
        world_state: &WorldState,
        wanted: Area,
        hold: HoldMemory<'_>,
    ) -> Result<(), Malformed> {
        self.tick += 1;
        let tick = self.tick;
        let tick_seconds = 1.0 / self.rules.tick_hz as f32;
        let mut all = std::mem::take(&mut self.tracked);
        let mut poses = Vec::new();
        let mut teleports = Vec::new();
        // The ground must be there before anybody walks.
        for tracked in all.iter_mut().flatten().filter(|tracked| !tracked.is_simulated()) {
            let pose = tracked.at(tick, tick_seconds).pose;
            // An object may hang from a fixed one that is far away.
            let is_anchor =
                tracked.body.kind == BodyKind::Static && world_state.joints_of(tracked.id).next().is_some();
            if !(tracked.is_own
                || is_anchor
                || wanted.widened(tracked.body.reach()).contains(pose.position.xz()))
            {
                self.unplace(tracked);
            } else if tracked.placed.is_none() {
                self.place(tracked, tracked.at(tick - 1, tick_seconds).pose);
            }
        }
        for tracked in all.iter_mut().flatten().filter(|tracked| tracked.body.kind != BodyKind::Static) {
            let jumped = world_state
                .entity(tracked.id)
                .map(|entity| entity.jumped)
                .filter(|at| tracked.is_own || *at <= tracked.upto);
            let has_jumped =
                jumped.is_some_and(|jumped| jumped != std::mem::replace(&mut tracked.jumped, jumped));
            if let Some(motor) = &mut tracked.motor {
                let motion = motor.step(&mut self.ground, &self.rules, tick);
                tracked.tick = if motion == tracked.motion && !has_jumped { tracked.tick } else { tick };
                tracked.motion = motion;
            }
            let pose = tracked.at(tick, tick_seconds).pose;
            let is_simulated = tracked.is_simulated();
            let has_moved = |was: &&mut Pose| {
                !was.position.abs_diff_eq(pose.position, MIN_GHOST_MOVE)
                    || !was.rotation.abs_diff_eq(pose.rotation, MIN_GHOST_MOVE)
            };
            if let Some(placed) = tracked.placed.as_mut().filter(|was| !is_simulated && has_moved(was)) {
                *placed = pose;
                let moves = if has_jumped { &mut teleports } else { &mut poses };
                moves.push((tracked.id, pose));
            }
        }
        for (poses, within) in [(teleports, Duration::ZERO), (poses, Duration::from_secs_f32(tick_seconds))] {
            apply_command(&mut self.physics, Command::GhostUpdate { poses, within });
        }
        self.tracked = all;
        self.sync_joints(world_state);
        self.physics.forecast()?;
        hold(self.held_bytes())?;
        let all = &mut self.tracked;
        let mut moved = |id, motion| {
            if let Some(tracked) =
                find(all, id).filter(|tracked| tracked.is_simulated() && tracked.motion != motion)
            {
                tracked.motion = motion;
                tracked.tick = tick;
            }
        };
        let mut events = Vec::new();
        self.physics.step(&mut moved, &mut events);
        for event in events {
            if let Event::JointBroken(id) = event {
                self.broken_joints.insert(id);
            }
        }
        Ok(())
    }

    /// Gives the physics simulation the joints of this partition's objects, as they now are.
    fn sync_joints(&mut self, world_state: &WorldState) {
        let is_own = |body: &ObjectId| self.get(*body).is_some_and(|tracked| tracked.is_own);
        let own = world_state.joints().iter().filter(|(_, joint)| joint.bodies.iter().any(is_own));
        let own: BTreeSet<_> = own.map(|(id, _)| id).collect();
        self.broken_joints.retain(|id| own.contains(id));
        for &id in self.joined.difference(&own) {
            apply_command(&mut self.physics, Command::Unjoin { id });
        }
        for &id in own.difference(&self.broken_joints) {
            let Some(&joint) = world_state.joints().get(id) else { continue };
            match self.physics.description().joint(id) {
                None => apply_command(&mut self.physics, Command::Join { id, joint }),
                Some(old) if *old != joint => {
                    apply_command(&mut self.physics, Command::SetJoint { id, joint })
                }
                Some(_) => {}
            }
        }
        self.joined = own;
    }

    pub(super) fn is_asleep(&self) -> bool {
        self.physics.is_asleep()
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.physics.held_bytes() + self.tracked.len() * TRACKED_BYTES
    }

    fn place(&mut self, tracked: &mut TrackedEntity, pose: Pose) {
        let Ok(body) = tracked.body.copy(tracked.body.kind, Motion::at_rest(pose), 0, true) else { return };
        if body.kind == BodyKind::Static {
            self.ground.insert(tracked.id, pose, &body);
        }
        apply_command(&mut self.physics, Command::SpawnGhost { id: tracked.id, body: body.into() });
        tracked.placed = Some(pose);
    }

    /// Works out what players are shown of the last step, and records it for lag compensation.
    pub(super) fn update_shown(&mut self) {
        let tick = self.tick;
        let tick_seconds = 1.0 / self.rules.tick_hz as f32;
        let oldest =
            tick.saturating_sub(LAG_COMPENSATION_WINDOW.as_secs() * u64::from(self.rules.tick_hz) + 1);
        self.grid.clear();
        for tracked in self.tracked.iter_mut().flatten().filter(|tracked| tracked.placed.is_some()) {
            tracked.shown = tracked.at(tick, tick_seconds);
            if tracked.history.back().is_none_or(|(_, last)| *last != tracked.shown.pose) {
                tracked.history.push_back((tick, tracked.shown.pose));
            }
            while tracked.history.get(1).is_some_and(|(then, _)| *then <= oldest) {
                tracked.history.pop_front();
            }
            self.grid.insert(tracked.id.index(), tracked.shown.pose.position.xz(), tracked.body.reach());
        }
    }
}
