//! Why a group is where it is.

use fogline_sdk::PlacementCause;

/// Why a group runs where it does, has moved, or has no worker. The text beside it says more.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglinePlacementCause {
    /// The event is not about where a group runs.
    None,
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
    /// The game has said that more load is coming than it could bear.
    LoadExpected,
    /// It had a spare core, which could not keep up with it.
    SpareCoreFull,
    /// It had a spare core, but the device is hot or on battery.
    SavingPower,
}

impl From<PlacementCause> for FoglinePlacementCause {
    fn from(cause: PlacementCause) -> Self {
        match cause {
            PlacementCause::KeepingUp => Self::KeepingUp,
            PlacementCause::Pinned => Self::Pinned,
            PlacementCause::SlowGame => Self::SlowGame,
            PlacementCause::Asking => Self::Asking,
            PlacementCause::NotConnected => Self::NotConnected,
            PlacementCause::Refused => Self::Refused,
            PlacementCause::TooLight => Self::TooLight,
            PlacementCause::FrameCap => Self::FrameCap,
            PlacementCause::GpuBound => Self::GpuBound,
            PlacementCause::DidNotHelp => Self::DidNotHelp,
            PlacementCause::AtRest => Self::AtRest,
            PlacementCause::Suspended => Self::Suspended,
            PlacementCause::CannotMove => Self::CannotMove,
            PlacementCause::WorkerLost => Self::WorkerLost,
            PlacementCause::WorkerLeaving => Self::WorkerLeaving,
            PlacementCause::BadLink => Self::BadLink,
            PlacementCause::BetterSite => Self::BetterSite,
            PlacementCause::Failed => Self::Failed,
            PlacementCause::LoadExpected => Self::LoadExpected,
            PlacementCause::SpareCoreFull => Self::SpareCoreFull,
            PlacementCause::SavingPower => Self::SavingPower,
            _ => Self::None,
        }
    }
}
