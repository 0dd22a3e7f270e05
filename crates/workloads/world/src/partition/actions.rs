//! Validates players' actions. An accepted action is written to the log, and confirmed only once it is read back.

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
/// How many shots may arrive at once, as they do after a lost packet.
const SHOT_BURST: u32 = 3;
/// The least time between actions of any kind, on average.
const ACTION_INTERVAL: Duration = Duration::from_millis(50);
/// Targets may have moved since a shot's time, so they are looked for this many metres beyond its range.
const TARGET_SEARCH_MARGIN_M: f32 = 30.0;
/// How far a player may exceed its reach, since it knows only a prediction of its avatar's position.
const LEEWAY_M: f32 = 1.0;

/// Allows one action in each interval on average, with bursts. Its times are in the world's ticks.
#[derive(Debug, Default)]
struct RateLimit {
    /// The time by which the actions allowed so far will have been paid for.
    paid_until: f64,
}

impl RateLimit {
    fn take(&mut self, now: f64, interval: f64, burst: u32) -> bool {
        let paid_until = self.paid_until.max(now);
        let is_allowed = paid_until <= now + interval * f64::from(burst - 1) + 1e-6;
        if is_allowed {
            self.paid_until = paid_until + interval;
        }
        is_allowed
    }
}

/// One player's actions that have no outcome yet, and its rate limits.
#[derive(Debug, Default)]
pub(super) struct Actions {
    /// The actions whose time has not come yet, in the order of their numbers.
    waiting: Vec<Action>,
    /// The accepted actions that the log has yet to show, each with the time when it was last written.
    unconfirmed: BTreeMap<u64, (AcceptedAction, Instant)>,
    /// The highest action number that has arrived.
    newest: u64,
    shots: RateLimit,
    all: RateLimit,
}

fn refuse(interest_set: &mut InterestSet, number: u64, reason: String) {
    interest_set.send_message(note::What::Outcome(Outcome {
        number,
        refusal: Some(reason),
        ..Outcome::default()
    }));
}

/// Sends an action's outcome, if the log has reached or passed that action. Returns whether it sent one.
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
        self.waiting = Vec::new();
        self.unconfirmed = BTreeMap::new();
        self.newest = 0;
    }

    /// Queues or refuses an action that arrived at the world time `clock`.
    pub(super) fn take(
        &mut self,
        mut action: Action,
        player: &Player,
        rules: &Rules,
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
            // Whatever its time stamp, an action never runs before it arrived, or before the player's previous one.
            action.at = action.at.max(clock).max(self.waiting.last().map_or(0.0, |last| last.at));
            self.waiting.push(action);
        }
    }

    pub(super) fn due(&mut self, tick: u64) -> impl Iterator<Item = Action> {
        self.waiting.extract_if(.., move |action| action.at <= tick as f64)
    }

    /// The accepted actions that are due to be written to the log again.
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

    /// Checks an action against the rules. Returns what to write to the log, or else sends the player a refusal.
    pub(super) fn validate(
        &mut self,
        now: Instant,
        action: &Action,
        world_state: &WorldState,
        session: &str,
        simulation: &PartitionSimulation,
        interest_set: &mut InterestSet,
    ) -> Option<AcceptedAction> {
        let (player, avatar) = world_state.player(session)?;
        let what = self.check_rules(action, world_state, session, simulation, simulation.get(avatar.id)?);
        let what = what.map_err(|Malformed(reason)| refuse(interest_set, action.number, reason)).ok()?;
        let accepted_action = AcceptedAction {
            session: session.into(),
            visit: player.join.as_ref()?.visit,
            number: action.number,
            shots_paid_until: self.shots.paid_until,
            what: Some(what),
        };
        self.unconfirmed.insert(action.number, (accepted_action.clone(), now));
        Some(accepted_action)
    }

    fn check_rules(
        &mut self,
        action: &Action,
        world_state: &WorldState,
        session: &str,
        simulation: &PartitionSimulation,
        avatar: &TrackedEntity,
    ) -> Result<accepted_action::What, Malformed> {
        let rules = world_state.rules();
        let max_speed = rules.throw_speed * 1.001;
        let now = simulation.tick as f64;
        let ticks = |interval: Duration| interval.as_secs_f64() * f64::from(rules.tick_hz);
        require(
            self.all.take(now, ticks(ACTION_INTERVAL), MAX_OPEN_ACTIONS as u32),
            "the player is acting too often",
        )?;
        Ok(match action.what.ok_or_else(|| Malformed::new("the action is of an unknown kind"))? {
            action::What::Shot(shot) => {
                let interval = ticks(Duration::from_millis(rules.shot_interval_ms.into()));
                // The log knows of shots in other partitions, and before the player joined again.
                self.shots.paid_until = self.shots.paid_until.max(world_state.shots_paid_until(session));
                let shot = resolve_shot(shot, rules, simulation, avatar)?;
                require(self.shots.take(now, interval, SHOT_BURST), "the player is shooting too often")?;
                accepted_action::What::Shot(shot)
            }
            action::What::Place(place) => {
                let distance = vector(place.position).distance(avatar.motion.pose.position);
                require(distance <= rules.reach_m + LEEWAY_M, "that place is out of the avatar's reach")?;
                number("a placed object's speed", vector(place.velocity).length(), 0.0..=max_speed)?;
                accepted_action::What::Place(place)
            }
            action::What::Push(push) => {
                let gained = vector(push.impulse).length()
                    / world_state.owned(session, push.id)?.body.mass_properties().mass;
                number("the speed that a push gives", gained, 0.0..=max_speed)?;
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
    simulation: &PartitionSimulation,
    avatar: &TrackedEntity,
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
