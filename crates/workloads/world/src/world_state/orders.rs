//! Checks and applies the orders that a game's backend sends to a world.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use fogline_physics::{Blueprint, Body, BodyKind, Joint, JointId, Level, wire};
use fogline_protocol::{
    Malformed, Name, ObjectId,
    physics::{self, vector},
    world::{
        Order, Orders,
        order::{Blast, What},
        push,
    },
};
use fogline_simulation::{
    Asset, Assets, Refused,
    refused::{self, MAX_METRES, count, number, require},
};

use super::{
    Changes, EntryResult, WorldState,
    joints::{EndBody, JointEnd, PlannedJoint},
};
use crate::{
    log,
    rules::{self, MAX_ADMITTED_SESSIONS, MAX_JOINTS, MAX_LEVEL_BYTES, MAX_ORDERS},
};

/// A saved position may be half a second old, so a blast also goes to objects saved this many metres beyond its edge.
const BLAST_MARGIN: f32 = 64.0;
/// The limit on the blasts in one request, multiplied by the objects in the world.
const MAX_BLASTED: usize = 250_000;
const MAX_IMPULSE: f32 = 1e9;
const MAX_SPEED: f32 = 1e3;

/// Decodes the body of an ordinary object, which is neither an avatar nor the level.
pub(super) fn decode_entity_body(
    body: &physics::Body,
    meshes: &Assets<Level>,
) -> Result<Arc<Blueprint>, Malformed> {
    let body = wire::body(body.clone(), &[], meshes)?;
    require(body.kind != BodyKind::Kinematic, "a world's objects are dynamic or fixed")?;
    body.check_mass(body.kind)?;
    Ok(body)
}

pub(super) fn level_body(level: &Level) -> Result<Arc<Blueprint>, Refused> {
    Blueprint::new(Body::fixed(level.clone())).map(Arc::new)
}

/// What checking an order has decoded of it.
enum Decoded {
    Nothing,
    Body(Arc<Blueprint>),
    NewJoint(PlannedJoint),
    Joint(Joint),
}

/// What the earlier orders of a batch will have done.
#[derive(Default)]
struct Earlier {
    spawned: Vec<EndBody>,
    removed: HashSet<ObjectId>,
    unjoined: HashSet<JointId>,
}

fn check_push(push: &push::What) -> Result<(), Refused> {
    let place = |what, at| refused::vector(what, vector(at), MAX_METRES);
    match *push {
        push::What::Impulse(push) => {
            refused::vector("an impulse", vector(push.impulse), MAX_IMPULSE)?;
            place("an impulse's point", push.point)
        }
        push::What::Blast(blast) => {
            place("a blast's centre", blast.centre)?;
            number("a blast's radius", blast.radius, 0.0..=1_000.0)?;
            number("an impulse", blast.impulse, -MAX_IMPULSE..=MAX_IMPULSE)
        }
        push::What::Velocity(velocity) => refused::vector("a velocity", vector(Some(velocity)), MAX_SPEED),
        push::What::Teleport(to) => place("a position", Some(to)),
    }
}

fn check_session(session: &str) -> Result<(), Malformed> {
    session.parse::<Name>().map(drop).map_err(|error| Malformed(error.to_string()))
}

