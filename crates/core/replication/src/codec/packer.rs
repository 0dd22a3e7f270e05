//! The writing end of a stream of samples.

use std::collections::VecDeque;

use fogline_protocol::{Motion, lease::State};
use glam::Vec3;

use super::{
    MAX_SAMPLES, MAX_SINCE_BOOK, Sample, USUAL_GRAVITY,
    layout::{Baseline, Book, Head},
    point::{Grain, Model, Point, UNITS, narrow},
    range::Writer,
    residual::{Forecast, Setting},
};

/// Nearly every sample is shorter, so a packet with less room than this is full.
const USUAL_SAMPLE_BYTES: usize = 24;

/// A sample, and how it is to be coded.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) sample: Sample,
    pub(crate) model: Model,
    pub(crate) grain: Grain,
    pub(crate) baseline: Baseline,
    pub(crate) base: Option<Point>,
}

#[derive(Debug)]
pub(crate) struct Packer {
    tick_hz: u32,
    pub(crate) gravity: Vec3,
    /// The newest packet with samples that has been acknowledged.
    pub(crate) basis: u64,
    /// The odds that some packets ended with, oldest first, and whether the first has been acknowledged.
    books: VecDeque<(u64, Box<Book>)>,
    has_book: bool,
}

impl Packer {
    pub(crate) fn new(tick_hz: u32) -> Self {
        Self { tick_hz, gravity: Vec3::ZERO, basis: 0, books: VecDeque::new(), has_book: false }
    }

    pub(crate) fn on_delivered(&mut self, number: u64) {
        self.basis = self.basis.max(number);
        if let Some(at) = self.books.iter().position(|(kept, _)| *kept == number) {
            self.books.drain(..at);
            self.has_book = true;
        }
    }

    /// Fills `state`, which is for packet `number`, with as many `entries` as fit in `room` bytes. They must ascend by index.
    /// Returns what the viewer will make of each.
    pub(crate) fn pack(
        &mut self,
        (number, state): (u64, &mut State),
        room: usize,
        entries: &[Entry],
    ) -> Vec<(Point, Motion)> {
        let gravity = narrow(self.gravity.as_dvec3() * UNITS);
        let setting =
            Setting { tick: state.tick, tick_hz: self.tick_hz, coarseness: state.coarseness as u8, gravity };
        let (start, mut most) = (self.books.front().filter(|_| self.has_book), MAX_SAMPLES);
        let (writer, book, points) = loop {
            let mut book = start.map_or_else(Book::new, |(_, book)| book.clone());
            let (mut writer, mut points, mut next) = (Writer::new(), Vec::new(), 0);
            for &Entry { sample, model, grain, baseline, base } in entries.iter().take(most) {
                let marks = [sample.touched, sample.jumped]
                    .map(|mark| if mark.0 > 0 { 1 + state.applied.saturating_sub(mark.0) } else { 0 });
                book.head(&mut writer, Head { skipped: (sample.index - next).into(), baseline, marks });
                let forecast = Forecast::new(base.as_ref(), marks[0] > 0, setting);
                let residual = forecast.residual(&sample.motion, sample.generation, model, grain);
                points.push(forecast.apply(&book.residual(&mut writer, &forecast, residual)));
                next = sample.index + 1;
                if writer.len() + USUAL_SAMPLE_BYTES > room {
                    break;
                }
            }
            if writer.len() <= room || points.is_empty() {
                break (writer, book, points);
            }
            most = points.len() - 1;
        };
        if points.is_empty() {
            return points;
        }
        let back = |earlier: u64| if earlier > 0 { number - earlier } else { 0 };
        (state.count, state.samples) = (points.len() as u32, writer.finish().into());
        (state.basis, state.odds) = (back(self.basis), back(start.map_or(0, |(number, _)| *number)));
        if gravity != USUAL_GRAVITY && points.iter().any(|(point, _)| point.model == Model::Falling) {
            state.gravity = gravity.to_array().into();
        }
        if state.keeps_odds {
            self.books.push_back((number, book));
            if self.books.len() > MAX_SINCE_BOOK {
                (_, self.has_book) = (self.books.pop_front(), false);
            }
        }
        points
    }
}
