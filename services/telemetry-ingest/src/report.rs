//! Checking and counting a game's reports.

use fogline_platform::Metrics;
use fogline_protocol::{
    control::Report,
    limits::{MAX_GROUP_NAME_BYTES, MAX_GROUPS, MAX_OBJECTS},
};
use prometheus::{Histogram, IntCounter};

#[derive(Debug)]
pub(crate) struct Meters {
    accepted: IntCounter,
    rejected: IntCounter,
    fps_ratio: Histogram,
    rtt_seconds: Histogram,
}

impl Meters {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let [accepted, rejected] =
            metrics.counters("reports_total", "Reports from games", "outcome", ["accepted", "rejected"]);
        let (ratios, seconds) =
            ([0.25, 0.5, 0.75, 0.9, 0.97, 1.1], [0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.4]);
        Self {
            accepted,
            rejected,
            fps_ratio: metrics.histogram("game_fps_ratio", "Reported FPS over the game's target", &ratios),
            rtt_seconds: metrics.histogram(
                "game_rtt_seconds",
                "Reported round trip to the gateway",
                &seconds,
            ),
        }
    }

    /// Counts a report, or says why it is not believed.
    pub(crate) fn count(&self, report: &Report) -> Result<(), String> {
        check(report).inspect_err(|_| self.rejected.inc())?;
        self.accepted.inc();
        self.fps_ratio.observe((report.fps / report.target_fps).into());
        self.rtt_seconds.observe(f64::from(report.rtt_ms) / 1e3);
        Ok(())
    }
}

fn check(report: &Report) -> Result<(), String> {
    let within = |name: &str, value: f32, least: f32, most: f32| {
        (least..=most)
            .contains(&value)
            .then_some(())
            .ok_or_else(|| format!("{name} is {value}, outside {least} to {most}"))
    };
    within("fps", report.fps, 0.0, 1e6)?;
    within("target_fps", report.target_fps, 1.0, 1e3)?;
    within("rtt_ms", report.rtt_ms, 0.0, 6e4)?;
    within("the number of groups", report.groups.len() as f32, 0.0, MAX_GROUPS as f32)?;
    report.groups.iter().try_for_each(|group| {
        within(
            "the length of a name",
            group.name.len().max(group.kind.len()) as f32,
            1.0,
            MAX_GROUP_NAME_BYTES as f32,
        )?;
        within("objects", group.objects as f32, 0.0, MAX_OBJECTS as f32)?;
        within("cores", group.cores, 0.0, 1e6)
    })
}

#[cfg(test)]
mod tests {
    use fogline_protocol::control::Group;

    use super::*;

    #[test]
    fn a_report_with_an_impossible_figure_reaches_no_aggregate() {
        let metrics = Metrics::default();
        let (meters, good) =
            (Meters::new(&metrics), Report { fps: 30.0, target_fps: 60.0, ..Report::default() });
        let group = Group { name: "a".into(), cores: f32::INFINITY, ..Group::default() };
        for (report, cause) in [
            (Report { fps: f32::NAN, ..good.clone() }, "fps is NaN"),
            (Report { target_fps: 0.0, ..good.clone() }, "target_fps is 0"),
            (Report { rtt_ms: -1.0, ..good.clone() }, "rtt_ms is -1"),
            (Report { groups: vec![group], ..good.clone() }, "cores is inf"),
        ] {
            assert!(meters.count(&report).unwrap_err().starts_with(cause));
        }
        meters.count(&good).unwrap();
        let text = metrics.text();
        assert!(
            text.contains("fogline_game_fps_ratio_sum 0.5\n") && text.contains("{outcome=\"rejected\"} 4\n")
        );
    }
}
