//! The proxy's end of the stream to one client: it builds each frame, and sends as much of it as the link carries.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_lease::{AssetStore, LeaseServer};
use fogline_protocol::{
    Epoch, Malformed,
    lease::{Packet, State, note::Body},
    limits::MAX_PACKET_BYTES,
    render::{Ids, Inputs, StreamStatus, Wish, note::Body as RenderMessage},
};
use glam::Vec3;
use prost::Message;
use rustc_hash::FxHashSet;

use crate::{
    Caching, Camera, Draw, DrawList, LevelMeshes, SceneObject, instruction,
    resource_cache::ResourceCache,
    slots::{DueInstruction, Slots},
};

const MAX_CLIENT_MESSAGE_BYTES: usize = 1 << 20;
const MAX_COARSENESS: f32 = 32.0;
/// The doublings of coarseness in a second while the link is full, and the halvings while it is not.
const COARSENING: f32 = 2.0;
const REFINING: f32 = 0.4;
/// The least time between two messages with the draw order, or two with the stream's status.
const MESSAGE_PERIOD_MS: u64 = 150;
/// A budget that goes unused is saved for this long.
const BURST_SECONDS: f32 = 0.1;
/// The bytes that the route, QUIC, UDP and IP add to each packet.
pub const PACKET_OVERHEAD_BYTES: u64 = 72;

/// A limit on the stream's bandwidth, which the client has asked for.
#[derive(Debug)]
struct ByteBudget {
    bytes_per_second: f32,
    /// The bytes that may be sent now. It is negative after an overdraft.
    left: f32,
    /// All of the bytes that had been sent by the last frame.
    spent: u64,
}

/// Streams draw lists, and the geometry that they need, to one thin client.
#[derive(Debug)]
pub struct FrameStreamer {
    pub lease: LeaseServer<LevelMeshes>,
    /// The client's newest inputs.
    pub(crate) inputs: Inputs,
    /// The number of the packet that brought `inputs`.
    inputs_number: u64,
    resources: ResourceCache,
    slots: Slots,
    coarseness: f32,
    budget: Option<ByteBudget>,
    began: Instant,
    now_ms: u64,
    /// The draw order that the client was last sent, and when.
    order: Vec<u32>,
    order_sent_ms: u64,
    /// The status that the client was last sent, and when.
    status: Option<(StreamStatus, u64)>,
}

/// What must be sent for the client to show a frame.
#[derive(Debug, Default)]
struct FrameDiff<'a> {
    due: Vec<DueInstruction>,
    /// The draws whose style the client lacks, each with whether the client has another style to draw it in.
    lacking: Vec<(bool, &'a Draw<'a>)>,
    order: Vec<u32>,
    is_whole: bool,
}

impl FrameStreamer {
    pub fn new(epoch: Epoch, now: Instant) -> Self {
        let mut lease = LeaseServer::new(epoch, now);
        lease.channel.max_message_bytes = MAX_CLIENT_MESSAGE_BYTES;
        Self {
            lease,
            inputs: Inputs::default(),
            inputs_number: 0,
            resources: ResourceCache::default(),
            slots: Slots::new(),
            coarseness: 1.0,
            budget: None,
            began: now,
            now_ms: 0,
            order: Vec::new(),
            order_sent_ms: 0,
            status: None,
        }
    }

    pub fn set_caching(&mut self, caching: Caching) {
        self.slots.caching = caching;
    }

    pub fn configure(&mut self, wish: &Wish) {
        self.resources.retained.extend(&wish.meshes);
        let bytes_per_second = wish.budget_kbps as f32 * 125.0;
        self.budget = (wish.budget_kbps > 0).then_some(ByteBudget { bytes_per_second, left: 0.0, spent: 0 });
    }

    pub fn receive(&mut self, now: Instant, packet: Bytes) {
        let Some(Packet { number, inputs, .. }) = self.lease.receive(now, packet) else { return };
        if let Some(inputs) = Inputs::decode(inputs).ok().filter(|_| number > self.inputs_number) {
            self.resources.messages_read = inputs.notes;
            self.inputs = inputs;
            self.inputs_number = number;
        }
        while let Some((packet, delivery_status)) = self.lease.channel.next_delivery_status() {
            self.slots.on_delivery_status(packet, delivery_status);
        }
    }

