//! The flags that say how to reach NATS and Redis.

use std::path::PathBuf;

use crate::{Bus, FileError, InSetting, NatsSecurity, SettingError, Store, read_pem, read_text};

/// Files that a TLS connection to a server needs.
#[derive(Debug, Clone, Default)]
pub struct Tls {
    /// The authorities to trust. If it is `None`, the system's roots are used.
    pub ca: Option<PathBuf>,
    /// A client's certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    fn new(ca: &Option<PathBuf>, cert: &Option<PathBuf>, key: &Option<PathBuf>) -> Result<Self, FileError> {
        for path in [ca, cert, key].into_iter().flatten() {
            read_pem(path)?;
        }
        Ok(Self { ca: ca.clone(), identity: cert.clone().zip(key.clone()) })
    }
}

#[derive(Debug, clap::Args)]
pub struct NatsSettings {
    /// The NATS server, which need not be up yet, or those of a cluster with commas. The first URL may hold a user and password, or a token
    #[arg(
        long = "nats",
        env = "FOGLINE_NATS",
        hide_env_values = true,
        default_value = "nats://127.0.0.1:4222",
        value_name = "URL"
    )]
    nats_url: String,
    /// A NATS credentials file, with a user's JWT and seed
    #[arg(long, env = "FOGLINE_NATS_CREDS", value_name = "FILE")]
    nats_creds: Option<PathBuf>,
    /// Use TLS for NATS, and trust these authorities [default: with a tls:// URL, the system's]
    #[arg(long, env = "FOGLINE_NATS_CA", value_name = "FILE")]
    nats_ca: Option<PathBuf>,
    /// A client certificate for NATS
    #[arg(long, env = "FOGLINE_NATS_CERT", value_name = "FILE", requires = "nats_key")]
    nats_cert: Option<PathBuf>,
    /// The private key of --nats-cert
    #[arg(long, env = "FOGLINE_NATS_KEY", value_name = "FILE", requires = "nats_cert")]
    nats_key: Option<PathBuf>,
    /// Start with TLS, for a NATS that has `handshake_first`
    #[arg(long, env = "FOGLINE_NATS_TLS_FIRST")]
    nats_tls_first: bool,
}

impl NatsSettings {
    pub async fn connect(&self) -> Result<Bus, SettingError> {
        let tls = Tls::new(&self.nats_ca, &self.nats_cert, &self.nats_key).in_setting("--nats")?;
        let creds = self.nats_creds.as_deref().map(read_text).transpose().in_setting("--nats-creds")?;
        let security = NatsSecurity { tls, is_tls_first: self.nats_tls_first, creds };
        Bus::secure_nats(&self.nats_url, security).await.in_setting("--nats")
    }
}

#[derive(Debug, clap::Args)]
pub struct RedisSettings {
    /// The Redis or Valkey server, or any node of a cluster, which need not be up yet. The URL may hold a user and password; rediss:// uses TLS
    #[arg(
        long = "redis",
        env = "FOGLINE_REDIS",
        hide_env_values = true,
        default_value = "redis://127.0.0.1:6379",
        value_name = "URL"
    )]
    redis_url: String,
    /// The authorities to trust for a rediss:// URL [default: the system's]
    #[arg(long, env = "FOGLINE_REDIS_CA", value_name = "FILE")]
    redis_ca: Option<PathBuf>,
    /// A client certificate for Redis
    #[arg(long, env = "FOGLINE_REDIS_CERT", value_name = "FILE", requires = "redis_key")]
    redis_cert: Option<PathBuf>,
    /// The private key of --redis-cert
    #[arg(long, env = "FOGLINE_REDIS_KEY", value_name = "FILE", requires = "redis_cert")]
    redis_key: Option<PathBuf>,
}

impl RedisSettings {
    pub fn connect(&self) -> Result<Store, SettingError> {
        let tls = Tls::new(&self.redis_ca, &self.redis_cert, &self.redis_key).in_setting("--redis")?;
        Store::secure_redis(&self.redis_url, &tls).in_setting("--redis")
    }
}
