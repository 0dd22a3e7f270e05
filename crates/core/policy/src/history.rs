//! What one group's past says about moving it now.

use std::{collections::VecDeque, time::Duration};

use fogline_protocol::control::{Review, Strategy};

use crate::{
    FpsGoal, FrameStats, Frames, OffloadCost,
    benefit::{Backoff, has_gained},
};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// The longest that a gateway can make a group wait, since another site may have room.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// After a hand-over, the new costs are read this much later.
const SETTLING: Duration = Duration::from_millis(1_200);
/// A group has grown much costlier if it takes half as much again as it did, and at least this many cores more.
const MIN_GROWTH_CORES: f32 = 0.1;
/// A group fits if the game would then be busy for at most this share of a frame.
pub(crate) const MAX_BUSY_SHARE: f32 = 0.75;
/// A group also comes back to a slow game if it would take less than this share of the time there.
const NEGLIGIBLE: f32 = 0.03;
/// For how long a group must fit before it is taken back. Each wrong take-back makes this four times as long.
const FIRST_HOLD_DOWN: Duration = Duration::from_secs(5);
const LONGEST_HOLD_DOWN: Duration = Duration::from_secs(320);
/// A take-back was wrong if the group has to leave again this soon.
const FLAP_WINDOW: Duration = Duration::from_secs(30);
/// A group chooses to move at most this often in this time. The loss of a worker is no choice.
const MAX_MOVES: usize = 5;
const MOVES_WINDOW: Duration = Duration::from_secs(600);
/// How often an offloaded group has its site looked at again, and how long it stays before a better one counts.
const REVIEW_PERIOD: Duration = Duration::from_secs(3);
const MIN_STAY: Duration = Duration::from_secs(10);
/// For how long "adapt" stands as the answer, while the need lasts. Every other group may have to be refused in that
/// time.
const REFUSAL_TTL: Duration = Duration::from_secs(120);

/// Why a group has changed its authority.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MoveReason {
    /// The group chose to move, for the frame rate or for a better site.
    Choice,
    /// The group's link was past the game's limits.
    BadLink,
    /// The group's worker has gone, or the game has pinned it.
    Forced,
}

/// What is known of a game and one of its groups.
#[derive(Debug, Clone, Copy)]
pub struct OffloadInputs {
    pub strategy: Strategy,
    pub fps_goal: FpsGoal,
    /// While the game keeps up only by shedding, what it would run at otherwise.
    pub unshed_fps: Option<f32>,
    /// The rate of the last few frames, if the group's own work has made them slow. That is no hitch, so there is no
    /// need to wait for the 3 s mean.
    pub overrun_fps: Option<f32>,
    /// What the group costs the game. If that is not known, a move is tried, and judged by what it does.
    pub cost: Option<OffloadCost>,
}

impl OffloadInputs {
    fn fps(&self, frames: &Frames) -> f32 {
        frames.typical_fps(self.fps_goal).min(self.unshed_fps.unwrap_or(f32::MAX))
    }
}

/// Whether a group that runs in the game should go, and why not if not.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OffloadVerdict {
    KeepingUp,
    /// The game has only just started or changed, or has had only a hitch.
    Unsure,
    /// The group has left bad links too often.
    BadLink,
    /// The game is waiting for a frame cap.
    Capped,
    /// A worker would free only this share of the game's time.
    TooLight(f32),
    DidNotHelp,
    NeedsHelp,
}

/// What is known of a group's present stay away from its game.
#[derive(Debug)]
struct OffloadPeriod {
    since: Duration,
    before: FrameStats,
    local_cores: Option<f32>,
    rates: Option<CpuRatios>,
    fits_since: Option<Duration>,
}

/// What a worker's CPU second is worth in the game.
#[derive(Debug, Clone, Copy)]
struct CpuRatios {
    cpu_per_worker_cpu: f32,
    /// Above 1 on a device that is throttled or shared.
    busy_per_cpu: f32,
}

