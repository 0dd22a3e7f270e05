//! Checks on what a peer sends.
//!
//! They keep a peer from harming the game, and catch one that is broken. One that lies within them is not caught:
//! only simulating the group again could do that.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use fogline_protocol::{
    Malformed, Seq,
    lease::{State, View, view::Policy},
    limits::MAX_PENDING_COMMANDS,
};
use fogline_replication::Sample;
use fogline_simulation::Description;
use glam::Vec3;

use crate::{Viewer, command_log::CommandLog, source::TickEvents};

/// How far past its lead a peer may have run.
const AHEAD_SECONDS: f64 = 1.5;
/// How long a peer may leave a command unapplied.
const COMMAND_DEADLINE_SECONDS: f64 = 5.0;
/// An object may be this much further on than its speed explains.
const SLACK_METRES: f32 = 2.0;
/// Between two samples, an object may have gone at the speed limit for this long.
const UNSEEN_SECONDS: f32 = 0.25;
/// The most by which rounding changes a speed, in metres a second.
const SLACK_SPEED: f32 = 5.0;
/// A falling object may pass the speed limit. It may have fallen for this long before a sample says that it falls.
const FALLING_SECONDS: f32 = 3.0;
/// Up to this tolerance, a stream's error stays within [`SLACK_METRES`].
const DENSE_TOLERANCE_MM: u32 = 100;
const MAX_METRES: f32 = 1e7;
const MAX_EVENT_COST: usize = 262_144;
/// A state that has been overtaken by this many others is not believed.
const REMEMBERED_TICKS: usize = 1_024;

/// What one sample, or the screen, says of an object.
#[derive(Debug, Clone, Copy)]
struct Observation {
    tick: f64,
    applied: Seq,
    position: Vec3,
    velocity: Vec3,
    /// Whether this was taken from the screen, in which case the object may have done anything since.
    is_first: bool,
    is_falling: bool,
    /// The most that the object's real speed can be. Slack is not carried between observations, or it would add up.
    top_speed: f32,
}

/// What is known of one object.
#[derive(Debug, Clone, Copy, Default)]
struct Record {
    latest: Option<Observation>,
    /// The observation before the latest, to check a sample that arrives out of order.
    earlier: Option<Observation>,
    /// The last command that may have teleported the object.
    placed: Seq,
}

#[derive(Debug)]
pub(crate) struct PeerValidator {
    max_speed: f32,
    tick_hz: f64,
    /// The gravity on screen, and the gravity after the latest commands.
    gravities: [Vec3; 2],
    /// The strength of the greatest gravity that the group has had.
    max_gravity: f32,
    /// The game has asked for a stream in which an object may move unseen for any time.
    pub(crate) is_sparse: bool,
    /// A record for each object, by index.
    objects: Vec<Record>,
    issued: Seq,
    /// So many commands are not yet known to be on screen that the game's own would soon be refused.
    is_backlogged: bool,
    /// The tick by which each of these commands must have been applied.
    command_deadlines: VecDeque<(f64, Seq)>,
    /// The last command that the peer had applied before each recent tick.
    progress: BTreeMap<u64, Seq>,
    /// The furthest tick that the peer may have reached.
    horizon: f64,
    /// The cost of the events that wait to be shown. `None` until they have been counted in this frame.
    event_cost: Option<usize>,
}

pub(crate) fn is_sparse(view: &View) -> bool {
    view.policy() == Policy::Periodic || !view.focus.is_empty() || view.tolerance_mm > DENSE_TOLERANCE_MM
}

fn nonsense<T>(what: impl Into<String>) -> Result<T, Malformed> {
    Err(Malformed(what.into()))
}

