//! The day: sessions arrive, report, ask for help and leave, and then a region is lost.

use std::{cmp::Reverse, collections::BinaryHeap, time::Duration};

use fastrand::Rng;
use fogline_platform::{Bus, unix_ms};
use fogline_protocol::{
    bus::{GameList, OffloadResponse, Telemetry, TelemetryBatch},
    control::{Decision, Outlook},
    subjects,
};
use indicatif::ProgressBar;
use prost::Message;
use tokio::{
    task::JoinSet,
    time::{Instant, MissedTickBehavior},
};

use super::{
    GAMES, Size, game_name,
    geography::{Geography, region_of, site_index, site_name},
    meter::Meter,
    operator::Goals,
    outcome::Outcome,
    player::{Lease, NEEDY_SHARE, Player},
    site::{Guest, Site},
    traffic::Traffic,
};

/// The share of the sessions that are there from the start. They come in the first seconds, and the rest by half time.
pub(super) const FIRST_SHARE: f32 = 0.1;
const FIRST_ARRIVALS: Duration = Duration::from_secs(10);
/// The region is lost after this share of the day.
const LOSS_AT: f32 = 2.0 / 3.0;
const LOST_REGION: usize = 1;
const MEAN_SESSION: Duration = Duration::from_secs(1_200);

const TICK: Duration = Duration::from_millis(5);
const TICKS_PER_SECOND: usize = 200;
/// A gateway sees whether a status is due five times a second.
const TICKS_PER_CHECK: usize = 40;
/// These are the sizing worksheet's figures.
const SESSIONS_PER_GATEWAY: f32 = 12_600.0;
const GROUPS_PER_GATEWAY: f32 = 273.0;
const BATCH_BYTES: usize = 32 << 10;
const DECISION_DEADLINE: Duration = Duration::from_secs(1);

// These are the SDK's times.
const REVIEW_PERIOD: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
const PROBE_DURATION: Duration = Duration::from_secs(4);
const ACTIVE_SURVEY_PERIOD: Duration = Duration::from_secs(15);
const IDLE_SURVEY_PERIOD: Duration = Duration::from_secs(300);

/// The moments that ingest stores for each report of a game that is slow, and of one that is not.
const SLOW_MOMENTS: f64 = 1.0 + 1.0 / 10.0;
const USUAL_MOMENTS: f64 = 1.0 / 5.0 + 1.0 / 30.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Act {
    Survey,
    /// Asks for a worker, or for a review. It holds the player's `attempt`.
    Ask(u32),
    Leave,
}

/// A player's index and id. The index goes to another player when this one leaves.
type Who = (usize, u64);

#[derive(Debug)]
enum Answer {
    Sites(Option<Outlook>),
    Decision { attempt: u32, decision: Option<Box<Decision>>, took: Duration },
}

#[derive(Debug)]
pub(super) struct Day {
    size: Size,
    geography: Geography,
    bus: Bus,
    traffic: Traffic,
    engines: Vec<Meter>,
    goals: Goals,
    /// A site that has been lost is `None`.
    sites: Vec<Option<Site>>,
    players: Vec<Player>,
    agenda: BinaryHeap<Reverse<(Instant, Who, Act)>>,
    answers: JoinSet<(Who, Answer)>,
    batch: TelemetryBatch,
    batch_bytes: usize,
    reports_owed: f64,
    random: Rng,
    outcome: Outcome,
}

impl Day {
    pub(super) fn new(
        size: Size,
        geography: Geography,
        bus: Bus,
        traffic: Traffic,
        engines: Vec<Meter>,
        goals: Goals,
    ) -> Self {
        let site = |index| {
            // Every session is connected to the hub.
            let sessions = if index == 0 { size.sessions as f32 } else { 0.0 };
            let groups = size.sessions as f32 * NEEDY_SHARE * geography.share_of_players(index);
            let gateways =
                (sessions / SESSIONS_PER_GATEWAY + groups / GROUPS_PER_GATEWAY).ceil() as usize + 1;
            Some(Site::new(index, gateways, goals.lock()[index].workers))
        };
        Self {
            sites: (0..geography.sites()).map(site).collect(),
            size,
            geography,
            bus,
            traffic,
            engines,
            goals,
            players: Vec::new(),
            agenda: BinaryHeap::new(),
            answers: JoinSet::new(),
            batch: TelemetryBatch::default(),
            batch_bytes: 0,
            reports_owed: 0.0,
            random: Rng::with_seed(2),
            outcome: Outcome::default(),
        }
    }

