//! Whether a process is alive, and whether it is ready.

use std::{
    fmt,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::Bus;

/// A loop that has given no heartbeat for this long is stuck.
const STUCK: Duration = Duration::from_secs(30);

type Requirement = Box<dyn Fn() -> Option<String> + Send>;

#[derive(Default)]
struct Checks {
    watchdogs: Vec<(&'static str, Weak<Mutex<Instant>>)>,
    requirements: Vec<Requirement>,
    bus: Option<Bus>,
    tolerates_bus_loss: bool,
}

/// The checks behind `/healthz` and `/readyz`.
#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<Checks>>);

impl fmt::Debug for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Health")
    }
}

/// Shows that a loop is alive. The loop must call [`Self::heartbeat`] every few seconds, until it drops this.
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

    /// Adds a readiness check, which returns a reason while the process is not ready.
    pub fn require(&self, check: impl Fn() -> Option<String> + Send + 'static) {
        self.0.lock().requirements.push(Box::new(check));
    }

    /// Keeps the process unready while the bus is not connected.
    pub(crate) fn require_bus(&self, bus: Bus) {
        self.0.lock().bus = Some(bus);
    }

    /// Keeps the process ready while the bus is down, once that has been connected.
    pub fn tolerate_bus_loss(&self) {
        self.0.lock().tolerates_bus_loss = true;
    }

    /// Lists the loops that are stuck. If there are any, the process should be restarted.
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

    /// Lists the reasons why the process is not ready.
    pub fn unready_reasons(&self) -> Vec<String> {
        let checks = self.0.lock();
        let will_do = |bus: &Bus| bus.is_connected() || checks.tolerates_bus_loss && bus.has_ever_connected();
        let no_bus = checks.bus.iter().filter(|bus| !will_do(bus)).map(|_| "NATS is not connected".into());
        no_bus.chain(checks.requirements.iter().filter_map(|check| check())).collect()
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
