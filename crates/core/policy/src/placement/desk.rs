//! What a decision engine remembers: the sites, the room that it has promised, and who is still waiting.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use fogline_protocol::{
    bus::{Booking, Caller, Demand, Help, Hold, SiteStatus},
    control::{Action, Group, Site, Tier},
};
use rustc_hash::FxHashMap;

use super::{Candidate, Case, Ruling, Sites, decide, holdings::Holdings, wish::wish};
use crate::{Profiles, roster::STALE};

/// How long promised room is kept for a grant that is not presented. Games that wait ask at least every 2 s.
const PATIENCE: Duration = Duration::from_secs(3);
const SWEEP_PERIOD: Duration = Duration::from_millis(100);
/// How many of those who wait are looked at again in one round, and how many are remembered.
const MAX_RECALLED: usize = 64;
const MAX_WAITING: usize = 100_000;
/// A refusal that keeps being repeated is news this often.
const REPEAT_PERIOD: Duration = Duration::from_secs(30);

/// A session, and one of its groups.
type Key = (String, String);

#[derive(Debug)]
struct Waiter {
    /// With its frame rate. `None` if more room would not change its answer.
    help: Option<(f32, Box<Help>)>,
    heard: Instant,
    /// What it was told, and when that was last news.
    told: (Action, Instant),
    /// The state of the room that it was last refused in.
    generation: u64,
}

#[derive(Debug)]
struct Book {
    heard: Instant,
    holds: Vec<(Instant, Hold)>,
}

/// The answer to one request.
#[derive(Debug)]
pub struct Served<T> {
    pub tag: T,
    pub help: Help,
    pub ruling: Ruling,
    pub site: Option<Site>,
    /// False for one that changes nothing and tells nothing new.
    pub is_news: bool,
    pub demand: Option<Demand>,
}

#[derive(Debug, Default)]
pub struct Desk {
    /// With the held room counted as used. Each has a book at the same index.
    sites: Sites,
    books: Vec<Book>,
    held_at: FxHashMap<Key, String>,
    waiting: FxHashMap<Key, Waiter>,
    /// Rises whenever there may be more room.
    generation: u64,
    swept: Option<Instant>,
    holdings: Holdings,
    new_holds: Vec<Hold>,
    /// A change counts from each site's next status.
    pub cordoned: BTreeSet<String>,
}

fn key_of(booking: &Booking) -> Key {
    (booking.session.clone(), booking.group.clone())
}

fn need(help: &Help) -> f32 {
    help.ask.as_ref().map_or(f32::INFINITY, |ask| ask.fps)
}

impl Desk {
    pub fn sites(&mut self, now: Instant) -> &[Candidate] {
        self.sweep(now);
        &self.sites
    }

    pub fn hear(&mut self, now: Instant, mut status: SiteStatus) {
        for booking in std::mem::take(&mut status.presented) {
            if self.held_at.get(&key_of(&booking)) == Some(&booking.site) {
                self.release(&key_of(&booking));
            }
        }
        let mut site = Candidate::new(status);
        site.is_cordoned = self.cordoned.contains(&site.site.name);
        self.generation += 1;
        let known = self.sites.find(&site.site.name);
        if site.site.tier() == Tier::Peer && site.room.workers().is_empty() {
            return known.into_iter().for_each(|at| self.remove(at));
        }
        known.inspect(|at| self.holdings.count_leases(&self.sites[*at], -1.0));
        self.holdings.count_leases(&site, 1.0);
        match known.map(|at| &mut self.books[at]) {
            Some(book) => {
                book.holds.iter().for_each(|(_, hold)| site.room.charge(hold, 1.0));
                book.heard = now;
            }
            None => self.books.push(Book { heard: now, holds: Vec::new() }),
        }
        self.sites.put(site);
    }

    fn remove(&mut self, at: usize) {
        for (_, hold) in self.books.swap_remove(at).holds {
            self.count(at, &hold, -1.0);
            self.held_at.remove(&key_of(&hold.booking.unwrap_or_default()));
        }
        self.holdings.count_leases(&self.sites[at], -1.0);
        self.sites.remove(at);
    }

    /// Keeps room for a group, as this replica or another has promised.
    pub fn hold(&mut self, now: Instant, hold: Hold) {
        let Some(booking) = &hold.booking else { return };
        let key = key_of(booking);
        self.release(&key);
        self.waiting.remove(&key);
        let Some(at) = self.sites.find(&booking.site) else { return };
        self.held_at.insert(key, booking.site.clone());
        self.count(at, &hold, 1.0);
        self.books[at].holds.push((now, hold));
    }

    fn release(&mut self, key: &Key) {
        let Some(at) = self.held_at.remove(key).and_then(|site| self.sites.find(&site)) else { return };
        let is_it = |booking: &Booking| booking.session == key.0 && booking.group == key.1;
        let holds = &mut self.books[at].holds;
        if let Some(found) = holds.iter().position(|(_, hold)| hold.booking.as_ref().is_some_and(is_it)) {
            let (_, hold) = holds.swap_remove(found);
            self.count(at, &hold, -1.0);
        }
    }

    /// Counts a hold against its site and its game, or with a `sign` of -1 stops counting it.
    fn count(&mut self, at: usize, hold: &Hold, sign: f32) {
        self.sites.change_room(at, |room| room.charge(hold, sign));
        self.holdings.count_hold(&self.sites[at], hold, sign);
    }

    /// The room that has been promised since the last call, for the other replicas to hear of.
    pub fn take_new_holds(&mut self) -> Vec<Hold> {
        std::mem::take(&mut self.new_holds)
    }

