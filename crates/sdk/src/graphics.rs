//! A graphics group, of which the SDK knows only the size.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::{Busy, Frame, Notice, OwnerEndpoint, OwnerStatus};
use fogline_protocol::{
    Epoch, GroupKind, Motion, ObjectId,
    lease::{Ticket, View},
};

use crate::{
    Refused,
    owner::{AnyOwner, ObjectCounts},
};

const MAX_OBJECTS: usize = 1_000_000_000;

/// Objects that the game makes and draws itself, such as particles. Fogline tells it how many it can afford.
///
/// Report what the objects cost with [`Session::spend`](crate::Session::spend), and the first step of shedding will be
/// the right size. Otherwise their cost is estimated, and shedding may take a few steps.
#[derive(Debug)]
pub struct GraphicsGroup {
    objects: usize,
}

impl GraphicsGroup {
    pub(crate) fn new() -> Self {
        Self { objects: 0 }
    }

    /// Reports how many objects the group has now, up to a billion.
    pub fn set_objects(&mut self, objects: usize) -> Result<(), Refused> {
        if objects > MAX_OBJECTS {
            return Err(Refused::TooMany { what: "objects in a graphics group", limit: MAX_OBJECTS });
        }
        self.objects = objects;
        Ok(())
    }
}

/// A graphics group is always in the game, and has nothing to step.
#[rustfmt::skip]
impl AnyOwner for GraphicsGroup {
    fn kind(&self) -> GroupKind { GroupKind::Graphics }
    fn status(&self) -> OwnerStatus {
        let zero = Duration::ZERO;
        OwnerStatus { epoch: Epoch(1), candidate: None, step_cost: zero, link: None, lag: zero, waited: zero, pending_commands: 0 }
    }
    fn local_part_status(&self) -> Option<OwnerStatus> { None }
    fn ticks(&self) -> f64 { 0.0 }
    fn objects(&self) -> usize { self.objects }
    fn has_awake(&self) -> bool { self.objects > 0 }
    fn shown(&self) -> Box<dyn Iterator<Item = Motion> + '_> { Box::new(std::iter::empty()) }
    fn movable_counts(&self) -> ObjectCounts { ObjectCounts { objects: self.objects, awake: self.objects } }
    fn rate(&self) -> f32 { 0.0 }
    fn set_rate(&mut self, _: f32) {}
    fn set_view(&mut self, _: View) {}
    fn set_predicting(&mut self, _: bool) {}
    fn is_confirmed(&self, _: ObjectId) -> bool { true }
    fn set_spawns_movable(&mut self, _: bool) {}
    fn frame(&mut self, _: Frame<'_>, _: &mut dyn FnMut(OwnerEndpoint, Bytes)) {}
    fn receive(&mut self, _: Instant, _: OwnerEndpoint, _: Bytes) {}
    fn next_notice(&mut self) -> Option<Notice> { None }
    fn propose(&mut self) -> Epoch { Epoch(1) }
    fn hand_over(&mut self, _: Instant, _: Epoch, _: Option<Ticket>) -> Result<(), Busy> { Err(Busy) }
    fn hand_to_peer(&mut self, _: Instant, _: Epoch, _: f32) -> Result<(), Busy> { Err(Busy) }
    fn take_back(&mut self) {}
    fn lease_ended(&mut self, _: Epoch, _: &str) {}
    fn recover(&mut self, _: &str) {}
}
