//! The certificate that a gateway presents: one that was given, or a self-signed one that games pin.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use bytes::Bytes;
use fogline_platform::{InSetting, Reloadable, SettingError, read_pem, read_text};
use parking_lot::Mutex;
use rcgen::{CertificateParams, Issuer, KeyPair};
use ring::digest::{Digest, SHA256, digest};
use wtransport::tls::rustls::{
    self, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

const DAY: Duration = Duration::from_secs(86_400);
/// How long each self-signed certificate is presented. Browsers pin none that is valid for over 14 days.
const PERIOD_DAYS: u32 = 6;
/// A certificate is also valid for this long before and after its period, for players whose clocks are wrong.
const SLACK_DAYS: u32 = 3;
/// The bytes that come before the seed in an Ed25519 key in PKCS #8 form.
const SEED_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// Self-signed certificates that are derived from one key and the date, so replicas with that key need no coordination.
#[derive(Debug)]
pub(crate) struct Rotation {
    key: KeyPair,
    /// Caches a period's number, with the certificates of that period and the next.
    made: Mutex<Option<(u32, [Arc<CertifiedKey>; 2])>>,
}

impl Rotation {
    fn make(&self, period: u32) -> anyhow::Result<Arc<CertifiedKey>> {
        let begins = UNIX_EPOCH + DAY * PERIOD_DAYS * period;
        let mut params = CertificateParams::new(["localhost".to_owned()])?;
        params.not_before = (begins - DAY * SLACK_DAYS).into();
        params.not_after = (begins + DAY * (PERIOD_DAYS + SLACK_DAYS)).into();
        // An ECDSA signature differs each time, so a derived Ed25519 key signs. Nobody checks a pinned issuer.
        let seed = [SEED_PREFIX, digest(&SHA256, self.key.public_key_raw()).as_ref()].concat();
        let issuer = KeyPair::from_pkcs8_der_and_sign_algo(&seed.into(), &rcgen::PKCS_ED25519)?;
        let chain = vec![params.signed_by(&self.key, &Issuer::from_params(&params, issuer))?.into()];
        let key = PrivateKeyDer::Pkcs8(self.key.serialize_der().into());
        Ok(CertifiedKey::from_der(chain, key, &fogline_transport::crypto())?.into())
    }

    fn current_and_next(&self, now: SystemTime) -> [Arc<CertifiedKey>; 2] {
        let period =
            now.duration_since(UNIX_EPOCH).unwrap_or_default().div_duration_f64(DAY * PERIOD_DAYS) as u32;
        let make = || {
            [period, period + 1].map(|period| self.make(period).expect("any P-256 key makes a certificate"))
        };
        let mut made = self.made.lock();
        made.take_if(|(of, _)| *of != period);
        made.get_or_insert_with(|| (period, make())).1.clone()
    }
}

/// The certificate that the flags name, or else a series of self-signed ones.
#[derive(Debug)]
pub(crate) enum Certificates {
    Given(Arc<CertifiedKey>),
    SelfSigned(Box<Rotation>),
}

impl Certificates {
    pub(crate) fn self_signed(key: Option<&Path>) -> Result<Self, SettingError> {
        let key = match key.map(read_text).transpose().in_setting("--tls-key")? {
            Some(pem) => KeyPair::from_pkcs8_pem_and_sign_algo(&pem, &rcgen::PKCS_ECDSA_P256_SHA256),
            None => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
        };
        let key = key
            .map_err(|_| "with no --tls-cert, it must be a P-256 key in PKCS #8 PEM")
            .in_setting("--tls-key")?;
        Ok(Self::SelfSigned(Rotation { key, made: Mutex::default() }.into()))
    }

    pub(crate) fn given(chain: &Path, key: &Path) -> Result<Self, SettingError> {
        let chain_pem = read_pem(chain).in_setting("--tls-cert")?;
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(chain_pem.as_bytes())
            .collect::<Result<_, _>>()
            .unwrap_or_default();
        if certificates.is_empty() {
            return Err(format!("{} holds no PEM certificate", chain.display())).in_setting("--tls-cert");
        }
        let private = PrivateKeyDer::from_pem_slice(read_pem(key).in_setting("--tls-key")?.as_bytes())
            .map_err(|_| format!("{} holds no PEM private key", key.display()))
            .in_setting("--tls-key")?;
        let pair = CertifiedKey::from_der(certificates, private, &fogline_transport::crypto())
            .map_err(|error| format!("it does not go with --tls-cert: {error}"))
            .in_setting("--tls-key")?;
        Ok(Self::Given(pair.into()))
    }

    /// The hashes that games pin: those of the current and the next certificate. It is empty unless self-signed.
    pub(crate) fn hashes(&self, now: SystemTime) -> Vec<Bytes> {
        let Self::SelfSigned(rotation) = self else { return Vec::new() };
        rotation
            .current_and_next(now)
            .map(|pair| Bytes::copy_from_slice(digest(&SHA256, &pair.cert[0]).as_ref()))
            .into()
    }

    pub(crate) fn given_hash(&self) -> Option<Digest> {
        let Self::Given(pair) = self else { return None };
        Some(digest(&SHA256, &pair.cert[0]))
    }

    fn at(&self, now: SystemTime) -> Arc<CertifiedKey> {
        match self {
            Self::Given(pair) => pair.clone(),
            Self::SelfSigned(rotation) => rotation.current_and_next(now)[0].clone(),
        }
    }
}

#[derive(Debug)]
struct Resolver(Reloadable<Certificates>);

impl ResolvesServerCert for Resolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.get().at(SystemTime::now()))
    }
}

