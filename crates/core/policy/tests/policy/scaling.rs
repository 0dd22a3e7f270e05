//! How many workers each site gets, in virtual time.

use std::time::{Duration, Instant};

use fogline_policy::{
    demand::Cohort,
    scaling::{
        PoolDemand, Scaler, ScalingLimit, ScalingOutcome, ScalingRules, ScalingSite, SiteReading, SiteState,
    },
};

/// A worker holds one core, and a group takes a tenth of that.
struct Pool {
    scaler: Scaler,
    rules: ScalingRules,
    sites: Vec<ScalingSite>,
    seen: Vec<Cohort>,
    waiting: Vec<Cohort>,
    now: Instant,
}

const NAMES: [&str; 2] = ["hub", "edge"];

fn cohort(at: &str, groups: u8, sites: &[(&str, f32)]) -> Cohort {
    let sites = sites.iter().map(|(name, ms)| (name.to_string(), *ms)).collect();
    Cohort {
        at: at.into(),
        sites,
        groups: groups.into(),
        cores: 0.1 * f32::from(groups),
        fps_ratio: 0.5,
        ..Cohort::default()
    }
}

impl Pool {
    fn new() -> Self {
        let (reading, startup) = (Some(SiteReading::default()), Duration::from_secs(30));
        let sites = NAMES
            .map(|name| ScalingSite {
                name: name.into(),
                cost: 1.0,
                reading,
                startup,
                ..ScalingSite::default()
            })
            .into();
        Self {
            scaler: Scaler::default(),
            rules: ScalingRules { headroom: 0.2, ..ScalingRules::with_defaults(1.0, 100) },
            sites,
            seen: vec![],
            waiting: vec![],
            now: Instant::now(),
        }
    }

    /// Gives a site ready workers, which share its load.
    fn run(&mut self, at: usize, workers: u32, used_cores: f32) -> &mut Self {
        let site = &mut self.sites[at];
        (site.planned, site.free_cores) =
            (workers, vec![1.0 - used_cores / workers as f32; workers as usize]);
        site.reading = Some(SiteReading { used_cores, groups: 10.0 * used_cores, late: 0.0 });
        self
    }

    fn outcome(&mut self) -> ScalingOutcome {
        self.now += Duration::from_secs(1);
        let outcome = self.scaler.plan(
            self.now,
            &self.rules,
            &self.sites,
            PoolDemand { seen: &self.seen, waiting: &self.waiting },
        );
        self.sites.iter_mut().zip(&outcome.targets).for_each(|(site, target)| site.planned = target.workers);
        outcome
    }

    fn after(&mut self, seconds: u32) -> [u32; 2] {
        (0..seconds).for_each(|_| _ = self.outcome());
        [0, 1].map(|at| self.sites[at].planned)
    }
}

#[test]
fn a_pool_wakes_from_zero_with_no_prometheus_and_asks_once_for_pods_that_are_starting() {
    let mut pool = Pool::new();
    pool.sites.iter_mut().for_each(|site| site.reading = None);
    pool.waiting = vec![cohort("", 15, &[("edge", 10.0), ("hub", 60.0)])];
    assert_eq!([pool.after(1), pool.after(20)], [[0, 2]; 2]);
    // They are ready, and the games have yet to ask again.
    pool.sites[1].free_cores = vec![1.0; 2];
    assert_eq!(pool.after(2), [0, 2]);
}

#[test]
fn workers_keep_headroom_and_go_only_after_the_delay_down_to_none() {
    let mut pool = Pool::new();
    assert_eq!([pool.run(0, 4, 3.2).after(1), pool.run(0, 4, 3.3).after(1)], [[4, 0], [5, 0]]);
    assert_eq!([pool.run(0, 5, 0.0).after(59), pool.after(1)], [[5, 0], [0, 0]]);
    (pool.rules.min_workers, pool.sites[0].cost) = (2, 3.0);
    assert_eq!(pool.after(1), [0, 2]);
    pool.rules.min_per_site = 1;
    assert_eq!(pool.after(61), [1, 1]);
}

#[test]
fn with_no_reading_or_no_link_replicas_hold_for_ever_and_then_wait_out_the_delay() {
    let mut pool = Pool::new();
    pool.run(0, 7, 0.0).run(1, 3, 0.0);
    (pool.sites[0].reading, pool.sites[1].state) = (None, SiteState::CutOff);
    pool.seen = vec![cohort("", 200, &[("hub", 5.0), ("edge", 9.0)])];
    assert_eq!(pool.after(3_600), [7, 3]);
    assert!(
        pool.outcome().targets[0].reason.contains("held")
            && pool.outcome().targets[1].reason.contains("cut off")
    );
    pool.seen.clear();
    assert_eq!([pool.run(0, 7, 0.0).after(59), pool.after(2)], [[7, 3], [0, 3]]);
}

#[test]
fn a_steady_rise_is_met_a_start_up_ahead_and_a_jump_is_not_taken_for_one() {
    let (mut rising, mut jumping) = (Pool::new(), Pool::new());
    for second in 0..=40_u8 {
        rising.run(0, 1, 0.2 * f32::from(second)).after(1);
        jumping.run(0, 1, if second < 35 { 0.0 } else { 8.0 }).after(1);
    }
    // 8 cores, and 6 more in the 30 s that a pod takes.
    assert_eq!([rising.sites[0].planned, jumping.sites[0].planned], [18, 10]);
}

