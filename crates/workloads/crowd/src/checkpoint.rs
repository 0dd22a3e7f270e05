//! Writes and reads a crowd's checkpoint. It holds the routes and the planner's queues, so a copy plans nothing twice.

use bytes::Bytes;
use fogline_navigation::{Spot, Waypoint};
use fogline_protocol::{
    Malformed, ObjectId,
    ai::{
        self as message,
        checkpoint::{Entry, Walk, job},
    },
};
use fogline_simulation::{
    Assets, Description,
    refused::{MAX_METRES, count},
};
use glam::Vec2;
use prost::Message;

use crate::{
    Command, Crowd, CrowdDescription, MAX_OBSTACLES, NavMesh, ObstacleId,
    planner::{Client, Job},
    walker::{Walker, WalkerState},
    wire,
};

/// A checkpoint's format is one more than the revision that its group needs, so that an older worker loads all it can.
const LATEST_FORMAT: u32 = CrowdDescription::REVISION + 1;
/// A search that had got further than this is begun afresh, so that loading takes no longer than a few steps.
const MAX_REPEATED_EFFORT: u32 = 100_000;

pub(crate) fn write(crowd: &Crowd) -> Bytes {
    let Crowd { description, walkers, planner, tick, .. } = crowd;
    // What has changed on the ground since the last step has yet to affect anybody.
    let is_up_to_date = crowd.terrain.as_ref().is_none_or(|terrain| terrain.is_up_to_date());
    let entries = description.entries.iter().zip(walkers.iter()).map(|((id, entry), (_, walker))| {
        let Walker { spot, velocity, facing, aim, end, state, .. } = *walker;
        let is_unsure = !is_up_to_date && (state == WalkerState::Blocked || !walker.route.is_empty());
        let is_on_link = state == WalkerState::OnLink;
        let walk = Walk {
            numbers: [
                [spot.at.x, spot.at.y],
                [spot.height, walker.aim_height],
                velocity.into(),
                facing.into(),
                aim.into(),
                end.into(),
            ]
            .concat(),
            route: Some(wire::put_route(if is_unsure && is_on_link { &[] } else { &walker.route })),
            state: if is_unsure && !is_on_link { WalkerState::NeedsThink } else { state } as u32,
            since_tick: walker.since,
            rank: walker.rank,
            steps_left: walker.steps_left,
            held_steps: walker.held,
            stalled: walker.stalled,
            yields: walker.yields,
            queued_steps: walker.link_wait.map_or(0, |wait| wait.steps),
            has_turn: walker.link_wait.is_some_and(|wait| wait.has_turn),
            is_partial: walker.is_partial,
            is_escaping: walker.is_escaping(),
        };
        let member = Some(wire::put_member(id, entry.member));
        let progress = wire::put_progress(entry.progress);
        let traversal = entry.traversal.as_deref().copied().map(wire::put_traversal);
        Entry { member, goal: wire::put_goal(&entry.goal), progress, walk: Some(walk), traversal }
    });
    let [off_route, waiting, may_shorten] =
        planner.queues.each_ref().map(|queue| queue.iter().map(|id| id.to_bits()).collect());
    let job = planner.job.map(|Job { client, ends, effort, kept, is_partial }| {
        let client = match client {
            Client::Agent(id) => job::Client::Agent(id.to_bits()),
            Client::Request(id) => job::Client::Request(id),
        };
        message::checkpoint::Job {
            client: Some(client),
            ends: Some(wire::put_route(&ends)),
            effort,
            kept: kept.map(|kept| kept as u32),
            is_partial,
        }
    });
    let meshes =
        description.mesh.as_ref().zip(description.base_mesh.as_ref()).filter(|(mesh, base)| !mesh.is(base));
    let tiles = meshes.and_then(|(mesh, base)| mesh.field().tiles_changed_from(base.field()));
    let moving = &description.moving_obstacles;
    let marker_walls = crowd.terrain.iter().flat_map(|terrain| &terrain.marker_walls);
    let checkpoint = message::Checkpoint {
        version: description.revision() + 1,
        tiles: tiles.map(|tiles| tiles.to_message()),
        mesh_generation: description.mesh_generation,
        costs: description.costs.iter().map(|(kind, costs)| wire::put_costs(*kind, costs)).collect(),
        links: description.links.iter().map(|(id, link)| wire::put_link(*id, link)).collect(),
        moving: (!moving.is_empty())
            .then(|| wire::put_moves(moving.iter().map(|(id, moving)| (*id, *moving)))),
        moving_steps: moving
            .keys()
            .map(|id| crowd.moving_obstacles.steps.get(id).copied().unwrap_or(0))
            .collect(),
        marker_walls: marker_walls.map(|marker| wire::put_obstacle(ObstacleId(0), *marker)).collect(),
        mesh: description.base_mesh.as_ref().map(|mesh| mesh.hash().into()).unwrap_or_default(),
        entries: entries.collect(),
        obstacles: description
            .obstacles
            .iter()
            .map(|(id, obstacle)| wire::put_obstacle(*id, *obstacle))
            .collect(),
        requests: description.requests.iter().map(|(id, request)| wire::put_request(*id, *request)).collect(),
        tick: *tick,
        lost: off_route,
        waiting,
        hopeful: may_shorten,
        job,
    };
    checkpoint.encode_to_vec().into()
}

