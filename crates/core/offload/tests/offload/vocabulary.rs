//! The differential test for shapes, joints, fields, changes and touches. Each exhibit is changed at random times, and has
//! one state that it must settle in. It must do so with random hand-overs and kills, just as with none.

use std::collections::BTreeMap;

use fogline_physics::{
    Axes, Axis, Blueprint, Body, Collider, Combine, Command, Event, Falloff, Field, FieldId, Inertia, Joint,
    JointId, Layers, Level, Motor, Shape, Solver, Touch,
};
use fogline_protocol::{ObjectId, Pose};
use glam::{Quat, Vec3};

use crate::scenes::{FRAME, Game, disturb, game, offload, position, run, seeds, spawn};

/// Gives the command that puts an exhibit in its state for an amount from 0 to 1.
type Change = Box<dyn Fn(f32) -> Command>;

struct Exhibit {
    name: &'static str,
    /// The body whose last position is compared.
    watched: ObjectId,
    change: Change,
}

#[derive(Default)]
struct Museum {
    exhibits: Vec<Exhibit>,
}

fn set_body(id: ObjectId, body: Body) -> Command {
    Command::SetBody { id, body: Blueprint::new(body).unwrap().into() }
}

impl Museum {
    fn here(&self, offset: [f32; 3]) -> Vec3 {
        Vec3::from(offset) + Vec3::Z * (10.0 * self.exhibits.len() as f32 - 90.0)
    }

    fn add(&mut self, name: &'static str, watched: ObjectId, change: impl Fn(f32) -> Command + 'static) {
        self.exhibits.push(Exhibit { name, watched, change: Box::new(change) });
    }

    /// A body on the floor, which changes its size, and can only rise and fall.
    fn add_shape(&mut self, game: &mut Game, name: &'static str, body: fn(f32) -> Body) {
        let sized = move |amount: f32| {
            body(0.5 + 0.1 * amount).locked(Axes::ALL.without(Axis::Y)).reports_touches(true)
        };
        let id = spawn(game, sized(0.0).at(self.here([0.0, 1.5, 0.0])));
        self.add(name, id, move |amount| set_body(id, sized(amount)));
    }

    /// A body that hangs from a post 8 m up, by a joint that changes.
    fn add_joint(
        &mut self,
        game: &mut Game,
        name: &'static str,
        offset: [f32; 3],
        joint: fn(ObjectId, ObjectId, f32) -> Joint,
    ) {
        let top = self.here([0.0, 8.0, 0.0]);
        let post = spawn(game, Body::fixed(Shape::sphere(0.1)).at(top).collides_with(Layers::NONE));
        let load =
            spawn(game, Body::dynamic(Shape::cube(0.5)).at(top + Vec3::from(offset)).linear_damping(3.0));
        let id = JointId(self.exhibits.len() as u64);
        game.owner.issue(Command::Join { id, joint: joint(post, load, 0.0) }).unwrap();
        self.add(name, load, move |amount| Command::SetJoint { id, joint: joint(post, load, amount) });
    }

    /// A weightless body on a spring, which a force or a field pulls aside.
    fn add_pull(&mut self, game: &mut Game, name: &'static str, pull: fn(ObjectId, Vec3, f32) -> Command) {
        let at = self.here([0.0, 8.0, 0.0]);
        let post = spawn(game, Body::fixed(Shape::sphere(0.1)).at(at));
        let load = spawn(game, Body::dynamic(Shape::cube(0.5)).at(at).gravity_scale(0.0));
        let joint = Joint::slider(post, Vec3::ZERO, load, Vec3::ZERO, Vec3::X)
            .motor(Axis::X, Motor::spring(0.0, 25.0, 8.0));
        game.owner.issue(Command::Join { id: JointId(self.exhibits.len() as u64), joint }).unwrap();
        self.add(name, load, move |amount| pull(load, at, amount));
    }

