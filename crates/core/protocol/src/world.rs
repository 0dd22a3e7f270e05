//! Messages of shared worlds.

#![allow(clippy::large_enum_variant)]

include!("../generated/fogline.world.rs");

impl Rules {
    /// The default for each rule that a backend leaves out.
    pub fn defaults() -> Self {
        Self {
            tick_hz: 30,
            gravity: 9.81,
            floor_m: -100.0,
            interest_radius_m: 40.0,
            max_in_sight: 256,
            local_lag_ms: 0,
            avatar_radius_m: 0.4,
            avatar_height_m: 1.8,
            avatar_mass_kg: 80.0,
            walk_speed: 5.0,
            jump_speed: 5.0,
            shot_range_m: 100.0,
            shot_impulse: 10.0,
            shot_interval_ms: 100,
            reach_m: 3.0,
            throw_speed: 20.0,
            max_objects_each: 16,
            max_players: 1_000,
            is_private: false,
        }
    }
}

impl Growth {
    /// The default for each setting that a backend leaves out: one partition, and no growth.
    pub fn defaults() -> Self {
        Self {
            max_zones: 1,
            min_mirrors: 1,
            max_mirrors: 1,
            max_instances: 1,
            players_per_part: 250,
            settle_ms: 2_000,
        }
    }
}

/// Turns the records of a world's log, in order, into what they mean.
pub trait LogDecoder: Default + Send + 'static {
    type Item: Send + 'static;

    /// Whether decoding `record` may take long enough to need a thread of its own.
    fn is_slow(&self, record: &[u8]) -> bool;
    /// Takes the next record, which may complete no item. After an error, decoding must begin again.
    fn decode(&mut self, position: u64, record: bytes::Bytes)
    -> Result<Option<Self::Item>, crate::Malformed>;
}
