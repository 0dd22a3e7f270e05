//! Forces that act on every dynamic body in a region. The authority works them out, so they cost no traffic.

use fogline_simulation::{
    Refused,
    refused::{MAX_METRES, number, require, vector},
};
use glam::Vec3;
use rapier3d::parry::bounding_volume::Aabb;

use crate::Layers;

pub(crate) const MAX_ACCELERATION: f32 = 1e4;
const MAX_DENSITY: f32 = 1e5;
const MAX_FLOW_SPEED: f32 = 1e3;
const AIR_DENSITY: f32 = 1.2;
const WATER_DENSITY: f32 = 1_000.0;
const WATER_DRAG: f32 = 2.0;

/// How an attraction weakens with distance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Falloff {
    /// It is the same at any distance.
    None,
    /// It falls evenly, to nothing at the radius.
    Linear,
    /// It is divided by the square of the distance in metres, beyond the first metre.
    InverseSquare,
}

/// What a field does to a body.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum FieldKind {
    /// Accelerates every body alike, as gravity does, in metres a second squared.
    Acceleration(Vec3),
    /// Drags a body along, by the square of their relative speed and the area that the body's bounding box shows it.
    Wind {
        /// In metres a second.
        velocity: Vec3,
        /// The air's density, in kilograms a cubic metre.
        density: f32,
    },
    /// Accelerates every body within `radius` towards `centre`.
    Attraction {
        /// The point that bodies are drawn to.
        centre: Vec3,
        /// How far it reaches, in metres.
        radius: f32,
        /// The acceleration at the centre, in metres a second squared. Below zero, it repels.
        acceleration: f32,
        /// How that weakens with distance.
        falloff: Falloff,
    },
    /// Fills the field's bounds. It holds a body up by the weight of what that displaces, and drags it along.
    Water {
        /// In kilograms a cubic metre.
        density: f32,
        /// The water's velocity, in metres a second.
        current: Vec3,
        /// The share of its speed through the water that a body of the water's density loses in a second, roughly.
        drag: f32,
    },
}

/// A force on every dynamic body in a region.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// What it does.
    pub kind: FieldKind,
    /// The least and the greatest corner of the box in which it acts. With none, it acts everywhere.
    pub bounds: Option<[Vec3; 2]>,
    /// It acts on the bodies that have a collider on one of these layers. All by default.
    pub layers: Layers,
}

impl Field {
    /// A field of any kind, which acts everywhere.
    pub fn new(kind: FieldKind) -> Self {
        Self { kind, bounds: None, layers: Layers::ALL }
    }

    /// Accelerates every body alike.
    pub fn acceleration(acceleration: impl Into<Vec3>) -> Self {
        Self::new(FieldKind::Acceleration(acceleration.into()))
    }

    /// Air that moves at this velocity.
    pub fn wind(velocity: impl Into<Vec3>) -> Self {
        Self::new(FieldKind::Wind { velocity: velocity.into(), density: AIR_DENSITY })
    }

    /// Draws the bodies within `radius` towards `centre`.
    pub fn attraction(centre: impl Into<Vec3>, radius: f32, acceleration: f32, falloff: Falloff) -> Self {
        Self::new(FieldKind::Attraction { centre: centre.into(), radius, acceleration, falloff })
    }

    /// Still water between two corners. Its surface is at the height of `max`.
    pub fn water(min: impl Into<Vec3>, max: impl Into<Vec3>) -> Self {
        Self::new(FieldKind::Water { density: WATER_DENSITY, current: Vec3::ZERO, drag: WATER_DRAG })
            .within(min, max)
    }

    /// Confines it to the box between two corners.
    #[must_use]
    pub fn within(self, min: impl Into<Vec3>, max: impl Into<Vec3>) -> Self {
        Self { bounds: Some([min.into(), max.into()]), ..self }
    }

    fogline_protocol::setters! { layers: Layers }

    /// A box outside which it does nothing.
    pub(crate) fn region(&self) -> Aabb {
        let [mut mins, mut maxs] =
            self.bounds.unwrap_or([-2.0 * MAX_METRES, 2.0 * MAX_METRES].map(Vec3::splat));
        if let FieldKind::Attraction { centre, radius, .. } = self.kind {
            mins = (centre - radius).clamp(mins, maxs);
            maxs = (centre + radius).clamp(mins, maxs);
        }
        Aabb::new(mins, maxs)
    }

    pub(crate) fn check(&self) -> Result<(), Refused> {
        if let Some([min, max]) = self.bounds {
            [min, max].into_iter().try_for_each(|corner| vector("a field's corner", corner, MAX_METRES))?;
            require(min.cmple(max).all(), "a field's corners are in the wrong order: the least comes first")?;
        }
        match self.kind {
            FieldKind::Acceleration(acceleration) => {
                vector("a field's acceleration", acceleration, MAX_ACCELERATION)
            }
            FieldKind::Wind { velocity, density } => {
                vector("the wind's velocity", velocity, MAX_FLOW_SPEED)?;
                number("the air's density", density, 0.0..=MAX_DENSITY)
            }
            FieldKind::Attraction { centre, radius, acceleration, .. } => {
                vector("an attraction's centre", centre, MAX_METRES)?;
                number("an attraction's radius", radius, 0.0..=MAX_METRES)?;
                number("a field's acceleration", acceleration, -MAX_ACCELERATION..=MAX_ACCELERATION)
            }
            FieldKind::Water { density, current, drag } => {
                require(self.bounds.is_some(), "water needs bounds, whose top is its surface")?;
                number("the water's density", density, 0.0..=MAX_DENSITY)?;
                vector("the water's current", current, MAX_FLOW_SPEED)?;
                number("the water's drag", drag, 0.0..=1e3)
            }
        }
    }
}
