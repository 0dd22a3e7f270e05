//! How full a worker is, and whether it takes another group.

use fogline_policy::capacity;
use fogline_protocol::{
    bus::WorkerStatus,
    control::Group,
    limits::{MAX_OBJECTS, TICK_HZ},
};

/// Below this many awake objects, a lease's cost is mostly overhead and says nothing of an object's.
const MIN_SAMPLE_OBJECTS: usize = 100;
/// How far each refresh moves the cost of an object towards what is measured.
const LEARNING_RATE: f32 = 0.05;

/// What one lease takes.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Usage {
    pub(crate) cores: f32,
    pub(crate) awake: usize,
    pub(crate) ticks_per_second: f32,
    pub(crate) late_ratio: f32,
}

#[derive(Debug)]
pub(crate) struct Admission {
    pub(crate) status: WorkerStatus,
    default_cost_us: f32,
}

impl Admission {
    pub(crate) fn new(worker: &str, kind: &str, cpu_budget: f32, default_cost_us: f32) -> Self {
        let status = WorkerStatus {
            worker: worker.into(),
            kind: kind.into(),
            capacity_cores: cpu_budget * capacity::ADMISSION_FILL,
            object_cost_us: default_cost_us,
            ..WorkerStatus::default()
        };
        Self { status, default_cost_us }
    }

    /// Reserves the cores that `group` is expected to take, or says why not.
    pub(crate) fn admit(&mut self, group: &Group) -> Result<f32, String> {
        if !TICK_HZ.contains(&group.tick_hz) {
            return Err(format!("{} steps a second is outside {TICK_HZ:?}", group.tick_hz));
        } else if group.objects as usize > MAX_OBJECTS {
            return Err(format!("a group holds at most {MAX_OBJECTS} objects"));
        } else if self.status.draining {
            return Err("the worker is draining".into());
        }
        capacity::workers_for(group, [&self.status])?;
        let cores = capacity::demand(group, &self.status);
        self.status.used_cores += cores;
        self.status.leases += 1;
        Ok(cores)
    }

    pub(crate) fn count(&mut self, leases: &[Usage]) {
        self.status.leases = leases.len() as u32;
        self.status.used_cores =
            leases.iter().fold(0.0, |sum, lease| sum + lease.cores.max(capacity::MIN_GROUP_CORES));
        self.status.largest_cores =
            leases.iter().map(|lease| lease.cores.max(capacity::MIN_GROUP_CORES)).fold(0.0, f32::max);
        self.status.late_ratio =
            leases.iter().fold(0.0, |sum, lease| sum + lease.late_ratio / leases.len() as f32);
    }

    /// With nothing to learn from, the cost drifts back, so that one odd scene cannot shut all others out.
    pub(crate) fn learn(&mut self, leases: &[Usage]) {
        let samples =
            leases.iter().filter(|lease| lease.awake >= MIN_SAMPLE_OBJECTS && lease.ticks_per_second > 0.0);
        let (cores, object_steps) = samples.fold((0.0, 0.0), |(cores, steps), lease| {
            (cores + lease.cores, steps + lease.awake as f32 * lease.ticks_per_second)
        });
        let measured = if object_steps > 0.0 { cores * 1e6 / object_steps } else { self.default_cost_us };
        self.status.object_cost_us += (measured - self.status.object_cost_us) * LEARNING_RATE;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pile(awake: u32) -> Group {
        Group { kind: "physics".into(), objects: awake, awake, tick_hz: 60, ..Group::default() }
    }

    #[test]
    fn a_quarter_of_the_budget_stays_free_and_a_release_makes_room() {
        let mut admission = Admission::new("a", "physics", 1.0, 5.0);
        assert_eq!([admission.admit(&pile(1_000)), admission.admit(&pile(1_000))], [Ok(0.3), Ok(0.3)]);
        assert!(admission.admit(&pile(1_000)).unwrap_err().contains("0.150 free"));
        admission.count(&[Usage { cores: 0.3, ..Usage::default() }]);
        assert_eq!(admission.admit(&pile(1_000)), Ok(0.3));
    }

    #[test]
    fn a_group_past_a_limit_or_of_another_kind_is_refused() {
        let mut admission = Admission::new("a", "physics", 1_000.0, 5.0);
        let mut refusal = |group| admission.admit(&group).unwrap_err();
        assert!(refusal(Group { tick_hz: 0, ..pile(1) }).contains("0 steps a second"));
        assert!(refusal(pile(100_001)).contains("at most 100000"));
        assert!(refusal(Group { kind: "ai".into(), ..pile(1) }).contains("no ai worker"));
    }

    #[test]
    fn the_cost_of_an_object_is_learned_and_then_forgotten() {
        let mut admission = Admission::new("a", "physics", 1.0, 5.0);
        let small = Usage { cores: 0.1, awake: 3, ticks_per_second: 60.0, late_ratio: 0.0 };
        (0..200).for_each(|_| admission.learn(&[Usage { cores: 0.6, awake: 500, ..small }, small]));
        assert!((admission.status.object_cost_us - 20.0).abs() < 0.01);
        (0..200).for_each(|_| admission.learn(&[small]));
        assert!((admission.status.object_cost_us - 5.0).abs() < 0.01);
    }
}
