//! Runs the controllers of the worlds that are assigned to this replica.
//!
//! Replicas announce themselves on the subject of workers' heartbeats. Each world is assigned to one live replica.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use fogline_platform::{BusError, Subscription, worlds::WorldCounts};
use fogline_protocol::{
    AssetHash, Name,
    bus::WorkerStatus,
    subjects,
    world::{Heartbeat, PartitionMessage, StoppedWorld, partition_message},
};
use fogline_world::{PartitionId, log};
use tokio::{sync::mpsc, time::MissedTickBehavior};

use crate::{
    Replica,
    round::{Condition, ControlRound},
    storage::Pressure,
    world::FollowedWorld,
};

const PERIOD: Duration = Duration::from_millis(100);
/// Another replica takes over the worlds of one that has been silent for this long.
const REPLICA_TIMEOUT: Duration = Duration::from_millis(600);
/// A replica that has not received its own heartbeat for this long is cut off from workers' heartbeats too.
const OWN_HEARTBEAT_TIMEOUT: Duration = Duration::from_millis(350);
const LISTING_PERIOD: Duration = Duration::from_secs(2);
/// How often the store's size is measured, since a volume can be made larger.
const MEASURING_PERIOD: Duration = Duration::from_secs(300);
const DEMAND_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct ControlLoop {
    replica: Arc<Replica>,
    /// This replica's name, which is new on each start.
    name: String,
    heartbeats: Subscription,
    worker_statuses: Subscription,
    /// When each replica's last heartbeat arrived.
    replicas: HashMap<String, Instant>,
    /// When this replica was last found to be cut off from the bus, or else when it started.
    connected_since: Instant,
    /// The worlds in the latest listing of the site's logs.
    listed: HashSet<Name>,
    /// The worlds that this replica controls. Holding them keeps their logs followed.
    controlled: HashMap<Name, Arc<FollowedWorld>>,
    /// How each of those was at its last turn.
    conditions: HashMap<Name, Condition>,
    demand_due: Instant,
}

impl ControlLoop {
    pub(crate) async fn subscribe(replica: Arc<Replica>) -> Result<Self, BusError> {
        Ok(Self {
            heartbeats: replica.bus.subscribe(&subjects::heartbeats(&replica.site), 4_096).await?,
            worker_statuses: replica.bus.subscribe(&subjects::worker_status(&replica.site), 4_096).await?,
            replica,
            name: Name::random().to_string(),
            replicas: HashMap::new(),
            connected_since: Instant::now(),
            listed: HashSet::new(),
            controlled: HashMap::new(),
            conditions: HashMap::new(),
            demand_due: Instant::now() + DEMAND_PERIOD,
        })
    }

