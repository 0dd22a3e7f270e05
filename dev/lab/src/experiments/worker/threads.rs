//! How many groups a worker carries on a given number of cores, when their owners want steps faster than it can take
//! them.
//!
//! The owners are in this process too, since a small machine has no core to spare for them. The time that they take is
//! left out.

use std::{
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
        mpsc::{self, Sender},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use cpu_time::ThreadTime;
use fogline_hosting::{Budget, LeaseTransport, Leases};
use fogline_lease::{Endpoint, Frame, OwnerEndpoint, Step};
use fogline_offload::{Owner, SimulationServer};
use fogline_physics::PhysicsSimulation;
use fogline_protocol::control::Group;
use fogline_sample::pile::Pile;
use fogline_tenancy::MemoryLimits;

use crate::{
    experiments::{
        PATIENCE,
        script::{Script, TICK_HZ},
    },
    process,
};

/// Simulated seconds that each owner asks for in a second.
const RATE: f32 = 4.0;
const OWNERS_FRAME: Duration = Duration::from_millis(40);

#[derive(Debug)]
struct ChannelTransport {
    owner: usize,
    packets: Sender<(usize, Instant, Bytes)>,
    steps: Arc<AtomicU32>,
}

impl LeaseTransport for ChannelTransport {
    type From = ();

    fn endpoint(&mut self, (): ()) -> Option<Endpoint> {
        Some(Endpoint::Owner)
    }

    fn send(&self, _: Endpoint, packet: Bytes) {
        _ = self.packets.send((self.owner, Instant::now(), packet));
    }

    fn stepped(&self, _: Step<'_>) {
        self.steps.fetch_add(1, Relaxed);
    }
}

/// Keeps the main thread, and those that it starts, to these cores.
fn confine(cores: &[u32]) -> Result<()> {
    let list = cores.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    let status = Command::new("taskset")
        .args(["-pc", &list, &std::process::id().to_string()])
        .stdout(Stdio::null())
        .status();
    ensure!(
        status.context("this experiment needs taskset, from util-linux")?.success(),
        "cannot keep to the cores {list}"
    );
    Ok(())
}

/// Returns the simulated seconds a second, summed over all `groups`, which run until they have taken `steps` each.
pub(super) fn carried(pile: &Pile, groups: usize, steps: u32, cores: usize) -> Result<f64> {
    let allowed = process::cores(std::process::id())?;
    confine(allowed.get(..cores).with_context(|| format!("this experiment needs {cores} cores"))?)?;
    let carried = saturate(pile, groups, steps, cores as f32);
    confine(&allowed).and(carried)
}

fn saturate(pile: &Pile, groups: usize, steps: u32, cpu_budget: f32) -> Result<f64> {
    let (sender, packets) = mpsc::channel();
    let taken = Arc::new(AtomicU32::new(0));
    let mut leases = Leases::<SimulationServer<PhysicsSimulation>, usize, ChannelTransport>::new(
        Budget::new(cpu_budget, MemoryLimits::within(MemoryLimits::WORKER_BYTES)).into(),
    );
    let mut owners = Vec::new();
    // Each group claims only its share of the budget, so that the worker admits more than it can carry.
    let cores = 0.7 * cpu_budget / groups as f32;
    let awake = 100_000;
    let group = Group { kind: "physics".into(), tick_hz: TICK_HZ, cores, awake, ..Group::default() };
    for at in 0..groups {
        let mut owner = Owner::<PhysicsSimulation>::new(TICK_HZ);
        let (ball, _) = pile.begin(&mut owner)?;
        let epoch = owner.propose();
        owner.set_rate(0.0);
        owner.hand_over(Instant::now(), epoch, None).map_err(|_| anyhow!("a hand-over is under way"))?;
        let transport = ChannelTransport { owner: at, packets: sender.clone(), steps: taken.clone() };
        leases.admit(at, "lab", epoch, &group, transport).map_err(anyhow::Error::msg)?;
        owners.push((owner, ball, epoch));
    }
    let opened = Instant::now();
    let mut framed = Instant::now();
    let mut began = None;
    while taken.load(Relaxed) < steps * groups as u32 {
        std::thread::sleep(OWNERS_FRAME);
        for (at, arrived, packet) in packets.try_iter() {
            let (owner, _, epoch) = &mut owners[at];
            owner.receive(arrived, OwnerEndpoint::Worker(*epoch), packet);
        }
        let now = Instant::now();
        let elapsed = now - std::mem::replace(&mut framed, now);
        if owners.iter().all(|(owner, _, epoch)| owner.status().epoch == *epoch) {
            began.get_or_insert((now, ThreadTime::now()));
        } else {
            ensure!(began.is_none() && now < opened + PATIENCE, "a group is not on the worker");
        }
        for (at, (owner, ball, _)) in owners.iter_mut().enumerate() {
            if began.is_some() {
                owner.set_rate(RATE);
                pile.play(owner, *ball)?;
            }
            let frame = Frame { now, elapsed, spare: elapsed, slowdown: 1.0, stopwatch: &Duration::default };
            owner.frame(frame, |_, packet| leases.deliver(&at, (), packet));
        }
    }
    let (began, owners_cpu) = began.context("no group ran")?;
    let seconds = (began.elapsed() - owners_cpu.elapsed().div_f32(cpu_budget)).as_secs_f64();
    Ok(f64::from(taken.load(Relaxed)) / f64::from(TICK_HZ) / seconds)
}
