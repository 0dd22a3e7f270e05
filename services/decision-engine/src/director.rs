//! Tells each site what holds there: games' allowances and cutbacks, and the sessions, games and sites that have ended.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::{Duration, Instant},
};

use fogline_platform::{Bus, unix_ms};
use fogline_policy::{
    TtlMap,
    ended_sessions::EndedSessions,
    placement::CandidateSite,
    quotas::{Census, QuotaEnforcer},
};
use fogline_protocol::{
    bus::{Directives, EndedSession, GameList, SiteStatus},
    control::Tier,
    subjects,
};

use crate::DecisionRules;

/// A site is sent its directives this often while nothing has ended.
const REPEAT_PERIOD: Duration = Duration::from_secs(1);
/// The most ended sessions that a site is sent at once, which keeps the message under a third of a megabyte.
const PAGE_SESSIONS: usize = 16_384;

#[derive(Debug, Default)]
struct SiteRecord {
    /// When the site was last sent its directives, and the games and revoked sites that they had.
    sent: Option<(Instant, Option<GameList>, Vec<String>)>,
    /// The checksum of a replica there whose ended sessions may not be the hub's.
    reported_checksum: Option<u64>,
    /// The key of the first ended session in the next page.
    next_page: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Director {
    game_lists: TtlMap<GameList>,
    enforcer: QuotaEnforcer,
    sites: HashMap<String, SiteRecord>,
    /// The sessions that have been ended since the last round.
    newly_ended: Vec<EndedSession>,
}

/// A site has no need to know whose a session is.
fn without_game(ended: &EndedSession) -> EndedSession {
    EndedSession { game: String::new(), ..*ended }
}

impl Director {
    pub(crate) fn on_game_list(&mut self, now: Instant, list: GameList) {
        self.game_lists.insert(now, list.replica.clone(), list);
    }

    pub(crate) fn on_ended(&mut self, ended: &EndedSession) {
        self.newly_ended.push(without_game(ended));
    }

    pub(crate) fn on_site_status(&mut self, status: &SiteStatus, checksum: u64) {
        let mut checksums =
            status.other_gateways.iter().map(|gateway| gateway.ended_checksum).chain([status.ended_checksum]);
        if let Some(site) = status.site.as_ref().filter(|site| site.tier() != Tier::Peer)
            && let Some(other) = checksums.find(|other| *other != checksum)
        {
            self.sites.entry(site.name.clone()).or_default().reported_checksum = Some(other);
        }
    }

    /// The games that any gateway has keys for. `None` if no gateway has said.
    fn games(&self, now: Instant) -> Option<BTreeSet<String>> {
        self.game_lists.fresh(now).next()?;
        Some(self.game_lists.fresh(now).flat_map(|list| list.games.iter().cloned()).collect())
    }

    /// Sends the directives that are due.
    pub(crate) fn direct(
        &mut self,
        now: Instant,
        bus: &Bus,
        rules: &DecisionRules,
        sites: &[CandidateSite],
        ended: &EndedSessions,
    ) {
        let census = Census::of(sites);
        let games = self.games(now);
        let exists = |game: &str| games.as_ref().is_none_or(|games| games.contains(game));
        let mut cutbacks = BTreeMap::<_, Vec<_>>::new();
        for (site, cutback) in self.enforcer.cutbacks(now, &rules.profiles, exists, &census) {
            let game = cutback.keep.as_ref().map(|keep| keep.game.as_str());
            tracing::warn!(game, site, worker = cutback.worker, "a game is over its quota, and is cut back");
            cutbacks.entry(site).or_default().push(cutback);
        }
        let games = games.map(|games| GameList { games: games.into_iter().collect(), ..GameList::default() });
        let revoked_sites: Vec<_> = rules.revoked.iter().cloned().collect();
        let newly_ended = std::mem::take(&mut self.newly_ended);
        let mut records = std::mem::take(&mut self.sites);
        for site in sites.iter().map(|candidate| &candidate.site).filter(|site| site.tier() != Tier::Peer) {
            let record =
                self.sites.entry(site.name.clone()).or_insert(records.remove(&site.name).unwrap_or_default());
            let mut page = Vec::new();
            if record.reported_checksum.take().is_some_and(|checksum| checksum != ended.checksum()) {
                page.extend(ended.starting_at(record.next_page).take(PAGE_SESSIONS).map(without_game));
                record.next_page = page.last().map_or(0, |last| last.session.wrapping_add(1));
            }
            page.extend(newly_ended.iter().cloned());
            let cutbacks = cutbacks.remove(&site.name).unwrap_or_default();
            let is_known = record.sent.as_ref().is_some_and(|(at, sent_games, sent_revoked)| {
                now < *at + REPEAT_PERIOD && *sent_games == games && *sent_revoked == revoked_sites
            });
            if is_known && page.is_empty() && cutbacks.is_empty() {
                continue;
            }
            record.sent = Some((now, games.clone(), revoked_sites.clone()));
            let directives = Directives {
                unix_ms: unix_ms(),
                allowances: census.allowances(&rules.profiles, &site.name),
                cutbacks,
                ended: page,
                games: games.clone(),
                revoked_sites: revoked_sites.clone(),
            };
            bus.publish(&subjects::directives(&site.name), &directives);
        }
    }
}
