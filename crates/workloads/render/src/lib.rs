//! A render proxy: it views a game's state, and builds the drawing instructions of a client that only executes them.
//!
//! Internal. It has no I/O and no clock, and needs no GPU.
//!
//! A [`Proxy`] is a worker's end of the lease. It turns what it views into [`SceneObject`]s. In each frame its
//! [`FrameStreamer`] builds a [`DrawList`] of them, and sends what the client's copy lacks. People use the web page as
//! the client. [`ThinClient`] does all that the page does except draw, for tests and experiments.

mod camera;
mod client;
mod detail;
mod draw_list;
mod frame_streamer;
mod instruction;
mod level_meshes;
mod mesh;
mod proxy;
mod renderable;
mod resource_cache;
mod slots;
mod source;

pub use camera::Camera;
pub use client::{DrawInstance, ThinClient};
pub use draw_list::{Draw, DrawList, SceneObject};
use fogline_protocol::{
    Malformed,
    lease::note::Body,
    render::{Note, note::Body as RenderMessage},
};
pub use frame_streamer::{FrameStreamer, PACKET_OVERHEAD_BYTES};
pub use level_meshes::LevelMeshes;
pub use mesh::Mesh;
use prost::Message;
pub use proxy::Proxy;
pub use renderable::{Renderable, RenderableCache};
pub use slots::Caching;

fn encode_message(message: RenderMessage) -> Body {
    Body::Render(Note { body: Some(message) }.encode_to_vec().into())
}

/// Decodes a render message. Returns `None` for a kind that this build does not know.
pub fn decode_message(bytes: bytes::Bytes) -> Result<Option<RenderMessage>, Malformed> {
    Ok(Note::decode(bytes)?.body)
}

fn vector(numbers: &[f32]) -> glam::Vec3 {
    numbers.first_chunk().copied().map_or(glam::Vec3::ZERO, glam::Vec3::from_array)
}

fn is_translucent(rgba: u32) -> bool {
    rgba & 0xff < 0xff
}
