//! A studio and its client on an emulated link, in virtual time. For tests and experiments.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::{AssetStore, Lookup};
use fogline_protocol::{
    Epoch, Malformed,
    lease::note::Body,
    render::{Standing, Wish, note::Body as Word},
};
use fogline_render::{Client, PACKET_OVERHEAD_BYTES, Scenery, Studio, Thing};
use fogline_replication::{Conditions, Emulator};

pub const FRAME: Duration = Duration::from_nanos(16_666_667);
pub const EPOCH: Epoch = Epoch(2);

/// A store that has nothing, so that a wardrobe cuts up each level itself.
#[derive(Debug)]
pub struct NoStore;

impl AssetStore<Scenery> for NoStore {
    fn get(&self, _: fogline_protocol::AssetHash) -> Lookup<Scenery> {
        Lookup::Missing
    }

    fn put(&self, _: fogline_protocol::AssetHash, _: Bytes) {}
}

#[derive(Debug)]
pub struct Rig {
    pub began: Instant,
    pub now: Instant,
    pub studio: Studio,
    pub client: Client,
    /// To the studio, and from it.
    pub links: [Emulator; 2],
    /// Sent each way, with their overhead.
    pub bytes: [u64; 2],
    /// What came to the client in the last frame.
    pub arrived: Vec<Bytes>,
}

impl Rig {
    pub fn new(conditions: Conditions, seed: u64, wish: Wish, earlier: Option<&Client>) -> Self {
        let (now, links) = (Instant::now(), [0, 1].map(|way| Emulator::new(conditions, 2 * seed + way)));
        let (studio, client) = (Studio::new(EPOCH, now), Client::new(EPOCH, now, wish, earlier));
        Self { began: now, now, studio, client, links, bytes: [0; 2], arrived: Vec::new() }
    }

    /// The proxy's clock.
    pub fn now_ms(&self) -> u64 {
        (self.now - self.began).as_millis() as u64
    }

    pub fn frame(&mut self, things: &[Thing<'_>]) -> Result<(), Malformed> {
        self.now += FRAME;
        let Self { now, studio, client, links: [up, down], bytes: [up_bytes, down_bytes], arrived, .. } =
            self;
        let now = *now;
        let carry = |link: &mut Emulator, total: &mut u64, packet: Bytes| {
            let bytes = packet.len() as u64 + PACKET_OVERHEAD_BYTES;
            *total += bytes;
            link.carry(now, bytes as usize, packet);
        };
        while let Some((at, packet)) = up.receive(now) {
            studio.receive(at, packet);
        }
        if let Some(Body::Render(bytes)) = studio.channel.next_note()?
            && let Some(Word::Wish(wish)) = fogline_render::word(bytes)?
        {
            studio.grant(&wish);
        }
        studio.frame(now, things, Standing { is_live: true, ..Standing::default() }, |packet| {
            carry(down, down_bytes, packet)
        });
        arrived.clear();
        while let Some((at, packet)) = down.receive(now) {
            arrived.push(packet.clone());
            client.receive(at, packet)?;
        }
        client.frame(now, |packet| carry(up, up_bytes, packet));
        Ok(())
    }
}
