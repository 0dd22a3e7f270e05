//! A simulation whose steps an experiment can watch.

use std::fmt::Debug;

use bytes::Bytes;
use fogline_protocol::{Malformed, Motion, ObjectId};
use fogline_simulation::{AssetOf, Assets, CommandOf, Effect, EventOf, Simulation};

pub(super) trait StepProbe<S: Simulation>: Debug + Default + Send + 'static {
    /// Steps `simulation`, and records whatever the experiment needs.
    fn step(
        &mut self,
        simulation: &mut S,
        moved: &mut dyn FnMut(ObjectId, Motion),
        events: &mut Vec<EventOf<S>>,
    );
}

/// A simulation that takes each of its steps through a probe.
#[derive(Debug)]
pub(super) struct Probed<S, P> {
    inner: S,
    pub(super) probe: P,
}

#[rustfmt::skip]
impl<S: Simulation, P: StepProbe<S>> Simulation for Probed<S, P> {
    type Description = S::Description;

    fn resume(description: S::Description, motion: &dyn Fn(ObjectId) -> Motion, tick_hz: u32) -> Self {
        Self { inner: S::resume(description, motion, tick_hz), probe: P::default() }
    }
    fn load(checkpoint: Bytes, assets: &Assets<AssetOf<S>>, tick_hz: u32) -> Result<Self, Malformed> {
        Ok(Self { inner: S::load(checkpoint, assets, tick_hz)?, probe: P::default() })
    }
    fn checkpoint(&self) -> Option<Bytes> { self.inner.checkpoint() }
    fn description(&self) -> &S::Description { self.inner.description() }
    fn motion(&self, id: ObjectId) -> Option<Motion> { self.inner.motion(id) }
    fn apply(&mut self, command: &CommandOf<S>, effect: &mut dyn FnMut(Effect)) { self.inner.apply(command, effect) }
    fn redo(&mut self, command: &CommandOf<S>, lacks: &dyn Fn(ObjectId) -> bool) { self.inner.redo(command, lacks) }
    fn held_bytes(&self) -> usize { self.inner.held_bytes() }
    fn forecast(&mut self) -> Result<(), Malformed> { self.inner.forecast() }
    fn is_asleep(&self) -> bool { self.inner.is_asleep() }
    fn skip(&mut self, steps: u64) { self.inner.skip(steps) }
    fn step(&mut self, moved: &mut dyn FnMut(ObjectId, Motion), events: &mut Vec<EventOf<S>>) {
        self.probe.step(&mut self.inner, moved, events);
    }
}
