//! The writing end of a stream of samples.

use std::collections::VecDeque;

use fogline_protocol::{Motion, lease::State};
use glam::Vec3;

use super::{
    DEFAULT_GRAVITY, MAX_SAMPLES, MAX_SINCE_CONTEXT_MODEL, Sample,
    layout::{Baseline, ContextModel, SampleHeader},
    quantised_state::{MotionModel, QuantisationStep, QuantisedState, UNITS, round_to_i32},
    range::RangeEncoder,
    residual::{Forecast, PacketParameters},
};

/// Nearly every sample is shorter than this, so a packet with less space left is full.
const TYPICAL_SAMPLE_BYTES: usize = 24;

/// A sample, and how it is to be coded.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) sample: Sample,
    pub(crate) model: MotionModel,
    pub(crate) quantisation: QuantisationStep,
    pub(crate) baseline: Baseline,
    pub(crate) base: Option<QuantisedState>,
}

/// Encodes samples into packets, and keeps the context models that later packets may start from.
#[derive(Debug)]
pub(crate) struct Packer {
    tick_hz: u32,
    pub(crate) gravity: Vec3,
    /// The newest packet with samples that has been acknowledged.
    pub(crate) basis: u64,
    /// Whether the viewer has seeds, which count as the samples of packet 0.
    pub(crate) has_seeds: bool,
    /// The context models that some packets ended with, by packet number, oldest first.
    context_models: VecDeque<(u64, Box<ContextModel>)>,
    /// Whether the first of `context_models` has been acknowledged, so that a packet may start from it.
    has_context_model: bool,
}

impl Packer {
    pub(crate) fn new(tick_hz: u32) -> Self {
        Self {
            tick_hz,
            gravity: Vec3::ZERO,
            basis: 0,
            has_seeds: false,
            context_models: VecDeque::new(),
            has_context_model: false,
        }
    }

    pub(crate) fn on_delivered(&mut self, number: u64) {
        self.basis = self.basis.max(number);
        if let Some(at) = self.context_models.iter().position(|(kept, _)| *kept == number) {
            self.context_models.drain(..at);
            self.has_context_model = true;
        }
    }

    /// Fills `state`, for packet `number`, with as many `entries` as fit in `capacity` bytes. They must ascend by
    /// index. Returns what the viewer will decode from each entry that fits.
    pub(crate) fn pack(
        &mut self,
        number: u64,
        state: &mut State,
        capacity: usize,
        entries: &[Entry],
    ) -> Vec<(QuantisedState, Motion)> {
        let gravity = round_to_i32(self.gravity.as_dvec3() * UNITS);
        let parameters = PacketParameters {
            tick: state.tick,
            tick_hz: self.tick_hz,
            coarseness: state.coarseness as u8,
            gravity,
        };
        let start = self.context_models.front().filter(|_| self.has_context_model);
        let mut most = MAX_SAMPLES;
        let (writer, context_model, quantised_states) = loop {
            let mut context_model =
                start.map_or_else(ContextModel::new, |(_, context_model)| context_model.clone());
            let mut writer = RangeEncoder::new();
            let mut quantised_states = Vec::new();
            let mut next = 0;
            for &Entry { sample, model, quantisation, baseline, base } in entries.iter().take(most) {
                let marks = [sample.touched, sample.jumped]
                    .map(|mark| if mark.0 > 0 { 1 + state.applied.saturating_sub(mark.0) } else { 0 });
                context_model.header(
                    &mut writer,
                    SampleHeader { skipped: (sample.index - next).into(), baseline, marks },
                );
                let forecast = Forecast::new(base.as_ref(), marks[0] > 0, parameters);
                let residual = forecast.residual(&sample.motion, sample.generation, model, quantisation);
                quantised_states.push(forecast.apply(&context_model.residual(
                    &mut writer,
                    &forecast,
                    residual,
                )));
                next = sample.index + 1;
                if writer.len() + TYPICAL_SAMPLE_BYTES > capacity {
                    break;
                }
            }
            if writer.len() <= capacity || quantised_states.is_empty() {
                break (writer, context_model, quantised_states);
            }
            most = quantised_states.len() - 1;
        };
        if quantised_states.is_empty() {
            return quantised_states;
        }
        let back = |earlier: u64| if earlier > 0 { number - earlier } else { 0 };
        state.count = quantised_states.len() as u32;
        state.samples = writer.finish().into();
        state.basis = if self.has_seeds { number - self.basis } else { back(self.basis) };
        state.odds = back(start.map_or(0, |(number, _)| *number));
        if gravity != DEFAULT_GRAVITY
            && quantised_states.iter().any(|(quantised, _)| quantised.model == MotionModel::Falling)
        {
            state.gravity = gravity.to_array().into();
        }
        if state.keeps_odds {
            self.context_models.push_back((number, context_model));
            if self.context_models.len() > MAX_SINCE_CONTEXT_MODEL {
                self.context_models.pop_front();
                self.has_context_model = false;
            }
        }
        quantised_states
    }
}