impl PeerValidator {
    pub(crate) fn new<D: Description>(
        max_speed: f32,
        tick_hz: u32,
        viewer: &Viewer<D>,
        command_log: &CommandLog<D>,
    ) -> Self {
        // A peer begins from the screen or later.
        let progress = [((viewer.time() as u64).saturating_sub(tick_hz.into()), Seq(0))].into();
        let mut validator = Self {
            max_speed,
            tick_hz: tick_hz.into(),
            objects: Vec::new(),
            gravities: [Vec3::ZERO; 2],
            max_gravity: 0.0,
            is_sparse: false,
            is_backlogged: false,
            issued: command_log.trimmed_to(),
            command_deadlines: VecDeque::new(),
            progress,
            horizon: 0.0,
            event_cost: None,
        };
        validator.follow(command_log, viewer.time(), 1.0, Duration::ZERO);
        // A hand-over can take a while to begin.
        validator.command_deadlines.clear();
        for (id, motion) in viewer
            .interpolated
            .ids()
            .filter_map(|id| Some((id, viewer.interpolated.without_predictions(id)?)))
        {
            let position = motion.pose.position;
            let velocity = motion.linear_velocity;
            let observation = Observation {
                tick: viewer.time(),
                applied: command_log.trimmed_to(),
                position,
                velocity,
                is_first: true,
                is_falling: false,
                top_speed: velocity.length() + SLACK_SPEED,
            };
            validator.objects[id.index()].latest = Some(observation);
        }
        validator
    }

    /// Records the frame's commands, and the time on screen and its rate.
    pub(crate) fn follow<D: Description>(
        &mut self,
        command_log: &CommandLog<D>,
        shown: f64,
        rate: f32,
        lead: Duration,
    ) {
        let ticks_per_second = self.tick_hz * f64::from(rate.max(1.0));
        self.horizon = self.horizon.max(shown + (lead.as_secs_f64() + AHEAD_SECONDS) * ticks_per_second);
        self.gravities = [command_log.shown.gravity(), command_log.intended.gravity()];
        self.event_cost = None;
        self.max_gravity = self.gravities.map(Vec3::length).into_iter().fold(self.max_gravity, f32::max);
        self.is_backlogged =
            command_log.issued().0 - command_log.trimmed_to().0 > MAX_PENDING_COMMANDS as u64 / 2;
        self.objects.resize(self.objects.len().max(command_log.indices as usize), Record::default());
        for (seq, entry) in
            command_log.between(self.issued.max(command_log.trimmed_to()), command_log.issued())
        {
            for id in D::placed_objects(&entry.command) {
                if let Some(record) = self.objects.get_mut(id.index()) {
                    record.placed = seq;
                }
            }
        }
        if command_log.issued() > std::mem::replace(&mut self.issued, command_log.issued()) {
            let due = (shown + COMMAND_DEADLINE_SECONDS * ticks_per_second).ceil();
            self.command_deadlines.pop_back_if(|(tick, _)| *tick == due);
            self.command_deadlines.push_back((due, self.issued));
        }
    }

    pub(crate) fn check_stamp(&self, tick: u64, applied: u64) -> Result<(), Malformed> {
        if tick as f64 > self.horizon {
            return nonsense("it is further ahead than it was asked to run");
        } else if Seq(applied) > self.issued {
            return nonsense("it has applied a command that was never given");
        } else if self.is_backlogged {
            return nonsense("it leaves too many commands unsettled");
        }
        Ok(())
    }

    /// Refuses a flood of events. Call it each time that a step's events have been added to `waiting`.
    pub(crate) fn check_event_cost<D: Description>(
        &mut self,
        waiting: &VecDeque<TickEvents<D::Event>>,
    ) -> Result<(), Malformed> {
        let uncounted = waiting.iter().skip(self.event_cost.map_or(0, |_| waiting.len().saturating_sub(1)));
        let event_cost = uncounted
            .flat_map(|step| &step.events)
            .map(D::event_cost)
            .fold(self.event_cost.unwrap_or(0), usize::saturating_add);
        if *self.event_cost.insert(event_cost) > MAX_EVENT_COST {
            nonsense("it sends a flood of events")
        } else {
            Ok(())
        }
    }

    /// States can come in any order, but a later one never has fewer commands in it.
    fn check_progress(&mut self, tick: u64, applied: Seq) -> Result<(), Malformed> {
        if self.progress.range(..=tick).next_back().is_none_or(|(_, earlier)| applied < *earlier) {
            return nonsense("it has gone back in time");
        }
        let most = self.progress.entry(tick + 1).or_default();
        *most = applied.max(*most);
        if self.progress.len() > REMEMBERED_TICKS {
            self.progress.pop_first();
        }
        Ok(())
    }

