//! What a decision engine remembers: the sites, the capacity that it has reserved, and who is still waiting.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use fogline_protocol::{
    bus::{Caller, Demand, OffloadRequest, Reservation, ReservationKey, SiteStatus},
    control::{Action, Ask, Group, Site, Tier},
};
use rustc_hash::FxHashMap;

use super::{
    CandidateSite, PlacementDecision, PlacementRequest, SiteIndex, decide, quota_tracker::QuotaTracker,
    site_preferences::site_preferences,
};
use crate::{Profiles, ttl_map::STATUS_TTL};

/// How long a reservation is kept for a grant that is not presented. Games that wait ask at least every 2 s.
const RESERVATION_TTL: Duration = Duration::from_secs(3);
const SWEEP_PERIOD: Duration = Duration::from_millis(100);
/// How many waiting requests are tried again in one round, and how many are remembered.
const MAX_RETRIED: usize = 64;
const MAX_WAITING: usize = 100_000;
/// When more than this many wait, only small requests are kept. A large one is tried again when its game repeats it.
const MAX_WAITING_OF_ANY_SIZE: usize = 1_000;
const SMALL_REQUEST_ENTRIES: usize = 16;
/// A refusal that keeps being repeated counts as new this often.
const REPEAT_PERIOD: Duration = Duration::from_secs(30);

/// A session, and one of its groups.
type Key = (String, String);

/// A request that got no grant, and that its game is expected to repeat.
#[derive(Debug)]
struct Waiter {
    /// The game's frame rate and its request. `None` if more capacity would not change the answer.
    help: Option<(f32, Box<OffloadRequest>)>,
    last_heard: Instant,
    /// The last answer, and when that answer last counted as new.
    last_answer: (Action, Instant),
    /// The scheduler's `generation` when the request was last tried.
    generation: u64,
}

#[derive(Debug)]
struct SiteRecord {
    last_heard: Instant,
    reservations: Vec<(Instant, Reservation)>,
}

/// The answer to one request.
#[derive(Debug)]
pub struct ServedRequest<T> {
    pub tag: T,
    pub help: OffloadRequest,
    pub decision: PlacementDecision,
    pub site: Option<Site>,
    /// False for an answer that changes nothing, or that repeats a recent refusal.
    pub is_new: bool,
    pub demand: Option<Demand>,
}

/// Answers requests in order of need, and reserves capacity for each grant.
#[derive(Debug, Default)]
pub struct Scheduler {
    /// The sites, with their reservations counted as used. Each has an entry in `records` at the same index.
    sites: SiteIndex,
    records: Vec<SiteRecord>,
    reserved_at: FxHashMap<Key, String>,
    waiting: FxHashMap<Key, Waiter>,
    /// Rises whenever there may be more capacity.
    generation: u64,
    swept: Option<Instant>,
    quotas: QuotaTracker,
    new_reservations: Vec<Reservation>,
    /// The sites that are to get no more groups. A change takes effect with each site's next status.
    pub cordoned: BTreeSet<String>,
}

fn key_of(reservation_key: &ReservationKey) -> Key {
    (reservation_key.session.clone(), reservation_key.group.clone())
}

fn fps_of(help: &OffloadRequest) -> f32 {
    help.ask.as_ref().map_or(f32::INFINITY, |ask| ask.fps)
}

/// How many entries a request's lists have, which is what its memory goes by.
fn entries_of(help: &OffloadRequest) -> usize {
    let Some(ask) = &help.ask else { return 0 };
    let reported =
        ask.report.as_ref().map(|report| report.groups.len() + report.links.len() + report.moves.len());
    ask.ejected.len() + reported.unwrap_or(0)
}

impl Scheduler {
    pub fn sites(&mut self, now: Instant) -> &[CandidateSite] {
        self.sweep(now);
        &self.sites
    }

