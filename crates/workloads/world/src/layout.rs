//! Decides which partition of a world an object belongs in.

use fogline_protocol::world::{Cut, Layout, Partition};
use glam::Vec2;

/// Identifies a partition of a world. 0 means none.
pub type PartitionId = u32;

/// An object keeps its partition until it is this far over a border, so that it is not handed to and fro on the line.
const BORDER_HYSTERESIS_M: f32 = 1.0;
/// A zone's mirrors take alternate strips of this width, so that most bodies that touch are in one simulation.
/// Avatars are shared out by seat instead.
const MIRROR_STRIP_WIDTH_M: f32 = 64.0;

/// A rectangle in X and Z, which may be unbounded.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Area {
    pub min: Vec2,
    pub max: Vec2,
}

impl Area {
    pub fn of(cuts: &[Cut]) -> Self {
        let mut area = Self { min: Vec2::NEG_INFINITY, max: Vec2::INFINITY };
        for cut in cuts {
            let edge = if cut.keeps_above { &mut area.min } else { &mut area.max };
            edge[usize::from(cut.is_z)] = cut.at;
        }
        area
    }

    pub(crate) fn contains(&self, point: Vec2) -> bool {
        point.cmpge(self.min).all() && point.cmplt(self.max).all()
    }

    pub(crate) fn widened(self, by: f32) -> Self {
        Self { min: self.min - by, max: self.max + by }
    }

    pub(crate) fn including(self, point: Vec2) -> Self {
        Self { min: self.min.min(point), max: self.max.max(point) }
    }

    pub(crate) fn intersects(&self, other: &Self) -> bool {
        self.min.cmple(other.max).all() && other.min.cmple(self.max).all()
    }
}

/// A region of one instance, and its mirrors that are not leaving.
#[derive(Debug, Clone)]
pub(crate) struct Zone {
    pub(crate) instance: u32,
    pub(crate) cuts: Vec<Cut>,
    pub(crate) area: Area,
    pub(crate) mirrors: Vec<PartitionId>,
}

impl Zone {
    /// The mirror that an object belongs in: by `seat` for an avatar, and by `x` for anything else.
    fn mirror(&self, x: f32, seat: Option<u32>) -> PartitionId {
        let turn = seat.map_or_else(|| (x / MIRROR_STRIP_WIDTH_M).round() as i64, i64::from);
        self.mirrors[turn.rem_euclid(self.mirrors.len() as i64) as usize]
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Zones(pub(crate) Vec<Zone>);

impl Zones {
    pub(crate) fn new(layout: &Layout) -> Self {
        let mut zones: Vec<Zone> = Vec::new();
        for Partition { id, instance, cuts, .. } in
            layout.partitions.iter().filter(|partition| !partition.is_leaving)
        {
            match zones.iter_mut().find(|zone| zone.instance == *instance && zone.cuts == *cuts) {
                Some(zone) => zone.mirrors.push(*id),
                None => zones.push(Zone {
                    instance: *instance,
                    cuts: cuts.clone(),
                    area: Area::of(cuts),
                    mirrors: vec![*id],
                }),
            }
        }
        Self(zones)
    }

    /// The partition that an object belongs in, given that it is now in `partition`.
    pub(crate) fn home_partition(
        &self,
        partition: PartitionId,
        instance: u32,
        at: Vec2,
        seat: Option<u32>,
    ) -> PartitionId {
        let zones = || self.0.iter().filter(|zone| zone.instance == instance);
        let stays = |zone: &Zone| {
            zone.area.widened(BORDER_HYSTERESIS_M).contains(at)
                && [-BORDER_HYSTERESIS_M, BORDER_HYSTERESIS_M]
                    .iter()
                    .any(|by| zone.mirror(at.x + by, seat) == partition)
        };
        if zones().any(stays) {
            return partition;
        }
        zones().find(|zone| zone.area.contains(at)).map_or(0, |zone| zone.mirror(at.x, seat))
    }
}
