//! Bakes the levels that gateways send, and answers their batches of path problems.

use std::{
    error::Error,
    sync::Arc,
    time::{Duration, Instant},
};

use fogline_crowd::{BakeSettings, NavMesh, NavMeshError, PathOptions};
use fogline_lease::Cache;
use fogline_platform::{Context, Subscription};
use fogline_protocol::{
    AssetHash,
    bus::{
        PathsAnswer, PathsRequest,
        paths_answer::{Failure, Path},
        paths_request::{Bake, Batch, Job},
    },
};
use fogline_simulation::{Asset, Refused};
use parking_lot::Mutex;
use prometheus::IntCounter;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::uploads::Uploads;

const CACHE_BYTES: usize = 512 << 20;
/// How long one answer is worked on, so that batches take turns.
const TIME_SLICE: Duration = Duration::from_millis(50);
/// The most points in one path, and also in all the paths before it in an answer. Twice this fits a bus message.
const MAX_POINTS: usize = 40_000;
const MAX_WAITING_BATCHES: usize = 64;
const MAX_WAITING_BAKES: usize = 4;

/// Runs queued jobs on one thread at a time. There are two queues, so they take at most two cores from the groups.
#[derive(Debug)]
struct WorkQueue {
    thread: Semaphore,
    slots: Semaphore,
}

impl WorkQueue {
    fn new(slots: usize) -> Self {
        Self { thread: Semaphore::new(1), slots: Semaphore::new(slots) }
    }

    async fn run<T: Send + 'static, E: Error + Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Result<T, Failure> {
        let _slot =
            self.slots.try_acquire().map_err(|_| Failure::Unavailable("the worker is busy".into()))?;
        let _thread = self.thread.acquire().await;
        let outcome = tokio::task::spawn_blocking(work).await;
        outcome
            .map_err(|panic| Failure::Unavailable(panic.to_string()))?
            .map_err(|error| Failure::Refused(error.to_string()))
    }
}

#[derive(Debug)]
struct PathService {
    levels: Mutex<Cache<NavMesh>>,
    uploads: Mutex<Uploads>,
    batches: WorkQueue,
    bakes: WorkQueue,
    baked: IntCounter,
    /// The problems for which a path was found, then those that failed.
    solved: [IntCounter; 2],
}

/// Answers requests until shutdown, and then finishes the ones that it has begun.
pub(crate) async fn serve(context: &Context, mut requests: Subscription) {
    let metrics = &context.metrics;
    let service = Arc::new(PathService {
        levels: Mutex::new(Cache::new(CACHE_BYTES)),
        uploads: Mutex::default(),
        batches: WorkQueue::new(MAX_WAITING_BATCHES),
        bakes: WorkQueue::new(MAX_WAITING_BAKES),
        baked: metrics.counter("ai_worker_baked_levels_total", "Levels baked for the HTTP API"),
        solved: metrics.counters(
            "ai_worker_paths_total",
            "Path problems from the HTTP API",
            "outcome",
            ["found", "failed"],
        ),
    });
    let jobs = TaskTracker::new();
    while let Some((request, reply_to)) = context.shutdown.run_until_cancelled(requests.next()).await {
        let service = service.clone();
        let bus = context.bus.clone();
        jobs.spawn(async move {
            let answer = match service.answer(request).await {
                Ok(paths) => PathsAnswer { paths, failure: None },
                Err(failure) => PathsAnswer { paths: Vec::new(), failure: Some(failure) },
            };
            bus.reply(&reply_to, &answer);
        });
    }
    drop(requests);
    jobs.close();
    jobs.wait().await;
    context.bus.flush().await;
}

impl PathService {
    async fn answer(&self, PathsRequest { game, level, job }: PathsRequest) -> Result<Vec<Path>, Failure> {
        let level = AssetHash::try_from(&level[..]).map_err(|error| Failure::Refused(error.0))?;
        match job.ok_or(Failure::Unavailable("the worker does not know this request".into()))? {
            Job::Chunk(chunk) => {
                let file = self
                    .uploads
                    .lock()
                    .add(Instant::now(), &chunk)
                    .map_err(|why| Failure::Unavailable(why.into()))?;
                if let Some((file, settings)) = file.zip(chunk.bake) {
                    let mesh = self.bakes.run(move || bake(&file, settings)).await?;
                    tracing::info!(game, %level, "baked a level");
                    self.levels.lock().insert(&game, level, mesh.clone(), mesh.weight_bytes());
                    self.baked.inc();
                }
                Ok(Vec::new())
            }
            Job::Batch(batch) => {
                let mesh = self.levels.lock().get(&game, level).ok_or(Failure::UnknownLevel(true))?;
                let paths = self.batches.run(move || solve(&mesh, &batch)).await?;
                for path in &paths {
                    self.solved[usize::from(path.points.is_empty())].inc();
                }
                Ok(paths)
            }
        }
    }
}

fn bake(file: &[u8], given: Bake) -> Result<NavMesh, NavMeshError> {
    let defaults = BakeSettings::default();
    let settings = defaults
        .cell_size(given.cell_size)
        .headroom(given.headroom.unwrap_or(defaults.headroom))
        .step_height(given.step_height.unwrap_or(defaults.step_height))
        .max_slope_degrees(given.max_slope_degrees.unwrap_or(defaults.max_slope_degrees));
    NavMesh::read(file, &settings)
}

fn solve(mesh: &NavMesh, batch: &Batch) -> Result<Vec<Path>, Refused> {
    let options = PathOptions::default().radius(batch.radius).snap(batch.snap);
    options.check()?;
    let began = Instant::now();
    let mut paths = Vec::new();
    let mut points = 0;
    for &[from, to] in batch.ends.as_chunks::<3>().0.as_chunks().0 {
        let failed = |error: String| Path { points: Vec::new(), error };
        paths.push(match mesh.path(from, to, options) {
            Ok(path) if path.len() > MAX_POINTS => failed(format!("the path has over {MAX_POINTS} points")),
            Ok(path) => {
                points += path.len();
                Path {
                    points: path.iter().flat_map(|point| point.to_array()).collect(),
                    error: String::new(),
                }
            }
            Err(error) => failed(error.to_string()),
        });
        if points > MAX_POINTS || began.elapsed() > TIME_SLICE {
            break;
        }
    }
    Ok(paths)
}
