//! Cutting a triangle into the square columns that it passes through, after Mononen's Recast.

use std::ops::Range;

use glam::Vec3;
use smallvec::SmallVec;

type Polygon = SmallVec<[Vec3; 8]>;

/// The part of a convex polygon that lies from `low` to `high` along an axis.
fn slice(polygon: &[Vec3], axis: usize, low: f32, high: f32) -> Polygon {
    let keep = |polygon: &[Vec3], edge: f32, sign: f32| {
        let mut kept = Polygon::new();
        for (&from, &to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
            let here = (from[axis] - edge) * sign;
            let there = (to[axis] - edge) * sign;
            if here >= 0.0 {
                kept.push(from);
            }
            if here * there < 0.0 {
                kept.push(from.lerp(to, here / (here - there)));
            }
        }
        kept
    };
    keep(&keep(polygon, low, 1.0), high, -1.0)
}

/// The least and the greatest corner of the box round some points.
pub fn bounds(points: impl IntoIterator<Item = Vec3>) -> [Vec3; 2] {
    points
        .into_iter()
        .fold([Vec3::INFINITY, Vec3::NEG_INFINITY], |[low, high], point| [low.min(point), high.max(point)])
}

/// Calls `touch` with the index of each column that a triangle touches, and the triangle's least and greatest height
/// there. Columns are counted from the origin. Only those in the two ranges count, and are numbered row by row along X.
pub fn columns(
    triangle: [Vec3; 3],
    cell: f32,
    [xs, zs]: &[Range<usize>; 2],
    mut touch: impl FnMut(usize, f32, f32),
) {
    let cells = |polygon: &[Vec3], axis: usize, range: &Range<usize>| {
        let [first, last] = bounds(polygon.iter().copied()).map(|corner| corner[axis] / cell);
        (first as usize).max(range.start)..((last + 1.0) as usize).min(range.end)
    };
    if cells(&triangle, 0, xs).is_empty() {
        return;
    }
    for z in cells(&triangle, 2, zs) {
        let row = slice(&triangle, 2, z as f32 * cell, (z + 1) as f32 * cell);
        for x in cells(&row, 0, xs) {
            let [low, high] = bounds(slice(&row, 0, x as f32 * cell, (x + 1) as f32 * cell));
            if low.y <= high.y {
                touch((z - zs.start) * xs.len() + x - xs.start, low.y, high.y);
            }
        }
    }
}
