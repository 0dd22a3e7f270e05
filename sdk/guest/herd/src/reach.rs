//! Bends each leg so that its foot follows the hills, by cyclic coordinate descent.

use fogline_guest::{component, read, write};
use glam::{Quat, Vec3, Vec3Swizzles};

use crate::context::{Bone, Gait, Packed, Similarity, ground, place};

const JOINTS: usize = 3;
const ROUNDS: usize = 24;
/// Each joint goes only part of the way in a round, which spreads the bend over the leg.
const DAMPING: f32 = 0.3;

fn bend(bones: &[Bone], locals: &mut [Similarity], placed: &[Similarity], foot: usize, target: Vec3) {
    let leg: Vec<_> =
        std::iter::successors(Some(foot), |bone| bones[*bone].parent()).take(1 + JOINTS).collect();
    let mut chain: Vec<_> = leg.iter().map(|bone| placed[*bone]).collect();
    for joint in (0..ROUNDS).flat_map(|_| 1..leg.len()) {
        let pivot = chain[joint];
        let [from, to] =
            [chain[0].translation, target].map(|point| (point - pivot.translation).normalize_or(Vec3::Y));
        let turn = Quat::IDENTITY.lerp(Quat::from_rotation_arc(from, to), DAMPING);
        let local = &mut locals[leg[joint]].rotation;
        *local = (*local * pivot.rotation.inverse() * turn * pivot.rotation).normalize();
        chain[joint].rotation = turn * pivot.rotation;
        (0..joint).rev().for_each(|below| chain[below] = chain[below + 1] * locals[leg[below]]);
    }
}

component! {
    fn reach() {
        let bones = read::<Bone>(0);
        for (gait, packed) in read::<Gait>(1).iter().zip(read::<Packed>(2).chunks(bones.len())) {
            let mut locals: Vec<_> = packed.iter().copied().map(Similarity::unpack).collect();
            let (root, placed) = (gait.root(), place(&bones, &locals));
            for foot in (0..bones.len()).filter(|bone| bones[*bone].is_foot != 0) {
                let rise = ground(root.point(placed[foot].translation).xz()) - root.translation.y;
                bend(&bones, &mut locals, &placed, foot, placed[foot].translation + Vec3::Y * rise);
            }
            write(0, &locals.into_iter().map(Similarity::pack).collect::<Vec<_>>());
        }
    }
}
