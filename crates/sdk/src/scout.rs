//! What a session knows of other sites: which to measure, which to shun, and its game's rules.

use std::time::Duration;

use fogline_policy::{Fault, Frames, Shuns};
use fogline_protocol::{
    control::{Outlook, Shun, Strategy, Survey},
    one_line,
};

use crate::{
    Placement,
    net::{LinkName, Net, Order},
    session::Groups,
    telemetry::Telemetry,
};

/// How long another site is probed for.
const VISIT: Duration = Duration::from_secs(4);
/// Between surveys: when one has had no answer, while the game needs or has help, and while it does not.
const RETRY: Duration = Duration::from_secs(2);
const KEEN: Duration = Duration::from_secs(15);
const IDLE: Duration = Duration::from_secs(300);
const FAVOURITES: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct Scout {
    pub(crate) strategy: Strategy,
    /// Whether the game has enabled peers. `None` until the decision engine has said.
    pub(crate) allows_peers: Option<bool>,
    shuns: Shuns,
    /// When the last survey was sent, and whether it has been answered.
    survey: Option<(Duration, bool)>,
    may_visit: bool,
    visits: Vec<(LinkName, Duration)>,
}

impl Scout {
    pub(crate) fn shun(&mut self, now: Duration, site: &str, fault: Fault, reason: &str) {
        self.shuns.add(now, site, fault, one_line(reason));
    }

    pub(crate) fn shunned(&self, now: Duration) -> Vec<Shun> {
        self.shuns.list(now)
    }

    pub(crate) fn uses(&self, link: &LinkName) -> bool {
        self.visits.iter().any(|(visited, _)| visited == link)
    }

    pub(crate) fn look_again(&mut self) {
        self.survey = None;
    }

    pub(crate) fn hear(&mut self, now: Duration, outlook: Outlook, net: &mut Net) {
        (self.strategy, self.allows_peers) = (outlook.strategy(), Some(outlook.allows_peers));
        // An engine that has just started knows no site yet.
        self.survey = Some((now, !outlook.sites.is_empty()));
        let sites = outlook.sites.iter().filter(|site| self.may_visit && !self.shuns.has(now, &site.name));
        self.visits = sites.map(|site| (net.link_to(site), now + VISIT)).collect();
    }

    pub(crate) fn frame(&mut self, groups: &Groups, frames: &Frames, telemetry: &Telemetry, net: &Net) {
        let now = frames.now();
        self.visits.retain(|(_, until)| now < *until);
        let is_helped = groups.values().any(|group| group.mover.placement != Placement::Local);
        let is_slow = frames.settled_fps().is_some_and(|fps| telemetry.aim().is_missed(fps));
        let is_keen = is_helped || telemetry.is_shedding || is_slow;
        let period = |is_answered| match is_answered {
            false => RETRY,
            // It waits to hear that peers have been enabled.
            true if is_keen || telemetry.is_dedicated => KEEN,
            true => IDLE,
        };
        if self.survey.is_some_and(|(then, is_answered)| now < then + period(is_answered))
            || !net.is_connected()
        {
            return;
        }
        self.survey = Some((now, false));
        self.may_visit =
            !telemetry.is_dedicated && !telemetry.is_suspended && (is_keen || !telemetry.hints.is_metered);
        let favourites = net.measured().into_iter().take(FAVOURITES).map(|link| link.site).collect();
        let allows_peers = groups.values().any(|group| group.mover.config.peer_max_speed.is_some());
        net.order(&None, Order::Survey(Survey { favourites, allows_peers }));
    }
}
