//! A part's simulation: its own objects, and what it knows of every other in its instance.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use fogline_physics::{Blueprint, BodyKind, Command, Ground, Scene, World, blast};
use fogline_protocol::{
    Motion, ObjectId, Pose,
    physics::vector,
    world::{self, Cast, Rules, push},
};
use fogline_simulation::{Description, Simulation};
use glam::{Vec3, Vec3Swizzles};

use super::{grid::Grid, walker::Walker};
use crate::{Area, PartId, Register, Thing, motions, rules::HISTORY};

/// A motion that is older than this is not carried on: its authority has stopped.
const MAX_RECKONING: f32 = 0.15;
/// A shadow is not moved for less, or bodies on either side of a border would keep each other awake.
const LEAST_MOVE: f32 = 5e-4;

#[derive(Debug)]
pub(super) struct Known {
    pub(super) id: ObjectId,
    pub(super) body: Arc<Blueprint>,
    pub(super) is_own: bool,
    /// The latest that its authority has given it: at `tick`, with the pushes up to `upto`.
    pub(super) motion: Motion,
    pub(super) tick: u64,
    upto: u64,
    /// The last teleport that is in that.
    pub(super) jumped: u64,
    /// Where the simulation has it, if it does.
    placed: Option<Pose>,
    /// What players are shown, and were at each recent tick at which that changed.
    pub(super) shown: Motion,
    history: VecDeque<(u64, Pose)>,
    /// The tick at which it was made, if this part was running then.
    born: u64,
    pub(super) walker: Option<Box<Walker>>,
}

impl Known {
    pub(super) fn is_placed(&self) -> bool {
        self.placed.is_some()
    }

    /// Whether the simulation moves it.
    fn is_simulated(&self) -> bool {
        self.is_own && self.walker.is_none()
    }

    fn at(&self, tick: u64, tick_seconds: f32) -> Motion {
        match (tick as f64 - self.tick as f64) as f32 * tick_seconds {
            _ if self.is_own => self.motion,
            seconds if seconds > MAX_RECKONING => Motion::at_rest(self.motion.pose),
            seconds => self.motion.after(seconds.max(-MAX_RECKONING)),
        }
    }

    /// Where players were shown it at `time`, in ticks.
    pub(super) fn pose_at(&self, time: f64) -> Option<Pose> {
        let next = self.history.partition_point(|(tick, _)| (*tick as f64) < time);
        let (before, after) = (self.history.get(next.wrapping_sub(1)), self.history.get(next));
        let pose = match (before, after) {
            (Some((_, from)), Some((tick, to))) => {
                let share = (1.0 - (*tick as f64 - time)).max(0.0) as f32;
                Pose::new(from.position.lerp(to.position, share), from.rotation.lerp(to.rotation, share))
            }
            _ => before.or(after)?.1,
        };
        (time + 1.0 > self.born as f64).then_some(pose)
    }
}

#[derive(Debug)]
pub(super) struct Stage {
    pub(super) part: PartId,
    pub(super) instance: u32,
    pub(super) tick: u64,
    /// The log's, when it began.
    first_position: u64,
    rules: Rules,
    world: World,
    ground: Ground,
    /// By index.
    known: Vec<Option<Known>>,
    /// Those that are in the simulation, as they are shown.
    pub(super) grid: Grid,
}

fn run(world: &mut World, command: Command) {
    if world.description().check(&command).is_ok() {
        world.apply(&command, &mut drop);
    }
}

fn find(known: &mut [Option<Known>], id: ObjectId) -> Option<&mut Known> {
    known.get_mut(id.index())?.as_mut().filter(|known| known.id == id)
}

impl Stage {
    pub(super) fn new(register: &Register, place: &world::Part, tick: u64) -> Self {
        let rules = *register.rules();
        let mut world = World::resume(Scene::default(), &|_| Motion::default(), rules.tick_hz);
        run(&mut world, Command::SetGravity { gravity: Vec3::NEG_Y * rules.gravity });
        Self {
            part: place.id,
            instance: place.instance,
            tick,
            first_position: register.position(),
            rules,
            world,
            ground: Ground::default(),
            known: Vec::new(),
            grid: Grid::new(rules.interest_radius_m),
        }
    }

    pub(super) fn at_index(&self, index: usize) -> Option<&Known> {
        self.known.get(index)?.as_ref()
    }

