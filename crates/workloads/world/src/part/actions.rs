//! Judging what a player asks to do. What is allowed goes to the log, and is confirmed only once it has come back from there.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fogline_physics::{Ray, cast_ray};
use fogline_protocol::{
    Malformed,
    physics::{put_vector, vector},
    world::{Action, Deed, Outcome, Rules, action, deed, note, snapshot::Player},
};
use fogline_simulation::refused::{number, unless};
use glam::Vec3Swizzles;

use super::{
    sight::Sight,
    stage::{Known, Stage},
    walker::most_ahead,
};
use crate::{
    Register, avatar,
    rules::{HISTORY, MAX_OPEN_ACTIONS},
};

const REPEAT: Duration = Duration::from_millis(500);
/// Shots that may come at once, as after a lost packet.
const SHOT_BURST: u32 = 3;
/// The least time between actions of any kind, on average.
const ACTION_INTERVAL: Duration = Duration::from_millis(50);
/// A target is looked for among what is now within this many metres more than the range.
const STRAYING: f32 = 30.0;
/// What a player's own figure may be over a limit by, since it has only a prediction of its avatar.
const LEEWAY_M: f32 = 1.0;

/// Allows one in each interval, and a burst.
#[derive(Debug, Default)]
struct Ration(Option<Instant>);

impl Ration {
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
    unconfirmed: BTreeMap<u64, (Deed, Instant)>,
    /// The highest number that has come.
    newest: u64,
    shots: Ration,
    all: Ration,
}

fn refuse(sight: &mut Sight, number: u64, reason: String) {
    sight.say(note::What::Outcome(Outcome { number, refusal: Some(reason), ids: Vec::new() }));
}

/// Tells the outcome of an action that the log has got past. Returns whether it has.
fn answer(player: &Player, number: u64, sight: &mut Sight) -> bool {
    match player.outcomes.iter().find(|outcome| outcome.number >= number) {
        Some(outcome) if outcome.number == number => sight.say(note::What::Outcome(outcome.clone())),
        Some(_) => refuse(sight, number, "it did not reach the world's log".into()),
        None => return false,
    }
    true
}

impl Actions {
    pub(super) fn forget(&mut self) {
        (self.waiting, self.unconfirmed, self.newest) = Default::default();
    }

    /// Takes one that came at the time `clock`.
    pub(super) fn take(
        &mut self,
        mut action: Action,
        (player, rules): (&Player, &Rules),
        clock: f64,
        sight: &mut Sight,
    ) {
        if action.number <= self.newest || answer(player, action.number, sight) {
            return;
        }
        self.newest = action.number;
        if action.avatar != player.avatar {
            refuse(
                sight,
                action.number,
                "it is for another's avatar, or for one that left the world before its outcome was known"
                    .into(),
            );
        } else if self.waiting.len() + self.unconfirmed.len() >= MAX_OPEN_ACTIONS {
            refuse(sight, action.number, format!("more than {MAX_OPEN_ACTIONS} actions have no outcome yet"));
        } else if !action.at.is_finite() || action.at > clock + most_ahead(rules) {
            refuse(sight, action.number, "its time is ahead of the world's clock".into());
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
    pub(super) fn unconfirmed(&mut self, now: Instant) -> impl Iterator<Item = Deed> {
        self.unconfirmed.values_mut().filter(move |(_, written)| now >= *written + REPEAT).map(
            move |(deed, written)| {
                *written = now;
                deed.clone()
            },
        )
    }

    pub(super) fn settle(&mut self, player: &Player, sight: &mut Sight) {
        self.unconfirmed.retain(|number, _| !answer(player, *number, sight));
    }

    /// The deed to write, unless it is refused.
    pub(super) fn judge(
        &mut self,
        now: Instant,
        action: &Action,
        (register, session): (&Register, &str),
        stage: &Stage,
        sight: &mut Sight,
    ) -> Option<Deed> {
        let (player, avatar) = register.player(session)?;
        let what = self.allow(now, action, (register, session), (stage, stage.get(avatar.id)?));
        let what = what.map_err(|Malformed(reason)| refuse(sight, action.number, reason)).ok()?;
        let deed = Deed {
            session: session.into(),
            visit: player.join.as_ref()?.visit,
            number: action.number,
            what: Some(what),
        };
        self.unconfirmed.insert(action.number, (deed.clone(), now));
        Some(deed)
    }

    fn allow(
        &mut self,
        now: Instant,
        action: &Action,
        (register, session): (&Register, &str),
        (stage, avatar): (&Stage, &Known),
    ) -> Result<deed::What, Malformed> {
        let rules = register.rules();
        let most_speed = rules.throw_speed * 1.001;
        unless(
            self.all.take(now, ACTION_INTERVAL, MAX_OPEN_ACTIONS as u32),
            "the player is acting too often",
        )?;
        Ok(match action.what.ok_or_else(|| Malformed::new("the action is of an unknown kind"))? {
            action::What::Shot(shot) => {
                let interval = Duration::from_millis(rules.shot_interval_ms.into());
                let shot = aim(shot, rules, (stage, avatar))?;
                unless(self.shots.take(now, interval, SHOT_BURST), "the player is shooting too often")?;
                deed::What::Shot(shot)
            }
            action::What::Place(place) => {
                let distance = vector(place.position).distance(avatar.motion.pose.position);
                unless(distance <= rules.reach_m + LEEWAY_M, "that place is out of the avatar's reach")?;
                number("a placed object's speed", vector(place.velocity).length(), 0.0..=most_speed)?;
                deed::What::Place(place)
            }
            action::What::Push(push) => {
                let gained = vector(push.impulse).length() / register.owned(session, push.id)?.body.mass;
                number("the speed that a push gives", gained, 0.0..=most_speed)?;
                deed::What::Push(push)
            }
            action::What::Remove(bits) => register.owned(session, bits).map(|_| deed::What::Remove(bits))?,
        })
    }
}

/// Casts a shot into the past that its player saw.
fn aim(
    shot: action::Shot,
    rules: &Rules,
    (stage, avatar): (&Stage, &Known),
) -> Result<deed::Shot, Malformed> {
    let now = stage.tick as f64;
    let past = now - HISTORY.as_secs_f64() * f64::from(rules.tick_hz)..=now;
    unless(rules.shot_range_m > 0.0, "this world has no shots")?;
    unless(
        past.contains(&shot.seen) && past.contains(&shot.from),
        "the time that the shot claims is outside the last second",
    )?;
    let from =
        avatar::eye(rules, avatar.pose_at(shot.from.max(shot.seen)).unwrap_or(avatar.motion.pose).position);
    let range = rules.shot_range_m.min(rules.interest_radius_m);
    let near = stage.grid.near(from.xz(), range + STRAYING).filter_map(|(index, _)| stage.at_index(index));
    let others = near
        .filter(|known| known.id != avatar.id)
        .filter_map(|known| Some((known.id, known.pose_at(shot.seen)?, &*known.body)));
    let ray = Ray::new(from, vector(shot.direction)).max_distance(range);
    let hit = cast_ray(others, ray)?;
    let to = hit.map_or_else(|| from + ray.direction.normalize() * range, |hit| hit.point);
    Ok(deed::Shot { from: put_vector(from), to: put_vector(to), hit: hit.map(|hit| hit.id.to_bits()) })
}
