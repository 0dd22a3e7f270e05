//! Triangle meshes and heightfields. A level's handle is a shape's too. Making a large one takes seconds.

use fogline_sdk::{Level, Vec3};

use crate::{
    handles::{self, FoglineHandle},
    math::FoglineVec3,
    memory::{Out, slice},
    outcome::{FoglineResult, bad_argument, call},
    shapes::make,
};

/// A level, which is also a shape. `indices` has three for each triangle. A large one takes seconds, so do it while loading.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_level_new(
    vertices: *const FoglineVec3,
    vertex_count: usize,
    indices: *const u32,
    index_count: usize,
    level: *mut FoglineHandle,
) -> FoglineResult {
    unsafe {
        make(level, || {
            let (triangles, []) = slice("indices", indices, index_count)?.as_chunks() else {
                return Err(bad_argument("index_count is not a multiple of 3"));
            };
            let vertices: Vec<_> = slice("vertices", vertices, vertex_count)?
                .iter()
                .map(|at| Vec3::from(*at).to_array())
                .collect();
            Ok(Level::new(&vertices, triangles)?.into())
        })
    }
}

/// A level that is a heightfield, `width` along X and `depth` along Z, centred on the origin. `heights` is rows of `columns`
/// heights along X, which follow one another along Z.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_level_from_heights(
    heights: *const f32,
    count: usize,
    columns: usize,
    width: f32,
    depth: f32,
    level: *mut FoglineHandle,
) -> FoglineResult {
    unsafe {
        make(level, || {
            let rows: Vec<_> = slice("heights", heights, count)?.chunks(columns.max(1)).collect();
            Ok(Level::from_heights(&rows, width, depth)?.into())
        })
    }
}

/// A level from the contents of an OBJ file or a Moving AI grid map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_level_read(
    file: *const u8,
    bytes: usize,
    level: *mut FoglineHandle,
) -> FoglineResult {
    unsafe { make(level, || Ok(Level::read(slice("file", file, bytes)?)?.into())) }
}

/// Writes the 32 bytes of the SHA-256 by which workers know a level.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_level_hash(level: FoglineHandle, hash: *mut u8) -> FoglineResult {
    call(|| unsafe { Out::new("hash", hash.cast()) }?.set(*handles::level(level)?.hash().as_bytes()))
}
