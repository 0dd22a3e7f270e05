//! The flags that limit what one gateway replica takes. A rate allows a burst of two seconds' worth.

use std::num::NonZeroU32;

use clap::{Args, Command, FromArgMatches};

#[derive(Debug, Clone, Args)]
#[group(id = "limits")]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Games that are connected, over either transport
    #[arg(long, env = "FOGLINE_MAX_CONNECTIONS", default_value = "25000", value_name = "N")]
    pub(crate) max_connections: NonZeroU32,
    /// Of those, the share that one game may have
    #[arg(long, env = "FOGLINE_MAX_CONNECTIONS_PERCENT_PER_GAME", default_value = "90", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
    pub(crate) max_connections_percent_per_game: u32,
    /// Connections with one session's token
    #[arg(long, env = "FOGLINE_MAX_CONNECTIONS_PER_SESSION", default_value = "8", value_name = "N")]
    pub(crate) max_connections_per_session: NonZeroU32,
    /// Connections over each transport that have yet to show a token
    #[arg(long, env = "FOGLINE_MAX_HANDSHAKES", default_value = "2048", value_name = "N")]
    pub(crate) max_handshakes: NonZeroU32,
    /// Connections to the HTTP API
    #[arg(long, env = "FOGLINE_MAX_HTTP_CONNECTIONS", default_value = "4096", value_name = "N")]
    pub(crate) max_http_connections: NonZeroU32,
    /// Bytes in a JSON body
    #[arg(long, env = "FOGLINE_MAX_BODY_BYTES", default_value = "65536", value_name = "N")]
    pub(crate) max_body_bytes: NonZeroU32,
    /// Bytes in a batch of path problems, a new world or a batch of its commands
    #[arg(long, env = "FOGLINE_MAX_BATCH_BYTES", default_value = "4194304", value_name = "N")]
    pub(crate) max_batch_bytes: NonZeroU32,
    /// Bytes in a level that is uploaded over HTTP, up to the default
    #[arg(long, env = "FOGLINE_MAX_LEVEL_BYTES", default_value = "67108864", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=67_108_864))]
    pub(crate) max_level_bytes: u32,
    /// A game's requests in a second: over HTTP, for help and for leases. Its GETs have as many again
    #[arg(long, env = "FOGLINE_MAX_REQUESTS_PER_GAME", default_value = "5000", value_name = "N")]
    pub(crate) max_requests_per_game: NonZeroU32,
    /// Of those, one session's
    #[arg(long, env = "FOGLINE_MAX_REQUESTS_PER_SESSION", default_value = "100", value_name = "N")]
    pub(crate) max_requests_per_session: NonZeroU32,
    /// Of its GETs, those that list its sessions
    #[arg(long, env = "FOGLINE_MAX_LISTINGS_PER_GAME", default_value = "20", value_name = "N")]
    pub(crate) max_listings_per_game: NonZeroU32,
    /// Reports in a second from a game's connections
    #[arg(long, env = "FOGLINE_MAX_REPORTS_PER_GAME", default_value = "30000", value_name = "N")]
    pub(crate) max_reports_per_game: NonZeroU32,
    /// Of those, one session's
    #[arg(long, env = "FOGLINE_MAX_REPORTS_PER_SESSION", default_value = "5", value_name = "N")]
    pub(crate) max_reports_per_session: NonZeroU32,
    /// Datagrams in a second from a game's connections
    #[arg(long, env = "FOGLINE_MAX_DATAGRAMS_PER_GAME", default_value = "100000", value_name = "N")]
    pub(crate) max_datagrams_per_game: NonZeroU32,
    /// Of those, one session's
    #[arg(long, env = "FOGLINE_MAX_DATAGRAMS_PER_SESSION", default_value = "5000", value_name = "N")]
    pub(crate) max_datagrams_per_session: NonZeroU32,
    /// Of those, the ones for each group that it watches
    #[arg(long, env = "FOGLINE_MAX_DATAGRAMS_PER_WATCHER", default_value = "250", value_name = "N")]
    pub(crate) max_datagrams_per_watcher: NonZeroU32,
    /// A session's control messages of every kind in a second
    #[arg(long, env = "FOGLINE_MAX_MESSAGES_PER_SESSION", default_value = "500", value_name = "N")]
    pub(crate) max_messages_per_session: NonZeroU32,
    /// Groups that one connection may have on workers
    #[arg(long, env = "FOGLINE_MAX_GROUPS_PER_CONNECTION", default_value = "64", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    pub(crate) max_groups_per_connection: u32,
    /// Datagrams that wait in each of a connection's queues. The oldest are dropped
    #[arg(long, env = "FOGLINE_MAX_QUEUED_DATAGRAMS", default_value = "1024", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=65_536))]
    pub(crate) max_queued_datagrams: u32,
    /// A game's level uploads and path batches that are under way
    #[arg(long, env = "FOGLINE_MAX_PATH_JOBS_PER_GAME", default_value = "32", value_name = "N")]
    pub(crate) max_path_jobs_per_game: NonZeroU32,
    /// Levels that are being uploaded, each of which is held whole. One game may have half
    #[arg(long, env = "FOGLINE_MAX_UPLOADS", default_value = "8", value_name = "N")]
    pub(crate) max_uploads: NonZeroU32,
    /// A game's shared worlds at this site
    #[arg(long, env = "FOGLINE_MAX_WORLDS_PER_GAME", default_value = "100", value_name = "N")]
    pub(crate) max_worlds_per_game: NonZeroU32,
}

