//! Moves every member of a crowd by one step.

use fogline_navigation::{Spot, Waypoint};
use fogline_protocol::{Motion, ObjectId};
use glam::Vec2;

use crate::{
    Crowd,
    steering::{HOPS, Stride, stride},
    throng::{Disc, Found},
    walker::{State, Walker},
};

/// An agent has arrived within this share of its radius.
const ARRIVAL: f32 = 0.5;
/// How long an agent leans on those who have arrived at its goal, before it has arrived too.
const JOINING_SECONDS: u32 = 2;
/// An agent is stalled below this many metres a second, or this share of a top speed that is under one.
const STALLED_SHARE: f32 = 0.15;
const MAX_YIELDS: u32 = 3;
/// An agent that is within this many of its radii of a corner is at the head of any queue for it.
const GAP_RADII: f32 = 4.0;
/// In radians a second, for small angles.
const TURN_RATE: f32 = 8.0;
/// A marker gives way to nobody. A shadow's own part moves it out of the way of those who lean on it.
const MARKER_RANK: u32 = u32::MAX;
const SHADOW_RANK: u32 = HOPS + 1;

impl Walker {
    /// The velocity that it would have alone.
    fn wanted(&self, seconds: f32) -> Vec2 {
        let (way, gait) = (self.aim - self.spot.at, self.gait);
        match self.route.len() {
            0 if self.steps_left > 0 && self.state.is_agent() => self.facing * gait.speed,
            0 => Vec2::ZERO,
            1 => {
                way.normalize_or_zero()
                    * gait
                        .speed
                        .min((1.6 * gait.acceleration * way.length()).sqrt())
                        .min(way.length() / seconds)
            }
            _ => way.normalize_or_zero() * gait.speed.min(way.length() / seconds),
        }
    }

    /// Whoever has been on the way for longest goes first, so that nobody waits for ever.
    fn own_rank(&self, id: ObjectId, tick: u32, tick_hz: u32) -> u32 {
        match self.state {
            State::Marker | State::Trapped => MARKER_RANK,
            State::Shadow => SHADOW_RANK,
            _ if self.route.is_empty() => 0,
            _ => {
                let age = (tick / tick_hz).wrapping_sub(self.since / tick_hz).min(2_046) + 1;
                age << 20 | (id.index() as u32).wrapping_mul(40_503) << 16 >> 12 | HOPS
            }
        }
    }

    /// One who has the right of way and gets nowhere has wedged someone in a corner, or met more than it can push. It
    /// lets the others try. If that keeps happening, it squeezes through them, so that no crowd ever locks. So does
    /// one who is held up for long at a gap, or by those who go the other way.
    fn mind_stall(&mut self, stride: &Stride, tick: u32, tick_hz: u32) {
        let is_slow = self.velocity.dot(stride.wanted)
            < STALLED_SHARE * stride.wanted.length() * self.gait.speed.min(1.0);
        let is_held_up = is_slow && stride.supports == 0 && !self.route.is_empty();
        let has_turn = stride.has_right_of_way || self.yields >= MAX_YIELDS;
        let is_queuing = self.route.len() > 1 && !stride.sees_oncoming;
        let is_at_gap = |radii: f32| is_queuing && self.aim.distance(self.spot.at) < radii * self.radius;
        // This counts quarters of a step. One who is jostled moves in fits, so a good step takes off only one.
        self.stalled = match is_held_up {
            // The gap is known to be clogged, so there is little use in waiting.
            true if stride.sees_squeezing && is_at_gap(2.0 * GAP_RADII) => self.stalled.saturating_add(24),
            true if has_turn => self.stalled.saturating_add(4),
            true if is_at_gap(GAP_RADII) => self.stalled.saturating_add(2),
            // Two streams take turns at a door, which is slow without being locked.
            true if stride.is_opposed => self.stalled.saturating_add(u32::from(tick.is_multiple_of(4))),
            _ => self.stalled.saturating_sub(1),
        };
        if self.stalled > 4 * tick_hz {
            self.stalled = 0;
            if self.yields < MAX_YIELDS {
                self.since = if has_turn { tick } else { self.since };
                self.yields += 1;
            } else {
                let (room, gait) = (4.0 * self.radius, self.gait);
                let seconds = room / gait.speed.max(0.1) + gait.speed / gait.acceleration;
                self.steps_left = (seconds.min(5.0) * tick_hz as f32) as u32;
            }
        }
    }

