//! Character controllers: a game's own [`Character`] among the bodies on screen, and a world's avatars on its [`Ground`].

mod capsule;
mod ground;

use capsule::{Gait, MAX_STEP_RADII, SUBSTEP_RADII};
use fogline_protocol::{ObjectId, Pose};
use fogline_simulation::{
    Refused,
    refused::{self, MAX_METRES, number, vector},
};
use glam::Vec3;
pub use ground::{CharacterInput, CharacterState, Ground};
use rapier3d::parry::bounding_volume::{Aabb, BoundingVolume};

use crate::{Layers, QueryTree, Shape, to_rapier};

/// Bounds the work of one move.
const MAX_SUBSTEPS: f32 = 1_000.0;

/// An upright capsule that walks: it slides along walls, climbs steps and slopes, and rides on what it stands on.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Character {
    /// The capsule's radius, in metres.
    pub radius: f32,
    /// The capsule's whole height, which is at least twice its radius.
    pub height: f32,
    /// Where its centre is. To put it elsewhere, set this and clear `ground`.
    pub position: Vec3,
    /// The steepest slope that it can stand on, in radians. 50° by default.
    pub max_slope: f32,
    /// The highest step that it climbs or walks down. At most, and by default, 0.85 of its radius.
    pub step_height: f32,
    /// The most force with which it pushes a dynamic body, in newtons. 500 by default.
    pub strength: f32,
    /// It walks through colliders that are on none of these layers. All by default.
    pub collides_with: Layers,
    /// A kinematic body that is moved with it, so that sensors, rays and other bodies meet it.
    pub body: Option<ObjectId>,
    /// The body that it stood on after its last move, and where that body then was.
    pub ground: Option<(ObjectId, Pose)>,
}

/// A body that a character touches.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct CharacterCollision {
    /// The body.
    pub id: ObjectId,
    /// The body's nearest point, in the world.
    pub point: Vec3,
    /// The normal there, which points at the character.
    pub normal: Vec3,
}

impl Character {
    /// A character of this radius and whole height, at the origin.
    pub fn new(radius: f32, height: f32) -> Self {
        Self {
            radius,
            height,
            position: Vec3::ZERO,
            max_slope: 50_f32.to_radians(),
            step_height: MAX_STEP_RADII * radius,
            strength: 500.0,
            collides_with: Layers::ALL,
            body: None,
            ground: None,
        }
    }

    /// Puts its centre here.
    #[must_use]
    pub fn at(self, position: impl Into<Vec3>) -> Self {
        Self { position: position.into(), ground: None, ..self }
    }

    /// Sets the kinematic body that is moved with it.
    #[must_use]
    pub fn body(self, id: ObjectId) -> Self {
        Self { body: Some(id), ..self }
    }

    fogline_protocol::setters! { max_slope: f32, step_height: f32, strength: f32, collides_with: Layers }

    /// Its capsule, for the body that is moved with it.
    pub fn shape(&self) -> Shape {
        Shape::capsule(self.height / 2.0 - self.radius, self.radius)
    }

    /// Whether it stood on something after its last move.
    pub fn is_grounded(&self) -> bool {
        self.ground.is_some()
    }

    fn gait(&self) -> Result<Gait, Refused> {
        let Self { radius, height, .. } = *self;
        number("a character's radius", radius, 0.01..=100.0)?;
        number("a character's height", height, 2.0 * radius..=20.0 * radius)?;
        number("a character's steepest slope", self.max_slope, 0.01..=85_f32.to_radians())?;
        number("a character's step height", self.step_height, 0.0..=MAX_STEP_RADII * radius)?;
        number("a character's strength", self.strength, 0.0..=1e9)?;
        vector("a character's position", self.position, MAX_METRES)?;
        self.ground.iter().try_for_each(|(_, pose)| refused::pose(pose))?;
        Ok(Gait {
            radius,
            height,
            step_radii: self.step_height / radius,
            min_ground_normal_y: self.max_slope.cos(),
        })
    }
}

impl QueryTree {
    /// Where a character's ground has carried it since its last move. A teleport of the ground leaves it behind.
    fn carried(&self, character: &Character) -> Option<Vec3> {
        let (id, then) = character.ground?;
        let now = self.get(id)?.pose;
        let carried =
            to_rapier(now).transform_point(to_rapier(then).inverse_transform_point(character.position));
        Some(carried).filter(|carried| now != then && carried.distance(character.position) < character.height)
    }

    /// Moves a character by as much of `displacement` as the bodies allow, and returns those that it then touches.
    pub fn move_character(
        &self,
        character: &mut Character,
        displacement: Vec3,
    ) -> Result<Vec<CharacterCollision>, Refused> {
        let gait = character.gait()?;
        vector("a character's displacement", displacement, MAX_SUBSTEPS * SUBSTEP_RADII * gait.radius)?;
        let from = self.carried(character).unwrap_or(character.position);
        let way = Aabb::from_points([from, from + displacement])
            .loosened(gait.height + displacement.length() / 2.0);
        let mut owners = Vec::new();
        let mut solids = Vec::new();
        for placed in self.near(way).filter(|placed| Some(placed.id) != character.body) {
            for (pose, collider) in placed.body.placed(placed.pose) {
                if !collider.is_sensor && collider.layers.intersects(character.collides_with) {
                    owners.push(placed);
                    solids.push((pose, &**collider.shape()));
                }
            }
        }
        let is_standing = character.is_grounded() && displacement.y <= 0.0;
        let arrival = gait.travel(&solids, from, displacement, is_standing);

        let collisions = owners.iter().zip(&solids).filter_map(|(placed, solid)| {
            let (point, normal) = gait.touch(solid, arrival.centre)?;
            Some(CharacterCollision { id: placed.id, point, normal })
        });
        let collisions: Vec<_> = collisions.collect();
        let underfoot =
            collisions.iter().min_by(|a, b| a.point.y.total_cmp(&b.point.y)).filter(|_| arrival.is_grounded);
        character.position = arrival.centre;
        character.ground =
            underfoot.and_then(|ground| self.get(ground.id)).map(|placed| (placed.id, placed.pose));
        Ok(collisions)
    }
}
