//! A group as the game that created it holds it.

mod guessing;
mod handover;

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::{Cause, Controller, Frame, Notice, Route, Status};
use fogline_protocol::{Epoch, Motion, ObjectId, Seq, Tick, lease::View};
use fogline_simulation::{Cadence, CommandOf, EventOf, Refused, Simulation};
use handover::{HandOver, Retired};

use crate::{
    Authority, Viewer,
    buffer::Buffer,
    clock::Clock,
    ledger::Ledger,
    local::{self, Allowance},
    remote::Remote,
    source::Source,
    vetting,
};

#[derive(Debug)]
enum Place<S: Simulation> {
    Local(Box<Authority<S>>),
    Remote(Box<Remote<S::Description>>),
}

/// An epoch's authority, and what the viewer has heard from it.
#[derive(Debug)]
struct Seat<S: Simulation> {
    place: Place<S>,
    source: Source<S::Description>,
}

impl<S: Simulation> Seat<S> {
    fn local(authority: Authority<S>) -> Self {
        Self { source: local::introduce(&authority), place: Place::Local(Box::new(authority)) }
    }

    fn remote(&mut self) -> Option<&mut Remote<S::Description>> {
        if let Place::Remote(remote) = &mut self.place { Some(remote) } else { None }
    }

    /// How far ahead of the screen its authority runs.
    fn lead(&self) -> Duration {
        if let Place::Remote(remote) = &self.place { remote.lead() } else { Duration::ZERO }
    }

    fn authority(&self) -> Option<&Authority<S>> {
        if let Place::Local(authority) = &self.place { Some(authority) } else { None }
    }
}

fn seats<'a, S: Simulation>(
    seat: &'a mut Seat<S>,
    handover: &'a mut Option<HandOver<S>>,
    retired: &'a mut [Retired<S>],
) -> impl Iterator<Item = &'a mut Seat<S>> {
    let candidate = handover.as_mut().and_then(HandOver::seat_mut);
    [seat].into_iter().chain(candidate).chain(retired.iter_mut().map(|old| &mut old.seat))
}

