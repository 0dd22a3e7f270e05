//! Ways between two places that are not walked, such as jumps and ladders, and an agent's passage over one.

use std::time::Duration;

use fogline_navigation::{Area, AreaCosts, PlacedLink, RectMesh, Spot};
use fogline_protocol::LinkId;
use fogline_simulation::{
    Refused,
    refused::{self, COSTS, MAX_METRES, MAX_MOVE_SECONDS, number, vector},
};
use glam::Vec3;

use crate::{
    NavMesh,
    navmesh::{AgentSize, make_room},
};

pub(crate) const MAX_LINKS: usize = 4_096;
/// How far an end may be from baked ground in plan view, in metres, beyond the two cells that baking can lose at a drop.
const END_REACH: f32 = 0.5;
/// How far an end may be above or below the ground, in metres.
const END_HEIGHT: f32 = 1.0;
const MAX_ARC_HEIGHT: f32 = 1_000.0;
const MAX_CAPACITY: f32 = 100_000.0;
/// How many places along a link are tried, to find the one that is nearest to an agent.
const PROJECTION_STEPS: u16 = 256;

/// A way from one place to another that is not walked: a jump, a drop, a ladder, a lift or a teleporter.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Link {
    /// Where it starts, on walkable ground.
    pub from: Vec3,
    /// Where it ends, on walkable ground.
    pub to: Vec3,
    /// Whether it can also be taken from its end to its start. By default, it cannot.
    pub is_two_way: bool,
    /// What it costs to take, as so many metres of its area, from 0.001 to 1,000,000. By default, its length.
    pub cost: Option<f32>,
    /// Its area, by which a kind of agent can be charged more for it, or kept off it. By default, [`Area::GROUND`].
    pub area: Area,
    /// How long it takes, up to an hour. By default, as long as the agent would take to walk its length.
    pub duration: Option<Duration>,
    /// How far above the straight line an agent is half way along, as in a jump. 0 by default.
    pub arc_height: f32,
    /// How many agents may be on it at once. The others wait their turn. 1 by default.
    pub capacity: u32,
    /// Whether it may be taken. By default, it may.
    pub is_open: bool,
    /// For the game's own use, such as to choose an animation.
    pub tag: u64,
}

impl Link {
    /// A link that leads one way.
    pub fn new(from: impl Into<Vec3>, to: impl Into<Vec3>) -> Self {
        Self {
            from: from.into(),
            to: to.into(),
            is_two_way: false,
            cost: None,
            area: Area::GROUND,
            duration: None,
            arc_height: 0.0,
            capacity: 1,
            is_open: true,
            tag: 0,
        }
    }

    fogline_protocol::setters! {
        is_two_way: bool, cost: Option<f32>, area: Area, duration: Option<Duration>, arc_height: f32, capacity: u32, is_open: bool, tag: u64
    }

    /// Refuses a value that is out of range.
    pub fn check(&self) -> Result<(), Refused> {
        [self.from, self.to].into_iter().try_for_each(|end| vector("an end of a link", end, MAX_METRES))?;
        refused::cost(|| format!("the link from {} to {}", self.from, self.to), self.cost.unwrap_or(1.0))?;
        self.area.check()?;
        number(
            "a link's duration in seconds",
            self.duration.unwrap_or_default().as_secs_f32(),
            0.0..=MAX_MOVE_SECONDS,
        )?;
        number("a link's arc height", self.arc_height, 0.0..=MAX_ARC_HEIGHT)?;
        number("a link's capacity", self.capacity as f32, 1.0..=MAX_CAPACITY)
    }

    /// Also refuses an end that is off the mesh.
    pub(crate) fn check_on(&self, navmesh: &NavMesh) -> Result<(), Refused> {
        self.check()?;
        let ground = navmesh.mesh(AgentSize::POINT);
        let off_mesh = |end| Refused::LinkOffMesh { end, from: self.from, to: self.to };
        ground_at(&ground, self.from).ok_or_else(|| off_mesh("start"))?;
        ground_at(&ground, self.to).map(drop).ok_or_else(|| off_mesh("end"))
    }

    /// Each direction in which an agent on `mesh` can take the link. `ground` is the mesh for a point.
    fn place(
        &self,
        id: LinkId,
        [ground, mesh]: [&RectMesh; 2],
        costs: &AreaCosts,
    ) -> Option<impl Iterator<Item = PlacedLink> + use<>> {
        let area_cost = costs.of(self.area).filter(|_| self.is_open)?;
        let land = |end| {
            let spot = ground_at(ground, end).filter(|spot| costs.of(ground.area(*spot)).is_some())?;
            make_room(ground, mesh, spot)
        };
        let [from, to] = [land(self.from)?, land(self.to)?];
        let length = (to.at - from.at).extend(to.height - from.height).length();
        let cost = area_cost * self.cost.unwrap_or(length.max(*COSTS.start()));
        let back = self.is_two_way.then_some(PlacedLink { id, from: to, to: from, cost });
        Some([PlacedLink { id, from, to, cost }].into_iter().chain(back))
    }
}

fn ground_at(ground: &RectMesh, end: Vec3) -> Option<Spot> {
    let cell = ground.field().cell_size();
    ground.nearest(
        end,
        if ground.field().is_exact() { cell / 100.0 } else { END_REACH + 2.0 * cell },
        END_HEIGHT,
    )
}

/// The links that an agent with these costs can take on `mesh`, which is one of `navmesh`'s.
pub(crate) fn place_links(
    navmesh: &NavMesh,
    mesh: &RectMesh,
    costs: &AreaCosts,
    links: &[(LinkId, Link)],
) -> Vec<PlacedLink> {
    if links.is_empty() {
        return Vec::new();
    }
    let ground = navmesh.mesh(AgentSize::POINT);
    links.iter().filter_map(|(id, link)| link.place(*id, [&ground, mesh], costs)).flatten().collect()
}

/// An agent's latest passage over a link. It has all that is needed to finish, even if the link is removed meanwhile.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Traversal {
    /// How many times the agent has started or ended a link. It only ever grows, so an old report of it is harmless.
    pub count: u32,
    pub link: LinkId,
    pub tag: u64,
    pub from: Vec3,
    pub to: Vec3,
    pub seconds: f32,
    pub arc_height: f32,
}

impl Traversal {
    pub fn is_under_way(&self) -> bool {
        self.count % 2 == 1
    }

    pub(crate) fn check(&self) -> Result<(), Refused> {
        [self.from, self.to]
            .into_iter()
            .try_for_each(|end| vector("an end of a link", end, 2.0 * MAX_METRES))?;
        number("a link's duration in seconds", self.seconds, 0.0..=MAX_MOVE_SECONDS)?;
        number("a link's arc height", self.arc_height, 0.0..=MAX_ARC_HEIGHT)
    }

    pub(crate) fn steps(&self, tick_hz: u32) -> u32 {
        (self.seconds * tick_hz as f32).round().max(1.0) as u32
    }

    /// Where the agent is when it has done this share of the link.
    pub(crate) fn position(&self, share: f32) -> Vec3 {
        self.from.lerp(self.to, share) + Vec3::Y * 4.0 * self.arc_height * share * (1.0 - share)
    }

    /// The share of the link at which it is nearest to `position`.
    pub(crate) fn share_nearest(&self, position: Vec3) -> f32 {
        let shares = (0..=PROJECTION_STEPS).map(|step| f32::from(step) / f32::from(PROJECTION_STEPS));
        let miss = |share: &f32| self.position(*share).distance_squared(position);
        shares.min_by(|a, b| miss(a).total_cmp(&miss(b))).unwrap_or_default()
    }
}
