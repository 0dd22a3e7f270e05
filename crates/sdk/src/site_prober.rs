//! What a session knows of other sites: which to probe and which it has ejected. It also keeps the game's placement
//! settings, which come with the list of sites.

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
/// The time between requests for the list of sites, when the last has had no answer.
const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// The time between requests for the list of sites, while the game needs or has help.
const ACTIVE_PERIOD: Duration = Duration::from_secs(15);
/// The time between requests for the list of sites, while the game needs no help.
const IDLE_PERIOD: Duration = Duration::from_secs(300);
/// How many of the nearest measured sites a request for the list of sites names.
const FAVOURITES: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct SiteProber {
    pub(crate) strategy: Strategy,
    /// Whether the game has enabled peers. `None` until the decision engine has said.
    pub(crate) allows_peers: Option<bool>,
    ejections: OutlierEjection,
    /// When the list of sites was last requested, and whether that request has been answered.
    sites_request: Option<(Duration, bool)>,
    may_probe: bool,
    /// The links that are being probed, each with the time at which its probing ends.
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

    pub(crate) fn is_probing_other_sites(&self) -> bool {
        self.probed_links.iter().any(|(link, _)| link.is_some())
    }

    /// Has the list of sites requested again in the next frame.
    pub(crate) fn refresh_sites(&mut self) {
        self.sites_request = None;
    }

    pub(crate) fn on_site_list(&mut self, now: Duration, site_list: Outlook, net: &mut Net) {
        self.strategy = site_list.strategy();
        self.allows_peers = Some(site_list.allows_peers);
        // A decision engine that has just started knows no site yet, so an empty list counts as no answer.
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
        // A dedicated peer asks often too, so that it soon learns when peers have been enabled.
        let answered_period = if is_active || telemetry.is_dedicated { ACTIVE_PERIOD } else { IDLE_PERIOD };
        let period = |is_answered: bool| if is_answered { answered_period } else { RETRY_PERIOD };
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
