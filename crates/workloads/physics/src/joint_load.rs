//! The force and the torque that a joint carries.
//!
//! Rapier's solver makes a joint's rows orthogonal, and stores the impulses along those. They are not
//! the force and torque at the anchor: a weight on a beam shows no torque at all. This repeats the
//! orthogonalisation to get back to physical quantities.

use glam::{Mat3, Vec3};
use rapier3d::{
    prelude::{GenericJointBuilder, ImpulseJoint, JointAxesMask, JointAxis, PhysicsWorld},
    utils::AngularInertiaOps,
};

/// Keeps a joint out of Rapier's SIMD batches, which order the rows differently. A coupled limit does
/// that, and one on a locked axis does nothing else.
pub(crate) fn measurable(joint: GenericJointBuilder) -> GenericJointBuilder {
    joint.limits(JointAxis::LinX, [0.0, 0.0]).coupled_axes(JointAxesMask::LIN_X)
}

/// What a unit impulse along one constraint does: a push, and a twist on each body.
#[derive(Clone, Copy)]
struct Row {
    push: Vec3,
    twists: [Vec3; 2],
}

/// The force and the torque at the anchor of a [`measurable`] joint, in the last step.
pub(crate) fn load(world: &PhysicsWorld, joint: &ImpulseJoint) -> (f32, f32) {
    let bodies = [joint.body1(), joint.body2()].map(|handle| &world.bodies[handle]);
    if bodies.iter().all(|body| !body.is_dynamic() || body.is_sleeping()) {
        return (0.0, 0.0);
    }
    let anchor = bodies[0].position() * joint.data.local_frame1;
    let basis = Mat3::from_quat(anchor.rotation);
    let arms = bodies.map(|body| anchor.translation - body.center_of_mass());
    let masses = bodies.map(|body| body.mass_properties());
    let inverse_mass = masses[0].effective_inv_mass + masses[1].effective_inv_mass;
    let dot = |a: &Row, b: &Row| {
        let turn = |at: usize| masses[at].effective_world_inv_inertia.transform_vector(a.twists[at]);
        a.push.dot(inverse_mass * b.push) + turn(0).dot(b.twists[0]) + turn(1).dot(b.twists[1])
    };

    let mut rows = Vec::<Row>::with_capacity(6);
    let mut force = Vec3::ZERO;
    let mut twist = Vec3::ZERO;
    let locked = [3, 4, 5, 0, 1, 2].into_iter().filter(|dof| joint.data.locked_axes.bits() >> dof & 1 == 1);
    for dof in locked {
        let axis = basis.col(dof % 3);
        let mut row = if dof < 3 {
            Row { push: axis, twists: arms.map(|arm| arm.cross(axis)) }
        } else {
            // The constraint is on a quaternion, which turns at half the speed.
            Row { push: Vec3::ZERO, twists: [axis / 2.0; 2] }
        };
        for earlier in rows.iter().filter(|earlier| dot(earlier, earlier) > 0.0) {
            let share = dot(&row, earlier) / dot(earlier, earlier);
            row.push -= earlier.push * share;
            row.twists = [0, 1].map(|at| row.twists[at] - earlier.twists[at] * share);
        }
        force += row.push * joint.impulses[dof];
        twist += row.twists[1] * joint.impulses[dof];
        rows.push(row);
    }
    // The impulses are those of the last substep.
    let settings = &world.integration_parameters;
    let per_second = settings.num_solver_iterations as f32 / settings.dt;
    (force.length() * per_second, (twist - arms[1].cross(force)).length() * per_second)
}
