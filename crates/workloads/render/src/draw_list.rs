//! Builds one frame's drawing instructions: it culls, chooses each level of detail, batches and sorts.

use std::ops::Range;

use fogline_protocol::Motion;
use glam::Vec3;

use crate::{Camera, Mesh, Renderable, detail::Submesh, is_translucent};

/// How far a mesh may be from the true surface, in pixels.
const DETAIL_PIXELS: f32 = 1.0;
/// An object with a smaller radius on screen is left out. Losing an object is worse than blurring it, so this limit
/// grows only with the square root of the coarseness.
const MIN_PIXELS: f32 = 0.4;
/// Past this many draws, the smallest on screen are left out.
pub(crate) const MAX_DRAWS: usize = 16_000;
/// The opacity of a wall that blocks the camera.
const WALL_ALPHA: u32 = 0x18;
/// A wall is in the way if it comes within this share of the camera's distance of the line of sight.
const CLEARANCE: f32 = 0.3;

/// An object to draw, with its current motion.
#[derive(Debug, Clone, Copy)]
pub struct SceneObject<'a> {
    /// The index of the object's source, and its id in that source.
    pub key: (u8, u64),
    pub renderable: &'a Renderable,
    pub motion: Motion,
}

impl SceneObject<'_> {
    /// The key of the player's own avatar, which is never culled.
    pub const AVATAR: (u8, u64) = (u8::MAX, 0);

    /// Whether this wall blocks the view: the camera is behind or inside it, and the target is in front of it.
    fn is_in_the_way(&self, camera: &Camera) -> bool {
        let pose = self.motion.pose;
        let half = self.renderable.scale;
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

/// One submesh of an object, to be drawn in this frame.
#[derive(Debug, Clone, Copy)]
pub struct Draw<'a> {
    pub object: &'a SceneObject<'a>,
    pub rgba: u32,
    pub(crate) submesh: &'a Submesh,
    pub(crate) index: u32,
    pub(crate) lod: usize,
    /// The hash of the mesh.
    hash: u64,
    pub(crate) distance: f32,
    /// The greatest distance of any point of the submesh from its object's origin.
    pub(crate) reach: f32,
}

/// Identifies a draw from frame to frame: its object's key, and the index of its submesh.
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

/// One frame's draws, grouped into batches.
#[derive(Debug, Default)]
pub struct DrawList<'a> {
    draws: Vec<Draw<'a>>,
    /// Each batch's sort key and its range of `draws`. Opaque batches come first, from front to back, which spares the
    /// GPU hidden pixels. Translucent draws follow one by one, from back to front.
    batches: Vec<(f32, Range<usize>)>,
}

impl<'a> DrawList<'a> {
    /// Builds the list for one frame. `coarseness` multiplies the error that is allowed on screen.
    pub fn build(objects: &'a [SceneObject<'a>], camera: &Camera, coarseness: f32) -> Self {
        let mut draws = Vec::with_capacity(objects.len());
        for object in objects
            .iter()
            .filter(|object| object.renderable.rgba & 0xff > 0 || object.key == SceneObject::AVATAR)
        {
            let renderable = object.renderable;
            let pose = object.motion.pose;
            let is_avatar = object.key == SceneObject::AVATAR;
            let is_faded = renderable.is_wall && object.is_in_the_way(camera);
            let rgba = if is_faded { renderable.rgba & !0xff | WALL_ALPHA } else { renderable.rgba };
            let scale = renderable.scale.max_element();
            for (index, submesh) in (0..).zip(renderable.submeshes.iter()) {
                let offset = submesh.centre * renderable.scale;
                let radius = submesh.radius * scale;
                let distance = camera.distance(pose.position + pose.rotation * offset, radius);
                let Some(distance) = distance.or(is_avatar.then_some(crate::camera::NEAR)) else { continue };
                let pixel = coarseness * distance / camera.focal;
                // A level with a submesh left out would have a hole.
                if radius * coarseness.sqrt() >= MIN_PIXELS * pixel
                    || renderable.submeshes.len() > 1
                    || is_avatar
                {
                    let lod = submesh.lod_within(DETAIL_PIXELS * pixel / scale);
                    let hash = submesh.lods[lod].mesh.hash();
                    let reach = offset.length() + radius;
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
        let mut batches = Vec::new();
        let mut start = 0;
        for batch in draws.chunk_by(|a, b| a.hash == b.hash && !is_translucent(b.rgba)) {
            let nearest = batch.iter().map(|draw| draw.distance).fold(f32::MAX, f32::min);
            let rank = if is_translucent(batch[0].rgba) { 1.0 / nearest } else { -1.0 / nearest };
            batches.push((rank, start..start + batch.len()));
            start += batch.len();
        }
        batches.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self { draws, batches }
    }

    /// The batches, in drawing order. All the draws of a batch have the same mesh.
    pub fn batches(&self) -> impl Iterator<Item = &[Draw<'a>]> {
        self.batches.iter().map(|(_, range)| &self.draws[range.clone()])
    }
}
