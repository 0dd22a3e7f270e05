//! Players joining and leaving, their deeds, and the instances that they fill.

use std::collections::BTreeSet;

use fogline_physics::BodyKind;
use fogline_protocol::{
    Malformed, Motion, ObjectId, Pose,
    limits::MAX_OBJECTS,
    physics::{put_vector, vector},
    world::{Deed, Fold, Join, Leave, deed, happening::What, push, snapshot::Player},
};
use fogline_simulation::refused::{count, unless};
use glam::Vec3;

use super::{Changes, Register, Verdict, outcome};
use crate::{
    PartId, avatar,
    rules::{MAX_OPEN_ACTIONS, MAX_PLAYERS},
};

impl Register {
    pub(crate) fn population(&self, instance: u32) -> usize {
        self.players().filter(|avatar| avatar.instance == instance).count()
    }

    /// The centre of an avatar that starts afresh.
    pub(super) fn start(&self, session: &str, seat: u32) -> Vec3 {
        let points = &self.charter.spawn_points;
        let own = self.guests.get(session).and_then(|guest| guest.position);
        avatar::centre(&self.rules, vector(own.or(points.get(seat as usize % points.len().max(1)).copied())))
    }

    pub(super) fn add_instance(&mut self, changes: &mut Changes) -> Result<u32, Malformed> {
        let (instance, bodies) =
            (self.instances_made, [self.first_objects.clone(), Vec::from_iter(self.level_body())].concat());
        self.check_room(bodies.iter())?;
        self.instances_made += 1;
        self.instances.insert(instance);
        bodies.into_iter().for_each(|body| _ = self.add(body, instance, "", changes));
        Ok(instance)
    }

    /// Why a session could not join now, if that is known without trying.
    pub fn check_join(&self, session: &str) -> Result<(), Malformed> {
        if self.players.contains_key(session) {
            return Ok(());
        }
        let is_admitted = !self.rules.is_private || self.guests.contains_key(session);
        unless(is_admitted, "the world is private, and this session has not been admitted")?;
        let seats =
            self.rules.max_players as usize * self.instances.len().max(self.growth().max_instances as usize);
        Ok(unless(self.players.len() < seats.min(MAX_PLAYERS), "the world is full")?)
    }

    pub(super) fn join(&mut self, join: &Join, changes: &mut Changes) -> Verdict {
        let session = &join.session;
        self.check_join(session)?;
        changes.sessions.push(session.clone());
        if let Some(player) = self.players.get_mut(session) {
            if player.join.as_ref().is_some_and(|old| old.visit != join.visit) {
                player.outcomes.clear();
            }
            (player.join, player.stint) = (Some(join.clone()), self.position);
            return Ok(vec![ObjectId::from_bits(player.avatar)]);
        }
        let roomy =
            self.instances().find(|instance| self.population(*instance) < self.rules.max_players as usize);
        let instance = roomy.map_or_else(|| self.add_instance(changes), Ok)?;
        let taken: BTreeSet<_> = self.players.values().map(|player| player.seat).collect();
        let seat = (0..).find(|seat| !taken.contains(seat)).unwrap_or_default();
        let tag = self.guests.get(session).map_or(0, |guest| guest.tag);
        let body = avatar::body(&self.rules, self.start(session, seat), tag)?;
        self.check_room([&body].into_iter())?;
        // Its seat says which mirror its avatar belongs in.
        self.players.insert(
            session.clone(),
            Player { join: Some(join.clone()), seat, stint: self.position, ..Player::default() },
        );
        let id = self.add(body, instance, session, changes);
        self.players.entry(session.clone()).and_modify(|player| player.avatar = id.to_bits());
        self.note(session, id, What::Joined(true));
        Ok(vec![id])
    }

    pub(super) fn leave(&mut self, Leave { session, link, lease }: &Leave, changes: &mut Changes) {
        let join = self.players.get(session).and_then(|player| player.join.as_ref());
        if join.is_some_and(|join| join.link == *link && join.lease == *lease) {
            self.dismiss(session, changes);
        }
    }

    pub(super) fn dismiss(&mut self, session: &str, changes: &mut Changes) {
        let Some(player) = self.players.remove(session) else { return };
        let id = ObjectId::from_bits(player.avatar);
        self.remove(id, changes);
        self.note(session, id, What::Left(true));
        changes.sessions.push(session.into());
    }

