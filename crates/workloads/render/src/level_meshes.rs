//! Cuts a level into submeshes that fit ten-bit coordinates, and that meet without a crack at any mix of detail.
//!
//! Each submesh has a lattice whose step is a power of two. A shared vertex is put on the coarsest of its lattices.
//! Detail is lowered by merging the unshared vertices in each cell of a grid, as Rossignac and Borrel do.

use std::sync::Arc;

use bytes::Bytes;
use fogline_physics::Level;
use fogline_protocol::{AssetHash, Malformed};
use fogline_simulation::{Asset, Reserve};
use glam::Vec3;
use rustc_hash::FxHashMap;

use crate::{
    detail::{Lod, Submesh},
    mesh::{MAX_COORDINATE, MAX_TRIANGLES, Mesh, Triangle, bounds},
};

/// A submesh is halved while it has more triangles than this.
const SPLIT_TRIANGLES: usize = 512;
/// A submesh that is wider than this is also halved, if it is sparse or has over `WIDE_SPLIT_TRIANGLES` triangles.
const SPLIT_WIDTH_M: f32 = 30.0;
const WIDE_SPLIT_TRIANGLES: usize = 8;
/// A submesh is sparse if it is over this many times as wide as its widest triangle.
const FAR_APART: f32 = 4.0;
/// The most memory that a triangle takes while its level is being cut up.
const SPLITTING_TRIANGLE_BYTES: usize = 200;
const MAX_HALVINGS: u32 = 12;
const FINEST_STEP: f32 = 1.0 / 1_024.0;
/// The number of cells across a submesh, at each lower level of detail.
const CELLS: [f32; 4] = [48.0, 24.0, 12.0, 5.0];
/// A level of detail is kept only if it has under this share of the triangles of the one before.
const MAX_LOD_TRIANGLE_SHARE: f32 = 0.7;

/// A level and its submeshes. A worker keeps them for all of a game's clients.
#[derive(Debug, Clone)]
pub struct LevelMeshes {
    pub(crate) level: Level,
    pub(crate) submeshes: Arc<[Submesh]>,
}

impl From<Level> for LevelMeshes {
    fn from(level: Level) -> Self {
        Self { submeshes: split_into_submeshes(level.triangles().collect()).into(), level }
    }
}

impl Asset for LevelMeshes {
    fn decode(bytes: Bytes) -> Result<Self, Malformed> {
        Level::decode(bytes).map(Self::from)
    }

    fn decode_within(bytes: Bytes, reserve: Reserve<'_>) -> Result<Self, Malformed> {
        let level = Level::decode_within(bytes, reserve)?;
        reserve(level.weight_bytes() + SPLITTING_TRIANGLE_BYTES * level.indices().len())?;
        Ok(level.into())
    }

    fn is_shared(&self) -> bool {
        self.level.is_shared() || Arc::strong_count(&self.submeshes) > 1
    }

    fn bytes(&self) -> &Bytes {
        self.level.bytes()
    }

    fn hash(&self) -> AssetHash {
        self.level.hash()
    }

    fn weight_bytes(&self) -> usize {
        self.level.weight_bytes() + self.submeshes.iter().map(Submesh::bytes).sum::<usize>()
    }
}

/// Three indices of vertices.
type Face = [usize; 3];

fn corners<'a>(faces: &'a [Face], vertices: &'a [Vec3]) -> impl Iterator<Item = Vec3> + 'a {
    faces.iter().flatten().map(|index| vertices[*index])
}

fn width(face: &Face, vertices: &[Vec3]) -> f32 {
    let [least, most] = bounds(face.map(|index| vertices[index]));
    (most - least).max_element()
}

fn halve<'a>(faces: &'a mut [Face], vertices: &[Vec3], halvings: u32, submeshes: &mut Vec<&'a [Face]>) {
    let [least, most] = bounds(corners(faces, vertices));
    let size = most - least;
    let count = faces.len();
    let is_sparse = || faces.iter().all(|face| size.max_element() > FAR_APART * width(face, vertices));
    let is_big = count > SPLIT_TRIANGLES
        || size.max_element() > SPLIT_WIDTH_M && (count > WIDE_SPLIT_TRIANGLES || is_sparse());
    if count <= MAX_TRIANGLES && !(is_big && halvings < MAX_HALVINGS) {
        return submeshes.push(faces);
    }
    let along = |face: &Face| face.iter().map(|index| vertices[*index][size.max_position()]).sum::<f32>();
    faces.select_nth_unstable_by(count / 2, |a, b| along(a).total_cmp(&along(b)));
    let (first, second) = faces.split_at_mut(count / 2);
    halve(first, vertices, halvings + 1, submeshes);
    halve(second, vertices, halvings + 1, submeshes);
}

