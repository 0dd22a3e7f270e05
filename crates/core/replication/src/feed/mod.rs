//! Chooses which samples to send to one viewer.
//!
//! The feed runs the viewer's dead reckoning on what it has sent. An object is due when that reckoning has gone wrong,
//! a command has touched the object, or it has come to rest. When more objects are due than the budget allows, those
//! with the worst errors go first.

mod budget;
mod interest;
mod seeding;
mod sent_history;

use std::{collections::HashMap, time::Instant};

use budget::Budget;
use bytes::Bytes;
use fogline_protocol::{
    Seq,
    lease::{Packet, State, View, view::Policy},
};
use interest::InterestSettings;
use seeding::Seeding;
use sent_history::{Scan, SentHistory};

use crate::{
    Channel, DeliveryStatus, Object, ObjectTable, Sample,
    codec::{Baseline, Entry, Packer, quantisation},
    table::slot,
};

const ROUNDS_PER_SECOND: u32 = 30;
/// The priority of an object that must be sent, where 1 is that of an error the size of the tolerance.
const MUST_SEND_PRIORITY: f32 = 16.0;
/// Waiting for this many rounds doubles a priority, so that a short budget starves no object.
const PRIORITY_DOUBLING_ROUNDS: f32 = 8.0;
/// A quantisation step as a share of its tolerance. Finer steps take more bits, and coarser ones more samples.
const STEP_SHARE: f32 = 0.7;
/// Loss past this is an outage, which more samples would not help with.
const MAX_LOSS: f32 = 0.25;
/// An object is far off if the viewer has it this many metres from its place, and this many times its tolerance.
pub const FAR_OFF_METRES: f32 = 0.4;
const FAR_OFF_TOLERANCES: f32 = 4.0;

/// How many ticks pass between two rounds, in each of which a feed checks the objects and sends those that are due.
pub fn ticks_per_round(tick_hz: u32) -> u64 {
    (tick_hz / ROUNDS_PER_SECOND).max(1).into()
}

/// What a feed tracks for one object index.
#[derive(Debug, Default)]
struct Slot {
    history: SentHistory,
    is_active: bool,
    must_send: bool,
    /// The object existed when the feed started, and has never been sent.
    is_never_sent: bool,
    /// The object has moved since it was last sent.
    has_moved: bool,
    rounds_waited: u16,
}

/// The sending end of one viewer's stream of samples.
#[derive(Debug)]
pub struct Feed {
    tick_hz: u32,
    interest: InterestSettings,
    budget: Budget,
    packer: Packer,
    slots: Vec<Slot>,
    /// The objects that may be due.
    active: Vec<u32>,
    period_began: Option<Instant>,
    /// For each object, the first command whose effect may not have arrived, and the last command that touched it. The
    /// first is 0 until the viewer has received the object at all.
    unsettled: HashMap<u32, (Seq, Seq)>,
    /// For each packet in flight, the last command applied when it was made, and the objects in it.
    in_flight: HashMap<u64, (Seq, Vec<u32>)>,
    /// The last command applied when the feed started.
    began_at: Seq,
    /// How many of the initial objects have never been sent.
    never_sent: usize,
    /// The first and the last packet that carried an initial object for the first time.
    introduction: Option<[u64; 2]>,
    /// Set until a viewer that has seeds has been sent its first round.
    seeding: Option<Seeding>,
}

impl Feed {
    /// A feed for a viewer that knows none of the objects in `table`, which has the commands up to `applied`.
    pub fn new(tick_hz: u32, table: &ObjectTable, applied: Seq) -> Self {
        let mut feed = Self {
            tick_hz,
            interest: InterestSettings::new(&View::default()),
            budget: Budget::new(),
            packer: Packer::new(tick_hz),
            slots: Vec::new(),
            active: Vec::new(),
            period_began: None,
            unsettled: HashMap::new(),
            in_flight: HashMap::new(),
            began_at: applied,
            never_sent: 0,
            introduction: None,
            seeding: None,
        };
        for object in table.iter() {
            feed.unsettled.insert(object.id.index() as u32, (Seq(0), object.touched));
            let slot = feed.activate(object.id.index());
            slot.must_send = true;
            slot.is_never_sent = true;
            feed.never_sent += 1;
        }
        feed
    }

    pub fn set_view(&mut self, view: &View) {
        self.interest = InterestSettings::new(view);
    }

    /// Whether the viewer's budget is spent. Rounds must then wait for the heartbeat, or their headers could use it
    /// all.
    pub fn is_overdrawn(&self) -> bool {
        self.budget.is_overdrawn()
    }

