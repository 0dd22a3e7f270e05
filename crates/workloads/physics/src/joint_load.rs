//! The force and the torque that a joint carries.
//!
//! Rapier's solver makes a joint's rows orthogonal, and stores the impulses along those. They are not
//! the force and torque at the anchor: a weight on a beam shows no torque at all. This repeats the
//! orthogonalisation to get back to physical quantities.

use glam::{Mat3, Vec3};
use rapier3d::{
    prelude::{GenericJoint, ImpulseJoint, JointAxesMask, PhysicsWorld},
    utils::AngularInertiaOps,
};

/// Keeps a joint out of Rapier's SIMD batches, which order the rows differently. A coupled limit does that, and one on a
/// locked axis does nothing else. With no locked axis, the order does not matter.
pub(crate) fn make_measurable(joint: &mut GenericJoint) {
    if let Some(locked) = joint.locked_axes.iter().next().filter(|_| joint.coupled_axes.is_empty()) {
        joint.limit_axes |= locked;
        joint.coupled_axes |= locked;
    }
}

/// What a unit impulse along one constraint does: a push, and a twist on each body.
#[derive(Clone, Copy)]
struct Row {
    push: Vec3,
    twists: [Vec3; 2],
}

/// The force and the torque at the anchor of a joint that has been [made measurable](make_measurable), in the last step.
pub(crate) fn load(world: &PhysicsWorld, joint: &ImpulseJoint) -> (f32, f32) {
    let bodies = [joint.body1(), joint.body2()].map(|handle| &world.bodies[handle]);
    if bodies.iter().all(|body| !body.is_dynamic() || body.is_sleeping()) {
        return (0.0, 0.0);
    }
    let data = &joint.data;
    let frames = [bodies[0].position() * data.local_frame1, bodies[1].position() * data.local_frame2];
    let basis = Mat3::from_quat(frames[0].rotation);
    let arms = bodies.map(|body| frames[1].translation - body.center_of_mass());
    let masses = bodies.map(|body| body.mass_properties());
    let inverse_mass = masses[0].effective_inv_mass + masses[1].effective_inv_mass;
    let dot = |a: &Row, b: &Row| {
        let turn = |at: usize| masses[at].effective_world_inv_inertia.transform_vector(a.twists[at]);
        a.push.dot(inverse_mass * b.push) + turn(0).dot(b.twists[0]) + turn(1).dot(b.twists[1])
    };

    let has = |axes: JointAxesMask, dof: usize| axes.bits() >> dof & 1 == 1;
    let row_of = |dof: usize, twist_scale: f32| {
        let axis = match dof {
            _ if has(data.locked_axes, dof) || !has(data.coupled_axes, dof) => basis.col(dof % 3),
            // A coupled row is along the line between the frames, or about the axis that the second has swung round.
            0..3 => (frames[1].translation - frames[0].translation).normalize_or_zero(),
            _ => basis.x_axis.cross(frames[1].rotation * Vec3::X).normalize_or_zero(),
        };
        if dof < 3 {
            Row { push: axis, twists: arms.map(|arm| arm.cross(axis)) }
        } else {
            Row { push: Vec3::ZERO, twists: [axis * twist_scale; 2] }
        }
    };
    let orthogonal = |mut row: Row, locked_rows: &[Row]| {
        for earlier in locked_rows.iter().filter(|earlier| dot(earlier, earlier) > 0.0) {
            let share = dot(&row, earlier) / dot(earlier, earlier);
            row.push -= earlier.push * share;
            row.twists = [0, 1].map(|at| row.twists[at] - earlier.twists[at] * share);
        }
        row
    };

    let mut force = Vec3::ZERO;
    let mut twist = Vec3::ZERO;
    let mut add = |row: Row, impulse: f32| {
        force += row.push * impulse;
        twist += row.twists[1] * impulse;
    };
    let mut locked_rows = Vec::with_capacity(6);
    for dof in [3, 4, 5, 0, 1, 2].into_iter().filter(|dof| has(data.locked_axes, *dof)) {
        // A locked turn is a constraint on a quaternion, which turns at half the speed.
        let row = orthogonal(row_of(dof, 0.5), &locked_rows);
        add(row, joint.impulses[dof]);
        locked_rows.push(row);
    }
    for dof in (0..6).filter(|dof| !has(data.locked_axes, *dof)) {
        if has(data.limit_axes, dof) {
            add(orthogonal(row_of(dof, 1.0), &locked_rows), data.limits[dof].impulse);
        }
        if has(data.motor_axes, dof) {
            add(row_of(dof, 1.0), data.motors[dof].impulse);
        }
    }
    // The impulses are those of the last substep.
    let settings = &world.integration_parameters;
    let extra_substeps =
        bodies[0].additional_solver_iterations().max(bodies[1].additional_solver_iterations());
    let per_second = (settings.num_solver_iterations + extra_substeps) as f32 / settings.dt;
    (force.length() * per_second, (twist - arms[1].cross(force)).length() * per_second)
}
