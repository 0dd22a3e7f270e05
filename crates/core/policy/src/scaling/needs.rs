//! The claims on a pool's workers, from the most pressing to the least.

use super::{Allocation, ScalingLimit, ScalingSite, SiteReading, SiteState};
use crate::demand::Cohort;

/// Keeps a rounding error from turning a whole number of workers into the next.
const EPSILON: f32 = 1e-3;

/// What a site holds, or is about to.
#[derive(Debug, Clone, Copy)]
pub(super) struct SiteLoad {
    cores: f32,
    groups: f32,
    /// The part of `cores` that a cheaper site would serve well enough. It gets no headroom.
    indifferent_cores: f32,
}

fn whole(workers: f32) -> u32 {
    if workers > 0.0 { ((workers - EPSILON).ceil() as u32).max(1) } else { 0 }
}

impl SiteLoad {
    pub(super) fn of(site: &ScalingSite) -> Option<Self> {
        let SiteReading { used_cores, groups, .. } =
            site.reading.filter(|_| site.state != SiteState::CutOff)?;
        Some(Self { cores: used_cores, groups, indifferent_cores: 0.0 })
    }

    /// The workers that this load needs. A group cannot be shared between two, so big ones leave gaps.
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

/// Gives each site the workers that its present load needs. A site of which nothing is known keeps what it has.
pub(super) fn cover_current_load(allocation: &mut Allocation<'_>, loads: &[Option<SiteLoad>]) {
    let rules = allocation.rules;
    let sites = allocation.sites;
    let kept =
        || sites.iter().zip(loads).enumerate().filter(|(_, (site, _))| site.state != SiteState::Draining);
    for (at, (site, _)) in kept().filter(|(_, (_, load))| load.is_none()) {
        allocation.raise_to(at, site.planned, String::new);
        allocation.explain(
            at,
            match site.state {
                SiteState::CutOff => "it keeps to its last plan while it is cut off",
                _ => "replicas are held, since Prometheus has no usable figures for it",
            },
        );
    }
    for (at, site, load) in kept().filter_map(|(at, (site, load))| Some((at, site, (*load)?))) {
        let workers = load.workers(rules.worker_cores);
        if !allocation
            .raise_to(at, workers, || format!("{:.2} cores are in use by {}", load.cores, count(load.groups)))
            && allocation.workers(at) < site.free_cores.len() as u32
        {
            allocation.spill(at);
        }
    }
}

/// The open sites that a cohort could use, in the order that they are tried, with their round trips. Of those that
/// meet the target, the cheapest comes first.
fn choices(allocation: &Allocation<'_>, sites: &[(String, f32)]) -> Vec<(usize, f32)> {
    let mut open: Vec<_> =
        sites.iter().filter_map(|(name, ms)| Some((allocation.open(name)?, *ms))).collect();
    let price = |(at, rtt_ms): &(usize, f32)| {
        if *rtt_ms <= allocation.rules.target_rtt_ms { allocation.sites[*at].cost } else { f32::INFINITY }
    };
    open.sort_by(|a, b| price(a).total_cmp(&price(b)));
    open
}

/// Adds workers for the groups that have just been turned down. This needs nothing from Prometheus.
pub(super) fn cover_waiting_groups(allocation: &mut Allocation<'_>, waiting: &[Cohort]) {
    let worker_cores = allocation.rules.worker_cores;
    let mut free: Vec<_> = allocation.sites.iter().map(|site| site.free_cores.clone()).collect();
    let mut waiting: Vec<_> = waiting.iter().filter(|cohort| cohort.groups > 0.0).collect();
    waiting.sort_by(|a, b| a.fps_ratio.total_cmp(&b.fps_ratio));
    for cohort in waiting {
        let choices = choices(allocation, &cohort.sites);
        let size = cohort.cores / cohort.groups;
        let mut left = cohort.groups;
        let fill = |free: &mut f32, left: &mut f32| {
            let taken = (*free / size + EPSILON).floor().clamp(0.0, *left);
            *free -= taken * size;
            *left -= taken;
        };
        if size > worker_cores * (1.0 + EPSILON) && !choices.is_empty() {
            allocation.fall_short(ScalingLimit::Size(size));
            continue;
        }
        let why = |rtt_ms: f32| format!("{} found no worker, {rtt_ms:.0} ms from here", count(cohort.groups));
        // Capacity that has appeared since the groups asked will be theirs when they ask again.
        for (at, rtt_ms) in &choices {
            let before = left;
            for cores in &mut free[*at] {
                fill(cores, &mut left);
            }
            if left < before {
                allocation.raise_to(*at, 1, || why(*rtt_ms));
            }
        }
        let mut full = Vec::new();
        for (at, rtt_ms) in &choices {
            let mut wanted = 0;
            let max_running = allocation.max_running(*at).0;
            while left > 0.0 && (free[*at].len() as u32) < max_running {
                let mut capacity = worker_cores.max(size);
                fill(&mut capacity, &mut left);
                free[*at].push(capacity);
                wanted = free[*at].len() as u32;
            }
            allocation.raise_to(*at, wanted, || why(*rtt_ms));
            if left > 0.0 {
                full.push((*at, max_running, *rtt_ms));
            }
        }
        // This comes last, so that a pod which cannot start takes nothing from a site where one could.
        for (at, max_running, rtt_ms) in full {
            allocation.raise_to(at, max_running.saturating_add(1), || why(rtt_ms));
        }
        if let Some((at, _)) = choices.first().filter(|_| left > 0.0) {
            allocation.fall_short(allocation.max_running(*at).1);
        }
    }
}

/// Adds workers for groups that have none or must leave theirs, the slowest games first. Then it adds them for groups
/// that would be clearly nearer to another site, the greatest gain first.
pub(super) fn cover_relocations(
    allocation: &mut Allocation<'_>,
    loads: &mut [Option<SiteLoad>],
    seen: &[Cohort],
) {
    let rules = allocation.rules;
    let sites = allocation.sites;
    let mut moves = Vec::new();
    for cohort in
        seen.iter().filter(|cohort| cohort.groups > 0.0 && cohort.cores / cohort.groups <= rules.worker_cores)
    {
        let here = sites.iter().position(|site| site.name == cohort.at);
        let rank = cohort.sites.iter().position(|(name, _)| *name == cohort.at);
        let needs_site =
            cohort.at.is_empty() || here.is_some_and(|at| sites[at].state == SiteState::Draining);
        let Some(rank) = rank.filter(|_| !needs_site) else {
            if needs_site {
                moves.push(((false, cohort.fps_ratio), cohort, None, choices(allocation, &cohort.sites)));
            }
            continue;
        };
        let own_ms = cohort.sites[rank].1;
        let own_cost = here.map_or(0.0, |at| sites[at].cost);
        let is_bargain =
            |(at, rtt_ms): &(usize, f32)| *rtt_ms <= rules.target_rtt_ms && sites[*at].cost < own_cost;
        if let Some(load) = here.and_then(|at| loads[at].as_mut())
            && choices(allocation, &cohort.sites).iter().any(is_bargain)
        {
            load.indifferent_cores += cohort.cores;
        }
        let mut better = choices(allocation, &cohort.sites[..rank]);
        better.retain(|(at, _)| own_ms > rules.target_rtt_ms || sites[*at].cost <= own_cost);
        if let Some(&(_, best_ms)) = better.first() {
            moves.push(((true, best_ms - own_ms), cohort, Some(own_ms), better));
        }
    }
    moves.sort_by(|(a, ..), (b, ..)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    for (_, cohort, own_ms, choices) in moves {
        let size = cohort.cores / cohort.groups;
        let mut left = cohort.groups;
        for (at, rtt_ms) in choices {
            let Some(load) = loads[at].as_mut().filter(|_| left > 0.0) else { continue };
            let with = |groups: f32| SiteLoad {
                cores: load.cores + groups * size,
                groups: load.groups + groups,
                ..*load
            };
            let taken = ((allocation.max_running(at).0 as f32 * rules.worker_cores - load.cores) / size)
                .floor()
                .clamp(0.0, left);
            allocation.raise_to(at, with(left).workers(rules.worker_cores), || match own_ms {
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
            *load = with(taken);
            left -= taken;
        }
    }
}

/// Adds workers for headroom, for the rise in load before a new pod could be ready, and for late groups to move to.
pub(super) fn add_headroom(allocation: &mut Allocation<'_>, at: usize, load: &SiteLoad, rise: f32) {
    let rules = allocation.rules;
    let site = &allocation.sites[at];
    let usable = rules.worker_cores * (1.0 - rules.headroom);
    let cores = load.cores - load.indifferent_cores;
    let percent = 100.0 * rules.headroom;
    allocation.raise_to(at, whole(cores / usable), || {
        format!("{cores:.2} cores are needed, with {percent:.0}% of headroom")
    });
    allocation.raise_to(at, whole((cores + rise) / usable), || {
        format!("{cores:.2} cores are needed, and {rise:.2} more by the time that a pod has started")
    });
    let late = site.reading.map_or(0.0, |reading| reading.late);
    // If an idle worker has not cured late steps, another would not.
    let busy =
        site.free_cores.iter().filter(|free| **free < rules.worker_cores * (1.0 - EPSILON)).count() as u32;
    if late > rules.max_late && load.groups > busy as f32 {
        // Growth is capped at a quarter, since no number of workers would help if the fault is a game's.
        let most = allocation.workers(at) + allocation.workers(at).div_ceil(4);
        allocation.raise_to(at, most.min(busy + 1), || format!("{:.0}% of steps are late", 100.0 * late));
    }
}

pub(super) fn apply_minimums(allocation: &mut Allocation<'_>) {
    let rules = allocation.rules;
    let sites = allocation.sites;
    let mut by_cost: Vec<_> = (0..sites.len()).filter(|at| sites[*at].state != SiteState::Draining).collect();
    by_cost.sort_by(|a, b| sites[*a].cost.total_cmp(&sites[*b].cost));
    for at in &by_cost {
        allocation
            .raise_to(*at, rules.min_per_site, || format!("minReplicasPerSite is {}", rules.min_per_site));
    }
    for at in by_cost {
        let lacking = rules.min_workers.saturating_sub(allocation.total());
        allocation.raise_to(at, allocation.workers(at) + lacking, || {
            format!("minReplicas is {}", rules.min_workers)
        });
    }
}
