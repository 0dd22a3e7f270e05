//! Describes a rigid body with its colliders, and notices when that description has to change.

use std::hash::{BuildHasher, Hash, Hasher};

use bevy::{math::Vec3, platform::hash::FixedHasher};
use bevy_rapier3d::rapier::{
    dynamics::{
        CoefficientCombineRule, MassProperties, RigidBody, RigidBodyAdditionalMassProps, RigidBodyType,
    },
    geometry::{
        ActiveCollisionTypes, Collider, ColliderHandle, Group, InteractionGroups, InteractionTestMode,
        SharedShape,
    },
    math::Pose,
    parry::bounding_volume::{Aabb, BoundingVolume},
    pipeline::ActiveEvents,
};
use fogline_sdk::{self as sdk, Axes, Body, Combine, Inertia, Layers, Shape};

use super::{LocalReason, Shapes, require, shapes::address};
use crate::convert::ToSdk;

/// The sizes and masses that a stand-in is kept within, which the SDK is sure to take.
const STAND_IN_SIZES: std::ops::RangeInclusive<f32> = 0.01..=1e4;
const STAND_IN_MASSES: std::ops::RangeInclusive<f32> = 1e-3..=1e9;

/// These meet every collider that has the default groups, but not each other. A ghost has them in place of the default,
/// since the solver can move neither of two ghosts that touch.
pub(crate) const GHOST_SOLVER_GROUPS: InteractionGroups =
    InteractionGroups::new(Group::GROUP_32, Group::GROUP_32.complement(), InteractionTestMode::And);

/// The solver groups that the game has given a collider.
fn own_solver_groups(collider: &Collider) -> InteractionGroups {
    let groups = collider.solver_groups();
    if groups == GHOST_SOLVER_GROUPS { InteractionGroups::all() } else { groups }
}

/// What a body is made of. A collider with no rigid body is a body too.
#[derive(Debug)]
pub(crate) struct Parts<'a> {
    pub(crate) body: Option<&'a RigidBody>,
    /// Those that the game has not disabled.
    pub(crate) colliders: &'a [(ColliderHandle, &'a Collider)],
}

/// All that a body's description depends on, in a form that is quick to compare.
#[derive(Debug, Default)]
pub(crate) struct Structure {
    hash: u64,
    /// The hash has the shapes' addresses, which no other shape can get while these are kept.
    _shapes: Vec<SharedShape>,
}

impl Structure {
    pub(crate) fn of(parts: &Parts<'_>) -> Self {
        let shapes = parts.colliders.iter().map(|(_, collider)| collider.shared_shape().clone());
        Self { hash: parts.hash(), _shapes: shapes.collect() }
    }

    pub(crate) fn matches(&self, parts: &Parts<'_>) -> bool {
        self.hash == parts.hash()
    }
}

fn hash_numbers(hasher: &mut impl Hasher, numbers: &[f32]) {
    for number in numbers {
        hasher.write_u32(number.to_bits());
    }
}

fn offset(collider: &Collider) -> Pose {
    collider.position_wrt_parent().copied().unwrap_or(Pose::IDENTITY)
}

