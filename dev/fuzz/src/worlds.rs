//! Fuzz targets for what a world's worker is sent by a player, and what it reads from the world's log.

use std::time::{Duration, Instant};

use bytes::Bytes;
use fogline_physics::{Body, Shape};
use fogline_protocol::{
    lease::{Commands, Packet},
    physics::Vector,
    world::{Action, Growth, Inputs, Rules, action},
};
use fogline_replication::Conditions;
use fogline_testkit::world::{Rig, ground, spec};
use fogline_world::{LogReader, Partition};
use glam::Vec3;
use prost::Message;

use crate::Target;

/// A world with a ball, and a player who has joined.
fn world() -> Option<Rig> {
    let ball = Body::dynamic(Shape::sphere(0.5)).at([2.0, 1.0, 0.0]);
    let mut spec = spec(Rules::defaults(), Growth::defaults(), &[Vec3::ZERO], &[ground(), ball]);
    spec.props = spec.objects[1..].into();
    let mut rig = Rig::new(Instant::now(), spec, 1).ok()?;
    rig.join("player", Conditions::default());
    rig.run(Duration::from_millis(900)).ok().map(|()| rig)
}

/// Sends a world what the input lists: a player's `Inputs` and `Action`s, alternately.
fn play(input: &[u8]) -> Option<()> {
    let messages = Commands::decode(input).ok()?.commands;
    let mut rig = world()?;
    for pair in messages.chunks_exact(2).take(8) {
        let action = Action::decode(pair[1].clone()).ok()?;
        let now = rig.now;
        let client = rig.clients.get_mut("player")?;
        client.links[0]
            .send(now, Packet { inputs: pair[0].clone(), ..Packet::default() }.encode_to_vec().into());
        client.player.send_action(action.at, action.what?);
        assert!(rig.run(Duration::from_millis(100)).is_ok(), "the world has sent or logged nonsense");
    }
    assert!(rig.clients["player"].player.motions().all(|(_, motion)| motion.is_finite()));
    Some(())
}

pub(crate) const PLAYER: Target = Target {
    name: "world-player",
    run: |input| play(input).is_some(),
    seeds: || {
        let along = Some(Vector { x: 1.0, y: 0.0, z: 0.0 });
        let mut commands = Vec::new();
        let actions = [
            action::What::Shot(action::Shot { direction: along, seen: 24.0, from: 27.0 }),
            action::What::Place(action::Place { prop: 0, position: along, velocity: along }),
            action::What::Push(action::Push { id: 3, impulse: along }),
            action::What::Remove(3),
        ];
        for (what, tick) in actions.into_iter().zip((32..).step_by(3)) {
            commands
                .push(Inputs { avatar: 2, tick, numbers: [90, -9, 7, 1].repeat(3) }.encode_to_vec().into());
            commands.push(
                Action { at: tick as f64, what: Some(what), ..Action::default() }.encode_to_vec().into(),
            );
        }
        vec![Commands { commands, ..Commands::default() }.encode_to_vec()]
    },
};

/// Reads the log records that the input lists, and runs a partition of the world that they describe.
fn read(input: &[u8]) -> Option<()> {
    let mut reader = LogReader::default();
    let mut world_state = None;
    for (record, position) in Commands::decode(input).ok()?.commands.into_iter().zip(1..) {
        let (first, decoded) = reader.read(position, record).ok()?;
        world_state = world_state.or(first);
        if let Some(world_state) = &mut world_state
            && let Some(decoded) = decoded
        {
            _ = world_state.apply(&decoded);
        }
    }
    let world_state = world_state?;
    let now = Instant::now();
    let mut partition = Partition::new(world_state.layout().partitions.first()?.id, world_state, now, 1_000);
    for step in 0..3 {
        _ = partition.turn(now + Duration::from_millis(40) * step, &|_| Ok(()), &mut |_| {});
    }
    Some(())
}

pub(crate) const LOG: Target = Target {
    name: "world-log",
    run: |input| read(input).is_some(),
    seeds: || {
        let commands: Vec<Bytes> = world().map(|rig| rig.records).unwrap_or_default();
        vec![Commands { commands, ..Commands::default() }.encode_to_vec()]
    },
};
