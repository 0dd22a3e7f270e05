//! The `playground` scene: a player wades through a pile, carries a crate, and drives a car into ragdolls and doors.
//!
//! Only the player is marked as controlled. The crate and the car join the near field by being jointed to it.

mod props;

use std::time::Duration;

use fogline_sdk::{
    Axis, Body, Joint, JointId, Motor, ObjectId, PhysicsGroup, Pose, Quat, Refused, Shape, Vec3,
};
pub use props::PLAYER_RADIUS;
use props::{CAR_X, CRATE_START, DOORS_X, Props, WHEEL_RADIUS};

/// The bodies besides the pile's boxes: the ground and the props.
pub const EXTRAS: usize = 1 + props::BODIES;
const LAYERS: usize = 2;
const BOX_SIDE: f32 = 0.5;
const BOX_PITCH: f32 = 0.58;
const GROUND_SIDE: f32 = 1_000.0;
const WADING_SPEED: f32 = 2.0;
const RUNNING_SPEED: f32 = 5.0;
const DRIVING_SPEED: f32 = 11.0;
const WHEEL_TORQUE: f32 = 450.0;
/// The car aims at a point this many metres ahead, and each radian of error shifts this share of its power to one side.
const STEERING_LOOKAHEAD: f32 = 10.0;
const STEERING_GAIN: f32 = 5.0;
/// The player gives up wading, running or driving after this long, as when a heap of boxes has stopped it.
const MAX_WADE: Duration = Duration::from_secs(60);
const MAX_RUN: Duration = Duration::from_secs(3);
const MAX_DRIVE: Duration = Duration::from_secs(6);
const BRAKING: Duration = Duration::from_millis(2_500);

/// The pile, which is square and ends at an X of 0.
#[derive(Debug, Clone, Copy)]
pub struct Playground {
    pub boxes: usize,
}

impl Playground {
    fn boxes_across(self) -> usize {
        (self.boxes.div_ceil(LAYERS).max(1) as f32).sqrt().ceil() as usize
    }

    pub fn nth_box(self, index: usize) -> Body {
        let across = self.boxes_across();
        let [column, layer, row] =
            [index % across, index / across / across, index / across % across].map(|n| n as f32);
        let at =
            Vec3::new(-column * BOX_PITCH, (layer + 0.5) * BOX_SIDE, (row - across as f32 / 2.0) * BOX_PITCH);
        let askew = Quat::from_rotation_y(0.1 * (index as f32).sin());
        Body::dynamic(Shape::cube(BOX_SIDE)).mass(2.0).at(Pose::new(at, askew))
    }

    /// Whether a box is on the ground or above it.
    pub fn holds(position: Vec3) -> bool {
        position.y > 0.0 && position.abs().max_element() < GROUND_SIDE / 2.0
    }

