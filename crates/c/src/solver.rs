//! The settings of a physics group's solver.

use fogline_sdk::Solver;

use crate::{
    handles::FoglineHandle,
    memory::{Out, read, versioned},
    outcome::FoglineResult,
    physics::with,
};

/// How a group's contacts and joints are solved. Start from `fogline_physics_solver`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineSolver {
    size: u32,
    /// The parts that a step is solved in, from 1 to 64. More make stacks and chains stiffer.
    substeps: u32,
    /// The passes over every contact and joint in each substep, from 1 to 16.
    iterations: u32,
    /// The stiffness of a contact between two moving bodies, as a natural frequency.
    contact_hz: f32,
    /// How deep a contact may be before it is pushed apart, in metres.
    allowed_penetration: f32,
    /// How far apart two bodies are when their contact is found, in metres.
    contact_distance: f32,
}

versioned!(FoglineSolver, first_ended_with: contact_distance);

/// The settings that a group's solver has now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_solver(
    group: FoglineHandle,
    solver: *mut FoglineSolver,
) -> FoglineResult {
    with(group, |physics| {
        let Solver { substeps, iterations, contact_hz, allowed_penetration, contact_distance, .. } =
            physics.solver();
        let settings = FoglineSolver {
            size: 0,
            substeps,
            iterations,
            contact_hz,
            allowed_penetration,
            contact_distance,
        };
        unsafe { Out::versioned("solver", solver) }?.set(settings)
    })
}

/// Sets how a group's contacts and joints are solved.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_set_solver(
    group: FoglineHandle,
    solver: *const FoglineSolver,
) -> FoglineResult {
    with(group, |physics| {
        let given = unsafe { read("solver", solver) }?;
        let solver = Solver::default()
            .substeps(given.substeps)
            .iterations(given.iterations)
            .contact_hz(given.contact_hz)
            .allowed_penetration(given.allowed_penetration)
            .contact_distance(given.contact_distance);
        Ok(physics.set_solver(solver)?)
    })
}
