//! Changing a group's authority.
//!
//! The old authority takes a checkpoint and keeps running. The candidate loads it, replays the later
//! commands and catches up. Once the viewer could show either, the controller commits the candidate.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::{Busy, Frame, LONGEST_FRAME, LeaseEndCause, Notice};
use fogline_protocol::{
    Epoch, Seq, Tick,
    lease::{Checkpoint, Empty, Ticket, Transfer, note::Body},
};
use fogline_simulation::{AssetOf, Assets, Description, Simulation};

use super::{AuthoritySlot, Owner, Place, checkpoints::NARROW_COARSENESS};
use crate::{
    Authority, Screen,
    accuracy::is_seam_small,
    client::SimulationClient,
    local::{self, StepBudget},
    peer_validator::PeerValidator,
    source::StateSource,
};

/// How long a worker may take to load the group, not counting an upload that is making progress.
const LOADING_LIMIT: Duration = Duration::from_secs(30);
/// How long a worker that has loaded the group may take to catch up.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(10);
/// A candidate sends nothing while it loads a checkpoint, so it is allowed this longer silence.
const SILENCE_LIMIT: Duration = Duration::from_secs(3);
/// A candidate that is a peer is allowed less silence, since it may be frozen and others are waiting to be tried.
const PEER_SILENCE_LIMIT: Duration = Duration::from_millis(700);
/// How long a hand-over to a peer may take, beyond its upload. It is short, since nothing is shed meanwhile.
const PEER_HAND_OVER_LIMIT: Duration = Duration::from_secs(5);
/// A hand-over to a peer is allowed a second more for each this many bytes that have been uploaded.
const PEER_UPLOAD_BYTES_PER_SECOND: f32 = 100e3;
/// A peer sends only events, and never a checkpoint.
const PEER_MESSAGE_BYTES: usize = 4 << 20;
/// After this and two round trips, an owner that is taking a group back starts from the screen instead.
const TAKE_BACK_LIMIT: Duration = Duration::from_millis(1_500);
/// How long a game's own engine waits for fresh samples, beyond the lead. It covers a few rounds, since one may be lost.
const REFRESH_TIME: Duration = Duration::from_millis(120);
/// For how much time on screen commands may be held back from the old authority, beyond the candidate's lead.
const HOLD_LIMIT: Duration = Duration::from_secs(1);
/// How long a replaced worker's last events are waited for.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq)]
enum HandOverStage {
    /// Assets go first, so that the checkpoint is fresh when it is loaded.
    Uploading,
    /// The old worker has been asked for a checkpoint.
    Awaiting,
    CatchingUp,
    /// The game's own engine will start from the screen. Dead reckoning keeps poses right but lets velocities go stale,
    /// so the old worker first sends every object that moves.
    Refreshing,
}

#[derive(Debug)]
pub(super) struct HandOver<S: Simulation> {
    epoch: Epoch,
    /// `None` until a local candidate has its checkpoint.
    pub(super) slot: Option<AuthoritySlot<S>>,
    stage: HandOverStage,
    /// The checkpoint that has been sent, if the candidate will keep it.
    pub(super) base: Option<Bytes>,
    /// The assets in use when the hand-over began. The checkpoint can arrive after one has left the screen.
    assets: Assets<AssetOf<S>>,
    /// The wall time since the hand-over began.
    took: Duration,
    /// The time since the hand-over began, without the game's own hitches.
    played: Duration,
    /// Game time since the last sign of progress.
    waited: Duration,
    uploaded: u64,
    has_streamed: bool,
    /// The last command for the old authority, and how long later ones have been held back. Commands
    /// that keep reaching the candidate after their tick would otherwise never let it draw level.
    hold: Option<(Seq, Duration)>,
}

impl<S: Simulation> HandOver<S> {
    fn new(
        epoch: Epoch,
        slot: Option<AuthoritySlot<S>>,
        stage: HandOverStage,
        assets: Assets<AssetOf<S>>,
    ) -> Self {
        let zero = Duration::ZERO;
        Self {
            epoch,
            slot,
            stage,
            base: None,
            assets,
            took: zero,
            played: zero,
            waited: zero,
            uploaded: 0,
            has_streamed: false,
            hold: None,
        }
    }

    pub(super) fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub(super) fn slot(&self) -> Option<&AuthoritySlot<S>> {
        self.slot.as_ref()
    }