impl WorldState {
    pub(super) fn apply_orders(
        &mut self,
        batch: &Orders,
        meshes: &Assets<Level>,
        changes: &mut Changes,
    ) -> EntryResult {
        let orders = &batch.orders;
        count("commands in a request", orders.len(), MAX_ORDERS)?;
        self.meshes.check_room(meshes)?;
        let meshes = self.meshes.shared(meshes);
        let mut earlier = Earlier::default();
        let check = |(at, order)| {
            self.check(order, &meshes, &mut earlier)
                .map_err(|fault| Malformed(format!("commands[{at}]: {fault}")))
        };
        let decoded = orders.iter().enumerate().map(check).collect::<Result<Vec<_>, _>>()?;
        self.check_capacity(
            decoded.iter().filter_map(|it| if let Decoded::Body(body) = it { Some(body) } else { None }),
        )?;
        let joined = decoded.iter().filter(|it| matches!(it, Decoded::NewJoint(_))).count();
        count("joints in a world", self.joints.iter().len() + joined, MAX_JOINTS)?;
        self.check_work(orders)?;
        let admitted = orders.iter().filter(|order| matches!(order.what, Some(What::Admit(_)))).count();
        count("admitted sessions", self.guests.len() + admitted, MAX_ADMITTED_SESSIONS)?;

        self.format = self.format.max(log::orders_format(batch));
        let mut spawned = Vec::new();
        let mut made = Vec::new();
        for (order, decoded) in orders.iter().filter_map(|order| order.what.as_ref()).zip(decoded) {
            match order {
                What::Spawn(spawn) if let Decoded::Body(body) = &decoded => {
                    let id = self.add(body.clone(), spawn.instance, &spawn.owner, changes);
                    if let Some(entity) = self.entity_mut(id) {
                        entity.is_disposable = false;
                    }
                    spawned.push(id);
                    made.push(id.to_bits());
                }
                What::Join(_) if let Decoded::NewJoint(joint) = &decoded => {
                    made.push(self.joints.add(joint.with_ids(&spawned)).0)
                }
                What::SetJoint(message) if let Decoded::Joint(joint) = decoded => {
                    self.joints.insert(JointId(message.id), joint)
                }
                What::Spawn(_) | What::Join(_) | What::SetJoint(_) => {}
                What::Unjoin(id) => self.joints.remove(JointId(*id)),
                What::Remove(id) => self.remove(ObjectId::from_bits(*id), changes),
                What::Disturb(disturb) => {
                    if let Some(push) = disturb.push.and_then(|push| push.what) {
                        self.push(ObjectId::from_bits(disturb.id), push, changes);
                    }
                }
                What::Blast(blast) => self.blast(blast, changes),
                What::Admit(guest) => _ = self.guests.insert(guest.session.clone(), guest.clone()),
                What::Expel(session) => {
                    self.guests.remove(session);
                    self.remove_player(session, changes);
                }
                What::Grow(growth) => self.spec.growth = Some(*growth),
            }
        }
        Ok(made)
    }

    /// A blast is counted against every object, since those that it reaches depend on the orders before it.
    fn check_work(&self, orders: &[Order]) -> Result<(), Refused> {
        let mut blasts = 0;
        let mut pushes = HashMap::new();
        for order in orders {
            match &order.what {
                Some(What::Blast(_)) => blasts += 1,
                Some(What::Disturb(disturb)) => {
                    *pushes.entry(ObjectId::from_bits(disturb.id)).or_insert(0) += 1
                }
                _ => {}
            }
        }
        let objects = self.entities.len() - self.free.len() + orders.len() - blasts;
        count("radial impulses in a batch, times the world's objects", blasts * objects, MAX_BLASTED)?;
        pushes.iter().try_for_each(|(id, more)| self.check_pushes(*id, more + blasts))?;
        self.entities().take_while(|_| blasts > 0).try_for_each(|entity| self.check_pushes(entity.id, blasts))
    }

