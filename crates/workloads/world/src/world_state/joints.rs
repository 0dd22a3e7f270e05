//! A world's joints, and the assemblies that they make.
//!
//! A joint is solved in one simulation, so moving objects that are jointed to each other, directly or through others,
//! share a partition. They are an assembly. It goes where its leader belongs, which is the object with the least id.

use std::collections::{BTreeMap, BTreeSet};

use fogline_physics::{Joint, JointId, wire};
use fogline_protocol::{Malformed, ObjectId, physics, world::NewJoint};
use fogline_simulation::refused::require;

use super::{Changes, WorldState};

/// The memory of a joint, with its entries in the indexes.
const JOINT_BYTES: usize = 1_000;

#[derive(Debug, Clone, Default)]
pub(crate) struct Joints {
    by_id: BTreeMap<JointId, Joint>,
    by_body: BTreeMap<ObjectId, BTreeSet<JointId>>,
    /// The id of the last joint that was made.
    pub(super) made: u64,
    /// The other objects of each leader's assembly, and all of those together.
    assemblies: BTreeMap<ObjectId, Vec<ObjectId>>,
    followers: BTreeSet<ObjectId>,
    /// Whether the assemblies must be worked out again, or may have been parted.
    pub(super) is_stale: bool,
}

impl Joints {
    pub(crate) fn get(&self, id: JointId) -> Option<&Joint> {
        self.by_id.get(&id)
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (JointId, &Joint)> {
        self.by_id.iter().map(|(id, joint)| (*id, joint))
    }

    pub(crate) fn of(&self, body: ObjectId) -> impl Iterator<Item = JointId> {
        self.by_body.get(&body).into_iter().flatten().copied()
    }

    /// The other objects of the assembly that an object leads.
    pub(crate) fn followers_of(&self, leader: ObjectId) -> &[ObjectId] {
        self.assemblies.get(&leader).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn is_follower(&self, id: ObjectId) -> bool {
        self.followers.contains(&id)
    }

    pub(crate) fn bytes(count: usize) -> usize {
        count * JOINT_BYTES
    }

    pub(super) fn add(&mut self, joint: Joint) -> JointId {
        self.made += 1;
        self.insert(JointId(self.made), joint);
        JointId(self.made)
    }

    pub(super) fn insert(&mut self, id: JointId, joint: Joint) {
        for body in joint.bodies {
            self.by_body.entry(body).or_default().insert(id);
        }
        self.is_stale |= self.by_id.insert(id, joint).is_none();
    }

    pub(super) fn remove(&mut self, id: JointId) {
        for body in self.by_id.remove(&id).into_iter().flat_map(|joint| joint.bodies) {
            if self.by_body.get_mut(&body).is_some_and(|joints| joints.remove(&id) && joints.is_empty()) {
                self.by_body.remove(&body);
            }
            self.is_stale = true;
        }
    }

    pub(super) fn remove_body(&mut self, body: ObjectId) {
        for id in self.of(body).collect::<Vec<_>>() {
            self.remove(id);
        }
    }

    fn find_assemblies(&mut self, moves: impl Fn(ObjectId) -> bool) {
        let mut assemblies = BTreeMap::new();
        let mut followers = BTreeSet::new();
        for &leader in self.by_body.keys().filter(|id| moves(**id)) {
            let mut members = Vec::new();
            let mut unvisited = Vec::from_iter((!followers.contains(&leader)).then_some(leader));
            while let Some(id) = unvisited.pop() {
                for other in self.of(id).flat_map(|joint| self.by_id[&joint].bodies) {
                    if other != leader && moves(other) && followers.insert(other) {
                        members.push(other);
                        unvisited.push(other);
                    }
                }
            }
            assemblies.extend((!members.is_empty()).then_some((leader, members)));
        }
        (self.assemblies, self.followers) = (assemblies, followers);
    }
}

/// One body of a joint that has yet to be made.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum JointEnd {
    Id(ObjectId),
    /// An index among the objects that are made with the joint.
    Index(usize),
}

/// What is known of a joint's body before the joint is made.
#[derive(Debug, Clone, Copy)]
pub(super) struct EndBody {
    pub(super) instance: u32,
    pub(super) is_fixed: bool,
}

/// A joint that has been checked, some of whose bodies may have no id yet.
#[derive(Debug, Clone)]
pub(super) struct PlannedJoint {
    joint: Joint,
    ends: [JointEnd; 2],
}

impl PlannedJoint {
    pub(super) fn new(
        new: &NewJoint,
        find: impl Fn(JointEnd) -> Result<EndBody, Malformed>,
    ) -> Result<Self, Malformed> {
        let message = new.joint.clone().unwrap_or_default();
        let end = |number: u64, is_index: bool| match is_index {
            true => JointEnd::Index(number.try_into().unwrap_or(usize::MAX)),
            false => JointEnd::Id(ObjectId::from_bits(number)),
        };
        let ends = [end(message.a, new.a_is_index), end(message.b, new.b_is_index)];
        let [a, b] = [find(ends[0])?, find(ends[1])?];
        require(ends[0] != ends[1], "a joint needs two different bodies")?;
        require(!(a.is_fixed && b.is_fixed), "a joint needs an object that is not fixed")?;
        require(a.instance == b.instance, "a joint's objects must be in one instance")?;
        // Any two ids will do for checking the rest.
        let joint = wire::joint(physics::Joint { a: 0, b: 1, ..message })?;
        joint.check()?;
        Ok(Self { joint, ends })
    }

    /// The joint, once the objects that are made with it have these ids.
    pub(super) fn with_ids(&self, ids: &[ObjectId]) -> Joint {
        let mut joint = self.joint;
        joint.bodies = self.ends.map(|end| match end {
            JointEnd::Id(id) => id,
            JointEnd::Index(index) => ids[index],
        });
        joint
    }
}

impl WorldState {
    pub(crate) fn joints(&self) -> &Joints {
        &self.joints
    }

    /// The joints that hold an object.
    pub fn joints_of(&self, id: ObjectId) -> impl Iterator<Item = JointId> {
        self.joints.of(id)
    }

    /// Brings the assemblies up to date, and hands each object that is apart from its leader to the leader's partition.
    pub(super) fn gather_assemblies(&mut self, changes: &mut Changes) {
        if !std::mem::take(&mut self.joints.is_stale) {
            return;
        }
        let mut joints = std::mem::take(&mut self.joints);
        joints.find_assemblies(|id| self.entity(id).is_some_and(|entity| !entity.is_fixed()));
        for (leader, followers) in &joints.assemblies {
            let partition = self.entity(*leader).map_or(0, |leader| leader.partition);
            for &id in followers {
                if self.entity(id).is_some_and(|entity| entity.partition != partition) {
                    self.hand_over(id, partition, changes);
                }
            }
        }
        self.joints = joints;
    }

    /// The instances in which a joint holds an object that has an owner to one that has none. Merging would part them.
    pub(super) fn instances_with_tied_objects(&self) -> impl Iterator<Item = u32> {
        self.joints.iter().filter_map(|(_, joint)| {
            let [a, b] = [self.entity(joint.bodies[0])?, self.entity(joint.bodies[1])?];
            (a.owner.is_empty() != b.owner.is_empty()).then_some(a.instance)
        })
    }
}
