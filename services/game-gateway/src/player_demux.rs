//! Routes packets from worlds' partitions to the players who are connected to this replica.
//!
//! A partition sends to all of its players at once, and the bus's cost is mostly per message, not per byte. So the
//! packets come in bundles, on one subject for the whole replica.

use std::{collections::HashMap, sync::Arc};

use fogline_protocol::{LeaseId, Name, route, split_route, subjects, world::Bundle};
use fogline_tenancy::Tally;
use fogline_transport::Connection;
use parking_lot::Mutex;

use crate::{Gateway, metrics::Direction};

const QUEUED_BUNDLES: usize = 4_096;

#[derive(Debug, Default)]
struct SlotTable {
    last: u32,
    by_number: HashMap<u32, (Connection, LeaseId, Arc<Tally>)>,
}

/// Maps the slot numbers in a bundle to players' connections and leases.
#[derive(Debug)]
pub(crate) struct PlayerDemux {
    pub(crate) link: Name,
    table: Mutex<SlotTable>,
}

/// A player's number on the replica's subject. The number is freed when this is dropped.
#[derive(Debug)]
pub(crate) struct DemuxSlot {
    pub(crate) number: u32,
    player_slots: Arc<PlayerDemux>,
}

impl Drop for DemuxSlot {
    fn drop(&mut self) {
        self.player_slots.table.lock().by_number.remove(&self.number);
    }
}

impl PlayerDemux {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { link: Name::random(), table: Mutex::default() })
    }

    pub(crate) fn take(
        self: &Arc<Self>,
        connection: &Connection,
        lease: LeaseId,
        tally: Arc<Tally>,
    ) -> DemuxSlot {
        let SlotTable { last, by_number } = &mut *self.table.lock();
        *last = last.wrapping_add(1);
        while by_number.contains_key(last) {
            *last = last.wrapping_add(1);
        }
        by_number.insert(*last, (connection.clone(), lease, tally));
        DemuxSlot { number: *last, player_slots: self.clone() }
    }
}

/// Forwards the packets of each bundle to their players, until the future is dropped.
pub(crate) async fn deliver(gateway: Arc<Gateway>) -> anyhow::Result<()> {
    let player_slots = &gateway.player_slots;
    let bus = &gateway.context.bus;
    let mut bundles =
        bus.subscribe(&subjects::link(&gateway.site, &player_slots.link), QUEUED_BUNDLES).await?;
    loop {
        let (Bundle { datagrams }, _) = bundles.next().await;
        for (LeaseId(number), packet) in datagrams.into_iter().filter_map(split_route) {
            if let Some((connection, lease, tally)) = player_slots.table.lock().by_number.get(&number) {
                let datagram = route(*lease, &packet);
                gateway.metrics.relayed(Direction::ToGame, &datagram, tally);
                connection.send_datagram(datagram);
            }
        }
    }
}
