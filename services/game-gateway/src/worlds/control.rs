//! Running the controllers of the worlds that fall to this replica.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_protocol::{
    AssetHash,
    bus::{Demand, Demands, demand::Reach},
    subjects,
    world::{Post, Pulse, post},
};
use fogline_world::{Move, Room};
use tokio::time::MissedTickBehavior;

use super::{State, World, Worlds};
use crate::Gateway;

const PERIOD: Duration = Duration::from_millis(100);
/// Another replica takes over the worlds of one that has been silent for this long.
const REPLICA_SILENCE: Duration = Duration::from_millis(600);
/// A replica that has not heard its own pulse for this long has not been hearing workers' either.
const DEAFNESS: Duration = Duration::from_millis(350);
const LISTING_PERIOD: Duration = Duration::from_secs(2);
const DEMAND_PERIOD: Duration = Duration::from_secs(1);

/// Runs for ever.
pub(crate) async fn control(gateway: Arc<Gateway>, worlds: Arc<Worlds>) -> anyhow::Result<()> {
    let (bus, subject, own) =
        (&gateway.context.bus, subjects::pulses(&gateway.site), gateway.replica.to_string());
    let (mut pulses, mut ticks) = (bus.subscribe(&subject, 4_096).await?, tokio::time::interval(PERIOD));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut replicas, mut told_demand) = (HashMap::<String, Instant>::new(), Instant::now());
    let mut discovery = std::pin::pin!(discover(&worlds));
    loop {
        tokio::select! {
            () = &mut discovery => {}
            (pulse, _) = pulses.next::<Pulse>() => {
                let now = Instant::now();
                replicas.extend((!pulse.gateway.is_empty()).then_some((pulse.gateway, now)));
                for status in &pulse.parts {
                    let world = status.world.parse().ok().and_then(|id| worlds.followed(&id));
                    world.inspect(|world| _ = world.with(|state| state.controller.hear(now, status, pulse.is_draining)));
                }
            }
            _ = ticks.tick() => {
                let now = Instant::now();
                bus.publish(&subject, &Pulse { gateway: own.clone(), ..Pulse::default() });
                replicas.retain(|_, heard| now < *heard + REPLICA_SILENCE);
                let is_deaf = replicas.get(&own).is_none_or(|heard| now >= *heard + DEAFNESS);
                let mut round = Round::new(&gateway, now);
                for world in worlds.all() {
                    // By rendezvous hashing, so that a replica's coming or going moves few worlds.
                    let chosen = replicas.keys().min_by_key(|name| AssetHash::of(format!("{}{name}", world.id()).as_bytes()));
                    _ = world.with(|state| match is_deaf {
                        true => state.controller.excuse(now),
                        false if chosen == Some(&own) => round.control(&world, state),
                        false => state.controller.watch(now, &state.register),
                    });
                }
                if round.finish(now >= told_demand + DEMAND_PERIOD) {
                    told_demand = now;
                }
            }
        }
    }
}

/// Follows the worlds that other replicas have made, and those that were there at the start.
async fn discover(worlds: &Worlds) {
    let mut last = Ok(());
    loop {
        let outcome = worlds.follow_all().await;
        // NATS is often not connected yet at the first try.
        if let (Err(fault), Err(_)) = (&outcome, &last) {
            tracing::warn!(%fault, "worlds cannot be listed: does NATS have JetStream?");
            tokio::time::sleep(LISTING_PERIOD).await;
        }
        tokio::time::sleep(if outcome.is_ok() { LISTING_PERIOD } else { 2 * PERIOD }).await;
        last = outcome;
    }
}

/// One turn of each controller.
struct Round<'a> {
    gateway: &'a Gateway,
    now: Instant,
    rooms: Vec<Room>,
    /// Of the parts that have a worker, and of those that want one.
    demands: [Vec<Demand>; 2],
    /// Running, and waiting.
    worlds: [i64; 2],
    players: usize,
}

impl<'a> Round<'a> {
    fn new(gateway: &'a Gateway, now: Instant) -> Self {
        let workers = gateway.workers.lock();
        let able = workers.fresh(now).filter(|status| status.kind == "physics" && !status.draining);
        let rooms = able
            .map(|it| Room { worker: it.worker.clone(), free_cores: it.capacity_cores - it.used_cores })
            .collect();
        Self { gateway, now, rooms, demands: Default::default(), worlds: [0; 2], players: 0 }
    }

    fn demand(&mut self, world: &World, (group, cores): (String, f32), is_met: bool) {
        let site = self.gateway.site.to_string();
        self.demands[usize::from(!is_met)].push(Demand {
            session: world.id().to_string(),
            group,
            kind: "physics".into(),
            cores,
            at: if is_met { site.clone() } else { String::new() },
            sites: vec![Reach { site, rtt_ms: 0.0 }],
            fps_ratio: is_met.into(),
        });
    }

    fn control(&mut self, world: &World, state: &mut State) {
        let Gateway { context, site, .. } = self.gateway;
        for step in state.controller.turn(self.now, &state.register, &self.rooms) {
            match step {
                Move::Open { worker, part, open } => {
                    let post =
                        Post { world: world.id().to_string(), part, what: Some(post::What::Open(open)) };
                    worker.parse().into_iter().for_each(|worker| {
                        context.bus.publish(&subjects::worker_parts(site, &worker), &post)
                    });
                }
                Move::Write(what) => {
                    tracing::info!(world = %world.id(), version = state.register.layout().version + 1, "changing a world's layout");
                    world.post(0, what);
                }
                Move::Want(cores) => self.demand(world, ("next".into(), cores), false),
            }
        }
        world.save_if_due(state);
        for part in &state.register.layout().parts {
            let cores = state.controller.cores(self.now, part.id);
            cores.into_iter().for_each(|cores| self.demand(world, (part.id.to_string(), cores), true));
        }
        self.worlds[usize::from(!state.is_running(self.now))] += 1;
        self.players += state.register.players().count();
    }

    /// Returns whether it has told the hub of its demand.
    fn finish(self, is_demand_due: bool) -> bool {
        let Gateway { context, meters, .. } = self.gateway;
        meters.worlds.iter().zip(self.worlds).for_each(|(gauge, count)| gauge.set(count));
        meters.world_players.set(self.players as i64);
        for (subject, demands) in [subjects::REVIEWED, subjects::ASKED].into_iter().zip(self.demands) {
            if is_demand_due && !demands.is_empty() {
                context.bus.publish(subject, &Demands { demands });
            }
        }
        is_demand_due
    }
}
