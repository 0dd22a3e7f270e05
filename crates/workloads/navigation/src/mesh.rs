//! The rectangles in which the centre of an agent of one radius may be, and how they join.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use glam::{IVec2, Vec2, Vec3};

use crate::{
    Area, AreaSet, Footprint, Heightfield, Waypoint,
    carve::Lattice,
    heightfield::{SIDES, TILE, UNITS},
    tiles::tile_of,
};

/// Identifies a rectangle: its patch's index in the high 16 bits, and its index within the patch in the low 16.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RectId(u32);

impl RectId {
    pub(crate) fn new(patch: u32, index: usize) -> Self {
        Self(patch << 16 | index as u32)
    }

    pub(crate) fn patch(self) -> usize {
        (self.0 >> 16) as usize
    }

    fn index(self) -> usize {
        (self.0 & 0xffff) as usize
    }
}

/// A place on one mesh. It may become invalid when the mesh changes.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spot {
    pub(crate) rect: RectId,
    /// The position in the heightfield's plan view.
    pub at: Vec2,
    pub height: f32,
}

#[derive(Debug, Clone)]
pub(crate) struct Rect {
    pub(crate) low: IVec2,
    pub(crate) high: IVec2,
    pub(crate) area: Area,
    portals: Range<u32>,
    corners: Range<u32>,
    /// A label that is shared by all rectangles that can be reached from one another.
    pub(crate) region: u32,
}

/// A stretch of a rectangle's side that leads into another.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Portal {
    pub(crate) low: IVec2,
    pub(crate) high: IVec2,
    pub(crate) to: RectId,
    pub(crate) side: u8,
    /// Whether `to` has no other portal.
    pub(crate) is_dead_end: bool,
}

impl Portal {
    /// The axis along which the portal is crossed, and the sign of the direction.
    pub(crate) fn crossing(&self) -> (usize, i32) {
        (usize::from(self.side & 1), if self.side < 2 { 1 } else { -1 })
    }
}

/// A point with three free quadrants round it. A shortest path turns nowhere else.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Corner {
    pub(crate) at: IVec2,
    /// The signs of the quadrant that is not free.
    pub(crate) blocked: IVec2,
    /// The rectangles beside the two walls that run from the corner, along X and along Y.
    pub(crate) wall_rects: [RectId; 2],
}

/// The rectangles of one patch.
#[derive(Debug, Clone, Default)]
pub(crate) struct PatchMesh {
    pub(crate) rects: Vec<Rect>,
    portals: Vec<Portal>,
    corners: Vec<Corner>,
}

/// A navigation mesh for agents of one radius: rectangles, joined by portals.
#[derive(Debug, Clone)]
pub struct RectMesh {
    pub(crate) field: Arc<Heightfield>,
    pub(crate) patch_meshes: Vec<PatchMesh>,
    radius: f32,
    /// The areas that are left out.
    forbidden: AreaSet,
    /// The areas that some rectangle has.
    pub(crate) areas: AreaSet,
    lattice: Lattice,
}

impl Spot {
    /// A spot for something that need not be on any mesh.
    pub fn off_mesh(at: Vec2, height: f32) -> Self {
        Self { rect: RectId(u32::MAX), at, height }
    }
}

impl RectMesh {
    pub fn new(field: Arc<Heightfield>, radius: f32) -> Self {
        let patch_meshes = vec![PatchMesh::default(); field.patches.len()];
        let lattice = Lattice::new(&field, radius);
        let mut mesh = Self {
            field,
            patch_meshes,
            radius,
            forbidden: AreaSet::default(),
            areas: AreaSet::default(),
            lattice,
        };
        mesh.rebuild((0..mesh.patch_meshes.len() as u32).collect(), &[]);
        mesh
    }

    /// The patches whose rectangles depend on what is in a box.
    fn patches_near(&self, [low, high]: [Vec2; 2]) -> impl Iterator<Item = u32> {
        let margin = self.radius + self.field.cell_size();
        self.field.patches_within(low - margin, high + margin)
    }

    fn tile_bounds(&self, tile: IVec2) -> [Vec2; 2] {
        [tile, tile + 1].map(|corner| (corner * TILE).as_vec2() * self.field.cell_size())
    }

