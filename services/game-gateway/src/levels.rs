//! Sends uploaded levels and batches of path problems to this site's AI workers.
//!
//! Every replica ranks the workers in the same order for a level, so the level is baked once. The gateway that took the
//! upload caches the file, and sends it to another worker if the first is gone or full.

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use bytes::Bytes;
use fogline_platform::BusError;
use fogline_policy::capacity;
use fogline_protocol::{
    AssetHash, GroupKind, Name,
    bus::{
        Demand, Demands, PathsAnswer, PathsRequest,
        demand::ReachableSite,
        paths_answer::{Failure, Path},
        paths_request::{Bake, Batch, Chunk, Job},
    },
    subjects,
};

use fogline_tenancy::{Cached, Holding, cache_bytes};

use crate::Gateway;

/// Cached files that are not in use may take one part in this many of the gateway's memory.
const CACHE_PARTS: usize = 6;
const CHUNK_BYTES: usize = 512 << 10;
/// How long a worker has to answer a job that needs no baking.
const ANSWER_DEADLINE: Duration = Duration::from_secs(10);
/// How long a worker has to answer a level's last chunk, which makes it bake the level.
const BAKE_DEADLINE: Duration = Duration::from_secs(60);
/// The most workers that are sent a level before the request fails.
const WORKERS_TRIED: usize = 3;

/// A level as it was uploaded.
#[derive(Debug, Clone)]
pub(crate) struct LevelUpload {
    pub(crate) file: Bytes,
    pub(crate) bake: Bake,
}

/// Identifies one level of one game.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LevelId<'a> {
    pub(crate) game: &'a Name,
    pub(crate) hash: AssetHash,
}

impl LevelUpload {
    pub(crate) fn hash(&self) -> AssetHash {
        let Bake { cell_size, headroom, step_height, max_slope_degrees, ref areas_json } = self.bake;
        let settings = [cell_size, headroom, step_height, max_slope_degrees]
            .map(|value| value.unwrap_or(-1.0).to_le_bytes());
        AssetHash::of(
            &[AssetHash::of(&self.file).as_bytes(), settings.as_flattened(), areas_json.as_bytes()].concat(),
        )
    }
}

impl Cached for LevelUpload {
    fn weight_bytes(&self) -> usize {
        self.file.len() + self.bake.areas_json.len()
    }

    fn is_in_use(&self) -> bool {
        !self.file.is_unique()
    }
}

impl Gateway {
    pub(crate) fn cache_level(&self, hash: AssetHash, upload: LevelUpload, holding: Holding) {
        self.levels.lock().insert(hash, upload, holding);
        self.trim_levels();
    }

    /// Keeps the levels that are not in use within their part of the budget.
    pub(crate) fn trim_levels(&self) {
        self.levels.lock().trim(cache_bytes(self.config.memory.capacity() / CACHE_PARTS));
    }

    /// Path requests hold no lease, so the operator would not otherwise know that they need a worker.
    pub(crate) fn publish_path_demand(&self) {
        if self.has_found_paths.swap(false, Relaxed) {
            let demand = Demand {
                group: self.site.to_string(),
                kind: GroupKind::Ai.into(),
                sites: vec![ReachableSite { site: self.site.to_string(), rtt_ms: 0.0 }],
                cores: capacity::MIN_GROUP_CORES,
                fps_ratio: 1.0,
                ..Demand::default()
            };
            self.context.bus.publish(subjects::DEMAND_ASKED, &Demands { demands: vec![demand] });
        }
    }

    /// Ranks the AI workers for a level by rendezvous hashing, so that adding or removing a worker moves few levels.
    fn ai_workers(&self, level: AssetHash, revision: u32) -> Vec<Name> {
        let workers = self.workers.lock();
        let able = workers
            .fresh(Instant::now())
            .filter(|status| status.kind == GroupKind::Ai && !status.draining && status.revision >= revision);
        let mut names: Vec<Name> = able.filter_map(|status| status.worker.parse().ok()).collect();
        names
            .sort_by_cached_key(|name| AssetHash::of(&[level.as_bytes(), name.as_str().as_bytes()].concat()));
        names
    }

    async fn send_job(&self, worker: &Name, level: LevelId<'_>, job: Job) -> Result<Vec<Path>, Failure> {
        let deadline = if matches!(job, Job::Chunk(Chunk { bake: Some(_), .. })) {
            BAKE_DEADLINE
        } else {
            ANSWER_DEADLINE
        };
        let request = PathsRequest { game: level.game.to_string(), level: level.hash.into(), job: Some(job) };
        let answer =
            self.context.bus.request(&subjects::worker_paths(&self.site, worker), &request, deadline).await;
        if let Err(BusError::NoResponders) = answer {
            self.workers.lock().remove(worker.as_str());
            return Err(Failure::UnknownLevel(true));
        }
        let PathsAnswer { paths, failure } = answer
            .map_err(|error| Failure::Unavailable(format!("the AI worker cannot be reached: {error}")))?;
        failure.map_or(Ok(paths), Err)
    }

    async fn send_level(
        &self,
        worker: &Name,
        level: LevelId<'_>,
        LevelUpload { file, bake }: &LevelUpload,
    ) -> Result<(), Failure> {
        let upload = Name::random().to_string();
        for offset in (0..file.len().max(1)).step_by(CHUNK_BYTES) {
            let end = file.len().min(offset + CHUNK_BYTES);
            let bake = (end == file.len()).then(|| bake.clone());
            let chunk =
                Chunk { upload: upload.clone(), offset: offset as u64, data: file.slice(offset..end), bake };
            self.send_job(worker, level, Job::Chunk(chunk)).await?;
        }
        Ok(())
    }

    /// Answers the first problems of a batch. A worker that lacks the level is sent `source`, if there is one.
    pub(crate) async fn solve(
        &self,
        level: LevelId<'_>,
        source: Option<&LevelUpload>,
        batch: Batch,
    ) -> Result<Vec<Path>, Failure> {
        self.has_found_paths.store(true, Relaxed);
        let mut failure = None;
        let mut sent = 0;
        let has_areas = source.is_some_and(|source| !source.bake.areas_json.is_empty());
        let revision = u32::from(has_areas || batch.needs_revision_1());
        let workers = self.ai_workers(level.hash, revision);
        for worker in &workers {
            let mut outcome = self.send_job(worker, level, Job::Batch(batch.clone())).await;
            if let (Err(Failure::UnknownLevel(_)), Some(source)) =
                (&outcome, source.filter(|_| sent < WORKERS_TRIED))
            {
                sent += 1;
                outcome = match self.send_level(worker, level, source).await {
                    Ok(()) => self.send_job(worker, level, Job::Batch(batch.clone())).await,
                    Err(failure) => Err(failure),
                };
            }
            match outcome {
                Err(Failure::UnknownLevel(_)) => {}
                Err(unavailable @ Failure::Unavailable(_)) => failure = Some(unavailable),
                outcome => return outcome,
            }
        }
        Err(failure.unwrap_or_else(|| match source {
            None if !self.ai_workers(level.hash, revision).is_empty() => Failure::UnknownLevel(true),
            _ if workers.is_empty() && !self.ai_workers(level.hash, 0).is_empty() => Failure::Unavailable(
                "this site's AI workers are too old for areas, links, rays and random points: upgrade them"
                    .into(),
            ),
            _ => Failure::Unavailable("no AI worker is running at this site".into()),
        }))
    }
}
