//! The code and the cause of each of the SDK's errors.

use fogline_sdk::{Error, LevelError, NavMeshError, NoPath, Refused};

use crate::outcome::{Fault, FoglineResult, fault};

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
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Refused(refused) => return refused.into(),
            Error::UnknownGroup(_) | Error::UnknownWorld | Error::UnknownWatch | Error::WrongKind { .. } => {
                FoglineResult::BadHandle
            }
            Error::Listen(_) | Error::Start(_) => FoglineResult::System,
            _ => FoglineResult::BadArgument,
        };
        fault(code, error)
    }
}

impl From<Refused> for Fault {
    fn from(refused: Refused) -> Self {
        let cause = match refused {
            Refused::NotFinite(_) => FoglineCause::NotFinite,
            Refused::OutOfRange { .. } => FoglineCause::OutOfRange,
            Refused::UnknownObject(_) => FoglineCause::UnknownObject,
            Refused::UnknownJoint(_) => FoglineCause::UnknownJoint,
            Refused::UnknownObstacle(_) => FoglineCause::UnknownObstacle,
            Refused::TooMany { .. } => FoglineCause::TooMany,
            _ => FoglineCause::Other,
        };
        Self { cause, ..fault(FoglineResult::Refused, refused) }
    }
}

impl From<LevelError> for Fault {
    fn from(error: LevelError) -> Self {
        let cause = match error {
            LevelError::Empty => FoglineCause::Empty,
            LevelError::TooLarge => FoglineCause::TooLarge,
            _ => FoglineCause::Other,
        };
        Self { cause, ..fault(FoglineResult::BadFile, error) }
    }
}

impl From<NavMeshError> for Fault {
    fn from(error: NavMeshError) -> Self {
        let cause = match error {
            NavMeshError::Setting(_) => return fault(FoglineResult::BadArgument, error),
            NavMeshError::NoGround(_) => FoglineCause::Empty,
            NavMeshError::TooLarge { .. } | NavMeshError::TooIntricate => FoglineCause::TooLarge,
            _ => FoglineCause::Other,
        };
        Self { cause, ..fault(FoglineResult::BadFile, error) }
    }
}

impl From<NoPath> for Fault {
    fn from(error: NoPath) -> Self {
        let cause = match error {
            NoPath::Refused(refused) => return refused.into(),
            NoPath::Start => FoglineCause::BadStart,
            NoPath::Goal => FoglineCause::BadGoal,
            NoPath::NoRoom => FoglineCause::NoRoom,
            NoPath::Unreachable => FoglineCause::Unreachable,
            _ => FoglineCause::Other,
        };
        Self { cause, ..fault(FoglineResult::None, error) }
    }
}

#[cfg(feature = "components")]
impl From<fogline_sdk::ComponentError> for Fault {
    fn from(error: fogline_sdk::ComponentError) -> Self {
        use fogline_sdk::ComponentError::{Full, Module};
        match error {
            Module(_) => fault(FoglineResult::BadFile, error),
            Full(_) => Self { cause: FoglineCause::TooLarge, ..fault(FoglineResult::Refused, error) },
            _ => fault(FoglineResult::Refused, error),
        }
    }
}