    /// The candidate, once it is being sent commands.
    pub(super) fn running_slot(&self) -> Option<&AuthoritySlot<S>> {
        self.slot().filter(|_| self.stage == HandOverStage::CatchingUp)
    }

    pub(super) fn slot_mut(&mut self) -> Option<&mut AuthoritySlot<S>> {
        self.slot.as_mut()
    }

    pub(super) fn is_refreshing(&self) -> bool {
        self.stage == HandOverStage::Refreshing
    }

    pub(super) fn held_after(&self) -> Option<Seq> {
        self.hold.map(|(seq, _)| seq)
    }

    /// Counts a frame. Returns why to give up on the candidate, if it is time to.
    fn count_frame(&mut self, elapsed: Duration, speed: f32, old_rtt: Duration) -> Option<LeaseEndCause> {
        self.took += elapsed;
        let shown = elapsed.mul_f32(speed).min(LONGEST_FRAME);
        let elapsed = elapsed.min(LONGEST_FRAME);
        self.waited += elapsed;
        self.played += elapsed;
        if let Some((_, held)) = &mut self.hold {
            *held += shown;
        }
        let Some(AuthoritySlot { place: Place::Remote(client), source }) = &mut self.slot else {
            return (self.waited > TAKE_BACK_LIMIT + 2 * old_rtt).then_some(LeaseEndCause::Timeout);
        };
        client.count_frame(elapsed, Duration::ZERO);
        let uploaded = client.lease.channel.stats().reliable_bytes;
        let is_uploading = client.lease.channel.backlog() > 0 && uploaded > self.uploaded;
        let has_streamed = source.timeline.newest().is_some();
        if !self.has_streamed && (is_uploading || has_streamed) {
            self.waited = Duration::ZERO;
        }
        self.uploaded = uploaded;
        self.has_streamed = has_streamed;
        let peer_limit =
            PEER_HAND_OVER_LIMIT + Duration::from_secs_f32(uploaded as f32 / PEER_UPLOAD_BYTES_PER_SECOND);
        let is_late = client.validator.is_some() && self.played > peer_limit
            || self.waited > if has_streamed { CATCH_UP_LIMIT } else { LOADING_LIMIT }
            || self.hold.is_some_and(|(_, held)| held > HOLD_LIMIT + client.lead());
        let limit = if client.validator.is_some() { PEER_SILENCE_LIMIT } else { SILENCE_LIMIT };
        client.lease.failure(limit + 2 * client.step_cost).or(is_late.then_some(LeaseEndCause::Timeout))
    }
}

/// A worker that has been asked to stop, and whose last events may still be on their way.
#[derive(Debug)]
pub(super) struct StoppedWorker<S: Simulation> {
    pub(super) slot: AuthoritySlot<S>,
    /// If the worker handed the group over, its events still count up to this tick and command.
    counts_until: Option<(Tick, Seq)>,
    lingered: Duration,
}

impl<S: Simulation> Owner<S> {
    /// An epoch to open a lease with.
    pub fn propose(&mut self) -> Epoch {
        self.controller.propose()
    }

    /// Starts to hand the group to the worker that holds a lease for `epoch`. With the lease's ticket,
    /// which must be for the current worker's site, the checkpoint goes straight from worker to worker.
    pub fn hand_over(&mut self, now: Instant, epoch: Epoch, same_site: Option<Ticket>) -> Result<(), Busy> {
        if self.handover.is_some() {
            return Err(Busy);
        }
        self.controller.start(epoch)?;
        let mut client = SimulationClient::new(epoch, self.tick_hz, now);
        client.jitter_buffer.inherit(&self.clock.jitter_buffer);
        let stage = if let (Some(old), Some(ticket)) =
            (self.slot.client().filter(|old| old.validator.is_none()), same_site)
        {
            old.lease.channel.send(Body::Transfer(Transfer { epoch: epoch.0, to: Some(ticket) }));
            // The checkpoint is at least this far on, and the worker skips the commands that it has.
            client.sent = self.command_log.trimmed_to();
            HandOverStage::CatchingUp
        } else {
            client.lease.uploader.offer(self.command_log.intended.assets());
            HandOverStage::Uploading
        };
        let slot = AuthoritySlot {
            place: Place::Remote(Box::new(client)),
            source: StateSource::remote(epoch, self.tick_hz, self.viewer.tick()),
        };
        self.handover = Some(HandOver::new(epoch, Some(slot), stage, self.command_log.assets()));
        Ok(())
    }

