//! A level's triangles, and the files that they are read from. Physics and crowds both build on these.

mod blocks;
mod grid;
mod heights;
mod obj;
mod polygon;
mod units;

use std::{fmt, ops::Deref, sync::Arc};

use bytes::Bytes;
use fogline_protocol::{AssetHash, Malformed, limits::MAX_ASSET_BYTES, physics as wire};
use glam::Vec3;
pub use grid::{Grid, GridError, MAX_CELLS, MAX_SIDE_CELLS, check_cells};
use prost::Message;

use crate::{Asset, Reserve, refused::MAX_METRES};

const FORMAT_VERSION: u32 = 1;
/// Decoding takes up to this many times a mesh's bytes, since an index of one byte becomes several of four.
const DECODING_GROWTH: usize = 12;

/// Why a level could not be made.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LevelError {
    /// There is nothing to collide with.
    #[error("the level is empty: it has no triangle with an area (in an OBJ file, no `f` lines)")]
    Empty,
    /// The file or the mesh is too large.
    #[error("the level is too large: the limit is {} MiB", MAX_ASSET_BYTES >> 20)]
    TooLarge,
    /// A vertex, counted from 0, is NaN, infinite or too far away.
    #[error("a vertex of the level, {1}, is not finite or is over {MAX_METRES} m from the origin")]
    BadVertex(usize, String),
    /// A triangle or a face names a vertex that does not exist.
    #[error("a face of the level names a vertex that does not exist")]
    BadIndex,
    /// A grid map could not be read. The text says why.
    #[error("{0}")]
    Map(String),
    /// A heightfield could not be made. The text says why.
    #[error("{0}")]
    Heights(String),
    /// A line of an OBJ file, counted from 1, could not be read.
    #[error("line {line} of the OBJ file, {text:?}, is broken: {expected}")]
    Syntax {
        /// The line's number.
        line: usize,
        /// The start of the line.
        text: String,
        /// What the line should hold.
        expected: &'static str,
    },
}

/// The triangles of a level, checked, with the bytes in which they are stored and uploaded.
#[derive(Clone)]
pub struct TriangleMesh(Arc<Inner>);

struct Inner {
    hash: AssetHash,
    bytes: Bytes,
    vertices: Vec<Vec3>,
    /// Triangles with no area are left out.
    indices: Vec<[u32; 3]>,
}

impl TriangleMesh {
    /// Makes a mesh of `triangles`, each of which is three indices into `vertices`.
    pub fn new(vertices: &[[f32; 3]], triangles: &[[u32; 3]]) -> Result<Self, LevelError> {
        if size_of_val(vertices) + size_of_val(triangles) / 4 > MAX_ASSET_BYTES {
            return Err(LevelError::TooLarge);
        }
        let level =
            wire::Level { version: FORMAT_VERSION, vertices: vertices.concat(), indices: triangles.concat() };
        Self::build(&level, level.encode_to_vec().into())
    }

    /// Makes the mesh of a heightfield that is `width` along X and `depth` along Z, about the origin.
    pub fn from_heights(rows: &[impl AsRef<[f32]>], width: f32, depth: f32) -> Result<Self, LevelError> {
        Self::from_mesh(heights::mesh(rows, width, depth)?, MAX_ASSET_BYTES)
    }

    /// Reads the vertices and faces of a Wavefront OBJ file.
    pub fn from_obj(file: &[u8]) -> Result<Self, LevelError> {
        Self::from_mesh(obj::read(file, MAX_ASSET_BYTES)?, MAX_ASSET_BYTES)
    }

    /// Reads an OBJ file, and gives each of its [triangles](Self::triangles) the `label` of its material's name.
    #[doc(hidden)]
    pub fn from_obj_with_labels<T: Copy + Default>(
        file: &[u8],
        mut label: impl FnMut(&str) -> T,
    ) -> Result<(Self, Vec<T>), LevelError> {
        let mut labels = Vec::new();
        let mut current = T::default();
        let mesh = obj::read_with_materials(file, MAX_ASSET_BYTES, |material, triangles_before| {
            labels.resize(triangles_before, current);
            current = label(material);
        })?;
        labels.resize(mesh.triangles.len(), current);
        let mut kept = (mesh.triangles.iter())
            .map(|triangle| has_area(triangle.map(|index| mesh.vertices[index as usize].into())));
        labels.retain(|_| kept.next() == Some(true));
        Ok((Self::from_mesh(mesh, MAX_ASSET_BYTES)?, labels))
    }

    /// Reads a Moving AI grid map.
    pub fn from_grid(file: &[u8]) -> Result<Self, LevelError> {
        Self::from_mesh(blocks::read(file, MAX_ASSET_BYTES)?, MAX_ASSET_BYTES)
    }

    /// Reads an OBJ file or a grid map, whichever its contents are.
    pub fn read(file: &[u8]) -> Result<Self, LevelError> {
        Self::read_up_to(file, MAX_ASSET_BYTES)
    }

