//! A worker's cache of levels and other assets, as one lease sees it.
//!
//! Only an asset that has been checked enters the cache, so a bad upload fails no lease but its own.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use fogline_lease::{AssetStore, Lookup};
use fogline_protocol::{AssetHash, Malformed};
use fogline_simulation::{Asset, Reserve};
use parking_lot::Mutex;
use tokio::{runtime::Handle, task::JoinSet};

use crate::{LeaseMemory, memory::KeptCheckpoint};

#[derive(Debug)]
pub(crate) struct LeaseAssets<A> {
    pub(crate) memory: LeaseMemory,
    uploads: Arc<Mutex<HashMap<AssetHash, Lookup<A>>>>,
    /// The uploads that are being decoded. Those that still wait for their turn end with the lease.
    decoding: Mutex<JoinSet<()>>,
    runtime: Handle,
    checkpoint: Mutex<Option<KeptCheckpoint>>,
}

impl<A> LeaseAssets<A> {
    pub(crate) fn new(memory: LeaseMemory) -> Self {
        Self {
            memory,
            uploads: Arc::default(),
            decoding: Mutex::default(),
            runtime: Handle::current(),
            checkpoint: Mutex::default(),
        }
    }
}

impl<A: Asset> AssetStore<A> for LeaseAssets<A> {
    fn get(&self, hash: AssetHash) -> Lookup<A> {
        let mut uploads = self.uploads.lock();
        if let Some(Lookup::Decoding) = uploads.get(&hash) {
            return Lookup::Decoding;
        }
        let cached = || self.memory.worker_memory().cached(self.memory.game(), hash);
        uploads.remove(&hash).unwrap_or_else(|| cached().map_or(Lookup::Missing, Lookup::Ready))
    }

    fn put(&self, hash: AssetHash, bytes: Bytes) {
        self.uploads.lock().insert(hash, Lookup::Decoding);
        let memory = self.memory.worker_memory().clone();
        let mut holding = memory.open(self.memory.game());
        holding.force(bytes.len());
        let lease = self.memory.clone();
        let decode = move |reserve: Reserve<'_>| {
            let reserve = &mut |wanted| reserve(wanted).inspect_err(|_| lease.on_refusal(wanted));
            let asset = Some(A::decode_within(bytes, reserve)?).filter(|asset| asset.hash() == hash);
            asset.ok_or(Malformed::new("an asset does not match its hash"))
        };
        let uploads = self.uploads.clone();
        let load = async move {
            let outcome = memory.load(hash, holding, decode).await;
            uploads.lock().insert(hash, outcome.map_or_else(Lookup::Broken, Lookup::Ready));
        };
        let mut decoding = self.decoding.lock();
        while decoding.try_join_next().is_some() {}
        decoding.spawn_on(load, &self.runtime);
    }

    fn hold(&self, bytes: usize) -> Result<(), Malformed> {
        self.memory.hold(bytes)
    }

    fn keep_checkpoint(&self, data: Bytes) {
        *self.checkpoint.lock() = self.memory.worker_memory().keep_checkpoint(self.memory.game(), data);
    }

    fn find_checkpoint(&self, hash: AssetHash) -> Option<Bytes> {
        self.memory.worker_memory().find_checkpoint(self.memory.game(), hash)
    }
}

#[cfg(test)]
mod tests {
    use fogline_simulation::TriangleMesh;
    use fogline_tenancy::MemoryLimits;

    use super::*;
    use crate::Memory;

    fn level(size: f32, triangles: usize) -> TriangleMesh {
        let corners = [[0.0; 3], [0.0, 0.0, size], [size, 0.0, 0.0]];
        TriangleMesh::new(&corners, &vec![[0, 1, 2]; triangles]).unwrap()
    }

    fn lease(memory: &Memory, game: &str) -> LeaseAssets<TriangleMesh> {
        LeaseAssets::new(LeaseMemory::new(memory, game).unwrap())
    }

    async fn upload(
        assets: &LeaseAssets<TriangleMesh>,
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
    async fn an_upload_serves_only_its_own_game_and_only_if_it_matches_its_hash() {
        let memory = Memory::new(MemoryLimits::within(1 << 30), None, &Default::default());
        let has =
            |game, level: &TriangleMesh| matches!(lease(&memory, game).get(level.hash()), Lookup::Ready(_));
        let [first, second] = [1.0, 2.0].map(|size| level(size, 1));
        let ours = lease(&memory, "ours");
        upload(&ours, first.hash(), &first).await;
        assert!(has("ours", &first) && !has("theirs", &first));
        assert!(matches!(upload(&ours, second.hash(), &first).await, Lookup::Broken(_)));
        assert!(!has("ours", &second));
    }

    #[tokio::test]
    async fn an_asset_that_would_not_fit_is_refused_before_it_is_built() {
        let memory = Memory::new(MemoryLimits::within(12 << 20), None, &Default::default());
        let large = level(1.0, 200_000);
        let assets = lease(&memory, "game");
        let Lookup::Broken(Malformed(reason)) = upload(&assets, large.hash(), &large).await else { panic!() };
        assert!(reason.contains("its share is 7 MiB") && !assets.memory.was_crowded_out(), "{reason}");
    }

    #[tokio::test]
    async fn a_running_lease_grows_where_a_newcomer_is_crowded_out() {
        let memory = Memory::new(MemoryLimits::within(128 << 20), None, &Default::default());
        let [running, newcomer] = [(); 2].map(|()| lease(&memory, "game"));
        running.memory.set_arrived(true);
        running.hold(82 << 20).unwrap();
        assert!(newcomer.hold(1 << 20).is_err() && newcomer.memory.was_crowded_out());
        assert!(running.hold(86 << 20).is_ok());
    }
}
