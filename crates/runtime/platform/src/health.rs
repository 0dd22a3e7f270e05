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
    pulses: Vec<(&'static str, Weak<Mutex<Instant>>)>,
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
pub struct Pulse(Arc<Mutex<Instant>>);

impl Pulse {
    pub fn beat(&self) {
        *self.0.lock() = Instant::now();
    }
}

impl Health {
    pub fn pulse(&self, of: &'static str) -> Pulse {
        let pulse = Arc::new(Mutex::new(Instant::now()));
        self.0.lock().pulses.push((of, Arc::downgrade(&pulse)));
        Pulse(pulse)
    }

    /// Adds a check, which returns what keeps the process from being ready.
    pub fn require(&self, check: impl Fn() -> Option<String> + Send + 'static) {
        self.0.lock().requirements.push(Box::new(check));
    }

    /// What calls for a restart.
    pub fn faults(&self, now: Instant) -> Vec<String> {
        let is_stuck =
            |pulse: &Weak<Mutex<Instant>>| pulse.upgrade().is_some_and(|beat| now > *beat.lock() + STUCK);
        let checks = self.0.lock();
        checks
            .pulses
            .iter()
            .filter(|(_, pulse)| is_stuck(pulse))
            .map(|(of, _)| format!("{of} is stuck"))
            .collect()
    }

    /// What keeps it from being ready.
    pub fn wants(&self) -> Vec<String> {
        self.0.lock().requirements.iter().filter_map(|check| check()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_that_stops_beating_is_a_fault_until_it_ends() {
        let health = Health::default();
        let pulse = health.pulse("the loop");
        assert!(health.faults(Instant::now()).is_empty());
        assert_eq!(health.faults(Instant::now() + 2 * STUCK), ["the loop is stuck"]);
        drop(pulse);
        assert!(health.faults(Instant::now() + 2 * STUCK).is_empty());
    }
}
