//! Chooses which components a worker runs: the placement with the most passes a second, within the latency limit.
//!
//! Passes overlap, so their rate is set by the slowest of the device, the worker, each direction of the link, and any
//! loop from one pass to the next.

use fogline_protocol::{components::Begin, limits::MAX_PACKET_BYTES};

use crate::{
    Mask, Side,
    bandwidth_estimator::PACKET_OVERHEAD_BYTES,
    pipeline::MAX_DEPTH,
    routes::{WireRoutes, set_bits, side_of},
    wiring::{Origin, Wiring},
};

/// The CPU seconds that it takes a device to send or receive a packet.
pub(crate) const PACKET_SECONDS: f32 = 15e-6;
/// The bytes of a packet's own header.
const HEADER_BYTES: f32 = 40.0;
/// The bytes of framing round each value.
const VALUE_BYTES: f32 = 16.0;
/// A rate that is this far over the game's own is as good as any.
const HEADROOM: f32 = 1.25;
/// Rates that are within this factor of each other count as equal.
const TIE: f32 = 1.02;
/// Outputs wait while a state crosses the network. The wait beyond this many seconds counts towards the latency.
const LONGEST_CHECKPOINT: f32 = 0.5;
/// How many passes may be under way when all components run in the game, so that a frame can begin a few.
const LOCAL_DEPTH: usize = 4;

/// The measurements that a forecast is based on. Times are in seconds, and pairs are indexed by [`Side`].
#[derive(Debug, Clone)]
pub(crate) struct PlannerConditions {
    pub(crate) costs: Vec<[f32; 2]>,
    /// For each wire, the bytes that are new in a pass. For a state, it is the whole size.
    pub(crate) sizes: Vec<f32>,
    /// The bandwidth from each side to the other.
    pub(crate) bytes_per_second: [f32; 2],
    pub(crate) rtt: f32,
    /// The CPU time of the rest of the game's frame.
    pub(crate) rest: f32,
    /// The ratio of elapsed time to CPU time for work on the device.
    pub(crate) slowdown: f32,
    pub(crate) wanted_hz: f32,
    pub(crate) cap_bytes_per_second: f32,
}

/// A placement of the components, with its forecast rate and latency.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Plan {
    pub(crate) remote: Mask,
    /// How many passes may be under way.
    pub(crate) depth: usize,
    pub(crate) hz: f32,
    pub(crate) latency: f32,
    pub(crate) is_allowed: bool,
}

impl Plan {
    pub(crate) const LOCAL: Self =
        Self { remote: 0, depth: LOCAL_DEPTH, hz: 0.0, latency: 0.0, is_allowed: true };

    pub(crate) fn beats(&self, other: &Self, margin: f32) -> bool {
        match (self.is_allowed, other.is_allowed) {
            (true, true) => self.hz > other.hz * margin,
            (false, false) => self.latency * margin < other.latency,
            (is_allowed, _) => is_allowed,
        }
    }
}

struct Forecast<'a> {
    wiring: &'a Wiring,
    conditions: &'a PlannerConditions,
    remote: Mask,
    /// The length of a frame. The device reads what has arrived only once a frame.
    frame: f32,
}

fn packets(bytes: f32) -> f32 {
    (bytes / (MAX_PACKET_BYTES as f32 - HEADER_BYTES)).ceil()
}

fn on_the_wire(bytes: f32) -> f32 {
    bytes + packets(bytes) * (HEADER_BYTES + PACKET_OVERHEAD_BYTES as f32)
}

