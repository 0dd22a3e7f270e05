//! Many agents in one another's way.

use std::time::Duration;

use fogline_crowd::{Agent, Command, Goal, Marker};
use glam::Vec2;

use crate::rig::{CrowdRig, at, grid, open, rooms};

/// Two agents of the usual size overlap by half a radius at this distance.
const TOO_CLOSE: f32 = 0.6;

fn everyone_arrives(mut rig: CrowdRig, seconds: f32) -> CrowdRig {
    rig.watch(seconds, |rig| assert!(rig.closest() > TOO_CLOSE, "two are {} m apart", rig.closest()));
    let late: Vec<_> =
        rig.ids.iter().filter(|id| rig.event_codes(**id) != "a").map(|id| rig.place(*id)).collect();
    assert!(late.is_empty(), "after {seconds} s, {} are late: {late:?}", late.len());
    assert!(rig.is_at_rest());
    rig
}

#[test]
fn two_who_meet_head_on_pass_without_touching() {
    let mut rig = CrowdRig::new(open(30));
    let agents = [(5.0, 25.0), (25.0, 5.0)].map(|(from, to)| rig.walk(at(from, 15.0), at(to, 15.0)));
    rig.watch(7.0, |rig| assert!(rig.closest() > 0.79));
    assert_eq!(agents.map(|agent| rig.event_codes(agent)), ["a", "a"]);
}

#[test]
fn a_ring_crosses_through_its_centre() {
    for tick_hz in [15, 60] {
        let mut rig = CrowdRig::at_rate(open(40), tick_hz);
        for way in (0..80).map(|index| Vec2::from_angle(index as f32 * std::f32::consts::TAU / 80.0) * 16.0) {
            rig.walk(at(20.0 + way.x, 20.0 + way.y), at(20.0 - way.x, 20.0 - way.y));
        }
        everyone_arrives(rig, 37.0);
    }
}

#[test]
fn two_crowds_change_rooms_through_a_door_or_a_corridor_one_agent_wide() {
    for (thickness, gaps, each, seconds) in
        [(1, &[6, 7][..], 48, 110.0), (1, &[7], 24, 150.0), (8, &[7], 6, 130.0)]
    {
        let mut rig = CrowdRig::new(rooms(thickness, gaps));
        for index in 0..each {
            let (x, z) = (2.0 + (index / 12) as f32 * 2.0, 1.0 + (index % 12) as f32 * 1.1);
            let [left, right] = [at(x, z), at(30.0 + thickness as f32 - x, z)];
            rig.walk(left, right);
            rig.walk(right, left);
        }
        everyone_arrives(rig, seconds);
    }
}

#[test]
fn no_crowd_locks_in_a_winding_corridor_one_agent_wide() {
    let rows: Vec<_> = (0..13).map(|row| [".......", "@@@@@@.", ".......", ".@@@@@@"][row % 4]).collect();
    for each in [1, 2, 6] {
        let mut rig = CrowdRig::new(grid(&rows));
        for x in (0..each).map(|index| 0.5 + index as f32) {
            rig.walk(at(x, 0.5), at(x, 12.5));
            rig.walk(at(x, 12.5), at(x, 0.5));
        }
        rig.run(180.0);
        let late: Vec<_> =
            rig.ids.iter().filter(|id| rig.event_codes(**id) != "a").map(|id| rig.place(*id)).collect();
        assert!(late.is_empty(), "of {each} each way: {late:?}");
    }
}

#[test]
fn an_agent_arrives_beside_whoever_stands_on_its_goal_and_shoves_nobody_whom_it_follows() {
    let mut rig = CrowdRig::new(open(30));
    rig.add(Marker::at(at(15.0, 5.0))).unwrap();
    let target = rig.add(Agent::at(at(15.0, 20.0))).unwrap();
    let agents = [
        rig.walk(at(5.0, 5.0), at(15.0, 5.0)),
        rig.send(Agent::at(at(5.0, 20.0)), Goal::Follow { target, distance: 0.0 }),
    ];
    rig.run(10.0);
    assert_eq!(agents.map(|agent| rig.event_codes(agent)), ["a", "a"]);
    assert!(rig.is_at_rest() && rig.place(target).distance(at(15.0, 20.0)) < 0.5);
}

#[test]
fn one_who_stands_in_a_doorway_gives_way() {
    let mut rig = CrowdRig::new(rooms(3, &[7]));
    rig.walk(at(16.5, 7.5), at(16.5, 7.5));
    rig.walk(at(5.0, 5.0), at(28.0, 5.0));
    everyone_arrives(rig, 16.0);
}

#[test]
fn a_hundred_with_one_goal_gather_round_it() {
    let mut rig = CrowdRig::new(rooms(1, &[5, 6, 7]));
    for index in 0..100 {
        rig.walk(at(1.0 + (index / 10) as f32, 2.0 + (index % 10) as f32), at(24.0, 7.0));
    }
    let rig = everyone_arrives(rig, 30.0);
    let furthest = rig.ids.iter().map(|id| rig.place(*id).distance(at(24.0, 7.0))).fold(0.0, f32::max);
    assert!(furthest < 8.0, "{furthest}");
}

#[test]
fn agents_that_are_spawned_on_one_spot_spread_out() {
    let mut rig = CrowdRig::new(open(40));
    (0..200).for_each(|_| _ = rig.add(Agent::at(at(20.0, 20.0))).unwrap());
    rig.run(20.0);
    assert!(rig.closest() > 0.7, "{}", rig.closest());
}

#[test]
fn a_marker_parts_a_throng_and_is_not_moved_by_it() {
    let mut rig = CrowdRig::new(open(30));
    let player = rig.add(Marker::at(at(2.0, 15.2))).unwrap();
    for index in 0..49 {
        rig.add(Agent::at(at(12.0 + (index / 7) as f32, 12.0 + (index % 7) as f32))).unwrap();
    }
    rig.issue(Command::Move(vec![(player, at(28.0, 15.2))], Duration::from_secs(13))).unwrap();
    rig.watch(13.0, |rig| assert!(rig.closest() > 0.45 && rig.place(player).z == 15.2, "{}", rig.closest()));
    assert_eq!(rig.place(player), at(28.0, 15.2));
}

#[test]
fn thousands_of_new_goals_are_planned_over_many_steps_while_those_with_routes_walk() {
    let pillars = |z: usize| {
        (0..240).map(|x| if (x + z / 6 * 3) % 8 < 4 && z % 6 == 3 { '@' } else { '.' }).collect::<String>()
    };
    let mut rig = CrowdRig::new(grid(&(0..240).map(pillars).collect::<Vec<_>>()));
    for index in 0..5_000 {
        let (x, z) = (0.5 + (index % 125) as f32 * 1.9, 0.5 + (index / 125) as f32 * 6.0);
        rig.send(Agent::at(at(x, z)), Goal::GoTo(at(239.0 - x, 239.5 - z)));
    }
    let mut walking = vec![0];
    while !rig.crowd.has_planned() {
        rig.step();
        walking.push(rig.ids.iter().filter(|id| !rig.motion(**id).is_at_rest()).count());
        assert!(walking.len() < 60 * 30);
    }
    assert!(walking[1] > 0 && walking.windows(2).all(|pair| pair[1] < pair[0] + 500), "{walking:?}");
    assert!(walking.len() > 20 && walking[walking.len() - 1] > 4_800, "{walking:?}");
}
