//! Sends a watcher what each object looks like, if it asks. It needs that to draw the objects, or to cast rays at them.

use std::collections::VecDeque;

use bytes::Bytes;
use fogline_lease::{AssetStore, Downloader, Uploader};
use fogline_protocol::{
    Malformed, ObjectId,
    lease::{Commands, note::Body},
    limits::MAX_INDICES,
};
use fogline_replication::Channel;
use fogline_simulation::{Appearance, Asset, Description};

/// Roughly the most bytes of spawns in one message. No batch is added while the channel has this much to send.
const BATCH_BYTES: usize = 64 << 10;

/// The authority's end. Each body goes as the command that would spawn it.
#[derive(Debug)]
pub(crate) struct SpawnSender<A> {
    pub(crate) unsent: VecDeque<ObjectId>,
    uploader: Uploader<A>,
    /// Whether every object that existed when the watcher asked has been queued for it.
    has_caught_up: bool,
}

impl<A: Asset> SpawnSender<A> {
    pub(crate) fn new(objects: impl Iterator<Item = ObjectId>) -> Self {
        Self { unsent: objects.collect(), uploader: Uploader::default(), has_caught_up: false }
    }

    pub(crate) fn on_message(&mut self, message: Body) -> Result<(), Malformed> {
        if self.unsent.len() > MAX_INDICES {
            return Err(Malformed::new("a watcher is not keeping up"));
        }
        match self.uploader.on_message(message)? {
            None => Ok(()),
            Some(_) => Err(Malformed::new("a watcher sent a message out of turn")),
        }
    }

    pub(crate) fn pump(
        &mut self,
        channel: &mut Channel,
        appearance: impl Fn(ObjectId) -> Option<Appearance<A>>,
    ) {
        if self.uploader.is_idle() && channel.backlog() < BATCH_BYTES {
            let mut commands = Vec::<Bytes>::new();
            let mut bytes = 0;
            while let Some(id) = self.unsent.pop_front_if(|_| bytes < BATCH_BYTES) {
                let Some(Appearance { spawn, assets }) = appearance(id) else { continue };
                self.uploader.offer(assets);
                bytes += spawn.len();
                commands.push(spawn);
            }
            if !commands.is_empty() {
                self.uploader.send(Body::Commands(Commands { commands, ..Commands::default() }));
            }
            if self.unsent.is_empty() && !std::mem::replace(&mut self.has_caught_up, true) {
                self.uploader.send(Body::Describe(Default::default()));
            }
        }
        // The queue must not grow without bound for a watcher that never answers an offer.
        self.unsent.truncate(MAX_INDICES + 1);
        self.uploader.pump(channel);
    }
}

/// The watcher's end.
#[derive(Debug)]
pub(crate) struct SpawnReceiver<D: Description> {
    pub(crate) messages: VecDeque<Body>,
    downloader: Downloader<D::Asset>,
    pub(crate) has_caught_up: bool,
}

impl<D: Description> SpawnReceiver<D> {
    pub(crate) fn new() -> Self {
        Self { messages: VecDeque::new(), downloader: Downloader::default(), has_caught_up: false }
    }

    pub(crate) fn read(
        &mut self,
        channel: &mut Channel,
        store: &dyn AssetStore<D::Asset>,
        mut on_spawn: impl FnMut(D::Command) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        while let Some(message) = self.messages.pop_front() {
            let Some(message) = self.downloader.on_message(message, store)? else { continue };
            match message {
                Body::Describe(_) => self.has_caught_up = true,
                Body::Commands(Commands { commands, .. }) => {
                    let levels = self.downloader.take()?;
                    for command in commands {
                        on_spawn(D::decode_command(command, &levels)?)?;
                    }
                }
                _ => return Err(Malformed::new("a watcher was sent a message that is not for watchers")),
            }
        }
        self.downloader.pump(channel, store)
    }
}
