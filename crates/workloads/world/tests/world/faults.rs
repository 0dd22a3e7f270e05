use std::{collections::BTreeSet, time::Duration};

use fogline_physics::{Body, Shape};
use fogline_protocol::world::{Growth, Rules, order};
use fogline_replication::Conditions;
use fogline_testkit::world::{RandomWalker, scattered};
use fogline_world::{Action, Event};
use glam::Vec3;

use crate::site::{Site, assert_near, crate_at, impulse, link, spawn, teleport};

/// With no gravity and nothing to hit, its speed counts the impulses that it has had.
fn counter(x: f32) -> Body {
    Body::dynamic(Shape::sphere(0.1)).at([x, 50.0, 0.0]).velocity(Vec3::Y, Vec3::ZERO)
}

fn weightless() -> Rules {
    Rules { gravity: 0.0, max_objects_each: 1_000, ..Rules::defaults() }
}

fn set_running(site: &mut Site, worker: &str, is_running: bool) {
    site.workers.insert(worker.into(), is_running);
}

#[test]
fn after_a_kill_play_resumes_within_two_seconds_with_every_acknowledged_command() {
    let mut site = Site::with(
        weightless(),
        Growth::defaults(),
        &[[0.0; 3]],
        &[counter(5.0), crate_at([9.0, 0.6, 0.0])],
        link(100),
    );
    let ([counted, moved], avatar) = (<[_; 2]>::try_from(site.loose()).unwrap(), site.avatar(0));
    let worker = site.worker_of(avatar);
    site.order(impulse(counted, Vec3::Y));
    site.play(0.7);
    site.order(impulse(counted, Vec3::Y));
    let action =
        site.player(0).act(Action::Place { prop: 0, position: Vec3::ONE, velocity: Vec3::ZERO }).unwrap();
    let ball = site.outcome(0, action).unwrap().unwrap();
    set_running(&mut site, &worker, false);
    site.order(impulse(counted, Vec3::Y));
    site.order(teleport(moved, [-9.0, 0.6, 0.0]));
    let unanswered = site.player(0).act(Action::Push { id: ball, impulse: Vec3::Z }).unwrap();
    let input = site.walk(0, 0.0, -1.0);

    let seconds = site.until("play", |site| site.player(0).status().confirmed_input > input + 20);
    assert!(seconds < 1.5, "{seconds}");
    site.play(1.0);
    let events = site.events(0);
    assert!(events.iter().any(|event| matches!(event, Event::Done { action, .. } if *action == unanswered)));
    assert!(
        events.contains(&Event::Stalled)
            && events.contains(&Event::Resumed)
            && !events.iter().any(|event| matches!(event, Event::Left(_)))
    );
    assert_near(site.player(0).motion(counted).unwrap().linear_velocity.y, 4.0, 0.1);
    assert_near(site.player(0).motion(ball).unwrap().linear_velocity.z, 1.0, 0.1);
    assert_near(site.shown(0, moved).x, -9.0, 0.03);
    assert!(site.real(avatar).z < -3.0);
}

#[test]
fn a_frozen_worker_that_wakes_up_changes_nothing() {
    let mut site = Site::with(weightless(), Growth::defaults(), &[[0.0; 3]], &[counter(5.0)], link(40));
    let (counted, avatar) = (site.loose()[0], site.avatar(0));
    let (worker, old) = (site.worker_of(avatar), site.world_state.entity(avatar).unwrap().partition);
    set_running(&mut site, &worker, false);
    site.until("another worker", |site| site.worker_of(avatar) != worker);
    site.order(teleport(counted, [-5.0, 50.0, 0.0]));
    site.order(teleport(avatar, [9.0, 1.0, 0.0]));
    site.play(2.0);
    let (layout, records) = (site.world_state.layout().clone(), site.records.len());
    set_running(&mut site, &worker, true);
    for _ in 0..100 {
        site.play(0.004);
        assert_eq!(
            [counted, avatar].map(|id| site.world_state.entity(id).unwrap().motion.pose.position.x),
            [-5.0, 9.0]
        );
        assert!(
            (site.shown(0, counted).x + 5.0).abs() < 0.05 && (site.shown(0, avatar).x - 9.0).abs() < 0.05
        );
    }
    let wrote = site.records[records..]
        .iter()
        .any(|record| record.windows(4).any(|bytes| bytes == old.to_le_bytes()));
    assert!(wrote && *site.world_state.layout() == layout && site.partitions().all(|(id, ..)| id != old));
}

#[test]
fn nothing_is_acknowledged_while_the_store_takes_no_writes_and_avatars_still_walk() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 40);
    let avatar = site.avatar(0);
    site.events(0);
    site.store.1 = 1.0;
    let action =
        site.player(0).act(Action::Place { prop: 0, position: Vec3::ONE, velocity: Vec3::ZERO }).unwrap();
    site.walk(0, 0.0, 1.0);
    site.play(3.0);
    assert!(site.events(0).is_empty() && site.loose().is_empty() && site.real(avatar).z > 14.0);
    site.store.1 = 0.0;
    assert_eq!(site.outcome(0, action), Ok(Some(site.loose()[0])));
}

