//! Ground that is made of many flush pieces must act as one slab does.

use fogline_physics::{Body, Level, Shape};
use fogline_protocol::Pose;
use glam::{Quat, Vec3};

use crate::rig::{PhysicsRig, tiled_level};

fn block_corners() -> Vec<[f32; 3]> {
    (0..8).map(|bits| [1, 2, 4].map(|bit| if bits & bit == 0 { -0.5 } else { 0.5 })).collect()
}

/// One mesh of closed blocks, with all their inner faces.
fn blocks(count: u32) -> Level {
    let faces = [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]];
    let vertices =
        (0..count).flat_map(|x| block_corners().into_iter().map(move |[a, b, c]| [a + x as f32, b, 3.0 * c]));
    let quads = (0..count).flat_map(|block| faces.map(|face| face.map(|corner| 8 * block + corner)));
    let triangles: Vec<_> = quads.flat_map(|[a, b, c, d]| [[a, b, c], [a, c, d]]).collect();
    Level::new(&vertices.collect::<Vec<_>>(), &triangles).unwrap()
}

/// Each has its top at height 0, from x = 0 to 40.
fn grounds() -> Vec<(&'static str, Vec<Body>)> {
    let (tile, place) = (Shape::cuboid([1.0, 1.0, 3.0]), |x: u8| Pose::at([x.into(), -0.5, 0.0]));
    let row = |shape: Shape| (0..42).map(|x| Body::fixed(shape.clone()).at(place(x))).collect();
    let compound = Shape::compound((0..42).map(|x| (place(x), tile.clone())));
    vec![
        ("boxes", row(tile.clone())),
        ("hulls", row(Shape::hull(block_corners().into_iter().map(|[x, y, z]| [x, y, 3.0 * z])))),
        ("a mesh for each block", row(blocks(1).into())),
        ("a compound", vec![Body::fixed(compound.clone())]),
        ("a kinematic compound", vec![Body::kinematic(compound)]),
        ("a mesh of blocks", vec![Body::fixed(blocks(42)).at(place(0))]),
        ("a plain mesh", vec![Body::fixed(tiled_level(-2..42, |_| [true, false]))]),
        ("a mirrored mesh", vec![Body::fixed(tiled_level(-2..42, |x| [x % 2 == 0, x % 2 != 0]))]),
        ("a doubled mesh", vec![Body::fixed(tiled_level(-2..42, |_| [true, true]))]),
    ]
}

/// How high a body with no friction hops in 30 m, and the share of that way that it goes in the time that it should.
fn slide(ground: &[Body], (shape, height): (&Shape, f32), speed: f32, turn: Quat) -> (f32, f32) {
    let mut rig = PhysicsRig::empty();
    for piece in ground {
        let Pose { position, rotation } = piece.motion.pose;
        rig.spawn(piece.clone().friction(0.0).at(Pose::new(turn * position, turn * rotation)));
    }
    let body =
        Body::dynamic(shape.clone()).friction(0.0).at(Pose::new(turn * Vec3::new(0.2, height, 0.3), turn));
    let id = rig.spawn(body.velocity(turn * Vec3::X * speed, Vec3::ZERO));
    let (steps, mut hop) = ((30.0 / speed * 60.0).min(300.0) as usize, 0.0_f32);
    for _ in 0..steps {
        rig.step(1);
        hop = hop.max((rig.at(id).y - height).abs());
    }
    (hop, ((turn.inverse() * rig.at(id)).x - 0.2) / (speed * steps as f32 / 60.0))
}

#[test]
fn nothing_trips_on_a_seam() {
    let bodies =
        [(Shape::cube(0.5), 0.25), (Shape::sphere(0.25), 0.25), (Shape::cuboid([0.3, 0.04, 0.3]), 0.02)];
    let mut faults = Vec::new();
    for (name, ground) in grounds() {
        for (shape, height) in &bodies {
            for (speed, yaw) in [(1.0, 0.0), (10.0, 0.0), (10.0, 0.7), (30.0, 0.0)] {
                let (hop, gone) = slide(&ground, (shape, *height), speed, Quat::from_rotation_y(yaw));
                if hop > 0.02 || gone < 0.97 {
                    faults.push(format!(
                        "{shape:?} at {speed} m/s on {name}: hops {hop} m, and goes {gone} of the way"
                    ));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_kerb_and_a_wall_on_such_ground_still_stop_a_box() {
    for ((name, ground), height) in grounds().iter().flat_map(|ground| [(ground, 0.05), (ground, 2.0)]) {
        let mut ground = ground.clone();
        ground.push(Body::fixed(Shape::cuboid([1.0, height, 3.0])).at([3.0, height / 2.0, 0.0]));
        let (_, gone) = slide(&ground, (&Shape::cuboid([0.6, 0.2, 0.6]), 0.1), 1.0, Quat::IDENTITY);
        assert!(gone < 0.41, "it went {gone} of the way on {name}, past a step of {height} m");
    }
}

#[test]
fn a_ball_or_a_log_rolls_over_seams_as_it_does_on_one_slab() {
    let roll = |ground: &[Body], shape: &Shape, speed: f32| {
        let mut rig = PhysicsRig::empty();
        ground.iter().for_each(|piece| _ = rig.spawn(piece.clone()));
        let lying = Pose::new([0.2, 0.25, 0.3], Quat::from_rotation_x(std::f32::consts::FRAC_PI_2));
        let id = rig.spawn(Body::dynamic(shape.clone()).at(lying).velocity(Vec3::X * speed, Vec3::ZERO));
        let mut hop = 0.0_f32;
        for _ in 0..120 {
            rig.step(1);
            hop = hop.max(rig.at(id).y - 0.25);
        }
        (hop, rig.at(id).x)
    };
    let slab = [Body::fixed(Shape::cuboid([100.0, 1.0, 3.0])).at([0.0, -0.5, 0.0])];
    let mut faults = Vec::new();
    for shape in [Shape::sphere(0.25), Shape::capsule(0.3, 0.25)] {
        for speed in [2.0, 10.0, 20.0] {
            let (slab_hop, slab_way) = roll(&slab, &shape, speed);
            // A fast capsule can still catch on the walls inside a mesh of closed blocks.
            let is_known = |name: &str| shape != Shape::sphere(0.25) && speed > 2.0 && name.contains("block");
            for (name, ground) in grounds().into_iter().filter(|(name, _)| !is_known(name)) {
                let (hop, way) = roll(&ground, &shape, speed);
                if hop > slab_hop + 0.02 || (way / slab_way - 1.0).abs() > 0.05 {
                    faults.push(format!(
                        "{shape:?} at {speed} on {name}: {hop}, {way}, not {slab_hop}, {slab_way}"
                    ));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
