//! The scenes of `touch`. Each is played in the same way wherever its group runs, and reads only what a game can.

use std::{collections::BTreeMap, time::Duration};

use fogline_sdk::{
    Axes, Body, BodyKind, Joint, Layers, ObjectId, PhysicsEvent, PhysicsGroup, Pose, Quat, Ray, Refused,
    Shape, Touch, Vec3,
};

pub const FRAME: Duration = Duration::from_nanos(16_666_667);
const FRAME_SECONDS: f32 = 1.0 / 60.0;
const PLAYER_KG: f32 = 80.0;
const PLAYER_RADIUS: f32 = 0.4;
const PLAYER_HALF_HEIGHT: f32 = 0.5;
/// The height of the player's centre, as it stands on the ground.
const PLAYER_Y: f32 = PLAYER_HALF_HEIGHT + PLAYER_RADIUS;
const RUNNING_SPEED: f32 = 5.0;
/// The layer of the ground, the walls and the player. Loose bodies are on the default one.
const SCENERY: Layers = Layers(2);

/// A group, and the game that it is in.
pub trait Stage {
    fn physics(&mut self) -> &mut PhysicsGroup;
    fn frame(&mut self);
    /// Plays until the group has been where it is to run for a while.
    fn settle(&mut self);
    /// The CPU time that the game has used.
    fn cpu(&self) -> Duration;
}

/// What a trial has measured. It sets only the figures that it is about.
#[derive(Debug, Default)]
pub struct Outcome {
    pub reaction_ms: Option<f32>,
    pub depth_m: Option<f32>,
    pub distance_m: Option<f32>,
    pub cores: Option<f32>,
    pub trail_m: Option<f32>,
    pub tilt_degrees: Option<f32>,
    /// The events that were due, and how many were told twice or not at all.
    pub events: Option<[usize; 2]>,
    pub seams_m: Vec<f32>,
    pub most_near: usize,
}

type Trial = fn(&mut dyn Stage) -> Result<Outcome, Refused>;

pub const TRIALS: [(&str, Trial); 7] = [
    ("push", |stage| push(stage, Body::dynamic)),
    ("kinematic_push", |stage| push(stage, Body::kinematic)),
    ("row", row),
    ("wade", wade),
    ("stirred", stirred),
    ("carry", carry),
    ("park", park),
];

fn fixed(size: [f32; 3], at: [f32; 3]) -> Body {
    Body::fixed(Shape::cuboid(size)).at(at).layers(SCENERY)
}

fn add_ground(physics: &mut PhysicsGroup) -> Result<ObjectId, Refused> {
    physics.spawn(fixed([200.0, 1.0, 200.0], [0.0, -0.5, 0.0]))
}

fn position(stage: &mut dyn Stage, id: ObjectId) -> Vec3 {
    stage.physics().pose(id).unwrap_or_default().position
}

struct Player {
    id: ObjectId,
    /// Where a kinematic player has been sent.
    target: Option<Vec3>,
    outcome: Outcome,
}

impl Player {
    fn new(physics: &mut PhysicsGroup, kind: fn(Shape) -> Body, at: [f32; 2]) -> Result<Self, Refused> {
        let at = Vec3::new(at[0], PLAYER_Y, at[1]);
        let body =
            kind(Shape::capsule(PLAYER_HALF_HEIGHT, PLAYER_RADIUS)).mass(PLAYER_KG).locked(Axes::ANGULAR);
        let target = (body.kind == BodyKind::Kinematic).then_some(at);
        let id = physics.spawn(body.friction(0.0).layers(SCENERY).at(at))?;
        physics.set_controlled(id, true)?;
        Ok(Self { id, target, outcome: Outcome::default() })
    }

    /// Plays one frame, in which the player tries to move at `velocity`.
    fn walk(&mut self, stage: &mut dyn Stage, velocity: Vec3) -> Result<(), Refused> {
        let physics = stage.physics();
        if let Some(target) = &mut self.target {
            *target += velocity * FRAME_SECONDS;
            physics.move_kinematic(self.id, *target, FRAME)?;
        } else {
            let fall = physics.motion(self.id).unwrap_or_default().linear_velocity.y.min(0.0);
            physics.set_velocity(self.id, velocity.with_y(fall), Vec3::ZERO)?;
        }
        stage.frame();
        self.outcome.seams_m.extend(stage.physics().near_field_seams());
        Ok(())
    }

    /// Records how far the player is drawn inside any loose body, and how many bodies are near it.
    fn look(&mut self, physics: &PhysicsGroup) -> Result<(), Refused> {
        let pose = physics.pose(self.id).unwrap_or_default();
        let depth = self.outcome.depth_m.get_or_insert(0.0);
        while *depth < PLAYER_RADIUS - 0.01 {
            let core = Shape::capsule(PLAYER_HALF_HEIGHT, PLAYER_RADIUS - *depth - 0.005);
            if physics.overlap(&core, pose, Layers::DEFAULT)?.is_empty() {
                break;
            }
            *depth += 0.005;
        }
        let near = physics.poses().filter(|(id, _)| physics.is_near(*id)).count();
        self.outcome.most_near = self.outcome.most_near.max(near);
        Ok(())
    }

