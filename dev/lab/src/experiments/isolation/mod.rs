//! What one game's misbehaviour does to another game's delay.
//!
//! The flooder runs at the lowest priority, since it stands for another machine. The services keep their usual
//! priority.

pub(super) mod flooder;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use fogline_protocol::{LeaseId, control::to_game, lease::Packet, route, split_route};
use fogline_sdk::{
    Access, Body, Config, GroupConfig, GroupId, Layers, ObjectId, Pin, Placement, Session, Shape, Vec3,
};
use fogline_testkit::{
    client::{Backend, Client, Dialler, TransportKind},
    servers::{Server, free_address, installed},
    stack::{OTHER_KEY, Stack},
};
use parking_lot::Mutex;
use prost::Message;
use serde_json::{Map, Value, json};

use super::{PATIENCE, quantile, worst};

/// The abuses take turns with quiet this many times, so that the machine's own noise falls on all alike.
const ROUNDS: u32 = 5;
const LEAD_IN: Duration = Duration::from_secs(1);
/// Far shorter than a real frame, so that a delay is not rounded to one.
const FRAME: Duration = Duration::from_millis(2);
const BALLS: usize = 20;
const ECHOES: u32 = 4;

/// A well-behaved game that teleports balls, and times how long each takes to show at its new place.
struct Victim {
    session: Session,
    group: GroupId,
    /// Each ball, the height that it was last sent to, and when it was sent if it has not shown there yet.
    balls: Vec<(ObjectId, f32, Option<Instant>)>,
    framed: Instant,
}

impl Victim {
    fn start(stack: &Stack) -> Result<Self> {
        let mut session = Session::start(Config::new(Access::api_key(stack.url(), OTHER_KEY)))?;
        let group = session.add_physics(GroupConfig::new("balls").pin(Pin::Remote).guessing(false))?;
        let physics = session.physics_mut(group)?;
        physics.set_gravity(Vec3::ZERO)?;
        let ball =
            |_| Ok((physics.spawn(Body::dynamic(Shape::sphere(0.5)).collides_with(Layers(0)))?, 0.0, None));
        let balls = (0..BALLS).map(ball).collect::<Result<_>>()?;
        let mut victim = Self { session, group, balls, framed: Instant::now() };
        let began = Instant::now();
        while !victim.is_remote()? {
            ensure!(began.elapsed() < PATIENCE, "the victim got no worker");
            victim.play(LEAD_IN)?;
        }
        Ok(victim)
    }

    fn is_remote(&self) -> Result<bool> {
        Ok(self.session.status(self.group)?.placement != Placement::Local)
    }

    /// Plays for `length`, and returns the delays in milliseconds. A delay that a fail-over cut short counts as a
    /// second.
    fn play(&mut self, length: Duration) -> Result<Vec<f64>> {
        let end = Instant::now() + length;
        let mut delays = Vec::new();
        while self.framed < end {
            std::thread::sleep(FRAME);
            let now = Instant::now();
            self.session.frame_with_busy(now - std::mem::replace(&mut self.framed, now), Duration::ZERO);
            let is_remote = self.is_remote()?;
            let physics = self.session.physics_mut(self.group)?;
            for (id, height, sent) in &mut self.balls {
                let has_shown = physics.pose(*id).is_some_and(|pose| (pose.position.y - *height).abs() < 1.0);
                if let Some(sent) = sent.take_if(|_| has_shown) {
                    delays.push(if is_remote { (now - sent).as_secs_f64() * 1e3 } else { 1e3 });
                } else if sent.is_none() && fastrand::u8(..30) == 0 {
                    *height = 10.0 - *height;
                    *sent = Some(now);
                    physics.teleport(*id, Vec3::Y * *height)?;
                }
            }
        }
        Ok(delays)
    }
}

/// Times packets from a game to its worker and back, less what the worker says that it held them for.
async fn echo(Client(pipes): Client, round_trips: Arc<Mutex<Vec<f64>>>) -> Option<()> {
    let mut ticks = tokio::time::interval(Duration::from_millis(20));
    let mut sent = HashMap::new();
    let mut number = 0;
    loop {
        tokio::select! {
            _ = ticks.tick() => {
                number += 1;
                sent.insert(number, Instant::now());
                let packet = Packet { epoch: 2, number, ..Packet::default() }.encode_to_vec();
                for lease in 1..=ECHOES {
                    pipes.connection.send_datagram(route(LeaseId(lease), &packet));
                }
            }
            datagram = pipes.connection.receive_datagram() => {
                let Some(ack) = Packet::decode(split_route(datagram?)?.1).ok()?.ack else { continue };
                let took = sent.get(&ack.largest)?.elapsed().saturating_sub(Duration::from_micros(ack.delay_us.into()));
                round_trips.lock().push(took.as_secs_f64() * 1e3);
            }
        }
    }
}

pub(super) fn run(length: Duration) -> Result<Value> {
    let program = std::env::current_exe()?;
    let runtime = tokio::runtime::Handle::current();
    let mut stack = Stack::services(&program)?;
    let credentials = Backend::new(&stack.url(), OTHER_KEY).session()?;
    let round_trips = Arc::default();
    let dialler = Dialler::new(&credentials)?;
    let mut client = runtime.block_on(dialler.join(TransportKind::Quic, &credentials.token))?;
    for lease in 1..=ECHOES {
        let answer = runtime.block_on(client.open(lease, &lease.to_string()))?;
        ensure!(matches!(answer, to_game::Body::Opened(_)), "the victim got no lease: {answer:?}");
    }
    runtime.spawn(echo(client, Arc::clone(&round_trips)));
    let mut victim = Victim::start(&stack)?;
    let port = stack.server("gateway").address.port();
    let mut samples = BTreeMap::<_, (Vec<_>, Vec<_>, f64)>::new();
    let limited =
        || stack.metric("gateway", "fogline_gateway_limited_total").context("the gateway does not answer");
    for how in (0..ROUNDS).flat_map(|_| ["quiet"].into_iter().chain(flooder::ABUSES)) {
        let order =
            [&format!("FOGLINE_FLOOD={port} {how}"), "nice", "-n19", &program.to_string_lossy(), "flooder"];
        let before = limited()?;
        let mut flooder = (how != "quiet")
            .then(|| Server::spawn(&installed("env")?, &order, free_address()?))
            .transpose()?;
        victim.play(if flooder.is_some() { LEAD_IN / 4 } else { 2 * LEAD_IN })?;
        round_trips.lock().clear();
        let (delays, relays, refusals) = samples.entry(how).or_default();
        delays.extend(victim.play(length / ROUNDS)?);
        relays.append(&mut round_trips.lock());
        *refusals += limited()? - before;
        ensure!(
            flooder.as_mut().is_none_or(|flooder| flooder.exit().is_none()),
            "the flooder ended: {:?}",
            flooder.map(|flooder| flooder.log())
        );
    }
    let mut runs = Map::new();
    for (how, (delays, relays, refusals)) in &mut samples {
        let delay = quantile(delays, 0.99);
        let relay = quantile(relays, 0.99);
        runs.insert(how.to_string(), json!({ "state_delay_p99_ms": delay, "relay_p99_ms": relay, "samples": delays.len(), "limited": refusals }));
    }
    let quiet = runs["quiet"]["state_delay_p99_ms"].as_f64();
    let rise =
        worst(&runs, "state_delay_p99_ms", f64::max).zip(quiet).map(|(worst, quiet)| worst / quiet - 1.0);
    Ok(json!({ "state_delay_p99_rise": rise, "runs": runs }))
}
