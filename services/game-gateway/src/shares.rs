//! What each game and each session is using of its limits, at this replica.

use std::{
    collections::{HashMap, VecDeque},
    num::NonZeroU32,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_platform::{Metrics, ReplyTo, SessionClaims};
use fogline_protocol::Name;
use governor::{DefaultDirectRateLimiter as Rate, Quota, RateLimiter};
use parking_lot::Mutex;
use prometheus::IntCounter;
use tokio::sync::{Notify, OwnedSemaphorePermit as Permit, Semaphore};

use crate::limits::{Limit, Limits};

/// How long a session that has flooded the gateway is kept out.
pub(crate) const BAR: Duration = Duration::from_secs(10);
/// File descriptors that TCP connections leave for probes, NATS and files.
const SPARE_FILES: u64 = 256;
/// An SDK probes each connection at most ten times a second.
const PROBES_PER_SECOND: NonZeroU32 = NonZeroU32::new(50).expect("it is not zero");
const MAX_WAITING_GLANCES: usize = 8;

/// A limit has been reached, and there will be room again in about this long.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Exceeded {
    pub(crate) limit: Limit,
    pub(crate) wait: Duration,
}

fn rate(per_second: NonZeroU32) -> Rate {
    // The library counts in whole nanoseconds.
    let per_second = per_second.min(NonZeroU32::new(1_000_000_000).unwrap_or(per_second));
    RateLimiter::direct(
        Quota::per_second(per_second).allow_burst(per_second.saturating_add(per_second.get())),
    )
}

fn seats(count: impl Into<u64>) -> Arc<Semaphore> {
    Semaphore::new(count.into().min(Semaphore::MAX_PERMITS as u64) as usize).into()
}

#[derive(Debug)]
struct GameShare {
    name: Name,
    may_log: Rate,
    connections: Arc<Semaphore>,
    websockets: Arc<Semaphore>,
    path_jobs: Arc<Semaphore>,
    uploads: Arc<Semaphore>,
    requests: Rate,
    /// Apart, so that a game which is at its limit can still be looked at.
    reads: Rate,
    listings: Rate,
    reports: Rate,
    datagrams: Rate,
}

#[derive(Debug)]
pub(crate) struct SessionShare {
    game: Arc<GameShare>,
    connections: Arc<Semaphore>,
    requests: Rate,
    reports: Rate,
    datagrams: Rate,
    probes: Rate,
    messages: Rate,
    /// Since when, and for what.
    barred: Mutex<Option<(Instant, Limit)>>,
    /// The groups that somebody wants to see, for any of its connections to ask about.
    glances: Mutex<VecDeque<(String, ReplyTo)>>,
    has_glance: Notify,
}

impl SessionShare {
    pub(crate) fn bar(&self, limit: Limit) -> Exceeded {
        *self.barred.lock() = Some((Instant::now(), limit));
        Exceeded { limit, wait: BAR }
    }

    /// It loses nothing if it is cancelled.
    pub(crate) async fn next_glance(&self) -> (String, ReplyTo) {
        loop {
            if let Some(glance) = self.glances.lock().pop_front() {
                return glance;
            }
            self.has_glance.notified().await;
        }
    }
}

/// A connection's place, which is given up when this is dropped.
#[derive(Debug)]
pub(crate) struct Seat {
    pub(crate) share: Arc<SessionShare>,
    _permits: ([Permit; 3], Option<Permit>),
}

/// With when it was last in use.
type Entry = (Arc<SessionShare>, Instant);

#[derive(Debug)]
pub(crate) struct Shares {
    pub(crate) limits: Limits,
    connections: Arc<Semaphore>,
    /// For WebSocket, then for QUIC, so that a flood of one leaves the other.
    handshakes: [Arc<Semaphore>; 2],
    /// For TCP connections of any kind, and how many there are in all.
    files: (Arc<Semaphore>, u32),
    uploads: Arc<Semaphore>,
    /// Only a game with a key or a signed token gets an entry.
    games: Mutex<HashMap<Name, Arc<GameShare>>>,
    sessions: Mutex<HashMap<SessionClaims, Entry>>,
    exceeded: [IntCounter; Limit::ALL.len()],
}

