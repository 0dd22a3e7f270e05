//! One side's share of the passes that are under way. The device and the worker each have one.

use std::{collections::VecDeque, sync::Arc};

use bytes::Bytes;
use fogline_lease::Stopwatch;
use fogline_protocol::{Malformed, components::Begin};

use crate::{
    Error, Mask, Side,
    routes::{WireRoutes, set_bits, side_of},
    sandbox::{Fault, Sandbox},
    state, update_mean,
    wiring::{Origin, Wires, Wiring},
};

/// The most passes that are under way at once.
pub(crate) const MAX_DEPTH: usize = 16;

/// A value or none for each wire.
pub(crate) type Values = Vec<Option<Bytes>>;

/// One run through the graph, as this side sees it.
#[derive(Debug)]
pub(crate) struct Pass {
    pub(crate) begin: Begin,
    pub(crate) values: Values,
    /// The components that are still to run here.
    due: Mask,
    /// The components that have moved to this side with this pass.
    moved: Mask,
    /// The wires that are still to be filled.
    empty: Wires,
    /// The wires that are still to be sent to the other side.
    owed: Wires,
    /// The wires that the other side has yet to send.
    awaited: Wires,
}

impl Pass {
    fn fill(&mut self, wire: usize, value: Bytes) {
        self.values[wire] = Some(value);
        self.empty &= !(1 << wire);
    }
}

/// What a side has measured of its own work.
#[derive(Debug)]
pub(crate) struct Measurements {
    /// The mean seconds that a run takes, for each component.
    pub(crate) costs: Vec<Option<f32>>,
    /// The mean bytes that are new in a pass, for each wire. For a state, it is the size when last saved.
    pub(crate) sizes: Vec<Option<f32>>,
    last: Values,
}

impl Measurements {
    fn count(&mut self, wire: usize, value: &Bytes) {
        // A value that never changes crosses only once, so its first size says nothing.
        if let Some(last) = self.last[wire].replace(value.clone()) {
            update_mean(&mut self.sizes[wire], if is_same(&last, value) { 0.0 } else { value.len() as f32 });
        }
    }
}

pub(crate) fn is_same(a: &Bytes, b: &Bytes) -> bool {
    std::ptr::eq(&a[..], &b[..]) || a == b
}

#[derive(Debug)]
pub(crate) struct Pipeline {
    wiring: Arc<Wiring>,
    here: Side,
    sandboxes: Vec<Option<Sandbox>>,
    /// The last pass that has finished here, followed by the passes under way.
    passes: VecDeque<Pass>,
    pub(crate) measurements: Measurements,
}

impl Pipeline {
    pub(crate) fn new(wiring: Arc<Wiring>, here: Side) -> Self {
        let components = wiring.ports.len();
        let wires = wiring.wires.len();
        let measurements =
            Measurements { costs: vec![None; components], sizes: vec![None; wires], last: vec![None; wires] };
        let sandboxes = wiring.ports.iter().map(|_| None).collect();
        let mut pipeline = Self { wiring, here, sandboxes, passes: VecDeque::new(), measurements };
        pipeline.reset_to(1, &pipeline.wiring.wires.iter().map(|wire| Some(wire.initial.clone())).collect());
        pipeline
    }

    /// Drops the passes under way. The next pass is number `next`, and starts from the carried values in `start`.
    pub(crate) fn reset_to(&mut self, next: u64, start: &Values) {
        let mut values = vec![None; self.wiring.wires.len()];
        for (wire, value) in self.wiring.wires.iter().zip(start).filter(|_| self.here == Side::Device) {
            if let Origin::Carried { source, .. } = wire.origin {
                values[source] = value.clone();
            }
        }
        let begin = Begin { pass: next - 1, ..Begin::default() };
        self.passes = [Pass { begin, values, due: 0, moved: 0, empty: 0, owed: 0, awaited: 0 }].into();
    }