impl Forecast<'_> {
    /// When a wire that is filled at `at` on one side can be read on another.
    fn arrival(&self, wire: usize, at: f32, from: Side, to: Side) -> f32 {
        let PlannerConditions { sizes, bytes_per_second, rtt, .. } = self.conditions;
        let wait = if to == Side::Device { self.frame / 2.0 } else { 0.0 };
        let transit =
            rtt / 2.0 + on_the_wire(sizes[wire] + VALUE_BYTES) / bytes_per_second[from as usize] + wait;
        if from == to { at } else { at + transit }
    }

    /// When each component ends in a pass that is begun at 0, given when each ended in the pass before.
    /// If `before` is `None`, each side runs one component at a time.
    fn ends(&self, before: Option<&[f32]>) -> Vec<f32> {
        let mut ends = Vec::<f32>::new();
        let mut free = [0.0; 2];
        for (index, ports) in self.wiring.ports.iter().enumerate() {
            let here = side_of(index, self.remote);
            let arrivals = ports.reads.iter().map(|&wire| match (self.wiring.wires[wire].origin, before) {
                (Origin::Written { by }, _) => self.arrival(wire, ends[by], side_of(by, self.remote), here),
                (Origin::Carried { by, source }, Some(before)) => {
                    self.arrival(source, before[by], side_of(by, self.remote), here)
                }
                _ => self.arrival(wire, 0.0, Side::Device, here),
            });
            let start = arrivals.fold(before.map_or(free[here as usize], |_| 0.0), f32::max);
            let slowdown = if here == Side::Device { self.conditions.slowdown } else { 1.0 };
            free[here as usize] = start + self.conditions.costs[index][here as usize] * slowdown;
            ends.push(free[here as usize]);
        }
        ends
    }

    fn latency(&self) -> f32 {
        let ends = self.ends(None);
        let outputs = self.wiring.wires.iter().enumerate().filter_map(|(index, wire)| match wire.origin {
            Origin::Written { by } if wire.is_output => {
                Some(self.arrival(index, ends[by], side_of(by, self.remote), Side::Device))
            }
            _ => None,
        });
        outputs.chain(ends.iter().copied()).fold(0.0, f32::max)
    }

    /// The time that the slowest loop takes for each pass, which shows as how fast the ends of passes draw apart.
    fn cycle(&self) -> f32 {
        if !self.wiring.wires.iter().any(|wire| matches!(wire.origin, Origin::Carried { .. })) {
            return 0.0;
        }
        let later = |ends: Vec<f32>| (0..4).fold(ends, |ends, _| self.ends(Some(&ends)));
        let settled = later(self.ends(None));
        later(settled.clone())
            .iter()
            .zip(settled)
            .map(|(end, before)| (end - before) / 4.0)
            .fold(0.0, f32::max)
    }
}

/// The bytes that each side sends in a pass.
pub(crate) fn bytes(wiring: &Wiring, conditions: &PlannerConditions, remote: Mask) -> [f32; 2] {
    let size = |wire: usize| match wiring.wires[wire].origin {
        Origin::Carried { source, .. } => conditions.sizes[source],
        _ => conditions.sizes[wire],
    };
    let sends = WireRoutes::of(wiring, &Begin { remote, ..Begin::default() }, remote).sends;
    sends.map(|wires| set_bits(wires).map(|wire| size(wire) + VALUE_BYTES).sum())
}

pub(crate) fn forecast(wiring: &Wiring, conditions: &PlannerConditions, remote: Mask) -> Plan {
    let bytes = bytes(wiring, conditions, remote);
    let work = |side: Side| -> f32 {
        let costs = conditions.costs.iter().enumerate().filter(|(index, _)| side_of(*index, remote) == side);
        costs.map(|(_, costs)| costs[side as usize]).sum()
    };
    let packet_seconds = PACKET_SECONDS * (packets(bytes[0]) + packets(bytes[1]));
    let frame = conditions.slowdown * (conditions.rest + work(Side::Device) + packet_seconds);
    let forecast = Forecast { wiring, conditions, remote, frame };
    let [up, down] = [0, 1].map(|side| on_the_wire(bytes[side]) / conditions.bytes_per_second[side]);
    let least = 1.0 / (conditions.wanted_hz * HEADROOM);
    let period = [frame, work(Side::Worker), up, down, forecast.cycle()].into_iter().fold(least, f32::max);

    let latency = forecast.latency();
    let limit = wiring.graph.latency_limit.as_secs_f32();
    // One more pass than is needed covers a late packet. Any beyond that would only queue.
    let depth = ((latency / period).ceil() + 1.0).min(limit / period).clamp(1.0, MAX_DEPTH as f32) as usize;
    let hz = (1.0 / period).min(depth as f32 / latency);
    let traffic = (on_the_wire(bytes[0]) + on_the_wire(bytes[1])) * hz.min(conditions.wanted_hz);
    let states = set_bits(remote).filter_map(|index| Some(conditions.sizes[wiring.ports[index].state?]));
    let crossing = on_the_wire(states.sum()) / conditions.bytes_per_second[Side::Worker as usize];
    let latency = latency + (crossing - LONGEST_CHECKPOINT).max(0.0);
    let is_allowed = latency <= limit && traffic <= conditions.cap_bytes_per_second;
    Plan { remote, depth: if remote == 0 { LOCAL_DEPTH } else { depth }, hz, latency, is_allowed }
}

/// The best plan that puts `fixed` and any subset of `free` on the worker.
/// If no plan is within the limits, it is the one with the least latency.
pub(crate) fn best(wiring: &Wiring, conditions: &PlannerConditions, free: Mask, fixed: Mask) -> Plan {
    let subsets = std::iter::successors(Some(free), |subset| subset.checked_sub(1).map(|less| less & free));
    let plans: Vec<_> = subsets.map(|subset| forecast(wiring, conditions, subset | fixed)).collect();
    let fastest = plans.iter().fold(&plans[0], |best, plan| if plan.beats(best, 1.0) { plan } else { best });
    let equals = plans.iter().filter(|plan| !fastest.beats(plan, TIE));
    *equals.min_by(|a, b| a.latency.total_cmp(&b.latency)).unwrap_or(fastest)
}
