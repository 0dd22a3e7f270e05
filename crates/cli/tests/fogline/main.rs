//! The `fogline` binary as real processes, driven through the SDK, HTTP and the wire protocol.

#![allow(clippy::unwrap_used)]

mod commands;
mod connections;
mod crowds;
mod failures;
mod groups;
mod http;
mod paths;
mod player;
mod wire;

use std::path::Path;

use fogline_lab::stack::Stack;
use fogline_platform::servers::or_skip;

fn program() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_fogline"))
}

fn dev(flags: &[&str]) -> Stack {
    Stack::dev(program(), flags).unwrap()
}

/// The five services on NATS and Redis, unless those are not installed.
fn services() -> Option<Stack> {
    or_skip(Stack::services(program()))
}
