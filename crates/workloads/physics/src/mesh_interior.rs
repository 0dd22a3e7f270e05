//! What is inside a triangle mesh, for a dynamic body that has one as its shape.

use glam::Vec3;
use rapier3d::{
    dynamics::MassProperties,
    math::Pose,
    parry::{
        query::{PointQuery, Ray, RayCast},
        shape::{SharedShape, TriMesh, Triangle},
    },
};

use crate::shape::InnerSphere;

/// A closed mesh with less than this share of its bounds' volume is a sheet with two sides.
const MIN_VOLUME_SHARE: f32 = 1e-4;
/// The least half thickness of the box that stands for an open mesh, in metres.
const MIN_HALF_SIZE: f32 = 1e-3;

pub(crate) struct MeshInterior {
    /// The mass properties at a density of 1. An open mesh has those of the box round it.
    pub(crate) unit_mass: MassProperties,
    /// That of an open mesh is hardly more than a point, on its largest triangle.
    pub(crate) inner_sphere: Option<InnerSphere>,
}

impl MeshInterior {
    pub(crate) fn of(solid: &SharedShape) -> Self {
        let bounds = solid.compute_local_aabb();
        let as_box = MassProperties::from_cuboid(1.0, bounds.half_extents().max(Vec3::splat(MIN_HALF_SIZE)));
        if let Some(mesh) = solid.as_trimesh().filter(|mesh| is_closed(mesh)) {
            let unit_mass = solid.mass_properties(1.0);
            if unit_mass.mass() > MIN_VOLUME_SHARE * as_box.mass() {
                return Self { unit_mass, inner_sphere: inner_sphere(mesh) };
            }
        }
        let largest = solid.as_trimesh().and_then(largest_triangle);
        Self {
            unit_mass: as_box.transform_by(&Pose::from_translation(bounds.center())),
            inner_sphere: largest.map(|it| InnerSphere { centre: it.center(), radius: MIN_HALF_SIZE }),
        }
    }
}

/// In a closed surface, each edge is run along as often in one direction as in the other.
fn is_closed(mesh: &TriMesh) -> bool {
    let mut edges: Vec<_> = mesh.indices().iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]).collect();
    let mut reversed: Vec<_> = edges.iter().map(|&[from, to]| [to, from]).collect();
    edges.sort_unstable();
    reversed.sort_unstable();
    edges == reversed
}

fn largest_triangle(mesh: &TriMesh) -> Option<Triangle> {
    mesh.triangles().max_by(|a, b| a.area().total_cmp(&b.area()))
}

/// The ball that is halfway between the largest triangle and the surface behind it. The centre of mass would not do,
/// since that of a ring or a bowl is outside it.
fn inner_sphere(mesh: &TriMesh) -> Option<InnerSphere> {
    let middle = mesh.local_aabb().center();
    let signed_volume: f32 = mesh.triangles().map(|it| (it.a - middle).dot(it.scaled_normal())).sum();
    let largest = largest_triangle(mesh)?;
    let inwards = largest.normal()? * -signed_volume.signum();
    let ray = Ray::new(largest.center() + inwards * (MIN_HALF_SIZE / 10.0), inwards);
    let centre = ray.point_at(mesh.cast_local_ray(&ray, f32::MAX, false)? / 2.0);
    Some(InnerSphere { centre, radius: mesh.project_local_point(centre, false).point.distance(centre) })
}
