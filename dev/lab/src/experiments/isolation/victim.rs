//! The game whose delay is measured.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fogline_sdk::{
    Access, Body, Config, Event, GroupConfig, GroupId, Layers, ObjectId, Pin, Placement, Session, Shape, Vec3,
};

/// Far shorter than a real frame, so that a delay is not rounded to one.
const FRAME: Duration = Duration::from_millis(2);
const BALLS: usize = 20;

/// A well-behaved game that teleports balls, and times how long each takes to show at its new place.
pub(super) struct Victim {
    session: Session,
    group: GroupId,
    /// Each ball, the height that it was last sent to, and when it was sent if it has not shown there yet.
    balls: Vec<(ObjectId, f32, Option<Instant>)>,
    framed: Instant,
    /// How often the group has come back from its worker.
    pub(super) fallbacks: u32,
}

impl Victim {
    /// Starts the game, and waits up to `patience` for its group to have a worker.
    pub(super) fn start(access: Access, patience: Duration) -> Result<Self> {
        let mut session = Session::start(Config::new(access).log(|_, line| tracing::debug!("{line}")))?;
        let group = session.add_physics(GroupConfig::new("balls").pin(Pin::Remote).guessing(false))?;
        let physics = session.physics_mut(group)?;
        physics.set_gravity(Vec3::ZERO)?;
        let ball =
            |_| Ok((physics.spawn(Body::dynamic(Shape::sphere(0.5)).collides_with(Layers(0)))?, 0.0, None));
        let balls = (0..BALLS).map(ball).collect::<Result<_>>()?;
        let mut victim = Self { session, group, balls, framed: Instant::now(), fallbacks: 0 };
        let began = Instant::now();
        while !victim.is_remote()? {
            ensure!(began.elapsed() < patience, "no worker: {}", victim.session.status(group)?.reason);
            victim.play(50 * FRAME)?;
        }
        Ok(victim)
    }

    fn is_remote(&self) -> Result<bool> {
        Ok(self.session.status(self.group)?.placement != Placement::Local)
    }

    /// Plays for `length`, and returns the delays in milliseconds. A delay that a fail-over cut short counts as a
    /// second.
    pub(super) fn play(&mut self, length: Duration) -> Result<Vec<f64>> {
        let end = Instant::now() + length;
        let mut delays = Vec::new();
        while self.framed < end {
            std::thread::sleep(FRAME);
            let now = Instant::now();
            self.session.frame_with_busy(now - std::mem::replace(&mut self.framed, now), Duration::ZERO);
            let is_remote = self.is_remote()?;
            while let Some(event) = self.session.next_event() {
                self.fallbacks += u32::from(matches!(event, Event::Moved { to: Placement::Local, .. }));
            }
            let physics = self.session.physics_mut(self.group)?;
            for (id, height, sent) in &mut self.balls {
                let has_shown = physics.pose(*id).is_some_and(|pose| (pose.position.y - *height).abs() < 1.0);
                if let Some(sent) = sent.take_if(|_| has_shown) {
                    delays.push(if is_remote { (now - sent).as_secs_f64() * 1e3 } else { 1e3 });
                } else if sent.is_none() && fastrand::u8(..30) == 0 {
                    *height = 10.0 - *height;
                    *sent = Some(now);
                    physics.teleport(*id, Vec3::Y * *height)?;
                }
            }
        }
        Ok(delays)
    }
}
