//! The prefix that says which of a connection's leases a datagram belongs to.

use bytes::{Buf, Bytes};

use crate::LeaseId;

pub(crate) const ROUTE_BYTES: usize = 4;

/// The route of a probe, which no lease has. A gateway or a peer sends such a datagram back unchanged.
pub const PROBE: LeaseId = LeaseId(0);

/// Makes a datagram of a lease's packet.
pub fn route(lease: LeaseId, packet: &[u8]) -> Bytes {
    [&lease.0.to_be_bytes(), packet].concat().into()
}

/// Splits a datagram into its lease and its packet.
pub fn split_route(mut datagram: Bytes) -> Option<(LeaseId, Bytes)> {
    let lease = datagram.try_get_u32().ok()?;
    Some((LeaseId(lease), datagram))
}
