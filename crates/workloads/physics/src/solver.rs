//! The settings of a group's solver.

use fogline_simulation::{Refused, refused::number};
use rapier3d::dynamics::IntegrationParameters;

/// How a group's contacts and joints are solved. Start from `Solver::default()`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Solver {
    /// The parts that a step is solved in, from 1 to 64, and 4 by default. More make stacks and chains stiffer.
    pub substeps: u32,
    /// The passes over every contact and joint in each substep, from 1 (the default) to 16.
    pub iterations: u32,
    /// The stiffness of a contact between two moving bodies, as a natural frequency from 1 to 1,000 Hz. 30 by default.
    pub contact_hz: f32,
    /// How deep a contact may be before it is pushed apart, from 0 to 0.1 m. 5 mm by default.
    pub allowed_penetration: f32,
    /// How far apart two bodies are when their contact is found, from 1 mm to 0.1 m. 2 cm by default.
    pub contact_distance: f32,
}

impl Default for Solver {
    fn default() -> Self {
        Self {
            substeps: 4,
            iterations: 1,
            contact_hz: 30.0,
            allowed_penetration: 0.005,
            contact_distance: 0.02,
        }
    }
}

impl Solver {
    fogline_protocol::setters! {
        substeps: u32, iterations: u32, contact_hz: f32, allowed_penetration: f32, contact_distance: f32,
    }

    pub(crate) fn check(&self) -> Result<(), Refused> {
        number("the solver's number of substeps", self.substeps as f32, 1.0..=64.0)?;
        number("the solver's number of iterations", self.iterations as f32, 1.0..=16.0)?;
        number("a contact's frequency", self.contact_hz, 1.0..=1_000.0)?;
        number("the allowed penetration", self.allowed_penetration, 0.0..=0.1)?;
        number("the contact distance", self.contact_distance, 1e-3..=0.1)
    }

    pub(crate) fn apply_to(&self, parameters: &mut IntegrationParameters) {
        let defaults = IntegrationParameters::default();
        let stiffer = self.contact_hz / defaults.contact_softness.natural_frequency;
        parameters.num_solver_iterations = self.substeps as usize;
        parameters.num_internal_pgs_iterations = self.iterations as usize;
        parameters.contact_softness.natural_frequency = self.contact_hz;
        parameters.static_contact_softness.natural_frequency =
            stiffer * defaults.static_contact_softness.natural_frequency;
        parameters.normalized_allowed_linear_error = self.allowed_penetration;
        parameters.normalized_prediction_distance = self.contact_distance;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_are_rapiers() {
        let mut parameters = IntegrationParameters::default();
        Solver::default().apply_to(&mut parameters);
        assert_eq!(format!("{parameters:?}"), format!("{:?}", IntegrationParameters::default()));
    }
}
