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
    // The library would put P-384 first, which costs more than all the rest of a connection's start.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    CryptoProvider { kx_groups, ..wtransport::tls::rustls::crypto::ring::default_provider() }
}

/// A game's, for WebTransport. It trusts `roots`, unless it has a verifier of its own.
pub fn client_tls(roots: RootCertStore, verifier: Option<Arc<dyn ServerCertVerifier>>) -> ClientConfig {
    let builder = ClientConfig::builder_with_provider(crypto().into()).with_protocol_versions(&[&TLS13]);
    let mut config = builder.expect("ring has TLS 1.3").with_root_certificates(roots).with_no_client_auth();
    if let Some(verifier) = verifier {
        config.dangerous().set_certificate_verifier(verifier);
    }
    config.alpn_protocols = vec![WEBTRANSPORT_ALPN.into()];
    config
}

#[cfg(test)]
mod tests {
    use wtransport::tls::rustls::NamedGroup;

    use super::*;

    #[test]
    fn a_game_offers_the_cheapest_key_exchange_first() {
        let config = client_tls(RootCertStore::empty(), None);
        assert_eq!(config.crypto_provider().kx_groups[0].name(), NamedGroup::X25519);
    }
}
