//! `fogline peer`: a volunteer's PC as a site.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use fogline_platform::CancellationToken;
use fogline_sdk::{Access, Config, Credentials, DeviceKind, Event, Help, Hints, Session};

const FRAME: Duration = Duration::from_millis(50);
const SHUTDOWN_GRACE: Duration = Duration::from_millis(400);
const HTTP_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("access").required(true))]
pub(crate) struct Settings {
    /// Where the game's backend answers a POST with a session's credentials. It is asked again before they expire
    #[arg(
        long,
        env = "FOGLINE_CREDENTIALS_URL",
        hide_env_values = true,
        value_name = "URL",
        group = "access"
    )]
    credentials_url: Option<String>,
    /// A session's credentials, as the HTTP API gave them. The file is read again before they expire
    #[arg(long, env = "FOGLINE_CREDENTIALS", value_name = "FILE", group = "access")]
    credentials: Option<PathBuf>,
    /// The game's API key, for a machine of your own. Never give it to a volunteer
    #[arg(long, env = "FOGLINE_API_KEY", hide_env_values = true, value_name = "KEY", group = "access")]
    api_key: Option<String>,
    /// The gateway's HTTP address, for --api-key
    #[arg(long, env = "FOGLINE_GATEWAY", default_value = "http://127.0.0.1:7700", value_name = "URL")]
    gateway: String,
    /// The cores that other players' groups may use between them. They are slowed down rather than pass it
    #[arg(long, env = "FOGLINE_CPU_BUDGET", default_value = "1", value_name = "CORES")]
    cpu_budget: f32,
    /// Also take games directly, on this UDP address. They then learn this machine's [default: only through the gateway]
    #[arg(long, env = "FOGLINE_LISTEN", value_name = "ADDR")]
    listen: Option<SocketAddr>,
}

fn read(path: &PathBuf) -> Result<Credentials> {
    let text = std::fs::read(path).map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned());
    let credentials = text.map_err(anyhow::Error::from).and_then(|text| Ok(serde_json::from_str(&text)?));
    credentials.with_context(|| format!("cannot read the credentials in {}", path.display()))
}

fn fetch(url: &str, last: Option<&Credentials>) -> Result<Credentials> {
    let request = ureq::post(url).config().timeout_global(Some(HTTP_LIMIT)).build();
    Ok(request
        .send_json(serde_json::json!({ "session": last.map(|last| &last.session) }))?
        .body_mut()
        .read_json()?)
}

pub(crate) fn run(settings: Settings, stop: &CancellationToken) -> Result<()> {
    let access = match (settings.credentials_url, settings.credentials, settings.api_key) {
        (Some(url), ..) => {
            Access::fetch(move |last| fetch(&url, last).map_err(|error| format!("{error:#}").into()))
        }
        (_, Some(path), _) => {
            read(&path)?;
            Access::fetch(move |_| read(&path).map_err(|error| format!("{error:#}").into()))
        }
        (.., key) => Access::api_key(&settings.gateway, key.unwrap_or_default()),
    };
    let hints = Hints::default().device(Some(DeviceKind::Pc));
    let mut session = Session::start(Config::new(access).hints(hints).log(fogline_sample::play::log))?;
    let help = Help::new(settings.cpu_budget).dedicated();
    session.help_others(Some(settings.listen.map_or(help, |address| help.listen(address))))?;
    match settings.listen {
        Some(address) => tracing::info!("games can come directly, to UDP {address}"),
        None => tracing::info!("games will come only through the gateway"),
    }
    let mut has_connected = false;
    while !stop.is_cancelled() {
        std::thread::sleep(FRAME);
        session.frame(FRAME);
        while let Some(event) = session.next_event() {
            match event {
                Event::Rejected { reason, .. } if !has_connected => {
                    bail!("the gateway will not have this peer: {reason}")
                }
                Event::Connected { .. } => has_connected = true,
                _ => {}
            }
        }
    }
    // Suspending notifies the owners of the groups that this peer runs, so they need not wait for it to fall silent.
    session.suspend();
    std::thread::sleep(SHUTDOWN_GRACE);
    Ok(())
}