    /// A copy that leaves out the `forbidden` areas. It has `obstacles`, as this mesh must.
    #[must_use]
    pub fn without_areas(&self, forbidden: AreaSet, obstacles: &[Footprint]) -> Self {
        let changed = AreaSet(self.forbidden.0 ^ forbidden.0);
        let touched =
            self.field.patches.iter().filter(|patch| !patch.area_set.intersection(changed).is_empty());
        let patches = touched.flat_map(|patch| self.patches_near(self.tile_bounds(patch.corner / TILE)));
        let mut mesh = Self { forbidden, ..self.clone() };
        mesh.rebuild(patches.collect(), obstacles);
        mesh
    }

    /// The mesh of another heightfield, in which only the patches near the tiles that differ are cut again. It has
    /// `obstacles`, as this mesh must. `None` if the heightfields are laid out differently.
    pub fn on_field(&self, field: Arc<Heightfield>, obstacles: &[Footprint]) -> Option<Self> {
        let changed = field.tiles_changed_from(&self.field)?;
        let new_indices = field.new_indices(&self.field, &changed);
        // What leads into a tile that has changed is found again below.
        let renumber = |id: &mut RectId| *id = RectId::new(new_indices[id.patch()].unwrap_or(0), id.index());
        let mut patch_meshes = vec![PatchMesh::default(); field.patches.len()];
        for (old, new) in self.patch_meshes.iter().zip(&new_indices) {
            let Some(new) = new else { continue };
            let kept = &mut patch_meshes[*new as usize];
            kept.clone_from(old);
            let portals = kept.portals.iter_mut().map(|portal| &mut portal.to);
            portals
                .chain(kept.corners.iter_mut().flat_map(|corner| &mut corner.wall_rects))
                .for_each(renumber);
        }
        let mut mesh = Self { field, patch_meshes, lattice: self.lattice.clone(), ..*self };
        let patches = changed.0.keys().flat_map(|key| mesh.patches_near(mesh.tile_bounds(tile_of(*key))));
        mesh.rebuild(patches.collect(), obstacles);
        Some(mesh)
    }

    pub fn field(&self) -> &Heightfield {
        &self.field
    }

    /// The memory of the mesh, without its heightfield.
    pub fn bytes(&self) -> usize {
        let of_patch = |PatchMesh { rects, portals, corners }: &PatchMesh| {
            size_of::<PatchMesh>()
                + size_of_val(&rects[..])
                + size_of_val(&portals[..])
                + size_of_val(&corners[..])
        };
        self.patch_meshes.iter().map(of_patch).sum()
    }

    pub fn radius(&self) -> f32 {
        self.radius
    }

    /// Cuts the mesh round `obstacles`, rebuilding only the patches near those that have `changed`. Afterwards, check
    /// each existing spot with [`Self::is_valid_spot`].
    pub fn set_obstacles(&mut self, obstacles: &[Footprint], changed: &[Footprint]) {
        let patches = changed.iter().flat_map(|obstacle| self.patches_near(obstacle.bounds(0.0)));
        self.rebuild(patches.collect(), obstacles);
    }

    fn rebuild(&mut self, mut patches: BTreeSet<u32>, obstacles: &[Footprint]) {
        let field = self.field.clone();
        let margin = self.radius + self.field.cell_size();
        let bounds: Vec<_> = obstacles.iter().map(|obstacle| obstacle.bounds(margin)).collect();
        for &patch in &patches {
            let [from, to] = self.tile_bounds(field.patches[patch as usize].corner / TILE);
            let near = obstacles
                .iter()
                .zip(&bounds)
                .filter(|(_, [low, high])| low.cmple(to).all() && high.cmpge(from).all());
            let rects = self
                .lattice
                .carve(&field, patch, self.forbidden, near.map(|(obstacle, _)| obstacle))
                .into_iter();
            self.patch_meshes[patch as usize].rects = rects
                .map(|([low, high], area)| Rect { low, high, area, portals: 0..0, corners: 0..0, region: 0 })
                .collect();
        }
        // Portals refer to neighbouring rectangles, and corners to portals, so each stage covers one more ring of
        // patches.
        for stage in [Self::build_portals, Self::find_corners] {
            let beside: Vec<_> = patches.iter().flat_map(|&patch| neighbours(&field, patch)).collect();
            patches.extend(beside);
            for &patch in &patches {
                stage(self, patch);
            }
        }
        self.label_regions();
        self.areas =
            self.patch_meshes.iter().flat_map(|patch_mesh| &patch_mesh.rects).map(|rect| rect.area).collect();
    }

