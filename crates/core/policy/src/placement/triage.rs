//! What a request is about, and whether any site could help with it.

#![allow(clippy::result_large_err, reason = "a ruling is made once for each request")]

use fogline_protocol::{
    GroupKind,
    control::{Action, Group, Link, Report, Review, Strategy, Tier},
};

use super::{PlacementDecision, PlacementRequest, filters::check_link};
use crate::{FpsGoal, Profile, is_gpu_bound, offload_order};

/// Under `qoe`, a link that was good enough must pass its limits by this much before it is left.
const SLACK: f32 = 1.25;
/// A group that has moved too often stays until its link passes its limits by this much.
const FLAPPING_SLACK: f32 = 2.0;

/// What the sites are to be ranked for.
#[derive(Debug)]
pub(super) enum RequestKind<'a> {
    Offload(Group),
    /// The group must leave its site: either that is no longer allowed, or its link is bad. Hull's thesis calls the
    /// latter a false positive, since the frame rate is high only because the objects have stopped arriving.
    BadLink(Group, String),
    /// The group's link is good enough, but another site's may be much better.
    BetterSite(Group, &'a Link),
}

fn link_of<'a>(report: &'a Report, group: &Group) -> Option<&'a Link> {
    report.links.iter().find(|link| link.site == group.site)
}

fn review<'a>(
    profile: &Profile,
    report: &'a Report,
    group: &Group,
    review: Review,
    is_pinned: bool,
) -> Result<RequestKind<'a>, PlacementDecision> {
    let stay = |why: &str| PlacementDecision {
        group: Some(group.clone()),
        ..PlacementDecision::plain(Action::None, format!("it stays at {}: {why}", group.site))
    };
    if group.tier() != Tier::Peer && !profile.allows_site(&group.site) {
        return Ok(RequestKind::BadLink(group.clone(), format!("the game may no longer use {}", group.site)));
    }
    let link = link_of(report, group).ok_or_else(|| stay("its link has not been measured"))?;
    let slack = match profile.strategy {
        _ if is_pinned => f32::INFINITY,
        _ if !review.may_drop => FLAPPING_SLACK,
        Strategy::CloudFirst => 1.0,
        Strategy::Qoe => SLACK,
    };
    match check_link(profile, link, slack) {
        Err(filter_reason) => {
            let why = format!("the help from {} is a false positive, since {filter_reason}", group.site);
            Ok(RequestKind::BadLink(group.clone(), why))
        }
        Ok(()) if profile.strategy == Strategy::Qoe && review.may_move => {
            Ok(RequestKind::BetterSite(group.clone(), link))
        }
        Ok(()) => Err(stay("its link will do")),
    }
}

/// Applies the client's own rules on its behalf, for a request that has only a report.
fn triage_report<'a>(
    profile: &Profile,
    request: PlacementRequest<'_>,
    report: &'a Report,
) -> Result<RequestKind<'a>, PlacementDecision> {
    if report.is_suspended {
        return Err(PlacementDecision::plain(Action::None, "the game is suspended"));
    }
    let (mut helped, local): (Vec<_>, Vec<_>) =
        report.groups.iter().partition(|group| !group.site.is_empty());
    helped.sort_by_key(|group| &group.name);
    let free = Review { may_move: true, may_drop: true };
    let mut reviews: Vec<_> =
        helped.iter().map(|group| review(profile, report, group, free, false)).collect();
    if let Some(bad) = reviews.iter().position(|review| matches!(review, Ok(RequestKind::BadLink(..)))) {
        return reviews.swap_remove(bad);
    }
    let fps_goal = FpsGoal::of(report);
    let fps = report.fps;
    let is_shedding = report.lod > 0 || report.groups.iter().any(|group| group.allowance.is_some());
    if !(fps_goal.is_missed(fps) || is_shedding && profile.strategy == Strategy::Qoe) {
        let well =
            PlacementDecision::plain(Action::None, format!("{fps} FPS is not under {}", fps_goal.min_fps));
        return reviews.into_iter().next().unwrap_or(Err(well));
    } else if report.is_helping {
        return Err(PlacementDecision::plain(
            Action::None,
            "it is helping another, and must stop that first",
        ));
    }
    // For a running game, a group that a worker could take goes before one that could only be shed.
    let movable: Vec<_> = local.iter().copied().filter(|group| group.kind != GroupKind::Graphics).collect();
    let prefers_movable = request.is_live && profile.strategy == Strategy::Qoe && !movable.is_empty();
    match offload_order(profile.strategy, if prefers_movable { &movable } else { &local }).into_iter().next()
    {
        Some(group) => Ok(RequestKind::Offload(group.clone())),
        None if !helped.is_empty() => {
            Err(PlacementDecision::plain(Action::Adapt, "every group is offloaded already"))
        }
        None if request.is_live => {
            Err(PlacementDecision::plain(Action::Adapt, "the report names no group that could move"))
        }
        None => Ok(RequestKind::Offload(Group { allows_peers: true, ..Group::default() })),
    }
}

