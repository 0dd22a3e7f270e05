//! Converts between the AI types and their messages in `ai.proto`. Each `put_` function makes a message.

use std::time::Duration;

use bytes::Bytes;
use fogline_navigation::Waypoint;
use fogline_protocol::{
    AssetHash, Malformed, ObjectId,
    ai::{
        self as wire,
        command::{self, Action},
        event::{self, What},
        goal::{Aim, Patrol, Relative},
    },
    physics::{put_vector, vector},
};
use fogline_simulation::Assets;
use glam::{IVec3, Vec3};
use prost::Message;

use crate::{Command, Event, Gait, Goal, Member, NavMesh, Obstacle, ObstacleId, PathRequest, Progress};

pub(crate) fn put_route(route: &[Waypoint]) -> wire::Route {
    let points = route.iter().map(|waypoint| waypoint.at.extend(waypoint.height_mm));
    let steps =
        points.clone().zip([IVec3::ZERO].into_iter().chain(points)).map(|(to, from)| to.wrapping_sub(from));
    wire::Route { steps: steps.flat_map(|step| step.to_array()).collect() }
}

pub(crate) fn route(route: &wire::Route) -> Vec<Waypoint> {
    let points = route.steps.as_chunks::<3>().0.iter().scan(IVec3::ZERO, |at, step| {
        *at = at.wrapping_add((*step).into());
        Some(Waypoint { at: at.truncate(), height_mm: at.z })
    });
    points.collect()
}

fn put_gait(Gait { speed, acceleration }: Gait) -> wire::Gait {
    wire::Gait { speed, acceleration }
}

fn gait(wire::Gait { speed, acceleration }: wire::Gait) -> Gait {
    Gait { speed, acceleration }
}

pub(crate) fn put_member(
    id: ObjectId,
    Member { position, radius, tag, gait, is_ghost }: Member,
) -> wire::Member {
    wire::Member {
        id: id.to_bits(),
        position: put_vector(position),
        radius,
        tag,
        gait: gait.map(put_gait),
        is_ghost,
    }
}

pub(crate) fn member(member: wire::Member) -> (ObjectId, Member) {
    let wire::Member { id, position, radius, tag, is_ghost, .. } = member;
    (
        ObjectId::from_bits(id),
        Member { position: vector(position), radius, tag, gait: member.gait.map(gait), is_ghost },
    )
}

pub(crate) fn put_goal(goal: &Goal) -> Option<wire::Goal> {
    let aim = match *goal {
        Goal::Stop => return None,
        Goal::GoTo(point) => Aim::GoTo(put_vector(point)?),
        Goal::Follow { target, distance } => Aim::Follow(Relative { target: target.to_bits(), distance }),
        Goal::Flee { target, distance } => Aim::Flee(Relative { target: target.to_bits(), distance }),
        Goal::Patrol(ref points) => {
            Aim::Patrol(Patrol { points: points.iter().copied().filter_map(put_vector).collect() })
        }
    };
    Some(wire::Goal { aim: Some(aim) })
}

pub(crate) fn goal(goal: Option<wire::Goal>) -> Goal {
    match goal.and_then(|goal| goal.aim) {
        None => Goal::Stop,
        Some(Aim::GoTo(point)) => Goal::GoTo(vector(Some(point))),
        Some(Aim::Follow(Relative { target, distance })) => {
            Goal::Follow { target: ObjectId::from_bits(target), distance }
        }
        Some(Aim::Flee(Relative { target, distance })) => {
            Goal::Flee { target: ObjectId::from_bits(target), distance }
        }
        Some(Aim::Patrol(Patrol { points })) => {
            Goal::Patrol(points.into_iter().map(Some).map(vector).collect())
        }
    }
}

pub(crate) fn put_progress(Progress { goal, arrivals, is_blocked }: Progress) -> Option<wire::Progress> {
    Some(wire::Progress { goal, arrivals, is_blocked })
}

pub(crate) fn progress(progress: Option<wire::Progress>) -> Progress {
    let wire::Progress { goal, arrivals, is_blocked } = progress.unwrap_or_default();
    Progress { goal, arrivals, is_blocked }
}

pub(crate) fn put_obstacle(
    id: ObstacleId,
    Obstacle { centre, size, yaw, is_round }: Obstacle,
) -> wire::Obstacle {
    wire::Obstacle { id: id.0, centre: put_vector(centre), size: put_vector(size), yaw, is_round }
}

pub(crate) fn add_obstacle(wire::Obstacle { id, centre, size, yaw, is_round }: wire::Obstacle) -> Command {
    Command::AddObstacle(
        ObstacleId(id),
        Obstacle { centre: vector(centre), size: vector(size), yaw, is_round },
    )
}

