//! A glTF document with its buffers, wherever the file keeps them.

use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use fogline_protocol::limits::MAX_ASSET_BYTES;
use fogline_tools::files;
use gltf::{
    Accessor, Buffer, Document, Gltf,
    accessor::{DataType, Dimensions},
    buffer::Source,
};

pub(super) struct Container {
    pub(super) document: Document,
    buffers: Vec<Vec<u8>>,
}

fn fetch(uri: &str, folder: Option<&Path>) -> Result<Vec<u8>> {
    if let Some((_, data)) = uri.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        return BASE64_STANDARD.decode(data).context("an embedded buffer is not base64");
    }
    let name = percent_encoding::percent_decode_str(uri).decode_utf8_lossy();
    let is_plain = |part: Component<'_>| matches!(part, Component::Normal(_) | Component::CurDir);
    let folder = folder.filter(|_| !name.contains(':') && Path::new(&*name).components().all(is_plain));
    let path =
        folder.with_context(|| format!("the buffer {name:?} is not in the model's own folder"))?.join(&*name);
    files::read(&path).with_context(|| format!("its buffer {} is missing", path.display()))
}

impl Container {
    /// `folder` is where separate buffer files are looked for. With none, the file must hold all its buffers itself.
    pub(super) fn open(file: &[u8], folder: Option<&Path>) -> Result<Self> {
        let too_big = || format!("it is over {} MiB", MAX_ASSET_BYTES >> 20);
        ensure!(file.len() <= MAX_ASSET_BYTES, too_big());
        let text = (!file.starts_with(b"glTF")).then(|| files::text(file));
        // The `gltf` crate trusts the header's length, and a mesh's accessor indices, so both are checked here first.
        let length =
            file.get(8..12).and_then(|bytes| bytes.try_into().ok()).map_or(0, u32::from_le_bytes) as usize;
        ensure!(text.is_some() || (12..=file.len()).contains(&length), "it is cut short");
        let Gltf { document, mut blob } =
            Gltf::from_slice_without_validation(text.as_ref().map_or(file, |text| text.as_bytes()))
                .context("it is not glTF")?;
        let json = document.into_json();
        let mut attributes = json
            .meshes
            .iter()
            .flat_map(|mesh| &mesh.primitives)
            .flat_map(|primitive| primitive.attributes.values());
        ensure!(
            attributes.all(|index| index.value() < json.accessors.len()),
            "a mesh names an accessor that is not there"
        );
        let mut targets =
            json.animations.iter().flat_map(|animation| &animation.channels).map(|channel| &channel.target);
        let is_known = |target: &gltf::json::animation::Target| {
            target.node.value() < json.nodes.len() && target.path != gltf::json::validation::Checked::Invalid
        };
        ensure!(targets.all(is_known), "an animation moves a node or a property that is not there");
        let document = Document::from_json(json)?;
        let mut buffers = Vec::new();
        let mut bytes = 0;
        for buffer in document.buffers() {
            let data = match buffer.source() {
                Source::Bin => blob.take().context("a buffer has no URI")?,
                Source::Uri(uri) => fetch(uri, folder)?,
            };
            bytes += data.len();
            ensure!(bytes <= MAX_ASSET_BYTES, too_big());
            ensure!(data.len() >= buffer.length(), "buffer {} is cut short", buffer.index());
            buffers.push(data);
        }
        Ok(Self { document, buffers })
    }

    pub(super) fn buffer(&self, buffer: &Buffer<'_>) -> Option<&[u8]> {
        self.buffers.get(buffer.index()).map(Vec::as_slice)
    }

    /// Fails unless an accessor has these dimensions and one of these types, and lies within its buffer.
    pub(super) fn check(
        &self,
        accessor: &Accessor<'_>,
        dimensions: Dimensions,
        types: &[DataType],
    ) -> Result<()> {
        let index = accessor.index();
        let size = accessor.size();
        let is_typed = accessor.dimensions() == dimensions && types.contains(&accessor.data_type());
        ensure!(is_typed, "accessor {index} is not of the type that its use calls for");
        let view = accessor.view().filter(|_| accessor.sparse().is_none());
        let view = view.with_context(|| format!("accessor {index} is sparse or has no data"))?;
        let stride = view.stride().unwrap_or(size);
        let count = accessor.count();
        let end = stride
            .saturating_mul(count.saturating_sub(1))
            .saturating_add(accessor.offset())
            .saturating_add(size);
        let is_within =
            end <= view.length() && view.offset().saturating_add(view.length()) <= view.buffer().length();
        ensure!(
            count > 0 && stride >= size && is_within,
            "accessor {index} is empty, or runs past its buffer"
        );
        Ok(())
    }
}
