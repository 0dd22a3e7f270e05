//! What a backend or the console can read of a world. Positions are as last saved, so up to half a second old.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Json, extract::State};
use fogline_platform::ops::Problem;
use fogline_protocol::{
    ObjectId,
    world::{Growth, Happening, Rules, happening::What},
};
use fogline_simulation::physics::wire;
use fogline_world::{Area, Register, Thing};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Game, OwnWorld, ProblemBody, bad, problem};
use crate::{
    Gateway,
    http::Options,
    worlds::{Fault, World},
};

const MAX_LISTED: usize = 2_000;
const MAX_WAIT_MS: u32 = 20_000;

/// One worker's share of a world. Parts with the same instance and zone are mirrors.
#[derive(Debug, Serialize, ToSchema)]
struct WorldPart {
    part: u32,
    worker: String,
    instance: u32,
    /// The least X and Z of its zone, and the greatest. Null is no end.
    min: [Option<f32>; 2],
    max: [Option<f32>; 2],
    /// `running`; `leaving`, while it passes on what it has; or `silent`, until it is replaced.
    state: &'static str,
    players: usize,
    /// Those that move, and that it is the authority for.
    objects: usize,
    cores: Option<f32>,
}

#[derive(Debug, Serialize, ToSchema)]
struct WorldPlayer {
    session: String,
    avatar: u64,
    tag: u64,
    instance: u32,
    /// Null while it waits for one.
    part: Option<u32>,
    position: [f32; 3],
}

#[derive(Debug, Serialize, ToSchema)]
pub(in crate::http) struct WorldSummary {
    /// Its id, which players join by.
    world: String,
    name: String,
    /// `running`; `waiting`, for a worker; or `unreadable`.
    state: &'static str,
    player_count: usize,
    part_count: usize,
}