#[test]
fn a_world_whose_workers_have_all_gone_waits_and_then_goes_on() {
    let mut site = Site::plain(&[[0.0; 3]], &[], 40);
    site.workers.values_mut().for_each(|is_running| *is_running = false);
    let id = site.order(spawn(&crate_at([5.0, 9.0, 0.0]), ""))[0];
    site.play(20.0);
    assert!(!site.player(0).status().is_live);
    set_running(&mut site, "c", true);
    site.until("the crate to land", |site| {
        site.player(0).motion(id).is_some_and(|motion| motion.pose.position.y < 0.6)
    });
}

/// Workers freeze and thaw, the layout changes, and the store, the bus and the links all lose things.
#[test]
fn no_command_is_lost_or_doubled_whatever_fails() {
    let seeds =
        std::env::var("FOGLINE_SEED").map_or(1..5, |seed| seed.parse().map(|seed| seed..seed + 50).unwrap());
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let starts: Vec<_> = scattered(4, 30.0, seed).into_iter().map(<[f32; 3]>::from).collect();
        let counters: Vec<_> = (0..6).map(|at| counter(at as f32 * 7.0 - 18.0)).collect();
        let bad = Conditions { loss: 0.05, duplication: 0.02, jitter: Duration::from_millis(10), ..link(80) };
        let mut site = Site::with(weightless(), Growth::defaults(), &starts, &counters, bad);
        (site.store, site.bus) = (
            (Duration::from_millis(random.u64(1..40)), 0.1),
            (Duration::from_millis(random.u64(1..20)), 0.1),
        );
        let (counters, mut pushes, mut asked) = (site.loose(), [0; 6], 0);
        let mut walkers: Vec<_> = (0..4).map(|at| RandomWalker::new(30.0, seed + at)).collect();
        for _ in 0..300 {
            match random.u32(..40) {
                0 => {
                    let worker = random.choice(site.workers_in_use()).unwrap();
                    site.workers.iter_mut().for_each(|(name, is_running)| *is_running = *name != worker);
                }
                1 => {
                    let (max_zones, max_mirrors) = (random.u32(1..4), random.u32(1..3));
                    site.order(order::What::Grow(Growth {
                        max_zones,
                        max_mirrors,
                        players_per_part: 1,
                        settle_ms: 200,
                        ..Growth::defaults()
                    }));
                }
                2..20 => {
                    let at = random.usize(..6);
                    site.order(impulse(counters[at], Vec3::Y));
                    pushes[at] += 1;
                }
                _ => {
                    let player = site.player(random.usize(..4));
                    let position = player.eye().unwrap() + Vec3::Y;
                    asked += usize::from(
                        player.act(Action::Place { prop: 0, position, velocity: Vec3::ZERO }).is_ok(),
                    );
                }
            }
            walkers.iter_mut().enumerate().for_each(|(at, walker)| _ = walker.steer(site.player(at), 0.1));
            site.play(0.1);
        }
        site.workers.values_mut().for_each(|is_running| *is_running = true);
        site.play(6.0);
        site.assert_each_has_one_authority();
        let events: Vec<_> = (0..4).flat_map(|at| site.events(at)).collect();
        let placed: Vec<_> = events
            .iter()
            .filter_map(|event| if let Event::Done { object, .. } = event { *object } else { None })
            .collect();
        let refused = events.iter().filter(|event| matches!(event, Event::Refused { .. })).count();
        assert!(
            placed.len() + refused == asked && placed.len() > asked / 2,
            "seed {seed}: {} and {refused} of {asked}",
            placed.len()
        );
        assert_eq!(
            BTreeSet::from_iter(site.loose()),
            placed.iter().chain(&counters).copied().collect(),
            "seed {seed}"
        );
        let speeds = counters
            .iter()
            .map(|id| site.world_state.entity(*id).unwrap().motion.linear_velocity.y.round() as i32 - 1);
        assert_eq!(speeds.collect::<Vec<_>>(), pushes, "seed {seed}");
    }
}

#[test]
fn a_world_with_nobody_in_it_takes_no_steps_while_it_sleeps_and_wakes_for_a_command_or_a_player() {
    let mut site =
        Site::empty(Rules::defaults(), Growth::defaults(), &[Vec3::ZERO], &[crate_at([9.0, 0.6, 0.0])]);
    let tick = |site: &Site| site.partitions().map(|(.., partition)| partition.tick()).max().unwrap();
    site.play(6.0);
    let [id] = site.loose().try_into().unwrap();
    let slept_at = tick(&site);
    site.play(20.0);
    assert_eq!(tick(&site), slept_at);

    site.order(teleport(id, [9.0, 5.0, 0.0]));
    site.play(0.5);
    assert!(tick(&site) > slept_at + 20 * u64::from(Rules::defaults().tick_hz));
    assert_near(site.real(id).y, 5.0 - 9.81 * 0.125, 0.4);
    site.play(8.0);
    let slept_at = tick(&site);
    site.play(2.0);
    assert_eq!(tick(&site), slept_at);

    site.join("p0", link(50));
    assert!(site.until("play", |site| site.player(0).motion(id).is_some()) < 0.5);
    assert_near(site.shown(0, id).y, site.real(id).y, 0.01);
}
