//! The telemetry-ingest service: it checks each game's reports, keeps the latest and a history, and exports aggregates.
//!
//! Internal. Run it with `fogline ingest`.

mod benefit;
mod demand;
mod directory;
mod listener;
mod moment;
mod moves;
mod report;
mod sites;
mod usage;

use std::{num::NonZeroUsize, time::Duration};

use fogline_platform::{BusError, Context, Records, Store, now, unix_ms};
use fogline_protocol::{
    bus::{Caller, GameList, Moments, Telemetry, TelemetryBatch, latest::Found},
    subjects,
};
use listener::{Heard, Listener};
use moment::{ARCHIVE, History, RECENT};

const PERIOD: Duration = Duration::from_secs(1);

pub async fn run(context: Context, store: Store) -> Result<(), BusError> {
    let bus = &context.bus;
    // Each message is a batch of at most 64 kB.
    let mut reports = bus.queue_subscribe(subjects::TELEMETRY, 2_048).await?;
    let mut lookups = bus.queue_subscribe(subjects::LATEST_REPORT, 1_024).await?;
    let mut history_lookups = bus.queue_subscribe(subjects::LATEST_MOMENTS, 1_024).await?;
    let mut archive_lookups = bus.queue_subscribe(subjects::ARCHIVED_MOMENTS, 1_024).await?;
    let mut game_lists = bus.subscribe(subjects::GAME_LISTS, 256).await?;
    let mut seniorities = bus.subscribe(subjects::SENIORITY, 256).await?;
    let mut listing_requests = bus.queue_subscribe(subjects::SESSIONS, 256).await?;
    let mut listener = Listener::start(bus).await?;
    let mut demand = demand::DemandMetrics::new(&context.metrics);
    let records = Records::new(&context, store.clone(), "report", NonZeroUsize::MIN, ARCHIVE.ttl);
    let history = Records::new(&context, store.clone(), "moment", RECENT.kept, RECENT.ttl);
    let archive = Records::new(&context, store.clone(), "archived_moment", ARCHIVE.kept, ARCHIVE.ttl);
    let benefit = benefit::BenefitMetrics::new(&context.metrics);
    let mut usage = usage::UsageMetrics::new(&context.metrics, now(), unix_ms());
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
                sites.export(now());
                demand.export(now());
                directory.sweep(now());
                listener.tick(usage.elders(now())).await?;
                if listener.is_listening() {
                    bus.publish(subjects::SENIORITY, usage.tick(now(), unix_ms(), bus.is_connected()));
                } else {
                    usage.start_over(now(), unix_ms());
                }
            }
            heard = listener.next() => match heard {
                Heard::Site(status) => {
                    usage.on_site_status(now(), &status);
                    sites.insert(now(), *status);
                }
                Heard::Asked(demands) => demand.on_asked(now(), demands),
                Heard::Reviewed(demands) => demand.on_reviewed(now(), demands),
            },
            (seniority, _) = seniorities.next() => usage.on_seniority(now(), &seniority),
            (GameList { games, .. }, _) = game_lists.next() => {
                for game in &games {
                    usage.on_game(game);
                    benefit.on_game(game);
                }
            }
            (batch, _) = reports.next::<TelemetryBatch>() => {
                let mut accepted = Vec::new();
                for (caller, telemetry) in batch.all.iter().filter_map(|one| Some((one.caller.as_ref()?, one))) {
                    match report_metrics.count(&caller.session, telemetry.report.as_ref()) {
                        Ok(report) => {
                            accepted.push((caller, telemetry));
                            directory.record(now(), caller, telemetry.unix_ms, report);
                            benefit.count(&caller.game, report);
                        }
                        Err(reason) => tracing::debug!(session = caller.session, %reason, "dropped a report"),
                    }
                }
                keep_moments(&history, RECENT, &accepted);
                keep_moments(&archive, ARCHIVE, &accepted);
                records.keep(accepted);
            }
            (caller, reply_to) = lookups.next() => records.answer(&caller, reply_to, |mut found| found.pop().map(Found::Telemetry)),
            (caller, reply_to) = history_lookups.next() => history.answer(&caller, reply_to, |moments| Some(Found::Moments(Moments { moments }))),
            (caller, reply_to) = archive_lookups.next() => archive.answer(&caller, reply_to, |moments| Some(Found::Moments(Moments { moments }))),
            (listing_request, reply_to) = listing_requests.next() => bus.reply(&reply_to, &directory.list(now(), &listing_request)),
        }
    }
    drop((reports, lookups, history_lookups, archive_lookups, listing_requests));
    tokio::join!(records.finish(), history.finish(), archive.finish());
    bus.flush().await;
    Ok(())
}

fn keep_moments(records: &Records, history: History, reports: &[(&Caller, &Telemetry)]) {
    let moments = reports.iter().filter_map(|(caller, Telemetry { unix_ms, report, .. })| {
        Some((*caller, history.moment(&caller.session, *unix_ms, report.as_ref()?)?))
    });
    let moments: Vec<_> = moments.collect();
    records.keep(moments.iter().map(|(caller, moment)| (*caller, moment)));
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
