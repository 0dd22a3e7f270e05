//! Makes flush pieces of ground act as one surface.
//!
//! Contacts are found piece by piece. So a body that slides from one box or triangle to the next meets the edge of
//! the next, though that edge is buried, and trips. These are known as ghost collisions. A contact hook gives such
//! a contact the normal that the whole surface has there.

use glam::Vec3;
use rapier3d::{
    math::Pose,
    parry::{
        bounding_volume::{Aabb, BoundingVolume},
        partitioning::Bvh,
        query::PointQuery,
        shape::{Shape, Triangle, TypedShape},
    },
    prelude::{ActiveHooks, Collider, ColliderHandle, ColliderSet, ContactModificationContext},
};

use crate::shape::hull_faces;

/// A piece that stands no more than this above its neighbour is flush with it. All lengths are in metres.
const FLUSH_TOLERANCE: f32 = 2e-3;
/// The widest crack between pieces that still make one surface.
const MAX_CRACK_WIDTH: f32 = 5e-3;
/// How deep under the surface a buried contact may be.
const MAX_DEPTH: f32 = 0.03;
/// How far along a contact's normal to look for a face that covers it. Short probes suit narrow pieces, and long ones
/// suit deep contacts.
const PROBE_LENGTHS: [f32; 2] = [0.01, 0.06];
/// A point that is no further than this from a face is on it.
const ON_FACE: f32 = 2e-4;
/// The cosine of half a degree. Normals that agree this well are the same.
const SAME_NORMAL: f32 = 0.999_96;
/// Bounds the work for bodies that are heaped in one spot.
const MAX_NEIGHBOURS: usize = 256;

/// The fixed and kinematic colliders that have flat faces, by collider index.
#[derive(Default)]
pub(crate) struct InternalEdges {
    tree: Bvh,
}

impl InternalEdges {
    /// Records where a collider is, and turns the hook on for it and its neighbours if they may share an edge. The hook
    /// stops Rapier from reusing a pair's contacts, so it is left off elsewhere.
    pub(crate) fn place(
        &mut self,
        colliders: &mut ColliderSet,
        handle: ColliderHandle,
        bounds: Aabb,
        has_internal_edges: bool,
    ) {
        let own = &colliders[handle];
        if own.shape().as_ball().is_some() || own.shape().as_capsule().is_some() {
            return;
        }
        self.tree.insert(bounds, handle.into_raw_parts().0);
        let reach = bounds.loosened(MAX_CRACK_WIDTH);
        let mut hooked = Vec::new();
        for index in self.tree.intersect_aabb(&reach).take(MAX_NEIGHBOURS) {
            let Some((other, neighbour)) =
                colliders.get_unknown_gen(index).filter(|(_, found)| *found != handle)
            else {
                continue;
            };
            // The bounds of a level touch all that is in it, but only what lies beside it can be flush with it.
            let is_level = |collider: &Collider| collider.shape().as_trimesh().is_some();
            let is_beside =
                self.tree.leaf_node(index).is_some_and(|leaf| share_a_side(&bounds, &leaf.aabb()));
            hooked.extend((is_beside || !is_level(own)).then_some(handle));
            hooked.extend((is_beside || !is_level(other)).then_some(neighbour));
        }
        hooked.extend(has_internal_edges.then_some(handle));
        for handle in hooked {
            if colliders[handle].active_hooks().is_empty() {
                colliders[handle].set_active_hooks(ActiveHooks::MODIFY_SOLVER_CONTACTS);
            }
        }
    }

    pub(crate) fn remove(&mut self, handle: ColliderHandle) {
        self.tree.remove(handle.into_raw_parts().0);
    }

    /// The pieces within `MAX_CRACK_WIDTH` of `point`, from `ground` and from the other colliders that `body` can hit.
    fn pieces<'a>(
        &self,
        colliders: &'a ColliderSet,
        ground: &'a Collider,
        body: &'a Collider,
        point: Vec3,
    ) -> Vec<Piece<'a>> {
        let region = Aabb::from_half_extents(point, Vec3::splat(MAX_CRACK_WIDTH));
        let others =
            self.tree.intersect_aabb(&region).filter_map(|index| Some(colliders.get_unknown_gen(index)?.0));
        let others = others.filter(|other| {
            other.user_data != ground.user_data && other.collision_groups().test(body.collision_groups())
        });
        let mut pieces = Vec::new();
        for collider in others.take(MAX_NEIGHBOURS).chain([ground]) {
            let pose = *collider.position();
            let local =
                Aabb::from_half_extents(pose.inverse_transform_point(point), Vec3::splat(MAX_CRACK_WIDTH));
            match collider.shape().as_typed_shape() {
                TypedShape::TriMesh(mesh) => {
                    let near = mesh.bvh().intersect_aabb(&local).take(MAX_NEIGHBOURS);
                    pieces.extend(near.map(|index| Piece::Triangle(mesh.triangle(index).transformed(&pose))));
                }
                TypedShape::Compound(compound) => {
                    let near =
                        compound.bvh().intersect_aabb(&local).map(|index| &compound.shapes()[index as usize]);
                    pieces.extend(near.map(|(offset, part)| Piece::Solid(pose * *offset, &**part)));
                }
                _ => pieces.push(Piece::Solid(pose, collider.shape())),
            }
        }
        pieces
    }
}

fn share_a_side(a: &Aabb, b: &Aabb) -> bool {
    (a.mins - b.mins).abs().min((a.maxs - b.maxs).abs()).min_element() <= FLUSH_TOLERANCE
}