/// One group's past moves and refusals, which decide when it may ask for help or come back.
#[derive(Debug)]
pub struct MoveHistory {
    ask_at: Duration,
    retry: Duration,
    /// The group lost its worker, so it need not prove again that it needs one.
    has_lost_worker: bool,
    offload: Option<OffloadPeriod>,
    hold_down: Duration,
    taken_back: Option<Duration>,
    /// When a request for the group was last answered with "adapt".
    turned_down: Option<Duration>,
    /// The times of the moves that were not forced, oldest first.
    moves: VecDeque<Duration>,
    last_move_at: Duration,
    last_move_reason: MoveReason,
    review_at: Duration,
    /// What the game aimed for and ran at when it last needed help, until a move has been judged against that.
    baseline: Option<(FpsGoal, f32)>,
    backoff: Backoff,
    has_failed_before: bool,
}

impl Default for MoveHistory {
    fn default() -> Self {
        Self {
            ask_at: Duration::ZERO,
            retry: FIRST_RETRY,
            has_lost_worker: false,
            offload: None,
            hold_down: FIRST_HOLD_DOWN,
            taken_back: None,
            turned_down: None,
            moves: VecDeque::new(),
            last_move_at: Duration::ZERO,
            last_move_reason: MoveReason::Forced,
            review_at: Duration::ZERO,
            baseline: None,
            backoff: Backoff::default(),
            has_failed_before: false,
        }
    }
}

impl MoveHistory {
    /// Whether the last refusal is long enough ago to try again.
    pub fn may_ask(&self, frames: &Frames) -> bool {
        frames.now() >= self.ask_at
    }

    /// Whether a group that runs in the game should go.
    pub fn judge(&mut self, frames: &Frames, need: OffloadInputs) -> OffloadVerdict {
        let is_slow = frames.is_slow(need.strategy, need.fps_goal);
        self.has_lost_worker &= is_slow != Some(false);
        let has_other_sign = need.unshed_fps.or(need.overrun_fps).is_some();
        let verdict = match is_slow {
            Some(false) if !has_other_sign => OffloadVerdict::KeepingUp,
            None if !has_other_sign && !self.has_lost_worker => OffloadVerdict::Unsure,
            _ if self.has_had_bad_links(frames) => OffloadVerdict::BadLink,
            _ if need.strategy == Strategy::CloudFirst => OffloadVerdict::NeedsHelp,
            None if self.has_lost_worker => OffloadVerdict::NeedsHelp,
            // The means of the last seconds do not show a sudden overrun yet.
            Some(false) | None if need.unshed_fps.is_none() => {
                self.estimate_benefit(frames, need, need.overrun_fps)
            }
            _ => self.estimate_benefit(frames, need, None),
        };
        if verdict != OffloadVerdict::NeedsHelp {
            self.turned_down = None;
            self.baseline = None;
        }
        verdict
    }

    /// Whether a worker would help a game that is slow, or that the group has just slowed to `overrun_fps`.
    fn estimate_benefit(
        &mut self,
        frames: &Frames,
        need: OffloadInputs,
        overrun_fps: Option<f32>,
    ) -> OffloadVerdict {
        let fps = overrun_fps.unwrap_or_else(|| need.fps(frames));
        if frames.is_capped(need.fps_goal) {
            return OffloadVerdict::Capped;
        } else if self.backoff.is_active(frames.now(), fps)
            || self.has_failed_before && !self.may_return(frames)
        {
            return OffloadVerdict::DidNotHelp;
        }
        if let Some(saving) = need
            .cost
            .filter(|_| overrun_fps.is_none())
            .map(|cost| cost.saving(frames, fps))
            .filter(|saving| !OffloadCost::is_worth_trying(*saving))
        {
            return OffloadVerdict::TooLight(saving);
        }
        // A hand-over slows the game, so the best rate since it began to ask is the fair one to beat.
        let is_asking = self.turned_down.is_none();
        let earlier = self
            .baseline
            .filter(|(fps_goal, _)| is_asking && *fps_goal == need.fps_goal)
            .map_or(0.0, |(_, fps)| fps);
        self.baseline = Some((need.fps_goal, fps.max(earlier)));
        OffloadVerdict::NeedsHelp
    }

    /// Whether the group has lost its worker, and the game has not been seen to cope since.
    pub fn has_lost_worker(&self) -> bool {
        self.has_lost_worker
    }

