//! A frame-time capture, whichever tool made it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::{afterburner, mangohud, presentmon};
use crate::sheet::Sheet;

/// A stretch of a capture.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Span {
    /// One frame, or as many as a tool that only samples the frame rate implies.
    Frames { seconds: f64, count: f64 },
    /// A stretch in which only one frame's time is known. These are averaged by frame time, as MangoHud does.
    Sample { seconds: f64, frame_s: f64 },
    /// The game was not running, or not being recorded.
    Gap { seconds: f64 },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Capture {
    pub(super) tool: &'static str,
    pub(super) app: Option<String>,
    /// The rows that were counted. They are samples, and not frames, if `is_sampled`.
    pub(super) rows: usize,
    pub(super) is_sampled: bool,
    pub(super) mean_fps: f64,
    pub(super) spans: Vec<Span>,
}

/// Each application's frame times, in milliseconds. A gap between two runs is `None`.
pub(super) type FrameTimes = BTreeMap<String, Vec<Option<f64>>>;

pub(super) fn check_frame_time(ms: f64) -> Result<f64> {
    ensure!((0.0..=3.6e6).contains(&ms), "a frame time of {ms:?} ms is impossible");
    Ok(ms)
}

/// Makes a capture of one application's frames. `wanted` names it, in any case and with or without its `.exe`.
pub(super) fn choose(tool: &'static str, mut apps: FrameTimes, wanted: Option<&str>) -> Result<Capture> {
    let list = |apps: &FrameTimes| -> String {
        let lines = apps
            .iter()
            .take(50)
            .map(|(app, times)| format!("\n  {} ({} frames)", fogline_protocol::one_line(app), times.len()));
        lines.collect()
    };
    let bare = |name: &str| name.to_lowercase().trim_end_matches(".exe").to_owned();
    let name = match wanted {
        _ if apps.is_empty() => bail!("it has no frames"),
        // A capture that names no application has only the one.
        Some(_) if apps.len() == 1 && apps.contains_key("") => Some(""),
        Some(wanted) if apps.contains_key(wanted) => Some(wanted),
        Some(wanted) => apps.keys().find(|app| bare(app) == bare(wanted)).map(String::as_str),
        None if apps.len() > 1 => {
            bail!("it has {} applications: choose one with --app{}", apps.len(), list(&apps))
        }
        None => apps.keys().next().map(String::as_str),
    };
    let name = name
        .with_context(|| {
            format!("it has no application {:?}, only:{}", wanted.unwrap_or_default(), list(&apps))
        })?
        .to_owned();
    let times = apps.remove(&name).unwrap_or_default();
    let rows = times.iter().flatten().count();
    let total_ms = times.iter().flatten().sum::<f64>();
    ensure!(total_ms > 0.0, "it has no frames that took any time");
    let spans = times
        .into_iter()
        .map(|ms| ms.map_or(Span::Gap { seconds: 0.0 }, |ms| Span::Frames { seconds: ms / 1e3, count: 1.0 }));
    let app = Some(name).filter(|name| !name.is_empty());
    Ok(Capture {
        tool,
        app,
        rows,
        is_sampled: false,
        mean_fps: 1e3 * rows as f64 / total_ms,
        spans: spans.collect(),
    })
}

fn capframex_json(text: &str) -> Result<FrameTimes> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Session {
        #[serde(default)]
        info: Info,
        runs: Vec<Run>,
    }
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Info {
        process_name: Option<String>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Run {
        capture_data: Data,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Data {
        ms_between_presents: Vec<f64>,
    }
    let Session { info, runs } =
        serde_json::from_str(text).context("it is JSON, but not as CapFrameX writes it")?;
    let times = runs
        .into_iter()
        .flat_map(|run| run.capture_data.ms_between_presents.into_iter().map(Some).chain([None]));
    let times = times.map(|ms| ms.map(check_frame_time).transpose()).collect::<Result<_>>()?;
    Ok([(info.process_name.unwrap_or_default(), times)].into())
}

pub(super) fn parse(text: &str, app: Option<&str>) -> Result<Capture> {
    ensure!(!text.starts_with("PK\x03\x04"), "it is a workbook or an archive: save it as CSV");
    if text.trim_start().starts_with('{') {
        return choose("CapFrameX", capframex_json(text)?, app);
    }
    let is_header = |names: &[String]| {
        mangohud::is_header(names) || presentmon::is_header(names) || afterburner::is_header(names)
    };
    let sheet = Sheet::open(text, is_header).context(
        "no row names a column of frame times: `MsBetweenPresents` or `FrameTime` (PresentMon, OCAT, FrameView, CapFrameX), \
         `frametime` and `elapsed` (MangoHud), or `Framerate` (Afterburner)",
    )?;
    if afterburner::is_header(&sheet.names) {
        afterburner::read(sheet)
    } else if mangohud::is_header(&sheet.names) {
        mangohud::read(sheet)
    } else {
        choose("PresentMon", presentmon::read(sheet)?, app)
    }
}
