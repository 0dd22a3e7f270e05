//! Applies the entries about players: joins, leaves and actions, and the instances that players fill.

use std::collections::BTreeSet;

use fogline_physics::BodyKind;
use fogline_protocol::{
    Malformed, Motion, ObjectId, Pose,
    limits::MAX_OBJECTS,
    physics::{put_vector, vector},
    world::{
        AcceptedAction, InstanceMerge, Join, Leave, accepted_action, logged_event::What, push,
        snapshot::Player,
    },
};
use fogline_simulation::refused::{count, require};
use glam::Vec3;

use super::{Changes, Entity, EntryResult, WorldState, outcome};
use crate::{
    PartitionId, avatar,
    rules::{MAX_JOINTS, MAX_OPEN_ACTIONS, MAX_PLAYERS},
};

impl WorldState {
    pub(crate) fn population(&self, instance: u32) -> usize {
        self.players().filter(|avatar| avatar.instance == instance).count()
    }

    /// The centre of an avatar that starts afresh.
    pub(super) fn spawn_position(&self, session: &str, seat: u32) -> Vec3 {
        let points = &self.spec.spawn_points;
        let own = self.guests.get(session).and_then(|guest| guest.position);
        avatar::centre(&self.rules, vector(own.or(points.get(seat as usize % points.len().max(1)).copied())))
    }

    pub(super) fn add_instance(&mut self, changes: &mut Changes) -> Result<u32, Malformed> {
        let instance = self.instances_made;
        let bodies = [self.first_objects.clone(), Vec::from_iter(self.level.clone())].concat();
        self.check_capacity(bodies.iter())?;
        count("joints in a world", self.joints.iter().len() + self.first_joints.len(), MAX_JOINTS)?;
        self.instances_made += 1;
        self.instances.insert(instance);
        let ids: Vec<_> = bodies.into_iter().map(|body| self.add(body, instance, "", changes)).collect();
        for joint in &self.first_joints {
            self.joints.add(joint.with_ids(&ids));
        }
        Ok(instance)
    }

    /// Checks whether a session may join now, as far as that is known without trying.
    pub fn check_join(&self, session: &str) -> Result<(), Malformed> {
        if self.players.contains_key(session) {
            return Ok(());
        }
        let is_admitted = !self.rules.is_private || self.guests.contains_key(session);
        require(is_admitted, "the world is private, and this session has not been admitted")?;
        let capacity =
            self.rules.max_players as usize * self.instances.len().max(self.growth().max_instances as usize);
        Ok(require(self.players.len() < capacity.min(MAX_PLAYERS), "the world is full")?)
    }

    pub(super) fn join(&mut self, join: &Join, changes: &mut Changes) -> EntryResult {
        let session = &join.session;
        self.check_join(session)?;
        changes.sessions.push(session.clone());
        if let Some(player) = self.players.get_mut(session) {
            if player.join.as_ref().is_some_and(|old| old.visit != join.visit) {
                player.outcomes.clear();
            }
            player.join = Some(join.clone());
            player.epoch = self.position;
            return Ok(vec![player.avatar]);
        }
        let with_space =
            self.instances().find(|instance| self.population(*instance) < self.rules.max_players as usize);
        let instance = with_space.map_or_else(|| self.add_instance(changes), Ok)?;
        let taken: BTreeSet<_> = self.players.values().map(|player| player.seat).collect();
        let seat = (0..).find(|seat| !taken.contains(seat)).unwrap_or_default();
        let tag = self.guests.get(session).map_or(0, |guest| guest.tag);
        let body = avatar::body(&self.rules, self.spawn_position(session, seat), tag)?;
        self.check_capacity([&body].into_iter())?;
        // The player is inserted first, because its seat decides which mirror its avatar belongs in.
        self.players.insert(
            session.clone(),
            Player { join: Some(join.clone()), seat, epoch: self.position, ..Player::default() },
        );
        let id = self.add(body, instance, session, changes);
        self.players.entry(session.clone()).and_modify(|player| player.avatar = id.to_bits());
        self.record_event(session, id.to_bits(), What::Joined(true));
        Ok(vec![id.to_bits()])
    }

    pub(super) fn leave(&mut self, Leave { session, link, lease }: &Leave, changes: &mut Changes) {
        let join = self.players.get(session).and_then(|player| player.join.as_ref());
        if join.is_some_and(|join| join.link == *link && join.lease == *lease) {
            self.remove_player(session, changes);
        }
    }

    pub(super) fn remove_player(&mut self, session: &str, changes: &mut Changes) {
        let Some(player) = self.players.remove(session) else { return };
        let id = ObjectId::from_bits(player.avatar);
        self.remove(id, changes);
        self.record_event(session, id.to_bits(), What::Left(true));
        let tick = self.tick as f64;
        self.shots_paid_until.retain(|_, paid_until| *paid_until > tick);
        changes.sessions.push(session.into());
    }

    pub(crate) fn shots_paid_until(&self, session: &str) -> f64 {
        self.shots_paid_until.get(session).copied().unwrap_or_default()
    }

    /// The instances that have an object which the backend has spawned, and which has no owner to go with, or is
    /// jointed to one that has none.
    pub(crate) fn instances_with_spawned(&self) -> BTreeSet<u32> {
        let stays = |entity: &&Entity| !entity.is_disposable && entity.owner.is_empty();
        self.entities()
            .filter(stays)
            .map(|entity| entity.instance)
            .chain(self.instances_with_tied_objects())
            .collect()
    }

