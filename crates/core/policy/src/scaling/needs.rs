//! The claims on a pool's workers, from the most pressing to the least.

use super::{Allotment, Limit, Reading, Site, Standing};
use crate::demand::Cohort;

/// Keeps a sum that is a whole number but for rounding from counting as the next.
const EPSILON: f32 = 1e-3;

/// What a site holds, or is about to.
#[derive(Debug, Clone, Copy)]
pub(super) struct Load {
    cores: f32,
    groups: f32,
    /// The part of `cores` that a cheaper site would serve well enough. It gets no headroom.
    indifferent_cores: f32,
}

fn whole(workers: f32) -> u32 {
    if workers > 0.0 { ((workers - EPSILON).ceil() as u32).max(1) } else { 0 }
}

impl Load {
    pub(super) fn of(site: &Site) -> Option<Self> {
        let Reading { used_cores, groups, .. } =
            site.reading.filter(|_| site.standing != Standing::CutOff)?;
        Some(Self { cores: used_cores, groups, indifferent_cores: 0.0 })
    }

    /// A group cannot be cut in two, so big ones leave gaps.
    fn workers(&self, worker_cores: f32) -> u32 {
        if self.groups < 1.0 || self.cores <= 0.0 {
            return whole(self.cores / worker_cores).max(whole(self.groups));
        }
        whole(self.groups / (worker_cores * self.groups / self.cores + EPSILON).floor().max(1.0))
    }
}

fn count(groups: f32) -> String {
    if groups < 1.5 { "1 group".into() } else { format!("{groups:.0} groups") }
}

/// A site of which nothing is known keeps what it has.
pub(super) fn keep_what_runs(allotment: &mut Allotment<'_>, loads: &[Option<Load>]) {
    let (rules, sites) = (allotment.rules, allotment.sites);
    let kept =
        || sites.iter().zip(loads).enumerate().filter(|(_, (site, _))| site.standing != Standing::Draining);
    for (at, (site, _)) in kept().filter(|(_, (_, load))| load.is_none()) {
        allotment.wish(at, site.planned, String::new);
        allotment.explain(
            at,
            match site.standing {
                Standing::CutOff => "it keeps to its last plan while it is cut off",
                _ => "replicas are held, since Prometheus has no usable figures for it",
            },
        );
    }
    for (at, site, load) in kept().filter_map(|(at, (site, load))| Some((at, site, (*load)?))) {
        let workers = load.workers(rules.worker_cores);
        if !allotment
            .wish(at, workers, || format!("{:.2} cores are in use by {}", load.cores, count(load.groups)))
            && allotment.workers(at) < site.free_cores.len() as u32
        {
            allotment.spill(at);
        }
    }
}

/// The open sites that a cohort could use, in the order that they are tried, with their round trips. Of those that
/// meet the target, the cheapest comes first.
fn choices(allotment: &Allotment<'_>, sites: &[(String, f32)]) -> Vec<(usize, f32)> {
    let mut open: Vec<_> = sites.iter().filter_map(|(name, ms)| Some((allotment.open(name)?, *ms))).collect();
    let price = |(at, rtt_ms): &(usize, f32)| {
        if *rtt_ms <= allotment.rules.target_rtt_ms { allotment.sites[*at].cost } else { f32::INFINITY }
    };
    open.sort_by(|a, b| price(a).total_cmp(&price(b)));
    open
}

/// Groups that have just been turned down. This needs nothing from Prometheus.
pub(super) fn serve_the_waiting(allotment: &mut Allotment<'_>, waiting: &[Cohort]) {
    let worker_cores = allotment.rules.worker_cores;
    let mut free: Vec<_> = allotment.sites.iter().map(|site| site.free_cores.clone()).collect();
    let mut waiting: Vec<_> = waiting.iter().filter(|cohort| cohort.groups > 0.0).collect();
    waiting.sort_by(|a, b| a.fps_ratio.total_cmp(&b.fps_ratio));
    for cohort in waiting {
        let (choices, size, mut left) =
            (choices(allotment, &cohort.sites), cohort.cores / cohort.groups, cohort.groups);
        let fill = |free: &mut f32, left: &mut f32| {
            let taken = (*free / size + EPSILON).floor().clamp(0.0, *left);
            (*free, *left) = (*free - taken * size, *left - taken);
        };
        if size > worker_cores * (1.0 + EPSILON) && !choices.is_empty() {
            allotment.fall_short(Limit::Size(size));
            continue;
        }
        let why = |rtt_ms: f32| format!("{} found no worker, {rtt_ms:.0} ms from here", count(cohort.groups));
        // Room that has appeared since they asked will be theirs when they ask again.
        for (at, rtt_ms) in &choices {
            let before = left;
            free[*at].iter_mut().for_each(|free| fill(free, &mut left));
            if left < before {
                allotment.wish(*at, 1, || why(*rtt_ms));
            }
        }
        let mut full = Vec::new();
        for (at, rtt_ms) in &choices {
            let (mut wanted, reach) = (0, allotment.reach(*at).0);
            while left > 0.0 && (free[*at].len() as u32) < reach {
                let mut room = worker_cores.max(size);
                fill(&mut room, &mut left);
                free[*at].push(room);
                wanted = free[*at].len() as u32;
            }
            allotment.wish(*at, wanted, || why(*rtt_ms));
            full.extend((left > 0.0).then_some((*at, reach, *rtt_ms)));
        }
        // Last, so that a pod which cannot start takes nothing from a site where one could.
        for (at, reach, rtt_ms) in full {
            allotment.wish(at, reach.saturating_add(1), || why(rtt_ms));
        }
        if let Some((at, _)) = choices.first().filter(|_| left > 0.0) {
            allotment.fall_short(allotment.reach(*at).1);
        }
    }
}

