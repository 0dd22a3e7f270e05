use std::{
    sync::{RwLock, RwLockReadGuard, RwLockWriteGuard},
    time::{Duration, Instant},
};

use bevy::{
    ecs::{message::MessageCursor, system::RunSystemOnce},
    prelude::*,
    time::TimeUpdateStrategy,
};
use bevy_rapier3d::prelude::*;
use fogline_bevy::{
    BodyPlacement, Fogline, FoglinePlugin, Pinned,
    sdk::{Pin, Placement},
};
use fogline_bevy_conformance::{HeadlessPlugins, settings, start_platform};
use fogline_testkit::stack::Stack;

pub const FRAME: Duration = Duration::from_nanos(16_666_667);

/// Light games share the machine, and a heavy one has it to itself.
static MACHINE: RwLock<()> = RwLock::new(());

pub fn share_machine() -> RwLockReadGuard<'static, ()> {
    MACHINE.read().unwrap_or_else(|poisoned| poisoned.into_inner())
}

pub fn take_machine() -> RwLockWriteGuard<'static, ()> {
    MACHINE.write().unwrap_or_else(|poisoned| poisoned.into_inner())
}

pub struct Game {
    pub app: App,
    pub platform: Option<Stack>,
    pub collisions: Vec<CollisionEvent>,
    pub forces: Vec<ContactForceEvent>,
    cursors: (MessageCursor<CollisionEvent>, MessageCursor<ContactForceEvent>),
    frame: Duration,
    due: Instant,
}

impl Game {
    pub fn new(mut app: App, is_on_worker: bool, frame: Duration) -> Self {
        let platform = is_on_worker.then(|| start_platform().unwrap());
        if let Some(platform) = &platform {
            app.insert_resource(settings(platform, Pin::Remote)).add_plugins(FoglinePlugin);
        }
        app.insert_resource(TimeUpdateStrategy::ManualDuration(frame));
        app.finish();
        app.cleanup();
        Self {
            app,
            platform,
            collisions: Vec::new(),
            forces: Vec::new(),
            cursors: default(),
            frame,
            due: Instant::now(),
        }
    }

    /// A floor and nothing else, on the worker if there is one.
    pub fn on_floor(rapier: RapierPhysicsPlugin, has_plugin: bool) -> Self {
        let mut app = App::new();
        app.add_plugins((HeadlessPlugins, rapier));
        // Games often order a system against the step from another schedule, which has no effect.
        app.add_systems(Update, (|| {}).after(PhysicsSet::StepSimulation));
        let mut game = Self::new(app, has_plugin, FRAME);
        game.spawn((Collider::cuboid(100.0, 0.5, 100.0), Transform::from_xyz(0.0, -0.5, 0.0)));
        game.play_frames(3);
        game.wait_until_offloaded();
        game
    }

    pub fn world(&mut self) -> &mut World {
        self.app.world_mut()
    }

    pub fn fogline(&self) -> Option<&Fogline> {
        self.app.world().get_resource()
    }

    /// Only a game with the plug-in is held to real time.
    pub fn play_frames(&mut self, frames: u32) {
        for _ in 0..frames {
            if self.fogline().is_some() {
                std::thread::sleep(self.due.saturating_duration_since(Instant::now()));
                self.due = self.due.max(Instant::now() - self.frame) + self.frame;
            }
            self.app.update();
            self.collisions.extend(self.cursors.0.read(self.app.world().resource()));
            self.forces.extend(self.cursors.1.read(self.app.world().resource()));
        }
    }

    pub fn play(&mut self, seconds: f32) {
        self.play_frames((seconds * 60.0).round() as u32);
    }

    /// Plays until `is_done`, and returns how many frames that took.
    #[track_caller]
    pub fn until(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) -> u32 {
        let mut frames = 0;
        while !is_done(self) {
            assert!(frames < 1_800, "gave up waiting: {:?}", self.reasons());
            self.play_frames(1);
            frames += 1;
        }
        frames
    }

    pub fn contexts(&mut self) -> Vec<Entity> {
        let world = self.world();
        world.query_filtered::<Entity, With<RapierContextSimulation>>().iter(world).collect()
    }

    pub fn reasons(&mut self) -> Vec<String> {
        let contexts = self.contexts().into_iter();
        contexts.filter_map(|context| Some(self.fogline()?.status(context)?.reason)).collect()
    }

    /// Whether every context is on a worker, or every one in the game.
    pub fn is_all(&mut self, is_offloaded: bool) -> bool {
        self.contexts().into_iter().all(|context| {
            let status = self.fogline().and_then(|fogline| fogline.status(context));
            status.is_some_and(|status| (status.placement != Placement::Local) == is_offloaded)
        })
    }

    #[track_caller]
    pub fn wait_until_offloaded(&mut self) -> u32 {
        self.until(|game| game.platform.is_none() || game.is_all(true))
    }

    pub fn pin(&mut self, pin: Pin) {
        for context in self.contexts() {
            self.insert(context, Pinned(pin));
        }
    }

    pub fn kill_worker(&mut self) {
        if let Some(platform) = &mut self.platform {
            platform.server("dev").kill();
        }
    }

    pub fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.world().spawn(bundle).id()
    }

    /// A crate of 1 kg, with sides of 1 m.
    pub fn add_crate(&mut self, [x, y, z]: [f32; 3]) -> Entity {
        self.spawn((
            RigidBody::Dynamic,
            Collider::cuboid(0.5, 0.5, 0.5),
            Velocity::zero(),
            Transform::from_xyz(x, y, z),
        ))
    }

    pub fn insert(&mut self, entity: Entity, bundle: impl Bundle) {
        self.world().entity_mut(entity).insert(bundle);
    }

    pub fn get<T: Component>(&self, entity: Entity) -> &T {
        self.app.world().get(entity).unwrap()
    }

    pub fn position(&self, entity: Entity) -> Vec3 {
        self.get::<Transform>(entity).translation
    }

    #[track_caller]
    pub fn assert_placed(&self, entity: Entity, placement: BodyPlacement) {
        assert_eq!(self.fogline().map_or(placement, |fogline| fogline.placement(entity)), placement);
    }

    /// The first dynamic body that a ray meets on its way down.
    pub fn look_down(&mut self, from: Vec3) -> Option<Entity> {
        let cast = move |context: ReadRapierContext| {
            context.single().unwrap().cast_ray(from, Vec3::NEG_Y, 100.0, true, QueryFilter::only_dynamic())
        };
        self.world().run_system_once(cast).unwrap().map(|(entity, _)| entity)
    }
}

/// Plays a trial without the plug-in, and then with it.
pub fn here_and_there<T>(trial: impl Fn(&mut Game) -> T) -> [T; 2] {
    let _machine = share_machine();
    [false, true].map(|has_plugin| trial(&mut Game::on_floor(default(), has_plugin)))
}

#[track_caller]
pub fn assert_alike<const N: usize>([here, there]: [[Vec3; N]; 2], metres: f32) {
    assert!(
        here.iter().zip(there).all(|(here, there)| here.distance(there) < metres),
        "{there:?} against {here:?}"
    );
}
