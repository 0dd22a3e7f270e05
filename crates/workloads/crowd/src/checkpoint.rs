//! Writes and reads a crowd's checkpoint. It holds the routes and the planner's queues, so a copy plans nothing twice.

use bytes::Bytes;
use fogline_navigation::Waypoint;
use fogline_protocol::{
    Malformed, ObjectId,
    ai::{
        self as message,
        checkpoint::{Entry, Walk, job},
    },
};
use fogline_simulation::{Assets, Description, refused::MAX_METRES};
use glam::Vec2;
use prost::Message;

use crate::{
    Command, Crowd, CrowdDescription, NavMesh,
    planner::{Client, Job},
    walker::{Walker, WalkerState},
    wire,
};

const FORMAT_VERSION: u32 = 1;
/// A search that had got further than this is begun afresh, so that loading takes no longer than a few steps.
const MAX_REPEATED_EFFORT: u32 = 100_000;

pub(crate) fn write(crowd: &Crowd) -> Bytes {
    let Crowd { description, walkers, planner, tick, .. } = crowd;
    // Obstacles that have changed since the last step have yet to affect anybody.
    let is_up_to_date = crowd.terrain.as_ref().is_none_or(|terrain| terrain.is_up_to_date());
    let entries = description.entries.iter().zip(walkers.iter()).map(|((id, entry), (_, walker))| {
        let Walker { spot, velocity, facing, aim, end, state, .. } = *walker;
        let is_unsure = !is_up_to_date && (state == WalkerState::Blocked || !walker.route.is_empty());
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
            route: Some(wire::put_route(&walker.route)),
            state: if is_unsure { WalkerState::NeedsThink } else { state } as u32,
            since_tick: walker.since,
            rank: walker.rank,
            steps_left: walker.steps_left,
            held_steps: walker.held,
            stalled: walker.stalled,
            yields: walker.yields,
        };
        let member = Some(wire::put_member(id, entry.member));
        let progress = wire::put_progress(entry.progress);
        Entry { member, goal: wire::put_goal(&entry.goal), progress, walk: Some(walk) }
    });
    let [off_route, waiting, may_shorten] =
        planner.queues.each_ref().map(|queue| queue.iter().map(|id| id.to_bits()).collect());
    let job = planner.job.map(|Job { client, ends, effort, kept }| {
        let client = match client {
            Client::Agent(id) => job::Client::Agent(id.to_bits()),
            Client::Request(id) => job::Client::Request(id),
        };
        message::checkpoint::Job {
            client: Some(client),
            ends: Some(wire::put_route(&ends)),
            effort,
            kept: kept.map(|kept| kept as u32),
        }
    });
    let checkpoint = message::Checkpoint {
        version: FORMAT_VERSION,
        mesh: description.mesh.as_ref().map(|mesh| mesh.hash().into()).unwrap_or_default(),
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
    if checkpoint.version != FORMAT_VERSION {
        return Err(Malformed(format!(
            "the checkpoint has AI format {}, and this release reads format {FORMAT_VERSION}",
            checkpoint.version
        )));
    }
    let mut description = CrowdDescription::default();
    let mut walks = Vec::new();
    let mesh = (!checkpoint.mesh.is_empty()).then(|| wire::set_mesh(&checkpoint.mesh, meshes)).transpose()?;
    let obstacles = checkpoint.obstacles.into_iter().map(wire::add_obstacle);
    for command in mesh.into_iter().chain(obstacles).chain(checkpoint.requests.into_iter().map(wire::plan)) {
        description.check_and_record(&command)?;
    }
    for entry in checkpoint.entries {
        let (id, member) = wire::member(entry.member.unwrap_or_default());
        let goal = wire::goal(entry.goal);
        description.check_and_record(&Command::Add(id, member))?;
        if member.gait.is_some() {
            description.check_goal(id, &goal)?;
            description.record(&Command::SetGoal(id, goal));
        }
        if let Some(own) = description.entries.get_mut(id) {
            own.progress = wire::progress(entry.progress);
        }
        walks.push((id, entry.walk.unwrap_or_default()));
    }
    let mut crowd = Crowd { tick: checkpoint.tick, ..Crowd::empty(description, tick_hz) };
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
    let walker = crowd.add_walker(id, (at, heights.x))?;
    match (walker.state, state) {
        (WalkerState::Trapped, _) | (WalkerState::NeedsThink, WalkerState::Trapped) => {}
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
    Some(())
}
