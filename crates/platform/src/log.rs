//! The flag that says what a process logs.

use std::io::IsTerminal;

use tracing_subscriber::{EnvFilter, filter::LevelFilter};

const USUAL: &str = "warn,fogline=info,async_nats=off";

#[derive(Debug, clap::Args)]
pub struct Log {
    /// What to log to stderr: a level, or filters such as `warn,fogline_worker=debug`
    #[arg(long, global = true, env = "FOGLINE_LOG", value_name = "FILTER", value_parser = log_filter)]
    log: Option<String>,
}

fn log_filter(text: &str) -> Result<String, String> {
    // The library would take a misspelt level for the name of a module, and log nothing.
    if text.split(',').any(|part| !part.contains('=') && part.parse::<LevelFilter>().is_err()) {
        return Err("give off, error, warn, info, debug or trace, or MODULE=LEVEL".into());
    }
    EnvFilter::try_new(text).map(|_| text.into()).map_err(|error| error.to_string())
}

impl Log {
    /// `instead` replaces the usual filter, if the flag was not given.
    pub fn start(&self, instead: Option<&str>) {
        let logs =
            tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal());
        logs.with_target(false).with_env_filter(self.log.as_deref().or(instead).unwrap_or(USUAL)).init();
    }
}
