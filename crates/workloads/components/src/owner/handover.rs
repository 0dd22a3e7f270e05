//! Moving a component group to a worker, moving it off one, and failing over from one.
//!
//! Every move goes through the game, which resumes from its newest checkpoint and replays the passes since. A worker
//! that is left in good order sends a last checkpoint, so there is then nothing to replay.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::{Busy, Frame, LeaseEndCause, Notice, OwnerEndpoint};
use fogline_protocol::{Epoch, Tick, components::Begin};

use super::{CHECKPOINT_PERIOD, Journal, Owner, client::ComponentClient};
use crate::Error;

/// The authority that is to take the group over.
#[derive(Debug)]
pub(super) enum Candidate {
    Worker(Box<ComponentClient>),
    /// The game, with the time at which that was decided. The time is filled in at the next frame.
    Game(Epoch, Option<Instant>),
}

impl Candidate {
    pub(super) fn epoch(&self) -> Epoch {
        match self {
            Self::Worker(client) => client.epoch(),
            Self::Game(epoch, _) => *epoch,
        }
    }
}

impl Owner {
    pub fn propose(&mut self) -> Epoch {
        self.controller.propose()
    }

    pub fn next_notice(&mut self) -> Option<Notice> {
        self.controller.notices.pop_front()
    }

    pub fn hand_over(&mut self, now: Instant, epoch: Epoch) -> Result<(), Busy> {
        if self.candidate.is_some() || self.fault.is_some() {
            return Err(Busy);
        }
        self.controller.start(epoch)?;
        self.candidate = Some(Candidate::Worker(ComponentClient::new(epoch, &self.wiring.graph, now).into()));
        Ok(())
    }

    pub fn take_back(&mut self) {
        self.abort(LeaseEndCause::Withdrawn);
        if self.client.is_some() && self.candidate.is_none() {
            self.candidate = Some(Candidate::Game(self.controller.start_next(), None));
        }
    }

    pub fn lease_ended(&mut self, epoch: Epoch, reason: &str) {
        for client in self.clients().filter(|client| client.epoch() == epoch) {
            client.end(reason.into());
        }
    }

    pub fn receive(&mut self, now: Instant, from: OwnerEndpoint, packet: Bytes) {
        let notify = |notice| self.controller.notices.push_back(notice);
        match (from, &mut self.client, &mut self.candidate) {
            (OwnerEndpoint::Worker(epoch), Some(client), _) if client.epoch() == epoch => {
                client.receive(now, packet, Some(&mut self.pipeline), notify);
            }
            (OwnerEndpoint::Worker(_), _, Some(Candidate::Worker(client))) => {
                client.receive(now, packet, None, notify)
            }
            _ => {}
        }
    }

    /// Ends the group. Its outputs so far can still be read.
    pub fn stop(&mut self, fault: Error) {
        self.abort(LeaseEndCause::Withdrawn);
        self.fall_back(LeaseEndCause::Ended(fault.to_string()));
        self.fault = Some(fault);
    }

    /// Handles a component's fault. Earlier passes may still be with a worker, so the group first fails over to the
    /// game. There they finish, and then the fault comes again and stops the group.
    pub(super) fn on_fault(&mut self, fault: Error) {
        if self.client.is_none() {
            return self.stop(fault);
        }
        self.fall_back(LeaseEndCause::Ended(fault.to_string()));
        self.resume().unwrap_or_else(|fault| self.stop(fault));
    }

    fn clients(&mut self) -> impl Iterator<Item = &mut ComponentClient> {
        let candidate = if let Some(Candidate::Worker(client)) = &mut self.candidate {
            Some(&mut **client)
        } else {
            None
        };
        self.client.iter_mut().chain(candidate)
    }

    pub(super) fn flush(&mut self, now: Instant, emit: &mut impl FnMut(OwnerEndpoint, Bytes)) {
        for client in self.clients() {
            let to = OwnerEndpoint::Worker(client.epoch());
            client.flush(now, |packet| emit(to, packet));
        }
    }

