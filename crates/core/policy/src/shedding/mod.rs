//! Self-adaptation: what a game should do without, when nobody can help it.
//!
//! The order is Hull's: shrink each group to its core, lowest priority first; then lower the level of detail;
//! then remove groups. The size of each step comes from what the groups are measured to cost. Under `qoe`, only
//! what is expected to help is cut, and what then has not helped is given back.

mod gauge;
mod ladder;
mod trial;

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use fogline_protocol::control::Strategy;
pub use gauge::{Cargo, Spent};
use gauge::{Gauge, Look};
use ladder::Ladder;
use trial::{Item, Trial};

use crate::{Aim, FrameSample, Frames, LEAST_GAIN, benefit::Backoff, frames::SUSPENDED};

/// Loads, as shares of a frame at the target rate: one that is too much, the one that each step aims for, and one
/// that leaves room to restore.
const FULL: f32 = 1.0;
const GOAL: f32 = 0.94;
const ROOMY: f32 = 0.9;
/// With this much room, earlier mistakes are no reason to wait.
const AMPLE: f32 = 0.5;
const MAX_LOOKS: usize = 6;
/// How long there must be room before a step back up. It doubles each time that such a step has to be undone.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(16);
const REGRET: Duration = Duration::from_secs(5);
/// A group that is less than this share of the load is not worth cutting, even beside others.
const TRIFLING: f32 = 0.015;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Advice<G> {
    /// Keep a group to this many objects, where it had more or was allowed more. 0 removes it.
    Shed(G, usize),
    /// It may have this many, or as many as the game likes.
    Restore(G, Option<usize>),
    /// Lower the level of detail by this many steps from the game's own.
    Lod(u8),
}

/// What the session knows when the load is looked at.
#[derive(Debug, Clone, Copy)]
pub struct Setting {
    pub strategy: Strategy,
    pub aim: Aim,
    /// As [`Frames::steady`] has it.
    pub fps: f32,
    /// The game's CPU has time to spare, though its frame rate is low.
    pub is_capped: bool,
    /// Whether the 3 s mean calls for shedding to start.
    pub is_slow: bool,
    /// False while help may yet come.
    pub may_shed: bool,
    pub gpu_percent: Option<f32>,
    pub is_gpu_bound: bool,
}

/// Whether the last frames call for shedding to start. The thesis waits until they are under 30 FPS.
pub fn is_slow(strategy: Strategy, aim: Aim, frames: &Frames) -> bool {
    frames.is_slow(strategy, aim) == Some(true) && (strategy == Strategy::Qoe || frames.fps() < 30.0)
}

#[derive(Debug)]
pub struct Shedder<G> {
    gauge: Gauge,
    ladder: Ladder<G>,
    /// The loads since the last step, newest first.
    loads: VecDeque<f32>,
    now: Duration,
    roomy_since: Option<Duration>,
    /// When the last step was, and whether it was down.
    last_step: Option<(Duration, bool)>,
    wait: Duration,
    unshed_load: f32,
    /// The cuts that have yet to be checked.
    trial: Option<Trial<G>>,
    backoffs: BTreeMap<Item<G>, Backoff>,
}

impl<G: Copy + Ord> Shedder<G> {
    /// For a game that can lower its level of detail by `lod_steps`.
    pub fn new(lod_steps: u8) -> Self {
        Self {
            gauge: Gauge::default(),
            ladder: Ladder::new(lod_steps),
            loads: VecDeque::new(),
            now: Duration::ZERO,
            roomy_since: None,
            last_step: None,
            wait: FIRST_WAIT,
            unshed_load: 0.0,
            trial: None,
            backoffs: BTreeMap::new(),
        }
    }

    /// Counts a frame, whose busy time the game has given or else is only its CPU time. Returns whether it is time
    /// to [`look`](Self::look).
    pub fn count(&mut self, sample: FrameSample, is_busy_known: bool) -> bool {
        self.now += sample.elapsed;
        if sample.elapsed > SUSPENDED {
            self.forget();
        }
        self.gauge.count(sample, is_busy_known)
    }

