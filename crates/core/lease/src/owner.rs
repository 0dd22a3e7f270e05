//! What the owner of any kind of group is given in each frame, and what it reports.

use std::time::{Duration, Instant};

use fogline_protocol::{Epoch, WatcherId};
use fogline_replication::ChannelStats;

use crate::Stopwatch;

/// What an owner needs to know of a frame.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub now: Instant,
    /// The time since the last frame.
    pub elapsed: Duration,
    /// The CPU time that may go on steps beyond those that every frame is allowed.
    pub spare: Duration,
    /// How many times its CPU time a step takes, on a device that is throttled or shared.
    pub slowdown: f32,
    pub stopwatch: Stopwatch<'a>,
}

impl std::fmt::Debug for Frame<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Frame").field("elapsed", &self.elapsed).finish_non_exhaustive()
    }
}

/// Who is at the other end of an owner's packet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OwnerEndpoint {
    Worker(Epoch),
    /// A watcher of the owner's own authority in this epoch.
    Watcher(Epoch, WatcherId),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OwnerStatus {
    pub epoch: Epoch,
    /// The epoch that a hand-over is under way to.
    pub candidate: Option<Epoch>,
    /// The CPU time of a step, on the authority.
    pub step_cost: Duration,
    /// The figures of the link to the worker. `None` while the owner is the authority.
    pub link: Option<ChannelStats>,
    /// How long a command takes to reach the screen, beyond one frame.
    pub lag: Duration,
    /// How long the screen has waited for workers, in all.
    pub waited: Duration,
    pub pending_commands: u64,
}
