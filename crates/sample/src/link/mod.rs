//! Parses `--link`, which describes a bad network to emulate, by figures or by a recording.

pub mod trace;

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use fogline_protocol::one_line;
use fogline_sdk::EmulatedLink;

const TIMES: &[(&str, f64)] = &[("ms", 1e-3), ("s", 1.0)];
const SHARES: &[(&str, f64)] = &[("%", 0.01)];
const RATES: &[(&str, f64)] =
    &[("kbit", 1.0), ("mbit", 1e3), ("kbit/s", 1.0), ("mbit/s", 1e3), ("kbps", 1.0), ("mbps", 1e3)];
const COUNTS: &[(&str, f64)] = &[("", 1.0)];

/// Parses a number with one of `units`, each a suffix and its scale. Only 0 may go without, since 15 could be a share
/// or a percentage, and 2 could be seconds or milliseconds.
fn amount(text: &str, units: &[(&str, f64)]) -> Result<f64> {
    let text = text.to_lowercase();
    let read = units
        .iter()
        .find_map(|(unit, scale)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale));
    let examples: Vec<_> = units.iter().take(2).map(|(unit, _)| format!("5{unit}")).collect();
    let read = read.or((text == "0").then_some(0.0)).filter(|amount| (0.0..=1e9).contains(amount));
    read.with_context(|| format!("give it as {}", examples.join(" or ")))
}

fn set(link: EmulatedLink, name: &str, value: &str) -> Result<EmulatedLink> {
    let time = || amount(value, TIMES).map(Duration::from_secs_f64);
    let share = || -> Result<f32> {
        let share = amount(value, SHARES)?;
        ensure!(share <= 1.0, "give at most 100%");
        Ok(share as f32)
    };
    Ok(match name {
        "delay" => link.rtt(time()?),
        "jitter" => link.jitter(time()?),
        "loss" => link.loss(share()?),
        "burst" => link.burst(Some(amount(value, COUNTS)? as f32)),
        "reorder" => link.reordering(share()?),
        "rate" => link.kbps(Some(amount(value, RATES)? as f32)),
        "trace" => trace::follow(link, Path::new(value))?,
        "start" => link.start(time()?),
        "seed" => link.seed(value.parse().context("give a whole number")?),
        _ => bail!("a link has delay, jitter, loss, burst, reorder, rate, trace, start and seed"),
    })
}

/// Reads `NAME=VALUE,…`. A part with no name is a trace.
pub fn parse(text: &str) -> Result<EmulatedLink> {
    if Path::new(text).is_file() {
        return trace::follow(EmulatedLink::default(), Path::new(text));
    }
    let mut link = EmulatedLink::default();
    let mut names = Vec::new();
    for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
        let (name, value) = part.split_once('=').unwrap_or(("trace", part));
        let name = name.trim().to_lowercase();
        let name = if name == "rtt" { "delay".into() } else { name };
        ensure!(
            !names.contains(&name),
            "{} is given twice: write each part as NAME=VALUE, with a point for decimals",
            one_line(&name)
        );
        link = set(link, &name, value.trim()).with_context(|| one_line(part))?;
        names.push(name);
    }
    ensure!(link.burst.is_none() || link.loss > 0.0, "burst says how losses come, so give a loss too");
    Ok(link)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_figure_is_read_with_its_unit() {
        let link =
            parse("delay=0.3s, Jitter = 20 ms,loss=15%,burst=2.5,reorder=0,rate=1.5Mbit,start=9s,seed=7,")
                .unwrap();
        assert_eq!([link.rtt, link.jitter, link.start].map(|time| time.as_millis()), [300, 20, 9_000]);
        assert_eq!(
            (link.loss, link.burst, link.reordering, link.kbps, link.seed),
            (0.15, Some(2.5), 0.0, Some(1_500.0), 7)
        );
    }

    #[test]
    fn what_is_unclear_is_refused_by_name() {
        for (text, words) in [
            ("loss=15", "loss=15: give it as 5%"),
            ("loss=101%", "at most 100%"),
            ("delay=300", "5ms or 5s"),
            ("delay=-1ms", "5ms or 5s"),
            ("rate=nankbit", "5kbit or 5mbit"),
            ("rtt=1ms,delay=2ms", "delay is given twice"),
            ("lag=3ms", "a link has delay"),
            ("burst=3", "give a loss too"),
            ("300ms", "cannot read the trace 300ms"),
        ] {
            let error = format!("{:#}", parse(text).unwrap_err());
            assert!(error.contains(words), "{error}");
        }
    }
}
