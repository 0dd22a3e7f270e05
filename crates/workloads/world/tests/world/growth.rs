use std::collections::HashMap;

use fogline_physics::{Body, Shape};
use fogline_protocol::world::{Growth, PartitionStatus, Rules, order};
use fogline_testkit::world::{RandomWalker, Seam, scattered};
use fogline_world::{Action, Event, Restriction};
use glam::Vec3;

use crate::site::{Site, assert_near, crate_at, eager, impulse, link, spawn};

fn partitions(site: &Site) -> usize {
    site.world_state.layout().partitions.len()
}

/// The border is at X = 0.
fn two_zones() -> Site {
    let site = Site::with(Rules::defaults(), eager(), &[[-10.0, 0.0, 9.0], [10.0, 0.0, 9.0]], &[], link(60));
    assert_eq!((partitions(&site), site.world_state.layout().partitions[0].cuts[0].at), (2, 0.0));
    site
}

#[test]
fn a_partition_that_is_asked_to_move_goes_only_to_a_worker_with_room() {
    let mut site = Site::plain(&[[0.0, 0.0, 9.0]], &[], 60);
    let first = site.workers_in_use();
    site.overloaded = first.clone();
    site.partition_cores = 0.9;
    site.play(2.0);
    assert_eq!((site.workers_in_use(), site.world_state.layout().version), (first.clone(), 1));
    site.partition_cores = 0.5;
    site.until("the move", |site| site.workers_in_use().is_disjoint(&first));
}

#[test]
fn a_world_that_is_cut_back_gives_up_its_other_zone_and_starts_again() {
    let mut site = two_zones();
    let lost = site.world_state.layout().partitions[1].clone();
    site.workers.insert(lost.worker, false);
    site.controller.restriction = Restriction::NoGrowth;
    let status = PartitionStatus {
        partition: lost.id,
        is_refused: true,
        failure: "over its quota".into(),
        ..PartitionStatus::default()
    };
    let now = site.now;
    site.controller.on_heartbeat(now, &status, false);
    site.until("the quota to be given back", |site| partitions(site) == 0);
    site.controller.restriction = Restriction::None;
    site.until("one partition", |site| partitions(site) == 1);
    site.assert_each_has_one_authority();
}

#[test]
fn a_ball_crosses_a_border_as_if_there_were_none() {
    let ball = Body::dynamic(Shape::sphere(0.5))
        .at([-12.0, 3.0, 0.0])
        .velocity(Vec3::X * 9.0, Vec3::ZERO)
        .restitution(0.6);
    let ends = [two_zones(), Site::plain(&[[0.0, 0.0, 9.0]], &[], 60)].map(|mut site| {
        let id = site.order(spawn(&ball, ""))[0];
        let (first, until) = (site.worker_of(id), site.partitions().next().unwrap().2.tick() + 90);
        site.until("three seconds", |site| {
            site.partitions().all(|(.., partition)| partition.tick() == until)
        });
        (site.real(id), first != site.worker_of(id))
    });
    assert!(ends[0].1 && ends[0].0.x > 5.0 && ends[0].0.distance(ends[1].0) < 0.05, "{ends:?}");
}

#[test]
fn bodies_collide_across_a_border_and_a_stack_on_it_falls_asleep() {
    let mut site = two_zones();
    let [striker, struck] =
        [-4.0, 0.6].map(|x| site.order(spawn(&crate_at([x, 0.5, 0.0]).friction(0.0), ""))[0]);
    let [under, over] =
        [(-0.2, 0.5), (0.2, 1.5)].map(|(x, y)| site.order(spawn(&crate_at([x, y, -9.0]), ""))[0]);
    assert!(
        site.worker_of(striker) != site.worker_of(struck) && site.worker_of(under) != site.worker_of(over)
    );
    site.order(impulse(striker, Vec3::X * 8.0));
    for _ in 0..100 {
        site.play(0.05);
        site.assert_each_has_one_authority();
        assert!(site.real(struck).x - site.real(striker).x > 0.7);
    }
    assert!(site.real(struck).x > 2.0, "{}", site.real(struck));
    assert_near(site.real(over).y, 1.5, 0.03);
    let motions = [under, over].map(|id| site.world_state.entity(id).unwrap().motion);
    assert!(motions.iter().all(|motion| motion.is_at_rest()), "{motions:?}");
}

