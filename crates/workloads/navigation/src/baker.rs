//! Bakes a level that is made of pieces, and bakes again only the tiles whose pieces have changed.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use fogline_simulation::{Grid, check_cells};
use glam::{IVec2, Vec2, Vec3, Vec3Swizzles};

use crate::{
    Area, BakeSettings, Heightfield, NavMeshError, Tiles, Volume,
    bake::{Geometry, Spans, choose_layout},
    heightfield::{Layout, MAX_PATCHES, Patch, TILE, tile_cells},
    patches::{Floor, Floors, tile_patches},
    raster::bounds,
    tiles::key_of,
};

/// The most columns that all triangles together may touch, which is a few seconds of work.
const MAX_TOUCHES: f64 = 1e8;
/// This many tests of a cell against a volume's edge take as long as one touch.
const EDGES_IN_TOUCH: f64 = 20.0;
const MAX_PIECES: usize = 65_536;
/// Past this many changes since the last bake, the one box round them all is baked.
const MAX_SEPARATE_CHANGES: usize = 16;

/// Names a piece or a volume of a level. An id is never given out twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PieceId(#[doc(hidden)] pub u64);

#[derive(Debug)]
enum Piece {
    Geometry(Geometry),
    /// A grid map, with the area of each character that has one.
    Grid(Grid, HashMap<u8, Area>),
    Volume(Volume, Area),
}

impl Piece {
    /// The least and the greatest X and Z.
    fn bounds(&self) -> [Vec2; 2] {
        match self {
            Self::Geometry(geometry) => geometry.bounds.map(Vec3::xz),
            Self::Grid(grid, _) => [Vec2::ZERO, grid.size().map(|cells| cells as f32).into()],
            Self::Volume(volume, _) => volume.bounds(),
        }
    }
}

/// The pieces of a level, and the heightfield that they were last baked to.
#[derive(Debug)]
pub struct Baker {
    settings: BakeSettings,
    /// The pieces, in the order in which they were added.
    pieces: BTreeMap<PieceId, Piece>,
    pieces_made: u64,
    /// The boxes in which something has changed since the last bake.
    changes: Vec<[Vec2; 2]>,
    /// The last heightfield, and the sign of the way up that it was baked with.
    last: Option<(Arc<Heightfield>, f32)>,
}

impl Baker {
    pub fn new(settings: &BakeSettings) -> Result<Self, NavMeshError> {
        settings.check()?;
        Ok(Self {
            settings: *settings,
            pieces: BTreeMap::new(),
            pieces_made: 0,
            changes: Vec::new(),
            last: None,
        })
    }

    fn add(&mut self, piece: Piece) -> Result<PieceId, NavMeshError> {
        if self.pieces.len() == MAX_PIECES {
            return Err(NavMeshError::Setting(format!(
                "a level may have at most {MAX_PIECES} pieces and volumes"
            )));
        }
        self.pieces_made += 1;
        self.changes.push(piece.bounds());
        self.pieces.insert(PieceId(self.pieces_made), piece);
        Ok(PieceId(self.pieces_made))
    }

    /// Adds triangles. `areas` has each one's area, or one for all.
    pub fn add_triangles(
        &mut self,
        triangles: Vec<[Vec3; 3]>,
        areas: Vec<Area>,
    ) -> Result<PieceId, NavMeshError> {
        areas.iter().try_for_each(|area| area.check())?;
        self.add(Piece::Geometry(Geometry::new(triangles, areas, &self.settings)))
    }

    /// Adds a grid map. `areas` gives the areas of its upper-case characters.
    pub fn add_grid(&mut self, grid: Grid, areas: HashMap<u8, Area>) -> Result<PieceId, NavMeshError> {
        areas.values().try_for_each(|area| area.check())?;
        self.add(Piece::Grid(grid, areas))
    }

    /// Marks the ground in a volume. A later volume overrides an earlier one.
    pub fn add_volume(&mut self, volume: Volume, area: Area) -> Result<PieceId, NavMeshError> {
        volume.check().and(area.check())?;
        self.add(Piece::Volume(volume, area))
    }

    /// Returns whether there was such a piece.
    pub fn remove(&mut self, id: PieceId) -> bool {
        let removed = self.pieces.remove(&id);
        self.changes.extend(removed.as_ref().map(Piece::bounds));
        removed.is_some()
    }

    fn geometries(&self) -> impl Iterator<Item = &Geometry> + Clone {
        self.pieces
            .values()
            .filter_map(|piece| if let Piece::Geometry(geometry) = piece { Some(geometry) } else { None })
    }

