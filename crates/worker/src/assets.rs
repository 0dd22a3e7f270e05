//! A worker's cache of levels and other assets.
//!
//! Each game has its own entries, so that a hash reveals nothing to another. Only an asset that has been
//! checked enters the cache, so a bad upload fails no lease but its own.

use std::{collections::HashMap, sync::Arc, time::Instant};

use bytes::Bytes;
use fogline_protocol::{AssetHash, Malformed};
use fogline_runner::{AssetStore, Lookup};
use fogline_simulation::Asset;
use parking_lot::Mutex;
use tokio::runtime::Handle;

#[derive(Debug)]
pub(crate) struct Cache<A> {
    entries: HashMap<(String, AssetHash), (A, Instant)>,
    bytes: usize,
    limit_bytes: usize,
}

impl<A: Asset> Cache<A> {
    pub(crate) fn new(limit_bytes: usize) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self { entries: HashMap::new(), bytes: 0, limit_bytes }))
    }

    fn insert(&mut self, game: String, asset: A) {
        let size = asset.bytes().len();
        if self.entries.insert((game, asset.hash()), (asset, Instant::now())).is_none() {
            self.bytes += size;
        }
        while self.bytes > self.limit_bytes
            && let Some(oldest) =
                self.entries.iter().min_by_key(|(_, (_, used))| *used).map(|(key, _)| key.clone())
        {
            self.bytes -= self.entries.remove(&oldest).map_or(0, |(asset, _)| asset.bytes().len());
        }
    }
}

/// The cache as one lease sees it.
#[derive(Debug, Clone)]
pub(crate) struct Shelf<A> {
    cache: Arc<Mutex<Cache<A>>>,
    game: String,
    uploads: Arc<Mutex<HashMap<AssetHash, Lookup<A>>>>,
    runtime: Handle,
}

impl<A> Shelf<A> {
    pub(crate) fn new(cache: Arc<Mutex<Cache<A>>>, game: String) -> Self {
        Self { cache, game, uploads: Arc::default(), runtime: Handle::current() }
    }
}

impl<A: Asset> AssetStore<A> for Shelf<A> {
    fn get(&self, hash: AssetHash) -> Lookup<A> {
        let mut uploads = self.uploads.lock();
        if let Some(Lookup::Decoding) = uploads.get(&hash) {
            return Lookup::Decoding;
        }
        uploads.remove(&hash).unwrap_or_else(|| {
            let mut cache = self.cache.lock();
            cache.entries.get_mut(&(self.game.clone(), hash)).map_or(Lookup::Missing, |(asset, used)| {
                *used = Instant::now();
                Lookup::Ready(asset.clone())
            })
        })
    }

    fn put(&self, hash: AssetHash, bytes: Bytes) {
        self.uploads.lock().insert(hash, Lookup::Decoding);
        let (shelf, decoding) = (self.clone(), self.runtime.spawn_blocking(|| A::decode(bytes)));
        self.runtime.spawn(async move {
            let outcome = match decoding.await.unwrap_or_else(|panic| Err(Malformed(panic.to_string()))) {
                Ok(asset) if asset.hash() == hash => {
                    shelf.cache.lock().insert(shelf.game, asset.clone());
                    Lookup::Ready(asset)
                }
                Ok(_) => Lookup::Broken(Malformed::new("an asset does not match its hash")),
                Err(error) => Lookup::Broken(error),
            };
            shelf.uploads.lock().insert(hash, outcome);
        });
    }
}

#[cfg(test)]
mod tests {
    use fogline_simulation::Level;

    use super::*;

    fn level(size: f32) -> Level {
        Level::new(&[[0.0; 3], [0.0, 0.0, size], [size, 0.0, 0.0]], &[[0, 1, 2]]).unwrap()
    }

    async fn upload(shelf: &Shelf<Level>, hash: AssetHash, level: &Level) -> Lookup<Level> {
        shelf.put(hash, level.bytes().clone());
        loop {
            match shelf.get(hash) {
                Lookup::Decoding => tokio::task::yield_now().await,
                outcome => return outcome,
            }
        }
    }

    #[tokio::test]
    async fn an_upload_serves_its_own_game_until_it_is_the_least_used() {
        let [first, second, third] = [1.0, 2.0, 3.0].map(level);
        let cache = Cache::new(2 * first.bytes().len());
        let has = |game: &str, level: &Level| {
            matches!(Shelf::new(cache.clone(), game.into()).get(level.hash()), Lookup::Ready(_))
        };
        let shelf = Shelf::new(cache.clone(), "ours".into());
        upload(&shelf, first.hash(), &first).await;
        upload(&shelf, second.hash(), &second).await;
        assert!(has("ours", &first) && !has("theirs", &first));
        upload(&shelf, third.hash(), &third).await;
        assert_eq!([&first, &second, &third].map(|level| has("ours", level)), [true, false, true]);
    }

    #[tokio::test]
    async fn bytes_with_another_hash_fail_only_their_own_lease() {
        let (cache, hash) = (Cache::new(1 << 20), level(1.0).hash());
        let [liar, other] = [(); 2].map(|()| Shelf::new(cache.clone(), "game".into()));
        assert!(matches!(upload(&liar, hash, &level(2.0)).await, Lookup::Broken(_)));
        assert!(matches!(other.get(hash), Lookup::Missing));
    }
}
