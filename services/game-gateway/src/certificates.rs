//! The certificate that QUIC presents: the operator's, or a self-signed one that games pin.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use wtransport::tls::{
    WEBTRANSPORT_ALPN,
    rustls::{
        self, ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::{ClientHello, ResolvesServerCert},
        sign::CertifiedKey,
    },
};

const DAY: Duration = Duration::from_secs(86_400);
/// How long each self-signed certificate is presented. Browsers pin none that is valid for over 14 days.
const TURN_DAYS: u32 = 6;
/// It is valid for this long before and after its turn, for players whose clocks are wrong.
const SLACK_DAYS: u32 = 3;

#[derive(Debug)]
pub(crate) struct Rotation {
    turn_began: SystemTime,
    current: Arc<CertifiedKey>,
    next: Arc<CertifiedKey>,
}

impl Rotation {
    fn advance(&mut self, now: SystemTime) -> &Self {
        while now >= self.turn_began + DAY * TURN_DAYS {
            self.turn_began += DAY * TURN_DAYS;
            self.current = std::mem::replace(&mut self.next, generate(self.turn_began + DAY * TURN_DAYS));
        }
        self
    }
}

fn generate(turn_begins: SystemTime) -> Arc<CertifiedKey> {
    let attempt = || {
        let mut params = rcgen::CertificateParams::new(["localhost".to_owned()])?;
        params.not_before = (turn_begins - DAY * SLACK_DAYS).into();
        params.not_after = (turn_begins + DAY * (TURN_DAYS + SLACK_DAYS)).into();
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let chain = vec![params.self_signed(&pair)?.into()];
        anyhow::Ok(CertifiedKey::from_der(chain, pair.into(), &fogline_quic::crypto())?)
    };
    attempt().expect("the operating system provides random bytes").into()
}

#[derive(Debug)]
pub(crate) enum Certificates {
    Given(Arc<CertifiedKey>),
    SelfSigned(Mutex<Rotation>),
}

impl Certificates {
    pub(crate) fn self_signed() -> Self {
        let now = SystemTime::now();
        let (current, next) = (generate(now), generate(now + DAY * TURN_DAYS));
        Self::SelfSigned(Mutex::new(Rotation { turn_began: now, current, next }))
    }

    pub(crate) fn read(chain: &Path, key: &Path) -> Result<Self, String> {
        let text = |flag: &str, path: &Path| {
            let text = std::fs::read_to_string(path)
                .map_err(|error| format!("{flag} {}: {error}", path.display()))?;
            Ok::<_, String>(text.replace('\u{feff}', ""))
        };
        let certificates: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(text("--tls-cert", chain)?.as_bytes()).collect();
        let certificates = certificates.ok().filter(|found| !found.is_empty());
        let certificates =
            certificates.ok_or_else(|| format!("--tls-cert {} holds no PEM certificate", chain.display()))?;
        let private = PrivateKeyDer::from_pem_slice(text("--tls-key", key)?.as_bytes())
            .map_err(|_| format!("--tls-key {} holds no PEM private key", key.display()))?;
        let pair = CertifiedKey::from_der(certificates, private, &fogline_quic::crypto());
        Ok(Self::Given(
            pair.map_err(|error| format!("--tls-key does not go with --tls-cert: {error}"))?.into(),
        ))
    }

    /// What games are to pin: the current certificate and the next. None for one that the operator gave.
    pub(crate) fn hashes(&self, now: SystemTime) -> Vec<Bytes> {
        let Self::SelfSigned(rotation) = self else { return Vec::new() };
        let mut rotation = rotation.lock();
        let Rotation { current, next, .. } = rotation.advance(now);
        [current, next].map(|pair| Bytes::copy_from_slice(digest(&SHA256, &pair.cert[0]).as_ref())).into()
    }

    fn at(&self, now: SystemTime) -> Arc<CertifiedKey> {
        match self {
            Self::Given(pair) => pair.clone(),
            Self::SelfSigned(rotation) => rotation.lock().advance(now).current.clone(),
        }
    }

    pub(crate) fn server_config(self: Arc<Self>) -> Result<ServerConfig, rustls::Error> {
        let mut config = ServerConfig::builder_with_provider(fogline_quic::crypto().into())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_no_client_auth()
            .with_cert_resolver(self);
        config.alpn_protocols = vec![WEBTRANSPORT_ALPN.to_vec()];
        Ok(config)
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.at(SystemTime::now()))
    }
}

#[cfg(test)]
mod tests {
    use rustls::{client::danger::ServerCertVerifier, pki_types::UnixTime};
    use wtransport::tls::{Sha256Digest, client::ServerHashVerification};

    use super::*;

    #[test]
    fn hashes_from_days_ago_still_pin_what_is_presented() {
        let (certificates, start) = (Certificates::self_signed(), SystemTime::now());
        let accepts = |hashes: &[Bytes], now: SystemTime| {
            let pins = hashes.iter().map(|hash| Sha256Digest::new(hash[..].try_into().unwrap()));
            let time = UnixTime::since_unix_epoch(now.duration_since(SystemTime::UNIX_EPOCH).unwrap());
            let (pair, name) = (certificates.at(now), "localhost".try_into().unwrap());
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
