//! The decision-engine service: it answers each request for help with a grant for a site, or "adapt". It also
//! tells each site what has ended, and holds games to their quotas.
//!
//! Internal. Run it with `fogline decision`. Replicas send each other their reservations, and take no lock: a worker
//! decides its own admission, so two replicas that grant the same capacity do no harm.

mod answer;
mod director;
mod endings;
mod game;
mod settings;

use std::{num::NonZeroUsize, time::Duration};

pub use answer::answer;
use fogline_platform::{
    BusError, Context, Records, Reloadable, ReplyTo, Signer, Store, TraceSpan, now, traced, unix_ms,
};
use fogline_policy::placement::{ProbeAdvisor, Scheduler};
use fogline_protocol::{
    Name,
    bus::{
        Caller, DecisionRecords, Demands, GameList, ListSitesRequest, OffloadRequest, Reservations,
        latest::Found,
    },
    control::Action,
    subjects,
};
use prometheus::{IntCounter, IntCounterVec};
pub use settings::{DecisionRules, Settings, strategy};
use tracing::{Span, field::Empty};

const RECORD_TTL: Duration = Duration::from_secs(7_200);
const RECORDS_KEPT: NonZeroUsize = NonZeroUsize::new(50).expect("it is not zero");
/// Requests are gathered for this long, or until there are this many, so that the neediest can go first.
const BATCH_WINDOW: Duration = Duration::from_millis(20);
pub const MAX_ROUND: usize = 256;
/// How often quotas are checked, and changes are passed on to the sites.
const DIRECTING_PERIOD: Duration = Duration::from_millis(200);
const ACTIONS: [Action; 3] = [Action::Adapt, Action::Offload, Action::None];

#[derive(Debug)]
struct Engine {
    context: Context,
    replica: String,
    rules: Reloadable<DecisionRules>,
    signer: Reloadable<Signer>,
    scheduler: Scheduler,
    probe_advisor: ProbeAdvisor,
    records: Records,
    /// A counter for each of `ACTIONS`, in that order.
    decisions: [IntCounter; 3],
    quota_refusals: IntCounterVec,
}

impl Engine {
    fn serve(&mut self, round: Vec<((ReplyTo, Span), OffloadRequest)>) {
        let rules = self.rules.get();
        let signer = self.signer.get();
        let bus = &self.context.bus;
        let served = self.scheduler.serve(now(), &rules.profiles, round);
        let reservations = self.scheduler.take_new_reservations();
        if !reservations.is_empty() {
            bus.publish(
                subjects::RESERVATIONS,
                &Reservations { replica: self.replica.clone(), reservations },
            );
        }
        let mut asked = Demands::default();
        let mut reviewed = Demands::default();
        for mut served in served {
            let answer = answer(&served, &rules.profiles, &signer, unix_ms());
            let batch = if served.decision.action == Action::None { &mut reviewed } else { &mut asked };
            batch.demands.extend(served.demand.take());
            let (reply_to, span) = &served.tag;
            bus.reply(reply_to, &answer);
            if let Some(record) = &answer.record {
                span.record("fogline.action", record.action().name());
                span.record("fogline.reason", &record.reason);
                span.record("fogline.group", &record.group);
                span.record("fogline.site", &record.site);
            }
            self.decisions[served.decision.action as usize].inc();
            if let Some(caller) = served.help.caller.as_ref().filter(|_| served.decision.is_over_quota) {
                self.quota_refusals.with_label_values(&[&caller.game]).inc();
            }
            if let (Some(caller), Some(record), true) = (&served.help.caller, &answer.record, served.is_new) {
                tracing::info!(
                    trace_id = record.trace_id,
                    game = caller.game,
                    action = record.action().name(),
                    session = caller.session,
                    group = record.group,
                    site = record.site,
                    reason = record.reason,
                    "decided"
                );
                self.records.keep([(caller, record)]);
            }
        }
        for (subject, batch) in [(subjects::DEMAND_ASKED, asked), (subjects::DEMAND_REVIEWED, reviewed)] {
            if !batch.demands.is_empty() {
                bus.publish(subject, &batch);
            }
        }
    }

    fn list_sites(&mut self, ListSitesRequest { caller, survey }: ListSitesRequest, reply_to: &ReplyTo) {
        let caller = caller.unwrap_or_default();
        let survey = survey.unwrap_or_default();
        let rules = self.rules.get();
        let profile = rules.profiles.of(&caller.game);
        let sites = self.scheduler.sites(now());
        let outlook = self.probe_advisor.sites_to_probe(profile, &caller, &survey, sites, fastrand::u64(..));
        self.context.bus.reply(reply_to, &outlook);
    }
}

/// Starts the span for one request. Its fields are recorded once the request has been decided.
fn decision_span(traceparent: &str) -> Span {
    traced!(
        service: "decision",
        parent: traceparent,
        "decide",
        otel.kind = "server",
        fogline.action = Empty,
        fogline.reason = Empty,
        fogline.group = Empty,
        fogline.site = Empty,
    )
}

