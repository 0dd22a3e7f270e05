//! The owner of a component group, in the game: it takes the inputs, runs the passes, and gives the outputs.

mod client;
mod handover;
mod optimiser;

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use client::ComponentClient;
use fogline_lease::{Controller, Frame, OwnerEndpoint, OwnerStatus};
use fogline_protocol::components::{Begin, note::Body as ComponentMessage};
use handover::Candidate;
use optimiser::PlacementOptimiser;

use crate::{
    Component, Error, Graph, Side,
    pipeline::{Pipeline, Values},
    routes::{WireRoutes, set_bits, side_of},
    sandbox::MAX_VALUE_BYTES,
    wiring::{Origin, Wiring},
};

/// No pass begins while this many outputs are unread.
const MAX_UNREAD: usize = 64;
const CHECKPOINT_PERIOD: Duration = Duration::from_millis(500);
/// A large state is saved less often, so that it takes no more than this share of the link.
const CHECKPOINT_SHARE: f32 = 0.05;
const LONGEST_CHECKPOINT_PERIOD: Duration = Duration::from_secs(10);

/// What the planner needs to know of the game. Its times are means for a frame.
#[derive(Debug, Clone, Copy)]
pub struct Device {
    pub fps: f32,
    pub busy_seconds: f32,
    pub cpu_seconds: f32,
    /// The passes a second that the game asks for.
    pub wanted_hz: f32,
    pub cap_kbps: Option<u32>,
}

/// What one pass has left in the graph's outputs.
#[derive(Debug, Clone)]
pub struct Output {
    pass: u64,
    wiring: Arc<Wiring>,
    values: Vec<(usize, Bytes)>,
}

impl Output {
    /// The number that its pass was begun with.
    pub fn pass(&self) -> u64 {
        self.pass
    }

    /// `None` if the graph has no output of this name.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.values
            .iter()
            .find(|(wire, _)| self.wiring.wires[*wire].name == name)
            .map(|(_, value)| &value[..])
    }
}

/// Where a component runs, and what has been measured of it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ComponentStatus {
    /// The component's name in its graph.
    pub name: String,
    /// Where the next pass runs it.
    pub side: Side,
    /// The time that one run takes on that side.
    pub cost: Duration,
    /// The bytes that the component writes in a pass, not counting a value that has not changed.
    pub written_bytes: usize,
}

/// A checkpoint, and what the game has given to each pass from there on.
#[derive(Debug)]
struct Journal {
    first: u64,
    start: Values,
    given: VecDeque<Values>,
    checkpoint_at: Instant,
}

/// A component group in the game that made it.
#[derive(Debug)]
pub struct Owner {
    wiring: Arc<Wiring>,
    pipeline: Pipeline,
    /// The input that is queued for the next pass, by wire.
    queued: Vec<Vec<u8>>,
    values: Values,
    /// The number of passes that the game has begun, and of those whose output has been delivered.
    begun: u64,
    delivered: u64,
    outputs: VecDeque<Output>,
    /// Kept while the group has a worker, and until the passes of a lost worker have been replayed.
    journal: Option<Journal>,
    is_checkpoint_due: bool,
    controller: Controller,
    client: Option<ComponentClient>,
    candidate: Option<Candidate>,
    /// Whether the worker has been asked for its last checkpoint.
    is_leaving: bool,
    optimiser: PlacementOptimiser,
    fault: Option<Error>,
    waited: Duration,
}

impl Owner {
    pub fn new(graph: Graph) -> Result<Self, Error> {
        let wiring = Arc::new(Wiring::new(graph)?);
        wiring.check_free()?;
        let values =
            wiring.wires.iter().map(|wire| (wire.origin == Origin::Value).then(|| wire.initial.clone()));
        Ok(Self {
            pipeline: Pipeline::new(wiring.clone(), Side::Device),
            queued: vec![Vec::new(); wiring.wires.len()],
            values: values.collect(),
            wiring,
            begun: 0,
            delivered: 0,
            outputs: VecDeque::new(),
            journal: None,
            is_checkpoint_due: false,
            controller: Controller::default(),
            client: None,
            candidate: None,
            is_leaving: false,
            optimiser: PlacementOptimiser::new(),
            fault: None,
            waited: Duration::ZERO,
        })
    }

    fn wire(&self, name: &str, origin: Origin, what: &str, bytes: usize) -> Result<usize, Error> {
        let wire = self.wiring.wires.iter().position(|wire| wire.name == name && wire.origin == origin);
        let wire = wire.ok_or_else(|| Error::Call(format!("the graph has no {what} called {name:?}")))?;
        let is_full = self.queued[wire].len() + bytes > MAX_VALUE_BYTES;
        if is_full { Err(Error::Full(name.into())) } else { Ok(wire) }
    }

    pub fn send(&mut self, input: &str, bytes: &[u8]) -> Result<(), Error> {
        self.wire(input, Origin::Input, "input", bytes.len())
            .map(|wire| self.queued[wire].extend_from_slice(bytes))
    }

