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

use crate::plaza::{Plaza, at, grid, open, rooms};

fn door(z: f32) -> Obstacle {
    Obstacle::cuboid([15.5, 1.0, z], [0.2, 2.0, 1.0])
}

#[test]
fn an_agent_keeps_to_its_speed_and_acceleration_faces_its_way_and_comes_to_rest() {
    for tick_hz in [10, 60, 240] {
        let mut plaza = Plaza::at_rate(open(40), tick_hz);
        let agent =
            plaza.send(Agent::at(at(2.0, 2.0)).speed(5.0).acceleration(2.0), Goal::GoTo(at(32.0, 2.0)));
        let (mut last, mut fastest) = (Vec3::ZERO, 0.0_f32);
        plaza.watch(12.0, |plaza| {
            let velocity = plaza.motion(agent).linear_velocity;
            let has_settled = velocity == Vec3::ZERO && last.length() < 0.05;
            assert!(
                has_settled || velocity.distance(last) < 2.0 / tick_hz as f32 + 0.002,
                "{tick_hz}: {last} to {velocity}"
            );
            (last, fastest) = (velocity, fastest.max(velocity.length()));
        });
        assert!(
            (fastest - 5.0).abs() < 0.01 && plaza.place(agent).distance(at(32.0, 2.0)) < 0.25,
            "{tick_hz}"
        );
        assert!((plaza.motion(agent).pose.rotation * Vec3::Z).distance(Vec3::X) < 0.01);
        assert!(plaza.is_at_rest() && plaza.story(agent) == "a");
    }
}

#[test]
fn a_goal_off_the_mesh_moves_onto_it_within_two_metres_and_otherwise_has_no_path() {
    let mut plaza = Plaza::new(rooms(1, &[]));
    let goals =
        [at(-1.9, 3.0), at(-2.1, 6.0), at(20.0, 9.0), at(5.0, 12.0).with_y(3.9), at(8.0, 12.0).with_y(4.1)];
    let agents = goals.map(|goal| plaza.walk(at(3.0, goal.z), goal));
    plaza.run(5.0);
    assert_eq!(agents.map(|agent| plaza.story(agent)), ["a", "n", "n", "a", "n"]);
    assert!(plaza.place(agents[0]).distance(at(0.4, 3.0)) < 0.25 && plaza.place(agents[2]) == at(3.0, 9.0));
}

#[test]
fn a_patrol_goes_round_until_the_agent_is_stopped() {
    let (mut plaza, points) = (Plaza::new(rooms(1, &[1])), [at(3.0, 10.0), at(25.0, 10.0), at(25.0, 3.0)]);
    let agent = plaza.send(Agent::at(at(3.0, 3.0)), Goal::Patrol(points.into()));
    let mut visits = Vec::new();
    plaza.watch(45.0, |plaza| visits.extend((plaza.events.len() > visits.len()).then(|| plaza.place(agent))));
    assert!(visits.len() >= 6, "{visits:?}");
    assert!(visits.iter().zip(points.iter().cycle()).all(|(visit, point)| visit.distance(*point) < 0.25));
    plaza.tell(Command::SetGoal(agent, Goal::Stop)).unwrap();
    plaza.run(1.0);
    assert!(plaza.is_at_rest());
}

#[test]
fn a_follower_keeps_up_through_a_door_and_has_no_path_once_its_target_is_gone() {
    let mut plaza = Plaza::new(rooms(1, &[1]));
    let player = plaza.add(Marker::at(at(12.0, 12.0))).unwrap();
    let agent = plaza.send(Agent::at(at(2.0, 12.0)), Goal::Follow { target: player, distance: 3.0 });
    let gap = |plaza: &Plaza| plaza.place(agent).distance(plaza.place(player));
    plaza.run(5.0);
    assert!((1.5..3.0).contains(&gap(&plaza)) && plaza.is_at_rest());
    // It is as near as before, but behind a wall.
    plaza.tell(Command::Move(vec![(player, at(17.0, 12.0))], Duration::from_secs(2))).unwrap();
    plaza.run(15.0);
    assert!(gap(&plaza) < 3.0 && plaza.place(agent).x > 16.0 && plaza.place(player) == at(17.0, 12.0));
    plaza.tell(Command::Remove(player)).unwrap();
    plaza.run(1.0);
    assert_eq!(plaza.story(agent), "an");
}

#[test]
fn an_agent_flees_through_a_door_and_rests_when_it_is_safe_or_cornered() {
    for (distance, least) in [(14.0, 14.0), (100.0, 22.0)] {
        let mut plaza = Plaza::new(rooms(1, &[7]));
        let threat = plaza.add(Marker::at(at(8.0, 7.0))).unwrap();
        let agent = plaza.send(Agent::at(at(12.0, 6.0)), Goal::Flee { target: threat, distance });
        plaza.run(15.0);
        assert!(plaza.place(agent).distance(plaza.place(threat)) >= least, "{}", plaza.place(agent));
        assert!(plaza.is_at_rest() && plaza.events.is_empty());
    }
}

#[test]
fn a_door_that_closes_sends_an_agent_round_and_one_that_opens_lets_it_through() {
    let mut plaza = Plaza::new(rooms(1, &[1, 13]));
    let agent = plaza.walk(at(2.0, 3.0), at(28.0, 3.0));
    plaza.run(1.0);
    let near = plaza.block(door(1.5));
    plaza.run(2.0);
    assert!(plaza.place(agent).z > 6.0, "it has not turned: {}", plaza.place(agent));
    plaza.block(door(13.5));
    plaza.run(3.0);
    assert!(plaza.is_at_rest() && plaza.story(agent) == "n");
    plaza.tell(Command::RemoveObstacle(near)).unwrap();
    plaza.run(10.0);
    assert_eq!(plaza.story(agent), "na");
}

