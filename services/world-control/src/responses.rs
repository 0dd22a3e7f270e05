//! Turning a world's state into the JSON of the worlds API.

use std::{collections::HashMap, time::Instant};

use fogline_platform::worlds::{
    ObjectsQuery, WorldError, WorldEvent, WorldEvents, WorldObject, WorldObjects, WorldPart, WorldPlayer,
    WorldStatus, WorldSummary,
};
use fogline_protocol::{
    Name, ObjectId,
    physics::vector,
    world::{LoggedEvent, logged_event::What},
};
use fogline_world::{Area, Entity, WorldState};

use crate::world::{FollowedWorld, is_running};

const MAX_LISTED: usize = 2_000;

pub(crate) fn summary(world: &FollowedWorld, world_state: &WorldState) -> WorldSummary {
    let reason = world.stop_reason();
    let is_running = is_running(Instant::now(), world_state, &world.controller.lock());
    WorldSummary {
        world: world.id().to_string(),
        name: world_state.spec().name.clone(),
        state: match reason {
            Some(_) => "stopped",
            None if is_running => "running",
            None => "waiting",
        },
        reason,
        player_count: world_state.players().count(),
        part_count: world_state.layout().partitions.len(),
    }
}

pub(crate) async fn status(world: &FollowedWorld) -> Result<WorldStatus, WorldError> {
    world
        .with(|world_state| {
            let mut held = HashMap::<_, usize>::new();
            for entity in world_state.entities() {
                *held.entry((entity.partition, entity.is_avatar)).or_default() += 1;
            }
            let parts = world_state.layout().partitions.iter().map(|part| {
                let area = Area::of(&part.cuts);
                let cores = world.controller.lock().cores(Instant::now(), part.id);
                let [min, max] = [area.min, area.max]
                    .map(|corner| corner.to_array().map(|at| at.is_finite().then_some(at)));
                let [players, objects] =
                    [true, false].map(|is_avatar| held.get(&(part.id, is_avatar)).copied().unwrap_or(0));
                let state = cores.map_or("silent", |_| if part.is_leaving { "leaving" } else { "running" });
                WorldPart {
                    part: part.id,
                    worker: part.worker.clone(),
                    instance: part.instance,
                    min,
                    max,
                    state,
                    players,
                    objects,
                    cores,
                }
            });
            let players = world_state.players().map(|avatar| {
                let WorldObject { id, tag, instance, part, position, .. } = object(world_state, avatar);
                WorldPlayer { session: avatar.owner.clone(), avatar: id, tag, instance, part, position }
            });
            WorldStatus {
                summary: summary(world, world_state),
                created_unix_ms: world_state.spec().born_unix_ms,
                rules: *world_state.rules(),
                growth: world_state.growth(),
                instances: world_state.instances().collect(),
                object_count: held.values().sum(),
                parts: parts.collect(),
                players: players.collect(),
            }
        })
        .await
}

pub(crate) fn unreadable(id: &Name, error: &WorldError) -> WorldSummary {
    WorldSummary {
        world: id.to_string(),
        name: String::new(),
        state: "unreadable",
        reason: Some(error.to_string()),
        player_count: 0,
        part_count: 0,
    }
}

pub(crate) fn objects(world_state: &WorldState, query: &ObjectsQuery) -> WorldObjects {
    let is_wanted = |entity: &&Entity| {
        entity.id.index() >= query.from.unwrap_or(0) as usize
            && query.instance.is_none_or(|instance| instance == entity.instance)
    };
    let mut entities = world_state.entities().filter(is_wanted);
    let objects = entities.by_ref().take(MAX_LISTED).map(|entity| object(world_state, entity)).collect();
    WorldObjects { objects, next: entities.next().map(|entity| entity.id.index() as u32) }
}

fn object(world_state: &WorldState, entity: &Entity) -> WorldObject {
    WorldObject {
        id: entity.id.to_bits(),
        kind: if entity.is_avatar {
            "avatar"
        } else if entity.is_fixed() {
            "fixed"
        } else {
            "dynamic"
        },
        tag: entity.body.tag,
        instance: entity.instance,
        part: Some(entity.partition).filter(|part| *part != 0),
        owner: Some(entity.owner.clone()).filter(|owner| !owner.is_empty()),
        position: entity.motion.pose.position.into(),
        rotation: entity.motion.pose.rotation.to_array(),
        velocity: entity.motion.linear_velocity.into(),
        joints: world_state.joints_of(entity.id).map(|id| id.0).collect(),
    }
}

pub(crate) fn events(world_state: &WorldState, after: u64) -> WorldEvents {
    WorldEvents {
        events: world_state
            .events(after)
            .filter_map(|logged_event| event(world_state, logged_event))
            .collect(),
    }
}

fn event(world_state: &WorldState, logged_event: &LoggedEvent) -> Option<WorldEvent> {
    let (kind, object, point) = match logged_event.what? {
        What::Joined(_) => ("joined", None, None),
        What::Left(_) => ("left", None, None),
        What::Shot(shot) => ("shot", shot.hit, Some(vector(shot.to).into())),
        What::Placed(id) => ("placed", Some(id), None),
        What::Fell(_) => ("fell", None, None),
        What::Broke(_) => ("broke", None, None),
    };
    let owner =
        object.and_then(|bits| world_state.entity(ObjectId::from_bits(bits))).map(|entity| &entity.owner);
    let [session, object_owner] =
        [Some(&logged_event.session), owner].map(|name| name.filter(|name| !name.is_empty()).cloned());
    Some(WorldEvent {
        serial: logged_event.serial,
        kind,
        session,
        id: logged_event.id,
        object,
        object_owner,
        point,
    })
}
