//! A level as columns of solid spans, after Mononen's Recast.

use fogline_sdk::{Level, Vec3};

/// Spans closer than this are one.
const GAP: f32 = 0.1;

/// A solid stretch of a column.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub(super) low: f32,
    pub(super) high: f32,
    /// The least and greatest upward part of the normals of the triangles at its top.
    pub(super) facing: [f32; 2],
}

#[derive(Debug)]
pub(super) struct Raster {
    pub(super) origin: Vec3,
    pub(super) cell: f32,
    pub(super) columns: usize,
    /// Row by row along x, and each from the bottom up.
    pub(super) spans: Vec<Vec<Span>>,
}

/// The part of a convex polygon that lies from `low` to `high` along an axis.
fn slice(polygon: &[Vec3], axis: usize, low: f32, high: f32) -> Vec<Vec3> {
    let keep = |polygon: &[Vec3], depth: &dyn Fn(Vec3) -> f32| {
        let mut kept = Vec::with_capacity(polygon.len() + 1);
        for (&from, &to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
            let (here, there) = (depth(from), depth(to));
            kept.extend((here >= 0.0).then_some(from));
            kept.extend((here * there < 0.0).then(|| from.lerp(to, here / (here - there))));
        }
        kept
    };
    keep(&keep(polygon, &|point| point[axis] - low), &|point| high - point[axis])
}

pub(super) fn bounds(points: impl IntoIterator<Item = Vec3>) -> [Vec3; 2] {
    points
        .into_iter()
        .fold([Vec3::INFINITY, Vec3::NEG_INFINITY], |[low, high], point| [low.min(point), high.max(point)])
}

impl Raster {
    pub(super) fn new(level: &Level, [origin, end]: [Vec3; 2], cell: f32) -> Self {
        let counts = ((end - origin) / cell).floor().max(Vec3::ONE).to_array().map(|count| count as usize);
        let mut raster =
            Self { origin, cell, columns: counts[0], spans: vec![Vec::new(); counts[0] * counts[2]] };
        let cells = |polygon: &[Vec3], axis: usize| {
            let [first, last] = bounds(polygon.iter().copied()).map(|corner| corner[axis] / cell);
            first as usize..((last + 1.0) as usize).min(counts[axis])
        };
        for triangle in level.triangles() {
            let triangle = triangle.map(|corner| corner - origin.with_y(0.0));
            let up = (triangle[1] - triangle[0]).cross(triangle[2] - triangle[0]).normalize_or_zero().y;
            for z in cells(&triangle, 2) {
                let row = slice(&triangle, 2, z as f32 * cell, (z + 1) as f32 * cell);
                for x in cells(&row, 0) {
                    let [low, high] = bounds(slice(&row, 0, x as f32 * cell, (x + 1) as f32 * cell));
                    if low.y <= high.y {
                        add(
                            &mut raster.spans[z * counts[0] + x],
                            Span { low: low.y, high: high.y, facing: [up; 2] },
                        );
                    }
                }
            }
        }
        raster
    }
}

fn add(column: &mut Vec<Span>, mut new: Span) {
    column.retain(|old| {
        let is_apart = old.low > new.high + GAP || new.low > old.high + GAP;
        if !is_apart {
            new.facing = match old.high - new.high {
                rise if rise > GAP => old.facing,
                rise if rise < -GAP => new.facing,
                _ => [old.facing[0].min(new.facing[0]), old.facing[1].max(new.facing[1])],
            };
            (new.low, new.high) = (new.low.min(old.low), new.high.max(old.high));
        }
        is_apart
    });
    column.insert(column.partition_point(|old| old.low < new.low), new);
}
