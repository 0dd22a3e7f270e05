//! What caching saves of a thin client's traffic, and its CPU time beside that of a client that builds its own draw
//! list.

use std::{
    hint::black_box,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use cpu_time::ThreadTime;
use fogline_protocol::{ObjectId, render::Wish};
use fogline_render::{
    Caching, Camera, DrawInstance, DrawList, Renderable, RenderableCache, SceneObject, ThinClient,
};
use fogline_replication::Conditions;
use fogline_sdk::Vec3;
use fogline_testkit::{
    render::{EPOCH, FRAME, NoStore, Rig},
    render_scene::RenderScene,
};
use fogline_tools::files::read_level;
use serde_json::{Value, json};

use super::quantile;

const RTT: Duration = Duration::from_millis(40);
const ROUNDS: usize = 7;

struct Scene {
    render_scene: RenderScene,
    renderables: Vec<Renderable>,
    frames: u32,
}

/// The packets that a client received in each frame, and its camera in that frame.
type Recording = Vec<(Vec<Bytes>, fogline_protocol::render::Camera)>;

impl Scene {
    fn frames(&self) -> impl Iterator<Item = (Vec<SceneObject<'_>>, fogline_protocol::render::Camera)> {
        (1..=self.frames).map(|frame| (FRAME * frame).as_secs_f32()).map(|seconds| {
            let object = |(index, renderable)| SceneObject {
                key: (0, index as u64),
                renderable,
                motion: self.render_scene.motion(index, seconds),
            };
            (self.renderables.iter().enumerate().map(object).collect(), self.render_scene.camera(seconds))
        })
    }

    fn stream(&self, caching: Caching, kbps: Option<f64>, loss: f64) -> Result<(Value, Recording)> {
        let link = Conditions {
            delay: RTT / 2,
            loss,
            bits_per_second: kbps.map(|kbps| 1e3 * kbps),
            ..Conditions::default()
        };
        let mut rig = Rig::new(link, 1, Wish::default(), None);
        let mut recording = Recording::new();
        rig.streamer.set_caching(caching);
        let mut batches = 0;
        let mut draws = 0;
        let mut triangles = 0;
        let mut coarseness = 0;
        let mut cpu = Duration::ZERO;
        for (objects, camera) in self.frames() {
            rig.client.inputs.camera = Some(camera.clone());
            let began = ThreadTime::now();
            rig.frame(&objects)?;
            cpu += began.elapsed();
            recording.push((rig.arrived.clone(), camera));
            for (mesh, instances) in rig.client.batches() {
                batches += 1;
                draws += instances.len();
                triangles += instances.len() * mesh.triangle_count();
            }
            coarseness += rig.client.status.as_ref().map_or(1, |status| status.coarseness as usize);
        }
        let [batches, draws, triangles, coarseness] =
            [batches, draws, triangles, coarseness].map(|sum: usize| sum as f64 / f64::from(self.frames));
        let figures = json!({
            "kbps": rig.bytes.iter().sum::<u64>() as f64 * 8e-3 / (FRAME * self.frames).as_secs_f64(),
            "geometry_kb": rig.client.mesh_bytes() as f64 / 1e3,
            "batches": batches, "draws": draws, "triangles": triangles, "coarseness": coarseness,
            "both_ends_us_per_frame": cpu.as_secs_f64() * 1e6 / f64::from(self.frames),
        });
        Ok((figures, recording))
    }

    /// Times a client that builds its own draw list. It gets every pose for free, though a real one would have to
    /// decode the game's state.
    fn build_locally(&self) -> Result<Duration> {
        let mut cpu = Duration::ZERO;
        let mut buffer = Vec::<DrawInstance>::new();
        for (objects, camera) in self.frames() {
            let began = ThreadTime::now();
            let draw_list =
                DrawList::build(&objects, &Camera::new(&camera, Vec3::ZERO).context("no camera")?, 1.0);
            for batch in draw_list.batches() {
                buffer.clear();
                buffer.extend(batch.iter().map(DrawInstance::from));
                black_box((batch[0].mesh(), &buffer));
            }
            cpu += began.elapsed();
        }
        Ok(cpu)
    }

    /// Times a thin client, which reads packets, keeps its cache and sends its camera. The scene is computed between
    /// its frames too, so that its CPU caches are no warmer than in `build_locally`.
    fn execute(&self, recording: &Recording) -> Result<Duration> {
        let mut cpu = Duration::ZERO;
        let mut now = Instant::now();
        let mut client = ThinClient::new(EPOCH, now, Wish::default(), None);
        for ((packets, camera), _) in recording.iter().zip(self.frames().map(black_box)) {
            now += FRAME;
            let began = ThreadTime::now();
            client.inputs.camera = Some(camera.clone());
            packets.iter().try_for_each(|packet| client.receive(now, packet.clone()))?;
            client.frame(now, |packet| _ = black_box(packet));
            for batch in client.batches() {
                _ = black_box(batch);
            }
            cpu += began.elapsed();
        }
        Ok(cpu)
    }
}

pub(super) fn run(objects: usize, length: Duration, data: &Path, seed: u64) -> Result<Value> {
    let render_scene = RenderScene::new(read_level(&data.join("levels/dungeon.obj"))?, objects, seed)?;
    let mut renderable_cache = RenderableCache::default();
    let renderables = (0..)
        .zip(&render_scene.bodies)
        .map(|(index, body)| renderable_cache.renderable_for(ObjectId::new(index, 0), body, &NoStore))
        .collect();
    let scene = Scene { render_scene, renderables, frames: length.div_duration_f64(FRAME).round() as u32 };
    let (cached, recording) = scene.stream(Caching::Predicted, None, 0.0)?;
    let (exact, _) = scene.stream(Caching::Exact, None, 0.0)?;
    let (uncached, _) = scene.stream(Caching::Off, None, 0.0)?;
    ensure!(
        [&cached, &exact, &uncached].iter().all(|run| run["coarseness"].as_f64() < Some(1.05)),
        "the runs did not draw the same"
    );
    let saving = |run: &Value| Some(1.0 - run["kbps"].as_f64()? / uncached["kbps"].as_f64()?);

    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let [thin, local] = [scene.execute(&recording)?, scene.build_locally()?]
            .map(|cpu| cpu.as_secs_f64() * 1e6 / f64::from(scene.frames));
        rounds.push([thin, local, 1.0 - thin / local]);
    }
    let [thin, local, cpu_saving] =
        [0, 1, 2].map(|at| quantile(&mut Vec::from_iter(rounds.iter().map(|round| round[at])), 0.5));
    Ok(json!({
        "cache_saving": saving(&cached),
        "cache_saving_with_no_prediction": saving(&exact),
        "client_cpu_saving": cpu_saving,
        "thin_client_us_per_frame": thin,
        "building_client_us_per_frame": local,
        "cached": cached,
        "uncached_kbps": uncached["kbps"],
        "at_5_percent_loss": scene.stream(Caching::Predicted, None, 0.05)?.0,
        "at_200_kbps": scene.stream(Caching::Predicted, Some(200.0), 0.0)?.0,
    }))
}
