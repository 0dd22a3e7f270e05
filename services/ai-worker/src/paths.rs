//! Bakes the levels that gateways send, and answers their batches of path problems.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use fogline_crowd::{
    BakeSettings, NavMesh, PathOptions,
    questions::{Solver, bake_with_areas},
};
use fogline_hosting::Memory;
use fogline_platform::{Context, Subscription};
use fogline_protocol::{
    AssetHash, Malformed,
    bus::{
        PathsAnswer, PathsRequest,
        paths_answer::{Failure, Path},
        paths_request::{Bake, Batch, Job},
    },
};
use fogline_simulation::{Asset, MAX_CELLS, Reserve};
use fogline_tenancy::NoRoom;
use parking_lot::Mutex;
use prometheus::IntCounter;
use serde::de::DeserializeOwned;
use tokio_util::task::TaskTracker;

use crate::uploads::{Upload, Uploads};

/// How long one answer is worked on, so that a game's batches take turns.
const TIME_SLICE: Duration = Duration::from_millis(50);
/// The most points in one path, and also in all the paths before it in an answer. Twice this fits a bus message.
const MAX_POINTS: usize = 40_000;
/// The memory of a batch and its answer, while it waits or is solved.
const BATCH_BYTES: usize = 2 << 20;
/// Reading a level's triangles takes up to this many times the size of its file.
const READING_GROWTH: usize = 12;
/// The memory of a cell of ground while it is baked.
const BAKING_CELL_BYTES: usize = 24;
const SWEEP_PERIOD: Duration = Duration::from_secs(5);

#[derive(Debug)]
struct PathService {
    /// The worker's memory, whose cache has the baked levels.
    memory: Memory,
    uploads: Mutex<Uploads>,
    baked: IntCounter,
    /// The problems for which a path was found, then those that failed.
    solved: [IntCounter; 2],
}

pub(crate) fn no_room(error: NoRoom) -> Failure {
    Failure::Unavailable(format!("the AI worker has no memory for this: {error}"))
}

/// Answers requests until shutdown, and then finishes the ones that it has begun.
pub(crate) async fn serve(context: &Context, memory: Memory, mut requests: Subscription) {
    let metrics = &context.metrics;
    let service = Arc::new(PathService {
        memory,
        uploads: Mutex::default(),
        baked: metrics.counter("ai_worker_baked_levels_total", "Levels baked for the HTTP API"),
        solved: metrics.counters(
            "ai_worker_paths_total",
            "Path problems from the HTTP API",
            "outcome",
            ["found", "failed"],
        ),
    });
    let jobs = TaskTracker::new();
    let mut sweeps = tokio::time::interval(SWEEP_PERIOD);
    loop {
        let (request, reply_to) = tokio::select! {
            () = context.shutdown.cancelled() => break,
            _ = sweeps.tick() => {
                service.uploads.lock().sweep(Instant::now());
                continue;
            }
            next = requests.next() => next,
        };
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
                let upload = self.uploads.lock().add(Instant::now(), &self.memory, &game, &chunk)?;
                if let Some((upload, settings)) = upload.zip(chunk.bake) {
                    self.bake(level, upload, settings).await?;
                    tracing::info!(game, %level, "baked a level");
                    self.baked.inc();
                }
                Ok(Vec::new())
            }
            Job::Batch(batch) => {
                let mesh: NavMesh = self.memory.cached(&game, level).ok_or(Failure::UnknownLevel(true))?;
                let mut holding = self.memory.open(&game);
                self.memory.resize(&mut holding, BATCH_BYTES).map_err(no_room)?;
                let memory = self.memory.clone();
                let work = move || {
                    // A radius that is new needs a mesh of its own, and so do areas that are newly forbidden.
                    let meshes = if batch.rules_json.is_empty() { 1 } else { 2 };
                    memory.resize(&mut holding, BATCH_BYTES + meshes * mesh.mesh_bytes()).map_err(no_room)?;
                    solve(&mesh, &batch)
                };
                let solved = self.memory.jobs.run(&game, work).await;
                let paths = solved.map_err(|error| Failure::Unavailable(error.to_string()))??;
                for path in &paths {
                    self.solved[usize::from(path.points.is_empty())].inc();
                }
                Ok(paths)
            }
        }
    }

    async fn bake(
        &self,
        level: AssetHash,
        Upload { file, holding }: Upload,
        given: Bake,
    ) -> Result<(), Failure> {
        let defaults = BakeSettings::default();
        let settings = defaults
            .cell_size(given.cell_size)
            .headroom(given.headroom.unwrap_or(defaults.headroom))
            .step_height(given.step_height.unwrap_or(defaults.step_height))
            .max_slope_degrees(given.max_slope_degrees.unwrap_or(defaults.max_slope_degrees));
        let areas = from_json(&given.areas_json)?;
        // Any other failure is the worker's, and another worker may succeed.
        let is_refused = Arc::new(OnceLock::new());
        let refusal = is_refused.clone();
        let bake = move |reserve: Reserve<'_>| {
            reserve(READING_GROWTH * file.len() + MAX_CELLS * BAKING_CELL_BYTES)?;
            let mesh = bake_with_areas(&file, &settings, &areas).inspect_err(|_| _ = refusal.set(()));
            let mesh = mesh.map_err(|error| Malformed(error.to_string()))?;
            reserve(mesh.weight_bytes() + mesh.mesh_bytes()).map(|()| mesh)
        };
        self.memory.load(level, holding, bake).await.map(drop).map_err(|Malformed(reason)| {
            if is_refused.get().is_some() { Failure::Refused(reason) } else { Failure::Unavailable(reason) }
        })
    }
}

/// Reads a field that the gateway leaves empty for the default.
fn from_json<T: DeserializeOwned + Default>(json: &str) -> Result<T, Failure> {
    if json.is_empty() {
        Ok(T::default())
    } else {
        serde_json::from_str(json).map_err(|error| Failure::Refused(error.to_string()))
    }
}

fn solve(mesh: &NavMesh, batch: &Batch) -> Result<Vec<Path>, Failure> {
    let options = PathOptions::default().radius(batch.radius).snap(batch.snap);
    let solver = Solver::new(mesh, options, &from_json(&batch.rules_json)?)
        .map_err(|error| Failure::Refused(error.to_string()))?;
    let began = Instant::now();
    let mut paths = Vec::new();
    let mut points = 0;
    for question in batch.questions() {
        let mut path = solver.answer(question);
        if path.points.len() / 3 > MAX_POINTS {
            path = Path { error: format!("the path has over {MAX_POINTS} points"), ..Path::default() };
        }
        points += path.points.len() / 3;
        paths.push(path);
        if points > MAX_POINTS || began.elapsed() > TIME_SLICE {
            break;
        }
    }
    Ok(paths)
}
