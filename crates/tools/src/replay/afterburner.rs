//! MSI Afterburner's log, which samples the frame rate, usually once a second.

use anyhow::{Context, Result, ensure};

use super::capture::{Capture, Span};
use crate::sheet::{Sheet, number};

// Each row starts with a number for its kind, and then its time.
const HEADER_KIND: f64 = 2.0;
const SAMPLE_KIND: f64 = 80.0;
const DAY_S: f64 = 86_400.0;
/// Rows that are further apart than this belong to separate recordings.
const LONGEST_PERIOD_S: f64 = 5.0;

struct Sample {
    /// The time of day, in seconds.
    at_s: f64,
    fps: Option<f64>,
}

pub(super) fn is_header(names: &[String]) -> bool {
    names.first().is_some_and(|kind| number(kind) == Some(HEADER_KIND))
        && names.iter().any(|name| name == "framerate")
}

/// Reads only the time of day from a timestamp, since each spreadsheet rewrites the date in its own format.
fn second_of_day(stamp: &str) -> Option<f64> {
    let time = stamp.split([' ', 'T']).find(|word| word.contains(':'))?;
    let [hours, minutes, seconds] =
        *time.split(':').map(|part| part.parse().ok()).collect::<Option<Vec<f64>>>()?
    else {
        return None;
    };
    let twelve = |suffix: &str| stamp.to_ascii_lowercase().ends_with(suffix);
    let hours = if twelve("pm") {
        hours % 12.0 + 12.0
    } else if twelve("am") {
        hours % 12.0
    } else {
        hours
    };
    Some((hours * 60.0 + minutes) * 60.0 + seconds).filter(|second| (0.0..=DAY_S).contains(second))
}

pub(super) fn read(sheet: Sheet<'_>) -> Result<Capture> {
    let column = sheet.column(&["framerate"]).context("it has no `Framerate` column")?;
    let mut samples = Vec::new();
    for row in sheet.rows_where(|kind| number(kind) == Some(SAMPLE_KIND)) {
        let row = row?;
        if row.text(1).is_empty() {
            continue;
        }
        let at = second_of_day(row.text(1)).with_context(|| {
            format!(
                "line {}: the time {:?} lacks its seconds, which a spreadsheet drops unless told not to",
                row.line,
                row.text(1)
            )
        })?;
        let fps = row.number(column, "Framerate")?;
        ensure!(
            fps.is_none_or(|fps| (0.0..=1e5).contains(&fps)),
            "line {}: the frame rate is impossible",
            row.line
        );
        samples.push(Sample { at_s: at, fps });
    }
    let mut spans = Vec::new();
    let mut last_s = None;
    // The times are whole seconds, so rows that share one share its length.
    for rows in samples.chunk_by(|a, b| a.at_s == b.at_s) {
        let at_s = rows[0].at_s;
        let period_s = last_s.replace(at_s).map_or(1.0, |last_s| (at_s - last_s).rem_euclid(DAY_S));
        if period_s > LONGEST_PERIOD_S {
            spans.push(Span::Gap { seconds: period_s - 1.0 });
        }
        let seconds = if period_s > LONGEST_PERIOD_S { 1.0 } else { period_s } / rows.len() as f64;
        // With no game running, Afterburner writes N/A or 0.
        let span = |fps: Option<f64>| {
            fps.filter(|fps| *fps > 0.0)
                .map_or(Span::Gap { seconds }, |fps| Span::Frames { seconds, count: fps * seconds })
        };
        spans.extend(rows.iter().map(|sample| span(sample.fps)));
    }
    let rates: Vec<_> = samples.iter().filter_map(|sample| sample.fps.filter(|fps| *fps > 0.0)).collect();
    ensure!(!rates.is_empty(), "it has no frame rates: no game was running while it was recorded");
    let mean_fps = rates.iter().sum::<f64>() / rates.len() as f64;
    Ok(Capture { tool: "Afterburner", app: None, rows: rates.len(), is_sampled: true, mean_fps, spans })
}
