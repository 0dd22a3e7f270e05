//! The scenes of bevy_rapier3d's own examples, which the build script takes from its package.

mod headless;

use bevy::{ecs::system::RunSystemOnce, prelude::*};
use bevy_rapier3d::prelude::*;
use fogline_bevy::BodyPlacement;

use crate::game::{FRAME, Game, take_machine};

/// The most simulated time by which a command's lag and a fail-over may put the game behind.
const LOST_SECONDS: f32 = 0.6;

/// How far two runs of a scene can be compared.
#[derive(Clone, Copy, PartialEq)]
enum Compare {
    /// Each body ends within this many metres of its twin.
    Poses(f32),
    /// The same, for its height alone, since a landing kicks it to either side.
    Heights(f32),
    /// The scene is chaotic, so only its heap is alike: where its centre is, and how wide it is.
    Heap,
    /// The same, against the mean of this many plain runs. One would not do, since two that start 0.1 mm apart can
    /// already differ by more than is allowed.
    MeanHeap(usize),
    /// The scene thrashes about, so only its joints are alike.
    Joints,
}

#[derive(Debug)]
struct Outcome {
    positions: Vec<Vec3>,
    /// The medians of the positions, of the distances from that centre, and of the speeds.
    centre: Vec3,
    width: f32,
    speed: f32,
    top_speed: f32,
    /// The furthest that a joint's two anchors are apart along a locked axis.
    joint_error: f32,
    /// The share of dynamic colliders that a query for dynamic bodies finds where their body is.
    found_share: f32,
    /// Whether each collision event is a beginning, with its flags.
    events: Vec<(bool, u32)>,
}

