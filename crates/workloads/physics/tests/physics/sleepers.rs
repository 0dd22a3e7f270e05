//! Sleepers wake for the same things in a world that has just been loaded as in one that has been running.

use std::time::Duration;

use fogline_physics::{Body, BodyKind, Command, Joint, JointId, Shape};
use fogline_protocol::{ObjectId, Pose};
use glam::Vec3;

use crate::rig::{PhysicsRig, cube};

/// A stack of two on a shelf, and a box that hangs from the shelf, all asleep.
fn shelf() -> (PhysicsRig, ObjectId, [ObjectId; 2]) {
    let mut rig = PhysicsRig::empty();
    let shelf = rig.spawn(Body::kinematic(Shape::cuboid([2.0, 1.0, 2.0])).at([0.0, -0.5, 0.0]));
    let [_, top, hanging] = [0.5, 1.5, -4.0].map(|y| rig.spawn(cube([0.0, y, 0.0])));
    rig.join(0, Joint::ball(shelf, [0.0, -0.5, 0.0], hanging, [0.0, 3.0, 0.0]));
    rig.step(300);
    assert_eq!(rig.awake().count(), 0);
    (rig, shelf, [top, hanging])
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
            let (mut rig, _, held) = shelf();
            rig = if copies > 0 { rig.copy() } else { rig };
            rig.run(command.clone());
            rig = if copies > 1 { rig.copy() } else { rig };
            rig.step(40);
            held.map(|id| rig.at(id).y)
        });
        let is_alike = |end: &[f32; 2]| (end[0] - ends[0][0]).abs().max((end[1] - ends[0][1]).abs()) < 0.3;
        assert!(ends.iter().all(is_alike), "{command:?}: {ends:?}");
    }
}

#[test]
fn a_sleeper_that_takes_the_place_of_a_removed_body_stays_asleep() {
    let mut rig = PhysicsRig::empty();
    let wall = rig.spawn(Body::fixed(Shape::cube(1.0)));
    rig.step(1);
    rig.run(Command::Remove { id: wall });
    let shard = rig.spawn(cube([0.0; 3]).asleep(true));
    rig.step(60);
    assert!(rig.at(shard).length() < 1e-3 && rig.motion(shard).is_at_rest());
}

#[test]
fn thousands_of_sleepers_spawned_at_once_stay_as_they_are_until_their_floor_goes() {
    let mut rig = PhysicsRig::empty();
    let floor = rig.spawn(Body::fixed(Shape::cuboid([400.0, 2.0, 400.0])).at([0.0, -1.0, 0.0]));
    (0..5_000).for_each(|index| {
        _ = rig.spawn(cube([(index % 70) as f32 * 2.0, 0.5, (index / 70) as f32 * 2.0]).asleep(true))
    });
    rig.step(3);
    assert_eq!(rig.awake().count(), 0);
    rig.run(Command::Remove { id: floor });
    rig.step(1);
    assert_eq!(rig.awake().count(), 5_000);
}
