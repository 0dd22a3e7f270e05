//! Measures what the plug-in does for an ordinary game of 2,000 stirred bodies and a character, and prints that as JSON.

use std::time::Duration;

use anyhow::{Result, ensure};
use bevy::{diagnostic::FrameCount, ecs::system::NonSendMarker, prelude::*, time::TimeUpdateStrategy};
use bevy_rapier3d::prelude::*;
use cpu_time::ThreadTime;
use fogline_bevy::{
    BodyPlacement, Fogline, FoglineEvent, FoglinePlugin, FoglineSettings,
    sdk::{Access, Config, Pin},
};
use fogline_bevy_conformance::{HeadlessPlugins, settings, start_platform};
use fogline_sample::pacer::{Pacer, Throttle};
use serde_json::{Value, json};

/// The thread is throttled so that the game runs at this rate without the plug-in.
const SLOW_FPS: f32 = 25.0;
const SETTLING_FRAMES: u32 = 240;
const MEASURED_FRAMES: u32 = 480;
/// A body counts as moving at this many metres a second.
const MOVING_SPEED: f32 = 0.05;

fn add_pit(mut commands: Commands) {
    commands.spawn((Collider::cuboid(50.0, 0.5, 50.0), Transform::from_xyz(0.0, -0.5, 0.0)));
    for side in [-9.0, 9.0] {
        commands.spawn((Collider::cuboid(0.5, 4.0, 9.5), Transform::from_xyz(side, 4.0, 0.0)));
        commands.spawn((Collider::cuboid(9.5, 4.0, 0.5), Transform::from_xyz(0.0, 4.0, side)));
    }
}

fn add_boxes(mut commands: Commands) {
    for number in 0..2_000 {
        let cell = UVec3::new(number % 25, number / 500, number / 25 % 20).as_vec3();
        let place = Transform::from_translation(Vec3::new(-7.0, 0.9, -7.5) + 0.58 * cell);
        commands.spawn((
            RigidBody::Dynamic,
            Collider::cuboid(0.25, 0.25, 0.25),
            ColliderMassProperties::Mass(1.0),
            place,
        ));
    }
}

fn add_paddle(mut commands: Commands) {
    commands.spawn((
        RigidBody::KinematicVelocityBased,
        Collider::cuboid(4.5, 0.2, 0.2),
        Velocity::angular(Vec3::Y * 0.5),
        Transform::from_xyz(0.0, 0.2, -2.0),
    ));
}

fn add_player(mut commands: Commands) {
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
    let in_frame = |number| move |frames: Res<FrameCount>| frames.0 == number;
    let mut app = App::new();
    // Bodies of different kinds reach Rapier in an order that depends on the app's plug-ins, unless each has its own frame.
    app.add_plugins((HeadlessPlugins, RapierPhysicsPlugin::<NoUserData>::default()))
        .add_systems(Startup, add_pit)
        .add_systems(
            Update,
            (
                add_boxes.run_if(in_frame(1)),
                add_paddle.run_if(in_frame(2)),
                add_player.run_if(in_frame(3)),
                walk,
            )
                .chain(),
        );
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
fn local_costs() -> Result<[Duration; 2]> {
    let mut games = [game(None), game(Some(FoglineSettings::default().pin(Pin::Local)))];
    let mut costs = [Duration::ZERO; 2];
    for frame in 0..SETTLING_FRAMES + MEASURED_FRAMES {
        for (app, cost) in games.iter_mut().zip(&mut costs) {
            app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_secs(1) / 60));
            *cost += timed_update(app) * u32::from(frame >= SETTLING_FRAMES);
        }
    }
    let [plain, local] = games.map(|mut app| {
        let world = app.world_mut();
        let set = world.query::<&RapierRigidBodySet>().single(world).expect("the game has one context");
        set.bodies.iter().map(|(_, body)| body.translation()).collect::<Vec<_>>()
    });
    ensure!(plain == local, "the plug-in has changed a game that stayed local, so the costs do not compare");
    Ok(costs.map(|cost| cost / MEASURED_FRAMES))
}

/// Makes the game's thread `slowdown` times as slow, by sleeping in each frame for the work that it has done.
fn throttle(slowdown: f32) -> impl FnMut(NonSendMarker) {
    let mut paid = ThreadTime::now().as_duration();
    move |_| {
        let used = ThreadTime::now().as_duration();
        let work = used - std::mem::replace(&mut paid, used);
        std::thread::sleep(work.mul_f32(slowdown - 1.0));
    }
}

fn print_events(mut events: MessageReader<FoglineEvent>, time: Res<Time<bevy::time::Real>>) {
    for FoglineEvent { event, .. } in events.read() {
        eprintln!("{:.1} s: {event}", time.elapsed_secs());
    }
}

/// Returns the CPU time of a frame, and the other figures.
fn play_throttled(settings: Option<FoglineSettings>, slowdown: f32) -> (Duration, Value) {
    let mut app = game(settings);
    app.add_systems(Last, (throttle(slowdown), print_events.run_if(resource_exists::<Fogline>)));
    let mut pacer = Pacer::new(Throttle::None);
    let mut cost = Duration::ZERO;
    let mut elapsed = Duration::ZERO;
    for frame in 0..SETTLING_FRAMES + MEASURED_FRAMES {
        let is_measured = u32::from(frame >= SETTLING_FRAMES);
        cost += timed_update(&mut app) * is_measured;
        elapsed += pacer.wait().0 * is_measured;
    }
    let world = app.world_mut();
    let bodies: Vec<_> = world.query_filtered::<Entity, With<RigidBody>>().iter(world).collect();
    let (context, set) =
        world.query::<(Entity, &RapierRigidBodySet)>().single(world).expect("the game has one context");
    let fogline = world.get_resource::<Fogline>();
    let status = fogline.and_then(|fogline| fogline.status(context));
    let is_near =
        |body: &&Entity| fogline.is_some_and(|fogline| fogline.placement(**body) == BodyPlacement::Near);
    let figures = json!({
        "fps": f64::from(MEASURED_FRAMES) / elapsed.as_secs_f64(),
        "frame_cpu_ms": (cost / MEASURED_FRAMES).as_secs_f64() * 1e3,
        "moving_bodies": set.bodies.iter().filter(|(_, body)| body.linvel().length() > MOVING_SPEED).count(),
        "near_bodies": bodies.iter().filter(is_near).count(),
        "placement": status.as_ref().map(|status| format!("{:?}: {}", status.placement, status.reason)),
        "stalled_s": status.map(|status| status.stalled.as_secs_f64()),
    });
    (cost / MEASURED_FRAMES, figures)
}

fn main() -> Result<()> {
    let platform = start_platform()?;
    let [plain, local] = local_costs()?;
    let mut figures = json!({ "local_overhead": local.div_duration_f64(plain) - 1.0 });
    let spare_core = FoglineSettings::new(Config::new(Access::offline()).spare_cores(1));
    let slowdown = (plain.as_secs_f32() * SLOW_FPS).recip().max(1.0);
    let (mut before, without) = play_throttled(None, slowdown);
    figures["without"] = without;
    for (name, settings) in [("spare_core", spare_core), ("worker", settings(&platform, Pin::Auto))] {
        let (cost, with) = play_throttled(Some(settings), slowdown);
        // A machine's speed drifts, so a run is set beside the mean of the plain runs before and after it.
        let (after, _) = play_throttled(None, slowdown);
        figures[name] = with;
        figures[name]["cpu_ratio"] = cost.div_duration_f64((before + after) / 2).into();
        before = after;
    }
    println!("{figures:#}");
    Ok(())
}
