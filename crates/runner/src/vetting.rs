//! Checks on what a peer sends.
//!
//! They keep a peer from harming the game, and catch one that is broken. One that lies within them is not caught:
//! only simulating the group again could do that.

use std::{collections::VecDeque, time::Duration};

use fogline_protocol::{
    Malformed, Seq,
    lease::{Events, State},
};
use fogline_replication::Sample;
use fogline_simulation::Description;
use glam::Vec3;

use crate::{Viewer, ledger::Ledger};

/// How far past its lead a peer may have run, and how long it may leave a command undone.
const AHEAD_SECONDS: f64 = 1.5;
const NEGLECT_SECONDS: f64 = 5.0;
/// An object may be this much further than its speed explains, and have gone at the limit unseen for this long.
const SLACK_METRES: f32 = 2.0;
const UNSEEN_SECONDS: f32 = 0.25;
/// Something that falls for ever passes any limit, but only by this much each second.
const FALLING: f32 = 50.0;
const MAX_METRES: f32 = 1e7;
const MAX_WAITING_EVENTS: usize = 262_144;

#[derive(Debug, Clone, Copy)]
struct Sighting {
    tick: f64,
    applied: Seq,
    position: Vec3,
    speed: f32,
    /// It is from the screen, so the object may have done anything since.
    is_first: bool,
}

#[derive(Debug, Clone, Copy, Default)]
struct Record {
    latest: Option<Sighting>,
    /// The last command that may have put it anywhere.
    placed: Seq,
}

#[derive(Debug)]
pub(crate) struct Vetting {
    max_speed: f32,
    tick_hz: f64,
    /// By index.
    objects: Vec<Record>,
    issued: Seq,
    /// The tick by which each of these commands must have been applied.
    dues: VecDeque<(f64, Seq)>,
    horizon: f64,
}

fn nonsense<T>(what: impl Into<String>) -> Result<T, Malformed> {
    Err(Malformed(what.into()))
}

impl Vetting {
    pub(crate) fn new<D: Description>(
        max_speed: f32,
        tick_hz: u32,
        viewer: &Viewer<D>,
        ledger: &Ledger<D>,
    ) -> Self {
        let (objects, dues, horizon) = Default::default();
        let mut vetting =
            Self { max_speed, tick_hz: tick_hz.into(), objects, issued: ledger.trimmed_to(), dues, horizon };
        vetting.follow(ledger, (viewer.time(), 1.0), Duration::ZERO);
        // A hand-over can take a while to begin.
        vetting.dues.clear();
        for (id, motion) in viewer.motions() {
            let (position, speed) = (motion.pose.position, motion.linear_velocity.length());
            let sighting = Sighting {
                tick: viewer.time(),
                applied: ledger.trimmed_to(),
                position,
                speed,
                is_first: true,
            };
            vetting.objects[id.index()].latest = Some(sighting);
        }
        vetting
    }

    /// Takes note of the frame's commands, and of the time on screen and its rate.
    pub(crate) fn follow<D: Description>(
        &mut self,
        ledger: &Ledger<D>,
        (shown, rate): (f64, f32),
        lead: Duration,
    ) {
        let ticks_per_second = self.tick_hz * f64::from(rate.max(1.0));
        self.horizon = self.horizon.max(shown + (lead.as_secs_f64() + AHEAD_SECONDS) * ticks_per_second);
        self.objects.resize(self.objects.len().max(ledger.indices as usize), Record::default());
        for (seq, entry) in ledger.between(self.issued.max(ledger.trimmed_to()), ledger.issued()) {
            for id in D::placed(&entry.command) {
                self.objects.get_mut(id.index()).into_iter().for_each(|record| record.placed = seq);
            }
        }
        if ledger.issued() > std::mem::replace(&mut self.issued, ledger.issued()) {
            let due = (shown + NEGLECT_SECONDS * ticks_per_second).ceil();
            self.dues.pop_back_if(|(tick, _)| *tick == due);
            self.dues.push_back((due, self.issued));
        }
    }

    fn check_stamp(&self, tick: u64, applied: u64) -> Result<(), Malformed> {
        if tick as f64 > self.horizon {
            return nonsense("it is further ahead than it was asked to run");
        } else if Seq(applied) > self.issued {
            return nonsense("it has applied a command that was never given");
        }
        Ok(())
    }

