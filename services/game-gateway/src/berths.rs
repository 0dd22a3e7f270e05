//! The way from a world's parts to the players of this replica.
//!
//! A part sends to all of its players at one moment, and each message costs the bus more than its bytes do. So they
//! come in bundles, on one subject for the whole replica.

use std::{collections::HashMap, sync::Arc};

use fogline_protocol::{LeaseId, Name, route, subjects, unroute, world::Bundle};
use fogline_transport::Connection;
use parking_lot::Mutex;

use crate::{Gateway, meters::Direction};

const QUEUED_BUNDLES: usize = 4_096;

#[derive(Debug, Default)]
struct Taken {
    last: u32,
    by_number: HashMap<u32, (Connection, LeaseId)>,
}

#[derive(Debug)]
pub(crate) struct Berths {
    pub(crate) link: Name,
    taken: Mutex<Taken>,
}

/// A player's number on that subject. It is given up when this is dropped.
#[derive(Debug)]
pub(crate) struct Berth {
    pub(crate) number: u32,
    berths: Arc<Berths>,
}

impl Drop for Berth {
    fn drop(&mut self) {
        self.berths.taken.lock().by_number.remove(&self.number);
    }
}

impl Berths {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { link: Name::random(), taken: Mutex::default() })
    }

    pub(crate) fn take(self: &Arc<Self>, connection: &Connection, lease: LeaseId) -> Berth {
        let Taken { last, by_number } = &mut *self.taken.lock();
        *last = last.wrapping_add(1);
        while by_number.contains_key(last) {
            *last = last.wrapping_add(1);
        }
        by_number.insert(*last, (connection.clone(), lease));
        Berth { number: *last, berths: self.clone() }
    }
}

/// Passes on each bundle, for as long as it is polled.
pub(crate) async fn deliver(gateway: Arc<Gateway>) -> anyhow::Result<()> {
    let (berths, bus) = (&gateway.berths, &gateway.context.bus);
    let mut bundles = bus.subscribe(&subjects::link(&gateway.site, &berths.link), QUEUED_BUNDLES).await?;
    loop {
        let (Bundle { datagrams }, _) = bundles.next().await;
        for (LeaseId(number), packet) in datagrams.into_iter().filter_map(unroute) {
            if let Some((connection, lease)) = berths.taken.lock().by_number.get(&number) {
                let datagram = route(*lease, &packet);
                gateway.meters.relayed(Direction::ToGame, &datagram);
                connection.send_datagram(datagram);
            }
        }
    }
}
