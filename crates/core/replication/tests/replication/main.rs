#![allow(clippy::unwrap_used)]

mod channel;
mod codec;
mod feed;
mod harness;
