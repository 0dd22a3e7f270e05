//! Keeps the agents' components and the crowd's group the same.

use std::f32::consts::PI;

use bevy::{
    platform::collections::{HashMap, HashSet},
    prelude::*,
};
use fogline_sdk::{Agent, AiEvent, AiGroup, Goal, Marker, ObjectId, Refused};

use super::{CrowdEvent, NavAgent, NavGoal, baking::MeshRevision};
use crate::{
    Fogline,
    convert::{ToBevy, ToSdk},
};

#[derive(Debug)]
struct Member {
    /// `None` while the SDK refuses it.
    id: Option<ObjectId>,
    agent: NavAgent,
    /// The goal that the SDK has been given.
    goal: Option<Goal>,
    /// The translation that the plug-in last left it with.
    left: Vec3,
}

#[derive(Debug, Default)]
pub(super) struct Roster {
    members: HashMap<Entity, Member>,
    /// The markers of the targets that are not agents, each with where it was last sent.
    markers: HashMap<Entity, (ObjectId, Vec3)>,
    /// The agents that have reached their point. One that is added again, for a new radius, is not told so twice.
    arrived: HashSet<Entity>,
}

impl Member {
    /// Follows the game's changes to an agent.
    fn update(
        &mut self,
        crowd: &mut AiGroup,
        entity: Entity,
        agent: NavAgent,
        translation: Vec3,
        has_new_mesh: bool,
    ) -> Result<(), Refused> {
        let old = std::mem::replace(&mut self.agent, agent);
        let has_moved = std::mem::replace(&mut self.left, translation) != translation;
        let feet = (translation - Vec3::Y * agent.height).to_sdk();
        if let Some(id) = self.id.take_if(|_| old.radius != agent.radius) {
            crowd.remove(id)?;
        }
        match self.id {
            None if has_moved || has_new_mesh || old != agent => {
                let NavAgent { radius, speed, acceleration, routing, .. } = agent;
                let spawned =
                    Agent::at(feet).radius(radius).speed(speed).acceleration(acceleration).routing(routing);
                self.goal = None;
                self.id = Some(crowd.spawn(spawned.tag(entity.to_bits()))?);
            }
            None => {}
            Some(id) => {
                if old != agent {
                    crowd.set_speed(id, agent.speed, agent.acceleration)?;
                }
                if old.routing != agent.routing {
                    crowd.set_routing(id, agent.routing)?;
                }
                if has_moved {
                    crowd.teleport(id, feet)?;
                }
            }
        }
        Ok(())
    }
}

impl Roster {
    /// The SDK's goal. An agent whose target is gone stands.
    fn goal(&mut self, crowd: &mut AiGroup, goal: &NavGoal, place: impl Fn(Entity) -> Option<Vec3>) -> Goal {
        let mut object = |target: Entity| match self.members.get(&target) {
            Some(member) => member.id,
            None if let Some((marker, _)) = self.markers.get(&target) => Some(*marker),
            None => {
                let position = place(target)?;
                let marker = crowd.add_marker(Marker::at(position.to_sdk())).ok()?;
                self.markers.insert(target, (marker, position));
                Some(marker)
            }
        };
        match *goal {
            NavGoal::Stop => Goal::Stop,
            NavGoal::GoTo(point) => Goal::GoTo(point.to_sdk()),
            NavGoal::Patrol(ref points) => Goal::Patrol(points.iter().map(|point| point.to_sdk()).collect()),
            NavGoal::Follow { target, distance } => {
                object(target).map_or(Goal::Stop, |target| Goal::Follow { target, distance })
            }
            NavGoal::Flee { target, distance } => {
                object(target).map_or(Goal::Stop, |target| Goal::Flee { target, distance })
            }
        }
    }
}

