//! Tells the game of each touch's beginning and end once, wherever its bodies run.
//!
//! While the whole group is in the game, Rapier sends the events itself. While it is away, Rapier is muted, and the game
//! is told of each difference between what it has been told and the truth. For a live body the truth is the game's narrow
//! phase, and for any other it is the worker's events.

use bevy::{
    platform::collections::{HashMap, HashSet},
    prelude::*,
};
use bevy_rapier3d::{
    prelude::{CollisionEvent, ContactForceEvent},
    rapier::{
        dynamics::RigidBodyType,
        geometry::{Collider, ColliderHandle, CollisionEventFlags},
        pipeline::ActiveEvents,
    },
};
use fogline_sdk::{ObjectId, PhysicsEvent, PhysicsGroup, Touch};

use super::{
    RapierWorld,
    body::{Bodies, MirroredBody, Role},
    collider_entity,
};
use crate::convert::ToBevy;

/// A worker has this many seconds to confirm a touch that a body had when it left the game, before that is ended.
const CONFIRMING_SECONDS: f64 = 1.0;

/// The events for the game that Rapier has not sent.
#[derive(Debug, Default)]
pub(crate) struct Events {
    pub(crate) collisions: Vec<CollisionEvent>,
    pub(crate) forces: Vec<ContactForceEvent>,
}

/// Two colliders that touch.
#[derive(Debug, Clone, Copy)]
struct Pair {
    entities: [Entity; 2],
    handles: [ColliderHandle; 2],
    flags: CollisionEventFlags,
}

fn key([first, second]: [Entity; 2]) -> [Entity; 2] {
    [first.min(second), first.max(second)]
}

fn has_events(collider: &Collider) -> bool {
    collider.active_events().contains(ActiveEvents::COLLISION_EVENTS)
}

fn body_of<'a>(
    world: &RapierWorld<'_>,
    bodies: &'a Bodies,
    handle: ColliderHandle,
) -> Option<&'a MirroredBody> {
    let collider = world.colliders.get(handle)?;
    let bits = collider
        .parent()
        .map_or(Some(collider.user_data), |parent| Some(world.bodies.get(parent)?.user_data))?;
    bodies.get(&Entity::try_from_bits(bits as u64)?)
}

impl Pair {
    fn new(world: &RapierWorld<'_>, handles: [ColliderHandle; 2]) -> Option<Self> {
        let colliders = [world.colliders.get(handles[0])?, world.colliders.get(handles[1])?];
        let mut flags = CollisionEventFlags::empty();
        flags.set(CollisionEventFlags::SENSOR, colliders.iter().any(|collider| collider.is_sensor()));
        Some(Self { entities: colliders.map(collider_entity), handles, flags })
    }

    /// The pairs of a collider in the game's narrow phase.
    fn all_of<'a>(world: &'a RapierWorld<'_>, handle: ColliderHandle) -> impl Iterator<Item = Self> + 'a {
        let narrow_phase = &world.simulation.narrow_phase;
        let contacts = narrow_phase.contact_pairs_with(handle).filter(|pair| pair.has_any_active_contact());
        let overlaps = narrow_phase.intersection_pairs_with(handle).filter(|(.., is_touching)| *is_touching);
        let handles = contacts.map(|pair| [pair.collider1, pair.collider2]);
        handles
            .chain(overlaps.map(|(first, second, _)| [first, second]))
            .filter_map(|handles| Self::new(world, handles))
    }

    fn is_touching(&self, world: &RapierWorld<'_>) -> bool {
        let [first, second] = self.handles;
        let narrow_phase = &world.simulation.narrow_phase;
        narrow_phase.contact_pair(first, second).is_some_and(|pair| pair.has_any_active_contact())
            || narrow_phase.intersection_pair(first, second) == Some(true)
    }

    /// Whether the game's narrow phase has the truth about the pair.
    fn is_simulated_here(&self, world: &RapierWorld<'_>, bodies: &Bodies) -> bool {
        let [Some(first), Some(second)] = self.handles.map(|handle| body_of(world, bodies, handle)) else {
            return true;
        };
        let is_live = |body: &MirroredBody| body.role == Role::Live;
        let leads = |body: &MirroredBody| is_live(body) && (body.is_dynamic() || body.sent.is_controlled);
        is_live(first) && is_live(second) || leads(first) || leads(second)
    }

    /// Whether Rapier would have an event for the pair. A worker's sensor sees more.
    fn is_wanted(&self, world: &RapierWorld<'_>) -> bool {
        let [Some(first), Some(second)] = self.handles.map(|handle| world.colliders.get(handle)) else {
            return false;
        };
        let body_type = |collider: &Collider| {
            collider
                .parent()
                .and_then(|parent| world.bodies.get(parent))
                .map_or(RigidBodyType::Fixed, |body| body.body_type())
        };
        let types = first.active_collision_types() | second.active_collision_types();
        (has_events(first) || has_events(second)) && types.test(body_type(first), body_type(second))
    }

