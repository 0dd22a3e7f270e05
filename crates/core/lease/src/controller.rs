//! The controller, which numbers a group's epochs and alone says which one counts, and the notices that it gives.

use std::{collections::VecDeque, fmt, time::Duration};

use fogline_protocol::{Epoch, Tick};

/// Why an owner gave up on a worker.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LeaseEndCause {
    /// The worker's stream stopped.
    Silence,
    /// The worker never caught up.
    Timeout,
    /// The worker, or its site, ended the lease.
    Ended(String),
    /// The worker is a peer, and what it sent cannot be true.
    Nonsense(String),
    /// The link is too narrow to show the objects near their places.
    NarrowLink,
    /// The owner no longer wants the worker.
    Withdrawn,
}

impl fmt::Display for LeaseEndCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Silence => "the worker's stream fell silent",
            Self::Timeout => "the worker did not catch up in time",
            Self::NarrowLink => "the link was too narrow for the stream",
            Self::Ended(reason) => reason,
            Self::Nonsense(what) => return write!(f, "the peer sent nonsense: {what}"),
            Self::Withdrawn => "the worker is no longer wanted",
        })
    }
}

/// What an owner's caller must know or do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// A hand-over is done: `epoch` is the authority after `tick`.
    Committed { epoch: Epoch, tick: Tick, took: Duration },
    /// The owner has carried on alone from what was on screen, as `epoch`.
    FellBack { epoch: Epoch, tick: Tick, cause: LeaseEndCause },
    /// The hand-over to `epoch` was called off.
    Aborted { epoch: Epoch, cause: LeaseEndCause },
    /// The worker of this epoch is shutting down, and wants the group moved.
    Draining(Epoch),
    /// The worker of this epoch would like the group moved to another, and will keep it until then.
    Retiring(Epoch),
    /// Nothing more will be sent to this epoch's worker, so its lease can be released.
    Finished(Epoch),
}

/// A hand-over cannot start: another is under way, or a later epoch has begun.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Busy;

/// Numbers a group's epochs, and says which one counts.
#[derive(Debug)]
pub struct Controller {
    current: Epoch,
    /// The highest epoch that has been proposed.
    proposed: Epoch,
    /// The highest epoch that a hand-over has been tried with.
    tried: Epoch,
    pub notices: VecDeque<Notice>,
}

impl Default for Controller {
    fn default() -> Self {
        Self { current: Epoch(1), proposed: Epoch(1), tried: Epoch(1), notices: VecDeque::new() }
    }
}

impl Controller {
    pub fn current(&self) -> Epoch {
        self.current
    }

    pub fn propose(&mut self) -> Epoch {
        self.proposed = self.proposed.next();
        self.proposed
    }

    /// Lets each proposed epoch be tried once, and in order.
    pub fn start(&mut self, epoch: Epoch) -> Result<(), Busy> {
        if epoch <= self.tried || epoch > self.proposed {
            return Err(Busy);
        }
        self.tried = epoch;
        Ok(())
    }

    /// Proposes an epoch and starts it, which outdates every earlier proposal.
    pub fn start_next(&mut self) -> Epoch {
        self.tried = self.propose();
        self.tried
    }

    pub fn commit(&mut self, epoch: Epoch, notice: Notice) {
        debug_assert!(epoch > self.current && epoch == self.tried);
        self.current = epoch;
        self.notices.push_back(notice);
    }
}
