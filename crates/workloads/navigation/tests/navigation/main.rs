//! Baking, reading and searching, against slow and simple references.

#![allow(clippy::unwrap_used)]

mod baking;
mod changing;
mod costs;
mod grids;
mod searching;

use std::sync::Arc;

use fogline_navigation::{
    AreaCosts, BakeSettings, Baker, Heightfield, NavMeshError, PathSearch, QueryFilter, RectMesh,
    SearchOutcome,
};
use fogline_simulation::Grid;
use glam::Vec3;

fn map(rows: &[impl AsRef<str>]) -> String {
    let lines: Vec<_> = rows.iter().map(AsRef::as_ref).collect();
    format!("type octile\nheight {}\nwidth {}\nmap\n{}\n", lines.len(), lines[0].len(), lines.join("\n"))
}

fn field(rows: &[impl AsRef<str>]) -> Arc<Heightfield> {
    bake_grid(Grid::read(map(rows).as_bytes()).unwrap()).unwrap()
}

fn bake_grid(grid: Grid) -> Result<Arc<Heightfield>, NavMeshError> {
    let mut baker = Baker::new(&BakeSettings::default())?;
    baker.add_grid(grid, Default::default())?;
    baker.bake()
}

fn plain(mesh: &RectMesh) -> QueryFilter {
    QueryFilter::new(mesh, &AreaCosts::default(), Vec::new())
}

fn path(mesh: &RectMesh, from: impl Into<Vec3>, to: impl Into<Vec3>) -> Option<Vec<Vec3>> {
    let [from, to] = [mesh.nearest(from.into(), 0.01, 1.0)?, mesh.nearest(to.into(), 0.01, 1.0)?];
    match PathSearch::default().cheapest(mesh, &plain(mesh), [from, to]) {
        SearchOutcome::Found(route) => Some(mesh.field().drape(&route)),
        SearchOutcome::NoPath => None,
    }
}

fn length(path: &[Vec3]) -> f32 {
    path.windows(2).map(|leg| leg[0].distance(leg[1])).sum()
}
