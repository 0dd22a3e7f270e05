//! Why a group is where it is.

use std::{borrow::Cow, fmt};

/// Why a group runs where it does, or has moved. The `reason` that comes with a cause says more, in text that may
/// change between releases.
///
/// A cause displays as the word that the HTTP API and the console use, such as `too-light`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PlacementCause {
    /// The game keeps its frame rate, or has had only a hitch.
    KeepingUp,
    /// The game has pinned the group there.
    Pinned,
    /// The game is slow, or keeps up only by shedding.
    SlowGame,
    /// The group is asking for a worker, or waiting for its turn to ask.
    Asking,
    /// The group wants a worker, but the session has no gateway.
    NotConnected,
    /// The group has asked for a worker, and none would take it.
    Refused,
    /// A worker would save the game too little, or cost it more.
    TooLight,
    /// The game is slow but not busy, so a frame cap or vsync holds it back.
    FrameCap,
    /// The game is waiting for its GPU.
    GpuBound,
    /// A worker had the group, and the game ran no faster.
    DidNotHelp,
    /// None of the group's objects is awake.
    AtRest,
    /// The game has suspended the session.
    Suspended,
    /// No worker takes a group of this kind.
    CannotMove,
    /// The group's worker failed or fell silent.
    WorkerLost,
    /// The group's worker was shutting down or late.
    WorkerLeaving,
    /// The link to the group's worker was past the game's limits, or too narrow to show its objects near their places.
    BadLink,
    /// This site suits the group better than its last one.
    BetterSite,
    /// The group's simulation has failed, so it stands still.
    Failed,
    /// The game has said that more load is coming than it could bear.
    LoadExpected,
    /// The group had a spare core, which could not keep up with it.
    SpareCoreFull,
    /// The group had a spare core, but the device is hot or on battery.
    SavingPower,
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
            Self::LoadExpected => "load-expected",
            Self::SpareCoreFull => "spare-core-full",
            Self::SavingPower => "saving-power",
        })
    }
}

/// A placement cause, with the text that explains it to people.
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
