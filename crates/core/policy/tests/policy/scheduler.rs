//! Many requests for the same room.

use std::time::{Duration, Instant};

use fogline_policy::{Profile, Profiles, Quota, placement::Scheduler};
use fogline_protocol::{
    bus::{Caller, OffloadRequest, ReservationKey, SiteStatus, WorkerStatus, worker_status::Tenant},
    control::{Ask, Site, Strategy, Tier},
};

use crate::situation::group;

/// A site with room for `groups` more of those that `ask` asks for, which take 0.3 cores each.
fn hub(groups: u32) -> SiteStatus {
    let (worker, kind, capacity_cores) = ("a".into(), "physics".into(), 0.3 * groups as f32 + 0.1);
    let workers =
        vec![WorkerStatus { worker, kind, capacity_cores, object_cost_us: 10.0, ..WorkerStatus::default() }];
    SiteStatus {
        site: Some(Site { name: "hub".into(), tier: Tier::Cloud.into(), ..Site::default() }),
        workers,
        ..SiteStatus::default()
    }
}

struct Engine {
    scheduler: Scheduler,
    profiles: Profiles,
    now: Instant,
}

impl Engine {
    fn new(default_profile: Profile, status: SiteStatus) -> Self {
        let mut engine = Self {
            scheduler: Scheduler::default(),
            profiles: Profiles { default_profile, ..Profiles::default() },
            now: Instant::now(),
        };
        engine.on_site_status(0, status);
        engine
    }

    fn on_site_status(&mut self, after_ms: u64, status: SiteStatus) {
        self.now += Duration::from_millis(after_ms);
        self.scheduler.on_site_status(self.now, status);
    }

    /// Each session is named for its frame rate. Returns those that are granted.
    fn ask(&mut self, sessions: &[u8]) -> Vec<u8> {
        let help = |fps: &u8| {
            let ask =
                Ask { fps: (*fps).into(), group: Some(group("pile", "physics", 500)), ..Ask::default() };
            (
                *fps,
                OffloadRequest {
                    traceparent: String::new(),
                    caller: Some(Caller { game: "game".into(), session: fps.to_string() }),
                    ask: Some(ask),
                },
            )
        };
        let served = self.scheduler.serve(self.now, &self.profiles, sessions.iter().map(help).collect());
        assert_eq!(served.len(), sessions.len());
        served.into_iter().filter(|served| served.site.is_some()).map(|served| served.tag).collect()
    }
}

#[test]
fn the_lowest_frame_rates_get_the_room() {
    for strategy in [Strategy::Qoe, Strategy::CloudFirst] {
        assert_eq!(
            Engine::new(Profile { strategy, ..Profile::default() }, hub(2)).ask(&[40, 10, 30, 20]),
            [10, 20]
        );
    }
}

#[test]
fn new_room_is_kept_for_a_needier_game_that_is_about_to_ask_again() {
    let mut engine = Engine::new(Profile::default(), hub(0));
    assert!(engine.ask(&[10]).is_empty());
    engine.on_site_status(500, hub(1));
    assert_eq!([engine.ask(&[40]), engine.ask(&[10])], [vec![], vec![10]]);
}

#[test]
fn promised_room_is_held_until_its_grant_is_presented_or_goes_unused() {
    let mut engine = Engine::new(Profile::default(), hub(1));
    assert_eq!([engine.ask(&[40]), engine.ask(&[40])], [[40], [40]], "a session is not in its own way");
    engine.on_site_status(2_900, hub(1));
    assert!(engine.ask(&[10]).is_empty());
    engine.on_site_status(200, hub(1));
    assert_eq!(engine.ask(&[10]), [10]);
    // From here on, the site's own figures count that group.
    engine.on_site_status(
        100,
        SiteStatus {
            presented: vec![ReservationKey {
                site: "hub".into(),
                session: "10".into(),
                group: "pile".into(),
            }],
            ..hub(1)
        },
    );
    assert_eq!(engine.ask(&[20]), [20]);
}

#[test]
fn a_replica_leaves_alone_the_room_that_another_has_promised() {
    let [mut ours, mut theirs] = [(); 2].map(|()| Engine::new(Profile::default(), hub(3)));
    assert_eq!(theirs.ask(&[10, 20]), [10, 20]);
    theirs
        .scheduler
        .take_new_reservations()
        .into_iter()
        .for_each(|reservation| ours.scheduler.reserve(ours.now, reservation));
    assert_eq!(ours.ask(&[30, 40]), [30]);
}

#[test]
fn a_quota_counts_leases_and_promises_of_its_own_game_only() {
    let mut status = hub(9);
    status.workers[0].tenants = [("game", 1), ("other", 5)]
        .map(|(game, leases)| Tenant { game: game.into(), leases, ..Tenant::default() })
        .into();
    let mut engine =
        Engine::new(Profile { quota: Quota { groups: Some(3), cores: None }, ..Profile::default() }, status);
    assert_eq!([engine.ask(&[10]), engine.ask(&[20, 30])], [[10], [20]]);
    // The lease ends and the promises go unused.
    engine.on_site_status(3_000, hub(9));
    assert_eq!(engine.ask(&[1, 2, 3, 4]), [1, 2, 3]);
}

#[test]
fn a_site_that_has_fallen_silent_is_not_granted() {
    let mut engine = Engine::new(Profile::default(), hub(9));
    engine.now += Duration::from_secs(10);
    assert!(engine.ask(&[10]).is_empty());
}