    fn check(
        &self,
        order: &Order,
        meshes: &Assets<Level>,
        earlier: &mut Earlier,
    ) -> Result<Decoded, Malformed> {
        let Earlier { spawned, removed, unjoined } = earlier;
        let entity = |bits: u64| {
            let id = ObjectId::from_bits(bits);
            let unknown = || Malformed(format!("the world has no object {bits}"));
            self.entity(id).filter(|_| !removed.contains(&id)).ok_or_else(unknown)
        };
        let instance = |instance: u32| {
            let unknown = || Malformed(format!("the world has no instance {instance}"));
            if self.instances.contains(&instance) { Ok(()) } else { Err(unknown()) }
        };
        let joint = |id: u64| {
            let is_left = |joint: &&Joint| !joint.bodies.iter().any(|body| removed.contains(body));
            let joint = self.joints.get(JointId(id)).filter(|_| !unjoined.contains(&JointId(id)));
            joint.filter(is_left).ok_or_else(|| Malformed(format!("the world has no joint {id}")))
        };
        let unknown = || Malformed::new("it is of an unknown kind");
        match order.what.as_ref().ok_or_else(unknown)? {
            What::Spawn(spawn) => {
                instance(spawn.instance)?;
                if !spawn.owner.is_empty() {
                    check_session(&spawn.owner)?;
                }
                let body = decode_entity_body(spawn.body.as_ref().ok_or_else(unknown)?, meshes)?;
                spawned.push(EndBody { instance: spawn.instance, is_fixed: body.kind == BodyKind::Static });
                return Ok(Decoded::Body(body));
            }
            What::Join(new) => {
                let find = |end| match end {
                    JointEnd::Index(index) => spawned.get(index).copied().ok_or_else(|| {
                        Malformed(format!("the batch has no spawn with the index {index} before this joint"))
                    }),
                    JointEnd::Id(id) => {
                        let entity = entity(id.to_bits())?;
                        let is_object = !entity.is_avatar && !entity.is_level;
                        require(is_object, "a joint cannot hold an avatar or the level")?;
                        Ok(EndBody { instance: entity.instance, is_fixed: entity.is_fixed() })
                    }
                };
                return PlannedJoint::new(new, find).map(Decoded::NewJoint);
            }
            What::SetJoint(message) => {
                let changed = wire::joint(message.clone())?;
                let is_same_pair = joint(message.id)?.bodies == changed.bodies;
                require(is_same_pair, "a joint's bodies cannot be changed: remove it, and make another")?;
                changed.check()?;
                return Ok(Decoded::Joint(changed));
            }
            What::Unjoin(id) => {
                joint(*id)?;
                unjoined.insert(JointId(*id));
            }
            What::Remove(id) => {
                let entity = entity(*id)?;
                require(!entity.is_avatar, "an avatar goes with its player: expel the session")?;
                require(!entity.is_level, "the level can be replaced, but not removed")?;
                removed.insert(entity.id);
            }
            What::Disturb(disturb) => {
                require(
                    !entity(disturb.id)?.is_fixed(),
                    "a fixed object cannot be moved: remove it, and spawn another",
                )?;
                check_push(&disturb.push.and_then(|push| push.what).ok_or_else(unknown)?)?;
            }
            What::Blast(blast) => {
                instance(blast.instance)?;
                check_push(&push::What::Blast(blast.impulse.unwrap_or_default()))?;
            }
            What::Admit(guest) => {
                check_session(&guest.session)?;
                refused::vector("a position", vector(guest.position), MAX_METRES / 2.0)?;
            }
            What::Expel(session) => check_session(session)?,
            What::Grow(growth) => rules::check_growth(growth)?,
        }
        Ok(Decoded::Nothing)
    }

    fn blast(&mut self, Blast { instance, impulse }: &Blast, changes: &mut Changes) {
        let blast = impulse.unwrap_or_default();
        let centre = vector(blast.centre);
        let reach = blast.radius + BLAST_MARGIN;
        // An object with a pending teleport could be anywhere.
        let near = self.entities().filter(|entity| {
            entity.instance == *instance
                && (entity.motion.pose.position.distance(centre) < reach || entity.jumped > entity.upto)
        });
        for id in near.map(|entity| entity.id).collect::<Vec<_>>() {
            self.push(id, push::What::Blast(blast), changes);
        }
    }

    pub(super) fn set_level(
        &mut self,
        level: Option<&Level>,
        changes: &mut Changes,
    ) -> Result<(), Malformed> {
        let level = level.ok_or_else(|| Malformed::new("the level cannot be read"))?;
        count("bytes in a world's level", level.bytes().len(), MAX_LEVEL_BYTES)?;
        if self.level() == Some(level) {
            return Ok(());
        }
        let body = level_body(level)?;
        self.check_capacity(self.instances.iter().map(|_| &body))?;
        let old = self.entities().filter(|entity| entity.is_level);
        for id in old.map(|entity| entity.id).collect::<Vec<_>>() {
            self.remove(id, changes);
        }
        self.level = Some(body.clone());
        for instance in self.instances.clone() {
            self.add(body.clone(), instance, "", changes);
        }
        Ok(())
    }
}
