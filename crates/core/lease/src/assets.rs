//! Gets assets across a channel before the checkpoint or commands that name them.
//!
//! The sender offers each by hash, and sends its chunks only if the receiver needs them. The receiver
//! holds what was offered until the next checkpoint or commands, so its store may evict at any time.

use std::collections::{HashMap, HashSet, VecDeque};

use bytes::{Bytes, BytesMut};
use fogline_protocol::{
    AssetHash, Malformed,
    lease::{Offer, note::Body},
    limits::{MAX_ASSET_BYTES, MAX_GROUP_ASSET_BYTES},
};
use fogline_replication::Channel;
use fogline_simulation::{Asset, Assets};

const CHUNK_BYTES: usize = 256 << 10;
/// Chunks are queued only while the channel has less than this to send.
const BACKLOG_BYTES: usize = 2 << 20;
const MAX_OFFERS: usize = fogline_protocol::limits::MAX_OBJECTS;

/// What a store knows of an asset.
#[derive(Debug, Clone)]
pub enum Lookup<A> {
    Missing,
    Decoding,
    Ready(A),
    Broken(Malformed),
}

/// A worker's cache of assets, and its account of one lease's memory.
pub trait AssetStore<A> {
    fn get(&self, hash: AssetHash) -> Lookup<A>;
    /// Starts to check and decode `bytes`, which are said to have this hash.
    fn put(&self, hash: AssetHash, bytes: Bytes);
    /// Asks for leave to hold this many bytes in all, apart from assets. Call it before work that takes much memory.
    fn hold(&self, _bytes: usize) -> Result<(), Malformed> {
        Ok(())
    }
    /// Keeps the checkpoint that the lease has begun with, for a little longer than the lease, if there is room.
    fn keep_checkpoint(&self, _: Bytes) {}
    fn find_checkpoint(&self, _: AssetHash) -> Option<Bytes> {
        None
    }
}

#[derive(Debug)]
enum Queued<A> {
    Asset(A),
    Message(Body),
    /// A checkpoint that does not wait for its assets.
    Early(Body),
}

/// The sender's end of an upload. It holds each message back until the receiver has the assets that it names.
#[derive(Debug)]
pub struct Uploader<A> {
    queue: VecDeque<Queued<A>>,
    /// The assets that have been offered, and that the receiver has not yet said it has.
    offered: HashMap<AssetHash, A>,
    chunks: VecDeque<Bytes>,
    /// The assets queued since the last checkpoint or commands. The receiver will still hold them.
    held: HashSet<AssetHash>,
    backlog: usize,
    /// How many more requests the receiver may make. Each offer allows two, since a store may evict at any time.
    needs_left: usize,
    /// Whether an early checkpoint has gone, and not all its assets have arrived. The receiver would take any other asset
    /// for one of those, so others wait.
    is_ahead: bool,
}

impl<A> Default for Uploader<A> {
    fn default() -> Self {
        Self {
            queue: VecDeque::new(),
            offered: HashMap::new(),
            chunks: VecDeque::new(),
            held: HashSet::new(),
            backlog: 0,
            needs_left: 0,
            is_ahead: false,
        }
    }
}

impl<A: Asset> Uploader<A> {
    pub fn offer(&mut self, assets: impl IntoIterator<Item = A>) {
        let new = assets.into_iter().filter(|asset| self.held.insert(asset.hash()));
        self.queue.extend(new.map(Queued::Asset));
    }

    /// Queues a checkpoint or commands, to go once the receiver has everything offered so far.
    pub fn send(&mut self, message: Body) {
        self.held.clear();
        self.backlog += message.encoded_len();
        self.queue.push_back(Queued::Message(message));
    }

    /// Queues a checkpoint to go at once, which saves two round trips. It waits at the receiver for its assets.
    pub fn send_early(&mut self, checkpoint: Body) {
        self.held.clear();
        self.backlog += checkpoint.encoded_len();
        self.queue.push_back(Queued::Early(checkpoint));
    }

    /// The size in bytes of the messages that are waiting for their assets to arrive.
    pub fn backlog(&self) -> usize {
        self.backlog
    }

    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.offered.is_empty()
    }

    /// Acts on the receiver's answer to an offer. Any other message is given back.
    pub fn on_message(&mut self, message: Body) -> Result<Option<Body>, Malformed> {
        match message {
            Body::Need(hash) => self.on_need(&hash).map(|()| None),
            Body::Have(hash) => self.on_have(&hash).map(|()| None),
            other => Ok(Some(other)),
        }
    }

    fn on_need(&mut self, hash: &[u8]) -> Result<(), Malformed> {
        let spent = || Malformed::new("assets were needed more often than they were offered");
        self.needs_left = self.needs_left.checked_sub(1).ok_or_else(spent)?;
        let asset =
            self.offered.get(&AssetHash::try_from(hash)?).filter(|_| self.chunks.len() < self.offered.len());
        self.chunks
            .push_back(asset.ok_or(Malformed::new("an asset was needed but not offered"))?.bytes().clone());
        Ok(())
    }

    fn on_have(&mut self, hash: &[u8]) -> Result<(), Malformed> {
        self.offered.remove(&AssetHash::try_from(hash)?);
        Ok(())
    }

    fn take_ready(&mut self) -> Option<Queued<A>> {
        self.is_ahead &= !self.offered.is_empty();
        self.queue.pop_front_if(|next| match next {
            Queued::Asset(_) => !self.is_ahead,
            Queued::Message(_) => self.is_ahead || self.offered.is_empty(),
            Queued::Early(_) => true,
        })
    }

    pub fn pump(&mut self, channel: &mut Channel) {
        while let Some(next) = self.take_ready() {
            self.is_ahead |= matches!(next, Queued::Early(_));
            match next {
                Queued::Message(message) | Queued::Early(message) => {
                    self.backlog -= message.encoded_len();
                    channel.send(message);
                }
                Queued::Asset(asset) => {
                    channel.send(Body::Offer(Offer {
                        hash: asset.hash().into(),
                        size: asset.bytes().len() as u64,
                    }));
                    self.offered.insert(asset.hash(), asset);
                    self.needs_left += 2;
                }
            }
        }
        while let Some(rest) = self.chunks.front_mut().filter(|_| channel.backlog() < BACKLOG_BYTES) {
            channel.send(Body::Part(rest.split_to(rest.len().min(CHUNK_BYTES))));
            self.chunks.pop_front_if(|rest| rest.is_empty());
        }
    }
}

