//! Each feature beside the same scene in plain Rapier. Fogline's scene also passes through a checkpoint halfway.

use fogline_physics::{
    Axes, Axis, Body, Collider, Combine, Command, Inertia, Joint, Level, Motor, Shape, Solver,
};
use fogline_protocol::{ObjectId, Pose};
use fogline_simulation::{Description, Simulation};
use glam::{Quat, Vec3};
use rapier3d::{
    parry::utils::Array2,
    prelude::{
        CoefficientCombineRule, ColliderBuilder, GenericJoint, GenericJointBuilder, JointAxesMask, JointAxis,
        MassProperties, MotorModel, PhysicsWorld, PrismaticJointBuilder, RevoluteJointBuilder,
        RigidBodyBuilder, RigidBodyHandle, RopeJointBuilder, SpringJointBuilder,
    },
};

use crate::rig::{PhysicsRig, assert_near, cube, cube_mesh};

type Pair = (ObjectId, RigidBodyHandle);

struct Twins {
    rig: PhysicsRig,
    rapier: PhysicsWorld,
    pairs: Vec<Pair>,
}

fn unit_cube() -> ColliderBuilder {
    ColliderBuilder::cuboid(0.5, 0.5, 0.5).mass(1.0)
}

impl Twins {
    fn empty() -> Self {
        Self { rig: PhysicsRig::empty(), rapier: PhysicsWorld::default(), pairs: Vec::new() }
    }

    fn with_ground() -> Self {
        let mut twins = Self::empty();
        let ground = Body::fixed(Shape::cuboid([200.0, 2.0, 200.0])).at([0.0, -1.0, 0.0]);
        twins.add(ground, RigidBodyBuilder::fixed(), [ColliderBuilder::cuboid(100.0, 1.0, 100.0)]);
        twins
    }

    /// Rapier's body takes only its motion from Fogline's.
    fn add<const N: usize>(
        &mut self,
        body: Body,
        twin: RigidBodyBuilder,
        colliders: [ColliderBuilder; N],
    ) -> Pair {
        let motion = body.motion;
        let twin = twin.pose(rapier3d::math::Pose::from_parts(motion.pose.position, motion.pose.rotation));
        let handle =
            self.rapier.insert_body(twin.linvel(motion.linear_velocity).angvel(motion.angular_velocity));
        for collider in colliders {
            self.rapier.insert_collider(collider, Some(handle));
        }
        self.pairs.push((self.rig.spawn(body), handle));
        self.pairs[self.pairs.len() - 1]
    }

    /// Hangs a cube, which has been given a shove, from a fixed one at the origin.
    fn hanging(
        at: [f32; 3],
        joint: impl Fn(ObjectId, ObjectId) -> Joint,
        twin: impl Into<GenericJoint>,
    ) -> Self {
        let mut twins = Self::empty();
        let post = twins.add(Body::fixed(Shape::cube(1.0)), RigidBodyBuilder::fixed(), [unit_cube()]);
        let load = cube(at).velocity([0.5, 0.0, 1.0], [0.0; 3]);
        let load = twins.add(load, RigidBodyBuilder::dynamic(), [unit_cube()]);
        twins.rig.join(0, joint(post.0, load.0));
        twins.rapier.insert_impulse_joint(post.1, load.1, twin);
        twins
    }

    /// Returns the last body's position.
    #[track_caller]
    fn agree(mut self, steps: usize) -> Vec3 {
        assert_eq!(self.rig.simulation.description().revision(), 1);
        for step in 0..steps {
            if step == steps / 2 {
                self.rig = self.rig.copy();
            }
            self.rig.step(1);
            self.rapier.step();
            for (id, handle) in &self.pairs {
                let (ours, theirs) = (self.rig.motion(*id).pose, self.rapier.bodies[*handle].position());
                let apart = ours
                    .position
                    .distance(theirs.translation)
                    .max(ours.rotation.angle_between(theirs.rotation));
                assert!(apart < 0.06, "step {step}: {ours:?} against {theirs:?}");
            }
        }
        self.rig.at(self.pairs[self.pairs.len() - 1].0)
    }
}