#[test]
fn an_agent_on_a_long_way_round_takes_a_short_cut_that_opens() {
    let mut plaza = Plaza::new(rooms(1, &[1, 13]));
    let (near, agent) = (plaza.block(door(1.5)), plaza.walk(at(2.0, 3.0), at(28.0, 3.0)));
    plaza.run(0.5);
    plaza.tell(Command::RemoveObstacle(near)).unwrap();
    plaza.watch(10.0, |plaza| assert!(plaza.place(agent).z < 5.5));
    assert_eq!(plaza.story(agent), "a");
}

#[test]
fn an_obstacle_shoves_an_agent_aside_but_never_through_a_wall() {
    let mut plaza = Plaza::new(rooms(1, &[]));
    let [shoved, trapped] = [at(25.0, 7.2), at(14.5, 7.0)].map(|start| plaza.walk(start, start));
    plaza.run(0.1);
    plaza.block(Obstacle::cylinder(at(25.0, 7.0), 1.0, 2.0));
    let rubble = plaza.block(Obstacle::cuboid(at(7.0, 7.0), [15.8, 2.0, 20.0]));
    plaza.tell(Command::SetGoal(trapped, Goal::GoTo(at(2.0, 2.0)))).unwrap();
    plaza.run(1.0);
    assert!((1.39..2.0).contains(&plaza.place(shoved).distance(at(25.0, 7.0))), "{}", plaza.place(shoved));
    assert!(plaza.place(trapped).distance(at(14.5, 7.0)) < 0.01 && plaza.story(trapped) == "an");
    plaza.tell(Command::RemoveObstacle(rubble)).unwrap();
    plaza.run(6.0);
    assert_eq!(plaza.story(trapped), "ana");
}

#[test]
fn agents_and_obstacles_on_one_floor_do_not_meet_those_on_another() {
    let obj =
        "v 0 0 0\nv 0 0 3\nv 20 0 3\nv 20 0 0\nf 1 2 3 4\nv 0 3 0\nv 0 3 3\nv 20 3 3\nv 20 3 0\nf 5 6 7 8";
    let mut plaza = Plaza::new(
        NavMesh::bake(&Level::from_obj(obj.as_bytes()).unwrap(), &BakeSettings::default()).unwrap(),
    );
    plaza.block(Obstacle::cuboid([10.0, 4.0, 1.5], [4.0, 2.0, 0.5]).yaw(std::f32::consts::FRAC_PI_2));
    let [below, above] =
        [(0.0, 2.0), (3.0, 5.0)].map(|(y, x)| plaza.walk(Vec3::new(x, y, 1.5), Vec3::new(18.0, y, 1.5)));
    plaza.watch(7.0, |plaza| assert!((plaza.place(below).z - 1.5).abs() < 0.01));
    assert_eq!([plaza.story(below), plaza.story(above)], ["a", "n"]);
}

#[test]
fn a_request_is_answered_once_with_a_path_round_the_obstacles() {
    let mut plaza = Plaza::new(rooms(1, &[1, 13]));
    plaza.block(door(1.5));
    for (id, radius) in [(0, 0.4), (1, 0.6), (2, 0.3)] {
        plaza.tell(Command::Plan(id, PathRequest { from: at(2.0, 3.0), to: at(28.0, 3.0), radius })).unwrap();
    }
    plaza.tell(Command::Settle(2)).unwrap();
    plaza.run(1.0);
    let [Event::Planned(0, Some(route)), Event::Planned(1, None)] = &plaza.events[..] else {
        panic!("{:?}", plaza.events)
    };
    let points = plaza.meshes.values().next().unwrap().drape(route).unwrap();
    assert!(points.len() == 4 && points[1].distance(at(14.6, 13.4)) < 0.01, "{points:?}");
}

#[test]
fn a_long_search_ends_though_an_obstacle_moves_in_every_step() {
    let rows: Vec<_> =
        (0..2_401).map(|row| ["........", "@@@@@@@.", "........", ".@@@@@@@"][row % 4]).collect();
    let mut plaza = Plaza::at_rate(grid(&rows), 240);
    plaza
        .tell(Command::Plan(0, PathRequest { from: at(0.5, 4.5), to: at(0.5, 2_400.5), radius: 0.3 }))
        .unwrap();
    let steps = (0..100).take_while(|_| {
        let cart = plaza.block(Obstacle::cylinder(at(1.0, 0.5), 0.3, 1.0));
        plaza.step();
        plaza.tell(Command::RemoveObstacle(cart)).unwrap();
        plaza.events.is_empty()
    });
    assert!((1..100).contains(&steps.count()) && matches!(plaza.events[..], [Event::Planned(0, Some(_))]));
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
    let (mut plaza, here) = (Plaza::new(rooms(1, &[])), at(3.0, 3.0));
    let (agent, marker) = (plaza.add(Agent::at(here)).unwrap(), plaza.add(Marker::at(here)).unwrap());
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
        (Command::SetMesh(open(3)), "once"),
    ] {
        let refusal = plaza.tell(command).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal:?} lacks {cause:?}");
    }
    let sizes: Vec<_> =
        (0..8).map(|size| plaza.add(Agent::at(here).radius(0.5 + size as f32 / 10.0))).collect();
    assert!(sizes[6].is_ok() && matches!(sizes[7], Err(Refused::TooMany { limit: 8, .. })));
}
