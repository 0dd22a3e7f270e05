//! The commands that a game gives a physics group.

use std::time::Duration;

use fogline_physics::MAX_SPEED;
use fogline_protocol::limits::MAX_PENDING_COMMANDS;
use fogline_simulation::refused;

use super::{Driver, PhysicsGroup, with_owner};
use crate::{
    Blueprint, Body, BodyKind, Command, ContactFilter, Joint, JointId, Layers, ObjectId, Pose, Refused, Vec3,
};

impl PhysicsGroup {
    fn issue(&mut self, command: Command) -> Result<(), Refused> {
        if self.pending_orders() >= MAX_PENDING_COMMANDS {
            return Err(Refused::TooMany {
                what: "orders that the game has not read",
                limit: MAX_PENDING_COMMANDS,
            });
        }
        with_owner!(&mut self.driver, owner => owner.issue(command))
    }

    fn push(&mut self, id: ObjectId, impulse: Vec3, point: Option<Vec3>) -> Result<(), Refused> {
        if let Some((body, BodyKind::Dynamic)) = self.body(id).filter(|_| impulse.is_finite()) {
            refused::vector("the velocity that an impulse gives its body", impulse / body.mass, MAX_SPEED)?;
        }
        self.issue(Command::Impulse { id, impulse, point })
    }

    /// Adds a body. Its id can be used in commands at once. A level is a fixed body whose shape is the level.
    pub fn spawn(&mut self, body: Body) -> Result<ObjectId, Refused> {
        let id = with_owner!(&self.driver, owner => owner.next_id());
        self.issue(Command::Spawn { id, body: Blueprint::new(body)?.into() }).map(|()| id)
    }

    /// Removes a body and its joints. What rested on it wakes.
    pub fn remove(&mut self, id: ObjectId) -> Result<(), Refused> {
        self.issue(Command::Remove { id })
    }

    /// Pushes a dynamic body at its centre of mass, in newton seconds. Other kinds ignore it.
    pub fn impulse(&mut self, id: ObjectId, impulse: impl Into<Vec3>) -> Result<(), Refused> {
        self.push(id, impulse.into(), None)
    }

    /// Pushes a dynamic body at a point in the world, which also spins it.
    pub fn impulse_at(
        &mut self,
        id: ObjectId,
        impulse: impl Into<Vec3>,
        point: impl Into<Vec3>,
    ) -> Result<(), Refused> {
        self.push(id, impulse.into(), Some(point.into()))
    }

    /// Pushes dynamic bodies away from `centre`: with all of `impulse` there, and none at `radius`.
    pub fn radial_impulse(
        &mut self,
        centre: impl Into<Vec3>,
        radius: f32,
        impulse: f32,
    ) -> Result<(), Refused> {
        self.issue(Command::RadialImpulse { centre: centre.into(), radius, impulse })
    }

    /// Sets a dynamic body's velocities, in metres and radians a second.
    pub fn set_velocity(
        &mut self,
        id: ObjectId,
        linear: impl Into<Vec3>,
        angular: impl Into<Vec3>,
    ) -> Result<(), Refused> {
        self.issue(Command::SetVelocity { id, linear: linear.into(), angular: angular.into() })
    }

    /// Puts a body elsewhere, meeting nothing on the way. It keeps its velocity.
    pub fn teleport(&mut self, id: ObjectId, pose: impl Into<Pose>) -> Result<(), Refused> {
        self.issue(Command::Teleport { id, pose: pose.into() })
    }

    /// Moves a kinematic body to `pose` at a steady speed, `within` this much simulated time, pushing what
    /// is in the way. To steer one, move it in each frame, over that frame's time or a few frames ahead. It then moves
    /// evenly at any frame rate and on any link.
    pub fn move_kinematic(
        &mut self,
        id: ObjectId,
        pose: impl Into<Pose>,
        within: Duration,
    ) -> Result<(), Refused> {
        let owner_clock = with_owner!(&self.driver, parts => parts.owner_of(id).owner_clock());
        let command = self.move_timer.command(id, pose.into(), within, owner_clock);
        self.issue(command)
    }

    /// Switches a body between dynamic and kinematic.
    pub fn set_kind(&mut self, id: ObjectId, kind: BodyKind) -> Result<(), Refused> {
        self.issue(Command::SetKind { id, kind })
    }

    /// Joins two bodies.
    pub fn join(&mut self, joint: Joint) -> Result<JointId, Refused> {
        let id = JointId(self.joints_made);
        self.issue(Command::Join { id, joint })?;
        self.joints_made += 1;
        Ok(id)
    }

    /// Removes a joint. It is no error if the joint has just broken.
    pub fn unjoin(&mut self, id: JointId) -> Result<(), Refused> {
        if id.0 >= self.joints_made {
            return Err(Refused::UnknownJoint(id));
        }
        self.issue(Command::Unjoin { id })
    }

    /// Sets gravity, in metres a second squared. By default, 9.81 downwards.
    pub fn set_gravity(&mut self, gravity: impl Into<Vec3>) -> Result<(), Refused> {
        self.issue(Command::SetGravity { gravity: gravity.into() })
    }

    /// Reports an event for each contact of at least `min_impulse` newton seconds with a body on one of `layers`. By
    /// default, no contacts are reported.
    pub fn report_contacts(&mut self, layers: Layers, min_impulse: f32) -> Result<(), Refused> {
        self.issue(Command::ReportContacts { filter: ContactFilter::new(layers, min_impulse) })
    }
}
