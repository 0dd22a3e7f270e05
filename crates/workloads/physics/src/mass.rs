//! A body's mass, centre of mass and inertia, and how they follow from its colliders.

use std::ops::Add;

use fogline_protocol::Pose;
use fogline_simulation::{
    Refused,
    refused::{self, number, require},
};
use glam::{Quat, Vec3};
use rapier3d::dynamics::MassProperties as RapierMass;

use crate::{Blueprint, BodyKind, blueprint::BuiltCollider, body::MASSES};

/// A body's resistance to turning about its centre of mass.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Inertia {
    /// The three principal moments, in kg·m².
    pub moments: Vec3,
    /// The rotation from the principal axes to the body's own.
    pub axes: Quat,
}

impl Inertia {
    /// Inertia with these principal moments, about axes that are turned by `axes` from the body's own.
    pub fn new(moments: impl Into<Vec3>, axes: Quat) -> Self {
        Self { moments: moments.into(), axes }
    }

    pub(crate) fn check(&self) -> Result<(), Refused> {
        refused::pose(&Pose::new(Vec3::ZERO, self.axes))?;
        self.moments
            .to_array()
            .into_iter()
            .try_for_each(|moment| number("a moment of inertia", moment, 1e-12..=1e18))
    }
}

/// How a dynamic body answers a force.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct MassProperties {
    /// In kilograms.
    pub mass: f32,
    /// The centre of mass, in the body's own space.
    pub centre: Vec3,
    /// The inertia about that centre.
    pub inertia: Inertia,
}

fn weighing(mut unit_mass: RapierMass, kilograms: f32) -> RapierMass {
    unit_mass.set_mass(kilograms, true);
    unit_mass
}

impl Blueprint {
    /// The mass, centre of mass and inertia that it has while it is dynamic.
    pub fn mass_properties(&self) -> MassProperties {
        let mass = self.rapier_mass();
        let inertia = Inertia::new(mass.principal_inertia(), mass.principal_inertia_local_frame);
        MassProperties { mass: mass.mass(), centre: mass.local_com, inertia }
    }

    pub(crate) fn rapier_mass(&self) -> RapierMass {
        // Sensors weigh nothing, unless the body has nothing else to carry its mass.
        let has_only_sensors =
            self.built.iter().all(|collider| collider.is_sensor && collider.density.is_none());
        let sharing =
            self.built.iter().filter(|it| it.density.is_none() && (has_only_sensors || !it.is_sensor));
        let shared =
            sharing.map(BuiltCollider::unit_mass).reduce(Add::add).map(|all| weighing(all, self.mass));
        let own = self.built.iter().filter_map(|collider| {
            let density = collider.density.filter(|density| *density > 0.0)?;
            let unit_mass = collider.unit_mass();
            Some(weighing(unit_mass, density * unit_mass.mass()))
        });
        let mut total = shared.into_iter().chain(own).reduce(Add::add).unwrap_or_default();
        total.local_com = self.centre_of_mass.unwrap_or(total.local_com);
        match self.inertia {
            Some(Inertia { moments, axes }) => RapierMass::with_principal_inertia_frame(
                total.local_com,
                total.mass(),
                moments,
                axes.normalize(),
            ),
            None => total,
        }
    }

    /// The volume of its solid colliders, in cubic metres.
    pub(crate) fn volume(&self) -> f32 {
        self.built
            .iter()
            .filter(|collider| !collider.is_sensor)
            .map(|collider| collider.unit_mass().mass())
            .sum()
    }

    /// Refuses a body whose colliders give it a mass that cannot be simulated, if it is to be dynamic.
    pub fn check_mass(&self, kind: BodyKind) -> Result<(), Refused> {
        if kind != BodyKind::Dynamic || self.is_basic_as(kind) {
            return Ok(());
        }
        let MassProperties { mass, centre, inertia } = self.mass_properties();
        // A mass at the very end of its range may have been rounded past it.
        number("a body's whole mass", mass, 0.999 * MASSES.start()..=1.001 * MASSES.end())?;
        require(
            centre.is_finite() && inertia.moments.is_finite() && inertia.axes.is_finite(),
            "a body is too large and heavy for its inertia to be worked out",
        )
    }
}