    /// Whether the group is on a worker, and the move has yet to be found to help.
    pub fn is_on_trial(&self) -> bool {
        self.offload.is_some() && self.baseline.is_some()
    }

    /// Returns false, once, if the game has settled since the group left and is no faster for it. The group now takes
    /// `worker_cores` where it is.
    pub fn judge_move(&mut self, frames: &Frames, need: OffloadInputs, worker_cores: f32) -> bool {
        let Some((fps_goal, before)) = self.baseline.take_if(|_| frames.settled_fps().is_some()) else {
            return true;
        };
        let after = need.fps(frames);
        // The rate before the move is no measure for a group that has grown much costlier since, as in an explosion.
        let local_cores = self.offload.as_ref().and_then(|offload| offload.local_cores);
        let has_grown =
            local_cores.is_some_and(|cores| worker_cores > cores + MIN_GROWTH_CORES.max(cores / 2.0));
        self.has_failed_before =
            fps_goal == need.fps_goal && !has_grown && !has_gained(fps_goal, before, after);
        if self.has_failed_before {
            self.backoff.fail(frames.now(), after);
        }
        !self.has_failed_before
    }

    /// Lets the group ask again at once, though its last move did not help.
    pub fn forget_failed_trial(&mut self) {
        self.backoff = Backoff::default();
        self.has_failed_before = false;
    }

    /// Whether the group must not move yet. A link that was bad once may be so again, and it must then be free to leave.
    pub fn has_had_bad_links(&self, frames: &Frames) -> bool {
        self.last_move_reason == MoveReason::BadLink && self.moves_left(frames) < 2
    }

    fn moves_left(&self, frames: &Frames) -> usize {
        MAX_MOVES
            .saturating_sub(self.moves.iter().filter(|then| frames.now() - **then <= MOVES_WINDOW).count())
    }

    /// Whether the group could come back to the game, and still be free to leave again.
    pub fn may_return(&self, frames: &Frames) -> bool {
        self.moves_left(frames) >= 2
    }

    /// Whether the group has moved, and its last move was forced.
    pub fn was_forced(&self) -> bool {
        self.last_move_reason == MoveReason::Forced && !self.last_move_at.is_zero()
    }

    /// Counts any change of authority.
    pub fn moved(&mut self, frames: &Frames, move_reason: MoveReason) {
        let now = frames.now();
        self.last_move_at = now;
        self.last_move_reason = move_reason;
        self.review_at = now + REVIEW_PERIOD;
        self.turned_down = None;
        if move_reason != MoveReason::Forced {
            self.moves.drain(..self.moves.len().saturating_sub(MAX_MOVES));
            self.moves.push_back(now);
        }
    }

    /// What an offloaded group would accept, if it is time to have its site looked at again.
    pub fn review(&mut self, frames: &Frames) -> Option<Review> {
        let now = frames.now();
        if now < self.review_at {
            return None;
        }
        self.review_at = now + REVIEW_PERIOD;
        self.retry = FIRST_RETRY;
        // A move over a bad link can end in the game, and one for a better site can need undoing.
        let left = self.moves_left(frames);
        Some(Review { may_move: left >= 2 && now - self.last_move_at >= MIN_STAY, may_drop: left >= 1 })
    }

    /// Records that a request was answered with "adapt", or that there was nobody to answer it.
    pub fn turned_down(&mut self, frames: &Frames) {
        self.turned_down = Some(frames.now());
        self.refused(frames);
    }

    /// When the group was turned down, if that answer still stands.
    pub fn refusal(&self, frames: &Frames) -> Option<Duration> {
        self.turned_down.filter(|then| frames.now() - *then <= REFUSAL_TTL)
    }

    /// Records that a request for help came to nothing, and backs off.
    pub fn refused(&mut self, frames: &Frames) {
        self.ask_at = frames.now() + self.retry;
        self.retry = (self.retry * 2).min(LONGEST_RETRY);
    }

    /// Records that a gateway has asked not to be tried again for this long.
    pub fn put_off(&mut self, frames: &Frames, wait: Duration) {
        self.ask_at = self.ask_at.max(frames.now() + wait.min(LONGEST_WAIT));
    }

