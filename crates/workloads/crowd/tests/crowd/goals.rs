//! What each goal makes an agent do, and what obstacles do to that.

use std::time::Duration;

use fogline_crowd::{
    Agent, BakeSettings, Command, Event, Gait, Goal, Marker, NavMesh, NoPath, Obstacle, ObstacleId,
    PathOptions, PathRequest,
};
use fogline_physics::Level;
use fogline_protocol::ObjectId;
use fogline_simulation::Refused;
use glam::Vec3;

use crate::rig::{CrowdRig, at, grid, open, rooms};

fn door(z: f32) -> Obstacle {
    Obstacle::cuboid([15.5, 1.0, z], [0.2, 2.0, 1.0])
}

#[test]
fn an_agent_keeps_to_its_speed_and_acceleration_faces_its_way_and_comes_to_rest() {
    for tick_hz in [10, 60, 240] {
        let mut rig = CrowdRig::at_rate(open(40), tick_hz);
        let agent = rig.send(Agent::at(at(2.0, 2.0)).speed(5.0).acceleration(2.0), Goal::GoTo(at(32.0, 2.0)));
        let (mut last, mut fastest) = (Vec3::ZERO, 0.0_f32);
        rig.watch(12.0, |rig| {
            let velocity = rig.motion(agent).linear_velocity;
            let has_settled = velocity == Vec3::ZERO && last.length() < 0.05;
            assert!(
                has_settled || velocity.distance(last) < 2.0 / tick_hz as f32 + 0.002,
                "{tick_hz}: {last} to {velocity}"
            );
            (last, fastest) = (velocity, fastest.max(velocity.length()));
        });
        assert!((fastest - 5.0).abs() < 0.01 && rig.place(agent).distance(at(32.0, 2.0)) < 0.25, "{tick_hz}");
        assert!((rig.motion(agent).pose.rotation * Vec3::Z).distance(Vec3::X) < 0.01);
        assert!(rig.is_at_rest() && rig.event_codes(agent) == "a");
    }
}

#[test]
fn a_goal_off_the_mesh_moves_onto_it_within_two_metres_and_otherwise_has_no_path() {
    let mut rig = CrowdRig::new(rooms(1, &[]));
    let goals =
        [at(-1.9, 3.0), at(-2.1, 6.0), at(20.0, 9.0), at(5.0, 12.0).with_y(3.9), at(8.0, 12.0).with_y(4.1)];
    let agents = goals.map(|goal| rig.walk(at(3.0, goal.z), goal));
    rig.run(5.0);
    assert_eq!(agents.map(|agent| rig.event_codes(agent)), ["a", "n", "n", "a", "n"]);
    assert!(rig.place(agents[0]).distance(at(0.4, 3.0)) < 0.25 && rig.place(agents[2]) == at(3.0, 9.0));
}

#[test]
fn a_patrol_goes_round_until_the_agent_is_stopped() {
    let (mut rig, points) = (CrowdRig::new(rooms(1, &[1])), [at(3.0, 10.0), at(25.0, 10.0), at(25.0, 3.0)]);
    let agent = rig.send(Agent::at(at(3.0, 3.0)), Goal::Patrol(points.into()));
    let mut visits = Vec::new();
    rig.watch(45.0, |rig| visits.extend((rig.events.len() > visits.len()).then(|| rig.place(agent))));
    assert!(visits.len() >= 6, "{visits:?}");
    assert!(visits.iter().zip(points.iter().cycle()).all(|(visit, point)| visit.distance(*point) < 0.25));
    rig.issue(Command::SetGoal(agent, Goal::Stop)).unwrap();
    rig.run(1.0);
    assert!(rig.is_at_rest());
}

#[test]
fn a_follower_keeps_up_through_a_door_and_has_no_path_once_its_target_is_gone() {
    let mut rig = CrowdRig::new(rooms(1, &[1]));
    let player = rig.add(Marker::at(at(12.0, 12.0))).unwrap();
    let agent = rig.send(Agent::at(at(2.0, 12.0)), Goal::Follow { target: player, distance: 3.0 });
    let gap = |rig: &CrowdRig| rig.place(agent).distance(rig.place(player));
    rig.run(5.0);
    assert!((1.5..3.0).contains(&gap(&rig)) && rig.is_at_rest());
    // It is as near as before, but behind a wall.
    rig.issue(Command::Move(vec![(player, at(17.0, 12.0))], Duration::from_secs(2))).unwrap();
    rig.run(15.0);
    assert!(gap(&rig) < 3.0 && rig.place(agent).x > 16.0 && rig.place(player) == at(17.0, 12.0));
    rig.issue(Command::Remove(player)).unwrap();
    rig.run(1.0);
    assert_eq!(rig.event_codes(agent), "an");
}

