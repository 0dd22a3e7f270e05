//! What a crowd holds of one member, beyond its description.

use std::time::Duration;

use fogline_navigation::{Heightfield, Spot, Waypoint};
use fogline_protocol::{Motion, Pose};
use glam::{Quat, Vec2, Vec3, Vec3Swizzles};

use crate::{Gait, Member, navmesh::AgentSize, terrain::Terrain};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WalkerState {
    Marker,
    Ghost,
    /// Its goal is new, or the ground has changed, and it has yet to think about that.
    NeedsThink,
    /// It wants a route. Meanwhile it walks what it has of an old one.
    Waiting,
    Walking,
    /// It has been pushed out of sight of its next waypoint.
    OffRoute,
    /// An obstacle has gone, which may have opened a shorter way.
    MayShorten,
    /// It has nowhere to go.
    Idle,
    /// It has got to `aim`, or to the edge of the throng that is there.
    Arrived,
    /// It has no path.
    Blocked,
    /// It is inside an obstacle.
    Trapped,
}

impl WalkerState {
    /// In the order of their numbers in a checkpoint.
    pub(crate) const ALL: [Self; 11] = [
        Self::Marker,
        Self::Ghost,
        Self::NeedsThink,
        Self::Waiting,
        Self::Walking,
        Self::OffRoute,
        Self::MayShorten,
        Self::Idle,
        Self::Arrived,
        Self::Blocked,
        Self::Trapped,
    ];

    pub(crate) fn is_agent(self) -> bool {
        !matches!(self, Self::Marker | Self::Ghost)
    }
}

#[derive(Debug)]
pub(crate) struct Walker {
    pub(crate) spot: Spot,
    pub(crate) velocity: Vec2,
    /// Its upward speed.
    pub(crate) vertical_speed: f32,
    /// Where its +Z points.
    pub(crate) facing: Vec2,
    /// Where it is heading just now.
    pub(crate) aim: Vec2,
    pub(crate) aim_height: f32,
    /// What is left of it, from its end.
    pub(crate) route: Vec<Waypoint>,
    /// Where that is, or was.
    pub(crate) end: Vec2,
    pub(crate) state: WalkerState,
    /// The tick at which it set out.
    pub(crate) since: u32,
    /// The higher of two agents has the right of way.
    pub(crate) rank: u32,
    /// For a marker, until it reaches `aim`. For an agent with no route, how long it carries straight on, and
    /// for one with a route, how long it squeezes by others.
    pub(crate) steps_left: u32,
    /// The steps for which it has been up against some who have arrived at its goal.
    pub(crate) held: u32,
    /// For how long it has had the right of way and got nowhere, and the times that it has given that up.
    pub(crate) stalled: u32,
    pub(crate) yields: u32,
    pub(crate) radius: f32,
    pub(crate) gait: Gait,
    pub(crate) size: AgentSize,
    /// Which of the planner's queues have it.
    pub(crate) queued: [bool; 3],
}

impl Walker {
    /// It must then be [put](Self::put) somewhere.
    pub(crate) fn new(member: &Member) -> Self {
        let state = match member {
            Member { is_ghost: true, .. } => WalkerState::Ghost,
            Member { gait: None, .. } => WalkerState::Marker,
            _ => WalkerState::NeedsThink,
        };
        Self {
            spot: Spot::off_mesh(Vec2::ZERO, 0.0),
            velocity: Vec2::ZERO,
            vertical_speed: 0.0,
            facing: Vec2::Y,
            aim: Vec2::ZERO,
            aim_height: 0.0,
            route: Vec::new(),
            end: Vec2::ZERO,
            state,
            since: 0,
            rank: 0,
            steps_left: 0,
            held: 0,
            stalled: 0,
            yields: 0,
            radius: member.radius,
            gait: member.gait.unwrap_or_default(),
            size: AgentSize::of(member.radius),
            queued: [false; 3],
        }
    }

    /// Puts it at a point in plan view and a height or, if it is an agent, as near as it can stand.
    pub(crate) fn place_at(&mut self, terrain: &Terrain, point: (Vec2, f32)) {
        let spot = self.state.is_agent().then(|| terrain.standing_spot(self.size, point));
        match spot {
            Some(None) => self.halt(WalkerState::Trapped),
            Some(Some(_)) if self.state == WalkerState::Trapped => self.state = WalkerState::NeedsThink,
            _ => {}
        }
        self.spot = spot.flatten().unwrap_or(Spot::off_mesh(point.0, point.1));
    }

    pub(crate) fn halt(&mut self, state: WalkerState) {
        (self.route, self.steps_left, self.state) = (Vec::new(), 0, state);
    }

    /// Drops its route, to think again about its goal.
    pub(crate) fn restart(&mut self, tick: u32) {
        self.halt(if self.state == WalkerState::Trapped {
            WalkerState::Trapped
        } else {
            WalkerState::NeedsThink
        });
        (self.since, self.yields) = (tick, 0);
    }

    /// Sends a marker on its way.
    pub(crate) fn move_marker(&mut self, field: &Heightfield, to: Vec3, within: Duration, tick_hz: u32) {
        (self.aim, self.aim_height) = (field.to_plan_view(to), to.y);
        self.steps_left = (within.as_secs_f32() * tick_hz as f32).round().max(1.0) as u32;
    }

    pub(crate) fn is_still(&self) -> bool {
        self.velocity == Vec2::ZERO && self.vertical_speed == 0.0
    }

    pub(crate) fn motion(&self, field: &Heightfield) -> Motion {
        // Half the angle, with no trigonometry, which could differ from one machine to another.
        let half = (self.facing + Vec2::Y).normalize_or(Vec2::X);
        Motion {
            pose: Pose::new(
                field.to_world(self.spot.at, self.spot.height),
                Quat::from_xyzw(0.0, half.x, 0.0, half.y),
            ),
            linear_velocity: self.velocity.extend(self.vertical_speed).xzy(),
            angular_velocity: Vec3::ZERO,
        }
    }
}
