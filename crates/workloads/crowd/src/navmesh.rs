//! The navigation mesh that a game bakes from a level.

use std::{
    fmt,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use fogline_navigation::{Area, AreaCosts, AreaSet, BakeSettings, Heightfield, NavMeshError, RectMesh, Spot};
use fogline_protocol::{AssetHash, LinkId, Malformed, Pose};
use fogline_simulation::{AsTriangleMesh, Asset, Refused, Reserve, refused::count};
use glam::Vec3;
use parking_lot::Mutex;

use crate::{Link, NavMeshBuilder, NavQuery, NoPath, PathOptions, agent::MAX_RADIUS, link::MAX_LINKS};

/// How far a point may be from walkable ground in plan view, in metres, and still be moved onto it.
pub(crate) const SNAP: f32 = 2.0;
/// How far a point may be above or below walkable ground, in metres, and still be moved onto it.
pub(crate) const SNAP_HEIGHT: f32 = 4.0;
/// Decoding takes up to this many times a mesh's bytes, since a patch of two bytes becomes a message of sixty.
const DECODING_GROWTH: usize = 32;
/// How many sizes of agent a group may have.
pub(crate) const MAX_SIZES: usize = 8;
/// How many meshes, each for a size and a set of forbidden areas, are kept ready.
const MAX_READY_MESHES: usize = 2 * MAX_SIZES;

/// A radius, rounded up to one of the few for which meshes are cut. It is in twentieths of a metre.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AgentSize(u8);

impl AgentSize {
    pub(crate) const POINT: Self = Self(0);

    pub(crate) fn of(radius: f32) -> Self {
        let steps = (radius.clamp(0.0, MAX_RADIUS) * 20.0 - 1e-3).ceil() as u8;
        Self(steps.next_multiple_of(if steps <= 10 {
            1
        } else if steps <= 30 {
            2
        } else {
            5
        }))
    }

    pub(crate) fn radius(self) -> f32 {
        f32::from(self.0) / 20.0
    }
}

/// Names one of the meshes that are cut from a level's ground.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MeshKey {
    pub(crate) size: AgentSize,
    pub(crate) forbidden: AreaSet,
}

/// One polygon of a navigation mesh, for drawing it or for choosing places on it.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Surface {
    /// Seen from above it is a rectangle, from its least corner to its greatest and back, anticlockwise.
    pub corners: [Vec3; 4],
    /// There is a path between any two surfaces with the same region.
    pub region: u32,
    /// The kind of ground.
    pub area: Area,
}

/// Where agents can walk in a level, whatever their radius.
///
/// Baking a large one takes seconds, so do it while loading, or ship its [bytes](Self::to_bytes). A clone is
/// cheap, and a worker that has one with the same hash is not sent it again.
#[derive(Clone)]
pub struct NavMesh(Arc<Inner>);

struct Inner {
    suspicion: Option<&'static str>,
    /// The encoding and its hash. A mesh that changes in mid-game seldom needs them.
    encoded: OnceLock<(Bytes, AssetHash)>,
    field: Arc<Heightfield>,
    /// The meshes that have been cut for each size of agent and set of forbidden areas. The most recently used is last.
    meshes: Mutex<Vec<(MeshKey, Arc<RectMesh>)>>,
    /// The memory of the field, of the encoding and of `meshes`. It can be read while a mesh is being cut.
    weight_bytes: AtomicUsize,
    /// Roughly the most memory that one more mesh takes.
    mesh_bytes: OnceLock<usize>,
}

impl NavMesh {
    /// The meshes that `previous` has ready are carried over, if it is the same level but for some tiles.
    pub(crate) fn new(
        field: Arc<Heightfield>,
        suspicion: Option<&'static str>,
        previous: Option<&Self>,
    ) -> Self {
        let ready = previous.map(|previous| previous.0.meshes.lock().clone()).unwrap_or_default();
        let carry_over =
            |(key, mesh): (MeshKey, Arc<RectMesh>)| Some((key, Arc::new(mesh.on_field(field.clone(), &[])?)));
        let meshes: Vec<_> = ready.into_iter().filter_map(carry_over).collect();
        let mesh_bytes: usize = meshes.iter().map(|(_, mesh)| mesh.bytes()).sum();
        Self(Arc::new(Inner {
            encoded: OnceLock::new(),
            weight_bytes: AtomicUsize::new(field.bytes() + mesh_bytes),
            mesh_bytes: OnceLock::new(),
            field,
            meshes: meshes.into(),
            suspicion,
        }))
    }