#[test]
fn an_agent_flees_through_a_door_and_rests_when_it_is_safe_or_cornered() {
    for (distance, least) in [(14.0, 14.0), (100.0, 22.0)] {
        let mut rig = CrowdRig::new(rooms(1, &[7]));
        let threat = rig.add(Marker::at(at(8.0, 7.0))).unwrap();
        let agent = rig.send(Agent::at(at(12.0, 6.0)), Goal::Flee { target: threat, distance });
        rig.run(15.0);
        assert!(rig.place(agent).distance(rig.place(threat)) >= least, "{}", rig.place(agent));
        assert!(rig.is_at_rest() && rig.events.is_empty());
    }
}

#[test]
fn a_door_that_closes_sends_an_agent_round_and_one_that_opens_lets_it_through() {
    let mut rig = CrowdRig::new(rooms(1, &[1, 13]));
    let agent = rig.walk(at(2.0, 3.0), at(28.0, 3.0));
    rig.run(1.0);
    let near = rig.block(door(1.5));
    rig.run(2.0);
    assert!(rig.place(agent).z > 6.0, "it has not turned: {}", rig.place(agent));
    rig.block(door(13.5));
    rig.run(3.0);
    assert!(rig.is_at_rest() && rig.event_codes(agent) == "n");
    rig.issue(Command::RemoveObstacle(near)).unwrap();
    rig.run(10.0);
    assert_eq!(rig.event_codes(agent), "na");
}

#[test]
fn an_agent_on_a_long_way_round_takes_a_short_cut_that_opens() {
    let mut rig = CrowdRig::new(rooms(1, &[1, 13]));
    let (near, agent) = (rig.block(door(1.5)), rig.walk(at(2.0, 3.0), at(28.0, 3.0)));
    rig.run(0.5);
    rig.issue(Command::RemoveObstacle(near)).unwrap();
    rig.watch(10.0, |rig| assert!(rig.place(agent).z < 5.5));
    assert_eq!(rig.event_codes(agent), "a");
}

#[test]
fn an_obstacle_shoves_an_agent_aside_but_never_through_a_wall() {
    let mut rig = CrowdRig::new(rooms(1, &[]));
    let [shoved, trapped] = [at(25.0, 7.2), at(14.5, 7.0)].map(|start| rig.walk(start, start));
    rig.run(0.1);
    rig.block(Obstacle::cylinder(at(25.0, 7.0), 1.0, 2.0));
    let rubble = rig.block(Obstacle::cuboid(at(7.0, 7.0), [15.8, 2.0, 20.0]));
    rig.issue(Command::SetGoal(trapped, Goal::GoTo(at(2.0, 2.0)))).unwrap();
    rig.run(1.0);
    assert!((1.39..2.0).contains(&rig.place(shoved).distance(at(25.0, 7.0))), "{}", rig.place(shoved));
    assert!(rig.place(trapped).distance(at(14.5, 7.0)) < 0.01 && rig.event_codes(trapped) == "an");
    rig.issue(Command::RemoveObstacle(rubble)).unwrap();
    rig.run(6.0);
    assert_eq!(rig.event_codes(trapped), "ana");
}

#[test]
fn agents_and_obstacles_on_one_floor_do_not_meet_those_on_another() {
    let obj =
        "v 0 0 0\nv 0 0 3\nv 20 0 3\nv 20 0 0\nf 1 2 3 4\nv 0 3 0\nv 0 3 3\nv 20 3 3\nv 20 3 0\nf 5 6 7 8";
    let mut rig = CrowdRig::new(
        NavMesh::bake(&Level::from_obj(obj.as_bytes()).unwrap(), &BakeSettings::default()).unwrap(),
    );
    rig.block(Obstacle::cuboid([10.0, 4.0, 1.5], [4.0, 2.0, 0.5]).yaw(std::f32::consts::FRAC_PI_2));
    let [below, above] =
        [(0.0, 2.0), (3.0, 5.0)].map(|(y, x)| rig.walk(Vec3::new(x, y, 1.5), Vec3::new(18.0, y, 1.5)));
    rig.watch(7.0, |rig| assert!((rig.place(below).z - 1.5).abs() < 0.01));
    assert_eq!([rig.event_codes(below), rig.event_codes(above)], ["a", "n"]);
}

