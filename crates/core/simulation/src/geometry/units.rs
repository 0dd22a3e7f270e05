//! Noticing a level that was exported with other axes or units than Fogline's.

use glam::Vec3;

const Z_UP: &str = "the level looks as if it has Z up: export it with Y up";
const CENTIMETRES: &str = "the level looks as if it is in centimetres: export it in metres";
const BOTH: &str = "the level looks as if it is in centimetres and has Z up: export it in metres, with Y up";
/// A level that is in centimetres is at least this wide, and its median edge at least this long.
const LEAST_WIDTH: f32 = 400.0;
const LEAST_EDGE: f32 = 20.0;
/// At most this many triangles are examined, which is enough to judge by.
const SAMPLE: usize = 20_000;

/// Advice for the maker of a level with these triangles, if its axes or units look wrong.
pub(crate) fn suspicion(triangles: &[[Vec3; 3]]) -> Option<&'static str> {
    let mut low = Vec3::MAX;
    let mut high = Vec3::MIN;
    let mut facing = Vec3::ZERO;
    let mut edges = Vec::new();
    for &[a, b, c] in triangles.iter().step_by(triangles.len().div_ceil(SAMPLE).max(1)) {
        low = low.min(a).min(b).min(c);
        high = high.max(a).max(b).max(c);
        facing += (b - a).cross(c - a).abs();
        edges.push(a.distance(b).min(b.distance(c)).min(c.distance(a)));
    }
    edges.sort_by(f32::total_cmp);
    let size = high - low;
    let edge = *edges.get(edges.len() / 2)?;
    // A level is mostly ground, and is lower than it is wide or long.
    let has_z_up = size.z < size.x.min(size.y) && facing.z > facing.y;
    // One flat sheet may be of any size, so only a level with some height says anything of its units.
    let has_height = size.min_element() > LEAST_EDGE;
    let is_in_centimetres = has_height && size.max_element() >= LEAST_WIDTH && edge >= LEAST_EDGE;
    match (has_z_up, is_in_centimetres) {
        (true, true) => Some(BOTH),
        (true, false) => Some(Z_UP),
        (false, true) => Some(CENTIMETRES),
        (false, false) => None,
    }
}
