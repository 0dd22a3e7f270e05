//! Creates a new world's state, and converts a state to and from a snapshot.

use std::{collections::HashSet, sync::Arc};

use fogline_physics::{Blueprint, BodyKind, JointId, Level, Shape, wire};
use fogline_protocol::{
    Malformed, ObjectId,
    limits::MAX_OBJECTS,
    physics::vector,
    world::{
        Push, ShotLimit, Snapshot, WorldSpec,
        snapshot::{self, entity::Pending},
    },
};
use fogline_simulation::{
    Asset, Assets,
    refused::{self, MAX_METRES, count, require},
};

use prost::Message;

use super::{
    Changes, ENTITY_BYTES, Entity, WorldState,
    joints::{EndBody, JointEnd, Joints, PlannedJoint},
    meshes::{Meshes, read_mesh},
    orders::{decode_entity_body, level_body},
};
use crate::{
    layout::Zones,
    log::{check_version, spec_format},
    rules::{self, MAX_JOINTS, MAX_PROPS, MAX_SPAWN_POINTS},
};

impl WorldState {
    /// The first snapshot of a new world, or what is wrong with its spec.
    pub fn initial_snapshot(spec: WorldSpec) -> Result<Snapshot, Malformed> {
        let empty =
            Snapshot { version: spec_format(&spec), position: 1, spec: Some(spec), ..Snapshot::default() };
        let mut world_state = Self::restore(empty)?;
        world_state.add_instance(&mut Changes::default())?;
        Ok(Snapshot { position: 0, ..world_state.snapshot() })
    }

    pub fn snapshot(&self) -> Snapshot {
        let entity = |entity: &Entity| {
            let pending = entity
                .pending
                .iter()
                .map(|&(position, what)| Pending { position, push: Some(Push { what: Some(what) }) });
            snapshot::Entity {
                body: Some(wire::put_whole_body(entity.id, &entity.body, entity.motion)),
                instance: entity.instance,
                partition: entity.partition,
                since: entity.since,
                owner: entity.owner.clone(),
                is_avatar: entity.is_avatar,
                is_disposable: entity.is_disposable,
                has_meshes: !entity.is_level && entity.body.levels().next().is_some(),
                tick: entity.tick,
                upto: entity.upto,
                jumped: entity.jumped,
                pending: pending.collect(),
                avatar_checkpoint: entity.avatar_checkpoint.clone(),
            }
        };
        let shot_limit =
            |(session, &paid_until): (&String, &f64)| ShotLimit { session: session.clone(), paid_until };
        let planned = self.first_objects.iter().chain(&self.props);
        let in_spec: HashSet<_> = planned.flat_map(|body| body.levels()).map(Level::hash).collect();
        let mut meshes: Vec<_> = self.meshes.iter().filter(|mesh| !in_spec.contains(&mesh.hash())).collect();
        meshes.sort_by_key(|mesh| *mesh.hash().as_bytes());
        Snapshot {
            meshes: meshes.into_iter().map(|mesh| mesh.bytes().clone()).collect(),
            version: self.format,
            joints: self.joints.iter().map(|(id, joint)| wire::put_joint(id, joint)).collect(),
            joints_made: self.joints.made,
            position: self.position,
            tick: self.tick,
            spec: Some(self.spec.clone()),
            level: self.level().map(|level| level.bytes().clone()).unwrap_or_default(),
            layout: Some(self.layout.clone()),
            entities: self.entities().map(entity).collect(),
            free: self.free.iter().map(|id| id.to_bits()).collect(),
            players: self.players.values().cloned().collect(),
            guests: self.guests.values().cloned().collect(),
            instances: self.instances().collect(),
            instances_made: self.instances_made,
            events: self.events.clone().into(),
            requests: self.requests.clone().into(),
            shot_limits: self.shots_paid_until.iter().map(shot_limit).collect(),
        }
    }

