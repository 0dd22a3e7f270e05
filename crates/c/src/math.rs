//! Plain values, whose layouts never change.

use fogline_sdk::{Motion, ObjectId, Pose, Quat, Vec3};

/// Names an object in its group or world. Its low 32 bits are a small index that no other live object there has.
pub type FoglineId = u64;

/// Stands where there is no object.
pub const FOGLINE_NO_ID: u64 = 0xffff_ffff_ffff_ffff;

/// A point or a direction.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct FoglineVec3 {
    x: f32,
    y: f32,
    z: f32,
}

/// A unit quaternion.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineQuat {
    x: f32,
    y: f32,
    z: f32,
    w: f32,
}

/// A position and an orientation.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglinePose {
    position: FoglineVec3,
    rotation: FoglineQuat,
}

/// A pose and its rate of change. Both velocities are zero while its object sleeps.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineMotion {
    pose: FoglinePose,
    linear_velocity: FoglineVec3,
    /// About the world's axes, in radians a second.
    angular_velocity: FoglineVec3,
}

/// Where to draw one object.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineObjectPose {
    id: FoglineId,
    pose: FoglinePose,
    /// 0. It makes the size 40 on every platform.
    reserved: u32,
}

/// One object's pose and velocities.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineObjectMotion {
    id: FoglineId,
    motion: FoglineMotion,
    /// 0. It makes the size 64 on every platform.
    reserved: u32,
}

pub(crate) fn id(bits: FoglineId) -> ObjectId {
    ObjectId::from_bits(bits)
}

pub(crate) fn id_or_none(id: Option<ObjectId>) -> FoglineId {
    id.map_or(FOGLINE_NO_ID, ObjectId::to_bits)
}

impl From<Vec3> for FoglineVec3 {
    fn from(Vec3 { x, y, z }: Vec3) -> Self {
        Self { x, y, z }
    }
}

impl From<FoglineVec3> for Vec3 {
    fn from(FoglineVec3 { x, y, z }: FoglineVec3) -> Self {
        Self { x, y, z }
    }
}

impl From<Quat> for FoglineQuat {
    fn from(rotation: Quat) -> Self {
        let [x, y, z, w] = rotation.to_array();
        Self { x, y, z, w }
    }
}

impl FoglineQuat {
    /// Reads a field in which all zeros stand for no rotation.
    pub(crate) fn or_identity(self) -> Quat {
        let parts = [self.x, self.y, self.z, self.w];
        if parts == [0.0; 4] { Quat::IDENTITY } else { Quat::from_array(parts) }
    }
}

impl FoglinePose {
    /// Reads a field in which a rotation of all zeros stands for none.
    pub(crate) fn or_unturned(self) -> Pose {
        Pose::new(self.position, self.rotation.or_identity())
    }
}

impl From<Pose> for FoglinePose {
    fn from(pose: Pose) -> Self {
        Self { position: pose.position.into(), rotation: pose.rotation.into() }
    }
}

impl From<FoglinePose> for Pose {
    fn from(FoglinePose { position, rotation: FoglineQuat { x, y, z, w } }: FoglinePose) -> Self {
        Self::new(position, Quat::from_xyzw(x, y, z, w))
    }
}

impl Default for FoglinePose {
    fn default() -> Self {
        Pose::IDENTITY.into()
    }
}

impl From<Motion> for FoglineMotion {
    fn from(motion: Motion) -> Self {
        Self {
            pose: motion.pose.into(),
            linear_velocity: motion.linear_velocity.into(),
            angular_velocity: motion.angular_velocity.into(),
        }
    }
}

impl From<FoglineMotion> for Motion {
    fn from(motion: FoglineMotion) -> Self {
        Self {
            pose: motion.pose.into(),
            linear_velocity: motion.linear_velocity.into(),
            angular_velocity: motion.angular_velocity.into(),
        }
    }
}

impl From<(ObjectId, Motion)> for FoglineObjectPose {
    fn from((id, motion): (ObjectId, Motion)) -> Self {
        Self { id: id.to_bits(), pose: motion.pose.into(), reserved: 0 }
    }
}

impl FoglineObjectMotion {
    pub(crate) fn parts(self) -> (ObjectId, FoglineMotion) {
        (id(self.id), self.motion)
    }
}

impl From<(ObjectId, Motion)> for FoglineObjectMotion {
    fn from((id, motion): (ObjectId, Motion)) -> Self {
        Self { id: id.to_bits(), motion: motion.into(), reserved: 0 }
    }
}
