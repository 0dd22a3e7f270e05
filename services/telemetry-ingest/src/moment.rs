//! Chooses the reports that are kept as a session's history, and summarises each as a moment.

use std::{num::NonZeroUsize, time::Duration};

use fogline_policy::FpsGoal;
use fogline_protocol::{
    bus::{Moment, moment::Away},
    control::Report,
};

pub(crate) const KEPT: NonZeroUsize = NonZeroUsize::new(120).expect("it is not zero");
pub(crate) const TTL: Duration = Duration::from_secs(600);
const PERIOD_S: u64 = 5;
/// The most groups, and the most moves, in one moment. With `KEPT`, this bounds a session's memory in Redis.
const MAX_LISTED: usize = 8;

/// Returns a report's moment, if the report is to be kept. The choice depends on no earlier report, since that may
/// have gone to another replica.
pub(crate) fn of(session: &str, unix_ms: u64, report: &Report) -> Option<Moment> {
    let turn = session.bytes().fold(unix_ms / 1_000, |sum, byte| sum + u64::from(byte));
    let is_slow = !report.is_suspended && FpsGoal::of(report).is_missed(report.fps);
    let away = report.groups.iter().filter(|group| !group.site.is_empty()).take(MAX_LISTED);
    (turn.is_multiple_of(PERIOD_S) || is_slow || !report.moves.is_empty() || report.fps_gain.is_some()).then(
        || Moment {
            unix_ms,
            fps: report.fps,
            target_fps: report.target_fps,
            rtt_ms: report.rtt_ms,
            is_shedding: report.is_shedding(),
            is_suspended: report.is_suspended,
            away: away
                .map(|group| Away { group: group.name.clone(), tier: group.tier, site: group.site.clone() })
                .collect(),
            moves: report.moves.iter().take(MAX_LISTED).cloned().collect(),
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_slow_second_is_kept_and_a_fifth_of_the_rest() {
        let kept = |fps| {
            let report = Report { fps, target_fps: 60.0, ..Report::default() };
            (0..20).filter_map(|second| of("session", second * 1_000, &report)).count()
        };
        assert_eq!([kept(30.0), kept(60.0)], [20, 4]);
    }
}
