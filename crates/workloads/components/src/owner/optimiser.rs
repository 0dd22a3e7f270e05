//! Gathers the measurements that the planner needs, and decides when its advice is worth moving components for.

use std::time::{Duration, Instant};

use fogline_protocol::components::note::Body as ComponentMessage;

use super::{Device, client::ComponentClient};
use crate::{
    Mask, Side,
    bandwidth_estimator::STALE,
    pipeline::Measurements,
    planner::{PACKET_SECONDS, Plan, PlannerConditions, best, forecast},
    routes::side_of,
    value_channel::padding,
    wiring::{Origin, Wiring},
};

const PERIOD: Duration = Duration::from_millis(100);
/// A new plan must be this many times better than the current one before components are moved.
const GAIN: f32 = 1.03;
/// The gain that a new plan needs within [`COOLDOWN`] of the last move.
const COOLDOWN_GAIN: f32 = 1.2;
const COOLDOWN: Duration = Duration::from_secs(1);
const PROBE_PERIOD: Duration = Duration::from_secs(2);
/// A probe takes this much of the link's time.
const PROBE_SECONDS: f32 = 0.025;
/// A probe has at least enough packets to be timed.
const LEAST_PROBE_BYTES: u32 = 3_500;
/// A device that is busy for at least this share of its time shows its true speed.
const SATURATED: f32 = 0.9;
/// While a device is not saturated, each plan keeps at least this share of the last plan's slowdown.
const SLOWDOWN_DECAY: f32 = 0.999;
/// The link's bandwidth until a probe has measured it. Assuming too much would fill a narrow link for seconds.
const ASSUMED_BYTES_PER_SECOND: f32 = 50e3;

#[derive(Debug)]
pub(super) struct PlacementOptimiser {
    pub(super) plan: Plan,
    /// The components that the game has placed itself, and which of those are on the worker.
    pub(super) placed: Mask,
    pub(super) placed_remote: Mask,
    pub(super) plan_at: Option<Instant>,
    moved: Option<Instant>,
    probed: Option<Instant>,
    /// The time of the last plan, and the number of packets sent and received by then.
    since: Option<(Instant, u64)>,
    /// The CPU time that the group has taken since the last plan.
    pub(super) spent: Duration,
    /// The CPU seconds in a second that the group's own work takes, and that its packets do.
    own_cores: Option<f32>,
    packet_cores: Option<f32>,
    /// The conditions that the last plan was made for.
    pub(super) conditions: Option<PlannerConditions>,
}

fn sane(figure: &f32) -> bool {
    (0.0..1e10).contains(figure)
}

impl PlacementOptimiser {
    pub(super) fn new() -> Self {
        Self {
            plan: Plan::LOCAL,
            placed: 0,
            placed_remote: 0,
            plan_at: None,
            moved: None,
            probed: None,
            since: None,
            spent: Duration::ZERO,
            own_cores: None,
            packet_cores: None,
            conditions: None,
        }
    }

    /// Forgets all but the game's own placements. Call it when the lease has changed.
    pub(super) fn reset(&mut self) {
        *self = Self { placed: self.placed, placed_remote: self.placed_remote, ..Self::new() };
    }

    pub(super) fn is_due(&self, now: Instant) -> bool {
        self.plan_at.is_none_or(|at| now >= at)
    }

    fn count(&mut self, now: Instant, client: &ComponentClient) {
        let stats = client.lease.channel.stats();
        let packets = stats.packets_sent + stats.packets_received;
        let spent = std::mem::take(&mut self.spent);
        if let Some((then, before)) = self.since.replace((now, packets)).filter(|(then, _)| *then < now) {
            let seconds = (now - then).as_secs_f32();
            crate::update_mean(&mut self.own_cores, spent.as_secs_f32() / seconds);
            crate::update_mean(&mut self.packet_cores, (packets - before) as f32 * PACKET_SECONDS / seconds);
        }
    }

    /// How many times its CPU time the device's work takes. `packets` is an estimate of the CPU seconds that packets
    /// take in a frame.
    fn slowdown(&self, device: Device, packets: f32) -> f32 {
        let [least, most] =
            [packets, 0.0].map(|more| device.busy_seconds / (device.cpu_seconds + more).max(1e-6));
        let before = self.conditions.as_ref().map_or(most, |before| before.slowdown);
        // A throttled device with time to spare works in bursts, and seems faster than it would be with more work.
        let floor = if device.busy_seconds * device.fps < SATURATED { before * SLOWDOWN_DECAY } else { 0.0 };
        before.min(most).max(least).max(floor).clamp(1.0, 100.0)
    }

