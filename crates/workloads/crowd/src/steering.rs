//! How an agent gets past the others in one step.
//!
//! It sidesteps those whom it would meet soon, and never walks into one that it touches. So that a crowd flows,
//! the higher of two in rank may lean a little on the other, who gives way and takes on that rank to clear its own
//! way. That is the priority inheritance of Okumura, Machida, Défago and Tamura (2019).

use fogline_navigation::{RectMesh, Spot};
use glam::Vec2;

use crate::{
    spatial_hash::{Disc, NeighbourBuffer, SpatialHash},
    walker::WalkerState,
};

/// How far ahead a meeting is foreseen, in seconds.
const HORIZON: f32 = 1.5;
/// The room that is wanted in passing, as a share of the two radii.
const PASSING_CLEARANCE: f32 = 1.15;
/// In how long a gap may be closed or an overlap is undone, in seconds.
const RELAXATION_SECONDS: f32 = 0.1;
/// How far one may lean on another, as a share of the smaller radius.
const MAX_LEAN_OVERLAP: f32 = 0.25;
/// How far one may be pressed into another on the way round a notch in a wall, as the same share.
const MAX_WALL_OVERLAP: f32 = 0.44;
/// An overlap below this, in metres, is left alone, so that a throng comes to rest.
const TOLERANCE: f32 = 0.01;
/// One who has nowhere to go stands still rather than move slower than this, in metres a second.
const MIN_IDLE_SPEED: f32 = 0.05;
/// How fast one who is pushed and held up backs off, in metres a second.
const RETREAT_SPEED: f32 = 1.0;
/// The low bits of a rank count down as it is passed on.
pub(crate) const RANK_HOPS: u32 = 15;
/// That of one who is squeezed, so that it can make room among those who stand still.
const CRAMPED_RANK: u32 = 2 * (RANK_HOPS + 1) + RANK_HOPS;
/// Two that overlap by more than this share of the smaller radius were put there, and pass through each other to part.
const PASS_THROUGH_OVERLAP: f32 = 0.75;
const MAX_CONTACTS: usize = 12;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Movement {
    pub(crate) spot: Spot,
    pub(crate) wanted: Vec2,
    /// The highest rank that it has taken on.
    pub(crate) rank: u32,
    /// Whether it is up against others, and none outranks it.
    pub(crate) has_right_of_way: bool,
    /// Whether it is up against one who is going the other way.
    pub(crate) is_opposed: bool,
    /// Whether any who are near have their goals on the far side of it from its own.
    pub(crate) sees_oncoming: bool,
    /// Whether any who are near have had to squeeze.
    pub(crate) sees_squeezing: bool,
    /// How many it has come up against who are already where it is going.
    pub(crate) arrived_contacts: u32,
}

/// The most speed that there may be towards a neighbour: by choice, and when a wall turns the step.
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

    /// Backs away from overlaps, but not into anyone else.
    fn constrain(&self, mut velocity: Vec2) -> Vec2 {
        for least in [f32::MIN, 0.0, 0.0] {
            for &VelocityLimit { towards, most, .. } in &self.limits[..self.count] {
                velocity -= towards * (velocity.dot(towards) - most.max(least)).max(0.0);
            }
        }
        velocity
    }

    /// How much of a velocity can be kept.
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
    let (time, room) =
        (offset.dot(closing) / closing.length_squared(), (own.radius + other.radius) * PASSING_CLEARANCE);
    let miss = offset - closing * time;
    let is_before_end = (own.wanted * time).length_squared() < own.spot.at.distance_squared(own.end);
    if !((time > 0.0) & (time < HORIZON) & (miss.length_squared() < room * room) & is_before_end) {
        return Vec2::ZERO;
    }
    // When it is nearly head on, both keep to the right.
    let right = closing.perp().normalize_or_zero();
    let across = miss.dot(right);
    let side = if across > 0.25 * room { -1.0 } else { 1.0 };
    let share = if other.wanted == Vec2::ZERO { 1.0 } else { 0.6 };
    right * side * (room + across * side) * share / time.max(0.2) * (1.0 - time / HORIZON)
}

