//! Triangle meshes that do not change.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use fogline_navigation::Grid;
use fogline_protocol::{AssetHash, Malformed, limits::MAX_ASSET_BYTES, physics as wire};
use glam::Vec3;
use prost::Message;
use rapier3d::parry::shape::{SharedShape, TriMesh, TriMeshFlags};

use crate::{Asset, physics::origin::Origin, refused::MAX_METRES};

const FORMAT_VERSION: u32 = 1;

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
    /// A triangle or a face names a vertex that there is not.
    #[error("a face of the level names a vertex that does not exist")]
    BadIndex,
    /// A grid map could not be read. The text says why.
    #[error("{0}")]
    Map(String),
    /// A line of an OBJ file, counted from 1, could not be read.
    #[error("line {line} of the OBJ file, {text:?}, is broken: {expected}")]
    Syntax {
        /// Its number.
        line: usize,
        /// How it begins.
        text: String,
        /// What it should hold.
        expected: &'static str,
    },
}

/// A triangle mesh for static geometry. Both sides of a triangle are solid.
///
/// Making a large one takes seconds, so do it while loading. A clone is cheap, and a worker that has
/// a level with the same hash is not sent it again.
#[derive(Clone)]
pub struct Level(Arc<Inner>);

struct Inner {
    hash: AssetHash,
    bytes: Bytes,
    solid: SharedShape,
    /// The same mesh about an origin of its own, which is the level's unless that is far away.
    centred: (Origin, SharedShape),
    has_irregular_edges: bool,
}

impl Level {
    /// Makes a level of `triangles`, each of which is three indices into `vertices`.
    pub fn new(vertices: &[[f32; 3]], triangles: &[[u32; 3]]) -> Result<Self, LevelError> {
        if size_of_val(vertices) + size_of_val(triangles) / 4 > MAX_ASSET_BYTES {
            return Err(LevelError::TooLarge);
        }
        let level =
            wire::Level { version: FORMAT_VERSION, vertices: vertices.concat(), indices: triangles.concat() };
        Self::build(&level, level.encode_to_vec().into())
    }

    /// Reads the vertices and faces of a Wavefront OBJ file. A face may be any simple polygon, convex or not.
    pub fn from_obj(file: &[u8]) -> Result<Self, LevelError> {
        if file.len() > MAX_ASSET_BYTES {
            return Err(LevelError::TooLarge);
        }
        let mesh = crate::obj::read(file)?;
        Self::new(&mesh.vertices, &mesh.triangles)
    }

    /// Reads a Moving AI grid map, as flat ground at height 0 with a block 3 m high on each blocked cell.
    pub fn from_grid(file: &[u8]) -> Result<Self, LevelError> {
        let mesh =
            crate::blocks::build(&Grid::read(file).map_err(|error| LevelError::Map(error.to_string()))?)?;
        Self::new(&mesh.vertices, &mesh.triangles)
    }

    /// Reads an OBJ file or a grid map, whichever its contents are.
    pub fn read(file: &[u8]) -> Result<Self, LevelError> {
        if Grid::is_meant(file) { Self::from_grid(file) } else { Self::from_obj(file) }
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
        let has_area = |triangle: &&[u32; 3]| {
            let [a, b, c] = triangle.map(|index| vertices[index as usize]);
            (b - a).cross(c - a).length_squared() > 1e-20
        };
        let triangles: Vec<_> = level.indices.as_chunks().0.iter().filter(has_area).copied().collect();
        let mesh = solid_mesh(vertices, triangles)?;
        let (origin, has_irregular_edges) =
            (Origin::near(mesh.local_aabb().center()), has_irregular_edges(&mesh));
        let shifted = (origin != Origin::default()).then(|| {
            solid_mesh(
                mesh.vertices().iter().map(|vertex| *vertex - origin.0).collect(),
                mesh.indices().to_vec(),
            )
        });
        let solid = SharedShape::new(mesh);
        let centred = (origin, shifted.transpose()?.map_or_else(|| solid.clone(), SharedShape::new));
        Ok(Self(Arc::new(Inner { hash: AssetHash::of(&bytes), bytes, solid, centred, has_irregular_edges })))
    }

    /// The corners of each triangle.
    pub fn triangles(&self) -> impl Iterator<Item = [Vec3; 3]> {
        self.0.solid.as_trimesh().into_iter().flat_map(TriMesh::triangles).map(|t| [t.a, t.b, t.c])
    }

    /// Advice for the level's maker, if it looks as if it is in centimetres or has Z up.
    pub fn suspicion(&self) -> Option<&'static str> {
        crate::units::suspicion(&self.triangles().collect::<Vec<_>>())
    }

    /// The SHA-256 by which workers know this level.
    pub fn hash(&self) -> AssetHash {
        self.0.hash
    }

    pub(crate) fn solid(&self) -> &SharedShape {
        &self.0.solid
    }

    /// A point near the level, and its mesh about that point.
    pub(crate) fn centred(&self) -> (Vec3, &SharedShape) {
        (self.0.centred.0.0, &self.0.centred.1)
    }

    /// Whether it is mirrored, doubled or branches anywhere. Parry then cannot tell which of its edges are buried.
    pub(crate) fn has_irregular_edges(&self) -> bool {
        self.0.has_irregular_edges
    }
}

fn solid_mesh(vertices: Vec<Vec3>, triangles: Vec<[u32; 3]>) -> Result<TriMesh, LevelError> {
    // Without this flag, a box that slides over flat ground trips on the edges between its triangles.
    TriMesh::with_flags(vertices, triangles, TriMeshFlags::FIX_INTERNAL_EDGES_TWO_SIDED)
        .map_err(|_| LevelError::Empty)
}

/// In a surface that is wound one way, no two triangles run along an edge in the same direction.
fn has_irregular_edges(mesh: &TriMesh) -> bool {
    let mut edges: Vec<_> = mesh.indices().iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]).collect();
    edges.sort_unstable();
    edges.windows(2).any(|pair| pair[0] == pair[1])
}

impl Asset for Level {
    fn decode(bytes: Bytes) -> Result<Self, Malformed> {
        let level = wire::Level::decode(bytes.clone())?;
        if level.version != FORMAT_VERSION {
            return Err(Malformed(format!("level format {} is not {FORMAT_VERSION}", level.version)));
        }
        Self::build(&level, bytes).map_err(|error| Malformed(error.to_string()))
    }

    fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    fn hash(&self) -> AssetHash {
        self.0.hash
    }
}

impl PartialEq for Level {
    fn eq(&self, other: &Self) -> bool {
        self.0.hash == other.0.hash
    }
}

impl fmt::Debug for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Level({})", self.0.hash)
    }
}