    pub(crate) fn rect(&self, id: RectId) -> &Rect {
        &self.patch_meshes[id.patch()].rects[id.index()]
    }

    pub(crate) fn portals(&self, id: RectId) -> &[Portal] {
        let Range { start, end } = self.rect(id).portals;
        &self.patch_meshes[id.patch()].portals[start as usize..end as usize]
    }

    pub(crate) fn corners(&self, id: RectId) -> &[Corner] {
        let Range { start, end } = self.rect(id).corners;
        &self.patch_meshes[id.patch()].corners[start as usize..end as usize]
    }

    pub(crate) fn ids(&self, patch: u32) -> impl Iterator<Item = RectId> + use<> {
        (0..self.patch_meshes[patch as usize].rects.len()).map(move |index| RectId::new(patch, index))
    }

    /// The height of the cell of a rectangle that is nearest to a point, in millimetres.
    pub(crate) fn cell_height(&self, id: RectId, at: IVec2) -> i32 {
        let Rect { low, high, .. } = *self.rect(id);
        self.field.patches[id.patch()].height(at.clamp(low, high - 1) / UNITS).unwrap_or_default()
    }

    fn build_portals(&mut self, patch: u32) {
        let edge = |rect: &Rect, side: usize| if side < 2 { rect.high[side] } else { rect.low[side - 2] };
        let corner = self.field.patches[patch as usize].corner * UNITS;
        let ids = neighbours(&self.field, patch).into_iter().chain([patch]).flat_map(|patch| self.ids(patch));
        let ids = ids.filter(|id| {
            self.rect(*id).high.cmpge(corner).all() && self.rect(*id).low.cmple(corner + TILE * UNITS).all()
        });
        let mut edges: Vec<_> = ids
            .flat_map(|id| (0..4).map(move |side| (side, id)))
            .map(|(side, id)| ((side, edge(self.rect(id), side)), id))
            .collect();
        edges.sort_unstable();
        let mut portals = Vec::new();
        for id in self.ids(patch) {
            let start = portals.len() as u32;
            let rect = self.rect(id);
            for (side, step) in SIDES.into_iter().enumerate() {
                let facing = (side ^ 2, edge(rect, side));
                let others = edges[edges.partition_point(|(key, _)| *key < facing)..].iter();
                for &(_, to) in others.take_while(|(key, _)| *key == facing) {
                    let low = rect.low.max(self.rect(to).low);
                    let high = rect.high.min(self.rect(to).high);
                    let is_joined = || {
                        let next = self
                            .field
                            .step_to((low + step.min(IVec2::ZERO)) / UNITS, self.cell_height(id, low));
                        to.patch() == id.patch()
                            || next.is_some_and(|(other, _)| other as usize == to.patch())
                    };
                    if low[!side & 1] < high[!side & 1] && is_joined() {
                        portals.push(Portal { low, high, to, side: side as u8, is_dead_end: false });
                    }
                }
            }
            self.patch_meshes[id.patch()].rects[id.index()].portals = start..portals.len() as u32;
        }
        self.patch_meshes[patch as usize].portals = portals;
    }

    /// The rectangle that lies just beyond the point `at` of rectangle `id`, towards `side`.
    fn beyond(&self, id: RectId, at: IVec2, side: usize) -> Option<RectId> {
        let rect = self.rect(id);
        let step = SIDES[side];
        if (at + step).clamp(rect.low, rect.high) == at + step {
            return Some(id);
        }
        let portal = self
            .portals(id)
            .iter()
            .find(|portal| usize::from(portal.side) == side && at.clamp(portal.low, portal.high) == at);
        portal.map(|portal| portal.to)
    }

