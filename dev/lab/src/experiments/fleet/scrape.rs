//! Reads from ingest's metrics what the operator would get from Prometheus.

use std::collections::HashMap;

use fogline_policy::{demand::Cohort, scaling::SiteReading};

#[derive(Debug, Default)]
pub(super) struct Scrape {
    pub(super) readings: HashMap<String, SiteReading>,
    pub(super) cohorts: Vec<Cohort>,
}

fn label<'a>(labels: &'a str, name: &str) -> &'a str {
    let value = |pair: &'a str| pair.strip_prefix(name)?.strip_prefix("=\"");
    labels.split("\",").find_map(value).unwrap_or_default().trim_end_matches('"')
}

impl Scrape {
    pub(super) fn parse(text: &str) -> Self {
        let mut readings = HashMap::<String, SiteReading>::new();
        let mut cohorts = HashMap::new();
        for line in text.lines().filter(|line| line.contains("kind=\"physics\"")) {
            let Some((name, rest)) = line.split_once('{') else { continue };
            let Some((labels, value)) = rest.split_once("} ") else { continue };
            let value = value.parse().unwrap_or_default();
            let site = label(labels, "site");
            if let Some(figure) = name.strip_prefix("fogline_demand_") {
                let (at, sites) = (label(labels, "at"), label(labels, "sites"));
                let cohort = cohorts.entry((at, sites)).or_insert_with(|| Cohort {
                    kind: "physics".into(),
                    at: if at == "none" { "" } else { at }.into(),
                    sites: sites.split(',').map(|site| (site.into(), 0.0)).collect(),
                    ..Cohort::default()
                });
                match figure {
                    "groups" => cohort.groups = value,
                    "cores" => cohort.cores = value,
                    "fps_ratio" => cohort.fps_ratio = value,
                    _ => {
                        for (_, rtt_ms) in cohort.sites.iter_mut().filter(|(ranked, _)| ranked == site) {
                            *rtt_ms = 1e3 * value;
                        }
                    }
                }
            } else if name == "fogline_site_used_cores" {
                readings.entry(site.into()).or_default().used_cores = value;
            } else if name == "fogline_site_leases" {
                readings.entry(site.into()).or_default().groups = value;
            }
        }
        Self { readings, cohorts: cohorts.into_values().collect() }
    }
}
