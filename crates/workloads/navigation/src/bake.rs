//! Finding the walkable ground among triangles.

use fogline_simulation::check_cells;
use glam::{IVec2, Vec3, Vec3Swizzles};
use smallvec::SmallVec;

use crate::{
    Heightfield, NavMeshError,
    heightfield::Layout,
    patches::{Floors, build_heightfield},
    raster::{bounds, columns},
};

/// The cell sizes that are tried in turn, when none is given.
const CELL_SIZES: [f32; 4] = [0.125, 0.25, 0.5, 1.0];
/// The smallest cell size is only for levels of no more cells than this, which bake within a second.
const SMALL_CELLS: u64 = 1 << 20;
/// The most columns that all triangles together may touch, which is a few seconds of work.
const MAX_TOUCHES: f32 = 1e8;

/// What counts as walkable in a level of triangles. Ground faces up: seen from above, its corners run
/// anticlockwise. A level that nearly all faces down is taken to be wound the other way.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct BakeSettings {
    /// The precision of the mesh, from 0.05 to 4 m. Up to a cell is lost along each wall and drop. By default,
    /// 0.125 m for a level up to 128 m square, and otherwise the least of 0.25, 0.5 and 1 m that is within the
    /// limit on cells.
    pub cell_size: Option<f32>,
    /// The clear height that an agent needs, from 0.1 to 20 m. 2 m by default.
    pub headroom: f32,
    /// The highest step that an agent takes. 0.9 m by default. It is never more than 45% of the headroom, nor less than
    /// the steepest slope rises in a cell.
    pub step_height: f32,
    /// The steepest slope that an agent climbs, from 0 to 80 degrees. 45 by default.
    pub max_slope_degrees: f32,
}

impl Default for BakeSettings {
    fn default() -> Self {
        Self { cell_size: None, headroom: 2.0, step_height: 0.9, max_slope_degrees: 45.0 }
    }
}

impl BakeSettings {
    fogline_protocol::setters! { cell_size: Option<f32>, headroom: f32, step_height: f32, max_slope_degrees: f32 }

    /// Refuses a setting that is out of range.
    pub fn check(&self) -> Result<(), NavMeshError> {
        let ranges = [
            ("the cell size", self.cell_size.unwrap_or(1.0), 0.05..=4.0),
            ("the headroom", self.headroom, 0.1..=20.0),
            ("the step height", self.step_height, 0.0..=20.0),
            ("the slope in degrees", self.max_slope_degrees, 0.0..=80.0),
        ];
        ranges.into_iter().find(|(_, value, range)| !range.contains(value)).map_or(
            Ok(()),
            |(what, value, range)| {
                let (least, most) = range.into_inner();
                Err(NavMeshError::Setting(format!("{what} is {value}, and must be from {least} to {most}")))
            },
        )
    }

    /// The limit on a step's height. It is under half the headroom, so that a step never leads to two floors.
    fn most_climb(&self) -> f32 {
        0.45 * self.headroom
    }
}

/// A stretch of a column with no gap in which an agent could stand.
#[derive(Debug, Clone, Copy)]
struct SolidSpan {
    low: f32,
    high: f32,
    /// The height of the span's highest walkable surface, in the middle of the column.
    ground: f32,
}

type Column = SmallVec<[SolidSpan; 1]>;

fn add(column: &mut Column, mut new: SolidSpan, headroom: f32) {
    column.retain(|old| {
        let is_apart = old.low >= new.high + headroom || new.low >= old.high + headroom;
        if !is_apart {
            new = SolidSpan {
                low: new.low.min(old.low),
                high: new.high.max(old.high),
                ground: new.ground.max(old.ground),
            };
        }
        is_apart
    });
    column.insert(column.partition_point(|old| old.low < new.low), new);
}