    /// Finds a patch's corners and dead ends.
    fn find_corners(&mut self, patch: u32) {
        let mut corners: Vec<Corner> = Vec::new();
        for id in self.ids(patch) {
            let start = corners.len();
            for portal in self.portals(id) {
                let across = usize::from(portal.side);
                let along = usize::from(!portal.side & 1);
                for (at, outward) in [(portal.high, along), (portal.low, along + 2)] {
                    let step = SIDES[across];
                    let (blocked, near, far) = match (
                        self.beyond(id, at - step, outward),
                        self.beyond(portal.to, at + step, outward),
                    ) {
                        (None, Some(far)) => (SIDES[outward] - step, id, far),
                        (Some(far), None) => (SIDES[outward] + step, portal.to, far),
                        _ => continue,
                    };
                    if corners[start..].iter().all(|corner| corner.at != at) {
                        corners.push(Corner {
                            at,
                            blocked,
                            wall_rects: if along == 1 { [near, far] } else { [far, near] },
                        });
                    }
                }
            }
            self.patch_meshes[id.patch()].rects[id.index()].corners = start as u32..corners.len() as u32;
        }
        self.patch_meshes[patch as usize].corners = corners;
        for at in 0..self.patch_meshes[patch as usize].portals.len() {
            let is_dead_end = self.rect(self.patch_meshes[patch as usize].portals[at].to).portals.len() == 1;
            self.patch_meshes[patch as usize].portals[at].is_dead_end = is_dead_end;
        }
    }

    fn label_regions(&mut self) {
        for rect in self.patch_meshes.iter_mut().flat_map(|patch_mesh| &mut patch_mesh.rects) {
            rect.region = 0;
        }
        let mut region = 0;
        let mut open = Vec::new();
        for patch in 0..self.patch_meshes.len() as u32 {
            for first in self.ids(patch) {
                region += u32::from(self.rect(first).region == 0);
                open.push(first);
                while let Some(id) = open.pop() {
                    if self.rect(id).region == 0 {
                        self.patch_meshes[id.patch()].rects[id.index()].region = region;
                        open.extend(self.portals(id).iter().map(|portal| portal.to));
                    }
                }
            }
        }
    }

    /// Whether a spot from before a change is still good.
    pub fn is_valid_spot(&self, spot: Spot) -> bool {
        let exists = self
            .patch_meshes
            .get(spot.rect.patch())
            .is_some_and(|patch_mesh| spot.rect.index() < patch_mesh.rects.len());
        exists && spot.at.clamp(self.bounds(spot.rect)[0], self.bounds(spot.rect)[1]) == spot.at
    }

    /// A number that two spots share if there is a path between them.
    pub fn region(&self, spot: Spot) -> u32 {
        self.rect(spot.rect).region
    }

    /// The area of the ground at a spot.
    pub fn area(&self, spot: Spot) -> Area {
        self.rect(spot.rect).area
    }

    /// The least and the greatest corner of a rectangle, in plan view.
    pub(crate) fn bounds(&self, id: RectId) -> [Vec2; 2] {
        [self.rect(id).low, self.rect(id).high].map(|corner| corner.as_vec2() * self.field.unit())
    }

    /// The spot of a rectangle that is nearest to a point.
    pub(crate) fn spot(&self, rect: RectId, at: Vec2) -> Spot {
        let [low, high] = self.bounds(rect);
        let at = at.clamp(low, high);
        let near = self.cell_height(rect, (at / self.field.unit()).as_ivec2()) as f32 / 1e3;
        Spot { rect, at, height: self.field.height(at, near) }
    }

    /// The waypoint for a spot, nudged so that it is on no edge of any rectangle.
    pub fn waypoint(&self, spot: Spot) -> Waypoint {
        let Rect { low, high, .. } = *self.rect(spot.rect);
        let at = ((spot.at / self.field.unit()).as_ivec2() | 1).clamp(low + 1, high - 1);
        Waypoint::new(at, (spot.height * 1e3).round() as i32)
    }

    /// Each rectangle's corners in the world, its region and its area.
    pub fn quads(&self) -> impl Iterator<Item = ([Vec3; 4], u32, Area)> {
        (0..self.patch_meshes.len() as u32).flat_map(|patch| self.ids(patch)).map(|id| {
            let [low, high] = self.bounds(id);
            let corners = [low, low.with_y(high.y), high, high.with_y(low.y)].map(|at| self.spot(id, at));
            (
                corners.map(|spot| self.field.to_world(spot.at, spot.height)),
                self.rect(id).region,
                self.rect(id).area,
            )
        })
    }
}

fn neighbours(field: &Heightfield, patch: u32) -> BTreeSet<u32> {
    field.adjacent_cells[patch as usize].iter().map(|(other, _)| *other).collect()
}