    fn encoded(&self, encode: impl FnOnce() -> Bytes) -> &(Bytes, AssetHash) {
        self.0.encoded.get_or_init(|| {
            let bytes = encode();
            self.0.weight_bytes.fetch_add(bytes.len(), Relaxed);
            let hash = AssetHash::of(&bytes);
            (bytes, hash)
        })
    }

    /// Finds the walkable ground of a level: its slopes, its steps and each of its floors. For areas, or a level that
    /// changes, use a [`NavMeshBuilder`].
    pub fn bake(level: &impl AsTriangleMesh, settings: &BakeSettings) -> Result<Self, NavMeshError> {
        let mut builder = NavMeshBuilder::new(settings)?;
        builder.add_level(level, Pose::default(), Area::GROUND)?;
        builder.bake()
    }

    /// The [advice](fogline_simulation::TriangleMesh::suspicion) for the level that this was baked from.
    pub fn suspicion(&self) -> Option<&'static str> {
        self.0.suspicion
    }

    /// Reads a Moving AI grid map. Cell (x, y) is the 1 m square whose centre is (x + 0.5, 0, y + 0.5).
    pub fn from_grid(file: &[u8]) -> Result<Self, NavMeshError> {
        let mut builder = NavMeshBuilder::new(&BakeSettings::default())?;
        builder.add_grid(file)?;
        builder.bake()
    }

    /// Reads a grid map, or reads an OBJ file and bakes it, whichever its contents are.
    pub fn read(file: &[u8], settings: &BakeSettings) -> Result<Self, NavMeshError> {
        let mut builder = NavMeshBuilder::new(settings)?;
        builder.add_file(file)?;
        builder.bake()
    }

    /// Reads what [`Self::to_bytes`] gave, in this release or an earlier one.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, NavMeshError> {
        Self::decode(Bytes::copy_from_slice(bytes)).map_err(|error| NavMeshError::Unreadable(error.0))
    }

    /// The baked mesh, to keep in a file.
    pub fn to_bytes(&self) -> &[u8] {
        Asset::bytes(self)
    }

    /// The SHA-256 by which workers know this mesh.
    pub fn hash(&self) -> AssetHash {
        Asset::hash(self)
    }

    /// Cuts the polygons for agents of this radius now, as the first use of it otherwise would in mid-game.
    pub fn prepare(&self, radius: f32) {
        self.mesh(AgentSize::of(radius));
    }

    /// The polygons in which the centre of an agent of this radius may be.
    pub fn surfaces(&self, radius: f32) -> Vec<Surface> {
        self.mesh(AgentSize::of(radius))
            .quads()
            .map(|(corners, region, area)| Surface { corners, region, area })
            .collect()
    }

    /// Where an agent of this radius would stand if it were put at `point`, with no obstacles about.
    pub fn nearest(&self, point: impl Into<Vec3>, radius: f32) -> Option<Vec3> {
        let spot = snap(&self.mesh(AgentSize::of(radius)), point.into())?;
        Some(self.field().to_world(spot.at, spot.height))
    }

    /// The points of the cheapest path in plan view, with no obstacles or links about. It has a point at each turn, and
    /// wherever the slope changes.
    pub fn path(
        &self,
        from: impl Into<Vec3>,
        to: impl Into<Vec3>,
        options: PathOptions,
    ) -> Result<Vec<Vec3>, NoPath> {
        Ok(self.query(options, &[])?.path(from, to)?.points)
    }

    /// Prepares to find paths, cast rays and choose points for one kind of agent. A link's id is its index in `links`.
    pub fn query(&self, options: PathOptions, links: &[Link]) -> Result<NavQuery, Refused> {
        count("links", links.len(), MAX_LINKS)?;
        links.iter().try_for_each(|link| link.check_on(self))?;
        let links: Vec<_> = (0..).map(LinkId).zip(links.iter().copied()).collect();
        NavQuery::new(self, options, &links, &[])
    }

    /// Roughly the most memory that the mesh for one more size of agent takes.
    #[doc(hidden)]
    pub fn mesh_bytes(&self) -> usize {
        *self.0.mesh_bytes.get_or_init(|| self.field().mesh_bytes())
    }

    pub(crate) fn field(&self) -> &Arc<Heightfield> {
        &self.0.field
    }

    /// Whether the two are clones of one mesh.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The key of the mesh for an agent. Kinds share a mesh if they are forbidden the same of this level's areas.
    pub(crate) fn key(&self, size: AgentSize, costs: &AreaCosts) -> MeshKey {
        MeshKey { size, forbidden: costs.forbidden().intersection(self.field().areas()) }
    }

    /// The mesh of all the ground that an agent of this size fits on.
    pub(crate) fn mesh(&self, size: AgentSize) -> Arc<RectMesh> {
        self.mesh_for(MeshKey { size, forbidden: AreaSet::default() })
    }

    pub(crate) fn mesh_for(&self, key: MeshKey) -> Arc<RectMesh> {
        let whole = (!key.forbidden.is_empty()).then(|| self.mesh(key.size));
        let mut meshes = self.0.meshes.lock();
        let ready = meshes.iter().position(|(own, _)| *own == key).map(|at| meshes.remove(at).1);
        let mesh = ready.unwrap_or_else(|| {
            let mesh = match whole {
                Some(whole) => whole.without_areas(key.forbidden, &[]),
                None => RectMesh::new(self.0.field.clone(), key.size.radius()),
            };
            self.0.weight_bytes.fetch_add(mesh.bytes(), Relaxed);
            mesh.into()
        });
        if meshes.len() == MAX_READY_MESHES {
            self.0.weight_bytes.fetch_sub(meshes.remove(0).1.bytes(), Relaxed);
        }
        meshes.push((key, mesh.clone()));
        mesh
    }
}

