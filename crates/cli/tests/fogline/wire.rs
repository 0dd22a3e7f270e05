//! The gateway against a client that speaks the protocol itself, and gets it wrong.

use fogline_lab::stack::Stack;
use fogline_protocol::{
    control::{
        Ask, Group, Hello, Open, Report, ToGame, ToGateway, open::Permission, to_game, to_gateway::Body,
    },
    lease::Ticket,
};
use fogline_quic::{ControlReader, ControlWriter, control};
use wtransport::{ClientConfig, Connection, Endpoint, tls::Sha256Digest};

use crate::{dev, http::credentials, player::Player};

struct Client {
    connection: Connection,
    writer: ControlWriter<ToGateway>,
    reader: ControlReader<ToGame>,
    hello: Hello,
}

fn group(name: &str) -> Option<Group> {
    Some(Group { name: name.into(), kind: "physics".into(), tick_hz: 60, ..Group::default() })
}

fn open(lease: u32, name: &str, permission: Permission) -> Body {
    Body::Open(Open { lease, epoch: 2, group: group(name), permission: Some(permission) })
}

impl Client {
    async fn connect(stack: &Stack) -> Self {
        let credentials = credentials(&stack.url(), "{}");
        let hashes = credentials
            .certificate_hashes
            .iter()
            .map(|hash| Sha256Digest::new(hex::decode(hash).unwrap().try_into().unwrap()));
        let config = ClientConfig::builder()
            .with_bind_address(([127, 0, 0, 1], 0).into())
            .with_server_certificate_hashes(hashes);
        let connection = Endpoint::client(config.build()).unwrap().connect(&credentials.url).await.unwrap();
        let (writer, reader) = control(connection.open_bi().await.unwrap().await.unwrap());
        let hello = Hello { min_version: 1, max_version: 1, token: credentials.token, ..Hello::default() };
        Self { connection, writer, reader, hello }
    }

    async fn greeted(stack: &Stack) -> Self {
        let mut client = Self::connect(stack).await;
        assert!(matches!(client.ask(Body::Hello(client.hello.clone())).await, to_game::Body::Welcome(_)));
        client
    }

    async fn ask(&mut self, body: Body) -> to_game::Body {
        _ = self.writer.send(ToGateway { body: Some(body) }).await;
        self.reader.next().await.unwrap().body.unwrap()
    }

    async fn is_denied(&mut self, body: Body, cause: &str) {
        let reason = match self.ask(body).await {
            to_game::Body::Rejection(rejection) => rejection.reason,
            to_game::Body::Refusal(refusal) => refusal.reason,
            other => panic!("{other:?}"),
        };
        assert!(reason.contains(cause), "{reason}");
    }

    async fn grant(&mut self, name: &str) -> Permission {
        let answer = self.ask(Body::Ask(Ask { group: group(name), ..Ask::default() })).await;
        let to_game::Body::Decision(decision) = answer else { panic!("{answer:?}") };
        Permission::Grant(decision.grant)
    }

    async fn lease(&mut self, id: u32) -> Ticket {
        let grant = self.grant("a").await;
        let to_game::Body::Opened(ticket) = self.ask(open(id, "a", grant)).await else { panic!("refused") };
        ticket
    }
}

#[tokio::test]
async fn a_bad_handshake_is_rejected_with_its_cause() {
    let stack = dev(&[]);
    let future = Hello { min_version: 7, max_version: 9, ..Hello::default() };
    Client::connect(&stack).await.is_denied(Body::Hello(future), "versions 7 to 9").await;
    Client::connect(&stack).await.is_denied(Body::Report(Report::default()), "must be a hello").await;
    let theirs = credentials(&stack.url(), "{}").token;
    Client::greeted(&stack).await.is_denied(Body::Renew(theirs), "for another session").await;

    let mut flood = Client::greeted(&stack).await;
    while flood.writer.send(ToGateway::default()).await.is_ok() {}
    flood.is_denied(Body::Report(Report::default()), "too many control messages").await;
}

#[tokio::test]
async fn a_grant_or_ticket_is_no_use_to_another_session() {
    let stack = dev(&[]);
    let (mut owner, mut other) = (Client::greeted(&stack).await, Client::greeted(&stack).await);
    let (grant, ticket) = (owner.grant("a").await, owner.lease(1).await);
    other.is_denied(open(2, "a", grant.clone()), "for another session").await;
    owner.is_denied(open(2, "b", grant), "for another group").await;
    other
        .is_denied(open(2, "a", Permission::Grant(other.hello.token.clone())), "the grant is malformed")
        .await;
    other.is_denied(open(2, "a", Permission::Replaces(ticket.clone())), "no such lease").await;
    other.writer.send(ToGateway { body: Some(Body::Release(ticket.clone())) }).await.unwrap();
    other.is_denied(Body::Attach(ticket.clone()), "no such lease").await;
    other
        .is_denied(Body::Attach(Ticket { worker: "*.>".into(), lease: 1, key: String::new() }), "malformed")
        .await;
    assert_eq!(owner.lease(1).await, ticket, "a repeated request names the same lease");
    assert_eq!(stack.metric("dev", "fogline_physics_worker_admissions_total"), Some(1.0));
}

#[tokio::test]
async fn a_lease_that_is_sent_nonsense_fails_alone() {
    use fogline_protocol::{Epoch, LeaseId, lease::note, route};
    let stack = dev(&[]);
    let mut client = Client::greeted(&stack).await;
    client.lease(1).await;
    let now = std::time::Instant::now();
    let mut channel = fogline_replication::Channel::new(Epoch(2), 1_000, now);
    channel
        .send(note::Body::Checkpoint(fogline_protocol::lease::Checkpoint { epoch: 9, ..Default::default() }));
    for packet in [vec![].into(), vec![0xff; 900].into(), channel.poll_packet(now).unwrap()] {
        client.connection.send_datagram(route(LeaseId(1), &packet)).unwrap();
    }
    let last_words = loop {
        let datagram = client.connection.receive_datagram().await.unwrap();
        channel.receive(now, fogline_protocol::unroute(datagram.payload()).unwrap().1);
        if let Some(note) = channel.next_note().unwrap() {
            break note;
        }
    };
    assert!(
        matches!(&last_words, note::Body::Failed(reason) if reason.contains("its own epoch")),
        "{last_words:?}"
    );
    Player::offloaded(stack.access()).play(0.2);
}
