//! A thin client, up to the buffers that it would hand its GPU. It does what the page's `lease.js` and `stage.js` do.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_protocol::{
    Epoch, Malformed, Motion, Pose,
    lease::{Packet, State, note::Body},
    limits::MAX_PACKET_BYTES,
    render::{Inputs, StreamStatus, Style, Wish, note::Body as RenderMessage},
};
use fogline_replication::Channel;
use glam::Vec3;
use prost::Message;
use rustc_hash::FxHashMap;

use crate::{
    Draw, Mesh,
    instruction::{Instruction, extrapolate},
    slots::MAX_SLOTS,
};

const INPUT_PERIOD: Duration = Duration::from_millis(30);

/// One entry of a batch's instance buffer. The vertex shader extrapolates its motion.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DrawInstance {
    pub motion: Motion,
    pub built_ms: u64,
    pub scale: Vec3,
    pub rgba: u32,
}

impl From<&Draw<'_>> for DrawInstance {
    fn from(draw: &Draw<'_>) -> Self {
        Self { motion: draw.object.motion, built_ms: 0, scale: draw.scale(), rgba: draw.rgba }
    }
}

impl DrawInstance {
    /// The pose at which the instance is drawn at `now_ms` on the proxy's clock.
    pub fn pose(&self, now_ms: u64) -> Pose {
        extrapolate(&self.motion, now_ms.saturating_sub(self.built_ms))
    }
}

#[derive(Debug)]
struct Batch {
    mesh: Arc<Mesh>,
    instances: Vec<DrawInstance>,
    /// The slot of each instance.
    slots: Vec<usize>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Slot {
    built_ms: u64,
    /// The id of the slot's batch, and its index in that batch.
    place: Option<(u32, usize)>,
}

#[derive(Debug)]
pub struct ThinClient {
    pub inputs: Inputs,
    pub status: Option<StreamStatus>,
    /// Why the proxy has ended.
    pub end_reason: Option<String>,
    channel: Channel,
    sent: Option<Instant>,
    retained: FxHashMap<u64, Arc<Mesh>>,
    meshes: FxHashMap<u32, Arc<Mesh>>,
    styles: FxHashMap<u32, Style>,
    batches: FxHashMap<u32, Batch>,
    slots: Vec<Slot>,
    /// Every batch, in the order of drawing.
    order: Vec<u32>,
}

impl ThinClient {
    /// Starts a client, which keeps the meshes of an `earlier` one so that they need not be sent again.
    pub fn new(epoch: Epoch, now: Instant, wish: Wish, earlier: Option<&Self>) -> Self {
        let held = earlier.into_iter().flat_map(|earlier| earlier.meshes.values());
        let retained: FxHashMap<_, _> = held.map(|mesh| (mesh.hash(), mesh.clone())).collect();
        let mut channel = Channel::new(epoch, MAX_PACKET_BYTES, now);
        channel.send(crate::encode_message(RenderMessage::Wish(Wish {
            meshes: retained.keys().copied().collect(),
            ..wish
        })));
        Self {
            inputs: Inputs::default(),
            status: None,
            end_reason: None,
            channel,
            sent: None,
            retained,
            meshes: FxHashMap::default(),
            styles: FxHashMap::default(),
            batches: FxHashMap::default(),
            slots: Vec::new(),
            order: Vec::new(),
        }
    }

    pub fn receive(&mut self, now: Instant, packet: Bytes) -> Result<(), Malformed> {
        let Some(packet) = self.channel.receive(now, packet) else { return Ok(()) };
        while let Some(body) = self.channel.next_message()? {
            match body {
                Body::Render(bytes) => {
                    self.inputs.notes += 1;
                    if let Some(message) = crate::decode_message(bytes)? {
                        self.on_message(message)?;
                    }
                }
                Body::Failed(reason) => self.end_reason = Some(reason),
                _ => {}
            }
        }
        let Some(State { tick, samples, .. }) = packet.state else { return Ok(()) };
        let mut samples = &samples[..];
        while !samples.is_empty() {
            let taken = Instruction::take(&mut samples).filter(|(slot, _)| *slot < MAX_SLOTS);
            let (slot, instruction) = taken.ok_or_else(|| Malformed::new("an instruction is broken"))?;
            self.execute(slot, &instruction, tick);
        }
        Ok(())
    }

