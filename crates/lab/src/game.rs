//! The sample game's loop, and what it measures of itself.

use std::time::{Duration, Instant};

use anyhow::Result;
use fogline_sdk::{Config, Event, GroupConfig, GroupId, GroupStatus, Motion, ObjectId, Pin, Session};
use serde::Serialize;

use crate::{
    pacer::{Pacer, TARGET_FPS, Throttle},
    pile::{AIM, Pile},
};

/// A box counts as moving above this, in metres a second.
const MOVING_SPEED: f32 = 0.1;

/// One second of wall time, as it ended.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Second {
    pub(crate) fps: u32,
    pub(crate) objects: usize,
    pub(crate) placement: String,
    pub(crate) moving: usize,
    pub(crate) inside_walls: usize,
    pub(crate) simulated_s: f64,
}

impl std::fmt::Display for Second {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { fps, objects, placement, moving, .. } = self;
        write!(f, "{fps:>2} FPS  {placement:<5}  {objects} objects, {moving} moving")
    }
}

#[derive(Debug)]
pub(crate) struct Game {
    pub(crate) session: Session,
    pub(crate) group: GroupId,
    pub(crate) pile: Pile,
    /// Boxes a second. `None` is all at once.
    pub(crate) spawn_rate: Option<f32>,
    /// Since the first frame began.
    pub(crate) wall: Duration,
    pub(crate) seconds: Vec<Second>,
    /// How long the SDK held the last frame.
    pub(crate) sdk_time: Duration,
    boxes: Vec<ObjectId>,
    ball: ObjectId,
    throttle: Throttle,
    pacer: Option<Pacer>,
    frames_this_second: u32,
}

impl Game {
    pub(crate) fn start(config: Config, pin: Pin, pile: Pile, throttle: Throttle) -> Result<Self> {
        let mut session = Session::start(config.target_fps(TARGET_FPS))?;
        let group = session.add_physics(GroupConfig::new("pile").pin(pin))?;
        let physics = session.physics_mut(group)?;
        pile.fixtures().into_iter().try_for_each(|body| physics.spawn(body).map(drop))?;
        let ball = physics.spawn(pile.ball())?;
        Ok(Self {
            session,
            group,
            pile,
            spawn_rate: None,
            wall: Duration::ZERO,
            seconds: Vec::new(),
            sdk_time: Duration::ZERO,
            boxes: Vec::new(),
            ball,
            throttle,
            pacer: None,
            frames_this_second: 0,
        })
    }

    /// Waits for the next frame and runs it. Returns the session's events.
    pub(crate) fn frame(&mut self) -> Result<Vec<Event>> {
        let (elapsed, busy) = self.pacer.as_mut().map(Pacer::wait).unwrap_or_default();
        self.pacer.get_or_insert_with(|| Pacer::new(self.throttle));
        self.advance(elapsed, busy)
    }

    /// Runs a frame at once, as if `elapsed` had passed.
    pub(crate) fn advance(&mut self, elapsed: Duration, busy: Duration) -> Result<Vec<Event>> {
        self.wall += elapsed;
        while self.wall.as_secs() > self.seconds.len() as u64 {
            self.close_second()?;
        }
        self.frames_this_second += 1;

        let (status, began) = (self.status()?, Instant::now());
        let physics = self.session.physics_mut(self.group)?;
        let due = self.spawn_rate.map_or(usize::MAX, |rate| (self.wall.as_secs_f32() * rate) as usize);
        for index in self.boxes.len()..due.min(self.pile.boxes) {
            self.boxes.push(physics.spawn(self.pile.nth_box(index))?);
        }
        physics.move_kinematic(self.ball, self.pile.ball_at(status.time + status.lag + AIM), AIM)?;
        self.session.frame_with_busy(elapsed, busy);
        self.sdk_time = began.elapsed();
        Ok(std::iter::from_fn(|| self.session.next_event()).collect())
    }

    fn close_second(&mut self) -> Result<()> {
        let status = self.status()?;
        let count = |test: &dyn Fn(Motion) -> bool| self.boxes().filter(|(_, motion)| test(*motion)).count();
        let second = Second {
            fps: self.frames_this_second,
            objects: count(&|_| true),
            placement: status.placement.to_string(),
            moving: count(&|motion| motion.linear_velocity.length() > MOVING_SPEED),
            inside_walls: count(&|motion| self.pile.holds(motion.pose.position)),
            simulated_s: status.time.as_secs_f64(),
        };
        self.seconds.push(second);
        self.frames_this_second = 0;
        Ok(())
    }

    pub(crate) fn status(&self) -> Result<GroupStatus> {
        Ok(self.session.status(self.group)?)
    }

    fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.session.physics(self.group).ok()?.motion(id)
    }

    /// The boxes on screen, in the order of their spawning.
    pub(crate) fn boxes(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        let physics = self.session.physics(self.group).ok();
        self.boxes.iter().filter_map(move |&id| Some((id, physics?.motion(id)?)))
    }

    pub(crate) fn ball(&self) -> Option<Motion> {
        self.motion(self.ball)
    }
}
