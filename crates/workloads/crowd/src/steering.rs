//! How an agent gets past the others in one step.
//!
//! An agent sidesteps the neighbours that it would soon meet, and never walks into one that it touches. So that a crowd
//! flows, the higher of two in rank may lean a little on the other, which gives way and inherits that rank to clear its
//! own path. That is the priority inheritance of Okumura, Machida, Défago and Tamura (2019).

use fogline_navigation::{RectMesh, Spot};
use glam::Vec2;

use crate::{
    spatial_hash::{Disc, NeighbourBuffer, SpatialHash},
    walker::WalkerState,
};

/// How far ahead a meeting is foreseen, in seconds.
const HORIZON: f32 = 1.5;
/// The distance that two agents want between their centres as they pass, as a share of the sum of their radii.
const PASSING_CLEARANCE: f32 = 1.15;
/// The time over which a gap may be closed or an overlap is undone, in seconds.
const RELAXATION_SECONDS: f32 = 0.1;
/// How far an agent may lean into another, as a share of the smaller radius.
const MAX_LEAN_OVERLAP: f32 = 0.25;
/// How far a notch in a wall may press an agent into another, as a share of the smaller radius.
const MAX_WALL_OVERLAP: f32 = 0.44;
/// An overlap below this, in metres, is left alone, so that a dense crowd comes to rest.
const TOLERANCE: f32 = 0.01;
/// An agent with nowhere to go stands still rather than move slower than this, in metres a second.
const MIN_IDLE_SPEED: f32 = 0.05;
/// How fast an agent backs off when it is pushed and held up, in metres a second.
const RETREAT_SPEED: f32 = 1.0;
/// The mask of a rank's low bits, which count down each time that the rank is inherited.
pub(crate) const RANK_HOPS: u32 = 15;
/// The rank of an agent that others press too hard, which lets it make room among agents that stand still.
const CRAMPED_RANK: u32 = 2 * (RANK_HOPS + 1) + RANK_HOPS;
/// Agents that overlap by more than this share of the smaller radius were placed so, and may pass through each other.
const PASS_THROUGH_OVERLAP: f32 = 0.75;
const MAX_CONTACTS: usize = 12;

/// Where steering takes an agent in one step, and what it has noticed of its neighbours.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Movement {
    pub(crate) spot: Spot,
    pub(crate) wanted: Vec2,
    /// The highest rank that the agent has inherited.
    pub(crate) rank: u32,
    /// Whether the agent is up against others, and none outranks it.
    pub(crate) has_right_of_way: bool,
    /// Whether the agent is up against one that is going the other way.
    pub(crate) is_opposed: bool,
    /// Whether any moving neighbour's goal lies in the opposite direction from the agent's own.
    pub(crate) sees_oncoming: bool,
    /// Whether any neighbour is squeezing through others.
    pub(crate) sees_squeezing: bool,
    /// How many neighbours the agent is up against that are already at its goal.
    pub(crate) arrived_contacts: u32,
}

/// The limit on an agent's speed towards a neighbour: `most` by choice, and `at_worst` when a wall deflects the step.
#[derive(Clone, Copy, Default)]
struct VelocityLimit {
    towards: Vec2,
    most: f32,
    at_worst: f32,
}

#[derive(Default)]
struct VelocityLimits {
    limits: [VelocityLimit; MAX_CONTACTS],
    count: usize,
}

impl VelocityLimits {
    fn add(&mut self, limit: VelocityLimit) {
        if self.count < MAX_CONTACTS {
            self.limits[self.count] = limit;
            self.count += 1;
        } else if let Some(loosest) = self
            .limits
            .iter_mut()
            .max_by(|a, b| a.most.total_cmp(&b.most))
            .filter(|loosest| loosest.most > limit.most)
        {
            *loosest = limit;
        }
    }

    /// Adjusts a velocity so that the agent backs away from overlaps, but not into another neighbour.
    fn constrain(&self, mut velocity: Vec2) -> Vec2 {
        for least in [f32::MIN, 0.0, 0.0] {
            for &VelocityLimit { towards, most, .. } in &self.limits[..self.count] {
                velocity -= towards * (velocity.dot(towards) - most.max(least)).max(0.0);
            }
        }
        velocity
    }

    /// The share of a velocity that can be kept within every `at_worst` limit.
    fn share(&self, velocity: Vec2) -> f32 {
        let shares = self.limits[..self.count]
            .iter()
            .map(|limit| (limit.at_worst.max(0.0) + 0.002) / velocity.dot(limit.towards));
        shares.filter(|share| *share > 0.0).fold(1.0, f32::min)
    }
}

/// The change of velocity that takes `own` clear of `other`, which is `offset` away.
fn sidestep(own: &Disc, other: &Disc, offset: Vec2) -> Vec2 {
    let closing = own.wanted - other.velocity;
    let time = offset.dot(closing) / closing.length_squared();
    let clearance = (own.radius + other.radius) * PASSING_CLEARANCE;
    let miss = offset - closing * time;
    let is_before_end = (own.wanted * time).length_squared() < own.spot.at.distance_squared(own.end);
    if !((time > 0.0) & (time < HORIZON) & (miss.length_squared() < clearance * clearance) & is_before_end) {
        return Vec2::ZERO;
    }
    // When two agents meet nearly head on, both keep to the right.
    let right = closing.perp().normalize_or_zero();
    let across = miss.dot(right);
    let side = if across > 0.25 * clearance { -1.0 } else { 1.0 };
    let share = if other.wanted == Vec2::ZERO { 1.0 } else { 0.6 };
    right * side * (clearance + across * side) * share / time.max(0.2) * (1.0 - time / HORIZON)
}

