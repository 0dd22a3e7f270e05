//! A group whose objects may be in two parts: one that goes to workers, and one that stays in the game.

use std::{collections::HashMap, time::Duration};

use fogline_lease::Frame;
use fogline_protocol::{Motion, ObjectId};
use fogline_simulation::{CommandOf, Description, Divisible, EventOf, Reach, Refused, Simulation};

use crate::{Owner, shadows::Caster};

/// The two parts' reports of the same thing, within this of each other, are of one happening.
const SAME_HAPPENING: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    /// There is only the part that goes to workers.
    Whole,
    /// Each object is in one part, and has a shadow in the other.
    Shadowed,
    /// Every object stays in the game. The other part has only what is for everywhere, and its own commands.
    Apart,
}

#[derive(Debug)]
pub struct Parts<S: Simulation> {
    /// The part that goes to workers.
    pub roaming: Owner<S>,
    pub home: Option<Owner<S>>,
    /// Whether new objects go to the roaming part, if they may.
    pub is_open: bool,
    /// What moves the shadows in the home part, and in the roaming part.
    casters: Option<[Caster; 2]>,
    /// Recent events, by whether the home part told them and how long ago.
    told: HashMap<(u64, u64), (bool, Duration)>,
}

impl<S: Simulation<Description: Divisible>> Parts<S> {
    pub fn new(tick_hz: u32, split: Split) -> Self {
        let mut roaming = Owner::new(tick_hz);
        roaming.is_hushed = split == Split::Apart;
        Self {
            roaming,
            home: (split != Split::Whole).then(|| Owner::new(tick_hz)),
            is_open: false,
            told: HashMap::new(),
            casters: (split == Split::Shadowed).then(Default::default),
        }
    }

    pub fn owners(&self) -> impl Iterator<Item = &Owner<S>> {
        self.home.iter().chain([&self.roaming])
    }

    pub fn owners_mut(&mut self) -> impl Iterator<Item = &mut Owner<S>> {
        self.home.iter_mut().chain([&mut self.roaming])
    }

    /// The part that has an object, or had it until a removal that has yet to show.
    pub fn owner_of(&self, id: ObjectId) -> &Owner<S> {
        let has =
            |home: &&Owner<S>| !home.intended().is_shadow(id) && self.roaming.viewer().motion(id).is_none();
        self.home.as_ref().filter(has).unwrap_or(&self.roaming)
    }

    /// Every object on screen.
    pub fn motions(&self) -> impl Iterator<Item = (ObjectId, &Motion)> {
        self.owners().flat_map(|owner| owner.viewer().motions())
    }

    pub fn motion(&self, id: ObjectId) -> Option<&Motion> {
        self.owners().find_map(|owner| owner.viewer().motion(id))
    }

    /// The id that the next command that adds an object must give it.
    pub fn next_id(&self) -> ObjectId {
        match &self.home {
            Some(home) if self.casters.is_some() => home.ledger.next_id_with(&self.roaming.ledger),
            home => home.as_ref().unwrap_or(&self.roaming).next_id(),
        }
    }

    /// Checks a command, and queues it for the parts that it concerns.
    pub fn issue(&mut self, command: CommandOf<S>) -> Result<(), Refused> {
        let Self { roaming, home: Some(home), is_open, casters, .. } = self else {
            return self.roaming.issue(command);
        };
        let (own, other, copy) =
            match (Divisible::reach(&command, [home.intended(), roaming.intended()]), casters) {
                (Reach::Adds(shadow), Some([to_home, to_roaming])) => {
                    let (own, other, caster) =
                        if *is_open { (roaming, home, to_roaming) } else { (home, roaming, to_home) };
                    caster.wake(other, own);
                    (own, other, shadow)
                }
                (Reach::Removes, Some(_)) | (Reach::Everywhere, _) => (home, roaming, command.clone()),
                (Reach::Object(id), _) if home.intended().is_shadow(id) => return roaming.issue(command),
                (Reach::Roaming, _) => return roaming.issue(command),
                (Reach::Adds(_) | Reach::Removes | Reach::Object(_), _) => return home.issue(command),
            };
        own.ledger.check(&command).and_then(|()| other.issue(copy)).and_then(|()| own.issue(command))
    }

    /// A blow between the parts may be felt in either or both. It is told once.
    pub fn next_event(&mut self) -> Option<EventOf<S>> {
        loop {
            let at_home = self.home.as_mut().and_then(Owner::next_event);
            let (is_at_home, event) = (at_home.is_some(), at_home.or_else(|| self.roaming.next_event())?);
            if self.casters.is_none() {
                return Some(event);
            }
            let last = self.told.insert(S::Description::event_key(&event), (is_at_home, Duration::ZERO));
            if last.is_none_or(|(was_at_home, _)| was_at_home == is_at_home) {
                return Some(event);
            }
        }
    }

    /// Advances the part that stays in the game, and moves the shadows. Call it after the roaming part's frame.
    pub fn frame_at_home(&mut self, frame: Frame<'_>) {
        let Some(home) = &mut self.home else { return };
        home.frame(frame, |_, _| {});
        while home.next_notice().is_some() {}
        self.told.retain(|_, (_, age)| {
            *age += frame.elapsed;
            *age < SAME_HAPPENING
        });
        if let Some([to_home, to_roaming]) = &mut self.casters {
            to_home.frame(frame.elapsed, &self.roaming, home);
            to_roaming.frame(frame.elapsed, home, &mut self.roaming);
        }
    }
}