    fn on_message(&mut self, message: RenderMessage) -> Result<(), Malformed> {
        match message {
            RenderMessage::StreamStatus(status) => self.status = Some(status),
            RenderMessage::Mesh(mesh) => {
                let id = mesh.id;
                let retained = self.retained.remove(&mesh.hash);
                self.meshes.insert(id, retained.unwrap_or_else(|| Mesh(mesh).into()));
            }
            RenderMessage::Style(style) => {
                let mesh = self
                    .meshes
                    .get(&style.mesh)
                    .ok_or_else(|| Malformed::new("a style has no mesh"))?
                    .clone();
                self.batches.entry(style.batch).or_insert_with(|| {
                    self.order.push(style.batch);
                    Batch { mesh, instances: Vec::new(), slots: Vec::new() }
                });
                self.styles.insert(style.id, style);
            }
            RenderMessage::Order(order) => {
                let ranks: FxHashMap<u32, usize> = order.ids.into_iter().zip(0..).collect();
                self.order.sort_by_cached_key(|batch| ranks.get(batch).copied().unwrap_or(usize::MAX));
            }
            RenderMessage::Forget(forgotten) => {
                for id in forgotten.ids {
                    self.meshes.remove(&id);
                    self.styles.remove(&id);
                    if let Some(batch) = self.batches.remove(&id) {
                        for slot in batch.slots {
                            self.slots[slot].place = None;
                        }
                    }
                }
                self.order.retain(|batch| self.batches.contains_key(batch));
            }
            RenderMessage::Wish(_) => return Err(Malformed::new("the proxy sent a wish")),
        }
        Ok(())
    }

    fn execute(&mut self, slot: usize, instruction: &Instruction, built_ms: u64) {
        self.slots.resize(self.slots.len().max(slot + 1), Slot::default());
        let old = self.slots[slot];
        let style = self.styles.get(&instruction.style);
        if built_ms <= old.built_ms {
            return;
        }
        let kept = old.place.filter(|(batch, _)| style.is_some_and(|style| style.batch == *batch));
        if let Some((id, at)) = old.place.filter(|_| kept.is_none())
            && let Some(batch) = self.batches.get_mut(&id)
        {
            batch.instances.swap_remove(at);
            batch.slots.swap_remove(at);
            if let Some(&moved) = batch.slots.get(at) {
                self.slots[moved].place = Some((id, at));
            }
        }
        let place = style.and_then(|style| {
            let batch = self.batches.get_mut(&style.batch)?;
            let at = kept.map_or(batch.slots.len(), |(_, at)| at);
            if kept.is_none() {
                batch.slots.push(slot);
                batch.instances.push(DrawInstance::default());
            }
            let motion = instruction.motion();
            let scale = crate::vector(&style.scale);
            batch.instances[at] = DrawInstance { motion, built_ms, scale, rgba: style.rgba };
            Some((style.batch, at))
        });
        self.slots[slot] = Slot { built_ms, place };
    }

    /// Sends the inputs, if they are due.
    pub fn frame(&mut self, now: Instant, mut emit: impl FnMut(Bytes)) {
        if self.sent.is_none_or(|then| now >= then + INPUT_PERIOD) {
            self.sent = Some(now);
            loop {
                emit(
                    self.channel.packet(
                        now,
                        Packet { inputs: self.inputs.encode_to_vec().into(), ..Packet::default() },
                    ),
                );
                if self.channel.backlog() == 0 || self.channel.capacity() == 0 {
                    break;
                }
            }
        }
    }

    /// The batches in drawing order, one for each draw call to the GPU.
    pub fn batches(&self) -> impl Iterator<Item = (&Mesh, &[DrawInstance])> {
        let batches =
            self.order.iter().map(|id| &self.batches[id]).filter(|batch| !batch.instances.is_empty());
        batches.map(|batch| (&*batch.mesh, &batch.instances[..]))
    }

    /// The player's own avatar, if the client is in a world.
    pub fn avatar(&self) -> Option<&DrawInstance> {
        self.slots.first()?.place.map(|(batch, at)| &self.batches[&batch].instances[at])
    }

    /// The size in bytes of the meshes that the client holds.
    pub fn mesh_bytes(&self) -> usize {
        self.meshes.values().map(|mesh| mesh.bytes()).sum()
    }
}
