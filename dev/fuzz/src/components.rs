//! Fuzz targets for what a component worker is sent: a module, and then the messages of a lease.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_components::{ComponentServer, Module};
use fogline_lease::{AssetStore, Endpoint, Lookup, Workload};
use fogline_protocol::{
    AssetHash, Epoch,
    components::{Begin, Graph, Note, State, Value, graph, note::Body as NoteBody},
    lease::{Commands, Offer, note::Body},
    limits::MAX_PACKET_BYTES,
};
use fogline_replication::Channel;
use prost::Message;

use crate::Target;

/// `(module (memory (export "memory") 1) (global (mut i32) (i32.const 0)) (func (export "a")))`
const WASM: &[u8] =
    b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x05\x03\x01\0\x01\x06\x06\x01\x7f\x01\x41\0\x0b\
    \x07\x0e\x02\x06memory\x02\0\x01a\0\0\x0a\x04\x01\x02\0\x0b";

pub(crate) const MODULE: Target =
    Target { name: "module", run: |wasm| Module::new(wasm).is_ok(), seeds: || vec![WASM.into()] };

pub(crate) const MODEL: Target = Target {
    name: "model",
    run: |file| fogline_sample::herd::Model::parse(file, None).is_ok(),
    seeds: || vec![fogline_sample::herd::BUILT_IN_MODEL.into()],
};

/// An asset store that has the module `WASM` under every hash.
struct Store;

thread_local!(static COMPILED: RefCell<Option<Module>> = RefCell::new(Module::new(WASM).ok()));

impl AssetStore<Module> for Store {
    fn get(&self, _: AssetHash) -> Lookup<Module> {
        COMPILED.with_borrow(|module| module.clone().map_or(Lookup::Missing, Lookup::Ready))
    }

    fn put(&self, _: AssetHash, _: Bytes) {}
}

/// Feeds a component lease the messages that the input lists. Returns whether it ran a pass and did not fail.
fn server(input: &[u8]) -> bool {
    let mut now = Instant::now();
    let Ok(Commands { commands, .. }) = Commands::decode(input) else { return false };
    let mut server = ComponentServer::new(Epoch(2), 60, now);
    let mut owner = Channel::new(Epoch(2), MAX_PACKET_BYTES, now);
    let offer = Body::Offer(Offer { hash: AssetHash::of(WASM).into(), size: WASM.len() as u64 });
    for note in [offer].into_iter().chain(commands.into_iter().take(16).map(Body::Components)) {
        owner.send(note);
        now += Channel::HEARTBEAT;
        while let Some(packet) = owner.poll_packet(now) {
            server.receive(now, &Endpoint::Owner, packet);
        }
        server.poll(now, &Store, &Duration::default, |_, packet| _ = owner.receive(now, packet));
    }
    server.lease().failure().is_none() && server.last_step().is_some_and(|step| step.tick.0 > 0)
}

fn lease() -> Vec<u8> {
    let names = |names: &[&str]| names.iter().copied().map(String::from).collect();
    let component = graph::Component {
        name: "a".into(),
        module: AssetHash::of(WASM).into(),
        export: "a".into(),
        reads: names(&["in", "kept"]),
        writes: names(&["kept"]),
        is_stateless: false,
        memory_bytes: 1 << 20,
        fuel: 1_000,
    };
    let graph = Graph {
        inputs: names(&["in"]),
        values: names(&["kept"]),
        components: vec![component],
        outputs: names(&["kept"]),
    };
    let state = State { memory_pages: 2, runs: vec![Default::default()], globals: vec![1; 16].into() }
        .encode_to_vec();
    let value =
        |pass, wire, data: &[u8]| NoteBody::Value(Value { pass, wire, data: Some(data.to_vec().into()) });
    let begin = |pass| NoteBody::Begin(Begin { pass, remote: 1, is_checkpoint: true, is_last: false });
    let bodies = [
        NoteBody::Graph(graph),
        begin(1),
        value(1, 0, b"x"),
        value(1, 1, b""),
        value(1, 3, &state),
        begin(2),
        value(2, 0, b""),
        NoteBody::Probe(9),
    ];
    let commands = bodies.map(|body| Note { body: Some(body) }.encode_to_vec().into()).into();
    Commands { commands, ..Commands::default() }.encode_to_vec()
}

pub(crate) const LEASE: Target = Target { name: "component-lease", run: server, seeds: || vec![lease()] };
