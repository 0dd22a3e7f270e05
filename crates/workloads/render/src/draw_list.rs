//! Builds one frame's drawing instructions: it culls, chooses each level of detail, batches and sorts.

use std::ops::Range;

use fogline_protocol::Motion;
use glam::Vec3;

use crate::{Camera, Mesh, Renderable, detail::Submesh, is_translucent};

/// How far a mesh may be from the true surface, and the radius under which a thing is left out. To lose a thing is
/// worse than to blur it, so the second grows only with the root of the coarseness.
const DETAIL_PIXELS: f32 = 1.0;
const MIN_PIXELS: f32 = 0.4;
/// Past this many draws, the smallest on screen are left out.
pub(crate) const MAX_DRAWS: usize = 16_000;
/// Of a wall that is in the way.
const WALL_ALPHA: u32 = 0x18;
/// A wall is in the way if it comes within this share of the camera's distance of the line of sight.
const CLEARANCE: f32 = 0.3;

/// An object, as it is now.
#[derive(Debug, Clone, Copy)]
pub struct SceneObject<'a> {
    /// Which source it is from, and its id there.
    pub key: (u8, u64),
    pub renderable: &'a Renderable,
    pub motion: Motion,
}

impl SceneObject<'_> {
    /// The key of the player's own avatar, which is never culled.
    pub const AVATAR: (u8, u64) = (u8::MAX, 0);

    /// Whether it is a wall that the camera is behind or in, and its target in front of.
    fn is_in_the_way(&self, camera: &Camera) -> bool {
        let (pose, half) = (self.motion.pose, self.renderable.scale);
        let [eye, target] =
            [camera.eye, camera.target].map(|point| pose.rotation.inverse() * (point - pose.position));
        (0..3).any(|axis| {
            let [behind, ahead] = [eye, target].map(|point| point[axis] * target[axis].signum() - half[axis]);
            let crossing = eye.lerp(target, behind / (behind - ahead));
            behind < 0.0
                && ahead > 0.0
                && (crossing.abs() - half).max_element() <= CLEARANCE * eye.distance(target)
        })
    }
}

/// One part of a thing, to be drawn.
#[derive(Debug, Clone, Copy)]
pub struct Draw<'a> {
    pub object: &'a SceneObject<'a>,
    pub rgba: u32,
    pub(crate) submesh: &'a Submesh,
    pub(crate) index: u32,
    pub(crate) lod: usize,
    /// That of its mesh.
    hash: u64,
    pub(crate) distance: f32,
    /// No point of it is further from its thing's origin.
    pub(crate) reach: f32,
}

pub(crate) type Key = ((u8, u64), u32);

impl<'a> Draw<'a> {
    pub fn mesh(&self) -> &'a Mesh {
        &self.submesh.lods[self.lod].mesh
    }

    pub fn scale(&self) -> Vec3 {
        self.object.renderable.scale
    }

    pub(crate) fn key(&self) -> Key {
        (self.object.key, self.index)
    }
}

#[derive(Debug, Default)]
pub struct DrawList<'a> {
    draws: Vec<Draw<'a>>,
    /// What is opaque from front to back, which spares the GPU hidden pixels. Then each that is not, from back to front.
    batches: Vec<(f32, Range<usize>)>,
}

impl<'a> DrawList<'a> {
    /// `coarseness` is how many times the usual error is allowed.
    pub fn build(objects: &'a [SceneObject<'a>], camera: &Camera, coarseness: f32) -> Self {
        let mut draws = Vec::with_capacity(objects.len());
        for object in objects
            .iter()
            .filter(|object| object.renderable.rgba & 0xff > 0 || object.key == SceneObject::AVATAR)
        {
            let (renderable, pose, is_avatar) =
                (object.renderable, object.motion.pose, object.key == SceneObject::AVATAR);
            let is_faded = renderable.is_wall && object.is_in_the_way(camera);
            let rgba = if is_faded { renderable.rgba & !0xff | WALL_ALPHA } else { renderable.rgba };
            let scale = renderable.scale.max_element();
            for (index, submesh) in (0..).zip(renderable.submeshes.iter()) {
                let (offset, radius) = (submesh.centre * renderable.scale, submesh.radius * scale);
                let distance = camera.distance(pose.position + pose.rotation * offset, radius);
                let Some(distance) = distance.or(is_avatar.then_some(crate::camera::NEAR)) else { continue };
                let pixel = coarseness * distance / camera.focal;
                // A level with a part left out would have a hole.
                if radius * coarseness.sqrt() >= MIN_PIXELS * pixel
                    || renderable.submeshes.len() > 1
                    || is_avatar
                {
                    let lod = submesh.lod_within(DETAIL_PIXELS * pixel / scale);
                    let (hash, reach) = (submesh.lods[lod].mesh.hash(), offset.length() + radius);
                    draws.push(Draw { object, rgba, submesh, index, lod, hash, distance, reach });
                }
            }
        }
        if draws.len() > MAX_DRAWS {
            let smallness =
                |draw: &Draw<'_>| draw.distance / (draw.submesh.radius * draw.scale().max_element());
            draws.select_nth_unstable_by(MAX_DRAWS, |a, b| smallness(a).total_cmp(&smallness(b)));
            draws.truncate(MAX_DRAWS);
        }
        draws.sort_unstable_by_key(|draw| (is_translucent(draw.rgba), draw.hash));
        let (mut batches, mut start) = (Vec::new(), 0);
        for batch in draws.chunk_by(|a, b| a.hash == b.hash && !is_translucent(b.rgba)) {
            let nearest = batch.iter().map(|draw| draw.distance).fold(f32::MAX, f32::min);
            let rank = if is_translucent(batch[0].rgba) { 1.0 / nearest } else { -1.0 / nearest };
            batches.push((rank, start..start + batch.len()));
            start += batch.len();
        }
        batches.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self { draws, batches }
    }

    /// In the order of drawing. The draws of each have one mesh.
    pub fn batches(&self) -> impl Iterator<Item = &[Draw<'a>]> {
        self.batches.iter().map(|(_, range)| &self.draws[range.clone()])
    }
}
