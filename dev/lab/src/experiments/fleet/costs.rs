//! What NATS and Redis cost, to themselves and to their clients. The in-memory bus and store cost next to nothing, so this
//! is measured on real servers, and added to what the services are metered for.

use std::{num::NonZeroUsize, time::Duration};

use anyhow::{Result, ensure};
use bytes::Bytes;
use cpu_time::ProcessTime;
use fogline_platform::{Bus, Store};
use fogline_testkit::servers::Server;
use serde::Serialize;
use tokio::time::{Instant, MissedTickBehavior};

use super::{
    Size,
    site::SiteSize,
    traffic::{Second, Volume},
};
use crate::process;

const ROUNDS: u32 = 1_000;
const ROUND_PERIOD: Duration = Duration::from_millis(1);
/// A message costs less when many share a wake-up. So each end is measured at about the rate that it has when it is busy.
const CLIENT_MESSAGES_PER_ROUND: u32 = 5;
const SERVER_MESSAGES_PER_ROUND: u32 = 100;
const SMALL_BYTES: usize = 256;
const LARGE_BYTES: usize = 32 << 10;
const RECORDS_PER_ROUND: u32 = 64;
const REPORT_BYTES: usize = 500;
const MOMENT_BYTES: usize = 40;

/// The replicas of ingest that listen to the sites, and those of the operator.
const LISTENERS: usize = 3;
const OPERATORS: f64 = 2.0;
const WORKER_STATUSES_PER_SECOND: f64 = 4.0;
/// A group's datagrams in a second, both ways, and their mean size.
const DATAGRAMS: f64 = 70.0;
const DATAGRAM_BYTES: f64 = 500.0;

/// CPU time in microseconds, for a client and for the server.
#[derive(Debug, Clone, Copy, Serialize)]
struct Cost {
    client_us: f64,
    server_us: f64,
}

#[derive(Debug, Serialize)]
pub(super) struct Costs {
    /// A client pays these for sending and again for receiving. The server pays them for each receiver.
    message: Cost,
    kilobyte: Cost,
    /// Replacing a record, and adding one to a list.
    put: Cost,
    push: Cost,
}

