//! Walkable ground, as cells with heights.

use std::{ops::Range, sync::Arc};

use fogline_protocol::LinkId;
use glam::{IVec2, Vec2, Vec3, Vec3Swizzles};

use crate::{Area, AreaSet};

/// The cells along one side of a tile. An obstacle makes a mesh rebuild whole tiles.
pub(crate) const TILE: i32 = 32;
/// The integer units of a mesh along one side of a cell.
pub(crate) const UNITS: i32 = 4_096;
/// The outward direction of each side. A side's index is its axis, plus 2 if it faces the negative way.
pub(crate) const SIDES: [IVec2; 4] = [IVec2::X, IVec2::Y, IVec2::NEG_X, IVec2::NEG_Y];
/// The most patches in a level, which bounds the memory of one with many floors.
pub(crate) const MAX_PATCHES: usize = 16_384;
/// The most patches in one tile, since finding a floor looks at each of them.
pub(crate) const MAX_TILE_PATCHES: usize = 1_024;
/// The memory of a mesh's rectangle, with its portals and corners.
const RECTANGLE_BYTES: usize = 200;
/// How far the ground may stray from the line between two points of a path, in metres.
const DRAPE_ERROR: f32 = 0.05;

/// A bit for each cell of a tile.
pub(crate) type Rows = [u32; TILE as usize];

/// Some cells of one tile, none above another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Patch {
    /// The first cell of the patch's tile.
    pub(crate) corner: IVec2,
    pub(crate) rows: Rows,
    /// The heights in millimetres: one for each cell of the tile, or just one if the patch is level.
    pub(crate) heights: Arc<[i32]>,
    /// The areas: one for each cell of the tile, or just one if all are alike.
    pub(crate) areas: Arc<[Area]>,
    /// The set of `areas`.
    pub(crate) area_set: AreaSet,
}

impl Patch {
    pub(crate) fn height(&self, cell: IVec2) -> Option<i32> {
        let at = (cell - self.corner).as_uvec2();
        (at.max_element() < TILE as u32 && self.rows[at.y as usize] >> at.x & 1 == 1)
            .then(|| self.heights[((at.y * TILE as u32 + at.x) as usize).min(self.heights.len() - 1)])
    }

    pub(crate) fn is_within(&self, layout: Layout) -> bool {
        self.corner.cmplt(layout.size).all()
            && ((self.corner + TILE).cmple(layout.size).all()
                || self.cells().all(|(cell, _)| cell.cmplt(layout.size).all()))
    }

    /// The area of the tile's cell with this index.
    pub(crate) fn area(&self, index: usize) -> Area {
        self.areas[index.min(self.areas.len() - 1)]
    }

    /// Gives the patch one area for each cell of its tile, or one for all.
    pub(crate) fn set_areas(&mut self, areas: &[Area]) {
        let is_present = |index: &usize| self.rows[index / TILE as usize] >> (index % TILE as usize) & 1 == 1;
        let present = (0..(TILE * TILE) as usize).filter(is_present);
        self.area_set = present.map(|index| areas[index.min(areas.len() - 1)]).collect();
        let is_mixed = self.area_set.0.count_ones() > 1;
        self.areas =
            if is_mixed { areas.into() } else { [self.area_set.iter().next().unwrap_or_default()].into() };
    }

    /// The cells that have one of `areas`.
    pub(crate) fn rows_in(&self, areas: AreaSet) -> Rows {
        match self.area_set.intersection(areas) {
            common if common.is_empty() => Rows::default(),
            common if common == self.area_set => self.rows,
            _ => std::array::from_fn(|y| {
                let row = &self.areas[y * TILE as usize..][..TILE as usize];
                self.rows[y]
                    & row.iter().rev().fold(0, |bits, area| bits << 1 | u32::from(areas.contains(*area)))
            }),
        }
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = (IVec2, i32)> {
        tile_cells(self.corner).filter_map(|cell| Some((cell, self.height(cell)?)))
    }
}

pub(crate) fn tile_cells(corner: IVec2) -> impl Iterator<Item = IVec2> {
    (0..TILE * TILE).map(move |at| corner + IVec2::new(at % TILE, at / TILE))
}

/// A point of a route, in exact integer coordinates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Waypoint {
    /// The position in a mesh's units, from the heightfield's origin.
    pub at: IVec2,
    pub height_mm: i32,
    /// The link that leads from here to the next point, unless that leg is walked.
    pub link: Option<LinkId>,
}

