//! Logs on JetStream. Each log has a stream of its own, so that its positions have no gaps.

use std::{fmt, time::Duration};

use async_nats::{
    Client,
    connection::State,
    jetstream::{
        Context, ErrorCode,
        consumer::{
            DeliverPolicy,
            push::{Ordered, OrderedConfig},
        },
        context::{CreateStreamError, CreateStreamErrorKind, GetStreamError, GetStreamErrorKind},
        stream::{Config, Stream},
    },
};
use bytes::Bytes;
use fogline_protocol::Name;
use futures_util::{StreamExt, TryStreamExt};
use tokio::time::{sleep, timeout};

use super::{DEADLINE, LogError};

/// A follower that receives nothing for this long checks for missed records. The client's own check takes 10 s or more.
const QUIET: Duration = Duration::from_millis(500);

fn stream_name(log: &Name) -> String {
    format!("fogline_world_{log}")
}

fn failed(error: impl fmt::Display) -> LogError {
    LogError::Failed(error.to_string())
}

fn from_get_error(error: GetStreamError) -> LogError {
    match error.kind() {
        GetStreamErrorKind::JetStream(error) if error.error_code() == ErrorCode::STREAM_NOT_FOUND => {
            LogError::Gone
        }
        _ => failed(error),
    }
}

fn from_create_error(error: CreateStreamError) -> LogError {
    let off = [ErrorCode::JETSTREAM_NOT_ENABLED, ErrorCode::JETSTREAM_NOT_ENABLED_FOR_ACCOUNT];
    match error.kind() {
        CreateStreamErrorKind::JetStreamUnavailable => LogError::NoStore,
        CreateStreamErrorKind::JetStream(error) if off.contains(&error.error_code()) => LogError::NoStore,
        _ => failed(error),
    }
}

#[derive(Debug, Clone)]
pub(super) struct Streams {
    client: Client,
    context: Context,
}

impl Streams {
    pub(super) fn new(client: Client) -> Self {
        Self { context: async_nats::jetstream::new(client.clone()), client }
    }

    /// Runs a request with a deadline. It fails at once while NATS is disconnected, since the client would otherwise
    /// queue the request and carry it out when it is stale.
    async fn with_deadline<T>(&self, work: impl Future<Output = Result<T, LogError>>) -> Result<T, LogError> {
        if self.client.connection_state() != State::Connected {
            return Err(failed("NATS is not connected"));
        }
        timeout(DEADLINE, work).await.map_err(|_| failed(format!("no answer came within {DEADLINE:?}")))?
    }

    async fn stream(&self, log: &Name) -> Result<Stream, LogError> {
        self.with_deadline(async { self.context.get_stream(stream_name(log)).await.map_err(from_get_error) })
            .await
    }

    pub(super) async fn create(&self, log: &Name, subject: String, copies: usize) -> Result<(), LogError> {
        let config = Config {
            name: stream_name(log),
            subjects: vec![subject],
            num_replicas: copies,
            ..Config::default()
        };
        self.with_deadline(async {
            self.context.create_stream(config).await.map(drop).map_err(from_create_error)
        })
        .await
    }

    pub(super) async fn delete(&self, log: &Name) -> Result<(), LogError> {
        self.with_deadline(async {
            self.context.delete_stream(stream_name(log)).await.map(drop).map_err(from_get_error)
        })
        .await
    }

    pub(super) async fn subjects(&self) -> Result<Vec<String>, LogError> {
        let each = self.context.streams().map_ok(|info| info.config.subjects).try_concat();
        self.with_deadline(async { each.await.map_err(failed) }).await
    }

    pub(super) async fn append(&self, subject: String, record: Bytes) -> Result<u64, LogError> {
        let stored = async {
            Ok(self.context.publish(subject, record).await.map_err(failed)?.await.map_err(failed)?.sequence)
        };
        self.with_deadline(stored).await
    }

    pub(super) async fn trim(&self, log: &Name, position: u64) -> Result<(), LogError> {
        let stream = self.stream(log).await?;
        // JetStream treats a purge up to position 0 or 1 as a purge of everything.
        if position <= stream.cached_info().state.first_sequence.max(1) {
            return Ok(());
        }
        self.with_deadline(async { stream.purge().sequence(position).await.map(drop).map_err(failed) }).await
    }

    pub(super) async fn follow(&self, log: &Name, subject: &str) -> Result<(u64, Tail), LogError> {
        let stream = self.stream(log).await?;
        if stream.cached_info().config.subjects != [subject] {
            return Err(LogError::Gone);
        }
        Ok((
            stream.cached_info().state.last_sequence,
            Tail { streams: self.clone(), log: log.clone(), messages: None, missed: None },
        ))
    }
}

/// Reads one stream through an ordered consumer, which it replaces if that stops delivering.
pub(super) struct Tail {
    streams: Streams,
    log: Name,
    messages: Option<Ordered>,
    /// The follower's position at the last check, if the stream had later records then.
    missed: Option<u64>,
}

impl fmt::Debug for Tail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.log.fmt(f)
    }
}

impl Tail {
    pub(super) async fn after(&mut self, position: u64) -> Option<(u64, Bytes)> {
        loop {
            if let Some(messages) = &mut self.messages {
                match timeout(QUIET, messages.next()).await {
                    Ok(Some(Ok(message))) => match message.info().map(|info| info.stream_sequence) {
                        Ok(at) if at > position => return Some((at, message.payload.clone())),
                        _ => continue,
                    },
                    Ok(_) => self.messages = None,
                    Err(_) => {}
                }
            }
            match self.ensure_consumer(position).await {
                Ok(()) => {}
                Err(LogError::Gone) => return None,
                Err(error) => {
                    tracing::debug!(log = %self.log, %error, "cannot follow a log, and will keep trying");
                    self.messages = None;
                    sleep(QUIET / 2).await;
                }
            }
        }
    }

    /// Starts a consumer, unless the current one seems to work. A record may just be on its way, so a consumer counts
    /// as stuck only if two checks in a row find it behind at the same position.
    async fn ensure_consumer(&mut self, position: u64) -> Result<(), LogError> {
        let stream = self.streams.stream(&self.log).await?;
        let state = &stream.cached_info().state;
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
        let start =
            async { stream.create_consumer(config).await.map_err(failed)?.messages().await.map_err(failed) };
        self.messages = Some(self.streams.with_deadline(start).await?);
        self.missed = None;
        Ok(())
    }
}
