//! Whether a worker takes another group, by what an awake object has been costing it.

use fogline_policy::capacity::{self, NoWorker};
use fogline_protocol::{
    bus::WorkerStatus,
    control::Group,
    limits::{MAX_OBJECTS, MAX_PEER_LEASES, TICK_HZ},
};

use crate::Usage;

/// Below this many awake objects, a lease's cost is mostly overhead and says nothing of an object's.
const MIN_SAMPLE_OBJECTS: usize = 100;
/// How far each refresh moves the cost of an object towards what is measured.
const LEARNING_RATE: f32 = 0.05;

/// Why a worker or a peer does not take a lease.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum AdmissionError {
    #[error("{0} steps a second is outside {TICK_HZ:?}")]
    TickRate(u32),
    #[error("a group holds at most {MAX_OBJECTS} objects")]
    TooManyObjects,
    #[error(transparent)]
    DoesNotFit(#[from] NoWorker),
    #[error("the worker is full")]
    Full,
    #[error("the worker has no memory for it: {0}")]
    NoMemory(#[from] fogline_tenancy::NoRoom),
    #[error("the worker is draining")]
    Draining,
    #[error("a peer runs at most {MAX_PEER_LEASES} groups, each once")]
    PeerLimit,
    #[error("cannot start a thread: {0}")]
    NoThread(std::io::ErrorKind),
}

/// Refuses a group that no worker could run.
pub(crate) fn check_limits(group: &Group) -> Result<(), AdmissionError> {
    if !TICK_HZ.contains(&group.tick_hz) {
        return Err(AdmissionError::TickRate(group.tick_hz));
    }
    if group.objects as usize > MAX_OBJECTS {
        return Err(AdmissionError::TooManyObjects);
    }
    Ok(())
}

#[derive(Debug)]
pub(crate) struct Admission {
    /// The CPU time of one awake object in one step.
    pub(crate) object_cost_us: f32,
    default_cost_us: f32,
}

impl Admission {
    pub(crate) fn new(default_cost_us: f32) -> Self {
        Self { object_cost_us: default_cost_us, default_cost_us }
    }

    /// The cores that `group` is expected to take, or why it does not fit a worker with this `status`.
    pub(crate) fn reserve(&self, group: &Group, status: WorkerStatus) -> Result<f32, AdmissionError> {
        let status = WorkerStatus { object_cost_us: self.object_cost_us, ..status };
        capacity::workers_for(group, [&status])?;
        Ok(capacity::demand(group, &status))
    }

    /// Moves the cost of an object towards what these leases show. With nothing to learn from, it drifts back to the
    /// default, so that one odd scene cannot shut all others out.
    pub(crate) fn learn(&mut self, leases: &[Usage]) {
        let samples =
            leases.iter().filter(|lease| lease.awake >= MIN_SAMPLE_OBJECTS && lease.ticks_per_second > 0.0);
        let (cores, object_steps) = samples.fold((0.0, 0.0), |(cores, steps), lease| {
            (cores + lease.cores, steps + lease.awake as f32 * lease.ticks_per_second)
        });
        let measured = if object_steps > 0.0 { cores * 1e6 / object_steps } else { self.default_cost_us };
        self.object_cost_us += (measured - self.object_cost_us) * LEARNING_RATE;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pile(awake: u32) -> Group {
        Group { kind: "physics".into(), objects: awake, awake, tick_hz: 60, ..Group::default() }
    }

    fn worker(used_cores: f32) -> WorkerStatus {
        WorkerStatus { kind: "physics".into(), capacity_cores: 0.75, used_cores, ..WorkerStatus::default() }
    }

    #[test]
    fn a_group_is_reserved_what_its_awake_objects_cost_if_that_is_free() {
        let admission = Admission::new(5.0);
        assert_eq!(admission.reserve(&pile(1_000), worker(0.3)), Ok(0.3));
        assert!(admission.reserve(&pile(1_000), worker(0.6)).unwrap_err().to_string().contains("0.150 free"));
    }

    #[test]
    fn a_group_past_a_limit_or_of_another_kind_is_refused() {
        assert!(
            check_limits(&Group { tick_hz: 0, ..pile(1) })
                .unwrap_err()
                .to_string()
                .contains("0 steps a second")
        );
        assert!(check_limits(&pile(100_001)).unwrap_err().to_string().contains("at most 100000"));
        let crowd = Group { kind: "ai".into(), ..pile(1) };
        assert!(
            Admission::new(5.0)
                .reserve(&crowd, worker(0.0))
                .unwrap_err()
                .to_string()
                .contains("no ai worker")
        );
    }

    #[test]
    fn the_cost_of_an_object_is_learned_and_then_forgotten() {
        let mut admission = Admission::new(5.0);
        let small = Usage { cores: 0.1, awake: 3, ticks_per_second: 60.0, late_ratio: None };
        for _ in 0..200 {
            admission.learn(&[Usage { cores: 0.6, awake: 500, ..small }, small]);
        }
        assert!((admission.object_cost_us - 20.0).abs() < 0.01);
        for _ in 0..200 {
            admission.learn(&[small]);
        }
        assert!((admission.object_cost_us - 5.0).abs() < 0.01);
    }
}
