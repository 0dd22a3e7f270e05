//! The bodies that a game controls, and the near field that runs round them while a worker has the group.

use std::{collections::BTreeSet, time::Duration};

use fogline_lease::Frame;
use fogline_offload::Owner;
use fogline_physics::{
    PhysicsDescription,
    near_field::{EventMerger, Overlay},
};
use fogline_simulation::{Simulation, refused::require};

use super::{
    PhysicsGroup,
    near_part::{NearPart, at_once},
    with_owner,
};
use crate::{BodyKind, Command, ObjectId, PhysicsEvent, Refused};

/// What a group keeps for its near field, whether or not that is running.
#[derive(Debug, Default)]
pub(super) struct Controls {
    pub(super) controlled: BTreeSet<ObjectId>,
    pub(super) overlay: Overlay,
    pub(super) events: EventMerger,
}

impl Controls {
    /// Starts, advances or ends the near field. Call it after the whole group's frame.
    fn frame<S: Simulation<Description = PhysicsDescription>>(
        &mut self,
        far: &mut Owner<S>,
        near: &mut Option<NearPart<S>>,
        frame: Frame<'_>,
    ) {
        let seconds = frame.elapsed.as_secs_f32() * far.rate();
        // A game's own engine has one world, so its near field cannot start until a worker has taken the group over.
        let is_lagging = if S::EXTERNAL { far.authority().is_none() } else { !far.lead().is_zero() };
        let mut ending = near.take_if(|_| !is_lagging);
        match (&mut ending, &mut *near) {
            (Some(part), _) => part.finish(far, &mut self.events, frame),
            (_, Some(part)) => part.frame(far, &self.controlled, &mut self.events, frame),
            _ if is_lagging && !self.controlled.is_empty() => {
                near.insert(NearPart::new(far)).frame(
                    far,
                    &self.controlled,
                    &mut self.events,
                    at_once(frame),
                );
            }
            _ => {}
        }
        if S::EXTERNAL && !is_lagging {
            self.overlay = Overlay::default();
            return;
        }
        let motions = near.iter().chain(&ending).flat_map(|part| part.owner.viewer().motions());
        self.overlay.draw(seconds, motions, &|id| far.viewer().motion(id));
        near.take_if(|part| self.controlled.is_empty() && part.owner.shown().is_empty());
    }
}

impl PhysicsGroup {
    /// Says whether the game steers a body, such as a player, a vehicle or what they carry.
    ///
    /// While the group is on a worker or a spare core, a controlled body is still simulated in the game, with all that is
    /// jointed to it and the bodies near it. That is the group's near field. Commands and touches there have no lag. The
    /// group must be in [`Mode::Full`](crate::Mode::Full).
    pub fn set_controlled(&mut self, id: ObjectId, is_controlled: bool) -> Result<(), Refused> {
        let (_, kind) = with_owner!(&self.driver, parts => parts.owner_of(id).intended().body(id))
            .ok_or(Refused::UnknownObject(id))?;
        require(kind != BodyKind::Static, "a static body cannot be controlled")?;
        let is_whole = with_owner!(&self.driver, parts => parts.local.is_none());
        require(is_whole, "only a group in the mode Full has a near field")?;
        if !is_controlled {
            self.controls.controlled.remove(&id);
        } else if !self.controls.controlled.contains(&id) {
            // From now on the group needs a worker that can be guided, and this command says so.
            self.issue(Command::Guide { guides: Vec::new(), lag: Duration::ZERO })?;
            self.controls.controlled.insert(id);
            with_owner!(&mut self.driver, _parts, near => near.iter_mut().for_each(|part| part.field.hurry()));
        }
        Ok(())
    }

    /// Whether the game has said that it [controls](Self::set_controlled) a body.
    pub fn is_controlled(&self, id: ObjectId) -> bool {
        self.controls.controlled.contains(&id)
    }

    /// Whether a body is simulated in the near field. None is while the whole group is in the game.
    pub fn is_near(&self, id: ObjectId) -> bool {
        with_owner!(&self.driver, _parts, near => near.as_ref().is_some_and(|part| part.field.simulates(id)))
    }

    /// How many metres from the worker's copy each body was that left the near field in the last frame.
    #[doc(hidden)]
    pub fn near_field_seams(&self) -> &[f32] {
        with_owner!(&self.driver, _parts, near => near.as_ref().map_or(&[], |part| &part.field.seams))
    }

    /// Runs the near field, and gathers the frame's events. Call it after the owner's frame.
    pub(crate) fn update(&mut self, frame: Frame<'_>) {
        let controls = &mut self.controls;
        with_owner!(&mut self.driver, parts, near => {
            while let Some(event) = parts.next_event() {
                if let (PhysicsEvent::JointBroken(id), Some(part)) = (event, near.as_mut()) {
                    part.issue_all([Command::Unjoin { id }]);
                }
                controls.events.add(event, false, near.as_ref().map(|part| (&part.field, part.owner.intended())));
            }
            controls.frame(&mut parts.movable, near, frame);
            let seconds = frame.elapsed.as_secs_f32() * parts.movable.rate();
            controls.events.frame(seconds, near.as_ref().map(|part| (&part.field, part.owner.intended())));
        });
    }
}
