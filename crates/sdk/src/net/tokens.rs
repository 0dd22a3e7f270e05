//! When a session asks for new credentials, and how long it waits when it cannot get them.

use std::time::{Duration, Instant};

use super::{Backoff, NetEvent, Shared};
use crate::{Event, LogLevel};

/// The wait after an API key is rejected. A key that is wrong now is unlikely to be right soon.
const AFTER_REJECTION: Duration = Duration::from_secs(10);
const LONGEST_GAP: Duration = Duration::from_secs(60);

/// Paces a link's requests for new credentials. While they do not help, it asks ever more rarely, so that an outage
/// does not make every player flood the game's backend.
#[derive(Debug)]
pub(super) struct TokenRefresh {
    is_requested: bool,
    not_before: Instant,
    gap: Duration,
}

impl TokenRefresh {
    pub(super) fn new(now: Instant) -> Self {
        Self { is_requested: false, not_before: now, gap: Duration::from_secs(1) }
    }

    pub(super) fn request(&mut self) {
        self.is_requested = true;
    }

    pub(super) fn clear(&mut self) {
        self.is_requested = false;
    }

    /// Whether to ask for credentials now. If so, the request counts as made.
    pub(super) fn is_due(&mut self, now: Instant) -> bool {
        let is_due = self.is_requested && now >= self.not_before;
        if is_due {
            *self = Self {
                is_requested: false,
                not_before: now + self.gap,
                gap: (2 * self.gap).min(LONGEST_GAP),
            };
        }
        is_due
    }
}

/// Paces the driver's attempts to fetch credentials.
#[derive(Debug)]
pub(crate) struct FetchRetries {
    /// A gateway expects to be polled while it is down. A game's backend may not.
    is_from_backend: bool,
    backoff: Backoff,
}

impl FetchRetries {
    pub(crate) fn new(is_from_backend: bool) -> Self {
        Self { is_from_backend, backoff: Backoff::default() }
    }

    /// Tells the game of a failed attempt, and returns how long to wait before the next.
    pub(crate) fn on_failure(&mut self, shared: &Shared, event: Event) -> Duration {
        let mut wait = self.backoff.next();
        if self.is_from_backend {
            wait = (wait * self.backoff.failures).min(LONGEST_GAP / 2);
        } else if matches!(event, Event::Rejected { .. }) {
            wait = AFTER_REJECTION;
        }
        if shared.connection.lock().is_none() {
            shared.report_outage(event);
        } else if let Event::Disconnected { reason } | Event::Rejected { reason } = event {
            let level = if self.backoff.failures == 1 { LogLevel::Warn } else { LogLevel::Debug };
            shared.post(NetEvent::Log(level, format!("the token has not been renewed: {reason}")));
        }
        wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_need_that_is_never_met_is_voiced_ever_more_rarely() {
        let start = Instant::now();
        let mut refresh = TokenRefresh::new(start);
        assert!(!refresh.is_due(start));
        let asked = (0..200).filter(|second| {
            refresh.request();
            refresh.is_due(start + Duration::from_secs(*second))
        });
        assert_eq!(asked.collect::<Vec<_>>(), [0, 1, 3, 7, 15, 31, 63, 123, 183]);
    }
}
