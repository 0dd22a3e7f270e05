//! An owner's end of being watched: it tells each watcher where the group runs, and streams to them while that is here.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use bytes::{Buf, Bytes};
use fogline_lease::Route;
use fogline_protocol::{
    Epoch, LeaseId, Name, WatcherId,
    control::{Whereabouts, whereabouts::Authority},
    lease::{Packet, Ticket, ticket},
    limits::MAX_WATCHERS,
    route,
};
use prost::Message;

use super::Mover;
use crate::{
    net::{Net, Order},
    owner::AnyOwner,
};

/// A watcher that has not asked for this long is no longer told of moves.
const INTEREST: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) struct Show {
    pub(super) lease: LeaseId,
    pub(super) key: String,
    is_attached: bool,
    /// With when each last asked, and whether it has been answered since.
    askers: HashMap<WatcherId, (Instant, bool)>,
    told: Vec<Authority>,
}

impl Show {
    pub(super) fn new() -> Self {
        let (is_attached, askers, told) = Default::default();
        Self {
            lease: LeaseId(fastrand::u32(1..)),
            key: Name::random().to_string(),
            is_attached,
            askers,
            told,
        }
    }

    pub(super) fn send(&self, net: &Net, WatcherId(watcher): WatcherId, packet: &[u8]) {
        net.send(&None, route(self.lease, &[&watcher.to_be_bytes(), packet].concat()));
    }

    pub(super) fn receive(&mut self, owner: &mut dyn AnyOwner, at: Instant, mut packet: Bytes) {
        let Ok(watcher) = packet.try_get_u32().map(WatcherId) else { return };
        if !packet.is_empty() {
            let epoch = Epoch(Packet::decode(packet.clone()).map_or(0, |packet| packet.epoch));
            owner.receive(at, Route::Watcher(epoch, watcher), packet);
        } else if self.askers.len() < MAX_WATCHERS || self.askers.contains_key(&watcher) {
            self.askers.insert(watcher, (at, false));
        }
    }
}

impl Mover {
    pub(crate) fn show_key(&self) -> Option<&str> {
        self.show.as_ref().map(|show| &*show.key)
    }

    pub(super) fn tell_watchers(&mut self, owner: &dyn AnyOwner, net: &Net, now: Instant) {
        let Some(mut show) = self.show.take() else { return };
        if !std::mem::replace(&mut show.is_attached, true) {
            let own = ticket::Show {
                key: show.key.clone(),
                end: ticket::show::End::Owner.into(),
                ..Default::default()
            };
            net.order(
                &None,
                Order::Attach(Ticket {
                    lease: show.lease.0,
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
        let has_moved = std::mem::replace(&mut show.told, authorities.clone()) != authorities;
        show.askers.retain(|_, (asked, _)| now < *asked + INTEREST);
        let answer = Whereabouts { kind: owner.kind().into(), tick_hz: self.config.tick_hz, authorities };
        for (watcher, _) in show.askers.iter().filter(|(_, (_, is_answered))| has_moved || !is_answered) {
            show.send(net, *watcher, &[&[0], &answer.encode_to_vec()[..]].concat());
        }
        show.askers.values_mut().for_each(|(_, is_answered)| *is_answered = true);
        self.show = Some(show);
    }
}
