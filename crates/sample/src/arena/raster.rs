//! A level as columns of solid spans.

use fogline_navigation::raster::columns;
use fogline_sdk::{Level, Vec3};

/// Spans that are closer than this are merged.
const GAP: f32 = 0.1;

/// A solid stretch of a column.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub(super) low: f32,
    pub(super) high: f32,
    /// The least and greatest Y of the normals of the triangles at its top.
    pub(super) min_normal_y: f32,
    pub(super) max_normal_y: f32,
}

#[derive(Debug)]
pub(super) struct Raster {
    pub(super) origin: Vec3,
    pub(super) cell: f32,
    pub(super) columns: usize,
    /// Each cell's spans, from the bottom up. The cells are in rows along X.
    pub(super) spans: Vec<Vec<Span>>,
}

impl Raster {
    pub(super) fn new(level: &Level, [origin, end]: [Vec3; 2], cell: f32) -> Self {
        let [across, _, deep] =
            ((end - origin) / cell).floor().max(Vec3::ONE).to_array().map(|count| count as usize);
        let mut raster = Self { origin, cell, columns: across, spans: vec![Vec::new(); across * deep] };
        for triangle in level.triangles() {
            let triangle = triangle.map(|corner| corner - origin.with_y(0.0));
            let up = (triangle[1] - triangle[0]).cross(triangle[2] - triangle[0]).normalize_or_zero().y;
            columns(triangle, cell, &[0..across, 0..deep], |at, low, high| {
                add(&mut raster.spans[at], Span { low, high, min_normal_y: up, max_normal_y: up })
            });
        }
        raster
    }
}

/// Puts a span in its column, merged with any that it touches.
fn add(column: &mut Vec<Span>, mut new: Span) {
    column.retain(|old| {
        let is_apart = old.low > new.high + GAP || new.low > old.high + GAP;
        if !is_apart {
            // The higher top gives the normals. Tops that are level give them both.
            match old.high - new.high {
                rise if rise > GAP => {
                    new.min_normal_y = old.min_normal_y;
                    new.max_normal_y = old.max_normal_y;
                }
                rise if rise < -GAP => {}
                _ => {
                    new.min_normal_y = old.min_normal_y.min(new.min_normal_y);
                    new.max_normal_y = old.max_normal_y.max(new.max_normal_y);
                }
            }
            new.low = new.low.min(old.low);
            new.high = new.high.max(old.high);
        }
        is_apart
    });
    column.insert(column.partition_point(|old| old.low < new.low), new);
}
