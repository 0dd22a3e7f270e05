//! Describes the bodies, colliders and joints of the game's Rapier in the SDK's terms.

mod bodies;
mod joints;
mod shapes;

use bevy_rapier3d::rapier::dynamics::IntegrationParameters;
pub(crate) use bodies::{GHOST_SOLVER_GROUPS, Parts, Structure, fixed_scenery};
use fogline_sdk::{Refused, Solver};
pub(crate) use joints::joint;
pub(crate) use shapes::Shapes;

/// Why a body or a Rapier context always runs in the game.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum LocalReason {
    /// It has [`KeepLocal`](crate::KeepLocal).
    #[error("it has KeepLocal")]
    Kept,
    /// It has [`Controlled`](crate::Controlled), or is a character controller.
    #[error("it is marked as controlled, or is a character controller")]
    Controlled,
    /// The game has lately moved or pushed it in every frame.
    #[error("the game steers it in every frame")]
    Steered,
    /// One of its colliders has `ActiveHooks`.
    #[error("it has a contact hook, which is the game's own code")]
    Hook,
    /// It has a `MultibodyJoint`.
    #[error("it is a link of a multibody")]
    Multibody,
    /// It uses a part of Rapier that a worker lacks.
    #[error("it has {0}, which a worker lacks")]
    Unsupported(&'static str),
    /// One of its values is past a limit of the SDK.
    #[error("{0}")]
    Refused(String),
}

impl From<Refused> for LocalReason {
    fn from(refused: Refused) -> Self {
        Self::Refused(refused.to_string())
    }
}

fn require(is_supported: bool, what: &'static str) -> Result<(), LocalReason> {
    if is_supported { Ok(()) } else { Err(LocalReason::Unsupported(what)) }
}

/// The solver of a context that divides each of its steps into `substeps`.
pub(crate) fn solver(parameters: &IntegrationParameters, substeps: usize) -> Result<Solver, LocalReason> {
    require(parameters.length_unit == 1.0, "a length unit other than the metre")?;
    Ok(Solver::default()
        .substeps((parameters.num_solver_iterations * substeps) as u32)
        .iterations(parameters.num_internal_pgs_iterations as u32)
        .contact_hz(parameters.contact_softness.natural_frequency)
        .allowed_penetration(parameters.normalized_allowed_linear_error)
        .contact_distance(parameters.normalized_prediction_distance))
}
