//! A crowd that carries on from a checkpoint, or from what is on screen.

use std::time::Duration;

use bytes::Bytes;
use fogline_crowd::{Agent, Command, Crowd, Goal, Marker, NavMesh, Obstacle, PathRequest};
use fogline_simulation::{Description, Simulation};

use crate::rig::{CrowdRig, at, grid, rooms};

/// Every kind of goal, on ground where planning takes many steps.
fn bustle(agents: usize) -> CrowdRig {
    let pillars = |z: usize| {
        (0..90).map(|x| if (x + z).is_multiple_of(5) && z % 3 == 2 { '@' } else { '.' }).collect::<String>()
    };
    let mut rig = CrowdRig::new(grid(&(0..90).map(pillars).collect::<Vec<_>>()));
    let player = rig.add(Marker::at(at(5.0, 5.0))).unwrap();
    rig.issue(Command::Move(vec![(player, at(80.0, 60.0))], Duration::from_secs(20))).unwrap();
    rig.block(Obstacle::cuboid(at(45.0, 45.0), [20.0, 2.0, 1.0]).yaw(0.5));
    for index in 0..agents {
        let start = at(1.0 + (index % 40) as f32 * 2.0, 0.7 + (index / 40) as f32 * 3.0);
        let goal = match index % 5 {
            0 => Goal::Follow { target: player, distance: 2.0 },
            1 => Goal::Flee { target: player, distance: 20.0 },
            2 => Goal::Patrol([start, start + at(3.0, 3.0)].into()),
            3 => Goal::GoTo(at(-50.0, 0.0)),
            _ => Goal::GoTo(at(89.0, 89.0) - start),
        };
        rig.send(Agent::at(start).radius([0.3, 0.45][index % 2]).tag(index as u64), goal);
    }
    rig.issue(Command::Plan(
        7,
        PathRequest { from: at(1.0, 1.0), to: at(88.0, 88.0), radius: 0.0, routing: Default::default() },
    ))
    .unwrap();
    rig
}

#[test]
fn a_copy_steps_exactly_as_its_original_does_even_from_the_middle_of_a_search() {
    for steps in [0, 1, 3, 10, 200] {
        let (mut original, mut copy) = (bustle(400), bustle(400));
        (0..steps).for_each(|_| original.step());
        assert_eq!(original.crowd.has_planned(), steps == 200, "{steps}");
        copy.crowd = Crowd::load(original.crowd.checkpoint().unwrap(), &copy.meshes, 60).unwrap();
        original.events.clear();
        original.run(4.0);
        copy.run(4.0);
        let strays: Vec<_> =
            original.ids.iter().filter(|id| original.motion(**id) != copy.motion(**id)).collect();
        assert!(strays.is_empty(), "after {steps} steps: {strays:?}");
        assert!(original.events == copy.events && !copy.events.is_empty());
    }
}

#[test]
fn a_crowd_resumed_from_the_screen_walks_on_and_tells_nothing_twice() {
    let mut rig = CrowdRig::new(rooms(1, &[1]));
    let patrol = Goal::Patrol([at(3.0, 12.0), at(25.0, 12.0)].into());
    let agents = [
        rig.walk(at(3.0, 3.0), at(5.0, 3.0)),
        rig.walk(at(9.0, 9.0), at(99.0, 9.0)),
        rig.send(Agent::at(at(3.0, 10.0)), patrol),
    ];
    rig.run(3.0);
    let before = rig.motion(agents[2]);
    rig.crowd = Crowd::resume(rig.crowd.description().clone(), &|id| rig.motion(id), 60);
    rig.step();
    assert!(
        rig.motion(agents[2]).linear_velocity.distance(before.linear_velocity) < 0.15 && !before.is_at_rest()
    );
    rig.run(9.0);
    assert_eq!(agents.map(|agent| rig.event_codes(agent)), ["a", "n", "aa"]);
}

#[test]
fn the_first_formats_of_a_mesh_and_a_checkpoint_still_open() {
    let mut rig = bustle(10);
    let mesh = NavMesh::from_bytes(include_bytes!("navmesh-v1.bin")).unwrap();
    assert_eq!(mesh.surfaces(0.0), rig.meshes.values().next().unwrap().surfaces(0.0));
    let stored = Bytes::from_static(include_bytes!("crowd-v1.bin"));
    let loaded = Crowd::load(stored, &[(mesh.hash(), mesh)].into(), 60).unwrap();
    for id in loaded.description().objects() {
        let [(member, goal, _), (given, given_goal, _)] =
            [&loaded, &rig.crowd].map(|crowd| crowd.description().member(id).unwrap());
        assert_eq!((member, goal), (given, given_goal));
    }
    rig.crowd = loaded;
    rig.run(40.0);
    assert_eq!([4, 5].map(|index| rig.event_codes(rig.ids[index])), ["", "a"]);
}

#[test]
fn a_damaged_checkpoint_is_refused_or_runs_but_never_panics() {
    let mut rig = bustle(20);
    rig.run(0.05);
    let (whole, mut random, mut refused) = (rig.crowd.checkpoint().unwrap(), fastrand::Rng::with_seed(1), 0);
    for _ in 0..600 {
        let mut damaged = whole.to_vec();
        damaged[random.usize(..whole.len())] = random.u8(..);
        match Crowd::load(damaged.into(), &rig.meshes, 60) {
            Ok(crowd) => {
                rig.crowd = crowd;
                rig.run(0.2);
            }
            Err(_) => refused += 1,
        }
    }
    assert!((50..550).contains(&refused), "{refused}");
}