    /// Records that a request failed because the device's own network was down, which is no reason to back off.
    pub fn interrupted(&mut self, frames: &Frames) {
        self.ask_at = frames.now() + FIRST_RETRY;
        self.retry = FIRST_RETRY;
    }

    /// Records that the group has left the game, where it took `local_cores` if that is known.
    pub fn offloaded(&mut self, frames: &Frames, local_cores: Option<f32>) {
        let now = frames.now();
        self.hold_down = match self.taken_back.take() {
            Some(then) if now - then < FLAP_WINDOW => (self.hold_down * 4).min(LONGEST_HOLD_DOWN),
            Some(_) => FIRST_HOLD_DOWN,
            None => self.hold_down,
        };
        let before = frames.last_second();
        self.offload = Some(OffloadPeriod { since: now, before, local_cores, rates: None, fits_since: None });
        self.has_lost_worker = false;
    }

    /// Records that the group is back because it seemed to fit, or because the game asked.
    pub fn taken_back(&mut self, frames: &Frames) {
        self.offload = None;
        self.baseline = None;
        self.taken_back = Some(frames.now());
    }

    /// Records that the group is back because its worker is gone.
    pub fn worker_lost(&mut self, frames: &Frames) {
        self.offload = None;
        self.has_lost_worker = true;
        self.refused(frames);
    }

