//! Moves every vertex. It writes far more than any link carries, so it is fixed to the device.

use bytemuck::{Pod, Zeroable};
use fogline_guest::{component, read, write};
use glam::{Affine3A, Vec3};

use crate::context::{Gait, Packed, Similarity};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Vertex {
    position: Vec3,
    bones: [u32; 4],
    weights: [f32; 4],
}

component! {
    fn skin() {
        let (mesh, gaits, palettes) = (read::<Vertex>(0), read::<Gait>(1), read::<Packed>(2));
        for (gait, palette) in gaits.iter().zip(palettes.chunks((palettes.len() / gaits.len().max(1)).max(1))) {
            let root = gait.root();
            let matrix = |packed: &Packed| {
                let Similarity { rotation, translation, scale } = root * Similarity::unpack(*packed);
                Affine3A::from_scale_rotation_translation(Vec3::splat(scale), rotation, translation)
            };
            let matrices: Vec<_> = palette.iter().map(matrix).collect();
            let moved = |vertex: &Vertex| -> Vec3 {
                let pulls = vertex.bones.into_iter().zip(vertex.weights).filter(|(_, weight)| *weight > 0.0);
                pulls.map(|(bone, weight)| matrices[bone as usize].transform_point3(vertex.position) * weight).sum()
            };
            write(0, &mesh.iter().map(moved).collect::<Vec<_>>());
        }
    }
}