    /// Starts to hand the group to a peer. The peer is dropped if an object leaps, or goes faster than `max_speed`.
    pub fn hand_to_peer(&mut self, now: Instant, epoch: Epoch, max_speed: f32) -> Result<(), Busy> {
        self.hand_over(now, epoch, None)?;
        self.resume_poses();
        let validator = PeerValidator::new(max_speed, self.tick_hz, &self.viewer, &self.command_log);
        if let Some(client) = self.candidate_client() {
            client.validator = Some(validator);
            client.lease.channel.max_message_bytes = PEER_MESSAGE_BYTES;
        }
        Ok(())
    }

    /// Starts to hand the group to a thread of the game's own process.
    pub fn hand_to_thread(&mut self, now: Instant, epoch: Epoch) -> Result<(), Busy> {
        self.hand_over(now, epoch, None)?;
        if let Some(client) = self.candidate_client() {
            client.lease.channel.is_in_process = true;
        }
        Ok(())
    }

    pub(super) fn candidate_client(&mut self) -> Option<&mut SimulationClient<S::Description>> {
        self.handover.as_mut().and_then(HandOver::slot_mut).and_then(AuthoritySlot::client)
    }

    /// Makes the owner the authority again, and calls off any hand-over to a worker.
    pub fn take_back(&mut self) {
        if self.candidate_client().is_some() {
            self.abort(LeaseEndCause::Withdrawn);
        }
        let Some(old) = self.slot.client().filter(|_| self.handover.is_none()) else { return };
        if old.validator.is_some() {
            // A peer's checkpoint could hold anything.
            return self.fail_over_to_local(None);
        }
        let epoch = self.controller.start_next();
        if S::EXTERNAL {
            // A game's engine cannot run ahead unseen, so a checkpoint is of no use to it.
            self.handover = Some(HandOver::new(epoch, None, HandOverStage::Refreshing, Assets::new()));
            return;
        }
        old.lease.channel.send(Body::Transfer(Transfer { epoch: epoch.0, to: None }));
        self.handover = Some(HandOver::new(epoch, None, HandOverStage::Awaiting, self.command_log.assets()));
    }

    /// Drops the authority, which cannot be trusted after a crash, and carries on from the screen.
    pub fn recover(&mut self, reason: &str) {
        self.fail_over_to_local(Some(LeaseEndCause::Ended(reason.into())));
    }

    /// Gets the checkpoint and the later commands to the candidate.
    pub(super) fn prepare_candidate(&mut self, frame: Frame<'_>) {
        let Some(handover) = &mut self.handover else { return };
        let old_rtt = self.slot.client().map(|old| old.lease.rtt()).unwrap_or_default();
        if let Some(cause) = handover.count_frame(frame.elapsed, self.speed, old_rtt) {
            let is_take_back = handover.slot_mut().and_then(AuthoritySlot::client).is_none();
            return if is_take_back { self.fail_over_to_local(None) } else { self.abort(cause) };
        }
        if handover.is_refreshing() {
            if self.slot.client().is_none_or(|old| handover.waited >= old.lead() + REFRESH_TIME) {
                self.fail_over_to_local(None);
            }
            return;
        }
        if let Some(checkpoint) = self.fetch_checkpoint()
            && let Err(cause) = self.forward_checkpoint(checkpoint)
        {
            return self.fail_over_to_local(Some(cause));
        }
        if let Some(handover) =
            self.handover.as_mut().filter(|handover| handover.stage == HandOverStage::CatchingUp)
            && let Some(client) = handover.slot_mut().and_then(AuthoritySlot::client)
        {
            client.send_commands(&self.command_log, self.command_log.issued(), true);
        }
    }

    fn fetch_checkpoint(&mut self) -> Option<Checkpoint> {
        self.handover.as_ref().filter(|handover| handover.stage != HandOverStage::CatchingUp)?;
        let is_early = self.may_send_early();
        self.resume_poses();
        let handover = self.handover.as_mut()?;
        let is_uploaded = handover
            .slot_mut()
            .and_then(AuthoritySlot::client)
            .is_some_and(|new| new.lease.uploader.is_idle());
        match (&handover.stage, &mut self.slot.place) {
            (HandOverStage::Uploading, Place::Local(old)) if is_uploaded || is_early => {
                old.checkpoint(handover.epoch)
            }
            (HandOverStage::Uploading, Place::Remote(old)) if is_uploaded && old.validator.is_some() => {
                old.transferred = handover.epoch;
                local::resume::<S>(
                    handover.epoch,
                    self.tick_hz,
                    &self.viewer,
                    &self.command_log,
                    &mut self.slot.source,
                )
                .checkpoint(handover.epoch)
            }
            (HandOverStage::Uploading, Place::Remote(old)) if is_uploaded => {
                old.lease.channel.send(Body::Transfer(Transfer { epoch: handover.epoch.0, to: None }));
                handover.stage = HandOverStage::Awaiting;
                None
            }
            (HandOverStage::Awaiting, Place::Remote(old)) => {
                old.checkpoint.take().filter(|checkpoint| checkpoint.epoch == handover.epoch.0)
            }
            _ => None,
        }
    }

