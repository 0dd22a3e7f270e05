//! The meshes and styles that a client has been sent, reliably and once. No instruction names one that has yet to arrive.

use fogline_protocol::render::{self as wire, Ids, note::Body as Word};
use fogline_replication::Channel;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Draw, is_see_through, picture::Key};

/// What a client may have to hold. Past half of either, what has not been drawn of late is forgotten.
const MAX_MESH_BYTES: usize = 64 << 20;
const MAX_STYLES: usize = 65_536;
const UNUSED_MS: u64 = 5_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Design {
    mesh: u64,
    scale: [u32; 3],
    rgba: u32,
    /// What is see-through is sorted by itself, so it has a batch of its own.
    only_for: Option<Key>,
}

impl Design {
    fn of(draw: &Draw<'_>, lod: usize) -> Self {
        let (mesh, scale) = (draw.part.lods[lod].mesh.hash(), draw.scale().to_array().map(f32::to_bits));
        Self { mesh, scale, rgba: draw.rgba, only_for: is_see_through(draw.rgba).then(|| draw.key()) }
    }
}

#[derive(Debug)]
struct Style {
    batch: u32,
    /// The client has it once it has read this many notes.
    notes: u64,
    used_ms: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Stock {
    /// By hash, with the id and the bytes of each.
    meshes: FxHashMap<u64, (u32, usize)>,
    mesh_bytes: usize,
    /// What the client has from an earlier lease.
    pub(crate) brought: FxHashSet<u64>,
    designs: FxHashMap<Design, u32>,
    styles: FxHashMap<u32, Style>,
    last_id: u32,
    notes_sent: u64,
    pub(crate) notes_read: u64,
    swept_ms: u64,
}

impl Stock {
    pub(crate) fn say(&mut self, channel: &mut Channel, word: Word) {
        self.notes_sent += 1;
        channel.send(crate::note(word));
    }

    /// The style of a draw at some level of detail, if the client has it.
    pub(crate) fn ready(&self, draw: &Draw<'_>, lod: usize) -> Option<u32> {
        self.designs
            .get(&Design::of(draw, lod))
            .copied()
            .filter(|id| self.styles[id].notes <= self.notes_read)
    }

    pub(crate) fn is_sent(&self, draw: &Draw<'_>, lod: usize) -> bool {
        self.designs.contains_key(&Design::of(draw, lod))
    }

    /// Notes that a style is on screen, and returns its batch.
    pub(crate) fn wear(&mut self, style: u32, now_ms: u64) -> Option<u32> {
        self.styles.get_mut(&style).map(|style| {
            style.used_ms = now_ms;
            style.batch
        })
    }

    /// Whether it would cost the link next to nothing.
    pub(crate) fn has_mesh(&self, draw: &Draw<'_>) -> bool {
        self.meshes.contains_key(&draw.mesh().hash()) || self.brought.contains(&draw.mesh().hash())
    }

    pub(crate) fn is_full(&self) -> bool {
        self.mesh_bytes >= MAX_MESH_BYTES || self.styles.len() >= MAX_STYLES
    }

    pub(crate) fn send(&mut self, channel: &mut Channel, draw: &Draw<'_>, lod: usize, now_ms: u64) {
        let (design, mesh) = (Design::of(draw, lod), &draw.part.lods[lod].mesh);
        if !self.meshes.contains_key(&design.mesh) {
            self.last_id += 1;
            let whole = if self.brought.remove(&design.mesh) { Default::default() } else { mesh.0.clone() };
            self.say(channel, Word::Mesh(wire::Mesh { id: self.last_id, hash: design.mesh, ..whole }));
            self.meshes.insert(design.mesh, (self.last_id, mesh.bytes()));
            self.mesh_bytes += mesh.bytes();
        }
        self.last_id += 1;
        let (id, (mesh, _)) = (self.last_id, self.meshes[&design.mesh]);
        let (batch, scale) =
            (if design.only_for.is_some() { id } else { mesh }, draw.scale().to_array().into());
        self.say(channel, Word::Style(wire::Style { id, mesh, batch, scale, rgba: draw.rgba }));
        self.designs.insert(design, id);
        self.styles.insert(id, Style { batch, notes: self.notes_sent, used_ms: now_ms });
    }

    pub(crate) fn sweep(&mut self, channel: &mut Channel, now_ms: u64) {
        let is_roomy = 2 * self.mesh_bytes < MAX_MESH_BYTES && 2 * self.styles.len() < MAX_STYLES;
        if is_roomy || now_ms < self.swept_ms + UNUSED_MS / 5 {
            return;
        }
        self.swept_ms = now_ms;
        let unused = self
            .styles
            .extract_if(|_, style| now_ms > style.used_ms + UNUSED_MS && style.notes <= self.notes_read);
        let mut ids: Vec<u32> = unused.map(|(id, _)| id).collect();
        self.designs.retain(|_, id| self.styles.contains_key(id));
        let used: FxHashSet<_> = self.designs.keys().map(|design| design.mesh).collect();
        for (_, (id, bytes)) in self.meshes.extract_if(|hash, _| !used.contains(hash)) {
            self.mesh_bytes -= bytes;
            ids.push(id);
        }
        if !ids.is_empty() {
            self.say(channel, Word::Forget(Ids { ids }));
        }
    }
}
