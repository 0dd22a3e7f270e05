//! One number for how a game feels, from its report.

use fogline_protocol::control::Report;

/// Scores a report from 1 to 5, like a mean opinion score.
///
/// The worst link that has one of its groups is scored by the model of Ries and others for a role-playing game, as
/// Saldana and Suznjevic give it. What that leaves above 1 is scaled by the share of its target that the game runs at,
/// which is Fogline's own rule and has not been fitted to players' opinions.
pub fn qoe_score(report: &Report) -> f32 {
    let used = report.links.iter().filter(|link| report.groups.iter().any(|group| group.site == link.site));
    let link = used.map(|link| 5.17 - 0.012 * link.rtt_ms - 0.018 * link.jitter_ms).fold(5.0, f32::min);
    1.0 + (link.max(1.0) - 1.0) * (report.fps / report.target_fps).min(1.0)
}

#[cfg(test)]
mod tests {
    use fogline_protocol::control::{Group, Link};

    use super::*;

    #[test]
    fn a_score_falls_with_the_frame_rate_and_with_a_link_that_is_in_use() {
        let score = |fps, site: &str, rtt_ms| {
            let links = vec![Link { site: "hub".into(), rtt_ms, jitter_ms: 10.0, loss_percent: 0.0 }];
            let groups = vec![Group { site: site.into(), ..Group::default() }];
            (qoe_score(&Report { fps, target_fps: 60.0, links, groups, ..Report::default() }) * 100.0).round()
        };
        assert_eq!(
            [score(90.0, "", 100.0), score(30.0, "", 100.0), score(0.0, "", 0.0)],
            [500.0, 300.0, 100.0]
        );
        assert_eq!([score(60.0, "hub", 100.0), score(60.0, "hub", 900.0)], [379.0, 100.0]);
    }
}
