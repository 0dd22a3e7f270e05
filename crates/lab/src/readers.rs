//! Each of this crate's file readers, and what its command does next, on bytes in memory. They are for the fuzzer.

use anyhow::Result;

use crate::files::text;

pub fn capture(file: &[u8]) -> Result<()> {
    crate::replay::rehearse(&text(file))
}

pub fn situation(file: &[u8]) -> Result<()> {
    crate::decide::rehearse(&text(file))
}

pub fn scenario(file: &[u8]) -> Result<()> {
    crate::path::scenario::parse(file).map(drop)
}

pub fn player_counts(file: &[u8]) -> Result<()> {
    crate::experiments::autoscale::trace::parse(&text(file)).map(drop)
}

pub fn model(file: &[u8]) -> Result<()> {
    crate::herd::Model::parse(file, None).map(drop)
}

pub fn link_trace(file: &[u8]) -> Result<()> {
    crate::link::trace::parse(&text(file)).map(drop)
}