    fn forward_checkpoint(&mut self, checkpoint: Checkpoint) -> Result<(), LeaseEndCause> {
        let bad = |error: String| LeaseEndCause::Ended(format!("the worker sent a bad checkpoint: {error}"));
        let is_early = self.may_send_early();
        let checkpoint = self.pack(checkpoint);
        let Some(handover) = &mut self.handover else { return Ok(()) };
        if !(self.command_log.trimmed_to()..=self.command_log.issued()).contains(&Seq(checkpoint.applied)) {
            return Err(bad("it is at a command that the worker cannot be at".into()));
        }
        handover.stage = HandOverStage::CatchingUp;
        let mut assets = std::mem::take(&mut handover.assets);
        assets.extend(self.command_log.assets());
        if let Some(client) = handover.slot_mut().and_then(AuthoritySlot::client) {
            client.sent = Seq(checkpoint.applied);
            client.lease.uploader.offer(assets.into_values());
            if is_early {
                client.lease.uploader.send_early(Body::Checkpoint(checkpoint));
            } else {
                client.lease.uploader.send(Body::Checkpoint(checkpoint));
            }
            return Ok(());
        }
        let authority =
            Authority::<S>::load(checkpoint, &assets, self.tick_hz).map_err(|error| bad(error.0))?;
        // The owner's commands have passed their checks against its own description, not the worker's.
        let mut description = authority.simulation().description().clone();
        for (_, entry) in self.command_log.between(authority.applied(), self.command_log.issued()) {
            description.check(&entry.command).map_err(|refused| bad(refused.to_string()))?;
            description.record(&entry.command);
        }
        if !description.objects().eq(self.command_log.intended.objects()) {
            return Err(bad("it has other objects than the group".into()));
        }
        handover.slot = Some(AuthoritySlot::local(authority));
        Ok(())
    }

    /// Commits the candidate if the viewer can switch to it now.
    pub(super) fn try_commit_candidate(&mut self, frame: Frame<'_>) {
        let judges_accuracy = self.judges_accuracy();
        let Some(handover) = &mut self.handover else { return };
        let Some(AuthoritySlot { place, source }) = &mut handover.slot else { return };
        let tick = self.viewer.tick();
        let shown_to = self.command_log.shown_to();
        if let Place::Local(authority) = place
            && (authority.tick() < tick || self.clock.rate == 0.0)
        {
            local::apply_up_to(authority, &self.command_log, shown_to, None);
            let budget = StepBudget::new(self.clock.ticks_per_second(), authority.step_cost(), frame);
            local::run_to(authority, source, self.viewer.time(), budget.steps + 1, frame.stopwatch);
        }
        // Events from before the checkpoint come only from the old worker, so they must all be here.
        let has_old_events = self.slot.client().is_none_or(|old| old.transferred == handover.epoch);
        let Some(stamp) = source.timeline.covers(tick).filter(|_| has_old_events) else { return };
        if stamp.applied < shown_to {
            if matches!(place, Place::Remote(_)) {
                let released = self.slot.client().map_or(shown_to, |old| old.sent);
                handover.hold.get_or_insert((released, Duration::ZERO));
            }
            return;
        }
        if let Place::Remote(client) = place
            && judges_accuracy
        {
            let is_narrow = self.link_memory.recent_coarseness() >= NARROW_COARSENESS;
            let screen = Screen::new(&self.viewer, &self.slot.source.timeline);
            if !client.accuracy.is_good_from(tick) || is_narrow && !is_seam_small(screen, &source.timeline) {
                return self.abort(LeaseEndCause::NarrowLink);
            }
        }
        let Some(HandOver { epoch, slot: Some(slot), took, base, .. }) = self.handover.take() else { return };
        self.switch_authority(slot, Some((tick, shown_to)), Notice::Committed { epoch, tick, took });
        self.on_worker_committed(base);
    }

