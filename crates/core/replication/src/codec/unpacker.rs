//! The reading end of a stream of samples.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Instant,
};

use bytes::Bytes;
use fogline_protocol::{
    Malformed, Seq,
    lease::{Packet, State},
    limits::MAX_INDICES,
};
use glam::IVec3;

use super::{
    MAX_COARSENESS, MAX_SAMPLES, MAX_SINCE_BASELINE, MAX_SINCE_BOOK, SPARES, Sample, USUAL_GRAVITY,
    layout::{Baseline, Book, Head},
    point::Point,
    range::Reader,
    residual::{Forecast, Residual, Setting},
};
use crate::{Channel, table::slot};

/// Keeps whatever later samples may be coded against.
#[derive(Debug)]
pub struct Unpacker {
    tick_hz: u32,
    /// By index, each with its packet's number, ascending.
    points: Vec<VecDeque<(u64, Point)>>,
    books: BTreeMap<u64, Box<Book>>,
    /// The highest number that has been read.
    newest: u64,
}

fn unreadable<T>(why: &str) -> Result<T, Malformed> {
    Err(Malformed(format!("unreadable state: {why}")))
}

impl Unpacker {
    pub fn new(tick_hz: u32) -> Self {
        Self { tick_hz, points: Vec::new(), books: BTreeMap::new(), newest: 0 }
    }

    /// Gives `channel` a packet, and returns it with its samples, unless it is passed over.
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

    fn setting(&self, state: &State) -> Result<Setting, Malformed> {
        let gravity = match state.gravity[..] {
            [] => USUAL_GRAVITY,
            [x, y, z] => IVec3::new(x, y, z),
            _ => return unreadable("gravity has three parts"),
        };
        if state.count as usize > MAX_SAMPLES || state.coarseness > MAX_COARSENESS.into() {
            return unreadable("it has too many samples, or they are too coarse");
        }
        Ok(Setting { tick: state.tick, tick_hz: self.tick_hz, coarseness: state.coarseness as u8, gravity })
    }

    /// Reads all the samples of packet `number`, or none. `None` is for a packet so late that what it was coded against has been
    /// forgotten: it must count as lost.
    pub(crate) fn unpack(&mut self, number: u64, state: &State) -> Result<Option<Vec<Sample>>, Malformed> {
        if state.count == 0 {
            return Ok(Some(Vec::new()));
        }
        let (setting, earlier) = (self.setting(state)?, |back: u64| number.saturating_sub(back));
        let book =
            if state.odds == 0 { Some(Book::new()) } else { self.books.get(&earlier(state.odds)).cloned() };
        let Some(mut book) = book else { return self.forgotten(number) };
        let (mut reader, mut next) = (Reader::new(&state.samples), 0_u64);
        let mut samples = Vec::with_capacity(state.count as usize);
        let mut points = Vec::with_capacity(state.count as usize);
        for _ in 0..state.count {
            let Head { skipped, baseline, marks } = book.head(&mut reader, Head::default());
            let index = next.saturating_add(skipped);
            if index >= MAX_INDICES as u64 || reader.len() > state.samples.len() {
                return unreadable("it is cut short, or an object's index is out of range");
            }
            let mut kept = self.points.get(index as usize).into_iter().flatten().rev();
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
            let forecast = Forecast::new(base.map(|(_, point)| point), marks[0] > 0, setting);
            let (point, motion) = forecast.apply(&book.residual(&mut reader, &forecast, Residual::default()));
            if !motion.is_finite() || (motion.pose.rotation.length_squared() - 1.0).abs() > 0.01 {
                return unreadable("a pose is not finite, or its rotation is no unit quaternion");
            }
            let [touched, jumped] = marks
                .map(|mark| Seq(mark.checked_sub(1).map_or(0, |since| state.applied.saturating_sub(since))));
            let (generation, acceleration) = (point.generation, point.real_acceleration());
            samples.push(Sample { index: index as u32, generation, motion, acceleration, touched, jumped });
            points.push((base.map_or(0, |(packet, _)| *packet), point));
            next = index + 1;
        }
        if reader.len() != state.samples.len() {
            return unreadable("its samples do not fill its bytes");
        }
        for (sample, (base, point)) in samples.iter().zip(points) {
            let kept = slot(&mut self.points, sample.index as usize);
            // A late sample is never a baseline, since the newer one is acknowledged no later.
            if kept.back().is_none_or(|(packet, _)| *packet < number) {
                kept.push_back((number, point));
            }
            // One that is older than the baseline is spared, for a packet that this one has overtaken.
            while kept.len() > MAX_SINCE_BASELINE + SPARES
                || kept.get(1).is_some_and(|(packet, _)| *packet < base)
            {
                kept.pop_front();
            }
        }
        if state.keeps_odds {
            self.books.insert(number, book);
            if self.books.len() > MAX_SINCE_BOOK + SPARES {
                self.books.pop_first();
            }
        }
        self.newest = self.newest.max(number);
        Ok(Some(samples))
    }

    /// Only a packet that has been overtaken has that excuse.
    fn forgotten(&self, number: u64) -> Result<Option<Vec<Sample>>, Malformed> {
        if number < self.newest { Ok(None) } else { unreadable("it is coded against what was never sent") }
    }
}