impl Shares {
    pub(crate) fn new(limits: Limits, open_files: Option<u64>, metrics: &Metrics) -> Self {
        let files = open_files.and_then(|files| (files - SPARE_FILES.min(files / 2)).try_into().ok());
        let files = files.unwrap_or(u32::MAX);
        let help = "Requests, connections and messages that were refused or held back by this limit";
        Self {
            connections: seats(limits.max_connections.get()),
            handshakes: [(); 2].map(|()| seats(limits.max_handshakes.get())),
            files: (seats(files), files),
            uploads: seats(limits.max_uploads.get()),
            games: Mutex::default(),
            sessions: Mutex::default(),
            exceeded: metrics.counters(
                "gateway_limited_total",
                help,
                "limit",
                Limit::ALL.map(|(word, _)| word),
            ),
            limits,
        }
    }

    /// Counts a refusal.
    pub(crate) fn exceed(&self, limit: Limit, wait: Duration) -> Exceeded {
        self.exceeded[limit as usize].inc();
        Exceeded { limit, wait }
    }

    /// No metric says which game it was, so the log does.
    fn blame(&self, game: &GameShare, exceeded: Exceeded) -> Exceeded {
        if game.may_log.check().is_ok() {
            tracing::warn!(game = %game.name, "{}", exceeded.limit);
        }
        exceeded
    }

    fn spend(&self, game: &GameShare, rate: &Rate, limit: Limit) -> Result<(), Exceeded> {
        rate.check()
            .map_err(|until| self.blame(game, self.exceed(limit, until.wait_time_from(Instant::now()))))
    }

    fn take_own(&self, game: &GameShare, seats: &Arc<Semaphore>, limit: Limit) -> Result<Permit, Exceeded> {
        self.take(seats, limit).map_err(|exceeded| self.blame(game, exceeded))
    }

    fn take(&self, seats: &Arc<Semaphore>, limit: Limit) -> Result<Permit, Exceeded> {
        seats.clone().try_acquire_owned().map_err(|_| self.exceed(limit, Duration::from_secs(1)))
    }

    fn game(&self, name: &Name) -> Arc<GameShare> {
        let limits = &self.limits;
        let new = || GameShare {
            name: name.clone(),
            may_log: RateLimiter::direct(Quota::per_minute(NonZeroU32::MIN.saturating_add(5))),
            connections: seats(limits.games_share(limits.max_connections.get())),
            websockets: seats(limits.games_share(self.files.1)),
            listings: rate(limits.max_listings_per_game),
            path_jobs: seats(limits.max_path_jobs_per_game.get()),
            uploads: seats(limits.max_uploads.get().div_ceil(2)),
            requests: rate(limits.max_requests_per_game),
            reads: rate(limits.max_requests_per_game),
            reports: rate(limits.max_reports_per_game),
            datagrams: rate(limits.max_datagrams_per_game),
        };
        self.games.lock().entry(name.clone()).or_insert_with(|| new().into()).clone()
    }

    fn known(&self, claims: &SessionClaims) -> Option<Arc<SessionShare>> {
        let mut sessions = self.sessions.lock();
        let (share, used) = sessions.get_mut(claims)?;
        *used = Instant::now();
        Some(share.clone())
    }

    fn session(&self, claims: &SessionClaims) -> Arc<SessionShare> {
        let (limits, game) = (&self.limits, self.game(&claims.game));
        let new = || SessionShare {
            game,
            connections: seats(limits.max_connections_per_session.get()),
            requests: rate(limits.max_requests_per_session),
            reports: rate(limits.max_reports_per_session),
            datagrams: rate(limits.max_datagrams_per_session),
            probes: rate(PROBES_PER_SECOND),
            messages: rate(limits.max_messages_per_session),
            barred: Mutex::default(),
            glances: Mutex::default(),
            has_glance: Notify::new(),
        };
        self.sessions.lock().entry(claims.clone()).or_insert_with(|| (new().into(), Instant::now())).0.clone()
    }

