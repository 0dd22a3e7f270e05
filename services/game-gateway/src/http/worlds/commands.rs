//! What a game's backend tells a world to do.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
    http::StatusCode,
    response::Result,
};
use fogline_platform::ops::Problem;
use fogline_protocol::{
    AssetHash,
    physics::{Vector, command::RadialImpulse},
    world::{Growth, Guest, Order, Orders, Push, entry, order, push},
};
use fogline_simulation::Refused;
use fogline_world::rules::MAX_ORDERS;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{OwnWorld, ProblemBody, WorldBody, aside, bad, problem, read_json};
use crate::Gateway;

/// Metres, kilograms and seconds; right-handed, Y up.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum WorldCommand {
    /// Adds an object. The session that is its `owner` may push and remove it.
    Spawn {
        body: WorldBody,
        #[serde(default)]
        instance: u32,
        owner: Option<String>,
    },
    Remove {
        id: u64,
    },
    /// Pushes an object or an avatar, at its centre unless `point` says where.
    Impulse {
        id: u64,
        impulse: [f32; 3],
        point: Option<[f32; 3]>,
    },
    /// Pushes objects and avatars away from `centre`: with all of `impulse` there, and none at `radius`.
    RadialImpulse {
        centre: [f32; 3],
        radius: f32,
        impulse: f32,
        #[serde(default)]
        instance: u32,
    },
    SetVelocity {
        id: u64,
        velocity: [f32; 3],
    },
    /// Puts the centre of an object or an avatar elsewhere.
    Teleport {
        id: u64,
        position: [f32; 3],
    },
    /// Lets a session into a private world. In any world, it sets the tag and the start of the session's next avatar.
    Admit {
        session: String,
        #[serde(default)]
        tag: u64,
        position: Option<[f32; 3]>,
    },
    /// Ends a session's visit and its admission.
    Expel {
        session: String,
    },
    /// Replaces how the world may spread.
    SetGrowth(Growth),
}

fn vector([x, y, z]: [f32; 3]) -> Vector {
    Vector { x, y, z }
}

impl WorldCommand {
    fn order(self) -> Result<Order, Refused> {
        let disturb =
            |id, what| order::What::Disturb(order::Disturb { id, push: Some(Push { what: Some(what) }) });
        let what = match self {
            Self::Spawn { body, instance, owner } => order::What::Spawn(order::Spawn {
                body: Some(body.message()?),
                instance,
                owner: owner.unwrap_or_default(),
            }),
            Self::Remove { id } => order::What::Remove(id),
            Self::Impulse { id, impulse, point } => disturb(
                id,
                push::What::Impulse(push::Impulse {
                    impulse: Some(vector(impulse)),
                    point: point.map(vector),
                }),
            ),
            Self::RadialImpulse { centre, radius, impulse, instance } => order::What::Blast(order::Blast {
                instance,
                impulse: Some(RadialImpulse { centre: Some(vector(centre)), radius, impulse }),
            }),
            Self::SetVelocity { id, velocity } => disturb(id, push::What::Velocity(vector(velocity))),
            Self::Teleport { id, position } => disturb(id, push::What::Teleport(vector(position))),
            Self::Admit { session, tag, position } => {
                order::What::Admit(Guest { session, tag, position: position.map(vector) })
            }
            Self::Expel { session } => order::What::Expel(session),
            Self::SetGrowth(growth) => order::What::Grow(growth),
        };
        Ok(Order { what: Some(what) })
    }
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::http) struct WorldCommands {
    /// At most 1,000.
    commands: Vec<WorldCommand>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(in crate::http) struct Spawned {
    /// One for each `spawn`, in order.
    ids: Vec<u64>,
}

/// Carries out all of some commands, or none.
///
/// A 200 means that they are in the world's log, and will outlast a crash. After a 503 or no answer they may be too: send them
/// again with the same `Idempotency-Key`. A world remembers its last 1,024 batches.
#[utoipa::path(post, path = "/v1/worlds/{world}/commands", operation_id = "command_world", tag = "worlds",
    params(("world" = String, Path), ("Idempotency-Key" = Option<String>, Header, description = "A batch that repeats a key is not carried out again")),
    request_body = WorldCommands,
    responses(
        (status = 200, body = Spawned),
        (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
        (status = 503, body = ProblemBody, content_type = "application/problem+json"),
    ),
)]
pub(in crate::http) async fn post(
    State(gateway): State<Arc<Gateway>>,
    OwnWorld(_, world): OwnWorld,
    request: Request,
) -> Result<Json<Spawned>> {
    let key = request
        .headers()
        .get("idempotency-key")
        .filter(|key| !key.is_empty())
        .map(|key| AssetHash::of(key.as_bytes()));
    let number = key
        .and_then(|hash| hash.as_bytes().first_chunk().copied())
        .map_or_else(|| fastrand::u64(..), u64::from_be_bytes);
    let batch: Option<WorldCommands> =
        read_json(&gateway, request, gateway.shares.limits.max_batch_bytes.get()).await?;
    let commands = batch.ok_or_else(|| bad("send the commands as {\"commands\": […]}"))?.commands;
    if commands.len() > MAX_ORDERS {
        let detail = format!("the batch has {} commands, and the limit is {MAX_ORDERS}", commands.len());
        return Err(Problem(StatusCode::PAYLOAD_TOO_LARGE, detail).into());
    }
    let order = |(at, command): (usize, WorldCommand)| {
        command.order().map_err(|fault| bad(format!("commands[{at}]: {fault}")))
    };
    let orders =
        aside(&gateway, move || commands.into_iter().enumerate().map(order).collect::<Result<_, Problem>>())
            .await??;
    let ids = world.request(number.max(1), entry::What::Orders(Orders { orders })).await.map_err(problem)?;
    Ok(Json(Spawned { ids }))
}