#[test]
fn cylinders_cones_and_rounded_shapes_land_and_slide() {
    let corners =
        [[-0.5, -0.2, -0.5], [0.5, -0.2, -0.5], [0.5, -0.2, 0.5], [-0.5, -0.2, 0.5], [0.0, 0.5, 0.0]]
            .map(Vec3::from);
    for (shape, twin, height) in [
        (Shape::cylinder(0.3, 0.6), ColliderBuilder::cylinder(0.3, 0.6), 0.3),
        (Shape::cone(0.4, 0.6), ColliderBuilder::cone(0.4, 0.6), 0.4),
        (Shape::cube(1.0).rounded(0.1), ColliderBuilder::round_cuboid(0.5, 0.5, 0.5, 0.1), 0.6),
        (Shape::cylinder(0.3, 0.6).rounded(0.1), ColliderBuilder::round_cylinder(0.3, 0.6, 0.1), 0.4),
        (Shape::cone(0.4, 0.6).rounded(0.1), ColliderBuilder::round_cone(0.4, 0.6, 0.1), 0.5),
        (Shape::hull(corners).rounded(0.1), ColliderBuilder::round_convex_hull(&corners, 0.1).unwrap(), 0.3),
    ] {
        let mut twins = Twins::with_ground();
        let body = Body::dynamic(shape).at([0.0, 1.0, 0.0]).velocity([2.0, 0.0, 0.0], [0.0; 3]);
        twins.add(body, RigidBodyBuilder::dynamic(), [twin.mass(1.0)]);
        assert_near(twins.agree(120).y, height, 0.02);
    }
}

#[test]
fn a_barrel_rolls_as_far_as_it_should() {
    for speed in [1.0, 5.0, 20.0] {
        let mut rig = PhysicsRig::with_ground();
        let lying = Pose::new([-60.0, 0.3, 0.0], Quat::from_rotation_x(std::f32::consts::FRAC_PI_2));
        let barrel = Body::dynamic(Shape::cylinder(0.45, 0.3)).at(lying);
        let barrel = rig.spawn(barrel.velocity([speed, 0.0, 0.0], [0.0, 0.0, -speed / 0.3]));
        rig.step(150);
        let mut rig = rig.copy();
        rig.step(150);
        assert_near((rig.at(barrel).x + 60.0) / (5.0 * speed), 1.0, 0.1);
    }
}

#[test]
fn a_ball_rolls_down_a_heightfield() {
    let height = |row: usize, column: usize| 0.3 * column as f32 + 0.02 * (row * row) as f32;
    let rows: Vec<Vec<_>> = (0..7).map(|row| (0..9).map(|column| height(row, column)).collect()).collect();
    let by_column = (0..9).flat_map(|column| (0..7).map(move |row| height(row, column))).collect();
    let twin = ColliderBuilder::heightfield(Array2::new(7, 9, by_column), Vec3::new(16.0, 1.0, 12.0));
    let mut twins = Twins::empty();
    twins.add(
        Body::fixed(Level::from_heights(&rows, 16.0, 12.0).unwrap()),
        RigidBodyBuilder::fixed(),
        [twin],
    );
    let ball = Body::dynamic(Shape::sphere(0.5)).density(1.0).at([5.0, 3.0, 3.0]);
    twins.add(ball, RigidBodyBuilder::dynamic(), [ColliderBuilder::ball(0.5)]);
    assert!(twins.agree(120).x < 3.5);
}

#[test]
fn a_dynamic_mesh_has_the_mass_of_its_inside_and_lands() {
    let (vertices, triangles) = rapier3d::prelude::Cuboid::new(Vec3::splat(0.5)).to_trimesh();
    let body = Body::dynamic(cube_mesh()).density(300.0).at([0.0, 1.0, 0.0]);
    assert_near(body.mass_properties().unwrap().inertia.moments.x, 50.0, 0.01);
    let mut twins = Twins::with_ground();
    twins.add(
        body,
        RigidBodyBuilder::dynamic(),
        [ColliderBuilder::trimesh(vertices, triangles).unwrap().density(300.0)],
    );
    assert_near(twins.agree(90).y, 0.5, 0.02);
}

#[test]
fn a_fast_mesh_passes_through_no_level_whether_it_is_closed_or_a_sheet() {
    for mesh in [cube_mesh(), crate::rig::tiled_level(-1..1, |_| [true, false])] {
        let mut rig = PhysicsRig::empty();
        rig.spawn(Body::fixed(crate::rig::tiled_level(-9..9, |_| [true, false])));
        let body = rig.spawn(Body::dynamic(mesh).at([0.1, 5.0, 0.2]).velocity([0.0, -80.0, 0.0], [0.0; 3]));
        rig.step(120);
        assert!(rig.at(body).y > -0.05, "{}", rig.at(body));
    }
}

#[test]
fn each_collider_has_its_own_density_and_material() {
    let mut twins = Twins::with_ground();
    let head = Collider::new(Shape::sphere(0.5)).offset([1.5, 0.0, 0.0]).density(9.0).restitution(0.6);
    let body = cube([0.0, 1.0, 0.0])
        .friction(0.0)
        .friction_combine(Combine::Min)
        .velocity([0.0, 0.0, 1.0], [0.0; 3]);
    let colliders = [
        unit_cube().friction(0.0).friction_combine_rule(CoefficientCombineRule::Min),
        ColliderBuilder::ball(0.5)
            .translation(Vec3::X * 1.5)
            .density(9.0)
            .restitution(0.6)
            .restitution_combine_rule(CoefficientCombineRule::Max),
    ];
    twins.add(body.collider(head.restitution_combine(Combine::Max)), RigidBodyBuilder::dynamic(), colliders);
    twins.agree(80);
}

