//! Plays each game without the plug-in, and then with it on a real worker that is 80 ms away.

#![allow(clippy::unwrap_used)]

mod bodies;
mod crowd;
mod events;
mod examples;
mod game;
mod near;
mod placement;
mod time;
