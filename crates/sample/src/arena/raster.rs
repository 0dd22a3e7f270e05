//! A level as columns of solid spans.

use fogline_navigation::raster::columns;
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

impl Raster {
    pub(super) fn new(level: &Level, [origin, end]: [Vec3; 2], cell: f32) -> Self {
        let counts = ((end - origin) / cell).floor().max(Vec3::ONE).to_array().map(|count| count as usize);
        let mut raster =
            Self { origin, cell, columns: counts[0], spans: vec![Vec::new(); counts[0] * counts[2]] };
        for triangle in level.triangles() {
            let triangle = triangle.map(|corner| corner - origin.with_y(0.0));
            let up = (triangle[1] - triangle[0]).cross(triangle[2] - triangle[0]).normalize_or_zero().y;
            columns(triangle, cell, [counts[0], counts[2]], |at, low, high| {
                add(&mut raster.spans[at], Span { low, high, facing: [up; 2] })
            });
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
