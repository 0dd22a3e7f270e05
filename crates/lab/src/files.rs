//! The files that commands are given.

use std::{
    fs::File,
    io::{BufWriter, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use fogline_protocol::limits::MAX_ASSET_BYTES;
use fogline_sdk::{BakeSettings, Level, NavMesh};

/// Reads a file, or one byte more of it than a level may have, which is enough to have it refused.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_ASSET_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn read_as<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    read(path)
        .and_then(|file| parse(&file))
        .with_context(|| format!("cannot read the level {}", path.display()))
}

pub(crate) fn read_level(path: &Path) -> Result<Level> {
    read_as(path, |file| Ok(Level::read(file)?))
}

pub(crate) fn read_navmesh(path: &Path, settings: &BakeSettings) -> Result<NavMesh> {
    read_as(path, |file| Ok(NavMesh::read(file, settings)?))
}

/// Creates a command's outputs, so that none is written over an input or another output.
#[derive(Debug)]
pub(crate) struct Outputs(Vec<PathBuf>);

impl Outputs {
    pub(crate) fn beside<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self(inputs.into_iter().flat_map(|path| path.canonicalize()).collect())
    }

    pub(crate) fn create(&mut self, path: &Option<PathBuf>) -> Result<Option<BufWriter<File>>> {
        let Some(path) = path else { return Ok(None) };
        if path.is_file() && self.0.contains(&path.canonicalize()?) {
            bail!("{} is given twice: each input and output needs a file of its own", path.display());
        }
        let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        self.0.extend(path.canonicalize());
        Ok(Some(BufWriter::with_capacity(1 << 18, file)))
    }
}
