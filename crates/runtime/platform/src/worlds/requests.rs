//! The JSON bodies and queries that the worlds API takes.

use fogline_protocol::world::{Growth, Rules};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{WorldBody, WorldJoint};

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWorld {
    /// For the console. At most 128 bytes.
    #[serde(default)]
    pub name: String,
    pub rules: Option<Rules>,
    pub growth: Option<Growth>,
    /// Where avatars' feet start, in turn. By default, the origin.
    #[serde(default)]
    pub spawn_points: Vec<[f32; 3]>,
    /// What each instance starts with. Without a fixed one to stand on, or a level, avatars fall.
    #[serde(default)]
    pub objects: Vec<WorldBody>,
    /// The joints between them.
    #[serde(default)]
    pub joints: Vec<WorldJoint>,
    /// What players may place, each by its index here.
    #[serde(default)]
    pub props: Vec<WorldBody>,
}

/// Metres, kilograms and seconds; right-handed, Y up.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum WorldCommand {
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
    /// Adds a joint. It ends when one of its objects is removed.
    Join(WorldJoint),
    /// Replaces a joint with one between the same objects, which are given by `id`.
    SetJoint {
        id: u64,
        joint: WorldJoint,
    },
    Unjoin {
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

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WorldCommands {
    /// At most 1,000.
    pub commands: Vec<WorldCommand>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ObjectsQuery {
    /// The `next` of the page before.
    pub from: Option<u32>,
    /// Only those of this instance.
    pub instance: Option<u32>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventsQuery {
    /// The last serial that is known already.
    pub after: Option<u64>,
    /// How long to wait for one, if there is none. Up to 20,000.
    pub wait_ms: Option<u32>,
}
