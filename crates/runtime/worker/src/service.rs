//! A worker on the bus: lease requests, packets, status and drain.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use fogline_hosting::{AdmissionError, Budget, Leases, SystemMonitor};
use fogline_lease::Workload;
use fogline_platform::{Bus, BusError, Context, TraceSpan, coalescing, trace_id, traced, worlds::Worlds};
use fogline_protocol::{
    Epoch, LEASE_REVISION, LeaseId, Name,
    bus::{
        Directives, LeaseRequest, LeaseResponse, Relayed, Retirements, Successor, WorkerStatus, group_key,
        lease_request::Action,
    },
    control::{Device, DeviceKind},
    subjects,
};
use tokio::{
    sync::mpsc,
    time::{Instant, MissedTickBehavior},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Address, StepObserver, Worker,
    metrics::WorkerMetrics,
    strikes::Strikes,
    successors::{BadSuccessor, Successors},
    transport::{BusTransport, PacketSource},
    view_relay::ViewRelay,
};

const STATUS_PERIOD: Duration = Duration::from_millis(250);
/// How long a drain may take. It is within Kubernetes's default grace period of 30 s.
const DRAIN_LIMIT: Duration = Duration::from_secs(20);
/// A retiring worker takes groups again once its operator has been silent for this long.
const RETIREMENT_TTL: Duration = Duration::from_secs(30);
const DELIVERIES: usize = 4_096;

/// A lease is known by its session as well as its id, so that no session can reach another's lease.
pub(crate) type Key = (String, u32);
/// A packet for a lease, from a watcher or from what it views.
pub(crate) type Delivery = (Key, PacketSource, Bytes);

#[derive(Debug)]
struct Service<H: Workload> {
    bus: Bus,
    address: Address,
    budget: Arc<Budget>,
    leases: Leases<H, Key, BusTransport>,
    successors: Successors,
    strikes: Strikes,
    /// Set for a worker whose leases view worlds.
    worlds: Option<Arc<dyn Worlds>>,
    deliveries: mpsc::Sender<Delivery>,
    pod: String,
    observer: Option<Arc<dyn StepObserver>>,
    system_monitor: SystemMonitor,
    metrics: WorkerMetrics,
    /// The service's name in traces, such as `physics-worker`.
    name: String,
}

