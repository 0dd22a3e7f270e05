//! Rays, shape casts and overlaps, among the bodies on screen.

use fogline_sdk::{Hit, Layers, Pose, Ray};

use crate::{
    handles::{self, FoglineHandle, SessionMember},
    math::{FOGLINE_NO_ID, FoglineId, FoglinePose, FoglineQuat, FoglineVec3, id},
    memory::{Out, fill, read, read_plain, versioned},
    outcome::{CallResult, FoglineResult, NONE, call},
    views::SOLID_VIEW,
};

const SHAPE_VIEW: &str = "a physics group or a watch";

/// Where a ray or a shape first met a body.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineHit {
    size: u32,
    /// How far the ray or the shape went.
    distance: f32,
    object: FoglineId,
    point: FoglineVec3,
    /// Out of the surface.
    normal: FoglineVec3,
    /// The index of the collider. A body's own shape is 0.
    collider: u32,
    reserved: u32,
}

versioned!(FoglineHit, first_ended_with: normal);

impl From<Hit> for FoglineHit {
    fn from(hit: Hit) -> Self {
        Self {
            size: 0,
            distance: hit.distance,
            object: hit.id.to_bits(),
            point: hit.point.into(),
            normal: hit.normal.into(),
            collider: hit.collider.into(),
            reserved: 0,
        }
    }
}

/// A ray, or a shape that moves along one. Start from `fogline_cast_init`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineCast {
    size: u32,
    /// It may be infinite.
    max_distance: f32,
    /// The shape whose origin moves along the ray. 0: only the ray is cast.
    shape: FoglineHandle,
    /// A body that it passes through, or FOGLINE_NO_ID.
    ignores: FoglineId,
    origin: FoglineVec3,
    direction: FoglineVec3,
    /// The shape's rotation.
    rotation: FoglineQuat,
    /// It passes through colliders that are on none of these layers.
    layers: u32,
    /// Sensors stop it too.
    meets_sensors: bool,
    reserved_byte: u8,
    reserved: u16,
}

versioned!(FoglineCast, first_ended_with: reserved);

impl FoglineCast {
    unsafe fn new(origin: *const FoglineVec3, direction: *const FoglineVec3) -> CallResult<Self> {
        Ok(Self {
            size: 0,
            max_distance: f32::INFINITY,
            shape: 0,
            ignores: FOGLINE_NO_ID,
            origin: unsafe { read_plain("origin", origin) }?,
            direction: unsafe { read_plain("direction", direction) }?,
            rotation: fogline_sdk::Quat::IDENTITY.into(),
            layers: Layers::ALL.0,
            meets_sensors: false,
            reserved_byte: 0,
            reserved: 0,
        })
    }

    fn run(self, view: FoglineHandle) -> CallResult<FoglineHit> {
        let mut ray = Ray::new(self.origin, self.direction)
            .max_distance(if self.max_distance == f32::INFINITY { f32::MAX } else { self.max_distance })
            .layers(Layers(self.layers))
            .meets_sensors(self.meets_sensors);
        ray.ignores = (self.ignores != FOGLINE_NO_ID).then(|| id(self.ignores));
        let shape = (self.shape != 0).then(|| handles::shape(self.shape)).transpose()?;
        let rotation = self.rotation.or_identity();
        let found =
            handles::with(view, if shape.is_some() { SHAPE_VIEW } else { SOLID_VIEW }, |entry, member| {
                let session = &entry.session;
                Some(Ok(match (member, &shape) {
                    (SessionMember::Group(group), None) => session.physics(group).ok()?.cast_ray(ray),
                    (SessionMember::Group(group), Some(shape)) => {
                        session.physics(group).ok()?.cast_shape(shape, rotation, ray)
                    }
                    (SessionMember::Watch(watch), None) => session.watched(watch).ok()?.cast_ray(ray),
                    (SessionMember::Watch(watch), Some(shape)) => {
                        session.watched(watch).ok()?.cast_shape(shape, rotation, ray)
                    }
                    (SessionMember::World(world), None) => session.world(world).ok()?.cast_ray(ray),
                    _ => return None,
                }))
            });
        Ok(found??.ok_or(NONE)?.into())
    }
}

/// Fills a cast, whose `size` is set, with the defaults: an endless ray that any solid collider stops.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_cast_init(
    cast: *mut FoglineCast,
    origin: *const FoglineVec3,
    direction: *const FoglineVec3,
) -> FoglineResult {
    call(|| unsafe { Out::versioned("cast", cast)?.set(FoglineCast::new(origin, direction)?) })
}

/// The first body on screen that a ray or a shape meets, in a physics group or a watch that has its bodies. A world takes
/// only a ray. It gives NONE if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_cast(
    view: FoglineHandle,
    cast: *const FoglineCast,
    hit: *mut FoglineHit,
) -> FoglineResult {
    call(|| unsafe { Out::versioned("hit", hit)?.set(read("cast", cast)?.run(view)?) })
}

/// The same for a plain ray, which meets the bodies on any of `layers` within `max_distance`. That may be infinite.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_cast_ray(
    view: FoglineHandle,
    origin: *const FoglineVec3,
    direction: *const FoglineVec3,
    max_distance: f32,
    layers: u32,
    hit: *mut FoglineHit,
) -> FoglineResult {
    call(|| unsafe {
        Out::versioned("hit", hit)?
            .set(FoglineCast { max_distance, layers, ..FoglineCast::new(origin, direction)? }.run(view)?)
    })
}

/// The bodies on screen that a shape at `pose` touches, by a solid collider on any of `layers`. `group` may also be a watch
/// that has its bodies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_physics_overlap(
    group: FoglineHandle,
    shape: FoglineHandle,
    pose: *const FoglinePose,
    layers: u32,
    objects: *mut FoglineId,
    capacity: usize,
    count: *mut usize,
) -> FoglineResult {
    call(|| {
        let shape = handles::shape(shape)?;
        let pose = Pose::from(unsafe { read_plain("pose", pose) }?);
        let found = handles::with(group, SHAPE_VIEW, |entry, member| {
            Some(Ok(match member {
                SessionMember::Group(group) => {
                    entry.session.physics(group).ok()?.overlap(&shape, pose, Layers(layers))
                }
                SessionMember::Watch(watch) => {
                    entry.session.watched(watch).ok()?.overlap(&shape, pose, Layers(layers))
                }
                _ => return None,
            }))
        });
        unsafe { fill(objects, capacity, count, found??.into_iter().map(|id| id.to_bits())) }
    })
}
