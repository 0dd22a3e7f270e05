//! A simulation whose steps an experiment can watch.

use std::fmt::Debug;

use bytes::Bytes;
use fogline_protocol::{Malformed, Motion, ObjectId};
use fogline_simulation::{AssetOf, Assets, CommandOf, Effect, EventOf, Simulation};

pub(super) trait StepProbe<S: Simulation>: Debug + Default + Send + 'static {
    /// Steps `simulation`, and notes what it will.
    fn step(
        &mut self,
        simulation: &mut S,
        moved: &mut dyn FnMut(ObjectId, Motion),
        events: &mut Vec<EventOf<S>>,
    );
}

#[derive(Debug)]
pub(super) struct Probed<S, P>(S, pub(super) P);

#[rustfmt::skip]
impl<S: Simulation, P: StepProbe<S>> Simulation for Probed<S, P> {
    type Description = S::Description;

    fn resume(description: S::Description, motion: &dyn Fn(ObjectId) -> Motion, tick_hz: u32) -> Self {
        Self(S::resume(description, motion, tick_hz), P::default())
    }
    fn load(checkpoint: Bytes, assets: &Assets<AssetOf<S>>, tick_hz: u32) -> Result<Self, Malformed> {
        Ok(Self(S::load(checkpoint, assets, tick_hz)?, P::default()))
    }
    fn checkpoint(&self) -> Option<Bytes> { self.0.checkpoint() }
    fn description(&self) -> &S::Description { self.0.description() }
    fn motion(&self, id: ObjectId) -> Option<Motion> { self.0.motion(id) }
    fn apply(&mut self, command: &CommandOf<S>, effect: &mut dyn FnMut(Effect)) { self.0.apply(command, effect) }
    fn redo(&mut self, command: &CommandOf<S>, lacks: &dyn Fn(ObjectId) -> bool) { self.0.redo(command, lacks) }
    fn step(&mut self, moved: &mut dyn FnMut(ObjectId, Motion), events: &mut Vec<EventOf<S>>) {
        self.1.step(&mut self.0, moved, events);
    }
}