/// Steers the agent at index `place` of the sorted discs through one step. `obstacles` stand for the moving ones near it.
pub(crate) fn movement(
    spatial_hash: &SpatialHash,
    place: usize,
    neighbours: &mut NeighbourBuffer,
    obstacles: &[Disc],
    mesh: &RectMesh,
    seconds: f32,
) -> Movement {
    let own = &spatial_hash.discs[place];
    let mut contacts = VelocityLimits::default();
    let mut dodge = Vec2::ZERO;
    let mut movement = Movement { wanted: own.wanted, ..Movement::default() };
    let mut shove = Vec2::ZERO;
    let mut highest = None;
    let mut retreat: Option<(u32, Vec2)> = None;
    let relaxation = RELAXATION_SECONDS.max(2.0 * seconds);
    let height = 0.75 * mesh.field().headroom();
    let is_going = own.wanted != Vec2::ZERO;
    let reach = own.gait.speed.max(1.0) * relaxation;
    for other in spatial_hash.near(place, height, neighbours).chain(obstacles) {
        let offset = other.spot.at - own.spot.at;
        let both = own.radius + other.radius;
        movement.sees_squeezing |= other.is_squeezing;
        if other.is_squeezing || own.is_squeezing && other.state != WalkerState::Marker {
            continue;
        }
        let is_nearer = || other.spot.at.distance_squared(own.end) < own.spot.at.distance_squared(own.end);
        let is_at_own_goal = is_going
            && match other.state {
                WalkerState::Arrived => {
                    other.end.distance(own.end) < both && (other.end == own.end || is_nearer())
                }
                WalkerState::Marker | WalkerState::Ghost | WalkerState::Trapped => {
                    other.spot.at.distance(own.end) < both
                }
                _ => false,
            };
        if is_going && !is_at_own_goal {
            dodge += sidestep(own, other, offset);
        }
        movement.sees_oncoming |=
            other.wanted != Vec2::ZERO && (own.end - own.spot.at).dot(other.end - own.spot.at) < 0.0;
        if offset.length_squared() > (both + reach) * (both + reach) {
            continue;
        }
        let gap = offset.length() - both;
        let towards = offset.try_normalize().unwrap_or_else(|| separation_direction(own, other));
        highest = highest.max(Some(other.rank));
        if gap < -MAX_LEAN_OVERLAP * own.radius.min(other.radius) - TOLERANCE {
            movement.rank = movement.rank.max(CRAMPED_RANK);
        }
        if gap < -PASS_THROUGH_OVERLAP * own.radius.min(other.radius) && other.state.is_agent() {
            shove += towards * gap / relaxation;
            continue;
        }
        movement.arrived_contacts += u32::from(is_at_own_goal && gap < 0.25 * both);
        movement.is_opposed |=
            gap < 0.1 * both && own.wanted.dot(towards) > 0.0 && own.wanted.dot(other.wanted) < 0.0;
        if other.rank > own.rank && gap < -2.0 * TOLERANCE && other.wanted.dot(towards) < 0.0 {
            retreat = retreat.filter(|(rank, _)| *rank > other.rank).or(Some((other.rank, other.wanted)));
        }
        let lean = if own.rank > other.rank { MAX_LEAN_OVERLAP * own.radius.min(other.radius) } else { 0.0 };
        let slack = if gap + lean < 0.0 { (gap + lean + TOLERANCE / 2.0).min(0.0) } else { gap + lean };
        let slack = if slack > -TOLERANCE / 2.0 { slack.max(0.0) } else { slack };
        let leaving = if slack > 0.0 { other.velocity.dot(towards).max(0.0) } else { 0.0 };
        let most = slack / relaxation + 0.8 * leaving;
        let at_worst = (gap + MAX_WALL_OVERLAP * own.radius.min(other.radius)) / relaxation;
        contacts.add(VelocityLimit { towards, most, at_worst: at_worst.max(most) });
        if gap < 0.0 && other.rank & RANK_HOPS > 0 {
            movement.rank = movement.rank.max(other.rank - 1);
        }
    }
    movement.has_right_of_way = highest.is_some_and(|highest| highest <= own.rank);
    let wanted = (own.wanted + dodge.clamp_length_max(own.gait.speed)).clamp_length_max(own.wanted.length());
    let velocity = own.velocity + (wanted - own.velocity).clamp_length_max(own.gait.acceleration * seconds);
    // A push alone can wedge an agent in a notch of a wall, so it backs off in the direction that the pusher wants.
    let velocity = retreat
        .filter(|_| own.velocity.length() < RETREAT_SPEED / 2.0)
        .map_or(velocity, |(_, direction)| direction.normalize() * RETREAT_SPEED);
    let velocity = contacts
        .constrain(if shove == Vec2::ZERO { velocity } else { shove })
        .clamp_length_max(own.gait.speed.max(own.velocity.length()).max(1.0));
    movement.spot = if velocity == Vec2::ZERO { own.spot } else { mesh.slide(own.spot, velocity * seconds) };
    // A wall can turn the step towards someone.
    let step = movement.spot.at - own.spot.at;
    let share = contacts.share(step / seconds);
    if share < 0.05 || !is_going && own.velocity.length().max(step.length() / seconds) < MIN_IDLE_SPEED {
        movement.spot = own.spot;
    } else if share < 1.0 {
        movement.spot = mesh.slide(own.spot, step * share);
    }
    movement
}

/// A direction from `own` to `other`, for two agents that are at the very same place.
fn separation_direction(own: &Disc, other: &Disc) -> Vec2 {
    let mix = (own.order ^ other.order).wrapping_mul(0x9e37_79b9);
    let direction = Vec2::new((mix >> 24) as f32 - 127.5, (mix >> 16 & 0xff) as f32 - 127.5).normalize();
    if own.order < other.order { direction } else { -direction }
}
