//! One site: its workers, the real reporter of each gateway, and the real rules of its operator.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use cpu_time::ThreadTime;
use fogline_platform::now;
use fogline_policy::{
    SiteReporter, capacity,
    scaling::fleet::{self, FleetGoal, FleetMember, WorkerLoad},
};
use fogline_protocol::{
    GroupKind,
    bus::{GatewayStatus, ReservationKey, SiteStatus, Usage, WorkerStatus, worker_status::Tenant},
    control::{self, Device, DeviceKind, Group, Tier},
};
use prost::Message;

use super::{
    GAMES, game_name,
    geography::{REGIONS, site_name},
    player::GROUP_CORES,
};

/// What a worker with a budget of two cores admits.
pub(super) const WORKER_CORES: f32 = 2.0 * capacity::ADMISSION_FILL;
pub(super) const STARTUP: Duration = Duration::from_secs(15);
/// The real operator makes 32 pods in a step, and takes about four steps a second while it does.
const MAX_CREATED_PER_SECOND: usize = 128;

/// A group on a worker: its player's index, and its game's.
#[derive(Debug, Clone, Copy)]
pub(super) struct Guest {
    pub(super) player: usize,
    pub(super) game: usize,
}

#[derive(Debug)]
struct Worker {
    status: WorkerStatus,
    guests: Vec<Guest>,
    ready_at: Instant,
    is_ready: bool,
    retired_at: Option<Instant>,
}

impl Worker {
    /// Brings the status up to date with the guests.
    fn recount(&mut self) {
        let status = &mut self.status;
        status.leases = self.guests.len() as u32;
        status.used_cores = GROUP_CORES * status.leases as f32;
        status.largest_cores = GROUP_CORES;
        let tenant = |game| {
            let leases = self.guests.iter().filter(|guest| guest.game == game).count() as u32;
            let cores = GROUP_CORES * leases as f32;
            (leases > 0).then(|| Tenant { game: game_name(game), leases, cores, ..Tenant::default() })
        };
        status.tenants = (0..GAMES).filter_map(tenant).collect();
        for tenant in &status.tenants {
            if status.usage.iter().all(|usage| usage.game != tenant.game) {
                status.usage.push(Usage {
                    game: tenant.game.clone(),
                    tally: fastrand::u64(..),
                    ..Usage::default()
                });
            }
        }
    }

    fn run_for_a_second(&mut self) {
        for usage in &mut self.status.usage {
            let tenant = self.status.tenants.iter().find(|tenant| tenant.game == usage.game);
            usage.age_ms += 1_000;
            usage.cpu_us += tenant.map_or(0, |tenant| (tenant.cores * 1e6) as u64);
        }
    }

