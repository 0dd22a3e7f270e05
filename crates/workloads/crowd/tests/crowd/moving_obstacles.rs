//! Obstacles that move and come to rest, and walls of markers.

use std::time::Duration;

use fogline_crowd::{Agent, Command, CrowdDescription, Marker, Obstacle, ObstacleId, ObstacleTracker};
use fogline_simulation::{Description, Effect, Simulation};
use glam::{Vec3, Vec3Swizzles};

use crate::rig::{CrowdRig, at, open, rooms};

const STEP: Duration = Duration::from_nanos(16_666_667);
const CART: ObstacleId = ObstacleId(5);

/// Steps a rig while a box of this size follows `path`. Returns the bytes of the commands.
fn drive(
    rig: &mut CrowdRig,
    size: [f32; 3],
    seconds: f32,
    path: impl Fn(f32) -> Vec3,
    mut look: impl FnMut(&CrowdRig, Vec3),
) -> usize {
    let mut tracker = ObstacleTracker::default();
    let mut bytes = 0;
    for step in 0..(60.0 * seconds) as u32 {
        let centre = path(step as f32 / 60.0) + Vec3::Y * size[1] / 2.0;
        tracker.observe(CART, Obstacle::cuboid(centre, size), None);
        if tracker.advance(STEP) {
            for command in tracker.round(Duration::ZERO) {
                bytes += CrowdDescription::encode_command(&command).len();
                rig.issue(command).unwrap();
            }
        }
        if step % 50 == 49 {
            rig.crowd = rig.copy().crowd;
        }
        rig.step();
        look(rig, centre);
    }
    bytes
}

#[test]
fn agents_keep_clear_of_a_cart_that_drives_through_them_which_takes_few_commands() {
    let mut rig = CrowdRig::new(open(40));
    for index in 0..12 {
        let z = 18.6 + 0.9 * (index % 4) as f32;
        rig.walk(at(30.0 + (index / 4) as f32, z), at(3.0 + 2.0 * (index / 4) as f32, 2.0 * z - 20.0));
    }
    let bytes = drive(
        &mut rig,
        [4.0, 1.5, 2.0],
        16.0,
        |seconds| at(8.0 + 1.5 * seconds, 20.0),
        |rig, centre| {
            for id in &rig.ids {
                let outside =
                    ((rig.place(*id) - centre).xz().abs() - glam::Vec2::new(2.0, 1.0)).max(glam::Vec2::ZERO);
                assert!(outside.length() > 0.3, "{} and {centre}", rig.place(*id));
            }
        },
    );
    assert!(rig.ids.iter().all(|id| rig.event_codes(*id) == "a"));
    assert!(bytes < 600, "{bytes}");
}

#[test]
fn routes_go_round_what_has_come_to_rest_and_through_where_it_has_left() {
    let mut rig = CrowdRig::new(rooms(1, &[6, 7, 8, 14]));
    let slide_in = |seconds: f32| at(14.0, (1.0 + 6.0 * seconds).min(7.5));
    drive(&mut rig, [2.0, 2.0, 4.0], 2.0, slide_in, |_, _| {});
    assert!(rig.crowd.description().resting_obstacle(CART).is_some());
    let agent = rig.walk(at(5.0, 7.5), at(25.0, 7.5));
    let mut furthest = 0.0_f32;
    rig.watch(10.0, |rig| furthest = furthest.max(rig.place(agent).z));
    assert!(rig.event_codes(agent) == "a" && furthest > 14.0);

    drive(&mut rig, [2.0, 2.0, 4.0], 2.0, |seconds| at(14.0 - 5.0 * seconds, 7.5 - 3.0 * seconds), |_, _| {});
    rig.issue(Command::SetGoal(agent, fogline_crowd::Goal::GoTo(at(9.0, 7.5)))).unwrap();
    rig.watch(6.0, |rig| assert!(rig.place(agent).z < 9.0));
    assert_eq!(rig.event_codes(agent), "aa");
}

#[test]
fn routes_go_round_a_wall_of_markers_and_agents_wait_at_one_that_has_no_way_round() {
    for (length, codes) in [(26, "a"), (30, "")] {
        let mut rig = CrowdRig::new(open(30));
        let wall: Vec<_> =
            (0..length).map(|z| rig.add(Marker::at(at(15.0, 0.5 + z as f32))).unwrap()).collect();
        let agent = rig.walk(at(5.0, 5.0), at(25.0, 5.0));
        rig.run_beside_a_copy(2.0);
        rig.run_beside_a_copy(16.0);
        assert_eq!(rig.event_codes(agent), codes);
        if codes.is_empty() {
            assert!((13.0..15.0).contains(&rig.place(agent).x), "{}", rig.place(agent));
            rig.issue(Command::Move(
                wall[20..24].iter().map(|id| (*id, at(1.0, 29.0))).collect(),
                Duration::ZERO,
            ))
            .unwrap();
            rig.run(16.0);
            assert_eq!(rig.event_codes(agent), "a");
        }
    }
}

#[test]
fn an_agent_on_whom_an_obstacle_comes_to_rest_jumps_clear_at_once() {
    let mut rig = CrowdRig::new(open(20));
    let under = rig.add(Agent::at(at(10.2, 10.0))).unwrap();
    rig.add(Agent::at(at(4.0, 4.0))).unwrap();
    let mut effects = Vec::new();
    let landing = Command::PlaceObstacle(CART, Obstacle::cuboid([10.0, 1.0, 10.0], [2.0; 3]));
    rig.crowd.apply(&landing, &mut |effect| effects.push(effect));
    assert_eq!(effects, [Effect::Jumped(under)]);
    assert!(rig.place(under).x > 11.2);
}
