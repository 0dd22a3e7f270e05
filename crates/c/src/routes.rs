//! The ways over an AI group's ground: its mesh, its costs and its links.

use fogline_sdk::{AgentKind, Area, AreaCosts, Link, LinkId, Routing, Vec3};

use crate::{
    ai::with,
    handles::{self, FoglineHandle},
    math::{FoglineId, FoglineVec3, id},
    memory::{Out, duration, read, read_plain, slice, unless_zero, versioned, write_optional},
    outcome::{CallResult, FoglineResult, bad_argument, call},
};

/// The SDK refuses the numbers that fit a byte and are still too high.
fn byte(name: &str, number: u32) -> CallResult<u8> {
    u8::try_from(number).map_err(|_| bad_argument(format!("{name} is {number}, which is far too high")))
}

pub(crate) fn area(number: u32) -> CallResult<Area> {
    byte("an area", number).map(Area)
}

pub(crate) fn routing(kind: u32, allows_partial: bool) -> CallResult<Routing> {
    Ok(Routing::default().kind(AgentKind(byte("a kind of agent", kind)?)).allows_partial(allows_partial))
}

/// What a metre of one area costs.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineAreaCost {
    /// From 0 to 31.
    area: u32,
    /// From 0.001 to 1,000,000.
    cost: f32,
}

/// `forbidden` has a bit for each area.
pub(crate) unsafe fn area_costs(
    costs: *const FoglineAreaCost,
    count: usize,
    forbidden: u32,
) -> CallResult<AreaCosts> {
    let mut all = AreaCosts::default();
    for given in unsafe { slice("costs", costs, count) }? {
        all = all.cost(area(given.area)?, given.cost);
    }
    Ok((0..u32::BITS as u8).filter(|area| forbidden >> area & 1 == 1).map(Area).fold(all, AreaCosts::forbid))
}

/// A jump, a drop, a ladder or a lift. With all but its size and its ends at zero, it is open and leads one way.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineNavLink {
    size: u32,
    /// Each end is on walkable ground.
    from: FoglineVec3,
    to: FoglineVec3,
    /// Its area, by which a kind of agent can be charged more for it, or kept off it.
    area: u32,
    /// For the game's own use.
    tag: u64,
    /// How many seconds it takes, if `has_seconds`. Otherwise it takes as long as walking its length would.
    seconds: f64,
    /// What it costs, as so many metres of its area, if `has_cost`. Otherwise it costs its length.
    cost: f32,
    /// How far above the straight line an agent is half way along.
    arc_height: f32,
    /// How many agents may be on it at once. 0 stands for 1.
    capacity: u32,
    is_two_way: bool,
    is_closed: bool,
    has_cost: bool,
    has_seconds: bool,
}

versioned!(FoglineNavLink, first_ended_with: has_seconds);

impl FoglineNavLink {
    pub(crate) fn to_sdk(self) -> CallResult<Link> {
        Ok(Link::new(Vec3::from(self.from), Vec3::from(self.to))
            .area(area(self.area)?)
            .tag(self.tag)
            .duration(self.has_seconds.then(|| duration("seconds", self.seconds)).transpose()?)
            .cost(self.has_cost.then_some(self.cost))
            .arc_height(self.arc_height)
            .capacity(unless_zero(self.capacity).unwrap_or(1))
            .is_two_way(self.is_two_way)
            .is_open(!self.is_closed))
    }
}

/// Gives a crowd another mesh, such as a builder's after the level has changed. Only the tiles that differ go to a worker.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_ai_set_navmesh(group: FoglineHandle, navmesh: FoglineHandle) -> FoglineResult {
    with(group, |ai| Ok(ai.set_navmesh(&handles::navmesh(navmesh)?)?))
}

/// Sets what each area costs one kind of agent, from 0 to 15. Areas that are left out cost 1. `forbidden` has a bit for each
/// area that the kind may not enter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_set_costs(
    group: FoglineHandle,
    kind: u32,
    costs: *const FoglineAreaCost,
    count: usize,
    forbidden: u32,
) -> FoglineResult {
    with(group, |ai| {
        Ok(ai.set_costs(routing(kind, false)?.kind, unsafe { area_costs(costs, count, forbidden) }?)?)
    })
}

/// Changes an agent's kind, and whether it takes partial paths. It keeps its goal.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_ai_set_routing(
    group: FoglineHandle,
    agent: FoglineId,
    kind: u32,
    allows_partial: bool,
) -> FoglineResult {
    with(group, |ai| Ok(ai.set_routing(id(agent), routing(kind, allows_partial)?)?))
}

/// Adds a link. `number` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_add_link(
    group: FoglineHandle,
    link: *const FoglineNavLink,
    number: *mut u32,
) -> FoglineResult {
    with(group, |ai| unsafe { write_optional(number, ai.add_link(read("link", link)?.to_sdk()?)?.0) })
}

/// Opens or closes a link. An agent that is on it still gets over.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_ai_set_link_open(group: FoglineHandle, link: u32, is_open: bool) -> FoglineResult {
    with(group, |ai| Ok(ai.set_link_open(LinkId(link), is_open)?))
}

/// Removes a link. An agent that is on it still gets over.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_ai_remove_link(group: FoglineHandle, link: u32) -> FoglineResult {
    with(group, |ai| Ok(ai.remove_link(LinkId(link))?))
}

/// Asks for a path as `fogline_ai_request_path` does, for any kind of agent, and perhaps a partial one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_request_path_with(
    group: FoglineHandle,
    from: *const FoglineVec3,
    to: *const FoglineVec3,
    radius: f32,
    kind: u32,
    allows_partial: bool,
    request: *mut u64,
) -> FoglineResult {
    with(group, |ai| unsafe {
        let out = Out::new("request", request)?;
        out.set(
            ai.request_path_with(
                read_plain("from", from)?,
                read_plain("to", to)?,
                radius,
                routing(kind, allows_partial)?,
            )?
            .0,
        )
    })
}

/// Makes a query with the crowd's costs, links and resting obstacles as they are now. Keep it for more than one question.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_ai_query(
    group: FoglineHandle,
    radius: f32,
    kind: u32,
    allows_partial: bool,
    query: *mut FoglineHandle,
) -> FoglineResult {
    call(|| {
        let out = unsafe { Out::new("query", query) }?;
        let made = handles::group(group, |entry, group| {
            Ok(entry.session.ai(group)?.query(radius, routing(kind, allows_partial)?)?)
        })?;
        out.set(handles::add(handles::HandleTarget::NavQuery(made.into())))
    })
}