fn median(mut values: Vec<f32>) -> f32 {
    values.sort_by(f32::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or_default()
}

fn look(
    contexts: Query<(
        &RapierContextSimulation,
        &RapierRigidBodySet,
        &RapierContextColliders,
        &RapierContextJoints,
    )>,
    transforms: TransformHelper,
    characters: Query<Entity, With<KinematicCharacterController>>,
) -> Outcome {
    let mut moving: Vec<_> = characters.iter().collect();
    let mut joint_error = 0.0_f32;
    let mut found = Vec::new();
    let mut speeds = Vec::new();
    for (simulation, set, colliders, joints) in &contexts {
        let dynamic = set.bodies.iter().filter(|(_, body)| body.is_dynamic());
        for (_, body) in dynamic {
            moving.push(Entity::from_bits(body.user_data as u64));
            speeds.push(body.linvel().length());
            let filter = bevy_rapier3d::rapier::pipeline::QueryFilter::only_dynamic();
            let dispatcher = simulation.narrow_phase.query_dispatcher();
            let queries = simulation.broad_phase.as_query_pipeline(
                dispatcher,
                &set.bodies,
                &colliders.colliders,
                filter,
            );
            for handle in body.colliders() {
                let offset = colliders.colliders[*handle].position_wrt_parent();
                let centre = offset.map(|offset| body.position() * offset.translation);
                found.extend(
                    centre.map(|centre| queries.intersect_point(centre).any(|(hit, _)| hit == *handle)),
                );
            }
        }
        for (_, joint) in joints.impulse_joints.iter() {
            let first = set.bodies[joint.body1()].position() * joint.data.local_frame1;
            let second = set.bodies[joint.body2()].position() * joint.data.local_frame2;
            let gap = first.inverse_transform_point(second.translation).abs();
            let locked = (0..3).filter(|axis| joint.data.locked_axes.bits() >> axis & 1 == 1);
            joint_error = locked.map(|axis| gap[axis]).fold(joint_error, f32::max);
        }
    }
    moving.sort_by_key(|entity| entity.index_u32());
    let positions: Vec<_> = moving
        .iter()
        .flat_map(|it| transforms.compute_global_transform(*it))
        .map(|it| it.translation())
        .collect();
    let centre = Vec3::from([0, 1, 2].map(|axis| median(positions.iter().map(|it| it[axis]).collect())));
    let width = median(positions.iter().map(|position| position.distance(centre)).collect());
    let found_share =
        1.0 - found.iter().filter(|is_found| !**is_found).count() as f32 / found.len().max(1) as f32;
    Outcome {
        positions,
        centre,
        width,
        top_speed: speeds.iter().copied().fold(0.0, f32::max),
        speed: median(speeds),
        joint_error,
        found_share,
        events: Vec::new(),
    }
}

fn outcome(game: &mut Game) -> Outcome {
    let event = |event: &CollisionEvent| match event {
        CollisionEvent::Started(.., flags) => (true, flags.bits()),
        CollisionEvent::Stopped(.., flags) => (false, flags.bits()),
    };
    Outcome {
        events: game.collisions.iter().map(event).collect(),
        ..game.world().run_system_once(look).unwrap()
    }
}

/// Plays a scene on the worker and then, with that killed, in the game. It is paused for `waits` frames at its start, or
/// with `None` until it is on the worker.
fn play(mut game: Game, waits: Option<u32>, seconds: f32) -> (u32, [Outcome; 2]) {
    game.play_frames(2);
    game.world().resource_mut::<Time<Virtual>>().pause();
    game.play_frames(waits.unwrap_or(0));
    let waited = game.wait_until_offloaded();
    game.world().resource_mut::<Time<Virtual>>().unpause();
    // The one scene with a character has it walk forwards.
    game.world().resource_mut::<ButtonInput<KeyCode>>().press(KeyCode::KeyW);
    game.play(seconds);
    if game.platform.is_some() {
        assert!(game.is_all(true), "{:?}", game.reasons());
        let world = game.world();
        let bodies: Vec<_> = world.query_filtered::<Entity, With<RigidBody>>().iter(world).collect();
        let fogline = game.fogline().unwrap();
        let offloaded =
            bodies.iter().filter(|body| fogline.placement(**body) == BodyPlacement::Offloaded).count();
        let reason = bodies.iter().find_map(|body| fogline.local_reason(*body));
        println!("{offloaded} of {} bodies are offloaded; kept: {reason:?}", bodies.len());
    }
    let offloaded = outcome(&mut game);
    game.kill_worker();
    game.play(2.0);
    let resumed = outcome(&mut game);
    // A context that is asleep hears from its worker once a second, so it takes longer to miss it.
    assert!(game.until(|game| game.platform.is_none() || game.is_all(false)) <= 4 * 60);
    (waited, [offloaded, resumed])
}

/// Moves the bodies by up to 0.1 mm, differently for each `run`.
fn nudge(mut game: Game, run: usize) -> Game {
    let shift = move |mut bodies: Query<&mut Transform, Added<RigidBody>>| {
        for (index, mut transform) in bodies.iter_mut().enumerate() {
            transform.translation.x += 1e-4 * ((index * run) as f32).sin();
        }
    };
    game.app.add_systems(PostStartup, shift);
    game
}

/// A frame lasts `slowness` sixtieths of a second, and simulates one.
fn compare(main: fn(), seconds: f32, slowness: u32, compare: Compare) {
    let _machine = take_machine();
    let game = |has_plugin| Game::new(headless::app_of(main), has_plugin, FRAME * slowness);
    let (waited, with) = play(game(true), None, seconds);
    let (_, mut without) = play(game(false), Some(waited), seconds);
    if let Compare::MeanHeap(runs) = compare {
        for run in 1..runs {
            let (_, nudged) = play(nudge(game(false), run), Some(waited), seconds);
            for (mean, next) in without.iter_mut().zip(nudged) {
                let weight = 1.0 / (run + 1) as f32;
                mean.centre += (next.centre - mean.centre) * weight;
                mean.width += (next.width - mean.width) * weight;
            }
        }
    }
    for (there, here) in with.iter().zip(&without) {
        assert_eq!((there.positions.len(), &there.events), (here.positions.len(), &here.events));
        let axes = if matches!(compare, Compare::Heights(_)) { Vec3::Y } else { Vec3::ONE };
        let distances = there
            .positions
            .iter()
            .zip(&here.positions)
            .map(|(there, here)| ((*there - *here) * axes).length());
        let furthest = distances.fold(0.0, f32::max);
        let shift = there.centre.distance(here.centre);
        let report = format!(
            "furthest {furthest:.3} m, centre {shift:.2} m, width {:.2} and {:.2} m, joints {:.3} and {:.3} m, \
             found {:.3} and {:.3}, {} events",
            there.width,
            here.width,
            there.joint_error,
            here.joint_error,
            there.found_share,
            here.found_share,
            here.events.len(),
        );
        println!("{report}");
        let is_alike = match compare {
            Compare::Poses(metres) | Compare::Heights(metres) => {
                furthest < metres + LOST_SECONDS * here.top_speed
            }
            Compare::Joints => true,
            Compare::Heap | Compare::MeanHeap(_) => {
                shift.max((there.width - here.width).abs()) < 0.2 * here.width + LOST_SECONDS * here.speed
            }
        };
        assert!(is_alike && there.joint_error < here.joint_error + 0.1, "{report}");
        assert!(there.found_share >= here.found_share.min(1.0) - 0.001, "{report}");
    }
}

macro_rules! scenes {
    ($($name:ident: $seconds:expr, $slowness:expr, $compare:expr;)*) => {$(
        #[allow(dead_code, unused, clippy::all)]
        mod $name {
            use bevy::log;
            use bevy_rapier3d::rapier as rapier3d;

            use super::headless::{ColliderDebug, ColliderDebugColor, DebugRenderContext, DefaultPlugins, RapierDebugRenderPlugin};

            include!(concat!(env!("OUT_DIR"), "/", stringify!($name), ".rs"));

            #[test]
            fn agrees() {
                use super::Compare::*;
                super::compare(main, $seconds, $slowness, $compare);
            }
        }
    )*};
}

scenes! {
    boxes3: 10.0, 1, Heap;
    change_contexts3: 10.5, 1, Poses(0.1);
    character_controller3: 3.0, 1, Poses(0.01);
    contact_filter3: 6.0, 1, Heap;
    custom_system_setup3: 10.0, 1, Heap;
    debug_toggle3: 10.0, 1, Heap;
    despawn3: 6.0, 1, Heap;
    events3: 3.0, 1, Heights(0.02);
    joints3: 3.0, 1, Joints;
    joints_despawn3: 6.0, 1, Joints;
    locked_rotations3: 5.0, 1, Poses(0.1);
    multi_contexts3: 5.0, 1, Heights(0.05);
    multiple_colliders3: 10.0, 1, MeanHeap(12);
    rapier_context_component: 4.0, 1, Heap;
    ray_casting3: 10.0, 1, Heap;
    static_trimesh3: 5.5, 1, Poses(0.2);
    voxels3: 5.0, 3, Heap;
}
