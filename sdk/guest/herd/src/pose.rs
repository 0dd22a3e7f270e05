//! Works out what each bone does to the vertices that it holds.

use fogline_guest::{component, read, write};

use crate::context::{Bone, Packed, Similarity, place};

component! {
    fn pose() {
        let bones = read::<Bone>(0);
        for packed in read::<Packed>(1).chunks(bones.len()) {
            let locals: Vec<_> = packed.iter().copied().map(Similarity::unpack).collect();
            let moves = place(&bones, &locals).into_iter().zip(&bones).map(|(at, bone)| (at * bone.inverse_bind).pack());
            write(0, &moves.collect::<Vec<_>>());
        }
    }
}
