//! A game that floods the gateway in several ways, in turn.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use fogline_protocol::{LeaseId, control::to_game, lease::Packet, route, split_route};
use fogline_sdk::Access;
use fogline_testkit::{
    client::{Backend, Client, Dialler, TransportKind},
    servers::{Server, free_address, installed},
    stack::{OTHER_KEY, Stack},
};
use parking_lot::Mutex;
use prost::Message;
use serde_json::{Map, Value, json};

use super::{flooder, victim::Victim};
use crate::experiments::{PATIENCE, quantile, worst};

/// The abuses take turns with quiet this many times, so that the machine's own noise falls on all alike.
const ROUNDS: u32 = 5;
const LEAD_IN: Duration = Duration::from_secs(1);
const ECHOES: u32 = 4;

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
    let mut victim = Victim::start(Access::api_key(stack.url(), OTHER_KEY), PATIENCE)?;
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
