//! A player with the SDK's own core, on a QUIC connection of its own, but with no thread or socket of its own.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use fogline_protocol::{
    LeaseId,
    control::{ToGateway, to_gateway::Body},
    lease::{
        Ticket,
        ticket::{Purpose, Seat},
    },
    route, split_route,
};
use fogline_sample::game::MOVING_SPEED;
use fogline_testkit::{
    client::hello,
    world::{MemoryLevelStore, RandomWalker},
};
use fogline_world::{Event, Player, Status};
use parking_lot::Mutex;
use prost::Message;
use quinn_proto::{Connection, Dir};
use wtransport::proto::session::SessionRequest;

use super::FRAME;

const LEASE: LeaseId = LeaseId(1);
/// A bot's first request is its WebTransport session. These prefixes mark that session's datagrams and its stream.
const DATAGRAM_PREFIX: [u8; 1] = [0];
const STREAM_PREFIX: [u8; 3] = [0x40, 0x41, 0];

/// What all the bots have seen since the tally was last reset.
#[derive(Debug, Default)]
pub(super) struct Tally {
    /// The time from the frame in which a bot turned to the frame in which the world's state confirmed that turn.
    pub(super) responses_ms: Vec<f64>,
    /// How many other moving objects a bot had in sight, at each of its turns.
    pub(super) in_sight: Vec<f64>,
    pub(super) rtts_ms: Vec<f64>,
    pub(super) bytes_received: u64,
    pub(super) corrections: u64,
    pub(super) stalls: u64,
}

pub(super) struct BotSpec {
    pub(super) token: String,
    pub(super) world: String,
    pub(super) walker: RandomWalker,
}

pub(super) struct Bot {
    pub(super) quic: Connection,
    bot_spec: BotSpec,
    player: Player,
    levels: MemoryLevelStore,
    last_frame: Instant,
    next_frame: Instant,
    /// The input of each turn that is not yet confirmed, and when it was made.
    turns: Vec<(u64, Instant)>,
    /// The player's status when it was last added to the tally.
    counted: Status,
}

impl Bot {
    pub(super) fn new(quic: Connection, bot_spec: BotSpec) -> Self {
        let player = Player::default();
        let now = Instant::now();
        let next_frame = now + FRAME.mul_f32(fastrand::f32());
        Self {
            quic,
            bot_spec,
            counted: player.status(),
            player,
            levels: MemoryLevelStore::default(),
            last_frame: now,
            next_frame,
            turns: Vec::new(),
        }
    }

    pub(super) fn wake(&mut self) -> Instant {
        self.quic.poll_timeout().map_or(self.next_frame, |timeout| timeout.min(self.next_frame))
    }

    fn greet(&mut self) -> Result<()> {
        let mut request = Vec::new();
        let mut control = STREAM_PREFIX.to_vec();
        let url = format!("https://{}{}", self.quic.remote_address(), fogline_transport::PATH);
        SessionRequest::new(url)?.headers().generate_frame().write(&mut request)?;
        let purpose = Some(Purpose::Seat(Seat { world: self.bot_spec.world.clone(), visit: 1 }));
        let ticket = Ticket { lease: LEASE.0, purpose, ..Ticket::default() };
        for body in [Body::Hello(hello(&self.bot_spec.token)), Body::Attach(ticket)] {
            let message = ToGateway { body: Some(body) }.encode_to_vec();
            control.extend((message.len() as u32).to_be_bytes().into_iter().chain(message));
        }
        for bytes in [request, control] {
            let stream = self.quic.streams().open(Dir::Bi).context("the gateway allows no stream")?;
            ensure!(self.quic.send_stream(stream).write(&bytes)? == bytes.len(), "a greeting did not fit");
        }
        Ok(())
    }

    /// Handles what the connection has received, and plays a frame if one is due.
    pub(super) fn act(&mut self, now: Instant, tally: &Mutex<Tally>) -> Result<()> {
        self.quic.handle_timeout(now);
        while let Some(event) = self.quic.poll() {
            match event {
                quinn_proto::Event::Connected => self.greet()?,
                quinn_proto::Event::ConnectionLost { reason } => {
                    bail!("a bot has lost its connection: {reason}")
                }
                _ => {}
            }
        }
        while let Some(datagram) = self.quic.datagrams().recv() {
            let (_, packet) =
                split_route(datagram.slice(DATAGRAM_PREFIX.len()..)).context("a bot has had a probe")?;
            self.player.receive(now, packet, &self.levels)?;
        }
        if now >= self.next_frame { self.frame(now, tally) } else { Ok(()) }
    }

    fn frame(&mut self, now: Instant, tally: &Mutex<Tally>) -> Result<()> {
        let elapsed = now - self.last_frame;
        let status = self.player.status();
        let player = &mut self.player;
        self.last_frame = now;
        while self.next_frame <= now {
            self.next_frame += FRAME;
        }
        for (_, at) in self.turns.extract_if(.., |(input, _)| *input <= status.confirmed_input) {
            tally.lock().responses_ms.push(now.duration_since(at).as_secs_f64() * 1e3);
        }
        if let Some(input) = self.bot_spec.walker.steer(player, elapsed.as_secs_f32()) {
            self.turns.push((input, now));
            let others = player.motions().filter(|(id, _)| Some(*id) != player.avatar());
            let moving = others.filter(|(_, motion)| motion.linear_velocity.length() > MOVING_SPEED).count();
            let before = std::mem::replace(&mut self.counted, status);
            let mut tally = tally.lock();
            tally.in_sight.push(moving as f64);
            tally.rtts_ms.push(self.quic.rtt().as_secs_f64() * 1e3);
            tally.bytes_received += status.bytes_received - before.bytes_received;
            tally.corrections += status.corrections - before.corrections;
        }
        let send = |packet: Bytes| {
            _ = self
                .quic
                .datagrams()
                .send([&DATAGRAM_PREFIX[..], &route(LEASE, &packet)].concat().into(), true);
        };
        player.frame(now, elapsed, &self.levels, send)?;
        while let Some(event) = player.next_event() {
            tally.lock().stalls += u64::from(event == Event::Stalled);
        }
        Ok(())
    }
}
