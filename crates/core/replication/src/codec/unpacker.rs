//! The reading end of a stream of samples.

use std::{collections::BTreeMap, time::Instant};

use bytes::Bytes;
use fogline_protocol::{
    Malformed, Seq, Tick,
    lease::{Packet, State},
    limits::MAX_INDICES,
};
use glam::IVec3;
use smallvec::SmallVec;

use super::{
    DEFAULT_GRAVITY, MAX_COARSENESS, MAX_SAMPLES, MAX_SINCE_BASELINE, MAX_SINCE_CONTEXT_MODEL, SPARES,
    Sample,
    layout::{Baseline, ContextModel, SampleHeader},
    quantised_state::QuantisedState,
    range::RangeDecoder,
    residual::{Forecast, PacketParameters, Residual},
    seed,
};
use crate::{Channel, Object, table::slot};

/// Reading ahead pays while a packet has at least one object in this many.
const PREFETCH_SPARSENESS: usize = 24;

/// Decodes samples, and keeps the states and context models that later samples may be coded against.
#[derive(Debug)]
pub struct Unpacker {
    tick_hz: u32,
    /// For each object index, the object's recent states with their packet numbers, oldest first. The usual few are
    /// inline, since decoding is mostly a wait for memory.
    quantised_states: Vec<SmallVec<[(u64, QuantisedState); 4]>>,
    context_models: BTreeMap<u64, Box<ContextModel>>,
    /// The highest packet number that has been read.
    newest: u64,
}

fn unreadable<T>(why: &str) -> Result<T, Malformed> {
    Err(Malformed(format!("unreadable state: {why}")))
}

impl Unpacker {
    pub fn new(tick_hz: u32) -> Self {
        Self { tick_hz, quantised_states: Vec::new(), context_models: BTreeMap::new(), newest: 0 }
    }

