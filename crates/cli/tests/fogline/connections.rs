//! Tokens, certificates and bad links, as a game meets them.

use std::{
    net::{SocketAddr, UdpSocket},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use fogline_replication::{Conditions, Emulator};
use fogline_sdk::{Access, Body, Config, Credentials, Event, GroupConfig, Pin, Shape, Trust};
use fogline_testkit::{
    servers::{free_address, wait_for},
    stack::KEY,
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use crate::{
    dev,
    http::{call, credentials, renew},
    player::Player,
};

#[test]
fn a_wrong_key_or_token_is_named_and_the_game_plays_on() {
    let (stack, other) = (dev(&[]), dev(&[]));
    let with_token = |token: String| {
        let mut credentials = credentials(&stack.url(), "{}");
        credentials.token = token;
        Access::token(credentials)
    };
    for (access, cause) in [
        (Access::api_key(stack.url(), "wrong"), "rejected: no game has this API key"),
        (with_token("nonsense".into()), "rejected: the token is malformed"),
        (
            with_token(credentials(&other.url(), "{}").token),
            "rejected: the token was not signed by this installation",
        ),
    ] {
        let mut player = Player::new(access, Pin::Remote);
        player.until_told(cause);
        player.play(0.2);
        assert!(!player.is_remote() && player.session.connection().is_none());
    }
}

#[test]
fn a_token_that_is_not_renewed_expires_and_a_new_one_brings_help_back() {
    let stack = dev(&[]);
    let first = credentials(&stack.url(), r#"{"ttl_s": 3}"#);
    let mut player = Player::new(Access::token(first.clone()), Pin::Remote);
    assert_eq!(player.until_told("a new token is needed"), Event::TokenNeeded);
    player.until_told("rejected: the token has expired");
    player.until_local();
    Player::new(Access::token(first.clone()), Pin::Remote).until_told("rejected: the token has expired");
    player
        .session
        .renew(serde_json::from_value(renew(&stack.url(), &first.session, KEY).1).unwrap())
        .unwrap();
    player.until_remote();
}

#[test]
fn tokens_that_are_renewed_in_time_disturb_nothing() {
    let stack = dev(&[]);
    let url = stack.url();
    let mut player = Player::offloaded(Access::fetch(move |last| {
        let path = last.map_or(String::new(), |last| format!("/{}/token", last.session));
        Ok(serde_json::from_value(
            call("POST", &format!("{url}/v1/sessions{path}"), Some(KEY), r#"{"ttl_s": 3}"#).1,
        )?)
    }));
    player.events.clear();
    player.play(7.0);
    assert_eq!(player.events, []);
}

#[test]
fn a_new_token_keeps_the_lease_of_its_own_session_and_starts_afresh_for_another() {
    let stack = dev(&[]);
    let (first, second) = (credentials(&stack.url(), "{}"), credentials(&stack.url(), "{}"));
    let mut player = Player::offloaded(Access::token(first.clone()));
    player.events.clear();
    let token = renew(&stack.url(), &first.session, KEY).1["token"].as_str().unwrap().to_owned();
    player.session.renew(Credentials::new(&first.url, token)).unwrap();
    player.play(1.0);
    assert_eq!(player.events, []);

    let is_second =
        |player: &mut Player| player.session.connection().is_some_and(|link| link.session == second.session);
    player.session.renew(second.clone()).unwrap();
    player.until("the second session", is_second);
    assert!(
        !player.events.iter().any(|event| matches!(event, Event::Rejected { .. })),
        "{:?}",
        player.events
    );

    let mut hasty = Player::new(Access::token(first), Pin::Local);
    hasty.session.renew(second.clone()).unwrap();
    hasty.until("the second session", is_second);
}

#[test]
fn a_site_that_misses_its_deadline_is_skipped_and_one_that_drains_is_left() {
    let Some(mut stack) = crate::services() else { return };
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let nowhere = format!("--public-addr={}", silent.local_addr().unwrap());
    stack.server("physics-worker").kill();
    let add_site = |stack: &mut fogline_testkit::stack::Stack, site: &str, flag: &str| {
        stack.add(&format!("{site}-gateway"), "gateway", &["--site", site, flag]).unwrap();
        stack.add(site, "physics-worker", &["--site", site]).unwrap();
    };
    add_site(&mut stack, "dead", &nowhere);
    let workers = r#"fogline_site_workers{kind="physics",site="dead""#;
    wait_for("the hub to hear of the site", || stack.metric("ingest", workers).filter(|count| *count == 1.0))
        .unwrap();
    let mut player = Player::new(stack.access(), Pin::Remote);
    player.until_told("at dead, it has failed this game lately");
    player.meanwhile(|| add_site(&mut stack, "near", "--tier=edge"));
    player.until_told("now runs on an edge worker at near");
    player.meanwhile(|| {
        stack.server("physics-worker").restart().and_then(|()| stack.wait_for_workers(4)).unwrap()
    });
    stack.server("near").terminate().unwrap();
    player.until_told("now runs on a cloud worker at hub: its last worker is shutting down");
}

#[test]
fn a_full_gateway_takes_a_game_once_another_has_left() {
    let stack = dev(&["--max-connections", "1"]);
    let first = Player::offloaded(stack.access());
    let mut second = Player::new(stack.access(), Pin::Remote);
    second.until_told("not connected");
    assert!(stack.metric("dev", "fogline_gateway_rejections_total").unwrap() >= 1.0);
    drop(first);
    second.until_remote();
}

#[test]
fn a_given_certificate_is_trusted_by_its_ca_or_its_hash_and_by_nothing_else() {
    let authority = || {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    };
    let (ours, key, folder) = (authority(), KeyPair::generate().unwrap(), tempfile::tempdir().unwrap());
    let leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &ours).unwrap();
    let as_saved = |pem: String| format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    let [cert_file, key_file] = [("cert", leaf.pem()), ("key", key.serialize_pem())].map(|(name, pem)| {
        std::fs::write(folder.path().join(name), as_saved(pem)).unwrap();
        format!("--tls-{name}={}", folder.path().join(name).display())
    });
    let stack = dev(&[&cert_file, &key_file]);
    let hash = wtransport::tls::Certificate::from_der(leaf.der().to_vec()).unwrap().hash().to_string();
    for (trust, outcome) in [
        (Trust::ca(&as_saved(ours.pem())).unwrap(), "connected to hub"),
        (Trust::pinned([hash.to_uppercase()]).unwrap(), "connected to hub"),
        (Trust::ca(&authority().pem()).unwrap(), "is not trusted"),
        (Trust::pinned(["00".repeat(32)]).unwrap(), "is not trusted"),
        (Trust::system_roots(), "is not trusted"),
        (Trust::default(), "is not trusted"),
    ] {
        Player::with(Config::new(stack.access()).trust(trust), GroupConfig::new("test")).until_told(outcome);
    }
    assert!(Trust::ca("no PEM").is_err() && Trust::pinned(["abc"]).is_err());
    assert!(
        fogline_sdk::Session::start(Config::new(Access::token(Credentials::new("ftp://x", "t")))).is_err()
    );
}

/// Carries UDP between the latest client and `gateway`, through emulated links, until `stop`.
fn relay(socket: &UdpSocket, gateway: SocketAddr, conditions: Conditions, stop: &AtomicBool) {
    let (mut up, mut down, mut client) =
        (Emulator::new(conditions, 1), Emulator::new(conditions, 2), gateway);
    let (mut buffer, deadline) = ([0; 2_048], Instant::now() + Duration::from_secs(200));
    socket.set_read_timeout(Some(Duration::from_millis(1))).unwrap();
    while !stop.load(Relaxed) && Instant::now() < deadline {
        if let Ok((length, from)) = socket.recv_from(&mut buffer) {
            client = if from == gateway { client } else { from };
            if from == gateway { &mut down } else { &mut up }
                .send(Instant::now(), buffer[..length].to_vec().into());
        }
        for (link, to) in [(&mut up, gateway), (&mut down, client)] {
            std::iter::from_fn(|| link.receive(Instant::now()))
                .for_each(|(_, packet)| _ = socket.send_to(&packet, to));
        }
    }
}

#[test]
fn a_group_is_offloaded_over_300_ms_and_15_percent_loss() {
    let (socket, stop) = (UdpSocket::bind(free_address().unwrap()).unwrap(), AtomicBool::new(false));
    let mut stack = dev(&["--public-addr", &socket.local_addr().unwrap().to_string()]);
    let gateway = stack.server("dev").address;
    let conditions = Conditions { delay: Duration::from_millis(150), loss: 0.15, ..Conditions::default() };
    std::thread::scope(|scope| {
        scope.spawn(|| relay(&socket, gateway, conditions, &stop));
        let mut player = Player::new(stack.access(), Pin::Remote);
        // A checkpoint of 300 kB, which a controller that took loss for congestion would not get across.
        for index in 0..3_000 {
            let place = [(index % 60) as f32 * 2.0, 30.0, (index / 60) as f32 * 2.0];
            player.physics().spawn(Body::dynamic(Shape::cube(1.0)).at(place).asleep(true)).unwrap();
        }
        player.until_remote();
        let late = player.physics().spawn(Body::fixed(Shape::cube(1.0)).at([0.0, 9.0, 9.0])).unwrap();
        player.until("a command to show", |player| player.physics().pose(late).is_some());
        player.play(3.0);
        player.until_remote();
        let status = player.session.status(player.group).unwrap();
        let link = status.link.unwrap();
        stop.store(true, Relaxed);
        assert!(link.rtt >= 2 * conditions.delay && status.lag > link.rtt && link.loss > 0.02, "{status:?}");
    });
}
