//! Self-adaptation: what a game should do without, when nobody can help it.
//!
//! The order is Hull's: shrink each group to its core, lowest priority first; then lower the level of detail;
//! then remove groups. The size of each step comes from what the groups are measured to cost. Under `qoe`, only
//! what is expected to help is cut, and what then has not helped is given back.

mod estimator;
mod ladder;
mod trial;

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

pub use estimator::{GroupCost, Spent, StreamFit};
use estimator::{LoadEstimator, LoadSample};
use fogline_protocol::control::Strategy;
use ladder::Ladder;
use trial::{CutTarget, Trial};

use crate::{FpsGoal, FrameSample, Frames, MIN_GAIN, benefit::Backoff, frames::SUSPENDED};

/// Loads, as shares of a frame at the target rate: one that is too much, the one that each step aims for, and one
/// that leaves headroom to restore.
const FULL_LOAD: f32 = 1.0;
const TARGET_LOAD: f32 = 0.94;
const RESTORE_LOAD: f32 = 0.9;
/// Under this load, a step back up waits only the shortest time, whatever has had to be undone before.
const LIGHT_LOAD: f32 = 0.5;
const MAX_SAMPLES: usize = 6;
/// How long there must be headroom before a step back up. It doubles each time that such a step has to be undone.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(16);
const FLAP_WINDOW: Duration = Duration::from_secs(5);
/// A group that is less than this share of the load is not worth cutting, even beside others.
const MIN_CUT_SHARE: f32 = 0.015;

/// What a game is asked to do about its load. `G` identifies a group.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Advice<G> {
    /// Keep a group to this many objects, where it had more or was allowed more. 0 removes it.
    Shed(G, usize),
    /// The group may have this many objects, or with `None` as many as the game likes.
    Restore(G, Option<usize>),
    /// Lower the level of detail by this many steps from the game's own.
    Lod(u8),
}

/// What the session knows when the load is sampled.
#[derive(Debug, Clone, Copy)]
pub struct ShedInputs {
    pub strategy: Strategy,
    pub fps_goal: FpsGoal,
    /// The frame rate from [`Frames::steady`].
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

/// Whether the last frames call for shedding to start. `cloud-first` waits until they are under 30 FPS.
pub fn is_slow(strategy: Strategy, fps_goal: FpsGoal, frames: &Frames) -> bool {
    frames.is_slow(strategy, fps_goal) == Some(true) && (strategy == Strategy::Qoe || frames.fps() < 30.0)
}

/// Watches one game's load, and advises what to shed and what to restore.
#[derive(Debug)]
pub struct Shedder<G> {
    estimator: LoadEstimator,
    ladder: Ladder<G>,
    /// The loads since the last step, newest first.
    loads: VecDeque<f32>,
    now: Duration,
    headroom_since: Option<Duration>,
    /// When the last step was, and whether it was down.
    last_step: Option<(Duration, bool)>,
    wait: Duration,
    unshed_load: f32,
    /// The cuts that have yet to be checked.
    trial: Option<Trial<G>>,
    backoffs: BTreeMap<CutTarget<G>, Backoff>,
}

impl<G: Copy + Ord> Shedder<G> {
    /// Makes a shedder for a game that can lower its level of detail by `lod_steps`.
    pub fn new(lod_steps: u8) -> Self {
        Self {
            estimator: LoadEstimator::default(),
            ladder: Ladder::new(lod_steps),
            loads: VecDeque::new(),
            now: Duration::ZERO,
            headroom_since: None,
            last_step: None,
            wait: FIRST_WAIT,
            unshed_load: 0.0,
            trial: None,
            backoffs: BTreeMap::new(),
        }
    }

    /// Counts a frame, whose busy time the game has given or else is only its CPU time. Returns whether it is time
    /// to [`sample`](Self::sample).
    pub fn count(&mut self, sample: FrameSample, is_busy_known: bool) -> bool {
        self.now += sample.elapsed;
        if sample.elapsed > SUSPENDED {
            self.forget();
        }
        self.estimator.count(sample, is_busy_known)
    }