impl Parts<'_> {
    pub(crate) fn hash(&self) -> u64 {
        let hasher = &mut FixedHasher.build_hasher();
        if let Some(body) = self.body {
            let mass = body.mass_properties();
            let kinds = [body.body_type() as u8, body.locked_axes().bits(), body.dominance_group() as u8];
            (kinds, body.is_ccd_enabled(), body.additional_solver_iterations()).hash(hasher);
            hash_numbers(hasher, &[body.linear_damping(), body.angular_damping(), body.gravity_scale()]);
            hash_numbers(
                hasher,
                &[body.soft_ccd_prediction(), body.activation().normalized_linear_threshold],
            );
            hash_numbers(
                hasher,
                &[mass.local_mprops.inv_mass, mass.local_mprops.inv_principal_inertia.element_sum()],
            );
            hash_numbers(hasher, &mass.local_mprops.local_com.to_array());
            match mass.additional_local_mprops.as_deref() {
                Some(RigidBodyAdditionalMassProps::Mass(added)) => hash_numbers(hasher, &[*added]),
                Some(RigidBodyAdditionalMassProps::MassProps(added)) => {
                    hash_numbers(hasher, &[added.inv_mass])
                }
                None => {}
            }
        }
        for (handle, collider) in self.colliders {
            let rules = [collider.friction_combine_rule() as u8, collider.restitution_combine_rule() as u8];
            (handle, address(collider.shared_shape()), collider.is_sensor(), rules).hash(hasher);
            (collider.collision_groups(), own_solver_groups(collider)).hash(hasher);
            (collider.active_events(), collider.active_hooks(), collider.active_collision_types())
                .hash(hasher);
            hash_numbers(hasher, &[collider.friction(), collider.restitution(), collider.contact_skin()]);
            hash_numbers(hasher, &[collider.contact_force_event_threshold()]);
            hash_numbers(hasher, &offset(collider).translation.to_array());
            hash_numbers(hasher, &offset(collider).rotation.to_array());
        }
        hasher.finish()
    }

    /// The body as a worker would simulate it. The caller gives it its kind and its motion.
    pub(crate) fn describe(&self, shapes: &mut Shapes) -> Result<Body, LocalReason> {
        let is_dynamic = self.body.is_some_and(RigidBody::is_dynamic);
        let mut colliders = Vec::new();
        for (_, collider) in self.colliders {
            let meets_usual = collider.active_collision_types().contains(ActiveCollisionTypes::default());
            require(meets_usual || !is_dynamic, "fewer ActiveCollisionTypes than the default")?;
            let is_driven =
                self.body.is_some_and(|body| body.body_type() == RigidBodyType::KinematicVelocityBased);
            let meets_more = !ActiveCollisionTypes::default().contains(collider.active_collision_types());
            require(!(is_driven && meets_more), "more ActiveCollisionTypes than the default")?;
            require(own_solver_groups(collider) == InteractionGroups::all(), "SolverGroups")?;
            require(collider.contact_skin() == 0.0, "a ContactSkin")?;
            if !collider.active_hooks().is_empty() {
                return Err(LocalReason::Hook);
            }
            colliders.push(describe_collider(collider, shapes)?);
        }
        let mut described = with_colliders(colliders);
        let Some(body) = self.body else { return Ok(described) };
        described.linear_damping = body.linear_damping();
        described.angular_damping = body.angular_damping();
        described.gravity_scale = body.gravity_scale();
        described.ccd = body.is_ccd_enabled() || body.soft_ccd_prediction() > 0.0;
        described.locked = Axes(body.locked_axes().bits().into());
        described.can_sleep = body.activation().normalized_linear_threshold >= 0.0;
        described.extra_substeps = body.additional_solver_iterations() as u32;
        if is_dynamic {
            let mass = body.mass_properties().local_mprops;
            require(body.dominance_group() == 0, "a Dominance")?;
            require(
                mass.mass() > 0.0 && mass.principal_inertia().min_element() > 0.0,
                "no mass or no inertia",
            )?;
            described.mass = mass.mass();
            if !self.has_even_density(&mass) {
                let axes = mass.principal_inertia_local_frame.to_sdk();
                described.centre_of_mass = Some(mass.local_com.to_sdk());
                described.inertia = Some(Inertia::new(mass.principal_inertia().to_sdk(), axes));
            }
        }
        Ok(described)
    }

    /// Whether the SDK would work out the same mass properties by itself. It predicts only such a body's motion.
    fn has_even_density(&self, mass: &MassProperties) -> bool {
        let [(_, collider)] = self.colliders else { return false };
        if !collider.shape().is_convex() {
            return false;
        }
        let mut even = collider.shape().mass_properties(1.0).transform_by(&offset(collider));
        even.set_mass(mass.mass(), true);
        let inertia = mass.reconstruct_inertia_matrix();
        even.local_com.abs_diff_eq(mass.local_com, 1e-4)
            && even
                .reconstruct_inertia_matrix()
                .abs_diff_eq(inertia, 1e-3 * mass.principal_inertia().max_element())
    }

    /// What a worker's bodies meet in place of a body that runs only in the game: its own shapes if `shapes` is given and
    /// has them, and otherwise a box round each collider.
    pub(crate) fn stand_in(&self, mut shapes: Option<&mut Shapes>) -> Body {
        let colliders = self.colliders.iter().take(usize::from(u8::MAX)).map(|(_, collider)| {
            let exact = shapes.as_deref_mut().and_then(|shapes| describe_collider(collider, shapes).ok());
            exact.unwrap_or_else(|| {
                let bounds = collider.shape().compute_aabb(&offset(collider));
                with_filters(bounding_box(bounds), collider)
            })
        });
        let mut body = with_colliders(colliders.collect());
        if let Some(source) = self.body {
            let mass = source.mass_properties().local_mprops.mass();
            body.mass = mass.max(*STAND_IN_MASSES.start()).min(*STAND_IN_MASSES.end());
            body.locked = Axes(source.locked_axes().bits().into());
        }
        body
    }
}

