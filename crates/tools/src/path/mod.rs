//! `fogline path`: shortest paths on a level, with no platform.

pub mod scenario;
mod svg;

use std::{
    io::{self, BufWriter, IsTerminal, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use fogline_sdk::{BakeSettings, NoPath, PathOptions, Vec3};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use scenario::Problem;
use serde::Serialize;

use crate::files::{Outputs, read_navmesh};

/// A run that is over sooner than this shows no progress bar.
const BAR_AFTER: Duration = Duration::from_millis(300);

type Answer = Result<Vec<Vec3>, NoPath>;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("job").args(["scen", "from", "svg"]).required(true).multiple(true))]
pub struct Settings {
    /// An OBJ file, or a Moving AI grid map
    level: PathBuf,
    /// The problems: a Moving AI scenario, or the `pf` lines of a Recast test case
    #[arg(long, env = "FOGLINE_SCEN", value_name = "FILE", conflicts_with = "from")]
    scen: Option<PathBuf>,
    /// The start of a single problem
    #[arg(long, env = "FOGLINE_FROM", value_name = "X,Y,Z", value_parser = point, requires = "to", allow_hyphen_values = true)]
    from: Option<Vec3>,
    /// Its goal
    #[arg(long, env = "FOGLINE_TO", value_name = "X,Y,Z", value_parser = point, requires = "from", allow_hyphen_values = true)]
    to: Option<Vec3>,
    /// How far paths keep from walls and drops
    #[arg(
        long,
        env = "FOGLINE_RADIUS",
        default_value = "0",
        value_name = "M",
        allow_negative_numbers = true
    )]
    radius: f32,
    /// How far an end may be from walkable ground [default: 2, but 0 on a grid map]
    #[arg(long, env = "FOGLINE_SNAP", value_name = "M", allow_negative_numbers = true)]
    snap: Option<f32>,
    /// Print a line of JSON for each problem, with its points
    #[arg(long, env = "FOGLINE_JSON")]
    json: bool,
    /// Draw the level and the paths, from above
    #[arg(long, env = "FOGLINE_SVG", value_name = "FILE")]
    svg: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Baking an OBJ file")]
    bake: Bake,
}

#[derive(Debug, clap::Args)]
struct Bake {
    /// The precision of the mesh [default: 0.125, or more for a level over 128 m square]
    #[arg(long, env = "FOGLINE_CELL_SIZE", value_name = "M")]
    cell_size: Option<f32>,
    /// The clear height that an agent needs
    #[arg(long, env = "FOGLINE_HEADROOM", default_value_t = BakeSettings::default().headroom, value_name = "M")]
    headroom: f32,
    /// The highest step that it takes, up to 45% of the headroom
    #[arg(long, env = "FOGLINE_STEP_HEIGHT", default_value_t = BakeSettings::default().step_height, value_name = "M")]
    step_height: f32,
    /// The steepest slope that it climbs
    #[arg(long, env = "FOGLINE_MAX_SLOPE", default_value_t = BakeSettings::default().max_slope_degrees, value_name = "DEGREES")]
    max_slope: f32,
}

fn point(text: &str) -> Result<Vec3, &'static str> {
    let numbers: Option<Vec<f32>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    let point = numbers.and_then(|numbers| <[f32; 3]>::try_from(numbers).ok());
    point.map(Vec3::from).ok_or("give three numbers, as in 1.5,0,2.5")
}

pub fn length(points: &[Vec3]) -> f32 {
    points.windows(2).map(|leg| leg[0].distance(leg[1])).sum()
}

fn print(out: &mut impl Write, number: usize, answer: &Answer, is_json: bool) -> io::Result<()> {
    #[derive(Serialize)]
    #[serde(rename_all = "lowercase")]
    enum Line {
        Points(Vec<[f32; 3]>),
        Error(String),
    }
    let line = match answer {
        Ok(points) if is_json => Line::Points(points.iter().map(Vec3::to_array).collect()),
        Err(error) if is_json => Line::Error(error.to_string()),
        Ok(points) => {
            return writeln!(out, "{number:>5}  {:>9.2} m  {} points", length(points), points.len());
        }
        Err(error) => return writeln!(out, "{number:>5}  {error}"),
    };
    writeln!(out, "{}", serde_json::to_string(&line)?)
}

pub fn run(settings: &Settings) -> Result<()> {
    let Bake { cell_size, headroom, step_height, max_slope } = settings.bake;
    let bake = BakeSettings::default()
        .cell_size(cell_size)
        .headroom(headroom)
        .step_height(step_height)
        .max_slope_degrees(max_slope);
    let options = PathOptions::default().radius(settings.radius).snap(settings.snap);
    bake.check()?;
    options.check()?;
    let single = settings.from.zip(settings.to).map(|(from, to)| Problem { from, to, optimum: None });
    let problems = settings.scen.as_deref().map_or(Ok(Vec::from_iter(single)), scenario::read)?;
    let mesh = read_navmesh(&settings.level, &bake)?;
    let drawing = Outputs::protecting(settings.scen.iter().chain([&settings.level])).create(&settings.svg)?;

    let bar = ProgressBar::hidden()
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} paths, {eta} left")?);
    bar.set_length(problems.len() as u64);
    let began = Instant::now();
    let mut out = Some(BufWriter::new(io::stdout()));
    let mut solved = Vec::new();
    let shares_screen = io::stdout().is_terminal();
    for (problem, number) in problems.into_iter().zip(1..) {
        let answer = mesh.path(problem.from, problem.to, options);
        if let Some(open) = &mut out {
            let mut print = || {
                print(open, number, &answer, settings.json)
                    .and_then(|()| if shares_screen { open.flush() } else { Ok(()) })
            };
            match if shares_screen { bar.suspend(print) } else { print() } {
                // The drawing is still wanted after stdout has closed.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe && drawing.is_some() => out = None,
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                printed => printed.context("cannot write the paths")?,
            }
        }
        if drawing.is_some() {
            solved.push((problem, answer));
        }
        if bar.is_hidden() && began.elapsed() > BAR_AFTER {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.inc(1);
    }
    bar.finish_and_clear();
    if let Some(mut file) = drawing {
        svg::draw(&mut file, &mesh, settings.radius, &solved).context("cannot write the drawing")?;
    }
    match out.map_or(Ok(()), |mut out| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        flushed => flushed.context("cannot write the paths"),
    }
}
