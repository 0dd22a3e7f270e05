//! What a session asks of a group's owner, whatever it simulates.

use std::{
    any::Any,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_lease::{Busy, Frame, Notice, OwnerEndpoint, OwnerStatus};
use fogline_offload::{Owner, Parts};
use fogline_policy::shedding::StreamFit;
use fogline_protocol::{
    Epoch, GroupKind, Motion, ObjectId,
    lease::{Ticket, View},
};
use fogline_simulation::{Description, Simulation, Splittable};

/// How many objects are on screen, and how many of those are not at rest.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ObjectCounts {
    pub(crate) objects: usize,
    pub(crate) awake: usize,
}

fn count_objects<S: Simulation>(owner: &Owner<S>) -> ObjectCounts {
    let awake = owner.viewer().awake_flags().filter(|is_awake| *is_awake).count();
    ObjectCounts { objects: owner.viewer().len(), awake }
}

/// The owner of a group of any kind. In a split group, leases and hand-overs concern only the movable part.
pub(crate) trait AnyOwner {
    fn kind(&self) -> GroupKind;
    /// The revision of its kind's commands that a worker must know to run the group.
    fn revision(&self) -> u32 {
        0
    }
    fn status(&self) -> OwnerStatus;
    /// The status of the part that stays in the game, if the group is split.
    fn local_part_status(&self) -> Option<OwnerStatus>;
    fn ticks(&self) -> f64;
    fn objects(&self) -> usize;
    fn has_awake(&self) -> bool;
    fn shown(&self) -> Box<dyn Iterator<Item = Motion> + '_>;
    fn movable_counts(&self) -> ObjectCounts;
    fn rate(&self) -> f32;
    fn set_rate(&mut self, rate: f32);
    fn set_view(&mut self, view: View);
    fn set_predicting(&mut self, is_predicting: bool);
    fn is_confirmed(&self, id: ObjectId) -> bool;
    /// Says whether new objects are for the part that goes to workers.
    fn set_spawns_movable(&mut self, adds_to_movable: bool);
    fn frame(&mut self, frame: Frame<'_>, emit: &mut dyn FnMut(OwnerEndpoint, Bytes));
    fn receive(&mut self, now: Instant, from: OwnerEndpoint, packet: Bytes);
    fn next_notice(&mut self) -> Option<Notice>;
    fn propose(&mut self) -> Epoch;
    fn hand_over(&mut self, now: Instant, epoch: Epoch, same_site: Option<Ticket>) -> Result<(), Busy>;
    fn hand_to_peer(&mut self, now: Instant, epoch: Epoch, max_speed: f32) -> Result<(), Busy>;
    /// Says which worker has the lease that a hand-over has just been started to.
    fn introduce_candidate(&mut self, _: &Ticket) {}
    /// The worker that the group has just left, if any.
    fn last_worker(&self) -> &str {
        ""
    }
    /// How well the group's stream fits its link. It always counts as fitting unless the group may leave a narrow link.
    fn stream_fit(&self) -> StreamFit {
        StreamFit::Fits
    }
    fn set_leaves_narrow_links(&mut self, _: bool) {}
    /// Says how much earlier than the time given for it a packet may have arrived.
    fn set_arrival_uncertainty(&mut self, _: Duration) {}
    /// Starts a hand-over to a spare core. Only a physics or AI group can go there.
    fn hand_to_thread(&mut self, _: Instant, _: Epoch) -> Result<(), Busy> {
        Err(Busy)
    }
    /// The assets that a spare core would need.
    fn assets(&self) -> Vec<Box<dyn Any + Send>> {
        Vec::new()
    }
    fn take_back(&mut self);
    fn lease_ended(&mut self, epoch: Epoch, reason: &str);
    fn recover(&mut self, reason: &str);
}

#[rustfmt::skip]
impl<S: Simulation<Description: Splittable>> AnyOwner for Parts<S> {
    fn kind(&self) -> GroupKind { S::Description::KIND }
    fn revision(&self) -> u32 { self.movable.intended().revision() }
    fn status(&self) -> OwnerStatus { self.movable.status() }
    fn local_part_status(&self) -> Option<OwnerStatus> { self.local.as_ref().map(Owner::status) }
    fn ticks(&self) -> f64 { self.local.as_ref().unwrap_or(&self.movable).viewer().time() }
    fn objects(&self) -> usize { self.owners().map(|owner| owner.viewer().len()).sum() }
    fn has_awake(&self) -> bool { self.owners().any(|owner| owner.viewer().awake_flags().any(|is_awake| is_awake)) }
    fn shown(&self) -> Box<dyn Iterator<Item = Motion> + '_> { Box::new(self.motions().map(|(_, motion)| motion)) }
    fn movable_counts(&self) -> ObjectCounts { count_objects(&self.movable) }
    fn rate(&self) -> f32 { self.movable.rate() }
    fn set_rate(&mut self, rate: f32) { self.owners_mut().for_each(|owner| owner.set_rate(rate)) }
    fn set_view(&mut self, view: View) { self.movable.view = Some(view) }
    fn set_predicting(&mut self, is_predicting: bool) { self.movable.is_predicting = is_predicting }
    fn is_confirmed(&self, id: ObjectId) -> bool { self.movable.is_confirmed(id) }
    fn set_spawns_movable(&mut self, adds_to_movable: bool) { self.adds_to_movable = adds_to_movable }
    fn frame(&mut self, frame: Frame<'_>, emit: &mut dyn FnMut(OwnerEndpoint, Bytes)) {
        self.movable.frame(frame, emit);
        self.frame_local_part(frame);
    }
    fn receive(&mut self, now: Instant, from: OwnerEndpoint, packet: Bytes) { self.movable.receive(now, from, packet) }
    fn next_notice(&mut self) -> Option<Notice> { self.movable.next_notice() }
    fn propose(&mut self) -> Epoch { self.movable.propose() }
    fn hand_over(&mut self, now: Instant, epoch: Epoch, same_site: Option<Ticket>) -> Result<(), Busy> {
        self.movable.hand_over(now, epoch, same_site)
    }
    fn hand_to_peer(&mut self, now: Instant, epoch: Epoch, max_speed: f32) -> Result<(), Busy> {
        self.movable.hand_to_peer(now, epoch, max_speed)
    }
    fn introduce_candidate(&mut self, ticket: &Ticket) { self.movable.introduce_candidate(ticket) }
    fn last_worker(&self) -> &str { self.movable.last_worker() }
    fn stream_fit(&self) -> StreamFit { let link = self.movable.link_memory(); StreamFit::of(link.coarseness, link.recent_coarseness()) }
    fn set_leaves_narrow_links(&mut self, leaves: bool) { self.movable.leaves_narrow_links = leaves }
    fn set_arrival_uncertainty(&mut self, uncertainty: Duration) { self.movable.arrival_uncertainty = uncertainty }
    fn hand_to_thread(&mut self, now: Instant, epoch: Epoch) -> Result<(), Busy> { self.movable.hand_to_thread(now, epoch) }
    fn assets(&self) -> Vec<Box<dyn Any + Send>> {
        self.movable.intended().assets().into_iter().map(|asset| Box::new(asset) as _).collect()
    }
    fn take_back(&mut self) { self.movable.take_back() }
    fn lease_ended(&mut self, epoch: Epoch, reason: &str) { self.movable.lease_ended(epoch, reason) }
    fn recover(&mut self, reason: &str) { self.owners_mut().for_each(|owner| owner.recover(reason)) }
}
