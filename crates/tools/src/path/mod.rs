//! `fogline path`: cheapest paths, rays and random points on a level, with no platform.

mod rules;
pub mod scenario;
mod svg;

use std::{
    io::{self, BufWriter, IsTerminal, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use fogline_crowd::questions::Solver;
use fogline_protocol::paths::{PathAnswer, PathQuestion};
use fogline_sdk::{BakeSettings, PathOptions, Vec3};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use scenario::Problem;

use crate::files::{Outputs, read_navmesh_with};

/// A run that is over sooner than this shows no progress bar.
const BAR_AFTER: Duration = Duration::from_millis(300);

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("job").args(["scen", "from", "svg"]).required(true).multiple(true))]
#[command(group = clap::ArgGroup::new("goal").args(["to", "random"]))]
pub struct Settings {
    /// An OBJ file, or a Moving AI grid map
    level: PathBuf,
    /// The problems: a Moving AI scenario, or the `pf` lines of a Recast test case
    #[arg(long, env = "FOGLINE_SCEN", value_name = "FILE", conflicts_with = "from")]
    scen: Option<PathBuf>,
    /// The start of a single problem
    #[arg(long, env = "FOGLINE_FROM", value_name = "X,Y,Z", value_parser = point, requires = "goal", allow_hyphen_values = true)]
    from: Option<Vec3>,
    /// Its goal
    #[arg(long, env = "FOGLINE_TO", value_name = "X,Y,Z", value_parser = point, requires = "from", allow_hyphen_values = true)]
    to: Option<Vec3>,
    /// Walk straight towards each goal, and say how far that gets
    #[arg(long, env = "FOGLINE_RAY", conflicts_with = "random")]
    ray: bool,
    /// Give this many random points that can be reached from --from, up to 1,000,000
    #[arg(long, env = "FOGLINE_RANDOM", value_name = "N", requires = "from", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    random: Option<u32>,
    /// How far from --from the random points may be
    #[arg(
        long,
        env = "FOGLINE_WITHIN",
        default_value = "1000000",
        value_name = "M",
        allow_negative_numbers = true
    )]
    within: f32,
    /// The same seed gives the same random points
    #[arg(long, env = "FOGLINE_SEED", default_value = "1", value_name = "N")]
    seed: u64,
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
    #[command(flatten, next_help_heading = "Areas, costs and links")]
    rules: rules::Rules,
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

fn print(
    out: &mut impl Write,
    number: usize,
    question: PathQuestion,
    answer: &PathAnswer,
    is_json: bool,
) -> io::Result<()> {
    match answer {
        _ if is_json => writeln!(out, "{}", serde_json::to_string(answer)?),
        PathAnswer::Failed { error } => writeln!(out, "{number:>5}  {error}"),
        PathAnswer::Found { points, cost, links, partial, .. } => {
            let points: Vec<_> = points.iter().copied().map(Vec3::from).collect();
            let [x, y, z] = points.last().copied().unwrap_or_default().into();
            let metres = length(&points);
            match question {
                PathQuestion::RandomPoint { .. } => writeln!(out, "{number:>5}  {x:.2},{y:.2},{z:.2}"),
                PathQuestion::Ray { .. } => {
                    let outcome = if *partial { "stopped" } else { "clear, and ends" };
                    writeln!(out, "{number:>5}  {metres:>9.2} m  {outcome} at {x:.2},{y:.2},{z:.2}")
                }
                PathQuestion::Path { .. } => {
                    let cost = cost.map(|cost| format!("  cost {cost:.2}")).unwrap_or_default();
                    let links: String = links.iter().map(|taken| format!("  link {}", taken.link)).collect();
                    let partial = if *partial { "  partial" } else { "" };
                    writeln!(
                        out,
                        "{number:>5}  {metres:>9.2} m  {} points{cost}{links}{partial}",
                        points.len()
                    )
                }
            }
        }
    }
}

fn read_questions(settings: &Settings) -> Result<Vec<PathQuestion>> {
    if let Some((from, count)) = settings.from.zip(settings.random) {
        let seeds = (0..count).map(|index| settings.seed.wrapping_add(index.into()));
        return Ok(seeds
            .map(|seed| PathQuestion::RandomPoint { from: from.into(), within_m: settings.within, seed })
            .collect());
    }
    let single = settings.from.zip(settings.to).map(|(from, to)| Problem { from, to, optimum: None });
    let problems = settings.scen.as_deref().map_or(Ok(Vec::from_iter(single)), scenario::read)?;
    let question = |problem: Problem| {
        let [from, to] = [problem.from, problem.to].map(Into::into);
        if settings.ray { PathQuestion::Ray { from, to } } else { PathQuestion::Path { from, to } }
    };
    Ok(problems.into_iter().map(question).collect())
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
    let questions = read_questions(settings)?;
    let rules = settings.rules.read_rules()?;
    let mesh = read_navmesh_with(&settings.level, &bake, &settings.rules.read_areas()?)?;
    let solver = Solver::new(&mesh, options, &rules)?;
    let inputs = settings.scen.iter().chain([&settings.level]).chain(settings.rules.files());
    let drawing = Outputs::protecting(inputs).create(&settings.svg)?;

    let bar = ProgressBar::hidden()
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} paths, {eta} left")?);
    bar.set_length(questions.len() as u64);
    let began = Instant::now();
    let mut out = Some(BufWriter::new(io::stdout()));
    let mut solved = Vec::new();
    let shares_screen = io::stdout().is_terminal();
    for (question, number) in questions.into_iter().zip(1..) {
        let answer = PathAnswer::from(solver.answer(question));
        if let Some(open) = &mut out {
            let mut print = || {
                print(open, number, question, &answer, settings.json)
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
            solved.push((question, answer));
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
