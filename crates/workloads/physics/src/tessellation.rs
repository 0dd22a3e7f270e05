//! A body's surface as triangles, for drawing.

use fogline_simulation::Refused;
use glam::Vec3;
use rapier3d::parry::{
    shape::{Ball, Shape, TypedShape},
    transformation::try_convex_hull,
};

use crate::{Blueprint, Body, shape::unrounded};

fn triangles(solid: &dyn Shape, sides: u32) -> Vec<[Vec3; 3]> {
    let (vertices, faces) = match solid.as_typed_shape() {
        TypedShape::Cuboid(cuboid) => cuboid.to_trimesh(),
        TypedShape::Ball(ball) => ball.to_trimesh(sides, sides / 2),
        TypedShape::Capsule(capsule) => capsule.to_trimesh(sides, (sides / 2).next_multiple_of(2)),
        TypedShape::Cylinder(cylinder) => cylinder.to_trimesh(sides),
        TypedShape::Cone(cone) => cone.to_trimesh(sides),
        TypedShape::ConvexPolyhedron(hull) => hull.to_trimesh(),
        TypedShape::TriMesh(mesh) => (mesh.vertices().into(), mesh.indices().into()),
        TypedShape::Compound(compound) => {
            let placed = compound.shapes().iter().flat_map(|(pose, part)| {
                triangles(&**part, sides)
                    .into_iter()
                    .map(|corners| corners.map(|corner| pose.transform_point(corner)))
            });
            return placed.collect();
        }
        _ => rounded(solid, sides).unwrap_or_default(),
    };
    faces.into_iter().map(|face| face.map(|index| vertices[index as usize])).collect()
}

/// The hull of a rounded shape's furthest points, in the directions of a ball's vertices and of its own flat faces.
fn rounded(solid: &dyn Shape, sides: u32) -> Option<(Vec<Vec3>, Vec<[u32; 3]>)> {
    let (inner, radius) = unrounded(solid);
    let support = inner.as_support_map().filter(|_| radius > 0.0)?;
    let (directions, _) = Ball::new(1.0).to_trimesh(sides, sides / 2);
    let mut points: Vec<_> =
        directions.into_iter().map(|out| support.local_support_point(out) + out * radius).collect();
    for corners in triangles(inner, sides) {
        let normal = (corners[1] - corners[0]).cross(corners[2] - corners[0]).normalize_or_zero();
        points.extend(corners.map(|corner| corner + normal * radius));
    }
    try_convex_hull(&points).ok()
}

impl Body {
    /// The triangles of its solid colliders, where the body is, as for baking a navigation mesh.
    pub fn surface(&self) -> Result<Vec<[Vec3; 3]>, Refused> {
        const SIDES: u32 = 16;
        let pose = self.motion.pose;
        let own = Blueprint::new(self.clone())?.triangles(SIDES).into_iter();
        Ok(own.map(|corners| corners.map(|corner| pose.position + pose.rotation * corner)).collect())
    }
}

impl Blueprint {
    /// The surface of the body's solid colliders, in its own space. Round shapes get `sides` sides to a circle.
    #[doc(hidden)]
    pub fn triangles(&self, sides: u32) -> Vec<[Vec3; 3]> {
        let placed = self.built.iter().filter(|collider| !collider.is_sensor).flat_map(|collider| {
            let own = triangles(&**collider.shape(), sides).into_iter();
            own.map(|corners| corners.map(|corner| collider.offset.transform_point(corner)))
        });
        placed.collect()
    }
}
