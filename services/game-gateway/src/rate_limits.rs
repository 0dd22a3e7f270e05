//! Tracks how much of its limits each game and each session is using at this replica.

use std::{
    collections::{HashMap, VecDeque},
    num::NonZeroU32,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use fogline_platform::{Metrics, ReplyTo, SessionClaims};
use fogline_protocol::{Name, bus::session_key};
use governor::{DefaultDirectRateLimiter as Rate, Quota, RateLimiter};
use parking_lot::Mutex;
use prometheus::IntCounter;
use tokio::sync::{Notify, OwnedSemaphorePermit as Permit, Semaphore, watch};

use crate::limits::{Limit, Limits};

/// How long a session that has flooded the gateway is kept out.
pub(crate) const BAN_DURATION: Duration = Duration::from_secs(10);
/// The file descriptors that are kept back from TCP connections, for health probes, NATS and files.
const SPARE_FILES: u64 = 256;
/// An SDK probes each connection at most ten times a second.
const PROBES_PER_SECOND: NonZeroU32 = NonZeroU32::new(50).expect("it is not zero");
const MAX_WAITING_INSPECTIONS: usize = 8;
/// A game with no more connections than this is taken even by a gateway that is short of CPU, so that another game
/// cannot keep it out.
const FEW_CONNECTIONS: u64 = 2;

/// A limit has been reached. `wait` is roughly how long the caller should wait before it tries again.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LimitExceeded {
    pub(crate) limit: Limit,
    pub(crate) wait: Duration,
}

pub(crate) fn rate(per_second: NonZeroU32) -> Rate {
    // The library counts in whole nanoseconds.
    let per_second = per_second.min(NonZeroU32::new(1_000_000_000).unwrap_or(per_second));
    RateLimiter::direct(
        Quota::per_second(per_second).allow_burst(per_second.saturating_add(per_second.get())),
    )
}

fn semaphore(count: impl Into<u64>) -> Arc<Semaphore> {
    Semaphore::new(count.into().min(Semaphore::MAX_PERMITS as u64) as usize).into()
}

/// The limits that all of one game's sessions share.
#[derive(Debug)]
struct GameLimiter {
    name: Name,
    log_limiter: Rate,
    connections: Arc<Semaphore>,
    websockets: Arc<Semaphore>,
    path_jobs: Arc<Semaphore>,
    uploads: Arc<Semaphore>,
    requests: Rate,
    /// Reads have their own rate, so that a game which is at its request limit can still be inspected.
    reads: Rate,
    listings: Rate,
    reports: Rate,
    datagrams: Rate,
}

/// The limits that all of one session's connections and requests share.
#[derive(Debug)]
pub(crate) struct SessionLimiter {
    game: Arc<GameLimiter>,
    connections: Arc<Semaphore>,
    requests: Rate,
    reports: Rate,
    datagrams: Rate,
    probes: Rate,
    messages: Rate,
    /// When the session was last banned, and for which limit.
    banned: Mutex<Option<(Instant, Limit)>>,
    /// Requests to inspect a group, by its name. Any of the session's connections may pass one on to the game.
    inspections: Mutex<VecDeque<(String, ReplyTo)>>,
    has_inspection: Notify,
    /// The session's `session_key`.
    key: u64,
    /// Marked as changed when the session's connections must check that they may stay.
    pub(crate) recheck: watch::Sender<()>,
    /// Whether the session has had a lease through this replica.
    pub(crate) has_had_lease: AtomicBool,
}

impl SessionLimiter {
    pub(crate) fn ban(&self, limit: Limit) -> LimitExceeded {
        *self.banned.lock() = Some((Instant::now(), limit));
        LimitExceeded { limit, wait: BAN_DURATION }
    }

    /// Waits for a request to inspect one of the session's groups. It is cancel-safe.
    pub(crate) async fn next_inspection(&self) -> (String, ReplyTo) {
        loop {
            if let Some(inspection) = self.inspections.lock().pop_front() {
                return inspection;
            }
            self.has_inspection.notified().await;
        }
    }
}