#[test]
fn a_given_centre_and_inertia_decide_how_a_force_a_torque_and_a_spin_turn_a_body() {
    let mut twins = Twins::empty();
    let (centre, moments, axes) =
        (Vec3::new(0.3, -0.2, 0.0), Vec3::new(1.0, 2.0, 3.0), Quat::from_rotation_y(0.5));
    let body = cube([0.0; 3])
        .mass(4.0)
        .centre_of_mass(centre)
        .inertia(Inertia::new(moments, axes))
        .gravity_scale(0.25);
    let mass = MassProperties::with_principal_inertia_frame(centre, 4.0, moments, axes);
    let twin = RigidBodyBuilder::dynamic().additional_mass_properties(mass).gravity_scale(0.25);
    let (id, handle) = twins.add(body, twin, [unit_cube().density(0.0)]);
    let (force, torque, impulse) = (Vec3::X * 8.0, Vec3::Z * 2.0, Vec3::Y);
    twins.rig.run(Command::SetForce { id, force, torque });
    twins.rig.run(Command::AngularImpulse { id, impulse });
    let twin = &mut twins.rapier.bodies[handle];
    twin.recompute_mass_properties_from_colliders(&twins.rapier.colliders);
    twin.add_force(force, true);
    twin.add_torque(torque, true);
    twin.apply_torque_impulse(impulse, true);
    assert!(twins.agree(120).x > 3.0);
}

#[test]
fn locked_axes_keep_a_tilted_body_from_toppling_and_from_sliding() {
    let mut twins = Twins::with_ground();
    let body = cube([0.0; 3])
        .at(Pose::new([0.0, 1.0, 0.0], Quat::from_rotation_z(0.5)))
        .locked(Axes::ANGULAR | Axis::X);
    let twin = RigidBodyBuilder::dynamic().lock_rotations().enabled_translations(false, true, true);
    twins.add(body, twin, [unit_cube()]);
    assert_near(twins.agree(120).y, 0.68, 0.02);
}

#[test]
fn a_body_that_cannot_sleep_stays_awake() {
    let mut rig = PhysicsRig::with_ground();
    let restless = rig.spawn(cube([0.0, 0.5, 0.0]).can_sleep(false).asleep(true));
    rig.spawn(cube([5.0, 0.5, 0.0]));
    rig.step(100);
    let mut rig = rig.copy();
    rig.step(100);
    assert_eq!(rig.awake().collect::<Vec<_>>(), [restless]);
}

#[test]
fn a_kinematic_body_keeps_its_velocity_and_carries_its_load() {
    let mut twins = Twins::empty();
    let (linear, angular) = (Vec3::new(0.5, 0.3, 0.0), Vec3::Y * 0.4);
    let deck = Body::kinematic(Shape::cuboid([8.0, 1.0, 8.0])).velocity(linear, angular).linear_damping(1.0);
    let (id, _) = twins.add(
        deck,
        RigidBodyBuilder::kinematic_velocity_based(),
        [ColliderBuilder::cuboid(4.0, 0.5, 4.0)],
    );
    twins.rig.run(Command::SetVelocity { id, linear, angular });
    twins.add(cube([2.0, 1.0, 0.0]), RigidBodyBuilder::dynamic(), [unit_cube()]);
    assert_near(twins.agree(180).y, 1.9, 0.03);
}

#[test]
fn solver_settings_decide_how_far_a_heavy_box_sinks_into_a_light_one() {
    let height = |solver: Solver, extra_substeps: u32| {
        let mut twins = Twins::with_ground();
        twins.rig.run(Command::SetSolver { solver });
        let settings = &mut twins.rapier.integration_parameters;
        settings.num_solver_iterations = solver.substeps as usize;
        settings.num_internal_pgs_iterations = solver.iterations as usize;
        settings.contact_softness.natural_frequency = solver.contact_hz;
        settings.static_contact_softness.natural_frequency = 2.0 * solver.contact_hz;
        twins.add(cube([0.0, 0.5, 0.0]), RigidBodyBuilder::dynamic(), [unit_cube()]);
        let twin = RigidBodyBuilder::dynamic().additional_solver_iterations(extra_substeps as usize);
        twins.add(
            cube([0.0, 1.5, 0.0]).mass(200.0).extra_substeps(extra_substeps),
            twin,
            [unit_cube().mass(200.0)],
        );
        twins.agree(120).y
    };
    let stiff = Solver::default().iterations(4).contact_hz(120.0);
    assert!(height(Solver::default(), 0) < 1.46);
    assert!(height(stiff.substeps(16), 0) > 1.48 && height(stiff, 12) > 1.48);
}

