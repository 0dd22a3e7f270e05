//! Controls one world: decides which partitions it has, and on which workers.
//!
//! A new partition is opened as a candidate, which reads the log. Once it has caught up, the controller commits it by
//! writing a layout. Two controllers do no harm, since the log accepts only one successor to each layout.

mod growth;
mod quarantine;

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use fogline_protocol::world::{Layout, Partition, PartitionStatus, entry::What, partition_message::Open};
use growth::{Change, GrowthMonitor};
use quarantine::Quarantine;

use crate::{PartitionId, WorldState, rules::STREAM_OVERLAP};

/// A partition that has had no heartbeat for this long is dead.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_millis(600);
/// How long a candidate may take to read the log.
const LOADING_LIMIT: Duration = Duration::from_secs(30);
/// How long a worker is left out after it has lost or refused a candidate.
const EJECTION_TIME: Duration = Duration::from_secs(3);
/// How long the controller waits for its write to show in the log.
const WRITE_LIMIT: Duration = Duration::from_millis(500);
/// How long a zone may wait for quota, before its instance starts again from one partition.
const QUOTA_PATIENCE: Duration = Duration::from_secs(3);
/// The fewest cores that a new partition is expected to take.
const DEFAULT_CORES: f32 = 0.02;

/// A physics worker that is taking work.
#[derive(Debug, Clone)]
pub struct WorkerCapacity {
    pub worker: String,
    pub free_cores: f32,
    /// How many of those are in use for now, or stand for a shortage of memory. The worker ranks that much fuller.
    pub yielding_cores: f32,
}

impl WorkerCapacity {
    fn emptiness(&self) -> f32 {
        self.free_cores - self.yielding_cores
    }
}

/// What a world's game may not do at its site just now.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Restriction {
    #[default]
    None,
    /// The world gains no partition. One that is lost with its worker is still replaced.
    NoGrowth,
    /// The world has no partitions.
    Stop,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ControllerAction {
    Open {
        worker: String,
        partition: PartitionId,
        open: Open,
    },
    Write(What),
    /// No worker has the capacity for a partition of this many cores.
    RequestCapacity(f32),
}

/// What a partition's last heartbeat said, and when it arrived.
#[derive(Debug, Clone, Copy)]
struct PartitionHealth {
    at: Instant,
    position: u64,
    cores: f32,
    is_refused: bool,
    /// Whether its worker has ended it.
    has_failed: bool,
    is_draining: bool,
    is_asked_to_move: bool,
    /// Since when the partition has been leaving and has had no objects.
    empty_since: Option<Instant>,
}

/// A layout that waits for its new partitions to catch up with the log.
#[derive(Debug)]
struct Plan {
    layout: Layout,
    open: Open,
    began: Instant,
    /// The log position when the plan began, which each new partition must reach.
    position: u64,
}

#[derive(Debug)]
pub struct Controller {
    pub restriction: Restriction,
    /// Whether the last turn would have made a partition that the world cannot run without, had that been allowed.
    pub is_held_back: bool,
    quarantine: Quarantine,
    health: BTreeMap<PartitionId, PartitionHealth>,
    plan: Option<Plan>,
    /// The version of the layout that the last write was meant to replace, and the time of that write.
    written: Option<(u64, Instant)>,
    ejected: HashMap<String, Instant>,
    monitor: GrowthMonitor,
    random: fastrand::Rng,
}

impl Controller {
    pub fn new(seed: u64) -> Self {
        Self {
            restriction: Restriction::None,
            is_held_back: false,
            quarantine: Quarantine::default(),
            health: BTreeMap::new(),
            plan: None,
            written: None,
            ejected: HashMap::new(),
            monitor: GrowthMonitor::default(),
            random: fastrand::Rng::with_seed(seed),
        }
    }

    fn health_entry(&mut self, now: Instant, partition: PartitionId) -> &mut PartitionHealth {
        self.health.entry(partition).or_insert(PartitionHealth {
            at: now,
            position: 0,
            cores: 0.0,
            is_refused: false,
            has_failed: false,
            is_draining: false,
            is_asked_to_move: false,
            empty_since: None,
        })
    }

    pub fn on_heartbeat(&mut self, now: Instant, status: &PartitionStatus, is_draining: bool) {
        let has_failed = !status.failure.is_empty();
        if has_failed {
            self.quarantine.on_failure(now, &status.failure);
        }
        let health = self.health_entry(now, status.partition);
        let &PartitionStatus { position, cores, is_refused, is_asked_to_move, .. } = status;
        *health = PartitionHealth {
            at: now,
            position,
            cores,
            is_refused,
            has_failed,
            is_draining,
            is_asked_to_move,
            ..*health
        };
    }

    /// Why the world's partitions have been failing, if it gets no new one for now.
    pub fn quarantine(&self, now: Instant) -> Option<&str> {
        self.quarantine.reason(now)
    }

