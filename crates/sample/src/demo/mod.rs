//! `fogline demo`: a game falls behind, is helped, loses its helper, and is helped again. Then a player
//! touches what a worker runs.

mod dashboard;
mod script;
mod view;

use std::{
    io::{IsTerminal, Write},
    sync::mpsc,
};

use anyhow::{Result, anyhow};
use fogline_platform::CancellationToken;
use fogline_sdk::Access;
use fogline_tools::positive;

use self::view::View;
use crate::game::Second;

#[derive(Debug, clap::Args)]
pub struct Settings {
    /// When to end, if the player has not finished the playground by then
    #[arg(long, env = "FOGLINE_SECONDS", default_value = "50", value_name = "N", value_parser = positive)]
    seconds: f32,
}

/// The services that the demo's game talks to.
pub trait Platform: Send {
    fn access(&self) -> Access;
    /// The address of the gateway's `console` or `view` page, with the API key in it.
    fn page(&self, name: &str) -> String;
    fn start_workers(&mut self);
    /// Stops the workers with no warning to the game, as a crash would.
    fn kill_workers(&mut self);
}

/// What the game's thread sends to the thread that shows the demo.
#[derive(Debug)]
enum Update {
    Second(Second),
    /// A line of the log, with its time in seconds.
    Line(f32, String),
    Views([View; 2]),
    /// The address at which a thin client shows the pile, or the playground.
    Link(String),
    Summary(Vec<String>),
}

pub fn run(settings: &Settings, platform: &mut dyn Platform, stop: &CancellationToken) -> Result<()> {
    let (updates, received) = mpsc::channel();
    let console = platform.page("console");
    writeln!(std::io::stdout(), "Console: {console}")?;
    std::thread::scope(|scope| {
        let game_thread = scope.spawn(move || script::run(settings.seconds, platform, stop, &updates));
        let shown = if std::io::stdout().is_terminal() {
            dashboard::show(&received, settings.seconds, console, stop)
        } else {
            Ok(())
        };
        let shown = shown.and_then(|()| print(&received)).inspect_err(|_| stop.cancel());
        game_thread.join().map_err(|_| anyhow!("the demo's game crashed"))?.and(shown)
    })
}

fn print(updates: &mpsc::Receiver<Update>) -> Result<()> {
    let mut out = std::io::stdout();
    let mut count = 0;
    for update in updates {
        match update {
            Update::Second(second) => {
                count += 1;
                writeln!(out, "{count:>3} s  {second}")?;
            }
            Update::Line(at, line) => writeln!(out, "  -> {at:.1} s: {line}")?,
            Update::Summary(lines) => writeln!(out, "\n{}", lines.join("\n"))?,
            Update::Link(link) => writeln!(out, "In 3D: {link}")?,
            Update::Views(_) => {}
        }
    }
    Ok(())
}
