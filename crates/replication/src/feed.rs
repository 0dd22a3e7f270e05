//! Chooses what one viewer needs to be told.
//!
//! The feed runs the viewer's dead reckoning on what it last sent, and sends an object only when
//! that has gone wrong, a command has touched it, its last sample was lost, or it has come to rest.

use std::{
    collections::{HashMap, VecDeque},
    time::Instant,
};

use bytes::Bytes;
use fogline_protocol::{Motion, Seq, Tick, lease::State};

use crate::{
    Channel, Fate, Object, Sample, Table,
    codec::{MAX_SAMPLE_BYTES, Packer},
    table::slot,
};

const ROUNDS_PER_SECOND: u32 = 30;
const MAX_ERROR_METRES: f32 = 0.02;
/// The cosine of half of 2.5°, which moves the corner of a 1 m box about as far.
const MIN_ROTATION_DOT: f32 = 0.999_762;

/// How many ticks pass between two looks at the objects.
pub fn ticks_per_round(tick_hz: u32) -> u64 {
    (tick_hz / ROUNDS_PER_SECOND).max(1).into()
}

#[derive(Debug, Default)]
struct Slot {
    /// What the viewer reckons from, if that packet arrives.
    sent: Option<(Tick, Motion)>,
    packet: u64,
    changed: bool,
    due: bool,
}

#[derive(Debug)]
pub struct Feed {
    tick_hz: u32,
    slots: Vec<Slot>,
    changed: Vec<u32>,
    /// Oldest first, so that a short budget starves no object.
    due: VecDeque<u32>,
    /// For each object, the first command whose effect may not have arrived, and the last that
    /// touched it. The first is 0 until the viewer has had the object at all.
    unsettled: HashMap<u32, (Seq, Seq)>,
    /// The objects in each packet, and the last command applied when it was made.
    in_flight: HashMap<u64, (Seq, Vec<u32>)>,
}

impl Feed {
    /// A feed for a viewer that knows none of the objects in `table`.
    pub fn new(tick_hz: u32, table: &Table) -> Self {
        let mut feed = Self {
            tick_hz,
            slots: Vec::new(),
            changed: Vec::new(),
            due: VecDeque::new(),
            unsettled: HashMap::new(),
            in_flight: HashMap::new(),
        };
        for object in table.iter() {
            let index = object.id.index() as u32;
            feed.unsettled.insert(index, (Seq(0), object.touched));
            feed.make_due(index);
        }
        feed
    }

    /// A step has changed the object.
    pub fn moved(&mut self, index: usize) {
        if !std::mem::replace(&mut slot(&mut self.slots, index).changed, true) {
            self.changed.push(index as u32);
        }
    }

    /// Command `seq` has made or changed the object.
    pub fn touched(&mut self, index: usize, seq: Seq) {
        self.unsettled.entry(index as u32).or_insert((seq, seq)).1 = seq;
        self.make_due(index as u32);
    }

    pub fn removed(&mut self, index: usize) {
        self.unsettled.remove(&(index as u32));
    }

    fn make_due(&mut self, index: u32) {
        if !std::mem::replace(&mut slot(&mut self.slots, index as usize).due, true) {
            self.due.push_back(index);
        }
    }

    fn settle(&mut self, number: u64, fate: Fate) {
        let Some((applied, indices)) = self.in_flight.remove(&number) else { return };
        for index in indices {
            if fate == Fate::Lost {
                if self.slots[index as usize].packet == number {
                    self.make_due(index);
                }
            } else if let Some((first, last)) = self.unsettled.get_mut(&index) {
                *first = applied.next().max(*first);
                if *first > *last {
                    self.unsettled.remove(&index);
                }
            }
        }
    }

    fn is_mispredicted(&self, object: &Object, tick: Tick) -> bool {
        let Some((then, sent)) = self.slots[object.id.index()].sent else { return true };
        if object.motion.is_at_rest() {
            return sent != object.motion;
        }
        let reckoned = sent.after((tick.0 - then.0) as f32 / self.tick_hz as f32).pose;
        reckoned.position.distance_squared(object.motion.pose.position) > MAX_ERROR_METRES.powi(2)
            || reckoned.rotation.dot(object.motion.pose.rotation).abs() < MIN_ROTATION_DOT
    }

    /// Sends what the viewer lacks, as far as the window allows, and at least one packet. `header`
    /// names the tick and the last command applied.
    pub fn round(
        &mut self,
        now: Instant,
        table: &Table,
        mut header: State,
        channel: &mut Channel,
        mut emit: impl FnMut(Bytes),
    ) {
        while let Some((number, fate)) = channel.next_fate() {
            self.settle(number, fate);
        }
        let (tick, applied) = (Tick(header.tick), Seq(header.applied));
        let mut changed = std::mem::take(&mut self.changed);
        changed.sort_unstable();
        for index in changed {
            self.slots[index as usize].changed = false;
            if table.at(index as usize).is_some_and(|object| self.is_mispredicted(object, tick)) {
                self.make_due(index);
            }
        }
        let first = self.unsettled.values().map(|(first, _)| *first).min().unwrap_or(applied.next());
        header.unsettled = (first.0 > 0).then(|| applied.next().0 - first.0);

        let mut packets = 0;
        while !self.due.is_empty() && channel.claim_room() {
            let (samples, indices) = self.pack(table, tick, applied, channel.room_for_samples(now));
            let state = State { count: indices.len() as u32, samples: samples.into(), ..header.clone() };
            let (number, packet) = channel.packet(now, Some(state), None);
            indices.iter().for_each(|&index| self.slots[index as usize].packet = number);
            if !indices.is_empty() {
                self.in_flight.insert(number, (applied, indices));
            }
            emit(packet);
            packets += 1;
        }
        if packets == 0 {
            emit(channel.packet(now, Some(header), None).1);
        }
    }

    fn pack(&mut self, table: &Table, tick: Tick, applied: Seq, room: usize) -> (Vec<u8>, Vec<u32>) {
        let (mut packer, mut indices) = (Packer::new(applied), Vec::new());
        while packer.len() + MAX_SAMPLE_BYTES <= room {
            let Some(index) = self.due.pop_front() else { break };
            let slot = &mut self.slots[index as usize];
            slot.due = false;
            let Some(object) = table.at(index as usize) else { continue };
            let first = self.unsettled.get(&index).map_or(applied.next(), |(first, _)| *first);
            let if_news = |mark: Seq| if mark >= first { mark } else { Seq(0) };
            let sample = Sample {
                touched: if_news(object.touched),
                jumped: if_news(object.jumped),
                ..object.sample()
            };
            slot.sent = Some((tick, packer.push(&sample)));
            indices.push(index);
        }
        (packer.finish(), indices)
    }
}
