//! An ordinary Bevy game: a character wades through a pile of 2,000 boxes, which a paddle stirs.
//!
//! The arrow keys walk. L keeps the physics in the game, T moves it to a spare core, and A leaves that to Fogline.

use bevy::{diagnostic::DiagnosticsStore, prelude::*};
use bevy_rapier3d::prelude::*;
use fogline_bevy::{Fogline, FoglineGizmosPlugin, FoglinePlugin, Pinned, diagnostics, sdk::Pin};

const WALKING_SPEED: f32 = 4.0;

fn main() {
    App::new()
        .add_plugins((DefaultPlugins, RapierPhysicsPlugin::<NoUserData>::default()))
        .add_plugins((FoglinePlugin, FoglineGizmosPlugin))
        .add_systems(Startup, build_scene)
        .add_systems(Update, (walk, stir, choose_pin, show_status))
        .run();
}

fn build_scene(
    mut commands: Commands,
    mut meshes: ResMut<Assets<Mesh>>,
    mut materials: ResMut<Assets<StandardMaterial>>,
) {
    // Tone mapping is off, so that the example needs none of Bevy's lookup tables.
    commands.spawn((
        Camera3d::default(),
        bevy::core_pipeline::tonemapping::Tonemapping::None,
        Transform::from_xyz(0.0, 11.0, 15.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.spawn((
        DirectionalLight { illuminance: 2_500.0, ..default() },
        Transform::from_xyz(2.0, 5.0, 3.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.spawn((Text::default(), Node { margin: UiRect::all(px(12)), ..default() }));

    let dark = MeshMaterial3d(materials.add(Color::srgb(0.2, 0.21, 0.24)));
    let light = MeshMaterial3d(materials.add(Color::srgb(0.45, 0.46, 0.5)));
    let mut block = |half: Vec3| {
        (Collider::cuboid(half.x, half.y, half.z), Mesh3d(meshes.add(Cuboid::from_size(2.0 * half))))
    };
    commands.spawn((block(Vec3::new(50.0, 0.5, 50.0)), dark.clone(), Transform::from_xyz(0.0, -0.5, 0.0)));
    for side in [-9.0, 9.0] {
        commands.spawn((block(Vec3::new(0.5, 0.6, 9.5)), dark.clone(), Transform::from_xyz(side, 0.6, 0.0)));
        commands.spawn((block(Vec3::new(9.5, 0.6, 0.5)), dark.clone(), Transform::from_xyz(0.0, 0.6, side)));
    }
    commands.spawn((
        RigidBody::KinematicVelocityBased,
        block(Vec3::new(4.5, 0.2, 0.2)),
        light.clone(),
        Velocity::zero(),
        Transform::from_xyz(0.0, 0.2, -2.0),
    ));
    let small_box = block(Vec3::splat(0.25));
    for number in 0..2_000 {
        let cell = UVec3::new(number % 25, number / 500, number / 25 % 20).as_vec3();
        let place = Transform::from_translation(Vec3::new(-7.0, 0.9, -7.5) + 0.58 * cell);
        commands.spawn((RigidBody::Dynamic, small_box.clone(), light.clone(), place));
    }
    commands.spawn((
        RigidBody::KinematicPositionBased,
        Collider::capsule_y(0.5, 0.4),
        KinematicCharacterController { custom_mass: Some(80.0), ..default() },
        Mesh3d(meshes.add(Capsule3d::new(0.4, 1.0))),
        MeshMaterial3d(materials.add(Color::WHITE)),
        Transform::from_xyz(0.0, 1.0, 5.5),
    ));
}

fn walk(
    keys: Res<ButtonInput<KeyCode>>,
    time: Res<Time>,
    mut player: Single<&mut KinematicCharacterController>,
) {
    let axis = |less, more| f32::from(keys.pressed(more)) - f32::from(keys.pressed(less));
    let way = Vec3::new(
        axis(KeyCode::ArrowLeft, KeyCode::ArrowRight),
        -1.0,
        axis(KeyCode::ArrowUp, KeyCode::ArrowDown),
    );
    player.translation = Some(way * WALKING_SPEED * time.delta_secs().min(1.0 / 60.0));
}

/// The paddle is kept turning, since Rapier takes a body's spin away in Bevy's first frame, which has no length.
fn stir(mut paddle: Single<&mut Velocity>) {
    paddle.set_if_neq(Velocity::angular(Vec3::Y * 0.5));
}

fn choose_pin(
    mut commands: Commands,
    keys: Res<ButtonInput<KeyCode>>,
    context: Single<Entity, With<DefaultRapierContext>>,
) {
    for (key, pin) in [(KeyCode::KeyL, Pin::Local), (KeyCode::KeyT, Pin::Thread), (KeyCode::KeyA, Pin::Auto)]
    {
        if keys.just_pressed(key) {
            commands.entity(*context).insert(Pinned(pin));
        }
    }
}

fn show_status(
    fogline: Res<Fogline>,
    store: Res<DiagnosticsStore>,
    context: Single<Entity, With<DefaultRapierContext>>,
    mut text: Single<&mut Text>,
) {
    let Some(status) = fogline.status(*context) else { return };
    let offloaded = store.get(&diagnostics::OFFLOADED_BODIES).and_then(|it| it.value()).unwrap_or_default();
    text.0 = format!(
        "{:?}: {}\n{offloaded} bodies are offloaded\nArrows walk. L: local, T: spare core, A: auto",
        status.placement, status.reason
    );
}
