//! MangoHud's log, which has a row for each interval, and that may or may not be each frame.

use anyhow::{Context, Result, ensure};

use super::capture::{Capture, Span, check_frame_time};
use crate::sheet::Sheet;

pub(super) fn is_header(names: &[String]) -> bool {
    ["fps", "frametime"].iter().all(|wanted| names.iter().any(|name| name == wanted))
}

pub(super) fn read(sheet: Sheet<'_>) -> Result<Capture> {
    let [fps, frame_time, elapsed] = ["fps", "frametime", "elapsed"].map(|name| sheet.column(&[name]));
    let (Some(fps), Some(frame_time), Some(elapsed)) = (fps, frame_time, elapsed) else {
        anyhow::bail!(
            "it looks like MangoHud's log, but has no `elapsed` column to say when each row was written"
        );
    };
    let (mut spans, mut total_ms, mut last_s) = (Vec::new(), 0.0, None);
    let mut rows = sheet.rows().peekable();
    while let Some(row) = rows.next().transpose()? {
        let figures =
            (row.number(fps, "fps")?, row.number(frame_time, "frametime")?, row.number(elapsed, "elapsed")?);
        let (Some(fps), Some(time), Some(elapsed_ns)) = figures else {
            ensure!(rows.peek().is_none(), "line {} lacks its fps, frametime or elapsed", row.line);
            continue;
        };
        // Older versions write microseconds.
        let ms = if time * fps > 1e5 { time / 1e3 } else { time };
        let (ms, now_s) =
            (check_frame_time(ms).with_context(|| format!("line {}", row.line))?, elapsed_ns / 1e9);
        let seconds = last_s.replace(now_s).map_or(ms / 1e3, |last_s| now_s - last_s);
        ensure!(
            seconds >= 0.0 || rows.peek().is_none(),
            "line {}: `elapsed` goes back, so the rows are out of order",
            row.line
        );
        if ms > 0.0 && seconds >= 0.0 {
            total_ms += ms;
            spans.push(Span::Frames { seconds, count: seconds * 1e3 / ms });
        }
    }
    ensure!(!spans.is_empty(), "it has no frames");
    let rows = spans.len();
    Ok(Capture {
        tool: "MangoHud",
        app: None,
        rows,
        is_sampled: true,
        mean_fps: 1e3 * rows as f64 / total_ms,
        spans,
    })
}
