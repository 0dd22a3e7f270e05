//! The flags that say what a process logs, and how.

use std::{fmt, io::IsTerminal};

use serde_json::{Map, Value};
use tracing::{Event, Subscriber};
use tracing_subscriber::{
    EnvFilter, Layer,
    filter::LevelFilter,
    fmt::{
        FmtContext, FormatEvent, FormatFields, FormattedFields,
        format::{JsonFields, Writer},
        time::{FormatTime, SystemTime},
    },
    layer::SubscriberExt,
    registry::LookupSpan,
    util::SubscriberInitExt,
};

use crate::Traces;

const DEFAULT_FILTER: &str = "warn,fogline=info,async_nats=off";

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For a person
    Text,
    /// One flat object on each line
    Json,
}

#[derive(Debug, clap::Args)]
pub struct LogSettings {
    /// What to log to stderr: a level, or filters such as `warn,fogline_worker=debug`
    #[arg(long, global = true, env = "FOGLINE_LOG", value_name = "FILTER", value_parser = log_filter)]
    log: Option<String>,
    /// How to write the log
    #[arg(long, global = true, env = "FOGLINE_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: Format,
}

fn log_filter(text: &str) -> Result<String, String> {
    // The library would take a misspelt level for the name of a module, and log nothing.
    if text.split(',').any(|part| !part.contains('=') && part.parse::<LevelFilter>().is_err()) {
        return Err("give off, error, warn, info, debug or trace, or MODULE=LEVEL".into());
    }
    EnvFilter::try_new(text).map(|_| text.into()).map_err(|error| error.to_string())
}

/// Writes each event as one flat JSON object. The library's own format nests a span's fields, so `trace_id` would not
/// be in the same place on every line.
struct FlatJson;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for FlatJson {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, JsonFields>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut time = String::new();
        let mut own = String::new();
        let mut line = Map::new();
        SystemTime.format_time(&mut Writer::new(&mut time))?;
        context.format_fields(Writer::new(&mut own), event)?;
        let spans = context.event_scope().into_iter().flat_map(|scope| scope.from_root());
        let inherited = spans
            .filter_map(|span| Some(span.extensions().get::<FormattedFields<JsonFields>>()?.fields.clone()));
        line.extend(
            inherited.chain([own]).filter_map(|json| serde_json::from_str::<Map<_, _>>(&json).ok()).flatten(),
        );
        let level = event.metadata().level().as_str();
        let target = event.metadata().target();
        line.extend(
            [("timestamp", &*time), ("level", level), ("target", target)]
                .map(|(key, text)| (key.into(), text.into())),
        );
        writeln!(out, "{}", Value::Object(line))
    }
}

impl LogSettings {
    /// Starts logging, and passes the spans of traces to `traces`. `instead` replaces the default filter, if `--log`
    /// was not given.
    pub fn start(&self, instead: Option<&str>, traces: &Traces) {
        let filter = EnvFilter::new(self.log.as_deref().or(instead).unwrap_or(DEFAULT_FILTER));
        let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let logs = match self.log_format {
            Format::Text => logs.with_ansi(std::io::stderr().is_terminal()).with_target(false).boxed(),
            Format::Json => logs.fmt_fields(JsonFields::new()).event_format(FlatJson).boxed(),
        };
        tracing_subscriber::registry().with(logs.with_filter(filter)).with(traces.layer()).init();
    }
}
