//! The decision-engine service: it answers each request for help with a grant for a site, or "adapt".
//!
//! Internal. Run it with `fogline decision`. Replicas tell each other what room they have promised, and take no
//! lock: the worker has the last word on its room, so two that grant the same room do no harm.

mod answer;
mod settings;

use std::{
    num::NonZeroUsize,
    time::{Duration, Instant},
};

pub use answer::answer;
use fogline_platform::{BusError, Context, Records, ReplyTo, Signer, Store, unix_ms};
use fogline_policy::{
    Profiles,
    placement::{Desk, outlook},
};
use fogline_protocol::{
    Name,
    bus::{DecisionRecords, Help, Holds, Lookout, latest::Found},
    control::Action,
    subjects,
};
use prometheus::IntCounter;
pub use settings::{Settings, strategy};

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
    profiles: Profiles,
    signer: Signer,
    desk: Desk,
    records: Records,
    /// For each of `ACTIONS`.
    decisions: [IntCounter; 3],
}

impl Engine {
    fn serve(&mut self, round: Vec<(ReplyTo, Help)>) {
        let (bus, served) = (&self.context.bus, self.desk.serve(Instant::now(), &self.profiles, round));
        let holds = self.desk.take_new_holds();
        if !holds.is_empty() {
            bus.publish(subjects::HOLDS, &Holds { replica: self.replica.clone(), holds });
        }
        for served in served {
            let answer = answer(&served, &self.profiles, &self.signer, unix_ms());
            bus.reply(&served.tag, &answer);
            self.decisions[served.ruling.action as usize].inc();
            if let (Some(caller), Some(record), true) = (&served.help.caller, &answer.record, served.is_news)
            {
                tracing::debug!(
                    session = caller.session,
                    group = record.group,
                    site = record.site,
                    reason = record.reason,
                    "decided"
                );
                self.records.keep(caller, record);
            }
        }
    }

    fn look_out(&mut self, Lookout { caller, survey }: Lookout, reply_to: &ReplyTo) {
        let (caller, survey) = (caller.unwrap_or_default(), survey.unwrap_or_default());
        let (profile, sites) = (self.profiles.of(&caller.game), self.desk.sites(Instant::now()));
        self.context.bus.reply(reply_to, &outlook(profile, &caller, &survey, sites, fastrand::u64(..)));
    }
}

/// Runs the engine until shutdown. It is ready without its store, which no decision depends on.
pub async fn run(context: Context, store: Store, signer: Signer, profiles: Profiles) -> Result<(), BusError> {
    let bus = &context.bus;
    let mut statuses = bus.subscribe(subjects::SITE_STATUS, 4_096).await?;
    let mut holds = bus.subscribe(subjects::HOLDS, 1_024).await?;
    let mut requests = bus.share(subjects::HELP, 4_096).await?;
    let mut surveys = bus.share(subjects::LOOKOUT, 4_096).await?;
    let mut lookups = bus.share(subjects::LATEST_DECISION, 1_024).await?;
    let help = "Answers to requests for help, and to reviews of the help that groups have";
    let mut engine = Engine {
        records: Records::new(&context, store, "decision", RECORDS_KEPT, RECORD_TTL),
        decisions: context.metrics.counters("decisions_total", help, "action", ACTIONS.map(Action::word)),
        context: context.clone(),
        replica: Name::random().to_string(),
        desk: Desk::default(),
        profiles,
        signer,
    };
    let (pulse, mut ticks) =
        (context.health.pulse("the decision engine"), tokio::time::interval(Duration::from_secs(1)));
    let (mut round, mut closing) = (Vec::new(), std::pin::pin!(tokio::time::sleep(Duration::ZERO)));
    loop {
        tokio::select! {
            biased;
            () = context.shutdown.cancelled() => break,
            _ = ticks.tick() => pulse.beat(),
            (others, _) = holds.next::<Holds>() => {
                let is_news = others.replica != engine.replica;
                others.holds.into_iter().filter(|_| is_news).for_each(|hold| engine.desk.hold(Instant::now(), hold));
            }
            (status, _) = statuses.next() => engine.desk.hear(Instant::now(), status),
            () = &mut closing, if !round.is_empty() => engine.serve(std::mem::take(&mut round)),
            (help, reply_to) = requests.next::<Help>() => {
                if round.is_empty() {
                    closing.as_mut().reset(tokio::time::Instant::now() + GATHERING);
                }
                round.push((reply_to, help));
                if round.len() >= MAX_ROUND {
                    engine.serve(std::mem::take(&mut round));
                }
            }
            (lookout, reply_to) = surveys.next() => engine.look_out(lookout, &reply_to),
            (caller, reply_to) = lookups.next() => {
                engine.records.answer(&caller, reply_to, |records| Some(Found::Decisions(DecisionRecords { records })));
            }
        }
    }
    drop((requests, surveys, lookups));
    engine.serve(round);
    engine.records.finish().await;
    bus.flush().await;
    Ok(())
}