impl Worker {
    /// Runs groups of the workload `H` until the worker has drained.
    pub async fn run<H: Workload>(self, context: Context) -> Result<(), BusError> {
        let Self { address, budget, worlds, settings } = self;
        let Address { site, worker: name } = address.clone();
        let bus = context.bus.clone();
        let kind = H::KIND;
        let mut requests = bus.subscribe(&subjects::worker_leases(&site, &name), 1_024).await?;
        let mut packets = bus.subscribe(&subjects::worker_packets(&site, &name), 16_384).await?;
        let mut retirements = bus.subscribe(&subjects::retirements(&site), 4).await?;
        let mut directives = bus.subscribe(&subjects::directives(&site), 4).await?;
        let memory_bytes = budget.memory.budget_bytes();
        let cpu_budget = budget.cores;
        tracing::info!(worker = %name, %site, %cpu_budget, memory_budget_mib = memory_bytes >> 20, "the {kind} worker has started");
        let leases = Leases::new(budget.clone());
        let metrics = WorkerMetrics::new(&context, kind.name(), leases.status().capacity_cores, memory_bytes);
        let service = format!("{kind}-worker");
        context.metrics.export_build_info(&service);
        let (deliveries, mut delivered) = mpsc::channel(DELIVERIES);
        let mut worker = Service::<H> {
            worlds,
            deliveries,
            bus,
            address,
            budget,
            leases,
            successors: Successors::default(),
            strikes: Strikes::default(),
            observer: settings.observer,
            pod: settings.pod.unwrap_or_default(),
            system_monitor: SystemMonitor::default(),
            metrics,
            name: service,
        };
        let watchdog = context.health.watchdog("the worker");
        let mut ticks = tokio::time::interval(STATUS_PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut deadline = None;
        let mut retired_until = None;
        while deadline.is_none_or(|at| worker.leases.status().leases > 0 && Instant::now() < at) {
            tokio::select! {
                (relayed, _) = packets.next::<Relayed>() => {
                    coalescing::count_packet();
                    if let Some(from) = relayed.from {
                        worker.leases.deliver(&(relayed.session, relayed.lease), PacketSource::Party(from), relayed.packet);
                    }
                }
                Some((key, from, packet)) = delivered.recv() => worker.leases.deliver(&key, from, packet),
                (request, reply_to) = requests.next() => {
                    let (displaced, refusal) = match worker.answer(request) {
                        Ok(displaced) => (displaced, None),
                        Err(refusal) => (None, Some(refusal.to_string())),
                    };
                    let status = Some(worker.publish_status());
                    worker.bus.reply(&reply_to, &LeaseResponse { refusal, displaced, status, key: String::new(), lease_revision: LEASE_REVISION });
                }
                (Retirements { pods }, _) = retirements.next() => {
                    retired_until = pods.contains(&worker.pod).then(|| Instant::now() + RETIREMENT_TTL);
                }
                (Directives { allowances, .. }, _) = directives.next() => worker.budget.set_quotas(allowances),
                _ = ticks.tick() => {
                    watchdog.heartbeat();
                    worker.leases.set_retiring(retired_until.is_some_and(|until| Instant::now() < until));
                    worker.leases.maintain();
                    worker.budget.relieve();
                    worker.successors.retain(|key| worker.leases.is_running(key));
                    worker.publish_status();
                }
                () = context.shutdown.cancelled(), if deadline.is_none() => {
                    deadline = Some(Instant::now() + DRAIN_LIMIT);
                    worker.leases.drain();
                    worker.publish_status();
                }
            }
        }
        worker.publish_status();
        worker.bus.flush().await;
        Ok(())
    }
}

/// Why a worker has refused a gateway's request.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(transparent)]
    NotAdmitted(AdmissionError),
    #[error("the worker has no such lease for this session")]
    NoSuchLease,
    #[error(transparent)]
    Successor(#[from] BadSuccessor),
    #[error("the worker does not know this request")]
    UnknownRequest,
}

impl<H: Workload> Service<H> {
    /// Starts a task that delivers the packets of a group's watchers to its lease.
    fn listen(&self, key: Key, show: &Name) -> AbortOnDropHandle<()> {
        let bus = self.bus.clone();
        let subject = subjects::watch_channel(&self.address.site, show, false);
        let deliveries = self.deliveries.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            let Ok(mut packets) = bus.subscribe(&subject, DELIVERIES).await else { return };
            while !deliveries.is_closed() {
                let (relayed, _) = packets.next::<Relayed>().await;
                let packet = relayed.packet.clone();
                _ = deliveries.send((key.clone(), PacketSource::Watcher(relayed), packet)).await;
            }
        }))
    }

    /// Returns the successor that a new one has displaced, if any.
    fn answer(&mut self, request: LeaseRequest) -> Result<Option<Successor>, Refusal> {
        let LeaseRequest { session, lease, action, successor } = request;
        let key = (session, lease);
        match action {
            Some(Action::Admit(_) | Action::Confirm(_)) if self.leases.is_running(&key) => {
                if let Some(successor) = successor {
                    let has_arrived = self.leases.has_arrived(&key);
                    return Ok(self.successors.appoint(
                        Instant::now().into_std(),
                        &key,
                        has_arrived,
                        successor,
                    )?);
                }
            }
            Some(Action::Admit(admit)) => {
                let group = admit.group.unwrap_or_default();
                let session = key.0.clone();
                let span = traced!(
                    service: self.name,
                    parent: &admit.traceparent,
                    "admit",
                    otel.kind = "server",
                    fogline.worker = self.address.worker.as_str(),
                    fogline.objects = i64::from(group.objects),
                );
                let traceparent = span.traceparent();
                let game = &admit.game;
                let trace_id = trace_id(&traceparent);
                let _log =
                    tracing::info_span!("lease", game, session, group = group.name, trace_id).entered();
                let mut transport = BusTransport::new(
                    self.bus.clone(),
                    self.address.clone(),
                    session,
                    LeaseId(lease),
                    self.metrics.clone(),
                    traced!(service: self.name, parent: &traceparent, "hand over"),
                );
                transport.strikes = Some((self.strikes.clone(), group_key(&key.0, &group.name)));
                transport.observer = self.observer.clone();
                transport.listener = admit.show.parse().ok().map(|show| self.listen(key.clone(), &show));
                transport.viewed = self.worlds.clone().zip(admit.game.parse().ok()).map(|(worlds, game)| {
                    let bus = self.bus.clone();
                    let site = self.address.site.clone();
                    let deliveries = self.deliveries.clone();
                    ViewRelay { bus, site, worlds, game, key: key.clone(), deliveries }.start()
                });
                let admitted =
                    self.leases.admit(key.clone(), &admit.game, Epoch(admit.epoch), &group, transport);
                if admitted.is_ok() { &self.metrics.admitted } else { &self.metrics.refused }.inc();
                admitted.inspect_err(|error| span.fail(error)).map_err(Refusal::NotAdmitted)?;
                self.successors.on_admitted(key, group.name, admit.is_successor);
            }
            Some(Action::Confirm(_)) => return Err(Refusal::NoSuchLease),
            Some(Action::Release(_)) => self.leases.release(&key),
            Some(Action::CutBack(keep)) => self.budget.cut_back(&keep),
            None => return Err(Refusal::UnknownRequest),
        }
        Ok(None)
    }

    fn publish_status(&mut self) -> WorkerStatus {
        let device =
            self.system_monitor.describe(Device { kind: DeviceKind::Server.into(), ..Device::default() });
        let status = WorkerStatus {
            worker: self.address.worker.to_string(),
            device: Some(device),
            pod: self.pod.clone(),
            strikes: self.strikes.report(Instant::now().into_std()),
            usage: self.budget.ledger.report(Instant::now().into_std()),
            ..self.leases.status()
        };
        self.metrics.leases.set(status.leases.into());
        self.metrics.held_bytes.set(self.budget.memory.held_bytes() as i64);
        self.metrics.used_cores.set(status.used_cores.into());
        self.bus.publish(&subjects::worker_status(&self.address.site), &status);
        status
    }
}
