//! One session: where it is, what it has measured, and the messages that its SDK would send.

use std::time::Duration;

use fastrand::Rng;
use fogline_protocol::{
    GroupKind,
    bus::{Caller, ListSitesRequest, OffloadRequest},
    control::{Ask, Device, Ejection, Group, Link, Report, Review, Survey, Tier},
    limits::MAX_LINKS,
};
use tokio::time::Instant;

use super::{
    GAMES, game_name,
    geography::{Geography, Place, REGIONS, site_name},
};

/// The share of sessions whose devices need a worker.
pub(super) const NEEDY_SHARE: f32 = 0.1;
/// What a group of `AWAKE` bodies takes on a worker.
pub(super) const GROUP_CORES: f32 = 0.2499;
const AWAKE: u32 = 595;
const FAVOURITES: usize = 4;
/// A group does not move for a better site until it has been at its own for this long.
const MIN_STAY: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Lease {
    pub(super) site: usize,
    pub(super) worker: String,
    pub(super) since: Instant,
}

#[derive(Debug)]
pub(super) struct Player {
    pub(super) id: u64,
    pub(super) game: usize,
    pub(super) home: Place,
    pub(super) is_needy: bool,
    pub(super) lease: Option<Lease>,
    /// The sites that it has measured, the nearest first.
    measured: Vec<u16>,
    /// The sites that have not answered it, or whose links were bad.
    pub(super) ejected: Vec<usize>,
    /// The site that has just refused its group.
    pub(super) refused_at: Option<usize>,
    /// How many times in a row it has been turned down.
    pub(super) refusals: u32,
    /// Rises when the request or review that it was about to make is called off.
    pub(super) attempt: u32,
}

impl Player {
    pub(super) fn new(geography: &Geography, random: &mut Rng) -> Self {
        Self {
            id: random.u64(..),
            // Half of the sessions are of the game that is being launched.
            game: if random.bool() { 0 } else { random.usize(1..GAMES) },
            home: geography.random_home(random),
            is_needy: random.f32() < NEEDY_SHARE,
            lease: None,
            measured: vec![0],
            ejected: Vec::new(),
            refused_at: None,
            refusals: 0,
            attempt: 0,
        }
    }

    pub(super) fn is_slow(&self) -> bool {
        self.is_needy && self.lease.is_none()
    }

    pub(super) fn caller(&self) -> Caller {
        Caller { game: game_name(self.game), session: format!("{0:016x}{0:016x}", self.id) }
    }

    pub(super) fn measure(&mut self, geography: &Geography, sites: impl Iterator<Item = usize>) {
        self.measured.extend(sites.map(|site| site as u16));
        let rtt_ms = |site: &u16| geography.rtt_ms(self.home, (*site).into());
        self.measured.sort_by(|a, b| rtt_ms(a).total_cmp(&rtt_ms(b)));
        self.measured.dedup();
        self.measured.truncate(MAX_LINKS);
    }

    /// The group that may need a worker.
    pub(super) fn group(&self) -> Group {
        let site = self.lease.as_ref().map(|lease| lease.site);
        let tier = site.map(|site| if site < REGIONS { Tier::Cloud } else { Tier::Edge });
        Group {
            name: "rubble".into(),
            kind: GroupKind::Physics.into(),
            objects: 1_000,
            awake: AWAKE,
            tick_hz: 60,
            cores: 0.5,
            site: site.map(site_name).unwrap_or_default(),
            tier: tier.unwrap_or_default().into(),
            ..Group::default()
        }
    }

    pub(super) fn report(&self, geography: &Geography) -> Report {
        let link = |site: &u16| Link {
            site: site_name((*site).into()),
            rtt_ms: geography.rtt_ms(self.home, (*site).into()),
            jitter_ms: 1.0,
            loss_percent: 0.1,
        };
        let sparks = Group {
            name: "sparks".into(),
            kind: GroupKind::Graphics.into(),
            objects: 500,
            ..Group::default()
        };
        Report {
            fps: if self.is_slow() { 20.0 + (self.id % 30) as f32 } else { 60.0 },
            target_fps: 60.0,
            rtt_ms: geography.rtt_ms(self.home, 0),
            groups: vec![self.group(), sparks],
            links: self.measured.iter().map(link).collect(),
            device: Some(Device { cpu_percent: Some(40.0), memory_percent: Some(50.0), ..Device::default() }),
            worst_frame_ms: Some(18.0),
            ..Report::default()
        }
    }

    pub(super) fn survey(&self) -> ListSitesRequest {
        let favourites =
            self.measured.iter().take(FAVOURITES).map(|site| site_name((*site).into())).collect();
        ListSitesRequest {
            caller: Some(self.caller()),
            survey: Some(Survey { favourites, allows_peers: false }),
        }
    }

    /// A request for a worker, or a review of the one that it has.
    pub(super) fn request(&mut self, geography: &Geography) -> OffloadRequest {
        let report = self.report(geography);
        let ejection = |site| Ejection { site: site_name(site), reason: "it has not taken the group".into() };
        let ask = Ask {
            fps: report.fps,
            group: Some(self.group()),
            report: Some(report),
            ejected: self
                .ejected
                .iter()
                .copied()
                .chain(self.refused_at.take())
                .take(MAX_LINKS)
                .map(ejection)
                .collect(),
            review: self
                .lease
                .as_ref()
                .map(|lease| Review { may_move: lease.since.elapsed() >= MIN_STAY, may_drop: true }),
            ..Ask::default()
        };
        OffloadRequest { caller: Some(self.caller()), ask: Some(ask), traceparent: String::new() }
    }
}
