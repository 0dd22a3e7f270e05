//! The decision-engine service: it answers each request for help with a grant for a site, or "adapt".
//!
//! Internal. Run it with `fogline decision`. Replicas tell each other what room they have promised, and take no
//! lock: the worker has the last word on its room, so two that grant the same room do no harm.

mod answer;
mod game;
mod settings;

use std::{
    num::NonZeroUsize,
    time::{Duration, Instant},
};

pub use answer::answer;
use fogline_platform::{BusError, Context, Kind, Live, Records, ReplyTo, Signer, Span, Store, unix_ms};
use fogline_policy::placement::{Desk, outlook};
use fogline_protocol::{
    Name,
    bus::{Caller, DecisionRecords, Demands, Help, Holds, Lookout, latest::Found},
    control::Action,
    subjects,
};
use prometheus::IntCounter;
pub use settings::{Rules, Settings, strategy};

const RECORD_TTL: Duration = Duration::from_secs(3_600);
const RECORDS_KEPT: NonZeroUsize = NonZeroUsize::new(50).expect("it is not zero");
/// Requests are gathered for this long, or until there are this many, so that the neediest can go first.
const GATHERING: Duration = Duration::from_millis(20);
pub const MAX_ROUND: usize = 256;
const ACTIONS: [Action; 3] = [Action::Adapt, Action::Offload, Action::None];

#[derive(Debug)]
struct Engine {
    context: Context,
    replica: String,
    rules: Live<Rules>,
    signer: Live<Signer>,
    desk: Desk,
    records: Records,
    /// For each of `ACTIONS`.
    decisions: [IntCounter; 3],
}

impl Engine {
    fn serve(&mut self, round: Vec<((ReplyTo, Span), Help)>) {
        let (rules, signer) = (self.rules.get(), self.signer.get());
        let (bus, served) = (&self.context.bus, self.desk.serve(Instant::now(), &rules.profiles, round));
        let holds = self.desk.take_new_holds();
        if !holds.is_empty() {
            bus.publish(subjects::HOLDS, &Holds { replica: self.replica.clone(), holds });
        }
        let (mut asked, mut reviewed) = (Demands::default(), Demands::default());
        for mut served in served {
            let answer = answer(&served, &rules.profiles, &signer, unix_ms());
            let batch = if served.ruling.action == Action::None { &mut reviewed } else { &mut asked };
            batch.demands.extend(served.demand.take());
            let (reply_to, span) = &mut served.tag;
            bus.reply(reply_to, &answer);
            if let Some(record) = &answer.record {
                span.set("fogline.action", record.action().word()).text("fogline.reason", &record.reason);
                span.text("fogline.group", &record.group).text("fogline.site", &record.site);
            }
            self.decisions[served.ruling.action as usize].inc();
            if let (Some(caller), Some(record), true) = (&served.help.caller, &answer.record, served.is_news)
            {
                tracing::info!(
                    trace_id = record.trace_id,
                    game = caller.game,
                    action = record.action().word(),
                    session = caller.session,
                    group = record.group,
                    site = record.site,
                    reason = record.reason,
                    "decided"
                );
                self.records.keep([(caller, record)]);
            }
        }
        for (subject, batch) in [(subjects::ASKED, asked), (subjects::REVIEWED, reviewed)] {
            if !batch.demands.is_empty() {
                bus.publish(subject, &batch);
            }
        }
    }

    fn look_out(&mut self, Lookout { caller, survey }: Lookout, reply_to: &ReplyTo) {
        let (caller, survey) = (caller.unwrap_or_default(), survey.unwrap_or_default());
        let rules = self.rules.get();
        let (profile, sites) = (rules.profiles.of(&caller.game), self.desk.sites(Instant::now()));
        self.context.bus.reply(reply_to, &outlook(profile, &caller, &survey, sites, fastrand::u64(..)));
    }
}

/// Runs the engine until shutdown. It is ready without its store, which no decision depends on.
pub async fn run(
    context: Context,
    store: Store,
    signer: Live<Signer>,
    rules: Live<Rules>,
) -> Result<(), BusError> {
    let bus = &context.bus;
    let mut statuses = bus.subscribe(&subjects::site_status("*"), 4_096).await?;
    let mut holds = bus.subscribe(subjects::HOLDS, 1_024).await?;
    let mut requests = bus.share(subjects::HELP, 4_096).await?;
    let mut surveys = bus.share(subjects::LOOKOUT, 4_096).await?;
    let mut lookups = bus.share(subjects::LATEST_DECISION, 1_024).await?;
    let mut enquiries = bus.share(subjects::GAME, 256).await?;
    let help = "Answers to requests for help, and to reviews of the help that groups have";
    let mut engine = Engine {
        records: Records::new(&context, store, "decision", RECORDS_KEPT, RECORD_TTL),
        decisions: context.metrics.counters("decisions_total", help, "action", ACTIONS.map(Action::word)),
        context: context.clone(),
        replica: Name::random().to_string(),
        desk: Desk::default(),
        rules,
        signer,
    };
    let tracer = context.traces.tracer("decision");
    context.metrics.announce("decision");
    let (pulse, mut ticks) =
        (context.health.pulse("the decision engine"), tokio::time::interval(Duration::from_secs(1)));
    let (mut round, mut closing) = (Vec::new(), std::pin::pin!(tokio::time::sleep(Duration::ZERO)));
    loop {
        tokio::select! {
            biased;
            () = context.shutdown.cancelled() => break,
            _ = ticks.tick() => {
                pulse.beat();
                engine.desk.cordoned.clone_from(&engine.rules.get().cordoned);
            }
            (others, _) = holds.next::<Holds>() => {
                let is_news = others.replica != engine.replica;
                others.holds.into_iter().filter(|_| is_news).for_each(|hold| engine.desk.hold(Instant::now(), hold));
            }
            status = statuses.next_site_status() => engine.desk.hear(Instant::now(), status),
            () = &mut closing, if !round.is_empty() => engine.serve(std::mem::take(&mut round)),
            (mut help, reply_to) = requests.next::<Help>() => {
                if round.is_empty() {
                    closing.as_mut().reset(tokio::time::Instant::now() + GATHERING);
                }
                let span = tracer.span("decide", Kind::Server, &help.traceparent);
                help.traceparent = span.traceparent();
                round.push(((reply_to, span), help));
                if round.len() >= MAX_ROUND {
                    engine.serve(std::mem::take(&mut round));
                }
            }
            (lookout, reply_to) = surveys.next() => engine.look_out(lookout, &reply_to),
            (Caller { game, .. }, reply_to) = enquiries.next() => {
                let (rules, sites) = (engine.rules.get(), engine.desk.sites(Instant::now()));
                bus.reply(&reply_to, &game::status(&game, rules.profiles.of(&game), sites));
            }
            (caller, reply_to) = lookups.next() => {
                engine.records.answer(&caller, reply_to, |records| Some(Found::Decisions(DecisionRecords { records })));
            }
        }
    }
    drop((requests, surveys, lookups, enquiries));
    engine.serve(round);
    engine.records.finish().await;
    bus.flush().await;
    Ok(())
}