#[test]
fn a_slider_stops_at_its_limit() {
    let axis = Vec3::new(0.6, -0.8, 0.0);
    let joint = |a, b| Joint::slider(a, Vec3::ZERO, b, Vec3::ZERO, axis).limit(Axis::X, -1.0, 2.0);
    let twin = PrismaticJointBuilder::new(axis).limits([-1.0, 2.0]).contacts_enabled(false);
    assert_near(Twins::hanging([0.0; 3], joint, twin).agree(90).length(), 2.0, 0.02);
}

#[test]
fn a_rope_and_a_spring_hold_their_loads() {
    let rope = |a, b| Joint::rope(a, Vec3::ZERO, b, Vec3::ZERO, 3.0);
    assert_near(
        Twins::hanging([0.0, -2.0, 0.0], rope, RopeJointBuilder::new(3.0)).agree(90).length(),
        3.0,
        0.02,
    );
    let spring = |a, b| Joint::spring(a, Vec3::ZERO, b, Vec3::ZERO, Motor::spring(2.0, 20.0, 6.0));
    let twin = SpringJointBuilder::new(2.0, 20.0, 6.0);
    assert_near(Twins::hanging([0.0, -2.0, 0.0], spring, twin).agree(180).length(), 2.5, 0.08);
}

#[test]
fn a_hinges_motor_lifts_an_arm_to_its_limit() {
    let arm = Vec3::NEG_X * 2.0;
    let joint = |a, b| {
        Joint::hinge(a, Vec3::ZERO, b, arm, Vec3::Z)
            .limit(Axis::AngularX, -0.2, 1.0)
            .motor(Axis::AngularX, Motor::velocity(1.0, 60.0))
    };
    let twin = RevoluteJointBuilder::new(Vec3::Z)
        .local_anchor2(arm)
        .limits([-0.2, 1.0])
        .motor_velocity(1.0, 1e5)
        .motor_max_force(60.0);
    assert_near(Twins::hanging([2.0, 0.0, 0.0], joint, twin).agree(100).y, 2.0 * 1.0_f32.sin(), 0.05);
}

#[test]
fn a_generic_joint_has_a_wheels_suspension_and_drive() {
    let joint = |a, b| {
        Joint::generic(a, Vec3::NEG_Y * 2.0, b, Vec3::ZERO, Axes::ALL.without(Axis::Y | Axis::AngularX))
            .limit(Axis::Y, -0.5, 0.5)
            .motor(Axis::Y, Motor::spring(0.0, 49.0, 9.0))
            .motor(Axis::AngularX, Motor::spring(0.0, 0.0, 0.2).target_velocity(3.0))
    };
    let twin = GenericJointBuilder::new(JointAxesMask::all() - JointAxesMask::LIN_Y - JointAxesMask::ANG_X)
        .local_anchor1(Vec3::NEG_Y * 2.0)
        .limits(JointAxis::LinY, [-0.5, 0.5])
        .motor_position(JointAxis::LinY, 0.0, 49.0, 9.0)
        .motor_model(JointAxis::LinY, MotorModel::ForceBased)
        .motor_velocity(JointAxis::AngX, 3.0, 0.2)
        .motor_model(JointAxis::AngX, MotorModel::ForceBased);
    assert_near(Twins::hanging([0.0, -2.0, 0.0], joint, twin).agree(120).y, -2.2, 0.02);
}

#[test]
fn a_shoulder_swings_no_wider_than_its_cone() {
    let arm = Vec3::NEG_X * 2.0;
    let joint = |a, b| Joint::ball(a, Vec3::ZERO, b, arm).max_swing(0.5);
    let twin = GenericJointBuilder::new(JointAxesMask::LIN_AXES)
        .local_anchor2(arm)
        .coupled_axes(JointAxesMask::ANG_Y | JointAxesMask::ANG_Z)
        .limits(JointAxis::AngY, [0.0, 0.5]);
    assert_near(Twins::hanging([2.0, 0.0, 0.0], joint, twin).agree(60).angle_between(Vec3::X), 0.5, 0.03);
}

#[test]
fn joined_bodies_collide_if_the_joint_says_so() {
    let joint = |a, b| Joint::slider(a, Vec3::ZERO, b, Vec3::ZERO, Vec3::Y).bodies_collide(true);
    assert_near(
        Twins::hanging([0.0, 2.0, 0.0], joint, PrismaticJointBuilder::new(Vec3::Y)).agree(90).y,
        1.0,
        0.02,
    );
}
