//! A scene like Fiedler's: 900 small cubes on a floor, and a large one that rolls through them, blows them away and
//! gathers them up.

use anyhow::Result;
use fogline_offload::Owner;
use fogline_physics::{Command, PhysicsDescription, PhysicsSimulation};
use fogline_sdk::{Body, ObjectId, Shape, Vec3};
use fogline_simulation::Simulation;

use crate::experiments::script::{Script, aim, spawn};

const ACROSS: usize = 30;
const PLAYER_KG: f32 = 40.0;
/// The large cube rolls, blows and gathers for this many seconds each, in turn.
const PHASE_S: f32 = 5.0;
/// The large cube is steered, and pushes its neighbours, once in this many ticks.
const PERIOD: u64 = 4;

#[derive(Debug)]
pub(super) struct Cubes;

impl Script for Cubes {
    type Simulation = PhysicsSimulation;

    fn begin<S: Simulation<Description = PhysicsDescription>>(
        &self,
        owner: &mut Owner<S>,
    ) -> Result<(ObjectId, Vec<ObjectId>)> {
        spawn(owner, Body::fixed(Shape::cuboid([1e3, 10.0, 1e3])).at(Vec3::Y * -5.0))?;
        let player =
            spawn(owner, Body::dynamic(Shape::cube(1.5)).at(Vec3::Y * 3.0).mass(PLAYER_KG).friction(2.0))?;
        let place = |at: usize| at as f32 - (ACROSS - 1) as f32 / 2.0;
        let cube = |at| Body::dynamic(Shape::cube(0.4)).at([place(at % ACROSS), 0.2, place(at / ACROSS)]);
        let cubes = (0..ACROSS * ACROSS).map(|at| spawn(owner, cube(at)));
        Ok((player, cubes.chain([Ok(player)]).collect::<Result<_>>()?))
    }

    fn play<S: Simulation<Description = PhysicsDescription>>(
        &self,
        owner: &mut Owner<S>,
        id: ObjectId,
    ) -> Result<()> {
        let viewer = owner.viewer();
        let seconds = aim(owner).as_secs_f32();
        let Some(shown) = viewer.motion(id).filter(|_| viewer.tick().0.is_multiple_of(PERIOD)) else {
            return Ok(());
        };
        let here = shown.after(owner.status().lag.as_secs_f32()).pose.position;
        // A figure of eight, at about 4 m/s.
        let goal = Vec3::new(11.0 * (seconds / 3.5).sin(), 0.0, 9.0 * (seconds / 1.75).sin());
        let push = (2.0 * (goal - here) - shown.linear_velocity).with_y(0.0).clamp_length_max(4.0);
        owner.issue(Command::Impulse {
            id,
            impulse: push * PLAYER_KG / 4.0,
            point: Some(here + Vec3::Y * 0.3),
        })?;
        let (centre, radius, impulse) = match (seconds / PHASE_S) as u32 % 3 {
            0 => return Ok(()),
            1 => (here.with_y(-1.0), 5.0, 4.0),
            _ => (here, 4.0, -3.0),
        };
        Ok(owner.issue(Command::RadialImpulse { centre, radius, impulse })?)
    }
}
