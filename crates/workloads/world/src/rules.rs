//! The limits of a world, and the checks on what it is made from.

use std::{ops::RangeInclusive, time::Duration};

use fogline_protocol::world::{Growth, Rules};
use fogline_simulation::{Refused, refused::number};

pub const MAX_PARTITIONS: usize = 64;
pub const MAX_PLAYERS: usize = 10_000;
pub const MAX_ADMITTED_SESSIONS: usize = 100_000;
pub const MAX_JOINTS: usize = 10_000;
pub const MAX_PROPS: usize = 256;
pub const MAX_SPAWN_POINTS: usize = 10_000;
/// The most orders in one request.
pub const MAX_ORDERS: usize = 1_000;
/// The largest size of a level, as it is sent to players.
pub const MAX_LEVEL_BYTES: usize = 16 << 20;
/// The most that the different meshes of a world's objects may take together.
pub const MAX_MESH_BYTES: usize = 16 << 20;
/// The most actions of one player that may be waiting for an outcome.
pub const MAX_OPEN_ACTIONS: usize = 32;
/// How far back a shot may look.
pub const LAG_COMPENSATION_WINDOW: Duration = Duration::from_secs(1);
/// The longest that a partition goes on streaming to a player that it has handed over.
pub const STREAM_OVERLAP: Duration = Duration::from_secs(3);

fn check_ranges(checks: &[(&'static str, f32, RangeInclusive<f32>)]) -> Result<(), Refused> {
    checks.iter().try_for_each(|(what, value, range)| number(what, *value, range.clone()))
}

pub fn check(rules: &Rules) -> Result<(), Refused> {
    check_ranges(&[
        ("tick_hz", rules.tick_hz as f32, 20.0..=60.0),
        ("gravity", rules.gravity, 0.0..=100.0),
        ("floor_m", rules.floor_m, -1e5..=1e5),
        ("interest_radius_m", rules.interest_radius_m, 5.0..=1_000.0),
        ("max_in_sight", rules.max_in_sight as f32, 1.0..=2_000.0),
        ("local_lag_ms", rules.local_lag_ms as f32, 0.0..=300.0),
        ("avatar_radius_m", rules.avatar_radius_m, 0.1..=5.0),
        ("avatar_height_m", rules.avatar_height_m, 2.0 * rules.avatar_radius_m..=20.0),
        ("avatar_mass_kg", rules.avatar_mass_kg, 1.0..=1e5),
        ("walk_speed", rules.walk_speed, 0.0..=50.0),
        ("jump_speed", rules.jump_speed, 0.0..=50.0),
        ("shot_range_m", rules.shot_range_m, 0.0..=1_000.0),
        ("shot_impulse", rules.shot_impulse, 0.0..=1e6),
        ("shot_interval_ms", rules.shot_interval_ms as f32, 50.0..=60_000.0),
        ("reach_m", rules.reach_m, 0.0..=100.0),
        ("throw_speed", rules.throw_speed, 0.0..=100.0),
        ("max_objects_each", rules.max_objects_each as f32, 0.0..=1_000.0),
        ("max_players", rules.max_players as f32, 1.0..=MAX_PLAYERS as f32),
    ])
}

pub fn check_growth(growth: &Growth) -> Result<(), Refused> {
    let most = MAX_PARTITIONS as f32;
    check_ranges(&[
        ("max_zones", growth.max_zones as f32, 1.0..=most),
        ("min_mirrors", growth.min_mirrors as f32, 1.0..=8.0),
        ("max_mirrors", growth.max_mirrors as f32, growth.min_mirrors as f32..=8.0),
        ("max_instances", growth.max_instances as f32, 1.0..=(most / growth.min_mirrors as f32).floor()),
        ("players_per_part", growth.players_per_part as f32, 1.0..=MAX_PLAYERS as f32),
        ("settle_ms", growth.settle_ms as f32, 100.0..=600_000.0),
    ])
}
