//! The tree that the game's queries use while its group is away.
//!
//! Rapier's own tree lacks the parked bodies, which is what makes the step cheap. This one has every collider, and takes
//! its place between steps.

use bevy_rapier3d::rapier::{
    dynamics::RigidBodySet,
    geometry::{ColliderHandle, ColliderSet, DefaultBroadPhase},
};

use super::{
    RapierWorld,
    body::{Bodies, MirroredBody},
};

/// Moving a leaf only widens the boxes above it, so they are fitted again after this many steps.
const REFIT_STEPS: u32 = 12;

pub(super) struct QueryTree {
    /// Whichever of the two trees the context does not have now.
    spare: DefaultBroadPhase,
    is_in_context: bool,
    removed: Vec<ColliderHandle>,
    steps_since_refit: u32,
}

impl std::fmt::Debug for QueryTree {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("QueryTree").field("is_in_context", &self.is_in_context).finish_non_exhaustive()
    }
}

impl QueryTree {
    pub(super) fn new(world: &RapierWorld<'_>, bodies: &Bodies) -> Self {
        let mut tree = Self {
            spare: DefaultBroadPhase::new(),
            is_in_context: false,
            removed: Vec::new(),
            steps_since_refit: 0,
        };
        for body in bodies.values() {
            tree.place(world, body);
        }
        tree
    }

    pub(super) fn remove(&mut self, colliders: &[ColliderHandle]) {
        self.removed.extend(colliders);
    }

    /// Gives the context its own tree, for the step.
    pub(super) fn take_out(&mut self, world: &mut RapierWorld<'_>) {
        if std::mem::take(&mut self.is_in_context) {
            std::mem::swap(&mut self.spare, &mut world.simulation.broad_phase);
        }
    }

    /// Brings the colliders and this tree up to date with the bodies, and gives it to the context.
    pub(super) fn put_in(&mut self, world: &mut RapierWorld<'_>, bodies: &mut Bodies) {
        self.take_out(world);
        world.bodies.propagate_modified_body_positions_to_colliders(world.colliders);
        self.steps_since_refit += 1;
        if self.steps_since_refit >= REFIT_STEPS || !self.removed.is_empty() {
            self.refit(world);
        }
        for body in bodies.values_mut().filter(|body| body.has_moved) {
            body.has_moved = false;
            self.place(world, body);
        }
        std::mem::swap(&mut self.spare, &mut world.simulation.broad_phase);
        self.is_in_context = true;
    }

    fn place(&mut self, world: &RapierWorld<'_>, body: &MirroredBody) {
        for handle in &body.colliders {
            let bounds = world.colliders.get(*handle).map(|collider| collider.compute_aabb());
            if let Some(bounds) = bounds.filter(|bounds| !(bounds.mins.is_nan() || bounds.maxs.is_nan())) {
                self.spare.set_aabb(&world.simulation.integration_parameters, *handle, bounds);
            }
        }
    }

    /// Updates the tree as a step would. With no colliders to look at it makes no pairs, and any removal has it refit.
    fn refit(&mut self, world: &RapierWorld<'_>) {
        self.steps_since_refit = 0;
        self.removed.push(ColliderHandle::invalid());
        let parameters = &world.simulation.integration_parameters;
        self.spare.update(
            parameters,
            &ColliderSet::new(),
            &RigidBodySet::new(),
            &[],
            &self.removed,
            &mut Vec::new(),
        );
        self.removed.clear();
    }
}
