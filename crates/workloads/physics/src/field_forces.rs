//! Works out the force and the torque that a field puts on a body.

use fogline_protocol::Pose;
use glam::{Mat3, Vec3};
use rapier3d::{
    parry::{bounding_volume::Aabb, query::PointQuery},
    prelude::RigidBody,
};

use crate::{Blueprint, Falloff, Field, FieldKind, origin::Origin};

/// For buoyancy, a body's bounding box is cut into this many cells along each axis.
const CELLS_ALONG: u32 = 4;
const CELLS: u32 = CELLS_ALONG.pow(3);

/// A body's shape, as coarsely as a fluid needs it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Bulk {
    /// The box round the solid colliders, in the body's space.
    bounds: Aabb,
    volume: f32,
    /// One bit for each cell of `bounds` whose centre is inside the body.
    filled: u64,
}

impl Bulk {
    pub(crate) fn of(body: &Blueprint) -> Self {
        let solids = body.built.iter().filter(|collider| !collider.is_sensor);
        let corners = solids.clone().map(|collider| collider.shape().compute_aabb(&collider.offset));
        let bounds = match corners.flat_map(|bounds| [bounds.mins, bounds.maxs]).collect::<Vec<_>>() {
            corners if corners.is_empty() => body.bounds(Pose::IDENTITY),
            corners => Aabb::from_points(corners),
        };
        let whole = Self { bounds, volume: body.volume(), filled: u64::MAX };
        let is_filled = |cell: &u32| {
            let centre = whole.cell_centre(*cell);
            solids
                .clone()
                .any(|collider| PointQuery::contains_point(&**collider.shape(), &collider.offset, centre))
        };
        match (0..CELLS).filter(is_filled).fold(0, |bits, cell| bits | 1 << cell) {
            0 => whole,
            filled => Self { filled, ..whole },
        }
    }

    fn cell_size(&self) -> Vec3 {
        self.bounds.extents() / CELLS_ALONG as f32
    }

    fn cell_centre(&self, cell: u32) -> Vec3 {
        let steps =
            [1, CELLS_ALONG, CELLS_ALONG * CELLS_ALONG].map(|stride| (cell / stride % CELLS_ALONG) as f32);
        self.bounds.mins + (Vec3::from(steps) + 0.5) * self.cell_size()
    }
}

/// A force at a body's centre of mass, and a torque.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Wrench {
    pub(crate) force: Vec3,
    pub(crate) torque: Vec3,
}

impl Wrench {
    /// Makes this the force and the torque that Rapier puts on a body in each step. It does not wake the body.
    pub(crate) fn set_on(self, body: &mut RigidBody) {
        body.reset_forces(false);
        body.reset_torques(false);
        body.add_force(self.force, false);
        body.add_torque(self.torque, false);
    }
}

impl std::ops::AddAssign for Wrench {
    fn add_assign(&mut self, other: Self) {
        self.force += other.force;
        self.torque += other.torque;
    }
}

/// The step that forces are worked out for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FieldStep {
    pub(crate) seconds: f32,
    pub(crate) gravity: Vec3,
    pub(crate) origin: Origin,
}

impl Field {
    /// What the field does to a body that is near it. `bulk` is called only for a fluid.
    pub(crate) fn wrench(&self, body: &RigidBody, bulk: impl FnOnce() -> Bulk, step: FieldStep) -> Wrench {
        let region = self.region().translated(-step.origin.0);
        let position = body.center_of_mass();
        let force = match self.kind {
            FieldKind::Water { density, current, drag } => {
                return Water { region, density, current, drag }.wrench(body, bulk(), step);
            }
            _ if !region.contains_local_point(position) => Vec3::ZERO,
            FieldKind::Acceleration(acceleration) => acceleration * body.mass(),
            FieldKind::Attraction { centre, radius, acceleration, falloff } => {
                let (direction, distance) = (centre - step.origin.0 - position).normalize_and_length();
                let share = match falloff {
                    _ if distance >= radius || distance == 0.0 => 0.0,
                    Falloff::None => 1.0,
                    Falloff::Linear => 1.0 - distance / radius,
                    Falloff::InverseSquare => distance.max(1.0).powi(-2),
                };
                direction * (acceleration * share * body.mass())
            }
            FieldKind::Wind { velocity, density } => {
                let flow = velocity - body.linvel();
                let size = bulk().bounds.extents();
                let faces = Vec3::new(size.y * size.z, size.x * size.z, size.x * size.y);
                let resistance = density / 2.0 * (body.rotation().conjugate() * flow).abs().dot(faces);
                // In one step a light body gains at most the wind's own velocity.
                flow * resistance.min(body.mass() / step.seconds)
            }
        };
        Wrench { force, torque: Vec3::ZERO }
    }
}

struct Water {
    region: Aabb,
    density: f32,
    current: Vec3,
    drag: f32,
}

impl Water {
    /// Each cell of the body is held up and dragged by as much as it is under water, so a raft rights itself.
    fn wrench(&self, body: &RigidBody, bulk: Bulk, step: FieldStep) -> Wrench {
        let cell_mass = self.density * bulk.volume / bulk.filled.count_ones() as f32;
        let cell_height = (Mat3::from_quat(*body.rotation()).abs() * bulk.cell_size()).y.max(1e-4);
        let stiffness = cell_mass * step.gravity.length() / cell_height;
        let mut total = Wrench::default();
        let mut resistance = 0.0;
        for cell in (0..CELLS).filter(|cell| bulk.filled >> cell & 1 == 1) {
            let point = body.position().transform_point(bulk.cell_centre(cell));
            let wet = (0.5 + (self.region.maxs.y - point.y) / cell_height).min(1.0);
            if wet <= 0.0 || !self.region.contains_local_point(point.with_y(point.y.min(self.region.maxs.y)))
            {
                continue;
            }
            let velocity = body.velocity_at_point(point);
            // At the surface, the lift is that of the depth which the cell is about to have.
            let springiness = if wet < 1.0 { stiffness * step.seconds } else { 0.0 };
            let force = wet * cell_mass * (self.drag * (self.current - velocity) - step.gravity)
                - Vec3::Y * springiness * velocity.y;
            total += Wrench { force, torque: (point - body.center_of_mass()).cross(force) };
            resistance += wet * cell_mass * self.drag + springiness;
        }
        // Water would throw a very light body about, so that body answers as if it were heavy enough to be stable. The
        // factor allows for turning, which takes as little as a third of the force that lifting does.
        let heaviness = (3.0 * resistance * step.seconds / body.mass()).max(1.0);
        let weight = step.gravity * (body.gravity_scale() * body.mass());
        Wrench { force: (total.force + weight) / heaviness - weight, torque: total.torque / heaviness }
    }
}
