//! The pile in three engines, each on one thread and with its default solver: Fogline's, plain Rapier and Box3D.

use anyhow::{Result, bail};
use boxddd::{BodyId, BodyType, BoxHull, Foundation, Sphere};
use fogline_physics::{Command, PhysicsDescription, PhysicsSimulation};
use fogline_protocol::{Motion, ObjectId, Pose};
use fogline_sample::pile::{BALL_RADIUS, Pile};
use fogline_sdk::{Blueprint, Body, BodyKind, Quat, Shape, Vec3};
use fogline_simulation::Simulation;
use rapier3d::prelude::{ColliderBuilder, PhysicsWorld, RigidBodyBuilder, RigidBodyHandle, RigidBodyType};

use crate::experiments::script::{FRAME, TICK_HZ};

/// The substeps that Box3D's authors advise, which are as many as Rapier takes.
const BOX3D_SUBSTEPS: i32 = 4;

pub(super) trait Engine: Sized {
    fn new(pile: &Pile) -> Result<Self>;
    /// Takes a step, in which the ball moves to `ball`.
    fn step(&mut self, ball: Vec3) -> Result<()>;
    fn boxes(&self) -> Result<Vec<Motion>>;
}

/// The ball, then the ground and the walls, and then the boxes.
fn bodies(pile: &Pile) -> Vec<Body> {
    let boxes = (0..pile.boxes).map(|index| pile.nth_box(index));
    [pile.ball()].into_iter().chain(pile.fixtures()).chain(boxes).collect()
}

/// It takes one long step for every `STRIDE` that it is asked for.
#[derive(Debug)]
pub(super) struct Fogline<const STRIDE: u32 = 1> {
    steps: u32,
    simulation: PhysicsSimulation,
    boxes: Vec<ObjectId>,
}

impl<const STRIDE: u32> Engine for Fogline<STRIDE> {
    fn new(pile: &Pile) -> Result<Self> {
        let mut simulation = PhysicsSimulation::resume(
            PhysicsDescription::default(),
            &|_| Motion::default(),
            TICK_HZ / STRIDE,
        );
        let mut boxes = Vec::new();
        for (index, body) in bodies(pile).into_iter().enumerate() {
            let id = ObjectId::from_bits(index as u64);
            boxes.extend((body.kind == BodyKind::Dynamic).then_some(id));
            simulation.apply(&Command::Spawn { id, body: Blueprint::new(body)?.into() }, &mut drop);
        }
        Ok(Self { steps: 0, simulation, boxes })
    }

    fn step(&mut self, ball: Vec3) -> Result<()> {
        self.steps += 1;
        if !self.steps.is_multiple_of(STRIDE) {
            return Ok(());
        }
        let command = Command::MoveKinematic {
            id: ObjectId::from_bits(0),
            pose: Pose::at(ball),
            within: FRAME * STRIDE,
        };
        self.simulation.apply(&command, &mut drop);
        self.simulation.step(&mut |_, _| (), &mut Vec::new());
        Ok(())
    }

    fn boxes(&self) -> Result<Vec<Motion>> {
        Ok(self.boxes.iter().filter_map(|id| self.simulation.motion(*id)).collect())
    }
}

pub(super) struct Rapier {
    world: PhysicsWorld,
    bodies: Vec<RigidBodyHandle>,
}

impl Engine for Rapier {
    fn new(pile: &Pile) -> Result<Self> {
        let mut world = PhysicsWorld::default();
        let mut handles = Vec::new();
        for body in bodies(pile) {
            let collider = match body.shape {
                Shape::Box { half_extents: half } => ColliderBuilder::cuboid(half.x, half.y, half.z),
                _ => ColliderBuilder::ball(BALL_RADIUS),
            };
            let kind = match body.kind {
                BodyKind::Dynamic => RigidBodyType::Dynamic,
                BodyKind::Static => RigidBodyType::Fixed,
                _ => RigidBodyType::KinematicPositionBased,
            };
            let rigid = RigidBodyBuilder::new(kind)
                .translation(body.motion.pose.position)
                .linear_damping(body.linear_damping)
                .angular_damping(body.angular_damping);
            handles.push(world.insert(rigid, collider.friction(body.friction)).0);
        }
        Ok(Self { world, bodies: handles })
    }

