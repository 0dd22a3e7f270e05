//! The rigs and servers that tests and experiments share. Nothing that ships imports it.
//!
//! [`servers`] and [`stack`] start real processes on loopback. [`offload`], [`world`] and [`render`] each join the parties of one
//! feature by emulated links, in virtual time.

pub mod cgroup;
pub mod client;
pub mod offload;
pub mod render;
pub mod render_scene;
pub mod rogue;
pub mod servers;
pub mod stack;
pub mod world;