/// The spot on `mesh` that is nearest to a spot on `ground`, the mesh for a point. Making room for an agent's radius
/// never takes it through a wall, or to another floor.
pub(crate) fn make_room(ground: &RectMesh, mesh: &RectMesh, spot: Spot) -> Option<Spot> {
    let margin = 1.5 * mesh.radius() + mesh.field().cell_size();
    let is_open = |other: Spot| ground.has_line_of_sight(spot, mesh.waypoint(other));
    mesh.nearest_where((spot.at, spot.height), margin, SNAP_HEIGHT, is_open)
}

/// The spot on the mesh to which an agent or a goal at `point` is moved, if there is one near enough.
pub(crate) fn snap(mesh: &RectMesh, point: Vec3) -> Option<Spot> {
    if point.is_finite() { mesh.nearest(point, SNAP + mesh.radius(), SNAP_HEIGHT) } else { None }
}

impl Asset for NavMesh {
    fn decode(bytes: Bytes) -> Result<Self, Malformed> {
        let field = Heightfield::decode(&bytes)
            .map_err(|error| Malformed(format!("this is no baked navigation mesh: {error}")))?;
        let mesh = Self::new(field.into(), None, None);
        mesh.encoded(|| bytes);
        Ok(mesh)
    }

    fn decode_within(bytes: Bytes, reserve: Reserve<'_>) -> Result<Self, Malformed> {
        reserve(DECODING_GROWTH * bytes.len())?;
        let mesh = Self::decode(bytes)?;
        reserve(mesh.weight_bytes() + mesh.mesh_bytes())?;
        Ok(mesh)
    }

    fn bytes(&self) -> &Bytes {
        let (bytes, _) = self.encoded(|| self.field().encode().into());
        bytes
    }

    fn hash(&self) -> AssetHash {
        let (_, hash) = self.encoded(|| self.field().encode().into());
        *hash
    }

    fn weight_bytes(&self) -> usize {
        self.0.weight_bytes.load(Relaxed)
    }

    fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

impl PartialEq for NavMesh {
    fn eq(&self, other: &Self) -> bool {
        self.is(other) || self.hash() == other.hash()
    }
}

impl fmt::Debug for NavMesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NavMesh({})", self.hash())
    }
}
