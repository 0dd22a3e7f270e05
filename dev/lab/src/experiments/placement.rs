//! Both strategies beside the best possible assignment, on round trips measured between real cities.
//!
//! The strategies see the sessions one at a time, as the engine does. The optimum sees them all at once.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use fogline_policy::{
    Profile,
    placement::{CandidateSite, PlacementRequest, QuotaUsage, SiteCapacity, SiteIndex, decide},
};
use fogline_protocol::control::{Ask, Group, Link, Report, Site, Strategy, Tier};
use serde_json::{Value, json};

use super::assignment::optimum;

const CLOUDS: [&str; 3] = ["Frankfurt", "Washington", "Singapore"];
const EDGES: usize = 17;
/// The clouds have this many slots between them, and so do the edges.
const SLOTS: usize = 4_000;
const SESSIONS: usize = 5_000;
const MAX_RTT_MS: f64 = 100.0;
const SEEDS: u64 = 5;

/// The cities' names, and the round trip from each to each where it is known.
type Matrix = (Vec<String>, Vec<Vec<Option<f64>>>);

fn read(path: &Path) -> Result<Matrix> {
    let text = fogline_tools::files::read_text(path)?;
    let mut reader =
        csv::ReaderBuilder::new().flexible(true).trim(csv::Trim::All).from_reader(text.as_bytes());
    let names: Vec<_> =
        reader.headers()?.iter().skip(1).filter(|name| !name.is_empty()).map(String::from).collect();
    let mut rtts = Vec::new();
    for (row, from) in reader.records().zip(0..) {
        let row = row?;
        ensure!(
            names.get(from).is_some_and(|name| *name == row[0]) && row.len() > names.len(),
            "its rows are not the cities of its columns"
        );
        let cells = row.iter().skip(1).take(names.len()).map(str::parse::<f64>).zip(0..);
        // A zero between two cities is a measurement that is missing.
        rtts.push(
            cells
                .map(|(ms, to)| Ok(Some(ms?).filter(|ms| *ms > 0.0 || to == from)))
                .collect::<Result<_>>()?,
        );
    }
    ensure!(rtts.len() == names.len() && names.len() >= CLOUDS.len() + EDGES, "it has too few cities");
    Ok((names, rtts))
}

/// Places each arrival in turn by `strategy`. Returns the sessions served, and the sum of their round trips.
fn arrive(
    strategy: Strategy,
    mut sites: SiteIndex,
    rtts_ms: &[Vec<Option<f64>>],
    arrivals: &[usize],
) -> (u32, f64) {
    let profile = Profile { strategy, max_rtt_ms: Some(MAX_RTT_MS as f32), ..Profile::default() };
    let mut served = 0;
    let mut total_ms = 0.0;
    for rtts in arrivals.iter().map(|city| &rtts_ms[*city]) {
        let link = |(site, rtt): (&CandidateSite, &Option<f64>)| {
            Some(Link { site: site.site.name.clone(), rtt_ms: (*rtt)? as f32, ..Link::default() })
        };
        let report = Report { links: sites.iter().zip(rtts).filter_map(link).collect(), ..Report::default() };
        let ask = Ask {
            group: Some(Group { kind: "physics".into(), ..Group::default() }),
            report: Some(report),
            ..Ask::default()
        };
        let request = PlacementRequest {
            game: "",
            session: "",
            ask: &ask,
            quota_usage: QuotaUsage::default(),
            is_live: false,
        };
        if let Some((site, rtt_ms)) = decide(&profile, request, &sites).site {
            sites.update_capacity(site, SiteCapacity::take_slot);
            served += 1;
            total_ms += f64::from(rtt_ms);
        }
    }
    (served, total_ms)
}

/// Draws sites and sessions at random. Returns the sessions served and the sum of their round trips, for `qoe`,
/// `cloud-first` and the optimum.
fn draw((names, matrix): &Matrix, seed: u64) -> Result<[(u32, f64); 3]> {
    let find =
        |city: &&str| names.iter().position(|name| name == city).with_context(|| format!("it lacks {city}"));
    let clouds = CLOUDS.iter().map(find).collect::<Result<Vec<_>>>()?;
    let mut random = fastrand::Rng::with_seed(seed);
    let edges = random.choose_multiple((0..names.len()).filter(|city| !clouds.contains(city)), EDGES);
    let share = |cities: Vec<usize>, tier| {
        let count = cities.len();
        cities
            .into_iter()
            .enumerate()
            .map(move |(index, city)| (city, tier, ((SLOTS + index) / count) as u32))
    };
    let places: Vec<_> = share(clouds, Tier::Cloud).chain(share(edges, Tier::Edge)).collect();
    let sites: SiteIndex = (places.iter())
        .map(|&(city, tier, total)| CandidateSite {
            site: Site { name: names[city].clone(), tier: tier.into(), ..Site::default() },
            capacity: SiteCapacity::Slots { total, used: 0 },
            peer_status: Default::default(),
            is_cordoned: false,
        })
        .collect();
    let rtts_ms: Vec<Vec<_>> =
        matrix.iter().map(|row| places.iter().map(|(city, ..)| row[*city]).collect()).collect();
    let arrivals = (0..SESSIONS).map(|_| random.usize(..names.len())).collect::<Vec<_>>();
    let mut sessions = vec![0; names.len()];
    for &city in &arrivals {
        sessions[city] += 1;
    }
    let accepted: Vec<Vec<_>> = rtts_ms
        .iter()
        .map(|row| row.iter().map(|rtt| rtt.filter(|rtt| *rtt <= MAX_RTT_MS)).collect())
        .collect();
    let [qoe, cloud_first] = [Strategy::Qoe, Strategy::CloudFirst]
        .map(|strategy| arrive(strategy, sites.clone(), &rtts_ms, &arrivals));
    Ok([
        qoe,
        cloud_first,
        optimum(&accepted, &sessions, &places.iter().map(|(.., slots)| *slots).collect::<Vec<_>>()),
    ])
}

fn figures(draws: &[[(u32, f64); 3]]) -> Value {
    let [(qoe_served, qoe_ms), (cloud_first_served, cloud_first_ms), (optimal_served, optimal_ms)] =
        [0, 1, 2].map(|which| {
            let mut served = 0.0;
            let mut total_ms = 0.0;
            for (count, sum_ms) in draws.iter().map(|draw| draw[which]) {
                served += f64::from(count);
                total_ms += sum_ms;
            }
            (served / draws.len() as f64, total_ms / served)
        });
    json!({
        "qoe_served": qoe_served, "cloud_first_served": cloud_first_served, "optimal_served": optimal_served,
        "qoe_rtt_ms": qoe_ms, "cloud_first_rtt_ms": cloud_first_ms, "optimal_rtt_ms": optimal_ms,
        "served_over_optimal": qoe_served / optimal_served,
        "rtt_over_optimal": qoe_ms / optimal_ms,
        "rtt_over_cloud_first": qoe_ms / cloud_first_ms,
    })
}

pub(super) fn run(data: &Path, first_seed: u64) -> Result<Value> {
    let path = data.join("network/wonderproxy_rtt_ms.csv");
    let seeds = (0..SEEDS).map(|offset| first_seed.wrapping_add(offset));
    let draws = read(&path)
        .and_then(|matrix| seeds.clone().map(|seed| draw(&matrix, seed)).collect::<Result<Vec<_>>>());
    let draws = draws.with_context(|| format!("cannot use {}", path.display()))?;
    let mut all = figures(&draws);
    all["seeds"] = seeds.zip(draws).map(|(seed, draw)| (seed.to_string(), figures(&[draw]))).collect();
    Ok(all)
}