#[test]
fn a_request_is_answered_once_with_a_path_round_the_obstacles() {
    let mut rig = CrowdRig::new(rooms(1, &[1, 13]));
    rig.block(door(1.5));
    for (id, radius) in [(0, 0.4), (1, 0.6), (2, 0.3)] {
        rig.issue(Command::Plan(
            id,
            PathRequest { from: at(2.0, 3.0), to: at(28.0, 3.0), radius, routing: Default::default() },
        ))
        .unwrap();
    }
    rig.issue(Command::Settle(2)).unwrap();
    rig.run(1.0);
    let [Event::Planned(0, Some(route)), Event::Planned(1, None)] = &rig.events[..] else {
        panic!("{:?}", rig.events)
    };
    let (points, _) = rig.meshes.values().next().unwrap().drape(&route.waypoints).unwrap();
    assert!(points.len() == 4 && points[1].distance(at(14.6, 13.4)) < 0.01, "{points:?}");
}

#[test]
fn a_long_search_ends_though_an_obstacle_moves_in_every_step() {
    let rows: Vec<_> =
        (0..2_401).map(|row| ["........", "@@@@@@@.", "........", ".@@@@@@@"][row % 4]).collect();
    let mut rig = CrowdRig::at_rate(grid(&rows), 240);
    rig.issue(Command::Plan(
        0,
        PathRequest { from: at(0.5, 4.5), to: at(0.5, 2_400.5), radius: 0.3, routing: Default::default() },
    ))
    .unwrap();
    let steps = (0..100).take_while(|_| {
        let cart = rig.block(Obstacle::cylinder(at(1.0, 0.5), 0.3, 1.0));
        rig.step();
        rig.issue(Command::RemoveObstacle(cart)).unwrap();
        rig.events.is_empty()
    });
    assert!((1..100).contains(&steps.count()) && matches!(rig.events[..], [Event::Planned(0, Some(_))]));
}

#[test]
fn a_path_never_ends_through_a_wall_to_make_room_for_its_radius() {
    let mesh = grid(&[".........", ".........", ".........", "...@@@...", "...@.@...", "...@@@..."]);
    let path = |to, radius| mesh.path(at(1.5, 1.5), to, PathOptions::default().radius(radius));
    assert_eq!(
        [path(at(4.5, 4.5), 0.4), path(at(4.5, 4.5), 1.0)],
        [Err(NoPath::Unreachable), Err(NoPath::NoRoom)]
    );
    assert!(path(at(8.5, 0.5), 1.0).unwrap()[1].distance(at(8.0, 1.0)) < 0.01);
}

#[test]
fn bad_commands_are_refused_by_cause() {
    let (mut rig, here) = (CrowdRig::new(rooms(1, &[])), at(3.0, 3.0));
    let (agent, marker) = (rig.add(Agent::at(here)).unwrap(), rig.add(Marker::at(here)).unwrap());
    let (stranger, nan) = (ObjectId::new(9, 0), Vec3::NAN);
    for (command, cause) in [
        (Command::Add(stranger, Agent::at(nan).into()), "not a finite number"),
        (Command::Add(stranger, Agent::at(at(-3.0, 3.0)).into()), "needs walkable ground"),
        (Command::Add(stranger, Agent::at(here).radius(0.0).into()), "a radius is 0"),
        (Command::Add(stranger, Agent::at(here).speed(-1.0).into()), "speed is -1"),
        (Command::Add(agent, Agent::at(here).into()), "in use"),
        (Command::SetGait(agent, Gait { speed: 1.0, acceleration: 0.0 }), "acceleration is 0"),
        (Command::SetGoal(marker, Goal::Stop), "a marker, not an agent"),
        (Command::SetGoal(agent, Goal::GoTo(nan)), "not a finite number"),
        (Command::SetGoal(agent, Goal::Follow { target: stranger, distance: 1.0 }), "unknown object"),
        (Command::SetGoal(agent, Goal::Flee { target: agent, distance: 1.0 }), "itself"),
        (Command::SetGoal(agent, Goal::Patrol([].into())), "at least two"),
        (Command::SetGoal(agent, Goal::Patrol([here; 257].into())), "the limit is 256"),
        (Command::Teleport(agent, at(99.0, 3.0)), "needs walkable ground"),
        (Command::Move(vec![(agent, here)], Duration::ZERO), "an agent, not a marker"),
        (Command::AddObstacle(ObstacleId(0), Obstacle::cuboid(here, nan)), "not a finite number"),
        (Command::RemoveObstacle(ObstacleId(0)), "unknown obstacle"),
    ] {
        let refusal = rig.issue(command).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal:?} lacks {cause:?}");
    }
    let sizes: Vec<_> =
        (0..8).map(|size| rig.add(Agent::at(here).radius(0.5 + size as f32 / 10.0))).collect();
    assert!(sizes[6].is_ok() && matches!(sizes[7], Err(Refused::TooMany { limit: 8, .. })));
}
