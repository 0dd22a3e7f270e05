//! Component groups in virtual time, with real modules.

#![allow(clippy::unwrap_used)]

mod faults;
mod guests;
mod moving;
mod planning;
mod refusals;
mod rig;