    fn grids(&self) -> impl Iterator<Item = (&Grid, &HashMap<u8, Area>)> {
        self.pieces
            .values()
            .filter_map(|piece| if let Piece::Grid(grid, areas) = piece { Some((grid, areas)) } else { None })
    }

    /// The layout for the pieces as they are. It is the last one, grown by whole tiles if they no longer fit that.
    fn layout(&self) -> Result<Layout, NavMeshError> {
        if let Some((grid, _)) = self.grids().next() {
            if self.grids().count() + self.geometries().count() > 1 {
                return Err(NavMeshError::Setting(
                    "a grid map is a whole level, so only volumes can be added to it".into(),
                ));
            }
            let size = IVec2::from(grid.size().map(|cells| cells as i32));
            return Ok(Layout {
                origin: Vec2::ZERO,
                cell: 1.0,
                size,
                climb_mm: 0,
                headroom_mm: 2_000,
                is_exact: true,
            });
        } else if self.geometries().next().is_none() {
            return Err(NavMeshError::NoGround("it has no pieces".into()));
        }
        let [low, high] = bounds(self.geometries().flat_map(|geometry| geometry.bounds));
        let afresh = choose_layout([low, high], &self.settings);
        let Some(last) = self.last.as_ref().map(|(field, _)| field.layout).filter(|last| !last.is_exact)
        else {
            return afresh;
        };
        let tile_side = TILE as f32 * last.cell;
        let added_tiles = ((last.origin - low.xz()) / tile_side).ceil().max(Vec2::ZERO);
        let origin = last.origin - added_tiles * tile_side;
        let size = (((high.xz() - origin) / last.cell).floor() + 1.0)
            .max(last.size.as_vec2() + added_tiles * TILE as f32);
        match check_cells(size.x as u64, size.y as u64) {
            Ok(()) => Ok(Layout { origin, size: size.as_ivec2(), ..last }),
            Err(_) => afresh,
        }
    }

    /// The last heightfield in `layout`, unless its tiles are of no use there.
    fn reusable(&self, layout: Layout, up: f32) -> Option<Arc<Heightfield>> {
        let (last, _) = self.last.as_ref().filter(|(_, last_up)| *last_up == up)?;
        if last.layout == layout {
            return Some(last.clone());
        }
        let shift = (last.layout.origin - layout.origin) / (TILE as f32 * layout.cell);
        let cells = shift.round().as_ivec2() * TILE;
        let has_grown = Layout { origin: layout.origin, size: layout.size, ..last.layout } == layout
            && shift.abs_diff_eq(shift.round(), 1e-3)
            && cells.min_element() >= 0
            && (last.layout.size + cells).cmple(layout.size).all();
        let patches =
            last.patches.iter().map(|patch| Patch { corner: patch.corner + cells, ..patch.clone() });
        has_grown.then(|| Heightfield::new(layout, patches.collect()).into())
    }

    /// The rectangles of tiles that the changes touch, each from its first tile up to the one past its last.
    fn changed_rectangles(&self, layout: Layout) -> Vec<[IVec2; 2]> {
        let all = bounds(self.changes.iter().flatten().map(|corner| corner.extend(0.0))).map(Vec3::truncate);
        let boxes = if self.changes.len() > MAX_SEPARATE_CHANGES { &[all] } else { &self.changes[..] };
        // A cell's floors depend on the cells round it.
        let reach = 2.0 * layout.cell;
        boxes.iter().map(|&[low, high]| tiles_within(layout, [low - reach, high + reach])).collect()
    }

    fn check_work(&self, layout: Layout) -> Result<(), NavMeshError> {
        let touches = self.pieces.values().map(|piece| match piece {
            Piece::Geometry(geometry) => geometry.touches(layout.cell),
            Piece::Grid(..) => 0.0,
            Piece::Volume(volume, _) => {
                let [low, high] = tiles_within(layout, volume.bounds());
                f64::from(((high - low) * TILE).element_product()) * volume.edges() as f64 / EDGES_IN_TOUCH
            }
        });
        if touches.sum::<f64>() > MAX_TOUCHES { Err(NavMeshError::TooIntricate) } else { Ok(()) }
    }

