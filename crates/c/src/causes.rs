//! The code and the cause of each of the SDK's errors.

use fogline_sdk::{Error, LevelError, NavMeshError, NoPath, Refused};

use crate::outcome::{CallError, FoglineResult, call_error};

/// Why a call was refused, a file was bad, or there was no path.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglineCause {
    /// Only the message says more.
    Other,
    /// A value is NaN or infinite.
    NotFinite,
    /// A value is too large or too small to simulate.
    OutOfRange,
    /// It has been removed, or never was there. So for the next two.
    UnknownObject,
    UnknownJoint,
    UnknownObstacle,
    /// A limit on how many there may be has been reached.
    TooMany,
    /// A level has no triangles, or no walkable ground.
    Empty,
    /// A level is too large or too intricate, or an input or a value is too large for one pass.
    TooLarge,
    /// The start of a path is not on walkable ground.
    BadStart,
    /// Its goal is not.
    BadGoal,
    /// The ground at either is too narrow for the radius.
    NoRoom,
    /// Nothing joins the two.
    Unreachable,
    /// The field has been removed, or never was there.
    UnknownField,
    /// So for a link.
    UnknownLink,
    /// An end of a link is not on walkable ground.
    LinkOffMesh,
    /// The start or the goal of a path is in an area that its costs forbid.
    Forbidden,
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Refused(refused) => return refused.into(),
            Error::UnknownGroup(_) | Error::UnknownWorld | Error::UnknownWatch | Error::WrongKind { .. } => {
                FoglineResult::BadHandle
            }
            Error::SavedGroup(_) => FoglineResult::BadFile,
            Error::Listen(_) | Error::Start(_) => FoglineResult::System,
            _ => FoglineResult::BadArgument,
        };
        call_error(code, error)
    }
}

impl From<Refused> for CallError {
    fn from(refused: Refused) -> Self {
        let cause = match refused {
            Refused::NotFinite(_) => FoglineCause::NotFinite,
            Refused::UnknownLink(_) => FoglineCause::UnknownLink,
            Refused::LinkOffMesh { .. } => FoglineCause::LinkOffMesh,
            Refused::BadCost { cost, .. } if !cost.is_finite() => FoglineCause::NotFinite,
            Refused::OutOfRange { .. } | Refused::BadCost { .. } => FoglineCause::OutOfRange,
            Refused::UnknownObject(_) => FoglineCause::UnknownObject,
            Refused::UnknownJoint(_) => FoglineCause::UnknownJoint,
            Refused::UnknownObstacle(_) => FoglineCause::UnknownObstacle,
            Refused::UnknownField(_) => FoglineCause::UnknownField,
            Refused::TooMany { .. } => FoglineCause::TooMany,
            _ => FoglineCause::Other,
        };
        Self { cause, ..call_error(FoglineResult::Refused, refused) }
    }
}

impl From<LevelError> for CallError {
    fn from(error: LevelError) -> Self {
        let cause = match error {
            LevelError::Empty => FoglineCause::Empty,
            LevelError::TooLarge => FoglineCause::TooLarge,
            _ => FoglineCause::Other,
        };
        Self { cause, ..call_error(FoglineResult::BadFile, error) }
    }
}

impl From<NavMeshError> for CallError {
    fn from(error: NavMeshError) -> Self {
        let cause = match error {
            NavMeshError::Setting(_) => return call_error(FoglineResult::BadArgument, error),
            NavMeshError::NoGround(_) => FoglineCause::Empty,
            NavMeshError::TooLarge { .. } | NavMeshError::TooIntricate => FoglineCause::TooLarge,
            _ => FoglineCause::Other,
        };
        Self { cause, ..call_error(FoglineResult::BadFile, error) }
    }
}

impl From<NoPath> for CallError {
    fn from(error: NoPath) -> Self {
        let cause = match error {
            NoPath::Refused(refused) => return refused.into(),
            NoPath::Start => FoglineCause::BadStart,
            NoPath::Goal => FoglineCause::BadGoal,
            NoPath::NoRoom => FoglineCause::NoRoom,
            NoPath::Forbidden => FoglineCause::Forbidden,
            NoPath::Unreachable => FoglineCause::Unreachable,
            _ => FoglineCause::Other,
        };
        Self { cause, ..call_error(FoglineResult::None, error) }
    }
}

#[cfg(feature = "components")]
impl From<fogline_sdk::ComponentError> for CallError {
    fn from(error: fogline_sdk::ComponentError) -> Self {
        use fogline_sdk::ComponentError::{Full, Module};
        match error {
            Module(_) => call_error(FoglineResult::BadFile, error),
            Full(_) => Self { cause: FoglineCause::TooLarge, ..call_error(FoglineResult::Refused, error) },
            _ => call_error(FoglineResult::Refused, error),
        }
    }
}
