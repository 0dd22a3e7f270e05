//! Draws each moving body in the colour of where it runs.

use bevy::{color::palettes::tailwind, prelude::*};
use bevy_rapier3d::prelude::{PhysicsSet, RapierContextColliders, RapierRigidBodySet};
use fogline_sdk::Placement;

use crate::{BodyPlacement, Fogline};

/// The boxes are this much larger than their colliders, so that a mesh of the same size does not hide them.
const MARGIN: f32 = 1.02;

/// Draws a box round each moving collider: grey while its whole context is in the game, orange if it is near the player
/// or kept in the game, green on a spare core, and blue on a worker.
#[derive(Debug, Clone, Copy, Default)]
pub struct FoglineGizmosPlugin;

impl Plugin for FoglineGizmosPlugin {
    fn build(&self, app: &mut App) {
        app.add_systems(PostUpdate, draw.after(PhysicsSet::Writeback).run_if(resource_exists::<Fogline>));
    }
}

fn draw(
    fogline: Res<Fogline>,
    contexts: Query<(Entity, &RapierRigidBodySet, &RapierContextColliders)>,
    mut gizmos: Gizmos,
) {
    for (context, bodies, colliders) in &contexts {
        let is_on_thread =
            fogline.status(context).is_some_and(|status| status.placement == Placement::Thread);
        for (entity, handle) in bodies.entity2body() {
            let Some(body) = bodies.bodies.get(*handle).filter(|body| !body.is_fixed()) else { continue };
            let colour = match fogline.placement(*entity) {
                BodyPlacement::Local => tailwind::GRAY_400,
                BodyPlacement::Near => tailwind::ORANGE_500,
                BodyPlacement::Offloaded if is_on_thread => tailwind::GREEN_500,
                BodyPlacement::Offloaded => tailwind::BLUE_500,
            };
            for collider in body.colliders().iter().filter_map(|handle| colliders.colliders.get(*handle)) {
                let bounds = collider.shape().compute_local_aabb();
                let transform = Transform {
                    translation: *collider.position() * bounds.center(),
                    rotation: collider.rotation(),
                    scale: bounds.extents() * MARGIN,
                };
                gizmos.cube(transform, colour);
            }
        }
    }
}
