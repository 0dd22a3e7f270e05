//! The `fogline` binary as real processes, driven through the SDK, HTTP and the wire protocol.

#![allow(clippy::unwrap_used)]

mod autoscale;
mod commands;
mod components;
mod connections;
mod console;
mod crowds;
mod decide;
mod failures;
mod groups;
mod http;
mod languages;
mod limits;
mod links;
mod load;
mod models;
mod paths;
mod peers;
mod player;
mod reloading;
mod rendering;
mod replay;
mod reports;
mod shedding;
mod traces;
mod watching;
mod websocket;
mod wire;
mod worlds;

use std::path::{Path, PathBuf};

use fogline_lab::stack::Stack;
use fogline_platform::servers::or_skip;

fn program() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_fogline"))
}

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// A text file under `FOGLINE_TEST_DATA`, unless that is missing.
fn outside(name: &str) -> Option<String> {
    let data = std::env::var_os("FOGLINE_TEST_DATA").unwrap_or("FOGLINE_TEST_DATA is not set".into());
    let path = Path::new(&data).join(name);
    let bytes =
        std::fs::read(&path).map_err(|error| std::io::Error::new(error.kind(), path.display().to_string()));
    or_skip(bytes).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn dev(flags: &[&str]) -> Stack {
    Stack::dev(program(), flags).unwrap()
}

/// The five services on NATS and Redis, unless those are not installed.
fn services() -> Option<Stack> {
    or_skip(Stack::services(program()))
}
