//! What each game's players have gained: their frame rate around help, and their time spent helped and slow.

use fogline_platform::Metrics;
use fogline_policy::FpsGoal;
use fogline_protocol::control::Report;
use prometheus::{HistogramVec, IntCounterVec};

const FPS: &[f64] = &[5.0, 10.0, 15.0, 20.0, 25.0, 30.0, 40.0, 50.0, 55.0, 59.0, 61.0, 90.0, 120.0, 240.0];
const PHASES: [&str; 2] = ["before", "after"];
const STATES: [&str; 3] = ["playing", "offloaded", "slow"];

#[derive(Debug)]
pub(crate) struct BenefitMetrics {
    help_fps: HistogramVec,
    play_seconds: IntCounterVec,
}

impl BenefitMetrics {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        let help_fps = "A game's FPS around a group's leaving it";
        let play_seconds = "Seconds that a game's sessions have spent in this state";
        Self {
            help_fps: metrics.histogram_family("game_help_fps", help_fps, FPS, &["game", "phase"]),
            play_seconds: metrics.counter_family("game_play_seconds_total", play_seconds, &["game", "state"]),
        }
    }

    /// Starts a game's series at zero.
    pub(crate) fn on_game(&self, game: &str) {
        for phase in PHASES {
            self.help_fps.with_label_values(&[game, phase]);
        }
        for state in STATES {
            self.play_seconds.with_label_values(&[game, state]);
        }
    }

    pub(crate) fn count(&self, game: &str, report: &Report) {
        if let Some(gain) = report.fps_gain {
            for (phase, fps) in PHASES.into_iter().zip([gain.fps_before, gain.fps_after]) {
                self.help_fps.with_label_values(&[game, phase]).observe(fps.into());
            }
        }
        let is_offloaded = report.groups.iter().any(|group| !group.site.is_empty());
        for (state, is_so) in
            STATES.into_iter().zip([true, is_offloaded, FpsGoal::of(report).is_missed(report.fps)])
        {
            if is_so && !report.is_suspended {
                self.play_seconds.with_label_values(&[game, state]).inc();
            }
        }
    }
}
