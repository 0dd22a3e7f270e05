//! Why a group is where it is.

use std::{borrow::Cow, fmt};

/// Why a group runs where it does, or has moved. The text beside it says more, and may change between releases.
///
/// It displays as the word that the HTTP API and the console use, such as `too-light`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PlacementCause {
    /// The game keeps its frame rate, or has had only a hitch.
    KeepingUp,
    /// The game has pinned it there.
    Pinned,
    /// The game is slow, or keeps up only by shedding.
    SlowGame,
    /// It is asking for a worker, or waiting for its turn to.
    Asking,
    /// It wants a worker, but the session has no gateway.
    NotConnected,
    /// It has asked for a worker, and none would take it.
    Refused,
    /// A worker would save the game too little, or cost it more.
    TooLight,
    /// The game is slow but not busy, so a frame cap or vsync holds it back.
    FrameCap,
    /// The game is waiting for its GPU.
    GpuBound,
    /// A worker had it, and the game ran no faster.
    DidNotHelp,
    /// None of its objects is awake.
    AtRest,
    /// The game has suspended the session.
    Suspended,
    /// No worker takes a group of its kind.
    CannotMove,
    /// Its worker failed or fell silent.
    WorkerLost,
    /// Its worker was shutting down or late.
    WorkerLeaving,
    /// The link to its worker was past the game's limits.
    BadLink,
    /// This site suits it better than the last.
    BetterSite,
    /// Its simulation has failed, so it stands still.
    Failed,
}

impl fmt::Display for PlacementCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::KeepingUp => "keeping-up",
            Self::Pinned => "pinned",
            Self::SlowGame => "slow-game",
            Self::Asking => "asking",
            Self::NotConnected => "not-connected",
            Self::Refused => "refused",
            Self::TooLight => "too-light",
            Self::FrameCap => "frame-cap",
            Self::GpuBound => "gpu-bound",
            Self::DidNotHelp => "did-not-help",
            Self::AtRest => "at-rest",
            Self::Suspended => "suspended",
            Self::CannotMove => "cannot-move",
            Self::WorkerLost => "worker-lost",
            Self::WorkerLeaving => "worker-leaving",
            Self::BadLink => "bad-link",
            Self::BetterSite => "better-site",
            Self::Failed => "failed",
        })
    }
}

/// A cause, and its text.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Reason {
    pub(crate) cause: PlacementCause,
    pub(crate) text: Cow<'static, str>,
}

impl Reason {
    pub(crate) fn new(cause: PlacementCause, text: impl Into<Cow<'static, str>>) -> Self {
        Self { cause, text: text.into() }
    }
}
