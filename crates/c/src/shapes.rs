//! The forms that a body can have. Their sizes are checked when a body is spawned.

use fogline_sdk::{Pose, Shape, Vec3};

use crate::{
    handles::{self, FoglineHandle, HandleTarget},
    math::{FoglinePose, FoglineVec3},
    memory::{Out, fill, read_plain, slice, versioned},
    outcome::{CallResult, FoglineResult, NONE, call},
};

/// Makes a shape, and writes a new handle to it.
pub(crate) unsafe fn make(
    handle: *mut FoglineHandle,
    shape: impl FnOnce() -> CallResult<Shape>,
) -> FoglineResult {
    call(|| {
        unsafe { Out::new("the place for the handle", handle) }?
            .set(handles::add(HandleTarget::Shape(shape()?)))
    })
}

/// A box of this full size along X, Y and Z.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_shape_box(
    size: *const FoglineVec3,
    shape: *mut FoglineHandle,
) -> FoglineResult {
    unsafe { make(shape, || read_plain("size", size).map(Shape::cuboid)) }
}

/// A sphere.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_shape_sphere(radius: f32, shape: *mut FoglineHandle) -> FoglineResult {
    unsafe { make(shape, || Ok(Shape::sphere(radius))) }
}

/// An upright capsule, whose ends have their centres twice `half_height` apart.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_shape_capsule(
    half_height: f32,
    radius: f32,
    shape: *mut FoglineHandle,
) -> FoglineResult {
    unsafe { make(shape, || Ok(Shape::capsule(half_height, radius))) }
}

/// An upright cylinder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_shape_cylinder(
    half_height: f32,
    radius: f32,
    shape: *mut FoglineHandle,
) -> FoglineResult {
    unsafe { make(shape, || Ok(Shape::cylinder(half_height, radius))) }
}

/// An upright cone, with its tip up and the origin at half its height.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_shape_cone(
    half_height: f32,
    radius: f32,
    shape: *mut FoglineHandle,
) -> FoglineResult {
    unsafe { make(shape, || Ok(Shape::cone(half_height, radius))) }
}

/// A box, a cylinder, a cone or a hull, grown by `radius` on every side, which rounds its edges.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_shape_rounded(
    inner: FoglineHandle,
    radius: f32,
    shape: *mut FoglineHandle,
) -> FoglineResult {
    unsafe { make(shape, || Ok(handles::shape(inner)?.rounded(radius))) }
}

/// The convex hull of 4 to 1,024 points.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_shape_hull(
    points: *const FoglineVec3,
    count: usize,
    shape: *mut FoglineHandle,
) -> FoglineResult {
    unsafe { make(shape, || Ok(Shape::hull(slice("points", points, count)?.iter().copied()))) }
}

/// 1 to 1,024 shapes, each at its pose. None may be a compound or a level.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_shape_compound(
    parts: *const FoglineHandle,
    poses: *const FoglinePose,
    count: usize,
    shape: *mut FoglineHandle,
) -> FoglineResult {
    let part = |(part, pose): (&FoglineHandle, &FoglinePose)| Ok(((*pose).into(), handles::shape(*part)?));
    unsafe {
        make(shape, || {
            let parts = slice("parts", parts, count)?.iter().zip(slice("poses", poses, count)?);
            Ok(Shape::Compound(parts.map(part).collect::<CallResult<_>>()?))
        })
    }
}

/// What a shape is. A later release may add kinds.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
pub enum FoglineShapeKind {
    Box,
    Sphere,
    Capsule,
    Hull,
    Compound,
    Level,
    Cylinder,
    Cone,
    /// Its one part is the shape that is grown.
    Rounded,
}

/// A shape, for a game that has to draw it or to build it in its own engine.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineShapeInfo {
    size: u32,
    kind: FoglineShapeKind,
    /// Of a box.
    half_extents: FoglineVec3,
    /// Of a sphere, a capsule, a cylinder or a cone, or of a rounded shape's edges.
    radius: f32,
    /// Of a capsule, a cylinder or a cone.
    half_height: f32,
    /// Of a compound.
    parts: u32,
}

versioned!(FoglineShapeInfo, first_ended_with: parts);

/// What a shape is, and its measures.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_shape_info(
    shape: FoglineHandle,
    info: *mut FoglineShapeInfo,
) -> FoglineResult {
    call(|| {
        let of = |kind| FoglineShapeInfo {
            size: 0,
            kind,
            half_extents: FoglineVec3::default(),
            radius: 0.0,
            half_height: 0.0,
            parts: 0,
        };
        unsafe { Out::versioned("info", info) }?.set(match handles::shape(shape)? {
            Shape::Box { half_extents } => {
                FoglineShapeInfo { half_extents: half_extents.into(), ..of(FoglineShapeKind::Box) }
            }
            Shape::Sphere { radius } => FoglineShapeInfo { radius, ..of(FoglineShapeKind::Sphere) },
            Shape::Capsule { half_height, radius } => {
                FoglineShapeInfo { radius, half_height, ..of(FoglineShapeKind::Capsule) }
            }
            Shape::Cylinder { half_height, radius } => {
                FoglineShapeInfo { radius, half_height, ..of(FoglineShapeKind::Cylinder) }
            }
            Shape::Cone { half_height, radius } => {
                FoglineShapeInfo { radius, half_height, ..of(FoglineShapeKind::Cone) }
            }
            Shape::Rounded { radius, .. } => {
                FoglineShapeInfo { radius, parts: 1, ..of(FoglineShapeKind::Rounded) }
            }
            Shape::Hull(_) => of(FoglineShapeKind::Hull),
            Shape::Compound(parts) => {
                FoglineShapeInfo { parts: parts.len() as u32, ..of(FoglineShapeKind::Compound) }
            }
            _ => of(FoglineShapeKind::Level),
        })
    })
}

/// The points of a hull, or the three corners of each triangle of a level. Any other shape has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_shape_points(
    shape: FoglineHandle,
    points: *mut FoglineVec3,
    capacity: usize,
    count: *mut usize,
) -> FoglineResult {
    call(|| {
        let all: Vec<Vec3> = match handles::shape(shape)? {
            Shape::Hull(hull) => hull.to_vec(),
            Shape::Level(level) => level.triangles().flatten().collect(),
            _ => Vec::new(),
        };
        unsafe { fill(points, capacity, count, all.into_iter().map(FoglineVec3::from)) }
    })
}

/// One part of a compound or a rounded shape, as a new handle. It gives NONE past the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_shape_part(
    shape: FoglineHandle,
    index: u32,
    pose: *mut FoglinePose,
    part: *mut FoglineHandle,
) -> FoglineResult {
    unsafe {
        make(part, || {
            let out = Out::new("pose", pose)?;
            let (at, part) = match handles::shape(shape)? {
                Shape::Compound(parts) => parts.get(index as usize).cloned().ok_or(NONE)?,
                Shape::Rounded { inner, .. } if index == 0 => (Pose::IDENTITY, Shape::clone(&inner)),
                _ => return Err(NONE),
            };
            out.set(at.into()).map(|()| part)
        })
    }
}

/// Another handle to the same shape, for keeping one that was only lent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_shape_keep(shape: FoglineHandle, kept: *mut FoglineHandle) -> FoglineResult {
    unsafe { make(kept, || handles::shape(shape)) }
}

/// It gives OK if two shapes are alike in every measure, so that they can share a collider or a model, and otherwise NONE.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_shape_equals(shape: FoglineHandle, other: FoglineHandle) -> FoglineResult {
    call(|| if handles::shape(shape)? == handles::shape(other)? { Ok(()) } else { Err(NONE) })
}