    /// Runs along X for 4 s, and records how far the player got.
    fn run(&mut self, stage: &mut dyn Stage) -> Result<(), Refused> {
        let start = position(stage, self.id).x;
        for _ in 0..240 {
            self.walk(stage, Vec3::X * RUNNING_SPEED)?;
            self.look(stage.physics())?;
        }
        self.outcome.distance_m = Some(position(stage, self.id).x - start);
        Ok(())
    }
}

/// The player runs into a crate that begins outside the near field.
fn push(stage: &mut dyn Stage, kind: fn(Shape) -> Body) -> Result<Outcome, Refused> {
    let physics = stage.physics();
    add_ground(physics)?;
    let crate_x = 7.0;
    let pushed = physics.spawn(Body::dynamic(Shape::cube(1.0)).mass(10.0).at([crate_x, 0.5, 0.0]))?;
    let mut player = Player::new(physics, kind, [0.0; 2])?;
    stage.settle();
    let touch_x = crate_x - 0.5 - PLAYER_RADIUS;
    // The touch is timed from the game's own commands, so that a player who is drawn late gains nothing.
    let due = touch_x / RUNNING_SPEED;
    for frame in 1..=150_u8 {
        player.walk(stage, Vec3::X * RUNNING_SPEED)?;
        player.look(stage.physics())?;
        if position(stage, pushed).x > crate_x + 0.01 {
            player.outcome.reaction_ms.get_or_insert(1e3 * (f32::from(frame) * FRAME_SECONDS - due));
        }
    }
    Ok(player.outcome)
}

/// The player shoves a row of 20 crates along a corridor, through gates that are sensors.
fn row(stage: &mut dyn Stage) -> Result<Outcome, Refused> {
    let physics = stage.physics();
    add_ground(physics)?;
    for z in [-1.0, 1.0] {
        physics.spawn(fixed([100.0, 3.0, 1.0], [40.0, 1.5, z]))?;
    }
    let crate_at =
        |n: u8| Body::dynamic(Shape::cube(0.9)).mass(5.0).at([1.0 + 0.92 * f32::from(n), 0.45, 0.0]);
    let crates = (0..20).map(|n| physics.spawn(crate_at(n))).collect::<Result<Vec<_>, _>>()?;
    let gate = |x: f32| fixed([0.02, 3.0, 0.5], [x, 1.5, 0.0]).sensor(true).collides_with(Layers::DEFAULT);
    let gates = (1..20_u8).map(|n| physics.spawn(gate(2.0 * f32::from(n)))).collect::<Result<Vec<_>, _>>()?;
    let mut player = Player::new(physics, Body::dynamic, [0.0; 2])?;
    stage.settle();
    let starts: Vec<_> = crates.iter().map(|id| position(stage, *id).x).collect();
    player.run(stage)?;
    for _ in 0..120 {
        player.walk(stage, Vec3::ZERO)?;
    }

    let mut told = BTreeMap::<Touch, [usize; 2]>::new();
    while let Some(event) = stage.physics().next_event() {
        if let PhysicsEvent::TouchBegan(touch) | PhysicsEvent::TouchEnded(touch) = event {
            told.entry(touch).or_default()[usize::from(event == PhysicsEvent::TouchEnded(touch))] += 1;
        }
    }
    let [mut due, mut wrong] = [0; 2];
    for (&id, start) in crates.iter().zip(starts) {
        let end = position(stage, id).x;
        // A gate that a crate has passed right through has had one beginning and one end from it.
        for &gate in &gates {
            if (start + 0.6..end - 0.6).contains(&position(stage, gate).x) {
                let counts = told.get(&Touch::new((id, 0), (gate, 0), true)).copied().unwrap_or_default();
                due += 2;
                wrong += counts.iter().map(|count| count.abs_diff(1)).sum::<usize>();
            }
        }
    }
    Ok(Outcome { events: Some([due, wrong]), ..player.outcome })
}

/// Adds boxes of 0.5 m in layers, from `corner`. Each is a little askew.
fn add_boxes(physics: &mut PhysicsGroup, counts: [u16; 3], corner: Vec3) -> Result<(), Refused> {
    let [columns, layers, rows] = counts;
    for n in 0..columns * layers * rows {
        let cell = Vec3::from([n % columns, n / columns / rows, n / columns % rows].map(f32::from));
        let turn = Quat::from_rotation_y(0.1 * f32::from(n).sin());
        let pose = Pose::new(corner + cell * Vec3::new(0.58, 0.5, 0.58), turn);
        physics.spawn(Body::dynamic(Shape::cube(0.5)).mass(2.0).at(pose))?;
    }
    Ok(())
}

