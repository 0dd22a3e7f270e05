//! Stops bodies passing through what Rapier's own continuous collision detection misses.
//!
//! Rapier sweeps a fast body against where its targets end up, and never against another `ccd` body. It also lets a
//! thin body that already touches a level sink through it. After each step, these passes put such a body back where
//! it met the obstacle. The next step's contacts then do the rest. Rapier also stops a body that slides fast at each
//! internal edge of its ground, and a third pass gives that body the rest of its step.

use glam::Vec3;
use rapier3d::{
    math::Pose,
    parry::{
        bounding_volume::{Aabb, BoundingVolume},
        partitioning::{Bvh, BvhBuildStrategy},
        query::{self, Ray, ShapeCastOptions},
    },
    prelude::{Collider, PhysicsWorld, QueryFilter, RigidBody, RigidBodyHandle},
};

use crate::shape::InnerSphere;

/// A body whose inner sphere has a smaller radius than this, in metres, can be pressed through a surface at any speed.
const THIN_RADIUS: f32 = 0.05;
/// The gap that a body is put back with, in metres. It is small enough for the next step to find the contact.
const GAP: f32 = 4e-3;

/// A sliding body is swept this many metres off its ground, which is more than Rapier's sweep takes for touching.
const LIFT: f32 = 0.012;

/// A body that is awake, as it was before a step.
#[derive(Debug, Clone, Copy)]
pub(crate) struct StepStart {
    pub(crate) handle: RigidBodyHandle,
    pub(crate) pose: Pose,
    pub(crate) velocity: Vec3,
    pub(crate) inner_sphere: InnerSphere,
}

fn collider<'a>(world: &'a PhysicsWorld, body: &RigidBody) -> &'a Collider {
    &world.colliders[body.colliders()[0]]
}

/// Gives the rest of its step to each body that Rapier's sweep stopped only because of the ground that it slides on.
pub(crate) fn finish_slides(world: &mut PhysicsWorld, starts: &[StepStart]) {
    for start in starts {
        let body = &world.bodies[start.handle];
        let velocity = body.linvel();
        let speed = body.linvel().length();
        if !body.is_ccd_active() || velocity.distance(start.velocity) >= 0.2 * speed {
            continue;
        }
        let due = velocity.midpoint(start.velocity) * world.integration_parameters.dt;
        let gone = body.center_of_mass() - start.pose.transform_point(body.local_center_of_mass());
        let share_left = 1.0 - gone.dot(due) / due.length_squared();
        if share_left < 0.02 {
            continue;
        }
        let own = body.colliders()[0];
        let mut lift = Vec3::ZERO;
        for pair in world.contact_pairs_with(own) {
            let touching =
                pair.solver_manifolds().iter().filter(|manifold| !manifold.data.solver_contacts.is_empty());
            for normal in
                touching.map(|manifold| manifold.data.normal * if pair.collider1 == own { -1.0 } else { 1.0 })
            {
                if normal.dot(velocity).abs() < 0.1 * speed {
                    lift += normal * (LIFT - lift.dot(normal)).max(0.0);
                }
            }
        }
        if lift == Vec3::ZERO {
            continue;
        }
        let collider = collider(world, body);
        let rest = due * share_left.min(1.0);
        let targets = if body.is_ccd_enabled() { QueryFilter::new() } else { QueryFilter::only_fixed() };
        let filter = targets.groups(collider.collision_groups()).exclude_rigid_body(start.handle);
        let lifted = Pose::from_parts(body.translation() + lift, *body.rotation());
        let options =
            ShapeCastOptions { max_time_of_impact: 1.0, target_distance: GAP, ..Default::default() };
        let free = world
            .cast_shape(&lifted, rest, collider.shape(), options, filter)
            .map_or(1.0, |(_, hit)| hit.time_of_impact);
        let body = &mut world.bodies[start.handle];
        body.set_translation(body.translation() + rest * free, false);
    }
}

/// Puts back each dynamic body whose inner sphere's centre has crossed the surface of a fixed body.
pub(crate) fn keep_out_of_fixed(world: &mut PhysicsWorld, starts: &[StepStart]) {
    for &StepStart { handle, pose, inner_sphere, .. } in starts {
        let body = &world.bodies[handle];
        let from = pose.transform_point(inner_sphere.centre);
        let to = body.position().transform_point(inner_sphere.centre);
        let length = from.distance(to);
        if !body.is_dynamic()
            || length == 0.0
            || inner_sphere.radius > THIN_RADIUS && length < inner_sphere.radius / 2.0
        {
            continue;
        }
        let filter = QueryFilter::only_fixed().groups(collider(world, body).collision_groups());
        let ray = Ray::new(from, (to - from) / length);
        // A body that starts inside a solid is left for the solver to push out.
        let hit = world.cast_ray_and_get_normal(&ray, length, true, filter);
        let Some((_, hit)) = hit.filter(|(_, hit)| hit.time_of_impact > 0.0) else { continue };
        let outwards = hit.normal * -hit.normal.dot(ray.dir).signum();
        let stop = ray.point_at(hit.time_of_impact) + outwards * inner_sphere.radius.min(GAP);
        let body = &mut world.bodies[handle];
        body.set_translation(body.translation() + (stop - to), false);
        body.set_linvel(body.linvel() - outwards * body.linvel().dot(outwards).min(0.0), false);
    }
}