    fn step(&mut self, ball: Vec3) -> Result<()> {
        self.world.bodies[self.bodies[0]].set_next_kinematic_translation(ball);
        self.world.step();
        Ok(())
    }

    fn boxes(&self) -> Result<Vec<Motion>> {
        let boxes =
            self.bodies.iter().map(|handle| &self.world.bodies[*handle]).filter(|body| body.is_dynamic());
        let motions = boxes.map(|body| Motion {
            linear_velocity: body.linvel(),
            ..Motion::at_rest(Pose::new(body.translation(), *body.rotation()))
        });
        Ok(motions.collect())
    }
}

pub(super) struct Box3d {
    world: boxddd::World,
    ball: BodyId,
    boxes: Vec<BodyId>,
}

fn to_box3d(vector: Vec3) -> boxddd::Vec3 {
    boxddd::Vec3::new(vector.x, vector.y, vector.z)
}

impl Engine for Box3d {
    fn new(pile: &Pile) -> Result<Self> {
        let foundation = Foundation::initialize_default()?;
        let gravity = to_box3d(PhysicsWorld::default().gravity);
        let mut world = foundation.create_world(foundation.world_def_builder().gravity(gravity).build()?)?;
        let box_friction = pile.nth_box(0).friction;
        let mut ids = Vec::new();
        for body in bodies(pile) {
            let kind = match body.kind {
                BodyKind::Dynamic => BodyType::Dynamic,
                BodyKind::Static => BodyType::Static,
                _ => BodyType::Kinematic,
            };
            let definition = (foundation.body_def_builder().body_type(kind))
                .position(to_box3d(body.motion.pose.position))
                .linear_damping(body.linear_damping)
                .angular_damping(body.angular_damping);
            let id = world.create_body(definition.build()?)?;
            // Box3D takes the geometric mean of two frictions, and Rapier the plain one. This gives the same against a box.
            let friction = ((body.friction + box_friction) / 2.0).powi(2) / box_friction;
            let shape = foundation.shape_def_builder().density(1.0).friction(friction).build()?;
            match body.shape {
                Shape::Box { half_extents: half } => {
                    world.create_hull_shape(id, &shape, &BoxHull::new(half.x, half.y, half.z)?)?
                }
                Shape::Sphere { radius } => {
                    world.create_sphere_shape(id, &shape, &Sphere::new(to_box3d(Vec3::ZERO), radius))?
                }
                _ => bail!("only boxes and balls are given to Box3D"),
            };
            ids.push(id);
        }
        Ok(Self { world, ball: ids[0], boxes: ids.split_off(ids.len() - pile.boxes) })
    }

    fn step(&mut self, ball: Vec3) -> Result<()> {
        let from = self.world.body_position(self.ball)?;
        let velocity = (ball - Vec3::new(from.x, from.y, from.z)) * TICK_HZ as f32;
        self.world.set_body_linear_velocity(self.ball, to_box3d(velocity))?;
        Ok(self.world.step(FRAME.as_secs_f32(), BOX3D_SUBSTEPS)?)
    }

    fn boxes(&self) -> Result<Vec<Motion>> {
        let motion = |id: &BodyId| {
            let boxddd::WorldTransform { p, q } = self.world.body_transform(*id)?;
            let velocity = self.world.body_linear_velocity(*id)?;
            let pose = Pose::new(Vec3::new(p.x, p.y, p.z), Quat::from_xyzw(q.v.x, q.v.y, q.v.z, q.s));
            Ok(Motion {
                linear_velocity: Vec3::new(velocity.x, velocity.y, velocity.z),
                ..Motion::at_rest(pose)
            })
        };
        self.boxes.iter().map(motion).collect()
    }
}
