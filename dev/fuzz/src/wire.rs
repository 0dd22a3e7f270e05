//! Fuzz targets for what comes over a connection: a lease's packets, and control messages.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_policy::{Profiles, placement::Scheduler, qoe_score, report};
use fogline_protocol::{
    Epoch, Motion, Name, ObjectId, Seq,
    bus::{OffloadRequest, SiteStatus, WorkerStatus},
    control::{Ask, Group, Hello, Link, Report, Site, Tier, ToGateway, to_gateway::Body},
    lease::{Checkpoint, Commands, Pace, Packet, State, View, note},
    limits::MAX_PACKET_BYTES,
    negotiate, split_route,
};
use fogline_replication::{Channel, Feed, Object, ObjectTable, Unpacker};
use fogline_transport::websocket::{Payload, unpack};
use prost::Message;

use crate::Target;

/// Makes one end of a lease, with a message queued that is too long for one packet.
fn channel(now: Instant) -> Channel {
    let mut channel = Channel::new(Epoch(2), MAX_PACKET_BYTES, now);
    channel.send(note::Body::Checkpoint(Checkpoint { data: vec![7; 1_500].into(), ..Checkpoint::default() }));
    channel
}

/// One object that moves and one that rests, and a feed of them.
fn scene() -> (ObjectTable, Feed) {
    let mut table = ObjectTable::default();
    for (index, motion) in [(0, Motion::default().awake()), (5, Motion::default())] {
        table.insert(Object {
            id: ObjectId::new(index, 0),
            motion,
            reach: 1.0,
            touched: Seq(0),
            jumped: Seq(0),
        });
    }
    let feed = Feed::new(60, &table, Seq(0));
    (table, feed)
}

/// Feeds one end of a lease the packets that the input lists.
fn receive(input: &[u8]) -> Option<()> {
    let mut now = Instant::now();
    let mut is_whole = true;
    let mut channel = channel(now);
    let mut unpacker = Unpacker::new(60);
    let (table, mut feed) = scene();
    for packet in Commands::decode(input).ok()?.commands {
        while channel.poll_packet(now).is_some() {}
        now += Duration::from_millis(30);
        let packet = unpacker.receive(&mut channel, now, packet).ok()?;
        if let Some((packet, samples)) = &packet {
            assert!(samples.iter().all(|sample| sample.after(10.0).is_finite()));
            if let Some(view) = &packet.view {
                feed.set_view(view);
            }
        }
        while channel.next_message().ok()?.is_some() {}
        feed.round(now, &table, &State::default(), &mut channel, drop);
        is_whole &= packet.is_some();
    }
    is_whole.then_some(())
}

pub(crate) const PACKETS: Target = Target {
    name: "packets",
    run: |input| receive(input).is_some(),
    seeds: || {
        let now = Instant::now();
        let mut other = channel(now);
        let mut own = channel(now);
        other.receive(now, own.poll_packet(now).unwrap_or_default());
        let mut commands: Vec<_> = std::iter::from_fn(|| other.poll_packet(now)).collect();
        let (table, mut feed) = scene();
        let view = View { policy: 2, period_ms: 1, focus: vec![1.0; 4], ..View::default() };
        feed.set_view(&view);
        for tick in 1..4 {
            let now = now + Channel::HEARTBEAT * tick;
            let header = State { tick: tick.into(), ..State::default() };
            feed.round(now, &table, &header, &mut other, |packet| commands.push(packet));
            for packet in &commands {
                _ = own.receive(now, packet.clone());
            }
            other.receive(now, own.packet(now, Packet::default()));
        }
        let pace = Some(Pace { rate: 1.0, ..Pace::default() });
        commands.push(other.packet(now, Packet { pace, view: Some(view), ..Packet::default() }));
        vec![Commands { commands, ..Commands::default() }.encode_to_vec()]
    },
};

fn decide(ask: Ask) {
    let mut scheduler = Scheduler::default();
    let now = Instant::now();
    for (name, tier) in [("hub", Tier::Cloud), ("edge", Tier::Edge)] {
        let worker = WorkerStatus {
            kind: "physics".into(),
            capacity_cores: 1.0,
            object_cost_us: 5.0,
            ..WorkerStatus::default()
        };
        let site = Some(Site { name: name.into(), tier: tier.into(), ..Site::default() });
        scheduler.on_site_status(now, SiteStatus { site, workers: vec![worker], ..SiteStatus::default() });
    }
    scheduler.serve(
        now,
        &Profiles::default(),
        vec![((), OffloadRequest { ask: Some(ask), ..OffloadRequest::default() })],
    );
}

/// Handles the input as one WebSocket message to a gateway.
fn handle_message(input: &[u8]) -> Option<()> {
    let message = match unpack(&Bytes::copy_from_slice(input)).ok()? {
        Payload::Control(message) => message,
        Payload::Datagram(datagram) => return split_route(datagram).map(drop),
        Payload::Ignored => return None,
    };
    match ToGateway::decode(message).ok()?.body? {
        Body::Hello(hello) => negotiate(&hello).ok().map(drop),
        Body::Report(report) => {
            report::check(&report, "").ok().map(|()| assert!((1.0..=5.0).contains(&qoe_score(&report))))
        }
        Body::Ask(ask) => report::check_ask(&ask, "").ok().map(|()| decide(ask)),
        Body::Attach(ticket) | Body::Release(ticket) => {
            let name = ticket.worker.parse::<Name>().ok()?;
            assert!(!name.as_str().contains(['.', '*', '>', ' ', '\r', '\n', '\t']));
            Some(())
        }
        _ => None,
    }
}

pub(crate) const CONTROL: Target = Target {
    name: "control",
    run: |input| handle_message(input).is_some(),
    seeds: || {
        let group = Group {
            name: "a".into(),
            kind: "physics".into(),
            objects: 9,
            awake: 9,
            tick_hz: 60,
            cores: 0.5,
            ..Group::default()
        };
        let links = vec![Link { site: "edge".into(), rtt_ms: 9.0, jitter_ms: 1.0, loss_percent: 1.0 }];
        let report =
            Report { fps: 20.0, target_fps: 60.0, groups: vec![group.clone()], links, ..Report::default() };
        let bodies = [
            Body::Hello(Hello { min_version: 1, max_version: 1, ..Hello::default() }),
            Body::Report(report.clone()),
            Body::Ask(Ask { group: Some(group), fps: 20.0, report: Some(report), ..Ask::default() }),
            Body::Attach(fogline_protocol::lease::Ticket {
                worker: "physics-1".into(),
                ..Default::default()
            }),
        ];
        bodies.map(|body| [vec![0], ToGateway { body: Some(body) }.encode_to_vec()].concat()).into()
    },
};