    /// Whether the viewer is known to have every object as it is, so that only a change would make one due.
    pub fn is_settled(&self) -> bool {
        self.active.is_empty() && self.unsettled.is_empty() && self.interest.policy != Policy::Periodic
    }

    fn activate(&mut self, index: usize) -> &mut Slot {
        let slot = slot(&mut self.slots, index);
        if !std::mem::replace(&mut slot.is_active, true) {
            self.active.push(index as u32);
        }
        slot
    }

    /// Records that a step has changed the object.
    pub fn moved(&mut self, index: usize) {
        self.activate(index).has_moved = true;
    }

    /// Records that command `seq` has made or changed the object.
    pub fn touched(&mut self, index: usize, seq: Seq) {
        let (_, last) = self.unsettled.entry(index as u32).or_insert((seq, seq));
        *last = seq;
        self.activate(index).must_send = true;
    }

    pub fn removed(&mut self, index: usize) {
        self.unsettled.remove(&(index as u32));
        self.never_sent -= usize::from(std::mem::take(&mut slot(&mut self.slots, index).is_never_sent));
    }

    fn on_delivery_status(&mut self, number: u64, status: DeliveryStatus) {
        let Some((applied, indices)) = self.in_flight.remove(&number) else { return };
        if status == DeliveryStatus::Delivered {
            self.packer.on_delivered(number);
        }
        for index in indices {
            let was_last = self.slots[index as usize].history.on_delivery_status(number, status);
            if status == DeliveryStatus::Lost {
                let must_send = was_last && self.unsettled.contains_key(&index);
                let slot = self.activate(index as usize);
                slot.must_send |= must_send;
                slot.has_moved |= was_last;
            } else if let Some((first, last)) = self.unsettled.get_mut(&index) {
                *first = applied.next().max(*first);
                if *first > *last {
                    self.unsettled.remove(&index);
                }
            }
        }
    }

    /// The objects that are due, each with its priority.
    fn scan(&mut self, now: Instant, table: &ObjectTable, scan: Scan) -> Vec<(u32, f32)> {
        let InterestSettings { policy, period, .. } = self.interest;
        if policy == Policy::Periodic && self.period_began.is_none_or(|began| now >= began + period) {
            self.period_began = Some(
                self.period_began.map(|began| began + period).filter(|at| now < *at + period).unwrap_or(now),
            );
            for object in table.iter() {
                self.activate(object.id.index()).rounds_waited |= 1;
            }
        }
        let tolerance_scale = 2_f32.powf(f32::from(self.budget.coarseness()) / 2.0);
        let mut due = Vec::new();
        self.active.retain(|&index| {
            let slot = &mut self.slots[index as usize];
            slot.is_active = false;
            let Some(object @ Object { motion, .. }) = table.at(index as usize) else { return false };
            slot.history.observe(motion, scan);
            let error = slot.history.error(motion, self.interest.tolerances(object), scan) / tolerance_scale;
            let is_due = slot.must_send
                || motion.is_at_rest() && slot.history.last() != Some(motion)
                || match policy {
                    Policy::ByDistance => error > 1.0,
                    Policy::OnChange => slot.has_moved,
                    Policy::Periodic => slot.rounds_waited > 0,
                };
            if is_due {
                let priority =
                    if slot.must_send { MUST_SEND_PRIORITY } else { error.clamp(0.25, MUST_SEND_PRIORITY) };
                due.push((
                    index,
                    priority * (1.0 + f32::from(slot.rounds_waited) / PRIORITY_DOUBLING_ROUNDS),
                ));
            }
            slot.rounds_waited = if is_due { slot.rounds_waited.saturating_add(1) } else { 0 };
            slot.is_active = is_due || slot.history.is_in_flight();
            slot.is_active
        });
        due
    }

