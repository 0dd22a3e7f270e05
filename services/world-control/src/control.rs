//! Runs the controllers of the worlds that are assigned to this replica.
//!
//! Replicas announce themselves on the subject of workers' heartbeats. Each world is assigned to one live replica.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_platform::{BusError, Subscription, worlds::WorldCounts};
use fogline_policy::TtlMap;
use fogline_protocol::{
    AssetHash, GroupKind, Name,
    bus::{Demand, Demands, WorkerStatus, demand::ReachableSite},
    subjects,
    world::{Heartbeat, PartitionMessage, partition_message},
};
use fogline_world::{ControllerAction, WorkerCapacity};
use tokio::{sync::mpsc, time::MissedTickBehavior};

use crate::{
    Replica,
    world::{FollowedWorld, State},
};

const PERIOD: Duration = Duration::from_millis(100);
/// Another replica takes over the worlds of one that has been silent for this long.
const REPLICA_TIMEOUT: Duration = Duration::from_millis(600);
/// A replica that has not received its own heartbeat for this long is cut off from workers' heartbeats too.
const OWN_HEARTBEAT_TIMEOUT: Duration = Duration::from_millis(350);
const LISTING_PERIOD: Duration = Duration::from_secs(2);
const DEMAND_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct ControlLoop {
    replica: Arc<Replica>,
    /// This replica's name, which is new on each start.
    name: String,
    heartbeats: Subscription,
    worker_statuses: Subscription,
    workers: TtlMap<WorkerStatus>,
    /// When each replica's last heartbeat arrived.
    replicas: HashMap<String, Instant>,
    /// When this replica was last found to be cut off from the bus, or else when it started.
    connected_since: Instant,
    /// The worlds in the latest listing of the site's logs.
    listed: HashSet<Name>,
    /// The worlds that this replica controls. Holding them keeps their logs followed.
    controlled: HashMap<Name, Arc<FollowedWorld>>,
    demand_due: Instant,
}

impl ControlLoop {
    pub(crate) async fn subscribe(replica: Arc<Replica>) -> Result<Self, BusError> {
        Ok(Self {
            heartbeats: replica.bus.subscribe(&subjects::heartbeats(&replica.site), 4_096).await?,
            worker_statuses: replica.bus.subscribe(&subjects::worker_status(&replica.site), 4_096).await?,
            replica,
            name: Name::random().to_string(),
            workers: TtlMap::default(),
            replicas: HashMap::new(),
            connected_since: Instant::now(),
            listed: HashSet::new(),
            controlled: HashMap::new(),
            demand_due: Instant::now() + DEMAND_PERIOD,
        })
    }

    /// Runs until its runtime stops.
    pub(crate) async fn run(mut self) {
        let (sender, mut listings) = mpsc::channel(1);
        tokio::spawn(list_worlds(self.replica.clone(), sender));
        let mut ticks = tokio::time::interval(PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                (heartbeat, _) = self.heartbeats.next() => self.on_heartbeat(Instant::now(), heartbeat),
                (status, _) = self.worker_statuses.next::<WorkerStatus>() => {
                    self.workers.insert(Instant::now(), status.worker.clone(), status);
                }
                Some(ids) = listings.recv() => {
                    self.listed = ids.into_iter().collect();
                    // A world whose log could not be read is tried again if it is still listed.
                    self.controlled.retain(|_, world| world.end_reason().is_none());
                }
                _ = ticks.tick() => self.tick(Instant::now()),
            }
        }
    }

    fn on_heartbeat(&mut self, now: Instant, heartbeat: Heartbeat) {
        if !heartbeat.gateway.is_empty() {
            self.replicas.insert(heartbeat.gateway.clone(), now);
        }
        for status in &heartbeat.partitions {
            if let Some(world) = status.world.parse().ok().and_then(|id| self.replica.registry.followed(&id))
            {
                _ = world.with(|state| state.controller.on_heartbeat(now, status, heartbeat.is_draining));
            }
        }
        self.replica.registry.heartbeats.record(now, heartbeat);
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
        candidates.retain(|id| self.is_assigned_to_this_replica(id));
        self.controlled.retain(|id, _| candidates.contains(id));
        for id in candidates {
            if let Some(world) = registry.followed(&id).filter(|world| world.end_reason().is_none()) {
                self.controlled.insert(id, world);
            } else if self.listed.contains(&id) {
                self.controlled.entry(id).or_insert_with_key(|id| registry.follow(id));
            }
        }
    }

    fn tick(&mut self, now: Instant) {
        let heartbeat = Heartbeat { gateway: self.name.clone(), ..Heartbeat::default() };
        self.replica.bus.publish(&subjects::heartbeats(&self.replica.site), &heartbeat);
        self.replicas.retain(|_, heard| now < *heard + REPLICA_TIMEOUT);
        let is_disconnected =
            self.replicas.get(&self.name).is_none_or(|heard| now >= *heard + OWN_HEARTBEAT_TIMEOUT);
        if is_disconnected {
            self.connected_since = now;
        } else {
            self.choose_worlds(now);
        }
        let mut round = ControlRound::new(&self.replica, &self.workers, now);
        for world in self.replica.registry.all() {
            _ = world.with(|state| {
                if is_disconnected {
                    state.controller.reset_timeouts(now);
                } else if self.controlled.contains_key(world.id()) {
                    round.control(&world, state);
                } else {
                    state.controller.monitor(now, &state.world_state);
                }
            });
        }
        *self.replica.counts.lock() = round.counts;
        if now >= self.demand_due {
            self.demand_due = now + DEMAND_PERIOD;
            round.publish_demand();
        }
    }
}

