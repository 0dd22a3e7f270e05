//! A connection from its first message to its last, on either transport.

use std::{pin::Pin, sync::Arc, time::Duration};

use fogline_platform::SessionClaims;
use fogline_protocol::{
    agree,
    control::{Rejection, ToGame, ToGateway, Welcome, rejection::Cause, to_game, to_gateway},
    limits::MAX_DATAGRAM_BYTES,
};
use fogline_transport::{Connection, ControlError};
use tokio::{sync::OwnedSemaphorePermit, time::timeout};

use super::Link;
use crate::{Gateway, shares::Exceeded};

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// How long a game may leave its control stream unread.
const WRITE_LIMIT: Duration = Duration::from_secs(5);
/// How long it has to take its last message.
const PARTING_LIMIT: Duration = Duration::from_secs(1);

pub(crate) type Pipes = fogline_transport::Pipes<ToGame, ToGateway>;
/// Boxed, since what a handshake needs would otherwise take memory for as long as its connection.
type Opening = Pin<Box<dyn Future<Output = Option<Pipes>> + Send>>;

/// Why a connection ends.
#[derive(Debug)]
pub(super) enum End {
    Rejected(Cause, String),
    Limited(Exceeded),
    Gone,
}

impl From<ControlError> for End {
    fn from(error: ControlError) -> Self {
        match error {
            ControlError::Closed | ControlError::Lost(_) => Self::Gone,
            ControlError::TooLong | ControlError::Malformed(_) | ControlError::NotOurs => {
                Self::Rejected(Cause::Protocol, error.to_string())
            }
        }
    }
}

pub(super) async fn say(pipes: &mut Pipes, body: to_game::Body) -> Result<(), End> {
    Ok(timeout(WRITE_LIMIT, pipes.writer.send(ToGame { body: Some(body) }))
        .await
        .map_err(|_| End::Gone)??)
}

pub(super) fn verify(gateway: &Gateway, token: &str) -> Result<(SessionClaims, Duration), End> {
    let verified = gateway.keys.get().verifier.session(token);
    verified.map_err(|error| End::Rejected(Cause::Token, format!("the token {error}")))
}

/// `handshake` is held until the game has a seat, or has gone.
pub(crate) async fn serve(gateway: Arc<Gateway>, opening: Opening, handshake: OwnedSemaphorePermit) {
    let Some((mut pipes, greeted)) = Box::pin(open(&gateway, opening)).await else { return };
    let (ended, _handshake) = match greeted {
        Ok(mut link) => {
            drop(handshake);
            let connections = &gateway.meters.connections[usize::from(pipes.connection.is_quic())];
            connections.inc();
            let ended = link.run(&mut pipes).await;
            connections.dec();
            (ended, None)
        }
        Err(end) => (Err(end), Some(handshake)),
    };
    Box::pin(part(&gateway, pipes, ended)).await;
}

async fn open(gateway: &Arc<Gateway>, opening: Opening) -> Option<(Pipes, Result<Box<Link>, End>)> {
    let greeted = timeout(HANDSHAKE_LIMIT, async {
        let mut pipes = opening.await?;
        let link = greet(gateway, &mut pipes).await;
        Some((pipes, link))
    });
    gateway.context.shutdown.run_until_cancelled(greeted).await?.ok()?
}

async fn greet(gateway: &Arc<Gateway>, pipes: &mut Pipes) -> Result<Box<Link>, End> {
    let Some(to_gateway::Body::Hello(hello)) = pipes.reader.next().await?.body else {
        return Err(End::Rejected(Cause::Protocol, "the first message must be a hello".into()));
    };
    let (version, capabilities) = agree(&hello).map_err(|reason| End::Rejected(Cause::Version, reason))?;
    let (claims, ttl) = verify(gateway, &hello.token)?;
    if let Connection::Served(quic) = &pipes.connection
        && quic.max_datagram_size().is_none_or(|size| size < MAX_DATAGRAM_BYTES)
    {
        let reason = format!("the connection must carry datagrams of {MAX_DATAGRAM_BYTES} bytes");
        return Err(End::Rejected(Cause::Protocol, reason));
    }
    let seat = gateway.shares.seat(&claims, pipes.connection.is_quic()).map_err(End::Limited)?;
    let (session, site) = (claims.session.to_string(), gateway.site.to_string());
    let welcome = Welcome { version, capabilities, session, site, token_ttl_s: ttl.as_secs() };
    say(pipes, to_game::Body::Welcome(welcome)).await?;
    Ok(Link::new(gateway.clone(), claims, seat, ttl).into())
}

async fn part(gateway: &Gateway, mut pipes: Pipes, ended: Result<(), End>) {
    let rejection = match ended {
        Err(End::Rejected(cause, reason)) => {
            Some(Rejection { cause: cause.into(), reason, retry_after_ms: 0 })
        }
        Err(End::Limited(Exceeded { limit, wait })) => Some(Rejection {
            cause: Cause::Limit.into(),
            reason: limit.to_string(),
            retry_after_ms: wait.as_millis() as u32,
        }),
        Ok(()) | Err(End::Gone) => None,
    };
    let parting = async {
        if let Some(rejection) = rejection {
            gateway.meters.rejections.inc();
            if gateway.may_log.check().is_ok() {
                let (from, reason) = (pipes.connection.remote_address(), &rejection.reason);
                tracing::info!(%from, reason, "rejected a connection");
            }
            _ = say(&mut pipes, to_game::Body::Rejection(rejection)).await;
        }
        pipes.finish().await;
    };
    _ = timeout(PARTING_LIMIT, parting).await;
}
