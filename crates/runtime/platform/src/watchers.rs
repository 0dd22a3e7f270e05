//! The way back to each of a group's watchers.

use std::{collections::HashMap, time::Instant};

use fogline_protocol::{
    AssetHash, LeaseId, Name, WatcherId,
    bus::{Relayed, relayed::From},
    limits::{LEASE_EXPIRY, MAX_WATCHERS},
    subjects,
};

#[derive(Debug)]
struct Way {
    session: String,
    link: String,
    subject: String,
    lease: LeaseId,
    heard: Instant,
}

#[derive(Debug, Default)]
pub struct Watchers(HashMap<WatcherId, Way>);

impl Watchers {
    /// Notes who has sent a packet, unless there are too many. A watcher has the same id on any connection.
    pub fn hear(&mut self, site: &Name, Relayed { session, lease, from, .. }: &Relayed) -> Option<WatcherId> {
        let (Some(From::Link(link)), now) = (from, Instant::now()) else { return None };
        let hash = AssetHash::of(&[session.as_bytes(), &lease.to_be_bytes()].concat());
        let id = WatcherId(u32::from_be_bytes(*hash.as_bytes().first_chunk()?));
        match self.0.get_mut(&id) {
            Some(way) if way.session != *session => return None,
            Some(way) if way.link == *link => way.heard = now,
            _ => {
                self.0.retain(|other, way| *other != id && now < way.heard + LEASE_EXPIRY);
                // One that has started afresh a few times is still let in, but no session takes all the room.
                let own = self.0.values().filter(|way| way.session == *session).count();
                (self.0.len() < MAX_WATCHERS && own < 8).then_some(())?;
                let (subject, lease) = (subjects::link(site, &link.parse().ok()?), LeaseId(*lease));
                self.0.insert(
                    id,
                    Way { session: session.clone(), link: link.clone(), subject, lease, heard: now },
                );
            }
        }
        Some(id)
    }

    /// The subject of a watcher's connection, and its lease there.
    pub fn way(&self, id: WatcherId) -> Option<(&str, LeaseId)> {
        self.0.get(&id).map(|way| (&*way.subject, way.lease))
    }
}
