//! Follows the joints that the game adds, changes and removes.

use bevy::{platform::collections::HashMap, prelude::*};
use bevy_rapier3d::rapier::dynamics::{JointEnabled, RigidBodyHandle};
use fogline_sdk::{Joint, JointId, PhysicsGroup};

use super::{Mirror, RapierWorld, body::Role};
use crate::{LocalReason, describe};

#[derive(Debug)]
pub(super) struct MirroredJoint {
    joint: Joint,
    id: Result<JointId, LocalReason>,
}

fn body_entity(world: &RapierWorld<'_>, handle: RigidBodyHandle) -> Option<Entity> {
    Entity::try_from_bits(world.bodies.get(handle)?.user_data as u64)
}

impl Mirror {
    /// Brings the group's joints up to date. The bodies of a joint that it cannot have are kept in the game.
    pub(super) fn sync_joints(&mut self, physics: &mut PhysicsGroup, world: &RapierWorld<'_>) {
        let joints = &world.joints.impulse_joints;
        let mut faults = HashMap::new();
        let mut old = std::mem::take(&mut self.joints);
        for (handle, source) in
            joints.iter().filter(|(_, joint)| joint.data.enabled != JointEnabled::Disabled)
        {
            let ends = [source.body1(), source.body2()].map(|body| {
                let entity = body_entity(world, body)?;
                Some((entity, self.bodies.get(&entity)?.id()?))
            });
            let [Some((first, first_id)), Some((second, second_id))] = ends else { continue };
            let outcome = describe::joint(&source.data, [first_id, second_id]).and_then(|joint| {
                let id = match old.remove(&handle) {
                    Some(known) if known.joint == joint => known.id,
                    known => {
                        if known.is_some() {
                            self.count_steering([first, second]);
                        }
                        replace(physics, known, joint)
                    }
                };
                self.joints.insert(handle, MirroredJoint { joint, id: id.clone() });
                id
            });
            if let Err(fault) = outcome {
                faults.extend([(first, fault.clone()), (second, fault)]);
            }
        }
        for id in old.into_values().flat_map(|gone| gone.id) {
            // A joint that went with its body is not there to remove.
            _ = physics.unjoin(id);
        }
        for link in world.joints.multibody_joints.multibodies().flat_map(|multibody| multibody.links()) {
            faults.extend(
                body_entity(world, link.rigid_body_handle()).map(|entity| (entity, LocalReason::Multibody)),
            );
        }
        for (entity, mirrored) in self.bodies.iter_mut().filter(|(_, body)| body.is_dynamic()) {
            mirrored.joint_fault = faults.get(entity).cloned();
        }
    }

    /// A joint that the game keeps changing, such as a wheel's motor, steers its bodies.
    fn count_steering(&mut self, ends: [Entity; 2]) {
        for entity in ends {
            if let Some(mirrored) = self.bodies.get_mut(&entity).filter(|body| body.is_dynamic()) {
                mirrored.steering.count(self.now);
            }
        }
    }

    /// Disables the joints that the game has made or changed on a parked body, as Rapier did with those that it had.
    pub(super) fn hold_parked_joints(&self, world: &mut RapierWorld<'_>) {
        let is_parked = |handle| {
            let mirrored = body_entity(world, handle).and_then(|entity| self.bodies.get(&entity));
            mirrored.is_some_and(|body| body.role == Role::Parked)
        };
        let enabled = world.joints.impulse_joints.iter().filter(|(_, joint)| joint.data.is_enabled());
        let held = enabled.filter(|(_, joint)| is_parked(joint.body1()) || is_parked(joint.body2()));
        for handle in held.map(|(handle, _)| handle).collect::<Vec<_>>() {
            if let Some(joint) = world.joints.impulse_joints.get_mut(handle, false) {
                joint.data.enabled = JointEnabled::DisabledByAttachedBody;
            }
        }
    }
}

fn replace(
    physics: &mut PhysicsGroup,
    known: Option<MirroredJoint>,
    joint: Joint,
) -> Result<JointId, LocalReason> {
    if let Some(MirroredJoint { joint: old, id: Ok(id) }) = known {
        if old.bodies == joint.bodies && physics.set_joint(id, joint).is_ok() {
            return Ok(id);
        }
        _ = physics.unjoin(id);
    }
    Ok(physics.join(joint)?)
}
