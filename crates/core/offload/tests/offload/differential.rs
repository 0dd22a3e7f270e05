//! Random scripts of physics commands, each played in the game alone and then with random hand-overs and kills.
//! Whatever holds of the first must hold of the second.

use std::time::Duration;

use fogline_physics::{Body, BodyKind, Command, Joint, JointId, Layers, QueryTree, Shape};
use fogline_protocol::{ObjectId, Pose};
use fogline_simulation::Description;
use glam::Vec3;

use crate::scenes::{FRAME, Game, disturb, game, seeds, spawn};

const STATIONS: usize = 6;
const SCRIPT_FRAMES: usize = 900;
const WALL_X: f32 = 4.0;

/// A shelf with a crate on it, a lift with another, and a lamp that hangs from a hook, beside a wall.
struct Station {
    centre: Vec3,
    shelf: Option<ObjectId>,
    lift: ObjectId,
    lamp_joint: JointId,
    loose: Vec<ObjectId>,
    /// Where its next new body goes. Each has a place of its own, so that none begins inside another.
    spawned: u8,
}

/// The worst that has been on screen.
#[derive(Debug, Default)]
struct Findings {
    joint_gap: f32,
    depth_in_fixed: f32,
    resting_on_air: Vec<Vec3>,
}

struct Play {
    game: Game,
    stations: Vec<Station>,
    joints: u64,
    findings: Findings,
}

fn crate_at(position: Vec3) -> Body {
    Body::dynamic(Shape::cube(0.6)).at(position).angular_damping(0.5)
}

impl Play {
    fn new(rtt_ms: u64) -> Self {
        let mut play =
            Self { game: game(rtt_ms), stations: Vec::new(), joints: 0, findings: Findings::default() };
        spawn(&mut play.game, Body::fixed(Shape::cuboid([1.0, 30.0, 200.0])).at([WALL_X + 0.5, 15.0, 0.0]));
        for index in 0..STATIONS {
            let centre = Vec3::Z * (index as f32 * 20.0 - 50.0);
            let mut add =
                |body: Body, offset: [f32; 3]| spawn(&mut play.game, body.at(centre + Vec3::from(offset)));
            let shelf = Some(add(Body::fixed(Shape::cuboid([1.5, 0.4, 1.5])), [0.0, 2.0, 0.0]));
            let lift = add(Body::kinematic(Shape::cuboid([1.5, 0.4, 1.5])), [0.0, 2.0, 4.0]);
            let loose = vec![add(crate_at(centre), [0.0, 2.5, 0.0]), add(crate_at(centre), [0.0, 2.5, 4.0])];
            let hook = add(Body::fixed(Shape::sphere(0.1)).collides_with(Layers::NONE), [0.0, 5.0, -4.0]);
            let lamp = add(crate_at(centre).linear_damping(1.0), [0.0, 3.5, -4.0]);
            let lamp_joint = play.join(Joint::ball(hook, Vec3::ZERO, lamp, Vec3::Y * 1.5));
            play.stations.push(Station { centre, shelf, lift, lamp_joint, loose, spawned: 0 });
        }
        play
    }

    fn join(&mut self, joint: Joint) -> JointId {
        self.joints += 1;
        self.game.owner.issue(Command::Join { id: JointId(self.joints), joint }).unwrap();
        JointId(self.joints)
    }

    /// Gives one random command. It never depends on what is shown, so both plays get the same.
    fn act(&mut self, random: &mut fastrand::Rng) {
        let station = &mut self.stations[random.usize(..STATIONS)];
        let body = random.choice(station.loose.clone());
        let push = Vec3::new(random.f32() * 9.0 - 3.0, random.f32() * 6.0 - 2.0, random.f32() * 4.0 - 2.0);
        station.spawned += 1;
        let free = station.centre
            + Vec3::new(2.6 - 1.5 * f32::from(station.spawned % 2), 6.0 + 3.0 * random.f32(), 7.0);
        let free = free + Vec3::Z * f32::from(station.spawned / 2 % 5) * 1.5;
        let command = match (random.u8(..10), body) {
            (0, _) => {
                return station.loose.push(spawn(&mut self.game, crate_at(free).velocity(push, push / 2.0)));
            }
            (1, _) => {
                let parts = [(0.0, 20.0), (0.7, 2.0)]
                    .map(|(z, mass)| spawn(&mut self.game, crate_at(free + Vec3::Z * z).mass(mass)));
                _ = self.join(Joint::ball(parts[0], Vec3::Z * 0.35, parts[1], Vec3::Z * -0.35));
                return;
            }
            (2, Some(id)) => {
                station.loose.retain(|other| *other != id);
                Command::Remove { id }
            }
            (3, Some(id)) => Command::Teleport { id, pose: Pose::at(free) },
            (4, Some(id)) => Command::Impulse { id, impulse: push, point: None },
            (5, Some(id)) => Command::SetVelocity { id, linear: push, angular: push / 2.0 },
            (6, _) => Command::RadialImpulse {
                centre: station.centre + Vec3::new(0.0, -1.0, 9.0),
                radius: 6.0,
                impulse: 12.0,
            },
            (7, _) => match station.shelf.take() {
                Some(id) if push.x > 1.5 => Command::Remove { id },
                Some(id) => {
                    Command::Teleport { id, pose: Pose::at(station.centre + Vec3::new(-40.0, 25.0, 0.0)) }
                }
                None => return,
            },
            (8, _) => {
                let pose =
                    Pose::at(station.centre + Vec3::new(push.x.min(0.0), 2.0 + 2.0 * random.f32(), 4.0));
                Command::MoveKinematic { id: station.lift, pose, within: Duration::from_secs(1) }
            }
            _ => Command::Unjoin { id: station.lamp_joint },
        };
        self.game.owner.issue(command).unwrap();
    }