    pub fn set(&mut self, value: &str, bytes: &[u8]) -> Result<(), Error> {
        let writes = |component: &&Component| component.writes.iter().any(|name| name == value);
        if let Some(Component { name, .. }) = self.wiring.graph.components.iter().find(writes) {
            return Err(Error::Call(format!(
                "{value:?} cannot be set, since the component {name:?} writes it"
            )));
        }
        let wire = self.wire(value, Origin::Value, "value", bytes.len())?;
        self.values[wire] = Some(Bytes::copy_from_slice(bytes));
        Ok(())
    }

    /// Overrules the planner for a free component, or with `None` leaves it to the planner again.
    pub fn place(&mut self, component: &str, side: Option<Side>) -> Result<(), Error> {
        let components = &self.wiring.graph.components;
        let found = components.iter().position(|own| own.name == component);
        let index =
            found.ok_or_else(|| Error::Call(format!("the graph has no component called {component:?}")))?;
        if components[index].fixed.is_some() {
            return Err(Error::Call(format!(
                "{component:?} cannot be placed, since its graph fixes it to one side"
            )));
        }
        let bit = 1 << index;
        let PlacementOptimiser { placed, placed_remote, plan_at, .. } = &mut self.optimiser;
        *placed = if side.is_some() { *placed | bit } else { *placed & !bit };
        *placed_remote =
            if side == Some(Side::Worker) { *placed_remote | bit } else { *placed_remote & !bit };
        *plan_at = None;
        Ok(())
    }

    pub fn is_ready(&self) -> bool {
        self.fault.is_none()
            && !self.is_leaving
            && self.pipeline.next() > self.begun
            && self.pipeline.under_way() < self.optimiser.plan.depth
            && self.outputs.len() < MAX_UNREAD
    }

    /// Begins a pass, and returns its number. Returns `None` while the group is not ready for one.
    pub fn begin(&mut self) -> Result<Option<u64>, Error> {
        self.fault.clone().map_or(Ok(()), Err)?;
        if !self.is_ready() {
            return Ok(None);
        }
        let mut given = self.values.clone();
        for (index, _) in
            self.wiring.wires.iter().enumerate().filter(|(_, wire)| wire.origin == Origin::Input)
        {
            given[index] = Some(std::mem::take(&mut self.queued[index]).into());
        }
        self.begun += 1;
        let is_checkpoint = std::mem::take(&mut self.is_checkpoint_due);
        self.start(
            Begin { pass: self.begun, remote: self.optimiser.plan.remote, is_checkpoint, is_last: false },
            &given,
        );
        if let Some(journal) = &mut self.journal {
            journal.given.push_back(given);
        }
        Ok(Some(self.begun))
    }

    fn start(&mut self, begin: Begin, given: &Values) {
        self.pipeline.begin(begin, given, false);
        if let Some(client) = &mut self.client {
            client.send(ComponentMessage::Begin(begin));
        }
    }

    pub fn next_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    pub fn fault(&self) -> Option<&Error> {
        self.fault.as_ref()
    }

    pub fn passes(&self) -> u64 {
        self.delivered
    }

    /// How many components the group has, and how many of those could go to a worker.
    pub fn component_counts(&self) -> (usize, usize) {
        let components = self.wiring.ports.len();
        (components, components - self.wiring.fixed(Some(Side::Device)).count_ones() as usize)
    }

    pub fn components(&self) -> impl Iterator<Item = ComponentStatus> {
        let conditions = self.optimiser.conditions.as_ref();
        let measurements = &self.pipeline.measurements;
        self.wiring.graph.components.iter().enumerate().map(move |(index, component)| {
            let side = side_of(index, self.optimiser.plan.remote);
            let cost =
                conditions.map(|known| known.costs[index][side as usize]).or(measurements.costs[index]);
            let size =
                |wire: &usize| conditions.map(|known| known.sizes[*wire]).or(measurements.sizes[*wire]);
            ComponentStatus {
                name: component.name.clone(),
                side,
                cost: Duration::from_secs_f32(cost.unwrap_or_default()),
                written_bytes: self.wiring.ports[index].writes.iter().filter_map(size).sum::<f32>().round()
                    as usize,
            }
        })
    }

    pub fn status(&self) -> OwnerStatus {
        let movable = set_bits(self.wiring.all() & !self.wiring.fixed(Some(Side::Device)));
        let plan = self.optimiser.plan;
        OwnerStatus {
            epoch: self.controller.current(),
            candidate: self.candidate.as_ref().map(Candidate::epoch),
            step_cost: Duration::from_secs_f32(
                movable.filter_map(|index| self.pipeline.measurements.costs[index]).sum(),
            ),
            link: self.client.as_ref().map(|client| client.lease.channel.stats()),
            lag: Duration::try_from_secs_f32(plan.latency)
                .ok()
                .filter(|_| plan.remote != 0)
                .unwrap_or_default(),
            waited: self.waited,
            pending_commands: self.begun - self.delivered,
        }
    }

