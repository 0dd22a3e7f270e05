//! The one query that the operator makes, and what its answer means.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use fogline_policy::{demand::Cohort, scaling::SiteReading};
use serde_json::Value;

const READINGS: [&str; 3] = ["site_used_cores", "site_leases", "site_late_ratio"];
const COHORTS: [&str; 4] = ["demand_groups", "demand_cores", "demand_fps_ratio", "demand_rtt_seconds"];
/// No real figure is this big.
const MAX_FIGURE: f32 = 1e7;

/// Builds a query for every figure at one instant, so that a group which is moving is not counted twice. Each ingest
/// replica exports them all, so it takes their maximum.
pub(super) fn query(selector: &str, max_age_seconds: u32) -> String {
    let fresh = |name: &&str| {
        let series = format!("fogline_{name}{{{selector}}}");
        format!(
            r#"label_replace({series} and time() - timestamp({series}) < {max_age_seconds}, "figure", "{name}", "", "")"#
        )
    };
    let parts = READINGS.iter().chain(&COHORTS).map(|name| {
        // A team's Prometheus may add a `site` label of its own to the series that have none.
        let site = if COHORTS[..3].contains(name) { "" } else { "site, " };
        format!("max by (figure, kind, {site}at, sites) ({})", fresh(name))
    });
    parts.collect::<Vec<_>>().join(" or ")
}

#[derive(Debug, Default, PartialEq)]
pub struct MetricsSnapshot {
    /// The readings by kind and site, only where every figure is sound.
    pub readings: BTreeMap<(String, String), SiteReading>,
    pub cohorts: Vec<Cohort>,
}

impl MetricsSnapshot {
    pub(super) fn read(answer: &Value) -> Result<Self> {
        let mut values = BTreeMap::new();
        for series in answer["data"]["result"].as_array().context("its answer has no result")? {
            let labels = ["figure", "kind", "site", "at", "sites"]
                .map(|label| series["metric"][label].as_str().unwrap_or_default());
            let value = series["value"][1].as_str().and_then(|text| text.parse::<f32>().ok());
            values.insert(labels, value.filter(|value| (0.0..MAX_FIGURE).contains(value)));
        }
        let mut snapshot = Self::default();
        let get = |labels| values.get(&labels).copied().flatten();
        for &[figure, kind, site, at, sites] in values.keys() {
            if figure == READINGS[0]
                && let [Some(used_cores), Some(groups), Some(late)] =
                    READINGS.map(|figure| get([figure, kind, site, "", ""]))
            {
                snapshot
                    .readings
                    .insert((kind.into(), site.into()), SiteReading { used_cores, groups, late });
            } else if figure == COHORTS[0] && !sites.is_empty() {
                let of = |figure: usize, site| get([COHORTS[figure], kind, site, at, sites]);
                let cohort = || {
                    Some(Cohort {
                        kind: kind.into(),
                        at: if at == "none" { "" } else { at }.into(),
                        sites: sites
                            .split(',')
                            .map(|site| Some((site.into(), 1e3 * of(3, site)?)))
                            .collect::<Option<_>>()?,
                        groups: of(0, "")?,
                        cores: of(1, "")?,
                        fps_ratio: of(2, "")?,
                    })
                };
                snapshot.cohorts.extend(cohort());
            }
        }
        // Leaving out a cohort with a bad figure could take workers from its sites, so their readings are dropped too.
        for ([figure, kind, _, _, sites], _) in values.iter().filter(|(_, value)| value.is_none()) {
            let is_spoilt = |of: &str, site: &str| {
                COHORTS.contains(figure) && of == *kind && sites.split(',').any(|named| named == site)
            };
            snapshot.readings.retain(|(of, site), _| !is_spoilt(of, site));
        }
        Ok(snapshot)
    }
}
