//! Reassembles level files from the chunks that gateways send.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use fogline_hosting::Memory;
use fogline_protocol::bus::{paths_answer::Failure, paths_request::Chunk};
use fogline_tenancy::Holding;

use crate::paths::no_room;

/// An upload that has had no chunk for this long has lost its gateway.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(15);

/// A file, which counts against its game.
#[derive(Debug)]
pub(crate) struct Upload {
    pub(crate) file: Vec<u8>,
    pub(crate) holding: Holding,
}

/// The unfinished files, by upload id, each with the time of its latest chunk.
#[derive(Debug, Default)]
pub(crate) struct Uploads(HashMap<String, (Upload, Instant)>);

impl Uploads {
    pub(crate) fn sweep(&mut self, now: Instant) {
        self.0.retain(|_, (_, last_heard)| now < *last_heard + UPLOAD_TIMEOUT);
    }

    /// Adds a chunk to its file. Returns the whole file if this is the last chunk.
    pub(crate) fn add(
        &mut self,
        now: Instant,
        memory: &Memory,
        game: &str,
        chunk: &Chunk,
    ) -> Result<Option<Upload>, Failure> {
        let new = || Upload { file: Vec::new(), holding: memory.open(game) };
        let mut upload = self.0.remove(&chunk.upload).map_or_else(new, |(upload, _)| upload);
        if upload.file.len() as u64 != chunk.offset {
            return Err(Failure::Unavailable(
                "a chunk of the level was lost on its way to the worker".into(),
            ));
        }
        memory.resize(&mut upload.holding, upload.file.len() + chunk.data.len()).map_err(no_room)?;
        upload.file.extend_from_slice(&chunk.data);
        if chunk.bake.is_some() {
            return Ok(Some(upload));
        }
        self.0.insert(chunk.upload.clone(), (upload, now));
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use fogline_hosting::Budget;
    use fogline_tenancy::MemoryLimits;

    use super::*;

    fn chunk(upload: &str, offset: u64, data: &'static str, is_last: bool) -> Chunk {
        Chunk { upload: upload.into(), offset, data: data.into(), bake: is_last.then(Default::default) }
    }

    #[test]
    fn files_are_kept_apart_and_one_with_a_gap_a_long_silence_or_no_room_fails() {
        let now = Instant::now();
        let memory = Budget::new(1.0, MemoryLimits::within(16)).memory;
        let mut uploads = Uploads::default();
        let mut add =
            |chunk| uploads.add(now, &memory, "game", &chunk).map(|done| done.map(|upload| upload.file));
        for name in ["a", "b", "c"] {
            assert_eq!(add(chunk(name, 0, name, false)), Ok(None));
        }
        assert_eq!(add(chunk("a", 1, "!", true)), Ok(Some(b"a!".to_vec())));
        assert!(
            add(chunk("b", 2, "!", true)).is_err() && add(chunk("d", 0, "too many bytes", true)).is_err()
        );
        assert_eq!(memory.held_bytes(), 1);
        uploads.sweep(now + UPLOAD_TIMEOUT);
        assert_eq!(memory.held_bytes(), 0);
    }
}
