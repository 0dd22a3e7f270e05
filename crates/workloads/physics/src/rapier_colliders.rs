//! Makes Rapier's colliders, and finds where they are.

use fogline_protocol::ObjectId;
use rapier3d::{
    math::Pose,
    parry::bounding_volume::{Aabb, BoundingVolume},
    prelude::{
        ActiveCollisionTypes, ActiveEvents, CoefficientCombineRule, Collider as RapierCollider,
        ColliderBuilder, Group, InteractionGroups, InteractionTestMode, PhysicsWorld, RigidBody,
    },
};

use crate::{Collider, Combine, Level, blueprint::BuiltCollider};

fn rule(combine: Combine) -> CoefficientCombineRule {
    match combine {
        Combine::Average => CoefficientCombineRule::Average,
        Combine::Min => CoefficientCombineRule::Min,
        Combine::Multiply => CoefficientCombineRule::Multiply,
        Combine::Max => CoefficientCombineRule::Max,
    }
}

/// Collider number `index` of body `id`. It has no mass, since the body is given all of its own.
pub(crate) fn build(
    id: ObjectId,
    index: usize,
    collider: &Collider,
    built: &BuiltCollider,
) -> RapierCollider {
    let builder = match collider.shape.level().map(Level::centred) {
        Some((centre, solid)) => {
            ColliderBuilder::new(solid.clone()).position(built.offset * Pose::from_translation(centre))
        }
        None => ColliderBuilder::new(built.shape().clone()).position(built.offset),
    };
    let [member, with] =
        [collider.layers, collider.collides_with].map(|layers| Group::from_bits_retain(layers.0));
    let mut events = ActiveEvents::empty();
    events.set(ActiveEvents::COLLISION_EVENTS, collider.sensor || collider.reports_touches);
    events.set(ActiveEvents::CONTACT_FORCE_EVENTS, collider.force_threshold.is_some());
    // A fixed trigger must see a kinematic player.
    let kinds = if collider.sensor {
        ActiveCollisionTypes::all() - ActiveCollisionTypes::FIXED_FIXED
    } else {
        ActiveCollisionTypes::default()
    };
    builder
        .density(0.0)
        .friction(collider.friction)
        .restitution(collider.restitution)
        .friction_combine_rule(rule(collider.friction_combine))
        .restitution_combine_rule(rule(collider.restitution_combine))
        .collision_groups(InteractionGroups::new(member, with, InteractionTestMode::And))
        .sensor(collider.sensor)
        .active_collision_types(kinds)
        .active_events(events)
        .contact_force_event_threshold(collider.force_threshold.unwrap_or(f32::MAX))
        .user_data(u128::from(id.to_bits()) | (index as u128) << 64)
        .build()
}

/// A collider's body, and its index on that body.
pub(crate) fn name(collider: &RapierCollider) -> (ObjectId, u8) {
    (ObjectId::from_bits(collider.user_data as u64), (collider.user_data >> 64) as u8)
}

pub(crate) fn of<'a>(
    world: &'a PhysicsWorld,
    body: &'a RigidBody,
) -> impl Iterator<Item = &'a RapierCollider> + Clone {
    body.colliders().iter().map(|handle| &world.colliders[*handle])
}

/// A body's colliders that are not sensors.
pub(crate) fn solids<'a>(
    world: &'a PhysicsWorld,
    body: &'a RigidBody,
) -> impl Iterator<Item = &'a RapierCollider> + Clone {
    of(world, body).filter(|collider| !collider.is_sensor())
}

/// Where a collider is while its body is at `body_pose`. The collider's own position is updated only by a step.
pub(crate) fn pose(collider: &RapierCollider, body_pose: &Pose) -> Pose {
    body_pose * collider.position_wrt_parent().copied().unwrap_or_default()
}

/// The box round a body's colliders, where the body is now.
pub(crate) fn bounds(world: &PhysicsWorld, body: &RigidBody) -> Aabb {
    let each =
        of(world, body).map(|collider| collider.shape().compute_aabb(&pose(collider, body.position())));
    each.fold(Aabb::new_invalid(), |all, next| all.merged(&next))
}

pub(crate) fn is_touching_anything(world: &PhysicsWorld, body: &RigidBody) -> bool {
    body.colliders()
        .iter()
        .flat_map(|own| world.contact_pairs_with(*own))
        .any(|pair| pair.has_any_active_contact())
}
