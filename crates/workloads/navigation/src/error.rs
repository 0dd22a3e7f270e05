//! Why a level gave no navigation mesh.

use fogline_simulation::{GridError, Refused};

/// Why a navigation mesh could not be made.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum NavMeshError {
    /// There is nowhere to stand. The text says what was looked for.
    #[error("the level has no walkable ground: {0}")]
    NoGround(String),
    /// The level has more cells than the limit.
    #[error("{}", GridError::TooLarge { width: *width, depth: *depth })]
    TooLarge {
        /// The number of cells along X.
        width: u64,
        /// The number of cells along Z.
        depth: u64,
    },
    /// The level has too many layers of geometry.
    #[error(
        "the level has too many layers of geometry: simplify it, or give a larger cell size; if it is in centimetres, export it in metres"
    )]
    TooIntricate,
    /// A line of a grid map, counted from 1, is wrong.
    #[error("{}", GridError::Syntax { line: *line, fault: fault.clone() })]
    Syntax {
        /// The line's number.
        line: usize,
        /// What is wrong with the line.
        fault: String,
    },
    /// A bake setting, an area or a volume is out of range. The text names it.
    #[error("{0}")]
    Setting(String),
    /// The level itself could not be read, or the bytes are not a baked mesh. The text says why.
    #[error("{0}")]
    Unreadable(String),
}

impl From<Refused> for NavMeshError {
    fn from(refused: Refused) -> Self {
        Self::Setting(refused.to_string())
    }
}

impl From<GridError> for NavMeshError {
    fn from(error: GridError) -> Self {
        match error {
            GridError::TooLarge { width, depth } => Self::TooLarge { width, depth },
            GridError::Syntax { line, fault } => Self::Syntax { line, fault },
        }
    }
}
