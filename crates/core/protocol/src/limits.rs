//! Sizes past which input is refused. `docs/sdk.md` lists them for users.

use std::{ops::RangeInclusive, time::Duration};

/// Objects in one group.
pub const MAX_OBJECTS: usize = 100_000;
/// Object indices in one group. An index is not reused until its removal has settled, so spares are needed.
pub const MAX_INDICES: usize = 4 * MAX_OBJECTS;
/// Groups in one session.
pub const MAX_GROUPS: usize = 64;
/// Sites in a report's links, and in a request's list of sites to avoid.
pub const MAX_LINKS: usize = 32;
/// Moves in one report.
pub const MAX_MOVES: usize = 16;
/// Bytes in the reason for a move.
pub const MAX_REASON_BYTES: usize = 200;
/// Objects in the answer to an inspection. That many fit one control message, however large their coordinates.
pub const MAX_INSPECTED_OBJECTS: usize = 2_000;
/// Watchers of one group.
pub const MAX_WATCHERS: usize = 256;
/// Groups that one peer runs.
pub const MAX_PEER_LEASES: usize = 16;
/// Bytes in a group's name.
pub const MAX_GROUP_NAME_BYTES: usize = 64;
/// Steps in a simulated second.
pub const TICK_HZ: RangeInclusive<u32> = 10..=240;
/// Simulated seconds in a wall second.
pub const MAX_RATE: f32 = 8.0;
/// Bytes in one asset, such as a level.
pub const MAX_ASSET_BYTES: usize = 128 << 20;
/// Bytes in all of a group's assets.
pub const MAX_GROUP_ASSET_BYTES: usize = 512 << 20;
/// Bytes in one message on a lease's reliable channel. A checkpoint is the largest.
pub const MAX_MESSAGE_BYTES: usize = 128 << 20;
/// Commands that have been issued and whose effect has not been shown.
pub const MAX_PENDING_COMMANDS: usize = 1_000_000;
/// Bytes in one message on the control stream.
pub const MAX_CONTROL_BYTES: usize = 32 << 10;
/// Bytes in a datagram, with its route. Every QUIC path carries 1,200 bytes of UDP payload, of which
/// QUIC and WebTransport take at most 62, so this fits whatever happens to the path's MTU.
pub const MAX_DATAGRAM_BYTES: usize = 1_120;
/// Bytes in a packet between a game and a worker.
pub const MAX_PACKET_BYTES: usize = MAX_DATAGRAM_BYTES - crate::route::ROUTE_BYTES;
/// A lease ends when its owner has been silent for this long.
pub const LEASE_EXPIRY: Duration = Duration::from_secs(10);