impl InternalEdges {
    /// Corrects the normal of a manifold whose contacts are all buried.
    pub(crate) fn modify_contacts(&self, context: &mut ContactModificationContext) {
        let bodies = context.bodies;
        let colliders = context.colliders;
        let is_dynamic =
            |collider: &Collider| collider.parent().is_some_and(|body| bodies[body].is_dynamic());
        let first = &colliders[context.collider1];
        let second = &colliders[context.collider2];
        // A contact's normal points from its first collider to its second.
        let (ground, body, outwards) = match (is_dynamic(first), is_dynamic(second)) {
            (false, true) => (first, second, 1.0),
            (true, false) => (second, first, -1.0),
            _ => return,
        };
        let centre = body.parent().map_or(Vec3::ZERO, |body| bodies[body].center_of_mass());
        let Some(manifold) = context.rigid_mut() else { return };
        let normal = *manifold.normal * outwards;
        let mut corrected = None;
        // One contact on exposed ground makes the normal a real one.
        for contact in manifold.solver_contacts.iter() {
            let point = if outwards > 0.0 { contact.anchor1 } else { contact.anchor2 };
            corrected = surface_normal(&self.pieces(colliders, ground, body, point), point, normal, centre);
            if corrected.is_none() {
                return;
            }
        }
        let Some(corrected) = corrected else { return };
        *manifold.normal = corrected * outwards;
        // A round body touches the whole surface at a different point. Holding it at this one would make it hop.
        let radius = match body.shape().as_typed_shape() {
            TypedShape::Ball(ball) => ball.radius,
            TypedShape::Capsule(capsule) => capsule.radius,
            _ => 0.0,
        };
        let shift = (normal - corrected) * radius;
        for contact in manifold.solver_contacts.iter_mut() {
            let (on_ground, on_body) = if outwards > 0.0 {
                (&mut contact.anchor1, &mut contact.anchor2)
            } else {
                (&mut contact.anchor2, &mut contact.anchor1)
            };
            *on_body += shift;
            if radius > 0.0 {
                *on_ground = *on_body - corrected * (*on_body - *on_ground).dot(corrected);
            }
            contact.dist = (contact.anchor2 - contact.anchor1).dot(*manifold.normal);
        }
    }
}

/// The normal of the whole surface at `point`, if a neighbour buries the contact that has `normal` there.
fn surface_normal(pieces: &[Piece<'_>], point: Vec3, normal: Vec3, body_centre: Vec3) -> Option<Vec3> {
    if pieces.len() < 2 {
        return None;
    }
    let covering = |piece: &Piece<'_>, probe: Vec3| {
        let face =
            piece.face_towards(probe, body_centre).filter(|face| face.normal.dot(normal) < SAME_NORMAL)?;
        let is_buried = (-MAX_DEPTH..=FLUSH_TOLERANCE).contains(&face.height(point))
            && face.height(body_centre) > 0.0
            && piece.nearest(face.foot(probe)).distance(face.foot(probe)) <= ON_FACE
            && piece.nearest(point).distance(point) <= MAX_CRACK_WIDTH;
        is_buried.then_some(face)
    };
    let probes = PROBE_LENGTHS.into_iter().map(|length| point + normal * length);
    let mut faces = probes.flat_map(|probe| pieces.iter().filter_map(move |piece| covering(piece, probe)));
    faces.find_map(|face| {
        // Seen from just above that face, the ground is flat, a slope or a wall.
        let above = face.foot(point) + face.normal * (2.0 * FLUSH_TOLERANCE);
        let offsets = pieces.iter().map(|piece| above - piece.nearest(above));
        let offset = offsets.min_by(|a, b| a.length_squared().total_cmp(&b.length_squared()))?;
        let slope = Some(offset.normalize()).filter(|_| offset.length() > FLUSH_TOLERANCE)?;
        Some(if slope.dot(face.normal) > 0.999 { face.normal } else { slope })
    })
}

/// A convex part of a collider, in the world's space.
enum Piece<'a> {
    Triangle(Triangle),
    Solid(Pose, &'a dyn Shape),
}

/// The plane of a face.
#[derive(Clone, Copy)]
struct Face {
    normal: Vec3,
    corner: Vec3,
}

impl Face {
    fn height(&self, point: Vec3) -> f32 {
        (point - self.corner).dot(self.normal)
    }

    /// The projection of `point` onto the plane.
    fn foot(&self, point: Vec3) -> Vec3 {
        point - self.normal * self.height(point)
    }
}

impl Piece<'_> {
    fn nearest(&self, point: Vec3) -> Vec3 {
        match self {
            Self::Triangle(triangle) => triangle.project_local_point(point, true).point,
            Self::Solid(pose, shape) => shape.project_point(pose, point, true).point,
        }
    }

    /// The face that `point` is highest above. A triangle has two, and gives the one that `body_centre` is above.
    fn face_towards(&self, point: Vec3, body_centre: Vec3) -> Option<Face> {
        let (pose, shape) = match self {
            Self::Solid(pose, shape) => (pose, shape),
            Self::Triangle(triangle) => {
                let normal = triangle.normal()?;
                return Some(Face {
                    normal: normal * normal.dot(body_centre - triangle.a).signum(),
                    corner: triangle.a,
                });
            }
        };
        let local = pose.inverse_transform_point(point);
        let face = match shape.as_typed_shape() {
            TypedShape::Cuboid(cuboid) => {
                let axis = (local.abs() - cuboid.half_extents).max_position();
                let normal = Vec3::AXES[axis] * local[axis].signum();
                Face { normal, corner: local + normal * (cuboid.half_extents[axis] - local[axis].abs()) }
            }
            TypedShape::ConvexPolyhedron(hull) => hull_faces(hull)
                .map(|(normal, corner)| Face { normal, corner })
                .max_by(|a, b| a.height(local).total_cmp(&b.height(local)))?,
            _ => return None,
        };
        Some(Face { normal: pose.rotation * face.normal, corner: pose.transform_point(face.corner) })
    }
}
