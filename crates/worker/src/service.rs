//! A worker on the bus: lease requests, packets, status and drain.

use std::{collections::HashMap, sync::Arc, time::Duration};

use fogline_platform::{Bus, BusError, Cache, Context};
use fogline_protocol::{
    Epoch, LeaseId, Name,
    bus::{Admit, LeaseRequest, Relayed, Verdict, lease_request::Action},
    subjects,
};
use fogline_runner::Host;
use fogline_simulation::{AssetOf, Description, Simulation};
use parking_lot::Mutex;
use prometheus::{Gauge, Histogram, IntCounter, IntGauge};
use tokio::time::{Instant, MissedTickBehavior};

use crate::{
    Address, Settings,
    admission::Admission,
    assets::Shelf,
    lease::{Lease, Post, Runner},
};

const STATUS_PERIOD: Duration = Duration::from_millis(250);
/// Within Kubernetes's default grace period of 30 s.
const DRAIN_LIMIT: Duration = Duration::from_secs(20);
const CACHE_BYTES: usize = 512 << 20;

#[derive(Debug)]
struct Meters {
    leases: IntGauge,
    used_cores: Gauge,
    admitted: IntCounter,
    refused: IntCounter,
    failures: IntCounter,
    expiries: IntCounter,
    step_seconds: Histogram,
}

impl Meters {
    fn new(Context { metrics, .. }: &Context, kind: &str, capacity_cores: f32) -> Self {
        let name = |suffix: &str| format!("{kind}_worker_{suffix}");
        metrics
            .gauge(&name("capacity_cores"), "Cores that groups are admitted into")
            .set(capacity_cores.into());
        let [admitted, refused] = metrics.counters(
            &name("admissions_total"),
            "Requests for a lease",
            "outcome",
            ["admitted", "refused"],
        );
        let buckets = [0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.033, 0.066, 0.25];
        Self {
            leases: metrics.count(&name("leases"), "Leases held"),
            used_cores: metrics.gauge(&name("used_cores"), "Cores that the leases take or have reserved"),
            admitted,
            refused,
            failures: metrics.counter(&name("failed_leases_total"), "Leases ended by bad input or a crash"),
            expiries: metrics.counter(&name("expired_leases_total"), "Leases whose game fell silent"),
            step_seconds: metrics.histogram(&name("step_seconds"), "CPU time of a step, smoothed", &buckets),
        }
    }
}

#[derive(Debug)]
struct Worker<S: Simulation> {
    bus: Bus,
    address: Address,
    admission: Admission,
    /// By session as well as id, so that no session can reach another's lease.
    leases: HashMap<(String, u32), Lease>,
    cache: Arc<Mutex<Cache<AssetOf<S>>>>,
    meters: Meters,
}

/// Runs a worker until it has drained. `name` must be new, and `object_cost_us` is what an awake object usually
/// costs in a step.
pub async fn run<S: Simulation>(
    context: Context,
    site: Name,
    name: Name,
    settings: Settings,
    object_cost_us: f32,
) -> Result<(), BusError> {
    let (bus, kind) = (context.bus.clone(), S::Description::KIND);
    let mut requests = bus.subscribe(&subjects::worker_leases(&site, &name), 1_024).await?;
    let mut packets = bus.subscribe(&subjects::worker_packets(&site, &name), 16_384).await?;
    tracing::info!(worker = %name, %site, cpu_budget = settings.cpu_budget, "the {kind} worker has started");
    let admission = Admission::new(name.as_str(), kind, settings.cpu_budget, object_cost_us);
    let mut worker = Worker::<S> {
        meters: Meters::new(&context, kind, admission.status.capacity_cores),
        address: Address { site, worker: name },
        leases: HashMap::new(),
        cache: Arc::new(Mutex::new(Cache::new(CACHE_BYTES))),
        bus,
        admission,
    };
    let (pulse, mut ticks) = (context.health.pulse("the worker"), tokio::time::interval(STATUS_PERIOD));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut deadline = None;
    while deadline.is_none_or(|at| !worker.leases.is_empty() && Instant::now() < at) {
        tokio::select! {
            (relayed, _) = packets.next::<Relayed>() => {
                if let (Some(lease), Some(from)) = (worker.leases.get(&(relayed.session, relayed.lease)), relayed.from) {
                    lease.deliver(from, relayed.packet);
                }
            }
            (request, reply_to) = requests.next() => {
                let refusal = worker.answer(request).err();
                worker.publish_status();
                worker.bus.reply(&reply_to, &Verdict { refusal });
            }
            _ = ticks.tick() => {
                pulse.beat();
                worker.admission.learn(&worker.leases.values().map(Lease::usage).collect::<Vec<_>>());
                worker.publish_status();
            }
            () = context.shutdown.cancelled(), if deadline.is_none() => {
                deadline = Some(Instant::now() + DRAIN_LIMIT);
                worker.admission.status.draining = true;
                worker.publish_status();
                worker.leases.values().for_each(Lease::drain);
            }
        }
    }
    worker.bus.flush().await;
    Ok(())
}

impl<S: Simulation> Worker<S> {
    fn answer(&mut self, LeaseRequest { session, lease, action }: LeaseRequest) -> Result<(), String> {
        let key = (session, lease);
        let is_running = self.leases.get(&key).is_some_and(|lease| !lease.is_over());
        match action {
            Some(Action::Admit(_) | Action::Confirm(_)) if is_running => {}
            Some(Action::Admit(admit)) => {
                self.admit(key, admit).inspect_err(|_| self.meters.refused.inc())?
            }
            Some(Action::Confirm(_)) => return Err("the worker has no such lease for this session".into()),
            Some(Action::Release(_)) => _ = self.leases.remove(&key),
            None => return Err("the worker does not know this request".into()),
        }
        Ok(())
    }

    fn admit(&mut self, (session, id): (String, u32), admit: Admit) -> Result<(), String> {
        let group = admit.group.unwrap_or_default();
        let cores = self.admission.admit(&group)?;
        let _span = tracing::info_span!("lease", game = admit.game, session, group = group.name).entered();
        let runner = Runner::<S> {
            host: Host::new(Epoch(admit.epoch), group.tick_hz, std::time::Instant::now()),
            post: Post::new(self.bus.clone(), self.address.clone(), session.clone(), LeaseId(id)),
            shelf: Shelf::new(self.cache.clone(), admit.game),
            step_seconds: self.meters.step_seconds.clone(),
            failures: self.meters.failures.clone(),
            expiries: self.meters.expiries.clone(),
        };
        let lease = Lease::start(runner, cores).map_err(|error| format!("cannot start a thread: {error}"))?;
        self.leases.insert((session, id), lease);
        self.meters.admitted.inc();
        tracing::info!(objects = group.objects, cores, "admitted a group");
        Ok(())
    }

    fn publish_status(&mut self) {
        self.leases.retain(|_, lease| !lease.is_over());
        self.admission.count(&self.leases.values().map(Lease::usage).collect::<Vec<_>>());
        let status = &self.admission.status;
        self.meters.leases.set(status.leases.into());
        self.meters.used_cores.set(status.used_cores.into());
        self.bus.publish(&subjects::worker_status(&self.address.site), status);
    }
}
