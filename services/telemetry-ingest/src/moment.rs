//! Chooses the reports that are kept as a session's history, and summarises each as a moment.

use std::{num::NonZeroUsize, time::Duration};

use fogline_policy::FpsGoal;
use fogline_protocol::{
    bus::{Moment, moment::Away},
    control::Report,
};

/// The most groups, and the most moves, in one moment. With `History::kept`, this bounds a session's memory in Redis.
const MAX_LISTED: usize = 8;

/// One of a session's two histories.
#[derive(Debug, Clone, Copy)]
pub(crate) struct History {
    pub(crate) kept: NonZeroUsize,
    pub(crate) ttl: Duration,
    /// The seconds between moments while the game keeps its frame rate, and while it is slow.
    period_s: u64,
    slow_period_s: u64,
}

pub(crate) const RECENT: History = History {
    kept: NonZeroUsize::new(120).expect("it is not zero"),
    ttl: Duration::from_secs(600),
    period_s: 5,
    slow_period_s: 1,
};

/// It goes back at least 80 minutes, which is enough to answer a complaint from an hour ago.
pub(crate) const ARCHIVE: History = History {
    kept: NonZeroUsize::new(480).expect("it is not zero"),
    ttl: Duration::from_secs(7_200),
    period_s: 30,
    slow_period_s: 10,
};

impl History {
    /// Returns a report's moment, if the report is to be kept. The choice depends on no earlier report, since that may
    /// have gone to another replica.
    pub(crate) fn moment(&self, session: &str, unix_ms: u64, report: &Report) -> Option<Moment> {
        let turn = session.bytes().fold(unix_ms / 1_000, |sum, byte| sum + u64::from(byte));
        let is_slow = !report.is_suspended && FpsGoal::of(report).is_missed(report.fps);
        let period_s = if is_slow { self.slow_period_s } else { self.period_s };
        let away = report.groups.iter().filter(|group| !group.site.is_empty()).take(MAX_LISTED);
        (turn.is_multiple_of(period_s) || !report.moves.is_empty() || report.fps_gain.is_some()).then(|| {
            Moment {
                unix_ms,
                fps: report.fps,
                target_fps: report.target_fps,
                rtt_ms: report.rtt_ms,
                is_shedding: report.is_shedding(),
                is_suspended: report.is_suspended,
                away: away
                    .map(|group| Away {
                        group: group.name.clone(),
                        tier: group.tier,
                        site: group.site.clone(),
                    })
                    .collect(),
                moves: report.moves.iter().take(MAX_LISTED).cloned().collect(),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(history: History, fps: f32, seconds: u64) -> usize {
        let report = Report { fps, target_fps: 60.0, ..Report::default() };
        (0..seconds).filter_map(|second| history.moment("session", second * 1_000, &report)).count()
    }

    #[test]
    fn every_slow_second_is_kept_and_a_fifth_of_the_rest() {
        assert_eq!([kept(RECENT, 30.0, 20), kept(RECENT, 60.0, 20)], [20, 4]);
    }

    #[test]
    fn the_archive_holds_over_an_hour_of_a_slow_game() {
        assert!((360..ARCHIVE.kept.get()).contains(&kept(ARCHIVE, 30.0, 4_000)));
    }
}
