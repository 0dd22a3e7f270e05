//! Sleepers wake for the same things in a world that has just been loaded as in one that has been running.

use std::time::Duration;

use fogline_physics::{Body, BodyKind, Command, Joint, JointId, Shape};
use fogline_protocol::{ObjectId, Pose};
use glam::Vec3;

use crate::bench::{Bench, cube};

/// A stack of two on a shelf, and a box that hangs from the shelf, all asleep.
fn shelf() -> (Bench, ObjectId, [ObjectId; 2]) {
    let mut bench = Bench::empty();
    let shelf = bench.spawn(Body::kinematic(Shape::cuboid([2.0, 1.0, 2.0])).at([0.0, -0.5, 0.0]));
    let [_, top, hanging] = [0.5, 1.5, -4.0].map(|y| bench.spawn(cube([0.0, y, 0.0])));
    bench.join(0, Joint::ball(shelf, [0.0, -0.5, 0.0], hanging, [0.0, 3.0, 0.0]));
    bench.step(300);
    assert_eq!(bench.awake().count(), 0);
    (bench, shelf, [top, hanging])
}

#[test]
fn whatever_takes_a_support_away_wakes_what_it_held() {
    let (_, id, _) = shelf();
    let below = Pose::at([0.0, -20.0, 0.0]);
    let commands = [
        Command::Remove { id },
        Command::Teleport { id, pose: below },
        Command::MoveKinematic { id, pose: below, within: Duration::from_secs(2) },
        Command::SetKind { id, kind: BodyKind::Dynamic },
        Command::Unjoin { id: JointId(0) },
        Command::SetGravity { gravity: Vec3::Y * 9.81 },
    ];
    for command in commands {
        // With no copy, one just before the command, and one on each side of it.
        let ends = [0, 1, 2].map(|copies| {
            let (mut bench, _, held) = shelf();
            bench = if copies > 0 { bench.copy() } else { bench };
            bench.run(command.clone());
            bench = if copies > 1 { bench.copy() } else { bench };
            bench.step(40);
            held.map(|id| bench.at(id).y)
        });
        let is_alike = |end: &[f32; 2]| (end[0] - ends[0][0]).abs().max((end[1] - ends[0][1]).abs()) < 0.3;
        assert!(ends.iter().all(is_alike), "{command:?}: {ends:?}");
    }
}

#[test]
fn a_sleeper_that_takes_the_place_of_a_removed_body_stays_asleep() {
    let mut bench = Bench::empty();
    let wall = bench.spawn(Body::fixed(Shape::cube(1.0)));
    bench.step(1);
    bench.run(Command::Remove { id: wall });
    let shard = bench.spawn(cube([0.0; 3]).asleep(true));
    bench.step(60);
    assert!(bench.at(shard).length() < 1e-3 && bench.motion(shard).is_at_rest());
}

#[test]
fn thousands_of_sleepers_spawned_at_once_stay_as_they_are_until_their_floor_goes() {
    let mut bench = Bench::empty();
    let floor = bench.spawn(Body::fixed(Shape::cuboid([400.0, 2.0, 400.0])).at([0.0, -1.0, 0.0]));
    (0..5_000).for_each(|index| {
        _ = bench.spawn(cube([(index % 70) as f32 * 2.0, 0.5, (index / 70) as f32 * 2.0]).asleep(true))
    });
    bench.step(3);
    assert_eq!(bench.awake().count(), 0);
    bench.run(Command::Remove { id: floor });
    bench.step(1);
    assert_eq!(bench.awake().count(), 5_000);
}