/// The player wades through 1,500 boxes that lie two deep.
fn wade(stage: &mut dyn Stage) -> Result<Outcome, Refused> {
    let physics = stage.physics();
    add_ground(physics)?;
    add_boxes(physics, [50, 2, 15], Vec3::new(1.0, 0.25, -4.0))?;
    let mut player = Player::new(physics, Body::dynamic, [0.0; 2])?;
    stage.settle();
    player.run(stage)?;
    for _ in 0..120 {
        player.walk(stage, Vec3::ZERO)?;
    }
    Ok(player.outcome)
}

/// The player walks to and fro in a pit of 2,000 boxes, which a paddle stirs.
fn stirred(stage: &mut dyn Stage) -> Result<Outcome, Refused> {
    const FRAMES: u16 = 480;
    let physics = stage.physics();
    add_ground(physics)?;
    for side in [-9.0, 9.0] {
        physics.spawn(fixed([1.0, 8.0, 19.0], [side, 4.0, 0.0]))?;
        physics.spawn(fixed([19.0, 8.0, 1.0], [0.0, 4.0, side]))?;
    }
    add_boxes(physics, [25, 4, 20], Vec3::new(-7.0, 0.9, -7.5))?;
    let paddle = physics
        .spawn(Body::kinematic(Shape::cuboid([9.0, 0.4, 0.4])).layers(SCENERY).at([0.0, 0.2, -2.0]))?;
    physics.set_velocity(paddle, Vec3::ZERO, Vec3::Y * 0.5)?;
    let mut player = Player::new(physics, Body::dynamic, [0.0, 6.0])?;
    stage.settle();
    let cpu = stage.cpu();
    for frame in 0..FRAMES {
        let angle = f32::from(frame) * FRAME_SECONDS;
        let target = Vec3::new(4.0 * (0.6 * angle).sin(), 0.0, 3.5);
        let way = (target - position(stage, player.id)).with_y(0.0);
        player.walk(stage, (2.0 * way).clamp_length_max(2.5))?;
    }
    let cores = (stage.cpu() - cpu).as_secs_f32() / (f32::from(FRAMES) * FRAME_SECONDS);
    player.look(stage.physics())?;
    Ok(Outcome { cores: Some(cores), depth_m: None, ..player.outcome })
}

/// A hand carries a crate by a joint, round a circle at 2 m/s.
fn carry(stage: &mut dyn Stage) -> Result<Outcome, Refused> {
    let hand_at = |seconds: f32| Vec3::new(2.0 * seconds.cos(), 1.5, 2.0 * seconds.sin());
    let physics = stage.physics();
    add_ground(physics)?;
    let hand = physics.spawn(Body::kinematic(Shape::sphere(0.1)).at(hand_at(0.0)))?;
    let carried = physics.spawn(Body::dynamic(Shape::cube(0.6)).mass(10.0).at(hand_at(0.0)))?;
    physics.join(Joint::fixed(hand, Vec3::ZERO, carried, Vec3::ZERO))?;
    physics.set_controlled(hand, true)?;
    stage.settle();
    let mut trail = 0.0_f32;
    for frame in 1..=240_u8 {
        let target = hand_at(f32::from(frame) * FRAME_SECONDS);
        stage.physics().move_kinematic(hand, target, FRAME)?;
        stage.frame();
        trail = trail.max(position(stage, carried).distance(target));
    }
    Ok(Outcome { trail_m: Some(trail), ..Outcome::default() })
}

/// A car stands on four springs, which the game works out from rays in each frame. It is set down askew.
fn park(stage: &mut dyn Stage) -> Result<Outcome, Refused> {
    let physics = stage.physics();
    add_ground(physics)?;
    let car =
        physics.spawn(Body::dynamic(Shape::cuboid([1.8, 0.5, 4.0])).mass(1_200.0).at([0.0, 0.25, 0.0]))?;
    physics.set_controlled(car, true)?;
    stage.settle();
    stage.physics().teleport(car, Pose::new(Vec3::Y * 0.8, Quat::from_rotation_z(0.1)))?;
    let mut tilt = 0.0_f32;
    for frame in 0..360 {
        stage.frame();
        let physics = stage.physics();
        let motion = physics.motion(car).unwrap_or_default();
        let up = motion.pose.rotation * Vec3::Y;
        for [x, z] in [[-0.8, -1.5], [0.8, -1.5], [-0.8, 1.5], [0.8, 1.5]] {
            let arm = motion.pose.rotation * Vec3::new(x, 0.0, z);
            let wheel = motion.pose.position + arm;
            if let Some(hit) = physics.cast_ray(Ray::new(wheel, -up).max_distance(0.8).ignoring(car))? {
                let rising = (motion.linear_velocity + motion.angular_velocity.cross(arm)).dot(up);
                let force = (25_000.0 * (0.8 - hit.distance) - 2_500.0 * rising).max(0.0);
                physics.impulse_at(car, up * force * FRAME_SECONDS, wheel)?;
            }
        }
        if frame >= 180 {
            tilt = tilt.max(up.angle_between(Vec3::Y).to_degrees());
        }
    }
    Ok(Outcome { tilt_degrees: Some(tilt), ..Outcome::default() })
}
