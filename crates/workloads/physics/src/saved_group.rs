//! A physics group as a game stores it: its checkpoints, its levels and the ids that it has given out.
//!
//! The bytes are a signature, the format's version as a little-endian `u32`, a `SavedGroup` message, and the SHA-256
//! of all that.

use std::collections::HashSet;

use bytes::Bytes;
use fogline_protocol::{
    AssetHash, Malformed, ObjectId,
    limits::{MAX_GROUP_ASSET_BYTES, MAX_INDICES},
    physics as message,
};
use fogline_simulation::{Asset, Assets, Description, Simulation};
use prost::Message;

use crate::{Command, Level, PhysicsSimulation, checkpoint};

const SIGNATURE: &[u8; 16] = b"FOGLINE PHYSICS\n";
const FORMAT_VERSION: u32 = 1;
/// Room for the most levels that a group may have, and as much again for the rest.
const MAX_BYTES: usize = 2 * MAX_GROUP_ASSET_BYTES;
/// A group has one part, or two if it is split.
const MAX_PARTS: usize = 2;

/// A whole group, and the ids that it has yet to give out.
#[derive(Debug, Default)]
pub struct SavedGroup {
    checkpoints: Vec<Bytes>,
    levels: Assets<Level>,
    /// How many object indices have been used.
    pub indices: u32,
    /// The next id of each index that is free.
    pub free_ids: Vec<ObjectId>,
    pub joints_made: u64,
    pub fields_made: u64,
    pub controlled: Vec<ObjectId>,
}

impl SavedGroup {
    pub fn add_part(&mut self, part: &PhysicsSimulation) {
        self.checkpoints.push(part.write_checkpoint(checkpoint::Precision::Exact));
        self.levels.extend(part.description().assets().into_iter().map(|level| (level.hash(), level)));
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut levels: Vec<_> = self.levels.values().map(|level| level.bytes().clone()).collect();
        levels.sort();
        let contents = message::SavedGroup {
            checkpoints: self.checkpoints.clone(),
            levels,
            indices: self.indices,
            free_ids: self.free_ids.iter().map(|id| id.to_bits()).collect(),
            joints_made: self.joints_made,
            fields_made: self.fields_made,
            controlled_ids: self.controlled.iter().map(|id| id.to_bits()).collect(),
        };
        let mut bytes = [&SIGNATURE[..], &FORMAT_VERSION.to_le_bytes(), &contents.encode_to_vec()].concat();
        let checksum = AssetHash::of(&bytes);
        bytes.extend(checksum.as_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Malformed> {
        let damaged = || Malformed::new("it is damaged or cut short: its checksum does not match");
        let rest = bytes.strip_prefix(SIGNATURE).ok_or(Malformed::new("it is not a saved physics group"))?;
        let (version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        let version = u32::from_le_bytes(*version);
        if version > FORMAT_VERSION {
            return Err(Malformed(format!(
                "it has format {version}, from a later release, and this release reads format {FORMAT_VERSION}"
            )));
        } else if bytes.len() > MAX_BYTES {
            return Err(Malformed(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)));
        }
        let (contents, checksum) = rest.split_last_chunk::<32>().ok_or_else(damaged)?;
        if AssetHash::of(&bytes[..bytes.len() - checksum.len()]).as_bytes() != checksum {
            return Err(damaged());
        }
        let contents = message::SavedGroup::decode(contents)?;
        if contents.checkpoints.len() > MAX_PARTS || contents.indices as usize > MAX_INDICES {
            return Err(Malformed::new("it has more parts or objects than a group can"));
        }
        let levels =
            contents.levels.into_iter().map(|bytes| Level::decode(bytes).map(|level| (level.hash(), level)));
        Ok(Self {
            checkpoints: contents.checkpoints,
            levels: levels.collect::<Result<_, _>>()?,
            indices: contents.indices,
            free_ids: contents.free_ids.into_iter().map(ObjectId::from_bits).collect(),
            joints_made: contents.joints_made,
            fields_made: contents.fields_made,
            controlled: contents.controlled_ids.into_iter().map(ObjectId::from_bits).collect(),
        })
    }

    /// The commands that make an empty group this one, with its spawns first. Its parts become one.
    pub fn commands(&self) -> Result<Vec<Command>, Malformed> {
        let mut commands = Vec::new();
        for part in &self.checkpoints {
            let mut ghosts = HashSet::new();
            checkpoint::replay(part.clone(), &self.levels, |command| {
                match command {
                    Command::SpawnGhost { id, .. } => _ = ghosts.insert(id),
                    Command::MoveKinematic { id, .. } if ghosts.contains(&id) => {}
                    _ => commands.push(command),
                }
                Ok(())
            })?;
        }
        commands.sort_by_key(|command| !matches!(command, Command::Spawn { .. }));
        self.check_ids(&commands)?;
        Ok(commands)
    }

    /// Checks that the group would never give out an id that is in use.
    fn check_ids(&self, commands: &[Command]) -> Result<(), Malformed> {
        let mut indices = HashSet::new();
        let mut is_new = |id: &ObjectId| id.index() < self.indices as usize && indices.insert(id.index());
        let is_sound = self.free_ids.iter().all(&mut is_new)
            && self.joints_made.max(self.fields_made) < u64::MAX / 2
            && commands.iter().all(|command| match command {
                Command::Spawn { id, .. } => is_new(id),
                Command::Join { id, .. } => id.0 < self.joints_made,
                Command::SetField { id, .. } => id.0 < self.fields_made,
                _ => true,
            });
        if is_sound { Ok(()) } else { Err(Malformed::new("its ids contradict one another")) }
    }
}
