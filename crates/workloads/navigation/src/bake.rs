//! Finding the walkable ground among triangles.

use fogline_simulation::check_cells;
use glam::{IVec2, Vec3, Vec3Swizzles};
use smallvec::SmallVec;

use crate::{
    Area, BakeSettings, NavMeshError,
    heightfield::Layout,
    patches::{Floor, Floors},
    raster::{bounds, columns},
};

/// The cell sizes that are tried in turn, when none is given.
const CELL_SIZES: [f32; 4] = [0.125, 0.25, 0.5, 1.0];
/// The smallest cell size is only for levels of no more cells than this, which bake within a second.
const SMALL_CELLS: u64 = 1 << 20;
/// Of two walkable surfaces within this many metres in height, the one with the higher area gives the ground its area.
/// So a road that is drawn on the ground, or just under it, is not lost.
const COPLANAR: f32 = 0.02;

/// Some triangles of a level.
#[derive(Debug)]
pub(crate) struct Geometry {
    triangles: Vec<[Vec3; 3]>,
    /// Each triangle's area, or one for all.
    areas: Vec<Area>,
    pub(crate) bounds: [Vec3; 2],
    /// The square metres that are level enough to walk on, of the triangles that face up and of those that face down.
    pub(crate) level_surface: [f32; 2],
}

fn normal([a, b, c]: [Vec3; 3]) -> Vec3 {
    (b - a).cross(c - a).normalize_or_zero()
}

/// The least upward part of a walkable triangle's normal.
fn least_up(settings: &BakeSettings) -> f32 {
    settings.max_slope_degrees.to_radians().cos() - 1e-4
}

impl Geometry {
    pub(crate) fn new(triangles: Vec<[Vec3; 3]>, areas: Vec<Area>, settings: &BakeSettings) -> Self {
        let least_up = least_up(settings);
        let level_surface = [1.0, -1.0].map(|up| {
            let facing = triangles.iter().filter(|triangle| normal(**triangle).y * up >= least_up);
            facing.map(|[a, b, c]| (b - a).cross(c - a).length() / 2.0).sum()
        });
        Self { bounds: bounds(triangles.iter().flatten().copied()), triangles, areas, level_surface }
    }

    /// Roughly how many columns the triangles touch.
    pub(crate) fn touches(&self, cell: f32) -> f64 {
        let touches = self.triangles.iter().map(|&corners| {
            let [a, b, c] = corners.map(|corner| corner.xz() / cell);
            f64::from(
                (b - a).perp_dot(c - a).abs() / 2.0 + a.distance(b) + b.distance(c) + c.distance(a) + 1.0,
            )
        });
        touches.sum()
    }
}

/// A stretch of a column with no gap in which an agent could stand.
#[derive(Debug, Clone, Copy)]
struct SolidSpan {
    low: f32,
    high: f32,
    /// The height of the span's highest walkable surface, in the middle of the column.
    ground: f32,
    area: Area,
}

type Column = SmallVec<[SolidSpan; 1]>;

fn add(column: &mut Column, mut new: SolidSpan, headroom: f32) {
    column.retain(|old| {
        let is_apart = old.low >= new.high + headroom || new.low >= old.high + headroom;
        if !is_apart {
            let area = match new.ground - old.ground {
                rise if rise > COPLANAR => new.area,
                rise if rise < -COPLANAR => old.area,
                _ => new.area.max(old.area),
            };
            new = SolidSpan {
                low: new.low.min(old.low),
                high: new.high.max(old.high),
                ground: new.ground.max(old.ground),
                area,
            };
        }
        is_apart
    });
    column.insert(column.partition_point(|old| old.low < new.low), new);
}

