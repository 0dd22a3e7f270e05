//! Extractors that authenticate a request, check its key's role and apply its rate limits.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{FromRequestParts, Path},
    http::{
        StatusCode,
        header::{AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE},
        request::Parts,
    },
    response::{IntoResponse, Response},
};
use fogline_platform::{SessionClaims, ops::Problem};
use fogline_protocol::Name;

use crate::{Gateway, games::Role, rate_limits::LimitExceeded};

/// A 429 is delayed for this long, so that a client which ignores it can take little of the gateway's time.
const REFUSAL_DELAY: Duration = Duration::from_millis(20);

impl IntoResponse for LimitExceeded {
    fn into_response(self) -> Response {
        let seconds = self.wait.as_secs_f32().ceil().max(1.0).to_string();
        ([(RETRY_AFTER, seconds)], Problem(StatusCode::TOO_MANY_REQUESTS, self.limit.to_string()))
            .into_response()
    }
}

pub(super) async fn enforce_limit<T>(allowed: Result<T, LimitExceeded>) -> Result<T, Response> {
    if allowed.is_err() {
        tokio::time::sleep(REFUSAL_DELAY).await;
    }
    allowed.map_err(IntoResponse::into_response)
}

fn bearer(parts: &Parts) -> Option<&str> {
    let (scheme, key) = parts.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

/// Finds the game and role of a request's API key, and checks that the role may use the request's method.
pub(super) fn authorise(parts: &Parts, gateway: &Gateway) -> Result<(Name, Role), Box<Response>> {
    let found = match bearer(parts) {
        Some(key) => gateway.config.games.get().with_key(key).ok_or("no game has this API key"),
        None => Err("send the game's API key as `Authorization: Bearer KEY`"),
    };
    match found {
        Ok((_, Role::ReadOnly)) if !parts.method.is_safe() => Err(forbidden("this key is read-only").into()),
        Ok(found) => Ok(found),
        Err(reason) => Err(unauthorised(reason).into()),
    }
}

fn unauthorised(reason: &str) -> Response {
    ([(WWW_AUTHENTICATE, "Bearer")], Problem(StatusCode::UNAUTHORIZED, reason.into())).into_response()
}

fn forbidden(reason: &str) -> Response {
    Problem(StatusCode::FORBIDDEN, reason.into()).into_response()
}

async fn named_session(parts: &mut Parts) -> Option<Name> {
    Path::<String>::from_request_parts(parts, &()).await.ok()?.parse().ok()
}

/// The game that a request's API key belongs to.
pub(super) struct Game(pub(super) Name);

impl FromRequestParts<Arc<Gateway>> for Game {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Response> {
        let (game, _) = authorise(parts, gateway).map_err(|refusal| *refusal)?;
        enforce_limit(gateway.rate_limits.game_request(&game, parts.method.is_safe()))
            .await
            .map(|()| Self(game))
    }
}

/// Extracts a `T`, but only if the request has an admin or a read-only key.
pub(super) struct AdminOrReadOnly<T>(pub(super) T);

impl<T: FromRequestParts<Arc<Gateway>, Rejection = Response>> FromRequestParts<Arc<Gateway>>
    for AdminOrReadOnly<T>
{
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Response> {
        match authorise(parts, gateway).map_err(|refusal| *refusal)? {
            (_, Role::Api) => Err(forbidden("this takes the game's admin or read-only key")),
            _ => T::from_request_parts(parts, gateway).await.map(Self),
        }
    }
}

/// The session in a request's path, which is the calling game's own.
pub(super) struct OwnSession(pub(super) SessionClaims);

impl FromRequestParts<Arc<Gateway>> for OwnSession {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Response> {
        let (game, _) = authorise(parts, gateway).map_err(|refusal| *refusal)?;
        let session =
            named_session(parts).await.filter(|session| fogline_platform::ids::owns(&game, session));
        let claims = session.map(|session| SessionClaims { game: game.clone(), session });
        let allowed = match claims.as_ref().filter(|_| !parts.method.is_safe()) {
            Some(claims) => gateway.rate_limits.session_request(claims),
            None => gateway.rate_limits.game_request(&game, parts.method.is_safe()),
        };
        enforce_limit(allowed).await?;
        let reason = || format!("this session does not belong to the game {game}");
        claims.map(Self).ok_or_else(|| Problem(StatusCode::NOT_FOUND, reason()).into_response())
    }
}

/// The session that a report is posted for, proved by its own token or by its game's key. A report for somebody
/// else's session is refused, and counted as rejected.
pub(super) struct Reporter(pub(super) SessionClaims);

impl FromRequestParts<Arc<Gateway>> for Reporter {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Response> {
        let Some((claims, _)) =
            bearer(parts).and_then(|token| gateway.keys.get().verifier.session(token).ok())
        else {
            let (game, _) = authorise(parts, gateway).map_err(|refusal| *refusal)?;
            let own = OwnSession::from_request_parts(parts, gateway).await;
            if own.as_ref().is_err_and(|refusal| refusal.status() == StatusCode::NOT_FOUND) {
                gateway.report(&SessionClaims { session: game.clone(), game }, None, "http");
            }
            return own.map(|OwnSession(claims)| Self(claims));
        };
        enforce_limit(gateway.rate_limits.session_request(&claims)).await?;
        gateway.check_standing(&claims).map_err(|barred| unauthorised(&barred.to_string()))?;
        if named_session(parts).await.as_ref() == Some(&claims.session) {
            return Ok(Self(claims));
        }
        gateway.report(&claims, None, "http");
        Err(forbidden("this token is for another session"))
    }
}
