//! The interface through which a gateway and a render worker use world control.
//!
//! They know it only by the trait [`Worlds`], so neither depends on a world's rules or its physics.

mod bodies;
mod requests;
mod responses;

use std::fmt::Debug;

use async_trait::async_trait;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
pub use bodies::*;
use bytes::Bytes;
use fogline_protocol::{Name, bus::Allowance, world::Join};
pub use requests::*;
pub use responses::*;

use crate::{LogError, ops::Problem};

/// Why a world could not be used.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum WorldError {
    #[error("this site hosts no worlds: start its gateway with --enable-worlds")]
    Disabled,
    #[error("this game has no such world at this site")]
    Unknown,
    /// The request is wrong, and nothing was changed.
    #[error("{0}")]
    Refused(String),
    /// The request is past a limit of size, and nothing was changed.
    #[error("{0}")]
    TooLarge(String),
    #[error("the game has all the worlds that it may")]
    TooMany,
    /// The game has used its quota, or its share of memory or of the store. Nothing was changed.
    #[error("{0}")]
    NoRoom(String),
    #[error("this Idempotency-Key has been used for other commands")]
    KeyReused,
    #[error(
        "the world has had no event {0}. If its log has been restored or cut short, read its events again from 0"
    )]
    NoSuchEvent(u64),
    /// A player must join again.
    #[error("the world has gone back to an earlier state, since its log was restored or cut short")]
    Rewound,
    /// The world's log could not be reached. A write that failed this way may still have been stored.
    #[error("the world's store cannot be used: {0}")]
    Unavailable(String),
}

impl WorldError {
    pub fn refused(reason: impl ToString) -> Self {
        Self::Refused(reason.to_string())
    }
}

impl From<LogError> for WorldError {
    fn from(error: LogError) -> Self {
        match error {
            LogError::Gone => Self::Unknown,
            LogError::Rewound => Self::Rewound,
            other => Self::Unavailable(other.to_string()),
        }
    }
}

impl IntoResponse for WorldError {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Disabled | Self::Unknown => StatusCode::NOT_FOUND,
            Self::Refused(_) => StatusCode::BAD_REQUEST,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooMany | Self::NoRoom(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::NoSuchEvent(_) => StatusCode::CONFLICT,
            Self::KeyReused => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Rewound | Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Problem(status, self.to_string()).into_response()
    }
}

/// A world's id as a caller gave it, with the caller's game. Another game's world is unknown.
#[derive(Debug, Clone)]
pub struct WorldRef {
    pub game: Name,
    pub id: String,
}

/// Counts of the worlds that one replica controls.
#[derive(Debug, Clone, Copy, Default)]
pub struct WorldCounts {
    pub running: usize,
    /// Worlds with a partition that has no worker.
    pub waiting: usize,
    /// Worlds that cannot run, for a reason that their status gives.
    pub stopped: usize,
    pub players: usize,
    /// How often the replica has found a log to be restored or cut short, in any world.
    pub rewinds: u64,
    /// The bytes of all the site's logs, and those that their store takes, which is 0 until it is known.
    pub stored_bytes: usize,
    pub store_capacity_bytes: usize,
}

/// The games of a site, as its gateway knows them.
#[derive(Debug, Clone, Default)]
pub struct Tenants {
    pub games: Vec<Name>,
    /// Whether any other game is known to have been deleted.
    pub is_complete: bool,
    pub allowances: Vec<Allowance>,
}

/// The shared worlds of one site. The work of each call is done on world control's threads, not the caller's.
#[async_trait]
pub trait Worlds: Debug + Send + Sync {
    fn counts(&self) -> WorldCounts;
    fn set_tenants(&self, tenants: Tenants);

    async fn list(&self, game: Name) -> Result<WorldList, WorldError>;
    async fn create(&self, game: Name, new: NewWorld, max_worlds: usize) -> Result<WorldStatus, WorldError>;
    /// Deletes a world, even one whose log cannot be read.
    async fn delete(&self, world: WorldRef) -> Result<(), WorldError>;

    /// Succeeds if the world exists, and its log has been read.
    async fn check(&self, world: WorldRef) -> Result<(), WorldError>;
    async fn status(&self, world: WorldRef) -> Result<WorldStatus, WorldError>;
    async fn objects(&self, world: WorldRef, query: ObjectsQuery) -> Result<WorldObjects, WorldError>;
    async fn events(&self, world: WorldRef, query: EventsQuery) -> Result<WorldEvents, WorldError>;

    /// Replaces a world's level. `file` is an OBJ file or a grid map.
    async fn set_level(&self, world: WorldRef, file: Bytes) -> Result<(), WorldError>;
    /// A batch that repeats a recent `request` number is not carried out again, and is refused if it differs.
    async fn command(
        &self,
        world: WorldRef,
        request: u64,
        batch: WorldCommands,
    ) -> Result<Spawned, WorldError>;

    async fn join(&self, world: WorldRef, join: Join) -> Result<Box<dyn Seat>, WorldError>;
    /// Ends a session's visit in the background, whichever connection it was on. If this request is lost, the visit
    /// ends when the player has been silent for long enough.
    fn end_visit(&self, world: WorldRef, session: Name, visit: u64);
}

/// One connection's place in a world.
pub trait Seat: Debug + Send + Sync {
    /// Passes a player's packet to its worker, or says why this connection has lost the seat. It never waits.
    fn relay(&mut self, packet: Bytes) -> Result<(), WorldError>;
    /// Takes the player out of the world, unless it has joined again since this seat was taken.
    fn leave(self: Box<Self>);
}
