//! A render proxy: it views a game's state, and builds the drawing instructions of a client that only executes them.
//!
//! Internal. It has no I/O and no clock, and needs no GPU.
//!
//! A [`Proxy`] is a worker's end of the lease. It turns what it views into [`Thing`]s, and in each frame its [`Studio`]
//! builds a [`Picture`] of them and sends what the client's copy lacks. The web page is the client that people use.
//! [`Client`] does the same short of drawing, for tests and experiments.

mod camera;
mod client;
mod detail;
mod instruction;
mod looks;
mod mesh;
mod picture;
mod proxy;
mod scenery;
mod slots;
mod source;
mod stock;
mod studio;

pub use camera::Camera;
pub use client::{Client, Instance};
use fogline_protocol::{
    Malformed,
    lease::note::Body,
    render::{Note, note::Body as Word},
};
pub use looks::{Look, Wardrobe};
pub use mesh::Mesh;
pub use picture::{Draw, Picture, Thing};
use prost::Message;
pub use proxy::Proxy;
pub use scenery::Scenery;
pub use slots::Caching;
pub use studio::{PACKET_OVERHEAD_BYTES, Studio};

fn note(word: Word) -> Body {
    Body::Render(Note { body: Some(word) }.encode_to_vec().into())
}

/// `None` is a message of a kind that this build does not know.
pub fn word(bytes: bytes::Bytes) -> Result<Option<Word>, Malformed> {
    Ok(Note::decode(bytes)?.body)
}

fn vector(numbers: &[f32]) -> glam::Vec3 {
    numbers.first_chunk().copied().map_or(glam::Vec3::ZERO, glam::Vec3::from_array)
}

fn is_see_through(rgba: u32) -> bool {
    rgba & 0xff < 0xff
}
