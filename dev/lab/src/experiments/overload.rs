//! A gateway with a small CPU quota, which is offered three times the leases that it can relay.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fogline_sdk::{Access, Body, Config, Event, GroupConfig, GroupId, Pin, Placement, Session, Shape};
use fogline_testkit::{
    client::Backend,
    stack::{KEY, Stack},
};
use serde_json::{Value, json};

use crate::process;

/// It is small, so that the games and the worker fit on the same machine.
const GATEWAY_CORES: f32 = 0.1;
const FRAME: Duration = Duration::from_millis(33);
/// Games come this far apart until the gateway first refuses one.
const RAMP_GAP: Duration = Duration::from_millis(700);
const MAX_GAMES: usize = 400;

struct Game {
    session: Session,
    group: GroupId,
    was_admitted: bool,
    has_fallen_back: bool,
}

impl Game {
    fn start(backend: &Backend) -> Result<Self> {
        let mut session = Session::start(Config::new(Access::token(backend.session()?)).target_fps(30.0))?;
        let group = session.add_physics(GroupConfig::new("balls").pin(Pin::Remote))?;
        let physics = session.physics_mut(group)?;
        physics.spawn(Body::fixed(Shape::cuboid([20.0, 1.0, 20.0])).restitution(1.0))?;
        for at in 0..5 {
            physics
                .spawn(Body::dynamic(Shape::sphere(0.5)).at([at as f32 * 2.0, 5.0, 0.0]).restitution(1.0))?;
        }
        Ok(Self { session, group, was_admitted: false, has_fallen_back: false })
    }

    fn is_served(&self) -> bool {
        self.session.status(self.group).is_ok_and(|status| status.placement != Placement::Local)
    }
}

struct Games {
    all: Vec<Game>,
    framed: Instant,
    /// The most that have had a worker at once.
    peak: usize,
}

impl Games {
    fn served(&self) -> usize {
        self.all.iter().filter(|game| game.is_served()).count()
    }

    fn play(&mut self, length: Duration) {
        let end = Instant::now() + length;
        while Instant::now() < end || self.framed.elapsed() > FRAME {
            std::thread::sleep(FRAME.saturating_sub(self.framed.elapsed()));
            let elapsed = std::mem::replace(&mut self.framed, Instant::now()).elapsed();
            for game in &mut self.all {
                game.session.frame_with_busy(elapsed, Duration::ZERO);
                while let Some(event) = game.session.next_event() {
                    if let Event::Moved { to, .. } = event {
                        game.was_admitted = true;
                        game.has_fallen_back |= to == Placement::Local;
                    }
                }
            }
            self.peak = self.peak.max(self.served());
        }
    }
}

pub(super) fn run(length: Duration) -> Result<Value> {
    let stack = Stack::within_pod_limits(&std::env::current_exe()?, "{}", Some(GATEWAY_CORES))?;
    let backend = Backend::new(&stack.url(), KEY);
    let refusals =
        || stack.metric("gateway", r#"fogline_gateway_limited_total{limit="cpu"}"#).unwrap_or_default();
    let quota_used = |games: &mut Games, length: Duration| {
        let before = process::thread_cpu_seconds(stack.pid("gateway"))?;
        games.play(length);
        let used = process::thread_cpu_seconds(stack.pid("gateway"))? - before;
        anyhow::Ok(used / length.as_secs_f64() / f64::from(GATEWAY_CORES))
    };
    let mut games = Games { all: Vec::new(), framed: Instant::now(), peak: 0 };
    while refusals() == 0.0 || games.served() < 5 {
        ensure!(games.all.len() < MAX_GAMES, "the gateway has refused nobody");
        games.all.push(Game::start(&backend)?);
        games.play(RAMP_GAP);
    }
    // The leases that the whole quota would relay, at what each takes now.
    let share_used = quota_used(&mut games, 5 * RAMP_GAP)?;
    let capacity = games.served() as f64 / share_used.min(1.0);
    while (games.all.len() as f64) < 3.0 * capacity {
        games.all.push(Game::start(&backend)?);
        games.play(Duration::ZERO);
    }
    let share_used = quota_used(&mut games, length)?;
    let admitted = games.all.iter().filter(|game| game.was_admitted).count() as f64;
    let lost = games.all.iter().filter(|game| game.has_fallen_back).count() as f64;
    let served = games.served() as f64;
    Ok(json!({
        "capacity": capacity, "offered": games.all.len(), "admitted": admitted, "served": served,
        "kept_share": 1.0 - lost / admitted, "served_over_peak": served / games.peak as f64,
        "served_over_capacity": served / capacity, "quota_used": share_used, "refusals": refusals(),
    }))
}
