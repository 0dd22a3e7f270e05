//! Saves a physics group, and loads it again as a new one.

use fogline_offload::UnusedIds;
use fogline_physics::{PhysicsSimulation, SavedGroup};
use fogline_protocol::{GroupKind, Malformed};

use super::{PhysicsGroup, with_owner};
use crate::{Command, Error, GroupConfig, GroupId, Session, group::Content};

impl PhysicsGroup {
    /// The whole group as it is on screen, with every command so far and the levels that it uses. It needs nothing from
    /// a worker, and every later release can [load](Session::load_physics) it.
    pub fn save(&mut self) -> Vec<u8> {
        let mut saved = SavedGroup::default();
        with_owner!(&mut self.driver, parts, near => {
            if let Some(part) = near {
                part.share_bodies(&mut parts.movable);
            }
            for owner in parts.owners_mut() {
                saved.add_part(owner.copy::<PhysicsSimulation>().simulation());
            }
        });
        let unused = with_owner!(&self.driver, parts => parts.unused_ids());
        saved.indices = unused.indices;
        saved.free_ids = unused.free;
        saved.joints_made = self.joints_made;
        saved.fields_made = self.fields_made;
        saved.controlled = self.controls.controlled.iter().copied().collect();
        saved.to_bytes()
    }

    fn load(config: &GroupConfig, bytes: &[u8]) -> Result<Self, Malformed> {
        let saved = SavedGroup::from_bytes(bytes)?;
        let commands = saved.commands()?;
        let spawned = commands.iter().filter_map(|command| match command {
            Command::Spawn { id, .. } => Some(*id),
            _ => None,
        });
        let unused = UnusedIds { free: spawned.chain(saved.free_ids).collect(), indices: saved.indices };
        let mut group =
            Self { joints_made: saved.joints_made, fields_made: saved.fields_made, ..Self::new(config) };
        with_owner!(&mut group.driver, parts => parts.set_unused_ids(&unused));
        group.owner_mut().set_spawns_movable(matches!(config.pin, crate::Pin::Remote | crate::Pin::Thread));
        for command in commands {
            group.issue(command)?;
        }
        for id in saved.controlled.into_iter().filter(|_| config.mode == crate::Mode::Full) {
            group.set_controlled(id, true)?;
        }
        Ok(group)
    }
}

impl Session {
    /// Adds a physics group from what [`PhysicsGroup::save`] gave. Its bodies, joints and fields have their old ids, and
    /// show from the next frame. Its levels are built again, which for a large one takes seconds.
    pub fn load_physics(&mut self, config: GroupConfig, saved: &[u8]) -> Result<GroupId, Error> {
        config.check(GroupKind::Physics)?;
        let group = PhysicsGroup::load(&config, saved).map_err(|error| Error::SavedGroup(error.0))?;
        self.add(config, Content::Physics(group))
    }
}
