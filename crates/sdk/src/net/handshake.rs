//! The first two messages of a connection, which every driver sends and reads alike.

use std::time::Duration;

use fogline_protocol::{
    GroupKind, VERSIONS,
    control::{Hello, ToGame, Welcome, to_game, to_gateway},
};

use super::LinkError;

/// How long one transport has to connect and be welcomed.
pub(crate) const DIAL_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) fn hello(token: &str) -> to_gateway::Body {
    let (min_version, max_version) = VERSIONS.into_inner();
    let capabilities = GroupKind::HOSTED.map(String::from).into();
    to_gateway::Body::Hello(Hello { min_version, max_version, capabilities, token: token.into() })
}

/// Reads the gateway's answer to a hello.
pub(crate) fn welcome(answer: ToGame) -> Result<Welcome, LinkError> {
    match answer.body {
        Some(to_game::Body::Welcome(welcome)) if VERSIONS.contains(&welcome.version) => Ok(welcome),
        Some(to_game::Body::Rejection(rejection)) => Err(LinkError::Rejected(rejection)),
        _ => Err(LinkError::Unreachable("the gateway did not answer the hello".into())),
    }
}
