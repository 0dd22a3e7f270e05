//! The order of a sample's fields, and which odds each is coded with.

use super::{
    point::Model,
    range::{Coder, Odds},
    residual::{Forecast, MAX_GRAIN, Residual},
};

/// How large a residual is expected to be, from what has come before it.
const CLASSES: usize = 16;

/// Which of an object's earlier samples a residual is taken against.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Baseline {
    /// The newest that the viewer has from the packets up to the basis.
    #[default]
    Newest,
    /// The one in the packet that is this many before the basis.
    Back(u64),
    None,
}

/// What comes before a residual.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Head {
    /// The indices between the last sample's and this one's.
    pub(super) skipped: u64,
    pub(super) baseline: Baseline,
    /// For the last command that touched it, and the last that made it jump: 0 if the viewer knows, and otherwise one more
    /// than the commands since.
    pub(super) marks: [u64; 2],
}

/// All the odds of a stream.
#[derive(Debug, Clone)]
pub(super) struct Book {
    skipped: [[Odds; 10]; 3],
    last_skip: usize,
    baseline: [Odds; 2],
    back: [Odds; 8],
    marks: [[Odds; 8]; 2],
    generation: [Odds; 2],
    models: [[Odds; 2]; 4],
    grains: [([Odds; 3], Odds); 2],
    exact: [([Odds; 2], Odds); 7],
    fresh: [([Odds; 16], Odds); 4],
    /// By field, axis and class.
    steps: [[[[Odds; 7]; CLASSES]; 3]; 4],
    /// By field, whether it is upright, and the way that the object was going.
    signs: [[[Odds; 3]; 2]; 4],
}

fn sum(steps: glam::I64Vec3) -> u64 {
    steps.to_array().into_iter().map(|part| part.unsigned_abs().min(255)).sum()
}

impl Book {
    pub(super) fn new() -> Box<Self> {
        let even = Odds::EVEN;
        Box::new(Self {
            skipped: [[even; _]; _],
            last_skip: 0,
            baseline: [even; _],
            back: [even; _],
            marks: [[even; _]; _],
            generation: [even; _],
            models: [[even; _]; _],
            grains: [([even; _], even); _],
            exact: [([even; _], even); _],
            fresh: [([even; _], even); _],
            steps: [[[[even; _]; _]; _]; _],
            signs: [[[even; _]; _]; _],
        })
    }

    pub(super) fn head(&mut self, coder: &mut impl Coder, head: Head) -> Head {
        let skipped = coder.number(&mut self.skipped[self.last_skip], head.skipped);
        self.last_skip = usize::from(skipped > 0) + usize::from(skipped > 7);
        let baseline = if !coder.bit(&mut self.baseline[0], head.baseline != Baseline::Newest) {
            Baseline::Newest
        } else if coder.bit(&mut self.baseline[1], head.baseline == Baseline::None) {
            Baseline::None
        } else {
            let back = if let Baseline::Back(back) = head.baseline { back } else { 0 };
            Baseline::Back(coder.number(&mut self.back, back))
        };
        let touched = coder.number(&mut self.marks[0], head.marks[0]);
        // What makes an object jump also touches it.
        let jumped = if touched > 0 { coder.number(&mut self.marks[1], head.marks[1]) } else { 0 };
        Head { skipped, baseline, marks: [touched, jumped] }
    }

    pub(super) fn residual(&mut self, coder: &mut impl Coder, from: &Forecast, mut it: Residual) -> Residual {
        let base = &from.base;
        it.generation = match from.is_fresh {
            true => coder.number(&mut self.generation, it.generation.into()) as u8,
            false => base.generation,
        };
        let odds = &mut self.models[if from.is_fresh { 3 } else { base.model as usize }];
        if coder.bit(&mut odds[0], it.model == Model::AtRest) {
            for (at, (odds, sign)) in self.exact.iter_mut().enumerate() {
                it.steps[at / 3][at % 3] = coder.signed(odds, sign, it.steps[at / 3][at % 3]);
            }
            return Residual { model: Model::AtRest, grain: base.grain, ..it };
        }
        it.model =
            if coder.bit(&mut odds[1], it.model == Model::Falling) { Model::Falling } else { Model::Steady };
        for ((grain, was), (odds, sign)) in it.grain.iter_mut().zip(base.grain).zip(&mut self.grains) {
            let change = coder.signed(odds, sign, i64::from(*grain) - i64::from(was));
            *grain = change.saturating_add(was.into()).clamp(0, MAX_GRAIN.into()) as u8;
        }
        if from.is_fresh {
            for (steps, (odds, sign)) in it.steps.iter_mut().zip(&mut self.fresh) {
                *steps = steps.to_array().map(|part| coder.signed(odds, sign, part)).into();
            }
            return it;
        }
        let ways = [from.velocity, from.velocity, base.spin.as_dvec3(), base.spin.as_dvec3()];
        for (field, ways) in ways.into_iter().enumerate() {
            let unrest = u64::from(base.unrest[field / 2]);
            let before = match field {
                0 => unrest,
                1 => unrest / 2 + 2 * sum(it.steps[0]),
                2 => unrest / 2 + sum(it.steps[0]) + sum(it.steps[1]),
                _ => unrest / 3 + sum(it.steps[1]) + sum(it.steps[2]),
            };
            let (before, mut so_far) = (((before / 2).max(1).ilog2() as usize).min(3), 0);
            for (axis, way) in ways.to_array().into_iter().enumerate() {
                let class =
                    4 * before + usize::from(so_far > 0) + usize::from(so_far > 1) + usize::from(so_far > 4);
                let sign = &mut self.signs[field][axis % 2][usize::from(way >= 0.0) + usize::from(way > 0.0)];
                let part = coder.signed(&mut self.steps[field][axis][class], sign, it.steps[field][axis]);
                (it.steps[field][axis], so_far) = (part, part.unsigned_abs().saturating_add(so_far));
            }
        }
        it
    }
}