/// A body's straight path through a step.
#[derive(Debug, Clone, Copy)]
struct Sweep {
    handle: RigidBodyHandle,
    from: Vec3,
    /// Whether the body has gone far enough to pass through something.
    is_fast: bool,
}

/// Puts back each pair of moving bodies that have met within the step, if either is among `ccd_bodies`.
pub(crate) fn keep_apart(
    world: &mut PhysicsWorld,
    starts: &[StepStart],
    ccd_bodies: impl Iterator<Item = RigidBodyHandle>,
) {
    let sweep = |&StepStart { handle, pose, inner_sphere, .. }: &StepStart| {
        let is_fast =
            pose.translation.distance(world.bodies[handle].translation()) > inner_sphere.radius / 2.0;
        Sweep { handle, from: pose.translation, is_fast }
    };
    let is_ccd = |world: &PhysicsWorld, sweep: &Sweep| world.bodies[sweep.handle].is_ccd_enabled();
    let mut sweeps: Vec<_> =
        starts.iter().map(sweep).filter(|sweep| sweep.is_fast || is_ccd(world, sweep)).collect();
    if !sweeps.iter().any(|sweep| sweep.is_fast) {
        return;
    }
    let asleep = ccd_bodies.filter(|&handle| world.bodies[handle].is_sleeping());
    sweeps.extend(asleep.map(|handle| Sweep {
        handle,
        from: world.bodies[handle].translation(),
        is_fast: false,
    }));
    let swept_bounds = |sweep: &Sweep| {
        let body = &world.bodies[sweep.handle];
        let end = collider(world, body).compute_aabb();
        end.merged(&end.translated(sweep.from - body.translation()))
    };
    let bounds: Vec<Aabb> = sweeps.iter().map(swept_bounds).collect();
    let tree = Bvh::from_leaves(BvhBuildStrategy::Binned, &bounds);
    let mut impacts = Vec::new();
    for (index, own) in sweeps.iter().enumerate().filter(|(_, sweep)| is_ccd(world, sweep)) {
        for other_index in tree.intersect_aabb(&bounds[index]).map(|other| other as usize) {
            let other = &sweeps[other_index];
            let is_first_look = !is_ccd(world, other) || other_index > index;
            if is_first_look && (own.is_fast || other.is_fast) {
                impacts
                    .extend(time_of_impact(world, [own, other]).map(|share| (share, [index, other_index])));
            }
        }
    }
    impacts.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut has_stopped = vec![false; sweeps.len()];
    for (_, pair) in impacts {
        // An earlier impact may have shortened either body's path, so the time is found again.
        let pair_sweeps = pair.map(|index| &sweeps[index]);
        if let Some(share) =
            time_of_impact(world, pair_sweeps).filter(|_| !pair.iter().all(|&index| has_stopped[index]))
        {
            rewind_to_impact(world, pair_sweeps, share);
            has_stopped[pair[0]] = true;
            has_stopped[pair[1]] = true;
        }
    }
}

/// One of the two bodies in a shape cast.
struct CastBody<'a> {
    collider: &'a Collider,
    start: Pose,
    travel: Vec3,
    is_dynamic: bool,
}

/// The share of the step after which two bodies that were apart meet.
fn time_of_impact(world: &PhysicsWorld, sweeps: [&Sweep; 2]) -> Option<f32> {
    let [a, b] = sweeps.map(|sweep| {
        let body = &world.bodies[sweep.handle];
        CastBody {
            collider: collider(world, body),
            start: Pose::from_parts(sweep.from, *body.rotation()),
            travel: body.translation() - sweep.from,
            is_dynamic: body.is_dynamic(),
        }
    });
    let is_joined = world.impulse_joints.joints_between(sweeps[0].handle, sweeps[1].handle).next().is_some();
    if is_joined
        || !(a.is_dynamic || b.is_dynamic)
        || !a.collider.collision_groups().test(b.collider.collision_groups())
    {
        return None;
    }
    let options = ShapeCastOptions { max_time_of_impact: 1.0, target_distance: GAP, ..Default::default() };
    let hit = query::cast_shapes(
        &a.start,
        a.travel,
        a.collider.shape(),
        &b.start,
        b.travel,
        b.collider.shape(),
        options,
    )
    .ok()??;
    // The solver has already dealt with a pair that began the step in contact.
    let closing = (a.travel - b.travel).length() * hit.time_of_impact;
    (closing > GAP).then_some(hit.time_of_impact)
}

/// Leaves two bodies touching as they did after `share` of the step. A light bullet hardly holds a heavy target back.
fn rewind_to_impact(world: &mut PhysicsWorld, sweeps: [&Sweep; 2], share: f32) {
    let travels = sweeps.map(|sweep| world.bodies[sweep.handle].translation() - sweep.from);
    let inverse_masses = sweeps.map(|sweep| {
        let body = &world.bodies[sweep.handle];
        if body.is_dynamic() { body.mass().recip() } else { 0.0 }
    });
    let is_first_target =
        inverse_masses[0] == 0.0 || inverse_masses[1] > 0.0 && travels[0].length() < travels[1].length();
    let (target, bullet) = if is_first_target { (0, 1) } else { (1, 0) };
    let carried =
        travels[target] * (1.0 - share) * inverse_masses[bullet] / (inverse_masses[0] + inverse_masses[1]);
    for (sweep, travel) in sweeps.into_iter().zip(travels) {
        let body = &mut world.bodies[sweep.handle];
        if body.is_dynamic() {
            body.set_translation(sweep.from + travel * share + carried, false);
        }
    }
}