pub(super) fn sync(
    mut fogline: ResMut<Fogline>,
    mut roster: Local<Roster>,
    mut agents: Query<(Entity, &NavAgent, Ref<NavGoal>, &mut Transform)>,
    targets: Query<&GlobalTransform>,
    time: Res<Time>,
    mesh: Res<MeshRevision>,
    mut events: MessageWriter<CrowdEvent>,
) {
    let Some(crowd) = fogline.crowd_mut() else { return };
    let place = |target| targets.get(target).ok().map(GlobalTransform::translation);
    for (_, gone) in roster.members.extract_if(|entity, _| !agents.contains(*entity)) {
        _ = gone.id.map(|id| crowd.remove(id));
    }
    roster.arrived.retain(|entity| agents.contains(*entity));
    let mut refusals = Vec::new();
    for (entity, agent, _, mut transform) in &mut agents {
        let new = || Member { id: None, agent: *agent, goal: None, left: Vec3::NAN };
        let member = roster.members.entry(entity).or_insert_with(new);
        let is_placed_by_game = member.left != transform.translation;
        refusals.extend(
            member
                .update(crowd, entity, *agent, transform.translation, mesh.is_changed())
                .err()
                .map(|it| (entity, it)),
        );
        if let Some(pose) = member.id.and_then(|id| crowd.pose(id)).filter(|_| !is_placed_by_game) {
            member.left = pose.position.to_bevy() + Vec3::Y * agent.height;
            // The SDK's agents face +Z, and Bevy's forward is -Z.
            let rotation = pose.rotation.to_bevy() * Quat::from_rotation_y(PI);
            transform.set_if_neq(Transform { translation: member.left, rotation, scale: transform.scale });
        }
    }
    let mut followed = HashSet::new();
    for (entity, _, wanted, _) in &agents {
        if let NavGoal::Follow { target, .. } | NavGoal::Flee { target, .. } = *wanted {
            followed.insert(target);
        }
        let goal = roster.goal(crowd, &wanted, place);
        let Roster { members, arrived, .. } = &mut *roster;
        if let Some(Member { id: Some(id), goal: sent, .. }) = members.get_mut(&entity)
            && sent.as_ref() != Some(&goal)
        {
            if sent.replace(goal.clone()).is_some() || wanted.is_changed() {
                arrived.remove(&entity);
            }
            refusals.extend(crowd.set_goal(*id, goal).err().map(|it| (entity, it)));
        }
    }
    roster.markers.retain(|target, (marker, sent)| {
        match place(*target).filter(|_| followed.contains(target)) {
            Some(position) => {
                if std::mem::replace(sent, position) != position {
                    _ = crowd.move_marker(*marker, position.to_sdk(), time.delta());
                }
                true
            }
            None => crowd.remove(*marker).is_err(),
        }
    });
    events.write_batch(
        refusals
            .into_iter()
            .map(|(agent, refused)| CrowdEvent::Refused { agent, reason: refused.to_string() }),
    );
    while let Some(event) = crowd.next_event() {
        let entity = |id| crowd.tag(id).and_then(Entity::try_from_bits);
        match event {
            AiEvent::Arrived { agent, .. } if let Some(entity) = entity(agent) => {
                let is_patrolling = matches!(crowd.goal(agent), Some(Goal::Patrol(_)));
                if is_patrolling || roster.arrived.insert(entity) {
                    events.write(CrowdEvent::Arrived(entity));
                }
            }
            AiEvent::NoPath { agent, .. } => _ = events.write_batch(entity(agent).map(CrowdEvent::NoPath)),
            AiEvent::LinkStarted { agent, tag, duration, .. } => {
                let pair = entity(agent).zip(Entity::try_from_bits(tag));
                events.write_batch(pair.map(|(agent, link)| CrowdEvent::LinkStarted {
                    agent,
                    link,
                    duration,
                }));
            }
            AiEvent::LinkEnded { agent, tag, .. } => {
                let pair = entity(agent).zip(Entity::try_from_bits(tag));
                events.write_batch(pair.map(|(agent, link)| CrowdEvent::LinkEnded { agent, link }));
            }
            _ => {}
        }
    }
}
