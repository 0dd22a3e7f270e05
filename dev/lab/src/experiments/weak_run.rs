//! One run of the sample game on a weak device and an emulated link, and what it comes to.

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

/// A scene that is being spawned has next to nothing that moves before this.
const OPENING: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct WeakRun {
    pub(super) game: Game,
    pub(super) link: EmulatedLink,
    pub(super) seen: Smoothness,
    /// When a worker first had the group, and how often it has come back since.
    pub(super) offloaded_at: Option<Duration>,
    pub(super) returns: u32,
    /// The frames since then, and those of them in which a worker had it.
    frames: [u32; 2],
    /// Received and sent: in all, and on the lease that it has now.
    bytes: [[u64; 2]; 2],
    cpu: Duration,
}

impl WeakRun {
    pub(super) fn start(
        access: Access,
        link: EmulatedLink,
        (scene, options): (&Scene, GroupOptions),
        cpu_share: f32,
    ) -> Result<Self> {
        let config = Config::new(access).emulate(link.clone()).log(|_, line| tracing::debug!("{line}"));
        let mut game = Game::new(config, Throttle::ProcessExceptLink(cpu_share, link.clone().into()))?;
        game.add(scene.clone(), options)?;
        let (cpu, _) = game.throttle.read().unwrap_or_default();
        let (seen, offloaded_at, returns, frames, bytes) = Default::default();
        Ok(Self { game, link, seen, offloaded_at, returns, frames, bytes, cpu })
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
                self.bytes[1] = [0; 2];
            }
        }
        let link = self.game.status()?.link;
        if let Some(link) = link {
            self.offloaded_at.get_or_insert(self.game.wall);
            let now = [link.bytes_received, link.bytes_sent];
            self.bytes =
                [[0, 1].map(|way| self.bytes[0][way] + now[way].saturating_sub(self.bytes[1][way])), now];
        }
        self.frames = [
            self.frames[0] + u32::from(self.offloaded_at.is_some()),
            self.frames[1] + u32::from(link.is_some()),
        ];
        Ok((link.is_some(), events))
    }

    /// The mean of the last third.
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
            "offloaded_share_of_frames": f64::from(self.frames[1]) / f64::from(self.frames[0].max(1)),
            "returns_to_the_game": self.returns,
            "cpu_s": cpu.saturating_sub(self.cpu).as_secs_f64(),
            "bytes_received": self.bytes[0][0],
            "bytes_sent": self.bytes[0][1],
        })
    }
}
