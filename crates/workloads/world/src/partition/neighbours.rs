//! The ghost updates that a partition exchanges with the others of its instance after each step.

use std::collections::BTreeMap;

use fogline_protocol::world::{GhostUpdate, Motions};
use glam::{Vec2, Vec3, Vec3Swizzles};

use super::{PartitionOutput, interest_set::INTEREST_HYSTERESIS, simulation::PartitionSimulation};
use crate::{Area, PartitionId, WorldState, motions};

/// A partition keeps ghosts this many metres beyond its players' sight, and is sent those for as far again.
const MARGIN: f32 = 8.0;
/// An object that has stopped is sent for this many more ticks, since the bus may lose a message. If all are lost, the
/// next save in the log corrects the ghost.
const REPEATS: u64 = 3;
const MAX_GHOSTS_PER_UPDATE: usize = 8_192;
/// A neighbour that has been silent for this many ticks is not waited for.
const SILENT_TICKS: u64 = 3;

/// The area in which a partition needs ghosts: round its zone, and round `places`.
pub(super) fn wanted(
    world_state: &WorldState,
    partition: PartitionId,
    places: impl Iterator<Item = Vec3>,
) -> Area {
    let zone = Area::of(world_state.partition(partition).map_or(&[], |partition| &partition.cuts));
    places
        .fold(zone, |area, place| area.including(place.xz()))
        .widened(world_state.rules().interest_radius_m * INTEREST_HYSTERESIS + MARGIN)
}

#[derive(Debug, Default)]
pub(super) struct Neighbours {
    /// For each neighbour, the last tick whose update is complete, and the area in which it then wanted ghosts.
    latest: BTreeMap<PartitionId, (u64, Area)>,
}

impl Neighbours {
    pub(super) fn on_ghost_update(&mut self, ghost_update: &GhostUpdate) {
        if let (&[min_x, min_z, max_x, max_z], false) = (&ghost_update.wanted[..], ghost_update.has_more) {
            self.latest.insert(
                ghost_update.partition,
                (ghost_update.tick, Area { min: Vec2::new(min_x, min_z), max: Vec2::new(max_x, max_z) }),
            );
        }
    }

    pub(super) fn are_awaited(&self, tick: u64) -> bool {
        self.latest.values().any(|(latest, _)| (tick.saturating_sub(SILENT_TICKS)..tick).contains(latest))
    }

    pub(super) fn send_ghost_updates(
        &mut self,
        world_state: &WorldState,
        partition: PartitionId,
        simulation: &PartitionSimulation,
        own: Area,
        clock: f64,
        emit: &mut dyn FnMut(PartitionOutput<'_>),
    ) {
        self.latest.retain(|id, (tick, _)| {
            world_state.partition(*id).is_some() && *tick + 10 * SILENT_TICKS > simulation.tick
        });
        for to in world_state
            .layout()
            .partitions
            .iter()
            .filter(|to| to.instance == simulation.instance && to.id != partition)
        {
            let theirs = self
                .latest
                .get(&to.id)
                .map_or_else(|| wanted(world_state, to.id, [].into_iter()), |(_, area)| *area);
            if !theirs.intersects(&own) {
                continue;
            }
            let mut ghost_update = |motions: Motions, has_more: bool| {
                let tick = simulation.tick;
                let upto = world_state.position();
                let wanted = [own.min.to_array(), own.max.to_array()].concat();
                emit(PartitionOutput::GhostUpdate {
                    to,
                    ghost_update: GhostUpdate {
                        partition,
                        tick,
                        clock,
                        upto,
                        motions: Some(motions),
                        wanted,
                        has_more,
                    },
                });
            };
            let mut batch = Motions::default();
            for tracked in simulation.own().filter(|tracked| tracked.tick + REPEATS >= simulation.tick) {
                if theirs.widened(MARGIN + tracked.body.reach()).contains(tracked.motion.pose.position.xz()) {
                    motions::push(&mut batch, tracked.id, &tracked.motion);
                }
                if batch.ids.len() == MAX_GHOSTS_PER_UPDATE {
                    ghost_update(std::mem::take(&mut batch), true);
                }
            }
            ghost_update(batch, false);
        }
    }
}