    pub(super) fn get(&self, id: ObjectId) -> Option<&Known> {
        self.at_index(id.index()).filter(|known| known.id == id)
    }

    pub(super) fn position(&self, id: ObjectId) -> Option<Vec3> {
        self.get(id).map(|known| known.motion.pose.position)
    }

    pub(super) fn walker(&mut self, id: ObjectId) -> Option<&mut Walker> {
        find(&mut self.known, id)?.walker.as_deref_mut()
    }

    pub(super) fn own(&self) -> impl Iterator<Item = &Known> {
        self.known.iter().flatten().filter(|known| known.is_own)
    }

    fn unplace(&mut self, known: &mut Known) {
        if known.placed.take().is_some() {
            run(&mut self.world, Command::Remove { id: known.id });
            self.ground.remove(known.id);
        }
    }

    /// Takes up what the register now says of an object.
    pub(super) fn follow(&mut self, register: &Register, id: ObjectId) {
        self.known.resize_with(self.known.len().max(id.index() + 1), || None);
        let (old, thing) = (self.known[id.index()].take_if(|old| old.id == id), register.thing(id));
        let Some(thing) = thing.filter(|thing| thing.instance == self.instance) else {
            return old.into_iter().for_each(|mut old| self.unplace(&mut old));
        };
        let mut known = old.unwrap_or_else(|| Known {
            id,
            body: thing.body.clone(),
            is_own: false,
            motion: thing.motion,
            tick: thing.tick,
            upto: thing.upto,
            jumped: 0,
            placed: None,
            shown: thing.motion,
            history: VecDeque::new(),
            born: if thing.since > self.first_position { self.tick + 1 } else { 0 },
            walker: None,
        });
        if !known.is_own && thing.tick >= known.tick && thing.upto >= known.upto
            || thing.upto > known.upto && !known.is_own
        {
            (known.motion, known.tick, known.upto) = (thing.motion, thing.tick, thing.upto);
        }
        match (known.is_own, thing.part == self.part) {
            (false, true) => self.adopt(&mut known, thing),
            (true, false) => {
                if known.walker.take().is_none() {
                    self.unplace(&mut known);
                }
                (known.is_own, known.tick) = (false, self.tick);
            }
            _ => {}
        }
        if known.is_own {
            let lacked = thing.pending.iter().filter(|(position, _)| *position > known.upto);
            lacked.collect::<Vec<_>>().into_iter().for_each(|(_, push)| self.push(&mut known, push));
            known.upto = register.position();
        }
        // An index can be given out again within one page, before the last object that had it is followed.
        self.known[id.index()].replace(known).into_iter().for_each(|mut other| self.unplace(&mut other));
    }

    /// Makes it this part's own, as it would be by now.
    fn adopt(&mut self, known: &mut Known, thing: &Thing) {
        let tick_seconds = 1.0 / self.rules.tick_hz as f32;
        let is_fresh = |tick: u64| self.tick.saturating_sub(tick) as f32 * tick_seconds <= MAX_RECKONING;
        if let Some(mut walker) = Walker::resume(thing) {
            (known.motion, known.upto) = (thing.motion, thing.upto);
            for tick in (thing.tick + 1..=self.tick).filter(|_| is_fresh(thing.tick)) {
                known.motion = walker.step(&mut self.ground, &self.rules, tick);
            }
            known.walker = Some(walker.into());
        } else if thing.is_avatar {
            known.walker = Some(Walker::new(&known.motion).into());
        } else {
            // Time in which it had no authority is dropped.
            let motion = if is_fresh(known.tick) { known.at(self.tick, tick_seconds) } else { known.motion };
            self.unplace(known);
            if let Ok(body) = known.body.copy(BodyKind::Dynamic, motion, known.body.tag, motion.is_at_rest())
            {
                run(&mut self.world, Command::Spawn { id: known.id, body: body.into() });
                (known.motion, known.placed) = (motion, Some(motion.pose));
            }
        }
        (known.is_own, known.tick) = (true, self.tick);
    }

