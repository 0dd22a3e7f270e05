//! Measures what the plug-in does for an ordinary game of 2,000 awake bodies and a character, and prints that as JSON.

use std::time::Duration;

use anyhow::Result;
use bevy::{prelude::*, time::TimeUpdateStrategy};
use bevy_rapier3d::prelude::*;
use cpu_time::ThreadTime;
use fogline_bevy::{
    BodyPlacement, Fogline, FoglinePlugin, FoglineSettings,
    sdk::{Access, Config, Pin},
};
use fogline_bevy_conformance::{HeadlessPlugins, settings, start_platform};
use fogline_sample::pacer::{Pacer, Throttle};
use serde_json::{Value, json};

/// The thread is throttled so that the game runs at this rate without the plug-in.
const SLOW_FPS: f32 = 27.0;
const SETTLING_FRAMES: u32 = 240;
const MEASURED_FRAMES: u32 = 480;

fn build_scene(mut commands: Commands) {
    commands.spawn((Collider::cuboid(50.0, 0.5, 50.0), Transform::from_xyz(0.0, -0.5, 0.0)));
    for side in [-9.0, 9.0] {
        commands.spawn((Collider::cuboid(0.5, 4.0, 9.5), Transform::from_xyz(side, 4.0, 0.0)));
        commands.spawn((Collider::cuboid(9.5, 4.0, 0.5), Transform::from_xyz(0.0, 4.0, side)));
    }
    for number in 0..2_000 {
        let cell = UVec3::new(number % 25, number / 500, number / 25 % 20).as_vec3();
        let place = Transform::from_translation(Vec3::new(-7.0, 0.9, -7.5) + 0.58 * cell);
        commands.spawn((
            RigidBody::Dynamic,
            Collider::cuboid(0.25, 0.25, 0.25),
            ColliderMassProperties::Mass(1.0),
            Sleeping::disabled(),
            place,
        ));
    }
    commands.spawn((
        RigidBody::KinematicVelocityBased,
        Collider::cuboid(4.5, 0.2, 0.2),
        Velocity::angular(Vec3::Y * 0.5),
        Transform::from_xyz(0.0, 0.2, -2.0),
    ));
    commands.spawn((
        RigidBody::KinematicPositionBased,
        Collider::capsule_y(0.5, 0.4),
        KinematicCharacterController { custom_mass: Some(80.0), ..default() },
        Transform::from_xyz(0.0, 1.0, 6.0),
    ));
}

fn walk(mut player: Single<(&Transform, &mut KinematicCharacterController)>, mut seconds: Local<f32>) {
    const STEP: f32 = 1.0 / 60.0;
    *seconds += STEP;
    let way = (Vec3::new(4.0 * (0.6 * *seconds).sin(), 0.0, 3.5) - player.0.translation).with_y(0.0);
    player.1.translation = Some(((2.0 * way).clamp_length_max(2.5) - Vec3::Y) * STEP);
}

fn game(settings: Option<FoglineSettings>) -> App {
    let mut app = App::new();
    app.add_plugins((HeadlessPlugins, RapierPhysicsPlugin::<NoUserData>::default()))
        .add_systems(Startup, build_scene)
        .add_systems(Update, walk);
    if let Some(settings) = settings {
        app.insert_resource(settings).add_plugins(FoglinePlugin);
    }
    app
}

fn timed_update(app: &mut App) -> Duration {
    let began = ThreadTime::now();
    app.update();
    began.elapsed()
}

/// The CPU time of a frame with no plug-in, and with one that keeps everything local. The two games take turns.
fn local_costs() -> [Duration; 2] {
    let mut games = [game(None), game(Some(FoglineSettings::default().pin(Pin::Local)))];
    let mut costs = [Duration::ZERO; 2];
    for frame in 0..SETTLING_FRAMES + MEASURED_FRAMES {
        for (app, cost) in games.iter_mut().zip(&mut costs) {
            app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_secs(1) / 60));
            *cost += timed_update(app) * u32::from(frame >= SETTLING_FRAMES);
        }
    }
    costs.map(|cost| cost / MEASURED_FRAMES)
}

fn play_throttled(settings: Option<FoglineSettings>, plain_cost: Duration) -> Value {
    let mut app = game(settings);
    let mut pacer = Pacer::new(Throttle::Thread(plain_cost.as_secs_f32() * SLOW_FPS));
    let mut cost = Duration::ZERO;
    let mut elapsed = Duration::ZERO;
    for frame in 0..SETTLING_FRAMES + MEASURED_FRAMES {
        let is_measured = u32::from(frame >= SETTLING_FRAMES);
        cost += timed_update(&mut app) * is_measured;
        elapsed += pacer.wait().0 * is_measured;
    }
    let world = app.world_mut();
    let bodies: Vec<_> = world.query_filtered::<Entity, With<RigidBody>>().iter(world).collect();
    let contexts: Vec<_> = world.query_filtered::<Entity, With<DefaultRapierContext>>().iter(world).collect();
    let fogline = world.get_resource::<Fogline>();
    let status = fogline.and_then(|fogline| fogline.status(contexts[0]));
    let is_near =
        |body: &&Entity| fogline.is_some_and(|fogline| fogline.placement(**body) == BodyPlacement::Near);
    json!({
        "fps": f64::from(MEASURED_FRAMES) / elapsed.as_secs_f64(),
        "cpu_ratio": (cost / MEASURED_FRAMES).div_duration_f64(plain_cost),
        "near_bodies": bodies.iter().filter(is_near).count(),
        "placement": status.as_ref().map(|status| format!("{:?}: {}", status.placement, status.reason)),
        "stalled_s": status.map(|status| status.stalled.as_secs_f64()),
    })
}

fn main() -> Result<()> {
    let platform = start_platform()?;
    let [plain, local] = local_costs();
    let spare_core = FoglineSettings::new(Config::new(Access::offline()).spare_cores(1));
    let figures = json!({
        "plain_frame_ms": plain.as_secs_f64() * 1e3,
        "local_overhead": local.div_duration_f64(plain) - 1.0,
        "without": play_throttled(None, plain),
        "spare_core": play_throttled(Some(spare_core), plain),
        "worker": play_throttled(Some(settings(&platform, Pin::Auto)), plain),
    });
    println!("{figures:#}");
    Ok(())
}
