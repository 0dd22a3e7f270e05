//! Blends the two clips on either side of each animal's effort. The model's clips go from rest to a run.

use fogline_guest::{component, read, write};

use crate::context::{Gait, Similarity};

/// Each clip is this many poses, evenly spaced, and then loops.
const POSES: usize = 32;

component! {
    fn sample() {
        let (bones, poses) = (read::<crate::context::Bone>(0).len(), read::<Similarity>(1));
        let last_clip = poses.len() / bones / POSES - 1;
        for gait in read::<Gait>(2) {
            let (clip, time) = (gait.effort * last_clip as f32, gait.phase * POSES as f32);
            let at = |clip: usize, bone: usize| {
                let pose = |index: usize| poses[(clip.min(last_clip) * POSES + index % POSES) * bones + bone];
                pose(time as usize).mix(pose(time as usize + 1), time.fract())
            };
            let local = |bone| at(clip as usize, bone).mix(at(clip as usize + 1, bone), clip.fract()).pack();
            write(0, &(0..bones).map(local).collect::<Vec<_>>());
        }
    }
}
