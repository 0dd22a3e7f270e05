//! The decision on one request, and its reasons.

use fogline_protocol::{
    bus::decision_record::Loser,
    control::{Action, Report, Strategy, Tier},
};

use super::{
    CandidateSite, PlacementDecision, PlacementRequest, SiteIndex,
    filter_reason::FilterReason,
    shortlist::{Entry, MAX_LOSERS, Shortlist, score},
    triage::{RequestKind, triage},
};
use crate::Profile;

/// How many of the sites that lost are named in a reason.
const NAMED_LOSERS: usize = 3;
/// A group moves for a site that scores under this share of its own site's score, and lower by at least the margin.
const CLEARLY_BETTER_RATIO: f32 = 0.7;
const CLEARLY_BETTER_MARGIN_MS: f32 = 15.0;
const NONE_IS_BETTER: &str = "no other site is clearly better";

pub(super) fn is_clearly_better(score_ms: f32, own_ms: f32) -> bool {
    score_ms < CLEARLY_BETTER_RATIO * own_ms && score_ms <= own_ms - CLEARLY_BETTER_MARGIN_MS
}

fn loser(
    profile: &Profile,
    entry: &Entry<'_>,
    best_class: u8,
    best_ms: f32,
    sites: &[CandidateSite],
) -> Loser {
    let filter_reason = match (entry.rank, entry.link, profile.strategy) {
        (Err(filter_reason), ..) => filter_reason,
        (_, None, _) => FilterReason::Unmeasured,
        (Ok((class, ..)), _, Strategy::CloudFirst) if class > best_class => FilterReason::CloudCameFirst,
        (_, Some([rtt_ms, _, loss_percent]), Strategy::CloudFirst) => {
            FilterReason::WorseLink { rtt_ms, loss_percent }
        }
        (Ok((_, cost_ms, _)), _, Strategy::Qoe) => FilterReason::Costlier { cost_ms, best_ms },
    };
    Loser { site: sites[entry.index].site.name.clone(), reason: filter_reason.to_string() }
}

fn winner_reason(
    profile: &Profile,
    winner: &Entry<'_>,
    cost_ms: f32,
    CandidateSite { site, .. }: &CandidateSite,
) -> String {
    let name = &site.name;
    let Some([rtt_ms, jitter_ms, loss]) = winner.link else {
        return format!("{name} has room, and no site whose link the game has measured will do");
    };
    let link = format!("{rtt_ms:.0} ms and {loss:.1}% loss");
    match (profile.strategy, site.tier()) {
        (Strategy::CloudFirst, Tier::Cloud) => {
            format!("{name} is a cloud with room and a good link, at {link}")
        }
        (Strategy::CloudFirst, _) => {
            format!("no cloud will do, and of the nodes that will, {name} has the best link, at {link}")
        }
        (Strategy::Qoe, _) => {
            format!(
                "{name} has room and the best score, {cost_ms:.1} ms, from {link} with {jitter_ms:.0} ms of jitter"
            )
        }
    }
}

/// Answers one request, without reserving any capacity.
pub fn decide(profile: &Profile, request: PlacementRequest<'_>, sites: &SiteIndex) -> PlacementDecision {
    let none = Report::default();
    let report = request.ask.report.as_ref().unwrap_or(&none);
    let (group, preface, own) = match triage(profile, request, report) {
        Err(decision) => return decision,
        Ok(RequestKind::Offload(group)) => (group, None, None),
        Ok(RequestKind::BadLink(group, why)) => (group, Some(why), None),
        Ok(RequestKind::BetterSite(group, link)) => {
            let own = score(profile, group.tier(), link);
            let why = format!("{} scores {own:.1} ms", group.site);
            // Most requests are reviews that change nothing, and nobody reads those answers' lists of sites. No site
            // scores less than the link to it, or to its relay.
            let may_win = |link| is_clearly_better(profile.impairment_ms(link), own);
            if request.ask.review.is_some() && !report.links.iter().any(may_win) {
                let stays = PlacementDecision::plain(Action::None, format!("{why}; {NONE_IS_BETTER}"));
                return PlacementDecision { group: Some(group), ..stays };
            }
            (group, Some(why), Some(own))
        }
    };
    let Shortlist { entries, count, lacks_capacity } =
        Shortlist::build(profile, request, report, &group, preface.is_some(), sites);
    let is_worth_it = |entry: &Entry<'_>, cost: f32| {
        own.is_none_or(|own| entry.link.is_some() && is_clearly_better(cost, own))
    };
    let winner = entries.first().and_then(|entry| Some((entry, entry.rank.ok()?)));
    let winner = winner.filter(|(entry, (_, cost, _))| is_worth_it(entry, *cost));
    let (best_class, best_ms) =
        winner.map_or((0, own.unwrap_or_default()), |(_, (class, cost, _))| (class, cost));
    let losers = entries.iter().skip(winner.is_some().into()).take(MAX_LOSERS);
    let losers: Vec<_> = losers.map(|entry| loser(profile, entry, best_class, best_ms, sites)).collect();
    let (action, reason) = match winner {
        Some((entry, _)) => (Action::Offload, winner_reason(profile, entry, best_ms, &sites[entry.index])),
        None if own.is_some() => (Action::None, NONE_IS_BETTER.into()),
        None if losers.is_empty() => {
            (Action::Adapt, format!("no {}site is up", if preface.is_some() { "other " } else { "" }))
        }
        None => {
            let named =
                losers.iter().take(NAMED_LOSERS).map(|loser| format!("at {}, {}", loser.site, loser.reason));
            let rest = count
                .checked_sub(NAMED_LOSERS)
                .filter(|rest| *rest > 0)
                .map(|rest| format!("nor will {rest} more do"));
            (Action::Adapt, named.chain(rest).collect::<Vec<_>>().join("; "))
        }
    };
    PlacementDecision {
        action,
        site: winner.map(|(entry, _)| (entry.index, entry.link.map_or(report.rtt_ms, |[rtt_ms, ..]| rtt_ms))),
        is_false_positive: preface.is_some() && own.is_none(),
        reason: preface.into_iter().chain([reason]).collect::<Vec<_>>().join("; "),
        other_losers: (count - usize::from(winner.is_some()) - losers.len()) as u32,
        lacks_capacity: action == Action::Adapt && lacks_capacity,
        is_over_quota: action == Action::Adapt
            && entries.iter().any(|entry| {
                matches!(entry.rank, Err(FilterReason::GroupQuota(_) | FilterReason::CoreQuota(_)))
            }),
        group: Some(group),
        losers,
    }
}
