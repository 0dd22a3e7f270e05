//! Bodies that are jointed to each other, and so must have one leader.
//!
//! If each side led a part of a car, each would pull the other's copy a little ahead, and the car would drive itself.

use std::collections::{BTreeMap, BTreeSet};

use fogline_protocol::ObjectId;

use super::{BAND_STRENGTH, Role};
use crate::PhysicsDescription;

/// The game simulates only the near part of a larger assembly, and the worker leads that.
const MAX_BODIES: usize = 160;

pub(super) fn jointed_to(description: &PhysicsDescription, id: ObjectId) -> impl Iterator<Item = ObjectId> {
    let joints = description.entry(id).into_iter().flat_map(|entry| &entry.joints);
    joints
        .filter_map(|joint| description.joint(*joint))
        .flat_map(|joint| joint.bodies)
        .filter(move |it| *it != id)
}

/// These bodies, and the dynamic bodies that are jointed to them, directly or through others.
pub(super) fn with_jointed(
    description: &PhysicsDescription,
    mut bodies: BTreeSet<ObjectId>,
) -> BTreeSet<ObjectId> {
    let mut unvisited: Vec<_> = bodies.iter().copied().collect();
    while let Some(id) = unvisited.pop() {
        unvisited.extend(
            jointed_to(description, id)
                .filter(|other| description.is_dynamic(*other) && bodies.insert(*other)),
        );
    }
    bodies
}

/// Gives the bodies of each assembly one role, if any of them has a role. The game leads all that are `held`.
pub(super) fn share_roles(
    description: &PhysicsDescription,
    held: BTreeSet<ObjectId>,
    roles: &mut BTreeMap<ObjectId, Role>,
) {
    let jointed: Vec<_> =
        roles.keys().copied().filter(|id| jointed_to(description, *id).next().is_some()).collect();
    let mut done = held;
    for id in jointed {
        if done.contains(&id) {
            continue;
        }
        let assembly = with_jointed(description, [id].into());
        if assembly.len() <= MAX_BODIES {
            let is_led = assembly.iter().any(|id| roles.get(id) == Some(&Role::Leading));
            let role = if is_led { Role::Leading } else { roles[&id] };
            roles.extend(assembly.iter().map(|id| (*id, role)));
        } else {
            for id in &assembly {
                if let Some(role @ Role::Leading) = roles.get_mut(id) {
                    *role = Role::Following(BAND_STRENGTH);
                }
            }
        }
        done.extend(assembly);
    }
}