    /// Whether [`Self::replan`] is worth calling.
    pub fn is_plan_due(&self, now: Instant) -> bool {
        self.client.is_some() && self.optimiser.is_due(now)
    }

    pub fn replan(&mut self, now: Instant, device: Device) {
        if let Some(client) = &mut self.client {
            self.optimiser.replan(now, &self.wiring, &self.pipeline.measurements, client, device);
        }
    }

    /// Runs what is ready to run in the game, and sends what the worker needs.
    pub fn frame(&mut self, frame: Frame<'_>, mut emit: impl FnMut(OwnerEndpoint, Bytes)) {
        let began = (frame.stopwatch)();
        if self.fault.is_none()
            && let Err(fault) = self.advance(frame, &mut emit)
        {
            self.on_fault(fault);
        }
        self.flush(frame.now, &mut emit);
        self.optimiser.spent += (frame.stopwatch)().saturating_sub(began);
    }

    fn advance(
        &mut self,
        frame: Frame<'_>,
        emit: &mut impl FnMut(OwnerEndpoint, Bytes),
    ) -> Result<(), Error> {
        let deadline = (frame.stopwatch)() + frame.spare;
        self.check_clients(frame)?;
        loop {
            self.run(frame, emit)?;
            if !self.replay_one((frame.stopwatch)() < deadline) {
                break;
            }
        }
        if let (Some(journal), Some(_)) = (&mut self.journal, &self.client)
            && frame.now >= journal.checkpoint_at
        {
            let remote = self.optimiser.plan.remote;
            let routes = WireRoutes::of(
                &self.wiring,
                &Begin { remote, is_checkpoint: true, ..Begin::default() },
                remote,
            );
            let crossing =
                set_bits(routes.sends[Side::Worker as usize]).filter_map(|wire| journal.start[wire].as_ref());
            let bytes: usize = crossing.map(Bytes::len).sum();
            let rate =
                self.optimiser.conditions.as_ref().map_or(f32::INFINITY, |known| known.bytes_per_second[1]);
            let period =
                Duration::try_from_secs_f32(bytes as f32 / rate / CHECKPOINT_SHARE).unwrap_or_default();
            journal.checkpoint_at = frame.now + period.clamp(CHECKPOINT_PERIOD, LONGEST_CHECKPOINT_PERIOD);
            self.is_checkpoint_due = true;
        }
        self.advance_hand_over(frame.now)
    }

    fn run(&mut self, frame: Frame<'_>, emit: &mut impl FnMut(OwnerEndpoint, Bytes)) -> Result<(), Error> {
        loop {
            // The values that the worker is waiting for are sent before the device goes on with its own work.
            if let Some(client) = &mut self.client {
                client.send_values(&mut self.pipeline);
                let to = OwnerEndpoint::Worker(client.epoch());
                client.flush(frame.now, |packet| emit(to, packet));
            }
            self.collect()?;
            if self.pipeline.step(frame.stopwatch)?.is_none() {
                if let Some(client) = &mut self.client {
                    client.send_values(&mut self.pipeline);
                }
                return self.collect();
            }
        }
    }

    /// Takes the passes that have finished.
    fn collect(&mut self) -> Result<(), Error> {
        while let Some(pass) = self.pipeline.finish() {
            let Begin { pass: number, is_checkpoint, is_last, .. } = pass.begin;
            if let Some(client) = &mut self.client {
                client.stalled = Duration::ZERO;
            }
            if let Some(journal) = self.journal.as_mut().filter(|_| is_checkpoint) {
                let is_kept = |origin| matches!(origin, Origin::Carried { .. } | Origin::State { .. });
                let start = self.wiring.wires.iter().zip(&pass.values);
                journal.start =
                    start.map(|(wire, value)| value.clone().filter(|_| is_kept(wire.origin))).collect();
                journal.given.drain(..(number - std::mem::replace(&mut journal.first, number)) as usize);
            }
            if is_last {
                return self.leave();
            } else if number > self.delivered {
                self.delivered = number;
                let outputs =
                    pass.values.iter().enumerate().filter(|(wire, _)| self.wiring.wires[*wire].is_output);
                let values: Vec<_> =
                    outputs.filter_map(|(wire, value)| Some((wire, value.clone()?))).collect();
                let output = Output { pass: number, wiring: self.wiring.clone(), values };
                self.outputs.extend(Some(output).filter(|output| !output.values.is_empty()));
            }
        }
        Ok(())
    }

    /// Begins to replay the next pass that a lost worker had a share in. Returns whether there is time to run it now.
    fn replay_one(&mut self, has_time: bool) -> bool {
        let (Some(journal), None) = (&self.journal, &self.client) else { return false };
        let pass = self.pipeline.next();
        match journal.given.get((pass - journal.first) as usize) {
            Some(given) => {
                self.pipeline.begin(Begin { pass, ..Begin::default() }, given, pass <= self.delivered)
            }
            None => self.journal = None,
        }
        has_time && self.journal.is_some()
    }
}
