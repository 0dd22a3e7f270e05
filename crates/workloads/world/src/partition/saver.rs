//! Builds a partition's saves, which record what has moved and hand over the objects that belong elsewhere.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fogline_protocol::{
    ObjectId,
    world::{Motions, Save, save::EntityTransfer},
};

use super::simulation::PartitionSimulation;
use crate::{WorldState, motions};

/// After a crash, a moving object goes back by up to this much.
const PERIOD: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub(super) struct Saver {
    last: Option<Instant>,
    /// The objects that were offered for hand-over or reported as fallen since the last periodic save, with their
    /// epochs. They are not tried again until the next periodic save.
    offered: BTreeMap<ObjectId, u64>,
    /// The broken joints that the last step had. A new break is saved at once, and again in each periodic save.
    broken_joints: Vec<u64>,
}

impl Saver {
    /// The save to write to the log after a step, if any.
    pub(super) fn next(
        &mut self,
        now: Instant,
        world_state: &WorldState,
        simulation: &PartitionSimulation,
    ) -> Option<Save> {
        let is_due = self.last.is_none_or(|last| now >= last + PERIOD);
        if is_due {
            self.last = Some(now);
            self.offered = BTreeMap::new();
        }
        let mut save = Save { tick: simulation.tick, upto: world_state.position(), ..Save::default() };
        save.broken_joints.extend(simulation.broken_joints.iter().map(|id| id.0));
        let is_break_due =
            save.broken_joints.iter().any(|id| is_due || self.broken_joints.binary_search(id).is_err());
        self.broken_joints.clone_from(&save.broken_joints);
        let mut all = Motions::default();
        for (tracked, entity) in
            simulation.own().filter_map(|tracked| Some((tracked, world_state.entity(tracked.id)?)))
        {
            let id = tracked.id;
            let to = world_state.home_partition(entity, &tracked.motion);
            let has_fallen = tracked.motion.pose.position.y < world_state.rules().floor_m;
            let belongs_elsewhere =
                to != 0 && to != simulation.partition && !world_state.joints().is_follower(id);
            let is_leaving = (has_fallen || belongs_elsewhere)
                && self.offered.insert(id, entity.since) != Some(entity.since);
            if is_leaving && has_fallen {
                save.fallen.push(id.to_bits());
            } else if is_leaving {
                save.transfers.push(EntityTransfer {
                    id: id.to_bits(),
                    to,
                    avatar_checkpoint: tracked.motor.as_ref().map(|motor| motor.avatar_checkpoint(id)),
                });
                for follower in
                    world_state.joints().followers_of(id).iter().filter_map(|id| simulation.get(*id))
                {
                    motions::push(&mut all, follower.id, &follower.motion);
                }
            }
            if is_leaving
                || is_due
                    && (tracked.motion != entity.motion
                        || !entity.pending.is_empty()
                        || entity.avatar_checkpoint.is_some())
            {
                motions::push(&mut all, id, &tracked.motion);
            }
        }
        (!all.ids.is_empty() || is_break_due).then_some(Save { motions: Some(all), ..save })
    }
}
