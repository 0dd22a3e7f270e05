//! Where a group should run: the two strategies, and the desk that applies them to many requests.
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
pub use sites_to_probe::sites_to_probe;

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
    /// With no group, one is chosen from its report.
    pub ask: &'a Ask,
    pub quota_usage: QuotaUsage,
    /// On paper, any site takes any kind of work, and one with no link cannot be reached. Live, no site helps a
    /// GPU, and one that the game has yet to measure is a last resort.
    pub is_live: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PlacementDecision {
    pub action: Action,
    /// The group that it is about, if any.
    pub group: Option<fogline_protocol::control::Group>,
    /// Which of the candidates, and the round trip to it. Only with [`Action::Offload`].
    pub site: Option<(usize, f32)>,
    pub reason: String,
    /// The nearest of the sites that lost, and how many more there were.
    pub losers: Vec<Loser>,
    pub other_losers: u32,
    /// Whether more room could change the answer.
    pub lacks_capacity: bool,
    /// The group must leave the site that it is at.
    pub is_false_positive: bool,
}

impl PlacementDecision {
    fn plain(action: Action, reason: impl Into<String>) -> Self {
        Self { action, reason: reason.into(), ..Self::default() }
    }
}
