//! A component group on a worker: it runs its share of each pass, and reports what that costs.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::{AssetStore, Endpoint, LeaseServer, Step, Stopwatch, WorkStats, Workload};
use fogline_protocol::{
    Epoch, GroupKind, Malformed, Tick,
    components::{Begin, Report, note::Body as ComponentMessage},
    lease::{Offer, note::Body},
};
use fogline_replication::Channel;

use crate::{
    Graph, Mask, Module, Side,
    pipeline::{MAX_DEPTH, Pipeline},
    routes::set_bits,
    update_mean,
    validation::MAX_MODULE_BYTES,
    value_channel::{ValueChannel, decode_message, encode_message, padding},
    wiring::{MAX_COMPONENTS, Wiring},
};

const REPORT_PERIOD: Duration = Duration::from_millis(100);
/// Nothing more is run while this much waits to be sent.
const MAX_BACKLOG_BYTES: usize = 4 << 20;
const MAX_HELD_BYTES: usize = 512 << 20;
/// A component's measured wait is forgotten after this long, so that one that left a busy machine is tried again.
const WAIT_EXPIRY: Duration = Duration::from_secs(10);

#[derive(Debug)]
struct Running {
    pipeline: Pipeline,
    /// The components that the worker has the modules for.
    movable: Mask,
    /// The components that the worker runs in the newest pass.
    remote: Mask,
    /// Whether the first pass has come, and whether the last one has.
    has_begun: bool,
    is_over: bool,
    passes: u64,
    /// The seconds from the start of each component's run to the next poll. On a busy machine they exceed its CPU time.
    waits: Vec<Option<f32>>,
    ran: Vec<Instant>,
    last_run: Option<usize>,
    report_at: Instant,
}

/// The workload that runs a component group behind a worker's end of its lease.
#[derive(Debug)]
pub struct ComponentServer {
    lease: LeaseServer<Module>,
    value_channel: ValueChannel,
    /// How many modules the owner has offered.
    offers: usize,
    /// `None` until the graph has come, and after the lease has ended.
    running: Option<Running>,
    /// When the work was last counted, and the number of passes by then.
    counted: (Instant, u64),
}

impl Running {
    fn begin(&mut self, begin: Begin) -> Result<(), Malformed> {
        if !std::mem::replace(&mut self.has_begun, true) && (1..1 << 62).contains(&begin.pass) {
            self.pipeline.reset_to(begin.pass, &Vec::new());
        }
        // The game does not wait for a pass that has nothing here, so any number of those can come at once.
        self.finish();
        if begin.pass != self.pipeline.next() || self.is_over || begin.remote & !self.movable != 0 {
            return Err(Malformed(format!("pass {} is out of turn, or runs what it may not", begin.pass)));
        } else if self.pipeline.under_way() > 2 * MAX_DEPTH {
            return Err(Malformed(format!("over {MAX_DEPTH} passes are under way")));
        }
        self.remote = begin.remote;
        self.is_over = begin.is_last;
        self.pipeline.begin(begin, &Vec::new(), false);
        Ok(())
    }

    fn finish(&mut self) {
        while self.pipeline.finish().is_some() {
            self.passes += 1;
        }
    }

    fn time_last_run(&mut self, now: Instant) {
        if let Some(index) = self.last_run.take() {
            update_mean(&mut self.waits[index], now.saturating_duration_since(self.ran[index]).as_secs_f32());
        }
        for (wait, ran) in self.waits.iter_mut().zip(&self.ran) {
            wait.take_if(|_| now > *ran + WAIT_EXPIRY);
        }
    }

    fn cost(&self, index: usize) -> f32 {
        self.pipeline.measurements.costs[index]
            .map_or(0.0, |cpu| cpu.max(self.waits[index].unwrap_or_default()))
    }

    fn step_cost(&self) -> Duration {
        Duration::from_secs_f32(
            set_bits(self.remote).filter_map(|index| self.pipeline.measurements.costs[index]).sum(),
        )
    }

    fn report(&self, value_channel: &ValueChannel) -> Report {
        Report {
            costs_us: (0..self.waits.len()).map(|index| 1e6 * self.cost(index)).collect(),
            wire_bytes: self.pipeline.measurements.sizes.iter().map(|size| size.unwrap_or(-1.0)).collect(),
            uplink_bytes_per_second: value_channel.bandwidth.bytes_per_second.unwrap_or_default(),
        }
    }
}

/// Modules are offered only before the graph. `count` includes this offer.
fn check_offer(offer: &Offer, count: usize, has_graph: bool) -> Result<(), Malformed> {
    if has_graph {
        return Err(Malformed::new("the owner sent a message out of turn"));
    }
    if count > MAX_COMPONENTS || offer.size > MAX_MODULE_BYTES as u64 {
        let mebibytes = MAX_MODULE_BYTES >> 20;
        return Err(Malformed(format!(
            "a group has up to {MAX_COMPONENTS} modules, of {mebibytes} MiB each"
        )));
    }
    Ok(())
}

impl ComponentServer {
    fn read_messages(&mut self, now: Instant, store: &dyn AssetStore<Module>) -> Result<(), Malformed> {
        loop {
            let check_offer = |offer: &Offer| {
                self.offers += 1;
                check_offer(offer, self.offers, self.running.is_some())
            };
            match self.lease.next_message(now, store, check_offer)? {
                Some(Body::Components(bytes)) => {
                    if let Some(message) = decode_message(bytes)? {
                        self.on_message(now, message)?;
                    }
                }
                Some(_) => return Err(Malformed::new("the owner sent a message out of turn")),
                None => return Ok(()),
            }
        }
    }