    /// Forgets the sessions that have been gone for longer than any limit remembers.
    pub(crate) fn sweep(&self) {
        let now = Instant::now();
        self.sessions.lock().retain(|_, (share, used)| {
            *used = if Arc::strong_count(share) > 1 { now } else { *used };
            now < *used + 2 * BAR
        });
    }

    pub(crate) fn handshake(&self, is_quic: bool) -> Result<Permit, Exceeded> {
        self.take(&self.handshakes[usize::from(is_quic)], Limit::Handshakes)
    }

    pub(crate) fn quic_handshakes(&self) -> usize {
        self.limits.max_handshakes.get() as usize - self.handshakes[1].available_permits()
    }

    pub(crate) fn file(&self) -> Option<Permit> {
        self.files.0.clone().try_acquire_owned().ok()
    }

    pub(crate) fn websocket(&self) -> Result<Permit, Exceeded> {
        self.take(&self.connections, Limit::Connections)
            .and_then(|_| self.take(&self.files.0, Limit::OpenFiles))
    }

    pub(crate) fn seat(&self, claims: &SessionClaims, is_quic: bool) -> Result<Seat, Exceeded> {
        let of_all = self.take(&self.connections, Limit::Connections)?;
        let game = self.game(&claims.game);
        let of_game = self.take_own(&game, &game.connections, Limit::ConnectionsPerGame)?;
        let share = self.session(claims);
        if let Some((since, limit)) = share.barred.lock().filter(|(since, _)| since.elapsed() < BAR) {
            return Err(self.exceed(limit, BAR.saturating_sub(since.elapsed())));
        }
        let own = self.take_own(&game, &share.connections, Limit::ConnectionsPerSession)?;
        let file = (!is_quic).then(|| self.take_own(&game, &game.websockets, Limit::ConnectionsPerGame));
        Ok(Seat { share, _permits: ([of_all, of_game, own], file.transpose()?) })
    }

    /// An HTTP request that is no session's.
    pub(crate) fn game_request(&self, game: &Name, is_read: bool) -> Result<(), Exceeded> {
        let game = self.game(game);
        self.spend(&game, if is_read { &game.reads } else { &game.requests }, Limit::RequestsPerGame)
    }

    /// An HTTP request that is.
    pub(crate) fn session_request(&self, claims: &SessionClaims) -> Result<(), Exceeded> {
        match self.known(claims) {
            Some(share) => self.request(&share),
            // Whoever has a key can make up any number of sessions, so the game pays before one takes memory.
            None => {
                self.game_request(&claims.game, false)?;
                let share = self.session(claims);
                self.spend(&share.game, &share.requests, Limit::RequestsPerSession)
            }
        }
    }

    /// The session's limit comes first, so that one player cannot spend the whole game's.
    pub(crate) fn request(&self, share: &SessionShare) -> Result<(), Exceeded> {
        self.spend(&share.game, &share.requests, Limit::RequestsPerSession)?;
        self.spend(&share.game, &share.game.requests, Limit::RequestsPerGame)
    }

    pub(crate) fn report(&self, share: &SessionShare) -> Result<(), Exceeded> {
        self.spend(&share.game, &share.reports, Limit::ReportsPerSession)?;
        self.spend(&share.game, &share.game.reports, Limit::ReportsPerGame)
    }

    pub(crate) fn datagram(&self, share: &SessionShare) -> Result<(), Exceeded> {
        self.spend(&share.game, &share.datagrams, Limit::DatagramsPerSession)
    }

    /// Whether to act on a datagram that is within its session's rate. Probes are cheap, and every session sends them.
    pub(crate) fn takes(&self, share: &SessionShare, is_probe: bool) -> bool {
        match is_probe {
            true => share.probes.check().is_ok(),
            false => self.spend(&share.game, &share.game.datagrams, Limit::DatagramsPerGame).is_ok(),
        }
    }

