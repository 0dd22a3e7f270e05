//! The subjects on the bus. Game traffic is all under `fogline.site.`, so that a leaf link can deny
//! it with one rule.

use crate::Name;

/// `bus.Telemetry`, from gateways to one ingest replica.
pub const TELEMETRY: &str = "fogline.hub.telemetry";
/// Requests with `bus.Help`, to one decision engine replica.
pub const HELP: &str = "fogline.hub.help";
/// Requests with `bus.Lookout`, to one decision engine replica.
pub const LOOKOUT: &str = "fogline.hub.lookout";
/// `bus.Holds`, between decision engine replicas.
pub const HOLDS: &str = "fogline.hub.holds";
/// `bus.SiteStatus`, from each gateway, every second.
pub const SITE_STATUS: &str = "fogline.hub.sites";
/// Requests with a `bus.Caller`, for its latest report.
pub const LATEST_REPORT: &str = "fogline.hub.latest.report";
/// Requests with a `bus.Caller`, for its latest decisions.
pub const LATEST_DECISION: &str = "fogline.hub.latest.decision";

/// `bus.WorkerStatus`, from each worker of a site.
pub fn worker_status(site: &Name) -> String {
    format!("fogline.site.{site}.workers")
}

/// Requests with `bus.LeaseRequest`.
pub fn worker_leases(site: &Name, worker: &Name) -> String {
    format!("fogline.site.{site}.worker.{worker}.leases")
}

/// `bus.Relayed`.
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
