#![allow(clippy::unwrap_used)]

mod crowds;
mod differential;
mod gaps;
mod handover;
mod idleness;
mod leaps;
mod pacing;
mod parts;
mod peers;
mod prediction;
mod properties;
mod release_0_1;
mod scenes;
mod steering;
mod tally;
mod unread_poses;
mod vocabulary;
mod watchers;
