//! How many decisions one core makes among a thousand sites, beside the signing of their grants alone.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fogline_decision_engine::{MAX_ROUND, answer};
use fogline_platform::{Grant, Signer};
use fogline_policy::{Profile, Profiles, Quota, placement::Scheduler};
use fogline_protocol::{
    bus::{Caller, OffloadRequest, PeerStatus, SiteStatus, WorkerStatus},
    control::{Ask, Group, Link, Report, Site, Tier},
    limits::MAX_LINKS,
};
use prost::Message;
use serde_json::{Map, Value, json};

const SITES: usize = 1_000;
const CLOUDS: usize = 10;
const WORKERS_EACH: usize = 4;
/// Requests in each second of virtual time, in which every site also reports once.
const RATE: usize = 10_000;
const SECONDS: usize = 5;

/// The situation in which decisions are timed.
#[derive(Debug, Clone, Copy, PartialEq)]
enum SiteMix {
    /// Each game has measured as many sites as a report holds.
    Measured,
    Unmeasured,
    /// No site has free capacity.
    Full,
    /// The clouds are full, and every other site is a peer that one of them relays for.
    Peers,
}

fn name(site: usize) -> String {
    format!("site-{}", site % SITES)
}

fn link(site: usize, random: &mut fastrand::Rng) -> Link {
    Link {
        site: name(site),
        rtt_ms: 5.0 + 200.0 * random.f32(),
        jitter_ms: 5.0 * random.f32(),
        loss_percent: random.f32(),
    }
}

fn status(case: SiteMix, index: usize, random: &mut fastrand::Rng) -> SiteStatus {
    let tier = if index < CLOUDS {
        Tier::Cloud
    } else if case == SiteMix::Peers {
        Tier::Peer
    } else {
        Tier::Edge
    };
    let is_full = case == SiteMix::Full || case == SiteMix::Peers && tier == Tier::Cloud;
    let workers = (0..WORKERS_EACH).map(|worker| WorkerStatus {
        worker: format!("worker-{worker}"),
        kind: ["physics", "ai"][worker % 2].into(),
        capacity_cores: 12.0,
        used_cores: if is_full { 11.9 } else { 8.0 * random.f32() },
        object_cost_us: 7.0,
        ..WorkerStatus::default()
    });
    let site = |index, tier: Tier| Site {
        name: name(index),
        tier: tier.into(),
        url: "https://site.example:7700/v1/connect".into(),
        ..Site::default()
    };
    let mut status =
        SiteStatus { site: Some(site(index, tier)), workers: workers.collect(), ..SiteStatus::default() };
    if tier == Tier::Peer {
        let caller = Some(Caller { game: "game".into(), session: name(index) });
        let relay = index % CLOUDS;
        status.site = Some(Site { relay: Some(site(relay, Tier::Cloud).into()), ..site(index, tier) });
        status.peer_status =
            Some(PeerStatus { caller, uplink: Some(link(relay, random)), ..PeerStatus::default() });
    }
    status
}

fn request(case: SiteMix, session: usize, random: &mut fastrand::Rng) -> Vec<u8> {
    let name = "pile".into();
    let kind = "physics".into();
    let first = random.usize(..SITES);
    let group =
        Group { name, kind, objects: 500, awake: 500, tick_hz: 60, allows_peers: true, ..Group::default() };
    let measured = match case {
        SiteMix::Unmeasured => 0..0,
        SiteMix::Peers => 0..CLOUDS,
        SiteMix::Measured | SiteMix::Full => first..first + MAX_LINKS,
    };
    let links = measured.map(|site| link(site, random)).collect();
    let report =
        Report { fps: 30.0, target_fps: 60.0, links, groups: vec![group.clone()], ..Report::default() };
    let ask =
        Ask { fps: 10.0 + 40.0 * random.f32(), group: Some(group), report: Some(report), ..Ask::default() };
    let caller = Caller { game: "game".into(), session: format!("session-{session}") };
    OffloadRequest { traceparent: String::new(), caller: Some(caller), ask: Some(ask) }.encode_to_vec()
}

/// The decisions in a second of CPU time, from a request's bytes to those of its answer.
fn rate(case: SiteMix, signer: &Signer) -> Result<f64> {
    let mut scheduler = Scheduler::default();
    let mut random = fastrand::Rng::with_seed(1);
    let start = Instant::now();
    let default_profile =
        Profile { quota: Quota { groups: Some(u32::MAX), cores: None }, peers: true, ..Profile::default() };
    let profiles = Profiles { default_profile, ..Profiles::default() };
    for site in 0..SITES {
        scheduler.on_site_status(start, status(case, site, &mut random));
    }
    let mut cpu = Duration::ZERO;
    let mut granted = 0;
    let count = SECONDS * RATE / MAX_ROUND * MAX_ROUND;
    for first in (0..count).step_by(MAX_ROUND) {
        let now = start + Duration::from_secs_f64(first as f64 / RATE as f64);
        let reporting = first * SITES / RATE..(first + MAX_ROUND) * SITES / RATE;
        let statuses: Vec<_> = reporting.map(|site| status(case, site % SITES, &mut random)).collect();
        let round: Vec<_> =
            (first..first + MAX_ROUND).map(|session| request(case, session, &mut random)).collect();
        let clock = cpu_time::ThreadTime::now();
        for status in statuses {
            scheduler.on_site_status(now, status);
        }
        let round =
            round.iter().map(|bytes| Ok(((), OffloadRequest::decode(&bytes[..])?))).collect::<Result<_>>()?;
        for served in scheduler.serve(now, &profiles, round) {
            granted += usize::from(served.site.is_some());
            std::hint::black_box(answer(&served, &profiles, signer, 0).encode_to_vec());
        }
        std::hint::black_box(scheduler.take_new_reservations());
        cpu += clock.elapsed();
    }
    ensure!(
        granted == if case == SiteMix::Full { 0 } else { count },
        "{granted} of {count} requests were granted in {case:?}"
    );
    Ok(count as f64 / cpu.as_secs_f64())
}

pub(super) fn run() -> Result<Value> {
    let signer = Signer::generate();
    let grant = Grant {
        is_move: false,
        traceparent: String::new(),
        session: "session-1".into(),
        site: name(1),
        group: "pile".into(),
        kind: "physics".into(),
        peer: None,
    };
    let clock = cpu_time::ThreadTime::now();
    for _ in 0..RATE {
        _ = std::hint::black_box(signer.grant(&grant));
    }
    let signatures = RATE as f64 / clock.elapsed().as_secs_f64();
    let mut cases = Map::new();
    for case in [SiteMix::Measured, SiteMix::Unmeasured, SiteMix::Full, SiteMix::Peers] {
        let per_s = rate(case, &signer)?;
        cases.insert(
            format!("{case:?}").to_lowercase(),
            json!({ "per_s": per_s, "over_signing_alone": per_s / signatures }),
        );
    }
    Ok(
        json!({ "sites": SITES, "decisions_per_s": super::worst(&cases, "per_s", f64::min), "signatures_per_s": signatures, "cases": cases }),
    )
}