    pub fn on_site_status(&mut self, now: Instant, mut status: SiteStatus) {
        for reservation_key in std::mem::take(&mut status.presented) {
            if self.reserved_at.get(&key_of(&reservation_key)) == Some(&reservation_key.site) {
                self.release(&key_of(&reservation_key));
            }
        }
        let mut site = CandidateSite::new(status);
        site.is_cordoned = self.cordoned.contains(&site.site.name);
        self.generation += 1;
        let known = self.sites.find(&site.site.name);
        if site.site.tier() == Tier::Peer && site.capacity.workers().is_empty() {
            if let Some(at) = known {
                self.remove(at);
            }
            return;
        }
        if let Some(at) = known {
            self.quotas.count_leases(&self.sites[at], -1.0);
        }
        self.quotas.count_leases(&site, 1.0);
        match known.map(|at| &mut self.records[at]) {
            Some(record) => {
                for (_, reservation) in &record.reservations {
                    site.capacity.charge(reservation, 1.0);
                }
                record.last_heard = now;
            }
            None => self.records.push(SiteRecord { last_heard: now, reservations: Vec::new() }),
        }
        self.sites.put(site);
    }

    fn remove(&mut self, at: usize) {
        for (_, reservation) in self.records.swap_remove(at).reservations {
            self.count(at, &reservation, -1.0);
            self.reserved_at.remove(&key_of(&reservation.reservation_key.unwrap_or_default()));
        }
        self.quotas.count_leases(&self.sites[at], -1.0);
        self.sites.remove(at);
    }

    /// Reserves capacity for a group, for a grant from this replica or from another.
    pub fn reserve(&mut self, now: Instant, reservation: Reservation) {
        let Some(reservation_key) = &reservation.reservation_key else { return };
        let key = key_of(reservation_key);
        self.release(&key);
        self.waiting.remove(&key);
        let Some(at) = self.sites.find(&reservation_key.site) else { return };
        self.reserved_at.insert(key, reservation_key.site.clone());
        self.count(at, &reservation, 1.0);
        self.records[at].reservations.push((now, reservation));
    }

    fn release(&mut self, key: &Key) {
        let Some(at) = self.reserved_at.remove(key).and_then(|site| self.sites.find(&site)) else { return };
        let has_key = |reservation_key: &ReservationKey| {
            reservation_key.session == key.0 && reservation_key.group == key.1
        };
        let reservations = &mut self.records[at].reservations;
        if let Some(found) = reservations
            .iter()
            .position(|(_, reservation)| reservation.reservation_key.as_ref().is_some_and(has_key))
        {
            let (_, reservation) = reservations.swap_remove(found);
            self.count(at, &reservation, -1.0);
        }
    }

    /// Counts a reservation against its site and its game, or with a `sign` of -1 stops counting it.
    fn count(&mut self, at: usize, reservation: &Reservation, sign: f32) {
        self.sites.update_capacity(at, |capacity| capacity.charge(reservation, sign));
        self.quotas.count_reservation(&self.sites[at], reservation, sign);
    }

    /// The reservations made since the last call, which are to be sent to the other replicas.
    pub fn take_new_reservations(&mut self) -> Vec<Reservation> {
        std::mem::take(&mut self.new_reservations)
    }

    fn sweep(&mut self, now: Instant) {
        if self.swept.is_some_and(|swept| now < swept + SWEEP_PERIOD) {
            return;
        }
        self.swept = Some(now);
        for at in (0..self.sites.len()).rev() {
            let unused =
                self.records[at].reservations.extract_if(.., |(since, _)| now >= *since + RESERVATION_TTL);
            for (_, reservation) in unused.collect::<Vec<_>>() {
                self.count(at, &reservation, -1.0);
                self.reserved_at.remove(&key_of(&reservation.reservation_key.unwrap_or_default()));
                self.generation += 1;
            }
            if now >= self.records[at].last_heard + STATUS_TTL {
                self.remove(at);
            }
        }
        self.waiting.retain(|_, waiter| now < waiter.last_heard + RESERVATION_TTL);
    }

