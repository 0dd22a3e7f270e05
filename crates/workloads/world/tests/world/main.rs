//! Whole worlds, in virtual time.

#![allow(clippy::unwrap_used)]

mod avatars;
mod cheats;
mod faults;
mod growth;
mod interest;
mod joints;
mod log;
mod meshes;
mod shots;
mod site;
