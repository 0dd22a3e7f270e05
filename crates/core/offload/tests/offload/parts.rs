//! A group in two parts, both of which run in the game. The tests of `fogline` give one to a worker.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use fogline_crowd::{Agent, Crowd, Goal, Marker, NavMesh};
use fogline_lease::Frame;
use fogline_offload::{Parts, Split};
use fogline_physics::{
    Blueprint, Body, Command, ContactFilter, Event, Joint, JointId, Layers, PhysicsSimulation, Shape,
};
use fogline_protocol::ObjectId;
use fogline_simulation::{Simulation, Splittable};
use glam::Vec3;

use crate::scenes::FRAME;

fn run<S: Simulation<Description: Splittable>>(parts: &mut Parts<S>, frames: u32) {
    let frame = Frame {
        now: Instant::now(),
        elapsed: FRAME,
        spare: FRAME,
        slowdown: 1.0,
        stopwatch: &Duration::default,
    };
    for _ in 0..frames {
        parts.movable.frame(frame, |_, _| {});
        parts.frame_local_part(frame);
    }
}

fn place<S: Simulation<Description: Splittable>>(parts: &Parts<S>, id: ObjectId) -> Vec3 {
    parts.motion(id).unwrap().pose.position
}

fn spawn(parts: &mut Parts<PhysicsSimulation>, is_movable: bool, body: Body) -> ObjectId {
    let id = parts.next_id();
    parts.adds_to_movable = is_movable;
    parts.issue(Command::Spawn { id, body: Blueprint::new(body).unwrap().into() }).unwrap();
    id
}

fn with_floor() -> Parts<PhysicsSimulation> {
    let mut parts = Parts::new(60, Split::Ghosted);
    spawn(&mut parts, false, Body::fixed(Shape::cuboid([99.0, 1.0, 99.0])).at([0.0, -0.5, 0.0]));
    parts
}

fn cube(at: [f32; 3]) -> Body {
    Body::dynamic(Shape::cube(1.0)).at(at)
}

#[test]
fn a_box_rests_on_one_of_the_other_part_and_falls_when_that_goes() {
    for (is_lower_roaming, is_removed) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut parts = with_floor();
        let lower = spawn(&mut parts, is_lower_roaming, cube([0.0, 4.0, 0.0]));
        run(&mut parts, 120);
        parts.issue(Command::ReportContacts { filter: ContactFilter::new(Layers::ALL, 0.5) }).unwrap();
        let upper = spawn(&mut parts, !is_lower_roaming, cube([0.0, 2.0, 0.0]));
        run(&mut parts, 240);
        assert!(place(&parts, upper).distance(Vec3::Y * 1.5) < 0.1, "{}", place(&parts, upper));
        assert_eq!((parts.motions().count(), parts.movable.viewer().len()), (3, 1));
        let events: Vec<_> = std::iter::from_fn(|| parts.next_event()).collect();
        let blows = events
            .iter()
            .filter(|event| matches!(event, Event::Contact(blow) if blow.bodies == [lower, upper]));
        assert_eq!(blows.count(), 1, "{events:?}");

        let away = Command::Teleport { id: lower, pose: Vec3::new(0.0, 0.5, 30.0).into() };
        let bystander = spawn(&mut parts, !is_lower_roaming, cube([0.0, 0.5, 15.0]));
        parts.issue(if is_removed { Command::Remove { id: lower } } else { away }).unwrap();
        run(&mut parts, 120);
        assert!((place(&parts, upper).y - 0.5).abs() < 0.05, "{}", place(&parts, upper));
        assert!(place(&parts, bystander).distance(Vec3::new(0.0, 0.5, 15.0)) < 0.05);
    }
}

#[test]
fn a_joint_between_the_parts_holds_its_dynamic_body() {
    for is_movable in [false, true] {
        let mut parts = with_floor();
        let hook = spawn(&mut parts, !is_movable, Body::kinematic(Shape::cube(0.2)).at([0.0, 9.0, 0.0]));
        let weight = spawn(&mut parts, is_movable, cube([0.0, 7.0, 0.0]).linear_damping(5.0));
        parts
            .issue(Command::Join {
                id: JointId(0),
                joint: Joint::ball(hook, Vec3::ZERO, weight, Vec3::Y * 2.0),
            })
            .unwrap();
        let pose = Vec3::new(3.0, 9.0, 0.0).into();
        parts.issue(Command::MoveKinematic { id: hook, pose, within: Duration::from_secs(1) }).unwrap();
        run(&mut parts, 400);
        assert!(place(&parts, weight).distance(Vec3::new(3.0, 7.0, 0.0)) < 0.1, "{}", place(&parts, weight));
    }
}

