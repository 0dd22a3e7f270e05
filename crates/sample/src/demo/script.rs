//! The demo's game, and the script that kills its workers and starts new ones.

use std::{sync::mpsc::Sender, time::Duration};

use anyhow::Result;
use fogline_platform::CancellationToken;
use fogline_sdk::{Access, Config, Pin, Placement};

use super::{Platform, Update, view::views};
use crate::{
    game::{Game, has_connected},
    pacer::Throttle,
    playground::Script,
    scene::{GroupOptions, SceneName},
    smoothness::Smoothness,
};

const BOXES: usize = 1_000;
const AGENTS: usize = 500;
/// The machine is measured on a pile of this age.
const SAMPLE_AGE: Duration = Duration::from_secs(3);
/// A settled pile costs about this many times as much as the one that is measured.
const SETTLING: f32 = 1.5;
const SPAWNING: Duration = Duration::from_secs(4);
/// What a step of the full pile is made to cost the throttled game.
const WEAK_STEP_S: f32 = 0.06;
/// The most that a step of the full pile may cost the worker.
const WORKER_STEP_S: f32 = 0.012;
/// The near field is work for the game, so the playground gets this many times the game's share of a core.
const PLAYGROUND_BOOST: f32 = 4.0;
const HELPED_FOR: Duration = Duration::from_secs(6);
const ALONE_FOR: Duration = Duration::from_secs(4);
const HELPED_AGAIN_FOR: Duration = Duration::from_secs(4);
const VIEW_PERIOD: Duration = Duration::from_millis(60);

#[derive(Debug, Clone, Copy)]
enum Phase {
    Struggling,
    Helped(Duration),
    Killed(Duration),
    Returning,
    HelpedAgain(Duration),
    Playground,
}

/// Measures this machine. Returns a number of boxes and a share of a core with which the game falls behind, and a
/// worker keeps up.
fn calibrate() -> Result<(usize, f32)> {
    let mut game = Game::start(
        Config::new(Access::offline()),
        Pin::Local,
        &SceneName::Pile.plain(BOXES)?,
        Throttle::None,
    )?;
    while game.status()?.time < SAMPLE_AGE {
        game.advance(Duration::from_millis(33), Duration::ZERO)?;
    }
    let step_s = game.status()?.step_cost.as_secs_f32() * SETTLING;
    let scale = (WORKER_STEP_S / step_s).clamp(0.1, 1.0);
    Ok(((BOXES as f32 * scale / 50.0).round() as usize * 50, (step_s * scale / WEAK_STEP_S).clamp(0.04, 1.0)))
}

