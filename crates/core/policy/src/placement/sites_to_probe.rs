//! Which sites a game should measure its links to.
//!
//! Among many sites, a game that tried them at random would take minutes to find its nearest. But a neighbour's
//! neighbour is likely to be a neighbour, so a game is also given the favourites of others with the same nearest site.

use std::{
    cmp::Reverse,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use fogline_protocol::{
    bus::Caller,
    control::{Outlook, Site, Survey, Tier},
};
use rustc_hash::FxHashMap;

use super::CandidateSite;
use crate::Profile;

/// The most sites to probe at once. Each costs the game a connection for a few seconds.
const MAX_SITES: usize = 8;
const MAX_FAVOURITES: usize = 4;
/// The rest are drawn from all sites, which finds new ones, and limits what a game that lies can do to the others.
const MAX_NEIGHBOURS: usize = 3;
/// They are drawn from this many of the commonest.
const COMMONEST: usize = 6;
const NEIGHBOURS_KEPT: usize = 32;

/// How often each other site has been a favourite of the games that are nearest to one site, the commonest first.
#[derive(Debug, Default)]
struct Neighbours(Vec<(String, u8)>);

impl Neighbours {
    fn count(&mut self, name: &str) {
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, count)) => *count += 1,
            None => self.0.push((name.into(), 1)),
        }
        self.0.sort_by_key(|(_, count)| Reverse(*count));
        // Halving lets a new site catch up, and lowering every count makes room at the expense of the rarest.
        let is_saturated = self.0[0].1 == u8::MAX;
        if is_saturated || self.0.len() > NEIGHBOURS_KEPT {
            self.0.retain_mut(|(_, count)| {
                *count = if is_saturated { *count / 2 } else { *count - 1 };
                *count > 0
            });
        }
    }
}

/// Chooses the sites that games probe, and learns from their favourites which sites are near each other.
#[derive(Debug, Default)]
pub struct ProbeAdvisor {
    /// By the name of each cloud or edge site.
    neighbours: FxHashMap<String, Neighbours>,
}

impl ProbeAdvisor {
    /// The game's favourites, and other sites that change with `draw`, so that in time it finds the best of many.
    pub fn sites_to_probe(
        &mut self,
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
        let favourites = &survey.favourites[..survey.favourites.len().min(MAX_FAVOURITES)];
        // A weaker hash keeps drawing the same sites together, and they would then pass for neighbours.
        let order = |name: &String| BuildHasherDefault::<DefaultHasher>::default().hash_one((draw, name));
        let known = favourites.first().and_then(|nearest| self.neighbours.get(nearest));
        let commonest = known.into_iter().flat_map(|known| &known.0).map(|(name, _)| name);
        let mut neighbours: Vec<_> =
            commonest.filter(|name| !favourites.contains(name)).take(COMMONEST).collect();
        neighbours.sort_unstable_by_key(|name| order(name));
        neighbours.truncate(MAX_NEIGHBOURS);

        let rank = |name| (!favourites.contains(name), !neighbours.contains(&name), order(name));
        let open =
            sites.iter().filter(is_open).map(|candidate| (rank(&candidate.site.name), &candidate.site));
        // Peers may far outnumber the clusters, which are surer to have capacity.
        let (clusters, peers): (Vec<_>, Vec<_>) = open.partition(|(_, site)| site.tier() != Tier::Peer);
        let peers = first(peers, (MAX_SITES / 4).max(MAX_SITES.saturating_sub(clusters.len())));
        let clusters = first(clusters, MAX_SITES - peers.len());
        self.learn(favourites.iter().filter(|name| clusters.iter().any(|site| site.name == **name)));
        Outlook {
            strategy: profile.strategy.into(),
            allows_peers: profile.peers,
            sites: clusters.into_iter().chain(peers).cloned().collect(),
        }
    }

    /// Takes a game's favourites that are known to be sites, the nearest first.
    fn learn<'a>(&mut self, mut favourites: impl Iterator<Item = &'a String>) {
        let Some(nearest) = favourites.next() else { return };
        let neighbours = self.neighbours.entry(nearest.clone()).or_default();
        for favourite in favourites {
            neighbours.count(favourite);
        }
    }
}

/// The `count` sites with the lowest ranks, in order.
fn first<R: Ord + Copy>(mut ranked: Vec<(R, &Site)>, count: usize) -> Vec<&Site> {
    if count < ranked.len() {
        ranked.select_nth_unstable_by_key(count, |(rank, _)| *rank);
        ranked.truncate(count);
    }
    ranked.sort_unstable_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, site)| site).collect()
}
