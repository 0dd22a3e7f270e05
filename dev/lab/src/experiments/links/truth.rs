//! Compares what a game showed with the steps that its worker's `StateRecorder` wrote.

use std::collections::{BTreeMap, HashMap};

use fogline_protocol::Tick;
use fogline_sample::game::{Game, MOVING_SPEED};
use fogline_sdk::{ObjectId, Vec3};

use crate::state_recorder;

const TICK_HZ: f32 = 60.0;

/// What one frame showed.
#[derive(Debug)]
pub(super) struct ShownFrame {
    /// The time on screen, in ticks.
    time: f64,
    objects: Vec<(ObjectId, Vec3)>,
}

impl ShownFrame {
    pub(super) fn by(game: &Game) -> anyhow::Result<Self> {
        let objects = game.objects().map(|(id, motion)| (id, motion.pose.position));
        Ok(Self { time: game.status()?.time.as_secs_f64() * f64::from(TICK_HZ), objects: objects.collect() })
    }
}

/// For each object that the worker had moving, in each frame, how far off it was shown, in centimetres.
pub(super) fn errors(frames: &[ShownFrame], file: &[u8]) -> Vec<f64> {
    let steps: HashMap<_, _> =
        state_recorder::read(file).map(|step| ((step.epoch, step.tick), step)).collect();
    let commits: BTreeMap<_, _> =
        steps.values().filter_map(|step| Some((step.committed?, step.epoch))).collect();
    let mut errors = Vec::new();
    for ShownFrame { time, objects } in frames {
        let tick = Tick(*time as u64);
        let positions = |tick: Tick, epoch| -> Option<HashMap<_, _>> {
            Some(steps.get(&(epoch, tick))?.positions().collect())
        };
        let Some((_, &epoch)) = commits.range(..=tick.next()).next_back() else { continue };
        let Some((before, after)) = positions(tick, epoch).zip(positions(tick.next(), epoch)) else {
            continue;
        };
        errors.extend(objects.iter().filter_map(|(id, shown)| {
            let from = Vec3::from(*before.get(id)?);
            let to = Vec3::from(*after.get(id)?);
            let error = shown.distance(from.lerp(to, time.fract() as f32));
            (from.distance(to) * TICK_HZ > MOVING_SPEED).then_some(100.0 * f64::from(error))
        }));
    }
    errors
}
