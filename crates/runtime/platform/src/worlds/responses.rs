//! The JSON that the worlds API answers with. Positions are as last saved, so up to half a second old.

use fogline_protocol::world::{Growth, Rules};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
pub struct Spawned {
    /// One for each `spawn` and each `join`, in order.
    pub ids: Vec<u64>,
}

/// One worker's share of a world. Parts with the same instance and zone are mirrors.
#[derive(Debug, Serialize, ToSchema)]
pub struct WorldPart {
    pub part: u32,
    pub worker: String,
    pub instance: u32,
    /// The least X and Z of its zone, and the greatest. Null is no end.
    pub min: [Option<f32>; 2],
    pub max: [Option<f32>; 2],
    /// `running`; `leaving`, while it passes on what it has; or `silent`, until it is replaced.
    pub state: &'static str,
    pub players: usize,
    /// Those that move, and that it is the authority for.
    pub objects: usize,
    pub cores: Option<f32>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WorldPlayer {
    pub session: String,
    pub avatar: u64,
    pub tag: u64,
    pub instance: u32,
    /// Null while it waits for one.
    pub part: Option<u32>,
    pub position: [f32; 3],
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WorldSummary {
    /// Its id, which players join by.
    pub world: String,
    pub name: String,
    /// `running`; `waiting`, for a worker; `stopped`; or `unreadable`.
    pub state: &'static str,
    /// Why it is stopped or unreadable.
    pub reason: Option<String>,
    pub player_count: usize,
    pub part_count: usize,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WorldStatus {
    #[serde(flatten)]
    pub summary: WorldSummary,
    pub created_unix_ms: u64,
    pub rules: Rules,
    pub growth: Growth,
    pub instances: Vec<u32>,
    pub object_count: usize,
    pub parts: Vec<WorldPart>,
    pub players: Vec<WorldPlayer>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WorldList {
    pub worlds: Vec<WorldSummary>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WorldObject {
    pub id: u64,
    /// `dynamic`, `fixed` or `avatar`.
    pub kind: &'static str,
    pub tag: u64,
    pub instance: u32,
    /// Its authority. Null for one that is fixed, or waits for a part.
    pub part: Option<u32>,
    pub owner: Option<String>,
    pub position: [f32; 3],
    pub rotation: [f32; 4],
    pub velocity: [f32; 3],
    /// The ids of the joints that hold it.
    pub joints: Vec<u64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WorldObjects {
    /// At most 2,000.
    pub objects: Vec<WorldObject>,
    /// The `from` of the next page, or null.
    pub next: Option<u32>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WorldEvent {
    /// Counts from 1, with no gaps.
    pub serial: u64,
    /// `joined`, `left`, `shot`, `placed`, `fell` or `broke`.
    pub kind: &'static str,
    /// The player, or the owner of what fell.
    pub session: Option<String>,
    /// The player's avatar, what fell, or the joint that broke.
    pub id: u64,
    /// What was hit or placed.
    pub object: Option<u64>,
    /// The session that owns that, or whose avatar it is, if it is still there.
    pub object_owner: Option<String>,
    /// Where a shot ended.
    pub point: Option<[f32; 3]>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WorldEvents {
    /// Oldest first. A world keeps its last 4,096, so a gap in the serials shows that some were missed.
    pub events: Vec<WorldEvent>,
}