    fn sweep(&mut self, now: Instant) {
        if self.swept.is_some_and(|swept| now < swept + SWEEP_PERIOD) {
            return;
        }
        self.swept = Some(now);
        for at in (0..self.sites.len()).rev() {
            let unused = self.books[at].holds.extract_if(.., |(since, _)| now >= *since + PATIENCE);
            for (_, hold) in unused.collect::<Vec<_>>() {
                self.count(at, &hold, -1.0);
                self.held_at.remove(&key_of(&hold.booking.unwrap_or_default()));
                self.generation += 1;
            }
            if now >= self.books[at].heard + STALE {
                self.remove(at);
            }
        }
        self.waiting.retain(|_, waiter| now < waiter.heard + PATIENCE);
    }

    /// Answers some requests, the lowest FPS first. Room goes first to any needier game that was refused and is
    /// about to ask again.
    pub fn serve<T>(
        &mut self,
        now: Instant,
        profiles: &Profiles,
        requests: Vec<(T, Help)>,
    ) -> Vec<Served<T>> {
        self.sweep(now);
        let mildest = requests.iter().map(|(_, help)| need(help)).fold(0.0, f32::max);
        let mut recalled: Vec<_> = (self.waiting.values_mut())
            .filter(|waiter| waiter.generation < self.generation)
            .filter_map(|waiter| Some((waiter.help.as_ref()?.0, waiter)).filter(|(fps, _)| *fps < mildest))
            .collect();
        if recalled.len() > MAX_RECALLED {
            recalled.select_nth_unstable_by(MAX_RECALLED, |a, b| a.0.total_cmp(&b.0));
        }
        let recalled = recalled.into_iter().take(MAX_RECALLED).filter_map(|(_, waiter)| {
            waiter.generation = self.generation;
            Some((None, *waiter.help.clone()?.1))
        });
        let mut queue: Vec<_> =
            recalled.chain(requests.into_iter().map(|(tag, help)| (Some(tag), help))).collect();
        queue.sort_by(|a, b| need(&a.1).total_cmp(&need(&b.1)));
        let served = queue.into_iter().filter_map(|(tag, help)| {
            let (key, ruling, demand) = self.rule(now, profiles, &help);
            let (tag, is_news) = tag.map(|tag| (tag, self.note(now, key, &help, &ruling)))?;
            let site = ruling.site.map(|(at, _)| self.sites[at].site.clone());
            Some(Served { tag, help, ruling, site, is_news, demand })
        });
        served.collect()
    }

    fn rule(&mut self, now: Instant, profiles: &Profiles, help: &Help) -> (Key, Ruling, Option<Demand>) {
        let (nobody, nothing) = Default::default();
        let (Caller { game, session }, ask) =
            (help.caller.as_ref().unwrap_or(&nobody), help.ask.as_ref().unwrap_or(&nothing));
        let (profile, key_for) = (profiles.of(game), |group: &Group| (session.clone(), group.name.clone()));
        // What was kept for this very group is no obstacle to it.
        let groups = ask
            .group
            .as_ref()
            .map_or(ask.report.as_ref().map_or(&[][..], |report| &report.groups), std::slice::from_ref);
        groups.iter().filter(|_| ask.review.is_none()).for_each(|group| self.release(&key_for(group)));
        let holding = self.holdings.of(game);
        let case = Case { game, session, ask, holding, is_live: true };
        let ruling = decide(profile, case, &self.sites);
        let demand = wish(profile, case, &ruling, &self.sites);
        let key = ruling.group.as_ref().map_or_else(|| (session.clone(), String::new()), key_for);
        if let (Some((at, _)), Some(group)) = (ruling.site, &ruling.group)
            && let Ok(fit) = self.sites[at].room.fit(group)
        {
            let site = &self.sites[at];
            let booking =
                Booking { site: site.site.name.clone(), session: session.clone(), group: group.name.clone() };
            let worker = site.room.workers()[fit.worker].worker.clone();
            let hold = Hold { booking: Some(booking), game: game.clone(), worker, cores: fit.cores };
            self.new_holds.push(hold.clone());
            self.hold(now, hold);
        }
        (key, ruling, demand)
    }

    /// Remembers a refusal. Returns whether the ruling is news.
    fn note(&mut self, now: Instant, key: Key, help: &Help, ruling: &Ruling) -> bool {
        let is_review = help.ask.as_ref().is_some_and(|ask| ask.review.is_some());
        let told = self.waiting.remove(&key).map(|waiter| waiter.told);
        let told = told.filter(|(action, since)| *action == ruling.action && now < *since + REPEAT_PERIOD);
        // An answer about the whole session outdates those about its groups, and the other way round.
        let report = help.ask.as_ref().and_then(|ask| ask.report.as_ref()).filter(|_| key.1.is_empty());
        let groups = report.into_iter().flat_map(|report| &report.groups).map(|group| group.name.clone());
        groups.chain([String::new()]).for_each(|group| _ = self.waiting.remove(&(key.0.clone(), group)));
        if is_review || ruling.action == Action::Offload {
            return ruling.action != Action::None;
        }
        if self.waiting.len() < MAX_WAITING {
            let help = ruling.lacks_room.then(|| (need(help), help.clone().into()));
            self.waiting.insert(
                key,
                Waiter {
                    help,
                    heard: now,
                    told: told.unwrap_or((ruling.action, now)),
                    generation: self.generation,
                },
            );
        }
        told.is_none()
    }
}
