//! Whether a process is alive, and whether it is ready.

use std::{
    fmt,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

/// A loop that has not come round for this long is stuck.
const STUCK: Duration = Duration::from_secs(30);

type Requirement = Box<dyn Fn() -> Option<String> + Send>;

#[derive(Default)]
struct Checks {
    watchdogs: Vec<(&'static str, Weak<Mutex<Instant>>)>,
    requirements: Vec<Requirement>,
}

#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<Checks>>);

impl fmt::Debug for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Health")
    }
}

/// Held by a loop, which must beat it every few seconds.
#[derive(Debug)]
pub struct Watchdog(Arc<Mutex<Instant>>);

impl Watchdog {
    pub fn heartbeat(&self) {
        *self.0.lock() = Instant::now();
    }
}

impl Health {
    pub fn watchdog(&self, of: &'static str) -> Watchdog {
        let watchdog = Arc::new(Mutex::new(Instant::now()));
        self.0.lock().watchdogs.push((of, Arc::downgrade(&watchdog)));
        Watchdog(watchdog)
    }

    /// Adds a check, which returns what keeps the process from being ready.
    pub fn require(&self, check: impl Fn() -> Option<String> + Send + 'static) {
        self.0.lock().requirements.push(Box::new(check));
    }

    /// What calls for a restart.
    pub fn faults(&self, now: Instant) -> Vec<String> {
        let is_stuck = |watchdog: &Weak<Mutex<Instant>>| {
            watchdog.upgrade().is_some_and(|heartbeat| now > *heartbeat.lock() + STUCK)
        };
        let checks = self.0.lock();
        checks
            .watchdogs
            .iter()
            .filter(|(_, watchdog)| is_stuck(watchdog))
            .map(|(of, _)| format!("{of} is stuck"))
            .collect()
    }

    /// What keeps it from being ready.
    pub fn unready_reasons(&self) -> Vec<String> {
        self.0.lock().requirements.iter().filter_map(|check| check()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_that_stops_beating_is_a_fault_until_it_ends() {
        let health = Health::default();
        let watchdog = health.watchdog("the loop");
        assert!(health.faults(Instant::now()).is_empty());
        assert_eq!(health.faults(Instant::now() + 2 * STUCK), ["the loop is stuck"]);
        drop(watchdog);
        assert!(health.faults(Instant::now() + 2 * STUCK).is_empty());
    }
}
