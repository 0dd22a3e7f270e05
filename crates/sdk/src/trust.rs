//! Which certificates a session accepts.

use std::sync::Arc;

use ring::digest::{SHA256, digest};
use wtransport::tls::rustls::{
    self, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};

use crate::{
    Error,
    access::{Hash, parse_hash},
};

#[derive(Debug, Clone, Default)]
enum Anchors {
    #[default]
    FromCredentials,
    SystemRoots,
    Ca(Vec<CertificateDer<'static>>),
    Pinned(Vec<Hash>),
}

/// Which certificates to accept from the gateway.
///
/// By default: the hashes in the session's [`Credentials`](crate::Credentials) if there are any, and
/// otherwise the system's roots. Any other choice ignores those hashes.
#[derive(Debug, Clone, Default)]
pub struct Trust(Anchors);

impl Trust {
    /// Accepts the certificate authorities that the operating system trusts.
    pub fn system_roots() -> Self {
        Self(Anchors::SystemRoots)
    }

    /// Accepts only the certificate authorities in this PEM text.
    pub fn ca(pem: &str) -> Result<Self, Error> {
        let pem = pem.replace('\u{feff}', "");
        let roots: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
            .collect::<Result<_, _>>()
            .map_err(|error| Error::Config(format!("the CA is not valid PEM: {error}")))?;
        match RootCertStore::empty().add_parsable_certificates(roots.iter().cloned()) {
            (1.., 0) => Ok(Self(Anchors::Ca(roots))),
            (_, 0) => Err(Error::Config("the CA's text holds no PEM certificate".into())),
            _ => Err(Error::Config("a certificate in the CA's text is malformed".into())),
        }
    }

    /// Accepts only the certificates with these SHA-256 hashes, in hex, whatever their names and dates.
    pub fn pinned(hashes: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let hashes: Vec<_> =
            hashes.into_iter().map(|hash| parse_hash(hash.as_ref())).collect::<Result<_, _>>()?;
        if hashes.is_empty() {
            return Err(Error::Config("no certificate hash was given to pin".into()));
        }
        Ok(Self(Anchors::Pinned(hashes)))
    }

    /// The root certificates to trust. This may read the system's store, so keep it off the game's thread.
    pub(crate) fn roots(&self) -> Vec<CertificateDer<'static>> {
        match &self.0 {
            Anchors::Ca(roots) => roots.clone(),
            _ => rustls_native_certs::load_native_certs().certs,
        }
    }

    /// The TLS settings for the session's own gateway. `credential_hashes` are the hashes in its credentials.
    pub(crate) fn for_home(&self, credential_hashes: Vec<Hash>) -> ClientConfig {
        self.pinning(match &self.0 {
            Anchors::FromCredentials => credential_hashes,
            Anchors::Pinned(hashes) => hashes.clone(),
            Anchors::SystemRoots | Anchors::Ca(_) => Vec::new(),
        })
    }

    /// The TLS settings that accept only certificates with these hashes, or that trust the roots if there are none.
    pub(crate) fn pinning(&self, hashes: Vec<Hash>) -> ClientConfig {
        let mut roots = RootCertStore::empty();
        if hashes.is_empty() {
            roots.add_parsable_certificates(self.roots());
            return fogline_transport::client_tls(roots, None);
        }
        let verifier = PinnedCertVerifier {
            hashes,
            algorithms: fogline_transport::crypto().signature_verification_algorithms,
        };
        fogline_transport::client_tls(roots, Some(Arc::new(verifier)))
    }
}

/// Accepts a certificate by its hash. The verifier in `wtransport` will not do, because it has a browser's rule and
/// refuses any certificate that lasts over 14 days.
#[derive(Debug)]
struct PinnedCertVerifier {
    hashes: Vec<Hash>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for PinnedCertVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let hash = digest(&SHA256, certificate);
        let is_pinned = self.hashes.iter().any(|pin| pin == hash.as_ref());
        if is_pinned {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