    /// Makes the owner the authority at once, from what is on screen.
    pub(super) fn fail_over_to_local(&mut self, cause: Option<LeaseEndCause>) {
        let took = self.handover.as_ref().map(|handover| handover.took).unwrap_or_default();
        self.abort(cause.clone().unwrap_or(LeaseEndCause::Withdrawn));
        self.resume_poses();
        let epoch = self.controller.start_next();
        let tick = self.viewer.tick();
        let authority =
            local::resume(epoch, self.tick_hz, &self.viewer, &self.command_log, &mut self.slot.source);
        if let Some(cause) = &cause {
            self.link_memory.on_lease_lost(cause);
        }
        let notice = match cause {
            Some(cause) => Notice::FellBack { epoch, tick, cause },
            None => Notice::Committed { epoch, tick, took },
        };
        self.switch_authority(AuthoritySlot::local(authority), None, notice);
    }

    fn switch_authority(
        &mut self,
        mut slot: AuthoritySlot<S>,
        counts_until: Option<(Tick, Seq)>,
        notice: Notice,
    ) {
        self.resume_poses();
        let tick = self.viewer.tick();
        match &mut slot.place {
            Place::Local(authority) => {
                authority.commit(tick);
                if S::EXTERNAL {
                    self.viewer.interpolated.adopt_drawn();
                }
            }
            Place::Remote(client) => {
                client.lease.channel.send(Body::Commit(tick.0));
                client.lease.channel.is_low_rate = self.is_low_rate && !client.is_in_process();
                client.is_candidate = false;
                slot.source.inherit(&mut self.slot.source, tick, self.viewer.interpolated.ids());
            }
        }
        self.controller.commit(slot.source.epoch, notice);
        self.viewer.switch_to(&mut slot.source, self.command_log.shown_to());
        let old = std::mem::replace(&mut self.slot, slot);
        self.stop_worker(old, counts_until);
        // The new authority knows nothing of jumps before its checkpoint, and the old one's samples may be lost.
        let recent = self
            .command_log
            .between(self.command_log.trimmed_to(), self.slot.source.timeline.advance_to(tick).applied);
        for (seq, entry) in recent.filter(|(_, entry)| entry.membership_change.is_none()) {
            for id in S::Description::placed_objects(&entry.command) {
                self.viewer.interpolated.expect_jump(id, seq);
            }
        }
        self.show();
    }

    fn abort(&mut self, cause: LeaseEndCause) {
        if let Some(HandOver {
            epoch,
            slot: Some(slot @ AuthoritySlot { place: Place::Remote(_), .. }),
            ..
        }) = self.handover.take()
        {
            match cause {
                LeaseEndCause::Ended(_) => self.on_candidate_ended(),
                LeaseEndCause::NarrowLink => self.link_memory.on_lease_lost(&cause),
                _ => {}
            }
            self.controller.notices.push_back(Notice::Aborted { epoch, cause });
            self.stop_worker(slot, None);
        }
    }

    fn stop_worker(&mut self, mut slot: AuthoritySlot<S>, counts_until: Option<(Tick, Seq)>) {
        if let Some(client) = slot.client() {
            client.lease.uploader = fogline_lease::Uploader::default();
            client.lease.channel.send(Body::Stop(Empty {}));
            client.lease.channel.is_low_rate = false;
            client.lease.channel.is_idle = false;
            self.stopped.push(StoppedWorker { slot, counts_until, lingered: Duration::ZERO });
        }
    }

    /// Delivers the events that were on their way from a replaced worker, and then lets it go.
    pub(super) fn poll_stopped(&mut self, elapsed: Duration) {
        let mut echoes = Vec::new();
        self.stopped.retain_mut(|old| {
            let epoch = old.slot.source.epoch;
            for tick_events in std::mem::take(&mut old.slot.source.events) {
                if old
                    .counts_until
                    .is_some_and(|(tick, applied)| tick_events.tick <= tick && tick_events.applied <= applied)
                {
                    self.viewer.deliver(&old.slot.source, tick_events, &mut echoes);
                }
            }
            old.lingered += elapsed;
            let is_done = old.slot.client().is_none_or(|client| {
                client.lease.has_ended() || old.lingered > LINGER + 2 * client.lease.rtt()
            });
            self.controller.notices.extend(is_done.then_some(Notice::Finished(epoch)));
            !is_done
        });
        self.echo(echoes);
    }
}
