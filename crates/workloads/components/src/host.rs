//! A worker's end of a component group's lease.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::{AssetStore, Downloader, Hosted, LINGER, Port, Step, Stopwatch, Work};
use fogline_protocol::{
    Epoch, GroupKind, Malformed, Tick,
    components::{Begin, Report, note::Body as Word},
    lease::{Empty, Offer, note::Body},
    limits::LEASE_EXPIRY,
};
use fogline_replication::Channel;

use crate::{
    Graph, Mask, Module, Side,
    admit::MAX_MODULE_BYTES,
    blend,
    flow::{Flow, MAX_DEPTH},
    line::{Line, word},
    routes::each,
    wiring::{MAX_COMPONENTS, Wiring},
};

const REPORT_PERIOD: Duration = Duration::from_millis(100);
/// Nothing more is run while this much waits to be sent.
const MAX_BACKLOG_BYTES: usize = 4 << 20;
const MAX_HELD_BYTES: usize = 512 << 20;
/// How busy the machine was is forgotten after this long, so that a component which has left for that is tried again.
const GRUDGE: Duration = Duration::from_secs(10);

#[derive(Debug)]
struct Running {
    flow: Flow,
    /// What it has the modules for, and what it ran in the newest pass.
    movable: Mask,
    remote: Mask,
    /// Whether the first pass has come, and whether the last one has.
    has_begun: bool,
    is_over: bool,
    passes: u64,
    /// The seconds from the start of each component's run to the next turn. A busy machine makes them longer than its CPU time.
    waits: Vec<Option<f32>>,
    ran: Vec<Instant>,
    last_run: Option<usize>,
    report_at: Instant,
}

#[derive(Debug)]
pub struct Host {
    line: Line,
    downloader: Downloader<Module>,
    offers: usize,
    running: Option<Running>,
    heard: Instant,
    ended: Option<Instant>,
    failure: Option<String>,
    /// When its work was last asked for, and the passes by then.
    counted: (Instant, u64),
}

impl Running {
    fn begin(&mut self, begin: Begin) -> Result<(), Malformed> {
        if !std::mem::replace(&mut self.has_begun, true) && (1..1 << 62).contains(&begin.pass) {
            self.flow.forget(begin.pass, &Vec::new());
        }
        // The game does not wait for a pass that has nothing here, so any number of those can come at once.
        self.finish();
        if begin.pass != self.flow.next() || self.is_over || begin.remote & !self.movable != 0 {
            return Err(Malformed(format!("pass {} is out of turn, or runs what it may not", begin.pass)));
        } else if self.flow.under_way() > 2 * MAX_DEPTH {
            return Err(Malformed(format!("over {MAX_DEPTH} passes are under way")));
        }
        (self.remote, self.is_over) = (begin.remote, begin.is_last);
        self.flow.begin(begin, &Vec::new(), false);
        Ok(())
    }

    fn finish(&mut self) {
        while self.flow.finish().is_some() {
            self.passes += 1;
        }
    }

    fn time_last_run(&mut self, now: Instant) {
        if let Some(index) = self.last_run.take() {
            blend(&mut self.waits[index], now.saturating_duration_since(self.ran[index]).as_secs_f32());
        }
        for (wait, ran) in self.waits.iter_mut().zip(&self.ran) {
            wait.take_if(|_| now > *ran + GRUDGE);
        }
    }

    fn cost(&self, index: usize) -> f32 {
        self.flow.measures.costs[index].map_or(0.0, |cpu| cpu.max(self.waits[index].unwrap_or_default()))
    }

    fn step_cost(&self) -> Duration {
        Duration::from_secs_f32(each(self.remote).filter_map(|index| self.flow.measures.costs[index]).sum())
    }

    fn report(&self, line: &Line) -> Report {
        Report {
            costs_us: (0..self.waits.len()).map(|index| 1e6 * self.cost(index)).collect(),
            wire_bytes: self.flow.measures.sizes.iter().map(|size| size.unwrap_or(-1.0)).collect(),
            uplink_bytes_per_second: line.gauge.bytes_per_second.unwrap_or_default(),
        }
    }
}

impl Host {
    fn read_notes(&mut self, now: Instant, store: &dyn AssetStore<Module>) -> Result<(), Malformed> {
        while let Some(note) = self.line.notes.pop_front() {
            match note {
                Body::Offer(offer) if self.running.is_none() => self.on_offer(&offer)?,
                Body::Part(part) => self.downloader.on_part(&part, store)?,
                Body::Components(bytes) => word(bytes)?.map_or(Ok(()), |word| self.hear(now, word))?,
                _ => return Err(Malformed::new("the owner sent a message out of turn")),
            }
        }
        self.downloader.pump(&mut self.line.channel, store)
    }

    fn on_offer(&mut self, offer: &Offer) -> Result<(), Malformed> {
        self.offers += 1;
        if self.offers > MAX_COMPONENTS || offer.size > MAX_MODULE_BYTES as u64 {
            let mebibytes = MAX_MODULE_BYTES >> 20;
            return Err(Malformed(format!(
                "a group has up to {MAX_COMPONENTS} modules, of {mebibytes} MiB each"
            )));
        }
        self.downloader.on_offer(offer)
    }

    /// What is on its way to or from the instances.
    fn passing_bytes(&self) -> usize {
        let passes = self.running.as_ref().map_or(0, |running| running.flow.held_bytes());
        passes + self.line.held_bytes() + self.downloader.held_bytes()
    }

