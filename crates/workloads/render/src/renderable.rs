//! Gives each body its meshes, its size and its colour.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Weak},
};

use fogline_lease::{AssetStore, Lookup};
use fogline_physics::{Blueprint, Body, BodyKind, Collider, Shape};
use fogline_protocol::{Malformed, ObjectId, Pose, render::wish::Paint};
use glam::Vec3;

use crate::{
    LevelMeshes,
    detail::{Submesh, submeshes_of},
};

const FIXED_COLOUR: u32 = 0xaab4_c0ff;
const KINEMATIC_COLOUR: u32 = 0x3f8c_e6ff;
/// Consecutive objects get different colours, so that those in a heap can be told apart.
const DYNAMIC_COLOURS: [u32; 6] =
    [0xf2a5_3cff, 0xe873_4aff, 0xf5cf_5bff, 0x5fbf_8fff, 0xd95f_7fff, 0xb58a_e0ff];
const REMEMBERED_SHAPES: usize = 64;
/// The limit on the meshes of one client's bodies. Levels are in the worker's cache, which has its own limit.
const MAX_MESH_BYTES: usize = 64 << 20;

/// The solid colliders of a body, each with where it is on the body. Sensors are not drawn.
pub(crate) type Outline = Vec<(Pose, Shape)>;

pub(crate) fn outline(body: &Body) -> Outline {
    body.colliders()
        .filter(|collider| !collider.sensor)
        .map(|collider| (collider.offset, collider.shape))
        .collect()
}

/// How one body is drawn: its meshes, scale and colour.
#[derive(Debug, Clone)]
pub struct Renderable {
    pub(crate) submeshes: Arc<[Submesh]>,
    pub(crate) scale: Vec3,
    pub(crate) rgba: u32,
    pub(crate) is_fixed: bool,
    /// Whether the body is a fixed box, which fades when it blocks the camera.
    pub(crate) is_wall: bool,
}

/// Makes [`Renderable`]s, and shares the meshes of bodies that have the same shape.
#[derive(Debug, Default)]
pub struct RenderableCache {
    paints: HashMap<u64, u32>,
    /// The meshes of recent shapes, with the most recently used first.
    shapes: VecDeque<(Outline, Arc<[Submesh]>)>,
    /// The meshes that have been built, each with its size in bytes. `bytes` is the sum of those sizes.
    meshed: Vec<(Weak<[Submesh]>, usize)>,
    bytes: usize,
}

/// The shape at a standard size, and its scale. All boxes then share a batch, and so do all spheres or all agents that
/// have a similar size on screen.
fn unit_shape(shape: &Shape) -> (Shape, Vec3) {
    let (pose, only) = match shape {
        Shape::Box { half_extents } => return (Shape::cube(2.0), *half_extents),
        Shape::Sphere { radius } => return (Shape::sphere(1.0), Vec3::splat(*radius)),
        Shape::Compound(shapes) if shapes.len() == 1 => {
            let (pose, only) = &shapes[0];
            (*pose, only)
        }
        _ => (Pose::at(Vec3::ZERO), shape),
    };
    match *only {
        Shape::Capsule { half_height, radius } if half_height + pose.position.length() < 100.0 * radius => {
            let in_radii = |length: f32| (256.0 * length / radius).round() / 256.0;
            let pose = Pose { position: pose.position.map(in_radii), ..pose };
            (Shape::compound([(pose, Shape::capsule(in_radii(half_height), 1.0))]), Vec3::splat(radius))
        }
        _ => (shape.clone(), Vec3::ONE),
    }
}

impl RenderableCache {
    pub(crate) fn held_bytes(&self) -> usize {
        self.bytes
    }

    pub fn new(paints: &[Paint]) -> Self {
        Self { paints: paints.iter().map(|paint| (paint.tag, paint.rgba)).collect(), ..Self::default() }
    }

    /// Fails once the meshes are over their limit, after which new shapes get none.
    pub fn check(&self) -> Result<(), Malformed> {
        if self.bytes > MAX_MESH_BYTES {
            return Err(Malformed(format!(
                "the bodies have over {} MiB of different shapes",
                MAX_MESH_BYTES >> 20
            )));
        }
        Ok(())
    }

    fn mesh(&mut self, outline: &Outline) -> Arc<[Submesh]> {
        let mut colliders =
            outline.iter().map(|(offset, shape)| Collider::new(shape.clone()).offset(*offset));
        let body = colliders.next().map(|first| Body::fixed(first.shape).offset(first.offset));
        let body = body.map(|body| colliders.fold(body, Body::collider)).filter(|_| self.check().is_ok());
        let Some(body) = body.and_then(|body| Blueprint::new(body).ok()) else { return Arc::default() };
        let submeshes: Arc<[Submesh]> = submeshes_of(&body).into();
        let bytes = submeshes.iter().map(Submesh::bytes).sum();
        self.meshed.push((Arc::downgrade(&submeshes), bytes));
        self.bytes += bytes;
        if self.bytes > MAX_MESH_BYTES || self.meshed.len() == self.meshed.capacity() {
            self.meshed.retain(|(submeshes, _)| submeshes.strong_count() > 0);
            self.bytes = self.meshed.iter().map(|(_, bytes)| bytes).sum();
        }
        submeshes
    }

    /// The renderable for a body. A level's submeshes come from `store`, if it still has them.
    pub fn renderable_for(
        &mut self,
        id: ObjectId,
        body: &Body,
        store: &dyn AssetStore<LevelMeshes>,
    ) -> Renderable {
        let mut outline = outline(body);
        let mut scale = Vec3::ONE;
        if let [(offset, shape)] = &mut outline[..]
            && *offset == Pose::IDENTITY
        {
            (*shape, scale) = unit_shape(shape);
        }
        let known =
            self.shapes.iter().position(|(known, _)| *known == outline).and_then(|at| self.shapes.remove(at));
        let submeshes = known.map(|(_, submeshes)| submeshes).unwrap_or_else(|| match &outline[..] {
            [(offset, Shape::Level(level))] if *offset == Pose::IDENTITY => match store.get(level.hash()) {
                Lookup::Ready(level_meshes) => level_meshes.submeshes,
                _ => LevelMeshes::from(level.clone()).submeshes,
            },
            _ => self.mesh(&outline),
        });
        self.shapes.truncate(REMEMBERED_SHAPES - 1);
        self.shapes.push_front((outline, submeshes.clone()));
        let rgba = self.paints.get(&body.tag).copied().unwrap_or(match body.kind {
            BodyKind::Static => FIXED_COLOUR,
            BodyKind::Kinematic => KINEMATIC_COLOUR,
            BodyKind::Dynamic => DYNAMIC_COLOURS[id.index() % DYNAMIC_COLOURS.len()],
        });
        let is_fixed = body.kind == BodyKind::Static;
        Renderable {
            submeshes,
            scale,
            rgba,
            is_fixed,
            is_wall: is_fixed && matches!(body.shape, Shape::Box { .. }),
        }
    }
}
