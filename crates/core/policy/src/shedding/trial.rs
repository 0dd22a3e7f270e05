//! Checking that a run of cuts has made the game faster.

use std::{collections::BTreeMap, time::Duration};

use super::estimator::LoadSample;
use crate::{FpsGoal, benefit::has_gained};

/// The verdict waits this long after the last cut, for the game to carry it out and for the frame rate to settle.
const SETTLING: Duration = Duration::from_secs(3);
/// A cut whose worth was not known has to make the load this many times lighter.
const MIN_LOAD_GAIN: f32 = 1.02;

/// Something that can be cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CutTarget<G> {
    Group(G),
    Detail,
}

#[derive(Debug, Clone, Copy)]
struct Cut {
    /// The group's allowance, or the steps of detail given up, before the run of cuts. `None` is no limit.
    before: Option<usize>,
    /// How many times lighter the load has become in the steps that cut it.
    load_gain: f32,
    is_measured: bool,
}

/// A run of cuts that has yet to be judged.
#[derive(Debug)]
pub(super) struct Trial<G> {
    fps_before: f32,
    cuts: BTreeMap<CutTarget<G>, Cut>,
    /// The load before the last step and what that step cut, until its effect has been seen.
    unseen: Option<(f32, Vec<CutTarget<G>>)>,
    last_cut: Duration,
    /// Whether the game has reached its target frame rate since the last cut.
    has_met_target: bool,
}

impl<G: Copy + Ord> Trial<G> {
    pub(super) fn new(fps_before: f32) -> Self {
        Self {
            fps_before,
            cuts: BTreeMap::new(),
            unseen: None,
            last_cut: Duration::ZERO,
            has_met_target: false,
        }
    }

    /// Records a step down from `load`. Each item comes with how it was before, and whether its cost has been measured.
    pub(super) fn cut(&mut self, now: Duration, load: f32, items: Vec<(CutTarget<G>, Option<usize>, bool)>) {
        for &(item, before, is_measured) in &items {
            self.cuts.entry(item).or_insert(Cut { before, load_gain: 1.0, is_measured });
        }
        self.unseen = Some((load, items.into_iter().map(|(item, ..)| item).collect()));
        self.last_cut = now;
        self.has_met_target = false;
    }

    pub(super) fn observe(&mut self, sample: &LoadSample, fps_goal: FpsGoal) {
        self.has_met_target |= sample.fps >= 0.99 * fps_goal.target_fps;
        let Some((load_before, items)) = self.unseen.take() else { return };
        for item in items {
            self.cuts.entry(item).and_modify(|cut| cut.load_gain *= load_before / sample.load);
        }
    }

    /// The cuts that did not help, each with its earlier limit, given the game's `fps`. `None` until it has settled.
    pub(super) fn verdict(
        &self,
        now: Duration,
        fps_goal: FpsGoal,
        fps: f32,
    ) -> Option<Vec<(CutTarget<G>, Option<usize>)>> {
        let was_slow = fps_goal.is_missed(fps.min(self.fps_before));
        let has_failed = was_slow && !has_gained(fps_goal, self.fps_before, fps) && !self.has_met_target;
        // A gain that no cut is known to explain may be due to any of them.
        let is_explained = self.cuts.values().any(|cut| cut.is_measured || cut.load_gain >= MIN_LOAD_GAIN);
        let is_idle =
            |cut: &Cut| !cut.is_measured && cut.load_gain < MIN_LOAD_GAIN && (is_explained || !was_slow);
        let useless = self.cuts.iter().filter(|(_, cut)| has_failed || is_idle(cut));
        (now - self.last_cut >= SETTLING).then(|| useless.map(|(item, cut)| (*item, cut.before)).collect())
    }
}
