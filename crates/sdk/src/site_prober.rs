//! What a session knows of other sites: which to measure, which to shun, and its game's rules.

use std::time::Duration;

use fogline_policy::{Frames, OutlierEjection, SiteFault};
use fogline_protocol::{
    control::{Ejection, Outlook, Strategy, Survey},
    one_line,
};

use crate::{
    Placement,
    net::{LinkName, Net, NetCommand},
    session::Groups,
    telemetry::Telemetry,
};

/// How long another site is probed for.
const PROBE_DURATION: Duration = Duration::from_secs(4);
/// Between surveys: when one has had no answer, while the game needs or has help, and while it does not.
const RETRY_PERIOD: Duration = Duration::from_secs(2);
const ACTIVE_PERIOD: Duration = Duration::from_secs(15);
const IDLE_PERIOD: Duration = Duration::from_secs(300);
const FAVOURITES: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct SiteProber {
    pub(crate) strategy: Strategy,
    /// Whether the game has enabled peers. `None` until the decision engine has said.
    pub(crate) allows_peers: Option<bool>,
    ejections: OutlierEjection,
    /// When the last survey was sent, and whether it has been answered.
    sites_request: Option<(Duration, bool)>,
    may_probe: bool,
    probed_links: Vec<(LinkName, Duration)>,
}

impl SiteProber {
    pub(crate) fn eject(&mut self, now: Duration, site: &str, fault: SiteFault, reason: &str) {
        self.ejections.add(now, site, fault, one_line(reason));
    }

    pub(crate) fn ejected(&self, now: Duration) -> Vec<Ejection> {
        self.ejections.list(now)
    }

    pub(crate) fn uses(&self, link: &LinkName) -> bool {
        self.probed_links.iter().any(|(probed, _)| probed == link)
    }

    pub(crate) fn refresh_sites(&mut self) {
        self.sites_request = None;
    }

    pub(crate) fn on_site_list(&mut self, now: Duration, site_list: Outlook, net: &mut Net) {
        (self.strategy, self.allows_peers) = (site_list.strategy(), Some(site_list.allows_peers));
        // An engine that has just started knows no site yet.
        self.sites_request = Some((now, !site_list.sites.is_empty()));
        let sites =
            site_list.sites.iter().filter(|site| self.may_probe && !self.ejections.has(now, &site.name));
        self.probed_links = sites.map(|site| (net.link_to(site), now + PROBE_DURATION)).collect();
    }

    pub(crate) fn frame(&mut self, groups: &Groups, frames: &Frames, telemetry: &Telemetry, net: &Net) {
        let now = frames.now();
        self.probed_links.retain(|(_, until)| now < *until);
        let is_helped = groups.values().any(|group| group.controller.placement != Placement::Local);
        let is_slow = frames.settled_fps().is_some_and(|fps| telemetry.fps_goal().is_missed(fps));
        let is_active = is_helped || telemetry.is_shedding || is_slow;
        let period = |is_answered| match is_answered {
            false => RETRY_PERIOD,
            // It waits to hear that peers have been enabled.
            true if is_active || telemetry.is_dedicated => ACTIVE_PERIOD,
            true => IDLE_PERIOD,
        };
        if self.sites_request.is_some_and(|(then, is_answered)| now < then + period(is_answered))
            || !net.is_connected()
        {
            return;
        }
        self.sites_request = Some((now, false));
        self.may_probe =
            !telemetry.is_dedicated && !telemetry.is_suspended && (is_active || !telemetry.hints.is_metered);
        let favourites = net.measured().into_iter().take(FAVOURITES).map(|link| link.site).collect();
        let allows_peers = groups.values().any(|group| group.controller.config.peer_max_speed.is_some());
        net.command(&None, NetCommand::Survey(Survey { favourites, allows_peers }));
    }
}