    /// Resumes from the checkpoint `start`: calls [`Self::reset_to`], and restores each component's saved state.
    pub(crate) fn resume(&mut self, next: u64, start: &Values) -> Result<(), Error> {
        self.reset_to(next, start);
        let wiring = self.wiring.clone();
        let states = wiring
            .ports
            .iter()
            .enumerate()
            .filter_map(|(of, ports)| Some((of, start[ports.state?].clone()?)));
        states
            .into_iter()
            .try_for_each(|(of, state)| self.restore(of, state).map_err(|cause| self.fault(of, next, cause)))
    }

    /// The states and carried values that the next pass would start from, if no pass were under way.
    pub(crate) fn checkpoint(&mut self) -> Result<Values, Error> {
        let wiring = self.wiring.clone();
        let start = wiring.wires.iter().map(|wire| match wire.origin {
            Origin::Carried { source, .. } => Ok(self.passes[0].values[source].clone()),
            Origin::State { of } => {
                self.save(of).map(Some).map_err(|cause| self.fault(of, self.next(), cause))
            }
            _ => Ok(None),
        });
        start.collect()
    }

    fn newest(&self) -> &Begin {
        &self.passes[self.passes.len() - 1].begin
    }

    pub(crate) fn next(&self) -> u64 {
        self.newest().pass + 1
    }

    pub(crate) fn under_way(&self) -> usize {
        self.passes.len() - 1
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.passes.iter().flat_map(|pass| pass.values.iter().flatten()).map(Bytes::len).sum()
    }

    /// The bytes that the instances' memories take.
    pub(crate) fn instance_bytes(&self) -> usize {
        self.sandboxes.iter().flatten().map(|sandbox| sandbox.memory().len()).sum()
    }

    /// Begins a pass. `given` has the game's inputs and values. A replay runs only what later passes depend on.
    pub(crate) fn begin(&mut self, begin: Begin, given: &Values, is_replay: bool) {
        let here = self.here as usize;
        let before = self.newest().remote;
        let WireRoutes { needs, sends } = WireRoutes::of(&self.wiring, &begin, before);
        let own = if self.here == Side::Worker { begin.remote } else { self.wiring.all() & !begin.remote };
        let mut pass = Pass {
            begin,
            values: vec![None; self.wiring.wires.len()],
            due: if begin.is_last { 0 } else { own },
            moved: own & (begin.remote ^ before),
            empty: needs[here] | sends[here],
            owed: sends[here],
            awaited: sends[1 - here],
        };
        if is_replay {
            pass.due &= self.wiring.lasting();
            for skipped in set_bits(own & !pass.due) {
                for wire in &self.wiring.ports[skipped].writes {
                    pass.empty &= !(1 << wire);
                }
            }
        }
        for (wire, value) in
            given.iter().enumerate().filter_map(|(wire, value)| Some((wire, value.as_ref()?)))
        {
            self.measurements.count(wire, value);
            pass.fill(wire, value.clone());
        }
        self.passes.push_back(pass);
    }

    /// Receives a value from the other side.
    pub(crate) fn receive(&mut self, number: u64, wire: usize, value: Bytes) -> Result<(), Malformed> {
        let pass =
            self.passes.iter_mut().find(|pass| pass.begin.pass == number && pass.awaited >> wire & 1 == 1);
        let pass = pass.ok_or_else(|| Malformed(format!("wire {wire} of pass {number} was not awaited")))?;
        pass.awaited &= !(1 << wire);
        pass.fill(wire, value);
        Ok(())
    }

    /// Calls `send` with the pass, the wire and the value of everything that is ready for the other side.
    pub(crate) fn send(&mut self, mut send: impl FnMut(u64, usize, &Bytes)) {
        for pass in &mut self.passes {
            for wire in set_bits(pass.owed & !pass.empty) {
                if let Some(value) = &pass.values[wire] {
                    send(pass.begin.pass, wire, value);
                }
            }
            pass.owed &= pass.empty;
        }
    }

    /// Finishes and returns the oldest pass, if this side has no more to do in it.
    pub(crate) fn finish(&mut self) -> Option<&Pass> {
        self.passes.get(1).filter(|pass| pass.due == 0 && pass.empty | pass.owed == 0)?;
        self.passes.pop_front();
        self.passes.front()
    }