    /// Drops the recent loads and any trial, because something else has changed the load.
    pub fn forget(&mut self) {
        self.trial = None;
        self.start_afresh();
    }

    fn start_afresh(&mut self) {
        self.loads.clear();
        self.headroom_since = None;
        self.last_step = None;
        self.estimator.invalidate();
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
    pub fn unshed_fps(&self, fps_goal: FpsGoal) -> f32 {
        fps_goal.target_fps / self.unshed_load.max(1.0)
    }

    /// Lets a group be as big as it likes, since it has gone to a worker or gone for good. Returns whether that is new.
    pub fn remove_limit(&mut self, group: G) -> bool {
        self.backoffs.remove(&CutTarget::Group(group));
        self.ladder.remove_limit(group)
    }

    /// Samples the frames since the last call, in which each group has spent what `costs` says, and gives advice.
    pub fn sample(&mut self, inputs: ShedInputs, costs: &[GroupCost<G>]) -> Vec<Advice<G>> {
        let Some(mut sample) = self.estimator.close(inputs, costs) else { return Vec::new() };
        self.ladder.learn(self.now, &mut sample, costs);
        self.unshed_load = sample.load + self.ladder.shed_load(costs);
        let mut urgent = self.check_cuts(&sample, inputs);
        urgent.extend(self.ladder.fit_streams(self.now, costs));
        if !urgent.is_empty() {
            self.start_afresh();
            return urgent;
        }
        self.loads.truncate(MAX_SAMPLES - 1);
        self.loads.push_front(sample.load);
        let has_headroom = self.mean(3) < RESTORE_LOAD && sample.fps >= 0.95 * inputs.fps_goal.target_fps;
        self.headroom_since = has_headroom.then(|| self.headroom_since.unwrap_or(self.now - sample.span));
        let (advice, is_down) = match self.overload(inputs) {
            Some(load) if inputs.may_shed => (self.step_down(sample, load, inputs, costs), true),
            _ => (self.step_up(costs), false),
        };
        self.estimator.shortfalls = if is_down { self.estimator.shortfalls.saturating_add(1) } else { 0 };
        if !advice.is_empty() {
            self.start_afresh();
            self.last_step = Some((self.now, is_down));
        }
        advice
    }

    fn mean(&self, samples: usize) -> f32 {
        self.loads.iter().take(samples).sum::<f32>() / self.loads.len().min(samples) as f32
    }

    /// The load to act on, if it is too much. One bad sample may be a hitch, unless the last step down fell short.
    fn overload(&self, inputs: ShedInputs) -> Option<f32> {
        let lately = self.loads.iter().take(2).copied().fold(f32::INFINITY, f32::min);
        let is_sure = self.loads.len() > 1 || self.last_step.is_some_and(|(_, is_down)| is_down);
        if !self.is_shedding() && !inputs.is_slow {
            None
        } else if is_sure && lately > FULL_LOAD + (FULL_LOAD - TARGET_LOAD) / 2.0 {
            Some(self.mean(2).min(1.25 * lately))
        } else {
            Some(self.mean(MAX_SAMPLES)).filter(|load| self.loads.len() == MAX_SAMPLES && *load > FULL_LOAD)
        }
    }

    /// Gives back the cuts that have not helped, once the game has settled.
    fn check_cuts(&mut self, sample: &LoadSample, inputs: ShedInputs) -> Vec<Advice<G>> {
        let Some(trial) = &mut self.trial else { return Vec::new() };
        trial.observe(sample, inputs.fps_goal);
        let Some(useless) = trial.verdict(self.now, inputs.fps_goal, inputs.fps) else { return Vec::new() };
        self.trial = None;
        let mut advice = Vec::new();
        for (item, before) in useless {
            self.backoffs.entry(item).or_default().fail(self.now, inputs.fps);
            advice.extend(self.ladder.undo(self.now, item, before));
        }
        advice
    }

    /// What may be cut: under `qoe`, only what is expected to help.
    fn worth_cutting(
        &self,
        sample: &LoadSample,
        inputs: ShedInputs,
        costs: &[GroupCost<G>],
    ) -> Vec<CutTarget<G>> {
        let groups = costs.iter().map(|group| CutTarget::Group(group.id));
        if inputs.strategy == Strategy::CloudFirst {
            return groups.chain([CutTarget::Detail]).collect();
        }
        let has_failed =
            |item| self.backoffs.get(&item).is_some_and(|backoff| backoff.is_active(self.now, inputs.fps));
        let mut worths = Vec::new();
        for (group, share) in costs.iter().zip(&sample.shares) {
            let least =
                if group.is_essential { group.core } else { group.core.map(|_| 0) }.unwrap_or(group.objects);
            let removable = group.objects.saturating_sub(least) as f32 / group.objects.max(1) as f32;
            let worth =
                (share * removable + self.ladder.shed_load(std::slice::from_ref(group))) / sample.load;
            // If the CPU has time to spare, only drawing can be holding the game back.
            let can_help = !inputs.is_capped || group.is_graphics() || inputs.is_gpu_bound;
            if can_help && worth >= MIN_CUT_SHARE && !has_failed(CutTarget::Group(group.id)) {
                worths.push((CutTarget::Group(group.id), worth));
            }
        }
        if (1.0 - worths.iter().map(|(_, worth)| worth).sum::<f32>()) * MIN_GAIN > 1.0 {
            worths.clear();
        }
        let detail = Some(CutTarget::Detail).filter(|item| !has_failed(*item));
        worths.into_iter().map(|(item, _)| item).chain(detail).collect()
    }

    /// Sheds what is needed to bring `load` down. `sample` is the latest one.
    fn step_down(
        &mut self,
        sample: LoadSample,
        load: f32,
        inputs: ShedInputs,
        costs: &[GroupCost<G>],
    ) -> Vec<Advice<G>> {
        let is_flapping =
            self.last_step.is_some_and(|(then, is_down)| !is_down && self.now - then < FLAP_WINDOW);
        if is_flapping {
            self.wait = (2 * self.wait).min(LONGEST_WAIT);
        }
        let latest_load = sample.load;
        let sample = sample.at(load);
        let items = self.worth_cutting(&sample, inputs, costs);
        let allowances: Vec<_> = costs.iter().map(|group| self.allowance(group.id)).collect();
        let advice = self.ladder.descend(self.now, &sample, &items, inputs.is_gpu_bound, costs);
        if inputs.strategy == Strategy::Qoe && !advice.is_empty() {
            let cuts = advice.iter().filter_map(|advice| match *advice {
                Advice::Lod(steps) => Some((CutTarget::Detail, Some(usize::from(steps) - 1), false)),
                Advice::Shed(id, _) | Advice::Restore(id, _) => {
                    let at = costs.iter().position(|group| group.id == id)?;
                    Some((CutTarget::Group(id), allowances[at], costs[at].is_known(inputs)))
                }
            });
            self.trial.get_or_insert_with(|| Trial::new(inputs.fps)).cut(
                self.now,
                latest_load,
                cuts.collect(),
            );
        }
        advice
    }

    fn step_up(&mut self, costs: &[GroupCost<G>]) -> Vec<Advice<G>> {
        let load = self.mean(MAX_SAMPLES).max(self.mean(2));
        let wait = if load < LIGHT_LOAD { FIRST_WAIT } else { self.wait };
        if self.headroom_since.is_none_or(|since| self.now - since < wait) {
            return Vec::new();
        }
        if self.last_step.is_some_and(|(_, is_down)| !is_down) {
            self.wait = (self.wait / 2).max(FIRST_WAIT);
        }
        self.ladder.ascend(self.now, load, self.mean(1), costs)
    }
}