    /// Whether an offloaded group, which takes `worker_cores` there, has fitted the game for long enough.
    /// Its stream takes `stream_cores` of the game.
    pub fn fits_again(
        &mut self,
        frames: &Frames,
        fps_goal: FpsGoal,
        worker_cores: f32,
        stream_cores: f32,
    ) -> bool {
        let now = frames.now();
        let load = frames.last_second();
        let may_move = self.may_return(frames);
        let Some(offload) = self.offload.as_mut().filter(|offload| now - offload.since >= SETTLING) else {
            return false;
        };
        // The worker has lasted through the settling time, so the backoff for requests starts again.
        if offload.rates.is_none() {
            self.retry = FIRST_RETRY;
        }
        let rates = *offload.rates.get_or_insert_with(|| {
            let saved_cpu_s = offload.before.cpu_s - load.cpu_s;
            let is_significant = saved_cpu_s > 0.1 * offload.before.cpu_s;
            // Two costs that are next to nothing have no meaningful ratio.
            let local_cores = offload.local_cores.filter(|cores| cores.min(worker_cores) > 0.005);
            CpuRatios {
                cpu_per_worker_cpu: local_cores.map_or(1.0, |cores| cores / worker_cores),
                busy_per_cpu: if is_significant {
                    (offload.before.busy_s - load.busy_s) / saved_cpu_s
                } else {
                    1.0
                },
            }
        });
        // The throttle may have lifted since.
        let busy_per_cpu = rates.busy_per_cpu.min(load.busy_s / load.cpu_s).max(1.0);
        let own_share = worker_cores * rates.cpu_per_worker_cpu * busy_per_cpu;
        let has_headroom = load.busy_s * fps_goal.target_fps + own_share <= MAX_BUSY_SHARE;
        let fits = if fps_goal.is_missed(load.fps) {
            own_share < NEGLIGIBLE.max(stream_cores * busy_per_cpu)
                || has_headroom && frames.is_capped(fps_goal)
        } else {
            has_headroom
        };
        offload.fits_since = fits.then(|| offload.fits_since.unwrap_or(now));
        may_move && offload.fits_since.is_some_and(|since| now - since >= self.hold_down)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FrameSample;

    /// A game capped at 60 FPS, whose one group moves the moment that the policy says so.
    #[derive(Default)]
    struct Game {
        frames: Frames,
        history: MoveHistory,
        is_offloaded: bool,
        /// The seconds at which the group moved.
        moves: Vec<u64>,
    }

    struct Device {
        group_ms: f32,
        /// Time in each frame that the CPU clock does not see.
        other_ms: f32,
        slowdown: f32,
        reports_busy: bool,
    }

    const FPS_GOAL: FpsGoal = FpsGoal { target_fps: 60.0, min_fps: 54.0 };
    const NEED: OffloadInputs = OffloadInputs {
        strategy: Strategy::Qoe,
        fps_goal: FPS_GOAL,
        unshed_fps: None,
        overrun_fps: None,
        cost: None,
    };
    const THROTTLED: Device = Device { group_ms: 6.0, other_ms: 0.0, slowdown: 6.0, reports_busy: true };

    impl Game {
        fn run(&mut self, seconds: u64, device: Device) {
            let end = self.frames.now() + Duration::from_secs(seconds);
            let cores = device.group_ms * 0.06;
            while self.frames.now() < end {
                let cpu = Duration::from_secs_f32(
                    (0.5 + if self.is_offloaded { 0.0 } else { device.group_ms }) / 1e3,
                );
                let busy = cpu.mul_f32(device.slowdown) + Duration::from_secs_f32(device.other_ms / 1e3);
                let elapsed = busy.max(Duration::from_secs(1) / 60);
                self.frames.push(FrameSample {
                    elapsed,
                    busy: if device.reports_busy { busy } else { cpu },
                    cpu,
                });
                if self.is_offloaded && self.history.fits_again(&self.frames, FPS_GOAL, cores / 2.0, 0.0) {
                    self.history.taken_back(&self.frames);
                } else if !self.is_offloaded
                    && self.history.judge(&self.frames, NEED) == OffloadVerdict::NeedsHelp
                {
                    self.history.offloaded(&self.frames, Some(cores));
                } else {
                    continue;
                }
                self.frames.mark_change();
                self.history.moved(&self.frames, MoveReason::Choice);
                self.is_offloaded ^= true;
                self.moves.push(self.frames.now().as_secs());
            }
        }
    }

    #[test]
    fn a_throttled_game_offloads_once_and_takes_the_group_back_when_the_throttle_lifts() {
        let mut game = Game::default();
        game.run(120, THROTTLED);
        assert_eq!(game.moves, [3]);
        game.run(60, Device { slowdown: 1.0, ..THROTTLED });
        assert_eq!(game.moves, [3, 125]);
    }

    #[test]
    fn a_group_that_has_become_cheap_comes_back() {
        let mut game = Game::default();
        game.run(20, THROTTLED);
        game.run(60, Device { group_ms: 0.5, ..THROTTLED });
        assert_eq!(game.moves, [3, 25]);
    }

    #[test]
    fn a_group_comes_back_when_the_games_other_work_ends() {
        let mut game = Game::default();
        game.run(20, Device { other_ms: 20.0, slowdown: 1.0, ..THROTTLED });
        game.run(60, Device { other_ms: 4.0, slowdown: 1.0, ..THROTTLED });
        assert_eq!(game.moves, [3, 25]);
    }

    #[test]
    fn wrong_take_backs_become_rare() {
        let mut game = Game::default();
        game.run(600, Device { reports_busy: false, ..THROTTLED });
        assert_eq!(game.moves, [3, 9, 12, 33, 36]);
    }

    #[test]
    fn a_stranded_group_asks_at_once_until_the_game_proves_to_cope() {
        let mut game = Game::default();
        game.run(10, THROTTLED);
        game.history.worker_lost(&game.frames);
        game.frames.mark_change();
        assert_eq!(game.history.judge(&game.frames, NEED), OffloadVerdict::NeedsHelp);
        let quick = FrameSample { elapsed: Duration::from_millis(16), ..FrameSample::default() };
        for _ in 0..200 {
            game.frames.push(quick);
        }
        assert_eq!(game.history.judge(&game.frames, NEED), OffloadVerdict::KeepingUp);
    }

    #[test]
    fn a_move_that_gained_nothing_stands_only_if_the_group_has_grown_much_costlier() {
        let stands = |worker_cores| {
            let mut game = Game::default();
            let play = |frames: &mut Frames| {
                let busy = Duration::from_millis(20);
                for _ in 0..200 {
                    frames.push(FrameSample { elapsed: busy, busy, cpu: busy });
                }
            };
            play(&mut game.frames);
            assert_eq!(game.history.judge(&game.frames, NEED), OffloadVerdict::NeedsHelp);
            game.history.offloaded(&game.frames, Some(0.4));
            game.frames.mark_change();
            play(&mut game.frames);
            game.history.judge_move(&game.frames, NEED, worker_cores)
        };
        assert_eq!([0.2, 0.5, 0.8].map(stands), [false, false, true]);
    }
}
