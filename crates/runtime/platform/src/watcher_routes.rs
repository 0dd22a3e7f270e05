//! The return route to each of a group's watchers.

use std::{collections::HashMap, time::Instant};

use fogline_protocol::{
    AssetHash, LeaseId, Name, WatcherId,
    bus::{Relayed, relayed::From},
    limits::{LEASE_EXPIRY, MAX_WATCHERS},
    subjects,
};

/// A watcher that has restarted a few times is still admitted, but no session can fill the table.
const MAX_ROUTES_PER_SESSION: usize = 8;

#[derive(Debug)]
struct WatcherRoute {
    session: String,
    link: String,
    subject: String,
    lease: LeaseId,
    last_heard: Instant,
}

/// Remembers the gateway connection that each watcher last sent from.
#[derive(Debug, Default)]
pub struct WatcherRoutes(HashMap<WatcherId, WatcherRoute>);

impl WatcherRoutes {
    /// Records the route to a packet's sender and returns its id, or `None` if it is not admitted. A watcher has the
    /// same id on any connection.
    pub fn on_packet(
        &mut self,
        site: &Name,
        Relayed { session, lease, from, .. }: &Relayed,
    ) -> Option<WatcherId> {
        let Some(From::Link(link)) = from else { return None };
        let now = Instant::now();
        let hash = AssetHash::of(&[session.as_bytes(), &lease.to_be_bytes()].concat());
        let id = WatcherId(u32::from_be_bytes(*hash.as_bytes().first_chunk()?));
        match self.0.get_mut(&id) {
            Some(return_route) if return_route.session != *session => return None,
            Some(return_route) if return_route.link == *link => return_route.last_heard = now,
            _ => {
                self.0.retain(|other, return_route| {
                    *other != id && now < return_route.last_heard + LEASE_EXPIRY
                });
                let own = self.0.values().filter(|return_route| return_route.session == *session).count();
                if self.0.len() >= MAX_WATCHERS || own >= MAX_ROUTES_PER_SESSION {
                    return None;
                }
                let subject = subjects::link(site, &link.parse().ok()?);
                let lease = LeaseId(*lease);
                self.0.insert(
                    id,
                    WatcherRoute {
                        session: session.clone(),
                        link: link.clone(),
                        subject,
                        lease,
                        last_heard: now,
                    },
                );
            }
        }
        Some(id)
    }

    /// The subject of a watcher's connection, and its lease there.
    pub fn return_route(&self, id: WatcherId) -> Option<(&str, LeaseId)> {
        self.0.get(&id).map(|return_route| (&*return_route.subject, return_route.lease))
    }
}