pub(super) fn run(
    seconds: f32,
    platform: &mut dyn Platform,
    stop: &CancellationToken,
    updates: &Sender<Update>,
) -> Result<()> {
    let emit_line = |at: Duration, line: String| _ = updates.send(Update::Line(at.as_secs_f32(), line));
    let (boxes, share) = calibrate()?;
    platform.start_workers();
    let mut game = Game::new(Config::new(platform.access()), Throttle::Thread(share))?;
    game.add(SceneName::Pile.plain(boxes)?, GroupOptions { is_watchable: true, ..GroupOptions::default() })?;
    game.add(SceneName::Crowd.plain(boxes * AGENTS / BOXES)?, GroupOptions::default())?;
    game.spawning = SPAWNING;
    let agents = game.scene_groups[1].scene.objects();
    let percent = share * 100.0;
    emit_line(
        game.wall,
        format!(
            "{boxes} boxes and a crowd of {agents} start to spawn, in a game that gets {percent:.0}% of a core"
        ),
    );

    let mut phase = Phase::Struggling;
    let mut seconds_sent = 0;
    let mut view_at = Duration::ZERO;
    let mut after_kill: Option<Smoothness> = None;
    // The summary of all before the playground.
    let mut story = None;
    let mut link = None;
    while !stop.is_cancelled() && game.wall.as_secs_f32() < seconds {
        let events = game.frame()?;
        let now = game.wall;
        for second in &game.seconds[seconds_sent..] {
            _ = updates.send(Update::Second(second.clone()));
        }
        seconds_sent = game.seconds.len();
        for event in &events {
            emit_line(now, event.to_string());
        }
        for line in game.scene_groups[0].take_news() {
            emit_line(now, line);
        }
        if link.is_none() || has_connected(&events) {
            link = game
                .thin_client_url(&platform.page("view"))
                .inspect(|link| _ = updates.send(Update::Link(link.clone())));
        }
        match phase {
            Phase::Struggling if game.status()?.placement != Placement::Local => phase = Phase::Helped(now),
            Phase::Helped(since) if now >= since + HELPED_FOR => {
                platform.kill_workers();
                emit_line(now, "the workers are killed".into());
                phase = Phase::Killed(now);
                after_kill = Some(Smoothness::default());
            }
            Phase::Killed(at) if now >= at + ALONE_FOR => {
                platform.start_workers();
                emit_line(now, "new workers start".into());
                phase = Phase::Returning;
            }
            Phase::Returning if game.status()?.placement != Placement::Local => {
                phase = Phase::HelpedAgain(now)
            }
            Phase::HelpedAgain(since) if now >= since + HELPED_AGAIN_FOR => {
                story = Some(summary(&game, after_kill.take()));
                start_playground(&mut game, boxes)?;
                let share = (share * PLAYGROUND_BOOST).min(1.0);
                game.set_throttle(Throttle::Thread(share));
                let percent = share * 100.0;
                emit_line(
                    now,
                    format!(
                        "a worker is given the playground, and the game, with {percent:.0}% of a core, runs what is near its player"
                    ),
                );
                (phase, link) = (Phase::Playground, None);
            }
            Phase::Playground if game.scene_groups[0].script.as_ref().is_some_and(Script::is_over) => break,
            _ => {}
        }
        if let Some(smoothness) = &mut after_kill {
            smoothness.watch(&game);
        }
        if now >= view_at {
            view_at = now + VIEW_PERIOD;
            _ = updates.send(Update::Views(views(&game)?));
        }
    }
    _ = updates.send(Update::Summary(story.unwrap_or_else(|| summary(&game, after_kill))));
    Ok(())
}

/// Replaces the game's scenes with the playground, which goes to a worker at once.
fn start_playground(game: &mut Game, boxes: usize) -> Result<()> {
    for scene_group in game.scene_groups.drain(..) {
        game.session.remove_group(scene_group.group)?;
    }
    let options = GroupOptions { pin: Pin::Remote, is_watchable: true, ..GroupOptions::default() };
    game.add(SceneName::Playground.plain(boxes)?, options)
}

fn summary(game: &Game, after_kill: Option<Smoothness>) -> Vec<String> {
    let mut lines = Vec::new();
    let all = game.scene_groups.iter().map(|scene_group| scene_group.scene.objects()).sum::<usize>();
    for (is_local, who) in [(true, "alone"), (false, "with help")] {
        let whole = game.seconds.windows(2).filter(|pair| {
            pair.iter().all(|second| second.objects == all && (second.placement == "local") == is_local)
        });
        let (count, frames) = whole.fold((0, 0), |(count, frames), pair| (count + 1, frames + pair[1].fps));
        let mean = frames as f32 / count as f32;
        if count > 0 {
            lines.push(format!("With every object, {who}: {mean:.1} FPS over {count} s."));
        }
    }
    if let Some(seen) = after_kill {
        lines.push(format!(
            "After the kill, objects stood still for at most {:.0} ms.",
            seen.longest_still.as_secs_f32() * 1e3
        ));
    }
    lines.push(format!(
        "{} of {all} objects are in the game, and agents have arrived {} times.",
        game.objects().count(),
        game.scene_groups[1].arrivals
    ));
    lines
}