#[derive(Debug)]
pub struct Owner<S: Simulation> {
    tick_hz: u32,
    controller: Controller,
    pub(crate) ledger: Ledger<S::Description>,
    viewer: Viewer<S::Description>,
    clock: Clock,
    seat: Seat<S>,
    handover: Option<HandOver<S>>,
    retired: Vec<Retired<S>>,
    told_of_drain: Epoch,
    waited: Duration,
    /// The share of its time that the last frame showed.
    speed: f32,
    /// Whether its leases trade a quick answer for few packets. It suits a group with nothing to draw.
    pub is_hushed: bool,
    /// What its workers are to send. `None` until the game has chosen.
    pub view: Option<View>,
    /// Whether a command that must travel is shown at once, as it is expected to turn out.
    pub is_guessing: bool,
    /// The last command that has been guessed at, or passed over.
    guessed_to: Seq,
    buffer: Buffer,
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
            ledger: Ledger::new(),
            viewer: Viewer::new(tick_hz),
            clock: Clock::new(tick_hz),
            seat: Seat::local(authority),
            handover: None,
            retired: Vec::new(),
            told_of_drain: Epoch(0),
            waited: Duration::ZERO,
            speed: 1.0,
            is_hushed: false,
            view: None,
            is_guessing: true,
            guessed_to: Seq(0),
            buffer: Buffer::default(),
        }
    }

    pub fn viewer(&self) -> &Viewer<S::Description> {
        &self.viewer
    }

    /// The group after every command issued.
    pub fn intended(&self) -> &S::Description {
        &self.ledger.intended
    }

    /// The group as it is on screen.
    pub fn shown(&self) -> &S::Description {
        &self.ledger.shown
    }

    /// The owner's own authority, while that is the one that counts.
    pub fn authority(&self) -> Option<&Authority<S>> {
        self.seat.authority()
    }

    /// The owner's own authorities: the one that counts, or the one that is catching up.
    pub fn authorities(&self) -> impl Iterator<Item = &Authority<S>> {
        let candidate = self.handover.as_ref().and_then(HandOver::seat);
        [Some(&self.seat), candidate].into_iter().flatten().filter_map(Seat::authority)
    }

    /// The simulation that counts, if it is in this process. Call [`Self::refresh`] for what is moved.
    pub fn simulation_mut(&mut self) -> Option<&mut S> {
        if let Place::Local(authority) = &mut self.seat.place {
            Some(authority.simulation_mut())
        } else {
            None
        }
    }

    /// Shows at once where an external simulation has put an object.
    pub fn refresh(&mut self, id: ObjectId) {
        if let Place::Local(authority) = &mut self.seat.place
            && let Some(motion) = authority.simulation().motion(id)
        {
            authority.refresh(id);
            self.viewer.screen.place(id, motion);
        }
    }

    pub fn status(&self) -> Status {
        let (step_cost, link) = match &self.seat.place {
            Place::Local(authority) => (authority.step_cost(), None),
            Place::Remote(remote) => (remote.step_cost, Some(remote.channel.stats())),
        };
        Status {
            epoch: self.controller.current(),
            candidate: self.handover.as_ref().map(HandOver::epoch),
            step_cost,
            link,
            lag: self.seat.lead(),
            waited: self.waited,
            pending_commands: self.ledger.issued().0 - self.ledger.shown_to().0,
        }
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
        self.ledger.next_id()
    }

    /// The authorities that are sent each command as it is issued.
    fn listening(&self) -> impl Iterator<Item = &Seat<S>> {
        [Some(&self.seat), self.handover.as_ref().and_then(HandOver::running_seat)].into_iter().flatten()
    }

    /// How far ahead of the screen a command that is issued now is applied.
    fn lead(&self) -> Duration {
        self.listening().map(Seat::lead).max().unwrap_or_default()
    }

    /// Checks a command, and queues it for the next frame.
    pub fn issue(&mut self, command: CommandOf<S>) -> Result<(), Refused> {
        let ahead = (self.lead().as_secs_f64() * self.clock.ticks_per_second()).ceil();
        self.ledger.issue(command, Tick(self.viewer.tick().0 + ahead as u64))
    }

    /// When a command is issued now, and how evenly such commands reach the authority.
    pub fn cadence(&self) -> Cadence {
        let (step, last_frame) = (1.0 / self.tick_hz as f32, self.clock.last_frame as f32);
        let on_link = self.listening().filter_map(|seat| match &seat.place {
            Place::Remote(remote) => Some(remote.command_jitter().as_secs_f32() * self.clock.rate),
            Place::Local(_) => None,
        });
        // An authority in the game is up to a step ahead of the screen. It is this much short of that now.
        let phase = (self.viewer.time() + 1.0 - self.viewer.tick().0 as f64) as f32;
        let jitter =
            on_link.reduce(f32::max).map_or(phase * step, |jitter| jitter + last_frame.min(0.1) + step);
        Cadence { now: self.clock.played, last_frame, jitter }
    }

    pub fn next_event(&mut self) -> Option<EventOf<S>> {
        self.viewer.next_event()
    }

    pub fn next_notice(&mut self) -> Option<Notice> {
        self.controller.notices.pop_front()
    }

    fn seats(&mut self) -> impl Iterator<Item = &mut Seat<S>> {
        seats(&mut self.seat, &mut self.handover, &mut self.retired)
    }

    /// Takes a packet that arrived at `now`.
    pub fn receive(&mut self, now: Instant, from: Route, packet: Bytes) {
        let (Route::Worker(epoch) | Route::Watcher(epoch, _)) = from;
        let Self { seat, handover, retired, ledger, .. } = self;
        let Some(Seat { place, source }) =
            seats(seat, handover, retired).find(|seat| seat.source.epoch == epoch)
        else {
            return;
        };
        match (place, from) {
            (Place::Remote(remote), Route::Worker(_)) => remote.receive(now, packet, source, ledger),
            (Place::Local(authority), Route::Watcher(_, watcher)) => authority.receive(now, watcher, packet),
            _ => {}
        }
    }

    /// The lease of `epoch` is known to be gone, so there is no need to wait for silence.
    pub fn lease_ended(&mut self, epoch: Epoch, reason: &str) {
        if let Some(remote) = self.seats().find(|seat| seat.source.epoch == epoch).and_then(Seat::remote) {
            remote.ended.get_or_insert_with(|| Cause::Ended(reason.into()));
        }
    }

    /// Advances the group by one frame, and sends what the frame calls for.
    pub fn frame(&mut self, frame: Frame<'_>, mut emit: impl FnMut(Route, Bytes)) {
        self.guess();
        self.buffer.count_frame(frame.elapsed, Duration::ZERO);
        self.prepare_candidate(frame);
        let began = self.viewer.time();
        let time = began + self.clock.stride(frame.elapsed);
        self.follow_worker(time, frame.elapsed);
        self.run_locally(time, frame);
        self.show();
        self.judge_candidate(frame);
        self.hear_retired(frame.elapsed);
        self.viewer.draw(&mut self.seat.source);
        let may_lack_samples = self.seat.remote().is_some_and(|remote| remote.may_lack_samples());
        self.viewer.constrain(&self.ledger.shown, may_lack_samples);
        // Echoes record what has been shown already.
        self.guessed_to = self.ledger.issued();

        let due = frame.elapsed.as_secs_f64() * self.clock.ticks_per_second();
        self.speed = if due > 0.0 { ((self.viewer.time() - began) / due).min(1.0) as f32 } else { 1.0 };
        // A candidate that outran a screen in slow motion would get each command after its tick.
        let (candidate, speed) = (self.handover.as_ref().map(HandOver::epoch), self.speed);
        let pace = (self.viewer.time(), self.clock.rate);
        for Seat { place, source } in seats(&mut self.seat, &mut self.handover, &mut self.retired) {
            let epoch = source.epoch;
            if let Place::Remote(remote) = place {
                self.buffer.inherit(&remote.buffer);
                let lead = remote.lead();
                if let Some(vetting) = &mut remote.vetting {
                    vetting.is_sparse |= self.view.as_ref().is_some_and(vetting::is_sparse);
                    vetting.follow(&self.ledger, pace, lead);
                }
            }
            match place {
                Place::Remote(remote) => remote.flush(
                    frame.now,
                    pace,
                    if candidate == Some(epoch) { speed } else { 1.0 },
                    self.view.as_ref(),
                    |packet| emit(Route::Worker(epoch), packet),
                ),
                Place::Local(authority) => {
                    authority
                        .serve(frame.now, |watcher, packet| emit(Route::Watcher(epoch, watcher), packet));
                }
            }
        }
    }

    /// The last command that the current authority may have.
    fn released(&self) -> Seq {
        self.handover.as_ref().and_then(HandOver::held_after).unwrap_or(self.ledger.issued())
    }

    /// Shows as much of the way to `time` as the worker has sent. If it has failed, takes over.
    fn follow_worker(&mut self, time: f64, elapsed: Duration) {
        let released = self.released();
        let Place::Remote(remote) = &mut self.seat.place else { return };
        remote.send_commands(&self.ledger, released, self.handover.is_some());
        let newest = self.seat.source.timeline.newest().unwrap_or_default().0 as f64;
        let short = (time - newest.max(self.viewer.time())).max(0.0);
        let waited = Duration::try_from_secs_f64(short / self.clock.ticks_per_second()).unwrap_or_default();
        remote.count_frame(elapsed, waited);
        if remote.draining && self.told_of_drain < self.seat.source.epoch {
            self.told_of_drain = self.seat.source.epoch;
            self.controller.notices.push_back(Notice::Draining(self.told_of_drain));
        }
        if std::mem::take(&mut remote.retiring) {
            self.controller.notices.push_back(Notice::Retiring(self.seat.source.epoch));
        }
        // What has arrived is played out first.
        let failure = remote.failure().filter(|_| short > 0.0 || self.clock.rate == 0.0);
        self.viewer.advance_to(time - short);
        if let Some(cause) = failure {
            self.show();
            self.seize(Some(cause));
        } else {
            self.waited += waited;
            self.clock.fell_short(short);
        }
    }

    fn run_locally(&mut self, time: f64, frame: Frame<'_>) {
        let released = self.released();
        let Place::Local(authority) = &mut self.seat.place else { return };
        let by = (self.handover.is_some() && self.clock.rate > 0.0).then(|| authority.tick());
        local::apply_up_to(authority, &self.ledger, released, by);
        let allowance = Allowance::new(self.clock.ticks_per_second(), authority.step_cost(), frame);
        let external =
            local::run_to((authority, &mut self.seat.source), time, allowance.steps, frame.stopwatch);
        // Nor is the rest of an earlier step shown on top, which would make a slow frame's stride uneven.
        let reached = time.min(authority.tick().0 as f64).min(self.viewer.time() + allowance.steps as f64);
        self.clock.fell_short(time - reached);
        if allowance.is_overloaded {
            self.clock.forgive();
        }
        self.viewer.advance_to(reached);
        if !external.is_empty() {
            self.show();
            external.into_iter().for_each(|object| self.viewer.screen.place(object.id, object.motion));
        }
    }

    /// Brings the objects and events on screen up to the time shown.
    fn show(&mut self) {
        let stamp = self.seat.source.timeline.reach(self.viewer.tick());
        let seconds = self.viewer.time() / f64::from(self.tick_hz);
        self.ledger.show(stamp.applied, seconds, &mut self.viewer.screen);
        // A candidate starts from an earlier command, and may need the later ones again.
        if self.handover.is_none() {
            self.ledger.trim(stamp.settled.unwrap_or_default());
        }
        let echoes = self.viewer.deliver_due(&mut self.seat.source);
        self.echo(echoes);
    }

    /// Makes an event's lasting effect part of the description, for every later authority.
    fn echo(&mut self, echoes: Vec<CommandOf<S>>) {
        // Only a full log refuses one, and then the next authority meets the same event again.
        echoes.into_iter().for_each(|command| _ = self.issue(command));
    }
}
