//! MangoHud's log, which has a row for each logging interval. An interval may be one frame, or many.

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
    let mut spans = Vec::new();
    let mut total_ms = 0.0;
    let mut last_s = None;
    let mut rows = sheet.rows().peekable();
    let mut is_in_microseconds = false;
    while let Some(row) = rows.next().transpose()? {
        let fps = row.number(fps, "fps")?;
        let time = row.number(frame_time, "frametime")?;
        // Older versions write microseconds.
        is_in_microseconds = fps.zip(time).map_or(is_in_microseconds, |(fps, time)| time * fps > 1e5);
        let ms = time.map(|time| if is_in_microseconds { time / 1e3 } else { time });
        let now_s = row.number(elapsed, "elapsed")?.map(|nanoseconds| nanoseconds / 1e9);
        // A row with no time of its own is left out, and the next one stands for its stretch too.
        let (Some(ms), Some(now_s)) = (ms.or(fps.filter(|fps| *fps > 0.0).map(|fps| 1e3 / fps)), now_s)
        else {
            continue;
        };
        let ms = check_frame_time(ms).with_context(|| format!("line {}", row.line))?;
        let seconds = last_s.replace(now_s).map_or(ms / 1e3, |last_s| now_s - last_s);
        ensure!(
            seconds >= 0.0 || rows.peek().is_none(),
            "line {}: `elapsed` goes back, so the rows are out of order",
            row.line
        );
        if ms > 0.0 && seconds >= 0.0 {
            total_ms += ms;
            spans.push(Span::Sample { seconds, frame_s: ms / 1e3 });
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
