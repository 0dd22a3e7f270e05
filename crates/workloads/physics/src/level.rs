//! A level's triangles as something that bodies collide with.

use std::{
    fmt,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use fogline_protocol::{AssetHash, Malformed};
use fogline_simulation::{Asset, LevelError, Reserve, TriangleMesh};
use glam::Vec3;
use rapier3d::parry::{
    bounding_volume::Aabb,
    shape::{SharedShape, TriMesh, TriMeshFlags},
};

use crate::{mesh_interior::MeshInterior, origin::Origin};

/// The most memory that a triangle takes while its collision mesh is being built.
const BUILDING_TRIANGLE_BYTES: usize = 280;
/// This many triangles in one place make a dense patch.
const DENSE_TRIANGLES: usize = 64;

/// A triangle mesh: a level, a terrain, or the shape of a moving body. Both sides of a triangle are solid.
///
/// Making a large one takes seconds, so do it while loading. A clone is cheap, and a worker that has
/// a level with the same hash is not sent it again.
#[derive(Clone)]
pub struct Level(Arc<Inner>);

struct Inner {
    hash: AssetHash,
    bytes: Bytes,
    /// The distance from zero within which all of the triangles lie.
    reach: f32,
    /// It takes over ten times the memory of `bytes`, so a reader that simulates nothing leaves it unbuilt.
    built: OnceLock<Arc<Built>>,
}

struct Built {
    mesh: TriangleMesh,
    solid: SharedShape,
    /// A point near the mesh. It is zero unless the mesh is far from zero.
    origin: Origin,
    /// `solid`, relative to `origin`.
    centred: SharedShape,
    has_irregular_edges: bool,
    dense_width: f32,
    weight_bytes: usize,
    /// Only a dynamic body needs it.
    interior: OnceLock<MeshInterior>,
}

impl Built {
    fn new(mesh: TriangleMesh) -> Result<Self, LevelError> {
        let solid = solid_mesh(mesh.vertices().to_vec(), mesh.indices().to_vec())?;
        let origin = Origin::near(solid.local_aabb().center());
        let has_irregular_edges = has_irregular_edges(&solid);
        let dense_width = dense_width(&solid);
        let mut weight_bytes = mesh.weight_bytes() + solid.heap_memory_size();
        let mut shifted = None;
        if origin != Origin::default() {
            let vertices = solid.vertices().iter().map(|vertex| *vertex - origin.0).collect();
            shifted = Some(SharedShape::new(solid_mesh(vertices, solid.indices().to_vec())?));
            weight_bytes += solid.heap_memory_size();
        }
        let solid = SharedShape::new(solid);
        let centred = shifted.unwrap_or_else(|| solid.clone());
        Ok(Self {
            mesh,
            solid,
            origin,
            centred,
            has_irregular_edges,
            dense_width,
            weight_bytes,
            interior: OnceLock::new(),
        })
    }
}

impl Level {
    /// Makes a level of `triangles`, each of which is three indices into `vertices`.
    pub fn new(vertices: &[[f32; 3]], triangles: &[[u32; 3]]) -> Result<Self, LevelError> {
        Self::build(TriangleMesh::new(vertices, triangles)?)
    }

    /// Makes a heightfield that is `width` along X and `depth` along Z, centred on the origin. Each of `rows` has the
    /// heights along X, and the rows follow one another along Z.
    pub fn from_heights(rows: &[impl AsRef<[f32]>], width: f32, depth: f32) -> Result<Self, LevelError> {
        Self::build(TriangleMesh::from_heights(rows, width, depth)?)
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
        let level = Self::outline(&mesh);
        _ = level.0.built.set(Built::new(mesh)?.into());
        Ok(level)
    }

    fn outline(mesh: &TriangleMesh) -> Self {
        let Aabb { mins, maxs } = bounds(mesh);
        let reach = mins.abs().max(maxs.abs()).length();
        Self(Arc::new(Inner {
            hash: mesh.hash(),
            bytes: mesh.bytes().clone(),
            reach,
            built: OnceLock::new(),
        }))
    }

    /// Checks a level's bytes, and puts off building it until something needs its triangles.
    #[doc(hidden)]
    pub fn unbuilt(bytes: Bytes) -> Result<Self, Malformed> {
        Ok(Self::outline(&TriangleMesh::decode(bytes)?))
    }

    /// Shares what an equal level has built, which saves building this one.
    #[doc(hidden)]
    pub fn adopt(&self, equal: &Self) {
        if self == equal {
            _ = self.0.built.set(equal.built().clone());
        }
    }

    fn built(&self) -> &Arc<Built> {
        self.0.built.get_or_init(|| {
            let mesh = TriangleMesh::decode(self.0.bytes.clone()).expect("the bytes have been checked");
            Built::new(mesh).expect("a checked mesh has a triangle").into()
        })
    }

    /// The corners of each triangle.
    pub fn triangles(&self) -> impl Iterator<Item = [Vec3; 3]> {
        self.built().mesh.triangles()
    }

    /// Advice for the level's maker, if it looks as if it is in centimetres or has Z up.
    pub fn suspicion(&self) -> Option<&'static str> {
        self.built().mesh.suspicion()
    }

    /// The SHA-256 by which workers know this level.
    pub fn hash(&self) -> AssetHash {
        self.0.hash
    }

    pub(crate) fn reach(&self) -> f32 {
        self.0.reach
    }

    pub(crate) fn solid(&self) -> &SharedShape {
        &self.built().solid
    }

    pub(crate) fn interior(&self) -> &MeshInterior {
        self.built().interior.get_or_init(|| MeshInterior::of(self.solid()))
    }

    /// A point near the level, and its mesh about that point.
    pub(crate) fn centred(&self) -> (Vec3, &SharedShape) {
        (self.built().origin.0, &self.built().centred)
    }

    /// Whether the mesh is mirrored, doubled or branched anywhere. Parry then cannot tell which edges are buried.
    pub(crate) fn has_irregular_edges(&self) -> bool {
        self.built().has_irregular_edges
    }

    /// The width of the level's densest patch. A smaller body cannot come to touch many triangles at once.
    pub(crate) fn dense_width(&self) -> f32 {
        self.built().dense_width
    }
}

