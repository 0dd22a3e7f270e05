//! The site's shared worlds. Every replica follows the log of each, and one of them controls it.

mod berths;
mod control;

pub(crate) use berths::{Berth, Berths, deliver};
pub(crate) use control::control;
pub(crate) use fogline_archive::{Fault, State, World, Worlds};

pub(crate) const DISABLED: &str = "this site hosts no worlds: start its gateway with --enable-worlds";
