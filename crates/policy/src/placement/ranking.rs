//! Ranking the sites for one request.

use std::cmp::Ordering;

use fogline_protocol::{
    bus::decision_record::Loser,
    control::{Action, Group, Link, Report, Strategy, Tier},
};
use rustc_hash::FxHashMap;

use super::{
    Candidate, Case, Ruling,
    gates::Gates,
    objection::Objection,
    triage::{Matter, triage},
};
use crate::Profile;

/// The losers that are recorded, and those that a reason names.
const MAX_LOSERS: usize = 8;
const NAMED_LOSERS: usize = 3;
/// A group moves for a site that scores under this share of its own, and lower by at least this much.
const CLEARLY_BETTER: (f32, f32) = (0.7, 15.0);

/// The round trip, jitter and loss of a link.
type Figures = [f32; 3];

fn as_link([rtt_ms, jitter_ms, loss_percent]: Figures) -> Link {
    Link { site: String::new(), rtt_ms, jitter_ms, loss_percent }
}

fn figures(link: &Link) -> Figures {
    [link.rtt_ms, link.jitter_ms, link.loss_percent]
}

/// A peer that the game has not reached itself is as far as its relay, and then the rest of the way.
fn link_to(candidate: &Candidate, links: &FxHashMap<&str, &Link>) -> Option<Figures> {
    links.get(candidate.site.name.as_str()).map(|link| figures(link)).or_else(|| {
        let (near, far) =
            (links.get(candidate.site.relay.as_ref()?.name.as_str())?, candidate.volunteer.uplink.as_ref()?);
        let loss_percent = near.loss_percent + far.loss_percent * (1.0 - near.loss_percent / 100.0);
        Some([near.rtt_ms + far.rtt_ms, near.jitter_ms.hypot(far.jitter_ms), loss_percent])
    })
}

#[derive(Debug, Clone, Copy)]
struct Entry<'a> {
    index: usize,
    link: Option<Figures>,
    /// Its class, its score, and what settles a tie. Lower is better.
    rank: Result<(u8, f32, f32), Objection<'a>>,
}

impl Entry<'_> {
    fn rtt_ms(&self) -> f32 {
        self.link.map_or(f32::INFINITY, |[rtt_ms, ..]| rtt_ms)
    }

    /// Those that would do come first, by rank, and then the others by distance.
    fn order(&self, other: &Self, sites: &[Candidate]) -> Ordering {
        let key = |entry: &Self| entry.rank.unwrap_or((u8::MAX, entry.rtt_ms(), 0.0));
        let (ours, theirs) = (key(self), key(other));
        (ours.0.cmp(&theirs.0).then(ours.1.total_cmp(&theirs.1)).then(ours.2.total_cmp(&theirs.2)))
            .then_with(|| sites[self.index].site.name.cmp(&sites[other.index].site.name))
    }
}

fn score(profile: &Profile, tier: Tier, link: &Link) -> f32 {
    profile.impairment_ms(link) + if tier == Tier::Peer { profile.peer_ms() } else { 0.0 }
}

/// The first few entries in order, how many there are in all, and whether more room would add to those that will do.
fn rank<'a>(
    (profile, case): (&'a Profile, Case<'a>),
    report: &Report,
    (group, leaving): (&'a Group, bool),
    sites: &[Candidate],
) -> (Vec<Entry<'a>>, usize, bool) {
    let links: FxHashMap<_, _> = report.links.iter().map(|link| (link.site.as_str(), link)).collect();
    let gates = Gates::new(profile, case, group, report.device.unwrap_or_default());
    let (mut best, mut count, mut lacks_room) = (Vec::<Entry>::with_capacity(MAX_LOSERS + 2), 0, false);
    for (index, candidate) in sites.iter().enumerate() {
        if !candidate.is_for(case.game, case.session) || leaving && candidate.site.name == group.site {
            continue;
        }
        let (figures, tier) = (link_to(candidate, &links), candidate.site.tier());
        let link = figures.map(as_link);
        let rank = gates.pass(candidate, link.as_ref()).map(|fit| {
            let (unmeasured, link) = (2 * u8::from(link.is_none()), link.clone().unwrap_or_default());
            match profile.strategy {
                Strategy::CloudFirst => {
                    (unmeasured + u8::from(tier != Tier::Cloud), link.rtt_ms, link.loss_percent)
                }
                Strategy::Qoe => {
                    (unmeasured, score(profile, tier, &link) + profile.crowding_ms(fit.fullness), 0.0)
                }
            }
        });
        let entry = Entry { index, link: figures, rank };
        (count, lacks_room) = (count + 1, lacks_room || rank.is_err_and(|why| why.is_lack_of_room()));
        if best.get(MAX_LOSERS).is_none_or(|last| entry.order(last, sites).is_lt()) {
            best.insert(best.partition_point(|other| other.order(&entry, sites).is_lt()), entry);
            best.truncate(MAX_LOSERS + 1);
        }
    }
    (best, count, lacks_room || count == 0)
}

