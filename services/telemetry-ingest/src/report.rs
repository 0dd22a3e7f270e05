//! Checking and counting a game's reports.

use fogline_platform::Metrics;
use fogline_policy::qoe_score;
use fogline_policy::report::InvalidReport;
use fogline_protocol::control::Report;
use prometheus::{Histogram, IntCounter};

use crate::moves::MoveMetrics;

const SECONDS: &[f64] = &[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.4];
const SHARES: &[f64] = &[0.1, 0.25, 0.4, 0.55, 0.7, 0.9];

/// Takes one figure from a report, if the report has it, in the unit of the figure's histogram.
type Extractor = fn(&Report) -> Option<f32>;

/// The link to the nearest site that the game has measured.
fn nearest(report: &Report) -> Option<&fogline_protocol::control::Link> {
    report.links.iter().min_by(|a, b| a.rtt_ms.total_cmp(&b.rtt_ms))
}

#[rustfmt::skip]
const AGGREGATES: [(&str, &str, &[f64], Extractor); 10] = [
    ("game_qoe_score", "How a game feels, from 1 to 5, by its frame rate and its links", &[1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 4.75, 5.0], |report| Some(qoe_score(report))),
    ("game_fps_ratio", "Reported FPS over the game's target", &[0.25, 0.5, 0.75, 0.9, 0.97, 1.1], |report| Some(report.fps / report.target_fps)),
    ("game_busy_ratio", "The busy part of a frame over the length of one at the target rate", &[0.25, 0.5, 0.75, 0.9, 1.0, 1.5, 3.0], |report| Some(report.busy_ms? * report.target_fps / 1e3)),
    ("game_worst_frame_seconds", "The longest frame of each second", &[0.009, 0.017, 0.025, 0.034, 0.05, 0.1, 0.25], |report| Some(report.worst_frame_ms? / 1e3)),
    ("game_rtt_seconds", "Reported round trip to the gateway", SECONDS, |report| Some(report.rtt_ms / 1e3)),
    ("game_jitter_seconds", "Reported jitter to the nearest site", SECONDS, |report| Some(nearest(report)?.jitter_ms / 1e3)),
    ("game_loss_ratio", "Reported loss to the nearest site", &[0.001, 0.01, 0.02, 0.05, 0.1, 0.2], |report| Some(nearest(report)?.loss_percent / 100.0)),
    ("game_cpu_ratio", "The use of the CPU on games' machines", SHARES, |report| Some(report.device?.cpu_percent? / 100.0)),
    ("game_gpu_ratio", "The use of the GPU, where games give it", SHARES, |report| Some(report.device?.gpu_percent? / 100.0)),
    ("game_memory_ratio", "The use of memory on games' machines", SHARES, |report| Some(report.device?.memory_percent? / 100.0)),
];

#[derive(Debug)]
pub(crate) struct ReportMetrics {
    accepted: IntCounter,
    rejected: IntCounter,
    /// The reports from games that were offloaded, shedding, helping and suspended, in that order.
    states: [IntCounter; 4],
    aggregates: [(Histogram, Extractor); AGGREGATES.len()],
    moves: MoveMetrics,
}

/// Why a report is not counted.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Rejection {
    #[error("its gateway refused it")]
    ByGateway,
    #[error(transparent)]
    Invalid(#[from] InvalidReport),
}

/// A gateway that refuses a report passes on none.
fn check<'a>(session: &str, report: Option<&'a Report>) -> Result<&'a Report, Rejection> {
    let report = report.ok_or(Rejection::ByGateway)?;
    fogline_policy::report::check(report, session)?;
    Ok(report)
}

impl ReportMetrics {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let [accepted, rejected] =
            metrics.counters("reports_total", "Reports from games", "outcome", ["accepted", "rejected"]);
        let help = "Reports from games that were in this state. Its rate is the number of such games";
        let states = metrics.counters(
            "game_states_total",
            help,
            "state",
            ["offloaded", "shedding", "helping", "suspended"],
        );
        let aggregates = AGGREGATES
            .map(|(name, help, buckets, extract)| (metrics.histogram(name, help, buckets), extract));
        Self { accepted, rejected, states, aggregates, moves: MoveMetrics::new(metrics) }
    }

    /// Counts a report from `session`, or says why it is rejected.
    pub(crate) fn count<'a>(
        &self,
        session: &str,
        report: Option<&'a Report>,
    ) -> Result<&'a Report, Rejection> {
        let report = check(session, report).inspect_err(|_| self.rejected.inc())?;
        self.accepted.inc();
        let is_offloaded = report.groups.iter().any(|group| !group.site.is_empty());
        self.moves.count(report);
        let states = [is_offloaded, report.is_shedding(), report.is_helping, report.is_suspended];
        for (counter, is_so) in self.states.iter().zip(states) {
            counter.inc_by(is_so.into());
        }
        // A suspended game is slow on purpose, so it is left out of the histograms.
        for (histogram, extract) in self.aggregates.iter().filter(|_| !report.is_suspended) {
            if let Some(value) = extract(report) {
                histogram.observe(value.into());
            }
        }
        Ok(report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_that_is_impossible_foreign_or_suspended_reaches_no_aggregate() {
        let metrics = Metrics::default();
        let report_metrics = ReportMetrics::new(&metrics);
        let good = Report { fps: 30.0, target_fps: 60.0, lod: 1, ..Report::default() };
        for (report, cause) in [
            (Some(Report { fps: f32::NAN, ..good.clone() }), "fps is NaN"),
            (Some(Report { session: "theirs".into(), ..good.clone() }), "for another session"),
            (None, "refused"),
        ] {
            assert!(report_metrics.count("ours", report.as_ref()).unwrap_err().to_string().contains(cause));
        }
        report_metrics.count("ours", Some(&Report { is_suspended: true, ..good.clone() })).unwrap();
        report_metrics.count("ours", Some(&good)).unwrap();
        for line in [
            "fps_ratio_sum 0.5\n",
            "gpu_ratio_count 0\n",
            "{outcome=\"rejected\"} 3\n",
            "{state=\"shedding\"} 2\n",
        ] {
            assert!(metrics.text().contains(line), "{line}");
        }
    }
}
