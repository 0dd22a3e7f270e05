//! Paths, rays and random points on a navigation mesh, as one kind of agent sees it.

use std::sync::Arc;

use fogline_sdk::{NavQuery, PathLink, PathOptions};

use crate::{
    handles::{self, FoglineHandle, HandleTarget, bad_handle},
    math::FoglineVec3,
    memory::{Out, read_all, read_or_none, read_plain, versioned, write_optional},
    navmeshes::snap_distance,
    outcome::{CallResult, FoglineResult, NONE, call},
    routes::{FoglineAreaCost, FoglineNavLink, area_costs},
};

fn get(handle: FoglineHandle) -> CallResult<Arc<NavQuery>> {
    if let Some(HandleTarget::NavQuery(query)) = handles::get(handle) {
        Ok(query)
    } else {
        Err(bad_handle("a navigation query"))
    }
}

/// Whom a query is for.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineNavOptions {
    size: u32,
    /// How far paths keep from walls, drops and forbidden areas.
    radius: f32,
    /// How far an end may be from walkable ground, or below 0 for the default.
    snap: f32,
    /// A bit for each area that may not be entered.
    forbidden: u32,
    /// Areas that are left out cost 1.
    costs: *const FoglineAreaCost,
    cost_count: usize,
    /// A link's number is its index here.
    links: *const FoglineNavLink,
    link_count: usize,
    /// A goal that cannot be reached gives the way to the nearest point that can.
    allows_partial: bool,
}

versioned!(FoglineNavOptions, first_ended_with: allows_partial);

/// A leg of a path that is a link.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglinePathLink {
    /// The index of the point at which the link is taken. It leads to the next point.
    point: u32,
    link: u32,
}

impl From<PathLink> for FoglinePathLink {
    fn from(taken: PathLink) -> Self {
        Self { point: taken.point as u32, link: taken.link.0 }
    }
}

/// A path. What it points to is good until that thread's next call that fills a struct.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglinePath {
    size: u32,
    /// The metres that it walks, each times its area's cost, and the costs of its links.
    cost: f32,
    points: *const FoglineVec3,
    point_count: usize,
    links: *const FoglinePathLink,
    link_count: usize,
    /// It ends short of the goal.
    is_partial: bool,
}

versioned!(FoglinePath, first_ended_with: is_partial);

/// Makes a query, which any thread may use. `options` may be null, for a point to which all ground costs the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_navmesh_query(
    navmesh: FoglineHandle,
    options: *const FoglineNavOptions,
    query: *mut FoglineHandle,
) -> FoglineResult {
    call(|| unsafe {
        let out = Out::new("query", query)?;
        let mut path_options = PathOptions::default();
        let mut links = Vec::new();
        if let Some(given) = read_or_none("options", options)? {
            path_options = path_options
                .radius(given.radius)
                .snap(snap_distance(given.snap))
                .costs(area_costs(given.costs, given.cost_count, given.forbidden)?)
                .allows_partial(given.allows_partial);
            links = read_all("links", given.links, given.link_count)?
                .into_iter()
                .map(FoglineNavLink::to_sdk)
                .collect::<CallResult<_>>()?;
        }
        out.set(handles::add(HandleTarget::NavQuery(
            handles::navmesh(navmesh)?.query(path_options, &links)?.into(),
        )))
    })
}

/// The cheapest path. It gives NONE if there is none, and `fogline_last_cause` says why.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_nav_query_path(
    query: FoglineHandle,
    from: *const FoglineVec3,
    to: *const FoglineVec3,
    path: *mut FoglinePath,
) -> FoglineResult {
    call(|| unsafe {
        let out = Out::versioned("path", path)?;
        let found = get(query)?.path(read_plain("from", from)?, read_plain("to", to)?)?;
        let (points, point_count) = handles::lend_points(found.points);
        let (links, link_count) = handles::lend_path_links(&found.links);
        let is_partial = found.is_partial;
        out.set(FoglinePath { size: 0, cost: found.cost, points, point_count, links, link_count, is_partial })
    })
}

/// Walks straight towards `to`, and writes where that ends. `normal`, which may be null, gets the direction that leads away
/// from what stopped the ray, or zero if nothing did. It gives NONE if `from` is not on walkable ground.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_nav_query_cast_ray(
    query: FoglineHandle,
    from: *const FoglineVec3,
    to: *const FoglineVec3,
    end: *mut FoglineVec3,
    normal: *mut FoglineVec3,
) -> FoglineResult {
    call(|| unsafe {
        let out = Out::new("end", end)?;
        let hit = get(query)?.cast_ray(read_plain("from", from)?, read_plain("to", to)?)?;
        write_optional(normal, hit.normal.unwrap_or_default().into())?;
        out.set(hit.point.into())
    })
}

/// A point that can be reached from `from`, within `distance` of it. The same `seed` gives the same point. It gives NONE if
/// `from` is not on walkable ground.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_nav_query_random_point(
    query: FoglineHandle,
    from: *const FoglineVec3,
    distance: f32,
    seed: u64,
    point: *mut FoglineVec3,
) -> FoglineResult {
    call(|| unsafe {
        Out::new("point", point)?
            .set(get(query)?.random_point(read_plain("from", from)?, distance, seed)?.into())
    })
}

/// The area of the ground at a point. It gives NONE if there is no ground near.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_nav_query_area(
    query: FoglineHandle,
    point: *const FoglineVec3,
    area: *mut u32,
) -> FoglineResult {
    call(|| unsafe {
        Out::new("area", area)?.set(get(query)?.area_at(read_plain("point", point)?).ok_or(NONE)?.0.into())
    })
}