/// Counts a connection against the limits of its gateway, game and session, until it is dropped.
#[derive(Debug)]
pub(crate) struct ConnectionPermit {
    pub(crate) limiter: Arc<SessionLimiter>,
    _permits: ([Permit; 3], Option<Permit>),
}

#[derive(Debug)]
struct SessionEntry {
    limiter: Arc<SessionLimiter>,
    last_used: Instant,
}

#[derive(Debug)]
pub(crate) struct RateLimits {
    pub(crate) limits: Limits,
    connections: Arc<Semaphore>,
    /// Each transport has its own handshake limit, so that a flood on one does not block the other.
    websocket_handshakes: Arc<Semaphore>,
    quic_handshakes: Arc<Semaphore>,
    /// The file descriptors that are free for TCP connections of any kind, out of `max_files`.
    files: Arc<Semaphore>,
    max_files: u32,
    uploads: Arc<Semaphore>,
    /// Only a game with a key or a signed token gets an entry.
    games: Mutex<HashMap<Name, Arc<GameLimiter>>>,
    sessions: Mutex<HashMap<SessionClaims, SessionEntry>>,
    exceeded: [IntCounter; Limit::ALL.len()],
}

impl RateLimits {
    pub(crate) fn new(limits: Limits, open_files: Option<u64>, metrics: &Metrics) -> Self {
        let files = open_files.and_then(|files| (files - SPARE_FILES.min(files / 2)).try_into().ok());
        let files = files.unwrap_or(u32::MAX);
        let help = "Requests, connections and messages that were refused or held back by this limit";
        Self {
            connections: semaphore(limits.max_connections.get()),
            websocket_handshakes: semaphore(limits.max_handshakes.get()),
            quic_handshakes: semaphore(limits.max_handshakes.get()),
            files: semaphore(files),
            max_files: files,
            uploads: semaphore(limits.max_uploads.get()),
            games: Mutex::default(),
            sessions: Mutex::default(),
            exceeded: metrics.counters(
                "gateway_limited_total",
                help,
                "limit",
                Limit::ALL.map(|(label, _)| label),
            ),
            limits,
        }
    }

    /// Counts a refusal.
    pub(crate) fn record_refusal(&self, limit: Limit, wait: Duration) -> LimitExceeded {
        self.exceeded[limit as usize].inc();
        LimitExceeded { limit, wait }
    }

    /// Logs a refusal with its game's name, which the metrics do not have.
    fn log_refusal(&self, game: &GameLimiter, exceeded: LimitExceeded) -> LimitExceeded {
        if game.log_limiter.check().is_ok() {
            tracing::warn!(game = %game.name, "{}", exceeded.limit);
        }
        exceeded
    }

    fn check_rate(&self, game: &GameLimiter, rate: &Rate, limit: Limit) -> Result<(), LimitExceeded> {
        rate.check().map_err(|until| {
            self.log_refusal(game, self.record_refusal(limit, until.wait_time_from(Instant::now())))
        })
    }

    fn acquire_for_game(
        &self,
        game: &GameLimiter,
        semaphore: &Arc<Semaphore>,
        limit: Limit,
    ) -> Result<Permit, LimitExceeded> {
        self.acquire(semaphore, limit).map_err(|exceeded| self.log_refusal(game, exceeded))
    }

    fn acquire(&self, semaphore: &Arc<Semaphore>, limit: Limit) -> Result<Permit, LimitExceeded> {
        semaphore.clone().try_acquire_owned().map_err(|_| self.record_refusal(limit, Duration::from_secs(1)))
    }

