//! Decides when a world gains a zone or a mirror, and when it gives up a zone, a mirror or an instance.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use fogline_protocol::world::{Cut, Growth, InstanceMerge, Partition};
use glam::{Vec2, Vec3Swizzles};

use crate::{PartitionId, WorldState, layout::Zone, rules::MAX_PARTITIONS};

/// A partition is one thread. Past this share of a core, it has too little left for a busy moment.
const FULL_CORES: f32 = 0.6;
/// Shrinking waits this many times as long as growing.
const SHRINK_DELAY_FACTOR: u32 = 10;
/// A cut needs the middle half of a zone's crowd to be spread over this many metres at least.
const MIN_SPREAD_M: f32 = 2.0;

/// Gives the cores that a partition uses.
type Cores<'a> = &'a dyn Fn(PartitionId) -> f32;

#[derive(Debug)]
pub(super) enum Change {
    /// The next layout's partitions. A new partition has no id or worker yet, and is expected to take `cores`.
    Partitions {
        partitions: Vec<Partition>,
        cores: f32,
        is_urgent: bool,
    },
    InstanceMerge(InstanceMerge),
}

fn new_partition(instance: u32, cuts: Vec<Cut>) -> Partition {
    Partition { instance, cuts, ..Partition::default() }
}

/// Drops the dead partitions, and gives a new one to each zone or instance that is left with none.
pub(super) fn repair(world_state: &WorldState, dead: &[&Partition], cores: Cores<'_>) -> Option<Change> {
    let is_dead = |id: &PartitionId| dead.iter().any(|partition| partition.id == *id);
    let mut partitions = world_state.layout().partitions.clone();
    let zones = &world_state.zones().0;
    partitions.retain(|partition| !is_dead(&partition.id));
    let lost = zones.iter().filter(|zone| zone.mirrors.iter().all(is_dead));
    partitions.extend(lost.map(|zone| new_partition(zone.instance, zone.cuts.clone())));
    let bare = world_state.instances().filter(|instance| zones.iter().all(|zone| zone.instance != *instance));
    partitions.extend(bare.map(|instance| new_partition(instance, Vec::new())));
    let cores = dead.iter().map(|partition| cores(partition.id)).fold(0.0, f32::max);
    (partitions != world_state.layout().partitions).then_some(Change::Partitions {
        partitions,
        cores,
        is_urgent: true,
    })
}

/// Moves a partition to another worker.
pub(super) fn replace(world_state: &WorldState, old: &Partition, cores: Cores<'_>) -> Option<Change> {
    let mut partitions = world_state.layout().partitions.clone();
    // The replacement takes the same place in the list, so that the other mirrors keep their objects.
    *partitions.iter_mut().find(|partition| partition.id == old.id)? =
        new_partition(old.instance, old.cuts.clone());
    partitions.push(Partition { is_leaving: true, ..old.clone() });
    Some(Change::Partitions { partitions, cores: cores(old.id), is_urgent: true })
}

/// A change that must stay wanted for a while before it is made. A zone is identified by its first mirror.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Proposal {
    Grow(PartitionId),
    RemoveMirror(PartitionId),
    Merge(PartitionId),
    InstanceMerge(u32),
}

/// Holds each proposal back until it has been wanted for long enough.
#[derive(Debug, Default)]
pub(super) struct GrowthMonitor {
    wanted_since: HashMap<Proposal, Instant>,
}

struct GrowthPlanner<'a> {
    world_state: &'a WorldState,
    growth: Growth,
    cores: Cores<'a>,
    players: HashMap<PartitionId, usize>,
}

impl GrowthMonitor {
    pub(super) fn change(
        &mut self,
        now: Instant,
        world_state: &WorldState,
        cores: Cores<'_>,
    ) -> Option<Change> {
        let mut planner =
            GrowthPlanner { world_state, growth: world_state.growth(), cores, players: HashMap::new() };
        for avatar in world_state.players() {
            *planner.players.entry(avatar.partition).or_default() += 1;
        }
        let settle = Duration::from_millis(planner.growth.settle_ms.into());
        let last = std::mem::take(&mut self.wanted_since);
        let mut chosen = None;
        for (proposal, delay_factor, change) in planner.proposals() {
            let since = last.get(&proposal).copied().unwrap_or(now);
            if chosen.is_none() && now >= since + settle * delay_factor {
                // The proposal's timer restarts, since the load figures take a while to show the change.
                chosen = Some(change);
            } else {
                self.wanted_since.insert(proposal, since);
            }
        }
        chosen
    }
}