    fn spawn_props(self, physics: &mut PhysicsGroup) -> Result<Props, Refused> {
        Props::spawn(physics, -BOX_PITCH * self.boxes_across() as f32 - 2.0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Act {
    Waiting,
    Wading,
    Fetching,
    Carrying(JointId),
    Driving,
    Braking,
    Over,
}

/// Plays the player's part.
#[derive(Debug)]
pub struct Script {
    playground: Playground,
    props: Props,
    act: Act,
    /// The group's time when the act began.
    began: Duration,
    /// What has happened, until the caller takes it.
    pub news: Vec<String>,
}

impl Script {
    pub fn new(playground: Playground, physics: &mut PhysicsGroup) -> Result<Self, Refused> {
        physics.spawn(Body::fixed(Shape::cuboid([GROUND_SIDE, 2.0, GROUND_SIDE])).at(Vec3::NEG_Y))?;
        let props = playground.spawn_props(physics)?;
        Ok(Self { playground, props, act: Act::Waiting, began: Duration::ZERO, news: Vec::new() })
    }

    pub fn player(&self) -> ObjectId {
        self.props.player
    }

    pub fn is_over(&self) -> bool {
        self.act == Act::Over
    }

    /// Puts new props in their places. The caller sees to the pile.
    pub fn restart(&mut self, physics: &mut PhysicsGroup, now: Duration) -> Result<(), Refused> {
        self.props.bodies.iter().try_for_each(|id| physics.remove(*id))?;
        self.props = self.playground.spawn_props(physics)?;
        (self.act, self.began) = (Act::Waiting, now);
        Ok(())
    }

    /// Issues a frame's commands.
    pub fn play(&mut self, physics: &mut PhysicsGroup, now: Duration) -> Result<(), Refused> {
        let Props { player, load, car, .. } = self.props;
        let lasted = now.saturating_sub(self.began);
        let position = |physics: &PhysicsGroup, id| physics.pose(id).unwrap_or_default().position;
        let (next, news) = match self.act {
            Act::Waiting if lasted > Duration::from_secs(1) => {
                (Act::Wading, "the player wades into the pile".into())
            }
            Act::Wading if self.walk_to(physics, Vec3::X * 2.0, lasted)? => {
                (Act::Fetching, "the player is through".into())
            }
            Act::Fetching if self.walk_to(physics, CRATE_START - Vec3::X * 1.1, lasted)? => {
                physics.teleport(load, position(physics, player) + Vec3::X * 0.8)?;
                let grip = physics.join(Joint::fixed(player, Vec3::X * 0.8, load, Vec3::ZERO))?;
                (Act::Carrying(grip), "the player picks up the crate".into())
            }
            Act::Carrying(grip) if self.walk_to(physics, Vec3::new(CAR_X, 0.0, 2.2), lasted)? => {
                physics.unjoin(grip)?;
                let seat = Vec3::new(-0.3, 0.8, 0.0);
                physics.teleport(player, position(physics, car) + seat)?;
                physics.set_velocity(player, Vec3::ZERO, Vec3::ZERO)?;
                physics.join(Joint::ball(car, seat, player, Vec3::ZERO))?;
                (Act::Driving, "the player drops the crate, and drives off".into())
            }
            Act::Driving if position(physics, car).x > DOORS_X + 2.0 || lasted > MAX_DRIVE => {
                self.drive(physics, 0.0)?;
                (Act::Braking, "the car brakes".into())
            }
            Act::Driving => return self.drive(physics, DRIVING_SPEED),
            Act::Braking if lasted > BRAKING => (Act::Over, self.damage(physics)),
            _ => return Ok(()),
        };
        (self.act, self.began) = (next, now);
        self.news.push(news);
        Ok(())
    }

    /// Steers the player towards a place on the ground. Returns whether it has got there, or has given up.
    fn walk_to(&self, physics: &mut PhysicsGroup, goal: Vec3, lasted: Duration) -> Result<bool, Refused> {
        let motion = physics.motion(self.props.player).unwrap_or_default();
        let way = (goal - motion.pose.position).with_y(0.0);
        let (speed, longest) =
            if self.act == Act::Wading { (WADING_SPEED, MAX_WADE) } else { (RUNNING_SPEED, MAX_RUN) };
        let velocity = (4.0 * way).clamp_length_max(speed).with_y(motion.linear_velocity.y.min(0.0));
        physics.set_velocity(self.props.player, velocity, Vec3::ZERO)?;
        Ok(way.length() < 0.4 || lasted > longest)
    }

    /// Runs the wheels at about `speed`. It steers as a tank does, along the middle of the playground.
    fn drive(&self, physics: &mut PhysicsGroup, speed: f32) -> Result<(), Refused> {
        let pose = physics.pose(self.props.car).unwrap_or_default();
        let way = Vec3::new(STEERING_LOOKAHEAD, 0.0, -pose.position.z).normalize();
        let left = (STEERING_GAIN * (pose.rotation * Vec3::X).cross(way).y).clamp(-0.5, 0.5);
        self.props.axles.iter().try_for_each(|id| {
            physics.change_joint(*id, |axle| {
                let share = 1.0 + left * axle.frames[0].position.z.signum();
                axle.motor(
                    Axis::AngularX,
                    Motor::velocity(share * speed / WHEEL_RADIUS, share * WHEEL_TORQUE),
                )
            })
        })
    }

    fn damage(&self, physics: &PhysicsGroup) -> String {
        let count = |ids: &[ObjectId], test: fn(&Pose) -> bool| {
            ids.iter().filter_map(|id| physics.pose(*id)).filter(test).count()
        };
        let ragdolls = count(&self.props.heads, |head| head.position.y < 1.3);
        let doors = count(&self.props.doors, |door| door.rotation.angle_between(Quat::IDENTITY) > 0.3);
        format!("{ragdolls} ragdolls are down, and {doors} doors are open")
    }
}
