//! A crowd crosses the tumbling chunks of a physics group that is on a worker.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use cpu_time::ThreadTime;
use fastrand::Rng;
use fogline_sdk::{
    Agent, AiEvent, BakeSettings, Body, Config, Goal, GroupConfig, GroupId, Layers, Level, NavMesh, ObjectId,
    Pin, Placement, Pose, Session, Shape, Vec3,
};
use fogline_testkit::stack::Stack;
use serde_json::{Map, Value, json};

use super::{PATIENCE, quantile, worst};

const FRAME: Duration = Duration::from_nanos(16_666_667);
/// The ground's length along X and its width. The chunks lie on the middle half of that length.
const GROUND: [f32; 2] = [100.0, 50.0];
const RADIUS: f32 = 0.4;
/// The chunks are thrown about for this long, each about once in `THROW_PERIOD`.
const TUMBLING: Duration = Duration::from_secs(25);
const THROW_PERIOD: Duration = Duration::from_secs(4);
const LONGEST_RUN: Duration = Duration::from_secs(150);
/// A chunk is at rest once it has stayed within this many metres for this long.
const REST_DRIFT: f32 = 0.02;
const REST_TIME: Duration = Duration::from_millis(500);
/// The depth of an agent in a chunk is found in steps of this many metres, and rounded up.
const DEPTH_STEP: f32 = 0.02;
/// Depths are measured in one frame of this many.
const SAMPLING: u32 = 3;
const CHUNKS: Layers = Layers(2);

/// A rock of random size and shape.
fn chunk(random: &mut Rng) -> Body {
    let size = Vec3::new(random.f32(), random.f32(), random.f32()) * 0.9 + 0.6;
    let corner =
        |index: u8| Vec3::from([1, 2, 4].map(|bit| if index & bit == 0 { -0.5 } else { 0.5 })) * size;
    let corners: Vec<_> = (0..8).map(|index| corner(index) * (0.8 + 0.2 * random.f32())).collect();
    let place = Vec3::new(
        (random.f32() - 0.5) * GROUND[0] / 2.0,
        1.0 + 3.0 * random.f32(),
        (random.f32() - 0.5) * (GROUND[1] - 6.0),
    );
    Body::dynamic(Shape::hull(corners)).at(place).friction(0.9).layers(CHUNKS)
}

struct Scene {
    session: Session,
    physics: GroupId,
    crowd: GroupId,
    chunks: Vec<ObjectId>,
    /// For each chunk, the pose that it has stayed near, and since when.
    anchors: HashMap<ObjectId, (Pose, Duration)>,
    now: Duration,
    next_frame_at: Instant,
}

impl Scene {
    fn new(stack: &Stack, crowd_pin: Pin, chunks: usize, random: &mut Rng) -> Result<Self> {
        let mut session = Session::start(Config::new(stack.access()).spare_cores(0))?;
        let mesh = NavMesh::bake(
            &Level::from_heights(&[[0.0; 2]; 2], GROUND[0], GROUND[1])?,
            &BakeSettings::default(),
        )?;
        let physics = session.add_physics(GroupConfig::new("rubble").pin(Pin::Remote))?;
        let crowd = session.add_ai(GroupConfig::new("crowd").pin(crowd_pin), &mesh)?;
        let bodies = session.physics_mut(physics)?;
        bodies.spawn(Body::fixed(Shape::cuboid([2.0 * GROUND[0], 2.0, 2.0 * GROUND[0]])).at(Vec3::NEG_Y))?;
        let chunks = (0..chunks).map(|_| bodies.spawn(chunk(random))).collect::<Result<_, _>>()?;
        session.avoid_bodies(crowd, physics, CHUNKS)?;
        Ok(Self {
            session,
            physics,
            crowd,
            chunks,
            anchors: HashMap::new(),
            now: Duration::ZERO,
            next_frame_at: Instant::now(),
        })
    }

    /// Plays a frame. Returns the CPU time of the SDK's call.
    fn frame(&mut self) -> Duration {
        self.next_frame_at = (self.next_frame_at + FRAME).max(Instant::now());
        std::thread::sleep(self.next_frame_at.saturating_duration_since(Instant::now()));
        self.now += FRAME;
        let began = ThreadTime::now();
        self.session.frame(FRAME);
        began.elapsed()
    }

    fn is_remote(&self, group: GroupId) -> bool {
        self.session.status(group).is_ok_and(|status| status.placement != Placement::Local)
    }

    fn throw_some(&mut self, random: &mut Rng) -> Result<()> {
        let bodies = self.session.physics_mut(self.physics)?;
        for &id in &self.chunks {
            if random.f32() < FRAME.div_duration_f32(THROW_PERIOD) {
                let [x, y, z, spin_x, spin_z] = [(); 5].map(|()| random.f32() - 0.5);
                bodies.set_velocity(
                    id,
                    Vec3::new(8.0 * x, 4.0 + 3.0 * y, 8.0 * z),
                    Vec3::new(spin_x, 0.0, spin_z) * 12.0,
                )?;
            }
        }
        Ok(())
    }

    /// The chunks that are at rest on screen.
    fn resting_chunks(&mut self) -> Result<HashSet<ObjectId>> {
        let bodies = self.session.physics(self.physics)?;
        let mut resting = HashSet::new();
        for (id, pose) in self.chunks.iter().filter_map(|id| Some((*id, bodies.pose(*id)?))) {
            let (anchor, since) = self.anchors.entry(id).or_insert((pose, self.now));
            if anchor.position.distance(pose.position) + anchor.rotation.angle_between(pose.rotation)
                > REST_DRIFT
            {
                *anchor = pose;
                *since = self.now;
            } else if self.now - *since >= REST_TIME {
                resting.insert(id);
            }
        }
        Ok(resting)
    }

