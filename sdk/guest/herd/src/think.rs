//! Each animal follows a behaviour tree, and tries out ways through the others. This is the herd's only state.

use std::{cell::RefCell, f32::consts::TAU};

use fogline_guest::{component, read, write};
use glam::Vec2;

use crate::context::Gait;

const STEP_SECONDS: f32 = 1.0 / 60.0;
const RUN_SPEED: f32 = 2.5;
const EARSHOT: f32 = 4.0;
/// The turns that each animal weighs, and how far it follows each, in strides of a tenth of a second.
const TURNS: i32 = 24;
const STRIDES: u32 = 20;

enum Node {
    /// The first child that gives a wish.
    Choose(&'static [Node]),
    If(fn(&Animal) -> bool, &'static Node),
    Do(fn(&mut Animal) -> Wish),
}

/// Where to go, and with what effort.
type Wish = (Vec2, f32);

const TREE: Node = Node::Choose(&[
    Node::If(|animal| animal.fear.is_some(), &Node::Do(Animal::flee)),
    Node::If(|animal| animal.rest > 0.0, &Node::Do(Animal::rest)),
    Node::Do(Animal::wander),
]);

impl Node {
    fn run(&self, animal: &mut Animal) -> Option<Wish> {
        match self {
            Self::Choose(children) => children.iter().find_map(|child| child.run(animal)),
            Self::If(holds, child) => holds(animal).then(|| child.run(animal))?,
            Self::Do(action) => Some(action(animal)),
        }
    }
}

struct Animal {
    gait: Gait,
    home: Vec2,
    goal: Vec2,
    /// Where it last heard a shout, and the seconds for which it will run from there.
    fear: Option<(Vec2, f32)>,
    rest: f32,
    seed: u32,
}

impl Animal {
    fn new(index: u32) -> Self {
        let home = Vec2::from_angle(2.4 * index as f32) * (index as f32).sqrt();
        let gait = Gait { position: home, yaw: index as f32, effort: 0.0, phase: 0.0 };
        Self { gait, home, goal: home, fear: None, rest: 0.0, seed: index }
    }

    fn draw(&mut self) -> f32 {
        self.seed = self.seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (self.seed >> 8) as f32 / (1 << 24) as f32
    }

    fn flee(&mut self) -> Wish {
        let (from, left) = self.fear.unwrap_or_default();
        self.fear = (left > 0.0).then_some((from, left - STEP_SECONDS));
        (self.gait.position + (self.gait.position - from).normalize_or(Vec2::X) * EARSHOT, 1.0)
    }

    fn rest(&mut self) -> Wish {
        self.rest -= STEP_SECONDS;
        (self.goal, 0.0)
    }

    fn wander(&mut self) -> Wish {
        if self.gait.position.distance(self.goal) < 0.5 {
            self.goal = self.home + Vec2::from_angle(TAU * self.draw()) * 3.0;
            self.rest = 2.0 * self.draw();
        }
        (self.goal, 0.4)
    }
}

fn heading(yaw: f32) -> Vec2 {
    Vec2::new(yaw.sin(), yaw.cos())
}

/// The rate of turn that ends nearest to `goal` and passes least close to the others, each with its velocity.
fn best_turn(gait: &Gait, goal: Vec2, others: &[(Vec2, Vec2)]) -> f32 {
    let (ahead, stride) = (heading(gait.yaw), 0.1 * RUN_SPEED * gait.effort.max(0.1));
    let cost = |turn: f32| {
        let (mut at, mut ahead, bend, mut crowding) =
            (gait.position, ahead, Vec2::from_angle(-0.1 * turn), 0.0);
        for step in 1..=STRIDES {
            ahead = bend.rotate(ahead);
            at += ahead * stride;
            for (position, velocity) in others {
                crowding += 0.02 / (0.05 + at.distance_squared(*position + *velocity * (0.1 * step as f32)));
            }
        }
        at.distance(goal) + crowding
    };
    let turns = (-TURNS / 2..TURNS / 2).map(|turn| 6.0 * turn as f32 / TURNS as f32);
    turns.map(|turn| (cost(turn), turn)).min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |(_, turn)| turn)
}

/// How many neighbours it minds.
const NEIGHBOURS: usize = 12;

thread_local!(static HERD: RefCell<Vec<Animal>> = const { RefCell::new(Vec::new()) });

fn step(herd: &mut Vec<Animal>, count: u32, shouts: &[Vec2]) {
    herd.truncate(count as usize);
    herd.extend((herd.len() as u32..count).map(Animal::new));
    let motion = |Animal { gait, .. }: &Animal| (gait.position, heading(gait.yaw) * gait.effort * RUN_SPEED);
    let motions: Vec<_> = herd.iter().map(motion).collect();
    for animal in herd {
        let at = animal.gait.position;
        if let Some(shout) = shouts.iter().rfind(|shout| shout.distance(at) < EARSHOT) {
            animal.fear = Some((*shout, 1.5));
        }
        let mut near = motions.clone();
        near.sort_unstable_by(|a, b| a.0.distance_squared(at).total_cmp(&b.0.distance_squared(at)));
        near.truncate(1 + NEIGHBOURS);
        let (goal, effort) = TREE.run(animal).unwrap_or((at, 0.0));
        let gait = &mut animal.gait;
        gait.yaw = (gait.yaw + best_turn(gait, goal, &near[1..]) * STEP_SECONDS * gait.effort.sqrt()) % TAU;
        gait.effort += (effort - gait.effort).clamp(-2.0 * STEP_SECONDS, 2.0 * STEP_SECONDS);
        gait.position += heading(gait.yaw) * gait.effort * RUN_SPEED * STEP_SECONDS;
        gait.phase = (gait.phase + (0.3 + 1.7 * gait.effort) * STEP_SECONDS).fract();
    }
}

component! {
    fn think() {
        let (count, shouts) = (read::<u32>(0)[0], read::<Vec2>(1));
        HERD.with_borrow_mut(|herd| {
            step(herd, count, &shouts);
            herd.iter().for_each(|animal| write(0, &[animal.gait]));
        });
    }
}
