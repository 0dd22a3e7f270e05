//! Session tokens and grants: JSON Web Tokens, signed with Ed25519.
//!
//! Checking one takes only the public key, so a site needs no store.

use std::{fmt, sync::Arc, time::Duration};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use fogline_protocol::{Name, bus::Caller};
use jsonwebtoken::{Algorithm, DecodingKey, Validation, errors::ErrorKind};
use rcgen::{KeyPair, PKCS_ED25519};
use ring::signature::Ed25519KeyPair;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Origins, unix_ms};

/// A grant lasts long enough to connect to a site, and to absorb the skew between that site's clock and the hub's.
pub const GRANT_TTL: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("it is not an Ed25519 private key in PKCS #8 PEM; make one with `fogline keygen`")]
    Private,
    #[error(
        "it is not one or more Ed25519 public keys in PEM; get one with `fogline keygen --public-of KEY`"
    )]
    Public,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    #[error("has expired")]
    Expired,
    #[error("was not signed by this installation")]
    Forged,
    #[error("is malformed")]
    Malformed,
    #[error("is for a game that does not allow the origin {0:?}")]
    Origin(String),
}

/// The game and the session that a token proves.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SessionClaims {
    pub game: Name,
    pub session: Name,
}

impl SessionClaims {
    pub fn caller(&self) -> Caller {
        Caller { game: self.game.to_string(), session: self.session.to_string() }
    }
}

/// Permission for one session to run one group at one site.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    #[serde(rename = "sub")]
    pub session: String,
    pub site: String,
    pub group: String,
    pub kind: String,
    /// The peer that the site's gateway is to open the lease at, in place of a worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer: Option<String>,
    /// The group is at another site, where it counts against its game's quota already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_move: bool,
    /// Joins the lease to the decision's trace, at any site and with any SDK.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub traceparent: String,
}

#[derive(Serialize, Deserialize)]
struct Session {
    sub: String,
    game: String,
    /// An edge has no list of games' settings, so the token says which pages may use it.
    #[serde(default, skip_serializing_if = "Origins::is_empty")]
    origins: Origins,
}

#[derive(Serialize, Deserialize)]
struct Claims<T> {
    aud: String,
    exp: u64,
    #[serde(flatten)]
    body: T,
}

const HEADER: &str = r#"{"typ":"JWT","alg":"EdDSA"}"#;
/// The bytes that come before the key itself in an Ed25519 SubjectPublicKeyInfo.
const PUBLIC_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
const SESSION: &str = "fogline-session";
const GRANT: &str = "fogline-grant";

/// Signs session tokens and grants with a private key.
#[derive(Clone)]
pub struct Signer {
    key: Arc<Ed25519KeyPair>,
    public_pem: Arc<str>,
    verifier: Verifier,
}

/// Checks tokens and grants. It accepts any of its public keys, so that a key can be rotated with no gap.
#[derive(Clone)]
pub struct Verifier(Vec<DecodingKey>);

/// A gateway's keys. A gateway at an edge has no signer, and so creates no sessions.
#[derive(Debug, Clone)]
pub struct Keys {
    pub signer: Option<Signer>,
    pub verifier: Verifier,
}

impl From<Signer> for Keys {
    fn from(signer: Signer) -> Self {
        Self { verifier: signer.verifier.clone(), signer: Some(signer) }
    }
}

impl fmt::Debug for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Signer")
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Verifier")
    }
}

impl Signer {
    /// A new private key, as PEM.
    pub fn generate_pem() -> String {
        KeyPair::generate_for(&PKCS_ED25519)
            .expect("the operating system provides random bytes")
            .serialize_pem()
    }

    pub fn generate() -> Self {
        Self::from_pem(&Self::generate_pem()).expect("a new key is well formed")
    }

    pub fn from_pem(pem: &str) -> Result<Self, KeyError> {
        let pair =
            KeyPair::from_pkcs8_pem_and_sign_algo(pem, &PKCS_ED25519).map_err(|_| KeyError::Private)?;
        let verifier = Verifier(vec![DecodingKey::from_ed_der(pair.public_key_raw())]);
        let key = Ed25519KeyPair::from_pkcs8_maybe_unchecked(pair.serialized_der())
            .map_err(|_| KeyError::Private)?;
        Ok(Self { key: key.into(), public_pem: pair.public_key_pem().into(), verifier })
    }

    pub fn public_pem(&self) -> &str {
        &self.public_pem
    }

    pub fn verifier(&self) -> &Verifier {
        &self.verifier
    }

    pub fn session(&self, claims: &SessionClaims, ttl: Duration) -> String {
        self.session_for(claims, Origins::default(), ttl)
    }

    /// A session token that only the pages of `origins` can use, besides programs that are not pages.
    pub fn session_for(&self, claims: &SessionClaims, origins: Origins, ttl: Duration) -> String {
        self.sign(
            SESSION,
            Session { sub: claims.session.to_string(), game: claims.game.to_string(), origins },
            ttl,
        )
    }

    pub fn grant(&self, grant: &Grant) -> String {
        self.sign(GRANT, grant, GRANT_TTL)
    }

