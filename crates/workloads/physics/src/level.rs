//! A level's triangles as something that bodies collide with.

use std::{fmt, ops::Deref, sync::Arc};

use bytes::Bytes;
use fogline_protocol::{AssetHash, Malformed};
use fogline_simulation::{Asset, LevelError, TriangleMesh};
use glam::Vec3;
use rapier3d::parry::shape::{SharedShape, TriMesh, TriMeshFlags};

use crate::origin::Origin;

/// A triangle mesh for static geometry. Both sides of a triangle are solid.
///
/// Making a large one takes seconds, so do it while loading. A clone is cheap, and a worker that has
/// a level with the same hash is not sent it again.
#[derive(Clone)]
pub struct Level(Arc<Inner>);

struct Inner {
    mesh: TriangleMesh,
    solid: SharedShape,
    /// A point near the mesh. It is zero unless the mesh is far from zero.
    origin: Origin,
    /// `solid`, relative to `origin`.
    centred: SharedShape,
    has_irregular_edges: bool,
}

impl Level {
    /// Makes a level of `triangles`, each of which is three indices into `vertices`.
    pub fn new(vertices: &[[f32; 3]], triangles: &[[u32; 3]]) -> Result<Self, LevelError> {
        Self::build(TriangleMesh::new(vertices, triangles)?)
    }

    /// Reads the vertices and faces of a Wavefront OBJ file. A face may be any simple polygon, convex or not.
    pub fn from_obj(file: &[u8]) -> Result<Self, LevelError> {
        Self::build(TriangleMesh::from_obj(file)?)
    }

    /// Reads a Moving AI grid map, as flat ground at height 0 with a block 3 m high on each blocked cell.
    pub fn from_grid(file: &[u8]) -> Result<Self, LevelError> {
        Self::build(TriangleMesh::from_grid(file)?)
    }

    /// Reads an OBJ file or a grid map, whichever its contents are.
    pub fn read(file: &[u8]) -> Result<Self, LevelError> {
        Self::build(TriangleMesh::read(file)?)
    }

    fn build(mesh: TriangleMesh) -> Result<Self, LevelError> {
        let solid = solid_mesh(mesh.vertices().to_vec(), mesh.indices().to_vec())?;
        let origin = Origin::near(solid.local_aabb().center());
        let has_irregular_edges = has_irregular_edges(&solid);
        let mut shifted = None;
        if origin != Origin::default() {
            let vertices = solid.vertices().iter().map(|vertex| *vertex - origin.0).collect();
            shifted = Some(SharedShape::new(solid_mesh(vertices, solid.indices().to_vec())?));
        }
        let solid = SharedShape::new(solid);
        let centred = shifted.unwrap_or_else(|| solid.clone());
        Ok(Self(Arc::new(Inner { mesh, solid, origin, centred, has_irregular_edges })))
    }

    /// The corners of each triangle.
    pub fn triangles(&self) -> impl Iterator<Item = [Vec3; 3]> {
        self.0.mesh.triangles()
    }

    /// Advice for the level's maker, if it looks as if it is in centimetres or has Z up.
    pub fn suspicion(&self) -> Option<&'static str> {
        self.0.mesh.suspicion()
    }

    /// The SHA-256 by which workers know this level.
    pub fn hash(&self) -> AssetHash {
        self.0.mesh.hash()
    }

    pub(crate) fn solid(&self) -> &SharedShape {
        &self.0.solid
    }

    /// A point near the level, and its mesh about that point.
    pub(crate) fn centred(&self) -> (Vec3, &SharedShape) {
        (self.0.origin.0, &self.0.centred)
    }

    /// Whether the mesh is mirrored, doubled or branched anywhere. Parry then cannot tell which edges are buried.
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

/// Code other than physics, such as the baking of a navigation mesh, sees a level as its triangles.
impl Deref for Level {
    type Target = TriangleMesh;

    fn deref(&self) -> &TriangleMesh {
        &self.0.mesh
    }
}

impl Asset for Level {
    fn decode(bytes: Bytes) -> Result<Self, Malformed> {
        Self::build(TriangleMesh::decode(bytes)?).map_err(|error| Malformed(error.to_string()))
    }

    fn bytes(&self) -> &Bytes {
        self.0.mesh.bytes()
    }

    fn hash(&self) -> AssetHash {
        self.0.mesh.hash()
    }
}

impl PartialEq for Level {
    fn eq(&self, other: &Self) -> bool {
        self.hash() == other.hash()
    }
}

impl fmt::Debug for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Level({})", self.hash())
    }
}
