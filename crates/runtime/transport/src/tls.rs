//! The TLS that both ends use.

use std::sync::Arc;

use wtransport::tls::{
    WEBTRANSPORT_ALPN,
    rustls::{
        ClientConfig, RootCertStore,
        client::danger::ServerCertVerifier,
        crypto::{CryptoProvider, ring::kx_group},
        version::TLS13,
    },
};

/// The one TLS provider. It has no post-quantum key exchange, but builds for every platform that games run on.
#[allow(deprecated)]
pub fn crypto() -> CryptoProvider {
    wtransport::tls::rustls::crypto::ring::default_provider()
}

/// The TLS provider between a game and a gateway. It leaves out P-384, which the library picks whenever both ends have
/// it. That would cost an extra round trip, and as much CPU as all the rest of a connection's start.
pub fn link_crypto() -> CryptoProvider {
    CryptoProvider { kx_groups: vec![kx_group::X25519, kx_group::SECP256R1], ..crypto() }
}

/// A game's TLS settings for WebTransport. They trust `roots`, unless a `verifier` is given.
pub fn client_tls(roots: RootCertStore, verifier: Option<Arc<dyn ServerCertVerifier>>) -> ClientConfig {
    let builder = ClientConfig::builder_with_provider(link_crypto().into()).with_protocol_versions(&[&TLS13]);
    let mut config = builder.expect("ring has TLS 1.3").with_root_certificates(roots).with_no_client_auth();
    if let Some(verifier) = verifier {
        config.dangerous().set_certificate_verifier(verifier);
    }
    config.alpn_protocols = vec![WEBTRANSPORT_ALPN.into()];
    config
}
