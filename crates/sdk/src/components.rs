//! A component group: the game's own logic, as WebAssembly.

use std::time::Instant;

use bytes::Bytes;
use fogline_components::{Device, Owner};
use fogline_lease::{Busy, Frame, Notice, OwnerEndpoint, OwnerStatus};
use fogline_protocol::{
    Epoch, GroupKind, Motion, ObjectId,
    lease::{Ticket, View},
};

use crate::{
    ComponentError, ComponentStatus, Error, Graph, GroupConfig, GroupId, Output, Pin, Session, Side,
    group::Content,
    owner::{AnyOwner, ObjectCounts},
    placement::{PlacementController, SessionContext},
    session::wrong_kind,
};

/// A [`Graph`] of components, which the game runs in passes. Their outputs come in order, and are the same wherever
/// each component runs.
///
/// ```no_run
#[doc = include_str!("../examples/components.rs")]
/// ```
#[derive(Debug)]
pub struct ComponentGroup {
    pub(crate) owner: Owner,
}

impl ComponentGroup {
    /// Adds bytes to an input, for the next pass that begins. Up to 4 MiB can wait.
    pub fn send(&mut self, input: &str, bytes: &[u8]) -> Result<(), ComponentError> {
        self.owner.send(input, bytes)
    }

    /// Replaces a value, of up to 4 MiB, from the next pass on. It crosses the network only when it has changed. A
    /// value that a component writes cannot be set.
    pub fn set(&mut self, value: &str, bytes: &[u8]) -> Result<(), ComponentError> {
        self.owner.set(value, bytes)
    }

    /// Whether [`Self::begin`] would begin a pass.
    pub fn is_ready(&self) -> bool {
        self.owner.is_ready()
    }

    /// Begins a pass, which [`Session::frame`] then runs, and returns its number, from 1.
    ///
    /// Returns `None` while another pass would only queue, while the group is changing its worker, and while 64 outputs
    /// are unread. Inputs then wait for the next pass. Returns an error once a component has failed.
    pub fn begin(&mut self) -> Result<Option<u64>, ComponentError> {
        self.owner.begin()
    }

    /// The oldest output that the game has not read.
    pub fn next_output(&mut self) -> Option<Output> {
        self.owner.next_output()
    }

    /// Says where a free component is to run while the group has a worker, or with `None` leaves that to the SDK again.
    pub fn place(&mut self, component: &str, side: Option<Side>) -> Result<(), ComponentError> {
        self.owner.place(component, side)
    }

    /// The status of each component, in the graph's order.
    pub fn components(&self) -> impl Iterator<Item = ComponentStatus> {
        self.owner.components()
    }

    pub(crate) fn update(
        &mut self,
        now: Instant,
        controller: &mut PlacementController,
        context: &SessionContext<'_>,
    ) {
        let (_, movable) = self.owner.component_counts();
        controller.is_worth_a_worker = movable > 0;
        if self.owner.is_plan_due(now) {
            let load = context.frames.last_second();
            let device = Device {
                fps: load.fps,
                // Waiting for a GPU does not make a component slower.
                busy_seconds: if context.telemetry.is_gpu_bound { load.cpu_s } else { load.busy_s },
                cpu_seconds: load.cpu_s,
                wanted_hz: controller.config.tick_hz as f32,
                cap_kbps: context.telemetry.hints.bandwidth_cap_kbps,
            };
            self.owner.replan(now, device);
        }
    }
}

impl Session {
    /// Adds a component group, which starts in the game. If a component is fixed to a worker, [`Pin::Auto`] means
    /// [`Pin::Remote`].
    pub fn add_components(&mut self, config: GroupConfig, graph: Graph) -> Result<GroupId, Error> {
        config.check(GroupKind::Component)?;
        let pin = if config.pin == Pin::Auto && graph.wants_worker() { Pin::Remote } else { config.pin };
        self.add(config.pin(pin), Content::Components(ComponentGroup { owner: Owner::new(graph)? }.into()))
    }

    /// A component group, to see where its components run.
    pub fn components(&self, id: GroupId) -> Result<&ComponentGroup, Error> {
        match &self.group(id)?.content {
            Content::Components(components) => Ok(components),
            other => Err(wrong_kind(id, other)),
        }
    }

    /// A component group, for its inputs, passes and outputs.
    pub fn components_mut(&mut self, id: GroupId) -> Result<&mut ComponentGroup, Error> {
        match &mut self.group_mut(id)?.content {
            Content::Components(components) => Ok(components),
            other => Err(wrong_kind(id, other)),
        }
    }
}

/// A component group's objects are its components, and those that could go to a worker count as awake. It has no time
/// scale, because the game paces it pass by pass.
#[rustfmt::skip]
impl AnyOwner for Owner {
    fn kind(&self) -> GroupKind { GroupKind::Component }
    fn status(&self) -> OwnerStatus { self.status() }
    fn local_part_status(&self) -> Option<OwnerStatus> { None }
    fn ticks(&self) -> f64 { self.passes() as f64 }
    fn objects(&self) -> usize { self.component_counts().0 }
    fn has_awake(&self) -> bool { self.passes() > 0 }
    fn shown(&self) -> Box<dyn Iterator<Item = Motion> + '_> { Box::new(std::iter::empty()) }
    fn movable_counts(&self) -> ObjectCounts {
        let (objects, awake) = self.component_counts();
        ObjectCounts { objects, awake }
    }
    fn rate(&self) -> f32 { 1.0 }
    fn set_rate(&mut self, _: f32) {}
    fn set_view(&mut self, _: View) {}
    fn set_predicting(&mut self, _: bool) {}
    fn is_confirmed(&self, _: ObjectId) -> bool { true }
    fn set_spawns_movable(&mut self, _: bool) {}
    fn frame(&mut self, frame: Frame<'_>, emit: &mut dyn FnMut(OwnerEndpoint, Bytes)) { self.frame(frame, emit) }
    fn receive(&mut self, now: Instant, from: OwnerEndpoint, packet: Bytes) { self.receive(now, from, packet) }
    fn next_notice(&mut self) -> Option<Notice> { self.next_notice() }
    fn propose(&mut self) -> Epoch { self.propose() }
    fn hand_over(&mut self, now: Instant, epoch: Epoch, _: Option<Ticket>) -> Result<(), Busy> { self.hand_over(now, epoch) }
    fn hand_to_peer(&mut self, _: Instant, _: Epoch, _: f32) -> Result<(), Busy> { Err(Busy) }
    fn take_back(&mut self) { self.take_back() }
    fn lease_ended(&mut self, epoch: Epoch, reason: &str) { self.lease_ended(epoch, reason) }
    fn recover(&mut self, reason: &str) { self.stop(ComponentError::Call(reason.into())) }
}
