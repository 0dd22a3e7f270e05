//! Whether the gateway has the CPU for more games.
//!
//! A gateway that falls behind delays every lease that it relays, until their owners all give up. So it turns newcomers
//! away before that. What a newcomer costs shows only a moment later, so a busy gateway also takes them one at a time.

use std::time::Duration;

use cpu_time::ProcessTime;
use fogline_tenancy::ResourceLimits;
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    time::{Instant, sleep, sleep_until},
};

const SAMPLE_PERIOD: Duration = Duration::from_millis(25);
/// The same, while nothing is being relayed.
const IDLE_SAMPLE_PERIOD: Duration = Duration::from_millis(200);
/// The time over which samples are averaged.
const SMOOTHING: Duration = Duration::from_millis(500);
/// The gateway is full when its threads are at work for this share of the time, which includes waiting for a core.
const MAX_BUSY: f32 = 0.8;
/// It is also full when it uses this share of its cgroup's quota, or when its timers are this late.
const MAX_QUOTA_USE: f32 = 0.85;
const MAX_LAG: Duration = Duration::from_millis(100);
/// Timers are this late even when there is nothing to do.
const USUAL_LAG: Duration = Duration::from_millis(2);
/// Above this load, newcomers are taken this many times the lag apart.
const PACED_LOAD: f32 = 0.4;
const GAP_IN_LAGS: u32 = 8;
/// What relaying a lease usually takes, and what a handshake does.
const LEASE_CORES: f32 = 0.003;
const HANDSHAKE_CPU: Duration = Duration::from_millis(1);
/// The share of a busy gateway's CPU that handshakes may take.
const HANDSHAKE_SHARE: f32 = 0.1;
/// A lease waits for its turn for no longer than this, which is well within its owner's patience.
const MAX_LEASE_WAIT: Duration = Duration::from_millis(500);
const MAX_HANDSHAKE_WAIT: Duration = Duration::from_secs(4);

#[derive(Debug, Default)]
struct Measures {
    busy: f32,
    quota_use: f32,
    /// The greater of those two, each over its limit.
    load: f32,
    lag: Duration,
    /// The cores of the leases that have been opened too lately to show in `load`.
    expected_cores: f32,
    is_relaying: bool,
    next_lease: Option<Instant>,
    next_handshake: Option<Instant>,
}

impl Measures {
    fn gap(&self) -> Duration {
        let is_paced = self.is_relaying && self.load > PACED_LOAD;
        if is_paced { self.lag.saturating_sub(USUAL_LAG) * GAP_IN_LAGS } else { Duration::ZERO }
    }
}

/// Takes the next of some turns that are `gap` apart, unless that is over `max_wait` away.
fn take_turn(next: &mut Option<Instant>, gap: Duration, max_wait: Duration) -> Option<Instant> {
    let now = Instant::now();
    let turn = next.filter(|_| !gap.is_zero()).map_or(now, |next| next.max(now));
    (turn <= now + max_wait).then(|| {
        *next = Some(turn + gap);
        turn
    })
}

async fn wait_for(turn: Option<Instant>) -> bool {
    if let Some(turn) = turn.filter(|turn| *turn > Instant::now()) {
        sleep_until(turn).await;
    }
    turn.is_some()
}

#[derive(Debug)]
pub(crate) struct CpuMonitor {
    quota: Option<f32>,
    /// The cores that the gateway can use.
    cores: f32,
    measures: Mutex<Measures>,
}

impl CpuMonitor {
    pub(crate) fn new() -> Self {
        let quota = ResourceLimits::of_this_process().cores;
        let threads = Handle::current().metrics().num_workers() as f32;
        Self { quota, cores: quota.map_or(threads, |quota| quota.min(threads)), measures: Mutex::default() }
    }

    /// How full the gateway is, where 1 is full.
    pub(crate) fn load(&self) -> f32 {
        let measures = self.measures.lock();
        (measures.load + measures.expected_cores / self.cores).max(measures.lag.div_duration_f32(MAX_LAG))
    }

    /// Whether to turn newcomers away. A gateway that relays nothing has nobody to protect.
    pub(crate) fn is_full(&self) -> bool {
        self.load() >= 1.0 && self.measures.lock().is_relaying
    }

    /// Waits until another lease may be opened. Returns false if there is no CPU for one.
    pub(crate) async fn admit_lease(&self) -> bool {
        let turn = (!self.is_full()).then(|| {
            let mut measures = self.measures.lock();
            let gap = measures.gap();
            take_turn(&mut measures.next_lease, gap, MAX_LEASE_WAIT)
        });
        let is_admitted = wait_for(turn.flatten()).await && !self.is_full();
        self.measures.lock().expected_cores += f32::from(is_admitted) * LEASE_CORES;
        is_admitted
    }

    /// Waits until another handshake may begin. Returns false if too many are waiting.
    pub(crate) async fn admit_handshake(&self) -> bool {
        let least_gap = HANDSHAKE_CPU.div_f32(HANDSHAKE_SHARE * self.cores) * u32::from(self.is_full());
        let turn = {
            let mut measures = self.measures.lock();
            let gap = measures.gap().max(least_gap);
            take_turn(&mut measures.next_handshake, gap, MAX_HANDSHAKE_WAIT)
        };
        wait_for(turn).await
    }

    /// Measures for ever. `relayed` counts the datagrams that have gone from workers to games.
    pub(crate) async fn run(&self, relayed: impl Fn() -> u64) {
        let metrics = Handle::current().metrics();
        let threads = metrics.num_workers();
        let busy_time =
            || (0..threads).map(|thread| metrics.worker_total_busy_duration(thread)).sum::<Duration>();
        let mut last_relayed = (relayed(), None);
        let mut busy_before = busy_time();
        loop {
            let is_relaying = last_relayed.1.is_some_and(|at: Instant| at.elapsed() < 2 * SMOOTHING);
            let period = if is_relaying { SAMPLE_PERIOD } else { IDLE_SAMPLE_PERIOD };
            let (began, cpu) = (Instant::now(), ProcessTime::now());
            sleep(period).await;
            let elapsed = began.elapsed();
            let busy = busy_time();
            let busy =
                (busy - std::mem::replace(&mut busy_before, busy)).div_duration_f32(elapsed) / threads as f32;
            let quota_use = self.quota.map_or(0.0, |quota| cpu.elapsed().div_duration_f32(elapsed) / quota);
            if relayed() != last_relayed.0 {
                last_relayed = (relayed(), Some(Instant::now()));
            }
            let kept = (-elapsed.div_duration_f32(SMOOTHING)).exp();
            let mut measures = self.measures.lock();
            measures.is_relaying = last_relayed.1.is_some_and(|at| at.elapsed() < 2 * SMOOTHING);
            measures.busy = kept * measures.busy + (1.0 - kept) * busy;
            measures.quota_use = kept * measures.quota_use + (1.0 - kept) * quota_use;
            measures.load = (measures.busy / MAX_BUSY).max(measures.quota_use / MAX_QUOTA_USE);
            measures.lag = measures.lag.mul_f32(kept) + elapsed.saturating_sub(period).mul_f32(1.0 - kept);
            measures.expected_cores *= kept.sqrt();
        }
    }
}