    /// Starts from the objects of the checkpoint at `tick`, by ascending index. Returns the checksums that go with it.
    pub fn seed<'a>(&mut self, tick: Tick, objects: impl Iterator<Item = &'a Object>) -> Bytes {
        let mut checksums = Vec::new();
        for object in objects {
            let (seed, checksum) = seed(object, tick.0);
            slot(&mut self.quantised_states, object.id.index()).push((0, seed));
            checksums.extend(checksum);
        }
        checksums.into()
    }

    /// Passes a packet to `channel`, and returns it with its decoded samples. Returns `None` if the packet is dropped.
    pub fn receive(
        &mut self,
        channel: &mut Channel,
        now: Instant,
        bytes: Bytes,
    ) -> Result<Option<(Packet, Vec<Sample>)>, Malformed> {
        let mut read = Ok(Some(Vec::new()));
        let mut packet = channel.receive_if(now, bytes, |packet| {
            let Some(state) = &packet.state else { return true };
            read = self.unpack(packet.number, state);
            matches!(read, Ok(Some(_)))
        });
        if let Some(state) = packet.as_mut().and_then(|packet| packet.state.as_mut())
            && let [first, last] = state.introduction[..]
            && !channel.has_received(first..=last)
        {
            state.unsettled = None;
        }
        Ok(packet.zip(read?))
    }

    fn parameters(&self, state: &State) -> Result<PacketParameters, Malformed> {
        let gravity = match state.gravity[..] {
            [] => DEFAULT_GRAVITY,
            [x, y, z] => IVec3::new(x, y, z),
            _ => return unreadable("gravity has three parts"),
        };
        if state.count as usize > MAX_SAMPLES || state.coarseness > MAX_COARSENESS.into() {
            return unreadable("it has too many samples, or they are too coarse");
        }
        Ok(PacketParameters {
            tick: state.tick,
            tick_hz: self.tick_hz,
            coarseness: state.coarseness as u8,
            gravity,
        })
    }

    /// Reads all the samples of packet `number`, or none. Returns `None` for a packet so late that what it was coded
    /// against has been forgotten; such a packet must count as lost.
    pub(crate) fn unpack(&mut self, number: u64, state: &State) -> Result<Option<Vec<Sample>>, Malformed> {
        if state.count == 0 {
            return Ok(Some(Vec::new()));
        }
        let parameters = self.parameters(state)?;
        let earlier = |back: u64| number.saturating_sub(back);
        let context_model = if state.odds == 0 {
            Some(ContextModel::new())
        } else {
            self.context_models.get(&earlier(state.odds)).cloned()
        };
        let Some(mut context_model) = context_model else { return self.forgotten(number) };
        self.prefetch(state.count as usize);
        let mut reader = RangeDecoder::new(&state.samples);
        let mut next = 0_u64;
        let mut samples = Vec::with_capacity(state.count as usize);
        let mut quantised_states = Vec::with_capacity(state.count as usize);
        for _ in 0..state.count {
            let SampleHeader { skipped, baseline, marks } =
                context_model.header(&mut reader, SampleHeader::default());
            let index = next.saturating_add(skipped);
            if index >= MAX_INDICES as u64 || reader.len() > state.samples.len() {
                return unreadable("it is cut short, or an object's index is out of range");
            }
            let mut kept = self.quantised_states.get(index as usize).into_iter().flatten().rev();
            let base = match baseline {
                Baseline::Newest => kept.find(|(packet, _)| *packet <= earlier(state.basis)),
                Baseline::Back(back) => {
                    kept.find(|(packet, _)| *packet == earlier(state.basis).saturating_sub(back))
                }
                Baseline::None => None,
            };
            if base.is_none() && baseline != Baseline::None {
                return self.forgotten(number);
            }
            let forecast = Forecast::new(base.map(|(_, quantised)| quantised), marks[0] > 0, parameters);
            let (quantised, motion) =
                forecast.apply(&context_model.residual(&mut reader, &forecast, Residual::default()));
            if !motion.is_finite() || (motion.pose.rotation.length_squared() - 1.0).abs() > 0.01 {
                return unreadable("a pose is not finite, or its rotation is no unit quaternion");
            }
            let [touched, jumped] = marks
                .map(|mark| Seq(mark.checked_sub(1).map_or(0, |since| state.applied.saturating_sub(since))));
            let generation = quantised.generation;
            let acceleration = quantised.real_acceleration();
            samples.push(Sample { index: index as u32, generation, motion, acceleration, touched, jumped });
            quantised_states.push((base.map_or(0, |(packet, _)| *packet), quantised));
            next = index + 1;
        }
        if reader.len() != state.samples.len() {
            return unreadable("its samples do not fill its bytes");
        }
        for (sample, (base, quantised)) in samples.iter().zip(quantised_states) {
            let kept = slot(&mut self.quantised_states, sample.index as usize);
            // One state older than the baseline is kept, for any packet that this one has overtaken.
            let older = kept.iter().take_while(|(packet, _)| *packet < base).count();
            kept.drain(..older.saturating_sub(1));
            // A late sample is never a baseline, since the newer one is acknowledged no later.
            if kept.last().is_none_or(|(packet, _)| *packet < number) {
                kept.drain(..kept.len().saturating_sub(MAX_SINCE_BASELINE + SPARES - 1));
                kept.push((number, quantised));
            }
        }
        if state.keeps_odds {
            self.context_models.insert(number, context_model);
            if self.context_models.len() > MAX_SINCE_CONTEXT_MODEL + SPARES {
                self.context_models.pop_first();
            }
        }
        self.newest = self.newest.max(number);
        Ok(Some(samples))
    }

    /// Reads every object's states into the cache, if a packet with this many samples will need a fair share of them.
    /// Decoding learns each index only from the sample before, so it would wait for them one at a time.
    fn prefetch(&self, samples: usize) {
        if samples * PREFETCH_SPARSENESS >= self.quantised_states.len() {
            let states = self.quantised_states.iter().flatten();
            std::hint::black_box(
                states.fold(0, |sum, (packet, state)| sum ^ packet ^ state.generation as u64),
            );
        }
    }

    /// Handles a missing baseline or context model, which is an error unless a newer packet has overtaken this one.
    fn forgotten(&self, number: u64) -> Result<Option<Vec<Sample>>, Malformed> {
        if number < self.newest { Ok(None) } else { unreadable("it is coded against what was never sent") }
    }
}
