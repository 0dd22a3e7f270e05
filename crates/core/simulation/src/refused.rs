//! Why a command or a query was refused.

use std::ops::RangeInclusive;

use fogline_protocol::{FieldId, JointId, LinkId, Malformed, ObjectId, ObstacleId, Pose};
use glam::Vec3;

/// The furthest that anything may be from the origin, in metres. An `f32` has steps of 6 cm there.
pub const MAX_METRES: f32 = 1e6;
/// The longest that a move may be given.
pub const MAX_MOVE_SECONDS: f32 = 3_600.0;

/// The costs that an area or a link may have.
pub const COSTS: RangeInclusive<f32> = 0.001..=1e6;

/// Why a command or a query was refused. The group is as it was.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Refused {
    /// The named value is NaN or infinite.
    #[error("{0} is not a finite number")]
    NotFinite(&'static str),
    /// A value is finite, but too large or too small to simulate.
    #[error("{what} is {value}, and must be from {} to {}", range.start(), range.end())]
    OutOfRange {
        /// Which value.
        what: &'static str,
        /// What was given.
        value: f32,
        /// What is allowed.
        range: RangeInclusive<f32>,
    },
    /// The object was removed, or never was in this group.
    #[error("unknown object {0}: it has been removed, or was never in this group")]
    UnknownObject(ObjectId),
    /// The joint was never in this group.
    #[error("unknown joint {0}: it was never in this group")]
    UnknownJoint(JointId),
    /// The field was removed, or never was in this group.
    #[error("unknown field {0}: it has been removed, or was never in this group")]
    UnknownField(FieldId),
    /// The obstacle was removed, or never was in this group.
    #[error("unknown obstacle {0}: it has been removed, or was never in this group")]
    UnknownObstacle(ObstacleId),
    /// The link was removed, or never was in this group.
    #[error("unknown link {0}: it has been removed, or was never in this group")]
    UnknownLink(LinkId),
    /// An end of a link is off the navigation mesh.
    #[error("the {end} of the link from {from} to {to} is not on walkable ground")]
    LinkOffMesh {
        /// Which of the two is off the mesh: "start" or "end".
        end: &'static str,
        /// The link's start.
        from: Vec3,
        /// The link's end.
        to: Vec3,
    },
    /// A cost is not positive and finite, or is too large or too small to add up.
    #[error("the cost of {of} is {cost}, and must be from {} to {}", COSTS.start(), COSTS.end())]
    BadCost {
        /// The area or the link that has the cost.
        of: String,
        /// What was given.
        cost: f32,
    },
    /// A documented limit has been reached.
    #[error("too many {what}: the limit is {limit}")]
    TooMany {
        /// What there is too much of.
        what: &'static str,
        /// The most that is allowed.
        limit: usize,
    },
    /// The parts of the request do not go together.
    #[error("{0}")]
    Invalid(&'static str),
}

impl From<Refused> for Malformed {
    fn from(refused: Refused) -> Self {
        Self(refused.to_string())
    }
}

pub fn number(what: &'static str, value: f32, range: RangeInclusive<f32>) -> Result<(), Refused> {
    if !value.is_finite() {
        return Err(Refused::NotFinite(what));
    }
    if range.contains(&value) { Ok(()) } else { Err(Refused::OutOfRange { what, value, range }) }
}

pub fn vector(what: &'static str, value: Vec3, limit: f32) -> Result<(), Refused> {
    value.to_array().into_iter().try_for_each(|part| number(what, part, -limit..=limit))
}

pub fn pose(pose: &Pose) -> Result<(), Refused> {
    vector("a position", pose.position, MAX_METRES)?;
    vector("a rotation", pose.rotation.xyz(), f32::MAX)?;
    number("the length of a rotation's quaternion", pose.rotation.length(), 0.99..=1.01)
}

pub fn cost(of: impl FnOnce() -> String, cost: f32) -> Result<(), Refused> {
    if COSTS.contains(&cost) { Ok(()) } else { Err(Refused::BadCost { of: of(), cost }) }
}

pub fn count(what: &'static str, count: usize, limit: usize) -> Result<(), Refused> {
    if count <= limit { Ok(()) } else { Err(Refused::TooMany { what, limit }) }
}

pub fn require(holds: bool, otherwise: &'static str) -> Result<(), Refused> {
    if holds { Ok(()) } else { Err(Refused::Invalid(otherwise)) }
}
