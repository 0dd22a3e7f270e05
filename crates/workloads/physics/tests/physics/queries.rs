use fogline_physics::{Body, Layers, Level, Ray, Shape};
use fogline_protocol::{ObjectId, Pose};
use fogline_simulation::{Description, Simulation};
use glam::Vec3;

use crate::rig::{PhysicsRig, cube};

fn poses(rig: &PhysicsRig) -> impl Iterator<Item = (ObjectId, Pose)> {
    rig.simulation.description().objects().map(|id| (id, rig.motion(id).pose))
}

#[test]
fn a_ray_finds_the_nearest_body_on_its_layers_within_its_length() {
    let mut rig = PhysicsRig::empty();
    let far = rig.spawn(cube([9.0, 0.0, 0.0]).layers(Layers(0b10)));
    let near = rig.spawn(cube([5.0, 0.0, 0.0]));
    let cast = |ray| rig.simulation.description().cast_ray(poses(&rig), ray).unwrap();
    let ray = Ray::new(Vec3::ZERO, [3.0, 0.0, 0.0]);
    let hit = cast(ray).unwrap();
    assert_eq!((hit.id, hit.distance, hit.point, hit.normal), (near, 4.5, Vec3::X * 4.5, Vec3::NEG_X));
    assert_eq!(cast(ray.layers(Layers(0b10))).unwrap().id, far);
    assert_eq!(cast(ray.max_distance(4.0)), None);
    assert_eq!(cast(Ray::new(Vec3::ZERO, Vec3::NEG_X)), None);
}

#[test]
fn rays_and_overlaps_meet_a_level_far_from_its_origin() {
    let mut rig = PhysicsRig::empty();
    let corners = [[5e3, 1.0, 5e3], [5e3 + 20.0, 1.0, 5e3], [5e3, 1.0, 5e3 + 20.0]];
    let level = rig.spawn(Body::fixed(Level::new(&corners, &[[0, 2, 1]]).unwrap()));
    let (above, scene) = (Vec3::new(5e3 + 2.0, 4.0, 5e3 + 2.0), rig.simulation.description());
    assert_eq!(scene.cast_ray(poses(&rig), Ray::new(above, Vec3::NEG_Y)).unwrap().unwrap().distance, 3.0);
    let touching =
        |radius| scene.overlap(poses(&rig), &Shape::sphere(radius), above.into(), Layers::ALL).unwrap();
    assert_eq!([touching(2.9), touching(3.1)], [vec![], vec![level]]);
}

#[test]
fn an_overlap_lists_every_body_that_the_shape_touches() {
    let mut rig = PhysicsRig::empty();
    let ids = [0.0, 2.0, 4.0].map(|x| rig.spawn(cube([x, 0.0, 0.0])));
    let overlap =
        |layers| rig.simulation.description().overlap(poses(&rig), &Shape::cube(3.2), Pose::IDENTITY, layers);
    assert_eq!(overlap(Layers::ALL).unwrap(), ids[..2]);
    assert_eq!(overlap(Layers(0b10)).unwrap(), []);
}
