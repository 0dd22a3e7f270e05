//! One of a glTF model's animations, at any moment.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use glam::{Quat, Vec3, Vec4};
use gltf::{
    Animation, Node,
    accessor::{DataType, Dimensions},
    animation::{Interpolation, Property, util::ReadOutputs},
};

use super::container::Container;

const MAX_KEYS: usize = 100_000;

/// The keyframes of one property of one node.
struct Track {
    times: Vec<f32>,
    /// One value for each time. A cubic spline has three: the tangent in, the value, and the tangent out.
    values: Vec<Vec4>,
    interpolation: Interpolation,
    is_rotation: bool,
}

impl Track {
    fn at(&self, time: f32) -> Vec4 {
        let next = self.times.partition_point(|key| *key <= time);
        let from = next.saturating_sub(1);
        let to = next.min(self.times.len() - 1);
        let span = self.times[to] - self.times[from];
        let x = if span > 0.0 { (time - self.times[from]) / span } else { 0.0 };
        let values = &self.values;
        match self.interpolation {
            Interpolation::Step => values[from],
            Interpolation::Linear if self.is_rotation => {
                let [from, to] = [from, to].map(|key| Quat::from_vec4(values[key]).normalize());
                from.slerp(to, x).into()
            }
            Interpolation::Linear => values[from].lerp(values[to], x),
            Interpolation::CubicSpline => {
                let tangents = values[3 * from + 2] * (1.0 - x) - values[3 * to] * x;
                values[3 * from + 1].lerp(values[3 * to + 1], x * x * (3.0 - 2.0 * x))
                    + tangents * x * (1.0 - x) * span
            }
        }
    }
}

pub(super) struct Clip {
    /// The key is a node's index and a property: 0 for scale, 1 for rotation and 2 for translation.
    tracks: HashMap<(usize, usize), Track>,
    seconds: f32,
}

impl Clip {
    pub(super) fn read(
        container: &Container,
        animation: &Animation<'_>,
        is_bone: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let mut tracks = HashMap::new();
        for channel in animation.channels() {
            let sampler = channel.sampler();
            let node = channel.target().node().index();
            let parts = [Property::Scale, Property::Rotation, Property::Translation];
            let Some(part) = parts.iter().position(|part| *part == channel.target().property()) else {
                continue;
            };
            if !is_bone(node) || tracks.contains_key(&(node, part)) {
                continue;
            }
            let is_rotation = parts[part] == Property::Rotation;
            container.check(&sampler.input(), Dimensions::Scalar, &[DataType::F32])?;
            if is_rotation {
                container.check(
                    &sampler.output(),
                    Dimensions::Vec4,
                    &[DataType::F32, DataType::I16, DataType::I8],
                )?;
            } else {
                container.check(&sampler.output(), Dimensions::Vec3, &[DataType::F32])?;
            }
            let keys = sampler.input().count();
            let interpolation = sampler.interpolation();
            ensure!(keys <= MAX_KEYS, "it has over {MAX_KEYS} keys for one bone");
            let each = if interpolation == Interpolation::CubicSpline { 3 } else { 1 };
            ensure!(sampler.output().count() == each * keys, "its times and its values differ in number");
            let reader = channel.reader(|buffer| container.buffer(&buffer));
            let times: Vec<_> = reader.read_inputs().context("its times cannot be read")?.collect();
            ensure!(
                times.is_sorted() && times.iter().all(|time| time.is_finite()),
                "its times are out of order"
            );
            let values = match reader.read_outputs() {
                Some(ReadOutputs::Rotations(values)) => values.into_f32().map(Vec4::from).collect(),
                Some(ReadOutputs::Scales(values) | ReadOutputs::Translations(values)) => {
                    values.map(|value| Vec3::from(value).extend(0.0)).collect()
                }
                _ => anyhow::bail!("its values cannot be read"),
            };
            tracks.insert((node, part), Track { times, values, interpolation, is_rotation });
        }
        let seconds = tracks.values().flat_map(|track| track.times.last()).copied().fold(0.0, f32::max);
        Ok(Self { tracks, seconds })
    }

    /// A node's scale, rotation and translation, at `share` of the way through the clip.
    pub(super) fn at(&self, node: &Node<'_>, share: f32) -> (Vec3, Quat, Vec3) {
        let (translation, rotation, scale) = node.transform().decomposed();
        let at = |part| self.tracks.get(&(node.index(), part)).map(|track| track.at(share * self.seconds));
        (
            at(0).map_or(scale.into(), Vec4::truncate),
            Quat::from_vec4(at(1).unwrap_or(rotation.into())),
            at(2).map_or(translation.into(), Vec4::truncate),
        )
    }
}
