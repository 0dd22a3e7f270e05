//! Finds the bodies that are asleep on screen, but may be awake at their authority.
//!
//! A viewer learns that a body has woken only once it has moved, and later still if that sample is lost. A group that
//! resumed from the screen in the meantime would leave the body asleep in the air for good.

use fogline_protocol::{Motion, ObjectId};
use fogline_simulation::{Disturbance, refused::MAX_METRES};
use glam::Vec3;
use rapier3d::parry::{
    bounding_volume::{Aabb, BoundingVolume},
    partitioning::{Bvh, BvhBuildStrategy},
};

use crate::{BodyKind, Command, PhysicsDescription, description::Entry};

/// Bodies that are this near, in metres, may be in contact.
pub(crate) const CONTACT_MARGIN: f32 = 0.03;
/// A moving body may have left a sleeper behind at any time within this many seconds.
const RECENT_SECONDS: f32 = 0.5;

fn bounds(entry: &Entry, motion: Motion) -> Aabb {
    entry.body.bounds(motion.pose).loosened(CONTACT_MARGIN)
}

impl PhysicsDescription {
    /// The regions in which a command may wake sleeping bodies.
    pub(crate) fn disturbances(
        &self,
        command: &Command,
        shown: &dyn Fn(ObjectId) -> Option<Motion>,
    ) -> Vec<Disturbance> {
        let ends = |joint| self.joint(joint).into_iter().flat_map(|joint| joint.bodies);
        let disturbance =
            |region: Aabb| Disturbance { corners: [region.mins, region.maxs], spawned: self.spawned };
        let ids: Vec<_> = match *command {
            Command::Remove { id } | Command::Teleport { id, .. } | Command::SetBody { id, .. } => {
                let joints = self.entry(id).into_iter().flat_map(|entry| entry.joints.iter().copied());
                joints.flat_map(ends).chain([id]).collect()
            }
            Command::Unjoin { id } | Command::SetJoint { id, .. } => {
                ends(id).filter(|end| self.is_dynamic(*end)).collect()
            }
            Command::Join { joint, .. } if joint.has_motor() => {
                joint.bodies.into_iter().filter(|end| self.is_dynamic(*end)).collect()
            }
            Command::SetForce { id, .. } => vec![id],
            Command::SetField { id, field } if self.field(id) != Some(&field) => {
                return self
                    .field(id)
                    .into_iter()
                    .chain([&field])
                    .map(|field| disturbance(field.region()))
                    .collect();
            }
            Command::RemoveField { id } => {
                return self.field(id).map(|field| disturbance(field.region())).into_iter().collect();
            }
            Command::SetGravity { gravity } if gravity != self.gravity => {
                return vec![disturbance(Aabb::from_half_extents(Vec3::ZERO, Vec3::splat(2.0 * MAX_METRES)))];
            }
            _ => Vec::new(),
        };
        let entries = ids.into_iter().filter_map(|id| self.entry(id).ok());
        entries
            .map(|entry| disturbance(bounds(entry, shown(entry.id).unwrap_or(entry.ghost_motion()))))
            .collect()
    }

    /// The sleeping bodies that a disturbance or a moving body may have woken.
    pub(crate) fn woken(
        &self,
        disturbances: &[Disturbance],
        motion: &dyn Fn(ObjectId) -> Motion,
    ) -> Vec<ObjectId> {
        let mut regions: Vec<_> = disturbances
            .iter()
            .map(|&Disturbance { corners: [mins, maxs], .. }| Aabb::new(mins, maxs))
            .collect();
        let mut sleepers = Vec::new();
        for entry in self.entries().filter(|entry| !entry.is_ghost) {
            let motion = motion(entry.id);
            if !motion.is_at_rest() {
                regions.push(bounds(entry, motion).merged(&bounds(entry, motion.after(-RECENT_SECONDS))));
            } else if entry.kind == BodyKind::Dynamic {
                sleepers.push((entry, motion));
            }
        }
        if sleepers.is_empty() {
            return Vec::new();
        }
        let tree = Bvh::from_leaves(BvhBuildStrategy::Binned, &regions);
        sleepers.retain(|&(entry, motion)| {
            // A body that the game has left asleep, perhaps in the air, must not fall because another passed by.
            let is_as_spawned = entry.body.asleep
                && motion.pose.position.distance(entry.body.motion.pose.position) < CONTACT_MARGIN;
            let own = bounds(entry, motion);
            tree.intersect_aabb(&own).any(|index| {
                disturbances
                    .get(index as usize)
                    .map_or(!is_as_spawned, |disturbance| entry.serial < disturbance.spawned)
            })
        });
        sleepers.into_iter().map(|(entry, _)| entry.id).collect()
    }
}
