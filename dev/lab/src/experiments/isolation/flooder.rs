//! A game that misbehaves towards its own gateway, with its own key, until it is killed.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use fogline_protocol::{
    LeaseId, PROBE,
    control::{Ask, Report, to_gateway::Body},
    route,
};
use fogline_testkit::{
    client::{Backend, Client, Dialler, TransportKind, group},
    stack::KEY,
};
use tokio::{runtime::Handle, task::JoinSet};

pub(super) const ABUSES: [&str; 4] = ["datagrams", "messages", "http", "not_reading"];
/// The flooder's sessions, half of which are on each transport.
const SESSIONS: usize = 8;

async fn abuse(client: &mut Client, how: &str) -> Result<()> {
    client.open(1, "junk").await?;
    let ask = || Body::Ask(Ask { group: group("junk"), ..Ask::default() });
    loop {
        match how {
            "datagrams" => {
                for _ in 0..20 {
                    client.0.connection.send_datagram(route(LeaseId(1), &[7; 1_000]));
                }
            }
            "messages" => {
                for body in [ask(), Body::Report(Report { fps: 9.0, target_fps: 60.0, ..Report::default() })]
                {
                    client.send(body).await?;
                }
            }
            // `not_reading`: the client keeps within its rates, asks for as much as it can get, and reads none of it.
            _ => {
                client.0.connection.send_datagram(route(PROBE, &[7; 28]));
                client.send(ask()).await?;
                tokio::time::sleep(Duration::from_millis(11)).await;
                continue;
            }
        }
        // The flooder connects again only when this connection has ended.
        if let Ok(Err(ended)) = tokio::time::timeout(Duration::from_millis(1), client.next()).await {
            return Err(ended);
        }
    }
}

/// Floods a local gateway. `FOGLINE_FLOOD` gives its port and the kind of abuse. A closed connection is made again at
/// once.
pub(in crate::experiments) fn run() -> Result<()> {
    let order = std::env::var("FOGLINE_FLOOD").context("`lab isolation` runs this")?;
    let (port, how) = order.split_once(' ').context("`lab isolation` runs this")?;
    let url = format!("http://127.0.0.1:{}", port.parse::<u16>()?);
    let mut floods = JoinSet::new();
    for over in [TransportKind::Quic, TransportKind::WebSocket].into_iter().cycle().take(SESSIONS) {
        let backend = Backend::new(&url, KEY);
        let how = how.to_owned();
        let url = url.clone();
        let credentials = backend.session()?;
        let dialler = Arc::new(Dialler::new(&credentials)?);
        if how == "http" {
            let agent =
                ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
            let url = format!("{url}/v1/sessions/{}/reports", credentials.session);
            let token = format!("Bearer {}", credentials.token);
            for _ in 0..8 {
                let agent = agent.clone();
                let url = url.clone();
                let token = token.clone();
                let post = move || {
                    agent
                        .post(&url)
                        .header("Authorization", &token)
                        .send(r#"{"fps": 9}"#)?
                        .body_mut()
                        .read_to_vec()
                };
                floods.spawn_blocking(move || while post().is_ok() {});
            }
            continue;
        }
        floods.spawn(async move {
            loop {
                match dialler.join(over, &credentials.token).await {
                    Ok(mut client) => _ = abuse(&mut client, &how).await,
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        });
    }
    Handle::current().block_on(floods.join_all());
    Ok(())
}
