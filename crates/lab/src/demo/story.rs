//! The demo's game, and the script that kills its worker and brings another.

use std::{sync::mpsc::Sender, time::Duration};

use anyhow::Result;
use fogline_platform::CancellationToken;
use fogline_sdk::{Access, Config, Event, Pin, Placement};

use super::{Platform, Update, View};
use crate::{experiments::Smoothness, game::Game, pacer::Throttle, pile::Pile};

const BOXES: usize = 1_000;
/// The machine is measured on a pile of this age. A settled one costs about half as much again.
const SAMPLE_AGE: Duration = Duration::from_secs(3);
const SETTLING: f32 = 1.5;
const SPAWNING_S: f32 = 4.0;
/// What a step of the full pile is made to cost the game, and the most that it may cost the worker.
const WEAK_STEP_S: f32 = 0.06;
const WORKER_STEP_S: f32 = 0.012;
const HELPED_FOR: Duration = Duration::from_secs(8);
const ALONE_FOR: Duration = Duration::from_secs(5);
const VIEW_PERIOD: Duration = Duration::from_millis(60);

#[derive(Debug, Clone, Copy)]
enum Act {
    Struggling,
    Helped(Duration),
    Killed(Duration),
    Returning,
}

/// The boxes and the share of a core with which this machine tells the story, however fast it is.
fn calibrate() -> Result<(usize, f32)> {
    let mut game =
        Game::start(Config::new(Access::offline()), Pin::Local, Pile::new(None, BOXES)?, Throttle::None)?;
    while game.status()?.time < SAMPLE_AGE {
        game.advance(Duration::from_millis(33), Duration::ZERO)?;
    }
    let step_s = game.status()?.step_cost.as_secs_f32() * SETTLING;
    let scale = (WORKER_STEP_S / step_s).clamp(0.1, 1.0);
    Ok(((BOXES as f32 * scale / 50.0).round() as usize * 50, (step_s * scale / WEAK_STEP_S).clamp(0.04, 1.0)))
}

pub(super) fn tell(
    seconds: f32,
    platform: &mut dyn Platform,
    stop: &CancellationToken,
    updates: &Sender<Update>,
) -> Result<()> {
    let say = |at: Duration, line: String| _ = updates.send(Update::Line(at.as_secs_f32(), line));
    let (boxes, share) = calibrate()?;
    platform.start_worker();
    let mut game = Game::start(
        Config::new(platform.access()),
        Pin::Auto,
        Pile::new(None, boxes)?,
        Throttle::Thread(share),
    )?;
    game.spawn_rate = Some(boxes as f32 / SPAWNING_S);
    say(
        game.wall,
        format!("{boxes} boxes start to spawn, in a game that gets {:.0}% of a core", share * 100.0),
    );

    let (mut act, mut told, mut view_at) = (Act::Struggling, 0, Duration::ZERO);
    let mut after_kill: Option<Smoothness> = None;
    while !stop.is_cancelled() && game.wall.as_secs_f32() < seconds {
        let events = game.frame()?;
        let now = game.wall;
        game.seconds[told..].iter().for_each(|second| _ = updates.send(Update::Second(second.clone())));
        told = game.seconds.len();
        for event in events {
            if let (Act::Struggling, Event::Moved { to: Placement::Remote { .. }, .. }) = (act, &event) {
                act = Act::Helped(now);
            }
            say(now, event.to_string());
        }
        match act {
            Act::Helped(since) if now >= since + HELPED_FOR => {
                platform.kill_worker();
                say(now, "the worker is killed".into());
                (act, after_kill) = (Act::Killed(now), Some(Smoothness::default()));
            }
            Act::Killed(at) if now >= at + ALONE_FOR => {
                platform.start_worker();
                say(now, "a new worker starts".into());
                act = Act::Returning;
            }
            _ => {}
        }
        after_kill.iter_mut().for_each(|smoothness| smoothness.watch(&game));
        if now >= view_at {
            view_at = now + VIEW_PERIOD;
            _ = updates.send(Update::View(view(&game)?));
        }
    }
    _ = updates.send(Update::Summary(summary(&game, after_kill)));
    Ok(())
}

fn view(game: &Game) -> Result<View> {
    let status = game.status()?;
    let simulated_by = match (&status.placement, status.link) {
        (Placement::Remote { .. }, Some(link)) => {
            format!("a {} worker, {:.1} ms away", status.placement, link.rtt.as_secs_f32() * 1e3)
        }
        _ => "the game".into(),
    };
    Ok(View {
        boxes: game.boxes().map(|(_, motion)| motion.pose.position).collect(),
        ball: game.ball().unwrap_or_default().pose.position,
        side: game.pile.arena.side,
        simulated_by,
    })
}

fn summary(game: &Game, after_kill: Option<Smoothness>) -> Vec<String> {
    let mut lines = Vec::new();
    for (is_local, who) in [(true, "alone"), (false, "with a worker")] {
        let whole = game.seconds.windows(2).filter(|pair| {
            pair.iter()
                .all(|second| second.objects == game.pile.boxes && (second.placement == "local") == is_local)
        });
        let (count, frames) = whole.fold((0, 0), |(count, frames), pair| (count + 1, frames + pair[1].fps));
        let mean = frames as f32 / count as f32;
        lines.extend((count > 0).then(|| format!("With every box, {who}: {mean:.1} FPS over {count} s.")));
    }
    lines.extend(after_kill.map(|seen| {
        format!(
            "After the kill, the boxes stood still for at most {:.0} ms.",
            seen.longest_still.as_secs_f32() * 1e3
        )
    }));
    lines.push(format!("{} of {} boxes are in the game.", game.boxes().count(), game.pile.boxes));
    lines
}