    fn new(game: &mut Game) -> Self {
        const ZERO: Vec3 = Vec3::ZERO;
        let mut museum = Self::default();
        museum.add_shape(game, "cylinder", |size| Body::dynamic(Shape::cylinder(size, 0.4)).density(500.0));
        museum.add_shape(game, "cone", |size| Body::dynamic(Shape::cone(size, 0.4)).can_sleep(false));
        museum.add_shape(game, "rounded", |size| {
            Body::dynamic(Shape::cube(size).rounded(0.1)).extra_substeps(2)
        });
        museum.add_shape(game, "mesh", |size| {
            let corners = [[0.0, 0.3, 0.0], [-0.5, -size, -0.5], [0.5, -size, -0.5], [0.0, -size, 0.5]];
            Body::dynamic(Level::new(&corners, &[[0, 2, 1], [0, 3, 2], [0, 1, 3], [1, 2, 3]]).unwrap())
        });
        museum.add_shape(game, "colliders", |size| {
            let foot =
                Collider::new(Shape::cube(0.4)).offset([0.0, -size, 0.0]).friction_combine(Combine::Max);
            Body::dynamic(Shape::cube(0.3))
                .collider(foot)
                .centre_of_mass([0.0, -0.2, 0.0])
                .inertia(Inertia::new(Vec3::ONE, Quat::IDENTITY))
        });
        museum.add_joint(game, "rope", [0.0, -2.0, 0.0], |a, b, amount| {
            Joint::rope(a, ZERO, b, ZERO, 2.0 + amount)
        });
        museum.add_joint(game, "spring", [0.0, -2.0, 0.0], |a, b, amount| {
            Joint::spring(a, ZERO, b, ZERO, Motor::spring(2.0 + amount, 40.0, 8.0))
        });
        museum.add_joint(game, "slider", [0.0; 3], |a, b, amount| {
            Joint::slider(a, ZERO, b, ZERO, [0.6, -0.8, 0.0]).limit(Axis::X, 0.0, 1.0 + amount)
        });
        museum.add_joint(game, "motor", [1.0, 0.0, 0.0], |a, b, amount| {
            let motor = Motor::velocity(if amount > 0.5 { 1.0 } else { -1.0 }, 50.0);
            Joint::hinge(a, ZERO, b, Vec3::NEG_X, Vec3::Z)
                .limit(Axis::AngularX, -0.5, 0.7)
                .motor(Axis::AngularX, motor)
        });
        museum.add_joint(game, "generic", [1.0, 0.0, 0.0], |a, b, amount| {
            Joint::generic(a, ZERO, b, Vec3::NEG_X, Axes::LINEAR | Axis::AngularX).max_swing(0.3 + amount)
        });
        museum.add_pull(game, "force", |id, _, amount| Command::SetForce {
            id,
            force: Vec3::X * 25.0 * amount,
            torque: Vec3::X,
        });
        museum.add_pull(game, "wind", |_, at, amount| Command::SetField {
            id: FieldId(0),
            field: Field::wind(Vec3::X * 14.0 * amount).within(at - 4.0, at + 4.0),
        });
        museum.add_pull(game, "attraction", |_, at, amount| Command::SetField {
            id: FieldId(1),
            field: Field::attraction(at + Vec3::X * 3.0, 4.0, 25.0 * amount, Falloff::None),
        });

        let pool = museum.here([0.0; 3]);
        let raft = spawn(
            game,
            Body::dynamic(Shape::cuboid([2.0, 0.4, 2.0])).density(500.0).at(pool + Vec3::Y * 0.2),
        );
        museum.add("water", raft, move |amount| Command::SetField {
            id: FieldId(2),
            field: Field::water(pool - 4.0, pool + Vec3::new(4.0, 1.0 + amount, 4.0)),
        });

        let terrain =
            |amount: f32| Body::fixed(Level::from_heights(&[[1.0 + 0.1 * amount; 3]; 3], 4.0, 4.0).unwrap());
        let hill = spawn(game, terrain(0.0).at(museum.here([0.0; 3])));
        let load = spawn(
            game,
            Body::dynamic(Shape::cube(0.6))
                .at(museum.here([0.3, 1.5, 0.5]))
                .locked(Axes::ALL.without(Axis::Y)),
        );
        museum.add("heightfield", load, move |amount| set_body(hill, terrain(amount)));
        museum.add("solver", load, |amount| Command::SetSolver {
            solver: Solver::default().substeps(3 + (4.0 * amount) as u32),
        });
        museum
    }
}

/// Counts the beginnings of each touch, and checks that each has ended before it begins again.
#[derive(Default)]
struct Touches {
    /// How often each has begun, and whether it is under way.
    all: BTreeMap<Touch, (u32, bool)>,
}

impl Touches {
    fn read(&mut self, game: &mut Game) {
        while let Some(event) = game.owner.next_event() {
            let (Event::TouchBegan(touch) | Event::TouchEnded(touch)) = event else { continue };
            let (count, is_under_way) = self.all.entry(touch).or_default();
            assert_eq!(*is_under_way, event == Event::TouchEnded(touch), "{event:?}");
            *is_under_way ^= true;
            *count += u32::from(*is_under_way);
        }
    }
}

