//! A frame streamer and its thin client on an emulated link, in virtual time.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::{AssetStore, Lookup};
use fogline_protocol::{
    Epoch, Malformed,
    lease::note::Body,
    render::{StreamStatus, Wish, note::Body as RenderMessage},
};
use fogline_render::{FrameStreamer, LevelMeshes, PACKET_OVERHEAD_BYTES, SceneObject, ThinClient};
use fogline_replication::{Conditions, Emulator};

pub const FRAME: Duration = Duration::from_nanos(16_666_667);
pub const EPOCH: Epoch = Epoch(2);

/// An asset store that has nothing, so that the streamer cuts each level into meshes itself.
#[derive(Debug)]
pub struct NoStore;

impl AssetStore<LevelMeshes> for NoStore {
    fn get(&self, _: fogline_protocol::AssetHash) -> Lookup<LevelMeshes> {
        Lookup::Missing
    }

    fn put(&self, _: fogline_protocol::AssetHash, _: Bytes) {}
}

#[derive(Debug)]
pub struct Rig {
    pub began: Instant,
    pub now: Instant,
    pub streamer: FrameStreamer,
    pub client: ThinClient,
    /// The link to the streamer, and the link from it.
    pub links: [Emulator; 2],
    /// The bytes sent on each link, with their packets' overhead.
    pub bytes: [u64; 2],
    /// The packets that reached the client in the last frame.
    pub arrived: Vec<Bytes>,
}

impl Rig {
    pub fn new(conditions: Conditions, seed: u64, wish: Wish, earlier: Option<&ThinClient>) -> Self {
        let now = Instant::now();
        let links = [0, 1].map(|way| Emulator::new(conditions, 2 * seed + way));
        let streamer = FrameStreamer::new(EPOCH, now);
        let client = ThinClient::new(EPOCH, now, wish, earlier);
        Self { began: now, now, streamer, client, links, bytes: [0; 2], arrived: Vec::new() }
    }

    /// The time on the streamer's clock.
    pub fn now_ms(&self) -> u64 {
        (self.now - self.began).as_millis() as u64
    }

    pub fn frame(&mut self, objects: &[SceneObject<'_>]) -> Result<(), Malformed> {
        self.now += FRAME;
        let Self { now, streamer, client, links: [up, down], bytes: [up_bytes, down_bytes], arrived, .. } =
            self;
        let now = *now;
        let carry = |link: &mut Emulator, total: &mut u64, packet: Bytes| {
            let bytes = packet.len() as u64 + PACKET_OVERHEAD_BYTES;
            *total += bytes;
            link.send_sized(now, bytes as usize, packet);
        };
        while let Some((at, packet)) = up.receive(now) {
            streamer.receive(at, packet);
        }
        if let Some(Body::Render(bytes)) = streamer.next_message(now, &NoStore)?
            && let Some(RenderMessage::Wish(wish)) = fogline_render::decode_message(bytes)?
        {
            streamer.configure(&wish);
        }
        streamer.frame(now, objects, StreamStatus { is_live: true, ..StreamStatus::default() }, |packet| {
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