    /// Runs the first component that is ready, and returns its index.
    pub(crate) fn step(&mut self, stopwatch: Stopwatch<'_>) -> Result<Option<usize>, Error> {
        let wiring = self.wiring.clone();
        for at in 1..self.passes.len() {
            self.carry(at)?;
            let pass = &self.passes[at];
            let before = &self.passes[at - 1];
            let is_ready = |index: &usize| {
                let ports = &wiring.ports[*index];
                let mut wires = ports.reads.iter().chain(&ports.state);
                before.due >> index & 1 == 0 && wires.all(|wire| pass.empty >> wire & 1 == 0)
            };
            if let Some(index) = set_bits(pass.due).find(is_ready) {
                let number = pass.begin.pass;
                return self.run(at, index, stopwatch).map(|()| Some(index)).map_err(|cause| {
                    // An instance that was stopped halfway could fail in another way when the pass is run again.
                    self.sandboxes[index] = None;
                    self.fault(index, number, cause)
                });
            }
        }
        Ok(None)
    }

    /// Fills the wires that a pass takes over from the pass before it.
    fn carry(&mut self, at: usize) -> Result<(), Error> {
        for wire in set_bits(self.passes[at].empty & !self.passes[at].awaited) {
            let before = &self.passes[at - 1];
            let number = self.passes[at].begin.pass;
            let value = match self.wiring.wires[wire].origin {
                Origin::Carried { source, .. } => before.values[source].clone(),
                Origin::State { of }
                    if side_of(of, before.begin.remote) == self.here && before.due >> of & 1 == 0 =>
                {
                    Some(self.save(of).map_err(|cause| self.fault(of, number, cause))?)
                }
                _ => None,
            };
            if let Some(value) = value {
                self.passes[at].fill(wire, value);
            }
        }
        Ok(())
    }

    fn run(&mut self, at: usize, index: usize, stopwatch: Stopwatch<'_>) -> Result<(), Fault> {
        let wiring = self.wiring.clone();
        let pass = &self.passes[at];
        let ports = &wiring.ports[index];
        let reads = ports.reads.iter().map(|wire| pass.values[*wire].clone().unwrap_or_default()).collect();
        if let Some(state) = ports.state.filter(|_| pass.moved >> index & 1 == 1) {
            self.restore(index, pass.values[state].clone().unwrap_or_default())?;
        }
        // An instance's first run is slowed by page faults, so its cost is not recorded.
        let is_warm = self.sandboxes[index].is_some();
        let sandbox = self.sandbox(index)?;
        let began = stopwatch();
        let written = sandbox.run(&wiring.graph.components[index].export, reads, ports.writes.len())?;
        if is_warm {
            update_mean(&mut self.measurements.costs[index], stopwatch().saturating_sub(began).as_secs_f32());
        }
        for (wire, value) in ports.writes.iter().zip(written) {
            self.measurements.count(*wire, &value);
            self.passes[at].fill(*wire, value);
        }
        self.passes[at].due &= !(1 << index);
        Ok(())
    }

    fn sandbox(&mut self, index: usize) -> Result<&mut Sandbox, Fault> {
        let component = &self.wiring.graph.components[index];
        let slot = &mut self.sandboxes[index];
        match slot {
            Some(sandbox) => Ok(sandbox),
            None => {
                let module = component.module.as_ref().ok_or(Fault::NoModule)?;
                Ok(slot.insert(Sandbox::new(module.code(), component.limits)?))
            }
        }
    }

    fn save(&mut self, index: usize) -> Result<Bytes, Fault> {
        let module = self.wiring.graph.components[index].module.clone().ok_or(Fault::NoModule)?;
        let saved = state::save(self.sandbox(index)?, module.image());
        if let Some(wire) = self.wiring.ports[index].state {
            self.measurements.sizes[wire] = Some(saved.len() as f32);
        }
        Ok(saved)
    }

    fn restore(&mut self, index: usize, saved: Bytes) -> Result<(), Fault> {
        self.sandboxes[index] = None;
        state::load(self.sandbox(index)?, saved).ok_or(Fault::WrongState)
    }

    fn fault(&self, index: usize, pass: u64, cause: Fault) -> Error {
        Error::Fault {
            component: self.wiring.graph.components[index].name.clone(),
            pass,
            cause: cause.to_string(),
        }
    }
}
