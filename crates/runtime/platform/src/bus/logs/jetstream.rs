//! Logs on JetStream. Each log has a stream of its own, so that its positions have no gaps.

use std::{error::Error, fmt};

use async_nats::{
    Client,
    connection::State,
    jetstream::{
        Context, ErrorCode,
        context::{
            CreateStreamError, CreateStreamErrorKind, GetStreamError, GetStreamErrorKind, PublishError,
        },
        stream::{Config, Info, Stream},
    },
};
use bytes::Bytes;
use fogline_protocol::{Name, subjects};
use futures_util::TryStreamExt;
use tokio::time::timeout;

use super::{DEADLINE, LogError, jetstream_tail::Tail};

/// The errors that mean that there is no room.
const FULL: [ErrorCode; 4] = [
    ErrorCode::ACCOUNT_RESOURCES_EXCEEDED,
    ErrorCode::INSUFFICIENT_RESOURCES,
    ErrorCode::STORAGE_RESOURCES_EXCEEDED,
    ErrorCode::STREAM_STORE_FAILED,
];
/// The store's size is looked for between 2 to these powers, in this many steps, which finds it within 2%.
const CAPACITY_POWERS: (f64, f64) = (20.0, 44.0);
const CAPACITY_STEPS: usize = 10;

fn stream_name(log: &Name) -> String {
    format!("fogline_world_{log}")
}

pub(super) fn failed(error: impl fmt::Display) -> LogError {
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
        CreateStreamErrorKind::JetStream(error) if FULL.contains(&error.error_code()) => LogError::Full,
        _ => failed(error),
    }
}

/// The server's own text for a full store has the paths of its files, which are not for a game to see.
fn from_publish_error(error: PublishError) -> LogError {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<async_nats::jetstream::Error>());
    if cause.is_some_and(|cause| FULL.contains(&cause.error_code())) { LogError::Full } else { failed(error) }
}

#[derive(Debug, Clone)]
pub(super) struct Streams {
    pub(super) client: Client,
    context: Context,
}

impl Streams {
    pub(super) fn new(client: Client) -> Self {
        Self { context: async_nats::jetstream::new(client.clone()), client }
    }

    /// Runs a request with a deadline. It fails at once while NATS is disconnected, since the client would otherwise
    /// queue the request and carry it out when it is stale.
    pub(super) async fn with_deadline<T>(
        &self,
        work: impl Future<Output = Result<T, LogError>>,
    ) -> Result<T, LogError> {
        if self.client.connection_state() != State::Connected {
            return Err(failed("NATS is not connected"));
        }
        timeout(DEADLINE, work).await.map_err(|_| failed(format!("no answer came within {DEADLINE:?}")))?
    }

    pub(super) async fn stream(&self, log: &Name) -> Result<Stream, LogError> {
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
            // When an account's last stream is deleted, as a probe of the capacity is, the server removes its folder. A
            // stream that is being made in that moment fails.
            let mut made = self.context.create_stream(config.clone()).await;
            if let Err(CreateStreamErrorKind::JetStream(error)) =
                made.as_ref().map_err(CreateStreamError::kind)
                && error.error_code() == ErrorCode::STREAM_CREATE
            {
                made = self.context.create_stream(config).await;
            }
            made.map(drop).map_err(from_create_error)
        })
        .await
    }

    pub(super) async fn delete(&self, log: &Name) -> Result<(), LogError> {
        self.with_deadline(async {
            self.context.delete_stream(stream_name(log)).await.map(drop).map_err(from_get_error)
        })
        .await
    }

    pub(super) async fn subjects(&self) -> Result<Vec<(String, usize)>, LogError> {
        let sized = |info: Info| (info.config.subjects.concat(), info.state.bytes as usize);
        let each = self.context.streams().map_ok(sized).try_collect();
        self.with_deadline(async { each.await.map_err(failed) }).await
    }

    /// An account cannot read the server's limit, but a stream that reserves more than that is refused. So this makes and
    /// deletes empty streams of several sizes. They all have one name, so that two replicas' never add up.
    pub(super) async fn capacity(&self, site: &Name, copies: usize) -> Result<usize, LogError> {
        let name = format!("fogline_probe_{site}");
        let (mut fits, mut too_large) = CAPACITY_POWERS;
        for _ in 0..CAPACITY_STEPS {
            let power = fits.midpoint(too_large);
            let config = Config {
                name: name.clone(),
                subjects: vec![subjects::store_probe(site)],
                max_bytes: power.exp2() as i64,
                num_replicas: copies,
                ..Config::default()
            };
            let attempt = async {
                let made = self.context.create_stream(config).await;
                _ = self.context.delete_stream(&name).await;
                match made.as_ref().map_err(CreateStreamError::kind) {
                    // A cluster says this when no server has the room.
                    Err(CreateStreamErrorKind::JetStream(error))
                        if error.error_code() == ErrorCode::CLUSTER_NO_PEERS =>
                    {
                        Err(LogError::Full)
                    }
                    _ => made.map(drop).map_err(from_create_error),
                }
            };
            match self.with_deadline(attempt).await {
                Ok(()) => fits = power,
                Err(LogError::Full) => too_large = power,
                Err(error) => return Err(error),
            }
        }
        if fits == CAPACITY_POWERS.0 { Err(LogError::Full) } else { Ok(fits.exp2() as usize) }
    }

    pub(super) async fn append(&self, subject: String, record: Bytes) -> Result<u64, LogError> {
        let stored = async {
            let answer = self.context.publish(subject, record).await.map_err(failed)?;
            Ok(answer.await.map_err(from_publish_error)?.sequence)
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
        Ok((stream.cached_info().state.last_sequence, Tail::new(self.clone(), log.clone())))
    }
}
