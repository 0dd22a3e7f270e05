//! A game that steps its own Rapier world, hands it to a worker, and takes it back.
//!
//! Start `fogline dev --api-key secret`, and then run this with the gateway's address and that key.

use std::{
    collections::HashMap,
    error::Error,
    time::{Duration, Instant},
};

use fogline_sdk::{
    Access, Body, BodyKind, Command, Config, Engine, GroupConfig, Motion, ObjectId, Order, PhysicsGroup, Pin,
    Pose, Session, Shape, Vec3,
};
use rapier3d::prelude::{ColliderBuilder, PhysicsWorld, RigidBodyBuilder, RigidBodyHandle};

const STEP: Duration = Duration::from_nanos(16_666_667);

/// The game's own engine. It knows only the shapes and commands that this game uses.
#[derive(Default)]
struct World {
    rapier: PhysicsWorld,
    handles: HashMap<ObjectId, RigidBodyHandle>,
}

impl World {
    fn add(&mut self, id: ObjectId, body: &Body) {
        let Shape::Box { half_extents: half, .. } = body.shape else { return };
        let Motion { pose, linear_velocity, angular_velocity } = body.motion;
        let rigid = if body.kind == BodyKind::Dynamic {
            RigidBodyBuilder::dynamic()
        } else {
            RigidBodyBuilder::fixed()
        }
        .pose(rapier3d::math::Pose::from_parts(pose.position, pose.rotation))
        .linvel(linear_velocity)
        .angvel(angular_velocity)
        .sleeping(body.asleep);
        let collider =
            ColliderBuilder::cuboid(half.x, half.y, half.z).mass(body.mass).friction(body.friction);
        self.handles.insert(id, self.rapier.insert(rigid, collider).0);
    }

    fn apply(&mut self, command: &Command) {
        match command {
            Command::Spawn { id, body } => self.add(*id, body),
            Command::SetVelocity { id, linear, angular } => {
                let body = &mut self.rapier.bodies[self.handles[id]];
                body.set_linvel(*linear, true);
                body.set_angvel(*angular, true);
            }
            _ => {}
        }
    }

    /// Steps, and tells the SDK where everything is, so that a worker could carry on from here.
    fn step(&mut self, group: &mut PhysicsGroup) -> Result<(), Box<dyn Error>> {
        self.rapier.step();
        for (&id, &handle) in &self.handles {
            let body = &self.rapier.bodies[handle];
            let pose = Pose::new(body.translation(), *body.rotation());
            let moving =
                Motion { pose, linear_velocity: body.linvel(), angular_velocity: body.angvel() }.awake();
            group.report_motion(
                id,
                if body.is_dynamic() && !body.is_sleeping() { moving } else { Motion::at_rest(pose) },
            )?;
        }
        Ok(())
    }
}

/// Carries out the SDK's orders. `world` is `None` while a worker has the group.
fn follow_orders(world: &mut Option<World>, group: &mut PhysicsGroup) {
    while let Some(order) = group.next_order() {
        match order {
            Order::Resume(snapshot) => {
                println!("the engine resumes with {} bodies", snapshot.bodies.len());
                let world = world.insert(World::default());
                world.rapier.gravity = snapshot.gravity;
                snapshot.bodies.iter().for_each(|(id, body)| world.add(*id, body));
            }
            Order::Apply(command) => world.iter_mut().for_each(|world| world.apply(&command)),
            Order::Stop => {
                println!("the engine stops");
                *world = None;
            }
            _ => {}
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let url = arguments.next().unwrap_or("http://127.0.0.1:7700".into());
    let mut session =
        Session::start(Config::new(Access::api_key(url, arguments.next().unwrap_or("secret".into()))))?;
    let props = session.add_physics(GroupConfig::new("props").engine(Engine::Own))?;

    let group = session.physics_mut(props)?;
    group.spawn(Body::fixed(Shape::cuboid([200.0, 1.0, 200.0])).at([0.0, -0.5, 0.0]))?;
    let crates = (0..50)
        .map(|index| group.spawn(Body::dynamic(Shape::cube(1.0)).at([index as f32 * 2.0 - 50.0, 2.0, 0.0])));
    let crates = crates.collect::<Result<Vec<_>, _>>()?;

    let (mut world, mut last) = (None, Instant::now());
    let (mut drawn, mut longest_step) = (HashMap::<ObjectId, Vec3>::new(), 0.0_f32);
    for frame in 0..360 {
        // A real game would leave this to the SDK, which offloads when the frame rate falls.
        session.pin(props, if (120..240).contains(&frame) { Pin::Remote } else { Pin::Local })?;
        if frame % 100 == 0 {
            let group = session.physics_mut(props)?;
            crates.iter().try_for_each(|&id| group.set_velocity(id, [0.0, 6.0, 1.0], [2.0, 0.0, 0.0]))?;
        }

        std::thread::sleep(STEP.saturating_sub(last.elapsed()));
        last = Instant::now();
        session.frame(STEP);
        while let Some(event) = session.next_event() {
            println!("{event}");
        }
        let group = session.physics_mut(props)?;
        follow_orders(&mut world, group);
        world.iter_mut().try_for_each(|world| world.step(group))?;

        // Drawing is the same wherever the group runs.
        for (id, Pose { position, .. }) in group.poses() {
            longest_step =
                drawn.insert(id, position).map_or(0.0, |before| before.distance(position)).max(longest_step);
        }
    }
    println!("{} bodies were drawn, and none moved more than {longest_step:.2} m in a frame", drawn.len());
    Ok(())
}
