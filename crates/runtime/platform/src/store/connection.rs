//! The connection to Redis or Valkey: one primary, or a cluster.

use std::path::Path;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use redis::{
    Client, ClientTlsConfig, FromRedisValue, Pipeline, RedisResult, ServerErrorKind, TlsCertificates,
    aio::{ConnectionManager, ConnectionManagerConfig},
    cluster::{ClusterClient, ClusterConfig},
    cluster_async::ClusterConnection,
};

use super::{Entries, StoreError};
use crate::Tls;

/// A cluster's client follows this many redirections, or waits this many times for a new primary.
const CLUSTER_RETRIES: u32 = 3;

#[derive(Clone)]
enum Connection {
    Primary(ConnectionManager),
    Cluster(ClusterConnection),
}

impl Connection {
    fn to_primary(client: &Client) -> RedisResult<Self> {
        let config = ConnectionManagerConfig::new().set_number_of_retries(0);
        ConnectionManager::new_lazy_with_config(client.clone(), config).map(Self::Primary)
    }

    async fn query<T: FromRedisValue>(&self, commands: &Pipeline) -> RedisResult<T> {
        match self.clone() {
            Self::Primary(mut connection) => commands.query_async(&mut connection).await,
            Self::Cluster(mut connection) => commands.query_async(&mut connection).await,
        }
    }
}

/// The server is taken for a lone primary until it says that a key is at another node.
pub(super) struct Redis {
    client: Client,
    cluster_client: ClusterClient,
    connection: Mutex<Connection>,
}

impl Redis {
    pub(super) fn open(url: &str, tls: &Tls) -> Result<Self, StoreError> {
        let mut client = Client::open(url).map_err(|_| StoreError::BadUrl)?;
        let mut cluster_client = ClusterClient::builder([url]).retries(CLUSTER_RETRIES);
        if tls.ca.is_some() || tls.identity.is_some() {
            let read = |path: &Path| crate::read_text(path).map(String::into_bytes).map_err(StoreError::File);
            let client_tls = match &tls.identity {
                Some((cert, key)) => {
                    Some(ClientTlsConfig { client_cert: read(cert)?, client_key: read(key)? })
                }
                None => None,
            };
            let certificates =
                TlsCertificates { client_tls, root_cert: tls.ca.as_deref().map(read).transpose()? };
            client = Client::build_with_tls(url, certificates.clone())?;
            cluster_client = cluster_client.certs(certificates);
        }
        Ok(Self {
            connection: Connection::to_primary(&client)?.into(),
            client,
            cluster_client: cluster_client.build()?,
        })
    }

    /// Runs the commands that `queue` gives for each entry. A cluster takes a pipeline for one key only.
    pub(super) async fn write(
        &self,
        entries: &Entries,
        queue: impl Fn(&mut Pipeline, &str, &[u8]),
    ) -> Result<(), StoreError> {
        let queue = &queue;
        self.retrying(|connection| async move {
            let batch = if matches!(connection, Connection::Cluster(_)) { 1 } else { entries.len().max(1) };
            let pipelines = entries.chunks(batch).map(|entries| {
                let mut commands = redis::pipe();
                for (key, value) in entries {
                    queue(&mut commands, key, value);
                }
                commands
            });
            let pipelines: Vec<_> = pipelines.collect();
            try_join_all(pipelines.iter().map(|commands| connection.query::<()>(commands))).await.map(drop)
        })
        .await
    }

    /// Runs commands that concern at most one key.
    pub(super) async fn run<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T, StoreError> {
        self.retrying(|connection| async move { connection.query(commands).await }).await
    }

    /// Makes an attempt, and one more if its connection is of no more use. Every command here is idempotent.
    ///
    /// The first command after a connection has closed always fails. A primary that has been demoted keeps its
    /// connections and refuses their writes, while its address may already lead to the new primary.
    async fn retrying<T, F: Future<Output = RedisResult<T>>>(
        &self,
        attempt: impl Fn(Connection) -> F,
    ) -> Result<T, StoreError> {
        let connection = self.connection.lock().clone();
        let error = match attempt(connection).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let server_errors = error.clone().into_server_errors().unwrap_or_default();
        let has = |kind| server_errors.iter().any(|(_, error)| error.kind() == Some(kind));
        let connection = {
            let mut connection = self.connection.lock();
            let is_primary = matches!(*connection, Connection::Primary(_));
            if has(ServerErrorKind::Moved) || has(ServerErrorKind::Ask) {
                if is_primary {
                    let cluster =
                        self.cluster_client.get_pending_async_connection_with_config(ClusterConfig::new());
                    *connection = Connection::Cluster(cluster);
                }
            } else if is_primary && has(ServerErrorKind::ReadOnly) {
                *connection = Connection::to_primary(&self.client)?;
            } else if !error.is_io_error() || error.is_timeout() {
                return Err(error.into());
            }
            connection.clone()
        };
        Ok(attempt(connection).await?)
    }
}
