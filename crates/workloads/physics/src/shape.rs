//! The shapes that a body can have.

use std::sync::Arc;

use fogline_protocol::Pose;
use fogline_simulation::{
    Refused,
    refused::{self, count, number, require},
};
use glam::Vec3;
use rapier3d::parry::shape::{ConvexPolyhedron, RoundShape, Shape as RapierShape, SharedShape, TypedShape};

use crate::Level;
use crate::to_rapier;

const MAX_SIZE: f32 = 1e5;
const SIZES: std::ops::RangeInclusive<f32> = 1e-3..=MAX_SIZE;
const MAX_HULL_POINTS: usize = 1_024;
const MAX_PARTS: usize = 1_024;
/// A hull's point brings about three edges and two faces with it.
const POINT_BYTES: usize = 200;

/// A body's shape, in its own space. A clone is cheap.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Shape {
    /// A box, centred on the origin.
    Box {
        /// Half of its size along each axis.
        half_extents: Vec3,
    },
    /// A sphere, centred on the origin.
    Sphere {
        /// The radius in metres.
        radius: f32,
    },
    /// A capsule along the Y axis.
    Capsule {
        /// Half the distance between the centres of its ends.
        half_height: f32,
        /// The radius in metres.
        radius: f32,
    },
    /// The convex hull of these points.
    Hull(Arc<[Vec3]>),
    /// Shapes that are neither compounds nor levels, fixed together.
    Compound(Arc<[(Pose, Shape)]>),
    /// A triangle mesh or a heightfield. Only its surface is solid.
    Level(Level),
    /// A cylinder along the Y axis.
    Cylinder {
        /// Half of its height.
        half_height: f32,
        /// The radius in metres.
        radius: f32,
    },
    /// A cone along the Y axis, with its tip up and the origin at half its height.
    Cone {
        /// Half of its height.
        half_height: f32,
        /// The radius of its base, in metres.
        radius: f32,
    },
    /// All that is within `radius` of a box, a cylinder, a cone or a hull. Its mass is spread over the inner shape.
    Rounded {
        /// The shape that is grown.
        inner: Arc<Shape>,
        /// The radius of its edges, in metres.
        radius: f32,
    },
}

impl Shape {
    /// A box of this full size along X, Y and Z.
    pub fn cuboid(size: impl Into<Vec3>) -> Self {
        Self::Box { half_extents: size.into() / 2.0 }
    }

    /// A box with sides of this length.
    pub fn cube(side: f32) -> Self {
        Self::cuboid(Vec3::splat(side))
    }

    /// A sphere.
    pub fn sphere(radius: f32) -> Self {
        Self::Sphere { radius }
    }

    /// An upright capsule, whose ends have their centres `2 × half_height` apart.
    pub fn capsule(half_height: f32, radius: f32) -> Self {
        Self::Capsule { half_height, radius }
    }

    /// An upright cylinder.
    pub fn cylinder(half_height: f32, radius: f32) -> Self {
        Self::Cylinder { half_height, radius }
    }

    /// An upright cone.
    pub fn cone(half_height: f32, radius: f32) -> Self {
        Self::Cone { half_height, radius }
    }

    /// This box, cylinder, cone or hull, grown by `radius` on every side, which rounds its edges.
    #[must_use]
    pub fn rounded(self, radius: f32) -> Self {
        Self::Rounded { inner: self.into(), radius }
    }

    /// The convex hull of 4 to 1,024 points that are not all in one plane.
    pub fn hull(points: impl IntoIterator<Item = impl Into<Vec3>>) -> Self {
        Self::Hull(points.into_iter().map(Into::into).collect())
    }

    /// 1 to 1,024 parts, none of them a compound or a level.
    pub fn compound(parts: impl IntoIterator<Item = (Pose, Shape)>) -> Self {
        Self::Compound(parts.into_iter().collect())
    }