    pub(super) fn merge_instances(
        &mut self,
        &InstanceMerge { from, into, as_of }: &InstanceMerge,
        changes: &mut Changes,
    ) -> Result<(), Malformed> {
        let exist = from != 0
            && from != into
            && [from, into].iter().all(|instance| self.instances.contains(instance));
        require(exist, "there are no such instances")?;
        let is_new =
            |entity: &Entity| entity.instance == from && entity.owner.is_empty() && entity.since > as_of;
        let is_tied = self.instances_with_tied_objects().any(|instance| instance == from);
        require(
            as_of == 0 || !(is_tied || self.entities().any(is_new)),
            "the instance has changed meanwhile",
        )?;
        count(
            "players in an instance",
            self.population(from) + self.population(into),
            self.rules.max_players as usize,
        )?;
        self.instances.remove(&from);
        let inside = self.entities().filter(|entity| entity.instance == from);
        let is_kept = |entity: &Entity| {
            self.players.contains_key(&entity.owner) || as_of > 0 && !entity.owner.is_empty()
        };
        for (id, is_kept) in inside.map(|entity| (entity.id, is_kept(entity))).collect::<Vec<_>>() {
            match self.entity_mut(id).filter(|_| is_kept) {
                Some(entity) => entity.instance = into,
                None => self.remove(id, changes),
            }
            changes.entities.push(id);
        }
        let mut layout = self.layout.clone();
        layout.version += 1;
        layout.partitions.retain(|partition| partition.instance != from);
        self.apply_layout(&layout, changes)
    }

    /// Applies a player's action. It counts only once, and only if it comes from the partition that has the avatar.
    pub(super) fn apply_action(
        &mut self,
        partition: PartitionId,
        accepted_action: &AcceptedAction,
        changes: &mut Changes,
    ) {
        let Some((player, avatar)) = self.player(&accepted_action.session) else { return };
        let is_new = player.outcomes.last().is_none_or(|last| last.number < accepted_action.number);
        if avatar.partition != partition
            || !is_new
            || player.join.as_ref().is_none_or(|join| join.visit != accepted_action.visit)
        {
            return;
        }
        let result = self.execute_action(accepted_action, avatar.id, avatar.instance, changes);
        if let Some(Player { outcomes, .. }) = self.players.get_mut(&accepted_action.session) {
            outcomes.drain(..outcomes.len().saturating_sub(MAX_OPEN_ACTIONS - 1));
            outcomes.push(outcome(accepted_action.number, result));
        }
        changes.sessions.push(accepted_action.session.clone());
    }

    /// Looks up an object that the player may push or remove.
    pub(crate) fn owned(&self, session: &str, bits: u64) -> Result<&Entity, Malformed> {
        let entity = self
            .entity(ObjectId::from_bits(bits))
            .filter(|entity| entity.owner == session && !entity.is_avatar);
        entity.ok_or_else(|| Malformed::new("the player owns no such object"))
    }

    fn execute_action(
        &mut self,
        accepted_action: &AcceptedAction,
        avatar: ObjectId,
        instance: u32,
        changes: &mut Changes,
    ) -> EntryResult {
        let session = accepted_action.session.as_str();
        match accepted_action.what.ok_or_else(|| Malformed::new("the action is of an unknown kind"))? {
            accepted_action::What::Shot(shot) => {
                let hit = shot.hit.map(ObjectId::from_bits);
                let direction = (vector(shot.to) - vector(shot.from)).normalize_or_zero();
                // The hit point is where the target was in the past, so the impulse goes through its centre instead.
                let impulse =
                    push::Impulse { impulse: put_vector(direction * self.rules.shot_impulse), point: None };
                if let Some(id) =
                    hit.filter(|id| self.rules.shot_impulse > 0.0 && self.check_pushes(*id, 1).is_ok())
                {
                    self.push(id, push::What::Impulse(impulse), changes);
                }
                self.record_event(session, avatar.to_bits(), What::Shot(shot));
                if accepted_action.shots_paid_until > 0.0 {
                    self.shots_paid_until.insert(session.into(), accepted_action.shots_paid_until);
                }
                Ok(shot.hit.into_iter().collect())
            }
            accepted_action::What::Place(place) => {
                let prop = self
                    .props
                    .get(place.prop as usize)
                    .ok_or_else(|| Malformed::new("the world has no such prop"))?;
                let pose = Pose::new(vector(place.position), prop.motion.pose.rotation);
                let motion = Motion { linear_velocity: vector(place.velocity), ..Motion::at_rest(pose) };
                let body = prop.copy(prop.kind, motion, prop.tag, prop.kind != BodyKind::Dynamic)?.into();
                let owned =
                    self.entities().filter(|entity| entity.owner == session && !entity.is_avatar).count();
                count("objects of one player", owned + 1, self.rules.max_objects_each as usize)?;
                // Placed objects must leave enough capacity for the avatars of players who join later.
                count(
                    "objects in a world, with one that is placed",
                    self.entities().count() + 1,
                    MAX_OBJECTS - MAX_PLAYERS,
                )?;
                self.check_capacity([&body].into_iter())?;
                let id = self.add(body, instance, session, changes);
                self.record_event(session, avatar.to_bits(), What::Placed(id.to_bits()));
                Ok(vec![id.to_bits()])
            }
            accepted_action::What::Push(push) => {
                let id = self.owned(session, push.id)?.id;
                self.check_pushes(id, 1)?;
                self.push(
                    id,
                    push::What::Impulse(push::Impulse { impulse: push.impulse, point: None }),
                    changes,
                );
                Ok(Vec::new())
            }
            accepted_action::What::Remove(bits) => {
                self.remove(self.owned(session, bits)?.id, changes);
                Ok(Vec::new())
            }
        }
    }
}