    pub(super) async fn play(mut self) -> Outcome {
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Burst);
        let last_tick = self.size.length.as_secs() as usize * TICKS_PER_SECOND;
        let loss_tick = (last_tick as f32 * LOSS_AT) as usize;
        let progress = ProgressBar::new(self.size.length.as_secs());
        let mut tick = 0;
        while tick < last_tick {
            tokio::select! {
                biased;
                Some(Ok((who, answer))) = self.answers.join_next() => self.on_answer(who, answer),
                _ = ticks.tick() => {
                    if tick == loss_tick {
                        self.lose_region();
                    }
                    self.run_sites(tick);
                    self.admit_players(TICK * tick as u32);
                    self.send_reports();
                    self.act();
                    tick += 1;
                    if tick % TICKS_PER_SECOND == 0 {
                        self.outcome.count_second(&self.players, &self.sites);
                        progress.inc(1);
                    }
                }
            }
        }
        progress.finish_and_clear();
        self.outcome.finish(&self.players, &self.sites, &self.geography);
        self.outcome
    }

    /// Runs each site that has its turn, so that they are spread over the second.
    fn run_sites(&mut self, tick: usize) {
        for index in 0..self.sites.len() {
            let Some(site) = &mut self.sites[index] else { continue };
            let turn = tick + index;
            if turn.is_multiple_of(TICKS_PER_CHECK) {
                for status in site.due_statuses() {
                    let bytes = status.encode_to_vec();
                    self.outcome.largest_status_bytes = self.outcome.largest_status_bytes.max(bytes.len());
                    self.traffic.count(|second| second.statuses.add(bytes.len()));
                    self.bus.publish_bytes(&subjects::site_status(site_name(index)), bytes.into());
                }
            }
            if !turn.is_multiple_of(TICKS_PER_SECOND) {
                continue;
            }
            for replica in site.replicas().filter(|_| index == 0) {
                let games = (0..GAMES).map(game_name).collect();
                self.bus.publish(subjects::GAME_LISTS, &GameList { replica: replica.clone(), games });
            }
            for guest in site.asked_to_move() {
                let player = &mut self.players[guest.player];
                if let Some(worker) = site.admit(guest, &player.group())
                    && let Some(lease) = &mut player.lease
                {
                    site.release(&std::mem::replace(&mut lease.worker, worker), guest.player);
                }
            }
            let goal = self.goals.lock()[index];
            for guest in site.run_for_a_second(goal) {
                self.fail_over(guest.player);
            }
        }
    }

    fn lose_region(&mut self) {
        for (index, site) in self.sites.iter_mut().enumerate() {
            site.take_if(|_| region_of(index) == LOST_REGION);
        }
        let is_displaced =
            |player: &Player| player.lease.as_ref().is_some_and(|lease| self.sites[lease.site].is_none());
        let displaced: Vec<_> =
            (0..self.players.len()).filter(|index| is_displaced(&self.players[*index])).collect();
        for index in &displaced {
            self.fail_over(*index);
        }
        self.outcome.on_region_lost(displaced);
    }

    /// A player's worker has gone.
    fn fail_over(&mut self, index: usize) {
        let player = &mut self.players[index];
        player.lease = None;
        player.attempt += 1;
        let wait = FIRST_RETRY.mul_f32(1.0 + self.random.f32());
        self.ask_after(index, wait);
    }

    fn admit_players(&mut self, elapsed: Duration) {
        let first = FIRST_SHARE * elapsed.div_duration_f32(FIRST_ARRIVALS).min(1.0);
        let rest = (1.0 - FIRST_SHARE) * elapsed.div_duration_f32(self.size.length / 2).min(1.0);
        while self.players.len() < ((first + rest) * self.size.sessions as f32).round() as usize {
            self.players.push(Player::new(&self.geography, &mut self.random));
            self.start_session(self.players.len() - 1);
        }
    }

    fn start_session(&mut self, index: usize) {
        self.plan(index, Duration::ZERO, Act::Survey);
        let length = MEAN_SESSION.mul_f64(-(1.0 - self.random.f64()).ln());
        if length < self.size.length {
            self.plan(index, length, Act::Leave);
        }
        if self.players[index].is_needy {
            let wait = PROBE_DURATION.mul_f32(1.0 + self.random.f32());
            self.ask_after(index, wait);
        }
    }

    fn plan(&mut self, index: usize, wait: Duration, act: Act) {
        self.agenda.push(Reverse((Instant::now() + wait, (index, self.players[index].id), act)));
    }

    fn ask_after(&mut self, index: usize, wait: Duration) {
        self.plan(index, wait, Act::Ask(self.players[index].attempt));
    }

    /// Sends one ingest replica's share of the sessions' reports.
    fn send_reports(&mut self) {
        self.reports_owed += self.players.len() as f64 * TICK.as_secs_f64() / self.size.ingests() as f64;
        while self.reports_owed >= 1.0 {
            self.reports_owed -= 1.0;
            let player = &self.players[self.random.usize(..self.players.len())];
            let telemetry = Telemetry {
                caller: Some(player.caller()),
                report: Some(player.report(&self.geography)),
                unix_ms: unix_ms(),
                transport: "quic".into(),
            };
            self.traffic.count(|second| {
                second.reports += 1.0;
                second.moments += if player.is_slow() { SLOW_MOMENTS } else { USUAL_MOMENTS };
            });
            self.batch_bytes += telemetry.encoded_len();
            self.batch.all.push(telemetry);
            if self.batch_bytes >= BATCH_BYTES {
                self.bus.publish(subjects::TELEMETRY, &std::mem::take(&mut self.batch));
                self.traffic.count(|second| second.batches.add(std::mem::take(&mut self.batch_bytes)));
            }
        }
    }

    fn act(&mut self) {
        while let Some(&Reverse((at, who, act))) = self.agenda.peek()
            && at <= Instant::now()
        {
            self.agenda.pop();
            let (index, id) = who;
            let player = &mut self.players[index];
            match act {
                _ if player.id != id => {}
                Act::Survey => {
                    let answer = request(&self.bus, &self.traffic, subjects::LIST_SITES, player.survey());
                    self.answers.spawn(async move { (who, Answer::Sites(answer.await)) });
                }
                Act::Ask(attempt) if attempt == player.attempt => {
                    let help = player.request(&self.geography);
                    let answer = request(&self.bus, &self.traffic, subjects::OFFLOAD_REQUESTS, help);
                    let began = Instant::now();
                    self.answers.spawn(async move {
                        let decision = answer.await.and_then(|answer: OffloadResponse| answer.decision);
                        (
                            who,
                            Answer::Decision {
                                attempt,
                                decision: decision.map(Box::new),
                                took: began.elapsed(),
                            },
                        )
                    });
                }
                Act::Ask(_) => {}
                Act::Leave => {
                    self.end_lease(index);
                    self.players[index] = Player::new(&self.geography, &mut self.random);
                    self.start_session(index);
                }
            }
        }
    }

    fn end_lease(&mut self, index: usize) {
        if let Some(lease) = self.players[index].lease.take()
            && let Some(site) = &mut self.sites[lease.site]
        {
            site.release(&lease.worker, index);
        }
    }

    fn on_answer(&mut self, (index, id): Who, answer: Answer) {
        let player = &mut self.players[index];
        match answer {
            Answer::Sites(outlook) if player.id == id => {
                let sites = outlook.unwrap_or_default().sites;
                let period = if player.is_needy { ACTIVE_SURVEY_PERIOD } else { IDLE_SURVEY_PERIOD };
                let probed = sites.iter().filter_map(|site| site_index(&site.name));
                player.measure(&self.geography, probed.filter(|site| self.sites[*site].is_some()));
                self.plan(index, if sites.is_empty() { LONGEST_RETRY } else { period }, Act::Survey);
            }
            Answer::Sites(_) => {}
            Answer::Decision { attempt, decision, took } => {
                // An engine answers at the start of work that takes time. It is not known which one answered.
                let backlog = self.engines.iter().map(Meter::backlog).max().unwrap_or_default();
                self.outcome.decision_ms.push(1e3 * (took + backlog).as_secs_f64());
                self.outcome.undecided += usize::from(decision.is_none());
                if player.id == id && player.attempt == attempt {
                    let wait = self.on_decision(index, *decision.unwrap_or_default());
                    self.ask_after(index, wait);
                }
            }
        }
    }

    /// Returns how long the player waits before it asks again.
    fn on_decision(&mut self, index: usize, decision: Decision) -> Duration {
        let granted = decision.site.as_ref().and_then(|site| site_index(&site.name));
        let player = &mut self.players[index];
        let is_stored = granted.is_some() || player.is_slow() && player.refusals == 0;
        self.traffic.count(|second| second.decisions += f64::from(u8::from(is_stored)));
        if decision.is_false_positive {
            player.ejected.extend(player.lease.as_ref().map(|lease| lease.site));
            self.end_lease(index);
        }
        let player = &mut self.players[index];
        let Some(granted) = granted else {
            if player.lease.is_some() {
                return REVIEW_PERIOD;
            }
            player.refusals += 1;
            return FIRST_RETRY.saturating_mul(2_u32.saturating_pow(player.refusals - 1)).min(LONGEST_RETRY);
        };
        let Some(site) = &mut self.sites[granted] else {
            player.ejected.push(granted);
            return Duration::from_millis(decision.deadline_ms.into());
        };
        let group = player.group();
        site.present(player.caller().session, &group);
        let Some(worker) = site.admit(Guest { player: index, game: player.game }, &group) else {
            player.refused_at = Some(granted);
            return if player.lease.is_some() { REVIEW_PERIOD } else { FIRST_RETRY };
        };
        player.refusals = 0;
        player.measure(&self.geography, [granted].into_iter());
        self.end_lease(index);
        self.players[index].lease = Some(Lease { site: granted, worker, since: Instant::now() });
        REVIEW_PERIOD
    }
}

/// Asks an engine as a gateway would, and counts the traffic.
fn request<Q: Message, A: Message + Default>(
    bus: &Bus,
    traffic: &Traffic,
    subject: &'static str,
    question: Q,
) -> impl Future<Output = Option<A>> + use<Q, A> {
    let bus = bus.clone();
    let traffic = traffic.clone();
    async move {
        traffic.count(|second| second.requests.add(question.encoded_len()));
        let answer: A = bus.request(subject, &question, DECISION_DEADLINE).await.ok()?;
        traffic.count(|second| second.requests.add(answer.encoded_len()));
        Some(answer)
    }
}
