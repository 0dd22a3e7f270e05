#![allow(clippy::unwrap_used)]

mod crowd_copies;
mod debris;
mod goals;
mod levels;
mod plaza;
mod throngs;
