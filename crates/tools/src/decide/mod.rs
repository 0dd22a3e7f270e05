//! `fogline decide`: what the decision engine would answer in a situation that a file describes, and why.

mod file;

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};
use file::Situation;
use fogline_policy::placement::{PlacementDecision, PlacementRequest, QuotaUsage, SiteCapacity, decide};
use fogline_protocol::{
    control::{Ask, Strategy, Tier},
    one_line,
};
use serde_json::{Value, json};

#[derive(Debug, clap::Args)]
pub struct Settings {
    /// JSON, with `sites`, `clients` and `links`, and any of a game's profile
    file: PathBuf,
    /// `qoe` or `cloud-first` [default: the file's, or else qoe]
    #[arg(long, env = "FOGLINE_STRATEGY", value_name = "NAME", value_parser = fogline_decision_engine::strategy)]
    strategy: Option<Strategy>,
    /// Print one line of JSON
    #[arg(long, env = "FOGLINE_JSON")]
    json: bool,
}

#[derive(Debug)]
struct ClientOutcome {
    client: String,
    site: Option<String>,
    decision: PlacementDecision,
}

/// Serves the client with the lowest FPS first, and returns the outcomes in the order of the clients' ids.
fn serve(Situation { profile, mut sites, clients }: Situation) -> Vec<ClientOutcome> {
    let counts_towards_quota = |tier| matches!(tier, Tier::Cloud | Tier::Edge);
    let helped =
        clients.values().flat_map(|report| &report.groups).filter(|group| counts_towards_quota(group.tier()));
    let mut quota_usage = helped.fold(QuotaUsage::default(), |sum, group| QuotaUsage {
        groups: sum.groups + 1,
        cores: sum.cores + group.cores,
    });
    let mut queue: Vec<_> = clients.into_iter().collect();
    // Shorter ids sort first, so that 2 comes before 10.
    let by_id = |a: &String, b: &String| (a.len(), a).cmp(&(b.len(), b));
    queue.sort_by(|(a_id, a), (b_id, b)| a.fps.total_cmp(&b.fps).then(by_id(a_id, b_id)));
    let mut outcomes = Vec::new();
    for (client, report) in queue {
        let ask = Ask { fps: report.fps, report: Some(report), ..Ask::default() };
        let decision = decide(
            &profile,
            PlacementRequest { game: "", session: &client, ask: &ask, quota_usage, is_live: false },
            &sites,
        );
        let site = decision.site.zip(decision.group.as_ref()).map(|((at, _), group)| {
            sites.update_capacity(at, SiteCapacity::take_slot);
            if counts_towards_quota(sites[at].site.tier()) && !counts_towards_quota(group.tier()) {
                quota_usage =
                    QuotaUsage { groups: quota_usage.groups + 1, cores: quota_usage.cores + group.cores };
            }
            sites[at].site.name.clone()
        });
        outcomes.push(ClientOutcome { client, site, decision });
    }
    outcomes.sort_by(|a, b| by_id(&a.client, &b.client));
    outcomes
}

impl ClientOutcome {
    fn group(&self) -> Option<&str> {
        self.decision.group.as_ref().map(|group| &*group.name).filter(|name| !name.is_empty())
    }

    fn json(&self) -> Value {
        let PlacementDecision { action, reason, losers, other_losers, .. } = &self.decision;
        let losers: Vec<_> =
            losers.iter().map(|loser| json!({ "site": loser.site, "reason": loser.reason })).collect();
        json!({
            "client": self.client, "action": action.name(), "site": self.site, "group": self.group(),
            "reason": reason, "losers": losers, "other_losers": other_losers,
        })
    }

    fn explain(&self, out: &mut impl Write) -> std::io::Result<()> {
        let PlacementDecision { action, reason, losers, other_losers, .. } = &self.decision;
        let group = self.group().map(|name| format!(" {name}")).unwrap_or_default();
        let site = self.site.as_ref().map(|name| format!(" to {name}")).unwrap_or_default();
        writeln!(out, "{}", one_line(&format!("client {}: {}{group}{site}", self.client, action.name())))?;
        // When no site can help a local group, the reason only repeats the first rejected site's, so it is left out.
        if self.site.is_some()
            || losers.is_empty()
            || !self.decision.group.as_ref().is_none_or(|group| group.site.is_empty())
        {
            writeln!(out, "  {}", reason.replace(char::is_control, " "))?;
        }
        for loser in losers {
            writeln!(out, "  not {}: {}", one_line(&loser.site), loser.reason)?;
        }
        if *other_losers > 0 { writeln!(out, "  nor {other_losers} more") } else { Ok(()) }
    }
}

/// Parses, decides and formats without printing, for the fuzzer.
pub fn dry_run(text: &str) -> Result<()> {
    for outcome in serve(file::parse(text)?) {
        outcome.explain(&mut std::io::sink())?;
    }
    Ok(())
}

pub fn run(settings: &Settings) -> Result<()> {
    let situation = crate::files::read_text(&settings.file).and_then(|text| file::parse(&text));
    let mut situation = situation.with_context(|| format!("cannot read {}", settings.file.display()))?;
    situation.profile.strategy = settings.strategy.unwrap_or(situation.profile.strategy);
    let strategy = situation.profile.strategy;
    let outcomes = serve(situation);
    let out = &mut std::io::stdout().lock();
    if settings.json {
        let decisions: Vec<_> = outcomes.iter().map(ClientOutcome::json).collect();
        writeln!(out, "{}", json!({ "strategy": strategy, "decisions": decisions }))?;
    } else {
        for outcome in &outcomes {
            outcome.explain(out)?;
        }
    }
    Ok(())
}