    /// Runs until its runtime stops.
    pub(crate) async fn run(mut self) {
        let (sender, mut listings) = mpsc::channel(1);
        tokio::spawn(list_worlds(self.replica.clone(), sender));
        tokio::spawn(measure_store(self.replica.clone()));
        let mut ticks = tokio::time::interval(PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                (heartbeat, _) = self.heartbeats.next() => self.on_heartbeat(Instant::now(), heartbeat),
                (status, _) = self.worker_statuses.next::<WorkerStatus>() => {
                    self.replica.tenants.lock().workers.insert(Instant::now(), status.worker.clone(), status);
                }
                Some(logs) = listings.recv() => self.on_listing(logs),
                _ = ticks.tick() => self.tick(Instant::now()),
            }
        }
    }

    fn on_listing(&mut self, logs: Vec<(Name, usize)>) {
        let mut tenants = self.replica.tenants.lock();
        let mut by_game = HashMap::<String, usize>::new();
        for (id, bytes) in &logs {
            *by_game.entry(tenants.game_of(id).into()).or_default() += bytes;
        }
        self.replica.registry.surroundings.storage.set_usage(by_game);
        let old = std::mem::replace(&mut self.listed, logs.into_iter().map(|(id, _)| id).collect());
        for world in self.replica.registry.losses.lock().on_listing(Instant::now(), &old, &self.listed) {
            tracing::warn!(%world, "a world has gone from the store, and was not deleted through a gateway");
            self.replica.registry.surroundings.rewinds.fetch_add(1, Relaxed);
        }
        tenants.forget_unless(|id| self.listed.contains(id));
        // A world that seemed to be deleted is tried again if it is still listed.
        self.controlled.retain(|_, world| !world.is_deleted());
    }

    fn on_heartbeat(&mut self, now: Instant, heartbeat: Heartbeat) {
        if !heartbeat.gateway.is_empty() {
            self.replicas.insert(heartbeat.gateway.clone(), now);
        }
        for status in &heartbeat.partitions {
            if let Some(world) = status.world.parse().ok().and_then(|id| self.replica.registry.followed(&id))
            {
                world.controller.lock().on_heartbeat(now, status, heartbeat.is_draining);
                self.end_if_untrimmed(&world, &heartbeat.worker, status.partition);
            }
        }
        self.replica.registry.losses.lock().on_announced(now, &heartbeat.deleted);
        self.replica.registry.surroundings.heartbeats.record(now, heartbeat);
    }

    /// A log that its controller cannot read is never trimmed, so its partitions must not go on to fill the store.
    fn end_if_untrimmed(&self, world: &FollowedWorld, worker: &str, partition: PartitionId) {
        let Replica { bus, site, registry, .. } = &*self.replica;
        if world.is_unreadable()
            && self.controlled.contains_key(world.id())
            && registry.surroundings.storage.pressure(world.game()) != Pressure::None
            && let Ok(worker) = worker.parse()
        {
            let reason = "its log cannot be trimmed, and its game is short of storage".into();
            let what = Some(partition_message::What::End(reason));
            let message = PartitionMessage { world: world.id().to_string(), partition, what };
            bus.publish(&subjects::worker_partitions(site, &worker), &message);
        }
    }

    /// Worlds are assigned by rendezvous hashing, so that adding or removing a replica moves few of them.
    fn is_assigned_to_this_replica(&self, world: &Name) -> bool {
        let chosen =
            self.replicas.keys().min_by_key(|name| AssetHash::of(format!("{world}{name}").as_bytes()));
        chosen == Some(&self.name)
    }

    /// Follows the worlds that are assigned to this replica, and releases those that no longer are.
    fn choose_worlds(&mut self, now: Instant) {
        let registry = &self.replica.registry;
        let mut candidates: HashSet<_> = registry.all().iter().map(|world| world.id().clone()).collect();
        // Until the other replicas' heartbeats have had time to arrive, every world would seem to belong to this one.
        if now >= self.connected_since + OWN_HEARTBEAT_TIMEOUT {
            candidates.extend(self.listed.iter().cloned());
        }
        let mut tenants = self.replica.tenants.lock();
        candidates.retain(|id| self.is_assigned_to_this_replica(id) && !tenants.is_orphan(id));
        self.controlled.retain(|id, _| candidates.contains(id));
        for id in candidates {
            if let Some(world) = registry.followed(&id).filter(|world| !world.is_deleted()) {
                self.controlled.insert(id, world);
            } else if self.listed.contains(&id) {
                self.controlled.entry(id).or_insert_with_key(|id| registry.follow(id, tenants.game_of(id)));
            }
        }
    }

    fn tick(&mut self, now: Instant) {
        let worlds = self.replica.registry.all();
        let stopped = worlds.iter().filter_map(|world| {
            let reason = world.fault().or_else(|| self.conditions.get(world.id())?.stop_reason.clone())?;
            Some(StoppedWorld { world: world.id().to_string(), reason })
        });
        let stopped = stopped.collect();
        let deleted = self.replica.registry.losses.lock().announcements(now);
        let heartbeat = Heartbeat {
            gateway: self.name.clone(),
            stopped,
            deleted,
            log_revision: log::REVISION,
            ..Heartbeat::default()
        };
        self.replica.bus.publish(&subjects::heartbeats(&self.replica.site), &heartbeat);
        self.replicas.retain(|_, heard| now < *heard + REPLICA_TIMEOUT);
        let is_disconnected =
            self.replicas.get(&self.name).is_none_or(|heard| now >= *heard + OWN_HEARTBEAT_TIMEOUT);
        if is_disconnected {
            self.connected_since = now;
        } else {
            self.choose_worlds(now);
        }
        let mut round = ControlRound::new(&self.replica, now);
        for world in &worlds {
            if is_disconnected {
                world.controller.lock().reset_timeouts(now);
            } else if !self.controlled.contains_key(world.id()) {
                _ = world.try_with(|world_state| world.controller.lock().monitor(now, world_state));
            } else if let Ok(Some(condition)) =
                world.try_with(|world_state| round.control(world, world_state))
            {
                let old = self.conditions.get(world.id());
                if let Some(reason) =
                    condition.stop_reason.as_ref().filter(|_| old.is_none_or(|old| old.stop_reason.is_none()))
                {
                    tracing::warn!(world = %world.id(), game = world.game(), reason, "a world has stopped");
                }
                self.conditions.insert(world.id().clone(), condition);
            }
        }
        self.conditions.retain(|id, _| self.controlled.contains_key(id));
        *self.replica.counts.lock() = self.count();
        if now >= self.demand_due {
            self.demand_due = now + DEMAND_PERIOD;
            round.publish_demand();
        }
    }

    fn count(&self) -> WorldCounts {
        let surroundings = &self.replica.registry.surroundings;
        let (stored_bytes, store_capacity_bytes) = surroundings.storage.totals();
        let rewinds = surroundings.rewinds.load(Relaxed);
        let mut counts =
            WorldCounts { rewinds, stored_bytes, store_capacity_bytes, ..WorldCounts::default() };
        for (id, world) in self.controlled.iter().filter(|(_, world)| !world.is_deleted()) {
            let condition = self.conditions.get(id);
            counts.players += condition.map_or(0, |condition| condition.players);
            if world.stop_reason().is_some() {
                counts.stopped += 1;
            } else if condition.is_some_and(|condition| condition.is_running) {
                counts.running += 1;
            } else {
                counts.waiting += 1;
            }
        }
        counts
    }
}