    /// For a message that is work for others, and that cannot be refused without harm.
    pub(crate) async fn wait_for_request(&self, SessionShare { game, .. }: &SessionShare) {
        while let Err(Exceeded { wait, .. }) = self.spend(game, &game.requests, Limit::RequestsPerGame) {
            tokio::time::sleep(wait + Duration::from_millis(fastrand::u64(20..200))).await;
        }
    }

    /// Each one has ingest go through all of the game's sessions.
    pub(crate) fn listing(&self, game: &Name) -> Result<(), Exceeded> {
        let game = self.game(game);
        self.spend(&game, &game.listings, Limit::ListingsPerGame)
    }

    pub(crate) fn message(&self, share: &SessionShare) -> Result<(), Exceeded> {
        self.spend(&share.game, &share.messages, Limit::MessagesPerSession)
            .map_err(|exceeded| share.bar(exceeded.limit))
    }

    pub(crate) fn path_job(&self, game: &Name) -> Result<Permit, Exceeded> {
        let game = self.game(game);
        self.take_own(&game, &game.path_jobs, Limit::PathJobsPerGame)
    }

    pub(crate) fn upload(&self, game: &Name) -> Result<[Permit; 3], Exceeded> {
        let share = self.game(game);
        let own = self.take_own(&share, &share.uploads, Limit::Uploads)?;
        Ok([own, self.take(&self.uploads, Limit::Uploads)?, self.path_job(game)?])
    }

    /// Passes a glance to the session, if it is connected here.
    pub(crate) fn glance(&self, claims: &SessionClaims, group: String, reply_to: ReplyTo) {
        let most = self.limits.max_connections_per_session.get() as usize;
        if let Some(share) = self.known(claims).filter(|share| share.connections.available_permits() < most) {
            let mut glances = share.glances.lock();
            glances.truncate(MAX_WAITING_GLANCES - 1);
            glances.push_front((group, reply_to));
            share.has_glance.notify_one();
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
        let shares = Shares::new(limits, None, &Metrics::default());
        let mut held = Vec::new();
        for (game, session, room, limit) in [
            ("a", "one", 8, Limit::ConnectionsPerSession),
            ("a", "two", 8, Limit::ConnectionsPerSession),
            ("a", "three", 2, Limit::ConnectionsPerGame),
            ("b", "one", 2, Limit::Connections),
        ] {
            held.extend((0..room).map(|_| shares.seat(&claims(game, session), true).unwrap()));
            assert_eq!(shares.seat(&claims(game, session), true).unwrap_err().limit, limit);
        }
        held.swap_remove(0).share.bar(Limit::DatagramsPerSession);
        assert_eq!(shares.seat(&claims("a", "one"), true).unwrap_err().limit, Limit::DatagramsPerSession);
        assert!(shares.seat(&claims("a", "two-and-a-half"), true).is_ok());
    }

    #[test]
    fn one_game_cannot_take_every_file_descriptor() {
        let shares = Shares::new(Limits::default(), Some(20), &Metrics::default());
        let seat = |game, number: u32, is_quic| shares.seat(&claims(game, &number.to_string()), is_quic);
        let held: Vec<_> = (0..20).map_while(|number| seat("a", number, false).ok()).collect();
        assert!(held.len() == 9 && seat("a", 9, true).is_ok() && seat("b", 0, false).is_ok());
    }

    #[test]
    fn each_limits_word_names_its_flag() {
        let flags = <Limits as clap::Args>::augment_args(clap::Command::new("limits"));
        for (word, _) in Limit::ALL.into_iter().filter(|(word, _)| *word != "open-files") {
            assert!(
                flags.get_arguments().any(|flag| flag.get_long() == Some(&format!("max-{word}"))),
                "{word}"
            );
        }
        assert!(Limit::Uploads.to_string().ends_with("(--max-uploads)"));
    }
}
