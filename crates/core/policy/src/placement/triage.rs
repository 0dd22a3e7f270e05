//! What a request is about, and whether any site could help with it.

#![allow(clippy::result_large_err, reason = "a ruling is made once for each request")]

use fogline_protocol::{
    GroupKind,
    control::{Action, Group, Link, Report, Review, Strategy, Tier},
};

use super::{Case, Ruling, gates::check_link};
use crate::{Aim, Profile, in_order_to_go, is_gpu_bound};

/// Under `qoe`, a link that was good enough must pass its limits by this much before it is left.
const SLACK: f32 = 1.25;
/// The same for a group that has moved too often.
const RESTLESS_SLACK: f32 = 2.0;

/// What the sites are to be ranked for.
#[derive(Debug)]
pub(super) enum Matter<'a> {
    Help(Group),
    /// The thesis's false positive: the frame rate is high because the objects have stopped arriving. Or else
    /// its site is no longer allowed.
    BadLink(Group, String),
    /// Its link will do, but another site's may be much better.
    Better(Group, &'a Link),
}

fn link_of<'a>(report: &'a Report, group: &Group) -> Option<&'a Link> {
    report.links.iter().find(|link| link.site == group.site)
}

fn review<'a>(
    profile: &Profile,
    report: &'a Report,
    group: &Group,
    (review, is_pinned): (Review, bool),
) -> Result<Matter<'a>, Ruling> {
    let stay = |why: &str| Ruling {
        group: Some(group.clone()),
        ..Ruling::plain(Action::None, format!("it stays at {}: {why}", group.site))
    };
    if group.tier() != Tier::Peer && !profile.allows_site(&group.site) {
        return Ok(Matter::BadLink(group.clone(), format!("the game may no longer use {}", group.site)));
    }
    let link = link_of(report, group).ok_or_else(|| stay("its link has not been measured"))?;
    let slack = match profile.strategy {
        _ if is_pinned => f32::INFINITY,
        _ if !review.may_drop => RESTLESS_SLACK,
        Strategy::CloudFirst => 1.0,
        Strategy::Qoe => SLACK,
    };
    match check_link(profile, link, slack) {
        Err(objection) => {
            let why = format!("the help from {} is a false positive, since {objection}", group.site);
            Ok(Matter::BadLink(group.clone(), why))
        }
        Ok(()) if profile.strategy == Strategy::Qoe && review.may_move => {
            Ok(Matter::Better(group.clone(), link))
        }
        Ok(()) => Err(stay("its link will do")),
    }
}

/// The client's own rules, for one that has sent only a report.
fn examine<'a>(profile: &Profile, case: Case<'_>, report: &'a Report) -> Result<Matter<'a>, Ruling> {
    if report.is_suspended {
        return Err(Ruling::plain(Action::None, "the game is suspended"));
    }
    let (mut helped, local): (Vec<_>, Vec<_>) =
        report.groups.iter().partition(|group| !group.site.is_empty());
    helped.sort_by_key(|group| &group.name);
    let free = Review { may_move: true, may_drop: true };
    let mut reviews: Vec<_> =
        helped.iter().map(|group| review(profile, report, group, (free, false))).collect();
    if let Some(bad) = reviews.iter().position(|review| matches!(review, Ok(Matter::BadLink(..)))) {
        return reviews.swap_remove(bad);
    }
    let (aim, fps) = (Aim::of(report), report.fps);
    let is_shedding = report.lod > 0 || report.groups.iter().any(|group| group.allowance.is_some());
    if !(aim.is_missed(fps) || is_shedding && profile.strategy == Strategy::Qoe) {
        let well = Ruling::plain(Action::None, format!("{fps} FPS is not under {}", aim.min_fps));
        return reviews.into_iter().next().unwrap_or(Err(well));
    } else if report.is_helping {
        return Err(Ruling::plain(Action::None, "it is helping another, and must stop that first"));
    }
    // Live, what a worker could take goes before what could only be shed.
    let movable: Vec<_> = local.iter().copied().filter(|group| group.kind != GroupKind::Graphics).collect();
    let prefers_movable = case.is_live && profile.strategy == Strategy::Qoe && !movable.is_empty();
    match in_order_to_go(profile.strategy, if prefers_movable { &movable } else { &local }).into_iter().next()
    {
        Some(group) => Ok(Matter::Help(group.clone())),
        None if !helped.is_empty() => Err(Ruling::plain(Action::Adapt, "every group is offloaded already")),
        None if case.is_live => {
            Err(Ruling::plain(Action::Adapt, "the report names no group that could move"))
        }
        None => Ok(Matter::Help(Group { allows_peers: true, ..Group::default() })),
    }
}

/// Roughly what a group's stream takes, going by the sample game's pile and crowd.
fn stream_kbps(group: &Group) -> f32 {
    group.awake as f32 * if group.kind == GroupKind::Ai { 0.15 } else { 0.3 }
}

/// Why no site would help, wherever it was.
fn futility(profile: &Profile, case: Case<'_>, report: &Report, group: &Group) -> Option<String> {
    let device = report.device.unwrap_or_default();
    let others = report.groups.iter().filter(|other| !other.site.is_empty() && other.name != group.name);
    let kbps = others.chain([group]).map(stream_kbps).sum::<f32>();
    let frugal_fps = report.target_fps / 2.0;
    if case.is_live && group.kind == GroupKind::Graphics {
        Some("no site takes a graphics group".into())
    } else if case.ask.is_pinned || !group.site.is_empty() {
        None
    } else if case.is_live && case.ask.group.is_none() && group.objects == 0 {
        Some("its groups are empty".into())
    } else if case.is_live && is_gpu_bound(report) {
        Some("the game is waiting for its GPU, which no worker would help".into())
    } else if let Some(cap) = device.bandwidth_cap_kbps.filter(|cap| kbps > *cap as f32) {
        Some(format!("it would take about {kbps:.0} kbit/s, and the game's cap is {cap}"))
    } else if profile.strategy == Strategy::Qoe && device.is_metered && case.ask.fps >= frugal_fps {
        Some(format!("the link is metered, so it is used only under {frugal_fps} FPS"))
    } else {
        None
    }
}

/// The error is an answer that needs no look at the sites.
pub(super) fn triage<'a>(
    profile: &Profile,
    case: Case<'_>,
    report: &'a Report,
) -> Result<Matter<'a>, Ruling> {
    if !profile.allows_session(case.session) {
        let percent = profile.offload_percent.unwrap_or_default();
        let reason = format!("the game lets {percent}% of its sessions offload, and this is not one of them");
        let helped = report.groups.iter().find(|group| !group.site.is_empty());
        let group = case.ask.group.as_ref().or(helped).cloned();
        let is_false_positive = group.as_ref().is_some_and(|group| !group.site.is_empty());
        let is_well = group.is_none() && !Aim::of(report).is_missed(report.fps);
        let action = if is_well { Action::None } else { Action::Adapt };
        return Err(Ruling { group, is_false_positive, ..Ruling::plain(action, reason) });
    }
    let matter = match (&case.ask.group, case.ask.review) {
        (Some(group), Some(asked)) => review(profile, report, group, (asked, case.ask.is_pinned))?,
        (Some(group), None) => Matter::Help(group.clone()),
        (None, _) => examine(profile, case, report)?,
    };
    if let Matter::Help(group) = &matter
        && let Some(reason) = futility(profile, case, report, group)
    {
        return Err(Ruling { group: Some(group.clone()), ..Ruling::plain(Action::Adapt, reason) });
    }
    Ok(matter)
}
