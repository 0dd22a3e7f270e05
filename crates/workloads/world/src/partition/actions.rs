//! Judging what a player asks to do. What is allowed goes to the log, and is confirmed only once it has come back from there.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fogline_physics::{Ray, cast_ray};
use fogline_protocol::{
    Malformed,
    physics::{put_vector, vector},
    world::{AcceptedAction, Action, Outcome, Rules, accepted_action, action, note, snapshot::Player},
};
use fogline_simulation::refused::{number, require};
use glam::Vec3Swizzles;

use super::{
    avatar_motor::max_ticks_ahead,
    interest_set::InterestSet,
    simulation::{PartitionSimulation, TrackedEntity},
};
use crate::{
    WorldState, avatar,
    rules::{LAG_COMPENSATION_WINDOW, MAX_OPEN_ACTIONS},
};

const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// Shots that may come at once, as after a lost packet.
const SHOT_BURST: u32 = 3;
/// The least time between actions of any kind, on average.
const ACTION_INTERVAL: Duration = Duration::from_millis(50);
/// A target is looked for among what is now within this many metres more than the range.
const TARGET_SEARCH_MARGIN_M: f32 = 30.0;
/// What a player's own figure may be over a limit by, since it has only a prediction of its avatar.
const LEEWAY_M: f32 = 1.0;

/// Allows one in each interval, and a burst.
#[derive(Debug, Default)]
struct RateLimit(Option<Instant>);

impl RateLimit {
    fn take(&mut self, now: Instant, interval: Duration, burst: u32) -> bool {
        let next = self.0.map_or(now, |next| next.max(now)) + interval;
        let is_allowed = next <= now + interval * burst;
        self.0 = if is_allowed { Some(next) } else { self.0 };
        is_allowed
    }
}

#[derive(Debug, Default)]
pub(super) struct Actions {
    /// In the order of their numbers.
    waiting: Vec<Action>,
    /// With when each was last written.
    unconfirmed: BTreeMap<u64, (AcceptedAction, Instant)>,
    /// The highest number that has come.
    newest: u64,
    shots: RateLimit,
    all: RateLimit,
}

fn refuse(interest_set: &mut InterestSet, number: u64, reason: String) {
    interest_set.send_message(note::What::Outcome(Outcome {
        number,
        refusal: Some(reason),
        ids: Vec::new(),
    }));
}

/// Tells the outcome of an action that the log has got past. Returns whether it has.
fn send_outcome(player: &Player, number: u64, interest_set: &mut InterestSet) -> bool {
    match player.outcomes.iter().find(|outcome| outcome.number >= number) {
        Some(outcome) if outcome.number == number => {
            interest_set.send_message(note::What::Outcome(outcome.clone()))
        }
        Some(_) => refuse(interest_set, number, "it did not reach the world's log".into()),
        None => return false,
    }
    true
}

impl Actions {
    pub(super) fn reset(&mut self) {
        (self.waiting, self.unconfirmed, self.newest) = Default::default();
    }

    /// Takes one that came at the time `clock`.
    pub(super) fn take(
        &mut self,
        mut action: Action,
        (player, rules): (&Player, &Rules),
        clock: f64,
        interest_set: &mut InterestSet,
    ) {
        if action.number <= self.newest || send_outcome(player, action.number, interest_set) {
            return;
        }
        self.newest = action.number;
        if action.avatar != player.avatar {
            refuse(
                interest_set,
                action.number,
                "it is for another's avatar, or for one that left the world before its outcome was known"
                    .into(),
            );
        } else if self.waiting.len() + self.unconfirmed.len() >= MAX_OPEN_ACTIONS {
            refuse(
                interest_set,
                action.number,
                format!("more than {MAX_OPEN_ACTIONS} actions have no outcome yet"),
            );
        } else if !action.at.is_finite() || action.at > clock + max_ticks_ahead(rules) {
            refuse(interest_set, action.number, "its time is ahead of the world's clock".into());
        } else {
            // No stamp puts it before its own arrival, or before the player's last.
            action.at = action.at.max(clock).max(self.waiting.last().map_or(0.0, |last| last.at));
            self.waiting.push(action);
        }
    }

    pub(super) fn due(&mut self, tick: u64) -> impl Iterator<Item = Action> {
        self.waiting.extract_if(.., move |action| action.at <= tick as f64)
    }

    /// Those that are to be written again.
    pub(super) fn unconfirmed(&mut self, now: Instant) -> impl Iterator<Item = AcceptedAction> {
        self.unconfirmed.values_mut().filter(move |(_, written)| now >= *written + RETRY_INTERVAL).map(
            move |(accepted_action, written)| {
                *written = now;
                accepted_action.clone()
            },
        )
    }

