//! The subjects on the bus. Game traffic is all under `fogline.site.`, so that a leaf link can deny
//! it with one rule. Only what is under `fogline.sites.` and `fogline.plans.` crosses such a link.

use std::fmt::Display;

use crate::{AssetHash, Name};

/// `bus.Telemetry`, from gateways to one ingest replica.
pub const TELEMETRY: &str = "fogline.hub.telemetry";
/// Requests with `bus.OffloadRequest`, to one decision engine replica.
pub const OFFLOAD_REQUESTS: &str = "fogline.hub.help";
/// Requests with `bus.ListSitesRequest`, to one decision engine replica.
pub const LIST_SITES: &str = "fogline.hub.lookout";
/// `bus.Reservations`, between decision engine replicas.
pub const RESERVATIONS: &str = "fogline.hub.holds";
/// `bus.Demands`, from decision engines, for groups that have just asked for a worker.
pub const DEMAND_ASKED: &str = "fogline.hub.demand.asked";
/// `bus.Demands`, from decision engines, for groups that already have a worker.
pub const DEMAND_REVIEWED: &str = "fogline.hub.demand.reviewed";
/// Requests with a `bus.Caller`, for its game's `bus.GameStatus`.
pub const GAME: &str = "fogline.hub.game";
/// Requests with a `bus.Caller`, for its latest report.
pub const LATEST_REPORT: &str = "fogline.hub.latest.report";
/// Requests with a `bus.Caller`, for its latest decisions.
pub const LATEST_DECISION: &str = "fogline.hub.latest.decision";
/// Requests with a `bus.Caller`, for the history of its reports, as `bus.Moments`.
pub const LATEST_MOMENTS: &str = "fogline.hub.latest.moments";
/// The same, for the sparser history that is kept for longer.
pub const ARCHIVED_MOMENTS: &str = "fogline.hub.latest.archive";
/// Requests with `bus.ListingRequest`, to one ingest replica.
pub const SESSIONS: &str = "fogline.hub.sessions";
/// Requests with a `bus.EndedSession`, to one decision engine replica.
pub const END_SESSION: &str = "fogline.hub.end";
/// `bus.EndedSession`, between decision engine replicas.
pub const ENDED_SESSIONS: &str = "fogline.hub.ended";
/// `bus.GameList`, from each gateway that makes sessions, every second.
pub const GAME_LISTS: &str = "fogline.hub.games";
/// `bus.Seniority`, between ingest replicas.
pub const SENIORITY: &str = "fogline.hub.seniority";

/// `bus.SiteStatus`, from two gateways of each site, every second. A `site` of `*` is every site.
pub fn site_status(site: impl Display) -> String {
    format!("fogline.sites.{site}.status")
}

/// How far a site's operator has got with its plan, every second. A `site` of `*` is every site.
pub fn site_progress(site: impl Display) -> String {
    format!("fogline.sites.{site}.progress")
}

/// A site's plan, every second. `tag` changes with the site's credential, so an old credential receives no more plans.
pub fn plan(site: &Name, tag: &str) -> String {
    format!("fogline.plans.{site}.{tag}")
}

/// `bus.Directives`, from decision engines to every gateway of a site.
pub fn directives(site: impl Display) -> String {
    format!("fogline.plans.{site}.directives")
}

/// The subject of the empty stream with which world control measures its store. Nothing is sent on it.
pub fn store_probe(site: &Name) -> String {
    format!("fogline.site.{site}.store-probe")
}

/// `bus.Retirements`, to every worker of a site.
pub fn retirements(site: &Name) -> String {
    format!("fogline.site.{site}.retirements")
}

/// Requests with `bus.InspectRequest`, to every gateway of a site.
pub fn inspect_requests(site: &Name) -> String {
    format!("fogline.site.{site}.peeks")
}

/// `bus.GatewayStatus`, between the gateways of a site.
pub fn gateway_status(site: &Name) -> String {
    format!("fogline.site.{site}.gateways")
}

/// `bus.WorkerStatus`, from each worker of a site.
pub fn worker_status(site: &Name) -> String {
    format!("fogline.site.{site}.workers")
}

/// Requests with `bus.LeaseRequest`.
pub fn worker_leases(site: &Name, worker: &Name) -> String {
    format!("fogline.site.{site}.worker.{worker}.leases")
}

/// `bus.Relayed`, which carries a lease's packets to its worker.
pub fn worker_packets(site: &Name, worker: &Name) -> String {
    format!("fogline.site.{site}.worker.{worker}.packets")
}

/// Requests with `bus.PathsRequest`, to an AI worker.
pub fn worker_paths(site: &Name, worker: &Name) -> String {
    format!("fogline.site.{site}.worker.{worker}.paths")
}

/// Datagrams for one connection, which its gateway passes on as they are.
pub fn link(site: &Name, link: &Name) -> String {
    format!("fogline.site.{site}.link.{link}")
}

/// `world.PartitionMessage`, for the partitions that a worker runs.
pub fn worker_partitions(site: &Name, worker: &Name) -> String {
    format!("fogline.site.{site}.worker.{worker}.parts")
}

/// `world.Heartbeat`, to every gateway of a site.
pub fn heartbeats(site: &Name) -> String {
    format!("fogline.site.{site}.pulses")
}

/// The records of a world's log, which a JetStream stream keeps. A `world` of `*` is every world.
pub fn world_log(site: &Name, world: impl Display) -> String {
    format!("fogline.site.{site}.world.{world}")
}

/// `bus.Relayed`, from a group's watchers to its owner or to its workers.
pub fn watch_channel(site: &Name, watch_channel: &Name, is_to_owner: bool) -> String {
    format!("fogline.site.{site}.show.{watch_channel}.{}", if is_to_owner { "owner" } else { "workers" })
}

/// The name in the subjects of a group's watchers. It cannot be derived without the owner's key, or by another game.
pub fn watch_channel_name(game: &Name, owner: &str, key: &str) -> Name {
    let hash = AssetHash::of(format!("{game} {} {owner} {key}", owner.len()).as_bytes());
    hash.to_string().parse().expect("64 hex digits are a name")
}
