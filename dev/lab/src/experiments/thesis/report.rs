//! The report of the thesis's experiments: one HTML page, which needs no other file.

use std::fmt::{self, Write};

use fogline_sample::game::Second;
use fogline_tools::plot::{self, Line};

use super::{ALONE, Outcome};

const HEAD: &str = r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Fogline beside Hull's thesis</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: white; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100%; margin: 1rem 0 }
th, td { border-bottom: 1px solid #ddd; padding: .3rem .6rem; text-align: left; vertical-align: top }
.figures :is(th, td):not(:first-child) { text-align: right; font-variant-numeric: tabular-nums }
</style>
<h1>Fogline beside Hull's thesis</h1>
<p>These are the eight experiments of Hull, <i>A Cloud-Based Architecture for Distributed Processing in Networked Games</i>
(Ulster University, 2017). The thesis had another engine, other machines and no cap on its frame rate, so compare the shapes more than the heights.
The game here is capped at 60 FPS.</p>
"#;

/// A table column's heading, the name of its figure, what that figure is divided by, and its number of decimals.
type Column = (&'static str, &'static str, f64, usize);

const HELPED: &[Column] = &[
    ("FPS", "fps", 1.0, 1),
    ("Longest freeze, ms", "longest_freeze_ms", 1.0, 0),
    ("Frames with help, %", "offloaded_share_of_frames", 0.01, 0),
    ("CPU seconds", "cpu_s", 1.0, 2),
    ("Received, kB", "bytes_received", 1e3, 0),
    ("Sent, kB", "bytes_sent", 1e3, 0),
];
const SHED: &[Column] = &[
    ("FPS after", "fps_after", 1.0, 1),
    ("Under 30 FPS, s", "under_30_s", 1.0, 0),
    ("Back at 58 FPS in, s", "recovered_in_s", 1.0, 1),
    ("Objects kept", "kept", 1.0, 0),
    ("CPU seconds", "cpu_s", 1.0, 2),
];

fn summary(outcome: &Outcome<'_>) -> String {
    let most = |figure: &str| outcome.range(figure)[1];
    match outcome.alone_fps() {
        Some(alone) => format!(
            "From {:.1} to {:.1} FPS on the seven links, and {alone:.1} with no help. The longest freeze was {:.0} ms.",
            outcome.range("fps")[0],
            most("fps"),
            most("longest_freeze_ms")
        ),
        None => format!(
            "Below 30 FPS for {:.0} s, and then {:.1} FPS with {:.0} objects.",
            most("under_30_s"),
            most("fps_after"),
            most("kept")
        ),
    }
}

fn section(out: &mut String, outcome: &Outcome<'_>) -> fmt::Result {
    let Outcome { experiment, cpu_share, runs } = outcome;
    writeln!(out, r#"<h2 id="e{0}">{0}. {1}</h2>"#, experiment.number, experiment.title)?;
    writeln!(
        out,
        "<p>The game has {:.1}% of a core. The thesis: {}</p>",
        cpu_share * 100.0,
        experiment.finding
    )?;
    let lines = |value: fn(&Second) -> f64| -> Vec<_> {
        let line = |run: &super::Run| Line {
            name: run.name,
            values: run.seconds.iter().map(value).collect(),
            is_control: run.name == ALONE,
        };
        runs.iter().map(line).collect()
    };
    let band = experiment.fps.map(|range| ("The thesis, on a clean link", range));
    plot::draw(out, "FPS", &lines(|second| second.fps.into()), band)?;
    if experiment.mode.is_none() {
        plot::draw(out, "Objects", &lines(|second| second.objects as f64), None)?;
    }
    let columns = if experiment.mode.is_some() { HELPED } else { SHED };
    write!(out, r#"<table class="figures"><tr><th>Run"#)?;
    columns.iter().try_for_each(|(heading, ..)| write!(out, "<th>{heading}"))?;
    for run in runs {
        write!(out, "\n<tr><td>{}", run.name)?;
        for (_, figure, unit, decimals) in columns {
            let value = run.figures[figure].as_f64().map(|value| format!("{:.decimals$}", value / unit));
            write!(out, "<td>{}", value.as_deref().unwrap_or("never"))?;
        }
    }
    writeln!(out, "</table>")
}

pub(super) fn page(outcomes: &[Outcome<'_>], objects: usize) -> Result<String, fmt::Error> {
    let mut out = String::from(HEAD);
    writeln!(
        out,
        "<p>In experiments 1 to 5 a scene fills to {objects} objects, where the thesis stopped at 500. It fills in the first half of a run, and \
         is pinned to a worker once it is half full. The link is real QUIC; a delay is a round trip, and a loss is each way. FPS is the mean \
         of the last third. CPU seconds and bytes are the game's, over the whole run, and stand in for its energy. Bytes leave out QUIC's headers.</p>"
    )?;
    writeln!(out, "<table><tr><th>Experiment<th>The thesis<th>Fogline")?;
    for outcome @ Outcome { experiment, .. } in outcomes {
        let link = format!(r##"<a href="#e{0}">{0}. {1}</a>"##, experiment.number, experiment.title);
        writeln!(out, "<tr><td>{link}<td>{}<td>{}", experiment.finding, summary(outcome))?;
    }
    writeln!(out, "</table>")?;
    outcomes.iter().try_for_each(|outcome| section(&mut out, outcome))?;
    Ok(out)
}