#[test]
fn an_avatar_crosses_a_border_again_and_again_with_no_correction() {
    let mut site = two_zones();
    let (avatar, mut seam, corrections) =
        (site.avatar(0), Seam::default(), site.player(0).status().corrections);
    site.walk(0, 1.0, 0.0);
    site.watch(&mut seam, 2.5, |_, _| {});
    for way in [-1.0, 1.0].repeat(4) {
        site.walk(0, way, 0.0);
        site.watch(&mut seam, 1.0, |_, _| {});
    }
    assert_eq!((seam.hand_overs, seam.departures, seam.waits), (9, 0, 0));
    assert_eq!((site.avatar(0), site.player(0).status().corrections), (avatar, corrections));
    assert!(seam.worst()[0].unwrap() < 0.1, "{:?}", seam.worst());
}

#[test]
fn a_crowd_and_its_crates_go_through_splits_mirrors_and_merges_with_no_seam() {
    let starts: Vec<_> = scattered(12, 24.0, 1).into_iter().map(<[f32; 3]>::from).collect();
    let crates: Vec<_> = scattered(40, 24.0, 2)
        .into_iter()
        .map(|at| crate_at((at + Vec3::Y * 2.0).into()).linear_damping(1.0))
        .collect();
    let rules = Rules { interest_radius_m: 100.0, ..Rules::defaults() };
    let (mut site, mut seam) =
        (Site::with(rules, Growth::defaults(), &starts, &crates, link(80)), Seam::default());
    let mut walkers: HashMap<_, _> =
        (0..12).map(|at| (format!("p{at}"), RandomWalker::new(24.0, at))).collect();
    let (loose, busy) = (site.loose(), Growth { players_per_part: 2, settle_ms: 300, ..Growth::defaults() });
    for (growth, expected) in
        [(Growth { max_zones: 4, ..busy }, 4), (busy, 1), (Growth { max_mirrors: 3, ..busy }, 3), (busy, 1)]
    {
        site.write(crate::site::orders([order::What::Grow(growth)]));
        site.watch(&mut seam, 7.0, |session, player| {
            _ = walkers.get_mut(session).unwrap().steer(player, 0.016)
        });
        assert_eq!((partitions(&site), site.loose()), (expected, loose.clone()));
        site.assert_each_has_one_authority();
    }
    assert_eq!((seam.departures, seam.waits), (0, 0));
    let worst = seam.worst();
    assert!(seam.hand_overs > 80 && worst[0].unwrap() < 0.1, "{} {worst:?}", seam.hand_overs);
    assert!((0..12).all(|at| site.player(at).motions().count() == 53));
}

#[test]
fn a_spread_crowd_gets_zones_a_tight_one_gets_mirrors_and_both_shrink_when_it_goes() {
    let growth =
        Growth { max_zones: 2, max_mirrors: 2, players_per_part: 4, settle_ms: 200, ..Growth::defaults() };
    for (side, cuts) in [(400.0, 1), (10.0, 0)] {
        let starts: Vec<_> = scattered(6, side, 1).into_iter().map(<[f32; 3]>::from).collect();
        let mut site = Site::with(Rules::defaults(), growth, &starts, &[], link(20));
        assert_eq!(
            site.world_state
                .layout()
                .partitions
                .iter()
                .map(|partition| partition.cuts.len())
                .collect::<Vec<_>>(),
            [cuts; 2]
        );
        assert_eq!(site.workers_in_use().len(), 2);
        for partition in &site.world_state.layout().partitions {
            assert_eq!(
                site.world_state.players().filter(|avatar| avatar.partition == partition.id).count(),
                3
            );
        }
        (2..6).for_each(|at| _ = site.order(order::What::Expel(format!("p{at}"))));
        let seconds = site.until("one part", |site| partitions(site) == 1);
        assert!(seconds > 2.0 && site.world_state.layout().partitions[0].cuts.is_empty());
    }
}

