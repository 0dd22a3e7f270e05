//! The commands that a game gives a physics group.

use std::time::Duration;

use fogline_physics::MAX_SPEED;
use fogline_protocol::limits::MAX_PENDING_COMMANDS;
use fogline_simulation::refused;

use super::{PhysicsGroup, with_owner};
use crate::{
    Blueprint, Body, BodyKind, Command, ContactFilter, Field, FieldId, Joint, JointId, Layers,
    MassProperties, ObjectId, Pose, Refused, Solver, Vec3,
};

impl PhysicsGroup {
    pub(super) fn issue(&mut self, command: Command) -> Result<(), Refused> {
        if self.pending_orders() >= MAX_PENDING_COMMANDS {
            return Err(Refused::TooMany {
                what: "orders that the game has not read",
                limit: MAX_PENDING_COMMANDS,
            });
        }
        if let Command::Remove { id } = command {
            self.controls.controlled.remove(&id);
        }
        with_owner!(&mut self.driver, parts, near => match near {
            Some(part) => part.issue(&mut parts.movable, command),
            None => parts.issue(command),
        })
    }

    fn push(&mut self, id: ObjectId, impulse: Vec3, point: Option<Vec3>) -> Result<(), Refused> {
        if let Some(dynamic) = self.dynamic_mass(id).filter(|_| impulse.is_finite()) {
            refused::vector(
                "the velocity that an impulse gives its body",
                impulse / dynamic.mass,
                MAX_SPEED,
            )?;
        }
        self.issue(Command::Impulse { id, impulse, point })
    }

    pub(super) fn dynamic_mass(&self, id: ObjectId) -> Option<MassProperties> {
        self.body(id).filter(|(_, kind)| *kind == BodyKind::Dynamic).and_then(|_| self.mass_properties(id))
    }

    /// Adds a body. Its id can be used in commands at once. A level is a fixed body whose shape is the level.
    pub fn spawn(&mut self, body: Body) -> Result<ObjectId, Refused> {
        let id = with_owner!(&self.driver, owner => owner.next_id());
        self.issue(Command::Spawn { id, body: Blueprint::new(body)?.into() }).map(|()| id)
    }

    /// Gives a body the colliders, mass, settings and tag of `body`. It keeps its id, its kind, its motion and its joints.
    pub fn set_body(&mut self, id: ObjectId, body: Body) -> Result<(), Refused> {
        self.issue(Command::SetBody { id, body: Blueprint::new(body)?.into() })
    }

    /// [Sets](Self::set_body) a body to what `change` makes of it, as in `change_body(id, |body| body.friction(0.1))`.
    pub fn change_body(&mut self, id: ObjectId, change: impl FnOnce(Body) -> Body) -> Result<(), Refused> {
        let (body, _) = self.body(id).ok_or(Refused::UnknownObject(id))?;
        self.set_body(id, change(body.clone()))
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

    /// Spins a dynamic body about its centre of mass, in newton metre seconds about the world's axes.
    pub fn angular_impulse(&mut self, id: ObjectId, impulse: impl Into<Vec3>) -> Result<(), Refused> {
        let impulse = impulse.into();
        if let Some(dynamic) = self.dynamic_mass(id).filter(|_| impulse.is_finite()) {
            let spin = impulse / dynamic.inertia.moments.max_element();
            refused::vector("the spin that an impulse gives its body", spin, MAX_SPEED)?;
        }
        self.issue(Command::AngularImpulse { id, impulse })
    }

    /// Sets the force at a body's centre of mass, and the torque on it, in the world's axes. They act in every step while
    /// the body is dynamic, until they are set again.
    pub fn set_force(
        &mut self,
        id: ObjectId,
        force: impl Into<Vec3>,
        torque: impl Into<Vec3>,
    ) -> Result<(), Refused> {
        self.issue(Command::SetForce { id, force: force.into(), torque: torque.into() })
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

    /// Sets a body's velocities, in metres and radians a second. A kinematic body keeps them, and turns about its origin,
    /// until it is given others or a move.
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

    fn check_made(&self, id: JointId) -> Result<(), Refused> {
        if id.0 < self.joints_made { Ok(()) } else { Err(Refused::UnknownJoint(id)) }
    }

    /// Replaces a joint with another between the same bodies. It is no error if the joint has just broken.
    pub fn set_joint(&mut self, id: JointId, joint: Joint) -> Result<(), Refused> {
        self.check_made(id)?;
        self.issue(Command::SetJoint { id, joint })
    }

    /// [Sets](Self::set_joint) a joint to what `change` makes of it, such as to give its motor another speed.
    pub fn change_joint(&mut self, id: JointId, change: impl FnOnce(Joint) -> Joint) -> Result<(), Refused> {
        match self.joint(id).copied() {
            Some(joint) => self.set_joint(id, change(joint)),
            None => self.check_made(id),
        }
    }

    /// Removes a joint. It is no error if the joint has just broken.
    pub fn unjoin(&mut self, id: JointId) -> Result<(), Refused> {
        self.check_made(id)?;
        self.issue(Command::Unjoin { id })
    }

    /// Adds a force field, such as wind or water, and wakes the bodies in it.
    pub fn add_field(&mut self, field: Field) -> Result<FieldId, Refused> {
        let id = FieldId(self.fields_made);
        self.issue(Command::SetField { id, field })?;
        self.fields_made += 1;
        Ok(id)
    }

    /// Replaces a field.
    pub fn set_field(&mut self, id: FieldId, field: Field) -> Result<(), Refused> {
        self.field(id).ok_or(Refused::UnknownField(id))?;
        self.issue(Command::SetField { id, field })
    }

    /// Removes a field.
    pub fn remove_field(&mut self, id: FieldId) -> Result<(), Refused> {
        self.issue(Command::RemoveField { id })
    }

    /// Sets how the group's contacts and joints are solved.
    pub fn set_solver(&mut self, solver: Solver) -> Result<(), Refused> {
        self.issue(Command::SetSolver { solver })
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
