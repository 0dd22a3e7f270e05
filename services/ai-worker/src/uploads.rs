//! Reassembles level files from the chunks that gateways send.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use fogline_protocol::{bus::paths_request::Chunk, limits::MAX_ASSET_BYTES};

/// An upload that has had no chunk for this long has lost its gateway.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BYTES: usize = 2 * MAX_ASSET_BYTES;

/// The unfinished files, by upload id, each with the time of its latest chunk.
#[derive(Debug, Default)]
pub(crate) struct Uploads(HashMap<String, (Vec<u8>, Instant)>);

impl Uploads {
    /// Adds a chunk to its file. Returns the whole file if this is the last chunk.
    pub(crate) fn add(&mut self, now: Instant, chunk: &Chunk) -> Result<Option<Vec<u8>>, &'static str> {
        self.0.retain(|_, (_, last_heard)| now < *last_heard + UPLOAD_TIMEOUT);
        let (mut file, _) = self.0.remove(&chunk.upload).unwrap_or((Vec::new(), now));
        let others: usize = self.0.values().map(|(file, _)| file.len()).sum();
        if file.len() as u64 != chunk.offset {
            return Err("a chunk of the level was lost on its way to the worker");
        } else if others + file.len() + chunk.data.len() > MAX_BYTES {
            return Err("the worker is taking too many levels at once");
        }
        file.extend_from_slice(&chunk.data);
        if chunk.bake.is_some() {
            return Ok(Some(file));
        }
        self.0.insert(chunk.upload.clone(), (file, now));
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunk(upload: &str, offset: u64, data: &'static str, is_last: bool) -> Chunk {
        Chunk { upload: upload.into(), offset, data: data.into(), bake: is_last.then(Default::default) }
    }

    #[test]
    fn files_are_kept_apart_and_one_with_a_gap_or_a_long_silence_fails() {
        let now = Instant::now();
        let mut uploads = Uploads::default();
        for name in ["a", "b", "c"] {
            assert_eq!(uploads.add(now, &chunk(name, 0, name, false)), Ok(None));
        }
        assert_eq!(uploads.add(now, &chunk("a", 1, "!", true)), Ok(Some(b"a!".to_vec())));
        assert!(uploads.add(now, &chunk("b", 2, "!", true)).is_err());
        assert!(uploads.add(now + UPLOAD_TIMEOUT, &chunk("c", 1, "!", true)).is_err());
    }
}
