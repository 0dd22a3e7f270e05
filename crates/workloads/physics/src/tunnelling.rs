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
    prelude::{Collider, PhysicsWorld, QueryFilter, RigidBodyHandle},
};

use crate::{rapier_colliders, shape::InnerSphere};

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
    /// The largest ball inside the body, with the index of the collider that it is in.
    pub(crate) inner_sphere: Option<(usize, InnerSphere)>,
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
        let mut lift = Vec3::ZERO;
        for (own, pair) in body
            .colliders()
            .iter()
            .flat_map(|&own| world.contact_pairs_with(own).map(move |pair| (own, pair)))
        {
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
        let rest = due * share_left.min(1.0);
        let targets = if body.is_ccd_enabled() { QueryFilter::new() } else { QueryFilter::only_fixed() };
        let targets = targets.exclude_sensors().exclude_rigid_body(start.handle);
        let lifted = Pose::from_parts(body.translation() + lift, *body.rotation());
        let options =
            ShapeCastOptions { max_time_of_impact: 1.0, target_distance: GAP, ..Default::default() };
        let hits = rapier_colliders::solids(world, body).filter_map(|own| {
            let pose = rapier_colliders::pose(own, &lifted);
            world.cast_shape(&pose, rest, own.shape(), options, targets.groups(own.collision_groups()))
        });
        let free = hits.map(|(_, hit)| hit.time_of_impact).fold(1.0, f32::min);
        let body = &mut world.bodies[start.handle];
        body.set_translation(body.translation() + rest * free, false);
    }
}

/// Whether a joint keeps two bodies from colliding.
fn is_joined_apart(world: &PhysicsWorld, a: RigidBodyHandle, b: RigidBodyHandle) -> bool {
    world.impulse_joints.joints_between(a, b).any(|(_, joint)| !joint.data.contacts_enabled)
}

/// Puts back each dynamic body whose inner sphere's centre has crossed the surface of a fixed body.
pub(crate) fn keep_out_of_fixed(world: &mut PhysicsWorld, starts: &[StepStart]) {
    for &StepStart { handle, pose, inner_sphere, .. } in starts {
        let Some((collider, inner_sphere)) = inner_sphere else { continue };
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
        let is_obstacle =
            |_, fixed: &Collider| fixed.parent().is_none_or(|it| !is_joined_apart(world, handle, it));
        let filter = QueryFilter::only_fixed()
            .exclude_sensors()
            .predicate(&is_obstacle)
            .groups(world.colliders[body.colliders()[collider]].collision_groups());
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
        let radius = inner_sphere.map_or(0.0, |(_, sphere)| sphere.radius);
        let is_fast = pose.translation.distance(world.bodies[handle].translation()) > radius / 2.0;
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
        let end = rapier_colliders::bounds(world, body);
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

/// The share of the step after which two bodies that were apart meet.
fn time_of_impact(world: &PhysicsWorld, sweeps: [&Sweep; 2]) -> Option<f32> {
    let bodies = sweeps.map(|sweep| &world.bodies[sweep.handle]);
    if is_joined_apart(world, sweeps[0].handle, sweeps[1].handle)
        || !bodies.iter().any(|body| body.is_dynamic())
    {
        return None;
    }
    let starts = [0, 1].map(|end| Pose::from_parts(sweeps[end].from, *bodies[end].rotation()));
    let travels = [0, 1].map(|end| bodies[end].translation() - sweeps[end].from);
    let options = ShapeCastOptions { max_time_of_impact: 1.0, target_distance: GAP, ..Default::default() };
    let cast = |(a, b): (&Collider, &Collider)| {
        let [from_a, from_b] = [rapier_colliders::pose(a, &starts[0]), rapier_colliders::pose(b, &starts[1])];
        query::cast_shapes(&from_a, travels[0], a.shape(), &from_b, travels[1], b.shape(), options).ok()?
    };
    let [firsts, seconds] = bodies.map(|body| rapier_colliders::solids(world, body));
    let pairs = firsts.flat_map(|a| seconds.clone().map(move |b| (a, b)));
    let pairs = pairs.filter(|(a, b)| a.collision_groups().test(b.collision_groups()));
    let share = pairs.filter_map(cast).map(|hit| hit.time_of_impact).reduce(f32::min)?;
    // The solver has already dealt with a pair that began the step in contact.
    (travels[0].distance(travels[1]) * share > GAP).then_some(share)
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
