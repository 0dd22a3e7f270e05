//! What a body looks like: submeshes that are culled one by one, each at several levels of detail.

use std::f32::consts::PI;

use fogline_physics::{Blueprint, Shape};
use glam::Vec3;

use crate::mesh::{MAX_TRIANGLES, Mesh, bounds};

/// How many sides a circle gets at each level of detail.
const SIDES: [u32; 4] = [32, 16, 10, 6];

/// One level of detail of a submesh.
#[derive(Debug)]
pub(crate) struct Lod {
    pub(crate) mesh: Mesh,
    /// How far the mesh is from the true surface.
    pub(crate) error: f32,
}

/// A piece of a body that is culled as a unit, by its bounding sphere.
#[derive(Debug)]
pub(crate) struct Submesh {
    pub(crate) centre: Vec3,
    pub(crate) radius: f32,
    /// The levels of detail, with the finest first.
    pub(crate) lods: Vec<Lod>,
}

impl Submesh {
    /// `None` if there is nothing to draw.
    pub(crate) fn new(lods: Vec<Lod>) -> Option<Self> {
        let finest = &lods.first()?.mesh;
        let [least, most] = bounds(finest.triangles().flatten());
        let centre = least.midpoint(most);
        let radius = finest.triangles().flatten().map(|corner| corner.distance(centre)).reduce(f32::max)?;
        Some(Self { centre, radius, lods })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.lods.iter().map(|lod| lod.mesh.bytes()).sum()
    }

    /// The index of the coarsest level of detail that is within `error`, or else of the finest.
    pub(crate) fn lod_within(&self, error: f32) -> usize {
        self.lods.iter().rposition(|lod| lod.error <= error).unwrap_or(0)
    }
}

/// The greatest radius of any curve in a shape.
fn roundness(shape: &Shape) -> f32 {
    match shape {
        Shape::Sphere { radius }
        | Shape::Capsule { radius, .. }
        | Shape::Cylinder { radius, .. }
        | Shape::Cone { radius, .. } => *radius,
        Shape::Rounded { inner, radius } => roundness(inner) + radius,
        Shape::Compound(parts) => parts.iter().map(|(_, part)| roundness(part)).fold(0.0, f32::max),
        _ => 0.0,
    }
}

/// The submeshes of a body that is not just a level.
pub(crate) fn submeshes_of(body: &Blueprint) -> Vec<Submesh> {
    let radius = body.colliders().map(|collider| roundness(&collider.shape)).fold(0.0, f32::max);
    let mut lods = Vec::new();
    for sides in SIDES.into_iter().rev().take(if radius > 0.0 { SIDES.len() } else { 1 }) {
        let triangles = body.triangles(sides);
        match (triangles.len() > MAX_TRIANGLES, lods.is_empty()) {
            (true, true) => return crate::level_meshes::split_into_submeshes(triangles),
            (true, false) => break,
            _ => {}
        }
        let error = radius * (PI / sides as f32).sin().powi(2);
        lods.insert(0, Lod { mesh: Mesh::fitted(triangles), error });
    }
    Submesh::new(lods).into_iter().collect()
}
