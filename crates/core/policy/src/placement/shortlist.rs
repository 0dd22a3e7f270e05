//! The few best sites for one request, found without weighing every site.

use std::{cmp::Ordering, hash::BuildHasher};

use fogline_protocol::control::{Group, Link, Report, Strategy, Tier};
use rustc_hash::FxBuildHasher;

use super::{PlacementRequest, SiteIndex, filter_reason::FilterReason, filters::Filters};
use crate::Profile;

/// How many of the sites that lost are recorded.
pub(super) const MAX_LOSERS: usize = 8;
/// Once a site has passed the filters, at most this many relayed peers, or unmeasured sites, are still weighed.
const SAMPLE: usize = 32;

/// The round trip, jitter and loss of a link.
type LinkQuality = [f32; 3];

fn link_quality(link: &Link) -> LinkQuality {
    [link.rtt_ms, link.jitter_ms, link.loss_percent]
}

/// The link to a peer through its relay: `near` is from the game to the relay, and `far` from there to the peer.
fn relayed(near: &Link, far: &Link) -> LinkQuality {
    let loss_percent = near.loss_percent + far.loss_percent * (1.0 - near.loss_percent / 100.0);
    [near.rtt_ms + far.rtt_ms, (near.jitter_ms.powi(2) + far.jitter_ms.powi(2)).sqrt(), loss_percent]
}

pub(super) fn score(profile: &Profile, tier: Tier, link: &Link) -> f32 {
    profile.impairment_ms(link) + if tier == Tier::Peer { profile.peer_ms() } else { 0.0 }
}

/// A site that has been weighed.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry<'a> {
    pub(super) index: usize,
    pub(super) link: Option<LinkQuality>,
    /// The site's class, score and tie-breaker, where lower is better, or why it was filtered out.
    pub(super) rank: Result<(u8, f32, f32), FilterReason<'a>>,
}

impl Entry<'_> {
    /// Sites that passed the filters come first, by rank, and then the others by round trip.
    fn order(&self, other: &Self, sites: &SiteIndex) -> Ordering {
        let key = |entry: &Self| {
            entry.rank.unwrap_or((u8::MAX, entry.link.map_or(f32::INFINITY, |[rtt_ms, ..]| rtt_ms), 0.0))
        };
        let ours = key(self);
        let theirs = key(other);
        (ours.0.cmp(&theirs.0).then(ours.1.total_cmp(&theirs.1)).then(ours.2.total_cmp(&theirs.2)))
            .then_with(|| sites[self.index].site.name.cmp(&sites[other.index].site.name))
    }
}

#[derive(Debug)]
pub(super) struct Shortlist<'a> {
    /// In order: any winner, and the losers that are recorded.
    pub(super) entries: Vec<Entry<'a>>,
    /// The number of sites that were open to this request, listed or not.
    pub(super) count: usize,
    /// Whether more capacity might let more sites pass the filters.
    pub(super) lacks_capacity: bool,
}