    /// How far the deepest agent's body is inside the true shape of a chunk at rest, in metres.
    fn deepest(&mut self) -> Result<f32> {
        let resting = self.resting_chunks()?;
        let bodies = self.session.physics(self.physics)?;
        let mut deepest = 0.0;
        for (_, pose) in self.session.ai(self.crowd)?.poses() {
            while deepest < RADIUS - DEPTH_STEP / 2.0 {
                let body = Shape::cylinder(0.8, RADIUS - deepest);
                if !bodies
                    .overlap(&body, pose.position + Vec3::Y, CHUNKS)?
                    .iter()
                    .any(|id| resting.contains(id))
                {
                    break;
                }
                deepest += DEPTH_STEP;
            }
        }
        Ok(deepest)
    }

    fn crowd_bytes_sent(&self) -> Result<u64> {
        Ok(self.session.status(self.crowd)?.link.map_or(0, |link| link.bytes_sent))
    }
}

fn cross(stack: &Stack, crowd_pin: Pin, agents: usize, seed: u64) -> Result<Value> {
    let mut random = Rng::with_seed(seed);
    let mut scene = Scene::new(stack, crowd_pin, agents * 2 / 3, &mut random)?;
    let rows = (GROUND[1] / 1.6) as usize - 1;
    let mut goals = Vec::new();
    for index in 0..agents {
        let start = Vec3::new(
            2.0 - GROUND[0] / 2.0 + 1.5 * (index / rows) as f32,
            0.0,
            1.6 * (1 + index % rows) as f32 - GROUND[1] / 2.0,
        );
        let agent = scene.session.ai_mut(scene.crowd)?.spawn(Agent::at(start).radius(RADIUS))?;
        goals.push((agent, start + Vec3::X * 0.82 * GROUND[0]));
    }
    while !scene.is_remote(scene.physics) || scene.is_remote(scene.crowd) != (crowd_pin == Pin::Remote) {
        ensure!(scene.now < PATIENCE, "no worker has taken the groups");
        scene.frame();
    }
    for (agent, goal) in goals {
        scene.session.ai_mut(scene.crowd)?.set_goal(agent, Goal::GoTo(goal))?;
    }
    let began = scene.now;
    let mut arrived = HashSet::new();
    let mut frames_ms = Vec::new();
    let mut deepest = 0.0_f32;
    let mut bytes_sent = vec![scene.crowd_bytes_sent()?];
    while arrived.len() < agents && scene.now - began < LONGEST_RUN {
        if scene.now - began < TUMBLING {
            scene.throw_some(&mut random)?;
        }
        frames_ms.push(scene.frame().as_secs_f64() * 1e3);
        while let Some(event) = scene.session.ai_mut(scene.crowd)?.next_event() {
            if let AiEvent::Arrived { agent, .. } = event {
                arrived.insert(agent);
            }
        }
        if frames_ms.len().is_multiple_of(SAMPLING as usize) {
            deepest = deepest.max(scene.deepest()?);
        }
        if frames_ms.len().is_multiple_of(60) {
            bytes_sent.push(scene.crowd_bytes_sent()?);
        }
    }
    for (id, pose) in scene.session.ai(scene.crowd)?.poses().filter(|(id, _)| !arrived.contains(id)) {
        tracing::warn!("agent {id} has not arrived, and is at {}", pose.position);
    }
    ensure!(scene.is_remote(scene.physics), "the physics has left its worker");
    // The first second has the goals.
    let mut kbps: Vec<_> =
        bytes_sent.windows(2).skip(1).map(|pair| pair[1].saturating_sub(pair[0]) as f64 * 8e-3).collect();
    let tumbling = &frames_ms[..frames_ms.len().min(TUMBLING.div_duration_f32(FRAME) as usize)];
    Ok(json!({
        "arrived_share": arrived.len() as f64 / agents as f64,
        "last_arrival_s": (scene.now - began).as_secs_f64(),
        "deepest_in_resting_chunk_cm": 100.0 * deepest,
        "frame_ms": tumbling.iter().sum::<f64>() / tumbling.len() as f64,
        "frame_p99_ms": quantile(&mut frames_ms, 0.99),
        "uplink_kbps": quantile(&mut kbps, 1.0),
    }))
}

pub(super) fn run(agents: usize, seed: u64, only: &[String]) -> Result<Value> {
    let stack = Stack::dev(&std::env::current_exe()?, &["--cpu-budget=2"])?;
    let mut plan = vec![("crowd_on_a_worker", Pin::Remote), ("crowd_in_the_game", Pin::Local)];
    super::choose(&mut plan, only, |(name, _)| name.to_string())?;
    let mut runs = Map::new();
    for (name, pin) in plan {
        tracing::info!("{name}");
        runs.insert(name.into(), cross(&stack, pin, agents, seed)?);
    }
    let mut figures = json!({ "arrived_share": worst(&runs, "arrived_share", f64::min) });
    for name in ["deepest_in_resting_chunk_cm", "frame_ms", "uplink_kbps"] {
        figures[name] = worst(&runs, name, f64::max).into();
    }
    figures["runs"] = runs.into();
    Ok(figures)
}