    /// Roughly how many points the shape takes to encode, for bounding a checkpoint's size.
    #[doc(hidden)]
    pub fn points(&self) -> usize {
        match self {
            Self::Hull(points) => points.len(),
            Self::Compound(parts) => parts.iter().map(|(_, part)| 4 + part.points()).sum(),
            Self::Rounded { inner, .. } => 1 + inner.points(),
            _ => 0,
        }
    }

    /// Whether release 0.1 has shapes of this kind.
    pub(crate) fn is_basic(&self) -> bool {
        match self {
            Self::Compound(parts) => parts.iter().all(|(_, part)| part.is_basic()),
            Self::Cylinder { .. } | Self::Cone { .. } | Self::Rounded { .. } => false,
            _ => true,
        }
    }

    /// The memory of shapes that have this many [points](Self::points) between them, once they have been built.
    #[doc(hidden)]
    pub fn points_bytes(points: usize) -> usize {
        points * POINT_BYTES
    }

    /// Its level, if it is one.
    pub fn level(&self) -> Option<&Level> {
        if let Self::Level(level) = self { Some(level) } else { None }
    }

    /// Checks the shape, and builds its collision shape for Rapier.
    pub(crate) fn solid(&self) -> Result<SharedShape, Refused> {
        Ok(match *self {
            Self::Box { half_extents: half } => {
                half.to_array().into_iter().try_for_each(|half| number("a box's half size", half, SIZES))?;
                SharedShape::cuboid(half.x, half.y, half.z)
            }
            Self::Sphere { radius } => {
                number("a sphere's radius", radius, SIZES)?;
                SharedShape::ball(radius)
            }
            Self::Capsule { half_height, radius } => {
                number("a capsule's half height", half_height, 0.0..=MAX_SIZE)?;
                number("a capsule's radius", radius, SIZES)?;
                SharedShape::capsule_y(half_height, radius)
            }
            Self::Cylinder { half_height, radius } => {
                number("a cylinder's half height", half_height, SIZES)?;
                number("a cylinder's radius", radius, SIZES)?;
                SharedShape::cylinder(half_height, radius)
            }
            Self::Cone { half_height, radius } => {
                number("a cone's half height", half_height, SIZES)?;
                number("a cone's radius", radius, SIZES)?;
                SharedShape::cone(half_height, radius)
            }
            Self::Rounded { ref inner, radius } => rounded(inner, radius)?,
            Self::Hull(ref points) => hull(points)?,
            Self::Compound(ref parts) => {
                require(!parts.is_empty(), "a compound needs at least one part")?;
                count("parts in a compound", parts.len(), MAX_PARTS)?;
                SharedShape::compound(parts.iter().map(part).collect::<Result<_, _>>()?)
            }
            Self::Level(ref level) => level.solid().clone(),
        })
    }
}

impl From<Level> for Shape {
    fn from(level: Level) -> Self {
        Self::Level(level)
    }
}

fn part((pose, shape): &(Pose, Shape)) -> Result<(rapier3d::math::Pose, SharedShape), Refused> {
    let is_simple = !matches!(shape, Shape::Compound(_) | Shape::Level(_));
    require(is_simple, "a compound's part cannot be a compound or a level")?;
    refused::pose(pose)?;
    Ok((to_rapier(*pose), shape.solid()?))
}

fn rounded(inner: &Shape, border_radius: f32) -> Result<SharedShape, Refused> {
    const NO_EDGES: Refused = Refused::Invalid("only a box, a cylinder, a cone or a hull can be rounded");
    number("a rounded shape's radius", border_radius, SIZES)?;
    if matches!(inner, Shape::Rounded { .. } | Shape::Compound(_) | Shape::Level(_)) {
        return Err(NO_EDGES);
    }
    Ok(match inner.solid()?.as_typed_shape() {
        TypedShape::Cuboid(&inner_shape) => SharedShape::new(RoundShape { inner_shape, border_radius }),
        TypedShape::Cylinder(&inner_shape) => SharedShape::new(RoundShape { inner_shape, border_radius }),
        TypedShape::Cone(&inner_shape) => SharedShape::new(RoundShape { inner_shape, border_radius }),
        TypedShape::ConvexPolyhedron(hull) => {
            SharedShape::new(RoundShape { inner_shape: hull.clone(), border_radius })
        }
        _ => return Err(NO_EDGES),
    })
}

