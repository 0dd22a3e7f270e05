//! The telemetry-ingest service: it checks each game's reports, keeps the latest and a history, and exports aggregates.
//!
//! Internal. Run it with `fogline ingest`.

mod demand;
mod directory;
mod moment;
mod moves;
mod report;
mod sites;

use std::{
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use fogline_platform::{BusError, Context, Records, Store};
use fogline_protocol::{
    bus::{Moments, TelemetryBatch, latest::Found},
    subjects,
};

/// A session that has been silent for this long is forgotten.
const RECORD_TTL: Duration = Duration::from_secs(60);
const PERIOD: Duration = Duration::from_secs(1);

pub async fn run(context: Context, store: Store) -> Result<(), BusError> {
    let bus = &context.bus;
    // Each message is a batch of at most 64 kB.
    let mut reports = bus.queue_subscribe(subjects::TELEMETRY, 2_048).await?;
    let mut lookups = bus.queue_subscribe(subjects::LATEST_REPORT, 1_024).await?;
    let mut history_lookups = bus.queue_subscribe(subjects::LATEST_MOMENTS, 1_024).await?;
    let mut listing_requests = bus.queue_subscribe(subjects::SESSIONS, 256).await?;
    let mut statuses = bus.subscribe(&subjects::site_status("*"), 1_024).await?;
    let mut asked = bus.subscribe(subjects::DEMAND_ASKED, 1_024).await?;
    let mut reviewed = bus.subscribe(subjects::DEMAND_REVIEWED, 1_024).await?;
    let mut demand = demand::DemandMetrics::new(&context.metrics);
    let records = Records::new(&context, store.clone(), "report", NonZeroUsize::MIN, RECORD_TTL);
    let history = Records::new(&context, store.clone(), "moment", moment::KEPT, moment::TTL);
    let mut directory = directory::Directory::default();
    context.metrics.export_build_info("ingest");
    let report_metrics = report::ReportMetrics::new(&context.metrics);
    let mut sites = sites::SiteMetrics::new(&context.metrics);
    let watchdog = context.health.watchdog("ingest");
    let mut ticks = tokio::time::interval(PERIOD);
    let mut watch = std::pin::pin!(watch_store(&context, store));
    loop {
        tokio::select! {
            () = context.shutdown.cancelled() => break,
            () = &mut watch => {}
            _ = ticks.tick() => {
                watchdog.heartbeat();
                sites.export(Instant::now());
                demand.export(Instant::now());
                directory.sweep(Instant::now());
            }
            status = statuses.next_site_status() => sites.insert(Instant::now(), status),
            (demands, _) = asked.next() => demand.record(Instant::now(), demands),
            (demands, _) = reviewed.next() => demand.record(Instant::now(), demands),
            (batch, _) = reports.next::<TelemetryBatch>() => {
                let mut accepted = Vec::new();
                let mut moments = Vec::new();
                for (caller, telemetry) in batch.all.iter().filter_map(|one| Some((one.caller.as_ref()?, one))) {
                    match report_metrics.count(&caller.session, telemetry.report.as_ref()) {
                        Ok(report) => {
                            accepted.push((caller, telemetry));
                            directory.record(Instant::now(), caller, telemetry.unix_ms, report);
                            moments.extend(moment::of(&caller.session, telemetry.unix_ms, report).map(|moment| (caller, moment)));
                        }
                        Err(reason) => tracing::debug!(session = caller.session, %reason, "dropped a report"),
                    }
                }
                records.keep(accepted);
                history.keep(moments.iter().map(|(caller, moment)| (*caller, moment)));
            }
            (caller, reply_to) = lookups.next() => records.answer(&caller, reply_to, |mut found| found.pop().map(Found::Telemetry)),
            (caller, reply_to) = history_lookups.next() => history.answer(&caller, reply_to, |moments| Some(Found::Moments(Moments { moments }))),
            (listing_request, reply_to) = listing_requests.next() => bus.reply(&reply_to, &directory.list(Instant::now(), &listing_request)),
        }
    }
    drop((reports, lookups, history_lookups, listing_requests));
    tokio::join!(records.finish(), history.finish());
    bus.flush().await;
    Ok(())
}

/// Pings the store for ever, and keeps the process unready while the store does not answer.
async fn watch_store(context: &Context, store: Store) {
    let (trouble, seen) = tokio::sync::watch::channel(Some("Redis has not answered yet".to_owned()));
    context.health.require(move || seen.borrow().clone());
    loop {
        trouble.send_replace(store.ping().await.err().map(|error| error.to_string()));
        tokio::time::sleep(PERIOD).await;
    }
}