    /// Whether the world may go from its layout to these partitions. One that has failed does not hold its place.
    fn allows(&self, now: Instant, layout: &Layout, partitions: &[Partition]) -> bool {
        let has_failed = |id| self.health.get(id).is_some_and(|health: &PartitionHealth| health.has_failed);
        let staying = |partition: &&Partition| !partition.is_leaving;
        let held =
            layout.partitions.iter().filter(staying).filter(|partition| !has_failed(&partition.id)).count();
        let grows = partitions.iter().filter(staying).count() > held;
        !grows || self.restriction == Restriction::None && self.quarantine(now).is_none()
    }

    /// Restarts every heartbeat timeout. Call it when the controller itself has been unable to receive heartbeats.
    pub fn reset_timeouts(&mut self, now: Instant) {
        for health in self.health.values_mut() {
            health.at = now;
        }
    }

    /// The cores that a partition uses. `None` if it is silent, or its worker has refused it.
    pub fn cores(&self, now: Instant, partition: PartitionId) -> Option<f32> {
        self.health
            .get(&partition)
            .filter(|health| now < health.at + HEARTBEAT_TIMEOUT && !health.is_refused)
            .map(|health| health.cores)
    }

    /// Tracks the partitions' health. A standby controller calls this in place of [`Self::turn`].
    pub fn monitor(&mut self, now: Instant, world_state: &WorldState) {
        for partition in &world_state.layout().partitions {
            self.health_entry(now, partition.id);
        }
        self.health
            .retain(|id, health| world_state.partition(*id).is_some() || now < health.at + LOADING_LIMIT);
    }

    /// Decides what to do next. Call it ten times a second.
    pub fn turn(
        &mut self,
        now: Instant,
        world_state: &WorldState,
        capacities: &[WorkerCapacity],
    ) -> Vec<ControllerAction> {
        let layout = world_state.layout();
        self.monitor(now, world_state);
        self.ejected.retain(|_, until| now < *until);
        self.is_held_back = false;
        if self.written.is_some_and(|(version, at)| version == layout.version && now < at + WRITE_LIMIT) {
            return Vec::new();
        }
        if self.restriction == Restriction::Stop {
            self.plan = None;
            let none = Layout { version: layout.version + 1, partitions: Vec::new() };
            return if layout.partitions.is_empty() {
                Vec::new()
            } else {
                self.write(now, layout, What::Layout(none))
            };
        }
        let dead: Vec<_> =
            layout.partitions.iter().filter(|partition| self.cores(now, partition.id).is_none()).collect();
        // A plan that would keep a dead partition has to make way for the repair.
        let is_stale = |plan: &mut Plan| {
            let keeps =
                |dead: &&Partition| plan.layout.partitions.iter().any(|partition| partition.id == dead.id);
            plan.layout.version != layout.version + 1 || !plan.open.is_urgent && dead.iter().any(keeps)
        };
        self.plan.take_if(is_stale);
        let mut actions = Vec::new();
        if self.plan.is_none() {
            let cores =
                |partition: PartitionId| self.health.get(&partition).map_or(0.0, |health| health.cores);
            let moving = layout.partitions.iter().find(|partition| self.should_move(partition, capacities));
            let growth = self.monitor.change(now, world_state, &cores);
            let change = growth::repair(world_state, &dead, &cores)
                .or_else(|| growth::replace(world_state, moving?, &cores))
                .or(growth)
                .or_else(|| self.drop_empty_partitions(now, world_state));
            match change {
                Some(Change::InstanceMerge(merge)) => {
                    return self.write(now, layout, What::InstanceMerge(merge));
                }
                Some(Change::Partitions { partitions, is_urgent, .. })
                    if !self.allows(now, layout, &partitions) =>
                {
                    self.is_held_back = is_urgent;
                    if let Some(smaller) = self.without_starved_instance(now, layout) {
                        return self.write(now, layout, What::Layout(smaller));
                    }
                }
                Some(Change::Partitions { partitions, cores, is_urgent }) => {
                    let open = Open {
                        game: world_state.spec().game.clone(),
                        cores: cores.max(DEFAULT_CORES),
                        is_urgent,
                    };
                    let next = Layout { version: layout.version + 1, partitions };
                    self.plan = self.assign_workers(next, &open, capacities, &dead).map(|layout| Plan {
                        layout,
                        open: open.clone(),
                        began: now,
                        position: world_state.position(),
                    });
                    if self.plan.is_none() {
                        actions.push(ControllerAction::RequestCapacity(open.cores));
                    }
                }
                None => {}
            }
        }
        actions.extend(self.advance_plan(now, world_state));
        actions
    }