    fn game(&self, name: &Name) -> Arc<GameLimiter> {
        let limits = &self.limits;
        let new = || GameLimiter {
            name: name.clone(),
            log_limiter: RateLimiter::direct(Quota::per_minute(NonZeroU32::MIN.saturating_add(5))),
            connections: semaphore(limits.max_per_game(limits.max_connections.get())),
            websockets: semaphore(limits.max_per_game(self.max_files)),
            listings: rate(limits.max_listings_per_game),
            path_jobs: semaphore(limits.max_path_jobs_per_game.get()),
            uploads: semaphore(limits.max_uploads.get().div_ceil(2)),
            requests: rate(limits.max_requests_per_game),
            reads: rate(limits.max_requests_per_game),
            reports: rate(limits.max_reports_per_game),
            datagrams: rate(limits.max_datagrams_per_game),
        };
        self.games.lock().entry(name.clone()).or_insert_with(|| new().into()).clone()
    }

    fn known(&self, claims: &SessionClaims) -> Option<Arc<SessionLimiter>> {
        let mut sessions = self.sessions.lock();
        let entry = sessions.get_mut(claims)?;
        entry.last_used = Instant::now();
        Some(entry.limiter.clone())
    }

    fn session(&self, claims: &SessionClaims) -> Arc<SessionLimiter> {
        let limits = &self.limits;
        let game = self.game(&claims.game);
        let new = || SessionLimiter {
            game,
            connections: semaphore(limits.max_connections_per_session.get()),
            requests: rate(limits.max_requests_per_session),
            reports: rate(limits.max_reports_per_session),
            datagrams: rate(limits.max_datagrams_per_session),
            probes: rate(PROBES_PER_SECOND),
            messages: rate(limits.max_messages_per_session),
            banned: Mutex::default(),
            inspections: Mutex::default(),
            has_inspection: Notify::new(),
            key: session_key(claims.session.as_str()),
            recheck: watch::Sender::default(),
            has_had_lease: false.into(),
        };
        let new_entry = || SessionEntry { limiter: new().into(), last_used: Instant::now() };
        self.sessions.lock().entry(claims.clone()).or_insert_with(new_entry).limiter.clone()
    }

    /// Forgets the sessions that have been idle for longer than any rate or ban lasts.
    pub(crate) fn sweep(&self) {
        let now = Instant::now();
        self.sessions.lock().retain(|_, entry| {
            if Arc::strong_count(&entry.limiter) > 1 {
                entry.last_used = now;
            }
            now < entry.last_used + 2 * BAN_DURATION
        });
    }

    /// Has the connections of the sessions whose keys are `affected` check that they may stay.
    pub(crate) fn recheck_sessions(&self, affected: impl Fn(u64) -> bool) {
        for entry in self.sessions.lock().values().filter(|entry| affected(entry.limiter.key)) {
            entry.limiter.recheck.send_replace(());
        }
    }

    pub(crate) fn has_few_connections(&self, SessionLimiter { game, .. }: &SessionLimiter) -> bool {
        let most = self.limits.max_per_game(self.limits.max_connections.get());
        most.saturating_sub(game.connections.available_permits() as u64) <= FEW_CONNECTIONS
    }

    /// Whether a session that has just connected is one that the gateway must keep, or one of a game that has few.
    pub(crate) fn is_owed_a_connection(&self, limiter: &SessionLimiter) -> bool {
        limiter.has_had_lease.load(Relaxed) || self.has_few_connections(limiter)
    }

    pub(crate) fn watcher_datagram(&self, limiter: &SessionLimiter, rate: &Rate) -> bool {
        self.check_rate(&limiter.game, rate, Limit::DatagramsPerWatcher).is_ok()
    }

    pub(crate) fn handshake(&self, is_quic: bool) -> Result<Permit, LimitExceeded> {
        let handshakes = if is_quic { &self.quic_handshakes } else { &self.websocket_handshakes };
        self.acquire(handshakes, Limit::Handshakes)
    }

    pub(crate) fn quic_handshakes(&self) -> usize {
        self.limits.max_handshakes.get() as usize - self.quic_handshakes.available_permits()
    }

    pub(crate) fn file(&self) -> Option<Permit> {
        self.files.clone().try_acquire_owned().ok()
    }