/// The receiver's end of an upload. It asks for the offered assets that its store lacks.
#[derive(Debug)]
pub struct Downloader<A> {
    needed: VecDeque<(Offered, BytesMut)>,
    decoding: Vec<Offered>,
    held: Assets<A>,
    /// The number and total size of the offers since the last checkpoint or commands.
    offer_count: usize,
    offered_bytes: usize,
}

#[derive(Debug, Clone, Copy)]
struct Offered {
    hash: AssetHash,
    size: usize,
}

impl<A> Default for Downloader<A> {
    fn default() -> Self {
        Self {
            needed: VecDeque::new(),
            decoding: Vec::new(),
            held: Assets::new(),
            offer_count: 0,
            offered_bytes: 0,
        }
    }
}

impl<A: Asset> Downloader<A> {
    pub fn is_busy(&self) -> bool {
        !(self.needed.is_empty() && self.decoding.is_empty())
    }

    pub fn is_decoding(&self) -> bool {
        !self.decoding.is_empty()
    }

    /// The memory of the assets that wait to be taken.
    pub fn held_bytes(&self) -> usize {
        self.held.values().map(A::weight_bytes).sum()
    }

    /// The size of the assets that have been asked for. It counts before any of them has come.
    pub fn incoming_bytes(&self) -> usize {
        self.needed.iter().map(|(offered, _)| offered.size).sum()
    }

    /// Acts on an offer or a chunk of an asset. Any other message is given back.
    pub fn on_message(
        &mut self,
        message: Body,
        store: &dyn AssetStore<A>,
    ) -> Result<Option<Body>, Malformed> {
        match message {
            Body::Offer(offer) => self.on_offer(&offer).map(|()| None),
            Body::Part(chunk) => self.on_chunk(&chunk, store).map(|()| None),
            other => Ok(Some(other)),
        }
    }

    fn on_offer(&mut self, offer: &Offer) -> Result<(), Malformed> {
        let size = usize::try_from(offer.size).ok().filter(|size| (1..=MAX_ASSET_BYTES).contains(size));
        let size = size.ok_or_else(|| {
            Malformed(format!("an asset has {} bytes, and must have 1 to {MAX_ASSET_BYTES}", offer.size))
        })?;
        self.offer_count += 1;
        self.offered_bytes += size;
        if self.offer_count > MAX_OFFERS || self.offered_bytes > MAX_GROUP_ASSET_BYTES {
            return Err(Malformed(format!("a group's assets are limited to {MAX_GROUP_ASSET_BYTES} bytes")));
        }
        self.decoding.push(Offered { hash: offer.hash[..].try_into()?, size });
        Ok(())
    }

    fn on_chunk(&mut self, chunk: &[u8], store: &dyn AssetStore<A>) -> Result<(), Malformed> {
        let next =
            self.needed.front_mut().filter(|(offered, bytes)| bytes.len() + chunk.len() <= offered.size);
        let (offered, bytes) = next.ok_or(Malformed::new("a chunk belongs to no asset"))?;
        bytes.reserve(offered.size - bytes.len());
        bytes.extend_from_slice(chunk);
        if let Some((offered, bytes)) =
            self.needed.pop_front_if(|(offered, bytes)| bytes.len() == offered.size)
        {
            store.put(offered.hash, bytes.freeze());
            self.decoding.push(offered);
        }
        Ok(())
    }

    /// Answers each offer that the store has an answer for.
    pub fn pump(&mut self, channel: &mut Channel, store: &dyn AssetStore<A>) -> Result<(), Malformed> {
        for offered in std::mem::take(&mut self.decoding) {
            match store.get(offered.hash) {
                Lookup::Broken(error) => return Err(error),
                Lookup::Decoding => self.decoding.push(offered),
                Lookup::Missing => {
                    channel.send(Body::Need(offered.hash.into()));
                    self.needed.push_back((offered, BytesMut::new()));
                }
                Lookup::Ready(asset) => {
                    channel.send(Body::Have(offered.hash.into()));
                    self.held.insert(offered.hash, asset);
                }
            }
        }
        Ok(())
    }

    /// The assets for the checkpoint or commands that have just arrived.
    pub fn take(&mut self) -> Result<Assets<A>, Malformed> {
        if self.is_busy() {
            return Err(Malformed::new("a message came before the assets that were offered for it"));
        }
        self.offer_count = 0;
        self.offered_bytes = 0;
        Ok(std::mem::take(&mut self.held))
    }
}