impl<'a> Shortlist<'a> {
    /// Finds the best sites for `group`. If it is `leaving`, its own site is left out.
    pub(super) fn build(
        profile: &'a Profile,
        request: PlacementRequest<'a>,
        report: &Report,
        group: &'a Group,
        leaving: bool,
        sites: &SiteIndex,
    ) -> Self {
        let filters = Filters::new(profile, request, group, report.device.unwrap_or_default());
        let mut is_seen = vec![false; sites.len()];
        let peers = || sites.peers(request.game, request.session);
        let foreign = peers().filter(|(_, is_ours)| !is_ours).map(|(at, _)| at);
        let barred = foreign.chain(sites.find(&group.site).filter(|_| leaving));
        let count = sites.len() - barred.filter(|at| !std::mem::replace(&mut is_seen[*at], true)).count();
        let mut list =
            Self { entries: Vec::with_capacity(MAX_LOSERS + 2), count, lacks_capacity: count == 0 };

        let mut links: Vec<_> = report.links.iter().map(|link| (profile.impairment_ms(link), link)).collect();
        links.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (least_ms, link) in links {
            let last = list.entries.get(MAX_LOSERS).and_then(|last| last.rank.ok());
            if profile.strategy == Strategy::Qoe && last.is_some_and(|(_, cost_ms, _)| cost_ms < least_ms) {
                break;
            } else if let Some(at) =
                sites.find(&link.site).filter(|at| !std::mem::replace(&mut is_seen[*at], true))
            {
                list.consider(profile, &filters, sites, at, Some(link_quality(link)));
            }
        }
        // Each session starts somewhere else, so that samples spread over all the sites.
        let start = FxBuildHasher.hash_one(request.session) as usize;
        let may_fit = sites.may_fit(group);
        let through_relay = |at: usize| {
            let relay = &sites[at].site.relay.as_ref()?.name;
            let uplink = sites[at].peer_status.uplink.as_ref()?;
            Some(relayed(report.links.iter().find(|link| link.site == *relay)?, uplink))
        };
        let mut wanted = SAMPLE;
        let first = start % peers().size_hint().0.max(1);
        for (at, _) in peers().skip(first).chain(peers().take(first)) {
            if wanted == 0 {
                break;
            } else if let Some(link) =
                (!is_seen[at] && (!list.is_full() || may_fit(at))).then(|| through_relay(at)).flatten()
            {
                is_seen[at] = true;
                list.consider(profile, &filters, sites, at, Some(link));
                wanted -= usize::from(list.has_winner());
            }
        }
        let mut wanted = if list.has_winner() { 0 } else { SAMPLE };
        let first = start % sites.len().max(1);
        for at in (first..sites.len()).chain(0..first).filter(|at| !is_seen[*at]) {
            if list.is_full() && wanted == 0 {
                break;
            } else if list.is_full() && !may_fit(at) {
                list.lacks_capacity = true;
            } else {
                list.consider(profile, &filters, sites, at, None);
                wanted = wanted.saturating_sub(list.has_winner().into());
            }
        }
        list
    }

    fn is_full(&self) -> bool {
        self.entries.len() > MAX_LOSERS
    }

    fn has_winner(&self) -> bool {
        self.entries.first().is_some_and(|best| best.rank.is_ok())
    }

    /// Lists a site if it is among the best so far.
    fn consider(
        &mut self,
        profile: &Profile,
        filters: &Filters<'a>,
        sites: &SiteIndex,
        index: usize,
        link_quality: Option<LinkQuality>,
    ) {
        let link = link_quality.map(|[rtt_ms, jitter_ms, loss_percent]| Link {
            site: String::new(),
            rtt_ms,
            jitter_ms,
            loss_percent,
        });
        let tier = sites[index].site.tier();
        let none = Link::default();
        let class = 2 * u8::from(link.is_none());
        let known = link.as_ref().unwrap_or(&none);
        let rank_at = |fullness| match profile.strategy {
            Strategy::CloudFirst => (class + u8::from(tier != Tier::Cloud), known.rtt_ms, known.loss_percent),
            Strategy::Qoe => {
                (class, score(profile, tier, known) + profile.fullness_penalty_ms(fullness), 0.0)
            }
        };
        let is_listed = |entry: &Entry<'_>| {
            self.entries.get(MAX_LOSERS).is_none_or(|last| entry.order(last, sites).is_lt())
        };
        let at_best = Entry { index, link: link_quality, rank: Ok(rank_at(0.0)) };
        // A site that would lose even if it were empty need not be filtered.
        if link.is_some() && !is_listed(&at_best) || !filters.is_visible(&sites[index]) {
            return;
        }
        let entry = Entry {
            rank: filters.check(&sites[index], link.as_ref()).map(|fit| rank_at(fit.fullness)),
            ..at_best
        };
        if is_listed(&entry) {
            self.entries
                .insert(self.entries.partition_point(|other| other.order(&entry, sites).is_lt()), entry);
            self.entries.truncate(MAX_LOSERS + 1);
        }
        self.lacks_capacity |= entry.rank.is_err_and(|why| why.is_lack_of_capacity());
    }
}
