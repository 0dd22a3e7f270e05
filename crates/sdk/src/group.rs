//! A group of any kind, as its session drives it.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_protocol::{Epoch, control, lease::Ticket};
use fogline_runner::{Busy, Frame, Notice, Owner, Route, Status};
use fogline_simulation::{Description, Simulation};

use crate::{
    Event, GroupConfig, GroupStatus, LinkStats, PhysicsGroup,
    mover::{Mover, Surroundings},
};

/// A simulation that crashes this often, with no calm second between, is given up on.
const MAX_CRASHES: u32 = 3;

/// Names a group of a [`Session`](crate::Session).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(u64);

impl GroupId {
    /// Unique in the process, so that one session never takes another's for its own.
    fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What is the same for every [`Owner`], whatever it simulates.
pub(crate) trait AnyOwner {
    fn kind(&self) -> &'static str;
    fn status(&self) -> Status;
    fn ticks(&self) -> f64;
    fn objects(&self) -> usize;
    fn awake(&self) -> usize;
    fn rate(&self) -> f32;
    fn set_rate(&mut self, rate: f32);
    fn frame(&mut self, frame: Frame<'_>, emit: &mut dyn FnMut(Route, Bytes));
    fn receive(&mut self, now: Instant, epoch: Epoch, packet: Bytes);
    fn next_notice(&mut self) -> Option<Notice>;
    fn propose(&mut self) -> Epoch;
    fn hand_over(&mut self, epoch: Epoch, same_site: Option<Ticket>) -> Result<(), Busy>;
    fn take_back(&mut self);
    fn lease_ended(&mut self, epoch: Epoch, reason: &str);
    fn recover(&mut self, reason: &str);
}

#[rustfmt::skip]
impl<S: Simulation> AnyOwner for Owner<S> {
    fn kind(&self) -> &'static str { S::Description::KIND }
    fn status(&self) -> Status { self.status() }
    fn ticks(&self) -> f64 { self.viewer().time() }
    fn objects(&self) -> usize { self.viewer().len() }
    fn awake(&self) -> usize { self.viewer().motions().filter(|(_, motion)| !motion.is_at_rest()).count() }
    fn rate(&self) -> f32 { self.rate() }
    fn set_rate(&mut self, rate: f32) { self.set_rate(rate) }
    fn frame(&mut self, frame: Frame<'_>, emit: &mut dyn FnMut(Route, Bytes)) { self.frame(frame, emit) }
    fn receive(&mut self, now: Instant, epoch: Epoch, packet: Bytes) { self.receive(now, Route::Worker(epoch), packet) }
    fn next_notice(&mut self) -> Option<Notice> { self.next_notice() }
    fn propose(&mut self) -> Epoch { self.propose() }
    fn hand_over(&mut self, epoch: Epoch, same_site: Option<Ticket>) -> Result<(), Busy> {
        self.hand_over(Instant::now(), epoch, same_site)
    }
    fn take_back(&mut self) { self.take_back() }
    fn lease_ended(&mut self, epoch: Epoch, reason: &str) { self.lease_ended(epoch, reason) }
    fn recover(&mut self, reason: &str) { self.recover(reason) }
}

#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) physics: PhysicsGroup,
    pub(crate) mover: Mover,
    /// How many times in a row, and when last.
    crashes: (u32, Duration),
}

impl Group {
    pub(crate) fn new(config: GroupConfig) -> Self {
        Self {
            physics: PhysicsGroup::new(&config),
            mover: Mover::new(GroupId::new(), config),
            crashes: Default::default(),
        }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.crashes.0 >= MAX_CRASHES
    }

    /// Does some of the group's work. A panic in it reaches neither the game nor another group.
    pub(crate) fn work(
        &mut self,
        around: &mut Surroundings<'_>,
        job: impl FnOnce(&mut Mover, &mut dyn AnyOwner, &mut Surroundings<'_>),
    ) {
        let (has_failed, owner) = (self.has_failed(), self.physics.owner_mut());
        if has_failed || catch_unwind(AssertUnwindSafe(|| job(&mut self.mover, owner, around))).is_ok() {
            return;
        }
        let (now, (count, last)) = (around.frames.now(), self.crashes);
        let has_recovered =
            catch_unwind(AssertUnwindSafe(|| owner.recover("its simulation crashed"))).is_ok();
        let count = if now - last < Duration::from_secs(1) { count + 1 } else { 1 };
        self.crashes = (if has_recovered { count } else { MAX_CRASHES }, now);
        if self.has_failed() {
            self.mover.release_all(around.net);
            around
                .journal
                .tell(Event::GroupFailed { group: self.mover.id, name: self.mover.config.name.clone() });
        }
    }

    pub(crate) fn describe(&self) -> control::Group {
        self.mover.describe(self.physics.owner())
    }

    pub(crate) fn status(&self) -> GroupStatus {
        let (owner, status) = (self.physics.owner(), self.physics.owner().status());
        GroupStatus {
            placement: self.mover.placement.clone(),
            is_moving: status.candidate.is_some(),
            objects: owner.objects(),
            time: Duration::from_secs_f64(owner.ticks() / f64::from(self.mover.config.tick_hz)),
            step_cost: status.step_cost,
            lag: status.lag,
            stalled: status.waited,
            link: status.link.map(LinkStats::new),
        }
    }
}