impl GrowthPlanner<'_> {
    /// How many partitions a zone would fill, by its players or by its CPU.
    fn load(&self, zone: &Zone) -> f32 {
        let players: usize = zone.mirrors.iter().filter_map(|partition| self.players.get(partition)).sum();
        (players as f32 / self.growth.players_per_part as f32).max(self.cores_of(zone) / FULL_CORES)
    }

    fn cores_of(&self, zone: &Zone) -> f32 {
        zone.mirrors.iter().map(|partition| (self.cores)(*partition)).sum()
    }

    /// The layout that results from applying `change` to each mirror of `zones`, and adding `new`.
    fn edit(&self, zones: &[&Zone], change: impl Fn(&mut Partition), new: Vec<Partition>) -> Change {
        let mut partitions = self.world_state.layout().partitions.clone();
        for partition in &mut partitions {
            if zones.iter().any(|zone| zone.mirrors.contains(&partition.id)) {
                change(partition);
            }
        }
        let cores = self.cores_of(zones[0]) / (zones[0].mirrors.len() + new.len()) as f32;
        Change::Partitions { partitions: [partitions, new].concat(), cores, is_urgent: false }
    }

    /// The changes that are wanted now, each with the multiple of the settling time for which it must stay wanted.
    fn proposals(&self) -> Vec<(Proposal, u32, Change)> {
        let zones = &self.world_state.zones().0;
        let mut proposals = Vec::new();
        let Growth { min_mirrors, max_mirrors, max_zones, .. } = self.growth;
        let spare_partitions =
            MAX_PARTITIONS.saturating_sub(self.world_state.layout().partitions.len()) as u32;
        for zone in zones {
            let first = zone.mirrors[0];
            let mirrors = zone.mirrors.len() as u32;
            let load = self.load(zone);
            let zones_here = zones.iter().filter(|other| other.instance == zone.instance).count() as u32;
            let can_mirror = mirrors < max_mirrors && spare_partitions > 0;
            let mirror = || self.edit(&[zone], |_| {}, vec![new_partition(zone.instance, zone.cuts.clone())]);
            if mirrors < min_mirrors && can_mirror {
                proposals.push((Proposal::Grow(first), 0, mirror()));
            } else if load > mirrors as f32 {
                // A crowd that all see each other gains nothing from a border through it.
                let least =
                    if can_mirror { self.world_state.rules().interest_radius_m } else { MIN_SPREAD_M };
                let cut = (zones_here < max_zones && spare_partitions >= min_mirrors)
                    .then(|| self.cut(zone, least))
                    .flatten();
                let change = cut.map(|cut| self.split(zone, cut)).or_else(|| can_mirror.then(mirror));
                proposals.extend(change.map(|change| (Proposal::Grow(first), 1, change)));
            }
            if mirrors > max_mirrors || mirrors > min_mirrors && load <= (mirrors - 1) as f32 / 2.0 {
                let remove_mirror = |partition: &mut Partition| {
                    partition.is_leaving = zone.mirrors.last() == Some(&partition.id)
                };
                proposals.push((
                    Proposal::RemoveMirror(first),
                    if mirrors > max_mirrors { 0 } else { SHRINK_DELAY_FACTOR },
                    self.edit(&[zone], remove_mirror, Vec::new()),
                ));
            }
            if let Some(other) = zones.iter().find(|other| is_upper_half(other, zone))
                && (zones_here > max_zones || load + self.load(other) <= mirrors as f32 / 2.0)
            {
                let merge = |partition: &mut Partition| {
                    if other.mirrors.contains(&partition.id) {
                        partition.is_leaving = true;
                    } else {
                        partition.cuts.pop();
                    }
                };
                proposals.push((
                    Proposal::Merge(first),
                    if zones_here > max_zones { 0 } else { SHRINK_DELAY_FACTOR },
                    self.edit(&[zone, other], merge, Vec::new()),
                ));
            }
        }
        proposals.extend(self.instance_merges());
        proposals
    }

    /// A cut through the median of what moves in a zone, across the axis along which that is most spread out.
    fn cut(&self, zone: &Zone, min_spread: f32) -> Option<Cut> {
        let busy = self.world_state.entities().filter(|entity| {
            zone.mirrors.contains(&entity.partition) && (entity.is_avatar || !entity.motion.is_at_rest())
        });
        let places: Vec<Vec2> = busy
            .map(|entity| entity.motion.pose.position.xz())
            .filter(|at| zone.area.contains(*at))
            .collect();
        let across = |is_z: bool| {
            let mut along: Vec<_> = places.iter().map(|at| at[usize::from(is_z)]).collect();
            along.sort_by(f32::total_cmp);
            let last = along.len().checked_sub(1)?;
            let at = along[last / 2].midpoint(along[along.len() / 2]);
            Some((along[last - last / 4] - along[last / 4], Cut { is_z, at, keeps_above: false }))
        };
        let (spread, cut) = [across(false)?, across(true)?].into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        (spread >= min_spread).then_some(cut)
    }

    fn split(&self, zone: &Zone, cut: Cut) -> Change {
        let upper =
            new_partition(zone.instance, [&zone.cuts[..], &[Cut { keeps_above: true, ..cut }]].concat());
        self.edit(
            &[zone],
            |partition| partition.cuts.push(cut),
            vec![upper; self.growth.min_mirrors as usize],
        )
    }

    /// An instance ends when its players would leave an older one no more than half full, unless the backend has
    /// spawned objects in it.
    fn instance_merges(&self) -> Vec<(Proposal, u32, Change)> {
        let sizes: Vec<_> = self
            .world_state
            .instances()
            .map(|instance| (instance, self.world_state.population(instance)))
            .collect();
        let half = self.world_state.rules().max_players as usize / 2;
        let merge = |(at, &(from, players)): (usize, &(u32, usize))| {
            // An empty instance is kept while the others are full, since it would soon be made again.
            let &(into, _) = sizes[..at]
                .iter()
                .find(|(_, others)| players + others <= half || players == 0 && *others < 2 * half)?;
            Some((
                Proposal::InstanceMerge(from),
                SHRINK_DELAY_FACTOR,
                Change::InstanceMerge(InstanceMerge { from, into, as_of: self.world_state.position() }),
            ))
        };
        let occupied =
            if sizes.len() > 1 { self.world_state.instances_with_spawned() } else { BTreeSet::new() };
        let foldable =
            sizes.iter().enumerate().rev().filter(|(_, (instance, _))| !occupied.contains(instance));
        foldable.filter_map(merge).collect()
    }
}

/// Whether the two zones are the halves of one cut, with `upper` above it.
fn is_upper_half(upper: &Zone, lower: &Zone) -> bool {
    let halves = upper.cuts.split_last().zip(lower.cuts.split_last());
    upper.instance == lower.instance
        && halves.is_some_and(|((above, ours), (below, theirs))| {
            ours == theirs && above.keeps_above && !below.keeps_above
        })
}