    pub(crate) fn websocket(&self) -> Result<Permit, LimitExceeded> {
        self.acquire(&self.connections, Limit::Connections)
            .and_then(|_| self.acquire(&self.files, Limit::OpenFiles))
    }

    pub(crate) fn permit(
        &self,
        claims: &SessionClaims,
        is_quic: bool,
    ) -> Result<ConnectionPermit, LimitExceeded> {
        let of_all = self.acquire(&self.connections, Limit::Connections)?;
        let game = self.game(&claims.game);
        let of_game = self.acquire_for_game(&game, &game.connections, Limit::ConnectionsPerGame)?;
        let limiter = self.session(claims);
        if let Some((since, limit)) =
            limiter.banned.lock().filter(|(since, _)| since.elapsed() < BAN_DURATION)
        {
            return Err(self.record_refusal(limit, BAN_DURATION.saturating_sub(since.elapsed())));
        }
        let own = self.acquire_for_game(&game, &limiter.connections, Limit::ConnectionsPerSession)?;
        let file =
            (!is_quic).then(|| self.acquire_for_game(&game, &game.websockets, Limit::ConnectionsPerGame));
        Ok(ConnectionPermit { limiter, _permits: ([of_all, of_game, own], file.transpose()?) })
    }

    /// Checks an HTTP request that counts only against its game.
    pub(crate) fn game_request(&self, game: &Name, is_read: bool) -> Result<(), LimitExceeded> {
        let game = self.game(game);
        self.check_rate(&game, if is_read { &game.reads } else { &game.requests }, Limit::RequestsPerGame)
    }

    /// Checks an HTTP request that counts against a session and its game.
    pub(crate) fn session_request(&self, claims: &SessionClaims) -> Result<(), LimitExceeded> {
        match self.known(claims) {
            Some(limiter) => self.request(&limiter),
            // A key holder can invent any number of sessions, so the game's rate is checked before one takes memory.
            None => {
                self.game_request(&claims.game, false)?;
                let limiter = self.session(claims);
                self.check_rate(&limiter.game, &limiter.requests, Limit::RequestsPerSession)
            }
        }
    }

    /// The session's limit is checked first, so that one player cannot use up the whole game's.
    pub(crate) fn request(&self, limiter: &SessionLimiter) -> Result<(), LimitExceeded> {
        self.check_rate(&limiter.game, &limiter.requests, Limit::RequestsPerSession)?;
        self.check_rate(&limiter.game, &limiter.game.requests, Limit::RequestsPerGame)
    }

    pub(crate) fn report(&self, limiter: &SessionLimiter) -> Result<(), LimitExceeded> {
        self.check_rate(&limiter.game, &limiter.reports, Limit::ReportsPerSession)?;
        self.check_rate(&limiter.game, &limiter.game.reports, Limit::ReportsPerGame)
    }

    pub(crate) fn datagram(&self, limiter: &SessionLimiter) -> Result<(), LimitExceeded> {
        self.check_rate(&limiter.game, &limiter.datagrams, Limit::DatagramsPerSession)
    }

    /// Whether to act on a datagram that is within its session's rate. Probes do not count against the game's rate,
    /// since they are cheap and every session sends them.
    pub(crate) fn admits_datagram(&self, limiter: &SessionLimiter, is_probe: bool) -> bool {
        if is_probe {
            limiter.probes.check().is_ok()
        } else {
            self.check_rate(&limiter.game, &limiter.game.datagrams, Limit::DatagramsPerGame).is_ok()
        }
    }

    /// Waits for the game's request rate, for a message that makes work for other services but must not be refused.
    pub(crate) async fn wait_for_request(&self, SessionLimiter { game, .. }: &SessionLimiter) {
        while let Err(LimitExceeded { wait, .. }) =
            self.check_rate(game, &game.requests, Limit::RequestsPerGame)
        {
            tokio::time::sleep(wait + Duration::from_millis(fastrand::u64(20..200))).await;
        }
    }