    fn push(&mut self, known: &mut Known, push: &push::What) {
        let (id, motion) = (known.id, known.motion);
        known.tick = self.tick;
        if let Some(walker) = &mut known.walker {
            walker.push(push, known.body.mass);
            return known.motion.pose.position = walker.stance.position;
        }
        let command = match *push {
            push::What::Impulse(push) => Command::Impulse {
                id,
                impulse: vector(push.impulse),
                point: push.point.map(Some).map(vector),
            },
            push::What::Blast(it) => {
                match blast(vector(it.centre), it.radius, it.impulse, motion.pose.position) {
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
        run(&mut self.world, command);
        known.motion = self.world.motion(id).unwrap_or(motion);
    }

    pub(super) fn hear(&mut self, cast: &Cast) {
        for (id, motion) in cast.motions.iter().flat_map(motions::read) {
            if let Some(known) =
                find(&mut self.known, id).filter(|known| !known.is_own && cast.tick > known.tick)
            {
                (known.motion, known.tick, known.upto) = (motion, cast.tick, cast.upto);
            }
        }
    }

    /// Takes a step, with the shadows that are in `wanted`.
    pub(super) fn step(&mut self, register: &Register, wanted: Area) {
        self.tick += 1;
        let (tick, tick_seconds) = (self.tick, 1.0 / self.rules.tick_hz as f32);
        let (mut all, mut poses, mut leaps) = (std::mem::take(&mut self.known), Vec::new(), Vec::new());
        // The ground must be there before anybody walks.
        for known in all.iter_mut().flatten().filter(|known| !known.is_simulated()) {
            let pose = known.at(tick, tick_seconds).pose;
            if !known.is_own && !wanted.widened(known.body.reach()).holds(pose.position.xz()) {
                self.unplace(known);
            } else if known.placed.is_none() {
                self.place(known, known.at(tick - 1, tick_seconds).pose);
            }
        }
        for known in all.iter_mut().flatten().filter(|known| known.body.kind != BodyKind::Static) {
            let jumped = register
                .thing(known.id)
                .map(|thing| thing.jumped)
                .filter(|at| known.is_own || *at <= known.upto);
            let has_jumped =
                jumped.is_some_and(|jumped| jumped != std::mem::replace(&mut known.jumped, jumped));
            if let Some(walker) = &mut known.walker {
                let motion = walker.step(&mut self.ground, &self.rules, tick);
                known.tick = if motion == known.motion && !has_jumped { known.tick } else { tick };
                known.motion = motion;
            }
            let (pose, is_simulated) = (known.at(tick, tick_seconds).pose, known.is_simulated());
            let has_moved = |was: &&mut Pose| {
                !was.position.abs_diff_eq(pose.position, LEAST_MOVE)
                    || !was.rotation.abs_diff_eq(pose.rotation, LEAST_MOVE)
            };
            if let Some(placed) = known.placed.as_mut().filter(|was| !is_simulated && has_moved(was)) {
                *placed = pose;
                if has_jumped { &mut leaps } else { &mut poses }.push((known.id, pose));
            }
        }
        run(&mut self.world, Command::Cast { poses: leaps, within: Duration::ZERO });
        run(&mut self.world, Command::Cast { poses, within: Duration::from_secs_f32(tick_seconds) });
        let mut moved = |id, motion| {
            if let Some(known) =
                find(&mut all, id).filter(|known| known.is_simulated() && known.motion != motion)
            {
                (known.motion, known.tick) = (motion, tick);
            }
        };
        self.world.step(&mut moved, &mut Vec::new());
        self.known = all;
    }

    fn place(&mut self, known: &mut Known, pose: Pose) {
        let Ok(body) = known.body.copy(known.body.kind, Motion::at_rest(pose), 0, true) else { return };
        if body.kind == BodyKind::Static {
            self.ground.insert(known.id, pose, &body);
        }
        run(&mut self.world, Command::Shadow { id: known.id, body: body.into() });
        known.placed = Some(pose);
    }

    /// Settles what players are shown of the last step.
    pub(super) fn show(&mut self) {
        let (tick, tick_seconds) = (self.tick, 1.0 / self.rules.tick_hz as f32);
        let oldest = tick.saturating_sub(HISTORY.as_secs() * u64::from(self.rules.tick_hz) + 1);
        self.grid.clear();
        for known in self.known.iter_mut().flatten().filter(|known| known.placed.is_some()) {
            known.shown = known.at(tick, tick_seconds);
            if known.history.back().is_none_or(|(_, last)| *last != known.shown.pose) {
                known.history.push_back((tick, known.shown.pose));
            }
            while known.history.get(1).is_some_and(|(then, _)| *then <= oldest) {
                known.history.pop_front();
            }
            self.grid.insert(known.id.index(), known.shown.pose.position.xz(), known.body.reach());
        }
    }
}