    fn touch(&self, world: &RapierWorld<'_>, bodies: &Bodies) -> Option<Touch> {
        let [first, second] = self.handles.map(|handle| {
            let body = body_of(world, bodies, handle)?;
            let index = body.colliders.iter().position(|own| *own == handle)?;
            Some((body.id()?, u8::try_from(index).ok()?))
        });
        Some(Touch::new(first?, second?, self.flags.contains(CollisionEventFlags::SENSOR)))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Touches {
    /// The touches that the game has been told have begun, each with its event's entities and flags.
    told: HashMap<[Entity; 2], ([Entity; 2], CollisionEventFlags)>,
    /// The touches in the game's narrow phase after the last step, and those of them that the SDK has been told of.
    here: Vec<Pair>,
    reported: HashSet<Touch>,
    /// The touches that the SDK has said have begun.
    shared: HashMap<Touch, Pair>,
    /// The touches that began while Rapier was muted. It sends no event if one of those ends by a removal.
    inherited: Vec<Pair>,
    muted: Vec<ColliderHandle>,
    /// The touches that the group had when it left, and that nobody has had since.
    unconfirmed: HashSet<[Entity; 2]>,
    left_at: f64,
    /// The live bodies' touches that the worker has not had, each with the time until which it stands once they have left.
    awaited: HashMap<[Entity; 2], (Pair, f64)>,
}

impl Touches {
    /// Records an event that Rapier has sent. `is_here` if its first collider is in this context.
    pub(crate) fn note(&mut self, event: CollisionEvent, is_here: bool) {
        match event {
            CollisionEvent::Started(first, second, flags) if is_here => {
                self.told.insert(key([first, second]), ([first, second], flags));
            }
            CollisionEvent::Started(..) => {}
            CollisionEvent::Stopped(first, second, _) => _ = self.told.remove(&key([first, second])),
        }
    }

    pub(super) fn mute(&mut self, world: &mut RapierWorld<'_>, bodies: &Bodies) {
        for body in bodies
            .values()
            .filter(|body| body.role != Role::Parked && (body.has_collision_events || body.has_changed))
        {
            let own = body.source.body(world).map(|body| body.colliders());
            let handles = own.unwrap_or(body.source.loose_collider());
            self.muted.extend(
                handles.iter().filter(|handle| world.colliders.get(**handle).is_some_and(has_events)),
            );
        }
        for handle in &self.muted {
            let collider = &mut world.colliders[*handle];
            collider.set_active_events(collider.active_events() - ActiveEvents::COLLISION_EVENTS);
        }
    }

    /// Undoes [`Self::mute`], and finds the touches that Rapier would have had events for.
    pub(super) fn unmute(&mut self, world: &mut RapierWorld<'_>) {
        self.here.clear();
        for handle in std::mem::take(&mut self.muted) {
            if let Some(collider) = world.colliders.get_mut(handle) {
                collider.set_active_events(collider.active_events() | ActiveEvents::COLLISION_EVENTS);
            }
            self.here.extend(Pair::all_of(world, handle));
        }
    }

    /// Tells the SDK of the live bodies' touches, so that it goes on from them when a body leaves the near field.
    pub(super) fn report(&mut self, physics: &mut PhysicsGroup, world: &RapierWorld<'_>, bodies: &Bodies) {
        self.here.retain(|pair| pair.is_simulated_here(world, bodies));
        let mut touches: HashSet<_> = self.here.iter().filter_map(|pair| pair.touch(world, bodies)).collect();
        for ended in self.reported.difference(&touches) {
            _ = physics.report_touch(*ended, false);
        }
        // The SDK refuses a touch of a body that it has yet to order, which is then tried again.
        touches.retain(|touch| self.reported.contains(touch) || physics.report_touch(*touch, true).is_ok());
        self.reported = touches;
    }

    pub(super) fn forget_reports(&mut self) {
        self.reported.clear();
    }

    /// Records that the group has left the game.
    pub(super) fn leave(&mut self, now: f64) {
        self.left_at = now;
        self.unconfirmed = self.told.keys().copied().collect();
        self.here.clear();
        self.awaited.clear();
        self.inherited.clear();
    }

    /// Reads the SDK's events, and passes on those of the bodies that run elsewhere, if the group `is_shared`.
    pub(super) fn take_events(
        &mut self,
        physics: &mut PhysicsGroup,
        world: &RapierWorld<'_>,
        (bodies, entities): (&Bodies, &HashMap<ObjectId, Entity>),
        is_shared: bool,
        events: &mut Events,
    ) {
        let pair = |touch: &Touch| {
            let handle = |end: usize| {
                let body = bodies.get(entities.get(&touch.bodies[end])?)?;
                body.colliders.get(usize::from(touch.colliders[end])).copied()
            };
            Pair::new(world, [handle(0)?, handle(1)?])
        };
        let is_elsewhere = |pair: &Pair| is_shared && !pair.is_simulated_here(world, bodies);
        while let Some(event) = physics.next_event() {
            match event {
                PhysicsEvent::TouchBegan(touch) => {
                    let Some(pair) = pair(&touch).filter(|pair| pair.is_wanted(world)) else { continue };
                    self.shared.insert(touch, pair);
                    if is_elsewhere(&pair) {
                        self.begin(&pair, events);
                    }
                }
                PhysicsEvent::TouchEnded(touch) => {
                    if let Some(pair) = self.shared.remove(&touch).filter(is_elsewhere) {
                        self.end(key(pair.entities), false, events);
                    }
                }
                PhysicsEvent::ContactForce(force) => {
                    events.forces.extend(pair(&force.touch).filter(is_elsewhere).map(|pair| {
                        ContactForceEvent {
                            collider1: pair.entities[0],
                            collider2: pair.entities[1],
                            total_force: force.force.to_bevy(),
                            total_force_magnitude: force.magnitude,
                            max_force_direction: force.force.to_bevy().normalize_or_zero(),
                            max_force_magnitude: force.force.length(),
                        }
                    }));
                }
                _ => {}
            }
        }
    }

    fn begin(&mut self, pair: &Pair, events: &mut Events) {
        if self.told.try_insert(key(pair.entities), (pair.entities, pair.flags)).is_ok() {
            events.collisions.push(CollisionEvent::Started(pair.entities[0], pair.entities[1], pair.flags));
        }
    }

    fn end(&mut self, key: [Entity; 2], is_removed: bool, events: &mut Events) {
        if let Some(([first, second], mut flags)) = self.told.remove(&key) {
            flags.set(CollisionEventFlags::REMOVED, is_removed);
            events.collisions.push(CollisionEvent::Stopped(first, second, flags));
        }
    }

    /// Tells the game of each difference between `truth` and what it has been told.
    fn tell(&mut self, truth: &[Pair], world: &RapierWorld<'_>, events: &mut Events) {
        for pair in truth {
            self.unconfirmed.remove(&key(pair.entities));
            self.begin(pair, events);
        }
        let touching: HashSet<_> = truth.iter().map(|pair| key(pair.entities)).collect();
        let over: Vec<_> = self
            .told
            .keys()
            .filter(|key| !touching.contains(*key) && !self.unconfirmed.contains(*key))
            .copied()
            .collect();
        if !over.is_empty() {
            let existing: HashSet<_> =
                world.colliders.iter().map(|(_, collider)| collider_entity(collider)).collect();
            for key in over {
                self.end(key, !key.iter().all(|entity| existing.contains(entity)), events);
            }
        }
    }

    /// Brings the game up to date, while the group is away.
    pub(super) fn settle(&mut self, now: f64, world: &RapierWorld<'_>, bodies: &Bodies, events: &mut Events) {
        let elsewhere = self.shared.values().filter(|pair| {
            // A body that has only just become live has no contacts in the game until the next step.
            let is_joining =
                |handle: &ColliderHandle| body_of(world, bodies, *handle).is_some_and(|body| body.is_joining);
            !pair.is_simulated_here(world, bodies) || pair.handles.iter().any(is_joining)
        });
        self.awaited
            .extend(self.here.iter().map(|pair| (key(pair.entities), (*pair, now + CONFIRMING_SECONDS))));
        for pair in self.shared.values() {
            self.awaited.remove(&key(pair.entities));
        }
        self.awaited.retain(|key, (pair, until)| {
            now <= *until && (self.told.contains_key(key) || pair.is_touching(world))
        });
        let awaited =
            self.awaited.values().map(|(pair, _)| pair).filter(|pair| !pair.is_simulated_here(world, bodies));
        let truth: Vec<_> = elsewhere.chain(&self.here).chain(awaited).copied().collect();
        if now - self.left_at > CONFIRMING_SECONDS {
            self.unconfirmed.clear();
        }
        self.tell(&truth, world, events);
    }

    /// Brings the game up to date after the first step that has had every body again.
    pub(super) fn come_back(&mut self, world: &RapierWorld<'_>, events: &mut Events) {
        let truth = std::mem::take(&mut self.here);
        self.unconfirmed.clear();
        self.tell(&truth, world, events);
        self.inherited = truth;
    }

    /// Ends the inherited touches that are over, unless Rapier has.
    pub(super) fn end_inherited(&mut self, world: &RapierWorld<'_>, events: &mut Events) {
        let over: Vec<_> = self.inherited.extract_if(.., |pair| !pair.is_touching(world)).collect();
        for pair in over {
            let is_removed = !pair.handles.iter().all(|handle| world.colliders.contains(*handle));
            self.end(key(pair.entities), is_removed, events);
        }
    }
}
