//! Converts Parry's shapes.

use std::sync::Arc;

use bevy::{
    math::{Quat, Vec3},
    platform::collections::HashMap,
};
use bevy_rapier3d::rapier::{
    math::Pose,
    parry::shape::{ConvexPolyhedron, SharedShape, TypedShape},
};
use fogline_sdk::{Level, Shape};

use super::LocalReason;
use crate::convert::ToSdk;

/// A half-space becomes a slab, which reaches as far as a group's bodies may be from each other.
const SLAB_SIZE: Vec3 = Vec3::new(4_000.0, 100.0, 4_000.0);
/// The least radius that the SDK takes, which a segment gets.
const SEGMENT_RADIUS: f32 = 1e-3;

/// The address by which a shape is known, for as long as a clone of it is kept.
pub(super) fn address(shape: &SharedShape) -> usize {
    Arc::as_ptr(&shape.0).addr()
}

/// Converts shapes, and builds each mesh only once, however many colliders share it.
#[derive(Debug, Default)]
pub(crate) struct Shapes {
    meshes: HashMap<usize, (SharedShape, Level)>,
}

impl Shapes {
    /// Drops the meshes that no collider has any more.
    pub(crate) fn forget_unused(&mut self) {
        self.meshes.retain(|_, (shape, _)| Arc::strong_count(&shape.0) > 1);
    }

    /// The SDK's shape, and its pose in the collider's space.
    pub(crate) fn convert(&mut self, shape: &SharedShape) -> Result<(Pose, Shape), LocalReason> {
        let hull = |hull: &ConvexPolyhedron| Shape::hull(hull.points().iter().map(|point| point.to_sdk()));
        let cuboid = |half_extents: Vec3| Shape::cuboid(2.0 * half_extents.to_sdk());
        let centred = match shape.as_typed_shape() {
            TypedShape::Ball(ball) => Shape::sphere(ball.radius),
            TypedShape::Cuboid(inner) => cuboid(inner.half_extents),
            TypedShape::Cylinder(inner) => Shape::cylinder(inner.half_height, inner.radius),
            TypedShape::Cone(inner) => Shape::cone(inner.half_height, inner.radius),
            TypedShape::ConvexPolyhedron(inner) => hull(inner),
            TypedShape::RoundCuboid(round) => {
                cuboid(round.inner_shape.half_extents).rounded(round.border_radius)
            }
            TypedShape::RoundCylinder(round) => {
                Shape::cylinder(round.inner_shape.half_height, round.inner_shape.radius)
                    .rounded(round.border_radius)
            }
            TypedShape::RoundCone(round) => {
                Shape::cone(round.inner_shape.half_height, round.inner_shape.radius)
                    .rounded(round.border_radius)
            }
            TypedShape::RoundConvexPolyhedron(round) => hull(&round.inner_shape).rounded(round.border_radius),
            TypedShape::Capsule(inner) => return Ok(capsule(inner.segment.a, inner.segment.b, inner.radius)),
            TypedShape::Segment(segment) => return Ok(capsule(segment.a, segment.b, SEGMENT_RADIUS)),
            TypedShape::HalfSpace(half_space) => {
                let turn = Quat::from_rotation_arc(Vec3::Y, half_space.normal);
                let pose = Pose::from_parts(-half_space.normal * SLAB_SIZE.y / 2.0, turn);
                return Ok((pose, Shape::cuboid(SLAB_SIZE.to_sdk())));
            }
            TypedShape::Compound(compound) => {
                let mut parts = Vec::new();
                for (pose, part) in compound.shapes() {
                    let (inner_pose, part) = self.convert(part)?;
                    parts.push(((*pose * inner_pose).to_sdk(), part));
                }
                Shape::compound(parts)
            }
            TypedShape::TriMesh(mesh) => {
                self.mesh(shape, || (mesh.vertices().to_vec(), mesh.indices().to_vec()))?
            }
            TypedShape::HeightField(heights) => self.mesh(shape, || heights.to_trimesh())?,
            TypedShape::Voxels(voxels) => self.mesh(shape, || voxels.to_trimesh())?,
            TypedShape::Triangle(triangle) => {
                self.mesh(shape, || (triangle.vertices().to_vec(), vec![[0, 1, 2]]))?
            }
            _ => return Err(LocalReason::Unsupported("a polyline, a rounded triangle or a custom shape")),
        };
        Ok((Pose::IDENTITY, centred))
    }

    fn mesh(
        &mut self,
        shape: &SharedShape,
        triangles: impl FnOnce() -> (Vec<Vec3>, Vec<[u32; 3]>),
    ) -> Result<Shape, LocalReason> {
        if let Some((_, level)) = self.meshes.get(&address(shape)) {
            return Ok(level.clone().into());
        }
        let (vertices, indices) = triangles();
        let vertices: Vec<_> = vertices.iter().map(Vec3::to_array).collect();
        let level =
            Level::new(&vertices, &indices).map_err(|error| LocalReason::Refused(error.to_string()))?;
        self.meshes.insert(address(shape), (shape.clone(), level.clone()));
        Ok(level.into())
    }
}

fn capsule(from: Vec3, to: Vec3, radius: f32) -> (Pose, Shape) {
    let turn = Quat::from_rotation_arc(Vec3::Y, (to - from).normalize_or(Vec3::Y));
    (Pose::from_parts(from.midpoint(to), turn), Shape::capsule(from.distance(to) / 2.0, radius))
}
