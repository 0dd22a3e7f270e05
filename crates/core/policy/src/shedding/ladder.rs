//! The ladder of cuts: which steps down have been taken, and which step is next in each direction.

use std::{collections::BTreeMap, time::Duration};

use fogline_protocol::GroupKind;

use super::{Advice, GroupCost, StreamFit, TARGET_LOAD, estimator::LoadSample, trial::CutTarget};

/// A game has this long to carry out advice, during which it is taken as done.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// A group that stays under its allowance for this long wants no more, so its limit is removed.
const RELEASE_AFTER: Duration = Duration::from_secs(3);
/// Drawing a worker's group is shed only if it takes this much of a frame.
const COSTLY_VIEW: f32 = 0.1;
/// Cost grows faster than count, so a step up adds at most this share of a group, and this share of what should fit.
const MAX_GROWTH: f32 = 0.5;
const SAFETY_FACTOR: f32 = 0.8;
/// Objects that are asleep cost little until they wake, so what they cost at their worst fades with this half-life.
const WORST_COST_HALF_LIFE: Duration = Duration::from_secs(60);

/// A group whose stream overflows its link is cut to this share, this often.
const STREAM_CUT: f32 = 0.6;
const STREAM_CUT_PERIOD: Duration = Duration::from_secs(1);
/// A step up adds at most this share to a group that its link has been holding back.
const STREAM_GROWTH: f32 = 0.15;

/// A pile that loses bodies collapses, and for a second or two each body that is left costs more. So a cut of physics
/// goes deeper, by this much for each part of the group that it removes, and at most by `MAX_COLLAPSE_MARGIN`.
const COLLAPSE_MARGIN: f32 = 0.5;
const MAX_COLLAPSE_MARGIN: f32 = 0.25;

/// How many more of a group's `objects` to cut, when the load says that `surplus` of them must go.
fn collapse_margin<G>(group: &GroupCost<G>, objects: usize, surplus: usize) -> usize {
    if group.kind != GroupKind::Physics || group.spent.stepping.is_zero() {
        return 0;
    }
    let removed_share = surplus as f32 / objects.max(1) as f32;
    let margin = (COLLAPSE_MARGIN * removed_share).min(MAX_COLLAPSE_MARGIN);
    (margin * objects.saturating_sub(surplus) as f32) as usize
}

/// The allowance of a group that has been cut, and what its objects cost.
#[derive(Debug, Clone, Copy)]
struct GroupLimit {
    allowed: usize,
    /// The count that the last cut found to fit, or that the game has since run with room to spare. It is over `allowed`
    /// until the collapse margin has been given back.
    fitting: usize,
    since: Duration,
    peak: usize,
    /// The share of a frame that one object took, when the group last had any.
    object_cost: f32,
    /// The most that an object has cost lately: for two samples in a row, or when a step had to be undone.
    worst_object_cost: f32,
    /// The share of objects that were awake at the start and at the end of the last sample.
    awake_shares: [f32; 2],
    /// The group's latest count of objects, and when that count last grew.
    objects: usize,
    last_growth: Duration,
}

#[derive(Debug)]
pub(super) struct Ladder<G> {
    limits: BTreeMap<G, GroupLimit>,
    lod_steps: u8,
    /// For each step of detail that has been given up, the load before it over the load after it.
    lod_gains: Vec<f32>,
    /// The load before the last step of detail was given up, until the effect has been seen.
    before_lod: Option<f32>,
}

impl<G: Copy + Ord> Ladder<G> {
    pub(super) fn new(lod_steps: u8) -> Self {
        Self { limits: BTreeMap::new(), lod_steps, lod_gains: Vec::new(), before_lod: None }
    }

    pub(super) fn is_in_use(&self) -> bool {
        !self.limits.is_empty() || !self.lod_gains.is_empty()
    }

    pub(super) fn lod(&self) -> u8 {
        self.lod_gains.len() as u8
    }

    pub(super) fn allowance(&self, group: G) -> Option<usize> {
        self.limits.get(&group).map(|limit| limit.allowed)
    }

    pub(super) fn peak(&self, group: G) -> Option<usize> {
        self.limits.get(&group).map(|limit| limit.peak)
    }

    pub(super) fn remove_limit(&mut self, group: G) -> bool {
        self.limits.remove(&group).is_some()
    }

    /// The load of the objects that have been shed.
    pub(super) fn shed_load(&self, costs: &[GroupCost<G>]) -> f32 {
        let of = |group: &GroupCost<G>| {
            self.limits
                .get(&group.id)
                .map(|limit| limit.object_cost * limit.peak.saturating_sub(group.objects) as f32)
        };
        costs.iter().filter_map(of).sum()
    }