    /// Something else has changed the load, so what has been seen of it is out of date.
    pub fn forget(&mut self) {
        self.trial = None;
        self.start_afresh();
    }

    fn start_afresh(&mut self) {
        self.loads.clear();
        (self.roomy_since, self.last_step) = (None, None);
        self.gauge.spoil();
    }

    pub fn is_shedding(&self) -> bool {
        self.ladder.is_in_use()
    }

    pub fn lod(&self) -> u8 {
        self.ladder.lod()
    }

    pub fn allowance(&self, group: G) -> Option<usize> {
        self.ladder.allowance(group)
    }

    /// The most objects that a group which is being held back has had.
    pub fn peak(&self, group: G) -> Option<usize> {
        self.ladder.peak(group)
    }

    /// What the game would run at with nothing shed.
    pub fn unshed_fps(&self, aim: Aim) -> f32 {
        aim.target_fps / self.unshed_load.max(1.0)
    }

    /// Lets a group be as big as it likes, since it has gone to a worker or gone for good. Returns whether that is new.
    pub fn lift(&mut self, group: G) -> bool {
        self.backoffs.remove(&Item::Group(group));
        self.ladder.lift(group)
    }

    /// Looks at the frames since the last look, in which each group has spent what `cargo` says.
    pub fn look(&mut self, setting: Setting, cargo: &[Cargo<G>]) -> Vec<Advice<G>> {
        let Some(mut look) = self.gauge.close(setting, cargo) else { return Vec::new() };
        self.ladder.learn(self.now, &mut look, cargo);
        self.unshed_load = look.load + self.ladder.shed_load(cargo);
        let undone = self.check_cuts(&look, setting);
        if !undone.is_empty() {
            self.start_afresh();
            return undone;
        }
        self.loads.truncate(MAX_LOOKS - 1);
        self.loads.push_front(look.load);
        let is_roomy = self.mean(3) < ROOMY && look.fps >= 0.95 * setting.aim.target_fps;
        self.roomy_since = is_roomy.then(|| self.roomy_since.unwrap_or(self.now - look.span));
        let (advice, is_down) = match self.overload(setting) {
            Some(load) if setting.may_shed => (self.step_down(look, load, setting, cargo), true),
            _ => (self.step_up(cargo), false),
        };
        self.gauge.shortfalls = if is_down { self.gauge.shortfalls.saturating_add(1) } else { 0 };
        if !advice.is_empty() {
            self.start_afresh();
            self.last_step = Some((self.now, is_down));
        }
        advice
    }

    fn mean(&self, looks: usize) -> f32 {
        self.loads.iter().take(looks).sum::<f32>() / self.loads.len().min(looks) as f32
    }

    /// The load to act on, if it is too much. One bad look may be a hitch, unless the last step down fell short.
    fn overload(&self, setting: Setting) -> Option<f32> {
        let lately = self.loads.iter().take(2).copied().fold(f32::INFINITY, f32::min);
        let is_sure = self.loads.len() > 1 || self.last_step.is_some_and(|(_, is_down)| is_down);
        if !self.is_shedding() && !setting.is_slow {
            None
        } else if is_sure && lately > FULL + (FULL - GOAL) / 2.0 {
            Some(self.mean(2).min(1.25 * lately))
        } else {
            Some(self.mean(MAX_LOOKS)).filter(|load| self.loads.len() == MAX_LOOKS && *load > FULL)
        }
    }

    /// Gives back the cuts that have not helped, once the game has settled.
    fn check_cuts(&mut self, look: &Look, setting: Setting) -> Vec<Advice<G>> {
        let Some(trial) = &mut self.trial else { return Vec::new() };
        trial.observe(look, setting.aim);
        let Some(useless) = trial.verdict(self.now, setting.aim, setting.fps) else { return Vec::new() };
        self.trial = None;
        let mut advice = Vec::new();
        for (item, before) in useless {
            self.backoffs.entry(item).or_default().fail(self.now, setting.fps);
            advice.extend(self.ladder.undo(self.now, item, before));
        }
        advice
    }

