//! One round of the controllers: each takes its turn, and what they ask for is carried out.

use std::{collections::HashMap, time::Instant};

use fogline_protocol::{
    GroupKind,
    bus::{Demand, Demands, demand::ReachableSite},
    subjects,
    world::{PartitionMessage, entry::What, partition_message},
};
use fogline_world::{ControllerAction, Restriction, WorkerCapacity, WorldState, log};

use crate::{
    Replica,
    storage::Pressure,
    world::{FollowedWorld, is_running},
};

/// How a world is, as its controller sees it.
#[derive(Debug)]
pub(crate) struct Condition {
    pub(crate) is_running: bool,
    /// Why the controller does not let the world run, if it does not.
    pub(crate) stop_reason: Option<String>,
    pub(crate) players: usize,
}

/// Runs each controlled world's controller once, and gathers the worlds' demand.
pub(crate) struct ControlRound<'a> {
    replica: &'a Replica,
    now: Instant,
    capacities: Vec<WorkerCapacity>,
    /// Those of the workers that can read a log of any format.
    upgraded_capacities: Vec<WorkerCapacity>,
    /// The demand of the partitions that have a worker.
    met: Vec<Demand>,
    /// The demand for partitions that no worker has capacity for.
    unmet: Vec<Demand>,
    /// How many partitions each game has asked for in this round.
    opening: HashMap<String, u32>,
}

impl<'a> ControlRound<'a> {
    pub(crate) fn new(replica: &'a Replica, now: Instant) -> Self {
        let tenants = replica.tenants.lock();
        let capacities = |least_revision| {
            let able = tenants
                .physics_workers(now)
                .filter(|status| !status.draining && status.revision >= least_revision);
            able.map(|status| WorkerCapacity {
                worker: status.worker.clone(),
                free_cores: fogline_policy::capacity::free(status),
                yielding_cores: status.yielding_cores,
            })
            .collect()
        };
        Self {
            replica,
            now,
            capacities: capacities(0),
            upgraded_capacities: capacities(1),
            met: Vec::new(),
            unmet: Vec::new(),
            opening: HashMap::new(),
        }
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

    pub(crate) fn control(&mut self, world: &FollowedWorld, world_state: &WorldState) -> Condition {
        let Replica { bus, site, tenants, registry, .. } = self.replica;
        let game = &world_state.spec().game;
        let pressure = registry.surroundings.storage.pressure(game);
        let quota = tenants.lock().check_quota(self.now, game, self.opening.get(game).copied().unwrap_or(0));
        let mut controller = world.controller.lock();
        controller.restriction = match (&pressure, quota) {
            (Pressure::Over(_), _) => Restriction::Stop,
            (_, Err(_)) => Restriction::NoGrowth,
            _ => Restriction::None,
        };
        let capacities = if world_state.format() > log::FIRST_FORMAT {
            &self.upgraded_capacities
        } else {
            &self.capacities
        };
        for step in controller.turn(self.now, world_state, capacities) {
            match step {
                ControllerAction::Open { worker, partition, open } => {
                    *self.opening.entry(game.clone()).or_default() += 1;
                    let message = PartitionMessage {
                        world: world.id().to_string(),
                        partition,
                        what: Some(partition_message::What::Open(open)),
                    };
                    if let Ok(worker) = worker.parse() {
                        bus.publish(&subjects::worker_partitions(site, &worker), &message);
                    }
                }
                ControllerAction::Write(What::InstanceMerge(_))
                    if registry.surroundings.heartbeats.has_older_reader() => {}
                ControllerAction::Write(what) => {
                    tracing::info!(world = %world.id(), version = world_state.layout().version + 1, "changing a world's layout");
                    world.write_in_background(0, what);
                }
                ControllerAction::RequestCapacity(cores) => {
                    self.unmet.push(self.demand(world, "next".into(), cores))
                }
            }
        }
        world.save_if_due(world_state, pressure != Pressure::None);
        for partition in &world_state.layout().partitions {
            if let Some(cores) = controller.cores(self.now, partition.id) {
                let demand = self.demand(world, partition.id.to_string(), cores);
                self.met.push(Demand { at: site.to_string(), fps_ratio: 1.0, ..demand });
            }
        }
        let is_running = is_running(self.now, world_state, &controller);
        let stop_reason = match (pressure, controller.quarantine(self.now)) {
            (Pressure::Over(reason), _) => Some(reason),
            _ if !controller.is_held_back => None,
            (_, Some(failure)) => Some(format!("it keeps failing, and will be tried again later: {failure}")),
            _ => quota.err().map(|error| error.to_string()),
        };
        Condition { is_running, stop_reason, players: world_state.players().count() }
    }

    /// Publishes the demand to the hub, so that the operator keeps enough workers.
    pub(crate) fn publish_demand(self) {
        for (subject, demands) in
            [(subjects::DEMAND_REVIEWED, self.met), (subjects::DEMAND_ASKED, self.unmet)]
        {
            if !demands.is_empty() {
                self.replica.bus.publish(subject, &Demands { demands });
            }
        }
    }
}
