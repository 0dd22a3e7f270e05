//! Fuzz targets for what a render worker is sent: a thin client's `Wish` and inputs, and the bodies of a group.

use std::time::{Duration, Instant};

use fogline_lease::{Endpoint, Workload};
use fogline_physics::{Blueprint, Body, Command, Level, PhysicsDescription, Shape};
use fogline_protocol::{
    ObjectId, Pose,
    lease::{Commands, Packet, note::Body as NoteBody},
    limits::MAX_PACKET_BYTES,
    render::{self as wire, Inputs, Note, Wish, note},
};
use fogline_render::{Camera, DrawList, Proxy, RenderableCache, SceneObject};
use fogline_replication::{Channel, Conditions};
use fogline_simulation::{Assets, Description};
use fogline_testkit::render::{EPOCH, FRAME, NoStore, Rig};
use glam::Vec3;
use prost::Message;

use crate::Target;

fn camera() -> wire::Camera {
    wire::Camera {
        target: vec![0.0; 3],
        yaw: 1.0,
        pitch: 0.5,
        distance: 9.0,
        field: 1.0,
        width: 640,
        height: 360,
    }
}

/// Feeds a render proxy the two things that the input lists: a `Note`, and then `Inputs`.
fn thin_client(input: &[u8]) -> Option<()> {
    let [wish, inputs] = Commands::decode(input).ok()?.commands.try_into().ok()?;
    let mut now = Instant::now();
    let mut proxy = Proxy::new(EPOCH, 60, now);
    let mut client = Channel::new(EPOCH, MAX_PACKET_BYTES, now);
    client.send(NoteBody::Render(wish));
    for _ in 0..4 {
        now += FRAME;
        proxy.receive(
            now,
            &Endpoint::Owner,
            client.packet(now, Packet { inputs: inputs.clone(), ..Packet::default() }),
        );
        proxy.poll(now, &NoStore, &Duration::default, |_, _| {});
    }
    // The proxy above has no scene, so the inputs are also tried on a rig that has something to draw.
    let renderable = RenderableCache::default().renderable_for(
        ObjectId::new(0, 0),
        &Body::fixed(Shape::cube(3.0)),
        &NoStore,
    );
    let mut rig = Rig::new(Conditions::default(), 0, Wish::default(), None);
    rig.client.inputs = Inputs::decode(inputs).ok()?;
    for _ in 0..6 {
        rig.frame(&[SceneObject { key: (0, 0), renderable: &renderable, motion: Default::default() }])
            .ok()?;
    }
    proxy.last_step().map(drop)
}

fn wish_and_inputs() -> Vec<Vec<u8>> {
    let wish = Wish {
        passes: vec!["a.b".into()],
        world: "c".into(),
        meshes: vec![7],
        budget_kbps: 900,
        paints: vec![Default::default()],
    };
    let inputs = Inputs { notes: 1, camera: Some(camera()), walk: vec![1.0, 0.0], jumps: 1, shots: 1 };
    let commands = vec![
        Note { body: Some(note::Body::Wish(wish)) }.encode_to_vec().into(),
        inputs.encode_to_vec().into(),
    ];
    vec![Commands { commands, ..Commands::default() }.encode_to_vec()]
}

pub(crate) const THIN_CLIENT: Target =
    Target { name: "thin-client", run: |input| thin_client(input).is_some(), seeds: wish_and_inputs };

/// Builds a draw list for one body. The input is a command that spawns the body, or an OBJ file.
fn body(input: &[u8]) -> Option<()> {
    let body = match PhysicsDescription::decode_command(input.to_vec().into(), &Assets::new()) {
        Ok(Command::Spawn { body, .. }) => Body::clone(&body),
        _ => Body::fixed(Level::from_obj(input).ok()?),
    };
    let renderable = RenderableCache::default().renderable_for(ObjectId::new(0, 0), &body, &NoStore);
    let objects = [SceneObject { key: (0, 0), renderable: &renderable, motion: body.motion }];
    DrawList::build(&objects, &Camera::new(&camera(), Vec3::ZERO)?, 1.0).batches().next().map(drop)
}

fn bodies() -> Vec<Vec<u8>> {
    let parts = [Shape::capsule(1.0, 0.5), Shape::hull([Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::Z])];
    let body = Blueprint::new(Body::dynamic(Shape::compound(parts.map(|part| (Pose::at(Vec3::X), part)))));
    let spawn = body.map(|body| {
        PhysicsDescription::encode_command(&Command::Spawn { id: ObjectId::new(0, 0), body: body.into() })
            .into()
    });
    spawn.into_iter().chain([b"v 0 0 0\nv 90 0 0\nv 0 1 9\nv 5 5 5\nf 1 2 3\nf 2 3 4\n".into()]).collect()
}

pub(crate) const BODY: Target = Target { name: "body", run: |input| body(input).is_some(), seeds: bodies };