    pub(crate) fn check_events(&self, events: &Events, waiting: usize) -> Result<(), Malformed> {
        if waiting + events.events.len() > MAX_WAITING_EVENTS {
            return nonsense("it sends a flood of events");
        }
        self.check_stamp(events.tick, events.applied)
    }

    pub(crate) fn check_state(&mut self, state: &State, samples: &[Sample]) -> Result<(), Malformed> {
        self.check_stamp(state.tick, state.applied)?;
        let (tick, applied) = (state.tick as f64, Seq(state.applied));
        while self.dues.pop_front_if(|(_, seq)| *seq <= applied).is_some() {}
        if self.dues.front().is_some_and(|(due, _)| tick > *due) {
            return nonsense("it runs on without applying commands");
        }
        samples.iter().try_for_each(|sample| {
            let (position, speed) = (sample.motion.pose.position, sample.motion.linear_velocity.length());
            self.check_sighting(sample.index, Sighting { tick, applied, position, speed, is_first: false })
        })
    }

    fn check_sighting(&mut self, index: u32, seen: Sighting) -> Result<(), Malformed> {
        let Some(record) = self.objects.get_mut(index as usize) else {
            return nonsense("it has an object that the group does not");
        };
        let seconds = record.latest.map_or(0.0, |last| ((seen.tick - last.tick).abs() / self.tick_hz) as f32);
        let falling = record.latest.map_or(0.0, |last| last.speed + FALLING * seconds.min(1.0) + 0.1);
        if seen.position.abs().max_element() > MAX_METRES {
            return nonsense("an object is outside the world");
        } else if seen.speed > self.max_speed.max(falling) {
            return nonsense(format!(
                "an object goes at {:.0} m/s, and the limit is {}",
                seen.speed, self.max_speed
            ));
        }
        if let Some(last) = record.latest.filter(|last| last.applied.min(seen.applied) >= record.placed) {
            let unseen = if last.is_first { seconds } else { seconds.min(UNSEEN_SECONDS) };
            let metres = last.position.distance(seen.position);
            if metres > SLACK_METRES + last.speed.max(seen.speed) * seconds + self.max_speed * unseen {
                return nonsense(format!("an object has leapt {metres:.0} m in {seconds:.2} s"));
            }
        }
        if record
            .latest
            .is_none_or(|last| last.is_first || last.tick < seen.tick || last.applied < seen.applied)
        {
            record.latest = Some(seen);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One object, ten commands of which five are due by tick 80, and a peer that may have run to tick 100.
    fn vetting() -> Vetting {
        let (objects, dues) = (vec![Record::default()], [(80.0, Seq(5))].into());
        Vetting { max_speed: 10.0, tick_hz: 60.0, objects, issued: Seq(10), dues, horizon: 100.0 }
    }

    #[test]
    fn a_state_must_fit_the_time_the_commands_and_the_objects() {
        let check = |tick, applied, index| {
            let sample =
                Sample { index, generation: 0, motion: Default::default(), touched: Seq(0), jumped: Seq(0) };
            vetting()
                .check_state(&State { tick, applied, ..State::default() }, &[sample])
                .map_err(|fault| fault.0)
        };
        assert_eq!([check(100, 10, 0), check(80, 4, 0), check(81, 5, 0)], [Ok(()), Ok(()), Ok(())]);
        for (outcome, words) in [
            (check(101, 10, 0), "further ahead"),
            (check(100, 11, 0), "never given"),
            (check(81, 4, 0), "without applying"),
            (check(100, 10, 1), "an object that the group does not"),
        ] {
            assert!(outcome.as_ref().is_err_and(|fault| fault.contains(words)), "{outcome:?}");
        }
    }

    #[test]
    fn unread_events_are_bounded() {
        let events = Events { events: vec![bytes::Bytes::new()], ..Events::default() };
        assert_eq!(
            [MAX_WAITING_EVENTS - 1, MAX_WAITING_EVENTS]
                .map(|waiting| vetting().check_events(&events, waiting).is_ok()),
            [true, false]
        );
    }
}