fn choose_layout(triangles: &[[Vec3; 3]], settings: &BakeSettings) -> Result<Layout, NavMeshError> {
    let [low, high] = bounds(triangles.iter().flatten().copied());
    let size = |cell: f32| ((high - low).xz() / cell).floor().as_u64vec2() + 1;
    let fits = |cell: &f32| {
        check_cells(size(*cell).x, size(*cell).y).is_ok()
            && (*cell > CELL_SIZES[0] || size(*cell).element_product() <= SMALL_CELLS)
    };
    let cell = settings.cell_size.or(CELL_SIZES.into_iter().find(fits)).unwrap_or(CELL_SIZES[3]);
    check_cells(size(cell).x, size(cell).y)?;
    let touches = triangles.iter().map(|&corners| {
        let [a, b, c] = corners.map(|corner| corner.xz() / cell);
        f64::from((b - a).perp_dot(c - a).abs() / 2.0 + a.distance(b) + b.distance(c) + c.distance(a) + 1.0)
    });
    if touches.sum::<f64>() > MAX_TOUCHES.into() {
        return Err(NavMeshError::TooIntricate);
    }
    let climb = settings.step_height.max(cell * settings.max_slope_degrees.to_radians().tan());
    Ok(Layout {
        origin: low.xz(),
        cell,
        size: size(cell).as_ivec2(),
        climb_mm: (climb.min(settings.most_climb()) * 1e3) as i32 + 2,
        headroom_mm: (settings.headroom * 1e3) as i32,
        is_exact: false,
    })
}

impl Heightfield {
    pub fn bake(triangles: &[[Vec3; 3]], settings: &BakeSettings) -> Result<Self, NavMeshError> {
        settings.check()?;
        let layout @ Layout { cell, size, .. } = choose_layout(triangles, settings)?;
        let headroom = settings.headroom;
        let climb = layout.climb_mm as f32 / 1e3;
        let counts = [size.x as usize, size.y as usize];
        let least_up = settings.max_slope_degrees.to_radians().cos() - 1e-4;
        let mut spans = vec![Column::new(); counts[0] * counts[1]];
        let normal = |[a, b, c]: [Vec3; 3]| (b - a).cross(c - a).normalize_or_zero();
        let area = |up: f32| -> f32 {
            let facing = triangles.iter().filter(|triangle| normal(**triangle).y * up >= least_up);
            facing.map(|[a, b, c]| (b - a).cross(c - a).length()).sum()
        };
        let up = if area(-1.0) > 4.0 * area(1.0) { -1.0 } else { 1.0 };
        for triangle in triangles {
            let triangle @ [a, ..] = triangle.map(|corner| corner - layout.origin.extend(0.0).xzy());
            let normal = normal(triangle);
            columns(triangle, cell, counts, |at, low, high| {
                let middle = (IVec2::new(at as i32 % size.x, at as i32 / size.x).as_vec2() + 0.5) * cell;
                let ground = (a.y - normal.xz().dot(middle - a.xz()) / normal.y).max(low).min(high);
                let ground = if normal.y * up >= least_up { ground } else { f32::NEG_INFINITY };
                add(&mut spans[at], SolidSpan { low, high, ground }, headroom - 1e-3);
            });
        }
        let column = |at: IVec2| {
            let is_inside = at.as_uvec2().cmplt(size.as_uvec2()).all();
            if is_inside { &spans[(at.y * size.x + at.x) as usize][..] } else { &[] }
        };
        // A triangle that only touches a cell fills it, so a cell beside a drop may hang over the edge.
        let is_backed = |at: IVec2, ground: f32| {
            (0..9).map(|step| IVec2::new(step % 3, step / 3) - 1).all(|step| {
                let lowest = ground - climb * step.abs().element_sum() as f32;
                column(at + step).iter().any(|span| span.high >= lowest && span.low < ground + headroom)
            })
        };
        let floors = |at: IVec2| -> Floors {
            let tops = column(at).iter().filter(|span| span.high - span.ground <= climb);
            tops.filter(|top| is_backed(at, top.ground))
                .map(|top| (top.ground * 1e3).round() as i32)
                .collect()
        };
        build_heightfield(layout, floors, || {
            let slope = settings.max_slope_degrees;
            let wide = 3.0 * cell;
            format!(
                "no surface is {wide} m wide, within {slope} degrees of level, with Y up, and has {headroom} m clear above it"
            )
        })
    }
}