    pub(super) fn fold(
        &mut self,
        &Fold { from, into }: &Fold,
        changes: &mut Changes,
    ) -> Result<(), Malformed> {
        let exist = from != 0
            && from != into
            && [from, into].iter().all(|instance| self.instances.contains(instance));
        unless(exist, "there are no such instances")?;
        count(
            "players in an instance",
            self.population(from) + self.population(into),
            self.rules.max_players as usize,
        )?;
        self.instances.remove(&from);
        let inside = self.things().filter(|thing| thing.instance == from);
        for (id, is_kept) in
            inside.map(|thing| (thing.id, self.players.contains_key(&thing.owner))).collect::<Vec<_>>()
        {
            match self.thing_mut(id).filter(|_| is_kept) {
                Some(thing) => thing.instance = into,
                None => self.remove(id, changes),
            }
            changes.things.push(id);
        }
        let mut layout = self.layout.clone();
        layout.version += 1;
        layout.parts.retain(|part| part.instance != from);
        self.lay_out(&layout, changes)
    }

    /// It counts only from the part that has the player, and only once.
    pub(super) fn act(&mut self, part: PartId, deed: &Deed, changes: &mut Changes) {
        let Some((player, avatar)) = self.player(&deed.session) else { return };
        let is_new = player.outcomes.last().is_none_or(|last| last.number < deed.number);
        if avatar.part != part || !is_new || player.join.as_ref().is_none_or(|join| join.visit != deed.visit)
        {
            return;
        }
        let verdict = self.carry_out(deed, (avatar.id, avatar.instance), changes);
        if let Some(Player { outcomes, .. }) = self.players.get_mut(&deed.session) {
            outcomes.drain(..outcomes.len().saturating_sub(MAX_OPEN_ACTIONS - 1));
            outcomes.push(outcome(deed.number, verdict));
        }
        changes.sessions.push(deed.session.clone());
    }

    /// An object that a player may push or remove.
    pub(crate) fn owned(&self, session: &str, bits: u64) -> Result<&super::Thing, Malformed> {
        let thing =
            self.thing(ObjectId::from_bits(bits)).filter(|thing| thing.owner == session && !thing.is_avatar);
        thing.ok_or_else(|| Malformed::new("the player owns no such object"))
    }

    fn carry_out(
        &mut self,
        deed: &Deed,
        (avatar, instance): (ObjectId, u32),
        changes: &mut Changes,
    ) -> Verdict {
        let session = deed.session.as_str();
        match deed.what.ok_or_else(|| Malformed::new("the action is of an unknown kind"))? {
            deed::What::Shot(shot) => {
                let hit = shot.hit.map(ObjectId::from_bits);
                let way = (vector(shot.to) - vector(shot.from)).normalize_or_zero();
                // The point is where the target was, so the blow goes through its centre.
                let blow = push::Impulse { impulse: put_vector(way * self.rules.shot_impulse), point: None };
                if let Some(id) =
                    hit.filter(|id| self.rules.shot_impulse > 0.0 && self.check_pushes(*id, 1).is_ok())
                {
                    self.push(id, push::What::Impulse(blow), changes);
                }
                self.note(session, avatar, What::Shot(shot));
                Ok(hit.into_iter().collect())
            }
            deed::What::Place(place) => {
                let prop = self
                    .props
                    .get(place.prop as usize)
                    .ok_or_else(|| Malformed::new("the world has no such prop"))?;
                let pose = Pose::new(vector(place.position), prop.motion.pose.rotation);
                let motion = Motion { linear_velocity: vector(place.velocity), ..Motion::at_rest(pose) };
                let body = prop.copy(prop.kind, motion, prop.tag, prop.kind != BodyKind::Dynamic)?.into();
                let owned = self.things().filter(|thing| thing.owner == session && !thing.is_avatar).count();
                count("objects of one player", owned + 1, self.rules.max_objects_each as usize)?;
                // What players leave behind must not take the room of those to come.
                count(
                    "objects in a world, with one that is placed",
                    self.things().count() + 1,
                    MAX_OBJECTS - MAX_PLAYERS,
                )?;
                self.check_room([&body].into_iter())?;
                let id = self.add(body, instance, session, changes);
                self.note(session, avatar, What::Placed(id.to_bits()));
                Ok(vec![id])
            }
            deed::What::Push(push) => {
                let id = self.owned(session, push.id)?.id;
                self.check_pushes(id, 1)?;
                self.push(
                    id,
                    push::What::Impulse(push::Impulse { impulse: push.impulse, point: None }),
                    changes,
                );
                Ok(Vec::new())
            }
            deed::What::Remove(bits) => {
                self.remove(self.owned(session, bits)?.id, changes);
                Ok(Vec::new())
            }
        }
    }
}
