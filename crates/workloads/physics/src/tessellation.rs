//! A body's surface as triangles, for drawing.

use glam::Vec3;
use rapier3d::parry::shape::{SharedShape, TypedShape};

use crate::Blueprint;

fn triangles(solid: &SharedShape, sides: u32) -> Vec<[Vec3; 3]> {
    let (vertices, faces) = match solid.as_typed_shape() {
        TypedShape::Cuboid(cuboid) => cuboid.to_trimesh(),
        TypedShape::Ball(ball) => ball.to_trimesh(sides, sides / 2),
        TypedShape::Capsule(capsule) => capsule.to_trimesh(sides, (sides / 2).next_multiple_of(2)),
        TypedShape::ConvexPolyhedron(hull) => hull.to_trimesh(),
        TypedShape::TriMesh(mesh) => (mesh.vertices().into(), mesh.indices().into()),
        TypedShape::Compound(compound) => {
            let placed = compound.shapes().iter().flat_map(|(pose, part)| {
                triangles(part, sides)
                    .into_iter()
                    .map(|corners| corners.map(|corner| pose.transform_point(corner)))
            });
            return placed.collect();
        }
        _ => Default::default(),
    };
    faces.into_iter().map(|face| face.map(|index| vertices[index as usize])).collect()
}

impl Blueprint {
    /// The body's surface, in its own space. Round shapes get `sides` sides to a circle.
    #[doc(hidden)]
    pub fn triangles(&self, sides: u32) -> Vec<[Vec3; 3]> {
        triangles(self.solid(), sides)
    }
}
