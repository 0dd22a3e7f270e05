use std::time::Duration;

use fogline_physics::{
    Axes, Axis, Body, BodyKind, Collider, Command, ContactFilter, Falloff, Field, FieldId, Inertia, Joint,
    JointId, JointKind, Layers, Level, Motor, Ray, Shape, Solver,
};
use fogline_protocol::{ObjectId, Pose, limits::MAX_OBJECTS};
use fogline_simulation::Refused;
use glam::{Quat, Vec3};

use crate::rig::{PhysicsRig, cube};

#[test]
fn no_number_that_is_not_finite_gets_in() {
    let mut rig = PhysicsRig::empty();
    let (id, arm) = (rig.spawn(cube([0.0; 3])), rig.spawn(Body::kinematic(Shape::cube(1.0))));
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let (vector, zero, body) = (Vec3::new(0.0, bad, 0.0), Vec3::ZERO, || cube([0.0; 3]));
        let turned = Pose::new(zero, Quat::from_xyzw(0.0, 0.0, 0.0, bad));
        let shapes = [
            Shape::cuboid([1.0, bad, 1.0]),
            Shape::sphere(bad),
            Shape::capsule(bad, 1.0),
            Shape::capsule(1.0, bad),
            Shape::cylinder(bad, 1.0),
            Shape::cone(1.0, bad),
            Shape::cube(1.0).rounded(bad),
            Shape::hull([zero, Vec3::X, Vec3::Z, vector]),
            Shape::compound([(Pose::at(vector), Shape::cube(1.0))]),
        ];
        let bodies = [
            body().at(vector),
            body().at(turned),
            body().velocity(vector, zero),
            body().velocity(zero, vector),
            body().offset(vector),
            body().centre_of_mass(vector),
            body().inertia(Inertia::new(Vec3::ONE + vector, Quat::IDENTITY)),
            body().collider(Collider::new(Shape::cube(1.0)).friction(bad)),
        ];
        let settings = [
            Body::mass,
            Body::friction,
            Body::restitution,
            Body::linear_damping,
            Body::angular_damping,
            Body::density,
            Body::force_threshold,
            Body::gravity_scale,
        ];
        for body in
            shapes.map(Body::dynamic).into_iter().chain(bodies).chain(settings.map(|set| set(body(), bad)))
        {
            assert!(matches!(rig.try_spawn(body.clone()), Err(Refused::NotFinite(_))), "{body:?}");
        }
        let join = |joint| Command::Join { id: JointId(1), joint };
        for command in [
            Command::Impulse { id, impulse: vector, point: None },
            Command::Impulse { id, impulse: zero, point: Some(vector) },
            Command::RadialImpulse { centre: vector, radius: 1.0, impulse: 1.0 },
            Command::RadialImpulse { centre: zero, radius: bad, impulse: 1.0 },
            Command::RadialImpulse { centre: zero, radius: 1.0, impulse: bad },
            Command::SetVelocity { id, linear: vector, angular: zero },
            Command::SetVelocity { id, linear: zero, angular: vector },
            Command::Teleport { id, pose: turned },
            Command::MoveKinematic { id: arm, pose: Pose::at(vector), within: Duration::ZERO },
            Command::SetGravity { gravity: vector },
            Command::AngularImpulse { id, impulse: vector },
            Command::SetForce { id, force: vector, torque: zero },
            Command::SetForce { id, force: zero, torque: vector },
            Command::SetField { id: FieldId(0), field: Field::wind(vector) },
            Command::SetField { id: FieldId(0), field: Field::water(vector, Vec3::ONE) },
            Command::SetField { id: FieldId(0), field: Field::attraction(zero, bad, 1.0, Falloff::None) },
            Command::SetSolver { solver: Solver::default().contact_hz(bad) },
            join(Joint::rope(id, zero, arm, zero, bad)),
            join(Joint::spring(id, zero, arm, zero, Motor::spring(1.0, bad, 1.0))),
            join(Joint::ball(id, zero, arm, zero).max_swing(bad)),
            Command::ReportContacts { filter: ContactFilter::new(Layers::ALL, bad) },
            join(Joint::ball(id, vector, arm, zero)),
            join(Joint::hinge(id, zero, arm, zero, vector)),
            join(Joint::ball(id, zero, arm, zero).break_force(bad)),
        ] {
            assert!(matches!(rig.try_run(command.clone()), Err(Refused::NotFinite(_))), "{command:?}");
        }
        for ray in
            [Ray::new(vector, Vec3::X), Ray::new(zero, vector), Ray::new(zero, Vec3::X).max_distance(bad)]
        {
            assert!(matches!(rig.tree().cast_ray(ray), Err(Refused::NotFinite(_))));
        }
    }
}

#[test]
fn a_removed_or_outdated_id_is_unknown() {
    let mut rig = PhysicsRig::empty();
    let (gone, live) = (rig.spawn(cube([0.0; 3])), rig.spawn(cube([0.0; 3])));
    rig.run(Command::Remove { id: gone });
    for id in [gone, ObjectId::new(1, 1), ObjectId::new(u32::MAX, 0)] {
        for command in [
            Command::Remove { id },
            Command::Impulse { id, impulse: Vec3::X, point: None },
            Command::SetVelocity { id, linear: Vec3::X, angular: Vec3::X },
            Command::Teleport { id, pose: Pose::IDENTITY },
            Command::MoveKinematic { id, pose: Pose::IDENTITY, within: Duration::ZERO },
            Command::SetKind { id, kind: BodyKind::Kinematic },
            Command::Join { id: JointId(1), joint: Joint::ball(live, Vec3::X, id, Vec3::X) },
        ] {
            assert_eq!(rig.try_run(command), Err(Refused::UnknownObject(id)));
        }
    }
}

