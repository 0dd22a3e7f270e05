//! Pictures, and their stream to a client, in virtual time.

#![allow(clippy::unwrap_used)]

mod building;
mod scenes;
mod streaming;
mod wishes;
