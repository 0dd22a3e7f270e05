//! A game's player counts, as SteamDB exports them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use fogline_tools::sheet::Sheet;

pub(super) const STEP_S: usize = 600;
const DAY_S: usize = 86_400;

/// The seconds since midnight, from text that ends in `HH:MM` or `HH:MM:SS`.
fn time_of_day(cell: &str) -> Option<usize> {
    let mut parts =
        cell.rsplit([' ', 'T']).next()?.split(':').map(|part| part.parse::<u8>().ok().map(usize::from));
    Some(parts.next()?? * 3_600 + parts.next()?? * 60).filter(|seconds| *seconds < DAY_S)
}

pub(super) fn read(path: &Path) -> Result<Vec<f32>> {
    parse(&fogline_tools::files::read_text(path)?)
}

/// The players in the longest run of rows that are ten minutes apart.
pub fn parse(text: &str) -> Result<Vec<f32>> {
    let sheet = Sheet::open(text, |names| names.iter().any(|name| name == "players"))
        .context("it has no column called players")?;
    let columns = sheet.column(&["time", "datetime"]).zip(sheet.column(&["players"]));
    let (time, players) = columns.context("it has no column called time or datetime")?;
    let mut rows = Vec::new();
    for row in sheet.rows() {
        let row = row?;
        let at =
            time_of_day(row.text(time)).with_context(|| format!("line {} has no time of day", row.line))?;
        let count = row.text(players).parse::<u32>().ok();
        rows.push((
            at,
            count.with_context(|| format!("line {} has no count of players, in plain digits", row.line))?
                as f32,
        ));
    }
    let run =
        rows.chunk_by(|a, b| (a.0 + STEP_S) % DAY_S == b.0).max_by_key(|run| run.len()).unwrap_or_default();
    ensure!(run.len() > 1 && run[0].1 > 0.0, "it has no rows of players that are ten minutes apart");
    Ok(run.iter().map(|(_, players)| *players).collect())
}
