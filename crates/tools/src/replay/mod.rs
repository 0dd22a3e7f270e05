//! `fogline replay`: when a game would have asked for help, going by a capture of its frame times.

mod afterburner;
mod capture;
mod mangohud;
mod presentmon;
mod svg;

use std::{collections::VecDeque, io::Write, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use capture::{Capture, Span};
use fogline_policy::{FpsGoal, FrameSample, Frames, SUSPENDED, WINDOW};
use serde::Serialize;
use serde_json::json;

use crate::files::{Outputs, read_text};

#[derive(Debug, clap::Args)]
pub struct Settings {
    /// A capture from PresentMon, OCAT, FrameView, CapFrameX, MangoHud or Afterburner
    file: PathBuf,
    /// Which application, where the capture has several
    #[arg(long, env = "FOGLINE_APP", value_name = "NAME")]
    app: Option<String>,
    /// Help is asked for when the mean of 3 s is under this [default: 54, as for a game that aims for 60]
    #[arg(long, env = "FOGLINE_MIN_FPS", value_name = "N", value_parser = crate::positive)]
    min_fps: Option<f32>,
    /// Print one line of JSON
    #[arg(long, env = "FOGLINE_JSON")]
    json: bool,
    /// Plot the frame rate and the requests
    #[arg(long, env = "FOGLINE_SVG", value_name = "FILE")]
    svg: Option<PathBuf>,
}

/// A request for help, and the slow stretch that it began. Times are from the capture's first frame.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
struct Request {
    at_s: f64,
    until_s: f64,
    lowest_fps: f32,
}

/// What the SDK would have seen at the end of a span: its own frame rate, and the 3 s mean if there was one.
#[derive(Debug, Clone, Copy)]
struct Moment {
    at_s: f64,
    fps: Option<f32>,
    mean_fps: Option<f32>,
}

/// The sampled frame times of the last 3 s, each with when it ended, and their sum.
#[derive(Debug, Default)]
struct SampleWindow {
    samples: VecDeque<(f64, f64)>,
    total_s: f64,
}

impl SampleWindow {
    /// Adds a sample, and returns the frame rate that the window's mean frame time implies.
    fn push(&mut self, at_s: f64, frame_s: f64) -> f32 {
        while let Some((_, old_s)) =
            self.samples.pop_front_if(|(then_s, _)| *then_s <= at_s - WINDOW.as_secs_f64())
        {
            self.total_s -= old_s;
        }
        self.samples.push_back((at_s, frame_s));
        self.total_s += frame_s;
        (self.samples.len() as f64 / self.total_s) as f32
    }
}

/// Runs the capture through the SDK's own window.
fn replay(capture: &Capture, fps_goal: FpsGoal) -> (Vec<Moment>, Vec<Request>) {
    let mut frames = Frames::default();
    let mut at_s = 0.0;
    let mut moments = Vec::new();
    let mut requests = Vec::<Request>::new();
    let mut was_slow = false;
    let mut samples = SampleWindow::default();
    for span in &capture.spans {
        let mut push = |seconds: f64, count: f64| {
            let elapsed = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
            frames.push_many(FrameSample { elapsed, ..FrameSample::default() }, count as f32);
            frames.settled_fps()
        };
        let (seconds, fps, mean_fps) = match *span {
            Span::Frames { seconds, count } => (seconds, count / seconds, push(seconds, count)),
            Span::Sample { seconds, frame_s } => {
                let mean_fps = samples.push(at_s + seconds, frame_s);
                (seconds, frame_s.recip(), push(seconds, seconds / frame_s).and(Some(mean_fps)))
            }
            Span::Gap { seconds } => {
                frames.forget();
                (seconds, f64::NAN, None)
            }
        };
        let fps = Some(fps as f32).filter(|fps| fps.is_finite());
        at_s += seconds;
        let slow_fps = mean_fps.filter(|fps| fps_goal.is_missed(*fps));
        match (slow_fps, requests.last_mut()) {
            // A mean that dips again within its own window belongs to the same request.
            (Some(fps), Some(last)) if was_slow || at_s < last.until_s + 3.0 => {
                last.until_s = at_s;
                last.lowest_fps = last.lowest_fps.min(fps);
            }
            (Some(lowest_fps), _) => requests.push(Request { at_s, until_s: at_s, lowest_fps }),
            (None, _) => {}
        }
        was_slow = slow_fps.is_some();
        moments.push(Moment { at_s, fps, mean_fps });
    }
    (moments, requests)
}

fn describe(
    out: &mut impl Write,
    capture: &Capture,
    fps_goal: FpsGoal,
    moments: &[Moment],
    requests: &[Request],
) -> std::io::Result<()> {
    let name = capture.app.as_deref().unwrap_or(capture.tool);
    let seconds = moments.last().map_or(0.0, |last| last.at_s);
    let rows = if capture.is_sampled { "samples" } else { "frames" };
    let mean = capture.mean_fps;
    let min = fps_goal.min_fps;
    writeln!(
        out,
        "{}: {} {rows} in {seconds:.1} s, at a mean of {mean:.1} FPS",
        fogline_protocol::one_line(name),
        capture.rows
    )?;
    for (span, moment) in capture.spans.iter().zip(moments) {
        if let Span::Frames { seconds, .. } | Span::Sample { seconds, .. } = *span
            && seconds > SUSPENDED.as_secs_f64()
        {
            writeln!(
                out,
                "A frame of {seconds:.1} s, at {:.1} s, is taken for a pause and asks for nothing",
                moment.at_s - seconds
            )?;
        }
    }
    match moments.iter().filter_map(|moment| moment.mean_fps).reduce(f32::min) {
        None => writeln!(out, "No request for help: it takes 3 s on end to judge a game"),
        Some(lowest) if requests.is_empty() => writeln!(
            out,
            "No request for help: the lowest 3 s mean is {lowest:.1} FPS, which is not under {min}"
        ),
        Some(_) => {
            for Request { at_s, until_s, lowest_fps } in requests {
                writeln!(
                    out,
                    "{at_s:>8.1} s  asks for help: under {min} FPS until {until_s:.1} s, and down to {lowest_fps:.1}"
                )?;
            }
            Ok(())
        }
    }
}

/// Does all that the command does with a capture's text, and discards the output.
pub fn dry_run(text: &str) -> Result<()> {
    let capture = capture::parse(text, None)?;
    let fps_goal = FpsGoal::new(60.0, None);
    let out = &mut std::io::sink();
    let (moments, requests) = replay(&capture, fps_goal);
    svg::draw(out, &capture, fps_goal.min_fps, &moments, &requests)?;
    Ok(describe(out, &capture, fps_goal, &moments, &requests)?)
}

pub fn run(settings: &Settings) -> Result<()> {
    let capture = read_text(&settings.file).and_then(|text| capture::parse(&text, settings.app.as_deref()));
    let capture = capture.with_context(|| format!("cannot replay {}", settings.file.display()))?;
    let fps_goal = FpsGoal::new(60.0, settings.min_fps);
    let (moments, requests) = replay(&capture, fps_goal);
    if let Some(mut file) = Outputs::protecting([&settings.file]).create(&settings.svg)? {
        svg::draw(&mut file, &capture, fps_goal.min_fps, &moments, &requests)
            .context("cannot write the plot")?;
    }
    let out = &mut std::io::stdout().lock();
    if settings.json {
        let figures = json!({
            "app": capture.app, "frames": capture.rows, "sampled": capture.is_sampled, "mean_fps": capture.mean_fps,
            "seconds": moments.last().map(|last| last.at_s), "min_fps": fps_goal.min_fps, "requests": requests,
        });
        Ok(writeln!(out, "{figures}")?)
    } else {
        Ok(describe(out, &capture, fps_goal, &moments, &requests)?)
    }
}
