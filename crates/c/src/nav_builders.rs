//! Levels that are baked from pieces and areas, and again whenever those change.

use std::ffi::c_char;

use fogline_sdk::{NavMeshBuilder, PieceId, Pose, Vec3, Volume};
use parking_lot::Mutex;

use crate::{
    handles::{self, FoglineHandle, HandleTarget, bad_handle},
    math::{FoglinePose, FoglineVec3},
    memory::{Out, read_plain, slice, text, write_optional},
    navmeshes::{FoglineBakeSettings, bake_settings},
    outcome::{CallResult, FoglineResult, NONE, call},
    routes,
};

fn with(handle: FoglineHandle, work: impl FnOnce(&mut NavMeshBuilder) -> CallResult) -> FoglineResult {
    call(|| match handles::get(handle) {
        Some(HandleTarget::NavBuilder(builder)) => work(&mut builder.lock()),
        _ => Err(bad_handle("a navigation mesh's builder")),
    })
}

unsafe fn add_volume(
    builder: FoglineHandle,
    area: u32,
    piece: *mut u64,
    volume: impl FnOnce() -> CallResult<Volume>,
) -> FoglineResult {
    with(builder, |builder| unsafe {
        write_optional(piece, builder.add_volume(volume()?, routes::area(area)?)?.0)
    })
}

/// Starts a level that has no pieces. `settings` may be null. Keep the builder for as long as the level may change.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_nav_builder_new(
    settings: *const FoglineBakeSettings,
    builder: *mut FoglineHandle,
) -> FoglineResult {
    call(|| unsafe {
        let out = Out::new("builder", builder)?;
        out.set(handles::add(HandleTarget::NavBuilder(
            Mutex::new(NavMeshBuilder::new(&bake_settings(settings)?)?).into(),
        )))
    })
}

/// Gives an area, from 0 to 31, to an OBJ file's material or a grid map's character, in the files that are added from now on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_nav_builder_set_material_area(
    builder: FoglineHandle,
    material: *const c_char,
    area: u32,
) -> FoglineResult {
    with(builder, |builder| {
        Ok(builder.set_material_area(unsafe { text("material", material) }?, routes::area(area)?)?)
    })
}

/// Adds the contents of an OBJ file or a grid map. `piece` may be null, here and below.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_nav_builder_add_file(
    builder: FoglineHandle,
    file: *const u8,
    bytes: usize,
    piece: *mut u64,
) -> FoglineResult {
    with(builder, |builder| unsafe {
        write_optional(piece, builder.add_file(slice("file", file, bytes)?)?.0)
    })
}

/// Adds a level's triangles. Whatever is walkable on them has `area`. `pose` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_nav_builder_add_level(
    builder: FoglineHandle,
    level: FoglineHandle,
    pose: *const FoglinePose,
    area: u32,
    piece: *mut u64,
) -> FoglineResult {
    with(builder, |builder| unsafe {
        let pose = if pose.is_null() { Pose::default() } else { read_plain("pose", pose)?.into() };
        write_optional(piece, builder.add_level(&handles::level(level)?, pose, routes::area(area)?)?.0)
    })
}

/// Gives an area to the ground in a box of this whole size, turned by `yaw` about Y. A later volume overrides an earlier one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_nav_builder_mark_box(
    builder: FoglineHandle,
    centre: *const FoglineVec3,
    size: *const FoglineVec3,
    yaw: f32,
    area: u32,
    piece: *mut u64,
) -> FoglineResult {
    unsafe {
        add_volume(builder, area, piece, || {
            Ok(Volume::cuboid(read_plain("centre", centre)?, read_plain("size", size)?, yaw))
        })
    }
}

/// The same in an upright cylinder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_nav_builder_mark_cylinder(
    builder: FoglineHandle,
    centre: *const FoglineVec3,
    radius: f32,
    height: f32,
    area: u32,
    piece: *mut u64,
) -> FoglineResult {
    unsafe {
        add_volume(builder, area, piece, || {
            Ok(Volume::cylinder(read_plain("centre", centre)?, radius, height))
        })
    }
}

/// The same in a polygon between two heights. The heights of its 3 to 256 corners are not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_nav_builder_mark_prism(
    builder: FoglineHandle,
    corners: *const FoglineVec3,
    count: usize,
    bottom: f32,
    top: f32,
    area: u32,
    piece: *mut u64,
) -> FoglineResult {
    unsafe {
        add_volume(builder, area, piece, || {
            let corners = slice("corners", corners, count)?.iter().copied().map(Vec3::from);
            Ok(Volume::prism(corners.map(|corner| [corner.x, corner.z]), bottom, top))
        })
    }
}

/// Removes a piece or a volume. It gives NONE if the level has no such one.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_nav_builder_remove(builder: FoglineHandle, piece: u64) -> FoglineResult {
    with(builder, |builder| if builder.remove(PieceId(piece)) { Ok(()) } else { Err(NONE) })
}

/// A new mesh of the level as it is now. After the first, only the tiles whose pieces have come or gone are baked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_nav_builder_bake(
    builder: FoglineHandle,
    navmesh: *mut FoglineHandle,
) -> FoglineResult {
    with(builder, |builder| {
        unsafe { Out::new("navmesh", navmesh) }?.set(handles::add(HandleTarget::NavMesh(builder.bake()?)))
    })
}
