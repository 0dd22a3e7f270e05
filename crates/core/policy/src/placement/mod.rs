//! Where a group should run: the two strategies, and the scheduler that applies them to many requests.
//!
//! `cloud-first` is the server's rule in Hull's thesis (4.3.2). `qoe` ranks every site that will do by the quality
//! that the player is predicted to get there.

mod candidate;
mod filter_reason;
mod filters;
mod quota_tracker;
mod ranking;
mod scheduler;
mod shortlist;
mod site_index;
mod site_preferences;
mod site_workers;
mod sites_to_probe;
mod triage;

pub use candidate::{CandidateSite, SiteCapacity};
use fogline_protocol::{
    bus::decision_record::Loser,
    control::{Action, Ask},
};
pub use ranking::decide;
pub use scheduler::{Scheduler, ServedRequest};
pub use site_index::SiteIndex;
pub use site_workers::SiteWorkers;
pub use sites_to_probe::ProbeAdvisor;

/// What a game holds at cloud and edge sites.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct QuotaUsage {
    pub groups: u32,
    pub cores: f32,
}

/// One request, with what is known of whoever made it.
#[derive(Debug, Clone, Copy)]
pub struct PlacementRequest<'a> {
    pub game: &'a str,
    pub session: &'a str,
    /// The game's request. If it names no group, one is chosen from its report.
    pub ask: &'a Ask,
    pub quota_usage: QuotaUsage,
    /// True for a running game: no site then helps a GPU, and an unmeasured site is a last resort. In a what-if
    /// decision, any site takes any kind of work, and one with no link cannot be reached.
    pub is_live: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PlacementDecision {
    pub action: Action,
    /// The group that the decision is about, if any.
    pub group: Option<fogline_protocol::control::Group>,
    /// The chosen site's index, and the round trip to it in milliseconds. It is set only with [`Action::Offload`].
    pub site: Option<(usize, f32)>,
    pub reason: String,
    /// The nearest of the sites that lost, and how many more there were.
    pub losers: Vec<Loser>,
    pub other_losers: u32,
    /// Whether more capacity could change the answer.
    pub lacks_capacity: bool,
    /// Whether a site would have done, but for the game's quota.
    pub is_over_quota: bool,
    /// The group must leave the site that it is at.
    pub is_false_positive: bool,
}

impl PlacementDecision {
    fn plain(action: Action, reason: impl Into<String>) -> Self {
        Self { action, reason: reason.into(), ..Self::default() }
    }
}