#[derive(Debug, Serialize, ToSchema)]
pub(in crate::http) struct WorldStatus {
    #[serde(flatten)]
    summary: WorldSummary,
    created_unix_ms: u64,
    rules: Rules,
    growth: Growth,
    instances: Vec<u32>,
    object_count: usize,
    parts: Vec<WorldPart>,
    players: Vec<WorldPlayer>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(in crate::http) struct WorldList {
    worlds: Vec<WorldSummary>,
}

fn summary(world: &World, state: &crate::worlds::State) -> WorldSummary {
    WorldSummary {
        world: world.id().to_string(),
        name: state.register.charter().name.clone(),
        state: if state.is_running(Instant::now()) { "running" } else { "waiting" },
        player_count: state.register.players().count(),
        part_count: state.register.layout().parts.len(),
    }
}

pub(super) fn status(world: &World) -> Result<WorldStatus, Fault> {
    world.with(|state| {
        let (register, mut held) = (&state.register, HashMap::<_, usize>::new());
        register.things().for_each(|thing| *held.entry((thing.part, thing.is_avatar)).or_default() += 1);
        let parts = register.layout().parts.iter().map(|part| {
            let (area, cores) = (Area::of(&part.cuts), state.controller.cores(Instant::now(), part.id));
            let [min, max] =
                [area.min, area.max].map(|corner| corner.to_array().map(|at| at.is_finite().then_some(at)));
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
        let players = register.players().map(|avatar| {
            let WorldObject { id, tag, instance, part, position, .. } = avatar.into();
            WorldPlayer { session: avatar.owner.clone(), avatar: id, tag, instance, part, position }
        });
        WorldStatus {
            summary: summary(world, state),
            created_unix_ms: register.charter().born_unix_ms,
            rules: *register.rules(),
            growth: register.growth(),
            instances: register.instances().collect(),
            object_count: held.values().sum(),
            parts: parts.collect(),
            players: players.collect(),
        }
    })
}

/// Lists the game's worlds at this site.
#[utoipa::path(get, path = "/v1/worlds", operation_id = "list_worlds", tag = "worlds", responses(
    (status = 200, body = WorldList),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(in crate::http) async fn list(
    State(gateway): State<Arc<Gateway>>,
    Game(game): Game,
) -> Result<Json<WorldList>, Problem> {
    let mut worlds = Vec::new();
    let Some(hosted) = &gateway.worlds else { return Ok(Json(WorldList { worlds })) };
    for id in hosted.list(&game).await.map_err(problem)? {
        match hosted
            .get(&game, id.as_str())
            .await
            .and_then(|world| world.with(|state| summary(&world, state)))
        {
            Ok(summary) => worlds.push(summary),
            Err(Fault::Unknown) => {}
            Err(_) => worlds.push(WorldSummary {
                world: id.to_string(),
                name: String::new(),
                state: "unreadable",
                player_count: 0,
                part_count: 0,
            }),
        }
    }
    Ok(Json(WorldList { worlds }))
}

/// A world's rules, its zones and mirrors, and its players.
#[utoipa::path(get, path = "/v1/worlds/{world}", operation_id = "read_world", tag = "worlds", params(("world" = String, Path)), responses(
    (status = 200, body = WorldStatus),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(in crate::http) async fn read(OwnWorld(_, world): OwnWorld) -> Result<Json<WorldStatus>, Problem> {
    status(&world).map(Json).map_err(problem)
}

#[derive(Debug, Serialize, ToSchema)]
struct WorldObject {
    id: u64,
    /// `dynamic`, `fixed` or `avatar`.
    kind: &'static str,
    tag: u64,
    instance: u32,
    /// Its authority. Null for one that is fixed, or waits for a part.
    part: Option<u32>,
    owner: Option<String>,
    position: [f32; 3],
    rotation: [f32; 4],
    velocity: [f32; 3],
}

impl From<&Thing> for WorldObject {
    fn from(thing: &Thing) -> Self {
        Self {
            id: thing.id.to_bits(),
            kind: if thing.is_avatar {
                "avatar"
            } else if thing.is_fixed() {
                "fixed"
            } else {
                "dynamic"
            },
            tag: thing.body.tag,
            instance: thing.instance,
            part: Some(thing.part).filter(|part| *part != 0),
            owner: Some(thing.owner.clone()).filter(|owner| !owner.is_empty()),
            position: thing.motion.pose.position.into(),
            rotation: thing.motion.pose.rotation.to_array(),
            velocity: thing.motion.linear_velocity.into(),
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub(in crate::http) struct WorldObjects {
    /// At most 2,000.
    objects: Vec<WorldObject>,
    /// The `from` of the next page, or null.
    next: Option<u32>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct ObjectsQuery {
    /// The `next` of the page before.
    from: Option<u32>,
    /// Only those of this instance.
    instance: Option<u32>,
}

/// A page of a world's objects and avatars, as they were last saved.
#[utoipa::path(get, path = "/v1/worlds/{world}/objects", operation_id = "list_world_objects", tag = "worlds", params(("world" = String, Path), ObjectsQuery), responses(
    (status = 200, body = WorldObjects),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(in crate::http) async fn objects(
    OwnWorld(_, world): OwnWorld,
    Options(query): Options<ObjectsQuery>,
) -> Result<Json<WorldObjects>, Problem> {
    let is_wanted = |thing: &&Thing| {
        thing.id.index() >= query.from.unwrap_or(0) as usize
            && query.instance.is_none_or(|instance| instance == thing.instance)
    };
    let page = world.with(|state| {
        let mut things = state.register.things().filter(is_wanted);
        let objects = things.by_ref().take(MAX_LISTED).map(WorldObject::from).collect();
        WorldObjects { objects, next: things.next().map(|thing| thing.id.index() as u32) }
    });
    page.map(Json).map_err(problem)
}

#[derive(Debug, Serialize, ToSchema)]
struct WorldEvent {
    /// Counts from 1, with no gaps.
    serial: u64,
    /// `joined`, `left`, `shot`, `placed` or `fell`.
    kind: &'static str,
    /// The player, or the owner of what fell.
    session: Option<String>,
    /// The player's avatar, or what fell.
    id: u64,
    /// What was hit or placed.
    object: Option<u64>,
    /// The session that owns that, or whose avatar it is, if it is still there.
    object_owner: Option<String>,
    /// Where a shot ended.
    point: Option<[f32; 3]>,
}

fn event(register: &Register, happening: &Happening) -> Option<WorldEvent> {
    let (kind, object, point) = match happening.what? {
        What::Joined(_) => ("joined", None, None),
        What::Left(_) => ("left", None, None),
        What::Shot(shot) => ("shot", shot.hit, Some(wire::vector(shot.to).into())),
        What::Placed(id) => ("placed", Some(id), None),
        What::Fell(_) => ("fell", None, None),
    };
    let owner = object.and_then(|bits| register.thing(ObjectId::from_bits(bits))).map(|thing| &thing.owner);
    let [session, object_owner] =
        [Some(&happening.session), owner].map(|name| name.filter(|name| !name.is_empty()).cloned());
    Some(WorldEvent {
        serial: happening.serial,
        kind,
        session,
        id: happening.id,
        object,
        object_owner,
        point,
    })
}

#[derive(Debug, Serialize, ToSchema)]
pub(in crate::http) struct WorldEvents {
    /// Oldest first. A world keeps its last 4,096, so a gap in the serials shows that some were missed.
    events: Vec<WorldEvent>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct EventsQuery {
    /// The last serial that is known already.
    after: Option<u64>,
    /// How long to wait for one, if there is none. Up to 20,000.
    wait_ms: Option<u32>,
}

/// What players have done, for a backend that keeps the score.
#[utoipa::path(get, path = "/v1/worlds/{world}/events", operation_id = "list_world_events", tag = "worlds", params(("world" = String, Path), EventsQuery), responses(
    (status = 200, body = WorldEvents),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(in crate::http) async fn events(
    OwnWorld(_, world): OwnWorld,
    Options(query): Options<EventsQuery>,
) -> Result<Json<WorldEvents>, Problem> {
    let (after, wait_ms) = (query.after.unwrap_or(0), query.wait_ms.unwrap_or(0));
    if wait_ms > MAX_WAIT_MS {
        return Err(bad(format!("wait_ms must be at most {MAX_WAIT_MS}")));
    }
    _ = tokio::time::timeout(Duration::from_millis(wait_ms.into()), world.happening_after(after)).await;
    let events = world
        .with(|state| state.register.happenings(after).filter_map(|it| event(&state.register, it)).collect());
    events.map(|events| Json(WorldEvents { events })).map_err(problem)
}
