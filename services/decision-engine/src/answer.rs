//! A decision, as the game gets it and as it is stored.

use fogline_platform::{Grant, Signer, trace_id};
use fogline_policy::{Profiles, placement::ServedRequest};
use fogline_protocol::{
    bus::{Caller, DecisionRecord, OffloadResponse},
    control::{Ask, Decision, Group, Tier},
};

/// Builds the reply to a request and the record of it, with a signed grant if a site was chosen.
pub fn answer<T>(
    ServedRequest { help, decision, site, .. }: &ServedRequest<T>,
    profiles: &Profiles,
    signer: &Signer,
    unix_ms: u64,
) -> OffloadResponse {
    let no_caller = Caller::default();
    let no_ask = Ask::default();
    let no_group = Group::default();
    let caller = help.caller.as_ref().unwrap_or(&no_caller);
    let ask = help.ask.as_ref().unwrap_or(&no_ask);
    let profile = profiles.of(&caller.game);
    let group = decision.group.as_ref().unwrap_or(&no_group);
    let grant = site.as_ref().map(|site| {
        signer.grant(&Grant {
            session: caller.session.clone(),
            site: site.relay.as_ref().map_or(&site.name, |relay| &relay.name).clone(),
            group: group.name.clone(),
            kind: group.kind.clone(),
            peer: site.relay.is_some().then(|| site.name.clone()),
            is_move: matches!(group.tier(), Tier::Cloud | Tier::Edge),
            traceparent: help.traceparent.clone(),
        })
    });
    let reply = Decision {
        request: ask.request,
        action: decision.action.into(),
        reason: decision.reason.clone(),
        site: site.clone(),
        grant: grant.unwrap_or_default(),
        is_false_positive: decision.is_false_positive,
        deadline_ms: decision.site.map_or(0, |(_, rtt_ms)| profile.deadline_ms(rtt_ms)),
        retry_after_ms: 0,
    };
    let record = DecisionRecord {
        unix_ms,
        action: decision.action.into(),
        strategy: profile.strategy.into(),
        fps: ask.fps,
        group: group.name.clone(),
        site: site.as_ref().map(|site| site.name.clone()).unwrap_or_default(),
        reason: decision.reason.clone(),
        losers: decision.losers.clone(),
        other_losers: decision.other_losers,
        trace_id: trace_id(&help.traceparent).into(),
    };
    OffloadResponse { decision: Some(reply), record: Some(record) }
}
