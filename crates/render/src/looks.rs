//! Gives each body its meshes, its size and its colour.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use fogline_protocol::{ObjectId, render::wish::Paint};
use fogline_runner::{AssetStore, Lookup};
use fogline_simulation::physics::{Blueprint, Body, BodyKind, Shape};
use glam::Vec3;

use crate::{
    Scenery,
    detail::{Part, parts_of},
};

const FIXED: u32 = 0xaab4_c0ff;
const KINEMATIC: u32 = 0x3f8c_e6ff;
/// Neighbours differ, so that a heap is not one blot.
const LOOSE: [u32; 6] = [0xf2a5_3cff, 0xe873_4aff, 0xf5cf_5bff, 0x5fbf_8fff, 0xd95f_7fff, 0xb58a_e0ff];
const REMEMBERED_SHAPES: usize = 64;

#[derive(Debug, Clone)]
pub struct Look {
    pub(crate) parts: Arc<[Part]>,
    pub(crate) scale: Vec3,
    pub(crate) rgba: u32,
    pub(crate) is_fixed: bool,
    /// A fixed box, which the camera may look through.
    pub(crate) is_wall: bool,
}

#[derive(Debug, Default)]
pub struct Wardrobe {
    paints: HashMap<u64, u32>,
    /// The latest first.
    shapes: VecDeque<(Shape, Arc<[Part]>)>,
}

impl Wardrobe {
    pub fn new(paints: &[Paint]) -> Self {
        Self { paints: paints.iter().map(|paint| (paint.tag, paint.rgba)).collect(), shapes: VecDeque::new() }
    }

    /// A level's parts come from `store`, if it still has them.
    pub fn dress(&mut self, id: ObjectId, body: &Body, store: &dyn AssetStore<Scenery>) -> Look {
        // All boxes are then one batch, and so are all spheres of a size on screen.
        let (shape, scale) = match body.shape {
            Shape::Box { half_extents } => (Shape::cube(2.0), half_extents),
            Shape::Sphere { radius } => (Shape::sphere(1.0), Vec3::splat(radius)),
            ref other => (other.clone(), Vec3::ONE),
        };
        let known =
            self.shapes.iter().position(|(known, _)| *known == shape).and_then(|at| self.shapes.remove(at));
        let parts = known.map(|(_, parts)| parts).unwrap_or_else(|| match &shape {
            Shape::Level(level) => match store.get(level.hash()) {
                Lookup::Ready(scenery) => scenery.parts,
                _ => Scenery::from(level.clone()).parts,
            },
            _ => Blueprint::new(Body::fixed(shape.clone()))
                .map(|body| parts_of(&body))
                .unwrap_or_default()
                .into(),
        });
        self.shapes.truncate(REMEMBERED_SHAPES - 1);
        self.shapes.push_front((shape, parts.clone()));
        let rgba = self.paints.get(&body.tag).copied().unwrap_or(match body.kind {
            BodyKind::Static => FIXED,
            BodyKind::Kinematic => KINEMATIC,
            BodyKind::Dynamic => LOOSE[id.index() % LOOSE.len()],
        });
        let is_fixed = body.kind == BodyKind::Static;
        Look { parts, scale, rgba, is_fixed, is_wall: is_fixed && matches!(body.shape, Shape::Box { .. }) }
    }
}