    /// The client's next message. A client has no assets to offer.
    pub fn next_message(
        &mut self,
        now: Instant,
        store: &dyn AssetStore<LevelMeshes>,
    ) -> Result<Option<Body>, Malformed> {
        self.lease.next_message(now, store, |_| Err(Malformed::new("the client sent a message out of turn")))
    }

    /// Builds and sends one frame. The client is sent `status`, with the fields that only the streamer knows filled in.
    pub fn frame(
        &mut self,
        now: Instant,
        objects: &[SceneObject<'_>],
        status: StreamStatus,
        mut emit: impl FnMut(Bytes),
    ) {
        // Each frame has a time of its own, by which the client tells which instruction is the latest.
        let now_ms = (now.saturating_duration_since(self.began).as_millis() as u64).max(self.now_ms + 1);
        let seconds =
            Duration::from_millis(now_ms - std::mem::replace(&mut self.now_ms, now_ms)).as_secs_f32();
        let avatar = objects
            .iter()
            .find(|object| object.key == SceneObject::AVATAR)
            .map(|object| object.motion.pose.position);
        let camera =
            self.inputs.camera.as_ref().and_then(|camera| Camera::new(camera, avatar.unwrap_or(Vec3::ZERO)));
        let draw_list =
            camera.map(|camera| DrawList::build(objects, &camera, self.coarseness)).unwrap_or_default();
        let FrameDiff { due, lacking, order, is_whole } =
            self.compare(&draw_list, camera.map_or(1.0, |camera| camera.focal));

        let capacity = self.capacity(seconds);
        // Styles and instructions each get at least half of a link that is too narrow for both.
        let share = if due.is_empty() { capacity } else { capacity / 2 };
        let has_all_styles = self.send_styles(lacking, share);
        // On a narrow link the draw order is sent less often, since a long one would crowd out all else.
        let order_ms = self.order_sent_ms + (MESSAGE_PERIOD_MS as f32 * (self.coarseness - 1.0)) as u64;
        if self.slots.caching == Caching::Off || order != self.order && self.may_send(order_ms) {
            self.order = order.clone();
            self.order_sent_ms = now_ms;
            self.resources.send_message(&mut self.lease.channel, RenderMessage::Order(Ids { ids: order }));
        }
        let is_whole = is_whole && status.is_live && camera.is_some();
        let coarseness = self.coarseness.round() as u32;
        let has_avatar = avatar.is_some();
        let status =
            StreamStatus { is_whole, coarseness, has_avatar, objects: objects.len() as u32, ..status };
        if self.status.as_ref().is_none_or(|(last_sent, at_ms)| *last_sent != status && self.may_send(*at_ms))
        {
            self.status = Some((status.clone(), now_ms));
            self.resources.send_message(&mut self.lease.channel, RenderMessage::StreamStatus(status));
        }
        self.resources.sweep(&mut self.lease.channel, now_ms);
        let has_all_instructions = self.send_instructions(
            now,
            due,
            capacity - self.lease.channel.backlog().min(capacity / 2),
            &mut emit,
        );
        self.lease.flush(now, emit);

        let doublings = if has_all_styles && has_all_instructions { -REFINING } else { COARSENING };
        self.coarseness =
            (self.coarseness * (doublings * seconds.min(0.1)).exp2()).clamp(1.0, MAX_COARSENESS);
    }

    /// Whether to send a new draw order or status. One that would queue behind geometry waits, as it may change again.
    fn may_send(&self, last_ms: u64) -> bool {
        self.now_ms >= last_ms + MESSAGE_PERIOD_MS && self.lease.channel.backlog() < 16 * MAX_PACKET_BYTES
    }

    /// The bytes that this frame may take.
    fn capacity(&mut self, seconds: f32) -> usize {
        let stats = self.lease.channel.stats();
        let window = self.lease.channel.capacity() as usize;
        let Some(ByteBudget { bytes_per_second: rate, left, spent: before }) = &mut self.budget else {
            return window;
        };
        let spent = stats.bytes_sent + PACKET_OVERHEAD_BYTES * stats.packets_sent;
        *left = (*left + *rate * seconds - (spent - std::mem::replace(before, spent)) as f32)
            .min(*rate * BURST_SECONDS);
        window.min(*left as usize)
    }

    fn compare<'a>(&mut self, draw_list: &'a DrawList<'a>, focal: f32) -> FrameDiff<'a> {
        let mut diff = FrameDiff { is_whole: true, ..FrameDiff::default() };
        let mut batches = FxHashSet::default();
        let Self { resources, slots, coarseness, now_ms, .. } = self;
        for draw in draw_list.batches().flatten() {
            let slot = slots.take(draw.key());
            let meant = resources.ready(draw, draw.lod);
            // Until the right style has arrived, the slot's last style or any other detail is better than a hole.
            let other = || (0..draw.submesh.lods.len()).find_map(|lod| resources.ready(draw, lod));
            let style = meant.or_else(|| slots.style(slot?)).or_else(other);
            diff.lacking.extend(meant.is_none().then_some((style.is_some(), draw)));
            diff.is_whole &= slot.zip(meant).is_some_and(|(slot, style)| slots.is_shown_in(slot, style));
            if let Some((slot, style)) = slot.zip(style)
                && let Some(batch) = resources.mark_used(style, *now_ms)
            {
                let pixel = *coarseness * draw.distance / focal;
                diff.due.extend(slots.draw((slot, style), draw, (pixel, *coarseness), *now_ms));
                diff.order.extend(batches.insert(batch).then_some(batch));
            }
        }
        slots.clear_undrawn(*now_ms, &mut diff.due);
        diff
    }

    /// Sends the styles that the client lacks. Draws that it cannot show at all come first, in the least detail, and
    /// the nearest first. Returns whether the link had capacity for all.
    fn send_styles(&mut self, mut lacking: Vec<(bool, &Draw<'_>)>, capacity: usize) -> bool {
        lacking.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.distance.total_cmp(&b.1.distance)));
        for (has_other, draw) in lacking {
            let lod = if has_other || self.resources.has_mesh(draw) {
                draw.lod
            } else {
                draw.submesh.lods.len() - 1
            };
            if self.resources.is_sent(draw, lod) {
                continue;
            } else if self.lease.channel.backlog() >= capacity || self.resources.is_full() {
                self.lease.channel.on_window_limited();
                return false;
            }
            self.resources.send(&mut self.lease.channel, draw, lod, self.now_ms);
        }
        true
    }

    /// Sends the instructions that are due, the most urgent first. Returns whether the link had capacity for all.
    fn send_instructions(
        &mut self,
        now: Instant,
        mut due: Vec<DueInstruction>,
        mut capacity: usize,
        emit: &mut impl FnMut(Bytes),
    ) -> bool {
        due.sort_unstable_by(|a, b| a.urgency.total_cmp(&b.urgency));
        while capacity > 0 && !due.is_empty() {
            let number = self.lease.channel.next_number();
            let fits = self.lease.channel.sample_capacity(now) - instruction::MAX_BYTES;
            let mut samples = Vec::with_capacity(MAX_PACKET_BYTES);
            let mut count = 0;
            while let Some(next) = due.pop_if(|_| samples.len() <= fits) {
                next.instruction.put(next.slot, &mut samples);
                self.slots.on_sent(&next, number, self.now_ms);
                count += 1;
            }
            let state = State { tick: self.now_ms, count, samples: samples.into(), ..State::default() };
            let packet = self.lease.channel.packet(now, Packet { state: Some(state), ..Packet::default() });
            capacity = capacity.saturating_sub(packet.len());
            emit(packet);
        }
        if !due.is_empty() {
            self.lease.channel.on_window_limited();
        }
        due.is_empty()
    }
}