struct Outcome {
    positions: Vec<(&'static str, Vec3)>,
    under_way: Vec<Touch>,
    /// How often a vane, which turns at a kinematic body's own velocity, has entered a sensor.
    passes: u32,
}

fn play(seed: u64, is_disturbed: bool) -> Outcome {
    let (mut script, mut fate) = (fastrand::Rng::with_seed(seed), fastrand::Rng::with_seed(!seed));
    let mut game = game([2, 40, 100, 250][fate.usize(..4)]);
    game.conditions().loss = [0.0, 0.0, 0.02][fate.usize(..3)];
    let museum = Museum::new(&mut game);
    let vane =
        spawn(&mut game, Body::kinematic(Shape::cube(1.0)).offset([2.0, 0.0, 0.0]).at([50.0, 5.0, 0.0]));
    let gate = spawn(&mut game, Body::fixed(Shape::cube(1.0)).sensor(true).at([48.0, 5.0, 0.0]));
    game.owner.issue(Command::SetVelocity { id: vane, linear: Vec3::ZERO, angular: Vec3::Y * 2.0 }).unwrap();
    let mut touches = Touches::default();
    // The play ends half a turn after the vane's sixth pass.
    for frame in 0.. {
        if game.owner.viewer().time() > 60.0 * 6.0 * std::f64::consts::PI {
            break;
        }
        while (60..600).contains(&frame) && script.f32() < 0.1 {
            let exhibit = &museum.exhibits[script.usize(..museum.exhibits.len())];
            game.owner.issue((exhibit.change)(script.f32())).unwrap();
        }
        if is_disturbed && frame < 700 {
            disturb(&mut game, &mut fate);
        }
        game.frame(FRAME);
        touches.read(&mut game);
    }
    Outcome {
        positions: museum.exhibits.iter().map(|it| (it.name, position(&game, it.watched))).collect(),
        under_way: touches.all.iter().filter(|(_, (_, is_on))| *is_on).map(|(touch, _)| *touch).collect(),
        passes: touches.all[&Touch::new((vane, 0), (gate, 0), true)].0,
    }
}

#[test]
fn every_feature_settles_alike_and_each_touch_is_told_once_through_hand_overs_and_kills() {
    let mut faults = Vec::new();
    for seed in seeds(24) {
        let (alone, moved) = (play(seed, false), play(seed, true));
        for ((name, here), (_, there)) in alone.positions.iter().zip(&moved.positions) {
            faults.extend(
                (here.distance(*there) > 0.05)
                    .then(|| format!("seed {seed}: {name} is at {there}, not {here}")),
            );
        }
        if (alone.passes, alone.under_way.len()) != (6, 4)
            || (moved.passes, &moved.under_way) != (6, &alone.under_way)
        {
            let [alone, moved] = [alone, moved].map(|it| (it.passes, it.under_way));
            faults.push(format!("seed {seed}: the touches are {moved:?}, and alone {alone:?}"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn wind_on_five_hundred_offloaded_bodies_costs_no_uplink() {
    let uplink = |field: Option<Field>| {
        let mut game = game(80);
        game.owner.issue(Command::SetGravity { gravity: Vec3::ZERO }).unwrap();
        let body = |n: u16| Body::dynamic(Shape::cube(0.5)).at([f32::from(n % 25), 5.0, f32::from(n / 25)]);
        let ids: Vec<_> =
            (0..500).map(|n| spawn(&mut game, body(n).velocity([0.0, 0.0, 0.2], [0.0; 3]))).collect();
        offload(&mut game);
        run(&mut game, 60);
        if let Some(field) = field {
            game.owner.issue(Command::SetField { id: FieldId(0), field }).unwrap();
        }
        let sent = |game: &Game| game.owner.status().link.unwrap().bytes_sent;
        let before = sent(&game);
        run(&mut game, 300);
        (sent(&game) - before, position(&game, ids[0]).x)
    };
    let ((calm, _), (windy, blown)) = (uplink(None), uplink(Some(Field::wind(Vec3::X * 10.0))));
    assert!(blown > 20.0 && windy < calm + calm / 4, "{windy} bytes against {calm}, for {blown} m");
}

#[test]
fn a_push_is_not_shown_to_do_what_a_lock_or_a_field_forbids() {
    let mut game = game(200);
    let at = |z: f32| Pose::at([0.0, 0.5, z]);
    let pinned = spawn(&mut game, Body::dynamic(Shape::cube(1.0)).at(at(0.0)).locked(Axis::Y));
    let pressed = spawn(&mut game, Body::dynamic(Shape::cube(1.0)).at(at(40.0)));
    let field = Field::acceleration(Vec3::NEG_Y * 90.0).within([-9.0, -9.0, 30.0], [9.0, 9.0, 50.0]);
    game.owner.issue(Command::SetField { id: FieldId(0), field }).unwrap();
    offload(&mut game);
    run(&mut game, 90);
    for id in [pinned, pressed] {
        game.owner.issue(Command::Impulse { id, impulse: Vec3::Y * 5.0, point: None }).unwrap();
        for _ in 0..60 {
            game.frame(FRAME);
            assert!(position(&game, id).y < 0.7, "{}", position(&game, id));
        }
    }
}
