//! The Fogline SDK as a C library. `sdk/c/include/fogline.h` is generated from this crate, and the C# bindings from
//! that header. Built for WebAssembly, it is also the module behind `sdk/js`.
//!
//! Each function runs its body in `outcome::call`, touches its caller's memory only through `memory`, and finds its
//! objects through `handles`.

#![cfg_attr(
    target_family = "wasm",
    allow(dead_code, unused_imports, reason = "a page has no peers, and no trust of its own")
)]

mod ai;
mod bodies;
mod causes;
mod characters;
mod colliders;
mod components;
mod config;
mod events;
mod fields;
mod floats;
mod graphs;
mod groups;
mod handles;
mod joints;
mod levels;
mod links;
mod math;
mod memory;
mod nav_builders;
mod nav_queries;
mod navmeshes;
mod orders;
mod outcome;
/// cbindgen:ignore
#[cfg(target_family = "wasm")]
mod page;
mod physics;
mod placements;
mod queries;
mod routes;
mod saving;
mod sessions;
mod shapes;
mod solver;
mod views;
mod watches;
mod worlds;