    fn check_memory(&self) -> Result<(), Malformed> {
        if self.passing_bytes() > MAX_HELD_BYTES {
            return Err(Malformed(format!(
                "the modules or passes of a group hold over {} MiB",
                MAX_HELD_BYTES >> 20
            )));
        }
        Ok(())
    }

    fn hear(&mut self, now: Instant, word: Word) -> Result<(), Malformed> {
        match (word, &mut self.running) {
            (Word::Graph(graph), None) => {
                let wiring = Arc::new(Wiring::new(Graph::decode(graph, &self.downloader.take()?)?)?);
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
                    flow: Flow::new(wiring, Side::Worker),
                });
            }
            (Word::Begin(begin), Some(running)) => running.begin(begin)?,
            (Word::Value(value), Some(Running { flow, .. })) => {
                self.line.take_value(flow, value)?;
                self.check_memory()?;
            }
            (Word::Probe(bytes), _) if self.line.channel.backlog() < MAX_BACKLOG_BYTES => {
                self.line.pad(bytes)
            }
            (Word::Probe(_) | Word::Padding(_), _) => {}
            _ => return Err(Malformed::new("the owner sent a message out of turn")),
        }
        Ok(())
    }

    /// Runs at most one component, so that its values leave before the next starts. Returns whether it did.
    fn advance(&mut self, now: Instant, stopwatch: Stopwatch<'_>) -> Result<bool, Malformed> {
        self.check_memory()?;
        let Some(running) = &mut self.running else { return Ok(false) };
        running.time_last_run(now);
        if self.line.channel.backlog() >= MAX_BACKLOG_BYTES {
            return Ok(false);
        }
        running.last_run = running.flow.step(stopwatch)?;
        running.last_run.into_iter().for_each(|index| running.ran[index] = now);
        let backlog = self.line.channel.backlog();
        self.line.send_values(&mut running.flow);
        running.finish();
        // A report rides with values if it can, since each packet costs the game.
        let patience = if self.line.channel.backlog() > backlog || !running.has_begun { 0 } else { 2 };
        if now >= running.report_at + REPORT_PERIOD * patience {
            running.report_at = now + REPORT_PERIOD;
            self.line.say(Word::Report(running.report(&self.line)));
        }
        Ok(running.last_run.is_some())
    }

    fn tell(&mut self, note: Body) {
        if self.ended.is_none() {
            self.line.channel.send(note);
        }
    }
}

impl Hosted for Host {
    type Asset = Module;
    const KIND: GroupKind = GroupKind::Component;

    fn new(epoch: Epoch, _: u32, now: Instant) -> Self {
        let (downloader, offers, running, ended, failure) = Default::default();
        Self {
            line: Line::new(epoch, now),
            downloader,
            offers,
            running,
            heard: now,
            ended,
            failure,
            counted: (now, 0),
        }
    }

    fn receive(&mut self, now: Instant, from: &Port, packet: Bytes) {
        match (*from == Port::Owner).then(|| self.line.receive(now, packet)) {
            Some(Ok(true)) => self.heard = now,
            Some(Err(error)) => self.fail(now, error.0),
            _ => {}
        }
    }

    fn turn(
        &mut self,
        now: Instant,
        store: &dyn AssetStore<Module>,
        stopwatch: Stopwatch<'_>,
        mut emit: impl FnMut(Port, Bytes),
    ) -> Instant {
        if self.ended.is_some() {
            self.line.notes.clear();
        }
        let has_run = self.read_notes(now, store).and_then(|()| self.advance(now, stopwatch));
        let has_run = has_run.unwrap_or_else(|error| {
            self.fail(now, error.0);
            false
        });
        self.line.flush(now, |packet| emit(Port::Owner, packet));
        if has_run { now } else { now + Channel::HEARTBEAT / 2 }
    }

    fn drain(&mut self) {
        self.tell(Body::Draining(Empty {}));
    }

    fn retire(&mut self) {
        self.tell(Body::Retiring(Empty {}));
    }

    fn fail(&mut self, now: Instant, reason: String) {
        self.tell(Body::Failed(reason.clone()));
        self.failure.get_or_insert(reason);
        self.ended.get_or_insert(now);
        (self.running, self.downloader) = Default::default();
    }

    fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    fn is_over(&self, now: Instant) -> bool {
        let is_done = self.ended.is_some_and(|at| self.line.channel.is_flushed() || now >= at + LINGER);
        is_done || now >= self.heard + LEASE_EXPIRY
    }

    fn last_step(&self) -> Option<Step<'_>> {
        self.running.as_ref().map(|running| Step {
            epoch: self.line.channel.epoch(),
            tick: Tick(running.passes),
            committed: running.has_begun.then_some(Tick(0)),
            cost: running.step_cost(),
            table: None,
        })
    }

    fn held_bytes(&self) -> usize {
        self.passing_bytes() + self.running.as_ref().map_or(0, |running| running.flow.instance_bytes())
    }

    fn take_work(&mut self, now: Instant) -> Work {
        let (passes, awake) =
            self.running.as_ref().map_or((0, 0), |running| (running.passes, running.remote.count_ones()));
        let (then, before) = std::mem::replace(&mut self.counted, (now, passes));
        let seconds = now.saturating_duration_since(then).as_secs_f32().max(1e-3);
        Work {
            awake: awake as usize,
            ticks_per_second: passes.saturating_sub(before) as f32 / seconds,
            late_ratio: 0.0,
        }
    }
}
