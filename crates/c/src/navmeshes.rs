//! Navigation meshes, and paths on them.

use fogline_sdk::{BakeSettings, NavMesh, PathOptions};

use crate::{
    handles::{self, FoglineHandle, HandleTarget},
    math::FoglineVec3,
    memory::{Out, fill, fill_bytes, read_or_none, read_plain, slice, unless_zero, versioned},
    outcome::{CallResult, FoglineResult, NONE, call},
};

/// What counts as walkable.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineBakeSettings {
    size: u32,
    /// The precision of the mesh, from 0.05 to 4. 0: it follows the level's size.
    cell_size: f32,
    /// The clear height that an agent needs.
    headroom: f32,
    step_height: f32,
    max_slope_degrees: f32,
}

versioned!(FoglineBakeSettings, first_ended_with: max_slope_degrees);

/// Fills settings, whose `size` is set, with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_bake_settings_init(settings: *mut FoglineBakeSettings) -> FoglineResult {
    let BakeSettings { headroom, step_height, max_slope_degrees, .. } = BakeSettings::default();
    call(|| {
        unsafe { Out::versioned("settings", settings) }?.set(FoglineBakeSettings {
            size: 0,
            cell_size: 0.0,
            headroom,
            step_height,
            max_slope_degrees,
        })
    })
}

/// Reads a caller's settings, or gives the defaults for null.
pub(crate) unsafe fn bake_settings(settings: *const FoglineBakeSettings) -> CallResult<BakeSettings> {
    let usual = BakeSettings::default();
    Ok(unsafe { read_or_none("settings", settings) }?.map_or(usual, |given| {
        usual
            .cell_size(unless_zero(given.cell_size))
            .headroom(given.headroom)
            .step_height(given.step_height)
            .max_slope_degrees(given.max_slope_degrees)
    }))
}

/// Reads a snap distance, in which a negative one stands for the default.
pub(crate) fn snap_distance(snap: f32) -> Option<f32> {
    (snap >= 0.0 || snap.is_nan()).then_some(snap)
}

unsafe fn make(
    handle: *mut FoglineHandle,
    settings: *const FoglineBakeSettings,
    mesh: impl FnOnce(&BakeSettings) -> CallResult<NavMesh>,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("navmesh", handle) }?;
        let settings = unsafe { bake_settings(settings) }?;
        out.set(handles::add(HandleTarget::NavMesh(mesh(&settings)?)))
    })
}

/// Finds the walkable ground of a level. `settings` may be null. A large one takes seconds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_navmesh_bake(
    level: FoglineHandle,
    settings: *const FoglineBakeSettings,
    navmesh: *mut FoglineHandle,
) -> FoglineResult {
    unsafe { make(navmesh, settings, |settings| Ok(NavMesh::bake(&handles::level(level)?, settings)?)) }
}

/// The same from the contents of an OBJ file or a Moving AI grid map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_navmesh_read(
    file: *const u8,
    bytes: usize,
    settings: *const FoglineBakeSettings,
    navmesh: *mut FoglineHandle,
) -> FoglineResult {
    unsafe { make(navmesh, settings, |settings| Ok(NavMesh::read(slice("file", file, bytes)?, settings)?)) }
}

/// Reads what `fogline_navmesh_to_bytes` gave, in this release or an earlier one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_navmesh_from_bytes(
    baked: *const u8,
    bytes: usize,
    navmesh: *mut FoglineHandle,
) -> FoglineResult {
    unsafe { make(navmesh, std::ptr::null(), |_| Ok(NavMesh::from_bytes(slice("baked", baked, bytes)?)?)) }
}

/// The baked mesh, to keep in a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_navmesh_to_bytes(
    navmesh: FoglineHandle,
    baked: *mut u8,
    capacity: usize,
    count: *mut usize,
) -> FoglineResult {
    call(|| unsafe { fill_bytes(baked, capacity, count, handles::navmesh(navmesh)?.to_bytes()) })
}

/// Writes the 32 bytes of the SHA-256 by which workers know a mesh.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_navmesh_hash(navmesh: FoglineHandle, hash: *mut u8) -> FoglineResult {
    call(|| unsafe { Out::new("hash", hash.cast()) }?.set(*handles::navmesh(navmesh)?.hash().as_bytes()))
}

/// Gets ready for agents of this radius, which would otherwise slow the first frame that has one.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_navmesh_prepare(navmesh: FoglineHandle, radius: f32) -> FoglineResult {
    call(|| handles::navmesh(navmesh).map(|mesh| mesh.prepare(radius)))
}

/// The nearest place where an agent of this radius can stand. It gives NONE if there is none near.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_navmesh_nearest(
    navmesh: FoglineHandle,
    point: *const FoglineVec3,
    radius: f32,
    nearest: *mut FoglineVec3,
) -> FoglineResult {
    call(|| unsafe {
        Out::new("nearest", nearest)?
            .set(handles::navmesh(navmesh)?.nearest(read_plain("point", point)?, radius).ok_or(NONE)?.into())
    })
}

/// The shortest path that keeps `radius` from walls. `snap` is how far an end may be from walkable ground, or below 0 for the
/// default. It gives NONE if there is no path, and `fogline_last_cause` says why.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_navmesh_path(
    navmesh: FoglineHandle,
    from: *const FoglineVec3,
    to: *const FoglineVec3,
    radius: f32,
    snap: f32,
    points: *mut FoglineVec3,
    capacity: usize,
    count: *mut usize,
) -> FoglineResult {
    call(|| unsafe {
        let options = PathOptions::default().radius(radius).snap(snap_distance(snap));
        let path =
            handles::navmesh(navmesh)?.path(read_plain("from", from)?, read_plain("to", to)?, options)?;
        fill(points, capacity, count, path.into_iter().map(FoglineVec3::from))
    })
}

/// One polygon of a navigation mesh. Seen from above it is a rectangle, with its corners anticlockwise from the least.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineSurface {
    a: FoglineVec3,
    b: FoglineVec3,
    c: FoglineVec3,
    d: FoglineVec3,
    /// There is a path between any two surfaces that share this.
    region: u32,
    /// The kind of ground, from 0 to 31.
    area: u32,
}

/// Where the centre of an agent of this radius can be, for drawing it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_navmesh_surfaces(
    navmesh: FoglineHandle,
    radius: f32,
    surfaces: *mut FoglineSurface,
    capacity: usize,
    count: *mut usize,
) -> FoglineResult {
    call(|| {
        let all = handles::navmesh(navmesh)?.surfaces(radius).into_iter().map(|surface| {
            let [a, b, c, d] = surface.corners.map(FoglineVec3::from);
            FoglineSurface { a, b, c, d, region: surface.region, area: surface.area.0.into() }
        });
        unsafe { fill(surfaces, capacity, count, all) }
    })
}
