//! A worker's cache of levels and other assets.
//!
//! Only an asset that has been checked enters the cache, so a bad upload fails no lease but its own.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use fogline_lease::{AssetStore, Cache, Lookup};
use fogline_protocol::{AssetHash, Malformed};
use fogline_simulation::Asset;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::Throttle;

/// The cache as one lease sees it.
#[derive(Debug, Clone)]
pub(crate) struct AssetCacheHandle<A> {
    cache: Arc<Mutex<Cache<A>>>,
    game: String,
    uploads: Arc<Mutex<HashMap<AssetHash, Lookup<A>>>>,
    /// A lease's uploads are decoded one at a time, so that they take no more than a core from the other leases.
    decoder: Arc<tokio::sync::Mutex<()>>,
    runtime: Handle,
    throttle: Option<Arc<Throttle>>,
}

impl<A> AssetCacheHandle<A> {
    pub(crate) fn new(cache: Arc<Mutex<Cache<A>>>, game: String, throttle: Option<Arc<Throttle>>) -> Self {
        Self {
            cache,
            game,
            uploads: Arc::default(),
            decoder: Arc::default(),
            runtime: Handle::current(),
            throttle,
        }
    }
}

impl<A: Asset> AssetStore<A> for AssetCacheHandle<A> {
    fn get(&self, hash: AssetHash) -> Lookup<A> {
        let mut uploads = self.uploads.lock();
        if let Some(Lookup::Decoding) = uploads.get(&hash) {
            return Lookup::Decoding;
        }
        uploads
            .remove(&hash)
            .unwrap_or_else(|| self.cache.lock().get(&self.game, hash).map_or(Lookup::Missing, Lookup::Ready))
    }

    fn put(&self, hash: AssetHash, bytes: Bytes) {
        self.uploads.lock().insert(hash, Lookup::Decoding);
        let assets = self.clone();
        let throttle = self.throttle.clone();
        let decode = move || {
            let cpu = cpu_time::ThreadTime::now();
            let asset = A::decode(bytes);
            if let Some(throttle) = throttle {
                throttle.charge(cpu.elapsed());
            }
            asset
        };
        self.runtime.spawn(async move {
            let _turn = assets.decoder.lock().await;
            let decoding = assets.runtime.spawn_blocking(decode);
            let outcome = match decoding.await.unwrap_or_else(|panic| Err(Malformed(panic.to_string()))) {
                Ok(asset) if asset.hash() == hash => {
                    assets.cache.lock().insert(&assets.game, hash, asset.clone(), asset.weight_bytes());
                    Lookup::Ready(asset)
                }
                Ok(_) => Lookup::Broken(Malformed::new("an asset does not match its hash")),
                Err(error) => Lookup::Broken(error),
            };
            assets.uploads.lock().insert(hash, outcome);
        });
    }
}

#[cfg(test)]
mod tests {
    use fogline_simulation::TriangleMesh;

    use super::*;

    fn level(size: f32) -> TriangleMesh {
        TriangleMesh::new(&[[0.0; 3], [0.0, 0.0, size], [size, 0.0, 0.0]], &[[0, 1, 2]]).unwrap()
    }

    async fn upload(
        assets: &AssetCacheHandle<TriangleMesh>,
        hash: AssetHash,
        level: &TriangleMesh,
    ) -> Lookup<TriangleMesh> {
        assets.put(hash, level.bytes().clone());
        loop {
            match assets.get(hash) {
                Lookup::Decoding => tokio::task::yield_now().await,
                outcome => return outcome,
            }
        }
    }

    #[tokio::test]
    async fn an_upload_serves_its_own_game_until_it_is_the_least_used() {
        let [first, second, third] = [1.0, 2.0, 3.0].map(level);
        let cache = Arc::new(Mutex::new(Cache::new(2 * first.bytes().len())));
        let has = |game: &str, level: &TriangleMesh| {
            matches!(
                AssetCacheHandle::new(cache.clone(), game.into(), None).get(level.hash()),
                Lookup::Ready(_)
            )
        };
        let assets = AssetCacheHandle::new(cache.clone(), "ours".into(), None);
        upload(&assets, first.hash(), &first).await;
        upload(&assets, second.hash(), &second).await;
        assert!(has("ours", &first) && !has("theirs", &first));
        upload(&assets, third.hash(), &third).await;
        assert_eq!([&first, &second, &third].map(|level| has("ours", level)), [true, false, true]);
    }

    #[tokio::test]
    async fn bytes_with_another_hash_fail_only_their_own_lease() {
        let cache = Arc::new(Mutex::new(Cache::new(1 << 20)));
        let hash = level(1.0).hash();
        let [liar, other] = [(); 2].map(|()| AssetCacheHandle::new(cache.clone(), "game".into(), None));
        assert!(matches!(upload(&liar, hash, &level(2.0)).await, Lookup::Broken(_)));
        assert!(matches!(other.get(hash), Lookup::Missing));
    }
}
