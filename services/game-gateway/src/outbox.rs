//! Batches reports, so that NATS, ingest and Redis each wake once for many.

use std::time::Duration;

use fogline_platform::{Bus, coalescing};
use fogline_protocol::{
    bus::{Telemetry, TelemetryBatch},
    subjects,
};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Notify;

/// How long a batch waits for more reports. The delay is harmless, since nothing that a game needs waits for a report.
const LINGER: Duration = Duration::from_millis(20);
/// A batch is sent at once when it reaches this size.
const FULL_BYTES: usize = 32 << 10;

#[derive(Debug, Default)]
pub(crate) struct Outbox {
    /// The unsent batch, and its encoded size in bytes.
    batch: Mutex<(TelemetryBatch, usize)>,
    begun: Notify,
}

impl Outbox {
    pub(crate) fn add(&self, bus: &Bus, telemetry: Telemetry) {
        coalescing::count_packet();
        let (batch, bytes) = &mut *self.batch.lock();
        *bytes += telemetry.encoded_len();
        batch.all.push(telemetry);
        if *bytes >= FULL_BYTES {
            send(bus, batch, bytes);
        } else if batch.all.len() == 1 {
            self.begun.notify_one();
        }
    }

    pub(crate) fn flush(&self, bus: &Bus) {
        let (batch, bytes) = &mut *self.batch.lock();
        send(bus, batch, bytes);
    }

    /// Sends each batch `LINGER` after its first report. It never returns.
    pub(crate) async fn run(&self, bus: &Bus) {
        loop {
            self.begun.notified().await;
            tokio::time::sleep(LINGER).await;
            self.flush(bus);
        }
    }
}

/// Publishes and empties a batch. Callers hold the lock, so that batches keep their order.
fn send(bus: &Bus, batch: &mut TelemetryBatch, bytes: &mut usize) {
    if !batch.all.is_empty() {
        bus.publish(subjects::TELEMETRY, batch);
        batch.all.clear();
        *bytes = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn every_report_arrives_in_order_in_batches_of_a_bounded_size() {
        let bus = Bus::memory();
        let outbox = Outbox::default();
        let mut received = Vec::new();
        let mut batches = bus.subscribe(subjects::TELEMETRY, 16).await.unwrap();
        for unix_ms in 0..100 {
            outbox.add(&bus, Telemetry { unix_ms, transport: "x".repeat(1_000), ..Telemetry::default() });
        }
        let mut sending = std::pin::pin!(outbox.run(&bus));
        while received.len() < 100 {
            let (batch, _) = tokio::select! {
                () = &mut sending => unreachable!(),
                batch = batches.next::<TelemetryBatch>() => batch,
            };
            assert_eq!(batch.all.len(), if received.len() < 99 { 33 } else { 1 });
            received.extend(batch.all.iter().map(|telemetry| telemetry.unix_ms));
        }
        assert_eq!(received, Vec::from_iter(0..100));
    }
}
