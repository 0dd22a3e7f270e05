//! Cuts a level into parts that ten bits can describe, and that meet without a crack at any mix of detail.
//!
//! Each part has a lattice whose step is a power of two, and a vertex that parts share is put on the coarsest of theirs.
//! Detail is lowered by merging the vertices in each cell of a grid, as Rossignac and Borrel do, but never a shared one.

use std::sync::Arc;

use bytes::Bytes;
use fogline_physics::Level;
use fogline_protocol::{AssetHash, Malformed};
use fogline_simulation::Asset;
use glam::Vec3;
use rustc_hash::FxHashMap;

use crate::{
    detail::{Lod, Submesh},
    mesh::{MAX_COORDINATE, MAX_TRIANGLES, Mesh, Triangle, bounds},
};

/// A part is halved while it has more triangles than the first, or is wider than the second and has more than the third.
/// It is also halved while it is that wide and its triangles lie far apart.
const SUBMESH_LIMITS: (usize, f32, usize) = (512, 30.0, 8);
/// How many times as wide as its widest triangle a part then is.
const FAR_APART: f32 = 4.0;
const MAX_HALVINGS: u32 = 12;
const FINEST_STEP: f32 = 1.0 / 1_024.0;
/// The cells across a part, at each lower level of detail.
const CELLS: [f32; 4] = [48.0, 24.0, 12.0, 5.0];
/// A level is kept only if it has under this share of the triangles of the one before.
const MAX_LOD_TRIANGLE_SHARE: f32 = 0.7;

/// A level, and its parts. A worker keeps them for all of a game's clients.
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

    fn bytes(&self) -> &Bytes {
        self.level.bytes()
    }

    fn hash(&self) -> AssetHash {
        self.level.hash()
    }

    fn weight_bytes(&self) -> usize {
        self.bytes().len() + self.submeshes.iter().map(Submesh::bytes).sum::<usize>()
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
    let (size, count) = (most - least, faces.len());
    let is_sparse = || faces.iter().all(|face| size.max_element() > FAR_APART * width(face, vertices));
    let is_big = count > SUBMESH_LIMITS.0
        || size.max_element() > SUBMESH_LIMITS.1 && (count > SUBMESH_LIMITS.2 || is_sparse());
    if count <= MAX_TRIANGLES && !(is_big && halvings < MAX_HALVINGS) {
        return submeshes.push(faces);
    }
    let along = |face: &Face| face.iter().map(|index| vertices[*index][size.max_position()]).sum::<f32>();
    faces.select_nth_unstable_by(count / 2, |a, b| along(a).total_cmp(&along(b)));
    let (first, second) = faces.split_at_mut(count / 2);
    [first, second].into_iter().for_each(|half| halve(half, vertices, halvings + 1, submeshes));
}

/// Each part's step, and each vertex on the lattices of all of its parts. To move a vertex can widen a part, so it takes a few rounds.
fn snap(submeshes: &[&[Face]], vertices: &[Vec3]) -> (Vec<Vec3>, Vec<Vec3>) {
    let (mut steps, mut snapped) = (vec![Vec3::ZERO; submeshes.len()], vertices.to_vec());
    loop {
        let (mut coarsest, mut has_grown) = (vec![Vec3::ZERO; vertices.len()], false);
        for (faces, step) in submeshes.iter().zip(&mut steps) {
            let [least, most] = bounds(corners(faces, &snapped));
            let needed =
                (most - least).map(|size| (size / MAX_COORDINATE).max(FINEST_STEP).log2().ceil().exp2());
            has_grown |= needed.cmpgt(*step).any();
            *step = step.max(needed);
            faces.iter().flatten().for_each(|index| coarsest[*index] = coarsest[*index].max(*step));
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
        let (cell, mut leaders, mut error) =
            ((most - least).max_element() / cells, FxHashMap::default(), 0.0_f32);
        let mut merge = |index: usize| {
            let vertex = vertices[index];
            let leader = *leaders.entry(((vertex - least) / cell).as_uvec3()).or_insert(vertex);
            let merged = if is_shared(index) { vertex } else { leader };
            error = error.max(merged.distance(vertex));
            merged
        };
        let mesh = Mesh::pack(faces.iter().map(|face| face.map(&mut merge)), least, step);
        let limit = MAX_LOD_TRIANGLE_SHARE * lods.last()?.mesh.triangle_count() as f32;
        lods.extend((1..limit as usize).contains(&mesh.triangle_count()).then_some(Lod { mesh, error }));
    }
    Submesh::new(lods)
}

pub(crate) fn split_into_submeshes(triangles: Vec<Triangle>) -> Vec<Submesh> {
    let (mut known, mut vertices, mut submeshes) = (FxHashMap::default(), Vec::new(), Vec::new());
    let mut weld = |corner: Vec3| {
        *known.entry((corner + 0.0).to_array().map(f32::to_bits)).or_insert_with(|| {
            vertices.push(corner);
            vertices.len() - 1
        })
    };
    let mut faces: Vec<Face> = triangles.into_iter().map(|corners| corners.map(&mut weld)).collect();
    // Small triangles would be distorted on the lattice of a huge one, such as the ground's.
    let class =
        |face: &Face| (width(face, &vertices) / SUBMESH_LIMITS.1).max(1.0).log(FAR_APART).ceil() as u32;
    faces.sort_by_cached_key(class);
    for alike in faces.chunk_by_mut(|a, b| class(a) == class(b)) {
        halve(alike, &vertices, 0, &mut submeshes);
    }
    let (steps, vertices) = snap(&submeshes, &vertices);
    // The first and the last part that has each vertex.
    let mut users = vec![(usize::MAX, 0); vertices.len()];
    for (at, faces) in submeshes.iter().enumerate() {
        faces.iter().flatten().for_each(|index| users[*index] = (users[*index].0.min(at), at));
    }
    let is_shared = |index: usize| users[index].0 != users[index].1;
    submeshes
        .iter()
        .zip(steps)
        .filter_map(|(faces, step)| submesh(faces, step, &vertices, is_shared))
        .collect()
}
