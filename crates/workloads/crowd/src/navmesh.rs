//! The navigation mesh that a game bakes from a level, and the path queries that it can make on it directly.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use fogline_navigation::{
    BakeSettings, Heightfield, NavMeshError, PathSearch, RectMesh, SearchOutcome, Spot, Waypoint,
};
use fogline_protocol::{AssetHash, Malformed, limits::MAX_ASSET_BYTES};
use fogline_simulation::{
    AsTriangleMesh, Asset, Grid, LevelError, Refused, Reserve, TriangleMesh,
    refused::{MAX_METRES, number, vector},
};
use glam::{Vec3, Vec3Swizzles};
use parking_lot::Mutex;

use crate::agent::MAX_RADIUS;

/// How far a point may be from walkable ground in plan view, in metres, and still be moved onto it.
pub(crate) const SNAP: f32 = 2.0;
/// How far a point may be above or below walkable ground, in metres, and still be moved onto it.
pub(crate) const SNAP_HEIGHT: f32 = 4.0;
const MAX_SNAP: f32 = 50.0;
/// Decoding takes up to this many times a mesh's bytes, since a patch of two bytes becomes a message of sixty.
const DECODING_GROWTH: usize = 32;
/// How many sizes of agent a group may have, and a mesh keeps ready.
pub(crate) const MAX_SIZES: usize = 8;

/// A radius, rounded up to one of the few for which meshes are cut. It is in twentieths of a metre.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AgentSize(u8);

impl AgentSize {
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

/// How to look for a path.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct PathOptions {
    /// How far the path keeps from walls and drops, up to 5 m. 0 by default.
    pub radius: f32,
    /// How far an end may be from walkable ground, up to 50 m. By default 2 m, but 0 on a grid map.
    pub snap: Option<f32>,
}

impl PathOptions {
    fogline_protocol::setters! { radius: f32, snap: Option<f32> }

    /// Refuses an option that is out of range.
    pub fn check(&self) -> Result<(), Refused> {
        number("a radius", self.radius, 0.0..=MAX_RADIUS)?;
        number("a snap distance", self.snap.unwrap_or_default(), 0.0..=MAX_SNAP)
    }
}

/// Why there is no path.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum NoPath {
    /// The start is on blocked ground, or too far from any that is open.
    #[error("no path: the start is not on walkable ground")]
    Start,
    /// The goal is on blocked ground, or too far from any that is open.
    #[error("no path: the goal is not on walkable ground")]
    Goal,
    /// The ground at the start or the goal is too narrow for the radius.
    #[error("no path: there is no room for that radius at the start or the goal")]
    NoRoom,
    /// No walkable ground joins the start to the goal.
    #[error("no path: the goal cannot be reached from the start")]
    Unreachable,
    /// A value is out of range.
    #[error(transparent)]
    Refused(#[from] Refused),
}

/// One polygon of a navigation mesh, for drawing it or for choosing places on it.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Surface {
    /// Seen from above it is a rectangle, from its least corner to its greatest and back, anticlockwise.
    pub corners: [Vec3; 4],
    /// There is a path between any two surfaces with the same region.
    pub region: u32,
}

/// Where agents can walk in a level, whatever their radius.
///
/// Baking a large one takes seconds, so do it while loading, or ship its [bytes](Self::to_bytes). A clone is
/// cheap, and a worker that has one with the same hash is not sent it again.
#[derive(Clone)]
pub struct NavMesh(Arc<Inner>);

struct Inner {
    suspicion: Option<&'static str>,
    hash: AssetHash,
    bytes: Bytes,
    field: Arc<Heightfield>,
    /// The meshes that have been cut for each size of agent. The most recently used is last.
    meshes: Mutex<Vec<(AgentSize, Arc<RectMesh>)>>,
    /// The memory of the field, of `bytes` and of `meshes`. It can be read while a mesh is being cut.
    weight_bytes: AtomicUsize,
    /// Roughly the most memory that one more mesh takes.
    mesh_bytes: usize,
}

impl NavMesh {
    fn new(field: Heightfield, bytes: Option<Bytes>) -> Self {
        Self::with_suspicion(field, bytes, None)
    }

