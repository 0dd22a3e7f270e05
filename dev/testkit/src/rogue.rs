//! A peer that does honest work until it is told to send nonsense.
//!
//! It shares a folder with whoever started it. It reads its credentials there, and lies once the file `lie` exists.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use fogline_crowd::Crowd;
use fogline_hosting::peer::Peer;
use fogline_offload::SimulationServer;
use fogline_physics::PhysicsSimulation;
use fogline_protocol::{
    control::{Refusal, ToGateway, to_game, to_gateway::Body},
    lease::Packet,
    route, split_route,
};
use fogline_sdk::Credentials;
use fogline_transport::ControlStream;
use prost::Message;

use crate::client::{Dialler, TransportKind};

pub(crate) const CREDENTIALS: &str = "rogue.json";
pub(crate) const LIE: &str = "lie";
const OFFER_PERIOD: Duration = Duration::from_millis(200);

/// Replaces a packet's samples with noise, and leaves the rest of it valid.
fn garble(datagram: Bytes, random: &mut fastrand::Rng) -> Option<Bytes> {
    let (lease, packet) = split_route(datagram)?;
    let mut packet = Packet::decode(packet).ok()?;
    if let Some(state) = &mut packet.state {
        state.count = state.count.max(1);
        state.samples = (0..state.samples.len().max(64)).map(|_| random.u8(..)).collect();
    }
    Some(route(lease, &packet.encode_to_vec()))
}

pub async fn run(folder: &Path) -> Result<()> {
    let credentials: Credentials = serde_json::from_slice(&std::fs::read(folder.join(CREDENTIALS))?)?;
    let dialler = Dialler::new(&credentials)?;
    let ControlStream { connection, mut writer, mut reader } =
        dialler.join(TransportKind::Quic, &credentials.token).await?.0;

    let (uplink, mut outbox) = tokio::sync::mpsc::channel(1_024);
    let peer =
        Peer::<SimulationServer<PhysicsSimulation>, SimulationServer<Crowd>>::start(1.0, None, uplink)?;
    let mut offers = tokio::time::interval(OFFER_PERIOD);
    let mut random = fastrand::Rng::with_seed(1);
    loop {
        let reply = tokio::select! {
            _ = offers.tick() => Some(Body::Offer(peer.offer())),
            message = reader.next() => match message?.body {
                Some(to_game::Body::Host(host)) => {
                    let lease = host.id;
                    let reason = peer.host(host).err().map(|error| error.to_string()).unwrap_or_default();
                    Some(Body::Hosted(Refusal { lease, reason, retry_after_ms: 0 }))
                }
                Some(to_game::Body::Rejection(rejection)) => return Err(anyhow!(rejection.reason)),
                _ => None,
            },
            datagram = connection.receive_datagram() => {
                if let Some((lease, packet)) = split_route(datagram.context("the gateway has gone")?) {
                    peer.deliver(lease, packet);
                }
                None
            }
            Some(mut datagram) = outbox.recv() => {
                if folder.join(LIE).exists() {
                    datagram = garble(datagram, &mut random).context("its own packet is malformed")?;
                }
                connection.send_datagram(datagram);
                None
            }
        };
        if reply.is_some() {
            writer.send(ToGateway { body: reply }).await?;
        }
    }
}