impl Default for Limits {
    /// The flags' own defaults, whatever the environment says.
    fn default() -> Self {
        let flags = Self::augment_args(Command::new("limits")).mut_args(|flag| flag.env(None));
        Self::from_arg_matches(&flags.get_matches_from(["limits"])).expect("every flag has a default")
    }
}

impl Limits {
    /// One game's share of this many connections.
    pub(crate) fn max_per_game(&self, connections: u32) -> u64 {
        (u64::from(connections) * u64::from(self.max_connections_percent_per_game)).div_ceil(100)
    }
}

/// A limit that a client can reach. Each has a label for metrics, which is also the end of its flag's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Limit {
    Connections,
    ConnectionsPerGame,
    ConnectionsPerSession,
    Handshakes,
    HttpConnections,
    OpenFiles,
    Cpu,
    Memory,
    BodyBytes,
    RequestsPerGame,
    RequestsPerSession,
    ListingsPerGame,
    ReportsPerGame,
    ReportsPerSession,
    DatagramsPerGame,
    DatagramsPerSession,
    DatagramsPerWatcher,
    MessagesPerSession,
    GroupsPerConnection,
    PathJobsPerGame,
    Uploads,
    WorldsPerGame,
}

impl Limit {
    /// The label of each limit and the message that a client gets, in the order of the variants.
    pub(crate) const ALL: [(&str, &str); 22] = [
        ("connections", "the gateway has all the connections that it takes"),
        ("connections-percent-per-game", "the game has all the connections that it may"),
        ("connections-per-session", "the session has all the connections that it may"),
        ("handshakes", "too many games are connecting at once"),
        ("http-connections", "the gateway has all the HTTP connections that it takes"),
        ("open-files", "the gateway has no file descriptor for another connection"),
        ("cpu", "the gateway has no CPU for more games"),
        ("memory", "the game has all of the gateway's memory that it may"),
        ("body-bytes", "the body is too big"),
        ("requests-per-game", "the game is making too many requests"),
        ("requests-per-session", "the session is making too many requests"),
        ("listings-per-game", "the game's sessions are being listed too often"),
        ("reports-per-game", "the game is sending too many reports"),
        ("reports-per-session", "the session is sending too many reports"),
        ("datagrams-per-game", "the game is sending too many datagrams"),
        ("datagrams-per-session", "the session is sending too many datagrams"),
        ("datagrams-per-watcher", "the session is sending too many datagrams to a group that it watches"),
        ("messages-per-session", "the session is sending too many control messages"),
        ("groups-per-connection", "the connection has all the groups that it may"),
        ("path-jobs-per-game", "the game has too many levels and path batches under way"),
        ("uploads", "too many levels are being uploaded at once"),
        ("worlds-per-game", "the game has all the worlds that it may"),
    ];
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self, Self::ALL[*self as usize]) {
            (Self::OpenFiles, (_, meaning)) => write!(f, "{meaning} (ulimit -n)"),
            (Self::Cpu, (_, meaning)) => write!(f, "{meaning}"),
            (Self::Memory, (_, meaning)) => write!(f, "{meaning} (--memory-budget-mib)"),
            (_, (word, meaning)) => write!(f, "{meaning} (--max-{word})"),
        }
    }
}