/// A fixed body with a collider's shape, where that collider is. `None` if the SDK has no such shape.
pub(crate) fn fixed_scenery(collider: &Collider, shapes: &mut Shapes) -> Option<Body> {
    let (pose, shape) = shapes.convert(collider.shared_shape()).ok()?;
    Some(Body::fixed(shape).at((*collider.position() * pose).to_sdk()))
}

fn bounding_box(bounds: Aabb) -> sdk::Collider {
    let limit = Vec3::splat(*STAND_IN_SIZES.end());
    let bounds = Aabb::new(bounds.mins.max(-limit), bounds.maxs.min(limit)).loosened(*STAND_IN_SIZES.start());
    sdk::Collider::new(Shape::cuboid(bounds.extents().to_sdk()))
        .offset(sdk::Pose::at(bounds.center().to_sdk()))
}

/// A body needs a collider, so one that has none gets a ball that meets nothing.
fn with_colliders(colliders: Vec<sdk::Collider>) -> Body {
    let mut colliders = colliders.into_iter();
    let unseen = || sdk::Collider::new(Shape::sphere(*STAND_IN_SIZES.start())).layers(Layers::NONE);
    let first = colliders.next().unwrap_or_else(unseen);
    let mut body = Body::fixed(first.shape.clone()).first_collider(first);
    body.extra_colliders = colliders.collect();
    body
}

fn with_filters(described: sdk::Collider, collider: &Collider) -> sdk::Collider {
    let groups = collider.collision_groups();
    described
        .layers(Layers(groups.memberships.bits()))
        .collides_with(Layers(groups.filter.bits()))
        .sensor(collider.is_sensor())
        .reports_touches(collider.active_events().contains(ActiveEvents::COLLISION_EVENTS))
}

fn describe_collider(collider: &Collider, shapes: &mut Shapes) -> Result<sdk::Collider, LocalReason> {
    require(
        collider.collision_groups().test_mode == InteractionTestMode::And,
        "groups that meet if either matches",
    )?;
    let (pose, shape) = shapes.convert(collider.shared_shape())?;
    let mut described = with_filters(sdk::Collider::new(shape), collider)
        .offset((offset(collider) * pose).to_sdk())
        .friction(collider.friction())
        .restitution(collider.restitution())
        .friction_combine(combine(collider.friction_combine_rule())?)
        .restitution_combine(combine(collider.restitution_combine_rule())?);
    if collider.active_events().contains(ActiveEvents::CONTACT_FORCE_EVENTS) {
        described.force_threshold = Some(collider.contact_force_event_threshold().clamp(0.0, f32::MAX));
    }
    Ok(described)
}

fn combine(rule: CoefficientCombineRule) -> Result<Combine, LocalReason> {
    match rule {
        CoefficientCombineRule::Average => Ok(Combine::Average),
        CoefficientCombineRule::Min => Ok(Combine::Min),
        CoefficientCombineRule::Multiply => Ok(Combine::Multiply),
        CoefficientCombineRule::Max => Ok(Combine::Max),
        _ => Err(LocalReason::Unsupported(
            "a rule other than average, min, multiply or max to combine materials",
        )),
    }
}
