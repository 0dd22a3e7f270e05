//! The gateway against a client that speaks the protocol itself, and gets it wrong.

use fogline_protocol::{
    control::{Ask, Hello, Open, Report, ToGateway, open::Permission, to_game, to_gateway::Body},
    lease::Ticket,
};
use fogline_testkit::{
    client::{Client, Dialler, TransportKind, group, hello},
    stack::Stack,
};

use crate::{dev, http::credentials, player::Player, services};

async fn connect(stack: &Stack, over: TransportKind) -> Client {
    Dialler::new(&credentials(&stack.url(), "{}")).unwrap().connect(over).await.unwrap()
}

pub async fn greeted(stack: &Stack, over: TransportKind) -> Client {
    let credentials = credentials(&stack.url(), "{}");
    Dialler::new(&credentials).unwrap().join(over, &credentials.token).await.unwrap()
}

pub fn open(lease: u32, name: &str, permission: Permission) -> Body {
    Body::Open(Open { lease, epoch: 2, group: group(name), permission: Some(permission), ..Open::default() })
}

#[track_caller]
pub fn assert_denied(answer: anyhow::Result<to_game::Body>, cause: &str) {
    let reason = match answer.unwrap() {
        to_game::Body::Rejection(rejection) => rejection.reason,
        to_game::Body::Refusal(refusal) => refusal.reason,
        other => panic!("{other:?}"),
    };
    assert!(reason.contains(cause), "{reason}");
}

pub async fn lease(client: &mut Client, id: u32) -> Ticket {
    let to_game::Body::Opened(ticket) = client.open(id, "a").await.unwrap() else { panic!("refused") };
    ticket
}

#[tokio::test]
async fn a_bad_handshake_is_rejected_with_its_cause() {
    let stack = dev(&[]);
    for over in [TransportKind::Quic, TransportKind::WebSocket] {
        let future = Hello { min_version: 7, max_version: 9, ..Hello::default() };
        for (first, cause) in [
            (Body::Hello(future), "versions 7 to 9"),
            (Body::Hello(hello("forged")), "the token is malformed"),
            (Body::Report(Report::default()), "must be a hello"),
        ] {
            assert_denied(connect(&stack, over).await.ask(first).await, cause);
        }
        let theirs = credentials(&stack.url(), "{}").token;
        assert_denied(greeted(&stack, over).await.ask(Body::Renew(theirs)).await, "for another session");

        let mut flood = greeted(&stack, over).await;
        while flood.0.writer.send(ToGateway::default()).await.is_ok() {}
        assert_denied(flood.next().await, "too many control messages");
    }
}

#[tokio::test]
async fn a_group_goes_back_to_the_worker_that_last_had_it() {
    let Some(mut stack) = services() else { return };
    stack.add("second", "physics-worker", &[]).and_then(|()| stack.wait_for_workers(3)).unwrap();
    let mut client = greeted(&stack, TransportKind::Quic).await;
    let first = lease(&mut client, 1).await;
    let answer = client.ask(open(2, "a", Permission::Replaces(first.clone()))).await.unwrap();
    let to_game::Body::Opened(second) = answer else { panic!("{answer:?}") };
    for (id, wanted) in (3..).zip([&first, &first, &first, &second, &second, &second]) {
        let answer = client.ask(Body::Ask(Ask { group: group("a"), ..Ask::default() })).await.unwrap();
        let to_game::Body::Decision(decision) = answer else { panic!("{answer:?}") };
        let Body::Open(request) = open(id, "a", Permission::Grant(decision.grant)) else { unreachable!() };
        let answer = client.ask(Body::Open(Open { last_worker: wanted.worker.clone(), ..request })).await;
        let Ok(to_game::Body::Opened(ticket)) = answer else { panic!("{answer:?}") };
        assert_eq!(ticket.worker, wanted.worker);
    }
}

#[tokio::test]
async fn a_grant_or_ticket_is_no_use_to_another_session() {
    let stack = dev(&[]);
    let (mut owner, mut other) =
        (greeted(&stack, TransportKind::Quic).await, greeted(&stack, TransportKind::WebSocket).await);
    let answer = owner.ask(Body::Ask(Ask { group: group("a"), ..Ask::default() })).await.unwrap();
    let to_game::Body::Decision(decision) = answer else { panic!("{answer:?}") };
    let (grant, ticket) = (Permission::Grant(decision.grant), lease(&mut owner, 1).await);
    assert_denied(owner.ask(open(2, "b", grant.clone())).await, "for another group");
    other.send(Body::Release(ticket.clone())).await.unwrap();
    for (body, cause) in [
        (open(2, "a", grant), "for another session"),
        (open(2, "a", Permission::Grant(credentials(&stack.url(), "{}").token)), "the grant is malformed"),
        (open(2, "a", Permission::Replaces(ticket.clone())), "no such lease"),
        (Body::Attach(ticket.clone()), "no such lease"),
        (Body::Attach(Ticket { worker: "*.>".into(), lease: 1, ..Ticket::default() }), "malformed"),
    ] {
        assert_denied(other.ask(body).await, cause);
    }
    assert_eq!(lease(&mut owner, 1).await, ticket, "a repeated request names the same lease");
    assert_eq!(stack.metric("dev", "fogline_physics_worker_admissions_total"), Some(1.0));
}

/// Sends a lease nonsense, and waits for its worker to say so.
async fn break_lease(client: &Client, id: u32) {
    use fogline_protocol::{Epoch, LeaseId, lease::note, route};
    let now = std::time::Instant::now();
    let mut channel = fogline_replication::Channel::new(Epoch(2), 1_000, now);
    channel
        .send(note::Body::Checkpoint(fogline_protocol::lease::Checkpoint { epoch: 9, ..Default::default() }));
    for packet in [vec![].into(), vec![0xff; 900].into(), channel.poll_packet(now).unwrap()] {
        client.0.connection.send_datagram(route(LeaseId(id), &packet));
    }
    let last_words = loop {
        let datagram = client.0.connection.receive_datagram().await.unwrap();
        if let Some((_, packet)) = fogline_protocol::split_route(datagram).filter(|(lease, _)| lease.0 == id)
        {
            channel.receive(now, packet);
        }
        if let Some(note) = channel.next_message().unwrap() {
            break note;
        }
    };
    assert!(
        matches!(&last_words, note::Body::Failed(reason) if reason.contains("its own epoch")),
        "{last_words:?}"
    );
}

#[tokio::test]
async fn a_group_that_is_sent_nonsense_fails_alone_and_the_third_time_is_quarantined() {
    let stack = dev(&[]);
    let mut client = greeted(&stack, TransportKind::Quic).await;
    for id in 1..=3 {
        let ticket = lease(&mut client, id).await;
        break_lease(&client, id).await;
        client.send(Body::Release(ticket)).await.unwrap();
    }
    // The third failure counts once its lease's thread has ended.
    for id in 4.. {
        match client.open(id, "a").await.unwrap() {
            to_game::Body::Opened(ticket) if id < 100 => client.send(Body::Release(ticket)).await.unwrap(),
            answer => {
                assert_denied(Ok(answer), "keeps failing");
                break;
            }
        }
    }
    assert!(matches!(client.open(200, "b").await, Ok(to_game::Body::Opened(_))));
    Player::offloaded(stack.access()).play(0.2);
}
