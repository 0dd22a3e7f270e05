//! The events that a game receives from a physics group.

use fogline_protocol::{JointId, ObjectId, limits::MAX_INDICES};
use glam::Vec3;

/// Something that happened in a physics group.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// Two bodies have struck each other. It is not repeated while they stay pressed together.
    Contact(Contact),
    /// A joint's load passed its limit, and it is gone.
    JointBroken(JointId),
    /// Two colliders have come into contact, or one has entered a sensor.
    TouchBegan(Touch),
    /// They have parted, or one has been removed. Each beginning has one end.
    TouchEnded(Touch),
    /// In this step, two colliders have pressed on each other with more than the force threshold of one of them.
    ContactForce(ContactForce),
}

/// Two bodies striking each other.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Contact {
    /// The two bodies, with the lower id first.
    pub bodies: [ObjectId; 2],
    /// Where they met, in the world.
    pub point: Vec3,
    /// The direction from the first body towards the second.
    pub normal: Vec3,
    /// The impulse over one step, in newton seconds.
    pub impulse: f32,
}

/// Two colliders that touch or overlap.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Touch {
    /// The two bodies, with the lower id first.
    pub bodies: [ObjectId; 2],
    /// The index of the collider on each body. A body's own shape is 0.
    pub colliders: [u8; 2],
    /// Whether either collider is a sensor.
    pub is_sensor: bool,
}

impl Touch {
    /// The touch between two colliders, in either order. Each is a body, and a collider's index on it.
    pub fn new(a: (ObjectId, u8), b: (ObjectId, u8), is_sensor: bool) -> Self {
        let [(first, on_first), (second, on_second)] = [a.min(b), a.max(b)];
        Self { bodies: [first, second], colliders: [on_first, on_second], is_sensor }
    }

    /// The other body, if `id` is one of the two.
    pub fn other(&self, id: ObjectId) -> Option<ObjectId> {
        self.bodies.iter().position(|body| *body == id).map(|end| self.bodies[1 - end])
    }

    /// The ids of its bodies, with its colliders and `label` in bits that no object's index reaches.
    fn key(&self, label: u64) -> (u64, u64) {
        const INDEX_BITS: u32 = 20;
        const { assert!(MAX_INDICES <= 1 << INDEX_BITS) };
        let marks = label << 9 | u64::from(self.is_sensor) << 8;
        [0, 1]
            .map(|end| self.bodies[end].to_bits() | (marks | u64::from(self.colliders[end])) << INDEX_BITS)
            .into()
    }
}

/// The force between two colliders, over one step.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct ContactForce {
    /// The two colliders.
    pub touch: Touch,
    /// The sum of the forces that the first body puts on the second, in newtons. Friction is not in it.
    pub force: Vec3,
    /// The sum of those forces' sizes, which is more than the size of `force` if the second body is squeezed.
    pub magnitude: f32,
}

impl Event {
    /// A key that is equal for two authorities' reports of the same event.
    pub(crate) fn key(&self) -> (u64, u64) {
        match self {
            Self::Contact(contact) => contact.bodies.map(ObjectId::to_bits).into(),
            Self::JointBroken(id) => (u64::MAX, id.0),
            Self::TouchBegan(touch) => touch.key(1),
            Self::TouchEnded(touch) => touch.key(2),
            Self::ContactForce(force) => force.touch.key(3),
        }
    }
}