    /// A partition leaves a worker that is draining. One that is only asked to move goes if another worker has room.
    fn should_move(&self, partition: &Partition, capacities: &[WorkerCapacity]) -> bool {
        let Some(health) = self.health.get(&partition.id).filter(|_| !partition.is_leaving) else {
            return false;
        };
        let has_room = |other: &WorkerCapacity| {
            other.worker != partition.worker
                && other.emptiness() >= health.cores
                && !self.ejected.contains_key(&other.worker)
        };
        health.is_draining || health.is_asked_to_move && capacities.iter().any(has_room)
    }

    /// An instance that has lost a zone, and has no quota for another, cannot run. It gives up its other partitions
    /// too, so that it can start again from one, and grow as far as the quota allows.
    fn without_starved_instance(&self, now: Instant, layout: &Layout) -> Option<Layout> {
        let is_starved = |partition: &&Partition| {
            self.health
                .get(&partition.id)
                .is_some_and(|health| health.has_failed && now >= health.at + QUOTA_PATIENCE)
        };
        let starved = layout
            .partitions
            .iter()
            .find(is_starved)
            .filter(|_| self.restriction == Restriction::NoGrowth)?;
        let others = layout.partitions.iter().filter(|partition| partition.instance != starved.instance);
        Some(Layout { version: layout.version + 1, partitions: others.cloned().collect() })
    }

    fn write(&mut self, now: Instant, layout: &Layout, what: What) -> Vec<ControllerAction> {
        self.plan = None;
        self.written = Some((layout.version, now));
        vec![ControllerAction::Write(what)]
    }

    /// Drops the leaving partitions that have handed everything over, once their players have had time to switch
    /// streams.
    fn drop_empty_partitions(&mut self, now: Instant, world_state: &WorldState) -> Option<Change> {
        let mut partitions = world_state.layout().partitions.clone();
        partitions.retain(|partition| {
            let is_empty =
                partition.is_leaving && world_state.entities().all(|entity| entity.partition != partition.id);
            let since = &mut self.health_entry(now, partition.id).empty_since;
            *since = since.or(Some(now)).filter(|_| is_empty);
            since.is_none_or(|since| now < since + STREAM_OVERLAP)
        });
        (partitions.len() < world_state.layout().partitions.len()).then_some(Change::Partitions {
            partitions,
            cores: 0.0,
            is_urgent: false,
        })
    }

    /// Gives each new partition an id and a worker. It prefers the workers with the fewest of this world's partitions,
    /// and of those the one with the most free cores.
    fn assign_workers(
        &mut self,
        mut layout: Layout,
        open: &Open,
        capacities: &[WorkerCapacity],
        dead: &[&Partition],
    ) -> Option<Layout> {
        let mut capacities: Vec<_> = capacities
            .iter()
            .filter(|capacity| !self.ejected.contains_key(&capacity.worker))
            .cloned()
            .collect();
        while let Some(at) = layout.partitions.iter().position(|partition| partition.id == 0) {
            let rank = |capacity: &WorkerCapacity| {
                let held = layout
                    .partitions
                    .iter()
                    .filter(|partition| partition.worker == capacity.worker && !partition.is_leaving)
                    .count();
                let is_being_left = |partition: &Partition| {
                    partition.worker == capacity.worker
                        && self.health.get(&partition.id).is_some_and(|health| health.is_asked_to_move)
                };
                (
                    dead.iter().any(|partition| partition.worker == capacity.worker),
                    layout.partitions.iter().any(is_being_left),
                    capacity.free_cores < open.cores,
                    held,
                )
            };
            let able =
                capacities.iter_mut().filter(|capacity| open.is_urgent || capacity.free_cores >= open.cores);
            let capacity =
                able.min_by(|a, b| rank(a).cmp(&rank(b)).then(b.emptiness().total_cmp(&a.emptiness())))?;
            capacity.free_cores -= open.cores;
            layout.partitions[at].id = self.random.u32(1..);
            layout.partitions[at].worker = capacity.worker.clone();
        }
        Some(layout)
    }

    /// Asks workers to open the plan's new partitions until all are ready, and then commits the plan.
    fn advance_plan(&mut self, now: Instant, world_state: &WorldState) -> Vec<ControllerAction> {
        let Some(plan) = self.plan.take() else { return Vec::new() };
        let mut actions = Vec::new();
        let mut is_ready = true;
        for Partition { id, worker, .. } in
            plan.layout.partitions.iter().filter(|partition| world_state.partition(partition.id).is_none())
        {
            is_ready &= self.health_entry(now, *id).position >= plan.position;
            if self.cores(now, *id).is_none() || now >= plan.began + LOADING_LIMIT {
                self.ejected.insert(worker.clone(), now + EJECTION_TIME);
                return Vec::new();
            }
            actions.push(ControllerAction::Open {
                worker: worker.clone(),
                partition: *id,
                open: plan.open.clone(),
            });
        }
        if is_ready {
            return self.write(now, world_state.layout(), What::Layout(plan.layout));
        }
        self.plan = Some(plan);
        actions
    }
}