pub(crate) fn movement(
    spatial_hash: &SpatialHash,
    place: usize,
    neighbours: &mut NeighbourBuffer,
    mesh: &RectMesh,
    seconds: f32,
) -> Movement {
    let own = &spatial_hash.discs[place];
    let (mut contacts, mut dodge, mut movement) =
        (VelocityLimits::default(), Vec2::ZERO, Movement { wanted: own.wanted, ..Movement::default() });
    let (mut shove, mut highest, mut retreat) = (Vec2::ZERO, None, None::<(u32, Vec2)>);
    let (relaxation, height) = (RELAXATION_SECONDS.max(2.0 * seconds), 0.75 * mesh.field().headroom());
    let (is_going, reach) = (own.wanted != Vec2::ZERO, own.gait.speed.max(1.0) * relaxation);
    spatial_hash.near(place, height, neighbours).for_each(|other| {
        let (offset, both) = (other.spot.at - own.spot.at, own.radius + other.radius);
        movement.sees_squeezing |= other.is_squeezing;
        if other.is_squeezing || own.is_squeezing && other.state != WalkerState::Marker {
            return;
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
            return;
        }
        let (gap, towards) = (
            offset.length() - both,
            offset.try_normalize().unwrap_or_else(|| separation_direction(own, other)),
        );
        highest = highest.max(Some(other.rank));
        if gap < -MAX_LEAN_OVERLAP * own.radius.min(other.radius) - TOLERANCE {
            movement.rank = movement.rank.max(CRAMPED_RANK);
        }
        if gap < -PASS_THROUGH_OVERLAP * own.radius.min(other.radius) && other.state.is_agent() {
            return shove += towards * gap / relaxation;
        }
        movement.arrived_contacts += u32::from(is_at_own_goal && gap < 0.25 * both);
        movement.is_opposed |=
            gap < 0.1 * both && own.wanted.dot(towards) > 0.0 && own.wanted.dot(other.wanted) < 0.0;
        if other.rank > own.rank && gap < -2.0 * TOLERANCE && other.wanted.dot(towards) < 0.0 {
            retreat = retreat.filter(|(rank, _)| *rank > other.rank).or(Some((other.rank, other.wanted)));
        }
        let lean = if own.rank > other.rank { MAX_LEAN_OVERLAP * own.radius.min(other.radius) } else { 0.0 };
        let room = if gap + lean < 0.0 { (gap + lean + TOLERANCE / 2.0).min(0.0) } else { gap + lean };
        let room = if room > -TOLERANCE / 2.0 { room.max(0.0) } else { room };
        let leaving = if room > 0.0 { other.velocity.dot(towards).max(0.0) } else { 0.0 };
        let (most, at_worst) = (
            room / relaxation + 0.8 * leaving,
            (gap + MAX_WALL_OVERLAP * own.radius.min(other.radius)) / relaxation,
        );
        contacts.add(VelocityLimit { towards, most, at_worst: at_worst.max(most) });
        if gap < 0.0 && other.rank & RANK_HOPS > 0 {
            movement.rank = movement.rank.max(other.rank - 1);
        }
    });
    movement.has_right_of_way = highest.is_some_and(|highest| highest <= own.rank);
    let wanted = (own.wanted + dodge.clamp_length_max(own.gait.speed)).clamp_length_max(own.wanted.length());
    let velocity = own.velocity + (wanted - own.velocity).clamp_length_max(own.gait.acceleration * seconds);
    // A push alone can wedge it in a notch of a wall. Whoever pushes is heading where the way goes on.
    let velocity = retreat
        .filter(|_| own.velocity.length() < RETREAT_SPEED / 2.0)
        .map_or(velocity, |(_, way)| way.normalize() * RETREAT_SPEED);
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

/// A direction from one to the other of two that are at the very same place.
fn separation_direction(own: &Disc, other: &Disc) -> Vec2 {
    let mix = (own.order ^ other.order).wrapping_mul(0x9e37_79b9);
    let way = Vec2::new((mix >> 24) as f32 - 127.5, (mix >> 16 & 0xff) as f32 - 127.5).normalize();
    if own.order < other.order { way } else { -way }
}
