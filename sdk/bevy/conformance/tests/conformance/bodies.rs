use bevy::prelude::*;
use bevy_rapier3d::prelude::*;
use fogline_bevy::{BodyPlacement::Offloaded, sdk::Pin};

use crate::game::{assert_alike, here_and_there};

#[test]
fn impulses_forces_velocities_and_teleports_act_on_an_offloaded_body() {
    let outcomes = here_and_there(|game| {
        let crates = [0.0, 5.0, 10.0, 15.0, 20.0].map(|z| game.add_crate([0.0, 0.5, z]));
        game.play(1.0);
        game.assert_placed(crates[0], Offloaded);
        game.insert(crates[0], ExternalImpulse { impulse: Vec3::X * 5.0, ..default() });
        game.insert(crates[1], Velocity::linear(Vec3::X * 4.0));
        game.insert(crates[2], ExternalForce { force: Vec3::X * 8.0, ..default() });
        game.insert(crates[3], Transform::from_xyz(30.0, 2.0, 15.0));
        let handle = game.get::<RapierRigidBodyHandle>(crates[4]).0;
        let context = game.contexts()[0];
        let mut set = game.world().get_mut::<RapierRigidBodySet>(context).unwrap();
        set.bodies[handle].apply_impulse(Vec3::X * 3.0, true);
        game.play(1.0);
        game.insert(crates[2], ExternalForce::default());
        game.play(1.5);
        game.assert_placed(crates[0], Offloaded);
        crates.map(|entity| game.position(entity))
    });
    assert!(outcomes[0].iter().all(|position| position.x > 0.8), "{outcomes:?}");
    assert_alike(outcomes, 0.15);
}

#[test]
fn a_torque_impulse_spins_a_body_whose_mass_is_uneven() {
    assert_alike(
        here_and_there(|game| {
            let top = game.add_crate([0.0, 5.0, 0.0]);
            let added =
                MassProperties { mass: 3.0, principal_inertia: Vec3::new(1.0, 4.0, 2.0), ..default() };
            game.insert(top, (GravityScale(0.0), AdditionalMassProperties::MassProperties(added)));
            game.play(0.5);
            game.insert(top, ExternalImpulse { torque_impulse: Vec3::Y * 8.0, ..default() });
            game.play(1.0);
            [game.get::<Velocity>(top).angular]
        }),
        0.2,
    );
}

#[test]
fn changed_colliders_and_kinds_and_despawns_are_followed() {
    let outcomes = here_and_there(|game| {
        let [grown, frozen, support, rider, ghost] =
            [[0.0, 0.5, 0.0], [5.0, 9.0, 0.0], [10.0, 0.5, 0.0], [10.0, 1.5, 0.0], [15.0, 0.5, 0.0]]
                .map(|place| game.add_crate(place));
        let on_ghost = game.add_crate([15.0, 1.5, 0.0]);
        game.insert(frozen, GravityScale(0.0));
        game.insert(grown, ReadMassProperties::default());
        game.play(1.0);
        game.insert(grown, (Collider::cuboid(0.5, 1.0, 0.5), Transform::from_xyz(0.0, 1.5, 0.0)));
        game.insert(frozen, (RigidBody::Fixed, GravityScale(1.0)));
        game.insert(ghost, ColliderDisabled);
        game.insert(ghost, RigidBodyDisabled);
        game.world().despawn(support);
        let on_frozen = game.add_crate([5.0, 11.0, 0.0]);
        game.play(2.0);
        assert!((game.get::<ReadMassProperties>(grown).mass - 2.0).abs() < 1e-3);
        game.assert_placed(grown, Offloaded);
        [grown, frozen, on_frozen, rider, on_ghost].map(|entity| game.position(entity))
    });
    assert_alike([outcomes[0].map(|it| it * Vec3::Y), [1.0, 9.0, 10.0, 0.5, 0.5].map(|y| Vec3::Y * y)], 0.05);
    assert_alike(outcomes, 0.05);
}

#[test]
fn queries_find_an_offloaded_body_as_a_dynamic_one_and_it_falls_asleep() {
    here_and_there(|game| {
        let ball = game.spawn((RigidBody::Dynamic, Collider::capsule_x(0.5, 0.3), Sleeping::default()));
        game.insert(ball, (Transform::from_xyz(0.0, 1.0, 0.0), Velocity::linear(Vec3::X * 8.0)));
        for _ in 0..60 {
            game.play_frames(1);
            assert_eq!(game.look_down(game.position(ball) + Vec3::Y * 5.0), Some(ball));
            assert!(!game.get::<Sleeping>(ball).sleeping || game.position(ball).x < 0.2);
        }
        assert_eq!(game.look_down(Vec3::Y * 5.0), None);
        game.until(|game| game.get::<Sleeping>(ball).sleeping);
        game.assert_placed(ball, Offloaded);
        let place = game.position(ball);
        game.world().despawn(ball);
        game.play_frames(1);
        assert_eq!(game.look_down(place + Vec3::Y), None);
    });
}

