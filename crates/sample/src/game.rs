//! The sample game's loop, and what it measures of itself.

use std::time::{Duration, Instant};

use anyhow::Result;
use fogline_sdk::{Config, Event, GroupStatus, Motion, ObjectId, Pin, Session};
use serde::Serialize;

use crate::{
    pacer::{Pacer, TARGET_FPS, Throttle},
    scene::{GroupOptions, Scene, SceneGroup},
};

/// An object counts as moving above this, in metres a second.
pub const MOVING_SPEED: f32 = 0.1;

/// The game's figures at the end of one second of wall time.
#[derive(Debug, Clone, Serialize)]
pub struct Second {
    pub fps: u32,
    pub objects: usize,
    pub placement: String,
    /// Whether the game is doing without any objects or detail.
    pub shedding: bool,
    /// The steps of detail that it is doing without.
    pub lod: u8,
    pub moving: usize,
    pub inside_walls: usize,
    /// How many times agents have reached their goals so far.
    pub arrivals: u64,
    pub simulated_s: f64,
}

impl std::fmt::Display for Second {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { fps, objects, placement, moving, .. } = self;
        let note = if self.shedding { ", shedding" } else { "" };
        write!(f, "{fps:>2} FPS  {placement:<6}  {objects} objects, {moving} moving{note}")
    }
}

/// Whether a frame's events have a new connection, which may have changed the watch token.
pub fn has_connected(events: &[Event]) -> bool {
    events.iter().any(|event| matches!(event, Event::Connected { .. }))
}

/// A session, and the scenes that are played in it.
#[derive(Debug)]
pub struct Game {
    pub session: Session,
    pub scene_groups: Vec<SceneGroup>,
    /// How long it takes for every object to spawn.
    pub spawning: Duration,
    /// The time since the first frame began.
    pub wall: Duration,
    pub seconds: Vec<Second>,
    /// How long the last frame spent on the scenes' commands and in the SDK.
    pub sdk_time: Duration,
    pub throttle: Throttle,
    pacer: Option<Pacer>,
    frames_this_second: u32,
}

impl Game {
    /// A game on a device with no spare core, which has yet to be given its scenes.
    pub fn new(config: Config, throttle: Throttle) -> Result<Self> {
        Self::with_spare_cores(config, throttle, 0)
    }

    pub fn with_spare_cores(config: Config, throttle: Throttle, spare_cores: usize) -> Result<Self> {
        let session = Session::start(config.target_fps(TARGET_FPS).spare_cores(spare_cores))?;
        Ok(Self {
            session,
            scene_groups: Vec::new(),
            spawning: Duration::ZERO,
            wall: Duration::ZERO,
            seconds: Vec::new(),
            sdk_time: Duration::ZERO,
            throttle,
            pacer: None,
            frames_this_second: 0,
        })
    }

    pub fn add(&mut self, scene: Scene, options: GroupOptions) -> Result<()> {
        self.scene_groups.push(SceneGroup::new(&mut self.session, scene, options)?);
        Ok(())
    }

    /// A game of one scene, which a worker takes whole and which sheds nothing.
    pub fn start(config: Config, pin: Pin, scene: &Scene, throttle: Throttle) -> Result<Self> {
        let mut game = Self::new(config, throttle)?;
        game.add(scene.clone(), GroupOptions { pin, ..GroupOptions::default() })?;
        Ok(game)
    }

    pub fn set_throttle(&mut self, throttle: Throttle) {
        self.throttle = throttle;
        self.pacer = None;
    }

    /// Waits for the next frame and runs it. Returns the session's events.
    pub fn frame(&mut self) -> Result<Vec<Event>> {
        let (elapsed, busy) = self.pacer.as_mut().map(Pacer::wait).unwrap_or_default();
        self.pacer.get_or_insert_with(|| Pacer::new(self.throttle.clone()));
        self.advance(elapsed, busy)
    }

    /// Runs a frame at once, as if `elapsed` had passed.
    pub fn advance(&mut self, elapsed: Duration, busy: Duration) -> Result<Vec<Event>> {
        self.wall += elapsed;
        while self.wall.as_secs() > self.seconds.len() as u64 {
            self.close_second()?;
        }
        self.frames_this_second += 1;

        let began = Instant::now();
        let spawned = self.wall.div_duration_f64(self.spawning).min(1.0);
        for scene_group in &mut self.scene_groups {
            scene_group.play(&mut self.session, spawned, elapsed)?;
        }
        self.session.frame_with_busy(elapsed, busy);
        self.sdk_time = began.elapsed();
        Ok(std::iter::from_fn(|| self.session.next_event()).collect())
    }

    fn close_second(&mut self) -> Result<()> {
        let status = self.status()?;
        let count = |test: &dyn Fn(&SceneGroup, Motion) -> bool| -> usize {
            let count = |scene_group: &SceneGroup| {
                scene_group.objects(&self.session).filter(|(_, motion)| test(scene_group, *motion)).count()
            };
            self.scene_groups.iter().map(count).sum()
        };
        let second = Second {
            fps: self.frames_this_second,
            objects: count(&|_, _| true),
            placement: status.placement.to_string(),
            shedding: status.allowance.is_some() || self.session.lod() > 0,
            lod: self.session.lod(),
            moving: count(&|_, motion| motion.linear_velocity.length() > MOVING_SPEED),
            inside_walls: count(&|scene_group, motion| scene_group.scene.holds(motion.pose.position)),
            arrivals: self.scene_groups.iter().map(|scene_group| scene_group.arrivals).sum(),
            simulated_s: status.time.as_secs_f64(),
        };
        self.seconds.push(second);
        self.frames_this_second = 0;
        Ok(())
    }

    /// The address at which a thin client shows the first scene. It is `None` unless that scene is watchable and
    /// the game is connected.
    pub fn thin_client_url(&self, page: &str) -> Option<String> {
        Some(format!("{page}&pass={}", self.session.pass(self.scene_groups[0].group).ok()??))
    }

    /// The status of the first scene's group.
    pub fn status(&self) -> Result<GroupStatus> {
        Ok(self.session.status(self.scene_groups[0].group)?)
    }

    /// The boxes and agents on screen, in the order of their spawning.
    pub fn objects(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.scene_groups.iter().flat_map(|scene_group| scene_group.objects(&self.session))
    }
}
