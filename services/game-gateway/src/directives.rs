//! What the hub has told this site, and what follows from it for sessions, quotas and worlds.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_platform::{GRANT_TTL, Keys, SessionClaims, unix_ms, worlds::Tenants};
use fogline_policy::ended_sessions::EndedSessions;
use fogline_protocol::{
    bus::{
        Allowance, Cutback, Directives, EndedSession, GameList, LeaseRequest, lease_request::Action,
        session_key,
    },
    subjects,
};

use crate::{Gateway, games::Games};

const CLOCK_WARNING_PERIOD: Duration = Duration::from_secs(60);

/// Why a session with a good token may not be here.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub(crate) enum Barred {
    #[error("the session has been ended")]
    Ended,
    #[error("the session's game has been deleted")]
    GameDeleted,
    #[error("this site has been revoked")]
    SiteRevoked,
}

/// The hub's latest word. It stands for as long as the hub is silent.
#[derive(Debug, Default)]
pub(crate) struct Standing {
    pub(crate) ended: EndedSessions,
    /// The games that the hub's gateways have keys for. `None` until the hub has said.
    games: Option<BTreeSet<String>>,
    pub(crate) allowances: Vec<Allowance>,
    pub(crate) revoked_sites: Vec<String>,
    clock_warned: Option<Instant>,
}

/// The keys and games that connections were last checked against.
#[derive(Debug)]
pub(crate) struct LastChecked(Arc<Keys>, Arc<Games>);

impl Gateway {
    pub(crate) fn check_standing(
        &self,
        SessionClaims { game, session }: &SessionClaims,
    ) -> Result<(), Barred> {
        let standing = self.standing.read();
        // This replica may have a new game's keys before the hub has heard of it.
        let is_deleted = standing.games.as_ref().is_some_and(|games| !games.contains(game.as_str()))
            && !self.config.games.get().names().contains(game);
        if standing.ended.contains(session_key(session.as_str())) {
            Err(Barred::Ended)
        } else if is_deleted {
            Err(Barred::GameDeleted)
        } else if standing.revoked_sites.iter().any(|site| site == self.site.as_str()) {
            Err(Barred::SiteRevoked)
        } else {
            Ok(())
        }
    }

    pub(crate) fn end_sessions(&self, sessions: impl IntoIterator<Item = EndedSession>) {
        let mut standing = self.standing.write();
        let new: BTreeSet<_> = sessions
            .into_iter()
            .filter(|ended| standing.ended.insert(ended.clone()))
            .map(|ended| ended.session)
            .collect();
        drop(standing);
        if !new.is_empty() {
            self.rate_limits.recheck_sessions(|key| new.contains(&key));
        }
    }

    pub(crate) fn on_directives(&self, directives: Directives) {
        let Directives { unix_ms: hub_unix_ms, allowances, cutbacks, ended, games, revoked_sites } =
            directives;
        self.check_clock(hub_unix_ms);
        self.end_sessions(ended);
        let mut standing = self.standing.write();
        standing.ended.expire(hub_unix_ms);
        standing.allowances = allowances;
        let games = games.map(|list| list.games.into_iter().collect()).or_else(|| standing.games.clone());
        let has_changed = standing.games != games || standing.revoked_sites != revoked_sites;
        standing.games = games;
        standing.revoked_sites = revoked_sites;
        drop(standing);
        if has_changed {
            self.rate_limits.recheck_sessions(|_| true);
        }
        for Cutback { worker, keep } in cutbacks {
            if let Ok(worker) = worker.parse() {
                let request = LeaseRequest { action: keep.map(Action::CutBack), ..LeaseRequest::default() };
                self.context.bus.publish(&subjects::worker_leases(&self.site, &worker), &request);
            }
        }
        self.update_world_tenants();
    }

    /// Grants are signed by the hub's clock and checked by this one.
    fn check_clock(&self, hub_unix_ms: u64) {
        let ahead_s = (unix_ms() as f64 - hub_unix_ms as f64) / 1e3;
        self.metrics.clock_skew.set(ahead_s);
        let warned = &mut self.standing.write().clock_warned;
        if ahead_s.abs() > GRANT_TTL.as_secs_f64() / 2.0
            && warned.is_none_or(|then| then.elapsed() >= CLOCK_WARNING_PERIOD)
        {
            *warned = Some(Instant::now());
            let side = if ahead_s > 0.0 { "ahead of" } else { "behind" };
            tracing::warn!(
                "this clock is {:.0} s {side} the decision engine's, and a grant lasts {GRANT_TTL:?}",
                ahead_s.abs()
            );
        }
    }

    pub(crate) fn update_world_tenants(&self) {
        let Some(worlds) = &self.worlds else { return };
        let standing = self.standing.read();
        let mut games = self.config.games.get().names().clone();
        games.extend(standing.games.iter().flatten().filter_map(|game| game.parse().ok()));
        worlds.set_tenants(Tenants {
            games: games.into_iter().collect(),
            is_complete: standing.games.is_some(),
            allowances: standing.allowances.clone(),
        });
    }

    /// Tells the hub which games exist, if this gateway is one that makes sessions.
    pub(crate) fn publish_games(&self) {
        if self.keys.get().signer.is_some() {
            let games = self.config.games.get().names().iter().map(ToString::to_string).collect();
            self.context
                .bus
                .publish(subjects::GAME_LISTS, &GameList { replica: self.replica.to_string(), games });
        }
    }

    /// Has every connection checked again, if the signing keys or the games have changed since `last`.
    pub(crate) fn recheck_if_reloaded(&self, last: &mut Option<LastChecked>) {
        let (keys, games) = (self.keys.get(), self.config.games.get());
        if !last.as_ref().is_some_and(|last| Arc::ptr_eq(&last.0, &keys) && Arc::ptr_eq(&last.1, &games)) {
            *last = Some(LastChecked(keys, games));
            self.publish_games();
            self.update_world_tenants();
            self.rate_limits.recheck_sessions(|_| true);
        }
    }
}
