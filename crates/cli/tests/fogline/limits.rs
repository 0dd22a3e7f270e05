//! Clients that are past a limit, or are another game's.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use fogline_protocol::{
    PROBE,
    control::{Ask, Report, to_game, to_gateway::Body},
    route,
};
use fogline_sdk::Access;
use fogline_testkit::{
    client::{Backend, Dialler, TransportKind, group, hello},
    stack::{KEY, OTHER_KEY, Stack},
};

use crate::{
    dev,
    http::{call, credentials, new_world, sound_body},
    player::Player,
    wire::{assert_denied, greeted},
};

fn limited(stack: &Stack, limit: &str) -> f64 {
    stack.metric("dev", &format!("fogline_gateway_limited_total{{limit=\"{limit}\"}}")).unwrap()
}

/// Repeats a request until it gets a 429, and returns the cause.
fn exhaust(url: &str, key: &str, body: &str) -> String {
    let mut answers = (0..500).map(|_| call("POST", url, Some(key), body));
    answers.find(|(status, _)| *status == 429).unwrap().1["detail"].to_string()
}

#[test]
fn a_session_or_a_game_past_its_rate_gets_a_429_and_the_others_do_not() {
    let stack = dev(&["--max-requests-per-session=1", "--max-requests-per-game=10"]);
    let (sessions, [greedy, modest]) =
        (stack.url() + "/v1/sessions", [(); 2].map(|()| credentials(&stack.url(), "")));
    let [own, others] = [&greedy, &modest].map(|made| format!("{sessions}/{}/reports", made.session));
    assert!(exhaust(&own, &greedy.token, r#"{"fps": 60}"#).contains("--max-requests-per-session"));
    assert_eq!(call("POST", &others, Some(&modest.token), r#"{"fps": 60}"#).0, 200);
    assert!(exhaust(&sessions, KEY, "").contains("--max-requests-per-game"));
    assert_eq!(
        [call("GET", &sessions, Some(KEY), "").0, call("POST", &sessions, Some(OTHER_KEY), "").0],
        [200, 201]
    );
    assert!(limited(&stack, "requests-per-game") >= 1.0);
}

#[test]
fn a_body_past_its_limit_is_refused_before_it_is_sent() {
    let mut stack = dev(&["--max-body-bytes=10", "--max-level-bytes=20", "--max-batch-bytes=30"]);
    for (path, limit) in [("sessions", 10), ("levels", 20), ("levels/00/paths", 30)] {
        let (status, problem) =
            call("POST", &format!("{}/v1/{path}", stack.url()), Some(KEY), &" ".repeat(limit + 1));
        assert!(status == 413 && problem["detail"] == format!("the body is over {limit} bytes"), "{problem}");
    }
    let (mut stream, mut status) = (TcpStream::connect(stack.server("dev").address).unwrap(), [0; 12]);
    write!(
        stream,
        "POST /v1/levels HTTP/1.1\r\nAuthorization: Bearer {KEY}\r\nContent-Length: 9999999999\r\n\r\n"
    )
    .unwrap();
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}

#[test]
fn slow_uploads_and_idle_connections_take_only_their_share_and_probes_still_answer() {
    let mut stack = dev(&["--max-uploads=2", "--max-http-connections=6"]);
    let (address, levels, map) =
        (stack.server("dev").address, stack.url() + "/v1/levels", "height 1\nwidth 1\nmap\n.");
    let (mut slow, mut go_on) = (TcpStream::connect(address).unwrap(), [0; 12]);
    let head = format!("Authorization: Bearer {KEY}\r\nExpect: 100-continue\r\nContent-Length: 9");
    write!(slow, "POST /v1/levels HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
    slow.read_exact(&mut go_on).unwrap();
    assert_eq!([KEY, OTHER_KEY].map(|key| call("POST", &levels, Some(key), map).0), [429, 201]);
    let _idle = [(); 20].map(|()| TcpStream::connect(address).unwrap());
    assert!(exhaust(&levels, OTHER_KEY, map).contains("--max-http-connections"));
    assert!(stack.get("dev", "/healthz").is_some());
}

#[tokio::test]
async fn connections_and_groups_are_limited_for_each_session_and_game() {
    let flags = [
        "--max-connections=4",
        "--max-connections-percent-per-game=75",
        "--max-connections-per-session=2",
        "--max-groups-per-connection=1",
    ];
    let stack = dev(&flags);
    let [a, b, theirs] = [KEY, KEY, OTHER_KEY].map(|key| Backend::new(&stack.url(), key).session().unwrap());
    let (dialler, mut held) = (Dialler::new(&a).unwrap(), Vec::new());
    for (session, room, flag) in
        [(&a, 2, "per-session"), (&b, 1, "percent-per-game"), (&theirs, 1, "--max-connections)")]
    {
        for _ in 0..room {
            held.push(dialler.join(TransportKind::WebSocket, &session.token).await.unwrap());
        }
        let answer =
            dialler.connect(TransportKind::Quic).await.unwrap().ask(Body::Hello(hello(&session.token))).await;
        assert!(matches!(&answer, Ok(to_game::Body::Rejection(rejection)) if rejection.retry_after_ms > 0));
        assert_denied(answer, flag);
    }
    assert!(dialler.connect(TransportKind::WebSocket).await.unwrap_err().to_string().contains("429"));
    for lease in [1, 2] {
        assert!(matches!(held[0].open(lease, "a").await, Ok(to_game::Body::Opened(_))));
    }
    assert_denied(held[0].open(3, "b").await, "--max-groups-per-connection");
}

#[tokio::test]
async fn reports_and_asks_past_their_rates_reach_no_service() {
    let stack = dev(&["--max-requests-per-session=1", "--max-reports-per-session=1"]);
    let (mut client, mut waits) = (greeted(&stack, TransportKind::Quic).await, Vec::new());
    for _ in 0..20 {
        client.send(Body::Report(Report { fps: 60.0, target_fps: 60.0, ..Report::default() })).await.unwrap();
        let answer = client.ask(Body::Ask(Ask { group: group("a"), ..Ask::default() })).await.unwrap();
        let to_game::Body::Decision(decision) = answer else { panic!("{answer:?}") };
        waits.extend(Some(decision.retry_after_ms).filter(|wait| *wait > 0));
    }
    assert!(waits.len() > 10 && limited(&stack, "reports-per-session") > 10.0, "{waits:?}");
    assert_eq!(stack.metric("dev", "fogline_decisions_total"), Some(20.0 - waits.len() as f64));
    assert!(stack.metric("dev", "fogline_reports_total") < Some(10.0));
}

#[tokio::test]
async fn datagrams_are_held_to_their_rate_and_a_flood_is_shut_out() {
    let stack = dev(&["--max-datagrams-per-session=20"]);
    let (credentials, probe) = (credentials(&stack.url(), ""), route(PROBE, &[0; 8]));
    let dialler = Dialler::new(&credentials).unwrap();
    let mut client = dialler.join(TransportKind::Quic, &credentials.token).await.unwrap();
    let connection = client.0.connection.clone();
    connection.send_datagram(route(PROBE, &[0; 1_000]));
    (0..55).for_each(|_| connection.send_datagram(probe.clone()));
    for _ in 0..55 {
        assert_eq!(connection.receive_datagram().await.unwrap(), probe);
    }
    assert!(limited(&stack, "datagrams-per-session") > 0.0);
    tokio::spawn(async move {
        loop {
            (0..50).for_each(|_| connection.send_datagram(probe.clone()));
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
    });
    assert_denied(client.next().await, "--max-datagrams-per-session");
    let again = dialler.join(TransportKind::WebSocket, &credentials.token).await;
    assert!(again.unwrap_err().to_string().contains("too many datagrams"));
}

#[test]
fn no_key_or_token_reads_or_changes_another_games_data_by_any_route() {
    let stack = dev(&["--enable-worlds"]);
    let mut player = Player::offloaded(Access::api_key(stack.url(), OTHER_KEY));
    let (session, token) =
        (player.session.connection().unwrap().session, credentials(&stack.url(), "").token);
    let level = call("POST", &(stack.url() + "/v1/levels"), Some(OTHER_KEY), "height 1\nwidth 2\nmap\n..").1
        ["level"]
        .take();
    player.until("a report", |_| {
        call("GET", &(stack.url() + "/v1/sessions"), Some(OTHER_KEY), "").1["total"] == 1
    });
    let document = call("GET", &(stack.url() + "/openapi.json"), None, "").1;
    player.meanwhile(|| {
        for (path, operations) in document["paths"].as_object().unwrap() {
            let url = stack.url() + &path.replace("{level}", level.as_str().unwrap());
            let query = if path.ends_with("{session}/objects") { "?group=test" } else { "" };
            for method in operations.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
                let doomed = Backend::new(&stack.url(), OTHER_KEY).session().unwrap().session;
                let url = url.replace("{session}", if method == "DELETE" { &doomed } else { &session });
                let url = url.replace("{world}", &new_world(&stack.url(), OTHER_KEY)) + query;
                let [key, token, owner] = [KEY, &token, OTHER_KEY]
                    .map(|bearer| call(&method, &url, Some(bearer), sound_body(path)));
                assert!([401, 403].contains(&token.0), "{method} {path}: {token:?}");
                assert!(
                    !path.contains('{') || (owner.0 / 100, key.0) == (2, 404),
                    "{method} {path}: {owner:?} {key:?}"
                );
            }
        }
    });
    let [listed, game] =
        ["sessions", "game"].map(|path| call("GET", &format!("{}/v1/{path}", stack.url()), Some(KEY), "").1);
    assert!(listed["total"] == 0 && game["sites"][0]["groups"] == 0, "{listed} {game}");
}