    fn sign(&self, audience: &str, body: impl Serialize, ttl: Duration) -> String {
        let exp = (Duration::from_millis(unix_ms()) + ttl).as_secs_f64().ceil() as u64;
        let claims =
            serde_json::to_vec(&Claims { aud: audience.into(), exp, body }).expect("claims are plain data");
        // The library's own `encode` derives the public key again for each token, which doubles the cost.
        let signed =
            format!("{}.{}", BASE64_URL_SAFE_NO_PAD.encode(HEADER), BASE64_URL_SAFE_NO_PAD.encode(claims));
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(self.key.sign(signed.as_bytes())))
    }
}

impl Verifier {
    pub fn from_pem(text: &str) -> Result<Self, KeyError> {
        let key =
            |block: &pem::Pem| block.contents().strip_prefix(PUBLIC_PREFIX).map(DecodingKey::from_ed_der);
        let keys: Option<Vec<_>> =
            pem::parse_many(text).map_err(|_| KeyError::Public)?.iter().map(key).collect();
        keys.filter(|keys| !keys.is_empty()).map(Self).ok_or(KeyError::Public)
    }

    /// Checks a session token. Returns its claims, and how much longer it is valid.
    pub fn session(&self, token: &str) -> Result<(SessionClaims, Duration), TokenError> {
        self.session_from(token, None)
    }

    /// The same, for a token that a page of `origin` may have sent.
    pub fn session_from(
        &self,
        token: &str,
        origin: Option<&str>,
    ) -> Result<(SessionClaims, Duration), TokenError> {
        let (Session { sub, game, origins }, ttl) = self.verify(SESSION, token)?;
        if let Some(origin) = origin.filter(|origin| !origins.allows(origin)) {
            return Err(TokenError::Origin(fogline_protocol::one_line(origin)));
        }
        let name = |text: String| text.parse().map_err(|_| TokenError::Malformed);
        Ok((SessionClaims { game: name(game)?, session: name(sub)? }, ttl))
    }

    pub fn grant(&self, token: &str) -> Result<Grant, TokenError> {
        self.verify(GRANT, token).map(|(grant, _)| grant)
    }

    fn verify<T: DeserializeOwned>(&self, audience: &str, token: &str) -> Result<(T, Duration), TokenError> {
        let mut validation = Validation::new(Algorithm::EdDSA);
        validation.set_audience(&[audience]);
        // The library would allow a minute's grace.
        validation.validate_exp = false;
        let mut tries = self.0.iter().map(|key| jsonwebtoken::decode::<Claims<T>>(token, key, &validation));
        let signed =
            tries.find(|tried| !matches!(tried, Err(error) if *error.kind() == ErrorKind::InvalidSignature));
        let claims = signed.ok_or(TokenError::Forged)?.map_err(|_| TokenError::Malformed)?.claims;
        let ttl = Duration::from_secs(claims.exp).checked_sub(Duration::from_millis(unix_ms()));
        Ok((claims.body, ttl.ok_or(TokenError::Expired)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claims() -> SessionClaims {
        SessionClaims { game: "racer".parse().unwrap(), session: Name::random() }
    }

    #[test]
    fn a_token_is_good_only_with_its_own_key_and_for_its_own_purpose() {
        let signer = Signer::generate();
        let claims = claims();
        let token = signer.session(&claims, Duration::from_secs(60));
        assert_eq!(signer.verifier().session(&token).unwrap().0, claims);
        assert_eq!(Signer::generate().verifier().session(&token), Err(TokenError::Forged));
        assert_eq!(signer.verifier().grant(&token), Err(TokenError::Malformed));
        assert_eq!(signer.verifier().session("a.b.c"), Err(TokenError::Malformed));
    }

    #[test]
    fn a_file_of_public_keys_believes_each_of_them_and_takes_no_private_key() {
        let [old, new, stranger] = [(); 3].map(|()| Signer::generate());
        let verifier =
            Verifier::from_pem(&[old.public_pem(), new.public_pem()].concat().replace('\n', "\r\n")).unwrap();
        let is_believed = |signer: Signer| verifier.session(&signer.session(&claims(), GRANT_TTL)).is_ok();
        assert_eq!([old, new, stranger].map(is_believed), [true, true, false]);
        assert!(Verifier::from_pem("").is_err() && Verifier::from_pem(&Signer::generate_pem()).is_err());
    }

    #[test]
    fn a_token_expires_with_no_grace() {
        let pem = Signer::generate_pem();
        let signer = Signer::from_pem(&pem).unwrap();
        let key = jsonwebtoken::EncodingKey::from_ed_pem(pem.as_bytes()).unwrap();
        let body = Session { sub: "s".into(), game: "g".into(), origins: Origins::default() };
        let claims = Claims { aud: SESSION.into(), exp: unix_ms() / 1_000 - 1, body };
        let token =
            jsonwebtoken::encode(&jsonwebtoken::Header::new(Algorithm::EdDSA), &claims, &key).unwrap();
        assert_eq!(signer.verifier().session(&token), Err(TokenError::Expired));
    }

    #[test]
    fn a_key_reads_the_same_however_an_editor_saved_it() {
        let pem = Signer::generate_pem();
        let token = Signer::from_pem(&pem).unwrap().session(&claims(), Duration::from_secs(60));
        for saved in [pem.replace('\n', "\r\n"), format!("\u{feff}{pem}"), format!("\n\n{pem}\n")] {
            assert!(Signer::from_pem(&saved).unwrap().verifier().session(&token).is_ok());
        }
        assert!(Signer::from_pem(&KeyPair::generate().unwrap().serialize_pem()).is_err());
    }
}
