//! Recordings of real links: Mahimahi's traces of capacity, and a Starlink terminal's log of pings.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use fogline_protocol::one_line;
use fogline_sdk::EmulatedLink;
use fogline_tools::{files::read_text, sheet::Sheet};

const LATENCY: &str = "poppinglatencyms";
const DROP_RATE: &str = "poppingdroprate";

#[derive(Debug, PartialEq)]
pub enum Recording {
    /// The milliseconds at which 1,500 bytes may cross the link.
    Capacity(Vec<u32>),
    /// Each second's round trip, and its share of lost pings.
    Pings(Vec<(Duration, f32)>),
}

/// Parses a Mahimahi trace. Each line is a millisecond at which 1,500 bytes may cross the link.
fn capacity(text: &str) -> Result<Vec<u32>> {
    let mut moments: Vec<u32> = Vec::new();
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let cell = line.trim_end_matches([',', ';', ' ', '\t']).trim().trim_matches('"');
        if cell.is_empty()
            || cell.starts_with('#')
            || moments.is_empty() && !cell.starts_with(|c: char| c.is_ascii_digit() || c == '-')
        {
            continue;
        }
        let Ok(moment) = cell.parse() else {
            bail!("line {number}: {:?} is not a whole number of milliseconds", one_line(cell))
        };
        ensure!(moments.last() <= Some(&moment), "line {number}: the time goes back, to {moment} ms");
        moments.push(moment);
    }
    ensure!(
        moments.last() > Some(&0),
        "it has no time after 0 ms, as a Mahimahi trace does, and no column pop_ping_latency_ms, as a Starlink CSV does"
    );
    Ok(moments)
}

/// Parses a Starlink log, which has a row for each second.
fn pings(sheet: &Sheet<'_>) -> Result<Vec<(Duration, f32)>> {
    let column = |ending: &str| sheet.names.iter().position(|name| name.ends_with(ending));
    let (latency, drop_rate) =
        column(LATENCY).zip(column(DROP_RATE)).context("it has no column pop_ping_drop_rate")?;
    let second = |row: fogline_tools::sheet::Row| {
        let line = row.line;
        let loss = row.number(drop_rate, "the drop rate")?.filter(|loss| (0.0..=1.0).contains(loss));
        let loss = loss.with_context(|| format!("line {line}: the drop rate must be from 0 to 1"))?;
        // A second in which no ping came back has no latency to speak of.
        let rtt_ms = if loss < 1.0 { row.number(latency, "the latency")? } else { Some(0.0) };
        let rtt_ms = rtt_ms.filter(|ms| (0.0..=1e4).contains(ms));
        let rtt_ms =
            rtt_ms.with_context(|| format!("line {line}: the latency must be from 0 to 10,000 ms"))?;
        Ok((Duration::from_secs_f64(rtt_ms / 1e3), loss as f32))
    };
    let seconds = sheet.rows().map(|row| second(row?)).collect::<Result<Vec<_>>>()?;
    ensure!(!seconds.is_empty(), "it has no rows");
    Ok(seconds)
}

pub fn parse(text: &str) -> Result<Recording> {
    ensure!(!text.starts_with("PAR1"), "it is Parquet: export it as CSV");
    // With the wrong separator, a whole row of names is one name.
    let is_latency = |name: &String| name.ends_with(LATENCY) && !name.contains([',', ';', '\t', '|']);
    match Sheet::open(text, |names| names.iter().any(is_latency)) {
        Some(sheet) => pings(&sheet).map(Recording::Pings),
        None => capacity(text).map(Recording::Capacity),
    }
}

fn read(path: &Path) -> Result<Recording> {
    read_text(path)
        .and_then(|text| parse(&text))
        .with_context(|| format!("cannot read the trace {}", path.display()))
}

/// Makes `link` follow a recording. `NAME.down` and `NAME.up` are the two directions of one link, and `path` may be
/// either of them or just `NAME`. Any other file is used for both directions.
pub(super) fn follow(link: EmulatedLink, path: &Path) -> Result<EmulatedLink> {
    let names_a_direction = path.extension().is_some_and(|ending| ending == "down" || ending == "up");
    let pair = ["down", "up"].map(|direction| {
        if names_a_direction { path.with_extension(direction) } else { path.with_added_extension(direction) }
    });
    if (names_a_direction || !path.exists()) && pair.iter().all(|file| file.exists()) {
        let [down_path, up_path] = &pair;
        let [Recording::Capacity(down), Recording::Capacity(up)] = [read(down_path)?, read(up_path)?] else {
            bail!("{} and {} must both be Mahimahi traces", down_path.display(), up_path.display());
        };
        return Ok(link.capacity(&down, &up));
    }
    Ok(match read(path)? {
        Recording::Capacity(both) => link.capacity(&both, &both),
        Recording::Pings(seconds) => link.pings(&seconds),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: &str = "@timestamp,dish_status.pop_ping_latency_ms,dish_status.pop_ping_drop_rate";

    #[test]
    fn a_trace_is_the_same_however_it_was_saved() {
        for text in [
            "0\n7\n7\n20\n",
            "0\r\n7\r\n\r\n7\r\n20",
            "0\r7\r7\r20",
            "Drive 3\n\nms\n 0;\n\"7\"\n# tunnel\n7,,\n20\n\n",
        ] {
            assert_eq!(parse(text).unwrap(), Recording::Capacity(vec![0, 7, 7, 20]), "{text:?}");
        }
        let seconds = Recording::Pings(vec![(Duration::from_micros(31_250), 0.25), (Duration::ZERO, 1.0)]);
        for text in [
            &format!("{NAMES}\na,31.25,0.25\nb,,1\n"),
            "Log\r\n\r\nPOP PING DROP RATE;popPingLatencyMs\r\n0,25;31,25\r\n1;-1\r\n",
        ] {
            assert_eq!(parse(text).unwrap(), seconds, "{text:?}");
        }
    }

    #[test]
    fn a_broken_trace_gets_its_line_number() {
        for (text, words) in [
            ("1\n\n2\nx\n", "line 4: \"x\" is not"),
            ("1\r\n2.5\r\n", "line 2: \"2.5\" is not"),
            ("-1\n", "line 1"),
            ("5\n9\n8\n", "line 3: the time goes back"),
            ("0\n0\n", "no time after 0 ms"),
            (&format!("{NAMES}\na,30,0\nb,fast,0\n"), "line 3: the latency is \"fast\""),
            (&format!("Log\n{NAMES}\na,30,7\n"), "line 3: the drop rate"),
            (&format!("{NAMES}\na,-30,0\n"), "line 2: the latency must"),
            (NAMES, "no rows"),
            ("PAR1\u{15}", "Parquet"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