pub(super) async fn connect(url: &str) -> Result<Bus> {
    let bus = Bus::nats(url).await?;
    let deadline = Instant::now() + Duration::from_secs(10);
    while !bus.is_connected() {
        ensure!(Instant::now() < deadline, "NATS cannot be reached");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(bus)
}

/// Runs `round` again and again, and returns the cost of each of the `count` things that it does.
async fn measure(server: &Server, count: u32, mut round: impl AsyncFnMut(u32) -> Result<()>) -> Result<Cost> {
    let mut rounds = tokio::time::interval(ROUND_PERIOD);
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let client = ProcessTime::now();
    let before = process::thread_cpu_seconds(server.pid())?;
    for index in 0..ROUNDS {
        rounds.tick().await;
        round(index).await?;
    }
    let each_us = |seconds: f64| 1e6 * seconds / f64::from(ROUNDS * count);
    Ok(Cost {
        client_us: each_us(client.elapsed().as_secs_f64()),
        server_us: each_us(process::thread_cpu_seconds(server.pid())? - before),
    })
}

async fn measure_messages(nats: &Server, count: u32, bytes: usize) -> Result<Cost> {
    let bus = connect(&nats.url("nats")).await?;
    let mut received = bus.subscribe("costs", 4_096).await?;
    let payload = Bytes::from(vec![0; bytes]);
    let round = async |_| {
        for _ in 0..count {
            bus.publish_bytes("costs", payload.clone());
        }
        for _ in 0..count {
            tokio::time::timeout(Duration::from_secs(5), received.next_bytes()).await?;
        }
        Ok(())
    };
    let both_ways = measure(nats, count, round).await?;
    Ok(Cost { client_us: both_ways.client_us / 2.0, ..both_ways })
}

impl Costs {
    pub(super) fn measure() -> Result<Self> {
        let nats = Server::nats(&[])?;
        let redis = Server::redis()?;
        tokio::runtime::Handle::current().block_on(async {
            let slow = measure_messages(&nats, CLIENT_MESSAGES_PER_ROUND, SMALL_BYTES).await?;
            let fast = measure_messages(&nats, SERVER_MESSAGES_PER_ROUND, SMALL_BYTES).await?;
            let large = measure_messages(&nats, CLIENT_MESSAGES_PER_ROUND, LARGE_BYTES).await?;
            let each_kilobyte =
                |large: f64, small: f64| (large - small).max(0.0) * 1e3 / (LARGE_BYTES - SMALL_BYTES) as f64;

            let store = Store::redis(&redis.url("redis"))?;
            let ttl = Duration::from_secs(60);
            let records = |kind: &str, round: u32, bytes: usize| {
                let record = |index| {
                    (
                        format!("{kind}:{:032}", round % 100 * RECORDS_PER_ROUND + index),
                        vec![round as u8; bytes],
                    )
                };
                (0..RECORDS_PER_ROUND).map(record).collect()
            };
            let put = async |round| Ok(store.put(records("report", round, REPORT_BYTES), ttl).await?);
            let kept = NonZeroUsize::MIN.saturating_add(100);
            let push =
                async |round| Ok(store.push(records("moment", round, MOMENT_BYTES), kept, ttl).await?);
            Ok(Self {
                message: Cost { client_us: slow.client_us, server_us: fast.server_us },
                kilobyte: Cost {
                    client_us: each_kilobyte(large.client_us, slow.client_us),
                    server_us: each_kilobyte(large.server_us, slow.server_us),
                },
                put: measure(&redis, RECORDS_PER_ROUND, put).await?,
                push: measure(&redis, RECORDS_PER_ROUND, push).await?,
            })
        })
    }

    fn client_cores(&self, volume: Volume) -> f64 {
        (volume.messages * self.message.client_us + volume.bytes / 1e3 * self.kilobyte.client_us) / 1e6
    }

    fn server_cores(&self, volume: Volume) -> f64 {
        (volume.messages * self.message.server_us + volume.bytes / 1e3 * self.kilobyte.server_us) / 1e6
    }

    pub(super) fn engine_cores(&self, size: Size, second: &Second) -> f64 {
        let shared = [second.requests, second.reservations, second.asked, second.reviewed, second.directives];
        let shared: f64 = shared.map(|volume| self.client_cores(volume)).iter().sum();
        let records = second.decisions * self.push.client_us / 1e6;
        (shared + records) / size.engines() as f64
            + self.client_cores(second.statuses)
            + self.client_cores(second.reservations)
    }

    pub(super) fn ingest_cores(&self, _: Size, second: &Second) -> f64 {
        let heard = [second.batches, second.statuses, second.asked, second.reviewed];
        let records = (second.reports * self.put.client_us + second.moments * self.push.client_us) / 1e6;
        heard.map(|volume| self.client_cores(volume)).iter().sum::<f64>() + records
    }

    pub(super) fn operator_cores(&self, _: Size, second: &Second) -> f64 {
        self.client_cores(second.statuses) + self.client_cores(second.asked)
    }

    /// The hub's NATS, apart from the traffic of the hub's own workers.
    pub(super) fn nats_cores(&self, size: Size, second: &Second) -> f64 {
        let engines = size.engines() as f64;
        let listeners = size.ingests().min(LISTENERS) as f64;
        let deliveries = [
            (second.requests, 1.0),
            (second.directives, 1.0),
            (second.batches, size.ingests() as f64),
            (second.statuses, engines + listeners + OPERATORS),
            (second.reservations, engines),
            (second.asked, listeners + OPERATORS),
            (second.reviewed, listeners),
        ];
        deliveries.map(|(volume, receivers)| receivers * self.server_cores(volume)).iter().sum()
    }

    /// What one site's own traffic costs its NATS: its workers' statuses, and its groups' datagrams.
    pub(super) fn site_nats_cores(&self, site: &SiteSize) -> f64 {
        let statuses = WORKER_STATUSES_PER_SECOND * site.workers as f64 * (site.gateways as f64 + OPERATORS);
        let datagrams = DATAGRAMS * site.groups as f64;
        let bytes = statuses * site.worker_status_bytes as f64 + datagrams * DATAGRAM_BYTES;
        self.server_cores(Volume { messages: statuses + datagrams, bytes })
    }

    pub(super) fn redis_cores(&self, size: Size, second: &Second) -> f64 {
        let of_one_ingest = second.reports * self.put.server_us + second.moments * self.push.server_us;
        (size.ingests() as f64 * of_one_ingest + second.decisions * self.push.server_us) / 1e6
    }
}
