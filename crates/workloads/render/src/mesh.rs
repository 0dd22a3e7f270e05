//! Triangles as a GPU takes them, with each vertex packed 10-10-10-2.

use bytes::BufMut;
use fogline_protocol::{AssetHash, render as wire};
use glam::{UVec3, Vec3};
use prost::Message;
use rustc_hash::FxHashMap;

pub(crate) const MAX_COORDINATE: f32 = 1_023.0;
/// With no more triangles than this in a mesh, every corner can have a 16-bit index.
pub(crate) const MAX_TRIANGLES: usize = u16::MAX as usize / 3;

pub(crate) type Triangle = [Vec3; 3];

/// A packed triangle mesh. Meshes that look the same have the same hash.
#[derive(Debug, Clone, PartialEq)]
pub struct Mesh(pub(crate) wire::Mesh);

/// The least and the greatest corner of the box round some points.
pub(crate) fn bounds(points: impl IntoIterator<Item = Vec3>) -> [Vec3; 2] {
    points
        .into_iter()
        .fold([Vec3::MAX, Vec3::MIN], |[least, most], point| [least.min(point), most.max(point)])
}

impl Mesh {
    /// Packs triangles by rounding each corner to a lattice. A triangle whose corners then coincide is left out.
    pub(crate) fn pack(triangles: impl IntoIterator<Item = Triangle>, origin: Vec3, step: Vec3) -> Self {
        let mut known = FxHashMap::default();
        let mut vertices = Vec::new();
        let mut indices = Vec::new();
        for corners in triangles.into_iter().take(MAX_TRIANGLES) {
            let [a, b, c] = corners.map(|corner| {
                let UVec3 { x, y, z } =
                    ((corner - origin) / step).round().min(Vec3::splat(MAX_COORDINATE)).as_uvec3();
                x | y << 10 | z << 20
            });
            for vertex in [a, b, c].into_iter().filter(|_| a != b && b != c && c != a) {
                indices.put_u16_le(*known.entry(vertex).or_insert_with(|| {
                    vertices.put_u32_le(vertex);
                    (vertices.len() / 4 - 1) as u16
                }));
            }
        }
        let [origin, step] = [origin, step].map(|vector| vector.to_array().into());
        let mesh =
            wire::Mesh { id: 0, hash: 0, origin, step, vertices: vertices.into(), indices: indices.into() };
        let hash = AssetHash::of(&mesh.encode_to_vec()).as_bytes().first_chunk().copied().unwrap_or_default();
        Self(wire::Mesh { hash: u64::from_le_bytes(hash), ..mesh })
    }

    /// Packs triangles on the finest lattice that holds them all.
    pub(crate) fn fitted(triangles: Vec<Triangle>) -> Self {
        let [least, most] = bounds(triangles.iter().flatten().copied());
        Self::pack(triangles, least, (most - least).max(Vec3::splat(1e-6)) / MAX_COORDINATE)
    }

    pub fn hash(&self) -> u64 {
        self.0.hash
    }

    pub fn bytes(&self) -> usize {
        self.0.vertices.len() + self.0.indices.len()
    }

    pub fn triangle_count(&self) -> usize {
        self.0.indices.len() / 6
    }

    pub fn triangles(&self) -> impl Iterator<Item = [Vec3; 3]> {
        let origin = crate::vector(&self.0.origin);
        let step = crate::vector(&self.0.step);
        let corner = move |index: [u8; 2]| {
            let vertex = self.0.vertices.as_chunks().0.get(usize::from(u16::from_le_bytes(index)));
            let vertex = vertex.copied().map_or(0, u32::from_le_bytes);
            origin + step * (UVec3::new(vertex, vertex >> 10, vertex >> 20) & 0x3ff).as_vec3()
        };
        self.0.indices.as_chunks().0.as_chunks().0.iter().map(move |indices: &[_; 3]| indices.map(corner))
    }
}
