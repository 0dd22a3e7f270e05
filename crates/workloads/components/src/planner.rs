//! Chooses which components a worker runs: the placement with the most passes a second, within the latency limit.
//!
//! Passes overlap, so their rate is that of the slowest of the device, the worker, each way of the link, and any loop
//! from one pass to the next.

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
/// What a packet has of its own, and a value round it.
const HEADER_BYTES: f32 = 40.0;
const VALUE_BYTES: f32 = 16.0;
/// A rate that is this far over the game's own is as good as any.
const HEADROOM: f32 = 1.25;
/// Rates that are within this of each other count as equal.
const TIE: f32 = 1.02;
/// Outputs wait behind a state that is crossing. A wait of over this many seconds counts towards the latency.
const LONGEST_CHECKPOINT: f32 = 0.5;
/// In the game, a few passes may be begun in one frame.
const LOCAL_DEPTH: usize = 4;

/// What a forecast goes by. Times are in seconds, and pairs are for the device and the worker.
#[derive(Debug, Clone)]
pub(crate) struct PlannerConditions {
    pub(crate) costs: Vec<[f32; 2]>,
    /// What is new in a pass, or all of a state.
    pub(crate) sizes: Vec<f32>,
    /// From that side.
    pub(crate) bytes_per_second: [f32; 2],
    pub(crate) rtt: f32,
    /// The CPU time of the rest of a frame, and how many times its CPU time the device's work takes.
    pub(crate) rest: f32,
    pub(crate) slowdown: f32,
    pub(crate) wanted_hz: f32,
    pub(crate) cap_bytes_per_second: f32,
}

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
    /// The device looks at what has come only once a frame.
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
        let way = rtt / 2.0 + on_the_wire(sizes[wire] + VALUE_BYTES) / bytes_per_second[from as usize] + wait;
        if from == to { at } else { at + way }
    }

    /// When each component ends in a pass that is begun at 0, given when each ended in the pass before.
    /// With no such pass, each side does one thing at a time.
    fn ends(&self, before: Option<&[f32]>) -> Vec<f32> {
        let (mut ends, mut free) = (Vec::<f32>::new(), [0.0; 2]);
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

/// What each side sends in a pass.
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
    let [up, down] = [0, 1].map(|way| on_the_wire(bytes[way]) / conditions.bytes_per_second[way]);
    let least = 1.0 / (conditions.wanted_hz * HEADROOM);
    let period = [frame, work(Side::Worker), up, down, forecast.cycle()].into_iter().fold(least, f32::max);

    let (latency, limit) = (forecast.latency(), wiring.graph.latency_limit.as_secs_f32());
    // One more than is needed rides out a late packet. Any beyond that would only queue.
    let depth = ((latency / period).ceil() + 1.0).min(limit / period).clamp(1.0, MAX_DEPTH as f32) as usize;
    let hz = (1.0 / period).min(depth as f32 / latency);
    let traffic = (on_the_wire(bytes[0]) + on_the_wire(bytes[1])) * hz.min(conditions.wanted_hz);
    let states = set_bits(remote).filter_map(|index| Some(conditions.sizes[wiring.ports[index].state?]));
    let crossing = on_the_wire(states.sum()) / conditions.bytes_per_second[Side::Worker as usize];
    let latency = latency + (crossing - LONGEST_CHECKPOINT).max(0.0);
    let is_allowed = latency <= limit && traffic <= conditions.cap_bytes_per_second;
    Plan { remote, depth: if remote == 0 { LOCAL_DEPTH } else { depth }, hz, latency, is_allowed }
}

/// Of those that have `fixed` on the worker, and any of `free`. If none is within the limits, it is the one with the least latency.
pub(crate) fn best(wiring: &Wiring, conditions: &PlannerConditions, free: Mask, fixed: Mask) -> Plan {
    let subsets = std::iter::successors(Some(free), |subset| subset.checked_sub(1).map(|less| less & free));
    let plans: Vec<_> = subsets.map(|subset| forecast(wiring, conditions, subset | fixed)).collect();
    let fastest = plans.iter().fold(&plans[0], |best, plan| if plan.beats(best, 1.0) { plan } else { best });
    let equals = plans.iter().filter(|plan| !fastest.beats(plan, TIE));
    *equals.min_by(|a, b| a.latency.total_cmp(&b.latency)).unwrap_or(fastest)
}
