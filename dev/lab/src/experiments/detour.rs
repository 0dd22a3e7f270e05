//! Mononen's Recast and Detour, to compare paths and crowds with.

use anyhow::Result;
use fogline_sdk::{BakeSettings, Vec3};

use super::baseline::BaselineProgram;

const CELL_SIZE: f32 = 0.25;

/// Starts the Detour program, and sends it a level and some problems. `job` is `paths` or `crowd`.
pub(super) fn start(
    job: &str,
    triangles: &[[Vec3; 3]],
    radius: f32,
    ends: &[[Vec3; 2]],
) -> Result<BaselineProgram> {
    let libraries = ["-lDetourCrowd", "-lDetour", "-lRecast"];
    let mut detour = BaselineProgram::start(include_str!("detour.cpp"), &libraries, "librecast-dev", &[job])?;
    let BakeSettings { headroom, step_height, max_slope_degrees, .. } = BakeSettings::default();
    detour.send([CELL_SIZE, radius, headroom, step_height, max_slope_degrees])?;
    for points in [triangles.as_flattened(), ends.as_flattened()] {
        detour.send_list(points.iter().flat_map(Vec3::to_array))?;
    }
    Ok(detour)
}
