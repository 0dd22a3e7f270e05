//! Which parts there are, and what they save and hand to each other.

use fogline_protocol::{
    Malformed, ObjectId,
    physics::put_vector,
    world::{Layout, Save, happening, push},
};
use fogline_simulation::refused::unless;

use super::{Changes, Register, Thing};
use crate::{PartId, layout::Zones, motions};

impl Register {
    /// What a part that is gone had, goes on from where it was last saved.
    pub(super) fn lay_out(&mut self, layout: &Layout, changes: &mut Changes) -> Result<(), Malformed> {
        unless(layout.version == self.layout.version + 1, "the layout has changed meanwhile")?;
        (self.layout, self.zones) = (layout.clone(), Zones::new(layout));
        let orphans = self.things().filter(|thing| !thing.is_fixed() && self.part(thing.part).is_none());
        orphans.map(|thing| thing.id).collect::<Vec<_>>().into_iter().for_each(|id| self.rehome(id, changes));
        Ok(())
    }

    pub(super) fn rehome(&mut self, id: ObjectId, changes: &mut Changes) {
        let home =
            self.thing(id).filter(|thing| !thing.is_fixed()).map(|thing| self.home(thing, &thing.motion));
        self.hand(id, home.unwrap_or(0), changes);
    }

    fn hand(&mut self, id: ObjectId, to: PartId, changes: &mut Changes) {
        let position = self.position;
        let Some(thing) = self.things.get_mut(id.index()).and_then(Option::as_mut) else { return };
        (thing.part, thing.since) = (to, position);
        changes.things.push(id);
        if let Some(player) = self.players.get_mut(&thing.owner).filter(|_| thing.is_avatar) {
            player.stint = position;
            changes.sessions.push(thing.owner.clone());
        }
    }

    pub(super) fn save(&mut self, part: PartId, save: &Save, changes: &mut Changes) {
        // A part that has lost an object and got it back must not speak for it from before.
        let is_own = |thing: &Thing| thing.part == part && thing.since <= save.upto;
        let is_saved = |thing: &Thing| is_own(thing) && (thing.tick, thing.upto) == (save.tick, save.upto);
        self.tick = self.tick.max(save.tick);
        for (id, motion) in save.motions.iter().flat_map(motions::read) {
            let is_newer = |thing: &Thing| (save.upto, save.tick) >= (thing.upto, thing.tick);
            if let Some(thing) = self.thing_mut(id).filter(|thing| is_own(thing) && is_newer(thing)) {
                (thing.motion, thing.tick, thing.upto, thing.stride) = (motion, save.tick, save.upto, None);
                thing.pending.retain(|(position, _)| *position > save.upto);
                changes.things.push(id);
            }
        }
        for id in save.fallen.iter().copied().map(ObjectId::from_bits) {
            let Some(thing) = self.thing(id).filter(|thing| is_saved(thing) && thing.jumped <= save.upto)
            else {
                continue;
            };
            let session = thing.owner.clone();
            match self.players.get(&session).filter(|_| thing.is_avatar) {
                Some(player) => {
                    let [start, still] =
                        [self.start(&session, player.seat), glam::Vec3::ZERO].map(put_vector);
                    self.push(id, push::What::Teleport(start.unwrap_or_default()), changes);
                    self.push(id, push::What::Velocity(still.unwrap_or_default()), changes);
                }
                None => self.remove(id, changes),
            }
            self.note(&session, id, happening::What::Fell(true));
        }
        for handing in &save.handings {
            let id = ObjectId::from_bits(handing.id);
            let instance = self.part(handing.to).filter(|to| !to.is_leaving).map(|to| to.instance);
            if let Some(thing) =
                self.thing_mut(id).filter(|thing| is_saved(thing) && Some(thing.instance) == instance)
            {
                thing.stride = handing.stride.clone();
                self.hand(id, handing.to, changes);
            }
        }
    }
}
