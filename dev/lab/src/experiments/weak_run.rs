//! One run of the sample game on a weak device and an emulated link, and its figures.

use std::time::Duration;

use anyhow::Result;
use fogline_sample::{
    game::Game,
    pacer::Throttle,
    scene::{GroupOptions, Scene},
};
use fogline_sdk::{Access, Config, EmulatedLink, Event, Placement};
use serde_json::{Value, json};

use super::Smoothness;

/// Before this time, a scene that is being spawned has almost nothing that moves.
const OPENING: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct WeakRun {
    pub(super) game: Game,
    pub(super) link: EmulatedLink,
    pub(super) seen: Smoothness,
    /// When a worker first had the group.
    pub(super) offloaded_at: Option<Duration>,
    /// How often the group has come back to the game.
    pub(super) returns: u32,
    /// The frames since `offloaded_at`, and those of them in which a worker had the group.
    frames_since_offloaded: u32,
    offloaded_frames: u32,
    /// The traffic of the whole run, and of the present lease.
    total_bytes: Traffic,
    lease_bytes: Traffic,
    /// The CPU time that had been used when the run began.
    cpu: Duration,
}

#[derive(Debug, Default)]
struct Traffic {
    received: u64,
    sent: u64,
}

impl WeakRun {
    pub(super) fn start(
        access: Access,
        link: EmulatedLink,
        scene: &Scene,
        options: GroupOptions,
        cpu_share: f32,
    ) -> Result<Self> {
        let config = Config::new(access).emulate(link.clone()).log(|_, line| tracing::debug!("{line}"));
        let mut game = Game::new(config, Throttle::ProcessExceptLink(cpu_share, link.clone().into()))?;
        game.add(scene.clone(), options)?;
        let (cpu, _) = game.throttle.read().unwrap_or_default();
        Ok(Self {
            game,
            link,
            seen: Smoothness::default(),
            offloaded_at: None,
            returns: 0,
            frames_since_offloaded: 0,
            offloaded_frames: 0,
            total_bytes: Traffic::default(),
            lease_bytes: Traffic::default(),
            cpu,
        })
    }

    /// Plays a frame. Returns whether a worker has the group, and the session's events.
    pub(super) fn frame(&mut self) -> Result<(bool, Vec<Event>)> {
        let events = self.game.frame()?;
        if self.game.wall >= OPENING || self.offloaded_at.is_some() && self.game.spawning.is_zero() {
            self.seen.watch(&self.game);
        }
        for event in &events {
            if let Event::Moved { to, .. } = event {
                self.returns += u32::from(*to == Placement::Local);
                self.lease_bytes = Traffic::default();
            }
        }
        let link = self.game.status()?.link;
        if let Some(link) = link {
            self.offloaded_at.get_or_insert(self.game.wall);
            let now = Traffic { received: link.bytes_received, sent: link.bytes_sent };
            self.total_bytes.received += now.received.saturating_sub(self.lease_bytes.received);
            self.total_bytes.sent += now.sent.saturating_sub(self.lease_bytes.sent);
            self.lease_bytes = now;
        }
        self.frames_since_offloaded += u32::from(self.offloaded_at.is_some());
        self.offloaded_frames += u32::from(link.is_some());
        Ok((link.is_some(), events))
    }

    /// The mean frame rate over the last third of the run.
    pub(super) fn fps(&self) -> f64 {
        let last = &self.game.seconds[self.game.seconds.len() * 2 / 3..];
        last.iter().map(|second| f64::from(second.fps)).sum::<f64>() / last.len() as f64
    }

    pub(super) fn figures(&self) -> Value {
        let (cpu, _) = self.game.throttle.read().unwrap_or_default();
        json!({
            "fps": self.fps(),
            "longest_freeze_ms": self.seen.longest_still.as_secs_f64() * 1e3,
            "offloaded_after_s": self.offloaded_at.map(|at| at.as_secs_f64()),
            "offloaded_share_of_frames": f64::from(self.offloaded_frames) / f64::from(self.frames_since_offloaded.max(1)),
            "returns_to_the_game": self.returns,
            "cpu_s": cpu.saturating_sub(self.cpu).as_secs_f64(),
            "bytes_received": self.total_bytes.received,
            "bytes_sent": self.total_bytes.sent,
        })
    }
}
