//! How many decisions one core makes among a thousand sites, beside the signing of their grants alone.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fogline_decision_engine::{MAX_ROUND, answer};
use fogline_platform::{Grant, Signer};
use fogline_policy::{Profile, Profiles, Quota, placement::Desk};
use fogline_protocol::{
    bus::{Caller, Help, SiteStatus, WorkerStatus},
    control::{Ask, Group, Link, Report, Site, Tier},
    limits::MAX_LINKS,
};
use prost::Message;
use serde_json::{Value, json};

const SITES: usize = 1_000;
const WORKERS_EACH: usize = 4;
/// Requests in each second of virtual time, in which every site also reports once.
const RATE: usize = 10_000;
const SECONDS: usize = 5;

fn status(index: usize, random: &mut fastrand::Rng) -> SiteStatus {
    let tier = if index < 10 { Tier::Cloud } else { Tier::Edge };
    let workers = (0..WORKERS_EACH).map(|worker| WorkerStatus {
        worker: format!("worker-{worker}"),
        kind: ["physics", "ai"][worker % 2].into(),
        capacity_cores: 12.0,
        used_cores: 8.0 * random.f32(),
        object_cost_us: 7.0,
        ..WorkerStatus::default()
    });
    let site = Site {
        name: format!("site-{index}"),
        tier: tier.into(),
        url: "https://site.example:7700/v1/connect".into(),
        ..Site::default()
    };
    SiteStatus { site: Some(site), workers: workers.collect(), ..SiteStatus::default() }
}

fn request(session: usize, links: usize, random: &mut fastrand::Rng) -> Vec<u8> {
    let (name, kind, first) = ("pile".into(), "physics".into(), random.usize(..SITES));
    let group = Group { name, kind, objects: 500, awake: 500, tick_hz: 60, ..Group::default() };
    let links = (first..first + links).map(|site| Link {
        site: format!("site-{}", site % SITES),
        rtt_ms: 5.0 + 300.0 * random.f32(),
        jitter_ms: 5.0 * random.f32(),
        loss_percent: random.f32(),
    });
    let report = Report {
        fps: 30.0,
        target_fps: 60.0,
        links: links.collect(),
        groups: vec![group.clone()],
        ..Report::default()
    };
    let ask =
        Ask { fps: 10.0 + 40.0 * random.f32(), group: Some(group), report: Some(report), ..Ask::default() };
    Help {
        caller: Some(Caller { game: "game".into(), session: format!("session-{session}") }),
        ask: Some(ask),
    }
    .encode_to_vec()
}

/// The decisions in a second of CPU time. A request with no `signer` is only decided, and neither read nor answered.
fn rate(links: usize, signer: Option<&Signer>) -> Result<f64> {
    let (mut desk, mut random, start) = (Desk::default(), fastrand::Rng::with_seed(1), Instant::now());
    let quota = Quota { groups: Some(u32::MAX), cores: None };
    let profiles = Profiles { usual: Profile { quota, ..Profile::default() }, ..Profiles::default() };
    (0..SITES).for_each(|site| desk.hear(start, status(site, &mut random)));
    let (mut cpu, mut granted, count) = (Duration::ZERO, 0, SECONDS * RATE / MAX_ROUND * MAX_ROUND);
    for first in (0..count).step_by(MAX_ROUND) {
        let now = start + Duration::from_secs_f64(first as f64 / RATE as f64);
        let news: Vec<_> = (first * SITES / RATE..(first + MAX_ROUND) * SITES / RATE)
            .map(|site| status(site % SITES, &mut random))
            .collect();
        let round: Vec<_> =
            (first..first + MAX_ROUND).map(|session| request(session, links, &mut random)).collect();
        let reading = cpu_time::ThreadTime::now();
        let round = round.iter().map(|bytes| Ok(((), Help::decode(&bytes[..])?))).collect::<Result<_>>()?;
        let (reading, clock) = (reading.elapsed(), cpu_time::ThreadTime::now());
        news.into_iter().for_each(|status| desk.hear(now, status));
        let served = desk.serve(now, &profiles, round);
        std::hint::black_box(desk.take_new_holds());
        for served in &served {
            granted += usize::from(served.site.is_some());
            signer.inspect(|signer| {
                _ = std::hint::black_box(answer(served, &profiles, signer, 0).encode_to_vec())
            });
        }
        cpu += clock.elapsed() + if signer.is_some() { reading } else { Duration::ZERO };
    }
    ensure!(granted == count, "only {granted} of {count} requests were granted, so the rest were too easy");
    Ok(count as f64 / cpu.as_secs_f64())
}

pub(super) fn run() -> Result<Value> {
    let signer = Signer::generate();
    let (whole, unsigned, all_links) =
        (rate(MAX_LINKS, Some(&signer))?, rate(MAX_LINKS, None)?, rate(SITES, None)?);
    let grant = Grant {
        session: "session-1".into(),
        site: "site-1".into(),
        group: "pile".into(),
        kind: "physics".into(),
        peer: None,
    };
    let clock = cpu_time::ThreadTime::now();
    (0..RATE).for_each(|_| _ = std::hint::black_box(signer.grant(&grant)));
    let signatures = RATE as f64 / clock.elapsed().as_secs_f64();
    Ok(json!({
        "sites": SITES,
        "decisions_per_s": whole,
        "over_signing_alone": whole / signatures,
        "signatures_per_s": signatures,
        "unsigned_per_s": unsigned,
        "unsigned_with_every_link_per_s": all_links,
    }))
}