/// Returns each submesh's lattice step, and the vertices snapped to the lattices of all the submeshes that use them.
/// Moving a vertex can widen a submesh, so this takes a few rounds.
fn snap(submeshes: &[&[Face]], vertices: &[Vec3]) -> (Vec<Vec3>, Vec<Vec3>) {
    let mut steps = vec![Vec3::ZERO; submeshes.len()];
    let mut snapped = vertices.to_vec();
    loop {
        let mut coarsest = vec![Vec3::ZERO; vertices.len()];
        let mut has_grown = false;
        for (faces, step) in submeshes.iter().zip(&mut steps) {
            let [least, most] = bounds(corners(faces, &snapped));
            let needed =
                (most - least).map(|size| (size / MAX_COORDINATE).max(FINEST_STEP).log2().ceil().exp2());
            has_grown |= needed.cmpgt(*step).any();
            *step = step.max(needed);
            for &index in faces.iter().flatten() {
                coarsest[index] = coarsest[index].max(*step);
            }
        }
        if !has_grown {
            return (steps, snapped);
        }
        snapped =
            vertices.iter().zip(coarsest).map(|(vertex, step)| (vertex / step).round() * step).collect();
    }
}

fn submesh(
    faces: &[Face],
    step: Vec3,
    vertices: &[Vec3],
    is_shared: impl Fn(usize) -> bool,
) -> Option<Submesh> {
    let [least, most] = bounds(corners(faces, vertices));
    let finest = Mesh::pack(faces.iter().map(|face| face.map(|index| vertices[index])), least, step);
    let mut lods = vec![Lod { mesh: finest, error: 0.0 }];
    for cells in CELLS {
        let cell = (most - least).max_element() / cells;
        let mut leaders = FxHashMap::default();
        let mut error = 0.0_f32;
        let mut merge = |index: usize| {
            let vertex = vertices[index];
            let leader = *leaders.entry(((vertex - least) / cell).as_uvec3()).or_insert(vertex);
            let merged = if is_shared(index) { vertex } else { leader };
            error = error.max(merged.distance(vertex));
            merged
        };
        let mesh = Mesh::pack(faces.iter().map(|face| face.map(&mut merge)), least, step);
        let limit = MAX_LOD_TRIANGLE_SHARE * lods.last()?.mesh.triangle_count() as f32;
        if (1..limit as usize).contains(&mesh.triangle_count()) {
            lods.push(Lod { mesh, error });
        }
    }
    Submesh::new(lods)
}

pub(crate) fn split_into_submeshes(triangles: Vec<Triangle>) -> Vec<Submesh> {
    let mut known = FxHashMap::default();
    let mut vertices = Vec::new();
    let mut submeshes = Vec::new();
    let mut weld = |corner: Vec3| {
        *known.entry((corner + 0.0).to_array().map(f32::to_bits)).or_insert_with(|| {
            vertices.push(corner);
            vertices.len() - 1
        })
    };
    let mut faces: Vec<Face> = triangles.into_iter().map(|corners| corners.map(&mut weld)).collect();
    // Small triangles would be distorted on the lattice of a huge one, such as the ground's.
    let class = |face: &Face| (width(face, &vertices) / SPLIT_WIDTH_M).max(1.0).log(FAR_APART).ceil() as u32;
    faces.sort_by_cached_key(class);
    for alike in faces.chunk_by_mut(|a, b| class(a) == class(b)) {
        halve(alike, &vertices, 0, &mut submeshes);
    }
    let (steps, vertices) = snap(&submeshes, &vertices);
    // The first and the last submesh that use each vertex.
    let mut users = vec![(usize::MAX, 0); vertices.len()];
    for (at, faces) in submeshes.iter().enumerate() {
        for &index in faces.iter().flatten() {
            let (first, _) = users[index];
            users[index] = (first.min(at), at);
        }
    }
    let is_shared = |index: usize| {
        let (first, last) = users[index];
        first != last
    };
    submeshes
        .iter()
        .zip(steps)
        .filter_map(|(faces, step)| submesh(faces, step, &vertices, is_shared))
        .collect()
}