/// Measures the store's size for ever, so that each game can be given a share of it.
async fn measure_store(replica: Arc<Replica>) {
    let surroundings = &replica.registry.surroundings;
    let mut wait = PERIOD;
    loop {
        wait = match surroundings.logs.capacity(replica.log_copies).await {
            Ok(bytes) => {
                surroundings.storage.set_capacity(bytes);
                MEASURING_PERIOD
            }
            Err(fault) => {
                if wait > LISTING_PERIOD && surroundings.storage.totals().1 == 0 {
                    tracing::warn!(%fault, "the size of JetStream's store is not known, so games have no shares of it");
                }
                // Replicas that measure at the same moment get in each other's way.
                (2 * wait).min(MEASURING_PERIOD / 10).mul_f32(0.75 + fastrand::f32() / 2.0)
            }
        };
        tokio::time::sleep(wait).await;
    }
}

/// Lists the site's worlds for ever, to find those that other replicas have made or that predate this one.
///
/// A listing also shows whether the store answers at all, which a quiet world would not notice.
async fn list_worlds(replica: Arc<Replica>, listings: mpsc::Sender<Vec<(Name, usize)>>) {
    let surroundings = &replica.registry.surroundings;
    let mut has_just_failed = false;
    loop {
        let wait = match surroundings.logs.list().await {
            Ok(ids) => {
                has_just_failed = false;
                *surroundings.store_fault.lock() = None;
                _ = listings.send(ids).await;
                LISTING_PERIOD
            }
            Err(fault) if has_just_failed => {
                tracing::warn!(%fault, "worlds cannot be listed: does NATS have JetStream?");
                *surroundings.store_fault.lock() = Some(format!("its store cannot be used: {fault}"));
                LISTING_PERIOD
            }
            // NATS is often not connected yet at the first try.
            Err(_) => {
                has_just_failed = true;
                2 * PERIOD
            }
        };
        tokio::time::sleep(wait).await;
    }
}
