//! What each game has used at each site, as counters.
//!
//! Workers and gateways report running totals, and each replica that listens follows them. Only the one that has listened
//! longest counts each rise, so the counters can be summed over replicas, and another takes over with no gap.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::{Duration, Instant},
};

use fogline_platform::Metrics;
use fogline_protocol::{
    GroupKind, Name,
    bus::{Seniority, SiteStatus, Usage},
    control::Tier,
};
use prometheus::{CounterVec, IntCounterVec};

/// A rise is counted once it has waited this long with no word from a senior replica.
const ELDER_SILENCE: Duration = Duration::from_millis(2_500);
/// How long a tally is remembered after it was last reported. An edge may be cut off for this long and lose nothing.
const MEMORY: Duration = Duration::from_secs(86_400);
/// The most tallies that are followed for one site, which may be an edge that invents them.
const MAX_TALLIES: usize = 100_000;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Totals {
    cpu_us: u64,
    bytes_to_games: u64,
    bytes_from_games: u64,
}

impl Totals {
    fn of(usage: &Usage) -> Self {
        Self {
            cpu_us: usage.cpu_us,
            bytes_to_games: usage.bytes_to_games,
            bytes_from_games: usage.bytes_from_games,
        }
    }

    /// Raises these to `new`, and returns by how much. Gateways may pass on a worker's statuses out of order.
    fn raise_to(&mut self, new: Self) -> Self {
        let raise = |old: &mut u64, new: u64| new.saturating_sub(std::mem::replace(old, new.max(*old)));
        Self {
            cpu_us: raise(&mut self.cpu_us, new.cpu_us),
            bytes_to_games: raise(&mut self.bytes_to_games, new.bytes_to_games),
            bytes_from_games: raise(&mut self.bytes_from_games, new.bytes_from_games),
        }
    }
}

#[derive(Debug)]
struct Rise {
    seen: Instant,
    game: String,
    site: String,
    /// The kind of worker, or `None` for a gateway.
    kind: Option<&'static str>,
    by: Totals,
}

#[derive(Debug)]
pub(crate) struct UsageMetrics {
    own: Seniority,
    started: Instant,
    last_tick: Instant,
    /// When each replica that has listened for longer than this one was last heard.
    elders: HashMap<String, Instant>,
    /// The games that gateways have had keys for. An edge cannot add a label of its own.
    games: BTreeSet<String>,
    /// By site and tally: when it was last reported, and its highest figures.
    tallies: HashMap<String, HashMap<u64, (Instant, Totals)>>,
    uncounted: VecDeque<Rise>,
    /// Each site, with each kind of worker that it has had.
    places: BTreeSet<(String, Option<&'static str>)>,
    core_seconds: CounterVec,
    bytes: IntCounterVec,
}

impl UsageMetrics {
    pub(crate) fn new(metrics: &Metrics, now: Instant, unix_ms: u64) -> Self {
        Self {
            own: Seniority { since_unix_ms: unix_ms, replica: Name::random().to_string() },
            started: now,
            last_tick: now,
            elders: HashMap::new(),
            games: BTreeSet::new(),
            tallies: HashMap::new(),
            uncounted: VecDeque::new(),
            places: BTreeSet::new(),
            core_seconds: metrics.counter_family(
                "game_core_seconds_total",
                "CPU time that a game has used on workers",
                &["game", "site", "kind"],
            ),
            bytes: metrics.counter_family(
                "game_bytes_total",
                "Datagrams that gateways have relayed for a game",
                &["game", "site", "direction"],
            ),
        }
    }

    pub(crate) fn on_game(&mut self, game: &str) {
        if self.games.insert(game.into()) {
            for (site, kind) in &self.places {
                self.count(game, site, *kind, Totals::default());
            }
        }
    }

    pub(crate) fn on_site_status(&mut self, now: Instant, status: &SiteStatus) {
        let Some(site) = status.site.as_ref().filter(|site| site.tier() != Tier::Peer) else { return };
        self.follow(now, &site.name, None, status.usage.iter());
        for kind in GroupKind::HOSTED {
            let mut workers = status.workers.iter().filter(|worker| worker.kind == kind).peekable();
            if workers.peek().is_some() {
                self.follow(now, &site.name, Some(kind.name()), workers.flat_map(|worker| &worker.usage));
            }
        }
    }

    fn follow<'a>(
        &mut self,
        now: Instant,
        site: &str,
        kind: Option<&'static str>,
        usages: impl Iterator<Item = &'a Usage>,
    ) {
        // Prometheus misses the first value of a series, so each starts at zero before it is needed.
        if self.places.insert((site.into(), kind)) {
            for game in &self.games {
                self.count(game, site, kind, Totals::default());
            }
        }
        let listened = (now - self.started).min(MEMORY);
        let tallies = self.tallies.entry(site.into()).or_default();
        for usage in usages.filter(|usage| self.games.contains(&usage.game)) {
            if tallies.len() >= MAX_TALLIES && !tallies.contains_key(&usage.tally) {
                continue;
            }
            // What a tally held before this replica started has been counted by an earlier one.
            let is_new = Duration::from_millis(usage.age_ms) < listened;
            let first = if is_new { Totals::default() } else { Totals::of(usage) };
            let (reported, totals) = tallies.entry(usage.tally).or_insert((now, first));
            *reported = now;
            let by = totals.raise_to(Totals::of(usage));
            if by != Totals::default() {
                self.uncounted.push_back(Rise {
                    seen: now,
                    game: usage.game.clone(),
                    site: site.into(),
                    kind,
                    by,
                });
            }
        }
    }