impl Waypoint {
    pub fn new(at: IVec2, height_mm: i32) -> Self {
        Self { at, height_mm, link: None }
    }

    /// How many cells a leg to `other` crosses, roughly.
    pub fn cells_to(self, other: Self) -> usize {
        (self.at.chebyshev_distance(other.at) / UNITS as u32) as usize + 1
    }
}

/// How cells lie in the world, and when two are joined.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Layout {
    pub(crate) origin: Vec2,
    pub(crate) cell: f32,
    pub(crate) size: IVec2,
    /// Neighbouring cells are joined if their heights differ by no more than this.
    pub(crate) climb_mm: i32,
    /// One floor is at least this far above another.
    pub(crate) headroom_mm: i32,
    /// Whether the cells are the level itself, as in a grid map, and not an approximation of it.
    pub(crate) is_exact: bool,
}

impl Layout {
    pub(crate) fn tiles(&self) -> IVec2 {
        (self.size + (TILE - 1)) / TILE
    }
}

/// The walkable ground of a level.
#[derive(Debug)]
pub struct Heightfield {
    pub(crate) layout: Layout,
    pub(crate) patches: Vec<Patch>,
    /// For each patch and side, the cells that have a wall or a drop there.
    pub(crate) walls: Vec<[Rows; 4]>,
    /// For each patch, the cells of other patches that are a step away.
    pub(crate) adjacent_cells: Vec<Vec<(u32, IVec2)>>,
    /// Each tile's first patch, and then the number of patches.
    tile_starts: Vec<u32>,
    tiles: IVec2,
    /// The height of the ground, if it is the same everywhere.
    flat_height: Option<i32>,
    areas: AreaSet,
}

impl Heightfield {
    /// `patches` must be in the order of their tiles, row by row.
    pub(crate) fn new(layout: Layout, patches: Vec<Patch>) -> Self {
        let mut field = Self::without_borders(layout, patches);
        (field.walls, field.adjacent_cells) =
            (0..field.patches.len()).map(|patch| field.borders(patch)).unzip();
        field
    }

    /// A heightfield whose `walls` and `adjacent_cells` are yet to be filled in.
    pub(crate) fn without_borders(layout: Layout, patches: Vec<Patch>) -> Self {
        let tiles = layout.tiles();
        let number = |patch: &Patch| patch.corner.y / TILE * tiles.x + patch.corner.x / TILE;
        let first = |tile| patches.partition_point(|patch| number(patch) < tile) as u32;
        let tile_starts = (0..=tiles.element_product()).map(first).collect();
        let flat_height = patches.first().map(|patch| patch.heights[0]);
        let flat_height =
            flat_height.filter(|flat_height| patches.iter().all(|patch| patch.heights[..] == [*flat_height]));
        Self {
            layout,
            areas: AreaSet(patches.iter().fold(0, |bits, patch| bits | patch.area_set.0)),
            patches,
            walls: Vec::new(),
            adjacent_cells: Vec::new(),
            tile_starts,
            tiles,
            flat_height,
        }
    }

    pub(crate) fn borders(&self, index: usize) -> ([Rows; 4], Vec<(u32, IVec2)>) {
        let patch = &self.patches[index];
        let mut walls = [Rows::default(); 4];
        let mut adjacent = Vec::new();
        for (cell, height) in patch.cells() {
            for (side, next) in SIDES.map(|step| cell + step).into_iter().enumerate() {
                if patch.height(next).is_some_and(|other| (other - height).abs() <= self.layout.climb_mm) {
                    continue;
                }
                match self.step_to(next, height) {
                    Some((other, _)) => adjacent.push((other, next)),
                    None => walls[side][(cell.y % TILE) as usize] |= 1 << (cell.x % TILE),
                }
            }
        }
        (walls, adjacent)
    }

