//! A row for each frame: PresentMon 1 and 2, and OCAT, FrameView and CapFrameX, which build on it.

use anyhow::{Context, Result, ensure};

use super::capture::{FrameTimes, check_frame_time};
use crate::sheet::Sheet;

/// Version 2 has had each of these.
const COLUMNS: [&str; 3] = ["msbetweenpresents", "frametime", "msbetweenappstart"];

pub(super) fn is_header(names: &[String]) -> bool {
    names.iter().any(|name| COLUMNS.contains(&name.as_str()))
}

fn is_summary(label: &str) -> bool {
    let label = label.trim_end_matches(':');
    ["total", "sum", "average", "avg", "mean", "median", "min", "max"]
        .iter()
        .any(|word| label.eq_ignore_ascii_case(word))
}

pub(super) fn read(sheet: Sheet<'_>) -> Result<FrameTimes> {
    let column =
        COLUMNS.iter().find_map(|name| sheet.column(&[name])).context("it has no column of frame times")?;
    let (app, mut apps, mut rows) =
        (sheet.column(&["application"]), FrameTimes::new(), sheet.rows().peekable());
    while let Some(row) = rows.next().transpose()? {
        // The notes of a second capture, joined to the first, or a spreadsheet's sums.
        if row.text(0).starts_with("//") || is_summary(row.text(0)) {
            continue;
        }
        // A tool that was killed leaves half a row, and PresentMon has no figure for a swap chain's first frame.
        ensure!(!row.text(column).is_empty() || rows.peek().is_none(), "line {} has no frame time", row.line);
        let Some(ms) = row.number(column, "the frame time")? else { continue };
        let (ms, app) = (
            check_frame_time(ms).with_context(|| format!("line {}", row.line))?,
            app.map_or("", |app| row.text(app)),
        );
        ensure!(
            !app.is_empty() || apps.is_empty() || apps.contains_key(""),
            "line {} names no application: if it is a sum or an average, delete it",
            row.line
        );
        match apps.get_mut(app) {
            Some(times) => times.push(Some(ms)),
            None => _ = apps.insert(app.into(), vec![Some(ms)]),
        }
    }
    Ok(apps)
}