fn loser(profile: &Profile, entry: &Entry<'_>, best: (u8, f32), sites: &[Candidate]) -> Loser {
    let objection = match (entry.rank, entry.link, profile.strategy) {
        (Err(objection), ..) => objection,
        (_, None, _) => Objection::Unmeasured,
        (Ok((class, ..)), _, Strategy::CloudFirst) if class > best.0 => Objection::CloudCameFirst,
        (_, Some([rtt_ms, _, loss_percent]), Strategy::CloudFirst) => {
            Objection::WorseLink { rtt_ms, loss_percent }
        }
        (Ok((_, cost_ms, _)), _, Strategy::Qoe) => Objection::Costlier { cost_ms, best_ms: best.1 },
    };
    Loser { site: sites[entry.index].site.name.clone(), reason: objection.to_string() }
}

fn praise(profile: &Profile, winner: &Entry<'_>, cost_ms: f32, Candidate { site, .. }: &Candidate) -> String {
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

/// Answers one request. It takes no room.
pub fn decide(profile: &Profile, case: Case<'_>, sites: &[Candidate]) -> Ruling {
    let none = Report::default();
    let report = case.ask.report.as_ref().unwrap_or(&none);
    let (group, preface, own) = match triage(profile, case, report) {
        Err(ruling) => return ruling,
        Ok(Matter::Help(group)) => (group, None, None),
        Ok(Matter::BadLink(group, why)) => (group, Some(why), None),
        Ok(Matter::Better(group, link)) => {
            let own = score(profile, group.tier(), link);
            let why = format!("{} scores {own:.1} ms", group.site);
            (group, Some(why), Some(own))
        }
    };
    let (entries, count, lacks_room) = rank((profile, case), report, (&group, preface.is_some()), sites);
    let is_worth_it = |entry: &Entry<'_>, cost: f32| {
        own.is_none_or(|own| {
            entry.link.is_some() && cost < CLEARLY_BETTER.0 * own && cost <= own - CLEARLY_BETTER.1
        })
    };
    let winner = entries.first().and_then(|entry| Some((entry, entry.rank.ok()?)));
    let winner = winner.filter(|(entry, (_, cost, _))| is_worth_it(entry, *cost));
    let best = winner.map_or((0, own.unwrap_or_default()), |(_, (class, cost, _))| (class, cost));
    let losers = entries.iter().skip(winner.is_some().into()).take(MAX_LOSERS);
    let losers: Vec<_> = losers.map(|entry| loser(profile, entry, best, sites)).collect();
    let (action, reason) = match winner {
        Some((entry, _)) => (Action::Offload, praise(profile, entry, best.1, &sites[entry.index])),
        None if own.is_some() => (Action::None, "no other site is clearly better".into()),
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
    Ruling {
        action,
        site: winner.map(|(entry, _)| (entry.index, entry.link.map_or(report.rtt_ms, |[rtt_ms, ..]| rtt_ms))),
        is_false_positive: preface.is_some() && own.is_none(),
        reason: preface.into_iter().chain([reason]).collect::<Vec<_>>().join("; "),
        other_losers: (count - usize::from(winner.is_some()) - losers.len()) as u32,
        lacks_room: action == Action::Adapt && lacks_room,
        group: Some(group),
        losers,
    }
}