/// Groups that have no worker or must leave theirs, the slowest games first. Then those that would be clearly nearer
/// to another site, by how much.
pub(super) fn follow_the_players(allotment: &mut Allotment<'_>, loads: &mut [Option<Load>], seen: &[Cohort]) {
    let (rules, sites) = (allotment.rules, allotment.sites);
    let mut moves = Vec::new();
    for cohort in
        seen.iter().filter(|cohort| cohort.groups > 0.0 && cohort.cores / cohort.groups <= rules.worker_cores)
    {
        let here = sites.iter().position(|site| site.name == cohort.at);
        let rank = cohort.sites.iter().position(|(name, _)| *name == cohort.at);
        let is_homeless =
            cohort.at.is_empty() || here.is_some_and(|at| sites[at].standing == Standing::Draining);
        let Some(rank) = rank.filter(|_| !is_homeless) else {
            moves.extend(
                is_homeless
                    .then(|| ((false, cohort.fps_ratio), cohort, None, choices(allotment, &cohort.sites))),
            );
            continue;
        };
        let (own_ms, own_cost) = (cohort.sites[rank].1, here.map_or(0.0, |at| sites[at].cost));
        let is_bargain =
            |(at, rtt_ms): &(usize, f32)| *rtt_ms <= rules.target_rtt_ms && sites[*at].cost < own_cost;
        if let Some(load) = here.and_then(|at| loads[at].as_mut())
            && choices(allotment, &cohort.sites).iter().any(is_bargain)
        {
            load.indifferent_cores += cohort.cores;
        }
        let mut better = choices(allotment, &cohort.sites[..rank]);
        better.retain(|(at, _)| own_ms > rules.target_rtt_ms || sites[*at].cost <= own_cost);
        if let Some(&(_, best_ms)) = better.first() {
            moves.push(((true, best_ms - own_ms), cohort, Some(own_ms), better));
        }
    }
    moves.sort_by(|a, b| a.0.0.cmp(&b.0.0).then(a.0.1.total_cmp(&b.0.1)));
    for (_, cohort, own_ms, choices) in moves {
        let (size, mut left) = (cohort.cores / cohort.groups, cohort.groups);
        for (at, rtt_ms) in choices {
            let Some(load) = loads[at].as_mut().filter(|_| left > 0.0) else { continue };
            let with = |groups: f32| Load {
                cores: load.cores + groups * size,
                groups: load.groups + groups,
                ..*load
            };
            let taken = ((allotment.reach(at).0 as f32 * rules.worker_cores - load.cores) / size)
                .floor()
                .clamp(0.0, left);
            allotment.wish(at, with(left).workers(rules.worker_cores), || match own_ms {
                Some(own_ms) => format!(
                    "{} would be {rtt_ms:.0} ms from here, against {own_ms:.0} ms from {}",
                    count(left),
                    cohort.at
                ),
                None if cohort.at.is_empty() => {
                    format!("{} found no worker, {rtt_ms:.0} ms from here", count(left))
                }
                None => {
                    format!("{} must leave {}, and would be {rtt_ms:.0} ms from here", count(left), cohort.at)
                }
            });
            (*load, left) = (with(taken), left - taken);
        }
    }
}

/// Headroom, what a rise will bring before a new pod could be ready, and a worker for late groups to move to.
pub(super) fn leave_room(allotment: &mut Allotment<'_>, at: usize, load: &Load, rise: f32) {
    let (rules, site) = (allotment.rules, &allotment.sites[at]);
    let (usable, cores) = (rules.worker_cores * (1.0 - rules.headroom), load.cores - load.indifferent_cores);
    let percent = 100.0 * rules.headroom;
    allotment.wish(at, whole(cores / usable), || {
        format!("{cores:.2} cores are needed, with {percent:.0}% of headroom")
    });
    allotment.wish(at, whole((cores + rise) / usable), || {
        format!("{cores:.2} cores are needed, and {rise:.2} more by the time that a pod has started")
    });
    let late = site.reading.map_or(0.0, |reading| reading.late);
    // If an idle worker has not cured it, another would not.
    let busy =
        site.free_cores.iter().filter(|free| **free < rules.worker_cores * (1.0 - EPSILON)).count() as u32;
    if late > rules.max_late && load.groups > busy as f32 {
        // Nor would any number, if the fault is a game's.
        let most = allotment.workers(at) + allotment.workers(at).div_ceil(4);
        allotment.wish(at, most.min(busy + 1), || format!("{:.0}% of steps are late", 100.0 * late));
    }
}

pub(super) fn keep_the_least(allotment: &mut Allotment<'_>) {
    let (rules, sites) = (allotment.rules, allotment.sites);
    let mut by_cost: Vec<_> =
        (0..sites.len()).filter(|at| sites[*at].standing != Standing::Draining).collect();
    by_cost.sort_by(|a, b| sites[*a].cost.total_cmp(&sites[*b].cost));
    for at in &by_cost {
        allotment.wish(*at, rules.min_per_site, || format!("minReplicasPerSite is {}", rules.min_per_site));
    }
    for at in by_cost {
        let lacking = rules.min_workers.saturating_sub(allotment.total());
        allotment
            .wish(at, allotment.workers(at) + lacking, || format!("minReplicas is {}", rules.min_workers));
    }
}
