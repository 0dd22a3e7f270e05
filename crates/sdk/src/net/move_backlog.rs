//! Holds a session's moves until there is a report that is likely to reach the gateway.

use std::time::Instant;

use fogline_protocol::{
    control::{Fallback, Move, Report},
    limits::{MAX_GROUPS, MAX_MOVES},
};

/// Enough for every group of a session to move out and back twice.
pub(crate) const MAX_WAITING_MOVES: usize = 4 * MAX_GROUPS;

#[derive(Debug, Default)]
pub(super) struct MoveBacklog {
    waiting: Vec<(Instant, Move)>,
}

impl MoveBacklog {
    /// Takes the report's moves, and puts back those that are ready. `last_heard` is when the gateway last sent
    /// anything, or `None` if the report will not be sent. A fail-over may be the first sign that the gateway has died,
    /// so it is held until the gateway has sent something since.
    pub(super) fn fill_report(&mut self, report: &mut Report, now: Instant, last_heard: Option<Instant>) {
        self.waiting.extend(report.moves.drain(..).map(|moved| (now, moved)));
        self.waiting.drain(..self.waiting.len().saturating_sub(MAX_WAITING_MOVES));
        let is_ready = |(at, moved): &&(Instant, Move)| {
            last_heard.is_some_and(|last_heard| moved.fallback() == Fallback::None || *at < last_heard)
        };
        let ready = self.waiting.iter().take(MAX_MOVES).take_while(is_ready).count();
        let dated = |(at, moved): (Instant, Move)| Move {
            ago_ms: moved.ago_ms.saturating_add((now - at).as_millis() as u32),
            ..moved
        };
        report.moves = self.waiting.drain(..ready).map(dated).collect();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_fall_back_and_what_follows_it_wait_for_a_sign_of_life() {
        let mut move_backlog = MoveBacklog::default();
        let start = Instant::now();
        let mut send = |causes: &[Fallback], now_s, heard_s: Option<u64>| {
            let moves =
                causes.iter().map(|cause| Move { fallback: (*cause).into(), ..Move::default() }).collect();
            let mut report = Report { moves, ..Report::default() };
            let at = |seconds| start + Duration::from_secs(seconds);
            move_backlog.fill_report(&mut report, at(now_s), heard_s.map(at));
            report.moves.iter().map(|moved| moved.ago_ms).collect::<Vec<_>>()
        };
        assert_eq!(send(&[Fallback::None, Fallback::Silence, Fallback::None], 1, Some(0)), [0]);
        assert_eq!(
            [send(&[], 2, Some(0)), send(&[], 3, None), send(&[], 9, Some(8))],
            [&[][..], &[], &[8_000; 2]]
        );
        let many = [send(&[Fallback::None; 20], 9, Some(8)), send(&[], 10, Some(9))];
        assert_eq!(many.map(|moves| moves.len()), [16, 4]);
    }
}
