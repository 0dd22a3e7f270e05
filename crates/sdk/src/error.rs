//! What a call on a session can fail with.

use crate::{GroupId, Refused};

/// Why a call failed. Trouble on the network is never an error: it is an [`Event`](crate::Event).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is wrong. The text names it.
    #[error("{0}")]
    Config(String),
    /// The group has been removed, or is another session's.
    #[error("unknown group {0}: it has been removed, or is another session's")]
    UnknownGroup(GroupId),
    /// The world has been left, or is another session's.
    #[error("unknown world: it has been left, or is another session's")]
    UnknownWorld,
    /// The watch has been ended, or is another session's.
    #[error("unknown watch: it has been ended, or is another session's")]
    UnknownWatch,
    /// The group is of another kind than the call is for.
    #[error("group {group} is of kind {kind}, and this call is for another kind")]
    #[non_exhaustive]
    WrongKind {
        /// The group that the call named.
        group: GroupId,
        /// The group's kind: `physics`, `ai`, `graphics` or `component`.
        kind: &'static str,
    },
    /// A saved group cannot be loaded. The text says why.
    #[error("cannot load the saved group: {0}")]
    SavedGroup(String),
    /// A group refused a value.
    #[error(transparent)]
    Refused(#[from] Refused),
    /// A graph of components was refused.
    #[cfg(feature = "components")]
    #[error(transparent)]
    Component(#[from] crate::ComponentError),
    /// The session cannot listen on the address that it was given for helping other games.
    #[error("cannot listen for other games: {0}")]
    Listen(#[source] std::io::Error),
    /// The network thread could not be started.
    #[error("cannot start the network thread: {0}")]
    Start(#[source] std::io::Error),
}