/// Roughly what a group's stream takes, going by the sample game's pile and crowd.
fn stream_kbps(group: &Group) -> f32 {
    group.awake as f32 * if group.kind == GroupKind::Ai { 0.15 } else { 0.3 }
}

/// Why no site would help, wherever it was.
fn why_no_site_helps(
    profile: &Profile,
    request: PlacementRequest<'_>,
    report: &Report,
    group: &Group,
) -> Option<String> {
    let device = report.device.unwrap_or_default();
    let others = report.groups.iter().filter(|other| !other.site.is_empty() && other.name != group.name);
    let kbps = others.chain([group]).map(stream_kbps).sum::<f32>();
    let frugal_fps = report.target_fps / 2.0;
    if request.is_live && group.kind == GroupKind::Graphics {
        Some("no site takes a graphics group".into())
    } else if request.ask.is_pinned || !group.site.is_empty() {
        None
    } else if request.is_live && request.ask.group.is_none() && group.objects == 0 {
        Some("its groups are empty".into())
    } else if request.is_live && is_gpu_bound(report) {
        Some("the game is waiting for its GPU, which no worker would help".into())
    } else if let Some(cap) = device.bandwidth_cap_kbps.filter(|cap| kbps > *cap as f32) {
        Some(format!("it would take about {kbps:.0} kbit/s, and the game's cap is {cap}"))
    } else if profile.strategy == Strategy::Qoe && device.is_metered && request.ask.fps >= frugal_fps {
        Some(format!("the link is metered, so it is used only under {frugal_fps} FPS"))
    } else {
        None
    }
}

/// Works out what a request is for. An `Err` is a decision that needs no look at the sites.
pub(super) fn triage<'a>(
    profile: &Profile,
    request: PlacementRequest<'_>,
    report: &'a Report,
) -> Result<RequestKind<'a>, PlacementDecision> {
    if !profile.allows_session(request.session) {
        let percent = profile.offload_percent.unwrap_or_default();
        let reason = format!("the game lets {percent}% of its sessions offload, and this is not one of them");
        let helped = report.groups.iter().find(|group| !group.site.is_empty());
        let group = request.ask.group.as_ref().or(helped).cloned();
        let is_false_positive = group.as_ref().is_some_and(|group| !group.site.is_empty());
        let is_well = group.is_none() && !FpsGoal::of(report).is_missed(report.fps);
        let action = if is_well { Action::None } else { Action::Adapt };
        return Err(PlacementDecision {
            group,
            is_false_positive,
            ..PlacementDecision::plain(action, reason)
        });
    }
    let request_kind = match (&request.ask.group, request.ask.review) {
        (Some(group), Some(asked)) => review(profile, report, group, asked, request.ask.is_pinned)?,
        (Some(group), None) => RequestKind::Offload(group.clone()),
        (None, _) => triage_report(profile, request, report)?,
    };
    if let RequestKind::Offload(group) = &request_kind
        && let Some(reason) = why_no_site_helps(profile, request, report, group)
    {
        return Err(PlacementDecision {
            group: Some(group.clone()),
            ..PlacementDecision::plain(Action::Adapt, reason)
        });
    }
    Ok(request_kind)
}
