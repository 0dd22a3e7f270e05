//! What a game can read of its connection and its groups.

use std::{fmt, time::Duration};

use fogline_protocol::control;
use fogline_replication::ChannelStats;

use crate::{PlacementCause, Transport};

/// What kind of machine a worker is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tier {
    /// The hub's cluster.
    Cloud,
    /// A cluster near the player.
    Edge,
    /// A volunteer's PC.
    Peer,
}

/// Where a group runs. It displays as `local`, `thread`, or its tier.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// In the game.
    Local,
    /// On a [spare core](crate::Config::spare_cores) of the game's own device.
    Thread,
    /// On a worker.
    #[non_exhaustive]
    Remote {
        /// The name of the worker's site.
        site: String,
        /// That site's tier.
        tier: Tier,
    },
}

impl Placement {
    pub(crate) fn at(site: &control::Site) -> Self {
        let tier = match site.tier() {
            control::Tier::Edge => Tier::Edge,
            control::Tier::Peer => Tier::Peer,
            control::Tier::Cloud | control::Tier::Unspecified => Tier::Cloud,
        };
        Self::Remote { site: site.name.clone(), tier }
    }

    pub(crate) fn tier(&self) -> control::Tier {
        match self {
            Self::Local | Self::Thread => control::Tier::Unspecified,
            Self::Remote { tier: Tier::Cloud, .. } => control::Tier::Cloud,
            Self::Remote { tier: Tier::Edge, .. } => control::Tier::Edge,
            Self::Remote { tier: Tier::Peer, .. } => control::Tier::Peer,
        }
    }

    /// The site's name, which is empty for a group on the game's own device.
    pub(crate) fn site(&self) -> &str {
        if let Self::Remote { site, .. } = self { site } else { "" }
    }

    /// Whether the group runs on a volunteer's machine.
    pub fn is_peer(&self) -> bool {
        self.tier() == control::Tier::Peer
    }

    pub(crate) fn phrase(&self) -> String {
        match self {
            Self::Local => "in the game".into(),
            Self::Thread => "on a spare core".into(),
            Self::Remote { site, tier: Tier::Peer } => format!("on {site}"),
            Self::Remote { site, tier: Tier::Edge } => format!("on an edge worker at {site}"),
            Self::Remote { site, .. } => format!("on a cloud worker at {site}"),
        }
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Thread { "thread" } else { self.tier().name() })
    }
}

/// A session's connection to its gateway.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Connection {
    /// The session's id, as the HTTP API knows it.
    pub session: String,
    /// The name of the gateway's site.
    pub site: String,
    /// The round trip to the gateway.
    pub rtt: Duration,
    /// QUIC or WebSocket.
    pub transport: Transport,
}

/// The link between a game and the worker that runs one of its groups.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct LinkStats {
    /// The round trip to the worker.
    pub rtt: Duration,
    /// How much the round trip varies.
    pub jitter: Duration,
    /// The recent share of packets that were lost, from 0 to 1.
    pub loss: f32,
    /// Whether the worker is a peer that is reached with no gateway between.
    pub is_direct: bool,
    /// The bytes sent to this worker since it was asked to take the group.
    pub bytes_sent: u64,
    /// The bytes received from this worker since it was asked to take the group.
    pub bytes_received: u64,
}

impl LinkStats {
    pub(crate) fn new(stats: ChannelStats, is_direct: bool) -> Self {
        let ChannelStats { rtt, jitter, loss, bytes_sent, bytes_received, .. } = stats;
        Self { rtt: rtt.unwrap_or_default(), jitter, loss, is_direct, bytes_sent, bytes_received }
    }
}

/// How a group is doing.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct GroupStatus {
    /// Where the group runs.
    pub placement: Placement,
    /// Why the group runs there.
    pub cause: PlacementCause,
    /// Why the group runs there, as text for people.
    pub reason: String,
    /// Whether a hand-over is under way.
    pub is_moving: bool,
    /// The number of objects on screen.
    pub objects: usize,
    /// The number of objects that the game has been told to keep the group to. `None` while it is not being shed.
    pub allowance: Option<usize>,
    /// The simulated time on screen.
    pub time: Duration,
    /// The CPU time of a step, where the group runs. It is next to nothing while the game's own engine steps the group.
    pub step_cost: Duration,
    /// How long a command takes to show, beyond the next frame. Zero in the game.
    pub lag: Duration,
    /// The total time for which the group's objects have stood still, waiting for state from a worker.
    pub stalled: Duration,
    /// The link to the group's worker. `None` while the group is in the game or on a spare core.
    pub link: Option<LinkStats>,
}