    fn glide(&self) -> Spot {
        match self.steps_left {
            0 => self.spot,
            1 => Spot::loose(self.aim, self.aim_height),
            steps => {
                let (at, height) = (self.spot.at, self.spot.height);
                Spot::loose(
                    at + (self.aim - at) / steps as f32,
                    height + (self.aim_height - height) / steps as f32,
                )
            }
        }
    }

    fn turn(&mut self, towards: Vec2, seconds: f32) {
        let Some(towards) = towards.try_normalize() else { return };
        let most = TURN_RATE * seconds;
        self.facing = if self.facing.distance_squared(towards) <= most * most {
            towards
        } else {
            (self.facing + self.facing.perp() * most.copysign(self.facing.perp_dot(towards))).normalize()
        };
    }
}

impl Crowd {
    pub(crate) fn walk(&mut self, moved: &mut dyn FnMut(ObjectId, Motion)) {
        let (is_turn_of, seconds) = (self.is_turn_of(), 1.0 / self.tick_hz as f32);
        let Self { terrain: Some(terrain), walkers, throng, strides, .. } = self else { return };
        throng.unsorted.clear();
        for (id, walker) in walkers.iter().filter(|(_, walker)| walker.radius > 0.0) {
            let Walker { spot, radius, velocity, end, gait, state, size, .. } = *walker;
            let (wanted, rank) =
                (walker.wanted(seconds), walker.own_rank(id, self.tick, self.tick_hz).max(walker.rank));
            // One that stands still looks about only now and then.
            let is_awake =
                wanted != Vec2::ZERO || velocity != Vec2::ZERO || walker.rank > 0 || is_turn_of(id);
            let is_active = is_awake && state.is_agent() && state != State::Trapped;
            throng.unsorted.push(Disc {
                order: throng.unsorted.len() as u32,
                spot,
                radius,
                velocity,
                wanted,
                end,
                gait,
                rank,
                state,
                size,
                is_squeezing: walker.steps_left > 0 && !walker.route.is_empty(),
                is_active,
            });
        }
        throng.sort();
        let mut found = Found::default();
        let [sorted, strides] = strides;
        sorted.clear();
        sorted.extend(throng.discs.iter().enumerate().map(|(place, disc)| match disc.is_active {
            true => stride(throng, place, &mut found, terrain.mesh(disc.size), seconds),
            false => Stride { spot: disc.spot, ..Stride::default() },
        }));
        strides.clear();
        strides.extend(throng.places.iter().map(|place| sorted[*place as usize]));

        let mut strides = strides.iter();
        for (id, walker) in walkers.iter_mut() {
            let steered = if walker.radius > 0.0 { strides.next() } else { None };
            let stride = match steered.filter(|_| walker.state.is_agent()) {
                Some(stride) => *stride,
                None => Stride { spot: walker.glide(), wanted: walker.velocity, ..Stride::default() },
            };
            (walker.rank, walker.steps_left) = (stride.rank, walker.steps_left.saturating_sub(1));
            if !(walker.is_still() && stride.spot == walker.spot) {
                walker.velocity = (stride.spot.at - walker.spot.at) / seconds;
                (walker.rise, walker.spot) =
                    ((stride.spot.height - walker.spot.height) / seconds, stride.spot);
                walker.turn(stride.wanted, seconds);
                if walker.state != State::Shadow {
                    moved(id, walker.motion(terrain.field()));
                }
            }
            walker.mind_stall(&stride, self.tick, self.tick_hz);
            let is_at_end = walker.route.len() == 1
                && walker.state != State::Lost
                && walker.end.distance_squared(walker.spot.at) < (ARRIVAL * walker.radius).powi(2);
            walker.held = if stride.supports > 0 { walker.held.saturating_add(1) } else { 0 };
            // Were one support enough at once, a throng would grow as a queue, and not as a ball.
            let has_joined = stride.supports >= 3 || walker.held > JOINING_SECONDS * self.tick_hz;
            let is_on_floor = |end: &Waypoint| {
                (end.height_mm as f32 / 1e3 - walker.spot.height).abs() < terrain.field().headroom()
            };
            if is_at_end || has_joined && walker.route.first().is_some_and(is_on_floor) {
                self.finished.push(id);
            }
        }
    }
}
