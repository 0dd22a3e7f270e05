//! The proxy's copy of the client's cache of instructions, and which of them are due to be sent.
//!
//! Each instruction is self-contained and the latest wins, so a lost one is sent again only if nothing has replaced it.

use fogline_protocol::Motion;
use fogline_replication::DeliveryStatus;
use rustc_hash::FxHashMap;

use crate::{
    Draw, SceneObject,
    draw_list::{Key, MAX_DRAWS},
    instruction::{Instruction, extrapolate},
};

/// There are more slots than draws, because some slots are still being emptied while others fill.
pub(crate) const MAX_SLOTS: usize = 2 * MAX_DRAWS;
/// How far from its true place an object may be shown, in pixels.
const PLACE_PIXELS: f32 = 0.75;
/// An object that is off by less than `PLACE_PIXELS` is corrected after this long.
const REFRESH_MS: f32 = 250.0;
/// The urgency of an object that appears, disappears or changes style. An error just at the tolerance has urgency 1.
const CHANGE_URGENCY: f32 = 50.0;

/// When an instruction that the client already has is not sent again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Caching {
    /// Every instruction is sent in every frame.
    Off,
    /// An instruction is not sent while it is unchanged.
    Exact,
    /// An instruction is not sent while it is unchanged, or its velocities keep the object within a pixel of its place.
    #[default]
    Predicted,
}

#[derive(Debug, Default)]
struct Slot {
    sent: Instruction,
    /// The motion that `sent` decodes to. `sent_ms` is when it was built.
    motion: Motion,
    sent_ms: u64,
    /// The last packet that carried this slot.
    packet: u64,
    /// The first packet that carried the slot's current style.
    style_packet: u64,
    is_lost: bool,
    /// Whether no packet with the current style is yet known to have arrived.
    is_unacknowledged: bool,
    drawn_ms: Option<u64>,
}

/// An instruction that is due to be sent, with its urgency.
#[derive(Debug)]
pub(crate) struct DueInstruction {
    pub(crate) urgency: f32,
    pub(crate) slot: usize,
    pub(crate) instruction: Instruction,
}

#[derive(Debug)]
pub(crate) struct Slots {
    pub(crate) caching: Caching,
    all: Vec<Slot>,
    taken: FxHashMap<Key, usize>,
    free: Vec<usize>,
    in_flight: FxHashMap<u64, Vec<usize>>,
}

impl Slots {
    pub(crate) fn new() -> Self {
        Self {
            caching: Caching::default(),
            all: vec![Slot::default()],
            taken: FxHashMap::from_iter([((SceneObject::AVATAR, 0), 0)]),
            free: Vec::new(),
            in_flight: FxHashMap::default(),
        }
    }

    /// The slot for `key`, which is allocated if it has none. `None` while all slots are taken.
    pub(crate) fn take(&mut self, key: Key) -> Option<usize> {
        if let Some(slot) = self.taken.get(&key) {
            return Some(*slot);
        } else if self.free.is_empty() && self.all.len() < MAX_SLOTS {
            self.free.push(self.all.len());
            self.all.push(Slot::default());
        }
        let slot = self.free.pop()?;
        self.taken.insert(key, slot);
        Some(slot)
    }

    /// The style that a slot was last sent with. `None` if the slot is empty.
    pub(crate) fn style(&self, slot: usize) -> Option<u32> {
        Some(self.all[slot].sent.style).filter(|style| *style != 0)
    }

    pub(crate) fn is_shown_in(&self, slot: usize, style: u32) -> bool {
        self.style(slot) == Some(style) && !self.all[slot].is_unacknowledged
    }

    /// Records that a slot is drawn in this frame, and returns its instruction if that is due to be sent.
    /// `pixel` is the error in metres that may go unnoticed at the draw's distance, at this `coarseness`.
    pub(crate) fn draw(
        &mut self,
        (slot, style): (usize, u32),
        draw: &Draw<'_>,
        (pixel, coarseness): (f32, f32),
        now_ms: u64,
    ) -> Option<DueInstruction> {
        let held = &mut self.all[slot];
        let instruction = Instruction::new(style, &draw.object.motion);
        held.drawn_ms = Some(now_ms);
        let due = |urgency| Some(DueInstruction { urgency, slot, instruction });
        if held.sent.style != style || held.is_lost && held.is_unacknowledged || self.caching == Caching::Off
        {
            return due(CHANGE_URGENCY * (1.0 + draw.reach / draw.distance));
        } else if instruction == held.sent && !instruction.is_moving() && !held.is_lost {
            return None;
        }
        let age_ms = now_ms - held.sent_ms;
        let pose = draw.object.motion.pose;
        let shown = extrapolate(&held.motion, age_ms);
        let turn = 2.0 * (shown.rotation.inverse() * pose.rotation).xyz().length();
        let error = (shown.position.distance(pose.position) + turn * draw.reach) / (PLACE_PIXELS * pixel);
        let urgency = error.max(age_ms as f32 / (REFRESH_MS * coarseness)) + f32::from(held.is_lost);
        due(urgency).filter(|_| urgency >= 1.0 || self.caching == Caching::Exact)
    }

    /// Empties the slots that are not in this frame's picture, and frees those that are known to be empty.
    pub(crate) fn clear_undrawn(&mut self, now_ms: u64, due: &mut Vec<DueInstruction>) {
        self.taken.retain(|_, &mut slot| {
            let held = &mut self.all[slot];
            if held.drawn_ms == Some(now_ms) {
                return true;
            } else if self.caching == Caching::Off {
                *held = Slot::default();
            } else if held.sent.style != 0 || held.is_lost {
                due.push(DueInstruction {
                    urgency: CHANGE_URGENCY,
                    slot,
                    instruction: Instruction::default(),
                });
            }
            let is_free = slot != 0 && held.sent.style == 0 && !held.is_unacknowledged && !held.is_lost;
            if is_free {
                self.free.push(slot);
            }
            !is_free
        });
    }

    pub(crate) fn on_sent(
        &mut self,
        &DueInstruction { slot, instruction, .. }: &DueInstruction,
        packet: u64,
        now_ms: u64,
    ) {
        let held = &mut self.all[slot];
        if held.sent.style != instruction.style {
            held.style_packet = packet;
            held.is_unacknowledged = true;
        }
        held.sent = instruction;
        held.motion = instruction.motion();
        held.sent_ms = now_ms;
        held.packet = packet;
        held.is_lost = false;
        self.in_flight.entry(packet).or_default().push(slot);
    }

    pub(crate) fn on_delivery_status(&mut self, packet: u64, delivery_status: DeliveryStatus) {
        for slot in self.in_flight.remove(&packet).unwrap_or_default() {
            let held = &mut self.all[slot];
            match delivery_status {
                DeliveryStatus::Delivered => held.is_unacknowledged &= packet < held.style_packet,
                DeliveryStatus::Lost => held.is_lost |= packet == held.packet,
            }
        }
    }
}
