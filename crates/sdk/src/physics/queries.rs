//! Questions about the bodies on screen, and the character controller, which is built on them.

use std::time::Duration;

use fogline_physics::QueryTree;
use fogline_simulation::refused::require;

use super::PhysicsGroup;
use crate::{
    BodyKind, Character, CharacterCollision, Hit, Layers, ObjectId, Pose, Quat, Ray, Refused, Shape, Vec3,
};

/// A character does not push what it meets at a normal that is steeper than this, such as what it stands on.
const MAX_PUSH_NORMAL_Y: f32 = 0.7;

impl PhysicsGroup {
    fn tree(&self) -> &QueryTree {
        self.query_tree.get(|tree| {
            tree.update(self.poses().filter_map(|(id, pose)| {
                // A body whose spawn is only predicted is not yet in the shown description.
                let blueprint = self
                    .parts()
                    .find_map(|(_, shown, intended)| shown.blueprint(id).or_else(|| intended.blueprint(id)));
                Some((id, pose, blueprint?))
            }));
        })
    }

    /// The first body on screen that a ray meets.
    pub fn cast_ray(&self, ray: Ray) -> Result<Option<Hit>, Refused> {
        self.tree().cast_ray(ray)
    }

    /// The first body on screen that a shape meets, as it moves along `ray` with this rotation.
    pub fn cast_shape(&self, shape: &Shape, rotation: Quat, ray: Ray) -> Result<Option<Hit>, Refused> {
        self.tree().cast_shape(shape, rotation, ray)
    }

    /// The bodies on screen that a shape at `pose` touches, by a solid collider on any of `layers`.
    pub fn overlap(
        &self,
        shape: &Shape,
        pose: impl Into<Pose>,
        layers: Layers,
    ) -> Result<Vec<ObjectId>, Refused> {
        self.tree().overlap(shape, pose.into(), layers)
    }

    /// Moves a character by as much of `displacement` as the bodies on screen allow, and returns those that it then
    /// touches. Call it once a frame, with the fall of that frame in `displacement`, and its simulated time as `elapsed`.
    ///
    /// The character is moved at once, wherever the group runs. It pushes dynamic bodies, and its own body follows it, by
    /// ordinary commands. [Control](Self::set_controlled) that body, and those have no lag either.
    pub fn move_character(
        &mut self,
        character: &mut Character,
        displacement: impl Into<Vec3>,
        elapsed: Duration,
    ) -> Result<Vec<CharacterCollision>, Refused> {
        let displacement = displacement.into();
        let mut moved = *character;
        let collisions = self.tree().move_character(&mut moved, displacement)?;
        if let Some(id) = character.body {
            let (_, kind) = self.body(id).ok_or(Refused::UnknownObject(id))?;
            require(kind == BodyKind::Kinematic, "a character's body must be kinematic")?;
            let rotation = self.pose(id).unwrap_or_default().rotation;
            self.move_kinematic(id, Pose::new(moved.position, rotation), elapsed)?;
        }
        *character = moved;
        let seconds = elapsed.as_secs_f32();
        for collision in collisions.iter().filter(|it| seconds > 0.0 && it.normal.y.abs() < MAX_PUSH_NORMAL_Y)
        {
            if let Some(impulse) =
                self.push_from(collision, displacement / seconds, character.strength * seconds)
            {
                // The body may have been removed by a command that has yet to show.
                _ = self.impulse(collision.id, impulse);
            }
        }
        Ok(collisions)
    }

    /// The level impulse that brings a dynamic body up to a character's velocity, or `most` of that.
    fn push_from(&self, collision: &CharacterCollision, velocity: Vec3, most: f32) -> Option<Vec3> {
        let direction = -collision.normal.with_y(0.0).try_normalize()?;
        let closing = (velocity - self.motion(collision.id)?.linear_velocity).dot(direction);
        let needed = closing * self.dynamic_mass(collision.id)?.mass;
        // A light body gets all that it needs from one push, so the next must wait until that one shows.
        let may_push = needed > most || self.is_near(collision.id) || self.owner().is_confirmed(collision.id);
        (needed > 0.0 && most > 0.0 && may_push).then(|| direction * needed.min(most))
    }
}
