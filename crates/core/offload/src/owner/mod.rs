//! The owner of a simulated group: it issues the commands, shows the group, and chooses the authority.

mod checkpoints;
mod handover;
mod prediction;

use std::time::{Duration, Instant};

use bytes::Bytes;
use checkpoints::LastLease;
use fogline_lease::{Controller, Frame, LONGEST_FRAME, LeaseEndCause, Notice, OwnerEndpoint, OwnerStatus};
use fogline_protocol::{
    Epoch, Motion, ObjectId, Seq, Tick,
    lease::{View, view::Policy},
};
use fogline_simulation::{CommandOf, EventOf, OwnerClock, Refused, Simulation};
use handover::{HandOver, StoppedWorker};

use crate::{
    Authority, LinkMemory, Screen, Viewer,
    client::SimulationClient,
    command_log::CommandLog,
    local::{self, StepBudget},
    peer_validator,
    playout_clock::PlayoutClock,
    source::StateSource,
};

/// Samples are quantised by their tolerance, so those that a game's own engine starts from get a fine one.
const REFRESH_TOLERANCE_MM: u32 = 3;

/// Where an authority runs: in the game, or on a worker.
#[derive(Debug)]
enum Place<S: Simulation> {
    Local(Box<Authority<S>>),
    Remote(Box<SimulationClient<S::Description>>),
}

/// An epoch's authority, and what the viewer has received from it.
#[derive(Debug)]
struct AuthoritySlot<S: Simulation> {
    place: Place<S>,
    source: StateSource<S::Description>,
}

impl<S: Simulation> AuthoritySlot<S> {
    fn local(authority: Authority<S>) -> Self {
        Self { source: local::initial_source(&authority), place: Place::Local(Box::new(authority)) }
    }

    fn client(&mut self) -> Option<&mut SimulationClient<S::Description>> {
        if let Place::Remote(client) = &mut self.place { Some(client) } else { None }
    }

    /// How far ahead of the screen the authority runs.
    fn lead(&self) -> Duration {
        if let Place::Remote(client) = &self.place { client.lead() } else { Duration::ZERO }
    }

    fn authority(&self) -> Option<&Authority<S>> {
        if let Place::Local(authority) = &self.place { Some(authority) } else { None }
    }
}

fn slots<'a, S: Simulation>(
    slot: &'a mut AuthoritySlot<S>,
    handover: &'a mut Option<HandOver<S>>,
    stopped: &'a mut [StoppedWorker<S>],
) -> impl Iterator<Item = &'a mut AuthoritySlot<S>> {
    let candidate = handover.as_mut().and_then(HandOver::slot_mut);
    [slot].into_iter().chain(candidate).chain(stopped.iter_mut().map(|old| &mut old.slot))
}

/// A simulated group in the game that made it. It is the group's controller, a viewer, and at times the authority.
#[derive(Debug)]
pub struct Owner<S: Simulation> {
    tick_hz: u32,
    controller: Controller,
    pub(crate) command_log: CommandLog<S::Description>,
    viewer: Viewer<S::Description>,
    clock: PlayoutClock,
    slot: AuthoritySlot<S>,
    handover: Option<HandOver<S>>,
    stopped: Vec<StoppedWorker<S>>,
    notified_drain: Epoch,
    waited: Duration,
    /// The share of the time due in the last frame that the screen really advanced by.
    speed: f32,
    /// Whether the group's leases are low-rate ones, which send few packets. That suits a group with nothing to draw.
    pub is_low_rate: bool,
    /// What the group's workers are to send. `None` until the game has chosen.
    pub view: Option<View>,
    /// Whether a command that must travel is shown at once, as it is expected to turn out.
    pub is_predicting: bool,
    /// Whether the group comes back, or stays, when its link is too narrow to show the objects near their places.
    pub leaves_narrow_links: bool,
    /// How much earlier than the time given for it a packet may have arrived.
    pub arrival_uncertainty: Duration,
    last_lease: LastLease,
    link_memory: LinkMemory,
    /// The last command that has been predicted, or passed over for prediction.
    predicted_to: Seq,
}

