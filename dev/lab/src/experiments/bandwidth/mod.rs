//! A stream's traffic beside that of compressed snapshots of the very same steps, in virtual time.

mod cubes;
mod snapshots;

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use cubes::Cubes;
use fogline_protocol::{Motion, ObjectId, limits::MAX_PACKET_BYTES};
use fogline_replication::{ChannelStats, Conditions};
use fogline_sample::{game::MOVING_SPEED, pile::Pile};
use fogline_sdk::Pose;
use fogline_simulation::{Description, EventOf, Simulation};
use fogline_testkit::offload::Rig;
use parking_lot::Mutex;
use serde_json::{Value, json};
use snapshots::Quantised;

use super::{
    PATIENCE, quantile,
    script::{FRAME, Script, TICK_HZ},
    step_probe::{Probed, StepProbe},
};

/// The round trip that Fiedler assumes, which makes a snapshot's base six ticks old.
const RTT: Duration = Duration::from_millis(100);
const BASE_AGE: usize = 6;
const FIEDLERS_TARGET_KBPS: f64 = 256.0;
/// The overhead of a datagram: 28 for IPv4 and UDP, 26 for QUIC's header and tag, 6 for an ACK frame, 4 for a DATAGRAM
/// frame, and 4 for the lease's id.
const OVERHEAD_BYTES: u64 = 68;

/// Every object's pose after each step, by index. Steps are removed as they are read.
type Steps = Mutex<Vec<Vec<Pose>>>;

impl<S: Simulation> StepProbe<S> for Steps {
    fn step(
        &mut self,
        simulation: &mut S,
        moved: &mut dyn FnMut(ObjectId, Motion),
        events: &mut Vec<EventOf<S>>,
    ) {
        simulation.step(moved, events);
        self.get_mut().push(poses(simulation));
    }
}

/// Lists every object's pose by index. No scene here removes anything, so the indices have no gaps.
fn poses<S: Simulation>(simulation: &S) -> Vec<Pose> {
    simulation.description().objects().map(|id| simulation.motion(id).unwrap_or_default().pose).collect()
}

/// The bytes received and the bytes sent, with each datagram's overhead.
fn wire_bytes(stats: ChannelStats) -> [u64; 2] {
    [(stats.bytes_received, stats.packets_received), (stats.bytes_sent, stats.packets_sent)]
        .map(|(bytes, packets)| bytes + packets * OVERHEAD_BYTES)
}

/// The bytes that compressed snapshots of `steps` take. Acknowledgements and the game's inputs are not counted, and the
/// receiver starts with the first state.
fn baseline_bytes(steps: &[Vec<Pose>]) -> u64 {
    let mut sent = VecDeque::<Vec<Quantised>>::new();
    let mut bytes = 0;
    for poses in steps {
        let snapshot: Vec<Quantised> = poses.iter().map(|pose| (*pose).into()).collect();
        if let Some(base) = sent.front() {
            let length = snapshots::encode(base, &snapshot).len().div_ceil(8);
            bytes += length as u64 + length.div_ceil(MAX_PACKET_BYTES) as u64 * OVERHEAD_BYTES;
        }
        sent.push_back(snapshot);
        sent.drain(..sent.len().saturating_sub(BASE_AGE));
    }
    bytes
}

fn measure<C: Script>(script: &C, length: Duration) -> Result<Value> {
    let conditions = Conditions { delay: RTT / 2, ..Conditions::default() };
    let mut rig =
        Rig::<C::Simulation, Probed<C::Simulation, Steps>>::new(Instant::now(), TICK_HZ, conditions, 1);
    let (actor, objects) = script.begin(&mut rig.owner)?;
    // The group is paused until a worker has it, so that every step is streamed. Prediction is off, since it is meant
    // to differ from the worker's state.
    rig.owner.set_rate(0.0);
    rig.owner.is_predicting = false;
    rig.frame(FRAME);
    let mut steps = vec![poses(rig.owner.authority().context("the game has no group")?.simulation())];
    let epoch = rig.offload(false).map_err(|_| anyhow!("a hand-over is under way"))?;
    let deadline = rig.now + PATIENCE;
    while rig.owner.status().epoch != epoch {
        ensure!(rig.now < deadline, "no worker took the group");
        rig.frame(FRAME);
    }
    let link = |status: fogline_lease::OwnerStatus| {
        status.link.map(wire_bytes).context("the group has left its worker")
    };
    let before = link(rig.owner.status())?;
    let ticks = (length.as_secs_f64() * f64::from(TICK_HZ)) as usize;
    rig.owner.set_rate(1.0);
    let mut shifts_cm = Vec::new();
    let mut turns_degrees = Vec::new();
    while rig.owner.viewer().time() < ticks as f64 {
        script.play(&mut rig.owner, actor)?;
        rig.frame(FRAME);
        link(rig.owner.status())?;
        for authority in rig.hosted() {
            steps.append(&mut authority.simulation().probe.lock());
        }
        let viewer = rig.owner.viewer();
        let time = rig.owner.viewer().time();
        let Some([from, to]) = steps.get(time as usize..).and_then(<[_]>::first_chunk) else { continue };
        for id in &objects {
            let from = from[id.index()];
            let to = to[id.index()];
            let share = time.fract() as f32;
            if from.position.distance(to.position) * TICK_HZ as f32 > MOVING_SPEED {
                let shown = viewer.motion(*id).context("an object is not shown")?.pose;
                shifts_cm
                    .push(100.0 * f64::from(shown.position.distance(from.position.lerp(to.position, share))));
                turns_degrees.push(
                    shown.rotation.angle_between(from.rotation.slerp(to.rotation, share)).to_degrees().into(),
                );
            }
        }
    }
    let after = link(rig.owner.status())?;
    let kbps = |bytes: u64| bytes as f64 / 125.0 / length.as_secs_f64();
    let [down, up] = [0, 1].map(|direction| kbps(after[direction] - before[direction]));
    let baseline = kbps(baseline_bytes(&steps[..=ticks]));
    Ok(json!({
        "fogline_kbps": down + up,
        "upstream_kbps": up,
        "baseline_kbps": baseline,
        "ratio": (down + up) / baseline,
        "error_p99_cm": quantile(&mut shifts_cm, 0.99),
        "error_p99_degrees": quantile(&mut turns_degrees, 0.99),
        "moving_share": shifts_cm.len() as f64 / (ticks * objects.len()) as f64,
        "hand_over_kb": (before[0] + before[1]) as f64 / 1e3,
    }))
}

pub(super) fn run(boxes: usize, length: Duration) -> Result<Value> {
    let mut figures = measure(&Pile::new(None, boxes)?, length)?;
    figures["cubes"] = measure(&Cubes, length)?;
    figures["cubes"]["fiedlers_target_kbps"] = FIEDLERS_TARGET_KBPS.into();
    Ok(figures)
}
