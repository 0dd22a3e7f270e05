//! Servers that want TLS, a client certificate and a password.

use std::path::Path;

use fogline_platform::{Bus, NatsSecurity, Store, Tls};
use fogline_testkit::servers::{Server, or_skip, write_certificates};

use crate::until;

/// The authority, the certificate and the key.
fn files(folder: &Path) -> ([String; 3], Tls) {
    write_certificates(folder).unwrap();
    let [ca, cert, key] = ["ca.crt", "tls.crt", "tls.key"].map(|name| folder.join(name));
    (
        [&ca, &cert, &key].map(|path| path.display().to_string()),
        Tls { ca: Some(ca), identity: Some((cert, key)) },
    )
}

#[tokio::test]
async fn nats_is_reached_over_tls_with_a_certificate_that_is_renewed() {
    let folder = tempfile::tempdir().unwrap();
    let ([ca, cert, key], tls) = files(folder.path());
    let flags = [
        "--tlsverify",
        "--tlscacert",
        &ca,
        "--tlscert",
        &cert,
        "--tlskey",
        &key,
        "--user",
        "u",
        "--pass",
        "p@ss",
    ];
    let Some(mut nats) = or_skip(Server::nats(&flags)) else { return };
    let url = format!("nats://u:p%40ss@{}", nats.address);
    let bus =
        Bus::secure_nats(&url, NatsSecurity { tls: tls.clone(), ..NatsSecurity::default() }).await.unwrap();
    until(async || bus.is_connected()).await;
    nats.kill();
    until(async || !bus.is_connected()).await;
    files(folder.path());
    nats.restart().unwrap();
    until(async || bus.is_connected()).await;
    assert!(
        Bus::secure_nats(&url, NatsSecurity { tls, creds: Some("rubbish".into()), is_tls_first: false })
            .await
            .unwrap_err()
            .to_string()
            .contains("credentials file")
    );
}

#[tokio::test]
async fn redis_is_reached_over_tls_only_with_its_authority_and_its_password() {
    let folder = tempfile::tempdir().unwrap();
    let ([ca, cert, key], tls) = files(folder.path());
    let flags = [
        "--port",
        "0",
        "--tls-ca-cert-file",
        &ca,
        "--tls-cert-file",
        &cert,
        "--tls-key-file",
        &key,
        "--requirepass",
        "p",
    ];
    let Some(redis) = or_skip(Server::redis_with("--tls-port", &flags)) else { return };
    let ping = async |password: &str, tls: &Tls| {
        Store::secure_redis(&format!("rediss://:{password}@{}", redis.address), tls).unwrap().ping().await
    };
    until(async || ping("p", &tls).await.is_ok()).await;
    assert!(ping("wrong", &tls).await.is_err() && ping("p", &Tls { ca: None, ..tls.clone() }).await.is_err());
}