/// Runs the engine until shutdown. It is ready without its store, which no decision depends on.
pub async fn run(
    context: Context,
    store: Store,
    signer: Reloadable<Signer>,
    rules: Reloadable<DecisionRules>,
) -> Result<(), BusError> {
    let bus = &context.bus;
    let mut statuses = bus.subscribe(&subjects::site_status("*"), 4_096).await?;
    let mut reservations = bus.subscribe(subjects::RESERVATIONS, 1_024).await?;
    let mut requests = bus.queue_subscribe(subjects::OFFLOAD_REQUESTS, 4_096).await?;
    let mut surveys = bus.queue_subscribe(subjects::LIST_SITES, 4_096).await?;
    let mut lookups = bus.queue_subscribe(subjects::LATEST_DECISION, 1_024).await?;
    let mut enquiries = bus.queue_subscribe(subjects::GAME, 256).await?;
    let mut end_requests = bus.queue_subscribe(subjects::END_SESSION, 4_096).await?;
    let mut ended_sessions = bus.subscribe(subjects::ENDED_SESSIONS, 4_096).await?;
    let mut game_lists = bus.subscribe(subjects::GAME_LISTS, 256).await?;
    let endings = endings::Endings::new(bus.clone(), store.clone());
    let mut storing_endings = std::pin::pin!(endings.keep_in_step());
    let mut director = director::Director::default();
    let help = "Answers to requests for help, and to reviews of the help that groups have";
    let mut engine = Engine {
        records: Records::new(&context, store, "decision", RECORDS_KEPT, RECORD_TTL),
        decisions: context.metrics.counters("decisions_total", help, "action", ACTIONS.map(Action::name)),
        quota_refusals: context.metrics.counter_family(
            "game_quota_refusals_total",
            "Requests for help that a game's quota turned down",
            &["game"],
        ),
        context: context.clone(),
        replica: Name::random().to_string(),
        scheduler: Scheduler::default(),
        probe_advisor: ProbeAdvisor::default(),
        rules,
        signer,
    };
    context.metrics.export_build_info("decision");
    let watchdog = context.health.watchdog("the decision engine");
    let mut ticks = tokio::time::interval(DIRECTING_PERIOD);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let mut round = Vec::new();
    let mut closing = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
    loop {
        tokio::select! {
            biased;
            () = context.shutdown.cancelled() => break,
            _ = ticks.tick() => {
                watchdog.heartbeat();
                let rules = engine.rules.get();
                engine.scheduler.cordoned.clone_from(&rules.cordoned);
                let mut ended = endings.sessions.lock();
                ended.expire(unix_ms());
                director.direct(now(), bus, &rules, engine.scheduler.sites(now()), &ended);
            }
            () = &mut storing_endings => {}
            (list, _) = game_lists.next::<GameList>() => {
                for game in &list.games {
                    engine.quota_refusals.with_label_values(&[game]);
                }
                director.on_game_list(now(), list);
            }
            (ended, _) = ended_sessions.next() => {
                director.on_ended(&ended);
                endings.sessions.lock().insert(ended);
            }
            (others, _) = reservations.next::<Reservations>() => {
                if others.replica != engine.replica {
                    for reservation in others.reservations {
                        engine.scheduler.reserve(now(), reservation);
                    }
                }
            }
            status = statuses.next_site_status() => {
                director.on_site_status(&status, endings.sessions.lock().checksum());
                engine.scheduler.on_site_status(now(), status);
            }
            () = &mut closing, if !round.is_empty() => engine.serve(std::mem::take(&mut round)),
            (mut help, reply_to) = requests.next::<OffloadRequest>() => {
                if round.is_empty() {
                    closing.as_mut().reset(tokio::time::Instant::now() + BATCH_WINDOW);
                }
                let span = decision_span(&help.traceparent);
                help.traceparent = span.traceparent();
                round.push(((reply_to, span), help));
                if round.len() >= MAX_ROUND {
                    engine.serve(std::mem::take(&mut round));
                }
            }
            (ended, reply_to) = end_requests.next() => endings.end(ended, reply_to),
            (sites_request, reply_to) = surveys.next() => engine.list_sites(sites_request, &reply_to),
            (Caller { game, .. }, reply_to) = enquiries.next() => {
                let rules = engine.rules.get();
                let sites = engine.scheduler.sites(now());
                bus.reply(&reply_to, &game::status(&game, rules.profiles.of(&game), sites));
            }
            (caller, reply_to) = lookups.next() => {
                engine.records.answer(&caller, reply_to, |records| Some(Found::Decisions(DecisionRecords { records })));
            }
        }
    }
    drop((requests, surveys, lookups, enquiries, end_requests));
    engine.serve(round);
    engine.records.finish().await;
    bus.flush().await;
    Ok(())
}
