//! Agents that find their own way over the scene's fixed colliders, as one AI group of the SDK.

mod agents;
mod baking;

use bevy::{prelude::*, transform::TransformSystems};
use bevy_rapier3d::prelude::PhysicsSet;
use fogline_sdk::BakeSettings;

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
}

impl Default for NavAgent {
    fn default() -> Self {
        let fogline_sdk::Agent { radius, speed, acceleration, .. } = fogline_sdk::Agent::at([0.0; 3]);
        Self { radius, speed, acceleration, height: 0.0 }
    }
}

/// What a [`NavAgent`] is doing.
#[derive(Component, Debug, Clone, Default, PartialEq)]
pub enum NavGoal {
    /// It stands.
    #[default]
    Stop,
    /// It takes the shortest way to a point.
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

/// Something that has happened to the crowd.
#[derive(Message, Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum CrowdEvent {
    /// An agent has reached its point or a point of its patrol, or has first caught up with its target.
    Arrived(Entity),
    /// An agent's goal cannot be reached.
    NoPath(Entity),
    /// An agent or its goal cannot be simulated, as when it is not on walkable ground. It is tried again when it changes.
    Refused {
        /// The agent.
        agent: Entity,
        /// Why, as text for people.
        reason: String,
    },
    /// The fixed colliders give no navigation mesh. The text says why.
    NoMesh(String),
}

/// How the navigation mesh is baked. Changing it bakes the mesh again.
#[derive(Resource, Debug, Clone, Default)]
pub struct CrowdSettings(pub BakeSettings);

pub(crate) fn build(app: &mut App) {
    let systems = (baking::bake, agents::sync).chain().run_if(resource_exists::<Fogline>);
    app.add_message::<CrowdEvent>()
        .init_resource::<CrowdSettings>()
        .add_systems(PostUpdate, systems.before(PhysicsSet::SyncBackend).before(TransformSystems::Propagate));
}