    fn frame(&mut self) {
        self.game.frame(FRAME);
        let (owner, findings) = (&self.game.owner, &mut self.findings);
        let pose = |id| owner.viewer().motion(id).map(|motion| motion.pose);
        for joint in (1..=self.joints).filter_map(|id| owner.intended().joint(JointId(id))) {
            let anchor = |end: usize| {
                pose(joint.bodies[end]).map(|it| it.position + it.rotation * joint.frames[end].position)
            };
            if let (Some(a), Some(b)) = (anchor(0), anchor(1)) {
                findings.joint_gap = findings.joint_gap.max(a.distance(b));
            }
        }
        let kind = |id| owner.intended().body(id).or(owner.shown().body(id));
        let fixed: Vec<_> = (owner.viewer().motions())
            .filter_map(|(id, motion)| match kind(id)? {
                (Body { shape: Shape::Box { half_extents }, .. }, BodyKind::Static) => {
                    Some((motion.pose.position, *half_extents))
                }
                _ => None,
            })
            .collect();
        for (_, motion) in
            owner.viewer().motions().filter(|(id, _)| kind(*id).is_some_and(|it| it.1 == BodyKind::Dynamic))
        {
            for bits in 0..8 {
                let corner = Vec3::from([1, 2, 4].map(|bit| if bits & bit == 0 { -0.3 } else { 0.3 }));
                let corner = motion.pose.position + motion.pose.rotation * corner;
                let depths =
                    fixed.iter().map(|(centre, half)| (*half - (corner - *centre).abs()).min_element());
                findings.depth_in_fixed = depths.fold(findings.depth_in_fixed, f32::max);
            }
        }
    }

    /// Lets everything settle, and looks for sleepers that nothing touches and no joint holds.
    fn finish(mut self) -> Findings {
        (0..480).for_each(|_| self.frame());
        let (viewer, scene) = (self.game.owner.viewer(), self.game.owner.shown());
        let mut tree = QueryTree::default();
        tree.update(viewer.motions().map(|(id, motion)| (id, motion.pose, scene.blueprint(id).unwrap())));
        let joined: Vec<_> = (1..=self.joints)
            .filter_map(|id| scene.joint(JointId(id)))
            .flat_map(|joint| joint.bodies)
            .collect();
        for id in scene
            .objects()
            .filter(|id| scene.body(*id).unwrap().1 == BodyKind::Dynamic && !joined.contains(id))
        {
            let motion = viewer.motion(id).unwrap();
            let lowered = Pose { position: motion.pose.position - Vec3::Y * 0.05, ..motion.pose };
            if motion.is_at_rest() && tree.overlap(&Shape::cube(0.6), lowered, Layers::ALL).unwrap() == [id] {
                self.findings.resting_on_air.push(motion.pose.position);
            }
        }
        self.findings
    }
}

fn play(seed: u64, is_disturbed: bool) -> Findings {
    let (mut script, mut fate) = (fastrand::Rng::with_seed(seed), fastrand::Rng::with_seed(!seed));
    let mut play = Play::new([2, 40, 100, 250][fate.usize(..4)]);
    play.game.conditions().loss = [0.0, 0.0, 0.02][fate.usize(..3)];
    for frame in 0..SCRIPT_FRAMES {
        // The first bodies are asleep by then.
        while frame > 180 && script.f32() < 0.08 {
            play.act(&mut script);
        }
        if is_disturbed {
            disturb(&mut play.game, &mut fate);
        }
        play.frame();
    }
    play.finish()
}

#[test]
fn hand_overs_and_kills_break_no_invariant() {
    let mut faults = Vec::new();
    for seed in seeds(40) {
        let (alone, moved) = (play(seed, false), play(seed, true));
        let holds = alone.resting_on_air.is_empty()
            && moved.resting_on_air.is_empty()
            && moved.joint_gap <= alone.joint_gap + 0.1
            && moved.depth_in_fixed <= alone.depth_in_fixed + 0.1;
        faults.extend((!holds).then(|| format!("seed {seed}: {alone:?} alone, and {moved:?}")));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