#[test]
fn late_steps_add_a_worker_and_no_more_if_that_does_not_cure_them() {
    let mut pool = Pool::new();
    pool.run(0, 2, 1.0).sites[0].reading.as_mut().unwrap().late = 0.3;
    assert_eq!(pool.after(5), [3, 0]);
    pool.sites[0].free_cores.push(1.0);
    assert_eq!(pool.after(300), [3, 0]);
    pool.sites[0].free_cores = vec![0.6; 3];
    assert_eq!(pool.after(300), [3, 0]);
}

#[test]
fn a_pending_pod_is_no_capacity_so_waiting_groups_go_to_the_next_site() {
    let mut pool = Pool::new();
    (pool.waiting, pool.rules.max_workers) = (vec![cohort("", 10, &[("edge", 10.0), ("hub", 60.0)])], 2);
    assert_eq!(pool.after(1), [0, 1]);
    pool.sites[1].stuck_at = Some(0);
    assert_eq!(pool.after(1), [1, 1]);
    assert!(pool.outcome().shortfall.is_none());
}

#[test]
fn workers_appear_where_groups_would_be_nearer_unless_that_is_dearer_and_they_are_near_enough() {
    for (hub_ms, edge_cost, workers) in [(80.0, 5.0, 2), (28.0, 1.0, 2), (28.0, 1.1, 0)] {
        let mut pool = Pool::new();
        pool.run(0, 2, 1.5).sites[1].cost = edge_cost;
        pool.seen = vec![cohort("hub", 15, &[("edge", 5.0), ("hub", hub_ms)])];
        assert_eq!(pool.after(1), [2, workers]);
        let reason = &pool.outcome().targets[1].reason;
        assert!(
            workers == 0
                || *reason == format!("15 groups would be 5 ms from here, against {hub_ms} ms from hub"),
            "{reason}"
        );
    }
}

#[test]
fn under_a_limit_running_groups_come_first_then_the_slowest_games_then_round_trips() {
    let mut pool = Pool::new();
    pool.run(0, 2, 2.0).rules.max_workers = 3;
    pool.seen = vec![cohort("hub", 20, &[("edge", 5.0), ("hub", 90.0)])];
    pool.waiting =
        vec![cohort("", 5, &[("edge", 5.0)]), Cohort { fps_ratio: 0.2, ..cohort("", 5, &[("hub", 9.0)]) }];
    assert_eq!((pool.after(1), pool.outcome().shortfall), ([3, 0], Some(ScalingLimit::Workers(3))));
    (pool.rules.max_workers, pool.rules.max_cost, pool.sites[1].cost) = (100, Some(7.0), 4.0);
    assert_eq!(pool.after(1), [3, 1]);
    assert!(pool.outcome().targets[1].reason.contains("maxCostPerHour"));
}

#[test]
fn a_cordoned_site_does_not_grow_and_a_drained_one_has_room_made_for_its_groups() {
    let mut pool = Pool::new();
    pool.run(1, 1, 1.0).sites[1].state = SiteState::Cordoned;
    pool.seen = vec![cohort("edge", 10, &[("edge", 5.0), ("hub", 90.0)])];
    assert_eq!(pool.after(1), [0, 1]);
    pool.sites[1].state = SiteState::Draining;
    assert_eq!((pool.after(1), pool.outcome().targets[1].is_spilling), ([2, 0], true));
}

#[test]
fn a_group_too_big_for_a_worker_gets_none_and_big_ones_get_one_each() {
    let mut pool = Pool::new();
    pool.waiting = vec![Cohort { cores: 1.2, ..cohort("", 1, &[("hub", 9.0)]) }];
    assert_eq!((pool.after(1), pool.outcome().shortfall), ([0, 0], Some(ScalingLimit::Size(1.2))));
    pool.waiting = vec![Cohort { cores: 3.0, ..cohort("", 5, &[("hub", 9.0)]) }];
    assert_eq!(pool.after(1), [5, 0]);
}

#[test]
fn no_mix_of_demand_takes_a_pool_past_its_limits() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2_000 {
        let mut pool = Pool::new();
        (pool.rules.max_workers, pool.rules.max_cost, pool.rules.min_per_site) =
            (random.u32(..12), Some(20.0 * random.f32()), random.u32(..2));
        for at in 0..2 {
            let site = &mut pool.run(at, random.u32(..8), 6.0 * random.f32()).sites[at];
            (site.cost, site.capacity) = (random.u8(..4).into(), Some(random.u32(..8)));
            site.state = random
                .choice([
                    SiteState::Open,
                    SiteState::Open,
                    SiteState::Cordoned,
                    SiteState::Draining,
                    SiteState::CutOff,
                ])
                .unwrap();
            pool.waiting.push(cohort("", random.u8(..40), &[(NAMES[at], 9.0), (NAMES[1 - at], 50.0)]));
            pool.seen.push(cohort(
                NAMES[1 - at],
                random.u8(..40),
                &[(NAMES[at], 9.0), (NAMES[1 - at], 50.0)],
            ));
        }
        let (before, after) = (pool.sites.clone(), pool.after(1));
        let cost: f32 = before.iter().zip(after).map(|(site, workers)| site.cost * workers as f32).sum();
        assert!(
            after[0] + after[1] <= pool.rules.max_workers && cost <= pool.rules.max_cost.unwrap() + 0.01,
            "{before:?} {after:?}"
        );
        for (site, workers) in before.iter().zip(after) {
            assert!(
                Some(workers) <= site.capacity && (site.state == SiteState::Open || workers <= site.planned)
            );
        }
    }
}
