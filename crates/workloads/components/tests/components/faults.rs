use fogline_components::{Component, Error, Graph, Side};

use crate::{
    guests::{mixer, module},
    rig::{MS, Rig, link},
};

/// What each does in its hundredth pass, and what the game is then told.
const FAULTS: [(&str, &str); 9] = [
    ("(loop $again (br $again))", "it ran out of time: it may use 1000000 fuel"),
    (
        "(loop $again (memory.fill (i32.const 0) (i32.const 0) (i32.const 65536)) (br $again))",
        "it ran out of time",
    ),
    (
        "(loop $again (drop (memory.grow (i32.const 16))) (br $again))",
        "it wanted 16448 KiB of memory, and its limit is 16384 KiB",
    ),
    ("(drop (i32.div_u (i32.const 1) (i32.const 0)))", "it trapped: integer divide by zero"),
    ("(call $deeper)", "it trapped: call stack exhausted"),
    (
        "(call $write (i32.const 0) (i32.const 65000) (i32.const 999))",
        "it trapped: out of bounds memory access",
    ),
    ("(drop (call $read (i32.const 1) (i32.const 0) (i32.const 0)))", "it asked for read 1, and declares 1"),
    ("(call $write (i32.const 3) (i32.const 0) (i32.const 0))", "it asked for write 3, and declares 1"),
    ("(call $fail (i32.const 8) (i32.const 8))", "it said: no  luck"),
];

#[test]
fn a_component_that_misbehaves_fails_in_the_same_pass_and_words_on_either_side() {
    for (misdeed, words) in FAULTS {
        let module = module(&format!(
            r#"(global $passes (mut i32) (i32.const 0)) (data (i32.const 8) "no\0a\1bluck") (func $deeper (call $deeper) (call $deeper))
            (func (export "rogue")
                (global.set $passes (i32.add (global.get $passes) (i32.const 1)))
                (if (i32.eq (global.get $passes) (i32.const 100)) (then {misdeed})))"#
        ));
        for side in [Side::Device, Side::Worker] {
            let rogue =
                Component::new("rogue", module.as_ref().unwrap()).reads(["in"]).writes(["x"]).fuel(1_000_000);
            let graph = Graph::new().input("in").then(rogue.on(side));
            let mut rig =
                Rig::new(graph.then(mixer("next", &["x"], &["out"], true).on(Side::Worker)).output("out"));
            rig.offer_worker(link(20, 1e3));
            rig.play(3_000 * MS);
            let Err(Error::Fault { component, pass: 100, cause, .. }) = rig.owner.begin() else {
                panic!("{misdeed} came to {:?}", rig.owner.fault())
            };
            assert!(component == "rogue" && cause.starts_with(words), "{cause}");
            assert_eq!(
                (rig.outputs.len(), rig.workers.len(), rig.notices.len()),
                (99, 0, 3),
                "{:?}",
                rig.notices
            );
        }
    }
}

#[test]
fn a_stateless_component_that_has_failed_is_run_again_on_a_new_instance() {
    let fragile = r#"(global $is_busy (mut i32) (i32.const 0)) (data (i32.const 8) "bad input")
        (func (export "fragile")
            (if (global.get $is_busy) (then unreachable))
            (global.set $is_busy (i32.const 1))
            (if (i32.gt_u (call $read (i32.const 0) (i32.const 0) (i32.const 0)) (i32.const 500))
                (then (call $fail (i32.const 8) (i32.const 9))))
            (global.set $is_busy (i32.const 0)))"#;
    let fragile =
        Component::new("fragile", &module(fragile).unwrap()).reads(["in"]).writes(["x"]).stateless();
    let graph = Graph::new().input("in").then(fragile.on(Side::Device));
    let mut rig = Rig::new(graph.then(mixer("next", &["x"], &["out"], true).on(Side::Worker)).output("out"));
    rig.offer_worker(link(20, 1e3));
    rig.play(1_200 * MS);
    rig.send(&[0; 501]);
    rig.play(2_000 * MS);
    let pass = rig.outputs.len() + 1;
    assert_eq!(
        rig.owner.begin().unwrap_err().to_string(),
        format!("the component \"fragile\" failed in pass {pass}: it said: bad input")
    );
}

#[test]
fn a_component_writes_at_most_4_mib_in_a_pass() {
    let flood = r#"(func (export "flood") (loop $again (call $write (i32.const 0) (i32.const 0) (i32.const 65536)) (br $again)))"#;
    let mut rig =
        Rig::new(Graph::new().then(Component::new("flood", &module(flood).unwrap()).writes(["out"])));
    rig.frame(true);
    assert_eq!(
        rig.owner.begin().unwrap_err().to_string(),
        "the component \"flood\" failed in pass 1: it wrote over 4 MiB"
    );
}

#[test]
fn a_nan_has_the_same_bits_on_every_machine() {
    let divide = r#"(func (export "nan")
        (f32.store (i32.const 0) (f32.div (f32.load (i32.const 0)) (f32.load (i32.const 4))))
        (call $write (i32.const 0) (i32.const 0) (i32.const 4)))"#;
    let graph = Graph::new().then(Component::new("nan", &module(divide).unwrap()).writes(["out"]));
    let mut rig = Rig::new(graph.output("out"));
    rig.frame(true);
    assert_eq!(rig.outputs[0].get("out").unwrap(), 0x7fc0_0000_u32.to_le_bytes());
}
