//! A physics group that the game's own engine simulates.

use fogline_offload::Owner;
use fogline_physics::ExternalEngine;

use super::{Driver, Owners, PhysicsGroup, with_owner};
use crate::{Motion, ObjectId, Order, Refused, Touch};

const NOT_OWN: Refused = Refused::Invalid("only a group with the game's own engine takes reports");

impl Owners<ExternalEngine> {
    /// The owner of what the game's engine simulates: the near field while there is one, and otherwise the whole group.
    fn in_game(&mut self) -> &mut Owner<ExternalEngine> {
        self.near.as_mut().map_or(&mut self.parts.movable, |part| &mut part.owner)
    }
}

impl PhysicsGroup {
    /// What the game's own engine must do next. After each frame, carry out every order, and then step the
    /// engine unless it has been stopped. The first is [`Order::Resume`].
    ///
    /// A group has orders only with [`Engine::Own`](crate::Engine::Own).
    pub fn next_order(&mut self) -> Option<Order> {
        let Driver::Own { owners, is_running } = &mut self.driver else { return None };
        let engine = owners.in_game().simulation_mut();
        if *is_running && engine.as_ref().is_none_or(|engine| engine.is_new()) {
            *is_running = false;
            return Some(Order::Stop);
        }
        let order = engine?.next_order()?;
        *is_running = true;
        Some(order)
    }

    /// Reports where the game's own engine has put a body. After each step, report every body that moved or fell
    /// asleep, because a worker starts from these reports. A report has no effect while the engine is stopped.
    pub fn report_motion(&mut self, id: ObjectId, motion: Motion) -> Result<(), Refused> {
        let Driver::Own { owners, .. } = &mut self.driver else { return Err(NOT_OWN) };
        if let Some(engine) = owners.in_game().simulation_mut().filter(|engine| !engine.is_new()) {
            engine.report(id, motion)?;
            owners.in_game().refresh(id);
            self.controls.overlay.place(id, motion);
            self.query_tree.invalidate();
        }
        Ok(())
    }

    /// Reports that a touch has begun or ended in the game's own engine. It comes back as an event, unless the game has
    /// had that event from a worker, so each beginning has one end wherever the group runs. After [`Order::Resume`], report
    /// every touch that the new world has.
    pub fn report_touch(&mut self, touch: Touch, is_touching: bool) -> Result<(), Refused> {
        let Driver::Own { owners, .. } = &mut self.driver else { return Err(NOT_OWN) };
        let engine = owners.in_game().simulation_mut().filter(|engine| !engine.is_new());
        engine.map_or(Ok(()), |engine| engine.report_touch(touch, is_touching))
    }

    /// Says whether the game's own engine has skipped reports. While the group is in the game and is not
    /// [moving](crate::GroupStatus::is_moving), a few reports a second are enough. A move waits until they are fresh again.
    pub fn set_reports_stale(&mut self, is_stale: bool) -> Result<(), Refused> {
        let Driver::Own { owners, .. } = &mut self.driver else { return Err(NOT_OWN) };
        if let Some(engine) = owners.parts.movable.simulation_mut() {
            engine.is_stale = is_stale;
        }
        Ok(())
    }

    /// Whether a worker or a spare core simulates the group, even if only to catch up with the game. Until one does, a
    /// push or a move that the game's own engine has made needs no command, since its reports carry the effect.
    pub fn is_simulated_elsewhere(&self) -> bool {
        with_owner!(&self.driver, parts => parts.movable.is_simulated_elsewhere())
    }

    pub(super) fn pending_orders(&self) -> usize {
        let Driver::Own { owners, .. } = &self.driver else { return 0 };
        let owner = owners.near.as_ref().map_or(&owners.parts.movable, |part| &part.owner);
        owner.authority().map_or(0, |authority| authority.simulation().pending_orders())
    }
}