#[test]
fn joints_that_are_made_changed_and_removed_while_offloaded_are_followed() {
    let outcomes = here_and_there(|game| {
        let post = game.spawn((RigidBody::Fixed, Transform::from_xyz(0.0, 5.0, 0.0)));
        let [arm, weight] = [[2.0, 5.0, 0.0], [2.0, 3.0, 0.0]].map(|place| game.add_crate(place));
        game.insert(arm, GravityScale(0.0));
        game.insert(weight, (GravityScale(0.0), Damping { linear_damping: 5.0, angular_damping: 5.0 }));
        game.play(0.5);
        let hinge = |angle| {
            let joint = RevoluteJointBuilder::new(Vec3::Y).local_anchor2(Vec3::NEG_X * 2.0);
            ImpulseJoint::new(post, joint.motor_position(angle, 2_000.0, 300.0))
        };
        game.insert(arm, hinge(0.0));
        game.insert(weight, (ImpulseJoint::new(arm, RopeJointBuilder::new(3.0)), GravityScale(1.0)));
        game.play(0.5);
        game.insert(arm, hinge(1.0));
        game.play(4.0);
        game.assert_placed(arm, Offloaded);
        let hanging = [arm, weight].map(|entity| game.position(entity));
        game.pin(Pin::Local);
        game.play(1.0);
        let back = game.position(weight);
        game.pin(Pin::Remote);
        game.wait_until_offloaded();
        game.world().entity_mut(weight).remove::<ImpulseJoint>();
        game.play(2.0);
        [hanging[0], hanging[1], back, game.position(weight)]
    });
    assert!(outcomes[0][0].z < -1.5 && outcomes[0][3].y < 0.6, "{outcomes:?}");
    assert_alike(outcomes, 0.15);
}

#[test]
fn every_kind_of_ground_holds_a_body_up() {
    assert_alike(
        here_and_there(|game| {
            let corners = [Vec3::new(-3.0, 0.0, -3.0), Vec3::new(0.0, 0.0, 3.0), Vec3::new(3.0, 0.0, -3.0)];
            let grounds = [
                Collider::heightfield(vec![0.0; 9], 3, 3, Vec3::splat(4.0)),
                Collider::triangle(corners[0], corners[1], corners[2]),
                Collider::trimesh(corners.into(), vec![[0, 1, 2]]).unwrap(),
                Collider::round_cylinder(0.2, 2.0, 0.1),
                Collider::compound(vec![(
                    Vec3::Y,
                    Quat::IDENTITY,
                    Collider::round_cuboid(2.0, 0.2, 2.0, 0.1),
                )]),
                Collider::halfspace(Vec3::Y).unwrap(),
            ];
            let mut place = Vec3::new(0.0, 8.0, 0.0);
            let crates = grounds.map(|ground| {
                place += Vec3::new(10.0, -1.0, 0.0);
                game.spawn((ground, Transform::from_translation(place)));
                game.add_crate((place + Vec3::Y * 2.0).into())
            });
            game.play(2.0);
            game.assert_placed(crates[0], Offloaded);
            crates.map(|entity| game.position(entity))
        }),
        0.05,
    );
}

#[test]
fn a_lift_that_is_driven_by_its_velocity_carries_its_load() {
    assert_alike(
        here_and_there(|game| {
            let lift = game.spawn((RigidBody::KinematicVelocityBased, Collider::cuboid(2.0, 0.1, 2.0)));
            game.insert(lift, Transform::from_xyz(0.0, 1.0, 0.0));
            let load = game.add_crate([0.0, 1.6, 0.0]);
            game.play(0.5);
            game.insert(lift, Velocity::linear(Vec3::Y));
            for _ in 0..120 {
                game.play_frames(1);
                assert!((game.position(load).y - game.position(lift).y - 0.6).abs() < 0.08);
            }
            game.insert(lift, Velocity::zero());
            game.play(1.0);
            [lift, load].map(|entity| game.position(entity))
        }),
        0.1,
    );
}

#[test]
fn a_body_is_thrown_woken_put_to_sleep_and_turned_into_scenery() {
    let outcomes = here_and_there(|game| {
        let [thrown, woken, lulled, frozen] = [0.0, 5.0, 10.0, 15.0].map(|z| game.add_crate([0.0, 0.5, z]));
        game.insert(thrown, RigidBody::KinematicPositionBased);
        game.insert(woken, (Transform::from_xyz(0.0, 9.0, 5.0), Sleeping { sleeping: true, ..default() }));
        game.insert(lulled, (Transform::from_xyz(0.0, 30.0, 10.0), Sleeping::default()));
        game.play(1.0);
        assert!(game.position(woken).y > 8.9);
        game.insert(thrown, (RigidBody::Dynamic, Velocity::linear(Vec3::X * 5.0)));
        game.insert(woken, Sleeping::default());
        game.insert(lulled, (Sleeping { sleeping: true, ..default() }, Velocity::zero()));
        let height = game.position(lulled).y;
        game.world().entity_mut(frozen).remove::<RigidBody>();
        let on_frozen = game.add_crate([0.0, 2.0, 15.0]);
        game.play(2.5);
        [
            game.position(thrown),
            game.position(woken),
            game.position(lulled) - Vec3::Y * height,
            game.position(on_frozen),
        ]
        .map(|position| position.with_z(0.0))
    });
    assert!(outcomes[0][0].x > 2.0 && outcomes[0][1].y < 1.0 && outcomes[0][3].y > 1.4, "{outcomes:?}");
    assert_alike(outcomes, 0.3);
}
