//! A gateway's metrics.

use fogline_platform::Metrics;
use prometheus::{Histogram, IntCounter, IntGauge};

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
    /// The worlds that this replica controls: first the running ones, then those with a silent or missing partition.
    pub(crate) worlds: [IntGauge; 2],
    pub(crate) world_players: IntGauge,
}

impl GatewayMetrics {
    pub(crate) fn new(metrics: &Metrics, max_connections: u32) -> Self {
        let directions = ["to_worker", "to_game"];
        metrics.int_gauge("gateway_max_connections", "The games that it takes").set(max_connections.into());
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
                ["running", "waiting"],
            ),
            world_players: metrics.int_gauge("gateway_world_players", "Players in those worlds"),
            http_seconds: metrics.histogram(
                "gateway_http_request_seconds",
                "How long requests to /v1 took",
                SECONDS,
            ),
        }
    }

    pub(crate) fn relayed(&self, direction: Direction, datagram: &[u8]) {
        self.datagrams[direction as usize].inc();
        self.bytes[direction as usize].inc_by(datagram.len() as u64);
    }
}