pub(crate) fn put_request(id: u64, PathRequest { from, to, radius }: PathRequest) -> wire::PathRequest {
    wire::PathRequest { id, from: put_vector(from), to: put_vector(to), radius }
}

pub(crate) fn plan(wire::PathRequest { id, from, to, radius }: wire::PathRequest) -> Command {
    Command::Plan(id, PathRequest { from: vector(from), to: vector(to), radius })
}

pub(crate) fn set_mesh(hash: &[u8], meshes: &Assets<NavMesh>) -> Result<Command, Malformed> {
    let mesh =
        meshes.get(&AssetHash::try_from(hash)?).ok_or(Malformed::new("a navigation mesh was not offered"))?;
    Ok(Command::SetMesh(mesh.clone()))
}

pub(crate) fn encode_command(command: &Command) -> Bytes {
    let place = |(id, position): (ObjectId, Vec3)| command::Place {
        id: id.to_bits(),
        position: put_vector(position),
    };
    let action = match *command {
        Command::SetMesh(ref mesh) => Action::SetMesh(mesh.hash().into()),
        Command::Add(id, member) => Action::Add(put_member(id, member)),
        Command::Remove(id) => Action::Remove(id.to_bits()),
        Command::SetGoal(id, ref goal) => {
            Action::SetGoal(command::SetGoal { id: id.to_bits(), goal: put_goal(goal) })
        }
        Command::SetGait(id, gait) => {
            Action::SetGait(command::SetGait { id: id.to_bits(), gait: Some(put_gait(gait)) })
        }
        Command::Teleport(id, position) => Action::Teleport(place((id, position))),
        Command::Move(ref markers, within) => Action::Move(command::Move {
            markers: markers.iter().copied().map(place).collect(),
            within_us: within.as_micros() as u64,
        }),
        Command::AddObstacle(id, obstacle) => Action::AddObstacle(put_obstacle(id, obstacle)),
        Command::RemoveObstacle(id) => Action::RemoveObstacle(id.0),
        Command::Plan(id, request) => Action::Plan(put_request(id, request)),
        Command::Settle(id) => Action::Settle(id),
        Command::Advance(id, progress) => {
            Action::Advance(command::Advance { id: id.to_bits(), progress: put_progress(progress) })
        }
    };
    wire::Command { action: Some(action) }.encode_to_vec().into()
}

pub(crate) fn decode_command(bytes: Bytes, meshes: &Assets<NavMesh>) -> Result<Command, Malformed> {
    let id = ObjectId::from_bits;
    let action = wire::Command::decode(bytes)?.action;
    Ok(match action.ok_or(Malformed::new("a command of a kind that this worker does not know"))? {
        Action::SetMesh(hash) => set_mesh(&hash, meshes)?,
        Action::Add(added) => {
            let (id, member) = member(added);
            Command::Add(id, member)
        }
        Action::Remove(bits) => Command::Remove(id(bits)),
        Action::SetGoal(set) => Command::SetGoal(id(set.id), goal(set.goal)),
        Action::SetGait(set) => Command::SetGait(id(set.id), gait(set.gait.unwrap_or_default())),
        Action::Teleport(place) => Command::Teleport(id(place.id), vector(place.position)),
        Action::Move(command::Move { markers, within_us }) => {
            let markers = markers.into_iter().map(|place| (id(place.id), vector(place.position)));
            Command::Move(markers.collect(), Duration::from_micros(within_us))
        }
        Action::AddObstacle(obstacle) => add_obstacle(obstacle),
        Action::RemoveObstacle(id) => Command::RemoveObstacle(ObstacleId(id)),
        Action::Plan(request) => plan(request),
        Action::Settle(id) => Command::Settle(id),
        Action::Advance(advance) => Command::Advance(id(advance.id), progress(advance.progress)),
    })
}

pub(crate) fn encode_event(event: &Event) -> Bytes {
    let what = match *event {
        Event::Advanced(id, progress) => {
            What::Advanced(event::Advanced { id: id.to_bits(), progress: put_progress(progress) })
        }
        Event::Planned(request, ref route) => {
            What::Planned(event::Planned { request, route: route.as_deref().map(put_route) })
        }
    };
    wire::Event { what: Some(what) }.encode_to_vec().into()
}

pub(crate) fn decode_event(bytes: Bytes) -> Result<Option<Event>, Malformed> {
    Ok(wire::Event::decode(bytes)?.what.map(|what| match what {
        What::Advanced(advanced) => {
            Event::Advanced(ObjectId::from_bits(advanced.id), progress(advanced.progress))
        }
        What::Planned(planned) => Event::Planned(planned.request, planned.route.as_ref().map(route)),
    }))
}