#[test]
fn a_body_that_cannot_be_simulated_is_refused_with_the_cause() {
    let level = Level::new(&[[0.0; 3], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]], &[[0, 1, 2]]).unwrap();
    let nested = Shape::compound([(Pose::IDENTITY, Shape::compound([(Pose::IDENTITY, Shape::cube(1.0))]))]);
    for (body, cause) in [
        (Body::dynamic(Shape::cube(0.0)), "half size is 0"),
        (Body::dynamic(Shape::sphere(-1.0)), "radius is -1"),
        (cube([0.0; 3]).mass(0.0), "mass is 0"),
        (cube([2e6, 0.0, 0.0]), "position is 2000000"),
        (cube([0.0; 3]).at(Pose::new(Vec3::ZERO, Quat::from_xyzw(0.0, 0.0, 0.0, 0.0))), "quaternion is 0"),
        (Body::dynamic(Shape::hull([Vec3::ZERO, Vec3::X, Vec3::Z, Vec3::X + Vec3::Z])), "one plane"),
        (Body::dynamic(Shape::hull([Vec3::X; 9])), "one plane"),
        (Body::dynamic(Shape::hull([Vec3::X; 1_025])), "limit is 1024"),
        (Body::dynamic(Shape::compound([])), "at least one part"),
        (Body::dynamic(nested), "cannot be a compound"),
        (Body::dynamic(Shape::cylinder(0.0, 1.0)), "half height is 0"),
        (Body::dynamic(Shape::cone(1.0, 0.0)), "radius is 0"),
        (Body::dynamic(Shape::sphere(1.0).rounded(0.1)), "can be rounded"),
        (Body::dynamic(Shape::from(level).rounded(0.1)), "can be rounded"),
        (cube([0.0; 3]).density(0.0), "whole mass is 0"),
        (cube([0.0; 3]).locked(Axes(64)), "six bits"),
        (cube([0.0; 3]).inertia(Inertia::new(Vec3::X, Quat::IDENTITY)), "inertia is 0"),
        (
            (0..256).fold(cube([0.0; 3]), |body, _| body.collider(Collider::new(Shape::cube(1.0)))),
            "limit is 256",
        ),
    ] {
        let error = PhysicsRig::empty().try_spawn(body).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_full_group_refuses_one_more_until_one_is_removed() {
    let mut rig = PhysicsRig::empty();
    let ids: Vec<_> =
        (0..MAX_OBJECTS).map(|n| rig.spawn(cube([n as f32 * 2.0, 0.0, 0.0]).asleep(true))).collect();
    let error = rig.try_spawn(cube([0.0; 3])).unwrap_err();
    assert_eq!(error.to_string(), "too many objects in a group: the limit is 100000");
    rig.run(Command::Remove { id: ids[5] });
    rig.spawn(cube([0.0; 3]));
}

#[test]
fn a_joint_a_field_or_a_solver_that_cannot_be_simulated_is_refused_with_the_cause() {
    let mut rig = PhysicsRig::empty();
    let [a, b, c] = [0.0, 2.0, 4.0].map(|x| rig.spawn(cube([x, 0.0, 0.0])));
    let zero = Vec3::ZERO;
    let hinge = Joint::hinge(a, zero, b, zero, Vec3::Y);
    let id = rig.join(0, hinge);
    let set = |joint| Command::SetJoint { id, joint };
    let field = |field| Command::SetField { id: FieldId(0), field };
    for (command, cause) in [
        (set(hinge.limit(Axis::AngularX, 1.0, -1.0)), "wrong order"),
        (set(hinge.limit(Axis::AngularX, -4.0, 4.0)), "less than a whole turn"),
        (set(hinge.limit(Axis::AngularY, -1.0, 1.0)), "that its joint locks"),
        (set(hinge.motor(Axis::AngularX, Motor::spring(0.0, 0.0, 0.0))), "stiffness or damping"),
        (set(hinge.max_swing(1.0)), "widest swing"),
        (set(Joint::rope(a, zero, b, zero, -1.0)), "wrong order"),
        (set(Joint::rope(a, zero, b, zero, 2.0).limit(Axis::X, 1.0, 2.0)), "must be 0"),
        (set(Joint::new(JointKind::Spring, [a, b], Default::default())), "needs a motor"),
        (set(Joint::ball(a, zero, c, zero)), "bodies cannot be changed"),
        (field(Field::water(Vec3::ONE, zero)), "wrong order"),
        (Command::RemoveField { id: FieldId(7) }, "unknown field 7"),
        (Command::SetSolver { solver: Solver::default().substeps(0) }, "substeps is 0"),
    ] {
        let error = rig.try_run(command).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(fogline_simulation::Simulation::description(&rig.simulation).joint(id), Some(&hinge));
}

#[test]
fn a_heightfield_that_is_ragged_or_has_no_area_is_refused_with_the_cause() {
    let error = |rows: &[&[f32]], width| Level::from_heights(rows, width, 1.0).unwrap_err().to_string();
    assert!(error(&[&[0.0; 3], &[0.0; 3], &[0.0; 2]], 1.0).contains("row 2 has 2 heights, and row 0 has 3"));
    assert!(error(&[&[0.0; 3]], 1.0).contains("two rows"));
    assert!(error(&[&[0.0; 2], &[0.0; 2]], f32::NAN).contains("above 0"));
    assert!(error(&[&[0.0; 2], &[0.0, f32::NAN]], 1.0).contains("not finite"));
}