    /// Reads an OBJ file or a grid map, and gives up as soon as its mesh is known to take over `max_bytes` to store.
    pub fn read_up_to(file: &[u8], max_bytes: usize) -> Result<Self, LevelError> {
        let read = if Grid::is_grid_map(file) { blocks::read } else { obj::read };
        Self::from_mesh(read(file, max_bytes)?, max_bytes)
    }

    /// The most memory that [`Self::read_up_to`] takes, besides the file.
    pub fn reading_bytes(file: &[u8], max_bytes: usize) -> usize {
        // A cell of a grid map can become a block of ten triangles, and two characters of an OBJ file one triangle.
        let growth = if Grid::is_grid_map(file) { 400 } else { 24 };
        file.len().saturating_mul(growth).min(2 * file.len() + DECODING_GROWTH * max_bytes)
    }

    fn from_mesh(mesh: obj::Mesh, max_bytes: usize) -> Result<Self, LevelError> {
        let level = wire::Level {
            version: FORMAT_VERSION,
            vertices: mesh.vertices.into_flattened(),
            indices: mesh.triangles.into_flattened(),
        };
        if level.encoded_len() > max_bytes {
            return Err(LevelError::TooLarge);
        }
        Self::build(&level, level.encode_to_vec().into())
    }

    fn build(level: &wire::Level, bytes: Bytes) -> Result<Self, LevelError> {
        if bytes.len() > MAX_ASSET_BYTES {
            return Err(LevelError::TooLarge);
        }
        let vertices: Vec<_> = level.vertices.chunks_exact(3).map(Vec3::from_slice).collect();
        if let Some(at) = vertices.iter().position(|v| !v.is_finite() || v.abs().max_element() > MAX_METRES) {
            return Err(LevelError::BadVertex(at, vertices[at].to_string()));
        }
        if level.indices.iter().any(|&index| index as usize >= vertices.len()) {
            return Err(LevelError::BadIndex);
        }
        let is_kept = |triangle: &&[u32; 3]| has_area(triangle.map(|index| vertices[index as usize]));
        let indices: Vec<_> = level.indices.as_chunks().0.iter().filter(is_kept).copied().collect();
        if indices.is_empty() {
            return Err(LevelError::Empty);
        }
        Ok(Self(Inner { hash: AssetHash::of(&bytes), bytes, vertices, indices }.into()))
    }

    /// The points that [`Self::indices`] refers to.
    pub fn vertices(&self) -> &[Vec3] {
        &self.0.vertices
    }

    /// The three vertices of each triangle that has an area.
    pub fn indices(&self) -> &[[u32; 3]] {
        &self.0.indices
    }

    /// The corners of each triangle.
    pub fn triangles(&self) -> impl Iterator<Item = [Vec3; 3]> {
        self.0.indices.iter().map(|triangle| triangle.map(|index| self.0.vertices[index as usize]))
    }

    /// Advice for the level's maker, if it looks as if it is in centimetres or has Z up.
    pub fn suspicion(&self) -> Option<&'static str> {
        units::suspicion(&self.triangles().collect::<Vec<_>>())
    }
}

fn has_area([a, b, c]: [Vec3; 3]) -> bool {
    (b - a).cross(c - a).length_squared() > 1e-20
}

/// A [`TriangleMesh`], or anything that dereferences to one, as a physics `Level` does.
pub trait AsTriangleMesh {
    /// The triangles.
    fn as_triangle_mesh(&self) -> &TriangleMesh;
}

impl AsTriangleMesh for TriangleMesh {
    fn as_triangle_mesh(&self) -> &TriangleMesh {
        self
    }
}

impl<T: Deref<Target: AsTriangleMesh>> AsTriangleMesh for T {
    fn as_triangle_mesh(&self) -> &TriangleMesh {
        self.deref().as_triangle_mesh()
    }
}

impl Asset for TriangleMesh {
    fn decode(bytes: Bytes) -> Result<Self, Malformed> {
        let level = wire::Level::decode(bytes.clone())?;
        if level.version != FORMAT_VERSION {
            return Err(Malformed(format!("level format {} is not {FORMAT_VERSION}", level.version)));
        }
        Self::build(&level, bytes).map_err(|error| Malformed(error.to_string()))
    }

    fn decode_within(bytes: Bytes, reserve: Reserve<'_>) -> Result<Self, Malformed> {
        reserve(DECODING_GROWTH * bytes.len())?;
        Self::decode(bytes)
    }

    fn weight_bytes(&self) -> usize {
        self.0.bytes.len() + size_of_val(self.vertices()) + size_of_val(self.indices())
    }

    fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    fn hash(&self) -> AssetHash {
        self.0.hash
    }
}

impl fmt::Debug for TriangleMesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TriangleMesh({})", self.0.hash)
    }
}
