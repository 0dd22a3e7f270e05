//! Whole worlds, in virtual time.

#![allow(clippy::unwrap_used)]

mod avatars;
mod cheats;
mod faults;
mod growth;
mod log;
mod shots;
mod sight;
mod site;
