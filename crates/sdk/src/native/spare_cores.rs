//! Runs the session's own groups on spare cores, each as a lease on a thread, just as a worker does.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_crowd::Crowd;
use fogline_hosting::{AdmissionError, Budget, LeaseTransport, Leases};
use fogline_lease::Endpoint;
use fogline_offload::SimulationServer;
use fogline_physics::PhysicsSimulation;
use fogline_protocol::{GroupKind, LeaseId, control::Group};
use fogline_simulation::{AssetOf, Simulation};

use crate::net::{Shared, ThreadLease};

const MAINTENANCE_PERIOD: Duration = Duration::from_millis(250);
/// Leases are counted by game, and here there is only one.
const GAME: &str = "";

/// Carries a lease's packets to the game's next frame.
#[derive(Debug)]
struct ThreadTransport {
    shared: Arc<Shared>,
    id: LeaseId,
}

impl LeaseTransport for ThreadTransport {
    type From = Endpoint;
    const IS_IN_PROCESS: bool = true;

    fn endpoint(&mut self, from: Endpoint) -> Option<Endpoint> {
        Some(from)
    }

    fn send(&self, to: Endpoint, packet: Bytes) {
        self.shared.post_from_thread(Instant::now(), self.id, to, packet);
    }
}

type ThreadLeases<S> = Leases<SimulationServer<S>, LeaseId, ThreadTransport>;

#[derive(Debug)]
pub(super) struct SpareCores {
    shared: Arc<Shared>,
    budget: Arc<Budget>,
    physics: ThreadLeases<PhysicsSimulation>,
    ai: ThreadLeases<Crowd>,
    running: HashSet<LeaseId>,
    maintained_at: Instant,
}

fn admit<S: Simulation>(
    leases: &mut ThreadLeases<S>,
    budget: &Budget,
    lease: ThreadLease,
    transport: ThreadTransport,
) -> Result<(), AdmissionError> {
    for asset in lease.assets.into_iter().filter_map(|asset| asset.downcast::<AssetOf<S>>().ok()) {
        budget.memory.share(GAME, *asset);
    }
    leases.admit(lease.id, GAME, lease.epoch, &lease.group, transport)
}

impl SpareCores {
    pub(super) fn new(shared: Arc<Shared>, cores: usize) -> Self {
        let budget = Arc::new(Budget::spare(cores));
        Self {
            shared,
            physics: Leases::new(budget.clone()),
            ai: Leases::new(budget.clone()),
            budget,
            running: HashSet::new(),
            maintained_at: Instant::now(),
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Starts a lease, or says why not. Call it within a Tokio runtime.
    pub(super) fn start(&mut self, mut lease: ThreadLease) -> Result<(), AdmissionError> {
        // However heavy a group is, it runs no worse on an idle core than beside the game's frame.
        if self.is_idle() {
            lease.group = Group { awake: 0, ..lease.group };
        }
        let id = lease.id;
        let transport = ThreadTransport { shared: self.shared.clone(), id };
        if lease.group.kind == GroupKind::Ai {
            admit(&mut self.ai, &self.budget, lease, transport)?;
        } else {
            admit(&mut self.physics, &self.budget, lease, transport)?;
        }
        self.running.insert(id);
        Ok(())
    }

    /// Gives a lease a packet. Every lease gets one in each frame, so this also does the periodic maintenance.
    pub(super) fn deliver(&mut self, id: LeaseId, from: Endpoint, packet: Bytes) {
        if self.physics.is_running(&id) {
            self.physics.deliver(&id, from, packet);
        } else {
            self.ai.deliver(&id, from, packet);
        }
        if self.maintained_at.elapsed() >= MAINTENANCE_PERIOD {
            self.maintained_at = Instant::now();
            self.physics.maintain();
            self.ai.maintain();
            self.budget.memory.drop_idle_assets();
        }
    }

    pub(super) fn stop(&mut self, id: LeaseId) {
        self.physics.release(&id);
        self.ai.release(&id);
        self.running.remove(&id);
    }
}
