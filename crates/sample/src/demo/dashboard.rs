//! The demo in a terminal: an FPS chart, the placement, the objects and a log of what has happened.

use std::{
    sync::mpsc::{Receiver, TryRecvError},
    time::Duration,
};

use anyhow::Result;
use fogline_platform::CancellationToken;
use ratatui::{
    DefaultTerminal, Frame,
    crossterm::event::{self, Event, KeyCode, KeyModifiers},
    layout::{Constraint, Layout, Rect},
    style::{Color, Stylize},
    symbols::Marker,
    text::Line,
    widgets::{
        Axis, Block, Chart, Dataset, GraphType, Paragraph,
        canvas::{Canvas, Circle, Points},
    },
};

use super::{Update, View, view::THE_GAME};
use crate::game::Second;

const LOCAL: Color = Color::Yellow;
const REMOTE: Color = Color::Cyan;
const STORY_LINES: u16 = 7;

#[derive(Debug, Default)]
struct Dashboard {
    length_s: f32,
    console: String,
    link: String,
    seconds: Vec<Second>,
    story: Vec<String>,
    views: [View; 2],
    summary: Vec<String>,
}

/// Draws until the demo ends, and then leaves its log and summary on the terminal as text.
pub(super) fn show(
    updates: &Receiver<Update>,
    length_s: f32,
    console: String,
    stop: &CancellationToken,
) -> Result<()> {
    let mut dashboard = Dashboard { length_s, console, ..Dashboard::default() };
    let outcome = dashboard.follow(&mut ratatui::try_init()?, updates, stop);
    ratatui::try_restore()?;
    println!("{}\n\n{}", dashboard.story.join("\n"), dashboard.summary.join("\n"));
    outcome
}

fn colour(second: &Second) -> Color {
    if second.placement == "local" { LOCAL } else { REMOTE }
}

impl Dashboard {
    fn follow(
        &mut self,
        terminal: &mut DefaultTerminal,
        updates: &Receiver<Update>,
        stop: &CancellationToken,
    ) -> Result<()> {
        loop {
            match updates.try_recv() {
                Ok(Update::Second(second)) => self.seconds.push(second),
                Ok(Update::Line(at, line)) => self.story.push(format!("{at:>5.1} s  {line}")),
                Ok(Update::Views(views)) => self.views = views,
                Ok(Update::Link(link)) => self.link = format!(" In 3D: {link} "),
                Ok(Update::Summary(summary)) => self.summary = summary,
                Err(TryRecvError::Disconnected) => return Ok(()),
                Err(TryRecvError::Empty) => {
                    terminal.draw(|frame| self.draw(frame))?;
                    if event::poll(Duration::from_millis(50))?
                        && let Event::Key(key) = event::read()?
                        && matches!(
                            (key.code, key.modifiers),
                            (KeyCode::Char('q') | KeyCode::Esc, _)
                                | (KeyCode::Char('c'), KeyModifiers::CONTROL)
                        )
                    {
                        stop.cancel();
                    }
                }
            }
        }
    }

    fn draw(&self, frame: &mut Frame<'_>) {
        let rows = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(STORY_LINES + 2)];
        let [top, middle, bottom] = Layout::vertical(rows).areas(frame.area());
        let [left, centre, right] = Layout::horizontal([Constraint::Fill(1); 3]).areas(middle);
        let fps = self.seconds.last().map_or("--".into(), |second| second.fps.to_string());
        let mut headline = Line::from(format!(" {fps} FPS").bold());
        for view in &self.views {
            headline.extend([
                format!("   {} {}: ", view.objects.len(), view.noun).into(),
                view.simulated_by.as_str().fg(tint(view)).bold(),
            ]);
        }
        frame.render_widget(headline, top);
        self.draw_chart(frame, left);
        draw_view(frame, centre, &self.views[0]);
        draw_view(frame, right, &self.views[1]);
        let latest = &self.story[self.story.len().saturating_sub(STORY_LINES.into())..];
        frame.render_widget(
            Paragraph::new(latest.join("\n")).block(
                Block::bordered()
                    .title(format!(" Console: {} ", self.console))
                    .title_bottom(" q quits ")
                    .title_bottom(self.link.as_str()),
            ),
            bottom,
        );
    }

    fn draw_chart(&self, frame: &mut Frame<'_>, area: Rect) {
        let points: Vec<_> =
            self.seconds.iter().zip(1..).map(|(second, at)| (f64::from(at), f64::from(second.fps))).collect();
        let segments = points.windows(2).zip(self.seconds.iter().skip(1)).map(|(ends, second)| {
            Dataset::default()
                .data(ends)
                .marker(Marker::Braille)
                .graph_type(GraphType::Line)
                .fg(colour(second))
        });
        let title =
            Line::from(vec![" FPS: ".into(), "in the game".fg(LOCAL), ", ".into(), "offloaded ".fg(REMOTE)]);
        let chart = Chart::new(segments.collect())
            .block(Block::bordered().title(title))
            .x_axis(
                Axis::default()
                    .bounds([0.0, self.length_s.into()])
                    .labels(["0".into(), format!("{} s", self.length_s)]),
            )
            .y_axis(Axis::default().bounds([0.0, 62.0]).labels(["0", "30", "60"]));
        frame.render_widget(chart, area);
    }
}

fn tint(view: &View) -> Color {
    if view.simulated_by == THE_GAME { LOCAL } else { REMOTE }
}

fn draw_view(frame: &mut Frame<'_>, area: Rect, view: &View) {
    let place = |at: &[f32; 2]| at.map(f64::from).into();
    let coords: Vec<(f64, f64)> = view.objects.iter().map(place).collect();
    let (x, y) = place(&view.actor);
    let bounds = [0.0, f64::from(view.side)];
    let canvas =
        Canvas::default().block(Block::bordered().title(view.title)).x_bounds(bounds).y_bounds(bounds).paint(
            |context| {
                context.draw(&Points { coords: &coords, color: tint(view) });
                context.draw(&Circle { x, y, radius: view.actor_radius.into(), color: Color::Red });
            },
        );
    frame.render_widget(canvas, area);
}

#[cfg(test)]
mod tests {
    use ratatui::{Terminal, backend::TestBackend};

    use super::*;

    #[test]
    fn the_screen_shows_the_latest_figures_and_fits_any_terminal() {
        let second = |fps, placement: &str| Second {
            fps,
            objects: 1,
            placement: placement.into(),
            shedding: false,
            lod: 0,
            moving: 1,
            inside_walls: 1,
            arrivals: 0,
            simulated_s: 1.0,
        };
        let dashboard = Dashboard {
            length_s: 30.0,
            seconds: vec![second(21, "local"), second(59, "cloud")],
            story: (0..20).map(|index| format!("line {index}.")).collect(),
            views: [(1, "boxes", "a cloud worker"), (2, "agents", "the game")].map(|(objects, noun, by)| {
                View {
                    noun,
                    objects: vec![[1.0; 2]; objects],
                    side: 12.0,
                    simulated_by: by.into(),
                    ..View::default()
                }
            }),
            ..Dashboard::default()
        };
        let drawn = |width, height| {
            let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
            terminal.draw(|frame| dashboard.draw(frame)).unwrap();
            terminal.backend().to_string()
        };
        let text = drawn(80, 24);
        assert!(text.contains("59 FPS   1 boxes: a cloud worker   2 agents: the game"), "{text}");
        assert!(text.contains("line 19.") && !text.contains("line 0."), "{text}");
        assert_eq!(drawn(3, 2).lines().count(), 2);
    }
}
