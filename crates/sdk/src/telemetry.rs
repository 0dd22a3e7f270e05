//! What a session knows of itself, and reports once a second.

use std::time::Duration;

use fogline_policy::{FpsGoal, Frames, is_gpu_bound};
use fogline_protocol::{
    control::{self, Device, FpsGain, Link, Move, Report, Tier},
    limits::{MAX_LINKS, MAX_REASON_BYTES},
};

use crate::{
    Hints,
    net::{MAX_WAITING_MOVES, Net, NetCommand},
    session::Groups,
};

const PERIOD: Duration = Duration::from_secs(1);
/// How long the game's figure for its GPU's use stays valid.
const GPU_LIFETIME: Duration = Duration::from_secs(5);
const MAX_FPS: f32 = 1e5;
/// The groups' reasons share this much of a report, which must fit one message.
const REASONS_BYTES: usize = 5_120;

#[derive(Debug, Default)]
pub(crate) struct Telemetry {
    target_fps: f32,
    min_fps: Option<f32>,
    pub(crate) hints: Hints,
    /// When the game last gave the GPU's use, and what it was.
    pub(crate) gpu: Option<(Duration, f32)>,
    pub(crate) is_gpu_bound: bool,
    pub(crate) is_suspended: bool,
    /// The process plays no game, and only helps.
    pub(crate) is_dedicated: bool,
    pub(crate) is_helping: bool,
    pub(crate) is_shedding: bool,
    pub(crate) lod: u8,
    /// While the game is shedding, the frame rate that it would have with nothing shed.
    pub(crate) fps_if_unshed: Option<f32>,
    /// Whether the load has changed abruptly, and the load shedder has yet to take that in.
    pub(crate) has_changed: bool,
    /// The groups and their leases' links, as last reported.
    groups: Vec<control::Group>,
    lease_links: Vec<Link>,
    /// The moves since the last report, each with its time.
    moves: Vec<(Duration, Move)>,
    /// The frame rate before a group left the game. It is kept until the frame rate after the move is known.
    fps_before_help: Option<f32>,
    report_at: Duration,
}

impl Telemetry {
    pub(crate) fn new(target_fps: f32, min_fps: Option<f32>, hints: Hints) -> Self {
        Self { target_fps, min_fps, hints, report_at: PERIOD, ..Self::default() }
    }

    pub(crate) fn fps_goal(&self) -> FpsGoal {
        FpsGoal::new(self.target_fps, self.min_fps)
    }

    /// Sets the target frame rate, and returns whether it has changed.
    pub(crate) fn set_target_fps(&mut self, target_fps: f32) -> bool {
        let old = std::mem::replace(&mut self.target_fps, target_fps);
        if old != target_fps {
            self.min_fps = self.min_fps.map(|fps| (fps / old * target_fps).min(target_fps));
            self.has_changed = true;
        }
        old != target_fps
    }

    pub(crate) fn unshed_fps(&self, frames: &Frames) -> f32 {
        frames.fps().min(self.fps_if_unshed.unwrap_or(MAX_FPS))
    }

    pub(crate) fn gpu_percent(&self, frames: &Frames) -> Option<f32> {
        self.gpu.filter(|(then, _)| frames.now() - *then <= GPU_LIFETIME).map(|(_, percent)| percent)
    }

    pub(crate) fn device(&self, frames: &Frames) -> Device {
        Device { gpu_percent: self.gpu_percent(frames), ..self.hints.describe() }
    }

    /// A report without the groups and the links.
    fn summary(&self, frames: &Frames) -> Report {
        let load = frames.last_second();
        Report {
            fps: frames.fps().min(MAX_FPS),
            target_fps: self.target_fps,
            min_fps: self.min_fps,
            device: Some(self.device(frames)),
            lod: self.lod.into(),
            is_suspended: self.is_suspended || self.is_dedicated,
            is_helping: self.is_helping,
            worst_frame_ms: Some(load.longest.as_secs_f32() * 1e3),
            busy_ms: Some(load.busy_s * 1e3),
            cpu_ms: Some(load.cpu_s * 1e3),
            ..Report::default()
        }
    }

    pub(crate) fn record_move(&mut self, mut moved: Move, frames: &Frames) {
        match (moved.from(), moved.to()) {
            (Tier::Unspecified, _) => _ = self.fps_before_help.get_or_insert(frames.fps().min(MAX_FPS)),
            (_, Tier::Unspecified) => self.fps_before_help = None,
            _ => {}
        }
        moved.reason.truncate(moved.reason.floor_char_boundary(MAX_REASON_BYTES));
        moved.took_ms = moved.took_ms.min(3.6e6);
        self.moves.drain(..self.moves.len().saturating_sub(MAX_WAITING_MOVES - 1));
        self.moves.push((frames.now(), moved));
    }

    pub(crate) fn update_gpu_bound(&mut self, frames: &Frames) {
        self.is_gpu_bound = self.gpu.is_some() && is_gpu_bound(&self.summary(frames));
    }

    /// Builds a full report. `own` is the lease link of the group that the report is sent for, if any.
    pub(crate) fn report(&self, frames: &Frames, net: &Net, own: Option<&Link>) -> Report {
        let mut links = net.measured();
        // A lease measures the whole path to its worker, so its figures replace the probes'. The probes' jitter is
        // kept, because a lease's includes the worker's steps.
        for lease in self.lease_links.iter().chain(own) {
            let probed = links.iter().position(|link| link.site == lease.site).map(|at| links.remove(at));
            links.insert(
                0,
                Link { jitter_ms: probed.map_or(lease.jitter_ms, |link| link.jitter_ms), ..lease.clone() },
            );
        }
        links.truncate(MAX_LINKS);
        let rtt_ms = net.connection().map_or(0.0, |connection| connection.rtt.as_secs_f32() * 1e3);
        Report { rtt_ms, links, groups: self.groups.clone(), ..self.summary(frames) }
    }

    pub(crate) fn frame(&mut self, groups: &Groups, frames: &Frames, net: &Net) {
        if frames.now() >= self.report_at {
            self.report_at = frames.now() + PERIOD;
            self.send(groups, frames, net);
        }
    }

    pub(crate) fn send(&mut self, groups: &Groups, frames: &Frames, net: &Net) {
        if net.is_connected() {
            self.groups = groups.values().map(|group| group.describe()).collect();
            let bytes_per_reason = REASONS_BYTES / groups.len().max(1);
            for group in &mut self.groups {
                group.reason.truncate(group.reason.floor_char_boundary(bytes_per_reason));
            }
            self.lease_links = groups.values().filter_map(|group| group.controller.link.clone()).collect();
            let fps_gain = frames.settled_fps().filter(|_| !self.is_suspended).and_then(|fps| {
                Some(FpsGain { fps_before: self.fps_before_help.take()?, fps_after: fps.min(MAX_FPS) })
            });
            let dated =
                |(at, moved)| Move { ago_ms: frames.now().saturating_sub(at).as_millis() as u32, ..moved };
            let moves = self.moves.drain(..).map(dated).collect();
            net.command(
                &None,
                NetCommand::Report(Report { moves, fps_gain, ..self.report(frames, net, None) }),
            );
        }
    }
}
