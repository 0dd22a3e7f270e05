//! Which sites a game should measure its links to.

use std::hash::BuildHasher;

use fogline_protocol::{
    bus::Caller,
    control::{Outlook, Survey, Tier},
};
use rustc_hash::FxBuildHasher;

use super::CandidateSite;
use crate::Profile;

/// The most sites to probe at once. Each costs the game a connection for a few seconds.
const MAX_SITES: usize = 8;

/// The game's favourites, and other sites that change with `draw`, so that in time it finds the best of many.
pub fn sites_to_probe(
    profile: &Profile,
    caller: &Caller,
    survey: &Survey,
    sites: &[CandidateSite],
    draw: u64,
) -> Outlook {
    // A relayed peer's link is known from its relay's.
    let is_open = |site: &&CandidateSite| {
        site.is_for(&caller.game, &caller.session)
            && match site.site.tier() {
                Tier::Peer => profile.peers && survey.allows_peers && !site.site.url.is_empty(),
                _ => profile.allows_site(&site.site.name),
            }
    };
    let favourites = &survey.favourites[..survey.favourites.len().min(MAX_SITES / 2)];
    let mut open: Vec<_> = (sites.iter().filter(is_open).map(|candidate| &candidate.site))
        .map(|site| (!favourites.contains(&site.name), FxBuildHasher.hash_one((draw, &site.name)), site))
        .collect();
    open.sort_unstable_by_key(|(is_other, order, _)| (*is_other, *order));
    // Peers may far outnumber the clusters, which are surer to have capacity.
    let (clusters, peers): (Vec<_>, Vec<_>) =
        open.into_iter().partition(|(.., site)| site.tier() != Tier::Peer);
    let peers = &peers[..peers.len().min((MAX_SITES / 4).max(MAX_SITES.saturating_sub(clusters.len())))];
    let chosen = clusters.iter().take(MAX_SITES - peers.len()).chain(peers);
    Outlook {
        strategy: profile.strategy.into(),
        allows_peers: profile.peers,
        sites: chosen.map(|(.., site)| (*site).clone()).collect(),
    }
}