pub(crate) fn server_config(
    certificates: Reloadable<Certificates>,
    protocol: &[u8],
) -> Result<ServerConfig, rustls::Error> {
    let mut config = ServerConfig::builder_with_provider(fogline_transport::link_crypto().into())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(Resolver(certificates)));
    config.alpn_protocols = vec![protocol.into()];
    // No game resumes a session, so tickets would be work for nothing.
    config.send_tls13_tickets = 0;
    Ok(config)
}

#[cfg(test)]
mod tests {
    use rustls::{
        ClientConnection, HandshakeKind, NamedGroup, RootCertStore, ServerConnection,
        client::danger::ServerCertVerifier, pki_types::UnixTime,
    };
    use wtransport::tls::{Sha256Digest, client::ServerHashVerification};

    use super::*;

    #[test]
    fn replicas_with_one_key_have_the_same_certificates() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            file.path(),
            KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().serialize_pem(),
        )
        .unwrap();
        let hashes = |key| Certificates::self_signed(key).unwrap().hashes(UNIX_EPOCH + DAY * 21_000);
        assert_eq!(hashes(Some(file.path())), hashes(Some(file.path())));
        assert_ne!(hashes(Some(file.path())), hashes(None));
    }

    /// Returns a server that has processed this client's first handshake message.
    fn answer(client: rustls::ClientConfig) -> ServerConnection {
        let certificates = Reloadable::from(Certificates::self_signed(None).unwrap());
        let config = server_config(certificates, wtransport::tls::WEBTRANSPORT_ALPN).unwrap();
        let mut server = ServerConnection::new(config.into()).unwrap();
        let mut hello = Vec::new();
        let mut client = ClientConnection::new(client.into(), "localhost".try_into().unwrap()).unwrap();
        client.write_tls(&mut hello).unwrap();
        server.read_tls(&mut &hello[..]).unwrap();
        server.process_new_packets().unwrap();
        server
    }

    #[test]
    fn games_and_browsers_need_no_second_hello() {
        let game = fogline_transport::client_tls(RootCertStore::empty(), None);
        let mut offer = fogline_transport::crypto();
        offer.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
        let browser = rustls::ClientConfig::builder_with_provider(offer.into());
        let browser = browser.with_safe_default_protocol_versions().unwrap();
        for client in [game, browser.with_root_certificates(RootCertStore::empty()).with_no_client_auth()] {
            let server = answer(client);
            assert_eq!(server.handshake_kind(), Some(HandshakeKind::Full));
            assert_eq!(server.negotiated_key_exchange_group().unwrap().name(), NamedGroup::X25519);
        }
    }

    #[test]
    fn hashes_from_days_ago_still_pin_what_is_presented() {
        let certificates = Certificates::self_signed(None).unwrap();
        let start = SystemTime::now();
        let accepts = |hashes: &[Bytes], now: SystemTime| {
            let pins = hashes.iter().map(|hash| Sha256Digest::new(hash[..].try_into().unwrap()));
            let time = UnixTime::since_unix_epoch(now.duration_since(SystemTime::UNIX_EPOCH).unwrap());
            let pair = certificates.at(now);
            let name = "localhost".try_into().unwrap();
            ServerHashVerification::new(pins).verify_server_cert(&pair.cert[0], &[], &name, &[], time).is_ok()
        };
        let first = certificates.hashes(start);
        for day in (0..60).step_by(5) {
            let hashes = certificates.hashes(start + DAY * day);
            assert!(
                accepts(&hashes, start + DAY * day) && accepts(&hashes, start + DAY * (day + 5)),
                "day {day}"
            );
        }
        assert!(!accepts(&first, start + DAY * 60));
    }
}