    fn member(&self, now: Instant) -> FleetMember {
        let status = &self.status;
        FleetMember {
            name: status.worker.clone(),
            is_current: true,
            is_ready: self.is_ready,
            retired_for: self.retired_at.map(|at| now - at),
            load: self.is_ready.then_some(WorkerLoad {
                groups: status.leases,
                used_cores: status.used_cores,
                free_cores: status.capacity_cores - status.used_cores,
                largest_cores: status.largest_cores,
                is_draining: status.draining,
            }),
            silent_for: if self.is_ready { Duration::ZERO } else { now + STARTUP - self.ready_at },
            was_ever_heard: self.is_ready,
            is_dead: false,
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct SiteSize {
    pub(super) gateways: usize,
    pub(super) workers: usize,
    pub(super) groups: usize,
    pub(super) worker_status_bytes: usize,
}

#[derive(Debug)]
pub(super) struct Site {
    description: control::Site,
    gateways: Vec<(GatewayStatus, SiteReporter)>,
    workers: BTreeMap<String, Worker>,
    /// The CPU time of the operator's longest step.
    pub(super) longest_step: Duration,
}

impl Site {
    pub(super) fn new(index: usize, gateways: usize, ready_workers: u32) -> Self {
        let description = control::Site {
            name: site_name(index),
            tier: if index < REGIONS { Tier::Cloud } else { Tier::Edge }.into(),
            url: format!("https://{}.example:7700/v1/connect", site_name(index)),
            certificate_hashes: vec![vec![0; 32].into(); 2],
            ..control::Site::default()
        };
        let gateway = |_| {
            let replica = format!("{:016x}", fastrand::u64(..));
            let usage = |game| Usage { game: game_name(game), tally: fastrand::u64(..), ..Usage::default() };
            let status = GatewayStatus {
                replica: replica.clone(),
                usage: (0..GAMES).map(usage).collect(),
                ..Default::default()
            };
            (status, SiteReporter::new(now(), replica))
        };
        let gateways = (0..gateways).map(gateway).collect();
        let mut site = Self { description, gateways, workers: BTreeMap::new(), longest_step: Duration::ZERO };
        for _ in 0..ready_workers {
            site.create_worker(now());
        }
        site
    }

    fn create_worker(&mut self, ready_at: Instant) {
        let name = format!("{:016x}", fastrand::u64(..));
        let device = Device {
            kind: DeviceKind::Server.into(),
            cpu_percent: Some(50.0),
            memory_percent: Some(40.0),
            ..Device::default()
        };
        let status = WorkerStatus {
            worker: name.clone(),
            pod: format!("fogline-physics-{}", &name[..5]),
            kind: GroupKind::Physics.into(),
            capacity_cores: WORKER_CORES,
            object_cost_us: capacity::default_cost_us(GroupKind::Physics),
            device: Some(device),
            ..WorkerStatus::default()
        };
        self.workers
            .insert(name, Worker { status, guests: Vec::new(), ready_at, is_ready: false, retired_at: None });
    }

    fn ready(workers: &BTreeMap<String, Worker>) -> impl Iterator<Item = &WorkerStatus> {
        workers.values().filter(|worker| worker.is_ready).map(|worker| &worker.status)
    }

    /// Changes a worker, and tells each gateway.
    fn change(&mut self, name: &str, change: impl FnOnce(&mut Worker)) {
        let Some(worker) = self.workers.get_mut(name) else { return };
        let WorkerStatus { leases, draining, .. } = worker.status;
        let old = worker.is_ready.then(|| WorkerStatus { leases, draining, ..WorkerStatus::default() });
        change(worker);
        worker.recount();
        for (_, reporter) in self.gateways.iter_mut().filter(|_| worker.is_ready) {
            reporter.on_worker_status(old.as_ref(), &worker.status);
        }
    }

    pub(super) fn present(&mut self, session: String, group: &Group) {
        let key = ReservationKey { site: self.description.name.clone(), session, group: group.name.clone() };
        let gateway = fastrand::usize(..self.gateways.len());
        self.gateways[gateway].1.on_presented(key);
    }

    /// Returns the worker that has taken the group, if any has room.
    pub(super) fn admit(&mut self, guest: Guest, group: &Group) -> Option<String> {
        let name = capacity::workers_for(group, Self::ready(&self.workers)).ok()?[0].worker.clone();
        self.change(&name, |worker| worker.guests.push(guest));
        Some(name)
    }

    pub(super) fn release(&mut self, worker: &str, player: usize) {
        self.change(worker, |worker| worker.guests.retain(|guest| guest.player != player));
    }

    /// The groups whose workers are asking them to move.
    pub(super) fn asked_to_move(&self) -> Vec<Guest> {
        let retired = self.workers.values().filter(|worker| worker.retired_at.is_some());
        retired.flat_map(|worker| worker.guests.iter().copied()).collect()
    }

    /// Runs the workers, the gateways' talk and the operator for a second. Returns the groups of deleted workers.
    pub(super) fn run_for_a_second(&mut self, goal: FleetGoal) -> Vec<Guest> {
        let now = now();
        let started = self.workers.iter().filter(|(_, worker)| !worker.is_ready && now >= worker.ready_at);
        for name in started.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.change(&name, |worker| worker.is_ready = true);
        }
        for worker in self.workers.values_mut() {
            worker.run_for_a_second();
        }
        for index in 0..self.gateways.len() {
            let (own, reporter) = &mut self.gateways[index];
            for usage in &mut own.usage {
                usage.age_ms += 1_000;
                usage.bytes_to_games += 1_000_000;
            }
            let status = reporter.gateway_status(now, own.clone());
            for (_, other) in &mut self.gateways {
                other.on_gateway_status(now, status.clone());
            }
        }

        let clock = ThreadTime::now();
        let members: Vec<_> = self.workers.values().map(|worker| worker.member(now)).collect();
        let actions = fleet::reconcile(&members, goal);
        self.longest_step = self.longest_step.max(clock.elapsed());
        for _ in 0..actions.create.min(MAX_CREATED_PER_SECOND) {
            self.create_worker(now + STARTUP);
        }
        for (names, retired_at) in [(actions.retire, Some(now)), (actions.reinstate, None)] {
            for name in names {
                self.change(&name, |worker| {
                    worker.retired_at = retired_at;
                    worker.status.draining = retired_at.is_some();
                });
            }
        }
        actions
            .delete
            .iter()
            .filter_map(|name| self.workers.remove(name))
            .flat_map(|worker| worker.guests)
            .collect()
    }

    /// The statuses that its gateways send the hub now.
    pub(super) fn due_statuses(&mut self) -> Vec<SiteStatus> {
        let now = now();
        let due = self.gateways.iter_mut().filter(|(_, reporter)| reporter.is_due(now));
        due.map(|(own, reporter)| {
            reporter.site_status(now, self.description.clone(), own.clone(), Self::ready(&self.workers))
        })
        .collect()
    }

    pub(super) fn size(&self) -> SiteSize {
        SiteSize {
            gateways: self.gateways.len(),
            workers: Self::ready(&self.workers).count(),
            groups: self.workers.values().map(|worker| worker.guests.len()).sum(),
            worker_status_bytes: Self::ready(&self.workers).next().map_or(0, Message::encoded_len),
        }
    }

    /// The gateways' names.
    pub(super) fn replicas(&self) -> impl Iterator<Item = &String> {
        self.gateways.iter().map(|(own, _)| &own.replica)
    }
}