pub(crate) fn read(bytes: Bytes, meshes: &Assets<NavMesh>, tick_hz: u32) -> Result<Crowd, Malformed> {
    let checkpoint = message::Checkpoint::decode(bytes)?;
    if !(1..=LATEST_FORMAT).contains(&checkpoint.version) {
        return Err(Malformed(format!(
            "the checkpoint has AI format {}, and this release reads formats 1 to {LATEST_FORMAT}",
            checkpoint.version
        )));
    }
    let mut description = CrowdDescription::default();
    let mut walks = Vec::new();
    let mesh = (!checkpoint.mesh.is_empty()).then(|| wire::set_mesh(&checkpoint.mesh, meshes)).transpose()?;
    let obstacles = checkpoint.obstacles.into_iter().map(wire::add_obstacle);
    let tiles = checkpoint.tiles.map(wire::set_tiles).transpose()?;
    let moves = checkpoint.moving.as_ref().map(wire::moves).transpose()?.map(Command::MoveObstacles);
    let costs = checkpoint.costs.into_iter().map(wire::set_costs);
    let requests = checkpoint.requests.into_iter().map(wire::plan);
    for command in mesh.into_iter().chain(tiles).chain(costs).chain(obstacles).chain(moves).chain(requests) {
        description.check_and_record(&command)?;
    }
    for (id, link) in checkpoint.links.into_iter().map(wire::link) {
        description.check_link(id, &link)?;
        description.record(&Command::AddLink(id, link.into()));
    }
    description.mesh_generation = checkpoint.mesh_generation;
    description.is_extended |= checkpoint.version > 1;
    for entry in checkpoint.entries {
        let (id, member) = wire::member(entry.member.unwrap_or_default());
        let goal = wire::goal(entry.goal);
        description.check_member(id, &member)?;
        description.record(&Command::Add(id, member));
        if let Some(traversal) = entry.traversal {
            description.check_and_record(&Command::Traverse(id, wire::traversal(traversal)))?;
        }
        if member.gait.is_some() {
            description.check_goal(id, &goal)?;
            description.record(&Command::SetGoal(id, goal));
        }
        if let Some(own) = description.entries.get_mut(id) {
            own.progress = wire::progress(entry.progress);
        }
        walks.push((id, entry.walk.unwrap_or_default()));
    }
    count("markers in walls", checkpoint.marker_walls.len(), MAX_OBSTACLES)?;
    let marker_walls: Vec<_> = checkpoint.marker_walls.into_iter().map(wire::obstacle).collect();
    marker_walls.iter().try_for_each(|marker| marker.check())?;
    let mut crowd = Crowd { tick: checkpoint.tick, ..Crowd::empty(description, marker_walls, tick_hz) };
    crowd.moving_obstacles.steps =
        crowd.description.moving_obstacles.keys().copied().zip(checkpoint.moving_steps).collect();
    for (id, walk) in walks {
        restore(&mut crowd, id, walk).ok_or(Malformed::new("an agent's place or route is out of range"))?;
    }
    for (queue, ids) in [checkpoint.lost, checkpoint.waiting, checkpoint.hopeful].into_iter().enumerate() {
        for id in ids.into_iter().map(ObjectId::from_bits) {
            if let Some(walker) = crowd.walkers.get_mut(id) {
                walker.queued[queue] = true;
            }
            crowd.planner.queues[queue].push_back(id);
        }
    }
    crowd.planner.job = checkpoint.job.and_then(|job| {
        let client = match job.client? {
            job::Client::Agent(bits) => Client::Agent(ObjectId::from_bits(bits)),
            job::Client::Request(id) => Client::Request(id),
        };
        let effort = if job.effort > MAX_REPEATED_EFFORT { 0 } else { job.effort };
        Some(Job {
            client,
            ends: route(&crowd, job.ends)?.try_into().ok()?,
            effort,
            kept: job.kept.map(|kept| kept as usize),
            is_partial: job.is_partial,
        })
    });
    Ok(crowd)
}

