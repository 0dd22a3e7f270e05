//! Games on a network that blocks UDP.

use std::{
    io::{Read, Write},
    net::{TcpStream, UdpSocket},
    time::Duration,
};

use fogline_sdk::{Config, GroupConfig, Pin, Transport, Trust};
use fogline_testkit::{servers::free_address, stack::Stack};

use crate::{dev, http::call, player::Player, services};

fn player(config: Config) -> Player {
    Player::with(config, GroupConfig::new("test").pin(Pin::Remote))
}

fn transport(player: &Player) -> Option<Transport> {
    player.session.connection().map(|connection| connection.transport)
}

/// Games are given an address whose TCP port is the gateway's, and whose UDP port is this socket.
fn walled() -> (Stack, UdpSocket) {
    let public = free_address().unwrap();
    let wall = UdpSocket::bind(public).unwrap();
    let (balancer, games_port) = (std::net::TcpListener::bind(public).unwrap(), free_address().unwrap());
    std::thread::spawn(move || {
        for game in balancer.incoming().flatten() {
            let Ok(gateway) = std::net::TcpStream::connect(games_port) else { continue };
            for (from, to) in [(&game, &gateway), (&gateway, &game)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                to.set_nodelay(true).unwrap();
                std::thread::spawn(move || {
                    _ = std::io::copy(&mut from, &mut to);
                    _ = to.shutdown(std::net::Shutdown::Both);
                });
            }
        }
    });
    (dev(&[&format!("--websocket-listen={games_port}"), &format!("--public-addr={public}")]), wall)
}

#[test]
fn with_udp_blocked_a_game_offloads_over_websocket_and_goes_back_to_quic_with_its_lease() {
    let (mut stack, wall) = walled();
    let (mut stubborn, mut game) =
        (player(Config::new(stack.access()).transport(Transport::Quic)), Player::offloaded(stack.access()));
    assert_eq!(transport(&game), Some(Transport::WebSocket));
    game.meanwhile(|| stubborn.until_told("does not answer over UDP"));
    drop(stubborn);
    game.events.clear();

    let gateway = stack.server("dev").address;
    std::thread::spawn(move || {
        let (mut datagram, mut game) = ([0; 2_000], gateway);
        wall.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        while let Ok((length, from)) = wall.recv_from(&mut datagram) {
            game = if from == gateway { game } else { from };
            _ = wall.send_to(&datagram[..length], if from == gateway { game } else { gateway });
        }
    });
    game.until("QUIC", |game| transport(game) == Some(Transport::Quic));
    game.play(1.5);
    assert!(game.events.iter().all(|event| !event.to_string().contains("now runs")), "{:?}", game.events);
}

#[test]
fn a_websocket_checks_the_certificate_and_the_games_port_serves_nothing_else() {
    let (stack, wall) = walled();
    let wrong = Trust::pinned(["00".repeat(32)]).unwrap();
    player(Config::new(stack.access()).transport(Transport::WebSocket).trust(wrong))
        .until_told("is not trusted");

    let (public, mut answer) = (wall.local_addr().unwrap(), Vec::new());
    let mut plain = TcpStream::connect(public).unwrap();
    plain.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    _ = plain.read_to_end(&mut answer);
    assert_eq!(answer, b"");
    let tls = ureq::tls::TlsConfig::builder()
        .unversioned_rustls_crypto_provider(fogline_transport::crypto().into());
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = config.tls_config(tls.disable_verification(true).build()).build().new_agent();
    let status = |url: String| agent.get(url).call().unwrap().status().as_u16();
    assert_eq!(
        ["metrics", "v1/game", "console/", "v1/connect"]
            .map(|path| status(format!("https://{public}/{path}"))),
        [404, 404, 404, 426]
    );
    assert_eq!(status(stack.url().replace("http", "https") + "/readyz"), 200);
    assert_eq!(call("GET", &(stack.url() + "/v1/connect"), None, "").0, 426);
}

#[test]
fn a_game_on_a_websocket_lives_through_a_frozen_and_a_drained_gateway() {
    let Some(mut stack) = services() else { return };
    let mut game = player(Config::new(stack.access()).transport(Transport::WebSocket));
    game.until_remote();
    stack.server("gateway").freeze().unwrap();
    game.until_local();
    stack.server("gateway").thaw().unwrap();
    game.until_remote();
    let fallbacks = || stack.metric("ingest", "fogline_game_fallbacks_total{cause=\"silence\"}");
    game.until("the fall-back to be counted", |_| fallbacks() >= Some(1.0));
    stack.server("gateway").terminate().unwrap();
    game.until_told("shutting down");
    game.until("the gateway to end", |_| stack.server("gateway").exit().is_some_and(|exit| exit.success()));
}

#[test]
fn the_public_port_takes_quic_too() {
    let public = free_address().unwrap();
    let stack = dev(&[&format!("--websocket-listen={public}"), &format!("--public-addr={public}")]);
    assert_eq!(transport(&Player::offloaded(stack.access())), Some(Transport::Quic));
}

#[test]
fn tcp_can_have_an_address_of_its_own() {
    let [udp_only, tcp] = [(); 2].map(|()| free_address().unwrap());
    let stack = dev(&[
        &format!("--public-addr={udp_only}"),
        &format!("--websocket-listen={tcp}"),
        &format!("--public-websocket-addr={tcp}"),
    ]);
    assert_eq!(transport(&Player::offloaded(stack.access())), Some(Transport::WebSocket));
}

#[test]
fn a_given_certificate_is_trusted_at_the_clusters_own_address() {
    let folder = tempfile::tempdir().unwrap();
    fogline_testkit::servers::write_certificates(folder.path()).unwrap();
    let inside = free_address().unwrap();
    let files = folder.path().display();
    let flags = format!(
        "--tls-cert={files}/tls.crt --tls-key={files}/tls.key --websocket-listen={inside} --cluster-addr={inside} --public-addr=play.example:443"
    );
    let stack = dev(&flags.split(' ').collect::<Vec<_>>());
    assert!(crate::http::credentials(&stack.url(), "{}").certificate_hashes.is_empty());
    Player::offloaded(stack.access());
}
