use fogline_physics::{Body, Collider, Command, Layers, Level, Ray, Shape};
use fogline_protocol::Pose;
use glam::{Quat, Vec3};
use rapier3d::{
    parry::query::ShapeCastOptions,
    prelude::{self as rapier, ColliderBuilder, PhysicsWorld, QueryFilter},
};

use crate::rig::{PhysicsRig, assert_near, cube};

#[test]
fn a_ray_finds_the_nearest_body_on_its_layers_within_its_length() {
    let mut rig = PhysicsRig::empty();
    let far = rig.spawn(cube([9.0, 0.0, 0.0]).layers(Layers(0b10)));
    let near = rig.spawn(cube([5.0, 0.0, 0.0]));
    let cast = |ray| rig.tree().cast_ray(ray).unwrap();
    let ray = Ray::new(Vec3::ZERO, [3.0, 0.0, 0.0]);
    let hit = cast(ray).unwrap();
    assert_eq!((hit.id, hit.distance, hit.point, hit.normal), (near, 4.5, Vec3::X * 4.5, Vec3::NEG_X));
    assert_eq!(cast(ray.layers(Layers(0b10))).unwrap().id, far);
    assert_eq!(cast(ray.ignoring(near)).unwrap().id, far);
    assert_eq!([4.0, 4.5].map(|length| cast(ray.max_distance(length)).is_some()), [false, true]);
    assert_eq!(cast(Ray::new(Vec3::ZERO, Vec3::NEG_X)), None);
}

#[test]
fn rays_and_overlaps_meet_a_level_far_from_its_origin() {
    let mut rig = PhysicsRig::empty();
    let corners = [[5e3, 1.0, 5e3], [5e3 + 20.0, 1.0, 5e3], [5e3, 1.0, 5e3 + 20.0]];
    let level = rig.spawn(Body::fixed(Level::new(&corners, &[[0, 2, 1]]).unwrap()));
    let (above, scene) = (Vec3::new(5e3 + 2.0, 4.0, 5e3 + 2.0), rig.tree());
    assert_eq!(scene.cast_ray(Ray::new(above, Vec3::NEG_Y)).unwrap().unwrap().distance, 3.0);
    let touching = |radius| scene.overlap(&Shape::sphere(radius), above.into(), Layers::ALL).unwrap();
    assert_eq!([touching(2.9), touching(3.1)], [vec![], vec![level]]);
}

#[test]
fn an_overlap_lists_every_body_that_the_shape_touches() {
    let mut rig = PhysicsRig::empty();
    let ids = [0.0, 2.0, 4.0].map(|x| rig.spawn(cube([x, 0.0, 0.0])));
    let overlap = |layers| rig.tree().overlap(&Shape::cube(3.2), Pose::IDENTITY, layers);
    assert_eq!(overlap(Layers::ALL).unwrap(), ids[..2]);
    assert_eq!(overlap(Layers(0b10)).unwrap(), []);
}

#[test]
fn a_query_names_the_collider_and_passes_through_a_sensor_unless_asked() {
    let mut rig = PhysicsRig::empty();
    let arm = Collider::new(Shape::cube(1.0)).offset([-2.0, 0.0, 0.0]);
    rig.spawn(
        cube([9.0, 0.0, 0.0]).collider(arm.clone()).collider(arm.offset([-4.0, 0.0, 0.0]).sensor(true)),
    );
    let ray = Ray::new(Vec3::ZERO, Vec3::X);
    let hits = [ray, ray.meets_sensors(true)].map(|ray| rig.tree().cast_ray(ray).unwrap().unwrap());
    assert_eq!(hits.map(|hit| (hit.collider, hit.distance)), [(1, 6.5), (2, 4.5)]);
    assert_eq!(rig.tree().overlap(&Shape::sphere(0.1), Pose::at([5.0, 0.0, 0.0]), Layers::ALL), Ok(vec![]));
}

#[test]
fn rays_and_shape_casts_agree_with_rapiers_while_bodies_come_move_and_go() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut point = move || Vec3::from([0; 3].map(|_| random.f32() * 30.0 - 15.0));
    let mut rig = PhysicsRig::empty();
    let mut tree = rig.tree();
    let mut ids = Vec::new();
    let mut hit_count = 0;
    for round in 0..30 {
        for _ in 0..if round == 0 { 200 } else { 5 } {
            let pose = Pose::new(point(), Quat::from_scaled_axis(point()));
            ids.push(rig.spawn(Body::fixed(Shape::cylinder(0.8, 0.5)).at(pose)));
        }
        for index in 0..5 {
            rig.run(Command::Remove { id: ids.swap_remove(round + index) });
            rig.run(Command::Teleport { id: ids[100 + round + index], pose: point().into() });
        }
        rig.update(&mut tree);
        let mut world = PhysicsWorld::default();
        for id in &ids {
            let pose = rig.motion(*id).pose;
            let placed = ColliderBuilder::cylinder(0.8, 0.5)
                .position(rapier::Pose::from_parts(pose.position, pose.rotation));
            world.insert_collider(placed, None);
        }
        world.step();
        for _ in 0..20 {
            let (origin, direction) = (point().normalize() * 30.0, point());
            let direction = (direction - origin).normalize();
            let ray = Ray::new(origin, direction);
            let theirs = world.cast_ray(&rapier::Ray::new(origin, direction), 99.0, true, QueryFilter::new());
            assert_near(
                tree.cast_ray(ray).unwrap().map_or(99.0, |hit| hit.distance),
                theirs.map_or(99.0, |hit| hit.1),
                0.01,
            );

            let (start, ball) = (rapier::Pose::from_translation(origin), rapier::Ball::new(0.7));
            let theirs =
                world.cast_shape(&start, direction, &ball, ShapeCastOptions::default(), QueryFilter::new());
            let ours = tree.cast_shape(&Shape::sphere(0.7), Quat::IDENTITY, ray).unwrap();
            assert_near(
                ours.map_or(99.0, |hit| hit.distance),
                theirs.map_or(99.0, |hit| hit.1.time_of_impact),
                0.01,
            );
            if let Some(hit) = ours {
                assert_near(
                    (hit.point + hit.normal * 0.7).distance(origin + direction * hit.distance),
                    0.0,
                    0.05,
                );
                hit_count += 1;
            }
        }
    }
    assert!(hit_count > 200, "{hit_count}");
}