#[test]
fn a_part_that_is_short_of_cpu_is_mirrored_however_few_its_players() {
    let mut site = Site::with(
        Rules::defaults(),
        Growth { max_mirrors: 2, ..Growth::defaults() },
        &[[0.0; 3]],
        &[],
        link(20),
    );
    site.partition_cores = 0.7;
    assert!(site.until("a mirror", |site| partitions(site) == 2) > 2.0);
}

#[test]
fn instances_are_made_as_they_fill_and_folded_as_they_empty() {
    let (rules, growth) = (
        Rules { max_players: 4, ..Rules::defaults() },
        Growth { max_instances: 2, settle_ms: 100, ..Growth::defaults() },
    );
    let starts: Vec<_> = (0..8).map(|at| [at as f32 * 2.0, 0.0, 0.0]).collect();
    let mut site = Site::with(rules, growth, &starts, &[crate_at([0.0, 0.5, 9.0])], link(20));
    assert!((0..8).all(
        |at| site.player(at).status().instance == at as u32 / 4 && site.player(at).motions().count() == 6
    ));
    let request = site.join("late", link(20));
    assert!(site.answer(request).unwrap_err().contains("full"));
    let action = site
        .player(7)
        .act(Action::Place { prop: 0, position: Vec3::new(14.0, 0.25, 2.0), velocity: Vec3::ZERO })
        .unwrap();
    let ball = site.outcome(7, action).unwrap().unwrap();
    (1..7).for_each(|at| _ = site.order(order::What::Expel(format!("p{at}"))));
    site.until("the fold", |site| {
        site.events(7).iter().any(|event| matches!(event, Event::Joined { instance: 0, .. }))
    });
    site.play(1.0);
    let (last, first) = (site.avatar(7), site.avatar(0));
    assert!(
        site.player(0).object(last).is_some()
            && site.player(0).object(ball).is_some()
            && site.player(7).object(first).is_some()
    );
    assert_eq!((partitions(&site), site.loose().len(), site.player(7).motions().count()), (1, 2, 5));
}

#[test]
fn an_instance_is_not_folded_while_it_has_what_the_backend_spawned() {
    let rules = Rules { max_players: 2, ..Rules::defaults() };
    let growth = Growth { max_instances: 2, settle_ms: 100, ..Growth::defaults() };
    let mut site = Site::with(rules, growth, &[[0.0; 3], [2.0, 0.0, 0.0], [4.0, 0.0, 0.0]], &[], link(20));
    let order::What::Spawn(spawn) = crate::site::spawn(&crate_at([0.0, 0.5, 9.0]), "") else { panic!() };
    let chest = site.order(order::What::Spawn(order::Spawn { instance: 1, ..spawn }))[0];
    (1..3).for_each(|at| _ = site.order(order::What::Expel(format!("p{at}"))));
    site.play(4.0);
    assert_eq!(site.world_state.entity(chest).map(|entity| entity.instance), Some(1));
    site.order(order::What::Remove(chest.to_bits()));
    site.until("the fold", |site| site.world_state.instances().count() == 1);
}

#[test]
fn a_draining_worker_passes_its_part_on_with_no_seam() {
    let (mut site, mut seam) =
        (Site::plain(&[[0.0; 3], [0.0, 0.0, 4.0]], &[crate_at([3.0, 0.5, 0.0])], 60), Seam::default());
    let old = site.workers_in_use();
    (0..2).for_each(|at| _ = site.walk(at, 0.5, 0.0));
    site.watch(&mut seam, 0.5, |_, _| {});
    site.draining.extend(old.clone());
    site.watch(&mut seam, 5.0, |_, _| {});
    assert!(site.workers_in_use().is_disjoint(&old) && partitions(&site) == 1);
    assert_eq!((seam.hand_overs, seam.departures, seam.waits), (3, 0, 0));
    assert!(seam.worst()[0].unwrap() < 0.1);
}
