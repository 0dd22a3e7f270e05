//! Stands in for `peer_host.rs` in a build without the feature `peers`. It makes no offer, so it is asked nothing.

use bytes::Bytes;
use fogline_protocol::{
    LeaseId,
    control::{Host, Offer, Refusal},
};

use super::Context;

#[derive(Debug, Default)]
pub(super) struct PeerHost {}

#[rustfmt::skip]
impl PeerHost {
    pub(super) fn offer(&self, _: &Context) -> Option<Offer> { None }
    pub(super) fn host(&self, _: Host) -> Option<Refusal> { None }
    pub(super) fn deliver(&self, _: LeaseId, _: Bytes) -> bool { false }
    pub(super) fn dismiss(&self, _: u32) {}
    pub(super) fn dismiss_all(&self) {}
}