    pub(crate) fn check_state(&mut self, state: &State, samples: &[Sample]) -> Result<(), Malformed> {
        self.check_stamp(state.tick, state.applied)?;
        let tick = state.tick as f64;
        let applied = Seq(state.applied);
        self.check_progress(state.tick, applied)?;
        while self.command_deadlines.pop_front_if(|(_, seq)| *seq <= applied).is_some() {}
        if self.command_deadlines.front().is_some_and(|(due, _)| tick > *due) {
            return nonsense("it runs on without applying commands");
        }
        samples.iter().try_for_each(|sample| {
            if sample.acceleration.length() > self.max_gravity + 0.01 {
                return nonsense("an object falls faster than gravity");
            }
            let position = sample.motion.pose.position;
            let velocity = sample.motion.linear_velocity;
            let is_falling = sample.acceleration != Vec3::ZERO;
            let top_speed = velocity.length() + SLACK_SPEED;
            self.check_observation(
                sample.index,
                Observation { tick, applied, position, velocity, is_first: false, is_falling, top_speed },
            )
        })
    }

    fn check_observation(&mut self, index: u32, mut seen: Observation) -> Result<(), Malformed> {
        let Some(record) = self.objects.get_mut(index as usize) else {
            return nonsense("it has an object that the group does not");
        };
        let seconds = record.latest.map_or(0.0, |last| ((seen.tick - last.tick).abs() / self.tick_hz) as f32);
        let speed = seen.velocity.length();
        let heading = seen.velocity.normalize_or_zero();
        let pull = self.gravities.into_iter().fold(0.0, |most, gravity| gravity.dot(heading).max(most));
        let is_late = record.latest.is_some_and(|last| seen.tick < last.tick);
        let falling = [record.latest, record.earlier.filter(|_| is_late)].into_iter().flatten().map(|last| {
            let seconds = ((seen.tick - last.tick).abs() / self.tick_hz) as f32;
            last.top_speed + 1.1 * pull * if last.is_falling { seconds } else { seconds.min(FALLING_SECONDS) }
        });
        let limit = falling.fold(self.max_speed, f32::max);
        seen.top_speed = seen.top_speed.min(limit);
        if seen.position.abs().max_element() > MAX_METRES {
            return nonsense("an object is outside the world");
        } else if speed > limit + SLACK_SPEED {
            return nonsense(format!(
                "an object goes at {:.0} m/s, and the limit is {}",
                speed, self.max_speed
            ));
        }
        if let Some(last) = record.latest.filter(|last| last.applied.min(seen.applied) >= record.placed) {
            let unseen = if last.is_first || self.is_sparse { seconds } else { seconds.min(UNSEEN_SECONDS) };
            let metres = last.position.distance(seen.position);
            if metres > SLACK_METRES + last.velocity.length().max(speed) * seconds + self.max_speed * unseen {
                return nonsense(format!("an object has leapt {metres:.0} m in {seconds:.2} s"));
            }
        }
        if record
            .latest
            .is_none_or(|last| last.is_first || last.tick < seen.tick || last.applied < seen.applied)
        {
            record.earlier = record.latest.replace(seen);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use fogline_crowd::{CrowdDescription, Event};
    use fogline_navigation::Waypoint;
    use fogline_protocol::{Motion, Tick};

    use super::*;

    /// One object, ten commands of which five are due by tick 80, and a peer that began at tick 20 and may have run
    /// to tick 100.
    fn validator() -> PeerValidator {
        PeerValidator {
            max_speed: 10.0,
            tick_hz: 60.0,
            gravities: [Vec3::NEG_Y * 10.0; 2],
            max_gravity: 10.0,
            is_sparse: false,
            objects: vec![Record::default()],
            issued: Seq(10),
            is_backlogged: false,
            command_deadlines: [(80.0, Seq(5))].into(),
            progress: [(20, Seq(0))].into(),
            horizon: 100.0,
            event_cost: None,
        }
    }

    /// Each state has a tick, its commands, and one object's index and velocity. Returns the first fault, if any.
    fn fault(mut validator: PeerValidator, states: &[(u64, u64, u32, Vec3)]) -> String {
        let outcome = states.iter().try_for_each(|&(tick, applied, index, linear_velocity)| {
            let motion = Motion { linear_velocity, ..Motion::default() };
            let sample = Sample { index, motion, ..Sample::default() };
            validator.check_state(&State { tick, applied, ..State::default() }, &[sample])
        });
        outcome.err().map(|fault| fault.0).unwrap_or_default()
    }

    #[test]
    fn a_state_must_fit_the_time_the_commands_and_the_objects() {
        let at = |tick, applied| (tick, applied, 0, Vec3::ZERO);
        assert_eq!(fault(validator(), &[at(21, 0), at(80, 4), at(100, 10), at(81, 5), at(100, 9)]), "");
        for (states, words) in [
            (&[at(101, 10)][..], "further ahead"),
            (&[at(100, 11)], "never given"),
            (&[at(81, 4)], "without applying"),
            (&[at(50, 10), at(51, 9)], "back in time"),
            (&[at(19, 0)], "back in time"),
            (&[(100, 10, 1, Vec3::ZERO)], "an object that the group does not"),
        ] {
            assert!(fault(validator(), states).contains(words), "{words}");
        }
        assert!(
            fault(PeerValidator { is_backlogged: true, ..validator() }, &[at(21, 0)]).contains("unsettled")
        );
    }

    #[test]
    fn only_falling_takes_an_object_past_the_speed_limit() {
        let towards = |way: Vec3| {
            fault(validator(), &[(30, 5, 0, way * 9.9), (60, 5, 0, way * 14.9), (90, 5, 0, way * 19.9)])
        };
        assert_eq!(
            [Vec3::NEG_Y, Vec3::X, Vec3::Y].map(|way| towards(way).contains("the limit is 10")),
            [false, true, true]
        );
    }

    #[test]
    fn rounding_does_not_add_up_and_a_fall_may_be_told_after_its_landing() {
        let creep: Vec<_> = (0..5).map(|at| (30 + at, 5, 0, Vec3::X * (9.0 + 2.0 * at as f32))).collect();
        assert!(fault(validator(), &creep).contains("17 m/s"));
        let fall = [(30, 9.0), (90, 19.0), (94, 0.0), (92, 19.3)]
            .map(|(tick, speed)| (tick, 5, 0, Vec3::NEG_Y * speed));
        assert_eq!(fault(validator(), &fall), "");
    }

    #[test]
    fn nothing_falls_faster_than_gravity() {
        let outcome = |pull: f32| {
            let sample = Sample { acceleration: Vec3::NEG_Y * pull, ..Sample::default() };
            validator().check_state(&State { tick: 30, ..State::default() }, &[sample]).is_ok()
        };
        assert_eq!([10.0, 11.0].map(outcome), [true, false]);
    }

    #[test]
    fn a_sparse_stream_may_skip_a_whole_journey() {
        let outcomes = [false, true].map(|is_sparse| {
            let mut validator = PeerValidator { is_sparse, ..validator() };
            [(21, 0.0), (99, 9.0)].into_iter().all(|(tick, x)| {
                let motion = Motion::at_rest(fogline_protocol::Pose::at([x, 0.0, 0.0]));
                validator
                    .check_state(
                        &State { tick, applied: 5, ..State::default() },
                        &[Sample { motion, ..Sample::default() }],
                    )
                    .is_ok()
            })
        });
        assert_eq!(outcomes, [false, true]);
    }

    #[test]
    fn a_long_route_weighs_as_a_flood_of_events() {
        let corners = [0, 1_000 * 4_096].map(|x| Waypoint::new([x, 0].into(), 0));
        let mut validator = validator();
        let mut waiting = VecDeque::new();
        let accepted = (0..9).take_while(|_| {
            waiting.push_back(TickEvents {
                tick: Tick(1),
                applied: Seq(0),
                events: vec![Event::Planned(
                    0,
                    Some(fogline_crowd::PlannedRoute {
                        waypoints: corners.repeat(50),
                        is_partial: false,
                        mesh_generation: 0,
                    }),
                )],
            });
            validator.check_event_cost::<CrowdDescription>(&waiting).is_ok()
        });
        assert_eq!(accepted.count(), 2, "each crosses about 100,000 cells");
    }
}
