//! MSI Afterburner's log, which samples the frame rate, usually once a second.

use anyhow::{Context, Result, ensure};

use super::capture::{Capture, Span};
use crate::sheet::{Sheet, number};

/// Each row starts with its kind, and then its time.
const NAMES: f64 = 2.0;
const SAMPLE: f64 = 80.0;
const DAY_S: f64 = 86_400.0;
/// Rows that are further apart than this are of two recordings.
const LONGEST_PERIOD_S: f64 = 5.0;

pub(super) fn is_header(names: &[String]) -> bool {
    names.first().is_some_and(|kind| number(kind) == Some(NAMES))
        && names.iter().any(|name| name == "framerate")
}

/// A spreadsheet rewrites the date in its own way, but the time of day comes last in all of them.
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
    for row in sheet.rows_where(|kind| number(kind) == Some(SAMPLE)) {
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
        samples.push((at, fps));
    }
    let (mut spans, mut last_s) = (Vec::new(), None);
    // The times are whole seconds, so rows that share one share its length.
    for rows in samples.chunk_by(|a, b| a.0 == b.0) {
        let period_s = last_s.replace(rows[0].0).map_or(1.0, |last_s| (rows[0].0 - last_s).rem_euclid(DAY_S));
        if period_s > LONGEST_PERIOD_S {
            spans.push(Span::Gap { seconds: period_s - 1.0 });
        }
        let seconds = if period_s > LONGEST_PERIOD_S { 1.0 } else { period_s } / rows.len() as f64;
        // With no game running, it writes N/A or 0.
        let span = |fps: Option<f64>| {
            fps.filter(|fps| *fps > 0.0)
                .map_or(Span::Gap { seconds }, |fps| Span::Frames { seconds, count: fps * seconds })
        };
        spans.extend(rows.iter().map(|(_, fps)| span(*fps)));
    }
    let rates: Vec<_> = samples.iter().filter_map(|(_, fps)| fps.filter(|fps| *fps > 0.0)).collect();
    ensure!(!rates.is_empty(), "it has no frame rates: no game was running while it was recorded");
    let mean_fps = rates.iter().sum::<f64>() / rates.len() as f64;
    Ok(Capture { tool: "Afterburner", app: None, rows: rates.len(), is_sampled: true, mean_fps, spans })
}
