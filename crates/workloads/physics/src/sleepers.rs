//! Keeps track of bodies that were added asleep, and whose contacts Rapier has not yet found.

use rapier3d::{
    parry::{bounding_volume::Aabb, partitioning::Bvh},
    prelude::{IntegrationParameters, PhysicsWorld, RigidBody, RigidBodyHandle},
};

use crate::rapier_colliders::bounds;

/// The length of the step that only finds contacts, in seconds. A step of zero would make Rapier's solver lose them.
const INSTANT: f32 = 1e-6;
/// A joint with this natural frequency does nothing within an [`INSTANT`].
const SLACK_HZ: f32 = 10.0;

/// The bodies that have been added asleep since the last step. After a hand-over, that is every sleeper.
#[derive(Default)]
pub(crate) struct NewSleepers {
    handles: Vec<RigidBodyHandle>,
    /// The bounds of the first `indexed` handles. It is filled only when a body is removed or teleported.
    tree: Bvh,
    indexed: usize,
}

impl NewSleepers {
    pub(crate) fn add(&mut self, handle: RigidBodyHandle) {
        self.handles.push(handle);
    }

    /// The new sleepers that may touch `region`.
    pub(crate) fn within(&mut self, world: &PhysicsWorld, region: &Aabb) -> Vec<RigidBodyHandle> {
        for (index, handle) in self.handles.iter().enumerate().skip(self.indexed) {
            if let Some(body) = world.bodies.get(*handle) {
                self.tree.insert(bounds(world, body), index as u32);
            }
        }
        self.indexed = self.handles.len();
        self.tree.intersect_aabb(region).map(|index| self.handles[index as usize]).collect()
    }

    /// Rapier wakes a body when it first finds a contact, which would shake a sleeping stack at each
    /// hand-over. So the contacts of new sleepers are found in a step of an instant, which `step` takes.
    pub(crate) fn find_contacts(&mut self, world: &mut PhysicsWorld, step: impl FnOnce(&mut PhysicsWorld)) {
        if self.handles.is_empty() {
            return;
        }
        let mut sleepers = std::mem::take(self).handles;
        sleepers.retain(|&handle| world.bodies.get(handle).is_some_and(RigidBody::is_sleeping));
        if sleepers.is_empty() {
            return;
        }
        let dynamic = world.bodies.iter().filter(|(_, body)| body.is_dynamic());
        let velocities: Vec<_> = dynamic.map(|(handle, body)| (handle, *body.vels())).collect();
        // A stiff joint that is a little open would close within that instant, at hundreds of metres a second.
        let joints = world.impulse_joints.iter_mut();
        let frequencies: Vec<_> = joints
            .map(|(_, joint)| std::mem::replace(&mut joint.data.softness.natural_frequency, SLACK_HZ))
            .collect();
        // Solving would replace the impulses that the next step starts from with next to none, and every contact in the
        // group would give way for a moment.
        let usual = world.integration_parameters;
        world.integration_parameters = IntegrationParameters {
            dt: INSTANT,
            num_internal_pgs_iterations: 0,
            num_internal_stabilization_iterations: 0,
            ..usual
        };
        step(world);
        world.integration_parameters = usual;
        for ((_, joint), frequency) in world.impulse_joints.iter_mut().zip(frequencies) {
            joint.data.softness.natural_frequency = frequency;
        }
        for (handle, velocities) in velocities {
            world.bodies[handle].set_vels(velocities, false);
        }
        // Rapier itself must put them back to sleep, or its solver loses their contacts.
        for handle in sleepers {
            let activation = world.bodies[handle].activation_mut();
            activation.time_since_can_sleep = activation.time_until_sleep;
        }
    }
}