#[test]
fn no_id_is_given_twice_though_indices_are_used_again() {
    let (mut parts, mut random) = (with_floor(), fastrand::Rng::with_seed(1));
    let (mut alive, mut given) = (Vec::new(), HashSet::new());
    for round in 0..600 {
        if alive.len() > 5 {
            let id = alive.swap_remove(random.usize(..alive.len()));
            parts.issue(Command::Remove { id }).unwrap();
            assert!(parts.issue(Command::Remove { id }).is_err());
        }
        alive.push(spawn(&mut parts, random.bool(), cube([round as f32 % 40.0 * 2.0 - 40.0, 3.0, 0.0])));
        assert!(given.insert(alive[alive.len() - 1]));
        run(&mut parts, random.u32(0..3));
    }
    run(&mut parts, 2);
    assert!(parts.motions().count() == alive.len() + 1 && given.iter().all(|id| id.index() < 40));
}

#[test]
fn agents_of_the_two_parts_avoid_and_follow_one_another() {
    let mut parts = Parts::<Crowd>::new(60, Split::Ghosted);
    let mesh = NavMesh::from_grid(
        format!("height 30\nwidth 30\nmap\n{}", (".".repeat(30) + "\n").repeat(30)).as_bytes(),
    );
    parts.issue(fogline_crowd::Command::SetMesh(mesh.unwrap())).unwrap();
    let mut add = |is_movable, member: fogline_crowd::Member, goal: Option<Goal>| {
        let id = parts.next_id();
        parts.adds_to_movable = is_movable;
        parts.issue(fogline_crowd::Command::Add(id, member)).unwrap();
        goal.into_iter().for_each(|goal| parts.issue(fogline_crowd::Command::SetGoal(id, goal)).unwrap());
        id
    };
    let [west, east] = [3.0, 27.0].map(|x| Vec3::new(x, 0.0, 15.0));
    let player = add(false, Marker::at([3.0, 0.0, 3.0]).into(), None);
    let pair = [(false, west, east), (true, east, west)]
        .map(|(part, from, to)| add(part, Agent::at(from).into(), Some(Goal::GoTo(to))));
    let follower =
        add(true, Agent::at([5.0, 0.0, 3.0]).into(), Some(Goal::Follow { target: player, distance: 2.0 }));
    parts
        .issue(fogline_crowd::Command::Move(
            vec![(player, Vec3::new(27.0, 0.0, 5.0))],
            Duration::from_secs(8),
        ))
        .unwrap();
    for _ in 0..660 {
        run(&mut parts, 1);
        assert!(place(&parts, pair[0]).distance(place(&parts, pair[1])) > 0.7);
    }
    assert!(place(&parts, pair[0]).distance(east) < 0.3 && place(&parts, pair[1]).distance(west) < 0.3);
    assert!(place(&parts, follower).distance(place(&parts, player)) < 2.6);
}

#[test]
fn a_box_that_is_dropped_on_one_of_the_other_part_comes_to_rest_on_it() {
    for trial in 0..48 {
        let is_lower_movable = trial % 2 == 0;
        let mut parts = with_floor();
        let lower = spawn(&mut parts, is_lower_movable, cube([0.0, 0.5, 0.0]));
        run(&mut parts, 20 + trial % 3);
        let height = 1.6 + 0.05 * trial as f32;
        let upper = spawn(&mut parts, !is_lower_movable, cube([0.0, height, 0.0]));
        run(&mut parts, 300);
        for (id, resting) in [(lower, 0.5), (upper, 1.5)] {
            assert!(
                place(&parts, id).distance(Vec3::Y * resting) < 0.1,
                "from {height}: {}",
                place(&parts, id)
            );
        }
    }
}

#[test]
fn a_touch_between_the_parts_begins_and_ends_once_and_a_change_reaches_the_ghost() {
    for is_movable in [false, true] {
        let mut parts = with_floor();
        let gate =
            spawn(&mut parts, is_movable, Body::fixed(Shape::cube(1.0)).sensor(true).at([0.0, 4.0, 0.0]));
        let ball = spawn(&mut parts, !is_movable, Body::dynamic(Shape::sphere(0.3)).at([0.0, 7.0, 0.0]));
        run(&mut parts, 120);
        let touch = fogline_physics::Touch::new((gate, 0), (ball, 0), true);
        assert!(
            std::iter::from_fn(|| parts.next_event())
                .eq([Event::TouchBegan(touch), Event::TouchEnded(touch)])
        );
        let body = Blueprint::new(Body::fixed(Shape::cube(1.0))).unwrap().into();
        parts.issue(Command::SetBody { id: gate, body }).unwrap();
        parts.issue(Command::Teleport { id: ball, pose: [0.0, 7.0, 0.0].into() }).unwrap();
        run(&mut parts, 120);
        assert!((place(&parts, ball).y - 4.8).abs() < 0.02);
    }
}