    /// Records what an object costs, and takes the load of objects that are about to go out of `sample`.
    pub(super) fn learn(&mut self, now: Duration, sample: &mut LoadSample, costs: &[GroupCost<G>]) {
        for (group, share) in costs.iter().zip(&mut sample.shares) {
            let Some(limit) = self.limits.get_mut(&group.id) else { continue };
            limit.peak = limit.peak.max(group.objects);
            limit.awake_shares = [limit.awake_shares[1], group.awake_share];
            if group.objects > limit.objects {
                limit.last_growth = now;
            }
            limit.objects = group.objects;
            if group.objects > 0 {
                let last =
                    std::mem::replace(&mut limit.object_cost, (*share / group.objects as f32).max(1e-9));
                let faded = limit.worst_object_cost
                    * 0.5_f32.powf(sample.span.div_duration_f32(WORST_COST_HALF_LIFE));
                limit.worst_object_cost = faded.max(limit.object_cost.min(last));
            }
            if now - limit.since < GRACE_PERIOD {
                let leaving = limit.object_cost * group.objects.saturating_sub(limit.allowed) as f32;
                *share -= leaving;
                sample.load = (sample.load - leaving).max(1e-6);
            }
        }
        if let (Some(before), Some(gain)) = (self.before_lod.take(), self.lod_gains.last_mut()) {
            *gain = (before / sample.load).clamp(1.05, 2.0);
        }
    }

    fn allow(&mut self, now: Duration, group: &GroupCost<G>, allowed: usize, object_cost: f32) {
        let peak = self.peak(group.id).unwrap_or(0).max(group.objects);
        let worst_object_cost =
            self.limits.get(&group.id).map_or(0.0, |limit| limit.worst_object_cost.max(object_cost));
        let fitting = self.limits.get(&group.id).map_or(0, |limit| limit.fitting);
        self.limits.insert(
            group.id,
            GroupLimit {
                allowed,
                fitting,
                since: now,
                peak,
                object_cost,
                worst_object_cost,
                awake_shares: [group.awake_share; 2],
                objects: group.objects,
                last_growth: now,
            },
        );
    }

    /// Puts an item back to an allowance, or to so many steps of detail, unless it is there already.
    pub(super) fn undo(&mut self, now: Duration, item: CutTarget<G>, to: Option<usize>) -> Option<Advice<G>> {
        match (item, to) {
            (CutTarget::Detail, steps) => {
                let steps = Some(steps.unwrap_or(0)).filter(|steps| *steps < self.lod_gains.len())?;
                self.lod_gains.truncate(steps);
                Some(Advice::Lod(self.lod()))
            }
            (CutTarget::Group(id), None) => self.remove_limit(id).then_some(Advice::Restore(id, None)),
            (CutTarget::Group(id), Some(allowed)) => {
                let limit = self.limits.get_mut(&id).filter(|limit| limit.allowed < allowed)?;
                limit.allowed = allowed;
                limit.since = now;
                Some(Advice::Restore(id, to))
            }
        }
    }

    /// Cuts the groups whose streams overflow their links. None goes below what the game has been able to run by itself,
    /// or below a quarter if that is not known, since it would then be better off in the game.
    pub(super) fn fit_streams(&mut self, now: Duration, costs: &[GroupCost<G>]) -> Vec<Advice<G>> {
        let mut advice = Vec::new();
        for group in costs.iter().filter(|group| group.is_remote && group.stream == StreamFit::Overflows) {
            let limit = self.limits.get(&group.id).copied();
            let is_due = limit.is_none_or(|limit| now - limit.since >= STREAM_CUT_PERIOD);
            let Some(core) = group.core.filter(|_| is_due) else { continue };
            let kept = limit.map_or(group.objects, |limit| limit.allowed.min(group.objects));
            let in_game = limit.map(|limit| limit.fitting).filter(|fitting| *fitting > 0);
            let least = in_game.unwrap_or(limit.map_or(group.objects, |limit| limit.peak) / 4).max(core);
            let allowed = least.max((STREAM_CUT * kept as f32) as usize);
            if allowed < kept {
                self.allow(now, group, allowed, limit.map_or(1e-9, |limit| limit.object_cost));
                advice.push(Advice::Shed(group.id, allowed));
            }
        }
        advice
    }

