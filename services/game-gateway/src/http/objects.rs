//! Reading a group's objects as its player sees them. The game itself is asked, so this works wherever the group runs.

use std::{sync::Arc, time::Duration};

use axum::{Json, extract::State, http::StatusCode};
use fogline_platform::{BusError, ops::Problem};
use fogline_protocol::{
    Name, bus::InspectRequest, control::Glimpse, limits::MAX_GROUP_NAME_BYTES, one_line, subjects,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{AdminOrReadOnly, OwnSession, ProblemBody, QueryParams, unavailable};
use crate::Gateway;

const DEADLINE: Duration = Duration::from_millis(1_500);

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct GroupQuery {
    /// The group's name.
    group: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct Objects {
    /// `local`, `cloud`, `edge` or `peer`.
    placement: &'static str,
    /// Null while it runs in the game.
    site: Option<String>,
    /// All that are on screen, of which up to 2,000 are listed.
    objects: u32,
    /// In metres, to the centimetre.
    positions: Vec<[f32; 3]>,
    /// For each position, whether its object is moving.
    awake: Vec<bool>,
    /// What its watchers and thin clients need. Null unless it is watchable.
    pass: Option<String>,
}

/// Asks a connected game where one group's objects are on its screen. It takes an admin or a read-only key.
#[utoipa::path(get, path = "/v1/sessions/{session}/objects", operation_id = "read_objects", tag = "sessions", params(("session" = String, Path), GroupQuery), responses(
    (status = 200, body = Objects),
    (status = "4XX", body = ProblemBody, content_type = "application/problem+json"),
    (status = 503, body = ProblemBody, content_type = "application/problem+json"),
))]
pub(super) async fn read(
    State(gateway): State<Arc<Gateway>>,
    AdminOrReadOnly(OwnSession(claims)): AdminOrReadOnly<OwnSession>,
    QueryParams(GroupQuery { group }): QueryParams<GroupQuery>,
) -> Result<Json<Objects>, Problem> {
    let absent = |reason: String| Problem(StatusCode::NOT_FOUND, reason);
    if group.len() > MAX_GROUP_NAME_BYTES {
        return Err(absent(format!("no group has a name of over {MAX_GROUP_NAME_BYTES} bytes")));
    }
    let inspect_request = InspectRequest { caller: Some(claims.caller()), group };
    let inspect_response: Glimpse = match gateway
        .context
        .bus
        .request(&subjects::inspect_requests(&gateway.site), &inspect_request, DEADLINE)
        .await
    {
        Ok(inspect_response) => inspect_response,
        Err(BusError::Timeout(_)) => {
            return Err(absent("the game is not connected, or is drawing no frames".into()));
        }
        Err(error) => return Err(unavailable("the game's gateway", error)),
    };
    if !inspect_response.refusal.is_empty() {
        return Err(absent(one_line(&inspect_response.refusal)));
    }
    let listed = inspect_response.positions_cm.as_chunks().0.iter().zip(&inspect_response.is_awake);
    let (positions, awake) =
        listed.map(|(at, is_awake)| (at.map(|cm: i32| cm as f32 / 100.0), *is_awake)).unzip();
    let site = Some(one_line(&inspect_response.site)).filter(|site| !site.is_empty());
    let pass = inspect_response.show_key.parse::<Name>().ok().map(|key| format!("{}.{key}", claims.session));
    Ok(Json(Objects {
        pass,
        placement: inspect_response.tier().name(),
        site,
        objects: inspect_response.objects,
        positions,
        awake,
    }))
}
