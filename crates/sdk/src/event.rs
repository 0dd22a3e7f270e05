//! The events and the log that a session gives its game.

use std::{collections::VecDeque, fmt, time::Duration};

use crate::{GroupId, Placement, PlacementCause};

/// Past this many unread events, the oldest are dropped.
const MAX_UNREAD: usize = 1_024;

/// Something that happened to a session. Only `TokenNeeded`, `Shed`, `Restore` and `Lod` call for action.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// The session has reached its gateway.
    #[non_exhaustive]
    Connected { site: String },
    /// The gateway is lost, or could not be reached. The SDK keeps trying, and reports each outage once.
    #[non_exhaustive]
    Disconnected { reason: String },
    /// The platform has rejected the session: its key or token is wrong, or they share no protocol version.
    #[non_exhaustive]
    Rejected { reason: String },
    /// The token will expire soon, or no longer works. Get another and call [`renew`](crate::Session::renew).
    /// Only [`Access::token`](crate::Access::token) needs this.
    TokenNeeded,
    /// A group has changed its authority. `took` counts from the grant, or from the decision to take it back.
    #[non_exhaustive]
    Moved {
        group: GroupId,
        name: String,
        to: Placement,
        cause: PlacementCause,
        reason: String,
        took: Duration,
    },
    /// A group wants a worker and cannot have one. The SDK keeps trying, and does not repeat this for the same cause.
    #[non_exhaustive]
    NoHelp { group: GroupId, name: String, cause: PlacementCause, reason: String },
    /// Nobody can help, so keep this group to `keep` objects until told otherwise. The game chooses which go.
    /// At 0, do without the whole group, but leave it in the session so that it can be restored.
    #[non_exhaustive]
    Shed { group: GroupId, name: String, keep: usize },
    /// A group that was shed may grow to `up_to` objects, or with `None` to as many as the game likes.
    #[non_exhaustive]
    Restore { group: GroupId, name: String, up_to: Option<usize> },
    /// Draw this many steps below the game's own level of detail. 0 means full detail again.
    #[non_exhaustive]
    Lod { steps: u8 },
    /// The number of other players' groups that this session runs has changed.
    #[non_exhaustive]
    Helping { groups: usize },
    /// A group's simulation keeps crashing, or one of its components has failed, so it stands still. Remove the group.
    #[non_exhaustive]
    GroupFailed { group: GroupId, name: String, reason: String },
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connected { site } => write!(f, "connected to {site}"),
            Self::Disconnected { reason } => write!(f, "not connected: {reason}"),
            Self::Rejected { reason } => write!(f, "rejected: {reason}"),
            Self::TokenNeeded => f.write_str("a new token is needed"),
            Self::Moved { name, to, reason, .. } => write!(f, "{name} now runs {}: {reason}", to.phrase()),
            Self::NoHelp { name, reason, .. } => write!(f, "no help for {name}: {reason}"),
            Self::Shed { name, keep, .. } => write!(f, "shed {name} to {keep} objects"),
            Self::Restore { name, up_to: Some(most), .. } => write!(f, "{name} may have {most} objects"),
            Self::Restore { name, .. } => write!(f, "{name} may have all of its objects"),
            Self::Lod { steps } => write!(f, "steps of detail to do without: {steps}"),
            Self::Helping { groups } => write!(f, "groups that are run for others: {groups}"),
            Self::GroupFailed { name, reason, .. } => write!(f, "{name} has stopped: {reason}"),
        }
    }
}

/// How much a line of the log matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LogLevel {
    /// Retries and other detail.
    Debug,
    /// Connections, hand-overs and shedding.
    Info,
    /// Something that the SDK works round.
    Warn,
    /// Something that needs a developer.
    Error,
}

pub(crate) type Logger = Box<dyn FnMut(LogLevel, &str) + Send + Sync>;

/// Queues events for the game to read, and passes log lines to the game's logger.
#[derive(Default)]
pub(crate) struct EventSink {
    pub(crate) unread: VecDeque<Event>,
    pub(crate) logger: Option<Logger>,
}

impl fmt::Debug for EventSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventSink").field("unread", &self.unread).finish_non_exhaustive()
    }
}

impl EventSink {
    pub(crate) fn log(&mut self, level: LogLevel, line: impl fmt::Display) {
        if let Some(logger) = &mut self.logger {
            logger(level, &line.to_string());
        }
    }

    pub(crate) fn emit(&mut self, event: Event) {
        let level = match event {
            Event::Connected { .. } | Event::Moved { .. } | Event::TokenNeeded => LogLevel::Info,
            Event::Shed { .. } | Event::Restore { .. } | Event::Lod { .. } | Event::Helping { .. } => {
                LogLevel::Info
            }
            Event::Disconnected { .. } | Event::NoHelp { .. } => LogLevel::Warn,
            Event::Rejected { .. } | Event::GroupFailed { .. } => LogLevel::Error,
        };
        self.log(level, &event);
        if self.unread.len() == MAX_UNREAD {
            self.unread.pop_front();
        }
        self.unread.push_back(event);
    }
}