    /// Calls off a move to a worker. If the current worker is already being left, the group ends up in the game.
    fn abort(&mut self, cause: LeaseEndCause) {
        if let Some(client) = self.candidate.take_if(|candidate| matches!(candidate, Candidate::Worker(_))) {
            let epoch = client.epoch();
            self.controller.notices.extend([Notice::Aborted { epoch, cause }, Notice::Finished(epoch)]);
            if self.is_leaving {
                self.candidate = Some(Candidate::Game(self.controller.start_next(), None));
            }
        }
    }

    fn fall_back(&mut self, cause: LeaseEndCause) {
        let Some(client) = self.client.take() else { return };
        self.abort(LeaseEndCause::Withdrawn);
        let epoch = self.controller.start_next();
        let tick = Tick(self.delivered);
        self.controller.commit(epoch, Notice::FellBack { epoch, tick, cause });
        self.controller.notices.push_back(Notice::Finished(client.epoch()));
        self.candidate = None;
        self.is_leaving = false;
        self.waited += client.lease.silence();
    }

    fn resume(&mut self) -> Result<(), Error> {
        self.optimiser.reset();
        self.is_checkpoint_due = false;
        self.journal.as_ref().map_or(Ok(()), |journal| self.pipeline.resume(journal.first, &journal.start))
    }

    /// Lets the worker go, and resumes in the game. Call it when the worker's last checkpoint has arrived.
    pub(super) fn leave(&mut self) -> Result<(), Error> {
        self.controller.notices.extend(self.client.take().map(|client| Notice::Finished(client.epoch())));
        self.is_leaving = false;
        self.resume()
    }

    pub(super) fn check_clients(&mut self, Frame { now, elapsed, .. }: Frame<'_>) -> Result<(), Error> {
        let costs = self.optimiser.conditions.iter().flat_map(|known| &known.costs);
        let longest_run =
            Duration::from_secs_f32(costs.map(|[_, there]| *there).fold(0.0, f32::max).min(2.0));
        match &mut self.candidate {
            Some(Candidate::Worker(client)) => {
                client.count_frame(elapsed, false);
                if let Some(cause) = client.failure(now, Duration::ZERO) {
                    self.abort(cause);
                }
            }
            Some(Candidate::Game(_, decided)) => _ = decided.get_or_insert(now),
            None => {}
        }
        let Some(client) = &mut self.client else { return Ok(()) };
        client.count_frame(elapsed, self.pipeline.under_way() > 0);
        let Some(cause) = client.failure(now, longest_run) else { return Ok(()) };
        self.fall_back(cause);
        self.resume()
    }

    /// Takes the next step towards a candidate that is ready.
    pub(super) fn advance_hand_over(&mut self, now: Instant) -> Result<(), Error> {
        let is_ready = |candidate: &mut Candidate| !matches!(candidate, Candidate::Worker(client) if client.report.is_none());
        if self.client.is_some() {
            if self.candidate.as_mut().is_some_and(is_ready) && !std::mem::replace(&mut self.is_leaving, true)
            {
                self.start(
                    Begin { pass: self.begun + 1, remote: 0, is_checkpoint: true, is_last: true },
                    &Vec::new(),
                );
            }
            return Ok(());
        }
        let is_idle = self.journal.is_none() && self.pipeline.under_way() == 0;
        let Some(candidate) = self.candidate.take_if(|candidate| is_idle && is_ready(candidate)) else {
            return Ok(());
        };
        let (epoch, began) = match candidate {
            Candidate::Game(epoch, decided) => (epoch, decided.unwrap_or(now)),
            Candidate::Worker(client) => {
                self.journal = Some(Journal {
                    first: self.pipeline.next(),
                    start: self.pipeline.checkpoint()?,
                    given: Default::default(),
                    checkpoint_at: now + CHECKPOINT_PERIOD,
                });
                let client = self.client.insert(*client);
                (client.epoch(), client.opened)
            }
        };
        let tick = Tick(self.delivered);
        let took = now.saturating_duration_since(began);
        self.controller.commit(epoch, Notice::Committed { epoch, tick, took });
        Ok(())
    }
}