    pub(crate) fn patches_of(&self, tile: IVec2) -> Range<u32> {
        let at = (tile.y * self.tiles.x + tile.x) as usize;
        self.tile_starts[at]..self.tile_starts[at + 1]
    }

    /// The patches of the tiles that a box touches. Its corners are in metres from the origin.
    pub(crate) fn patches_within(&self, low: Vec2, high: Vec2) -> impl Iterator<Item = u32> {
        let [low, high] = [low, high].map(|at| (at / (self.layout.cell * TILE as f32)).floor().as_ivec2());
        let low = low.max(IVec2::ZERO);
        let high = high.min(self.tiles - 1);
        (low.y..=high.y)
            .flat_map(move |y| (low.x..=high.x).flat_map(move |x| self.patches_of(IVec2::new(x, y))))
    }

    /// The patch and the height of the floor of a cell that is nearest to `height`.
    fn floor(&self, cell: IVec2, height: i32) -> Option<(u32, i32)> {
        if cell.as_uvec2().cmpge(self.layout.size.as_uvec2()).any() {
            return None;
        }
        let floors = self.patches_of(cell / TILE);
        let floors = floors.filter_map(|patch| Some((patch, self.patches[patch as usize].height(cell)?)));
        floors.min_by_key(|(_, floor)| floor.abs_diff(height))
    }

    /// The floor of a cell onto which a neighbour at `height` can step.
    pub(crate) fn step_to(&self, cell: IVec2, height: i32) -> Option<(u32, i32)> {
        self.floor(cell, height).filter(|(_, floor)| floor.abs_diff(height) <= self.layout.climb_mm as u32)
    }

    /// The metres in a mesh's unit.
    pub(crate) fn unit(&self) -> f32 {
        self.layout.cell / UNITS as f32
    }

    /// The side of a cell, in metres.
    pub fn cell_size(&self) -> f32 {
        self.layout.cell
    }

    /// Whether the heightfield came from a grid map.
    pub fn is_exact(&self) -> bool {
        self.layout.is_exact
    }

    /// The areas that some ground has.
    pub fn areas(&self) -> AreaSet {
        self.areas
    }

    /// Whether any ground has an area other than [`Area::GROUND`].
    pub fn has_areas(&self) -> bool {
        self.areas.iter().any(|area| area != Area::GROUND)
    }

    /// Whether waypoints mean the same in both heightfields.
    pub fn has_layout_of(&self, other: &Self) -> bool {
        self.layout == other.layout
    }

    /// The headroom that the heightfield was baked for, in metres.
    pub fn headroom(&self) -> f32 {
        self.layout.headroom_mm as f32 / 1e3
    }

    /// Roughly how much memory the heightfield takes.
    pub fn bytes(&self) -> usize {
        let heights: usize =
            self.patches.iter().map(|patch| size_of_val(&patch.heights[..]) + patch.areas.len()).sum();
        let adjacent_cells: usize =
            self.adjacent_cells.iter().map(|adjacent| size_of_val(&adjacent[..])).sum();
        heights + adjacent_cells + size_of_val(&self.patches[..]) + size_of_val(&self.walls[..])
    }

    /// Roughly the most memory that a mesh of this ground can take. Each run of like cells in a row may be a rectangle.
    pub fn mesh_bytes(&self) -> usize {
        let runs = |rows: Rows| -> u32 {
            let changed = rows.iter().zip([0].iter().chain(&rows)).filter(|(row, above)| row != above);
            changed.map(|(row, _)| (row & !(row << 1)).count_ones()).sum()
        };
        let of_patch = |patch: &Patch| -> u32 {
            patch.area_set.iter().map(|area| runs(patch.rows_in(AreaSet::from_iter([area])))).sum()
        };
        self.patches.iter().map(of_patch).sum::<u32>() as usize * RECTANGLE_BYTES
    }

    /// A point of the world in plan view, from the origin.
    pub fn to_plan_view(&self, point: Vec3) -> Vec2 {
        point.xz() - self.layout.origin
    }

    /// Undoes [`Self::to_plan_view`].
    pub fn to_world(&self, at: Vec2, height: f32) -> Vec3 {
        (at + self.layout.origin).extend(height).xzy()
    }