    pub(crate) fn on_seniority(&mut self, now: Instant, other: &Seniority) {
        if (other.since_unix_ms, &other.replica) < (self.own.since_unix_ms, &self.own.replica) {
            self.uncounted.clear();
            self.elders.insert(other.replica.clone(), now);
        }
    }

    /// How many replicas have listened for longer than this one.
    pub(crate) fn elders(&mut self, now: Instant) -> usize {
        self.elders.retain(|_, heard| now < *heard + ELDER_SILENCE);
        self.elders.len()
    }

    /// Forgets all that has been heard, as if this replica had just started. Call it every second while not listening.
    pub(crate) fn start_over(&mut self, now: Instant, unix_ms: u64) {
        self.own.since_unix_ms = unix_ms;
        self.started = now;
        self.last_tick = now;
        self.tallies.clear();
        self.uncounted.clear();
    }

    /// Counts the rises that are this replica's to count, and returns what to tell the others. Call it every second.
    pub(crate) fn tick(&mut self, now: Instant, unix_ms: u64, is_connected: bool) -> &Seniority {
        // Another replica may have taken over meanwhile, so this one goes to the back of the line.
        if now > std::mem::replace(&mut self.last_tick, now) + ELDER_SILENCE || !is_connected {
            self.own.since_unix_ms = unix_ms;
        }
        while let Some(rise) = self.uncounted.pop_front_if(|rise| now >= rise.seen + ELDER_SILENCE) {
            self.count(&rise.game, &rise.site, rise.kind, rise.by);
        }
        for tallies in self.tallies.values_mut() {
            tallies.retain(|_, (reported, _)| now < *reported + MEMORY);
        }
        &self.own
    }

    fn count(&self, game: &str, site: &str, kind: Option<&str>, by: Totals) {
        if let Some(kind) = kind {
            self.core_seconds.with_label_values(&[game, site, kind]).inc_by(by.cpu_us as f64 / 1e6);
        } else {
            self.bytes.with_label_values(&[game, site, "to_game"]).inc_by(by.bytes_to_games);
            self.bytes.with_label_values(&[game, site, "to_worker"]).inc_by(by.bytes_from_games);
        }
    }
}

#[cfg(test)]
mod tests {
    use fogline_protocol::{bus::WorkerStatus, control::Site};

    use super::*;

    /// Plays two minutes in which a game uses one core. Each replica runs for its range of seconds, and hears nothing in
    /// its gap. Returns the core-seconds that they have counted between them.
    fn counted(lives: &[(std::ops::Range<u64>, std::ops::Range<u64>)]) -> f64 {
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        let new = |(life, _): &(std::ops::Range<u64>, _)| {
            UsageMetrics::new(&Metrics::default(), at(life.start), life.start * 1_000)
        };
        let mut replicas: Vec<_> = lives.iter().map(new).collect();
        for second in 1..130 {
            // The worker is replaced after a minute.
            let (tally, age) = if second <= 60 { (1, second) } else { (2, second - 60) };
            let usage = |game: &str| Usage {
                game: game.into(),
                tally,
                age_ms: age * 1_000 - 1,
                cpu_us: age.min(60) * 1_000_000,
                ..Usage::default()
            };
            let worker = WorkerStatus {
                kind: "physics".into(),
                usage: vec![usage("invented"), usage("racer")],
                ..WorkerStatus::default()
            };
            let site = Site { name: "paris".into(), tier: Tier::Edge.into(), ..Site::default() };
            let status = SiteStatus { site: Some(site), workers: vec![worker], ..SiteStatus::default() };
            let mut said = Vec::new();
            for (replica, (_, gap)) in
                replicas.iter_mut().zip(lives).filter(|(_, (life, _))| life.contains(&second))
            {
                let is_connected = !gap.contains(&second);
                let seniority = replica.tick(at(second), second * 1_000, is_connected).clone();
                if is_connected {
                    said.push(seniority);
                    replica.on_game("racer");
                    replica.on_site_status(at(second), &status);
                }
            }
            for (replica, _) in replicas.iter_mut().zip(lives).filter(|(_, (_, gap))| !gap.contains(&second))
            {
                said.iter().for_each(|seniority| replica.on_seniority(at(second), seniority));
            }
        }
        replicas
            .iter()
            .map(|replica| replica.core_seconds.with_label_values(&["racer", "paris", "physics"]).get())
            .sum()
    }

    #[test]
    fn usage_is_counted_once_whichever_replicas_come_and_go() {
        assert_eq!(counted(&[(0..130, 20..40)]), 120.0);
        assert_eq!(counted(&[(0..130, 0..0), (0..130, 0..0), (30..130, 0..0)]), 120.0);
        assert_eq!(counted(&[(0..130, 20..40), (5..130, 0..0)]), 120.0);
        let through_a_rollout = counted(&[(0..50, 0..0), (40..130, 0..0)]);
        assert!((117.0..=120.0).contains(&through_a_rollout), "{through_a_rollout}");
    }
}
