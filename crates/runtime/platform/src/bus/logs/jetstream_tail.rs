//! Reads one JetStream stream to its end, and notices if the stream is no longer the one that it has been reading.

use std::{cmp::Ordering, fmt, sync::atomic, time::Duration};

use async_nats::{
    datetime::DateTime,
    jetstream::{
        consumer::{
            DeliverPolicy,
            push::{Ordered, OrderedConfig},
        },
        stream::Stream,
    },
};
use bytes::Bytes;
use fogline_protocol::Name;
use futures_util::StreamExt;
use tokio::time::{sleep, timeout};

use super::{
    LogError,
    jetstream::{Streams, failed},
};

/// A follower that receives nothing for this long checks for missed records. The client's own check takes 10 s or more.
const QUIET: Duration = Duration::from_millis(500);
/// The log of an idle world is checked ever less often, down to once in this many of those periods.
const MAX_PERIODS_PER_CHECK: u32 = 8;

/// Reads through an ordered consumer, which it replaces if that stops delivering.
pub(super) struct Tail {
    streams: Streams,
    log: Name,
    messages: Option<Ordered>,
    /// The name of the consumer whose records are known to follow on from those that have been read.
    consumer: String,
    /// When the last record that has been read was stored. Another record at its position has another time.
    last_stored: Option<DateTime>,
    /// The follower's position at the last check, if the stream had later records then.
    missed: Option<u64>,
    /// The quiet periods since the last record, and the one after which the next check is due.
    quiet_periods: u32,
    check_at: u32,
    /// How often the client had connected by the last check.
    connects: u64,
}

impl fmt::Debug for Tail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.log.fmt(f)
    }
}

impl Tail {
    pub(super) fn new(streams: Streams, log: Name) -> Self {
        Self {
            streams,
            log,
            messages: None,
            consumer: String::new(),
            last_stored: None,
            missed: None,
            quiet_periods: 0,
            check_at: 0,
            connects: 0,
        }
    }

    pub(super) async fn after(&mut self, position: u64) -> Result<(u64, Bytes), LogError> {
        loop {
            if let Some(messages) = &mut self.messages {
                match timeout(QUIET, messages.next()).await {
                    Ok(Some(Ok(message))) => match message.info() {
                        // The client makes a new consumer when NATS comes back, perhaps with an older store.
                        Ok(info) if info.consumer != self.consumer => self.messages = None,
                        Ok(info) if info.stream_sequence > position => {
                            self.last_stored = Some(info.published);
                            self.quiet_periods = 0;
                            self.check_at = 0;
                            return Ok((info.stream_sequence, message.payload.clone()));
                        }
                        _ => continue,
                    },
                    Ok(_) => self.messages = None,
                    Err(_) if !self.count_quiet_period() => continue,
                    Err(_) => {}
                }
            }
            match self.ensure_consumer(position).await {
                Ok(()) => {}
                Err(error @ (LogError::Gone | LogError::Rewound)) => return Err(error),
                Err(error) => {
                    tracing::debug!(log = %self.log, %error, "cannot follow a log, and will keep trying");
                    self.messages = None;
                    sleep(QUIET / 2).await;
                }
            }
        }
    }

    /// Returns whether a check is due. One always is after a break in the connection, or a sign of a missed record.
    fn count_quiet_period(&mut self) -> bool {
        let connects = self.streams.client.statistics().connects.load(atomic::Ordering::Relaxed);
        if std::mem::replace(&mut self.connects, connects) != connects || self.missed.is_some() {
            self.quiet_periods = 0;
            self.check_at = 0;
        }
        self.quiet_periods += 1;
        let is_due = self.quiet_periods >= self.check_at;
        if is_due {
            self.check_at = self.quiet_periods + (self.quiet_periods / 2).min(MAX_PERIODS_PER_CHECK);
        }
        is_due
    }

    /// Starts a consumer, unless the current one seems to work. A record may just be on its way, so a consumer counts
    /// as stuck only if two checks in a row find it behind at the same position.
    async fn ensure_consumer(&mut self, position: u64) -> Result<(), LogError> {
        let stream = self.streams.stream(&self.log).await?;
        let state = &stream.cached_info().state;
        if state.last_sequence <= position {
            self.check_history(&stream, position).await?;
        }
        let was_missed =
            std::mem::replace(&mut self.missed, Some(position).filter(|at| state.last_sequence > *at));
        if self.messages.is_some() && state.consumer_count > 0 && was_missed != Some(position) {
            return Ok(());
        }
        let config = OrderedConfig {
            deliver_subject: self.streams.client.new_inbox(),
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: position + 1 },
            ..OrderedConfig::default()
        };
        let consumer = self
            .streams
            .with_deadline(async { stream.create_consumer(config).await.map_err(failed) })
            .await?;
        self.check_history(&stream, position).await?;
        self.consumer = consumer.cached_info().name.clone();
        self.messages =
            Some(self.streams.with_deadline(async { consumer.messages().await.map_err(failed) }).await?);
        self.missed = None;
        Ok(())
    }

    /// Fails unless the stream still has the last record that has been read, or has trimmed it.
    async fn check_history(&mut self, stream: &Stream, position: u64) -> Result<(), LogError> {
        let state = &stream.cached_info().state;
        let Some(last_stored) = self.last_stored.filter(|_| position >= state.first_sequence) else {
            return Ok(());
        };
        let stored = match state.last_sequence.cmp(&position) {
            Ordering::Less => return Err(LogError::Rewound),
            Ordering::Equal => state.last_timestamp,
            Ordering::Greater => {
                let record = async { stream.get_raw_message(position).await.map_err(failed) };
                self.streams.with_deadline(record).await?.time
            }
        };
        if stored == last_stored { Ok(()) } else { Err(LogError::Rewound) }
    }
}
