//! What one game's misbehaviour does to the services and to other games.
//!
//! The game that misbehaves runs at the lowest priority, since it stands for other machines. The services keep their
//! usual priority.

mod flood;
pub(super) mod flooder;
mod greedy;
pub(super) mod greedy_game;
mod victim;

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

pub(super) fn run(seconds: Option<u32>, seed: u64, only: &[String]) -> Result<Value> {
    let length = |usual| Duration::from_secs(seconds.unwrap_or(usual).into());
    let mut runs = vec!["flood", "greedy"];
    super::choose(&mut runs, only, |name| name.to_string())?;
    let mut figures = if runs.contains(&"flood") { flood::run(length(30))? } else { json!({}) };
    if runs.contains(&"greedy") {
        figures["greedy"] = greedy::run(length(600), seed)?;
    }
    Ok(figures)
}