    /// The memory of the values that are on their way to or from the instances.
    fn in_flight_bytes(&self) -> usize {
        let passes = self.running.as_ref().map_or(0, |running| running.pipeline.held_bytes());
        passes + self.value_channel.held_bytes()
    }

    fn check_memory(&self) -> Result<(), Malformed> {
        if self.in_flight_bytes() + self.lease.downloader.held_bytes() > MAX_HELD_BYTES {
            return Err(Malformed(format!(
                "the modules or passes of a group hold over {} MiB",
                MAX_HELD_BYTES >> 20
            )));
        }
        Ok(())
    }

    fn on_message(&mut self, now: Instant, message: ComponentMessage) -> Result<(), Malformed> {
        match (message, &mut self.running) {
            (ComponentMessage::Graph(graph), None) => {
                let wiring = Arc::new(Wiring::new(Graph::decode(graph, &self.lease.downloader.take()?)?)?);
                self.running = Some(Running {
                    movable: wiring.fixed(None),
                    remote: 0,
                    has_begun: false,
                    is_over: false,
                    passes: 0,
                    waits: vec![None; wiring.ports.len()],
                    ran: vec![now; wiring.ports.len()],
                    last_run: None,
                    report_at: now,
                    pipeline: Pipeline::new(wiring, Side::Worker),
                });
            }
            (ComponentMessage::Begin(begin), Some(running)) => running.begin(begin)?,
            (ComponentMessage::Value(value), Some(Running { pipeline, .. })) => {
                self.value_channel.take_value(pipeline, value)?;
                self.check_memory()?;
            }
            (ComponentMessage::Probe(bytes), _) if self.lease.channel.backlog() < MAX_BACKLOG_BYTES => {
                self.lease.channel.send(padding(bytes))
            }
            (ComponentMessage::Probe(_) | ComponentMessage::Padding(_), _) => {}
            _ => return Err(Malformed::new("the owner sent a message out of turn")),
        }
        Ok(())
    }

    /// Runs at most one component, so that its values leave before the next starts. Returns whether it did.
    fn advance(&mut self, now: Instant, stopwatch: Stopwatch<'_>) -> Result<bool, Malformed> {
        self.check_memory()?;
        let Some(running) = self.running.as_mut().filter(|_| !self.lease.has_ended()) else {
            return Ok(false);
        };
        running.time_last_run(now);
        if self.lease.channel.backlog() >= MAX_BACKLOG_BYTES {
            return Ok(false);
        }
        running.last_run = running.pipeline.step(stopwatch)?;
        if let Some(index) = running.last_run {
            running.ran[index] = now;
        }
        let backlog = self.lease.channel.backlog();
        self.value_channel.send_values(&mut running.pipeline, &mut self.lease.channel);
        running.finish();
        // A report rides with values if it can, since each packet costs the game.
        let extra_periods = if self.lease.channel.backlog() > backlog || !running.has_begun { 0 } else { 2 };
        if now >= running.report_at + REPORT_PERIOD * extra_periods {
            running.report_at = now + REPORT_PERIOD;
            self.lease
                .channel
                .send(encode_message(ComponentMessage::Report(running.report(&self.value_channel))));
        }
        Ok(running.last_run.is_some())
    }
}

impl Workload for ComponentServer {
    type Asset = Module;
    const KIND: GroupKind = GroupKind::Component;

    fn new(epoch: Epoch, _: u32, now: Instant) -> Self {
        Self {
            lease: LeaseServer::new(epoch, now),
            value_channel: ValueChannel::new(),
            offers: 0,
            running: None,
            counted: (now, 0),
        }
    }

    fn receive(&mut self, now: Instant, from: &Endpoint, packet: Bytes) {
        let bytes = packet.len();
        if *from == Endpoint::Owner && self.lease.receive(now, packet).is_some() {
            self.value_channel.on_packet(now, bytes, &self.lease.channel);
        }
    }

    fn poll(
        &mut self,
        now: Instant,
        store: &dyn AssetStore<Module>,
        stopwatch: Stopwatch<'_>,
        mut emit: impl FnMut(Endpoint, Bytes),
    ) -> Instant {
        let outcome = self.read_messages(now, store).and_then(|()| self.advance(now, stopwatch));
        let has_run = outcome.unwrap_or_else(|error| {
            self.lease.fail(now, error.0);
            false
        });
        if self.lease.has_ended() {
            self.running = None;
        }
        self.lease.flush(now, |packet| emit(Endpoint::Owner, packet));
        if has_run { now } else { now + Channel::HEARTBEAT / 2 }
    }

    fn lease(&self) -> &LeaseServer<Self::Asset> {
        &self.lease
    }

    fn lease_mut(&mut self) -> &mut LeaseServer<Self::Asset> {
        &mut self.lease
    }

    fn last_step(&self) -> Option<Step<'_>> {
        self.running.as_ref().map(|running| Step {
            epoch: self.lease.channel.epoch(),
            tick: Tick(running.passes),
            committed: running.has_begun.then_some(Tick(0)),
            cost: running.step_cost(),
            table: None,
        })
    }

    fn held_bytes(&self) -> usize {
        let instances = self.running.as_ref().map_or(0, |running| running.pipeline.instance_bytes());
        self.lease.held_bytes() + self.in_flight_bytes() + instances
    }

    fn take_work_stats(&mut self, now: Instant) -> WorkStats {
        let (passes, awake) =
            self.running.as_ref().map_or((0, 0), |running| (running.passes, running.remote.count_ones()));
        let (then, before) = std::mem::replace(&mut self.counted, (now, passes));
        let seconds = now.saturating_duration_since(then).as_secs_f32().max(1e-3);
        WorkStats {
            awake: awake as usize,
            ticks_per_second: passes.saturating_sub(before) as f32 / seconds,
            late_ratio: 0.0,
        }
    }
}
