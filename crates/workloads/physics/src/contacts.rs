//! Turns the solver's contacts into one event for each impact.

use std::collections::{HashMap, HashSet};

use rapier3d::prelude::{Collider, ColliderHandle, ContactPair, PhysicsWorld};

use crate::{Contact, ContactFilter, Event, Layers, origin::Origin, rapier_colliders};

/// Only this many of a step's strongest contacts are reported. More would be noise, and would crowd poses off the link.
pub(crate) const MAX_EVENTS_PER_STEP: usize = 256;
/// After a hand-over the solver has no cached contacts, and its resting impulses take about this many steps to steady.
const SETTLING_STEPS: u32 = 30;
/// An impulse under this share of the filter's minimum is ignored.
const NEGLIGIBLE_SHARE: f32 = 1.0 / 16.0;

type Pair = (ColliderHandle, ColliderHandle);

#[derive(Debug)]
struct Impact {
    impulse: f32,
    /// The contact with which the impact began. `None` if the pair is suppressed.
    first: Option<Contact>,
}

/// Reports each impact once, and not again while its two bodies stay pressed together.
#[derive(Debug, Default)]
pub(crate) struct ContactReporter {
    /// The impacts of the current step.
    impacts: HashMap<Pair, Impact>,
    /// Pairs that must part or ease off before they are reported again, with the steps for which
    /// easing off does not count.
    suppressed: HashMap<Pair, u32>,
    /// Whether `suppressed` has been filled with the contacts that were there at the start.
    primed: bool,
}

impl ContactReporter {
    /// Adds up the impulses of the step, or of the part of it, that Rapier has just taken.
    pub(crate) fn observe(&mut self, world: &PhysicsWorld, filter: ContactFilter) {
        if filter.layers == Layers::NONE {
            return;
        }
        let is_watched = |collider: &Collider| {
            Layers(collider.collision_groups().memberships.bits()).intersects(filter.layers)
        };
        let mut seen = HashSet::new();
        for &collider in world.islands.active_bodies().flat_map(|body| world.bodies[body].colliders()) {
            for pair in
                world.narrow_phase.contact_pairs_with(collider).filter(|pair| pair.has_any_active_contact())
            {
                let key = (pair.collider1, pair.collider2);
                let impulse = pair.total_impulse_magnitude();
                let colliders = [&world.colliders[pair.collider1], &world.colliders[pair.collider2]];
                if impulse > filter.min_impulse * NEGLIGIBLE_SHARE
                    && colliders.into_iter().any(is_watched)
                    && seen.insert(key)
                {
                    let first = || {
                        if self.suppressed.contains_key(&key) {
                            None
                        } else {
                            contact(pair, colliders, impulse)
                        }
                    };
                    self.impacts
                        .entry(key)
                        .or_insert_with(|| Impact { impulse: 0.0, first: first() })
                        .impulse += impulse;
                }
            }
        }
    }

    /// Ends a step, and reports its impacts.
    pub(crate) fn collect(
        &mut self,
        world: &PhysicsWorld,
        filter: ContactFilter,
        origin: Origin,
        events: &mut Vec<Event>,
    ) {
        if filter.layers == Layers::NONE {
            return;
        }
        let impacts = std::mem::take(&mut self.impacts);
        let is_awake = |pair: &ContactPair| {
            let bodies =
                [pair.collider1, pair.collider2].into_iter().filter_map(|c| world.colliders[c].parent());
            bodies.map(|body| &world.bodies[body]).any(|body| !body.is_fixed() && !body.is_sleeping())
        };
        if !std::mem::replace(&mut self.primed, true) {
            let pairs = world.narrow_phase.contact_pairs();
            let existing = pairs.filter(|pair| pair.has_any_active_contact() || !is_awake(pair));
            self.suppressed =
                existing.map(|pair| ((pair.collider1, pair.collider2), SETTLING_STEPS)).collect();
            return;
        }
        self.suppressed.retain(|&(a, b), settling| {
            let Some(pair) = find_pair(world, a, b) else { return false };
            if !is_awake(pair) {
                return true;
            }
            *settling = settling.saturating_sub(1);
            let is_pressed = *settling > 0
                || impacts.get(&(a, b)).map_or(0.0, |impact| impact.impulse) >= filter.min_impulse / 2.0;
            pair.has_any_active_contact() && is_pressed
        });

        let struck = impacts.into_iter().filter(|(_, impact)| impact.impulse >= filter.min_impulse);
        let mut found: Vec<_> = struck
            .filter_map(|(key, impact)| {
                impact.first.map(|first| {
                    (key, Contact { impulse: impact.impulse, point: first.point + origin.0, ..first })
                })
            })
            .collect();
        self.suppressed.extend(found.iter().map(|(key, _)| (*key, 0)));
        found.sort_by(|(_, a), (_, b)| b.impulse.total_cmp(&a.impulse).then(a.bodies.cmp(&b.bodies)));
        events
            .extend(found.into_iter().take(MAX_EVENTS_PER_STEP).map(|(_, contact)| Event::Contact(contact)));
    }
}

/// Rapier searches all the pairs of the first collider that it is given, so that should not be a floor.
fn find_pair(world: &PhysicsWorld, a: ColliderHandle, b: ColliderHandle) -> Option<&ContactPair> {
    let is_dynamic = world.colliders.get(a)?.parent().is_some_and(|body| world.bodies[body].is_dynamic());
    if is_dynamic { world.narrow_phase.contact_pair(a, b) } else { world.narrow_phase.contact_pair(b, a) }
}

fn contact(pair: &ContactPair, colliders: [&Collider; 2], impulse: f32) -> Option<Contact> {
    let (manifold, deepest) = pair.find_deepest_contact()?;
    let in_collider = manifold.subshape_pos1().map_or(deepest.local_p1, |part| part * deepest.local_p1);
    let point = colliders[0].position() * in_collider;
    let normal = manifold.data.normal;
    let [a, b] = colliders.map(|collider| rapier_colliders::name(collider).0);
    let (bodies, normal) = if a < b { ([a, b], normal) } else { ([b, a], -normal) };
    (point.is_finite() && normal.is_finite() && impulse.is_finite()).then_some(Contact {
        bodies,
        point,
        normal,
        impulse,
    })
}