    /// Bakes a rectangle of tiles into `tiles`.
    fn bake_tiles(
        &self,
        layout: Layout,
        [low, high]: [IVec2; 2],
        up: f32,
        tiles: &mut Tiles,
    ) -> Result<(), NavMeshError> {
        if low.cmpge(high).any() {
            return Ok(());
        }
        let floors: Box<dyn Fn(IVec2) -> Floors> = match self.grids().next() {
            Some((grid, areas)) => Box::new(|cell| {
                let terrain = grid.open_terrain(cell.x as usize, cell.y as usize);
                let area = terrain.map(|terrain| areas.get(&terrain).copied().unwrap_or_default());
                area.map(|area| Floor { height_mm: 0, area }).into_iter().collect()
            }),
            None => {
                let spans =
                    Spans::new(self.geometries(), layout, [low * TILE, high * TILE], &self.settings, up);
                Box::new(move |cell| spans.floors(cell))
            }
        };
        let mut patch_count = 0;
        for tile in each_tile([low, high]) {
            let patches = tile_patches(layout, tile, &floors)?;
            patch_count += patches.len();
            if patch_count > MAX_PATCHES {
                return Err(NavMeshError::TooIntricate);
            }
            tiles.0.insert(key_of(tile), patches);
        }
        for piece in self.pieces.values() {
            let Piece::Volume(volume, area) = piece else { continue };
            let [first, last] = tiles_within(layout, volume.bounds());
            for tile in each_tile([first.max(low), last.min(high)]) {
                for patch in tiles.0.get_mut(&key_of(tile)).into_iter().flatten() {
                    mark(patch, layout, volume, *area);
                }
            }
        }
        Ok(())
    }

    /// The heightfield of the pieces as they are now.
    pub fn bake(&mut self) -> Result<Arc<Heightfield>, NavMeshError> {
        let layout = self.layout()?;
        self.check_work(layout)?;
        let level_surface =
            |side: usize| self.geometries().map(|geometry| geometry.level_surface[side]).sum::<f32>();
        let up = if level_surface(1) > 4.0 * level_surface(0) { -1.0 } else { 1.0 };
        let mut tiles = Tiles::default();
        let field = if let Some(last) = self.reusable(layout, up) {
            for rectangle in self.changed_rectangles(layout) {
                self.bake_tiles(layout, rectangle, up, &mut tiles)?;
            }
            last.with_tiles(&tiles)?
        } else {
            self.bake_tiles(layout, [IVec2::ZERO, layout.tiles()], up, &mut tiles)?;
            let patches: Vec<_> = tiles.0.into_values().flatten().collect();
            if patches.is_empty() {
                return Err(NavMeshError::NoGround(self.wanted_ground(layout)));
            }
            Heightfield::new(layout, patches)
        };
        self.changes.clear();
        let (field, _) = self.last.insert((field.into(), up));
        Ok(field.clone())
    }

    /// Says what walkable ground is, for the error of a level that has none.
    fn wanted_ground(&self, layout: Layout) -> String {
        if layout.is_exact {
            return "the map has no `.`, `G` or `S` cell".into();
        }
        let BakeSettings { max_slope_degrees: slope, headroom, .. } = self.settings;
        let wide = 3.0 * layout.cell;
        format!(
            "no surface is {wide} m wide, within {slope} degrees of level, with Y up, and has {headroom} m clear above it"
        )
    }
}

/// The tiles that a box in the world touches, from the first up to the one past the last.
fn tiles_within(layout: Layout, corners: [Vec2; 2]) -> [IVec2; 2] {
    let [low, high] = corners.map(|corner| ((corner - layout.origin) / (TILE as f32 * layout.cell)).floor());
    [low, high + 1.0].map(|tile| tile.as_ivec2().clamp(IVec2::ZERO, layout.tiles()))
}

fn each_tile([low, high]: [IVec2; 2]) -> impl Iterator<Item = IVec2> {
    (low.y..high.y).flat_map(move |y| (low.x..high.x).map(move |x| IVec2::new(x, y)))
}

/// Gives `area` to each cell of a patch whose middle is in `volume`.
fn mark(patch: &mut Patch, layout: Layout, volume: &Volume, area: Area) {
    let areas = tile_cells(patch.corner).enumerate().map(|(index, cell)| {
        let middle = layout.origin + (cell.as_vec2() + 0.5) * layout.cell;
        let is_inside = |height_mm: i32| volume.contains(middle.extend(height_mm as f32 / 1e3).xzy());
        if patch.height(cell).is_some_and(is_inside) { area } else { patch.area(index) }
    });
    patch.set_areas(&areas.collect::<Vec<_>>());
}