    fn with_suspicion(field: Heightfield, bytes: Option<Bytes>, suspicion: Option<&'static str>) -> Self {
        let bytes = bytes.unwrap_or_else(|| field.encode().into());
        Self(Arc::new(Inner {
            hash: AssetHash::of(&bytes),
            weight_bytes: AtomicUsize::new(bytes.len() + field.bytes()),
            mesh_bytes: field.mesh_bytes(),
            bytes,
            field: field.into(),
            meshes: Mutex::default(),
            suspicion,
        }))
    }

    /// Finds the walkable ground of a level: its slopes, its steps and each of its floors.
    pub fn bake(level: &impl AsTriangleMesh, settings: &BakeSettings) -> Result<Self, NavMeshError> {
        let level = level.as_triangle_mesh();
        let triangles: Vec<_> = level.triangles().collect();
        match (Heightfield::bake(&triangles, settings), level.suspicion()) {
            (Ok(field), suspicion) => Ok(Self::with_suspicion(field, None, suspicion)),
            (Err(NavMeshError::NoGround(why)), Some(advice)) => {
                Err(NavMeshError::NoGround(format!("{why}; {advice}")))
            }
            (Err(error), _) => Err(error),
        }
    }

    /// The [advice](TriangleMesh::suspicion) for the level that this was baked from.
    pub fn suspicion(&self) -> Option<&'static str> {
        self.0.suspicion
    }

    /// Reads a Moving AI grid map. Cell (x, y) is the 1 m square whose centre is (x + 0.5, 0, y + 0.5).
    pub fn from_grid(file: &[u8]) -> Result<Self, NavMeshError> {
        Ok(Self::new(Heightfield::from_grid(&Grid::read(file)?)?, None))
    }

    /// Reads a grid map, or reads an OBJ file and bakes it, whichever its contents are.
    pub fn read(file: &[u8], settings: &BakeSettings) -> Result<Self, NavMeshError> {
        let unreadable = |error: LevelError| NavMeshError::Unreadable(error.to_string());
        settings.check()?;
        if file.len() > MAX_ASSET_BYTES {
            Err(unreadable(LevelError::TooLarge))
        } else if Grid::is_grid_map(file) {
            Self::from_grid(file)
        } else {
            Self::bake(&TriangleMesh::from_obj(file).map_err(unreadable)?, settings)
        }
    }

    /// Reads what [`Self::to_bytes`] gave, in this release or an earlier one.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, NavMeshError> {
        Self::decode(Bytes::copy_from_slice(bytes)).map_err(|error| NavMeshError::Unreadable(error.0))
    }

    /// The baked mesh, to keep in a file.
    pub fn to_bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// The SHA-256 by which workers know this mesh.
    pub fn hash(&self) -> AssetHash {
        self.0.hash
    }

    /// Cuts the polygons for agents of this radius now, as the first use of it otherwise would in mid-game.
    pub fn prepare(&self, radius: f32) {
        self.mesh(AgentSize::of(radius));
    }

    /// The polygons in which the centre of an agent of this radius may be.
    pub fn surfaces(&self, radius: f32) -> Vec<Surface> {
        self.mesh(AgentSize::of(radius))
            .quads()
            .map(|(corners, region)| Surface { corners, region })
            .collect()
    }

    /// Where an agent of this radius would stand if it were put at `point`, with no obstacles about.
    pub fn nearest(&self, point: impl Into<Vec3>, radius: f32) -> Option<Vec3> {
        let spot = snap(&self.mesh(AgentSize::of(radius)), point.into())?;
        Some(self.field().to_world(spot.at, spot.height))
    }

    /// The shortest path in plan view, with no obstacles about. It has a point at each turn, and wherever the
    /// slope changes.
    pub fn path(
        &self,
        from: impl Into<Vec3>,
        to: impl Into<Vec3>,
        options: PathOptions,
    ) -> Result<Vec<Vec3>, NoPath> {
        let ends = [from.into(), to.into()];
        options.check()?;
        ends.iter().try_for_each(|end| vector("an end of a path", *end, MAX_METRES))?;
        let field = self.field();
        let mesh = self.mesh(AgentSize::of(options.radius));
        let across = options.snap.unwrap_or(if field.is_exact() { 0.0 } else { SNAP });
        let bare = self.mesh(AgentSize::of(0.0));
        let margin = 1.5 * mesh.radius() + field.cell_size();
        // Making room for the radius must not take an end through a wall, or to another floor.
        let land = |end: Vec3, off_ground: NoPath| {
            let ground =
                bare.nearest(end, across + field.cell_size() / 100.0, SNAP_HEIGHT).ok_or(off_ground)?;
            let is_open = |spot: Spot| bare.has_line_of_sight(ground, mesh.waypoint(spot));
            mesh.nearest_where((ground.at, ground.height), margin, SNAP_HEIGHT, is_open).ok_or(NoPath::NoRoom)
        };
        let spots = [land(ends[0], NoPath::Start)?, land(ends[1], NoPath::Goal)?];
        let SearchOutcome::Found(route) = PathSearch::default().shortest(&mesh, spots[0], spots[1]) else {
            return Err(NoPath::Unreachable);
        };
        let mut points = field.drape(&route);
        // An end that was on the mesh comes back as it was given, with no rounding.
        for (at, (end, spot)) in [0, points.len() - 1].into_iter().zip(ends.into_iter().zip(spots)) {
            let kept = if spot.at == field.to_plan_view(end) { end } else { field.to_world(spot.at, 0.0) };
            points[at] = points[at].with_xz(kept.xz());
        }
        Ok(points)
    }

    /// The points of a route, unless they are not over this mesh.
    #[doc(hidden)]
    pub fn drape(&self, route: &[Waypoint]) -> Option<Vec<Vec3>> {
        route.iter().all(|waypoint| self.field().is_in_bounds(*waypoint)).then(|| self.field().drape(route))
    }

    /// Roughly the most memory that the mesh for one more size of agent takes.
    #[doc(hidden)]
    pub fn mesh_bytes(&self) -> usize {
        self.0.mesh_bytes
    }

    pub(crate) fn field(&self) -> &Heightfield {
        &self.0.field
    }

    pub(crate) fn mesh(&self, size: AgentSize) -> Arc<RectMesh> {
        let mut meshes = self.0.meshes.lock();
        let ready = meshes.iter().position(|(own, _)| *own == size).map(|at| meshes.remove(at).1);
        let mesh = ready.unwrap_or_else(|| {
            let mesh = RectMesh::new(self.0.field.clone(), size.radius());
            self.0.weight_bytes.fetch_add(mesh.bytes(), Relaxed);
            mesh.into()
        });
        if meshes.len() == MAX_SIZES {
            self.0.weight_bytes.fetch_sub(meshes.remove(0).1.bytes(), Relaxed);
        }
        meshes.push((size, mesh.clone()));
        mesh
    }
}

/// The spot on the mesh to which an agent or a goal at `point` is moved, if there is one near enough.
pub(crate) fn snap(mesh: &RectMesh, point: Vec3) -> Option<Spot> {
    if point.is_finite() { mesh.nearest(point, SNAP + mesh.radius(), SNAP_HEIGHT) } else { None }
}

impl Asset for NavMesh {
    fn decode(bytes: Bytes) -> Result<Self, Malformed> {
        let field = Heightfield::decode(&bytes)
            .map_err(|error| Malformed(format!("this is no baked navigation mesh: {error}")))?;
        Ok(Self::new(field, Some(bytes)))
    }

    fn decode_within(bytes: Bytes, reserve: Reserve<'_>) -> Result<Self, Malformed> {
        reserve(DECODING_GROWTH * bytes.len())?;
        let mesh = Self::decode(bytes)?;
        reserve(mesh.weight_bytes() + mesh.mesh_bytes())?;
        Ok(mesh)
    }

    fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    fn hash(&self) -> AssetHash {
        self.0.hash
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
        self.0.hash == other.0.hash
    }
}

impl fmt::Debug for NavMesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NavMesh({})", self.0.hash)
    }
}
