//! The JSON that describes a world's objects and joints.

use serde::Deserialize;
use utoipa::ToSchema;

/// In metres.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum WorldShape {
    /// Its full size along X, Y and Z.
    Box([f32; 3]),
    /// Its radius.
    Sphere(f32),
    /// Upright. `half_height` is half the distance between the centres of its ends.
    Capsule { half_height: f32, radius: f32 },
    /// The convex hull of 4 to 1,024 points.
    Hull(Vec<[f32; 3]>),
    /// Upright.
    Cylinder { half_height: f32, radius: f32 },
    /// With its tip up, and its origin at half its height.
    Cone { half_height: f32, radius: f32 },
    /// Terrain that is centred on the origin. Each row of `heights` runs along X, and the rows follow one another along Z.
    Heightfield { heights: Vec<Vec<f32>>, width: f32, depth: f32 },
    /// A surface, which may be concave. Each triangle is three indices into `vertices`.
    Mesh { vertices: Vec<[f32; 3]>, triangles: Vec<[u32; 3]> },
}

impl WorldShape {
    /// About how many triangles it has, if it is a heightfield or a mesh.
    fn triangles(&self) -> usize {
        match self {
            Self::Heightfield { heights, .. } => 2 * heights.iter().map(Vec::len).sum::<usize>(),
            Self::Mesh { vertices, triangles } => triangles.len().max(vertices.len()),
            _ => 0,
        }
    }
}

impl WorldBody {
    /// About how many triangles its heightfields and meshes have.
    pub fn triangles(&self) -> usize {
        self.shape.triangles() + self.colliders.iter().map(|it| it.shape.triangles()).sum::<usize>()
    }
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WorldBody {
    pub shape: WorldShape,
    /// Grows a box, a cylinder, a cone or a hull by this many metres on every side, which rounds its edges.
    #[serde(default)]
    pub rounding: f32,
    /// Up to 255 more shapes.
    #[serde(default)]
    pub colliders: Vec<WorldCollider>,
    /// It never moves, and avatars stand on it and are stopped by it. They shove anything else aside.
    #[serde(default)]
    pub fixed: bool,
    #[serde(default)]
    pub position: [f32; 3],
    /// x, y, z, w.
    pub rotation: Option<[f32; 4]>,
    #[serde(default)]
    pub velocity: [f32; 3],
    /// In kilograms. By default 1.
    pub mass: Option<f32>,
    /// In kilograms a cubic metre, in place of `mass`.
    pub density: Option<f32>,
    /// In its own space. By default, that of its shapes.
    pub centre_of_mass: Option<[f32; 3]>,
    /// The world's axes on which no force or contact moves it.
    #[serde(default)]
    pub locked: Vec<WorldAxis>,
    /// By default 1.
    pub gravity_scale: Option<f32>,
    /// By default 0.5.
    pub friction: Option<f32>,
    /// Bounciness, from 0 to 1.
    #[serde(default)]
    pub restitution: f32,
    #[serde(default)]
    pub linear_damping: f32,
    #[serde(default)]
    pub angular_damping: f32,
    /// The collision layers that it is on, as bits. By default 1, which avatars are on.
    pub layers: Option<u32>,
    /// By default, all.
    pub collides_with: Option<u32>,
    /// It stays where it is until something disturbs it.
    #[serde(default)]
    pub asleep: bool,
    /// For the game's own use. Players can read it.
    #[serde(default)]
    pub tag: u64,
}

/// One more shape on an object.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WorldCollider {
    pub shape: WorldShape,
    /// As for the object's own shape.
    #[serde(default)]
    pub rounding: f32,
    /// In the object's space.
    #[serde(default)]
    pub position: [f32; 3],
    /// x, y, z, w.
    pub rotation: Option<[f32; 4]>,
    /// This and the rest are by default those of the object.
    pub density: Option<f32>,
    pub friction: Option<f32>,
    pub restitution: Option<f32>,
    pub layers: Option<u32>,
    pub collides_with: Option<u32>,
}

/// A movement along an axis, or a turn about it.
#[derive(Debug, Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorldAxis {
    X,
    Y,
    Z,
    AngularX,
    AngularY,
    AngularZ,
}

/// A hinge is free on `angular_x`, and a slider on `x`. For a rope or a spring, `x` is the distance between its ends: a
/// rope needs a limit there, and a spring a motor. A generic joint is free on each axis that is not `locked`.
#[derive(Debug, Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorldJointKind {
    Fixed,
    Ball,
    Hinge,
    Slider,
    Rope,
    Spring,
    Generic,
}

/// Where a joint holds one of its objects. Give either `id` or `index`.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WorldJointEnd {
    pub id: Option<u64>,
    /// Counts from 0 through a new world's `objects`, or through the spawns of a batch.
    pub index: Option<u32>,
    /// In the object's space.
    #[serde(default)]
    pub anchor: [f32; 3],
    /// How the joint's axes lie in the object's space, as x, y, z, w. It takes the place of the joint's `axis`.
    pub rotation: Option<[f32; 4]>,
}

/// In metres or radians.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WorldJointLimit {
    pub axis: WorldAxis,
    #[serde(default)]
    pub min: f32,
    pub max: f32,
}

/// Its force is `stiffness` times the error in position, and `damping` times the error in velocity.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WorldJointMotor {
    pub axis: WorldAxis,
    #[serde(default)]
    pub target_position: f32,
    #[serde(default)]
    pub target_velocity: f32,
    #[serde(default)]
    pub stiffness: f32,
    #[serde(default)]
    pub damping: f32,
    /// By default unlimited.
    pub max_force: Option<f32>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WorldJoint {
    pub kind: WorldJointKind,
    pub a: WorldJointEnd,
    pub b: WorldJointEnd,
    /// The direction of the joint's X axis in both objects' spaces. By default their own X.
    pub axis: Option<[f32; 3]>,
    #[serde(default)]
    pub locked: Vec<WorldAxis>,
    #[serde(default)]
    pub limits: Vec<WorldJointLimit>,
    #[serde(default)]
    pub motors: Vec<WorldJointMotor>,
    /// The widest angle between the X axes of its ends, as for a shoulder.
    pub max_swing: Option<f32>,
    /// By default only the objects of a rope or a spring collide with each other.
    pub bodies_collide: Option<bool>,
    /// In newtons.
    pub break_force: Option<f32>,
    /// In newton metres.
    pub break_torque: Option<f32>,
}
