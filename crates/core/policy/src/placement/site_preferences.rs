//! Where a group would run if there were workers everywhere, which tells the operator where to put some.

use fogline_protocol::{
    GroupKind,
    bus::{Demand, demand::ReachableSite},
    control::{Action, Group, Link, Strategy, Tier},
};

use super::{
    CandidateSite, PlacementDecision, PlacementRequest, SiteIndex, filters::Filters,
    ranking::is_clearly_better,
};
use crate::{Profile, capacity};

/// How many of the best sites are named. A cloud, and the group's own site, may come on top.
const CHOICES: usize = 3;

/// What `group` would take at `site`. `None` if it is too big for the workers there, since more would not help.
fn cores_at(group: &Group, site: &CandidateSite) -> Option<f32> {
    let mut workers = site.capacity.workers().iter().filter(|worker| worker.kind == group.kind);
    // A new worker would take the group, and that starts from the default cost.
    let fresh =
        capacity::demand_at(group, GroupKind::from_name(&group.kind).map_or(0.0, capacity::default_cost_us));
    match workers.next() {
        Some(worker) => Some(capacity::demand(group, worker))
            .filter(|cores| cores.min(fresh) <= worker.capacity_cores)
            .map(|cores| cores.min(worker.capacity_cores)),
        None => Some(fresh),
    }
}

/// A group's demand, with the sites that it prefers. `None` if no worker would be of any use to it.
pub(super) fn site_preferences(
    profile: &Profile,
    request: PlacementRequest<'_>,
    decision: &PlacementDecision,
    sites: &SiteIndex,
) -> Option<Demand> {
    let group = decision.group.as_ref()?;
    let report = request.ask.report.as_ref()?;
    let at = match decision.site {
        Some((granted, _)) => Some(granted),
        None if decision.action == Action::None => Some(sites.find(&group.site)?),
        // A group that must leave its worker has its own site among those that it has ejected.
        None if decision.lacks_capacity || !decision.is_false_positive && !group.site.is_empty() => None,
        None => return None,
    };
    let filters = Filters::new(profile, request, group, report.device.unwrap_or_default());
    let would_do = |index: usize, link: Option<&Link>| {
        let site = &sites[index];
        let is_open = site.site.tier() != Tier::Peer && filters.admit(site, link).is_ok();
        let cores = is_open.then(|| cores_at(group, site)).flatten()?;
        (at.is_some() || filters.check_quota(cores).is_ok()).then_some(cores)
    };
    let mut links: Vec<_> = report.links.iter().map(|link| (profile.impairment_ms(link), link)).collect();
    links.sort_by(|a, b| a.0.total_cmp(&b.0));
    let own = at.and_then(|at| links.iter().find(|(_, link)| link.site == sites[at].site.name)).copied();
    let is_better = |score| {
        own.map_or(at.is_none(), |(own, _)| {
            profile.strategy == Strategy::Qoe && is_clearly_better(score, own)
        })
    };
    let mut chosen = Vec::new();
    let mut has_cloud = false;
    for (score, link) in &links {
        let Some(index) = sites.find(&link.site).filter(|index| Some(*index) != at) else { continue };
        let is_cloud = sites[index].site.tier() == Tier::Cloud;
        if let Some(cores) =
            (chosen.len() < CHOICES || is_cloud).then(|| would_do(index, Some(link))).flatten()
        {
            chosen.push((
                is_better(*score),
                ReachableSite { site: link.site.clone(), rtt_ms: link.rtt_ms },
                cores,
            ));
            has_cloud |= is_cloud;
        }
        if chosen.len() >= CHOICES && has_cloud {
            break;
        }
    }
    if at.is_none() {
        // An unmeasured site is a last resort, and its round trip is taken to be the game's limit.
        let is_unmeasured =
            |index: &usize| links.iter().all(|(_, link)| link.site != sites[*index].site.name);
        let others = (0..sites.len()).filter(is_unmeasured).filter_map(|index| {
            Some((
                true,
                ReachableSite { site: sites[index].site.name.clone(), rtt_ms: profile.limits().0 },
                would_do(index, None)?,
            ))
        });
        chosen.extend(others.take(CHOICES.saturating_sub(chosen.len())));
    }
    let is_cluster = |at: &usize| sites[*at].site.tier() != Tier::Peer;
    let name = at.map_or("", |at| if is_cluster(&at) { &sites[at].site.name } else { "peers" });
    if let Some(at) = at {
        let reach =
            ReachableSite { site: name.into(), rtt_ms: own.map_or(report.rtt_ms, |(_, link)| link.rtt_ms) };
        let cores = cores_at(group, &sites[at]).unwrap_or(group.cores);
        chosen.insert(chosen.partition_point(|(is_better, ..)| *is_better), (false, reach, cores));
    }
    Some(Demand {
        session: request.session.into(),
        group: group.name.clone(),
        kind: group.kind.clone(),
        // A group runs on one core, whatever its game says.
        cores: chosen.iter().map(|(.., cores)| *cores).reduce(f32::max)?.min(1.0),
        at: name.into(),
        sites: chosen.into_iter().map(|(_, reach, _)| reach).collect(),
        fps_ratio: (request.ask.fps / report.target_fps.max(1.0)).min(1.0),
    })
}