    /// Listings have their own rate, since each makes ingest go through all of the game's sessions.
    pub(crate) fn listing(&self, game: &Name) -> Result<(), LimitExceeded> {
        let game = self.game(game);
        self.check_rate(&game, &game.listings, Limit::ListingsPerGame)
    }

    pub(crate) fn message(&self, limiter: &SessionLimiter) -> Result<(), LimitExceeded> {
        self.check_rate(&limiter.game, &limiter.messages, Limit::MessagesPerSession)
            .map_err(|exceeded| limiter.ban(exceeded.limit))
    }

    pub(crate) fn path_job(&self, game: &Name) -> Result<Permit, LimitExceeded> {
        let game = self.game(game);
        self.acquire_for_game(&game, &game.path_jobs, Limit::PathJobsPerGame)
    }

    pub(crate) fn upload(&self, game: &Name) -> Result<[Permit; 3], LimitExceeded> {
        let limiter = self.game(game);
        let own = self.acquire_for_game(&limiter, &limiter.uploads, Limit::Uploads)?;
        Ok([own, self.acquire(&self.uploads, Limit::Uploads)?, self.path_job(game)?])
    }

    /// Queues a request to inspect a group, if its session is connected to this replica.
    pub(crate) fn inspection(&self, claims: &SessionClaims, group: String, reply_to: ReplyTo) {
        let most = self.limits.max_connections_per_session.get() as usize;
        if let Some(limiter) =
            self.known(claims).filter(|limiter| limiter.connections.available_permits() < most)
        {
            let mut inspections = limiter.inspections.lock();
            inspections.truncate(MAX_WAITING_INSPECTIONS - 1);
            inspections.push_front((group, reply_to));
            limiter.has_inspection.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claims(game: &str, session: &str) -> SessionClaims {
        SessionClaims { game: game.parse().unwrap(), session: session.parse().unwrap() }
    }

    #[test]
    fn one_session_cannot_take_its_games_seats_nor_one_game_the_gateways() {
        let limits = Limits { max_connections: 20.try_into().unwrap(), ..Limits::default() };
        let rate_limits = RateLimits::new(limits, None, &Metrics::default());
        let mut held = Vec::new();
        for (game, session, allowed, limit) in [
            ("a", "one", 8, Limit::ConnectionsPerSession),
            ("a", "two", 8, Limit::ConnectionsPerSession),
            ("a", "three", 2, Limit::ConnectionsPerGame),
            ("b", "one", 2, Limit::Connections),
        ] {
            held.extend((0..allowed).map(|_| rate_limits.permit(&claims(game, session), true).unwrap()));
            assert_eq!(rate_limits.permit(&claims(game, session), true).unwrap_err().limit, limit);
        }
        held.swap_remove(0).limiter.ban(Limit::DatagramsPerSession);
        assert_eq!(
            rate_limits.permit(&claims("a", "one"), true).unwrap_err().limit,
            Limit::DatagramsPerSession
        );
        assert!(rate_limits.permit(&claims("a", "two-and-a-half"), true).is_ok());
    }

    #[test]
    fn one_game_cannot_take_every_file_descriptor() {
        let rate_limits = RateLimits::new(Limits::default(), Some(20), &Metrics::default());
        let permit =
            |game, number: u32, is_quic| rate_limits.permit(&claims(game, &number.to_string()), is_quic);
        let held: Vec<_> = (0..20).map_while(|number| permit("a", number, false).ok()).collect();
        assert!(held.len() == 9 && permit("a", 9, true).is_ok() && permit("b", 0, false).is_ok());
    }

    #[test]
    fn each_limits_word_names_its_flag() {
        let flags = <Limits as clap::Args>::augment_args(clap::Command::new("limits"));
        for (word, _) in
            Limit::ALL.into_iter().filter(|(word, _)| !["open-files", "cpu", "memory"].contains(word))
        {
            assert!(
                flags.get_arguments().any(|flag| flag.get_long() == Some(&format!("max-{word}"))),
                "{word}"
            );
        }
        assert!(Limit::Uploads.to_string().ends_with("(--max-uploads)"));
    }
}
