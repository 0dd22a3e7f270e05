//! Timing for the moves of a kinematic body that the game steers frame by frame.
//!
//! Frames and steps do not line up, and a network bunches commands. If each move started when its authority got it,
//! the body's speed would swing from step to step, and a lift would throw its load. So the owner says how each
//! move follows the last, and the authority plays them in that way.

use std::{collections::HashMap, time::Duration};

use fogline_protocol::{ObjectId, Pose};
use fogline_simulation::OwnerClock;
use glam::Vec3;

use crate::Command;

/// A move that is given longer than this many seconds is too long for its timing to matter.
const LONGEST_MOVE: f32 = 0.25;
/// Moves with no duration that come within this many seconds of each other are one motion.
const LONGEST_GAP: f32 = 0.1;
/// Moves that last more than this many times their spacing aim ahead, and each replaces the last.
const AIMING_AHEAD: f32 = 1.25;
/// A series' running means cover about this many frames.
const SAMPLES: u16 = 8;
/// The most seconds that the second move of a series is expected to come after the first.
const UNKNOWN_SPACING: f32 = 0.06;
/// A series is forgotten this many seconds after its last move was due to end.
const SERIES_TTL_SECONDS: f64 = 1.0;

/// How a move fits into a series.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Timing {
    pub duration: Duration,
    /// The move begins this long before the previous one would end.
    pub overlap: Duration,
    /// If the body is not moving, the move begins after this delay, so that the next one arrives in time.
    pub wait: Duration,
}

/// The recent moves of one body. Times are in seconds.
#[derive(Debug, Clone, Copy, Default)]
struct MoveSeries {
    last_at: f64,
    last_duration: f32,
    last_pose: Pose,
    /// The displacement that led to `last_pose`.
    last_displacement: Option<Displacement>,
    /// By how many seconds the moves so far outlast the frames.
    lead: f32,
    /// The durations of the moves in the last frame that had any.
    last_total: f32,
    /// Means over the frames that had moves: of the time between them, and of their totals.
    mean_spacing: f32,
    mean_total: f32,
    samples: u16,
}

/// The change from one pose to another.
#[derive(Debug, Clone, Copy, Default)]
struct Displacement {
    shift: Vec3,
    turn: Vec3,
}

fn displacement(from: Pose, to: Pose) -> Displacement {
    Displacement { shift: to.position - from.position, turn: (to.rotation * from.rotation.conjugate()).xyz() }
}

impl MoveSeries {
    /// Whether a second move in one frame follows the first, rather than replaces it. A game with fixed steps of its
    /// own gives several in a slow frame.
    fn is_next_step(&self, pose: Pose, duration: f32, last_frame: f32) -> bool {
        let next = displacement(self.last_pose, pose);
        let last = self.last_displacement.unwrap_or_default();
        let difference = next.shift.distance(last.shift) + next.turn.distance(last.turn);
        let length = next.shift.length() + next.turn.length();
        let carries_on = length > 0.0 && (self.last_displacement.is_none() || difference < length / 2.0);
        carries_on && self.lead < LONGEST_MOVE
            || duration < 0.97 * last_frame && self.lead <= 1.25 * last_frame
    }

    /// Adds a move, and returns by how many seconds it aims past the next one.
    fn add(&mut self, gap: f32, pose: Pose, duration: f32, last_frame: f32) -> f32 {
        let is_replacement = gap == 0.0 && !self.is_next_step(pose, duration, last_frame);
        let last_pose = std::mem::replace(&mut self.last_pose, pose);
        if is_replacement {
            self.last_total += duration - self.last_duration;
            return duration;
        }
        self.last_displacement = Some(displacement(last_pose, pose));
        self.lead = (self.lead - gap).max(0.0) + duration;
        if gap == 0.0 {
            self.last_total += duration;
            return 0.0;
        }
        if gap.max(duration) > LONGEST_MOVE {
            *self = Self { last_pose: pose, last_total: duration, lead: duration, ..Self::default() };
            return (duration - UNKNOWN_SPACING).max(0.0);
        }
        self.samples = (self.samples + 1).min(SAMPLES);
        self.mean_spacing += (gap - self.mean_spacing) / f32::from(self.samples);
        self.mean_total += (self.last_total - self.mean_total) / f32::from(self.samples);
        self.last_total = duration;
        let aims_ahead =
            self.mean_total > AIMING_AHEAD * self.mean_spacing + last_frame / f32::from(self.samples);
        if aims_ahead { (duration - self.mean_spacing).max(0.0) } else { 0.0 }
    }
}

/// Remembers the recent moves of each body.
#[derive(Debug, Default)]
pub struct MoveTimer {
    series: HashMap<ObjectId, MoveSeries>,
    pruned_at: f64,
}

impl MoveTimer {
    /// The command for a move that the game asks for now.
    pub fn command(
        &mut self,
        id: ObjectId,
        pose: Pose,
        within: Duration,
        owner_clock: OwnerClock,
    ) -> Command {
        let now = owner_clock.now;
        if now > self.pruned_at + SERIES_TTL_SECONDS {
            self.series.retain(|_, series| {
                now < series.last_at + f64::from(series.last_duration) + SERIES_TTL_SECONDS
            });
            self.pruned_at = now;
        }
        let last = self.series.get(&id).copied();
        let gap = last.map_or(f32::INFINITY, |last| (now - last.last_at) as f32);
        let duration = if within.is_zero() && gap <= LONGEST_GAP { gap } else { within.as_secs_f32() };
        let series = self.series.entry(id).or_default();
        let ahead = series.add(gap, pose, duration, owner_clock.last_frame);
        series.last_at = now;
        series.last_duration = duration;

        let unfinished = last.map_or(0.0, |last| (last.last_duration - gap).max(0.0));
        if duration == 0.0 || duration > LONGEST_MOVE || unfinished > LONGEST_MOVE {
            return Command::MoveKinematic { id, pose, within };
        }
        // Moves that do not keep step with the frames come up to a frame or a move late.
        let is_in_step = (duration / owner_clock.last_frame - 1.0).abs() < 0.03;
        let jitter = owner_clock.jitter + if is_in_step { 0.0 } else { duration.min(owner_clock.last_frame) };
        let timing = Timing {
            duration: Duration::from_secs_f32(duration),
            overlap: Duration::from_secs_f32(if ahead > 0.0 { unfinished } else { 0.0 }),
            wait: Duration::from_secs_f32((jitter - ahead).max(0.0)),
        };
        Command::TimedMove { id, pose, within, timing }
    }
}