    pub(crate) fn restore(snapshot: Snapshot) -> Result<Self, Malformed> {
        check_version(snapshot.version)?;
        let mut spec = snapshot.spec.unwrap_or_default();
        // A slice would keep the whole snapshot alive.
        spec.meshes = spec.meshes.iter().map(|mesh| mesh.to_vec().into()).collect();
        let layout = snapshot.layout.unwrap_or_default();
        let rules = spec.rules.unwrap_or_default();
        rules::check(&rules)?;
        rules::check_growth(&spec.growth.unwrap_or_default())?;
        count("props", spec.props.len(), MAX_PROPS)?;
        count("spawn points", spec.spawn_points.len(), MAX_SPAWN_POINTS)?;
        for point in &spec.spawn_points {
            refused::vector("a spawn point", vector(Some(*point)), MAX_METRES / 2.0)?;
        }
        let mut meshes: Assets<Level> =
            spec.meshes.iter().chain(&snapshot.meshes).map(read_mesh).collect::<Result<_, _>>()?;
        Meshes::default().check_room(&meshes)?;
        let level = (!snapshot.level.is_empty()).then(|| Level::unbuilt(snapshot.level)).transpose()?;
        meshes.extend(level.iter().map(|level| (level.hash(), level.clone())));
        let bodies = |list: &str, bodies: &[_]| -> Result<Vec<_>, Malformed> {
            let read = |(at, body)| {
                decode_entity_body(body, &meshes).map_err(|fault| Malformed(format!("{list}[{at}]: {fault}")))
            };
            bodies.iter().enumerate().map(read).collect()
        };
        let indices = snapshot.entities.len() + snapshot.free.len();
        count("objects in a world", indices, MAX_OBJECTS)?;
        let mut entities = vec![None; indices];
        let mut is_taken = vec![false; indices];
        let mut take = |id: ObjectId| {
            let is_new =
                is_taken.get_mut(id.index()).is_some_and(|is_taken| !std::mem::replace(is_taken, true));
            require(is_new, "a snapshot's ids do not fit together").map(|()| id)
        };
        for entity in snapshot.entities {
            let message = entity.body.unwrap_or_default();
            let id = take(ObjectId::from_bits(message.id))?;
            let motion = wire::motion(&message)?;
            let snapshot::Entity {
                instance,
                partition,
                since,
                owner,
                is_avatar,
                is_disposable,
                has_meshes,
                tick,
                upto,
                jumped,
                avatar_checkpoint,
                ..
            } = entity;
            let pending = entity
                .pending
                .iter()
                .filter_map(|pending| Some((pending.position, pending.push?.what?)))
                .collect();
            let body = wire::body(message, &[], &meshes)?;
            entities[id.index()] = Some(Entity {
                id,
                is_level: !has_meshes && body.shape.level().is_some(),
                body,
                instance,
                partition,
                since,
                owner,
                is_avatar,
                is_disposable,
                motion,
                tick,
                upto,
                jumped,
                pending,
                avatar_checkpoint,
            });
        }
        let session = |player: &snapshot::Player| {
            player.join.as_ref().map(|join| join.session.clone()).unwrap_or_default()
        };
        let first_objects: Vec<_> = bodies("objects", &spec.objects)?;
        let props = bodies("props", &spec.props)?;
        let body_bytes = |body: &Arc<Blueprint>| 2 * ENTITY_BYTES + Shape::points_bytes(body.points());
        let objects = entities.iter().flatten().filter(|entity| !entity.is_level).map(|entity| &entity.body);
        let mut kept_meshes = Meshes::default();
        for body in objects.chain(&first_objects).chain(&props) {
            kept_meshes.add(body);
        }
        let mut world_state = Self {
            meshes: kept_meshes,
            format: snapshot.version,
            spec_bytes: spec.encoded_len()
                + Joints::bytes(spec.joints.len())
                + first_objects.iter().chain(&props).map(body_bytes).sum::<usize>(),
            pending_pushes: entities.iter().flatten().map(|entity: &Entity| entity.pending.len()).sum(),
            request_ids: snapshot.requests.iter().map(|outcome| outcome.ids.len()).sum(),
            shots_paid_until: snapshot
                .shot_limits
                .into_iter()
                .map(|limit| (limit.session, limit.paid_until))
                .collect(),
            position: snapshot.position,
            tick: snapshot.tick,
            rules,
            first_joints: plan_joints(&spec, &first_objects)?,
            joints: Joints::default(),
            first_objects,
            props,
            spec,
            level: level.as_ref().map(level_body).transpose()?,
            zones: Zones::new(&layout),
            layout,
            points: entities.iter().flatten().map(|entity: &Entity| entity.body.points()).sum(),
            entities,
            free: snapshot
                .free
                .into_iter()
                .map(|bits| take(ObjectId::from_bits(bits)))
                .collect::<Result<_, _>>()?,
            players: snapshot.players.into_iter().map(|player| (session(&player), player)).collect(),
            guests: snapshot.guests.into_iter().map(|guest| (guest.session.clone(), guest)).collect(),
            instances: snapshot.instances.into_iter().collect(),
            instances_made: snapshot.instances_made,
            events: snapshot.events.into(),
            requests: snapshot.requests.into(),
        };
        count("joints in a world", snapshot.joints.len(), MAX_JOINTS)?;
        world_state.joints.made = snapshot.joints_made;
        for message in snapshot.joints {
            let id = JointId(message.id);
            let joint = wire::joint(message)?;
            let is_new = id.0 <= snapshot.joints_made && world_state.joints.get(id).is_none();
            let has_bodies = joint.bodies.iter().all(|body| world_state.entity(*body).is_some());
            require(is_new && has_bodies, "a snapshot's ids do not fit together")?;
            world_state.joints.insert(id, joint);
        }
        world_state.gather_assemblies(&mut Changes::default());
        Ok(world_state)
    }
}

fn plan_joints(spec: &WorldSpec, objects: &[Arc<Blueprint>]) -> Result<Vec<PlannedJoint>, Malformed> {
    count("joints in a world", spec.joints.len(), MAX_JOINTS)?;
    let find = |end| match end {
        JointEnd::Index(index) => {
            let body =
                objects.get(index).ok_or_else(|| Malformed(format!("there is no objects[{index}]")))?;
            Ok(EndBody { instance: 0, is_fixed: body.kind == BodyKind::Static })
        }
        JointEnd::Id(_) => Err(Malformed::new("a new world's objects have no ids yet: give an index")),
    };
    let plan = |(at, joint)| {
        PlannedJoint::new(joint, find).map_err(|fault| Malformed(format!("joints[{at}]: {fault}")))
    };
    spec.joints.iter().enumerate().map(plan).collect()
}
