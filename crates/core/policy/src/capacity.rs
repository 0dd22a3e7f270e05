//! Whether a worker has the capacity for a group.

use fogline_protocol::{GroupKind, bus::WorkerStatus, control::Group};

/// The share of its CPU budget that a worker admits work into. The rest is headroom.
pub const ADMISSION_FILL: f32 = 0.75;
/// The least that a group counts for. Even one that is asleep takes memory, heartbeats and scheduling.
pub const MIN_GROUP_CORES: f32 = 0.002;
/// A group gives a thread up once the others would be no fuller than this.
const SHRINK_FILL: f32 = 0.6;
const MAX_THREADS: usize = 8;

/// What an awake object usually costs in a step, until a worker has measured its own groups.
pub fn default_cost_us(kind: GroupKind) -> f32 {
    match kind {
        GroupKind::Physics => 7.0,
        GroupKind::Component => 500.0,
        GroupKind::Render => 0.5,
        GroupKind::Ai | GroupKind::Graphics => 1.0,
    }
}

/// The cores that `group` is expected to take on `worker`.
pub fn demand(group: &Group, worker: &WorkerStatus) -> f32 {
    demand_at(group, worker.object_cost_us)
}

pub(crate) fn demand_at(group: &Group, object_cost_us: f32) -> f32 {
    let typical = group.awake as f32 * group.tick_hz as f32 * object_cost_us / 1e6;
    // The game's own measurement knows the scene, but may come from a much slower device.
    let measured = if group.cores > 0.0 { group.cores } else { f32::INFINITY };
    typical.min(measured).max(MIN_GROUP_CORES)
}

/// The threads for a group that takes `cores` on the `current` number, where `spare_cores` are not taken by others.
///
/// Threads cost CPU of their own, so a group gets a second only as it nears what one can do.
pub fn threads(cores: f32, current: usize, spare_cores: f32) -> usize {
    let enough = (cores / ADMISSION_FILL).ceil() as usize;
    let ample = (cores / SHRINK_FILL).ceil() as usize;
    current.clamp(enough, ample).min(spare_cores as usize).clamp(1, MAX_THREADS)
}

/// The cores that a worker can still admit. Those past a game's quota are about to be cut back, so they count as free.
/// Memory is left to the worker, since each game has its own share of that.
pub fn free(worker: &WorkerStatus) -> f32 {
    emptiness(worker) + worker.yielding_cores
}

/// What ranks workers: the cores that are not in use, or fewer if they are short of memory.
pub fn emptiness(worker: &WorkerStatus) -> f32 {
    worker.capacity_cores - worker.used_cores
}

/// Why no worker can take a group.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum NoWorker {
    #[error("no {0} worker is taking groups")]
    OfKind(String),
    #[error("the group uses a feature that no {0} worker here has: upgrade them")]
    WithFeatures(String),
    #[error("the group needs {needed:.3} cores, and no worker has more than {free:.3} free")]
    WithRoom { needed: f32, free: f32 },
}

/// The workers that could take `group`, the emptiest first, or why there are none.
pub fn workers_for<'a>(
    group: &Group,
    workers: impl IntoIterator<Item = &'a WorkerStatus>,
) -> Result<Vec<&'a WorkerStatus>, NoWorker> {
    let mut able: Vec<_> = workers.into_iter().filter(|w| w.kind == group.kind && !w.draining).collect();
    if able.is_empty() {
        return Err(NoWorker::OfKind(group.kind.clone()));
    }
    able.retain(|worker| worker.revision >= group.revision);
    let freest = able.iter().copied().max_by(|a, b| free(a).total_cmp(&free(b)));
    let freest = freest.ok_or_else(|| NoWorker::WithFeatures(group.kind.clone()))?;
    able.retain(|worker| demand(group, worker) <= free(worker));
    if able.is_empty() {
        let needed = demand(group, freest);
        let free = free(freest).max(0.0);
        return Err(NoWorker::WithRoom { needed, free });
    }
    able.sort_by(|a, b| emptiness(b).total_cmp(&emptiness(a)));
    Ok(able)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worker(name: &str, used_cores: f32) -> WorkerStatus {
        let worker = name.into();
        let kind = "physics".into();
        WorkerStatus {
            worker,
            kind,
            capacity_cores: 0.75,
            used_cores,
            object_cost_us: 5.0,
            ..Default::default()
        }
    }

    fn pile() -> Group {
        Group { kind: "physics".into(), awake: 1_000, tick_hz: 60, ..Group::default() }
    }

    #[test]
    fn a_slow_device_does_not_make_its_group_look_too_big() {
        let cores = |cores| demand(&Group { cores, ..pile() }, &worker("a", 0.0));
        assert_eq!([cores(4.0), cores(0.1), cores(0.0), cores(f32::NAN)], [0.3, 0.1, 0.3, 0.3]);
    }

    #[test]
    fn a_group_gets_threads_as_it_outgrows_them_and_only_from_whole_spare_cores() {
        let from = |current| [0.0, 0.5, 0.7, 0.8, 1.6, 50.0].map(|cores| threads(cores, current, 64.0));
        assert_eq!([from(1), from(2)], [[1, 1, 1, 2, 3, 8], [1, 1, 2, 2, 3, 8]]);
        assert_eq!([-1.0, 1.9, 2.0].map(|spare| threads(1.6, 3, spare)), [1, 1, 2]);
    }

    #[test]
    fn a_worker_that_lacks_a_groups_features_is_not_offered() {
        let workers = [worker("old", 0.0), WorkerStatus { revision: 1, ..worker("new", 0.1) }];
        let group = Group { revision: 1, ..pile() };
        assert_eq!(workers_for(&group, &workers), Ok(vec![&workers[1]]));
        assert_eq!(workers_for(&group, &workers[..1]), Err(NoWorker::WithFeatures("physics".into())));
        assert_eq!(workers_for(&pile(), &workers).unwrap().len(), 2);
    }

    #[test]
    fn a_worker_that_is_short_of_memory_is_offered_last() {
        let workers = [WorkerStatus { yielding_cores: 0.7, ..worker("short", 0.75) }, worker("half", 0.4)];
        assert_eq!(workers_for(&pile(), &workers), Ok(vec![&workers[1], &workers[0]]));
    }

    #[test]
    fn only_workers_of_the_kind_with_room_that_are_staying_are_offered() {
        let workers = [
            worker("full", 0.5),
            worker("half", 0.4),
            worker("idle", 0.0),
            WorkerStatus { draining: true, ..worker("leaving", 0.0) },
            WorkerStatus { kind: "ai".into(), ..worker("other", 0.0) },
        ];
        let names: Vec<_> = workers_for(&pile(), &workers).unwrap().iter().map(|w| &*w.worker).collect();
        assert_eq!(names, ["idle", "half"]);
    }
}
