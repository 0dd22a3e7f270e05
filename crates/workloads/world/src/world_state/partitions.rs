//! Applies the entries about partitions: changes of layout, saves and hand-overs.

use fogline_physics::JointId;
use fogline_protocol::{
    Malformed, ObjectId,
    physics::put_vector,
    world::{Layout, Save, logged_event, push},
};
use fogline_simulation::refused::require;

use super::{Changes, Entity, WorldState};
use crate::{PartitionId, layout::Zones, motions};

impl WorldState {
    /// Takes up the next layout. The objects of a removed partition are reassigned, and resume from their last save.
    pub(super) fn apply_layout(&mut self, layout: &Layout, changes: &mut Changes) -> Result<(), Malformed> {
        require(layout.version == self.layout.version + 1, "the layout has changed meanwhile")?;
        self.layout = layout.clone();
        self.zones = Zones::new(layout);
        self.joints.is_stale = true;
        let orphans =
            self.entities().filter(|entity| !entity.is_fixed() && self.partition(entity.partition).is_none());
        for id in orphans.map(|entity| entity.id).collect::<Vec<_>>() {
            self.reassign(id, changes);
        }
        Ok(())
    }

    pub(super) fn reassign(&mut self, id: ObjectId, changes: &mut Changes) {
        let home_partition = self
            .entity(id)
            .filter(|entity| !entity.is_fixed())
            .map(|entity| self.home_partition(entity, &entity.motion));
        self.hand_over(id, home_partition.unwrap_or(0), changes);
    }

    pub(super) fn hand_over(&mut self, id: ObjectId, to: PartitionId, changes: &mut Changes) {
        let position = self.position;
        let Some(entity) = self.entities.get_mut(id.index()).and_then(Option::as_mut) else { return };
        entity.partition = to;
        entity.since = position;
        changes.entities.push(id);
        if let Some(player) = self.players.get_mut(&entity.owner).filter(|_| entity.is_avatar) {
            player.epoch = position;
            changes.sessions.push(entity.owner.clone());
        }
    }

    pub(super) fn save(&mut self, partition: PartitionId, save: &Save, changes: &mut Changes) {
        // Its partition had read more of the log than there is, so it wrote to a log that was then cut short.
        if save.upto >= self.position {
            return;
        }
        // If a partition has lost an object and got it back, a save from before that must not count for the object.
        let is_own = |entity: &Entity| entity.partition == partition && entity.since <= save.upto;
        let is_saved =
            |entity: &Entity| is_own(entity) && (entity.tick, entity.upto) == (save.tick, save.upto);
        self.tick = self.tick.max(save.tick);
        for (id, motion) in save.motions.iter().flat_map(motions::read) {
            let is_newer = |entity: &Entity| (save.upto, save.tick) >= (entity.upto, entity.tick);
            if let Some(entity) = self.entity_mut(id).filter(|entity| is_own(entity) && is_newer(entity)) {
                entity.motion = motion;
                entity.tick = save.tick;
                entity.upto = save.upto;
                entity.avatar_checkpoint = None;
                let saved = entity.pending.partition_point(|(position, _)| *position <= save.upto);
                entity.pending.drain(..saved);
                entity.pending.shrink_to(2 * entity.pending.len());
                self.pending_pushes -= saved;
                changes.entities.push(id);
            }
        }
        for id in save.broken_joints.iter().copied().map(JointId) {
            let is_own = |body: &ObjectId| self.entity(*body).is_some_and(is_own);
            if self.joints.get(id).is_some_and(|joint| joint.bodies.iter().any(is_own)) {
                self.joints.remove(id);
                self.record_event("", id.0, logged_event::What::Broke(true));
            }
        }
        for id in save.fallen.iter().copied().map(ObjectId::from_bits) {
            let Some(entity) =
                self.entity(id).filter(|entity| is_saved(entity) && entity.jumped <= save.upto)
            else {
                continue;
            };
            let session = entity.owner.clone();
            match self.players.get(&session).filter(|_| entity.is_avatar) {
                Some(player) => {
                    let spawn_position = put_vector(self.spawn_position(&session, player.seat));
                    let still = put_vector(glam::Vec3::ZERO);
                    self.push(id, push::What::Teleport(spawn_position.unwrap_or_default()), changes);
                    self.push(id, push::What::Velocity(still.unwrap_or_default()), changes);
                }
                None => self.remove(id, changes),
            }
            self.record_event(&session, id.to_bits(), logged_event::What::Fell(true));
        }
        self.gather_assemblies(changes);
        for transfer in &save.transfers {
            let id = ObjectId::from_bits(transfer.id);
            let instance = self.partition(transfer.to).filter(|to| !to.is_leaving).map(|to| to.instance);
            let is_free = !self.joints.is_follower(id);
            let may_go =
                |entity: &&mut Entity| is_free && is_saved(entity) && Some(entity.instance) == instance;
            if let Some(entity) = self.entity_mut(id).filter(may_go) {
                entity.avatar_checkpoint = transfer.avatar_checkpoint.clone();
                self.hand_over(id, transfer.to, changes);
                for follower in self.joints.followers_of(id).to_vec() {
                    self.hand_over(follower, transfer.to, changes);
                }
            }
        }
    }
}