    /// Takes one step down, shedding from `items` the load that is over the target. What a level of detail is worth
    /// shows only once it has been tried.
    pub(super) fn descend(
        &mut self,
        now: Duration,
        sample: &LoadSample,
        items: &[CutTarget<G>],
        is_gpu_bound: bool,
        costs: &[GroupCost<G>],
    ) -> Vec<Advice<G>> {
        let mut excess = sample.load - TARGET_LOAD;
        let mut order: Vec<_> = (costs.iter().zip(sample.shares.iter().copied()))
            .filter(|(group, _)| items.contains(&CutTarget::Group(group.id)))
            .filter(|(group, share)| !group.is_remote || *share >= COSTLY_VIEW)
            .filter_map(|(group, share)| {
                let kept =
                    self.allowance(group.id).map_or(group.objects, |allowed| allowed.min(group.objects));
                Some((group, group.core?, kept, share / kept.max(1) as f32))
            })
            .collect();
        // Among equal priorities, a group that has begun to shrink goes first, and then the heaviest, as in Hull's
        // thesis.
        let rank = |group: &GroupCost<G>| {
            (is_gpu_bound && !group.is_graphics(), group.priority, self.allowance(group.id).is_none())
        };
        order.sort_by(|&(a, _, a_kept, a_cost), &(b, _, b_kept, b_cost)| {
            rank(a).cmp(&rank(b)).then((b_cost * b_kept as f32).total_cmp(&(a_cost * a_kept as f32)))
        });
        let is_shrinking = order.iter().any(|(_, core, kept, _)| kept > core);
        if !is_shrinking && self.lod() < self.lod_steps && items.contains(&CutTarget::Detail) {
            self.lod_gains.push(1.05);
            self.before_lod = Some(sample.load);
            return vec![Advice::Lod(self.lod())];
        }
        let mut advice = Vec::new();
        for (group, core, kept, object_cost) in order {
            let surplus = (excess / object_cost.max(1e-9)).ceil() as usize;
            let fitting = kept.saturating_sub(surplus);
            let allowed = if is_shrinking {
                (fitting - collapse_margin(group, kept, surplus)).max(core)
            } else if group.is_essential {
                kept
            } else {
                0
            };
            if excess > 0.0 && allowed < kept {
                excess -= object_cost * (kept - allowed) as f32;
                self.allow(now, group, allowed, object_cost);
                self.limits.entry(group.id).and_modify(|limit| limit.fitting = fitting);
                advice.push(Advice::Shed(group.id, allowed));
            }
        }
        advice
    }

    /// Takes one step back up, if there is headroom. `latest` is the load of the sample that `costs` are from.
    pub(super) fn ascend(
        &mut self,
        now: Duration,
        load: f32,
        latest: f32,
        costs: &[GroupCost<G>],
    ) -> Vec<Advice<G>> {
        let headroom = TARGET_LOAD - load;
        let mut held: Vec<_> =
            costs.iter().filter_map(|group| Some((group, *self.limits.get(&group.id)?))).collect();
        held.retain(|(group, _)| !group.is_remote || group.stream == StreamFit::Fits);
        held.sort_by_key(|(group, _)| std::cmp::Reverse(group.priority));
        let is_removed = |(group, limit): &&(&GroupCost<G>, GroupLimit)| Some(limit.allowed) < group.core;
        if let Some(&(group, limit)) = held.iter().find(is_removed) {
            let core = group.core.unwrap_or_default();
            // Under a very light load the group returns anyway, since its old cost may have had another cause.
            if limit.object_cost * core as f32 > headroom && load > 0.25 {
                return Vec::new();
            }
            self.allow(now, group, core, limit.object_cost);
            return vec![Advice::Restore(group.id, Some(core))];
        } else if let Some(gain) = self.lod_gains.last() {
            let fits = load * (gain - 1.0) <= headroom;
            self.lod_gains.pop_if(|_| fits);
            return fits.then(|| Advice::Lod(self.lod())).into_iter().collect();
        }
        let Some(&(group, limit)) = held.first() else { return Vec::new() };
        // A game that respawns as it goes is seldom exactly at its allowance.
        if group.objects < limit.allowed - limit.allowed / 20
            || group.objects < limit.allowed && limit.allowed > limit.peak
        {
            let is_released =
                now - limit.last_growth.max(limit.since) >= RELEASE_AFTER && self.remove_limit(group.id);
            return is_released.then_some(Advice::Restore(group.id, None)).into_iter().collect();
        }
        let growth = if group.is_remote { STREAM_GROWTH } else { MAX_GROWTH };
        let most = (growth * limit.allowed as f32).max(limit.peak as f32 / 20.0).max(1.0);
        // The worst cost is capped at what waking every object could explain, so that other headroom is used at once.
        let worst_object_cost = limit
            .worst_object_cost
            .min(limit.object_cost / limit.awake_shares[0].min(limit.awake_shares[1]).powi(2))
            .max(limit.object_cost);
        let headroom_at_worst =
            TARGET_LOAD - latest - (worst_object_cost - limit.object_cost) * group.objects as f32;
        // The worst cost may be that of the collapse, so it does not hold back the margin that was cut for that.
        let margin = limit.fitting.saturating_sub(limit.allowed) as f32;
        let more = (SAFETY_FACTOR * headroom / limit.object_cost)
            .min((headroom_at_worst / worst_object_cost).max(margin))
            .min(most)
            .max(f32::from(load <= 0.25)) as usize;
        if more == 0 {
            return Vec::new();
        }
        self.allow(now, group, limit.allowed + more, limit.object_cost);
        if !group.is_remote {
            self.limits.entry(group.id).and_modify(|limit| limit.fitting = limit.fitting.max(group.objects));
        }
        vec![Advice::Restore(group.id, Some(limit.allowed + more))]
    }
}
