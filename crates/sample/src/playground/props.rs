//! The playground's bodies and joints. They lie along X: the pile, the crate, the car, and the ragdolls before the doors.

use std::f32::consts::FRAC_PI_2;

use fogline_sdk::{
    Axes, Axis, Body, Joint, JointId, JointKind, ObjectId, PhysicsGroup, Pose, Quat, Refused, Shape, Vec3,
};

pub const PLAYER_RADIUS: f32 = 0.4;
pub(super) const WHEEL_RADIUS: f32 = 0.4;
pub(super) const CRATE_START: Vec3 = Vec3::new(5.0, 0.3, 3.0);
pub(super) const CAR_X: f32 = 12.0;
pub(super) const DOORS_X: f32 = 32.0;
const RAGDOLLS: u8 = 7;
const DOORWAYS: u8 = 3;
const DOORWAY_WIDTH: f32 = 4.4;
/// The player, the crate, the car with its wheels, the posts, the doors and the ragdolls.
pub(super) const BODIES: usize = 2 + 5 + (3 * DOORWAYS + 1 + 6 * RAGDOLLS) as usize;

#[derive(Debug)]
pub(super) struct Props {
    pub(super) player: ObjectId,
    pub(super) load: ObjectId,
    pub(super) car: ObjectId,
    pub(super) axles: Vec<JointId>,
    pub(super) doors: Vec<ObjectId>,
    pub(super) heads: Vec<ObjectId>,
    pub(super) bodies: Vec<ObjectId>,
}

/// Spawns bodies, and remembers them.
struct Builder<'a> {
    physics: &'a mut PhysicsGroup,
    bodies: Vec<ObjectId>,
}

impl Builder<'_> {
    fn spawn(&mut self, body: Body) -> Result<ObjectId, Refused> {
        self.physics.spawn(body).inspect(|id| self.bodies.push(*id))
    }

    /// Returns the chassis, and the hinges of its wheels.
    fn car(&mut self) -> Result<(ObjectId, Vec<JointId>), Refused> {
        let centre = Vec3::new(CAR_X, WHEEL_RADIUS + 0.15, 0.0);
        let chassis =
            self.spawn(Body::dynamic(Shape::cuboid([3.2, 0.4, 1.4]).rounded(0.1)).mass(600.0).at(centre))?;
        let lying = Pose::new(Vec3::ZERO, Quat::from_rotation_x(FRAC_PI_2));
        let wheel = Body::dynamic(Shape::cylinder(0.15, WHEEL_RADIUS)).offset(lying).mass(40.0).friction(1.5);
        let mut axles = Vec::new();
        for [x, z] in [[-1.1, -0.95], [-1.1, 0.95], [1.1, -0.95], [1.1, 0.95]] {
            let hub = Vec3::new(x, -0.15, z);
            let id = self.spawn(wheel.clone().at(centre + hub))?;
            axles.push(self.physics.join(Joint::hinge(chassis, hub, id, Vec3::ZERO, Vec3::NEG_Z))?);
        }
        Ok((chassis, axles))
    }

    /// A row of posts, with a pair of doors between each two.
    fn doors(&mut self) -> Result<Vec<ObjectId>, Refused> {
        let mut doors = Vec::new();
        for post in 0..=DOORWAYS {
            let at = Vec3::new(DOORS_X, 1.15, (f32::from(post) - f32::from(DOORWAYS) / 2.0) * DOORWAY_WIDTH);
            let id = self.spawn(Body::fixed(Shape::cylinder(1.15, 0.08)).at(at))?;
            let sides = [(post > 0, Vec3::NEG_Z), (post < DOORWAYS, Vec3::Z)];
            for (_, side) in sides.into_iter().filter(|(has_door, _)| *has_door) {
                let arm = side * DOORWAY_WIDTH / 4.0;
                let leaf = Body::dynamic(Shape::cuboid([0.08, 2.1, DOORWAY_WIDTH / 2.0 - 0.2])).mass(25.0);
                let door = self.spawn(leaf.angular_damping(1.0).at(at + arm))?;
                self.physics.join(Joint::hinge(id, Vec3::ZERO, door, -arm, Vec3::Y).limit(
                    Axis::AngularX,
                    -1.9,
                    1.9,
                ))?;
                doors.push(door);
            }
        }
        Ok(doors)
    }

    /// A ragdoll that stands, asleep, until something touches it. Returns its head.
    fn ragdoll(&mut self, feet: Vec3) -> Result<ObjectId, Refused> {
        let part =
            |shape, kilograms, at: Vec3| Body::dynamic(shape).mass(kilograms).at(feet + at).asleep(true);
        let middle = Vec3::Y * 1.15;
        let torso = self.spawn(part(Shape::capsule(0.15, 0.17), 30.0, middle))?;
        let mut limb = |shape, kilograms, at: Vec3, socket: Vec3, swing| {
            let id = self.spawn(part(shape, kilograms, at))?;
            let frames =
                [middle, at].map(|centre| Pose::new(socket - centre, Quat::from_rotation_z(FRAC_PI_2)));
            self.physics.join(Joint::new(JointKind::Ball, [torso, id], frames).max_swing(swing)).map(|_| id)
        };
        for side in [Vec3::Z, Vec3::NEG_Z] {
            limb(
                Shape::capsule(0.32, 0.08),
                10.0,
                side * 0.1 + Vec3::Y * 0.4,
                side * 0.1 + Vec3::Y * 0.85,
                1.3,
            )?;
            limb(
                Shape::capsule(0.25, 0.06),
                4.0,
                side * 0.25 + Vec3::Y * 1.1,
                side * 0.25 + Vec3::Y * 1.4,
                2.5,
            )?;
        }
        limb(Shape::sphere(0.12), 5.0, Vec3::Y * 1.62, Vec3::Y * 1.5, 0.6)
    }
}

impl Props {
    /// Spawns them all, with the player at `player_x`.
    pub(super) fn spawn(physics: &mut PhysicsGroup, player_x: f32) -> Result<Self, Refused> {
        let mut builder = Builder { physics, bodies: Vec::new() };
        let capsule = Body::dynamic(Shape::capsule(0.5, PLAYER_RADIUS)).mass(80.0).friction(0.0);
        let player = builder.spawn(capsule.locked(Axes::ANGULAR).at([player_x, 0.9, 0.0]))?;
        builder.physics.set_controlled(player, true)?;
        let load = builder.spawn(Body::dynamic(Shape::cube(0.6)).mass(10.0).at(CRATE_START))?;
        let (car, axles) = builder.car()?;
        let doors = builder.doors()?;
        let feet = |n| Vec3::new(DOORS_X - 1.0, 0.0, 0.7 * (f32::from(n) - f32::from(RAGDOLLS / 2)));
        let heads = (0..RAGDOLLS).map(|n| builder.ragdoll(feet(n))).collect::<Result<_, _>>()?;
        Ok(Self { player, load, car, axles, doors, heads, bodies: builder.bodies })
    }
}
