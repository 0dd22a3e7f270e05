//! One client and some sites, which each test changes a little.

use fogline_policy::{
    Profile,
    placement::{CandidateSite, PlacementDecision, PlacementRequest, QuotaUsage, SiteCapacity, decide},
};
use fogline_protocol::{
    bus::PeerStatus,
    control::{Ask, Device, Group, Link, Report, Site, Strategy, Tier},
};

#[derive(Debug, Clone)]
pub struct Situation {
    pub profile: Profile,
    pub report: Report,
    pub sites: Vec<CandidateSite>,
    pub quota_usage: QuotaUsage,
    pub is_live: bool,
}

pub fn group(name: &str, kind: &str, objects: u32) -> Group {
    Group {
        name: name.into(),
        kind: kind.into(),
        objects,
        awake: objects,
        tick_hz: 60,
        allows_peers: true,
        ..Group::default()
    }
}

pub fn link(site: &str, rtt_ms: f32) -> Link {
    Link { site: site.into(), rtt_ms, ..Link::default() }
}

pub fn using(cpu_percent: f32, gpu_percent: f32) -> Option<Device> {
    Some(Device { cpu_percent: Some(cpu_percent), gpu_percent: Some(gpu_percent), ..Device::default() })
}

impl Situation {
    /// A client at 20 FPS with one physics group, and idle sites of ten slots at these round trips.
    pub fn new(strategy: Strategy, sites: &[(&str, Tier, f32)]) -> Self {
        let candidate = |&(name, tier, _): &(&str, Tier, f32)| CandidateSite {
            is_cordoned: false,
            site: Site { name: name.into(), tier: tier.into(), ..Site::default() },
            capacity: SiteCapacity::Slots { total: 10, used: 0 },
            peer_status: PeerStatus { device: using(10.0, 10.0), fps: Some(60.0), ..PeerStatus::default() },
        };
        let (links, groups) = (
            sites.iter().map(|(name, _, rtt_ms)| link(name, *rtt_ms)).collect(),
            vec![group("pile", "physics", 500)],
        );
        Self {
            profile: Profile { strategy, peers: true, ..Profile::default() },
            report: Report { fps: 20.0, target_fps: 60.0, links, groups, ..Report::default() },
            sites: sites.iter().map(candidate).collect(),
            quota_usage: QuotaUsage::default(),
            is_live: false,
        }
    }

    /// The same at 60 FPS, with its group at the first site.
    pub fn helped(mut self) -> Self {
        let (site, group) = (&self.sites[0].site, &mut self.report.groups[0]);
        (group.site, group.tier, self.report.fps) = (site.name.clone(), site.tier, 60.0);
        self
    }

    pub fn decision(&self, ask: Ask) -> PlacementDecision {
        let ask = &Ask { fps: self.report.fps, report: Some(self.report.clone()), ..ask };
        decide(
            &self.profile,
            PlacementRequest {
                game: "game",
                session: "session",
                ask,
                quota_usage: self.quota_usage,
                is_live: self.is_live,
            },
            &self.sites.iter().cloned().collect(),
        )
    }

    /// The site that is granted, or else the action, once `change` has been made.
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> String {
        let mut changed = self.clone();
        change(&mut changed);
        let decision = changed.decision(Ask::default());
        decision.site.map_or(decision.action.name(), |(at, _)| &changed.sites[at].site.name).into()
    }
}