    /// What may be cut: under `qoe`, only what is expected to help.
    fn worth_cutting(&self, look: &Look, setting: Setting, cargo: &[Cargo<G>]) -> Vec<Item<G>> {
        let groups = cargo.iter().map(|group| Item::Group(group.id));
        if setting.strategy == Strategy::CloudFirst {
            return groups.chain([Item::Detail]).collect();
        }
        let has_failed =
            |item| self.backoffs.get(&item).is_some_and(|backoff| backoff.holds(self.now, setting.fps));
        let mut worths = Vec::new();
        for (group, share) in cargo.iter().zip(&look.shares) {
            let least =
                if group.is_essential { group.core } else { group.core.map(|_| 0) }.unwrap_or(group.objects);
            let removable = group.objects.saturating_sub(least) as f32 / group.objects.max(1) as f32;
            let worth = (share * removable + self.ladder.shed_load(std::slice::from_ref(group))) / look.load;
            // Only what it draws can be holding back a game whose CPU has time to spare.
            let can_help = !setting.is_capped || group.is_graphics() || setting.is_gpu_bound;
            if can_help && worth >= TRIFLING && !has_failed(Item::Group(group.id)) {
                worths.push((Item::Group(group.id), worth));
            }
        }
        if (1.0 - worths.iter().map(|(_, worth)| worth).sum::<f32>()) * LEAST_GAIN > 1.0 {
            worths.clear();
        }
        let detail = Some(Item::Detail).filter(|item| !has_failed(*item));
        worths.into_iter().map(|(item, _)| item).chain(detail).collect()
    }

    /// Sheds what is needed to bring `load` down. `look` is the latest.
    fn step_down(&mut self, look: Look, load: f32, setting: Setting, cargo: &[Cargo<G>]) -> Vec<Advice<G>> {
        let is_regret = self.last_step.is_some_and(|(then, is_down)| !is_down && self.now - then < REGRET);
        self.wait = if is_regret { (2 * self.wait).min(LONGEST_WAIT) } else { self.wait };
        let (latest_load, look) = (look.load, look.at(load));
        let items = self.worth_cutting(&look, setting, cargo);
        let allowances: Vec<_> = cargo.iter().map(|group| self.allowance(group.id)).collect();
        let advice = self.ladder.descend(self.now, &look, &items, setting.is_gpu_bound, cargo);
        if setting.strategy == Strategy::Qoe && !advice.is_empty() {
            let cuts = advice.iter().filter_map(|advice| match *advice {
                Advice::Lod(steps) => Some((Item::Detail, Some(usize::from(steps) - 1), false)),
                Advice::Shed(id, _) | Advice::Restore(id, _) => {
                    let at = cargo.iter().position(|group| group.id == id)?;
                    Some((Item::Group(id), allowances[at], cargo[at].is_known(setting)))
                }
            });
            self.trial.get_or_insert_with(|| Trial::new(setting.fps)).cut(
                self.now,
                latest_load,
                cuts.collect(),
            );
        }
        advice
    }

    fn step_up(&mut self, cargo: &[Cargo<G>]) -> Vec<Advice<G>> {
        let load = self.mean(MAX_LOOKS).max(self.mean(2));
        let wait = if load < AMPLE { FIRST_WAIT } else { self.wait };
        if self.roomy_since.is_none_or(|since| self.now - since < wait) {
            return Vec::new();
        }
        if self.last_step.is_some_and(|(_, is_down)| !is_down) {
            self.wait = (self.wait / 2).max(FIRST_WAIT);
        }
        self.ladder.ascend(self.now, [load, self.mean(1)], cargo)
    }
}
