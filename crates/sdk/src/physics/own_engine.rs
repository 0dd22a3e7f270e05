//! A physics group that the game's own engine simulates.

use super::{Driver, PhysicsGroup};
use crate::{Motion, ObjectId, Order, Refused, Touch};

const NOT_OWN: Refused = Refused::Invalid("only a group with the game's own engine takes reports");

impl PhysicsGroup {
    /// What the game's own engine must do next. After each frame, carry out every order, and then step the
    /// engine unless it has been stopped. The first is [`Order::Resume`].
    ///
    /// A group has orders only with [`Engine::Own`](crate::Engine::Own).
    pub fn next_order(&mut self) -> Option<Order> {
        let Driver::Own { owner, is_running } = &mut self.driver else { return None };
        let engine = owner.movable.simulation_mut();
        if *is_running && engine.as_ref().is_none_or(|engine| engine.is_new()) {
            *is_running = false;
            return Some(Order::Stop);
        }
        let order = engine?.next_order()?;
        *is_running = true;
        Some(order)
    }

    /// Reports where the game's own engine has put a body. After each step, report every body that moved or fell
    /// asleep, because a worker starts from these reports. A report has no effect while a worker has the group.
    pub fn report_motion(&mut self, id: ObjectId, motion: Motion) -> Result<(), Refused> {
        let Driver::Own { owner, .. } = &mut self.driver else { return Err(NOT_OWN) };
        if let Some(engine) = owner.movable.simulation_mut().filter(|engine| !engine.is_new()) {
            engine.report(id, motion)?;
            owner.movable.refresh(id);
            self.query_tree.invalidate();
        }
        Ok(())
    }

    /// Reports that a touch has begun or ended in the game's own engine. It comes back as an event, unless the game has
    /// had that event from a worker, so each beginning has one end wherever the group runs. After [`Order::Resume`], report
    /// every touch that the new world has.
    pub fn report_touch(&mut self, touch: Touch, is_touching: bool) -> Result<(), Refused> {
        let Driver::Own { owner, .. } = &mut self.driver else { return Err(NOT_OWN) };
        let engine = owner.movable.simulation_mut().filter(|engine| !engine.is_new());
        engine.map_or(Ok(()), |engine| engine.report_touch(touch, is_touching))
    }

    pub(super) fn pending_orders(&self) -> usize {
        let Driver::Own { owner, .. } = &self.driver else { return 0 };
        owner.movable.authority().map_or(0, |authority| authority.simulation().pending_orders())
    }
}
