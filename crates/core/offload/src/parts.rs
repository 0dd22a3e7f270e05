//! A group whose objects may be in two parts: one that goes to workers, and one that stays in the game.

use std::{collections::HashMap, time::Duration};

use fogline_lease::Frame;
use fogline_protocol::{Motion, ObjectId};
use fogline_simulation::{CommandOf, CommandTarget, Description, EventOf, Refused, Simulation, Splittable};

use crate::{Owner, UnusedIds, ghosts::GhostUpdater};

/// If both parts report the same event within this time of each other, it happened only once.
const SAME_EVENT_WINDOW: Duration = Duration::from_secs(1);

/// How a group's objects are divided between its parts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    /// There is only the part that goes to workers.
    Whole,
    /// Each object is in one part, and has a ghost in the other.
    Ghosted,
    /// Every object stays in the game. The movable part gets only its own commands, and those for both parts.
    Apart,
}

#[derive(Debug)]
pub struct Parts<S: Simulation> {
    /// The part that goes to workers.
    pub movable: Owner<S>,
    /// The part that stays in the game, if the group is split.
    pub local: Option<Owner<S>>,
    /// Whether new objects go to the movable part, if they may.
    pub adds_to_movable: bool,
    /// The updaters of the ghosts in the local part, and of those in the movable part.
    ghost_updaters: Option<[GhostUpdater; 2]>,
    /// Recent events by their key, each with whether the local part reported it, and how long ago.
    recent_events: HashMap<(u64, u64), (bool, Duration)>,
}

impl<S: Simulation<Description: Splittable>> Parts<S> {
    pub fn new(tick_hz: u32, split: Split) -> Self {
        let mut movable = Owner::new(tick_hz);
        movable.is_low_rate = split == Split::Apart;
        Self {
            movable,
            local: (split != Split::Whole).then(|| Owner::new(tick_hz)),
            adds_to_movable: false,
            recent_events: HashMap::new(),
            ghost_updaters: (split == Split::Ghosted).then(Default::default),
        }
    }

    pub fn owners(&self) -> impl Iterator<Item = &Owner<S>> {
        self.local.iter().chain([&self.movable])
    }

    pub fn owners_mut(&mut self) -> impl Iterator<Item = &mut Owner<S>> {
        self.local.iter_mut().chain([&mut self.movable])
    }

    /// The part that has an object, or had it until a removal that has yet to show.
    pub fn owner_of(&self, id: ObjectId) -> &Owner<S> {
        let has =
            |local: &&Owner<S>| !local.intended().is_ghost(id) && self.movable.viewer().motion(id).is_none();
        self.local.as_ref().filter(has).unwrap_or(&self.movable)
    }

    /// Every object on screen.
    pub fn motions(&self) -> impl Iterator<Item = (ObjectId, Motion)> {
        self.owners().flat_map(|owner| owner.viewer().motions())
    }

    pub fn motion(&self, id: ObjectId) -> Option<Motion> {
        self.owners().find_map(|owner| owner.viewer().motion(id))
    }

    /// The id that the next command that adds an object must give it.
    pub fn next_id(&self) -> ObjectId {
        match &self.local {
            Some(local) if self.ghost_updaters.is_some() => {
                local.command_log.next_id_with(&self.movable.command_log)
            }
            local => local.as_ref().unwrap_or(&self.movable).next_id(),
        }
    }

    pub fn unused_ids(&self) -> UnusedIds {
        self.local.as_ref().unwrap_or(&self.movable).command_log.unused_ids()
    }

    /// Makes a group that has had no object give out these ids.
    pub fn set_unused_ids(&mut self, ids: &UnusedIds) {
        for owner in self.owners_mut() {
            owner.command_log.set_unused_ids(ids.clone());
        }
    }

    /// Checks a command, and queues it for the parts that it concerns.
    pub fn issue(&mut self, command: CommandOf<S>) -> Result<(), Refused> {
        let Self { movable, local: Some(local), adds_to_movable, ghost_updaters, .. } = self else {
            return self.movable.issue(command);
        };
        let (own, other, copy) = match (
            Splittable::command_target(&command, [local.intended(), movable.intended()]),
            ghost_updaters,
        ) {
            (CommandTarget::Adds(ghost), Some([to_local, to_movable])) => {
                let (own, other, updater) =
                    if *adds_to_movable { (movable, local, to_movable) } else { (local, movable, to_local) };
                updater.wake(other, own);
                (own, other, ghost)
            }
            (CommandTarget::Removes, Some(_)) | (CommandTarget::Everywhere, _) => {
                (local, movable, command.clone())
            }
            (CommandTarget::Object(id), _) if local.intended().is_ghost(id) => return movable.issue(command),
            (CommandTarget::Movable, _) => return movable.issue(command),
            (CommandTarget::Adds(_) | CommandTarget::Removes | CommandTarget::Object(_), _) => {
                return local.issue(command);
            }
        };
        own.command_log.check(&command).and_then(|()| other.issue(copy)).and_then(|()| own.issue(command))
    }

    /// The next event of either part. Both may report a collision between them, and it is passed on only once.
    pub fn next_event(&mut self) -> Option<EventOf<S>> {
        loop {
            let local_event = self.local.as_mut().and_then(Owner::next_event);
            let is_local = local_event.is_some();
            let event = local_event.or_else(|| self.movable.next_event())?;
            // The parts agree on which of them reports what lasts.
            if self.ghost_updaters.is_none() || S::Description::transition(&event).is_some() {
                return Some(event);
            }
            let last =
                self.recent_events.insert(S::Description::event_key(&event), (is_local, Duration::ZERO));
            if last.is_none_or(|(was_local, _)| was_local == is_local) {
                return Some(event);
            }
        }
    }

    /// Advances the part that stays in the game, and moves the ghosts. Call it after the movable part's frame.
    pub fn frame_local_part(&mut self, frame: Frame<'_>) {
        let Some(local) = &mut self.local else { return };
        local.frame(frame, |_, _| {});
        while local.next_notice().is_some() {}
        self.recent_events.retain(|_, (_, age)| {
            *age += frame.elapsed;
            *age < SAME_EVENT_WINDOW
        });
        if let Some([to_local, to_movable]) = &mut self.ghost_updaters {
            to_local.frame(frame.elapsed, &self.movable, local);
            to_movable.frame(frame.elapsed, local, &mut self.movable);
        }
    }
}
