//! Skeletal animation of a herd, as five components. `crates/lab/src/herd` declares their graph, and gives them the model.

mod context;
mod pose;
mod reach;
mod sample;
mod skin;
mod think;