    /// Sends what the viewer lacks, as far as its budget allows, and at least one packet. `header`
    /// names the tick and the last command applied.
    pub fn round(
        &mut self,
        now: Instant,
        table: &ObjectTable,
        header: &State,
        channel: &mut Channel,
        mut emit: impl FnMut(Bytes),
    ) {
        while let Some((number, status)) = channel.next_delivery_status() {
            self.on_delivery_status(number, status);
        }
        let mut header =
            State { coarseness: self.budget.coarseness().into(), keeps_odds: true, ..header.clone() };
        if self.seeding == Some(Seeding::Waiting) {
            return emit(channel.packet(now, Packet { state: Some(header), ..Packet::default() }));
        }
        let loss = channel.stats().loss.min(MAX_LOSS);
        let tick_seconds = 1.0 / self.tick_hz as f32;
        let scan =
            Scan { tick: header.tick, tick_seconds, gravity: table.gravity, loss, discount: loss.sqrt() };
        let scanned = self.active.len();
        let mut due = self.scan(now, table, scan);
        if self.seeding.take().is_some() {
            self.introduce_strays(&due);
        }
        let allowed = self.budget.samples(now, channel.capacity(), self.interest.bytes_per_second);
        let is_introducing = self.never_sent > 0 && !self.packer.has_seeds;
        self.budget.adapt(if is_introducing { 0 } else { due.len() }, allowed);
        if due.len() > allowed || self.budget.coarseness() > 0 {
            channel.on_window_limited();
        }
        if due.len() > allowed {
            due.select_nth_unstable_by(allowed, |(_, a), (_, b)| b.total_cmp(a));
            let far_off =
                due.drain(allowed..).filter(|(index, _)| self.is_far_off(*index, table, scan)).count();
            header.far_off_permille = (1_000 * far_off / scanned.max(far_off).max(1)) as u32;
        }
        due.sort_unstable_by_key(|(index, _)| *index);
        let entries: Vec<_> = due
            .iter()
            .filter_map(|(index, _)| table.at(*index as usize))
            .map(|object| self.entry(object, Seq(header.applied)))
            .collect();

        self.packer.gravity = table.gravity;
        let mut rest = &entries[..];
        loop {
            let number = channel.next_number();
            let mut state = header.clone();
            let capacity = channel.sample_capacity(now) - header.own.len();
            let quantised_states = self.packer.pack(number, &mut state, capacity, rest);
            let packed;
            (packed, rest) = rest.split_at(quantised_states.len());
            if packed.is_empty() {
                state.coarseness = 0;
                state.keeps_odds = false;
            } else {
                self.budget.spend(packed.len(), state.samples.len(), header.keeps_odds);
                let indices: Vec<_> = packed.iter().map(|entry| entry.sample.index).collect();
                for (index, (quantised, motion)) in indices.iter().zip(quantised_states) {
                    self.sent(*index, number).history.on_sent(number, quantised, motion);
                }
                self.in_flight.insert(number, (Seq(header.applied), indices));
            }
            self.write_unsettled(&mut state);
            emit(channel.packet(now, Packet { state: Some(state), ..Packet::default() }));
            header.keeps_odds = false;
            header.own = Bytes::new();
            if rest.is_empty() || packed.is_empty() {
                return;
            }
        }
    }

    fn is_far_off(&self, index: u32, table: &ObjectTable, scan: Scan) -> bool {
        table.at(index as usize).is_some_and(|object| {
            let [tolerance, _] = self.interest.tolerances(object);
            let distance = self.slots[index as usize].history.distance(&object.motion, scan);
            distance.is_some_and(|metres| metres > FAR_OFF_METRES.max(FAR_OFF_TOLERANCES * tolerance))
        })
    }

    fn entry(&self, object: &Object, applied: Seq) -> Entry {
        let sample = object.sample();
        let history = &self.slots[object.id.index()].history;
        let first = self.unsettled.get(&sample.index).map_or(applied.next(), |(first, _)| *first);
        let [touched, jumped] =
            [object.touched, object.jumped].map(|mark| if mark >= first { mark } else { Seq(0) });
        let (baseline, base) = match jumped {
            Seq(0) => history.baseline(sample.generation, self.packer.basis),
            _ => (Baseline::None, None),
        };
        let quantisation =
            self.interest.tolerances(object).map(|tolerance| quantisation(STEP_SHARE * tolerance));
        Entry {
            sample: Sample { touched, jumped, ..sample },
            model: history.model,
            quantisation,
            baseline,
            base,
        }
    }

    fn sent(&mut self, index: u32, number: u64) -> &mut Slot {
        let slot = &mut self.slots[index as usize];
        slot.must_send = false;
        slot.has_moved = false;
        slot.rounds_waited = 0;
        if std::mem::take(&mut slot.is_never_sent) {
            self.never_sent -= 1;
            let [_, last] = self.introduction.get_or_insert([number; 2]);
            *last = number;
        }
        slot
    }

    /// Writes how many commands may not have reached the viewer, and which packets introduced the initial objects. A
    /// viewer that has all those packets then knows that it has every object, without waiting a round trip.
    fn write_unsettled(&self, state: &mut State) {
        if self.never_sent > 0 {
            return;
        }
        let mut first = Seq(state.applied).next();
        for (own, _) in self.unsettled.values() {
            if own.0 == 0 && state.introduction.is_empty() {
                state.introduction = self.introduction.unwrap_or_default().into();
            }
            first = first.min(if own.0 == 0 { self.began_at.next() } else { *own });
        }
        state.unsettled = Some(Seq(state.applied).next().0 - first.0);
    }
}