/// The layout for a level that lies between two corners.
pub(crate) fn choose_layout([low, high]: [Vec3; 2], settings: &BakeSettings) -> Result<Layout, NavMeshError> {
    let size = |cell: f32| ((high - low).xz() / cell).floor().as_u64vec2() + 1;
    let fits = |cell: &f32| {
        check_cells(size(*cell).x, size(*cell).y).is_ok()
            && (*cell > CELL_SIZES[0] || size(*cell).element_product() <= SMALL_CELLS)
    };
    let cell = settings.cell_size.or(CELL_SIZES.into_iter().find(fits)).unwrap_or(CELL_SIZES[3]);
    check_cells(size(cell).x, size(cell).y)?;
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

/// The solid spans of a rectangle of cells, and of the ring of cells round it.
#[derive(Debug)]
pub(crate) struct Spans {
    columns: Vec<Column>,
    first: IVec2,
    size: IVec2,
    climb: f32,
    headroom: f32,
}

impl Spans {
    /// Rasterises `level` for the cells from `low` up to `high`. `up` is 1, or -1 for a level that is wound the other way.
    pub(crate) fn new<'a>(
        level: impl Iterator<Item = &'a Geometry>,
        layout: Layout,
        [low, high]: [IVec2; 2],
        settings: &BakeSettings,
        up: f32,
    ) -> Self {
        let first = (low - 1).max(IVec2::ZERO);
        let size = (high + 1).min(layout.size) - first;
        let ranges = [0, 1].map(|axis| first[axis] as usize..(first + size)[axis] as usize);
        let [from, to] =
            [first - 1, first + size + 1].map(|cell| layout.origin + cell.as_vec2() * layout.cell);
        let least_up = least_up(settings);
        let mut spans = vec![Column::new(); size.element_product() as usize];
        for geometry in level {
            let [low, high] = geometry.bounds;
            if low.xz().cmpgt(to).any() || high.xz().cmplt(from).any() {
                continue;
            }
            for (triangle, &area) in geometry.triangles.iter().zip(geometry.areas.iter().cycle()) {
                let triangle @ [a, ..] = triangle.map(|corner| corner - layout.origin.extend(0.0).xzy());
                let normal = normal(triangle);
                columns(triangle, layout.cell, &ranges, |at, low, high| {
                    let cell = first + IVec2::new(at as i32 % size.x, at as i32 / size.x);
                    let middle = (cell.as_vec2() + 0.5) * layout.cell;
                    let ground = (a.y - normal.xz().dot(middle - a.xz()) / normal.y).max(low).min(high);
                    let ground = if normal.y * up >= least_up { ground } else { f32::NEG_INFINITY };
                    add(&mut spans[at], SolidSpan { low, high, ground, area }, settings.headroom - 1e-3);
                });
            }
        }
        Self { columns: spans, first, size, climb: layout.climb_mm as f32 / 1e3, headroom: settings.headroom }
    }

    fn column(&self, cell: IVec2) -> &[SolidSpan] {
        let at = cell - self.first;
        let is_inside = at.as_uvec2().cmplt(self.size.as_uvec2()).all();
        if is_inside { &self.columns[(at.y * self.size.x + at.x) as usize] } else { &[] }
    }

    /// Whether ground has support all round. A triangle that only touches a cell fills it, so a cell beside a drop may
    /// hang over the edge.
    fn is_backed(&self, cell: IVec2, ground: f32) -> bool {
        (0..9).map(|step| IVec2::new(step % 3, step / 3) - 1).all(|step| {
            let lowest = ground - self.climb * step.abs().element_sum() as f32;
            self.column(cell + step)
                .iter()
                .any(|span| span.high >= lowest && span.low < ground + self.headroom)
        })
    }

    pub(crate) fn floors(&self, cell: IVec2) -> Floors {
        let tops = self.column(cell).iter().filter(|span| span.high - span.ground <= self.climb);
        tops.filter(|top| self.is_backed(cell, top.ground))
            .map(|top| Floor { height_mm: (top.ground * 1e3).round() as i32, area: top.area })
            .collect()
    }
}
