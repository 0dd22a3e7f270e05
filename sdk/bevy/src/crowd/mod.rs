//! Agents that find their own way over the scene's fixed colliders, as one AI group of the SDK.

mod agents;
mod baking;
mod obstacles;
mod routes;

use std::time::Duration;

use bevy::{platform::collections::HashMap, prelude::*, transform::TransformSystems};
use bevy_rapier3d::prelude::{Group, PhysicsSet};
use fogline_sdk::{AgentKind, Area, AreaCosts, BakeSettings, Link, Routing};

use crate::Fogline;

/// Makes an entity walk by itself to its [`NavGoal`], round walls and other agents. The plug-in writes its `Transform`,
/// so it should have no parent. Setting its translation teleports it.
#[derive(Component, Debug, Clone, Copy, PartialEq)]
#[require(NavGoal, Transform)]
pub struct NavAgent {
    /// In metres.
    pub radius: f32,
    /// Its top speed, in metres a second.
    pub speed: f32,
    /// In metres a second squared.
    pub acceleration: f32,
    /// How far the entity's origin is above its feet, in metres.
    pub height: f32,
    /// Its kind, which chooses its [`NavCosts`], and whether it takes partial paths.
    pub routing: Routing,
}

impl Default for NavAgent {
    fn default() -> Self {
        let fogline_sdk::Agent { radius, speed, acceleration, routing, .. } =
            fogline_sdk::Agent::at([0.0; 3]);
        Self { radius, speed, acceleration, height: 0.0, routing }
    }
}

/// What a [`NavAgent`] is doing.
#[derive(Component, Debug, Clone, Default, PartialEq)]
pub enum NavGoal {
    /// It stands.
    #[default]
    Stop,
    /// It takes the cheapest way to a point.
    GoTo(Vec3),
    /// It walks to each point in turn, and round again.
    Patrol(Vec<Vec3>),
    /// It keeps up with any entity that has a `Transform`.
    Follow {
        /// The entity.
        target: Entity,
        /// How near it comes, in metres.
        distance: f32,
    },
    /// It runs from any entity that has a `Transform`.
    Flee {
        /// The entity.
        target: Entity,
        /// How far it runs, in metres.
        distance: f32,
    },
}

/// Gives an area to whatever is walkable on an entity's fixed collider.
#[derive(Component, Debug, Clone, Copy, PartialEq)]
pub struct NavArea(pub Area);

/// Gives an area to the ground in an upright box round an entity. The box is scaled with the entity, and turned with it
/// about Y.
#[derive(Component, Debug, Clone, Copy, PartialEq)]
#[require(Transform)]
pub struct NavVolume {
    /// The box's whole size.
    pub size: Vec3,
    /// The area.
    pub area: Area,
}

/// A jump, a drop, a ladder or a lift. Its ends are in the world's space, and the plug-in sets its tag. Change `is_open`
/// to switch it.
#[derive(Component, Debug, Clone, Copy, PartialEq)]
pub struct NavLink(pub Link);

/// What each area costs each kind of agent. A kind that is left out pays 1 everywhere.
#[derive(Resource, Debug, Clone, Default)]
pub struct NavCosts(pub HashMap<AgentKind, AreaCosts>);

/// Agents avoid the dynamic and kinematic bodies' colliders that are members of any of these collision groups. By
/// default they avoid none.
#[derive(Resource, Debug, Clone, Copy)]
pub struct AvoidedBodies(pub Group);

/// Something that has happened to the crowd.
#[derive(Message, Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum CrowdEvent {
    /// An agent has reached its point or a point of its patrol, or has first caught up with its target.
    Arrived(Entity),
    /// An agent's goal cannot be reached.
    NoPath(Entity),
    /// An agent or its goal cannot be simulated, as when it is not on walkable ground. It is tried again when it or the mesh changes.
    Refused {
        /// The agent.
        agent: Entity,
        /// Why, as text for people.
        reason: String,
    },
    /// An agent has started over a [`NavLink`]. The plug-in moves it, and the game can play an animation.
    LinkStarted {
        /// The agent.
        agent: Entity,
        /// The link's entity.
        link: Entity,
        /// How long the agent will take.
        duration: Duration,
    },
    /// An agent has got over a [`NavLink`], or has been teleported off it.
    LinkEnded {
        /// The agent.
        agent: Entity,
        /// The link's entity.
        link: Entity,
    },
    /// A [`NavLink`] cannot be used, as when an end is off the mesh. It is tried again when it or the mesh changes.
    LinkRefused {
        /// The link's entity.
        link: Entity,
        /// Why, as text for people.
        reason: String,
    },
    /// Some [`NavCosts`] cannot be used. The text says why.
    CostsRefused(String),
    /// The fixed colliders give no navigation mesh. The text says why.
    NoMesh(String),
}

/// How the navigation mesh is baked. Changing it bakes the mesh again.
#[derive(Resource, Debug, Clone, Default)]
pub struct CrowdSettings(pub BakeSettings);

pub(crate) fn build(app: &mut App) {
    let systems = (baking::bake, routes::sync_costs, routes::sync_links, obstacles::sync, agents::sync)
        .chain()
        .run_if(resource_exists::<Fogline>);
    app.add_message::<CrowdEvent>()
        .init_resource::<CrowdSettings>()
        .init_resource::<NavCosts>()
        .init_resource::<baking::MeshRevision>()
        .insert_resource(AvoidedBodies(Group::NONE))
        .add_systems(PostUpdate, systems.before(PhysicsSet::SyncBackend).before(TransformSystems::Propagate));
}