impl<S: Simulation> Owner<S> {
    /// An empty group, with the owner as its authority.
    pub fn new(tick_hz: u32) -> Self {
        let controller = Controller::default();
        let simulation = S::resume(Default::default(), &|_| Motion::default(), tick_hz);
        let mut authority = Authority::new(controller.current(), tick_hz, Tick(0), Seq(0), simulation);
        authority.commit(Tick(0));
        Self {
            tick_hz,
            controller,
            command_log: CommandLog::new(),
            viewer: Viewer::new(tick_hz),
            clock: PlayoutClock::new(tick_hz),
            slot: AuthoritySlot::local(authority),
            handover: None,
            stopped: Vec::new(),
            notified_drain: Epoch(0),
            waited: Duration::ZERO,
            speed: 1.0,
            is_low_rate: false,
            view: None,
            is_predicting: true,
            leaves_narrow_links: false,
            arrival_uncertainty: Duration::ZERO,
            last_lease: LastLease::default(),
            link_memory: LinkMemory::default(),
            predicted_to: Seq(0),
        }
    }

    pub fn viewer(&self) -> Screen<'_> {
        Screen::new(&self.viewer, &self.slot.source.timeline)
    }

    /// Brings the poses that nobody has been reading up to date.
    fn resume_poses(&mut self) {
        self.viewer.interpolated.resume_all(&self.slot.source.timeline);
    }

    /// What is known of the link. That is nothing unless the stream's accuracy is judged.
    pub fn link_memory(&self) -> LinkMemory {
        if self.judges_accuracy() { self.link_memory } else { LinkMemory::default() }
    }

    /// Whether a stream's accuracy is judged. It is not if the game has itself chosen to be sent less.
    fn judges_accuracy(&self) -> bool {
        let is_rationed = |view: &View| view.budget_kbps > 0 || view.policy() == Policy::Periodic;
        self.leaves_narrow_links && !self.view.as_ref().is_some_and(is_rationed)
    }

    /// The group after every command issued.
    pub fn intended(&self) -> &S::Description {
        &self.command_log.intended
    }

    /// The group as it is on screen.
    pub fn shown(&self) -> &S::Description {
        &self.command_log.shown
    }

    /// The owner's own authority, while that is the one that counts.
    pub fn authority(&self) -> Option<&Authority<S>> {
        self.slot.authority()
    }

    /// The owner's own authorities: the one that counts, or the one that is catching up.
    pub fn authorities(&self) -> impl Iterator<Item = &Authority<S>> {
        let candidate = self.handover.as_ref().and_then(HandOver::slot);
        [Some(&self.slot), candidate].into_iter().flatten().filter_map(AuthoritySlot::authority)
    }

    /// The simulation that counts, if it is in this process. Call [`Self::refresh`] for each object that you move.
    pub fn simulation_mut(&mut self) -> Option<&mut S> {
        if let Place::Local(authority) = &mut self.slot.place {
            Some(authority.simulation_mut())
        } else {
            None
        }
    }

    /// Shows at once where an external simulation has put an object.
    pub fn refresh(&mut self, id: ObjectId) {
        if let Place::Local(authority) = &mut self.slot.place
            && let Some(motion) = authority.simulation().motion(id)
        {
            authority.refresh(id);
            self.viewer.interpolated.place(id, motion);
        }
    }

    /// Whether a worker has the group's state, and so learns of later changes only from commands.
    pub fn is_simulated_elsewhere(&self) -> bool {
        self.authority().is_none() || self.handover.as_ref().and_then(HandOver::running_slot).is_some()
    }

    /// A copy of the group as it is on screen, with every command that has been issued.
    pub fn copy<T: Simulation<Description = S::Description>>(&mut self) -> Authority<T> {
        self.resume_poses();
        let Self { viewer, command_log, slot, .. } = self;
        let mut authority =
            local::resume(slot.source.epoch, self.tick_hz, viewer, command_log, &mut slot.source);
        local::apply_up_to(&mut authority, command_log, command_log.issued(), None);
        authority
    }

    pub fn status(&self) -> OwnerStatus {
        let (step_cost, link) = match &self.slot.place {
            Place::Local(authority) => (authority.step_cost(), None),
            Place::Remote(client) => (client.step_cost, Some(client.lease.channel.stats())),
        };
        OwnerStatus {
            epoch: self.controller.current(),
            candidate: self.handover.as_ref().map(HandOver::epoch),
            step_cost,
            link,
            lag: self.slot.lead(),
            waited: self.waited,
            pending_commands: self.command_log.issued().0 - self.command_log.shown_to().0,
        }
    }

    pub fn tick_hz(&self) -> u32 {
        self.tick_hz
    }

    pub fn rate(&self) -> f32 {
        self.clock.rate
    }

    /// Sets the simulated seconds for each wall second.
    pub fn set_rate(&mut self, rate: f32) {
        self.clock.rate = rate;
    }

    /// The id that the next command that adds an object must give it.
    pub fn next_id(&self) -> ObjectId {
        self.command_log.next_id()
    }

    /// The authorities that are sent each command as it is issued.
    fn active_slots(&self) -> impl Iterator<Item = &AuthoritySlot<S>> {
        [Some(&self.slot), self.handover.as_ref().and_then(HandOver::running_slot)].into_iter().flatten()
    }

    /// The last command that has been issued, and the last whose effect is on screen.
    pub fn command_numbers(&self) -> [Seq; 2] {
        [self.command_log.issued(), self.command_log.shown_to()]
    }

    /// The commands that have been issued, and whose effect is not yet on screen.
    pub fn unshown_commands(&self) -> impl Iterator<Item = &CommandOf<S>> {
        self.command_log
            .between(self.command_log.shown_to(), self.command_log.issued())
            .map(|(_, entry)| &entry.command)
    }

    /// Forgets which ids are free, for an owner whose objects have their ids from another.
    pub fn forget_unused_ids(&mut self) {
        self.command_log.set_unused_ids(Default::default());
    }

    /// How far ahead of the screen a command that is issued now is applied.
    pub fn lead(&self) -> Duration {
        self.active_slots().map(AuthoritySlot::lead).max().unwrap_or_default()
    }

    /// Checks a command, and queues it for the next frame.
    pub fn issue(&mut self, command: CommandOf<S>) -> Result<(), Refused> {
        let ahead = (self.lead().as_secs_f64() * self.clock.ticks_per_second()).ceil();
        self.command_log.issue(command, Tick(self.viewer.tick().0 + ahead as u64))
    }

    /// The time of a command that is issued now, and how evenly such commands reach the authority.
    pub fn owner_clock(&self) -> OwnerClock {
        let step = 1.0 / self.tick_hz as f32;
        let last_frame = self.clock.last_frame as f32;
        let on_link = self.active_slots().filter_map(|slot| match &slot.place {
            Place::Remote(client) => Some(client.command_jitter().as_secs_f32() * self.clock.rate),
            Place::Local(_) => None,
        });
        // An authority in the game is up to a step ahead of the screen. `phase` is how much less it is ahead now.
        let phase = (self.viewer.time() + 1.0 - self.viewer.tick().0 as f64) as f32;
        let jitter =
            on_link.reduce(f32::max).map_or(phase * step, |jitter| jitter + last_frame.min(0.1) + step);
        OwnerClock { now: self.clock.played, last_frame, jitter }
    }

    pub fn next_event(&mut self) -> Option<EventOf<S>> {
        self.viewer.next_event()
    }

    pub fn next_notice(&mut self) -> Option<Notice> {
        self.controller.notices.pop_front()
    }

    fn slots(&mut self) -> impl Iterator<Item = &mut AuthoritySlot<S>> {
        slots(&mut self.slot, &mut self.handover, &mut self.stopped)
    }

    /// Takes a packet that arrived at `now`.
    pub fn receive(&mut self, now: Instant, from: OwnerEndpoint, packet: Bytes) {
        let (OwnerEndpoint::Worker(epoch) | OwnerEndpoint::Watcher(epoch, _)) = from;
        let Self { slot, handover, stopped, command_log, arrival_uncertainty, .. } = self;
        let Some(AuthoritySlot { place, source }) =
            slots(slot, handover, stopped).find(|slot| slot.source.epoch == epoch)
        else {
            return;
        };
        match (place, from) {
            (Place::Remote(client), OwnerEndpoint::Worker(_)) => {
                client.lease.channel.arrival_uncertainty = *arrival_uncertainty;
                client.receive(now, packet, source, command_log)
            }
            (Place::Local(authority), OwnerEndpoint::Watcher(_, watcher)) => {
                authority.receive(now, watcher, packet)
            }
            _ => {}
        }
    }

    /// The lease of `epoch` is known to be gone, so there is no need to wait for silence.
    pub fn lease_ended(&mut self, epoch: Epoch, reason: &str) {
        if let Some(client) =
            self.slots().find(|slot| slot.source.epoch == epoch).and_then(AuthoritySlot::client)
        {
            client.lease.end(LeaseEndCause::Ended(reason.into()));
        }
    }

    /// Advances the group by one frame, and sends what the frame calls for.
    pub fn frame(&mut self, frame: Frame<'_>, mut emit: impl FnMut(OwnerEndpoint, Bytes)) {
        self.predict();
        self.clock.jitter_buffer.count_frame(frame.elapsed, Duration::ZERO);
        self.prepare_candidate(frame);
        let began = self.viewer.time();
        let time = began + self.clock.stride(frame.elapsed);
        self.follow_worker(time, frame.elapsed);
        self.run_locally(time, frame);
        self.show();
        self.try_commit_candidate(frame);
        self.poll_stopped(frame.elapsed);
        self.remember_lease(frame.elapsed);
        let may_lack_samples = self.slot.client().is_some_and(|client| client.may_lack_samples());
        self.viewer.interpolated.may_defer = !S::EXTERNAL && !may_lack_samples && self.clock.rate > 0.0;
        self.viewer.draw(&mut self.slot.source);
        self.viewer.constrain(&self.command_log.shown, may_lack_samples);
        // The commands issued during this frame are echoes of events that are on screen, so they need no prediction.
        self.predicted_to = self.command_log.issued();

        let due = frame.elapsed.as_secs_f64() * self.clock.ticks_per_second();
        self.speed = if due > 0.0 { ((self.viewer.time() - began) / due).min(1.0) as f32 } else { 1.0 };
        // A candidate that outran a screen in slow motion would get each command after its tick.
        let candidate = self.handover.as_ref().map(HandOver::epoch);
        let speed = self.speed;
        let shown_ticks = self.viewer.time();
        let rate = self.clock.rate;
        let refreshing = (self.handover.as_ref().filter(|handover| handover.is_refreshing())).map(|_| View {
            policy: Policy::OnChange.into(),
            tolerance_mm: REFRESH_TOLERANCE_MM,
            ..View::default()
        });
        for AuthoritySlot { place, source } in slots(&mut self.slot, &mut self.handover, &mut self.stopped) {
            let epoch = source.epoch;
            if let Place::Remote(client) = place {
                self.clock.jitter_buffer.inherit(&client.jitter_buffer);
                let lead = client.lead();
                if let Some(validator) = &mut client.validator {
                    validator.is_sparse |= self.view.as_ref().is_some_and(peer_validator::is_sparse);
                    validator.follow(&self.command_log, shown_ticks, rate, lead);
                }
            }
            match place {
                Place::Remote(client) => client.flush(
                    frame.now,
                    shown_ticks,
                    rate,
                    if candidate == Some(epoch) { speed } else { 1.0 },
                    refreshing.as_ref().or(self.view.as_ref()),
                    |packet| emit(OwnerEndpoint::Worker(epoch), packet),
                ),
                Place::Local(authority) => {
                    authority.serve(frame.now, |watcher, packet| {
                        emit(OwnerEndpoint::Watcher(epoch, watcher), packet)
                    });
                }
            }
        }
    }

    /// The last command that the current authority may have.
    fn released(&self) -> Seq {
        self.handover.as_ref().and_then(HandOver::held_after).unwrap_or(self.command_log.issued())
    }

    /// Advances the screen towards `time`, as far as the worker's state reaches. Fails over if the worker has failed.
    fn follow_worker(&mut self, time: f64, elapsed: Duration) {
        let released = self.released();
        let judges_accuracy = self.judges_accuracy();
        let Place::Remote(client) = &mut self.slot.place else { return };
        client.send_commands(&self.command_log, released, self.handover.is_some());
        let issued = Some(self.command_log.issued()).filter(|_| self.handover.is_none());
        client.update_idleness(issued, time, self.clock.ticks_per_second());
        let newest = self.slot.source.timeline.newest().unwrap_or_default().max(client.horizon).0 as f64;
        let short = (time - newest.max(self.viewer.time())).max(0.0);
        let waited = Duration::try_from_secs_f64(short / self.clock.ticks_per_second()).unwrap_or_default();
        client.count_frame(elapsed, waited);
        if client.lease.is_draining && self.notified_drain < self.slot.source.epoch {
            self.notified_drain = self.slot.source.epoch;
            self.controller.notices.push_back(Notice::Draining(self.notified_drain));
        }
        if std::mem::take(&mut client.lease.is_retiring) {
            self.controller.notices.push_back(Notice::Retiring(self.slot.source.epoch));
        }
        // What has arrived is played out first.
        let failure = client
            .failure()
            .filter(|_| short > 0.0 || self.clock.rate == 0.0 || client.lease.channel.is_idle);
        self.viewer.advance_to(time - short);
        let is_accurate = client.accuracy.show(self.viewer.tick(), elapsed.min(LONGEST_FRAME).as_secs_f32());
        let failure = failure.or((judges_accuracy && !is_accurate).then_some(LeaseEndCause::NarrowLink));
        let is_far_off = client.accuracy.is_far_off();
        if let Some(cause) = failure {
            self.show();
            if is_far_off {
                self.resume_poses();
                self.viewer.undo_tunnelling(&self.command_log.shown, &mut self.slot.source);
            }
            self.fail_over_to_local(Some(cause));
        } else {
            self.waited += waited;
            self.clock.fell_short(short);
        }
    }

    fn run_locally(&mut self, time: f64, frame: Frame<'_>) {
        let released = self.released();
        let Place::Local(authority) = &mut self.slot.place else { return };
        let by = (self.handover.is_some() && self.clock.rate > 0.0).then(|| authority.tick());
        local::apply_up_to(authority, &self.command_log, released, by);
        let budget = StepBudget::new(self.clock.ticks_per_second(), authority.step_cost(), frame);
        let external = local::run_to(authority, &mut self.slot.source, time, budget.steps, frame.stopwatch);
        // The screen advances by at most the budget, even if part of an earlier step is still to be shown. More would
        // make a slow frame's stride uneven.
        let reached = time.min(authority.tick().0 as f64).min(self.viewer.time() + budget.steps as f64);
        self.clock.fell_short(time - reached);
        if budget.is_overloaded {
            self.clock.clear_owed();
        }
        self.viewer.advance_to(reached);
        if !external.is_empty() {
            self.show();
            for object in external {
                self.viewer.interpolated.place(object.id, object.motion);
            }
        }
    }

    /// Brings the objects and events on screen up to the time shown.
    fn show(&mut self) {
        let stamp = self.slot.source.timeline.advance_to(self.viewer.tick());
        let seconds = self.viewer.time() / f64::from(self.tick_hz);
        self.command_log.show(
            stamp.applied,
            seconds,
            &mut self.viewer.interpolated,
            &self.slot.source.timeline,
        );
        // A candidate starts from an earlier command, and may need the later ones again.
        if self.handover.is_none() {
            self.command_log.trim(stamp.settled.unwrap_or_default());
        }
        let echoes = self.viewer.deliver_due(&mut self.slot.source);
        self.echo(echoes);
    }

    /// Makes an event's lasting effect part of the description, for every later authority.
    fn echo(&mut self, echoes: Vec<CommandOf<S>>) {
        // Only a full log refuses an echo, and then the next authority meets the same event again.
        for command in echoes {
            _ = self.issue(command);
        }
    }
}
