//! A crowd's ground: a mesh for each size of agent, with the obstacles cut out.

use std::{collections::BTreeMap, sync::Arc};

use fogline_navigation::{Footprint, Heightfield, RectMesh, Spot};
use glam::Vec2;

use crate::{
    CrowdDescription, NavMesh, Obstacle,
    navmesh::{AgentSize, SNAP, SNAP_HEIGHT},
};

/// How far an agent may be shoved to get it out of a new obstacle, beyond its own radius.
const MAX_PUSH_OUT: f32 = 4.0;

/// The obstacles that have come and gone since the last step.
#[derive(Debug, Default)]
pub(crate) struct ObstacleChanges {
    pub(crate) added: Vec<Footprint>,
    pub(crate) removed: Vec<Footprint>,
}

/// The meshes for one size of agent. The two share their memory until there is an obstacle.
#[derive(Debug)]
struct Meshes {
    bare: Arc<RectMesh>,
    with_obstacles: Arc<RectMesh>,
}

#[derive(Debug)]
pub(crate) struct Terrain {
    navmesh: NavMesh,
    meshes: BTreeMap<AgentSize, Meshes>,
    /// The footprints of the obstacles that have been cut out of the meshes.
    footprints: Vec<Footprint>,
    changes: ObstacleChanges,
}

impl Terrain {
    pub(crate) fn new(navmesh: NavMesh) -> Self {
        Self { navmesh, meshes: BTreeMap::new(), footprints: Vec::new(), changes: ObstacleChanges::default() }
    }

    pub(crate) fn field(&self) -> &Heightfield {
        self.navmesh.field()
    }

    /// The mesh, with obstacles, for a size that must have been [prepared](Self::prepare).
    pub(crate) fn mesh(&self, size: AgentSize) -> &Arc<RectMesh> {
        &self.meshes[&size].with_obstacles
    }

    pub(crate) fn prepare(&mut self, size: AgentSize) {
        self.meshes.entry(size).or_insert_with(|| {
            let bare = self.navmesh.mesh(size);
            let mut with_obstacles = self.navmesh.mesh(size);
            if !self.footprints.is_empty() {
                Arc::make_mut(&mut with_obstacles).set_obstacles(&self.footprints, &self.footprints);
            }
            Meshes { bare, with_obstacles }
        });
    }

    /// The memory of the copies of meshes that obstacles call for, and of one more mesh that an agent may need.
    pub(crate) fn held_bytes(&self) -> usize {
        let has_obstacles = !(self.footprints.is_empty() && self.is_up_to_date());
        self.navmesh.mesh_bytes() * (1 + usize::from(has_obstacles) * self.meshes.len())
    }

    pub(crate) fn on_change(&mut self, obstacle: &Obstacle, is_added: bool) {
        let footprint = obstacle.footprint(self.field());
        if is_added {
            self.changes.added.push(footprint);
        } else {
            self.changes.removed.push(footprint);
        }
    }

    pub(crate) fn is_up_to_date(&self) -> bool {
        self.changes.added.is_empty() && self.changes.removed.is_empty()
    }

    /// Cuts the meshes again, once for all the pending changes, and returns those changes.
    pub(crate) fn refresh(&mut self, description: &CrowdDescription) -> Option<ObstacleChanges> {
        if self.is_up_to_date() {
            return None;
        }
        self.meshes.retain(|size, _| description.sizes.contains_key(size));
        self.footprints =
            description.obstacles.values().map(|obstacle| obstacle.footprint(self.field())).collect();
        let changed = [&self.changes.added[..], &self.changes.removed].concat();
        for meshes in self.meshes.values_mut() {
            Arc::make_mut(&mut meshes.with_obstacles).set_obstacles(&self.footprints, &changed);
        }
        Some(std::mem::take(&mut self.changes))
    }

    /// The nearest spot at which an agent can stand. An agent is never moved through a wall to get it out of an
    /// obstacle, so there may be none.
    pub(crate) fn standing_spot(&self, size: AgentSize, at: Vec2, height: f32) -> Option<Spot> {
        let Meshes { bare, with_obstacles: mesh } = &self.meshes[&size];
        let spot = bare.nearest_where((at, height), SNAP + size.radius(), SNAP_HEIGHT, |_| true)?;
        if self.footprints.is_empty() {
            return mesh.nearest_where((spot.at, spot.height), 0.0, SNAP_HEIGHT, |_| true);
        }
        let is_open = |other: Spot| {
            other.at == spot.at && other.height == spot.height
                || bare.has_line_of_sight(spot, mesh.waypoint(other))
        };
        mesh.nearest_where((spot.at, spot.height), MAX_PUSH_OUT + size.radius(), SNAP_HEIGHT, is_open)
    }
}
