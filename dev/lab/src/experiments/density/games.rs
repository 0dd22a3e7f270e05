//! Many small games in one process, whose frames are spread over the period of one.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fogline_sdk::{
    Access, Body, Config, GroupConfig, GroupId, ObjectId, Pin, Placement, Session, Shape, Vec3,
};
use fogline_testkit::client::Backend;

use crate::experiments::{PATIENCE, script::FRAME};

pub(super) const BALLS: usize = 20;
pub(super) const BALL_RADIUS: f32 = 0.5;

/// What each game's balls do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Play {
    Bouncing,
    /// They bounce, and the game moves another body in every frame.
    Steered,
    Asleep,
}

/// Where a ball lies when it is at rest.
pub(super) fn resting_place(ball: usize) -> Vec3 {
    Vec3::new(2.0 * (ball % 5) as f32, BALL_RADIUS, 2.0 * (ball / 5) as f32)
}

#[derive(Debug)]
struct Game {
    session: Session,
    group: GroupId,
    steered: Option<ObjectId>,
    framed: Instant,
}

impl Game {
    fn start(backend: &Backend, play: Play) -> Result<Self> {
        let mut session = Session::start(Config::new(Access::token(backend.session()?)).spare_cores(0))?;
        let group = session.add_physics(GroupConfig::new("balls").pin(Pin::Remote))?;
        let physics = session.physics_mut(group)?;
        let restitution = if play == Play::Asleep { 0.0 } else { 1.0 };
        physics.spawn(
            Body::fixed(Shape::cuboid([60.0, 1.0, 60.0])).at(Vec3::NEG_Y / 2.0).restitution(restitution),
        )?;
        for ball in 0..BALLS {
            let drop = if play == Play::Asleep { 0.0 } else { 2.0 + 3.0 * fastrand::f32() };
            let body = Body::dynamic(Shape::sphere(BALL_RADIUS)).restitution(restitution);
            physics.spawn(body.at(resting_place(ball) + Vec3::Y * drop))?;
        }
        let steered = Body::kinematic(Shape::cube(1.0)).at([-10.0, 1.0, 0.0]);
        let steered = (play == Play::Steered).then(|| physics.spawn(steered)).transpose()?;
        Ok(Self { session, group, steered, framed: Instant::now() })
    }

    fn frame(&mut self) -> Result<()> {
        if let Some(body) = self.steered {
            let seconds = self.session.status(self.group)?.time.as_secs_f32();
            let to = Vec3::new(-10.0, 1.0, 5.0 * seconds.sin());
            self.session.physics_mut(self.group)?.move_kinematic(body, to, FRAME)?;
        }
        let elapsed = std::mem::replace(&mut self.framed, Instant::now()).elapsed();
        self.session.frame_with_busy(elapsed, Duration::ZERO);
        Ok(())
    }
}

#[derive(Debug)]
pub(super) struct Games {
    all: Vec<Game>,
    /// When the next round of frames begins.
    round_at: Instant,
}

impl Games {
    /// Starts the games, and plays until a worker has every one's group.
    pub(super) fn start(backend: &Backend, count: usize, play: Play) -> Result<Self> {
        let mut games = Self { all: Vec::new(), round_at: Instant::now() };
        while games.all.len() < count {
            games.all.push(Game::start(backend, play)?);
            games.play(3 * FRAME)?;
        }
        let began = Instant::now();
        while games.offloaded() < count {
            ensure!(
                began.elapsed() < PATIENCE,
                "the worker has only {} of {count} groups",
                games.offloaded()
            );
            games.play(FRAME)?;
        }
        Ok(games)
    }

    pub(super) fn offloaded(&self) -> usize {
        let statuses = self.all.iter().filter_map(|game| game.session.status(game.group).ok());
        statuses.filter(|status| status.placement != Placement::Local).count()
    }

    /// The time for which the games' screens have waited for their worker, in all.
    pub(super) fn waited(&self) -> Duration {
        self.all
            .iter()
            .filter_map(|game| game.session.status(game.group).ok())
            .map(|status| status.stalled)
            .sum()
    }

    /// The share of the balls that are moving.
    pub(super) fn moving_share(&self) -> f64 {
        let groups = self.all.iter().filter_map(|game| game.session.physics(game.group).ok());
        let moving = groups
            .flat_map(|group| group.motions())
            .filter(|(id, motion)| id.index() <= BALLS && !motion.is_at_rest());
        moving.count() as f64 / (self.all.len() * BALLS) as f64
    }

    pub(super) fn play(&mut self, length: Duration) -> Result<()> {
        let end = Instant::now() + length;
        let gap = FRAME / self.all.len() as u32;
        while Instant::now() < end {
            let began = self.round_at.max(Instant::now() - FRAME);
            self.round_at = began + FRAME;
            for (turn, game) in self.all.iter_mut().enumerate() {
                std::thread::sleep((began + gap * turn as u32).saturating_duration_since(Instant::now()));
                game.frame()?;
            }
        }
        Ok(())
    }
}
