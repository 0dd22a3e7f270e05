//! Holds back the repair of a world whose partitions keep failing, so that it does not go from worker to worker.

use std::time::{Duration, Instant};

/// The wait after the second failure. It doubles with each further one.
const FIRST_WAIT: Duration = Duration::from_secs(15);
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// Failures are forgotten this long after the last.
const MEMORY: Duration = Duration::from_secs(600);
/// Partitions that fail within this time of each other count as one failure.
const SAME_FAILURE: Duration = Duration::from_millis(150);

#[derive(Debug, Default)]
pub(super) struct Quarantine {
    failures: u32,
    /// The time of the last failure, and its reason.
    last: Option<(Instant, String)>,
}

impl Quarantine {
    pub(super) fn on_failure(&mut self, now: Instant, reason: &str) {
        match self.last.replace((now, reason.into())) {
            Some((then, _)) if now < then + SAME_FAILURE => self.last = Some((then, reason.into())),
            Some((then, _)) if now < then + MEMORY => self.failures += 1,
            _ => self.failures = 1,
        }
    }

    /// The reason for the last failure, if the world is in quarantine.
    pub(super) fn reason(&self, now: Instant) -> Option<&str> {
        let (then, reason) = self.last.as_ref()?;
        let wait = FIRST_WAIT.saturating_mul(1 << self.failures.checked_sub(2)?.min(8)).min(LONGEST_WAIT);
        (now < *then + wait).then_some(reason)
    }
}
