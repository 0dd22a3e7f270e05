//! Which gateways tell the hub about their site, when, and what they say.
//!
//! Every gateway knows every worker of its site. If each sent that list, the hub's work would grow with gateways times
//! workers. So the two with the lowest names are the site's **reporters**, and they pass on what the others have to say.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fogline_protocol::{
    bus::{GatewayStatus, ReservationKey, SiteStatus, WorkerStatus},
    control::Site,
};

/// With two, the hub still hears of a site when one of them dies.
const REPORTERS: usize = 2;
/// A gateway that has been silent for this long is replaced as a reporter, well before the hub forgets the site.
const SILENCE: Duration = Duration::from_millis(1_500);
/// A new gateway listens for this long, in which each worker sends a status, so that it reports no half-empty site.
const WARM_UP: Duration = Duration::from_millis(300);
/// It is a little under a second, so that a caller who asks several times a second reports about once in each.
const PERIOD: Duration = Duration::from_millis(900);
/// A site of up to this many workers reports news at once, and the usage of every worker in each status.
const SMALL_SITE_WORKERS: usize = 16;
/// A larger site always has news, and a long status, so it waits this long for each further worker.
const NEWS_DELAY_PER_WORKER: Duration = Duration::from_millis(10);
/// At a larger site, workers take turns to have their usage reported. Each waits for at most this many statuses.
const MAX_USAGE_TURNS: usize = 10;
/// A reservation that does not fit is safe to omit, since the decision engine soon expires it.
const MAX_PRESENTED: usize = 2_048;

/// One gateway's part in reporting its site.
#[derive(Debug)]
pub struct SiteReporter {
    replica: String,
    /// The site's other gateways by name, each with the time that it was last heard.
    others: BTreeMap<String, (Instant, GatewayStatus)>,
    presented: Vec<ReservationKey>,
    /// When the next status is due, and when it is if there is news.
    due: Instant,
    due_with_news: Instant,
    has_news: bool,
    statuses_sent: usize,
}

impl SiteReporter {
    pub fn new(now: Instant, replica: String) -> Self {
        Self {
            replica,
            others: BTreeMap::new(),
            presented: Vec::new(),
            due: now + WARM_UP,
            due_with_news: now + WARM_UP,
            has_news: false,
            statuses_sent: 0,
        }
    }

    /// A game has presented a grant, whose reservation the decision engine can now drop.
    pub fn on_presented(&mut self, reservation: ReservationKey) {
        if self.presented.len() < MAX_PRESENTED {
            self.presented.push(reservation);
        }
    }

    /// It is news if a worker is new, has started or stopped draining, or has fewer leases.
    pub fn on_worker_status(&mut self, old: Option<&WorkerStatus>, new: &WorkerStatus) {
        self.has_news |= old.is_none_or(|old| old.draining != new.draining || old.leases > new.leases);
    }

    pub fn on_gateway_status(&mut self, now: Instant, mut status: GatewayStatus) {
        if status.replica == self.replica {
            return;
        }
        let presented = std::mem::take(&mut status.presented);
        if self.is_reporter(now) {
            for reservation in presented {
                self.on_presented(reservation);
            }
        }
        self.others.insert(status.replica.clone(), (now, status));
    }

    fn others(&self, now: Instant) -> impl Iterator<Item = &GatewayStatus> {
        self.others.values().filter(move |(heard, _)| now < *heard + SILENCE).map(|(_, status)| status)
    }

    fn is_reporter(&self, now: Instant) -> bool {
        self.others(now).nth(REPORTERS - 1).is_none_or(|last| self.replica < last.replica)
    }

    /// Completes what this gateway tells the others. Call it every second.
    pub fn gateway_status(&mut self, now: Instant, own: GatewayStatus) -> GatewayStatus {
        self.others.retain(|_, (heard, _)| now < *heard + SILENCE);
        let presented = if self.is_reporter(now) { Vec::new() } else { std::mem::take(&mut self.presented) };
        GatewayStatus { presented, ..own }
    }

    /// Whether to send the hub [`Self::site_status`]. Ask after each worker's status, and several times a second.
    pub fn is_due(&self, now: Instant) -> bool {
        now >= if self.has_news { self.due_with_news } else { self.due } && self.is_reporter(now)
    }

    pub fn site_status<'a>(
        &mut self,
        now: Instant,
        site: Site,
        own: GatewayStatus,
        workers: impl Iterator<Item = &'a WorkerStatus>,
    ) -> SiteStatus {
        let workers: Vec<_> = workers.collect();
        let news_delay = NEWS_DELAY_PER_WORKER * workers.len().saturating_sub(SMALL_SITE_WORKERS) as u32;
        self.due = now + PERIOD;
        self.due_with_news = now + news_delay.min(PERIOD);
        self.has_news = false;
        self.statuses_sent += 1;

        let turns = workers.len().div_ceil(SMALL_SITE_WORKERS).min(MAX_USAGE_TURNS);
        let workers = workers.into_iter().enumerate().map(|(index, worker)| {
            let mut worker = WorkerStatus { strikes: Vec::new(), ..worker.clone() };
            // A worker that is draining may be gone by its next turn.
            if !worker.draining && !(index + self.statuses_sent).is_multiple_of(turns) {
                worker.usage = Vec::new();
            }
            worker
        });
        let mut status = SiteStatus {
            site: Some(site),
            workers: workers.collect(),
            presented: std::mem::take(&mut self.presented),
            replica: own.replica,
            connections: own.connections,
            ended_checksum: own.ended_checksum,
            usage: own.usage,
            ..SiteStatus::default()
        };
        for mut other in self.others(now).skip(REPORTERS - 1).cloned() {
            status.usage.append(&mut other.usage);
            status.other_gateways.push(other);
        }
        status
    }
}
