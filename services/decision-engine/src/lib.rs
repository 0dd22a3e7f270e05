//! The decision-engine service: it answers each request for help with a grant for a site, or "adapt".
//!
//! Internal. Run it with `fogline decision`. Replicas share nothing but the store of past decisions: the
//! worker has the last word on its room, so two replicas that grant the same room do no harm.

use std::time::{Duration, Instant};

use fogline_platform::{BusError, Context, Grant, Records, Signer, Store, unix_ms};
use fogline_policy::{Roster, room};
use fogline_protocol::{
    bus::{Caller, DecisionRecord, Help, SiteStatus, latest::Found},
    control::{Decision, Group},
    subjects,
};

const RECORD_TTL: Duration = Duration::from_secs(3_600);

/// Runs the engine until shutdown. It is ready without its store, which no decision depends on.
pub async fn run(context: Context, store: Store, signer: Signer) -> Result<(), BusError> {
    let bus = &context.bus;
    let mut statuses = bus.subscribe(subjects::SITE_STATUS, 1_024).await?;
    let mut requests = bus.share(subjects::HELP, 4_096).await?;
    let mut lookups = bus.share(subjects::LATEST_DECISION, 1_024).await?;
    let records = Records::new(&context, store, "decision", RECORD_TTL);
    let [offload, adapt] = context.metrics.counters(
        "decisions_total",
        "Answers to requests for help",
        "action",
        ["offload", "adapt"],
    );
    let (pulse, mut ticks) =
        (context.health.pulse("the decision engine"), tokio::time::interval(Duration::from_secs(1)));
    let mut sites = Roster::default();
    loop {
        tokio::select! {
            biased;
            () = context.shutdown.cancelled() => break,
            _ = ticks.tick() => pulse.beat(),
            (status, _) = statuses.next::<SiteStatus>() => {
                if let Some(name) = status.site.as_ref().map(|site| site.name.clone()) {
                    sites.insert(Instant::now(), name, status);
                }
            }
            (help, reply_to) = requests.next::<Help>() => {
                let (caller, ask) = (help.caller.unwrap_or_default(), help.ask.unwrap_or_default());
                let group = ask.group.unwrap_or_default();
                let decision = Decision { request: ask.request, ..decide(&caller, &group, &ask.unreachable_sites, &sites, &signer) };
                bus.reply(&reply_to, &decision);
                if decision.site.is_some() { &offload } else { &adapt }.inc();
                let (site, reason) = (decision.site.unwrap_or_default().name, decision.reason);
                tracing::debug!(session = caller.session, group = group.name, site, reason, "decided");
                records.keep(&caller, &DecisionRecord { group: group.name, site, reason, unix_ms: unix_ms() });
            }
            (caller, reply_to) = lookups.next() => records.answer(&caller, reply_to, Found::Decision),
        }
    }
    drop((requests, lookups));
    records.finish().await;
    bus.flush().await;
    Ok(())
}

fn decide(
    caller: &Caller,
    group: &Group,
    unreachable: &[String],
    sites: &Roster<SiteStatus>,
    signer: &Signer,
) -> Decision {
    let (site, reason) = room::site_for(group, unreachable, sites.fresh(Instant::now()));
    let grant = site.map(|site| {
        signer.grant(&Grant {
            session: caller.session.clone(),
            site: site.name.clone(),
            group: group.name.clone(),
            kind: group.kind.clone(),
        })
    });
    Decision { reason, site: site.cloned(), grant: grant.unwrap_or_default(), ..Decision::default() }
}
