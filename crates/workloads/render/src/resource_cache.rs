//! Tracks the meshes and styles that a client has been sent. Each is sent once, reliably, and no instruction names one
//! that has yet to arrive.

use fogline_protocol::render::{self as wire, Ids, note::Body as RenderMessage};
use fogline_replication::Channel;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Draw, draw_list::Key, is_translucent};

/// The most that a client may have to hold. Past half of either limit, what has not been drawn lately is evicted.
const MAX_MESH_BYTES: usize = 64 << 20;
const MAX_STYLES: usize = 65_536;
const UNUSED_MS: u64 = 5_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct StyleKey {
    mesh: u64,
    scale: [u32; 3],
    rgba: u32,
    /// Set for a translucent draw, which is sorted by itself and so needs a batch of its own.
    only_for: Option<Key>,
}

impl StyleKey {
    fn of(draw: &Draw<'_>, lod: usize) -> Self {
        let mesh = draw.submesh.lods[lod].mesh.hash();
        let scale = draw.scale().to_array().map(f32::to_bits);
        Self { mesh, scale, rgba: draw.rgba, only_for: is_translucent(draw.rgba).then(|| draw.key()) }
    }
}

/// A style that has been sent: one mesh at one scale and colour.
#[derive(Debug)]
struct Style {
    batch: u32,
    /// The client has the style once it has read this many messages.
    messages: u64,
    used_ms: u64,
}

#[derive(Debug, Default)]
pub(crate) struct ResourceCache {
    /// The id and the size in bytes of each mesh that has been sent, by hash.
    meshes: FxHashMap<u64, (u32, usize)>,
    mesh_bytes: usize,
    /// The hashes of the meshes that the client has kept from an earlier lease.
    pub(crate) retained: FxHashSet<u64>,
    style_ids: FxHashMap<StyleKey, u32>,
    styles: FxHashMap<u32, Style>,
    last_id: u32,
    messages_sent: u64,
    pub(crate) messages_read: u64,
    swept_ms: u64,
}

impl ResourceCache {
    pub(crate) fn send_message(&mut self, channel: &mut Channel, message: RenderMessage) {
        self.messages_sent += 1;
        channel.send(crate::encode_message(message));
    }

    /// The style of a draw at some level of detail, if the client has it.
    pub(crate) fn ready(&self, draw: &Draw<'_>, lod: usize) -> Option<u32> {
        self.style_ids
            .get(&StyleKey::of(draw, lod))
            .copied()
            .filter(|id| self.styles[id].messages <= self.messages_read)
    }

    pub(crate) fn is_sent(&self, draw: &Draw<'_>, lod: usize) -> bool {
        self.style_ids.contains_key(&StyleKey::of(draw, lod))
    }

    /// Records that a style is on screen, and returns its batch.
    pub(crate) fn mark_used(&mut self, style: u32, now_ms: u64) -> Option<u32> {
        self.styles.get_mut(&style).map(|style| {
            style.used_ms = now_ms;
            style.batch
        })
    }

    /// Whether the client has or has been sent the draw's mesh, so that a new style costs the link almost nothing.
    pub(crate) fn has_mesh(&self, draw: &Draw<'_>) -> bool {
        self.meshes.contains_key(&draw.mesh().hash()) || self.retained.contains(&draw.mesh().hash())
    }

    pub(crate) fn is_full(&self) -> bool {
        self.mesh_bytes >= MAX_MESH_BYTES || self.styles.len() >= MAX_STYLES
    }

    pub(crate) fn send(&mut self, channel: &mut Channel, draw: &Draw<'_>, lod: usize, now_ms: u64) {
        let style_key = StyleKey::of(draw, lod);
        let mesh = &draw.submesh.lods[lod].mesh;
        if !self.meshes.contains_key(&style_key.mesh) {
            self.last_id += 1;
            let whole =
                if self.retained.remove(&style_key.mesh) { Default::default() } else { mesh.0.clone() };
            self.send_message(
                channel,
                RenderMessage::Mesh(wire::Mesh { id: self.last_id, hash: style_key.mesh, ..whole }),
            );
            self.meshes.insert(style_key.mesh, (self.last_id, mesh.bytes()));
            self.mesh_bytes += mesh.bytes();
        }
        self.last_id += 1;
        let id = self.last_id;
        let (mesh, _) = self.meshes[&style_key.mesh];
        let batch = if style_key.only_for.is_some() { id } else { mesh };
        let scale = draw.scale().to_array().into();
        self.send_message(
            channel,
            RenderMessage::Style(wire::Style { id, mesh, batch, scale, rgba: draw.rgba }),
        );
        self.style_ids.insert(style_key, id);
        self.styles.insert(id, Style { batch, messages: self.messages_sent, used_ms: now_ms });
    }

    pub(crate) fn sweep(&mut self, channel: &mut Channel, now_ms: u64) {
        let has_capacity = 2 * self.mesh_bytes < MAX_MESH_BYTES && 2 * self.styles.len() < MAX_STYLES;
        if has_capacity || now_ms < self.swept_ms + UNUSED_MS / 5 {
            return;
        }
        self.swept_ms = now_ms;
        let unused = self.styles.extract_if(|_, style| {
            now_ms > style.used_ms + UNUSED_MS && style.messages <= self.messages_read
        });
        let mut ids: Vec<u32> = unused.map(|(id, _)| id).collect();
        self.style_ids.retain(|_, id| self.styles.contains_key(id));
        let used: FxHashSet<_> = self.style_ids.keys().map(|style_key| style_key.mesh).collect();
        for (_, (id, bytes)) in self.meshes.extract_if(|hash, _| !used.contains(hash)) {
            self.mesh_bytes -= bytes;
            ids.push(id);
        }
        if !ids.is_empty() {
            self.send_message(channel, RenderMessage::Forget(Ids { ids }));
        }
    }
}
