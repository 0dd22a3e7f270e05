//! An authority in the owner's own process. Its state reaches the viewer exactly, with no channel.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use fogline_lease::{Frame, Stopwatch};
use fogline_protocol::{Epoch, Motion, ObjectId, Seq, Tick};
use fogline_replication::{CommandStamp, Object};
use fogline_simulation::{Description, Effect, MembershipChange, Simulation};

use crate::{Authority, Viewer, command_log::CommandLog, source::StateSource, watcher_set::Change};

type DescriptionOf<S> = <S as Simulation>::Description;

/// A source that holds the current state of every object of `authority`.
pub(crate) fn initial_source<S: Simulation>(authority: &Authority<S>) -> StateSource<DescriptionOf<S>> {
    let mut source = StateSource::local(authority.epoch(), authority.tick_hz(), authority.tick());
    let samples = authority.objects().filter(|_| !S::EXTERNAL).map(Object::sample);
    source.timeline.insert(authority.tick(), stamp(authority), samples);
    source
}

fn stamp<S: Simulation>(authority: &Authority<S>) -> CommandStamp {
    CommandStamp { applied: authority.applied(), settled: Some(authority.applied()) }
}

/// Passes what has changed to `source`. The objects of an external simulation are returned instead, since
/// they are drawn as they are.
pub(crate) fn publish<S: Simulation>(
    authority: &mut Authority<S>,
    source: &mut StateSource<DescriptionOf<S>>,
) -> Vec<Object> {
    let delta = authority.publish();
    let changed = delta.changes.iter().filter_map(|change| match *change {
        Change::Moved(index) | Change::Touched(index, _) => authority.table().at(index),
        Change::Added(_) | Change::Appearance(_) | Change::Removed(_) => None,
    });
    let samples = changed.clone().filter(|_| !S::EXTERNAL).map(Object::sample);
    source.timeline.insert(authority.tick(), stamp(authority), samples);
    let external = if S::EXTERNAL { changed.copied().collect() } else { Vec::new() };
    for tick_events in delta.events {
        source.push(tick_events);
    }
    external
}

/// Applies the commands up to `until`, but none whose tick is after `by`.
pub(crate) fn apply_up_to<S: Simulation>(
    authority: &mut Authority<S>,
    command_log: &CommandLog<DescriptionOf<S>>,
    until: Seq,
    by: Option<Tick>,
) {
    let due = command_log
        .between(authority.applied(), until)
        .take_while(|(_, entry)| by.is_none_or(|by| entry.tick <= by));
    for (_, entry) in due {
        authority.apply(&entry.command);
    }
}

/// How many steps one frame may take.
#[derive(Debug, Clone, Copy)]
pub(crate) struct StepBudget {
    pub(crate) steps: u64,
    /// Whether a step takes longer than the time that it simulates.
    pub(crate) is_overloaded: bool,
}

impl StepBudget {
    /// Allows enough steps for real time at 30 FPS, or at 60 when overloaded, and more only in the frame's spare time.
    pub(crate) fn new(ticks_per_second: f64, step_cost: Duration, frame: Frame<'_>) -> Self {
        let step_cost = step_cost.mul_f32(frame.slowdown);
        let is_overloaded = step_cost.as_secs_f64() * ticks_per_second > 1.0;
        let least = (ticks_per_second / if is_overloaded { 60.0 } else { 30.0 }).ceil();
        let fitting = frame.spare.div_duration_f64(step_cost.max(Duration::from_micros(1)));
        Self { steps: least.max(fitting) as u64, is_overloaded }
    }
}

/// Steps until the authority has reached `time`, or has taken `steps`.
pub(crate) fn run_to<S: Simulation>(
    authority: &mut Authority<S>,
    source: &mut StateSource<DescriptionOf<S>>,
    time: f64,
    steps: u64,
    stopwatch: Stopwatch<'_>,
) -> Vec<Object> {
    let steps = (time.ceil() as u64).saturating_sub(authority.tick().0).min(steps);
    let mut external = Vec::new();
    for step in 0..steps.max(1) {
        if step < steps {
            authority.step(stopwatch);
        }
        external.append(&mut publish(authority, source));
    }
    external
}

/// A new authority that starts from what is on screen. It needs nothing from the old one.
pub(crate) fn resume<S: Simulation>(
    epoch: Epoch,
    tick_hz: u32,
    viewer: &Viewer<DescriptionOf<S>>,
    command_log: &CommandLog<DescriptionOf<S>>,
    old: &mut StateSource<DescriptionOf<S>>,
) -> Authority<S> {
    let tick = viewer.tick();
    let settled = old.timeline.advance_to(tick).settled.unwrap_or_default();
    // An object that is on screen has at least the effect of the command that added it.
    let added: HashMap<_, _> = (command_log.between(settled, command_log.shown_to()))
        .filter_map(|(seq, entry)| {
            if let Some(MembershipChange::Added(id, _)) = entry.membership_change {
                Some((id, seq))
            } else {
                None
            }
        })
        .collect();
    let state = |id: ObjectId| {
        let (motion, touched) = old.state(id, tick);
        let mut motion = motion.or_else(|| viewer.interpolated.without_predictions(id)).unwrap_or_default();
        motion.pose = viewer.interpolated.constrained_pose(id).unwrap_or(motion.pose);
        if S::EXTERNAL {
            // The screen is between two ticks, and the velocities must be of that moment too.
            let between = old.timeline.motion(id, viewer.time()).filter(|(_, then)| *then == touched);
            motion = between.map_or(motion, |(motion, _)| motion);
            // The game draws its own bodies from now on, so no correction can fade any more.
            motion.pose = viewer.motion(id).map_or(motion.pose, |drawn| drawn.pose);
        }
        (motion, touched.max(added.get(&id).copied().unwrap_or_default()))
    };
    let woken: HashSet<_> = command_log
        .shown
        .may_have_woken(&command_log.disturbances(), &|id| state(id).0)
        .into_iter()
        .collect();
    // Some of the samples may be older than others. A solver would fling a body that began deep in the floor.
    let moving: Vec<_> =
        command_log.shown.objects().filter(|id| !S::EXTERNAL && !state(*id).0.is_at_rest()).collect();
    let shifts: HashMap<_, _> =
        command_log.shown.constrain(&moving, &|id| Some(state(id).0), usize::MAX).into_iter().collect();
    let motion = |id| {
        let mut motion = if woken.contains(&id) { state(id).0.awake() } else { state(id).0 };
        if let Some(shift) = shifts.get(&id) {
            motion.pose.position += *shift;
        }
        motion
    };
    let mut simulation = S::resume(command_log.shown.clone(), &motion, tick_hz);
    let before: Vec<_> = simulation.description().objects().map(|id| (id, simulation.motion(id))).collect();
    for (seq, entry) in command_log.between(settled, command_log.shown_to()) {
        simulation.redo(&entry.command, &|id| state(id).1 < seq);
    }
    let position = |motion: Option<Motion>| motion.map(|motion| motion.pose.position);
    let jumped =
        before.into_iter().filter(|(id, motion)| position(simulation.motion(*id)) != position(*motion));
    let jumped: Vec<_> = jumped.map(|(id, _)| id).collect();
    let mut authority = Authority::new(epoch, tick_hz, tick, command_log.shown_to(), simulation);
    for id in jumped {
        authority.record(Effect::Jumped(id));
    }
    authority
}