    pub(super) fn confirm_logged(&mut self, player: &Player, interest_set: &mut InterestSet) {
        self.unconfirmed.retain(|number, _| !send_outcome(player, *number, interest_set));
    }

    /// The deed to write, unless it is refused.
    pub(super) fn validate(
        &mut self,
        now: Instant,
        action: &Action,
        (world_state, session): (&WorldState, &str),
        simulation: &PartitionSimulation,
        interest_set: &mut InterestSet,
    ) -> Option<AcceptedAction> {
        let (player, avatar) = world_state.player(session)?;
        let what =
            self.check_rules(now, action, (world_state, session), (simulation, simulation.get(avatar.id)?));
        let what = what.map_err(|Malformed(reason)| refuse(interest_set, action.number, reason)).ok()?;
        let accepted_action = AcceptedAction {
            session: session.into(),
            visit: player.join.as_ref()?.visit,
            number: action.number,
            what: Some(what),
        };
        self.unconfirmed.insert(action.number, (accepted_action.clone(), now));
        Some(accepted_action)
    }

    fn check_rules(
        &mut self,
        now: Instant,
        action: &Action,
        (world_state, session): (&WorldState, &str),
        (simulation, avatar): (&PartitionSimulation, &TrackedEntity),
    ) -> Result<accepted_action::What, Malformed> {
        let rules = world_state.rules();
        let most_speed = rules.throw_speed * 1.001;
        require(
            self.all.take(now, ACTION_INTERVAL, MAX_OPEN_ACTIONS as u32),
            "the player is acting too often",
        )?;
        Ok(match action.what.ok_or_else(|| Malformed::new("the action is of an unknown kind"))? {
            action::What::Shot(shot) => {
                let interval = Duration::from_millis(rules.shot_interval_ms.into());
                let shot = resolve_shot(shot, rules, (simulation, avatar))?;
                require(self.shots.take(now, interval, SHOT_BURST), "the player is shooting too often")?;
                accepted_action::What::Shot(shot)
            }
            action::What::Place(place) => {
                let distance = vector(place.position).distance(avatar.motion.pose.position);
                require(distance <= rules.reach_m + LEEWAY_M, "that place is out of the avatar's reach")?;
                number("a placed object's speed", vector(place.velocity).length(), 0.0..=most_speed)?;
                accepted_action::What::Place(place)
            }
            action::What::Push(push) => {
                let gained = vector(push.impulse).length() / world_state.owned(session, push.id)?.body.mass;
                number("the speed that a push gives", gained, 0.0..=most_speed)?;
                accepted_action::What::Push(push)
            }
            action::What::Remove(bits) => {
                world_state.owned(session, bits).map(|_| accepted_action::What::Remove(bits))?
            }
        })
    }
}

/// Casts a shot into the past that its player saw.
fn resolve_shot(
    shot: action::Shot,
    rules: &Rules,
    (simulation, avatar): (&PartitionSimulation, &TrackedEntity),
) -> Result<accepted_action::Shot, Malformed> {
    let now = simulation.tick as f64;
    let past = now - LAG_COMPENSATION_WINDOW.as_secs_f64() * f64::from(rules.tick_hz)..=now;
    require(rules.shot_range_m > 0.0, "this world has no shots")?;
    require(
        past.contains(&shot.seen) && past.contains(&shot.from),
        "the time that the shot claims is outside the last second",
    )?;
    let from =
        avatar::eye(rules, avatar.pose_at(shot.from.max(shot.seen)).unwrap_or(avatar.motion.pose).position);
    let range = rules.shot_range_m.min(rules.interest_radius_m);
    let near = simulation
        .grid
        .near(from.xz(), range + TARGET_SEARCH_MARGIN_M)
        .filter_map(|(index, _)| simulation.at_index(index));
    let others = near
        .filter(|tracked| tracked.id != avatar.id)
        .filter_map(|tracked| Some((tracked.id, tracked.pose_at(shot.seen)?, &*tracked.body)));
    let ray = Ray::new(from, vector(shot.direction)).max_distance(range);
    let hit = cast_ray(others, ray)?;
    let to = hit.map_or_else(|| from + ray.direction.normalize() * range, |hit| hit.point);
    Ok(accepted_action::Shot {
        from: put_vector(from),
        to: put_vector(to),
        hit: hit.map(|hit| hit.id.to_bits()),
    })
}