    /// The conditions to plan for. `None` until the worker has reported and each component has been timed.
    fn conditions(
        &self,
        wiring: &Wiring,
        measurements: &Measurements,
        client: &ComponentClient,
        device: Device,
    ) -> Option<PlannerConditions> {
        let report = client.report.as_ref()?;
        let here: Vec<f32> = measurements.costs.iter().copied().collect::<Option<_>>()?;
        let there =
            |index: usize| report.costs_us.get(index).filter(|us| sane(us) && **us > 0.0).map(|us| us / 1e6);
        let (on_worker, on_device) =
            (here.iter().enumerate().filter_map(|(index, here)| Some((there(index)?, here))))
                .fold((1e-6, 1e-6), |(worker, device), (there, here)| (worker + there, device + here));
        let size = |(index, wire): (usize, &crate::wiring::Wire)| {
            let is_there = matches!(wire.origin, Origin::Written { by } | Origin::State { of: by } if side_of(by, self.plan.remote) == Side::Worker);
            let reported = report.wire_bytes.get(index).copied().filter(|bytes| is_there && sane(bytes));
            reported.or(measurements.sizes[index]).unwrap_or_default()
        };
        let up = Some(report.uplink_bytes_per_second).filter(|rate| sane(rate) && *rate > 0.0);
        let [own, packets] =
            [self.own_cores, self.packet_cores].map(|cores| cores.unwrap_or(0.0) / device.fps.max(1.0));
        let own = if self.own_cores.is_some() { own } else { here.iter().sum() };
        Some(PlannerConditions {
            costs: (here.iter().enumerate())
                .map(|(index, here)| [*here, there(index).unwrap_or(here * on_worker / on_device)])
                .collect(),
            sizes: wiring.wires.iter().enumerate().map(size).collect(),
            bytes_per_second: [up, client.value_channel.bandwidth.bytes_per_second]
                .map(|rate| rate.unwrap_or(ASSUMED_BYTES_PER_SECOND)),
            rtt: client
                .lease
                .channel
                .base_rtt()
                .min(client.lease.channel.stats().rtt.unwrap_or_default())
                .as_secs_f32(),
            rest: (device.cpu_seconds - own).max(0.0),
            slowdown: self.slowdown(device, packets),
            wanted_hz: device.wanted_hz,
            cap_bytes_per_second: device.cap_kbps.map_or(f32::INFINITY, |kbps| kbps as f32 * 125.0),
        })
    }

    pub(super) fn replan(
        &mut self,
        now: Instant,
        wiring: &Wiring,
        measurements: &Measurements,
        client: &mut ComponentClient,
        device: Device,
    ) {
        self.plan_at = Some(now + PERIOD);
        self.count(now, client);
        let Some(conditions) = self.conditions(wiring, measurements, client, device) else { return };
        let free = wiring.fixed(None) & !self.placed;
        let fixed = wiring.fixed(Some(Side::Worker)) | self.placed_remote;
        let current = forecast(wiring, &conditions, self.plan.remote & free | fixed);
        let advice = best(wiring, &conditions, free, fixed);
        let gain = if self.moved.is_some_and(|then| now < then + COOLDOWN) { COOLDOWN_GAIN } else { GAIN };
        let plan = if advice.beats(&current, gain) { advice } else { current };
        if std::mem::replace(&mut self.plan, plan).remote != plan.remote {
            self.moved = Some(now);
        }
        if self.probed.is_none_or(|then| now >= then + PROBE_PERIOD) {
            self.probed = Some(now);
            // Light traffic does not show a link's bandwidth. It is probed only if more could change the plan.
            let boundless = PlannerConditions { bytes_per_second: [f32::INFINITY; 2], ..conditions.clone() };
            let unconstrained = best(wiring, &boundless, free, fixed);
            if unconstrained.remote != plan.remote && unconstrained.beats(&plan, GAIN) {
                probe(now, client, &conditions, crate::planner::bytes(wiring, &conditions, plan.remote)[0]);
            }
        }
        self.conditions = Some(conditions);
    }
}

/// Probes the link in each direction that the passes' own values do not measure. They send `up_bytes` to the worker.
fn probe(now: Instant, client: &mut ComponentClient, conditions: &PlannerConditions, up_bytes: f32) {
    let [up, down] =
        conditions.bytes_per_second.map(|rate| ((rate * PROBE_SECONDS) as u32).max(LEAST_PROBE_BYTES));
    if up_bytes < LEAST_PROBE_BYTES as f32 {
        client.lease.channel.send(padding(up));
    }
    if client.value_channel.bandwidth.measured.is_none_or(|then| now >= then + STALE) {
        client.send(ComponentMessage::Probe(down));
    }
}
