//! Captures with a row for each frame: those of PresentMon 1 and 2, and of OCAT, FrameView and CapFrameX, which use it.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result, ensure};

use super::capture::{FrameTimes, check_frame_time};
use crate::sheet::Sheet;

/// The names of the column of frame times, in order of preference. PresentMon 2 has used each of them.
const COLUMNS: [&str; 3] = ["msbetweenpresents", "frametime", "msbetweenappstart"];
/// The frame types that may be the game's own. Any other was made or repeated by a driver.
const OWN_FRAMES: [&str; 6] = ["application", "", "na", "n/a", "unspecified", "unknown"];
/// A swap chain that presents this many frames in a row, on average, has the game to itself while it lasts.
const LONG_RUN: usize = 30;
/// A swap chain is compared with at most this many busier ones.
const MAX_COMPARED: usize = 64;

pub(super) fn is_header(names: &[String]) -> bool {
    names.iter().any(|name| COLUMNS.contains(&name.as_str()))
}

fn is_summary(label: &str) -> bool {
    let label = label.trim_end_matches(':');
    ["total", "sum", "average", "avg", "mean", "median", "min", "max"]
        .iter()
        .any(|word| label.eq_ignore_ascii_case(word))
}

#[derive(Debug, Clone, Copy)]
struct Frame {
    /// The number of its swap chain.
    chain: usize,
    ms: f64,
}

#[derive(Debug, Default)]
struct SwapChain {
    app: String,
    /// The time of the driver's frames since the game's last one, which belongs to the game's next.
    generated_ms: f64,
}

pub(super) fn read(sheet: Sheet<'_>) -> Result<FrameTimes> {
    let time =
        COLUMNS.iter().find_map(|name| sheet.column(&[name])).context("it has no column of frame times")?;
    let [app, process, address, frame_type] =
        ["application", "processid", "swapchainaddress", "frametype"].map(|name| sheet.column(&[name]));
    let mut chains = Vec::<SwapChain>::new();
    let mut numbers = HashMap::<[String; 2], usize>::new();
    let mut apps = BTreeMap::<String, Vec<Frame>>::new();
    for row in sheet.rows() {
        let row = row?;
        // Such a row is a comment from a second capture that was joined to the first, or a spreadsheet's summary.
        if row.text(0).starts_with("//") || is_summary(row.text(0)) {
            continue;
        }
        // A tool that was killed leaves half a row, and PresentMon has no figure for a swap chain's first frame.
        let Some(ms) = row.number(time, "the frame time")? else { continue };
        let ms = check_frame_time(ms).with_context(|| format!("line {}", row.line))?;
        let cell = |column: Option<usize>| column.map_or("", |column| row.text(column));
        let key = [cell(process), cell(address)].map(String::from);
        let is_identified = key.iter().any(|part| !part.is_empty());
        // A row that lacks only part of its swap chain's name is taken to go on from the row before.
        let lacks_a_part = [process, address].into_iter().flatten().any(|column| row.text(column).is_empty());
        let previous = apps.get(cell(app)).and_then(|frames| frames.last()).filter(|_| lacks_a_part);
        let number =
            previous.map_or_else(|| *numbers.entry(key).or_insert(chains.len()), |frame| frame.chain);
        if number == chains.len() {
            chains.push(SwapChain::default());
        }
        let chain = &mut chains[number];
        if !cell(app).is_empty() || !is_identified {
            cell(app).clone_into(&mut chain.app);
        }
        ensure!(
            !chain.app.is_empty() || apps.is_empty() || apps.contains_key(""),
            "line {} names no application: if it is a sum or an average, delete it",
            row.line
        );
        if OWN_FRAMES.iter().any(|own| cell(frame_type).eq_ignore_ascii_case(own)) {
            let ms = ms + std::mem::take(&mut chain.generated_ms);
            apps.entry(chain.app.clone()).or_default().push(Frame { chain: number, ms });
        } else {
            chain.generated_ms += ms;
        }
    }
    Ok(apps.into_iter().map(|(app, frames)| (app, game_frames(&frames))).collect())
}

/// The frames of the busiest swap chain, and of those that took its place for a while, as when a window is resized.
/// Swap chains that ran beside it, such as an overlay's, are left out.
fn game_frames(frames: &[Frame]) -> Vec<Option<f64>> {
    #[derive(Default)]
    struct Tally {
        frames: usize,
        runs: usize,
    }
    let mut tallies = BTreeMap::<usize, Tally>::new();
    for run in frames.chunk_by(|a, b| a.chain == b.chain) {
        let tally = tallies.entry(run[0].chain).or_default();
        tally.frames += run.len();
        tally.runs += 1;
    }
    let mut by_size: Vec<_> = tallies.into_iter().collect();
    by_size.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.frames));
    let mut kept = HashSet::new();
    let mut spans = Vec::new();
    let mut rows = HashMap::new();
    for (row, frame) in frames.iter().enumerate() {
        let (_, last) = rows.entry(frame.chain).or_insert((row, row));
        *last = row;
    }
    for (chain, tally) in by_size {
        let (first, last) = rows[&chain];
        // A swap chain that takes over from another may share a few rows with it.
        let overlaps = |&(from, to): &(usize, usize)| first < to && last > from;
        if tally.frames >= LONG_RUN * tally.runs || !spans.iter().take(MAX_COMPARED).any(overlaps) {
            kept.insert(chain);
            spans.push((first, last));
        }
    }
    frames.iter().filter(|frame| kept.contains(&frame.chain)).map(|frame| Some(frame.ms)).collect()
}
