//! A ray through the SDK beside the same ray through Rapier's own tree, among the same drifting boxes.

use std::time::Duration;

use anyhow::{Result, ensure};
use cpu_time::ThreadTime;
use fogline_sdk::{Access, Body, Config, GroupConfig, Pin, Ray, Session, Shape, Vec3};
use rapier3d::prelude::{self as rapier, ColliderBuilder, PhysicsWorld, QueryFilter, RigidBodyBuilder};
use serde_json::{Value, json};

const FRAME: Duration = Duration::from_nanos(16_666_667);
const FRAMES: u32 = 120;
const RAYS_IN_FRAME: u32 = 2_000;
/// The boxes have sides of 1 m, and one place in a cube of this side each.
const SPACING: f32 = 4.0;

pub(super) fn run(objects: usize, seed: u64) -> Result<Value> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut vector = || Vec3::from([0; 3].map(|_| random.f32() - 0.5));
    let mut session = Session::start(Config::new(Access::offline()))?;
    let group = session.add_physics(GroupConfig::new("boxes").pin(Pin::Local))?;
    session.physics_mut(group)?.set_gravity(Vec3::ZERO)?;
    let mut world = PhysicsWorld { gravity: Vec3::ZERO, ..PhysicsWorld::default() };
    let side = (objects as f32).cbrt().ceil() as usize;
    for index in 0..objects {
        let cell = [index % side, index / side % side, index / side / side].map(|step| step as f32 * SPACING);
        let position = Vec3::from(cell) + vector();
        let velocity = vector() / 2.0;
        let spin = vector();
        session
            .physics_mut(group)?
            .spawn(Body::dynamic(Shape::cube(1.0)).at(position).velocity(velocity, spin))?;
        let twin = RigidBodyBuilder::dynamic().translation(position).linvel(velocity).angvel(spin);
        world.insert(twin, ColliderBuilder::cuboid(0.5, 0.5, 0.5));
    }

    let [mut ours, mut theirs, mut updates] = [Duration::ZERO; 3];
    let mut hits = 0;
    let mut disagreements = 0;
    for _ in 0..FRAMES {
        session.frame(FRAME);
        world.step();
        let physics = session.physics(group)?;
        let ray = |_| Ray::new((vector() + 0.5) * side as f32 * SPACING, vector().normalize_or(Vec3::X));
        let rays: Vec<_> = (0..RAYS_IN_FRAME).map(ray).collect();

        let start = ThreadTime::now();
        physics.cast_ray(rays[0])?;
        updates += start.elapsed();

        let start = ThreadTime::now();
        let our_hits = rays.iter().map(|ray| physics.cast_ray(*ray)).collect::<Result<Vec<_>, _>>()?;
        ours += start.elapsed();

        let start = ThreadTime::now();
        let cast = |ray: &Ray| {
            world.cast_ray_and_get_normal(
                &rapier::Ray::new(ray.origin, ray.direction),
                f32::MAX,
                true,
                QueryFilter::new(),
            )
        };
        let their_hits: Vec<_> = rays.iter().map(cast).collect();
        theirs += start.elapsed();

        for (our_hit, their_hit) in our_hits.into_iter().zip(their_hits) {
            let distances = [our_hit.map(|hit| hit.distance), their_hit.map(|(_, hit)| hit.time_of_impact)];
            let [ours, theirs] = distances.map(|distance| distance.unwrap_or(-1.0));
            hits += u32::from(our_hit.is_some());
            disagreements += u32::from((ours - theirs).abs() > 0.05);
        }
    }
    let rays = f64::from(FRAMES * RAYS_IN_FRAME);
    ensure!(
        f64::from(disagreements) < rays / 100.0,
        "{disagreements} rays had another outcome than Rapier's"
    );
    Ok(json!({
        "ray_us": ours.as_secs_f64() * 1e6 / rays,
        "rapier_ray_us": theirs.as_secs_f64() * 1e6 / rays,
        "ray_over_rapier": ours.div_duration_f64(theirs),
        "first_query_of_a_frame_us": updates.as_secs_f64() * 1e6 / f64::from(FRAMES),
        "hit_share": f64::from(hits) / rays,
        "disagreeing_share": f64::from(disagreements) / rays,
    }))
}
