//! Merges the events of a group and of its near field, so that the game is told of each once.
//!
//! Both sides see what happens in the near field. The game's simulation speaks for a pair of bodies while it simulates
//! the more mobile of them, and the worker's at all other times.

use std::collections::{BTreeMap, HashMap, VecDeque};

use fogline_protocol::ObjectId;

use super::NearField;
use crate::{Event, PhysicsDescription, Touch};

/// The most events that may wait for the game to read them. Past this, the oldest are dropped.
const MAX_UNREAD: usize = 65_536;
/// A body's old contacts look new to a simulation that it has just been added to, for up to this many seconds.
const SETTLING_SECONDS: f32 = 0.08;
/// The two sides' reports of an impact, or of a broken joint, are the same event if they are within this many seconds.
const SAME_IMPACT_SECONDS: f64 = 0.5;
const SAME_BREAK_SECONDS: f64 = 10.0;
/// The game is told that a touch is as its side has it, once the two have differed for this many seconds.
const MAX_DIFFERENCE_SECONDS: f32 = 0.5;

#[derive(Debug, Clone, Copy, Default)]
struct TouchState {
    is_near: bool,
    is_far: bool,
    is_told: bool,
    differed_seconds: f32,
}

/// A near field, with its own simulation's description.
type Near<'a> = Option<(&'a NearField, &'a PhysicsDescription)>;

fn is_for_near(near: Near<'_>, bodies: [ObjectId; 2]) -> bool {
    near.is_some_and(|(field, description)| {
        bodies.iter().all(|id| field.members.contains_key(id))
            && description.reporter(bodies).is_some_and(|entry| !entry.is_ghost)
    })
}

/// Whether an impact in the game's simulation is real. It may instead be an old contact of a body that has just been
/// added, unless a command has just moved one of the two.
fn is_real_impact(near: Near<'_>, bodies: [ObjectId; 2]) -> bool {
    let members = || bodies.iter().filter_map(|id| near?.0.members.get(id));
    members().all(|member| member.age >= SETTLING_SECONDS)
        || members().any(|member| member.undisturbed < SETTLING_SECONDS)
}

#[derive(Debug, Default)]
pub struct EventMerger {
    unread: VecDeque<Event>,
    touches: BTreeMap<Touch, TouchState>,
    /// Whether any touch may differ from what the worker has reported.
    has_differences: bool,
    /// The impacts and breaks that have been told, each with whether it came from the near field, and when it is forgotten.
    recent: HashMap<(u64, u64), (bool, f64)>,
    now: f64,
}

impl EventMerger {
    pub fn next_event(&mut self) -> Option<Event> {
        self.unread.pop_front()
    }

    fn tell(&mut self, event: Event) {
        if self.unread.len() == MAX_UNREAD {
            self.unread.pop_front();
        }
        self.unread.push_back(event);
    }

    /// Takes an event of the near field's simulation, or else of the whole group's.
    pub fn add(&mut self, event: Event, is_from_near: bool, near: Near<'_>) {
        let speaks_for = |bodies| is_for_near(near, bodies) == is_from_near;
        let is_news = match event {
            Event::TouchBegan(touch) | Event::TouchEnded(touch) => self.add_touch(
                touch,
                event == Event::TouchBegan(touch),
                is_from_near,
                speaks_for(touch.bodies),
            ),
            Event::Contact(contact) => {
                let is_near = is_for_near(near, contact.bodies) && is_real_impact(near, contact.bodies);
                self.is_news(&event, is_from_near, is_near == is_from_near, near)
            }
            Event::ContactForce(force) => speaks_for(force.touch.bodies),
            Event::JointBroken(_) => self.is_news(&event, is_from_near, true, near),
        };
        if is_news {
            self.tell(event);
        }
    }

    /// Records that a side has a touch, or no longer has it. Returns whether the game is to be told.
    fn add_touch(&mut self, touch: Touch, is_touching: bool, is_from_near: bool, speaks: bool) -> bool {
        let state = self.touches.entry(touch).or_default();
        *if is_from_near { &mut state.is_near } else { &mut state.is_far } = is_touching;
        let is_news = speaks && std::mem::replace(&mut state.is_told, is_touching) != is_touching;
        if !(state.is_near || state.is_far || state.is_told) {
            self.touches.remove(&touch);
        }
        is_news
    }

    /// Whether to tell of an event that does not last. Each that is told cancels the other side's next report of it.
    fn is_news(&mut self, event: &Event, is_from_near: bool, speaks: bool, near: Near<'_>) -> bool {
        let key = event.key();
        if self.recent.get(&key).is_some_and(|(was_near, _)| *was_near != is_from_near) {
            self.recent.remove(&key);
            return false;
        }
        if speaks && near.is_some() {
            let seconds =
                if matches!(event, Event::JointBroken(_)) { SAME_BREAK_SECONDS } else { SAME_IMPACT_SECONDS };
            self.recent.insert(key, (is_from_near, self.now + seconds));
        }
        speaks
    }

    /// Ends a frame of `seconds`, and settles the touches on which the game has been wrong for too long.
    pub fn frame(&mut self, seconds: f32, near: Near<'_>) {
        self.now += f64::from(seconds);
        self.recent.retain(|_, (_, until)| self.now < *until);
        if !std::mem::replace(&mut self.has_differences, near.is_some()) {
            return;
        }
        let mut settled = Vec::new();
        self.touches.retain(|&touch, state| {
            state.is_near &= near.is_some();
            let is_touching = if is_for_near(near, touch.bodies) { state.is_near } else { state.is_far };
            state.differed_seconds =
                if state.is_told == is_touching { 0.0 } else { state.differed_seconds + seconds };
            if state.differed_seconds > MAX_DIFFERENCE_SECONDS {
                state.is_told = is_touching;
                settled.push(if is_touching { Event::TouchBegan(touch) } else { Event::TouchEnded(touch) });
            }
            self.has_differences |= state.is_told != is_touching;
            state.is_near || state.is_far || state.is_told
        });
        for event in settled {
            self.tell(event);
        }
    }
}
