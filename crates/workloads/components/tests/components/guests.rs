//! Modules for the tests.

use std::sync::LazyLock;

use fogline_components::{Component, Error, Module};

pub fn wasm(fields: &str) -> Vec<u8> {
    let imports = r#"
        (import "fogline" "read" (func $read (param i32 i32 i32) (result i32)))
        (import "fogline" "write" (func $write (param i32 i32 i32)))
        (import "fogline" "fail" (func $fail (param i32 i32)))
        (memory (export "memory") 1)"#;
    wat::parse_str(format!("(module {imports} {fields})")).unwrap()
}

pub fn module(fields: &str) -> Result<Module, Error> {
    Module::new(wasm(fields))
}

/// The size of a mixer's second write. Its first has eight bytes.
pub const BULK_BYTES: usize = 6_000;

/// Hashes its reads. With state, it also takes in a global that it does not export, a word that its data has set, and a page that it has grown.
static MIXERS: LazyLock<Module> = LazyLock::new(|| {
    let mut fields = format!(
        r#"(global $hash (mut i64) (i64.const 0)) (data (i32.const 0) "seed")
        (func $mix (param $reads i32) (param $writes i32) (param $keeps i32) (local $h i64) (local $at i32)
            (if (local.get $keeps) (then
                (if (i32.lt_u (memory.size) (i32.const 2)) (then (drop (memory.grow (i32.const 1)))))
                (local.set $h (i64.add (global.get $hash) (i64.xor (i64.load (i32.const 0)) (i64.load (i32.const 70000)))))))
            (block $done (loop $each
                (br_if $done (i32.eqz (local.get $reads)))
                (local.set $reads (i32.sub (local.get $reads) (i32.const 1)))
                (local.set $at (call $read (local.get $reads) (i32.const 1024) (i32.const 30000)))
                (local.set $h (i64.add (i64.rotl (local.get $h) (i64.const 7)) (i64.extend_i32_u (local.get $at))))
                (loop $bytes
                    (br_if $each (i32.eqz (local.get $at)))
                    (local.set $at (i32.sub (local.get $at) (i32.const 1)))
                    (local.set $h (i64.mul (i64.xor (local.get $h) (i64.load8_u offset=1024 (local.get $at))) (i64.const 1099511628211)))
                    (br $bytes))))
            (global.set $hash (i64.mul (local.get $h) (i64.const 3)))
            (i64.store (i32.const 0) (i64.and (local.get $h) (i64.const 1)))
            (if (local.get $keeps) (then (i64.store (i32.const 70000) (i64.rotl (local.get $h) (i64.const 9)))))
            (i64.store (i32.const 40000) (local.get $h))
            (call $write (i32.const 0) (i32.const 40000) (i32.const 8))
            (if (i32.eq (local.get $writes) (i32.const 2)) (then (call $write (i32.const 1) (i32.const 40000) (i32.const {BULK_BYTES})))))"#
    );
    for (reads, writes, keeps) in (0..16).map(|bits| (bits & 3, 1 + (bits >> 2 & 1), bits >> 3)) {
        let call = format!("(call $mix (i32.const {reads}) (i32.const {writes}) (i32.const {keeps}))");
        fields += &format!(r#"(func (export "{reads} {writes} {keeps}") {call})"#);
    }
    module(&fields).unwrap()
});

/// It takes up to three reads, and one or two writes.
pub fn mixer(name: &str, reads: &[&str], writes: &[&str], keeps_state: bool) -> Component {
    let export = format!("{} {} {}", reads.len(), writes.len(), u8::from(keeps_state));
    let component =
        Component::new(name, &MIXERS).export(export).reads(reads.to_vec()).writes(writes.to_vec());
    if keeps_state { component } else { component.stateless() }
}
