//! Why a level gave no navigation mesh.

use crate::{MAX_CELLS, MAX_SIDE_CELLS};

/// Why a navigation mesh could not be made.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum NavMeshError {
    /// There is nowhere to stand. The text says what was looked for.
    #[error("the level has no walkable ground: {0}")]
    NoGround(String),
    /// It has more cells than the limit.
    #[error(
        "the level is too large: it is {width} by {depth} cells, and the limit is {MAX_SIDE_CELLS} on a side \
         and {MAX_CELLS} in all; if it is in centimetres, export it in metres"
    )]
    TooLarge {
        /// Its cells along X.
        width: u64,
        /// Its cells along Z.
        depth: u64,
    },
    /// It has too many layers of geometry.
    #[error(
        "the level has too many layers of geometry: simplify it, or give a larger cell size; if it is in centimetres, export it in metres"
    )]
    TooIntricate,
    /// A line of a grid map, counted from 1, is wrong.
    #[error("line {line} of the map is broken: {fault}")]
    Syntax {
        /// Its number.
        line: usize,
        /// What is wrong with it.
        fault: String,
    },
    /// A bake setting is out of range. The text names it.
    #[error("{0}")]
    Setting(String),
    /// The level itself could not be read, or the bytes are no baked mesh. The text says why.
    #[error("{0}")]
    Unreadable(String),
}

pub(crate) fn check_size(width: u64, depth: u64) -> Result<(), NavMeshError> {
    let fits = width.max(depth) <= MAX_SIDE_CELLS as u64 && width * depth <= MAX_CELLS as u64;
    if fits { Ok(()) } else { Err(NavMeshError::TooLarge { width, depth }) }
}
