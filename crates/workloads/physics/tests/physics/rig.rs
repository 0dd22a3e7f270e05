//! A world to run commands against, as a runner would.

use std::sync::Arc;

use fogline_physics::{
    Blueprint, Body, Command, Event, Joint, JointId, Level, PhysicsDescription, PhysicsSimulation, QueryTree,
    Shape,
};
use fogline_protocol::{Motion, ObjectId};
use fogline_simulation::{Asset, Assets, Description, Refused, Simulation};

pub struct PhysicsRig {
    pub simulation: PhysicsSimulation,
    pub events: Vec<Event>,
    next: u32,
}

impl PhysicsRig {
    pub fn empty() -> Self {
        Self::at_rate(60)
    }

    pub fn at_rate(tick_hz: u32) -> Self {
        Self {
            simulation: PhysicsSimulation::resume(
                PhysicsDescription::default(),
                &|_| Motion::default(),
                tick_hz,
            ),
            events: Vec::new(),
            next: 0,
        }
    }

    /// With ground whose top is at y = 0.
    pub fn with_ground() -> Self {
        let mut rig = Self::empty();
        rig.spawn(Body::fixed(Shape::cuboid([200.0, 2.0, 200.0])).at([0.0, -1.0, 0.0]));
        rig
    }

    /// Sends the command over the wire first, so that every test checks its encoding too.
    pub fn try_run(&mut self, command: Command) -> Result<(), Refused> {
        self.simulation.description().check(&command)?;
        let (bytes, level) =
            (PhysicsDescription::encode_command(&command), PhysicsDescription::command_assets(&command));
        let levels =
            level.into_iter().map(|level| (level.hash(), Asset::decode(level.bytes().clone()).unwrap()));
        self.simulation
            .apply(&PhysicsDescription::decode_command(bytes, &levels.collect()).unwrap(), &mut drop);
        Ok(())
    }

    pub fn run(&mut self, command: Command) {
        self.try_run(command).unwrap();
    }

    pub fn try_spawn(&mut self, body: Body) -> Result<ObjectId, Refused> {
        let id = ObjectId::new(self.next, 0);
        self.try_run(Command::Spawn { id, body: Arc::new(Blueprint::new(body)?) })?;
        self.next += 1;
        Ok(id)
    }

    pub fn spawn(&mut self, body: Body) -> ObjectId {
        self.try_spawn(body).unwrap()
    }

    pub fn join(&mut self, number: u64, joint: Joint) -> JointId {
        self.run(Command::Join { id: JointId(number), joint });
        JointId(number)
    }

    pub fn step(&mut self, steps: usize) {
        let mut events = Vec::new();
        (0..steps).for_each(|_| self.simulation.step(&mut |_, _| {}, &mut events));
        self.events.extend(
            events.iter().filter_map(|e| {
                PhysicsDescription::decode_event(PhysicsDescription::encode_event(e)).unwrap()
            }),
        );
    }

    pub fn motion(&self, id: ObjectId) -> Motion {
        self.simulation.motion(id).unwrap()
    }

    pub fn at(&self, id: ObjectId) -> glam::Vec3 {
        self.motion(id).pose.position
    }

    pub fn awake(&self) -> impl Iterator<Item = ObjectId> {
        self.simulation.description().objects().filter(|id| !self.motion(*id).is_at_rest())
    }

    pub fn tree(&self) -> QueryTree {
        let mut tree = QueryTree::default();
        self.update(&mut tree);
        tree
    }

    pub fn update(&self, tree: &mut QueryTree) {
        let description = self.simulation.description();
        tree.update(
            description.objects().map(|id| (id, self.motion(id).pose, description.blueprint(id).unwrap())),
        );
    }

    pub fn change(&mut self, id: ObjectId, change: impl FnOnce(Body) -> Body) {
        let body = change(self.simulation.description().body(id).unwrap().0.clone());
        self.run(Command::SetBody { id, body: Blueprint::new(body).unwrap().into() });
    }

    /// A second world, loaded from this one's checkpoint.
    pub fn copy(&self) -> Self {
        let levels: Assets<_> =
            self.simulation.description().assets().into_iter().map(|l| (l.hash(), l)).collect();
        let simulation = PhysicsSimulation::load(self.simulation.checkpoint().unwrap(), &levels, 60).unwrap();
        Self { simulation, events: Vec::new(), next: self.next }
    }
}

pub fn cube(at: [f32; 3]) -> Body {
    Body::dynamic(Shape::cube(1.0)).at(at)
}

/// Flat ground of 1 m squares, over `range` along X and Z. `sides` says whether each row of them faces up, and down.
pub fn tiled_level(range: std::ops::Range<i16>, sides: impl Fn(i16) -> [bool; 2]) -> Level {
    let (mut vertices, mut triangles) = (Vec::new(), Vec::new());
    for (x, z) in range.clone().flat_map(|x| range.clone().map(move |z| (x, z))) {
        let (first, [up, down]) = (vertices.len() as u32, sides(x));
        vertices.extend([[0, 0], [0, 1], [1, 1], [1, 0]].map(|[a, b]| [(x + a).into(), 0.0, (z + b).into()]));
        let faces = [([0, 1, 2], up), ([0, 2, 3], up), ([0, 3, 2], down), ([0, 2, 1], down)];
        triangles
            .extend(faces.into_iter().filter(|face| face.1).map(|face| face.0.map(|corner| first + corner)));
    }
    Level::new(&vertices, &triangles).unwrap()
}

/// A closed mesh of a cube with sides of 1 m.
pub fn cube_mesh() -> Level {
    let (vertices, triangles) = rapier3d::prelude::Cuboid::new(glam::Vec3::splat(0.5)).to_trimesh();
    Level::new(&vertices.into_iter().map(Into::into).collect::<Vec<_>>(), &triangles).unwrap()
}

pub fn tetrahedron() -> Shape {
    Shape::hull([[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]])
}

#[track_caller]
pub fn assert_near(found: f32, expected: f32, within: f32) {
    assert!((found - expected).abs() <= within, "{found} is not within {within} of {expected}");
}
