//! How a session gets its token.

use std::{fmt, sync::Arc};

use http::Uri;
use serde::{Deserialize, Serialize};

use crate::Error;

/// The limit on a token's length, which keeps it well inside a control message.
const MAX_TOKEN_BYTES: usize = 8_192;

/// What a game connects with. It deserialises from the answer to `POST /v1/sessions`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Credentials {
    /// The session's id, for renewing its token.
    #[serde(default)]
    pub session: String,
    /// Proves the session to a gateway.
    pub token: String,
    /// The gateway's WebTransport address.
    pub url: String,
    /// SHA-256, in hex, of the certificates of a gateway that signs its own.
    #[serde(default)]
    pub certificate_hashes: Vec<String>,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("session", &self.session)
            .field("url", &self.url)
            .finish_non_exhaustive()
    }
}

impl Credentials {
    /// Makes credentials for a gateway whose certificate is covered by the session's [`Trust`](crate::Trust).
    pub fn new(url: impl Into<String>, token: impl Into<String>) -> Self {
        Self { session: String::new(), token: token.into(), url: url.into(), certificate_hashes: Vec::new() }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        check_url(&self.url, &["https"])?;
        if !(1..=MAX_TOKEN_BYTES).contains(&self.token.len()) {
            return Err(Error::Config(format!("a token must be from 1 to {MAX_TOKEN_BYTES} bytes")));
        }
        self.certificate_hashes.iter().try_for_each(|hash| parse_hash(hash).map(drop))
    }
}

pub(crate) type Hash = [u8; 32];

/// Parses a SHA-256 hash in hex. It accepts OpenSSL's form too, with its colons and capitals.
pub(crate) fn parse_hash(text: &str) -> Result<Hash, Error> {
    let hash = hex::decode(text.trim().replace(':', "")).ok().and_then(|bytes| bytes.try_into().ok());
    hash.ok_or_else(|| Error::Config(format!("{text:?} is not a SHA-256 hash in hex")))
}

fn check_url(url: &str, schemes: &[&str]) -> Result<(), Error> {
    let is_valid = |uri: Uri| {
        uri.scheme_str().is_some_and(|scheme| schemes.contains(&scheme))
            && uri.host().is_some_and(|host| !host.is_empty())
    };
    if !url.parse().is_ok_and(is_valid) {
        return Err(Error::Config(format!(
            "{url:?} is not a URL that starts with {}://",
            schemes.join(":// or ")
        )));
    }
    Ok(())
}

type FetchError = Box<dyn std::error::Error + Send + Sync>;
pub(crate) type Fetch = Arc<dyn Fn(Option<&Credentials>) -> Result<Credentials, FetchError> + Send + Sync>;

#[derive(Clone)]
#[cfg_attr(target_family = "wasm", expect(dead_code, reason = "a page fetches its own credentials"))]
pub(crate) enum TokenSource {
    Offline,
    Token(Credentials),
    Fetch(Fetch),
    ApiKey { url: String, key: String },
}

/// How a session gets its token.
#[derive(Clone)]
pub struct Access(pub(crate) TokenSource);

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Access")
    }
}

impl Access {
    /// Uses credentials that the game's backend has made. On [`Event::TokenNeeded`](crate::Event::TokenNeeded), get new
    /// ones and pass them to [`Session::renew`](crate::Session::renew).
    pub fn token(credentials: Credentials) -> Self {
        Self(TokenSource::Token(credentials))
    }

    /// Calls `fetch` to ask the game's backend whenever credentials are needed, on a thread where it may block. It is
    /// given the last credentials, if any: renew their session, so that offloaded groups stay where they are.
    pub fn fetch(
        fetch: impl Fn(Option<&Credentials>) -> Result<Credentials, Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self(TokenSource::Fetch(Arc::new(fetch)))
    }

    /// Makes and renews its own session at the gateway's HTTP address. This is for dedicated servers and for
    /// development: never ship an API key to players.
    pub fn api_key(url: impl Into<String>, key: impl Into<String>) -> Self {
        Self(TokenSource::ApiKey { url: url.into(), key: key.into() })
    }

    /// Connects to no gateway until [`Session::renew`](crate::Session::renew) gives the session credentials.
    pub fn offline() -> Self {
        Self(TokenSource::Offline)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        match &self.0 {
            TokenSource::Offline | TokenSource::Fetch(_) => Ok(()),
            TokenSource::Token(credentials) => credentials.check(),
            TokenSource::ApiKey { key, .. }
                if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) =>
            {
                Err(Error::Config("an API key must be printable ASCII, with no spaces".into()))
            }
            TokenSource::ApiKey { url, .. } => check_url(url, &["http", "https"]),
        }
    }
}
