//! A gateway's metrics.

use fogline_platform::Metrics;
use fogline_tenancy::Tally;
use prometheus::{Gauge, Histogram, IntCounter, IntGauge};

const SECONDS: &[f64] = &[0.001, 0.005, 0.01, 0.025, 0.035, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0];

#[derive(Debug, Clone, Copy)]
pub(crate) enum Direction {
    ToWorker,
    ToGame,
}

#[derive(Debug)]
pub(crate) struct GatewayMetrics {
    /// The connections over WebSocket, then those over QUIC.
    pub(crate) connections: [IntGauge; 2],
    pub(crate) rejections: IntCounter,
    datagrams: [IntCounter; 2],
    bytes: [IntCounter; 2],
    /// The requests for help that went unanswered, then those that were answered.
    pub(crate) asks: [IntCounter; 2],
    pub(crate) decision_seconds: Histogram,
    /// The leases that were refused, then those that were opened.
    pub(crate) opens: [IntCounter; 2],
    /// One counter for each class of status, from 2xx to 5xx.
    pub(crate) http_requests: [IntCounter; 4],
    pub(crate) http_seconds: Histogram,
    /// The worlds that this replica controls: running, waiting for a partition, and stopped.
    pub(crate) worlds: [IntGauge; 3],
    pub(crate) world_rewinds: IntCounter,
    /// The bytes that the site's logs take, and those that their store takes.
    pub(crate) world_store_bytes: [IntGauge; 2],
    pub(crate) quarantined: IntCounter,
    pub(crate) held_bytes: IntGauge,
    pub(crate) load: Gauge,
    pub(crate) clock_skew: Gauge,
    pub(crate) world_players: IntGauge,
}

impl GatewayMetrics {
    pub(crate) fn new(metrics: &Metrics, max_connections: u32, memory_bytes: usize) -> Self {
        let directions = ["to_worker", "to_game"];
        metrics.int_gauge("gateway_max_connections", "The games that it takes").set(max_connections.into());
        metrics
            .int_gauge("gateway_memory_budget_bytes", "Memory that games may hold")
            .set(memory_bytes as i64);
        Self {
            connections: metrics.int_gauges(
                "gateway_connections",
                "Games that are connected",
                "transport",
                ["websocket", "quic"],
            ),
            rejections: metrics.counter(
                "gateway_rejections_total",
                "Connections closed for a limit, or a bad token or message",
            ),
            datagrams: metrics.counters(
                "gateway_datagrams_total",
                "Datagrams relayed",
                "direction",
                directions,
            ),
            bytes: metrics.counters("gateway_datagram_bytes_total", "Bytes relayed", "direction", directions),
            asks: metrics.counters(
                "gateway_asks_total",
                "Requests passed to the decision engine",
                "outcome",
                ["unanswered", "answered"],
            ),
            decision_seconds: metrics.histogram(
                "gateway_decision_seconds",
                "How long the decision engine's answers took",
                SECONDS,
            ),
            opens: metrics.counters(
                "gateway_opens_total",
                "Requests for a lease",
                "outcome",
                ["refused", "opened"],
            ),
            http_requests: metrics.counters(
                "gateway_http_requests_total",
                "Requests to /v1",
                "code",
                ["2xx", "3xx", "4xx", "5xx"],
            ),
            worlds: metrics.int_gauges(
                "gateway_worlds",
                "Worlds that this replica controls",
                "state",
                ["running", "waiting", "stopped"],
            ),
            world_rewinds: metrics.counter(
                "gateway_world_rewinds_total",
                "Worlds' logs that were found to be restored or cut short",
            ),
            world_store_bytes: metrics.int_gauges(
                "gateway_world_store_bytes",
                "The store of the site's worlds",
                "amount",
                ["used", "capacity"],
            ),
            quarantined: metrics.counter(
                "gateway_quarantined_opens_total",
                "Requests for a lease that were refused because the group keeps failing",
            ),
            held_bytes: metrics.int_gauge("gateway_held_bytes", "Memory that games hold"),
            load: metrics.gauge("gateway_load", "How busy it is. At 1 it turns newcomers away"),
            clock_skew: metrics
                .gauge("gateway_clock_skew_seconds", "How far its clock is ahead of the decision engine's"),
            world_players: metrics.int_gauge("gateway_world_players", "Players in those worlds"),
            http_seconds: metrics.histogram(
                "gateway_http_request_seconds",
                "How long requests to /v1 took",
                SECONDS,
            ),
        }
    }

    pub(crate) fn datagrams_to_games(&self) -> u64 {
        self.datagrams[Direction::ToGame as usize].get()
    }

    pub(crate) fn relayed(&self, direction: Direction, datagram: &[u8], tally: &Tally) {
        match direction {
            Direction::ToWorker => tally.add_bytes_from_game(datagram.len()),
            Direction::ToGame => tally.add_bytes_to_game(datagram.len()),
        }
        fogline_platform::coalescing::count_packet();
        self.datagrams[direction as usize].inc();
        self.bytes[direction as usize].inc_by(datagram.len() as u64);
    }
}