fn bounds(mesh: &TriangleMesh) -> Aabb {
    Aabb::from_points(mesh.triangles().flatten())
}

/// The mesh's tree lists triangles that are near each other together.
fn dense_width(mesh: &TriMesh) -> f32 {
    let in_order: Vec<_> = mesh.bvh().leaves(|_| true).collect();
    let width = |patch: &[u32]| {
        let corners = patch.iter().flat_map(|index| *mesh.triangle(*index).vertices());
        Aabb::from_points(corners).extents().length()
    };
    in_order.chunks_exact(DENSE_TRIANGLES).map(width).fold(f32::INFINITY, f32::min)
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
        &self.built().mesh
    }
}

impl Asset for Level {
    fn decode(bytes: Bytes) -> Result<Self, Malformed> {
        Self::build(TriangleMesh::decode(bytes)?).map_err(|error| Malformed(error.to_string()))
    }

    fn decode_within(bytes: Bytes, reserve: Reserve<'_>) -> Result<Self, Malformed> {
        let mesh = TriangleMesh::decode_within(bytes, reserve)?;
        // A mesh that is far from zero is built twice.
        let builds = if Origin::near(bounds(&mesh).center()) == Origin::default() { 1 } else { 2 };
        reserve(mesh.weight_bytes() + builds * BUILDING_TRIANGLE_BYTES * mesh.indices().len())?;
        Self::build(mesh).map_err(|error| Malformed(error.to_string()))
    }

    fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    fn hash(&self) -> AssetHash {
        self.0.hash
    }

    fn weight_bytes(&self) -> usize {
        self.0.built.get().map_or(self.0.bytes.len(), |built| built.weight_bytes)
    }

    fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1 || self.0.built.get().is_some_and(|built| Arc::strong_count(built) > 1)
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
