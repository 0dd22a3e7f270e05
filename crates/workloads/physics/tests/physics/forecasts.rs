use fogline_physics::{Body, Command, Layers, Level, Shape};
use fogline_protocol::Pose;
use fogline_simulation::Simulation;
use glam::Vec3;

use crate::rig::{PhysicsRig, cube};

/// Steps as a worker does. Returns whether a step was refused.
fn is_refused(rig: &mut PhysicsRig, steps: usize) -> bool {
    (0..steps).any(|_| rig.simulation.forecast().map(|()| rig.step(1)).is_err())
}

fn row(at: usize) -> Vec3 {
    Vec3::new((at % 40) as f32 * 2.0, 50.0, (at / 40) as f32 * 2.0)
}

#[test]
fn bodies_that_come_to_one_spot_at_once_are_refused_however_they_come() {
    let spot = Vec3::new(40.0, 500.0, 40.0);
    let mut spawned = PhysicsRig::empty();
    let mut teleported = PhysicsRig::empty();
    let mut thrown = PhysicsRig::empty();
    let ids: Vec<_> = (0..1_000)
        .map(|at| [&mut teleported, &mut thrown].map(|rig| rig.spawn(cube(row(at).into())))[0])
        .collect();
    assert!(!is_refused(&mut teleported, 2) && !is_refused(&mut thrown, 2));
    for id in ids {
        spawned.spawn(cube(spot.into()));
        teleported.run(Command::Teleport { id, pose: Pose::at(spot) });
        thrown.run(Command::SetVelocity { id, linear: (spot - thrown.at(id)) * 60.0, angular: Vec3::ZERO });
    }
    assert!([spawned, teleported, thrown].iter_mut().all(|rig| is_refused(rig, 1)));
}

#[test]
fn parts_and_triangles_count_each() {
    let mut compounds = PhysicsRig::empty();
    let compound = Shape::compound((0..500).map(|_| (Pose::at(Vec3::ZERO), Shape::cube(1.0))));
    for _ in 0..2 {
        compounds.spawn(Body::dynamic(compound.clone()));
    }
    let mut dense = PhysicsRig::empty();
    let corners = |at: u32| {
        [[0.0, 0.0, 0.0], [0.0, 0.0, 0.1], [0.1, 0.0, 0.0]].map(|[x, _, z]| [x, at as f32 * 1e-6, z])
    };
    let vertices: Vec<_> = (0..120_000).flat_map(corners).collect();
    let triangles: Vec<_> = (0..120_000).map(|at| [3 * at, 3 * at + 1, 3 * at + 2]).collect();
    dense.spawn(Body::fixed(Level::new(&vertices, &triangles).unwrap()));
    dense.spawn(cube([0.0, 0.5, 0.0]));
    assert!(is_refused(&mut compounds, 1) && is_refused(&mut dense, 1));
}

#[test]
fn a_tight_stack_and_debris_that_passes_through_itself_are_ordinary_work() {
    let mut stack = PhysicsRig::with_ground();
    for at in 0..8_000 {
        stack.spawn(cube([(at % 20) as f32, 0.5 + (at / 400) as f32, (at / 20 % 20) as f32]));
    }
    let mut debris = PhysicsRig::with_ground();
    for _ in 0..1_000 {
        debris.spawn(cube([0.0, 1.0, 0.0]).layers(Layers(2)).collides_with(Layers(1)));
    }
    assert!(!is_refused(&mut stack, 2) && !is_refused(&mut debris, 6));
}

#[test]
fn a_step_is_refused_for_many_colliders_in_one_spot_for_grains_within_contact_distance_and_for_a_costly_solver()
 {
    use fogline_physics::{Collider, Solver};
    let refusal = |fill: &dyn Fn(&mut PhysicsRig)| {
        let mut rig = PhysicsRig::empty();
        fill(&mut rig);
        rig.simulation.forecast().err().map(|error| error.0).unwrap_or_default()
    };
    let clump = (0..255).fold(cube([0.0; 3]), |body, _| body.collider(Collider::new(Shape::cube(1.0))));
    assert!(
        refusal(&|rig| (0..3).for_each(|_| _ = rig.spawn(clump.clone()))).contains("too many bodies overlap")
    );
    let grid = |rig: &mut PhysicsRig, spacing: f32| {
        for n in 0..8_000_u16 {
            let at = [n % 20, n / 20 % 20, n / 400].map(|step| f32::from(step) * spacing);
            rig.spawn(Body::dynamic(Shape::sphere(0.001)).at(at));
        }
    };
    assert!(refusal(&|rig| grid(rig, 0.003)).contains("too many bodies overlap"));
    assert_eq!(refusal(&|rig| grid(rig, 1.0)), "");
    let costly = |rig: &mut PhysicsRig| {
        grid(rig, 1.0);
        rig.run(Command::SetSolver { solver: Solver::default().substeps(64).iterations(16) });
    };
    assert!(refusal(&costly).contains("too many substeps"));
}