fn route(crowd: &Crowd, route: Option<message::Route>) -> Option<Vec<Waypoint>> {
    let field = crowd.terrain.as_ref()?.field();
    let route = wire::route(&route.unwrap_or_default());
    route.iter().all(|waypoint| field.is_in_bounds(*waypoint)).then_some(route)
}

fn restore(crowd: &mut Crowd, id: ObjectId, walk: Walk) -> Option<()> {
    let route = route(crowd, walk.route)?;
    let state = *WalkerState::ALL.get(walk.state as usize)?;
    // The bound allows for the velocity of a marker that is sent a long way in one step.
    let is_sound = walk.numbers.iter().all(|number| number.abs() <= 1e3 * MAX_METRES);
    let pairs: [[f32; 2]; 6] = walk.numbers.as_chunks().0.try_into().ok().filter(|_| is_sound)?;
    let [at, heights, velocity, facing, aim, end] = pairs.map(Vec2::from);
    let is_on_link = crowd.description.entries.get(id).ok()?.traversal_count() % 2 == 1;
    if is_on_link && state != WalkerState::OnLink {
        crowd.off_their_links.push(id);
    }
    crowd.add_walker(id, (at, heights.x))?;
    let terrain = crowd.terrain.as_ref()?;
    let walker = crowd.walkers.get_mut(id)?;
    let was_displaced = walker.is_escaping() && !walk.is_escaping;
    // An agent that has just got out of a forbidden area has yet to notice.
    if walk.is_escaping && walker.state == WalkerState::NeedsThink {
        walker.profile = walker.profile.escaping();
        walker.spot = terrain.standing_spot(walker.profile, at, heights.x)?;
    }
    match (walker.state, state) {
        (_, WalkerState::OnLink) if !is_on_link => return None,
        (_, WalkerState::OnLink) => {
            walker.spot = Spot::off_mesh(at, heights.x);
            walker.profile = walker.own_profile();
            walker.state = state;
            walker.route = route;
        }
        (WalkerState::Trapped, _) | (WalkerState::NeedsThink, WalkerState::Trapped) => {}
        _ if was_displaced => {}
        (own, state) if own == state || own.is_agent() && state.is_agent() => {
            walker.state = state;
            walker.route = route;
        }
        _ => return None,
    }
    walker.velocity = if state.is_agent() { velocity.clamp_length_max(200.0) } else { velocity };
    walker.facing = if facing.is_normalized() { facing } else { Vec2::Y };
    walker.aim = aim;
    walker.aim_height = heights.y;
    walker.end = end;
    walker.held = walk.held_steps;
    walker.stalled = walk.stalled;
    walker.yields = walk.yields;
    walker.since = walk.since_tick;
    walker.rank = walk.rank;
    walker.steps_left = walk.steps_left;
    walker.is_partial = walk.is_partial;
    if state != WalkerState::OnLink {
        walker.update_link_wait();
    }
    if let Some(wait) = &mut walker.link_wait {
        wait.steps = walk.queued_steps;
        wait.has_turn = walk.has_turn;
    }
    Some(())
}
