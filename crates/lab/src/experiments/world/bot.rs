//! A player with the SDK's own core, on a QUIC connection of its own, but with no threads of its own.

use std::{sync::Arc, time::Instant};

use anyhow::{Context, Result, bail};
use fogline_platform::CancellationToken;
use fogline_protocol::{
    LeaseId,
    control::to_gateway::Body,
    lease::{
        Ticket,
        ticket::{Purpose, Seat},
    },
    route, unroute,
};
use fogline_quic::Connection;
use fogline_world::{
    Event, Player,
    rig::{Shelf, Stroller},
};
use parking_lot::Mutex;
use tokio::time::MissedTickBehavior;
use tokio_util::task::AbortOnDropHandle;

use super::FRAME;
use crate::{
    client::{Dialler, Over},
    game::MOVING_SPEED,
};

const LEASE: LeaseId = LeaseId(1);

/// What all the bots have seen, since it was last taken.
#[derive(Debug, Default)]
pub(super) struct Tally {
    /// From the frame in which a bot turned to the one in which it had the world's state with that turn in it.
    pub(super) responses_ms: Vec<f64>,
    /// The others that a bot had in sight and moving, at each of its turns.
    pub(super) in_sight: Vec<f64>,
    pub(super) rtts_ms: Vec<f64>,
    pub(super) bytes_received: u64,
    pub(super) corrections: u64,
    pub(super) stalls: u64,
}

pub(super) struct Bot {
    pub(super) dialler: Arc<Dialler>,
    pub(super) token: String,
    pub(super) world: String,
    pub(super) stroller: Stroller,
    pub(super) tally: Arc<Mutex<Tally>>,
    pub(super) stop: CancellationToken,
}

impl Bot {
    pub(super) async fn play(mut self) -> Result<()> {
        let mut client = self.dialler.join(Over::Quic, &self.token).await?;
        let purpose = Some(Purpose::Seat(Seat { world: self.world.clone(), visit: 1 }));
        client.say(Body::Attach(Ticket { lease: LEASE.0, purpose, ..Ticket::default() })).await?;
        let (connection, mut player, levels) =
            (client.0.connection.clone(), Player::default(), Shelf::default());
        // The WebTransport library would look at each of its streams for every datagram, and the bots share two cores with the site.
        let Connection::Quic(session) = &connection else { bail!("a bot is not on QUIC") };
        let quic = session.quic_connection();
        let told = AbortOnDropHandle::new(tokio::spawn(async move { client.next().await }));
        let mut frames = tokio::time::interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (mut last, mut turns, mut counted) = (Instant::now(), Vec::new(), player.status());
        while !self.stop.is_cancelled() {
            tokio::select! {
                datagram = quic.read_datagram() => {
                    // Its first byte names the WebTransport session.
                    let (_, packet) = unroute(datagram?.slice(1..)).context("a bot has had a probe")?;
                    player.receive(Instant::now(), packet, &levels)?;
                    continue;
                }
                _ = frames.tick() => {}
            }
            if told.is_finished() {
                bail!("a bot was told {:?}", told.await);
            }
            let (now, status) = (Instant::now(), player.status());
            let elapsed = now - std::mem::replace(&mut last, now);
            for (_, at) in turns.extract_if(.., |(input, _)| *input <= status.confirmed_input) {
                self.tally.lock().responses_ms.push(now.duration_since(at).as_secs_f64() * 1e3);
            }
            if let Some(input) = self.stroller.steer(&mut player, elapsed.as_secs_f32()) {
                turns.push((input, now));
                let others = player.motions().filter(|(id, _)| Some(*id) != player.avatar());
                let (moving, mut tally) = (
                    others.filter(|(_, it)| it.linear_velocity.length() > MOVING_SPEED).count(),
                    self.tally.lock(),
                );
                tally.in_sight.push(moving as f64);
                tally.rtts_ms.push(connection.stats().rtt.as_secs_f64() * 1e3);
                tally.bytes_received += status.bytes_received - counted.bytes_received;
                tally.corrections += status.corrections - std::mem::replace(&mut counted, status).corrections;
            }
            player.frame(now, elapsed, &levels, |packet| connection.send_datagram(route(LEASE, &packet)))?;
            std::iter::from_fn(|| player.next_event())
                .filter(|event| *event == Event::Stalled)
                .for_each(|_| self.tally.lock().stalls += 1);
        }
        Ok(())
    }
}
