//! The owner's end of a watched group. It sends each watcher where the group runs, and streams to the watchers itself
//! while the group is on the game's own device.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use bytes::{Buf, Bytes};
use fogline_protocol::{
    Epoch, LeaseId, WatcherId,
    control::{Whereabouts, whereabouts::Authority},
    lease::{Packet, Ticket, ticket},
    limits::MAX_WATCHERS,
    route,
};
use prost::Message;

use super::PlacementController;
use crate::{
    net::{Net, NetCommand},
    owner::AnyOwner,
};

/// A watcher that has not asked where the group runs for this long is no longer notified of moves.
const WATCHER_TTL: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) struct WatchChannel {
    pub(super) lease: LeaseId,
    pub(super) key: String,
    is_attached: bool,
    /// The watchers, each with when it last asked where the group runs and whether it has been answered since.
    watchers: HashMap<WatcherId, (Instant, bool)>,
    /// The authorities that the watchers were last notified of.
    announced: Vec<Authority>,
}

impl WatchChannel {
    pub(super) fn new() -> Self {
        Self {
            lease: LeaseId(fastrand::u32(1..)),
            #[cfg(not(target_family = "wasm"))]
            key: fogline_protocol::Name::random().to_string(),
            // A page has no watchable group.
            #[cfg(target_family = "wasm")]
            key: String::new(),
            is_attached: false,
            watchers: HashMap::new(),
            announced: Vec::new(),
        }
    }

    fn send(&self, net: &Net, WatcherId(watcher): WatcherId, packet: &[u8]) {
        net.send(&None, route(self.lease, &[&watcher.to_be_bytes(), packet].concat()));
    }

    /// Takes a watcher's packet. If it is for an authority, it is returned, with that authority's epoch.
    pub(super) fn receive(&mut self, at: Instant, mut packet: Bytes) -> Option<(Epoch, WatcherId, Bytes)> {
        let watcher = WatcherId(packet.try_get_u32().ok()?);
        if !packet.is_empty() {
            let epoch = Epoch(Packet::decode(packet.clone()).map_or(0, |packet| packet.epoch));
            return Some((epoch, watcher, packet));
        } else if self.watchers.len() < MAX_WATCHERS || self.watchers.contains_key(&watcher) {
            self.watchers.insert(watcher, (at, false));
        }
        None
    }
}

impl PlacementController {
    pub(crate) fn show_key(&self) -> Option<&str> {
        self.watch_channel.as_ref().map(|watch_channel| &*watch_channel.key)
    }

    pub(crate) fn send_to_watcher(&self, net: &Net, watcher: WatcherId, packet: &[u8]) {
        if let Some(watch_channel) = &self.watch_channel {
            watch_channel.send(net, watcher, packet);
        }
    }

    pub(super) fn notify_watchers(&mut self, owner: &dyn AnyOwner, net: &Net, now: Instant) {
        let Some(mut watch_channel) = self.watch_channel.take() else { return };
        if !std::mem::replace(&mut watch_channel.is_attached, true) {
            let own = ticket::Show {
                key: watch_channel.key.clone(),
                end: ticket::show::End::Owner.into(),
                ..Default::default()
            };
            net.command(
                &None,
                NetCommand::Attach(Ticket {
                    lease: watch_channel.lease.0,
                    purpose: Some(ticket::Purpose::Show(own)),
                    ..Ticket::default()
                }),
            );
        }
        let status = owner.status();
        let authority = |epoch: Epoch| Authority {
            epoch: epoch.0,
            site: self.lease(epoch).map_or("", |lease| lease.placement.site()).into(),
        };
        let authorities: Vec<_> =
            [Some(status.epoch), status.candidate].into_iter().flatten().map(authority).collect();
        let has_moved = std::mem::replace(&mut watch_channel.announced, authorities.clone()) != authorities;
        watch_channel.watchers.retain(|_, (asked, _)| now < *asked + WATCHER_TTL);
        let answer = Whereabouts { kind: owner.kind().into(), tick_hz: self.config.tick_hz, authorities };
        for (watcher, _) in
            watch_channel.watchers.iter().filter(|(_, (_, is_answered))| has_moved || !is_answered)
        {
            watch_channel.send(net, *watcher, &[&[0], &answer.encode_to_vec()[..]].concat());
        }
        for (_, is_answered) in watch_channel.watchers.values_mut() {
            *is_answered = true;
        }
        self.watch_channel = Some(watch_channel);
    }
}
