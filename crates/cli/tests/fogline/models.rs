//! The glTF models that `fogline animate` takes.

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use fogline_sample::herd::{self, HerdGame, Model};
use fogline_sdk::{Access, Config, GroupConfig, Module, Vec3};
use serde_json::{Value, json};

use crate::{repository, test_data};

/// The built-in model's document, and its buffer.
fn beast() -> (Value, Vec<u8>) {
    let document: Value =
        serde_json::from_slice(&fs::read(repository("crates/sample/src/herd/beast.gltf")).unwrap()).unwrap();
    let buffer = BASE64_STANDARD
        .decode(document["buffers"][0]["uri"].as_str().unwrap().split_once(',').unwrap().1)
        .unwrap();
    (document, buffer)
}

fn glb(mut document: Value, buffer: &[u8]) -> Vec<u8> {
    document["buffers"][0] = json!({ "byteLength": buffer.len() });
    let text = document.to_string();
    let text = format!("{text:width$}", width = text.len().next_multiple_of(4));
    let length = |bytes: usize| (bytes as u32).to_le_bytes();
    let head =
        [*b"glTF", length(2), length(28 + text.len() + buffer.len()), length(text.len()), *b"JSON"].concat();
    [&head, text.as_bytes(), &length(buffer.len()), b"BIN\0", buffer].concat()
}

fn read(folder: &Path, file: impl AsRef<[u8]>) -> Result<Model, String> {
    fs::write(folder.join("model"), file).unwrap();
    Model::read(&folder.join("model")).map_err(|error| format!("{error:#}"))
}

#[test]
fn a_model_reads_the_same_as_glb_with_its_buffer_in_it_and_with_it_beside() {
    let ((mut document, buffer), folder) = (beast(), tempfile::tempdir().unwrap());
    let windows = format!("\u{feff}{document:#}").replace('\n', "\r\n");
    let files = [glb(document.clone(), &buffer), windows.into()];
    fs::write(folder.path().join("my beast.bin"), buffer).unwrap();
    document["buffers"][0]["uri"] = "my%20beast.bin".into();
    let expected = Model::built_in().unwrap();
    assert_eq!((expected.bones, expected.vertices), (17, 136));
    for file in files.into_iter().chain([document.to_string().into()]) {
        assert!(read(folder.path(), file).unwrap() == expected);
    }
}

#[test]
fn a_broken_or_oversized_model_is_refused_with_the_cause() {
    let ((document, buffer), folder) = (beast(), tempfile::tempdir().unwrap());
    let cases = [
        ("/buffers/0/uri", json!("gone.bin"), "gone.bin is missing"),
        ("/buffers/0/uri", json!("../secret"), "not in the model's own folder"),
        ("/buffers/0/byteLength", json!(999_999), "buffer 0 is cut short"),
        ("/accessors/0/count", json!(u32::MAX), "runs past its buffer"),
        ("/accessors/0/type", json!("VEC2"), "accessor 0 is not of the type"),
        ("/meshes/0/primitives/0/attributes/POSITION", json!(99), "an accessor that is not there"),
        (
            "/meshes/0/primitives",
            json!(vec![&document["meshes"][0]["primitives"][0]; 400]),
            "over 50000 vertices",
        ),
        ("/nodes/0", json!({ "mesh": 0 }), "no mesh with a skin"),
        ("/nodes/4/children", json!([5, 1]), "its nodes form a loop"),
        ("/nodes/5", json!({ "scale": [1, 2, 1] }), "scaled unevenly"),
        ("/skins/0/joints", json!([1]), "its skin has no joint 1"),
        ("/animations", json!([]), "it has no animation"),
        ("/animations/0/channels/0/target/node", json!(99), "moves a node or a property that is not there"),
        ("/animations/1/samplers/0/output", json!(5), "animation 1: accessor 5 is not of the type"),
    ];
    let changed = cases.into_iter().map(|(pointer, value, words)| {
        let mut document = document.clone();
        *document.pointer_mut(pointer).unwrap() = value;
        (document.to_string().into_bytes(), words)
    });
    let whole = glb(document.clone(), &buffer);
    for (file, words) in
        changed.chain([(whole[..900].into(), "cut short"), (b"v 0 0 0".into(), "it is not glTF")])
    {
        let message = read(folder.path(), file).err().unwrap_or_default();
        assert!(message.contains(words), "{message:?} does not say {words:?}");
    }
}

/// The size of the box round one animal, and the lowest of its vertices, in the first pass.
fn standing(model: &Model) -> (Vec3, f32) {
    let graph = herd::graph(&Module::new(herd::WASM).unwrap(), model, 1).unwrap();
    let mut game =
        HerdGame::new(Config::new(Access::offline()), None, None, GroupConfig::new("one"), graph).unwrap();
    let outputs = game.frame().unwrap();
    let parts: Vec<_> =
        outputs[0].get("vertices").unwrap().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    assert_eq!(parts.len(), 3 * model.vertices);
    let [least, most] =
        [Vec3::min, Vec3::max].map(|pick| parts.chunks(3).map(Vec3::from_slice).reduce(pick).unwrap());
    (most - least, least.y)
}

#[test]
fn a_model_stands_on_the_ground_in_its_own_proportions() {
    let (size, lowest) = standing(&Model::built_in().unwrap());
    assert!(size.abs_diff_eq(Vec3::new(0.32, 0.72, 1.0), 0.06) && lowest.abs() < 0.05, "{size}, {lowest}");
    let Some(_) = test_data("models/Fox.glb") else { return };
    let models = Path::new(&std::env::var("FOGLINE_TEST_DATA").unwrap()).join("models");
    let (size, lowest) = standing(&Model::read(&models.join("Fox.glb")).unwrap());
    assert!(size.abs_diff_eq(Vec3::new(0.2, 0.5, 0.95), 0.12) && lowest.abs() < 0.05, "{size}, {lowest}");
    let (size, _) = standing(&Model::read(&models.join("rigged_simple.gltf")).unwrap());
    assert!((size.y - 1.0).abs() < 0.1, "{size}");
}
