//! Mononen's Recast and Detour, to compare paths and crowds with.

use anyhow::Result;
use fogline_sdk::{BakeSettings, Vec3};

use super::{
    baseline::BaselineProgram,
    markings::{AREA_COSTS, Markings},
};

const CELL_SIZE: f32 = 0.25;

/// Starts the Detour program, and sends it a level and some problems. `job` is `paths` or `crowd`.
pub(super) fn start(
    job: &str,
    triangles: &[[Vec3; 3]],
    markings: &Markings,
    radius: f32,
    ends: &[[Vec3; 2]],
) -> Result<BaselineProgram> {
    let libraries = ["-lDetourCrowd", "-lDetour", "-lRecast"];
    let mut detour = BaselineProgram::start(include_str!("detour.cpp"), &libraries, "librecast-dev", &[job])?;
    let BakeSettings { headroom, step_height, max_slope_degrees, .. } = BakeSettings::default();
    detour.send([CELL_SIZE, radius, headroom, step_height, max_slope_degrees])?;
    detour.send_list(AREA_COSTS)?;
    let boxes = markings.boxes.iter().map(|marked| {
        marked.low.to_array().into_iter().chain(marked.high.to_array()).chain([marked.area.into()])
    });
    detour.send_list(boxes.flatten())?;
    for points in [markings.links.as_flattened(), triangles.as_flattened(), ends.as_flattened()] {
        detour.send_list(points.iter().flat_map(Vec3::to_array))?;
    }
    Ok(detour)
}

/// A path that Detour has found.
#[derive(Debug)]
pub(super) struct DetourPath {
    pub(super) points: Vec<Vec3>,
    /// For each point, whether a link leads on from it.
    pub(super) starts_link: Vec<bool>,
}

/// Reads the answer to the next problem of a `paths` job.
pub(super) fn next_path(detour: &mut BaselineProgram) -> Result<Option<DetourPath>> {
    let line = detour.next_line()?;
    let (points, starts_link) =
        line.as_chunks().0.iter().map(|&[x, y, z, link]| (Vec3::new(x, y, z), link == 1.0)).unzip();
    Ok((!line.is_empty()).then_some(DetourPath { points, starts_link }))
}