/// Lists the site's worlds for ever, to find those that other replicas have made or that predate this one.
async fn list_worlds(replica: Arc<Replica>, listings: mpsc::Sender<Vec<Name>>) {
    let mut has_just_failed = false;
    loop {
        let wait = match replica.registry.list_all().await {
            Ok(ids) => {
                has_just_failed = false;
                _ = listings.send(ids).await;
                LISTING_PERIOD
            }
            Err(fault) if has_just_failed => {
                tracing::warn!(%fault, "worlds cannot be listed: does NATS have JetStream?");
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

/// Runs each controlled world's controller once, and gathers the worlds' demand and counts.
struct ControlRound<'a> {
    replica: &'a Replica,
    now: Instant,
    capacities: Vec<WorkerCapacity>,
    /// The demand of the partitions that have a worker.
    met: Vec<Demand>,
    /// The demand for partitions that no worker has capacity for.
    unmet: Vec<Demand>,
    counts: WorldCounts,
}

impl<'a> ControlRound<'a> {
    fn new(replica: &'a Replica, workers: &TtlMap<WorkerStatus>, now: Instant) -> Self {
        let able = workers.fresh(now).filter(|status| status.kind == GroupKind::Physics && !status.draining);
        let capacities = able
            .map(|status| WorkerCapacity {
                worker: status.worker.clone(),
                free_cores: status.capacity_cores - status.used_cores,
            })
            .collect();
        Self { replica, now, capacities, met: Vec::new(), unmet: Vec::new(), counts: WorldCounts::default() }
    }

    fn demand(&self, world: &FollowedWorld, group: String, cores: f32) -> Demand {
        Demand {
            session: world.id().to_string(),
            group,
            kind: GroupKind::Physics.into(),
            cores,
            sites: vec![ReachableSite { site: self.replica.site.to_string(), rtt_ms: 0.0 }],
            ..Demand::default()
        }
    }

    fn control(&mut self, world: &FollowedWorld, state: &mut State) {
        let Replica { bus, site, .. } = self.replica;
        for step in state.controller.turn(self.now, &state.world_state, &self.capacities) {
            match step {
                ControllerAction::Open { worker, partition, open } => {
                    let message = PartitionMessage {
                        world: world.id().to_string(),
                        partition,
                        what: Some(partition_message::What::Open(open)),
                    };
                    if let Ok(worker) = worker.parse() {
                        bus.publish(&subjects::worker_partitions(site, &worker), &message);
                    }
                }
                ControllerAction::Write(what) => {
                    tracing::info!(world = %world.id(), version = state.world_state.layout().version + 1, "changing a world's layout");
                    world.write_in_background(0, what);
                }
                ControllerAction::RequestCapacity(cores) => {
                    self.unmet.push(self.demand(world, "next".into(), cores))
                }
            }
        }
        world.save_if_due(state);
        for partition in &state.world_state.layout().partitions {
            if let Some(cores) = state.controller.cores(self.now, partition.id) {
                let demand = self.demand(world, partition.id.to_string(), cores);
                self.met.push(Demand { at: site.to_string(), fps_ratio: 1.0, ..demand });
            }
        }
        if state.is_running(self.now) {
            self.counts.running += 1;
        } else {
            self.counts.waiting += 1;
        }
        self.counts.players += state.world_state.players().count();
    }

    /// Publishes the demand to the hub, so that the operator keeps enough workers.
    fn publish_demand(self) {
        for (subject, demands) in
            [(subjects::DEMAND_REVIEWED, self.met), (subjects::DEMAND_ASKED, self.unmet)]
        {
            if !demands.is_empty() {
                self.replica.bus.publish(subject, &Demands { demands });
            }
        }
    }
}