    /// Answers some requests, the lowest FPS first. Capacity goes first to any needier game that was refused and is
    /// about to ask again.
    pub fn serve<T>(
        &mut self,
        now: Instant,
        profiles: &Profiles,
        requests: Vec<(T, OffloadRequest)>,
    ) -> Vec<ServedRequest<T>> {
        self.sweep(now);
        let highest_fps = requests.iter().map(|(_, help)| fps_of(help)).fold(0.0, f32::max);
        let mut retried: Vec<_> = (self.waiting.values_mut())
            .filter(|waiter| waiter.generation < self.generation)
            .filter_map(|waiter| {
                Some((waiter.help.as_ref()?.0, waiter)).filter(|(fps, _)| *fps < highest_fps)
            })
            .collect();
        if retried.len() > MAX_RETRIED {
            retried.select_nth_unstable_by(MAX_RETRIED, |a, b| a.0.total_cmp(&b.0));
        }
        let retried = retried.into_iter().take(MAX_RETRIED).filter_map(|(_, waiter)| {
            waiter.generation = self.generation;
            Some((None, *waiter.help.clone()?.1))
        });
        let mut queue: Vec<_> =
            retried.chain(requests.into_iter().map(|(tag, help)| (Some(tag), help))).collect();
        queue.sort_by(|a, b| fps_of(&a.1).total_cmp(&fps_of(&b.1)));
        let served = queue.into_iter().filter_map(|(tag, help)| {
            let (key, decision, demand) = self.decide_and_reserve(now, profiles, &help);
            let (tag, is_new) = tag.map(|tag| (tag, self.remember_refusal(now, key, &help, &decision)))?;
            let site = decision.site.map(|(at, _)| self.sites[at].site.clone());
            Some(ServedRequest { tag, help, decision, site, is_new, demand })
        });
        served.collect()
    }

    fn decide_and_reserve(
        &mut self,
        now: Instant,
        profiles: &Profiles,
        help: &OffloadRequest,
    ) -> (Key, PlacementDecision, Option<Demand>) {
        let no_caller = Caller::default();
        let no_ask = Ask::default();
        let Caller { game, session } = help.caller.as_ref().unwrap_or(&no_caller);
        let ask = help.ask.as_ref().unwrap_or(&no_ask);
        let profile = profiles.of(game);
        let key_for = |group: &Group| (session.clone(), group.name.clone());
        // A group's own reservation must not stand in its way.
        let groups = ask
            .group
            .as_ref()
            .map_or(ask.report.as_ref().map_or(&[][..], |report| &report.groups), std::slice::from_ref);
        if ask.review.is_none() {
            for group in groups {
                self.release(&key_for(group));
            }
        }
        let quota_usage = self.quotas.of(game);
        let request = PlacementRequest { game, session, ask, quota_usage, is_live: true };
        let decision = decide(profile, request, &self.sites);
        let demand = site_preferences(profile, request, &decision, &self.sites);
        let key = decision.group.as_ref().map_or_else(|| (session.clone(), String::new()), key_for);
        if let (Some((at, _)), Some(group)) = (decision.site, &decision.group)
            && let Ok(fit) = self.sites[at].capacity.fit(group)
        {
            let site = &self.sites[at];
            let reservation_key = ReservationKey {
                site: site.site.name.clone(),
                session: session.clone(),
                group: group.name.clone(),
            };
            let worker = site.capacity.workers()[fit.worker].worker.clone();
            let reservation = Reservation {
                reservation_key: Some(reservation_key),
                game: game.clone(),
                worker,
                cores: fit.cores,
            };
            self.new_reservations.push(reservation.clone());
            self.reserve(now, reservation);
        }
        (key, decision, demand)
    }

    /// Remembers a refusal. Returns whether the decision counts as new.
    fn remember_refusal(
        &mut self,
        now: Instant,
        key: Key,
        help: &OffloadRequest,
        decision: &PlacementDecision,
    ) -> bool {
        let is_review = help.ask.as_ref().is_some_and(|ask| ask.review.is_some());
        let last_answer = self.waiting.remove(&key).map(|waiter| waiter.last_answer);
        let last_answer =
            last_answer.filter(|(action, since)| *action == decision.action && now < *since + REPEAT_PERIOD);
        // An answer about the whole session outdates those about its groups, and the other way round.
        let report = help.ask.as_ref().and_then(|ask| ask.report.as_ref()).filter(|_| key.1.is_empty());
        let groups = report.into_iter().flat_map(|report| &report.groups).map(|group| group.name.clone());
        for group in groups.chain([String::new()]) {
            self.waiting.remove(&(key.0.clone(), group));
        }
        if is_review || decision.action == Action::Offload {
            return decision.action != Action::None;
        }
        if self.waiting.len() < MAX_WAITING {
            let has_room =
                self.waiting.len() < MAX_WAITING_OF_ANY_SIZE || entries_of(help) <= SMALL_REQUEST_ENTRIES;
            let help = (decision.lacks_capacity && has_room).then(|| (fps_of(help), help.clone().into()));
            self.waiting.insert(
                key,
                Waiter {
                    help,
                    last_heard: now,
                    last_answer: last_answer.unwrap_or((decision.action, now)),
                    generation: self.generation,
                },
            );
        }
        last_answer.is_none()
    }
}
