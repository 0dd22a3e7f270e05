//! What the components pass to each other, and the ground that they share.

use std::ops::Mul;

use bytemuck::{Pod, Zeroable};
use glam::{Quat, Vec2, Vec3};
use half::f16;

/// A scale, a rotation and then a translation.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Similarity {
    pub rotation: Quat,
    pub translation: Vec3,
    pub scale: f32,
}

/// A similarity as it crosses the network.
pub type Packed = [f16; 8];

impl Similarity {
    pub const IDENTITY: Self = Self { rotation: Quat::IDENTITY, translation: Vec3::ZERO, scale: 1.0 };

    pub fn pack(self) -> Packed {
        bytemuck::cast::<_, [f32; 8]>(self).map(f16::from_f32)
    }

    pub fn unpack(packed: Packed) -> Self {
        let rough: Self = bytemuck::cast(packed.map(f16::to_f32));
        Self { rotation: rough.rotation.normalize(), ..rough }
    }

    pub fn point(&self, point: Vec3) -> Vec3 {
        self.rotation * point * self.scale + self.translation
    }

    pub fn mix(self, other: Self, share: f32) -> Self {
        Self {
            rotation: self.rotation.lerp(other.rotation, share),
            translation: self.translation.lerp(other.translation, share),
            scale: self.scale + (other.scale - self.scale) * share,
        }
    }
}

impl Mul for Similarity {
    type Output = Self;

    fn mul(self, inner: Self) -> Self {
        let (rotation, scale) = (self.rotation * inner.rotation, self.scale * inner.scale);
        Self { rotation, translation: self.point(inner.translation), scale }
    }
}

/// Each comes after its parent.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Bone {
    pub inverse_bind: Similarity,
    /// Negative for a root.
    pub parent: i32,
    pub is_foot: u32,
}

impl Bone {
    pub fn parent(&self) -> Option<usize> {
        self.parent.try_into().ok()
    }
}

/// Where each of one animal's bones is, in the model's space.
pub fn place(bones: &[Bone], locals: &[Similarity]) -> Vec<Similarity> {
    let mut placed: Vec<Similarity> = Vec::with_capacity(bones.len());
    for (bone, local) in bones.iter().zip(locals) {
        placed.push(bone.parent().map_or(Similarity::IDENTITY, |parent| placed[parent]) * *local);
    }
    placed
}

/// Where an animal is, and how it moves.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Gait {
    pub position: Vec2,
    pub yaw: f32,
    /// From 0, at rest, to 1, at a run.
    pub effort: f32,
    /// How far through its stride it is, from 0 to 1.
    pub phase: f32,
}

impl Gait {
    pub fn root(&self) -> Similarity {
        let translation = Vec3::new(self.position.x, ground(self.position), self.position.y);
        Similarity { rotation: Quat::from_rotation_y(self.yaw), translation, scale: 1.0 }
    }
}

/// The height of some low hills, in the lengths of an animal.
pub fn ground(at: Vec2) -> f32 {
    0.1 * (1.3 * at.x).sin() * (0.9 * at.y).cos()
}
