//! A game that draws at random from what the API and the SDK accept, at their limits, until it is killed.
//!
//! It prints a line for each act, with how that ended. Its physics groups name an engine of their own, which it never
//! runs, so that what would stop a worker does not stop the game.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fastrand::Rng;
use fogline_protocol::limits::MAX_GROUPS;
use fogline_sdk::{
    Access, Agent, Body, Config, Engine, Event, Goal, GroupConfig, GroupId, Level, NavMesh, PhysicsGroup,
    Pin, Placement, Pose, Session, Shape, Vec3,
};
use fogline_testkit::{
    client::{Backend, Dialler, TransportKind, terrain_obj},
    stack::KEY,
};
use serde_json::{Value, json};
use tokio::runtime::Handle;

/// How many acts are under way at once.
const THREADS: u64 = 4;
const FRAME: Duration = Duration::from_millis(33);
const WORKER_PATIENCE: Duration = Duration::from_secs(10);
const HOLD: Duration = Duration::from_secs(12);
/// The ground whose mesh is just within a world's limit, and that whose file is just within the gateway's.
const LARGE_SIDE: usize = 720;
const HUGE_SIDE: usize = 1_040;
const CONNECTIONS: usize = 1_500;

type Act = fn(&mut Greedy) -> Result<String>;