    /// A waypoint in plan view.
    pub fn waypoint_position(&self, waypoint: Waypoint) -> Vec2 {
        waypoint.at.as_vec2() * self.unit()
    }

    /// Undoes [`Self::waypoint_position`].
    pub fn waypoint(&self, at: Vec2, height_mm: i32) -> Waypoint {
        Waypoint::new((at / self.unit()).as_ivec2(), height_mm)
    }

    /// The point that an agent at `at` looks from. Its coordinates are odd, so it is never on the line of a wall.
    pub fn viewpoint(&self, at: Vec2, height_mm: i32) -> Waypoint {
        Waypoint::new(self.waypoint(at, height_mm).at | 1, height_mm)
    }

    /// Whether a waypoint is over the level.
    pub fn is_in_bounds(&self, waypoint: Waypoint) -> bool {
        waypoint.at.as_uvec2().cmple((self.layout.size * UNITS).as_uvec2()).all()
    }

    /// The height of the floor that is nearest to `near`, blended between cells so that a step is a short ramp.
    pub(crate) fn height(&self, at: Vec2, near: f32) -> f32 {
        if let Some(flat_height) = self.flat_height {
            return flat_height as f32 / 1e3;
        }
        let at = at / self.layout.cell;
        let own = at.floor().as_ivec2();
        let Some((_, height)) = self.floor(own, (near * 1e3) as i32) else { return near };
        let off = at - own.as_vec2() - 0.5;
        let towards = off.signum().as_ivec2();
        let share = off.abs();
        let rise =
            |step: IVec2, from: i32| self.step_to(own + step, height + from).map(|(_, to)| to - height);
        let [x, y] = [towards.with_y(0), towards.with_x(0)].map(|step| rise(step, 0).unwrap_or(0));
        let twist = rise(towards, x + y).map_or(0, |both| both - x - y);
        (height as f32 + x as f32 * share.x + y as f32 * share.y + twist as f32 * share.x * share.y) / 1e3
    }

    /// A waypoint in the world, at its own height.
    pub fn waypoint_in_world(&self, waypoint: Waypoint) -> Vec3 {
        self.to_world(self.waypoint_position(waypoint), waypoint.height_mm as f32 / 1e3)
    }

    /// The points in the world of a route that has no link, with more wherever the ground rises or falls between them.
    pub fn drape(&self, route: &[Waypoint]) -> Vec<Vec3> {
        let lift = |at: Vec2, near: f32| self.to_world(at, self.height(at, near));
        let first =
            route.first().map(|first| lift(self.waypoint_position(*first), first.height_mm as f32 / 1e3));
        let mut points: Vec<_> = first.into_iter().collect();
        for leg in route.windows(2) {
            let [from, to] = [self.waypoint_position(leg[0]), self.waypoint_position(leg[1])];
            let samples = (2.0 * from.distance(to) / self.layout.cell).ceil().max(1.0);
            let samples = if self.flat_height.is_some() { 1.0 } else { samples };
            let mut ground = vec![points[points.len() - 1]];
            for sample in 1..=samples as usize {
                ground.push(lift(to.lerp(from, 1.0 - sample as f32 / samples), ground[sample - 1].y));
            }
            simplify(&ground, &mut points);
        }
        points
    }
}

/// Keeps the last of some evenly spaced points, and those before it that a straight line would miss.
fn simplify(ground: &[Vec3], kept: &mut Vec<Vec3>) {
    let mut from = 0;
    // The slopes from the last kept point that pass near every point since.
    let mut slopes = f32::MIN..=f32::MAX;
    for at in 1..ground.len() {
        if !slopes.contains(&((ground[at].y - ground[from].y) / (at - from) as f32)) {
            from = at - 1;
            slopes = f32::MIN..=f32::MAX;
            kept.push(ground[from]);
        }
        let slope = |error: f32| (ground[at].y + error - ground[from].y) / (at - from) as f32;
        slopes = slopes.start().max(slope(-DRAPE_ERROR))..=slopes.end().min(slope(DRAPE_ERROR));
    }
    kept.extend(ground.last());
}
