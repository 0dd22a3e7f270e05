//! The infrastructure that every service uses: the bus, the store, tokens, metrics, traces, health and shutdown.
//!
//! Internal. The bus and the store each have an in-memory twin, for `fogline dev`. One suite of tests
//! holds the twins to the behaviour of NATS and Redis.

mod bus;
pub mod coalescing;
mod dependencies;
mod dynamic_gauge_vec;
mod health;
pub mod ids;
mod log;
mod metrics;
pub mod ops;
mod origins;
mod reloadable;
mod settings;
mod store;
mod tokens;
mod traces;
mod watcher_routes;
#[cfg(feature = "worlds")]
pub mod worlds;

use std::time::{Instant, SystemTime};

pub use bus::{Bus, BusError, Follower, LogError, Logs, NatsSecurity, ReplyTo, Subscription};
pub use dependencies::{NatsSettings, RedisSettings, Tls};
pub use dynamic_gauge_vec::DynamicGaugeVec;
pub use health::{Health, Watchdog};
pub use log::LogSettings;
pub use metrics::Metrics;
pub use origins::{BadOrigins, Origins};
pub use reloadable::Reloadable;
pub use settings::{FileError, InSetting, SettingError, SettingErrors, read_json, read_pem, read_text};
pub use store::{Records, Store, StoreError};
pub use tokens::{GRANT_TTL, Grant, KeyError, Keys, SessionClaims, Signer, TokenError, Verifier};
pub use tokio_util::sync::CancellationToken;
pub use traces::{TRACE_TARGET, TraceSpan, Traces, trace_id};
pub use watcher_routes::WatcherRoutes;

/// The handles that every service is started with. The services of `fogline dev` share one context.
#[derive(Debug, Clone)]
pub struct Context {
    pub bus: Bus,
    pub metrics: Metrics,
    pub health: Health,
    /// Cancelled when the service is to drain and return.
    pub shutdown: CancellationToken,
}

impl Context {
    pub fn new(bus: Bus) -> Self {
        let health = Health::default();
        health.require_bus(bus.clone());
        let metrics = Metrics::default();
        metrics.export_process();
        bus.export(&metrics);
        Self { bus, metrics, health, shutdown: CancellationToken::new() }
    }
}

/// The runtime's clock. A service that goes by this can also be run in virtual time.
pub fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

pub fn unix_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

/// The one TLS provider, for a service's HTTP clients.
#[allow(deprecated, reason = "it has no post-quantum key exchange, but builds for every platform")]
pub fn tls_provider() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
