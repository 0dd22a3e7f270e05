//! A small game for tests: a floor, and a box that glides for ever, so that time can be read off it.

use std::time::{Duration, Instant};

use fogline_sdk::{
    Access, Body, Config, Event, GroupConfig, GroupId, ObjectId, PhysicsGroup, Pin, Placement, Session,
    Shape, Vec3,
};

pub const FRAME: Duration = Duration::from_nanos(16_666_667);
pub const SPEED: f32 = 3.0;
/// Enough sliding boxes to cost more than a worker's stream does.
const LOAD: usize = 900;

pub struct Player {
    pub session: Session,
    pub group: GroupId,
    pub glider: ObjectId,
    pub events: Vec<Event>,
    /// What each frame is said to have taken, and to have been busy for.
    pub pace: (Duration, Duration),
    /// While the group is in the game, these boxes set the pace: all of them take two frames.
    pub load: Vec<ObjectId>,
}

impl Player {
    pub fn new(access: Access, pin: Pin) -> Self {
        Self::with(Config::new(access), GroupConfig::new("test").pin(pin))
    }

    pub fn with(config: Config, group: GroupConfig) -> Self {
        let mut session =
            Session::start(config.spare_cores(0).log(|level, line| eprintln!("{level:?}: {line}"))).unwrap();
        let (group, glider) = add_group(&mut session, group);
        Self { session, group, glider, events: Vec::new(), pace: (FRAME, Duration::ZERO), load: Vec::new() }
    }

    pub fn offloaded(access: Access) -> Self {
        let mut player = Self::new(access, Pin::Remote);
        player.until_remote();
        player
    }

    pub fn physics(&mut self) -> &mut PhysicsGroup {
        self.session.physics_mut(self.group).unwrap()
    }

    pub fn glided(&self) -> f32 {
        self.session.physics(self.group).unwrap().pose(self.glider).unwrap_or_default().position.x
    }

    /// Makes the game slow for as long as it runs its group itself, and sheds as it is told.
    pub fn weigh_down(&mut self) {
        let physics = self.session.physics_mut(self.group).unwrap();
        self.load = add_load(physics);
    }

    fn bear_load(&mut self) {
        let allowance = self.session.status(self.group).unwrap().allowance.unwrap_or(usize::MAX);
        for id in self.load.split_off(self.load.len().min(allowance.saturating_sub(2).max(1))) {
            self.physics().remove(id).unwrap();
        }
        let share = if self.is_remote() { 0.5 } else { 2.0 * self.load.len() as f32 / LOAD as f32 };
        self.pace = (FRAME.mul_f32(share.max(1.0)), FRAME.mul_f32(share));
    }

    /// Every frame of every test checks that the glider neither leaps nor goes back.
    pub fn frame(&mut self) {
        if !self.load.is_empty() {
            self.bear_load();
        }
        std::thread::sleep(self.pace.0);
        let before = self.glided();
        self.session.frame_with_busy(self.pace.0, self.pace.1);
        self.events.extend(std::iter::from_fn(|| self.session.next_event()));
        let step = self.glided() - before;
        assert!(
            (-0.01..=2.2 * SPEED * self.pace.0.as_secs_f32()).contains(&step),
            "the glider moved {step} m"
        );
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut is_done: impl FnMut(&mut Self) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !is_done(self) {
            assert!(Instant::now() < deadline, "gave up waiting for {what}: {:#?}", self.events);
            self.frame();
        }
    }

    pub fn is_remote(&self) -> bool {
        self.session.status(self.group).unwrap().placement != Placement::Local
    }

    #[track_caller]
    pub fn until_remote(&mut self) {
        self.until("a worker", |player| player.is_remote());
    }

    #[track_caller]
    pub fn until_local(&mut self) {
        self.until("the group to come back", |player| !player.is_remote());
    }

    /// Waits for an event whose text holds `words`, and forgets those up to it.
    #[track_caller]
    pub fn until_told(&mut self, words: &str) -> Event {
        let find = |player: &Self| player.events.iter().position(|event| event.to_string().contains(words));
        self.until(words, |player| find(player).is_some());
        self.events.drain(..=find(self).unwrap()).next_back().unwrap()
    }

    /// Plays for this much simulated time.
    #[track_caller]
    pub fn play(&mut self, seconds: f32) {
        let end = self.glided() + seconds * SPEED;
        self.until("time to pass", |player| player.glided() >= end);
    }

    /// Plays while something slow is done.
    pub fn meanwhile<T: Send>(&mut self, job: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| {
            let job = scope.spawn(job);
            self.until("a job", |_| job.is_finished());
            job.join().unwrap()
        })
    }
}

pub fn add_group(session: &mut Session, config: GroupConfig) -> (GroupId, ObjectId) {
    let group = session.add_physics(config).unwrap();
    let physics = session.physics_mut(group).unwrap();
    physics
        .spawn(Body::fixed(Shape::cuboid([4_000.0, 1.0, 100.0])).at([0.0, -0.5, 0.0]).friction(0.0))
        .unwrap();
    let glider = Body::dynamic(Shape::cube(1.0)).at([0.0, 0.5, -20.0]).friction(0.0);
    (group, physics.spawn(glider.velocity(Vec3::X * SPEED, Vec3::ZERO)).unwrap())
}

pub fn add_load(physics: &mut PhysicsGroup) -> Vec<ObjectId> {
    let slider = |index: usize| {
        let position = [(index / 30) as f32 * -2.0, 0.5, (index % 30) as f32 * 2.0 - 15.0];
        Body::dynamic(Shape::cube(1.0)).at(position).friction(0.0).velocity(Vec3::X * SPEED, Vec3::ZERO)
    };
    (0..LOAD).map(|index| physics.spawn(slider(index)).unwrap()).collect()
}
