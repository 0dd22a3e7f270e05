//! The order of a sample's fields, and which probabilities each is coded with.

use super::{
    quantised_state::MotionModel,
    range::{Coder, Probability},
    residual::{Forecast, MAX_QUANTISATION, Residual},
};

/// The number of classes into which residuals are sorted by their expected size, judged from earlier residuals.
const CLASSES: usize = 16;

/// Which of an object's earlier samples a residual is taken against.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Baseline {
    /// The newest sample that the viewer has from the packets up to the basis (the newest acknowledged packet).
    #[default]
    Newest,
    /// The sample in the packet that is this many before the basis.
    Back(u64),
    None,
}

/// The fields of a sample that come before its residual.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct SampleHeader {
    /// How many object indices lie between the previous sample's and this one's.
    pub(super) skipped: u64,
    pub(super) baseline: Baseline,
    /// The last command that touched the object, and the last that made it jump. Each is 0 if the viewer knows it, and
    /// otherwise one more than the number of commands since.
    pub(super) marks: [u64; 2],
}

/// All the adaptive probabilities of a stream.
#[derive(Debug, Clone)]
pub(super) struct ContextModel {
    skipped: [[Probability; 10]; 3],
    last_skip: usize,
    baseline: [Probability; 2],
    back: [Probability; 8],
    marks: [[Probability; 8]; 2],
    generation: [Probability; 2],
    models: [[Probability; 2]; 4],
    quantisations: [([Probability; 3], Probability); 2],
    exact: [([Probability; 2], Probability); 7],
    fresh: [([Probability; 16], Probability); 4],
    /// Indexed by field, axis and class.
    steps: [[[[Probability; 7]; CLASSES]; 3]; 4],
    /// Indexed by field, whether the axis is vertical, and the direction in which the object was moving.
    signs: [[[Probability; 3]; 2]; 4],
}

fn sum(steps: glam::I64Vec3) -> u64 {
    steps.to_array().into_iter().map(|part| part.unsigned_abs().min(255)).sum()
}

impl ContextModel {
    pub(super) fn new() -> Box<Self> {
        let even = Probability::EVEN;
        Box::new(Self {
            skipped: [[even; _]; _],
            last_skip: 0,
            baseline: [even; _],
            back: [even; _],
            marks: [[even; _]; _],
            generation: [even; _],
            models: [[even; _]; _],
            quantisations: [([even; _], even); _],
            exact: [([even; _], even); _],
            fresh: [([even; _], even); _],
            steps: [[[[even; _]; _]; _]; _],
            signs: [[[even; _]; _]; _],
        })
    }

    pub(super) fn header(&mut self, coder: &mut impl Coder, header: SampleHeader) -> SampleHeader {
        let skipped = coder.number(&mut self.skipped[self.last_skip], header.skipped);
        self.last_skip = usize::from(skipped > 0) + usize::from(skipped > 7);
        let baseline = if !coder.bit(&mut self.baseline[0], header.baseline != Baseline::Newest) {
            Baseline::Newest
        } else if coder.bit(&mut self.baseline[1], header.baseline == Baseline::None) {
            Baseline::None
        } else {
            let back = if let Baseline::Back(back) = header.baseline { back } else { 0 };
            Baseline::Back(coder.number(&mut self.back, back))
        };
        let touched = coder.number(&mut self.marks[0], header.marks[0]);
        // What makes an object jump also touches it.
        let jumped = if touched > 0 { coder.number(&mut self.marks[1], header.marks[1]) } else { 0 };
        SampleHeader { skipped, baseline, marks: [touched, jumped] }
    }

    pub(super) fn residual(
        &mut self,
        coder: &mut impl Coder,
        from: &Forecast,
        mut residual: Residual,
    ) -> Residual {
        let base = &from.base;
        residual.generation = if from.is_fresh {
            coder.number(&mut self.generation, residual.generation.into()) as u8
        } else {
            base.generation
        };
        let probability = &mut self.models[if from.is_fresh { 3 } else { base.model as usize }];
        if coder.bit(&mut probability[0], residual.model == MotionModel::AtRest) {
            for (at, (probability, sign)) in self.exact.iter_mut().enumerate() {
                residual.steps[at / 3][at % 3] =
                    coder.signed(probability, sign, residual.steps[at / 3][at % 3]);
            }
            return Residual { model: MotionModel::AtRest, quantisation: base.quantisation, ..residual };
        }
        residual.model = if coder.bit(&mut probability[1], residual.model == MotionModel::Falling) {
            MotionModel::Falling
        } else {
            MotionModel::Steady
        };
        for ((quantisation, was), (probability, sign)) in
            residual.quantisation.iter_mut().zip(base.quantisation).zip(&mut self.quantisations)
        {
            let change = coder.signed(probability, sign, i64::from(*quantisation) - i64::from(was));
            *quantisation = change.saturating_add(was.into()).clamp(0, MAX_QUANTISATION.into()) as u8;
        }
        if from.is_fresh {
            for (steps, (probability, sign)) in residual.steps.iter_mut().zip(&mut self.fresh) {
                *steps = steps.to_array().map(|part| coder.signed(probability, sign, part)).into();
            }
            return residual;
        }
        let directions = [from.velocity, from.velocity, base.spin.as_dvec3(), base.spin.as_dvec3()];
        for (field, directions) in directions.into_iter().enumerate() {
            let residual_sizes = u64::from(base.residual_sizes[field / 2]);
            let before = match field {
                0 => residual_sizes,
                1 => residual_sizes / 2 + 2 * sum(residual.steps[0]),
                2 => residual_sizes / 2 + sum(residual.steps[0]) + sum(residual.steps[1]),
                _ => residual_sizes / 3 + sum(residual.steps[1]) + sum(residual.steps[2]),
            };
            let before = ((before / 2).max(1).ilog2() as usize).min(3);
            let mut so_far = 0;
            for (axis, direction) in directions.to_array().into_iter().enumerate() {
                let class =
                    4 * before + usize::from(so_far > 0) + usize::from(so_far > 1) + usize::from(so_far > 4);
                let sign = &mut self.signs[field][axis % 2]
                    [usize::from(direction >= 0.0) + usize::from(direction > 0.0)];
                let part =
                    coder.signed(&mut self.steps[field][axis][class], sign, residual.steps[field][axis]);
                residual.steps[field][axis] = part;
                so_far = part.unsigned_abs().saturating_add(so_far);
            }
        }
        residual
    }
}
