//! Reads the files that commands are given, and creates their outputs.

use std::{
    fs::File,
    io::{BufWriter, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use fogline_crowd::questions::bake_with_areas;
use fogline_protocol::{limits::MAX_ASSET_BYTES, paths::LevelAreas};
use fogline_sdk::{BakeSettings, Level, NavMesh};

/// The largest text file that is read. An hour of PresentMon 2 at 300 FPS is about a third of this.
const MAX_TEXT_BYTES: u64 = 1 << 30;

/// Reads a file, but stops one byte past the size limit of an asset, which is enough for a parser to refuse it.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_ASSET_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Decodes a file as UTF-8, or as UTF-16 if it has that byte-order mark, as files from Windows tools may.
pub fn text(file: &[u8]) -> String {
    encoding_rs::UTF_8.decode(file).0.into_owned()
}

pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let file = File::open(path)?;
    let is_too_big = file.metadata()?.len() > MAX_TEXT_BYTES
        || file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_TEXT_BYTES;
    ensure!(!is_too_big, "it is over {} MiB", MAX_TEXT_BYTES >> 20);
    Ok(text(&bytes))
}

fn read_as<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    read(path)
        .and_then(|file| parse(&file))
        .with_context(|| format!("cannot read the level {}", path.display()))
}

pub fn read_level(path: &Path) -> Result<Level> {
    let level = read_as(path, |file| Ok(Level::read(file)?))?;
    warn_if_suspicious(path, level.suspicion());
    Ok(level)
}

pub fn read_navmesh(path: &Path, settings: &BakeSettings) -> Result<NavMesh> {
    read_navmesh_with(path, settings, &LevelAreas::default())
}

pub fn read_navmesh_with(path: &Path, settings: &BakeSettings, areas: &LevelAreas) -> Result<NavMesh> {
    let mesh = read_as(path, |file| Ok(bake_with_areas(file, settings, areas)?))?;
    warn_if_suspicious(path, mesh.suspicion());
    Ok(mesh)
}

fn warn_if_suspicious(path: &Path, suspicion: Option<&str>) {
    if let Some(advice) = suspicion {
        tracing::warn!("{}: {advice}", path.display());
    }
}

/// Creates a command's outputs, so that none is written over an input or another output.
#[derive(Debug)]
pub struct Outputs {
    /// The canonical paths of the inputs, and of the outputs so far.
    protected: Vec<PathBuf>,
}

impl Outputs {
    pub fn protecting<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self { protected: inputs.into_iter().flat_map(|path| path.canonicalize()).collect() }
    }

    pub fn create(&mut self, path: &Option<PathBuf>) -> Result<Option<BufWriter<File>>> {
        let Some(path) = path else { return Ok(None) };
        if path.is_file() && self.protected.contains(&path.canonicalize()?) {
            bail!("{} is given twice: each input and output needs a file of its own", path.display());
        }
        let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        self.protected.extend(path.canonicalize());
        Ok(Some(BufWriter::with_capacity(1 << 18, file)))
    }
}