const ACTS: [(&str, Act); 16] = [
    ("boxes_in_one_spot", |game| {
        let count = game.random.usize(3_000..30_000);
        game.grow(1, |physics, _| spawn(physics, count, |_| Body::dynamic(Shape::cube(1.0))))
    }),
    ("sleeping_boxes", |game| {
        game.grow(3, |physics, _| {
            spawn(physics, 99_000, |at| Body::dynamic(Shape::cube(1.0)).at(spread(at)).asleep(true))
        })
    }),
    ("growing_groups", |game| game.grow(4, |physics, _| spawn(physics, 3_000, ball))),
    ("most_groups", |game| game.grow(MAX_GROUPS, |physics, _| spawn(physics, 20, ball))),
    ("hulls", |game| {
        game.grow(1, |physics, random| {
            let hull = Shape::hull(hull_points(random));
            spawn(physics, 3_000, |at| Body::dynamic(hull.clone()).at(spread(at)))
        })
    }),
    ("compounds_in_one_spot", |game| {
        let parts = (0..1_024).map(|at| (Pose::at(Vec3::X * at as f32 * 1e-3), Shape::cube(1.0)));
        let compound = Shape::compound(parts);
        game.grow(1, |physics, _| spawn(physics, 200, |_| Body::dynamic(compound.clone())))
    }),
    ("level", |game| {
        let level = Level::from_obj(game.large_level().as_bytes())?;
        game.grow(1, |physics, _| spawn(physics, 1, |_| Body::fixed(level.clone())))
    }),
    ("crowd", Greedy::crowd),
    ("world_with_level", |game| {
        let (world, level) = (game.world()?, game.large_level());
        Ok(game.backend.upload("PUT", &format!("/worlds/{world}/level"), &level)?.0.to_string())
    }),
    ("world_with_huge_level", |game| {
        let world = game.world()?;
        Ok(game.backend.upload("PUT", &format!("/worlds/{world}/level"), game.huge_level)?.0.to_string())
    }),
    ("world_in_one_spot", |game| game.fill_world(5, 1_000, |_| json!({ "shape": { "box": [1, 1, 1] } }))),
    ("world_of_hulls", |game| {
        let points: Vec<_> = hull_points(&mut game.random)
            .iter()
            .map(|point| (*point * 1e3).round().to_array().map(|at| at as i32))
            .collect();
        game.fill_world(5, 200, |at| json!({ "shape": { "hull": points }, "position": (spread(at) * 1e3).to_array(), "fixed": true }))
    }),
    ("world_of_sleepers", |game| {
        game.fill_world(
            99,
            1_000,
            |at| json!({ "shape": { "sphere": 0.4 }, "position": spread(at).to_array(), "asleep": true }),
        )
    }),
    ("paths", Greedy::paths),
    ("tiny_objects_of_json", |game| {
        let body = format!(r#"{{"objects": [{}{{}}]}}"#, r#"{"a":0},"#.repeat(500_000));
        Ok(game.backend.upload("POST", "/worlds", &body)?.0.to_string())
    }),
    ("connections", Greedy::connections),
];

fn spread(at: usize) -> Vec3 {
    Vec3::new((at % 320) as f32 * 3.0, 1.0, (at / 320) as f32 * 3.0)
}

fn ball(at: usize) -> Body {
    Body::dynamic(Shape::sphere(0.5)).at(spread(at) + Vec3::Y * 3.0).restitution(1.0)
}

fn hull_points(random: &mut Rng) -> Vec<Vec3> {
    (0..1_024).map(|_| (Vec3::from([(); 3].map(|()| random.f32())) - 0.5).normalize_or(Vec3::X)).collect()
}

fn spawn(physics: &mut PhysicsGroup, count: usize, body: impl Fn(usize) -> Body) -> Result<()> {
    (0..count).try_for_each(|at| physics.spawn(body(at)).map(drop)).map_err(Into::into)
}

struct Greedy {
    url: String,
    backend: Backend,
    random: Rng,
    large_level: &'static str,
    huge_level: &'static str,
    runtime: Handle,
}

/// Plays until `is_done`, or for `limit`. Returns why a group came back from its worker, if one did.
fn play(
    session: &mut Session,
    groups: &[GroupId],
    limit: Duration,
    is_done: impl Fn(&Session) -> bool,
) -> Option<String> {
    let began = Instant::now();
    let mut framed = began;
    while began.elapsed() < limit && !is_done(session) {
        std::thread::sleep(FRAME);
        session.frame_with_busy(std::mem::replace(&mut framed, Instant::now()).elapsed(), Duration::ZERO);
        for group in groups {
            while session.physics_mut(*group).is_ok_and(|physics| physics.next_order().is_some()) {}
        }
        while let Some(event) = session.next_event() {
            if let Event::Moved { to: Placement::Local, reason, .. } = event {
                return Some(reason.chars().filter(|letter| !letter.is_ascii_digit()).take(80).collect());
            }
        }
    }
    None
}

/// Waits for the groups to have workers, lets `grow` add to each, and then holds on to them.
fn offload(
    mut session: Session,
    groups: &[GroupId],
    mut grow: impl FnMut(&mut Session, GroupId) -> Result<()>,
) -> Result<String> {
    let is_remote = |session: &Session, group: &GroupId| {
        session.status(*group).is_ok_and(|status| status.placement != Placement::Local)
    };
    play(&mut session, groups, WORKER_PATIENCE, |session| {
        groups.iter().all(|group| is_remote(session, group))
    });
    let remote: Vec<_> = groups.iter().filter(|group| is_remote(&session, group)).collect();
    if remote.is_empty() {
        return Ok("refused".into());
    }
    remote.into_iter().try_for_each(|group| grow(&mut session, *group))?;
    Ok(play(&mut session, groups, HOLD, |_| false).unwrap_or("held".into()))
}

impl Greedy {
    fn session(&self) -> Result<Session> {
        Ok(Session::start(Config::new(Access::api_key(&self.url, KEY)))?)
    }

    /// A level that no cache has.
    fn large_level(&mut self) -> String {
        format!("{}v 0 {} 0\nf 1 2 -1\n", self.large_level, self.random.f32())
    }

    /// Offloads small groups, as any game does at its start, and then fills them.
    fn grow(
        &mut self,
        count: usize,
        fill: impl Fn(&mut PhysicsGroup, &mut Rng) -> Result<()>,
    ) -> Result<String> {
        let mut session = self.session()?;
        let mut groups = Vec::new();
        for number in 0..count {
            let config =
                GroupConfig::new(number.to_string()).pin(Pin::Remote).engine(Engine::Own).guessing(false);
            let group = session.add_physics(config)?;
            session.physics_mut(group)?.spawn(Body::fixed(Shape::cuboid([4e3, 1.0, 4e3])))?;
            groups.push(group);
        }
        offload(session, &groups, |session, group| fill(session.physics_mut(group)?, &mut self.random))
    }

    fn crowd(&mut self) -> Result<String> {
        let mut session = self.session()?;
        let map = format!("height 1000\nwidth 1000\nmap\n{}", (".".repeat(1_000) + "\n").repeat(1_000));
        let group = session
            .add_ai(GroupConfig::new("crowd").pin(Pin::Remote), &NavMesh::from_grid(map.as_bytes())?)?;
        offload(session, &[group], |session, group| {
            let crowd = session.ai_mut(group)?;
            for at in 0..50_000 {
                let agent = crowd.spawn(Agent::at(spread(at).with_y(0.0) + Vec3::new(2.0, 0.0, 2.0)))?;
                crowd.set_goal(agent, Goal::GoTo(Vec3::new(500.0, 0.0, 900.0)))?;
            }
            Ok(())
        })
    }

    /// A new world. If that is refused, an old one makes way for the next.
    fn world(&mut self) -> Result<String> {
        let made = self
            .backend
            .create_world(&json!({ "objects": [{ "shape": { "box": [4e3, 1, 4e3] }, "fixed": true }] }));
        if made.is_err() {
            let (_, listing) = self.backend.call("GET", "/worlds", &Value::Null)?;
            if let Some(old) = self.random.choice(listing["worlds"].as_array().context("no list")?) {
                self.backend.call(
                    "DELETE",
                    &format!("/worlds/{}", old["world"].as_str().unwrap_or_default()),
                    &Value::Null,
                )?;
            }
        }
        made
    }

    fn fill_world(&mut self, batches: usize, each: usize, body: impl Fn(usize) -> Value) -> Result<String> {
        let path = format!("/worlds/{}/commands", self.world()?);
        for batch in 0..batches {
            let commands: Vec<_> =
                (0..each).map(|at| json!({ "spawn": { "body": body(batch * each + at) } })).collect();
            let (status, _) = self.backend.call("POST", &path, &json!({ "commands": commands }))?;
            if status != 200 {
                return Ok(status.to_string());
            }
        }
        let blast = json!({ "radial_impulse": { "centre": [0, 0, 0], "radius": 1e3, "impulse": 10 } });
        Ok(self.backend.call("POST", &path, &json!({ "commands": [blast] }))?.0.to_string())
    }

    fn paths(&mut self) -> Result<String> {
        let level = if self.random.bool() { self.large_level() } else { self.huge_level.into() };
        let (status, answer) = self.backend.upload("POST", "/levels", &level)?;
        let Some(level) = answer["level"].as_str() else { return Ok(status.to_string()) };
        let mut point = || [self.random.f32() * 700.0, 0.5, self.random.f32() * 700.0];
        let problems: Vec<_> = (0..10_000).map(|_| json!({ "from": point(), "to": point() })).collect();
        let batch = json!({ "radius_m": self.random.f32(), "problems": problems });
        Ok(self.backend.call("POST", &format!("/levels/{level}/paths"), &batch)?.0.to_string())
    }

    /// Connects many sessions, holds them, and ends some.
    fn connections(&mut self) -> Result<String> {
        let _entered = self.runtime.enter();
        let dialler = Dialler::new(&self.backend.session()?)?;
        let began = Instant::now();
        let mut clients = Vec::new();
        while clients.len() < CONNECTIONS && began.elapsed() < HOLD {
            let credentials = self.backend.session()?;
            let transport = if self.random.bool() { TransportKind::Quic } else { TransportKind::WebSocket };
            let Ok(client) = self.runtime.block_on(dialler.join(transport, &credentials.token)) else {
                return Ok("refused".into());
            };
            clients.push((credentials.session, client));
        }
        for (session, _) in clients.iter().step_by(10) {
            self.backend.call("DELETE", &format!("/sessions/{session}"), &Value::Null)?;
        }
        Ok("held".into())
    }
}

/// Plays against the gateway at `FOGLINE_GATEWAY`. Each thread goes through every act in an order of its own.
pub(in crate::experiments) fn run(seed: u64) -> Result<()> {
    let url = std::env::var("FOGLINE_GATEWAY").context("`fogline-lab isolation` runs this")?;
    let [large_level, huge_level] = [LARGE_SIDE, HUGE_SIDE].map(|side| &*terrain_obj(side, seed).leak());
    std::thread::scope(|scope| {
        for thread in 0..THREADS {
            let random = Rng::with_seed(seed.wrapping_mul(THREADS).wrapping_add(thread));
            let (url, backend, runtime) = (url.clone(), Backend::new(&url, KEY), Handle::current());
            let mut game = Greedy { url, backend, random, large_level, huge_level, runtime };
            scope.spawn(move || {
                let mut acts = ACTS;
                loop {
                    game.random.shuffle(&mut acts);
                    for (name, act) in acts {
                        let outcome = act(&mut game)
                            .unwrap_or_else(|error| error.to_string().chars().take(60).collect());
                        println!("{name}: {outcome}");
                    }
                }
            });
        }
    });
    Ok(())
}
