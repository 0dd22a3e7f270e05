//! Listening to every site's status and every group's demand.
//!
//! That takes the same CPU in each replica that does it, and each then exports the same series. So however many replicas
//! share the reports, only the three that have listened longest do this.

use fogline_platform::{Bus, BusError, Subscription};
use fogline_protocol::{
    bus::{Demands, SiteStatus},
    subjects,
};

/// It is enough for two to carry on while one is replaced.
const LISTENERS: usize = 3;
/// A replica starts again once there have been too few for this many seconds. After an outage of the bus, that leaves
/// time for the old listeners to come back, and they know what has been counted.
const VACANT_SECONDS: u32 = 3;

#[derive(Debug)]
pub(crate) enum Heard {
    Site(Box<SiteStatus>),
    Asked(Demands),
    Reviewed(Demands),
}

#[derive(Debug)]
struct Subscriptions {
    statuses: Subscription,
    asked: Subscription,
    reviewed: Subscription,
}

impl Subscriptions {
    async fn open(bus: &Bus) -> Result<Self, BusError> {
        Ok(Self {
            statuses: bus.subscribe(&subjects::site_status("*"), 1_024).await?,
            asked: bus.subscribe(subjects::DEMAND_ASKED, 1_024).await?,
            reviewed: bus.subscribe(subjects::DEMAND_REVIEWED, 1_024).await?,
        })
    }
}

#[derive(Debug)]
pub(crate) struct Listener {
    bus: Bus,
    /// `None` while enough other replicas listen.
    subscriptions: Option<Subscriptions>,
    vacant_seconds: u32,
}

impl Listener {
    pub(crate) async fn start(bus: &Bus) -> Result<Self, BusError> {
        Ok(Self { bus: bus.clone(), subscriptions: Some(Subscriptions::open(bus).await?), vacant_seconds: 0 })
    }

    pub(crate) fn is_listening(&self) -> bool {
        self.subscriptions.is_some()
    }

    /// Starts or stops listening, given how many replicas have listened for longer. Call it every second.
    pub(crate) async fn tick(&mut self, elders: usize) -> Result<(), BusError> {
        let is_vacant = elders < LISTENERS && self.bus.is_connected();
        self.vacant_seconds = if is_vacant { self.vacant_seconds.saturating_add(1) } else { 0 };
        if elders >= LISTENERS {
            self.subscriptions = None;
        } else if !self.is_listening() && self.vacant_seconds >= VACANT_SECONDS {
            self.subscriptions = Some(Subscriptions::open(&self.bus).await?);
        }
        Ok(())
    }

    /// Waits for the next message, or for ever while this replica does not listen. It is cancel-safe.
    pub(crate) async fn next(&mut self) -> Heard {
        let Some(Subscriptions { statuses, asked, reviewed }) = &mut self.subscriptions else {
            return std::future::pending().await;
        };
        tokio::select! {
            status = statuses.next_site_status() => Heard::Site(status.into()),
            (demands, _) = asked.next() => Heard::Asked(demands),
            (demands, _) = reviewed.next() => Heard::Reviewed(demands),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_fourth_replica_hears_nothing_until_a_place_has_stayed_vacant() {
        let bus = Bus::memory();
        let mut listener = Listener::start(&bus).await.unwrap();
        for (elders, hears) in
            [(2, true), (3, false), (2, false), (3, false), (2, false), (0, false), (2, true)]
        {
            listener.tick(elders).await.unwrap();
            bus.publish(subjects::DEMAND_ASKED, &Demands::default());
            let has_heard = tokio::select! {
                biased;
                _ = listener.next() => true,
                () = std::future::ready(()) => false,
            };
            assert_eq!([has_heard, listener.is_listening()], [hears; 2]);
        }
    }
}