/// A rounded shape's inner shape and radius. Any other shape is its own inner shape, with a radius of zero.
pub(crate) fn unrounded(shape: &dyn RapierShape) -> (&dyn RapierShape, f32) {
    match shape.as_typed_shape() {
        TypedShape::RoundCuboid(round) => (&round.inner_shape, round.border_radius),
        TypedShape::RoundCylinder(round) => (&round.inner_shape, round.border_radius),
        TypedShape::RoundCone(round) => (&round.inner_shape, round.border_radius),
        TypedShape::RoundConvexPolyhedron(round) => (&round.inner_shape, round.border_radius),
        _ => (shape, 0.0),
    }
}

fn hull(points: &[Vec3]) -> Result<SharedShape, Refused> {
    const FLAT: &str = "a hull needs four points that are not all in one plane";
    count("points in a hull", points.len(), MAX_HULL_POINTS)?;
    points.iter().try_for_each(|&point| refused::vector("a hull's point", point, MAX_SIZE))?;
    // The widest tetrahedron that three greedy choices find must have some thickness.
    let first = *points.first().ok_or(Refused::Invalid(FLAT))?;
    let furthest = |distance: &dyn Fn(Vec3) -> f32| {
        let offsets = points.iter().map(|&point| point - first);
        offsets.max_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap_or_default()
    };
    let along = furthest(&Vec3::length).normalize_or_zero();
    let normal = along.cross(furthest(&|offset| along.cross(offset).length())).normalize_or_zero();
    require(normal.dot(furthest(&|offset| normal.dot(offset).abs())).abs() >= *SIZES.start(), FLAT)?;
    SharedShape::convex_hull(points).ok_or(Refused::Invalid(FLAT))
}

/// The outward normal and one corner of each face.
pub(crate) fn hull_faces(hull: &ConvexPolyhedron) -> impl Iterator<Item = (Vec3, Vec3)> {
    hull.faces().iter().map(|face| {
        let corner = hull.vertices_adj_to_face()[face.first_vertex_or_edge as usize];
        (face.normal, hull.points()[corner as usize])
    })
}

/// A ball that is inside a shape, in the shape's own space. If a surface crosses its centre, the body has tunnelled.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct InnerSphere {
    pub(crate) centre: Vec3,
    pub(crate) radius: f32,
}

impl InnerSphere {
    pub(crate) fn of(solid: &dyn RapierShape) -> Self {
        let (solid, border) = unrounded(solid);
        let sphere = match solid.as_typed_shape() {
            TypedShape::Cone(cone) => {
                let height = 2.0 * cone.half_height;
                let radius = cone.radius * height / (cone.radius + cone.radius.hypot(height));
                Self { centre: Vec3::Y * (radius - cone.half_height), radius }
            }
            TypedShape::Cylinder(cylinder) => {
                Self { centre: Vec3::ZERO, radius: cylinder.radius.min(cylinder.half_height) }
            }
            TypedShape::ConvexPolyhedron(hull) => {
                let centre = solid.mass_properties(1.0).local_com;
                let depths = hull_faces(hull).map(|(normal, corner)| (corner - centre).dot(normal));
                Self { centre, radius: depths.fold(f32::MAX, f32::min).max(0.0) }
            }
            TypedShape::Compound(compound) => {
                let inner_spheres = compound.shapes().iter().map(|(pose, part)| {
                    let inner_sphere = Self::of(&**part);
                    Self { centre: pose.transform_point(inner_sphere.centre), ..inner_sphere }
                });
                inner_spheres.max_by(|a, b| a.radius.total_cmp(&b.radius)).unwrap_or_default()
            }
            _ => Self { centre: Vec3::ZERO, radius: solid.ccd_thickness() },
        };
        Self { radius: sphere.radius + border, ..sphere }
    }
}
