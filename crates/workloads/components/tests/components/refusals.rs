use std::time::{Duration, Instant};

use fogline_components::{Component, ComponentServer, Graph, Module, Owner, Side};
use fogline_lease::{Endpoint, Workload};
use fogline_protocol::{
    AssetHash, Epoch,
    lease::{Offer, note::Body},
};
use fogline_replication::Channel;

use crate::{
    guests::{mixer, module, wasm},
    rig::{Rig, Store},
};

#[track_caller]
fn assert_refused<T>(outcome: Result<T, fogline_components::Error>, words: &str) {
    let message = outcome.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(message.contains(words), "{message:?} does not say {words:?}");
}

#[test]
fn a_module_that_is_broken_oversized_or_reaches_out_is_refused_with_the_cause() {
    let (good, text) = (wasm(r#"(func (export "a"))"#), |text| wat::parse_str(text).unwrap());
    let cases = [
        (Vec::new(), "not a core WebAssembly module"),
        (b"(module)".into(), "in the binary format"),
        (good[..good.len() - 2].into(), "unexpected end"),
        ([good, vec![0; 4 << 20]].concat(), "the limit is 4 MiB"),
        (text("(module)"), "exports no memory"),
        (
            text(r#"(module (import "wasi_snapshot_preview1" "clock_time_get" (func)))"#),
            "\"clock_time_get\". A component has no files, network or clock",
        ),
        (
            text(r#"(module (import "fogline" "read" (func)) (memory (export "memory") 1))"#),
            "incompatible import type",
        ),
        (text(r#"(module (memory (export "memory") 1 1 shared))"#), "threads"),
        (text(r#"(module (memory (export "memory") 2000))"#), "it wanted 128000 KiB of memory"),
        (wasm("(table 999999 funcref)"), "a table of over 100000"),
        (
            wasm("(table 1 funcref) (func (table.set (i32.const 0) (ref.null func)))"),
            "such state cannot be moved",
        ),
        (wasm("(global (mut funcref) (ref.null func))"), "holds a reference"),
        (wasm("(func $spin (loop $again (br $again))) (start $spin)"), "as it started, it ran out of time"),
        (wasm(&format!("(func {})", "nop ".repeat(300_000))), "a function of over 256 KiB"),
    ];
    cases.into_iter().for_each(|(wasm, words)| assert_refused(Module::new(wasm), words));
}

#[test]
fn a_graph_whose_parts_do_not_go_together_is_refused_with_the_cause() {
    let one =
        |reads: &[&str], writes: &[&str]| Graph::new().input("in").then(mixer("a", reads, writes, false));
    let many = |count, side: Option<Side>| {
        let part = |index: usize| {
            side.into_iter().fold(mixer(&index.to_string(), &[], &["x"], false), Component::on)
        };
        (0..count).map(part).fold(Graph::new(), Graph::then)
    };
    let only = |component| Graph::new().then(component);
    let cases = [
        (Graph::new(), "no components"),
        (one(&["inn"], &["x"]), "\"a\" reads \"inn\", which nothing writes"),
        (one(&["x"], &["x"]), "\"a\" reads \"x\", before anything writes it"),
        (one(&[], &["in"]), "writes the input \"in\""),
        (one(&[], &["x", "x"]), "\"x\" is twice among the writes of \"a\""),
        (one(&[], &["x"]).value("in", []), "\"in\" is twice among its inputs and values"),
        (one(&[], &["x"]).output("y"), "no component writes the output \"y\""),
        (one(&[], &[""]), "a name has 0 bytes"),
        (one(&[], &["x"]).value("big", vec![0; 5 << 20]), "bytes in \"big\", and the limit is"),
        (many(9, None), "9 free components, and the limit is 8"),
        (many(17, Some(Side::Device)), "17 components, and the limit is 16"),
        (
            only(Component::new("a", &module(r#"(func (export "a") (param i32))"#).unwrap())),
            "exports no function \"a\"",
        ),
        (only(mixer("a", &[], &["x"], false).memory_bytes(1_000)), "starts with 64 KiB of memory"),
        (only(mixer("a", &[], &["x"], false).fuel(u64::MAX)), "1 to 500000000 fuel"),
    ];
    cases.into_iter().for_each(|(graph, words)| assert_refused(Owner::new(graph), words));
}

#[test]
fn a_call_that_does_not_fit_changes_nothing() {
    let graph = Graph::new().input("in").value("v", []).value("kept", []);
    let mut rig = Rig::new(
        graph.then(mixer("a", &["in", "v", "kept"], &["kept"], true).on(Side::Device)).output("kept"),
    );
    rig.send(b"early");
    assert_refused(rig.owner.send("v", b""), "no input called \"v\"");
    assert_refused(rig.owner.send("in", &vec![0; 4 << 20]), "at most 4 MiB");
    assert_refused(rig.owner.set("kept", b""), "\"kept\" cannot be set, since the component");
    assert_refused(rig.owner.place("a", None), "\"a\" cannot be placed");
    assert_refused(rig.owner.place("nobody", None), "no component called \"nobody\"");
    rig.assert_as_if_alone("kept");
}

#[test]
fn a_value_that_is_set_counts_from_the_next_pass_on() {
    let graph = Graph::new().value("v", [1]).then(mixer("a", &["v"], &["out"], false)).output("out");
    let mut rig = Rig::new(graph);
    for value in [None, Some(2), None, Some(1)] {
        value.into_iter().for_each(|value| rig.owner.set("v", &[value]).unwrap());
        rig.frame(true);
    }
    let outputs: Vec<_> = rig.outputs.iter().map(|output| output.get("out")).collect();
    assert!(outputs[0] != outputs[1] && outputs[1] == outputs[2] && outputs[0] == outputs[3]);
}

#[test]
fn a_worker_takes_no_more_modules_than_a_graph_can_have() {
    for (count, size, is_refused) in [(16, 4 << 20, false), (17, 100, true), (1, (4 << 20) + 1, true)] {
        let now = Instant::now();
        let (mut game, mut server) =
            (Channel::new(Epoch(1), 1_100, now), ComponentServer::new(Epoch(1), 60, now));
        for index in 0..count {
            game.send(Body::Offer(Offer { hash: AssetHash::of(&[index]).into(), size }));
        }
        std::iter::from_fn(|| game.poll_packet(now))
            .for_each(|packet| server.receive(now, &Endpoint::Owner, packet));
        server.poll(now, &Store::default(), &|| Duration::ZERO, |_, _| {});
        assert_eq!(
            server.lease().failure(),
            is_refused.then_some("a group has up to 16 modules, of 4 MiB each")
        );
    }
}
