//! What a session asks of a group's owner, whatever it simulates.

use std::time::Instant;

use bytes::Bytes;
use fogline_lease::{Busy, Frame, Notice, Route, Status};
use fogline_offload::{Owner, Parts};
use fogline_protocol::{
    Epoch, GroupKind, Motion, ObjectId,
    lease::{Ticket, View},
};
use fogline_simulation::{Description, Divisible, Simulation};

/// How many objects are on screen, and how many of those are not at rest.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Census {
    pub(crate) objects: usize,
    pub(crate) awake: usize,
}

fn census<S: Simulation>(owner: &Owner<S>) -> Census {
    owner.viewer().motions().fold(
        Census { objects: 0, awake: 0 },
        |Census { objects, awake }, (_, motion)| Census {
            objects: objects + 1,
            awake: awake + usize::from(!motion.is_at_rest()),
        },
    )
}

/// Leases and hand-overs are those of the part that goes to workers.
pub(crate) trait AnyOwner {
    fn kind(&self) -> GroupKind;
    fn status(&self) -> Status;
    /// That of the part that stays in the game, if there is one.
    fn home_status(&self) -> Option<Status>;
    fn ticks(&self) -> f64;
    fn objects(&self) -> usize;
    fn has_awake(&self) -> bool;
    fn shown(&self) -> Box<dyn Iterator<Item = &Motion> + '_>;
    fn roaming_census(&self) -> Census;
    fn rate(&self) -> f32;
    fn set_rate(&mut self, rate: f32);
    fn set_view(&mut self, view: View);
    fn set_guessing(&mut self, is_guessing: bool);
    fn is_confirmed(&self, id: ObjectId) -> bool;
    /// Says whether new objects are for the part that goes to workers.
    fn set_open(&mut self, is_open: bool);
    fn frame(&mut self, frame: Frame<'_>, emit: &mut dyn FnMut(Route, Bytes));
    fn receive(&mut self, now: Instant, from: Route, packet: Bytes);
    fn next_notice(&mut self) -> Option<Notice>;
    fn propose(&mut self) -> Epoch;
    fn hand_over(&mut self, epoch: Epoch, same_site: Option<Ticket>) -> Result<(), Busy>;
    fn hand_to_peer(&mut self, epoch: Epoch, max_speed: f32) -> Result<(), Busy>;
    fn take_back(&mut self);
    fn lease_ended(&mut self, epoch: Epoch, reason: &str);
    fn recover(&mut self, reason: &str);
}

#[rustfmt::skip]
impl<S: Simulation<Description: Divisible>> AnyOwner for Parts<S> {
    fn kind(&self) -> GroupKind { S::Description::KIND }
    fn status(&self) -> Status { self.roaming.status() }
    fn home_status(&self) -> Option<Status> { self.home.as_ref().map(Owner::status) }
    fn ticks(&self) -> f64 { self.home.as_ref().unwrap_or(&self.roaming).viewer().time() }
    fn objects(&self) -> usize { self.owners().map(|owner| owner.viewer().len()).sum() }
    fn has_awake(&self) -> bool { self.motions().any(|(_, motion)| !motion.is_at_rest()) }
    fn shown(&self) -> Box<dyn Iterator<Item = &Motion> + '_> { Box::new(self.motions().map(|(_, motion)| motion)) }
    fn roaming_census(&self) -> Census { census(&self.roaming) }
    fn rate(&self) -> f32 { self.roaming.rate() }
    fn set_rate(&mut self, rate: f32) { self.owners_mut().for_each(|owner| owner.set_rate(rate)) }
    fn set_view(&mut self, view: View) { self.roaming.view = Some(view) }
    fn set_guessing(&mut self, is_guessing: bool) { self.roaming.is_guessing = is_guessing }
    fn is_confirmed(&self, id: ObjectId) -> bool { self.roaming.is_confirmed(id) }
    fn set_open(&mut self, is_open: bool) { self.is_open = is_open }
    fn frame(&mut self, frame: Frame<'_>, emit: &mut dyn FnMut(Route, Bytes)) {
        self.roaming.frame(frame, emit);
        self.frame_at_home(frame);
    }
    fn receive(&mut self, now: Instant, from: Route, packet: Bytes) { self.roaming.receive(now, from, packet) }
    fn next_notice(&mut self) -> Option<Notice> { self.roaming.next_notice() }
    fn propose(&mut self) -> Epoch { self.roaming.propose() }
    fn hand_over(&mut self, epoch: Epoch, same_site: Option<Ticket>) -> Result<(), Busy> {
        self.roaming.hand_over(Instant::now(), epoch, same_site)
    }
    fn hand_to_peer(&mut self, epoch: Epoch, max_speed: f32) -> Result<(), Busy> {
        self.roaming.hand_to_peer(Instant::now(), epoch, max_speed)
    }
    fn take_back(&mut self) { self.roaming.take_back() }
    fn lease_ended(&mut self, epoch: Epoch, reason: &str) { self.roaming.lease_ended(epoch, reason) }
    fn recover(&mut self, reason: &str) { self.owners_mut().for_each(|owner| owner.recover(reason)) }
}
