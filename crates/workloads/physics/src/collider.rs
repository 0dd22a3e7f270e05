//! A shape on a body, with its material and what it collides with.

use fogline_protocol::Pose;
use fogline_simulation::{
    Refused,
    refused::{self, number},
};

use crate::Shape;

/// A set of up to 32 collision layers, one for each bit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Layers(pub u32);

impl Layers {
    /// No layer.
    pub const NONE: Self = Self(0);
    /// The layer that a body is on unless it says otherwise: bit 0.
    pub const DEFAULT: Self = Self(1);
    /// Every layer.
    pub const ALL: Self = Self(u32::MAX);

    /// Whether the two sets have a layer in common.
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// How a contact's friction or restitution follows from its two colliders' values. If their rules differ, the one that
/// is later in this list is used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Combine {
    /// The mean of the two.
    #[default]
    Average,
    /// The smaller.
    Min,
    /// Their product.
    Multiply,
    /// The larger.
    Max,
}

/// One shape of a body, with its own material. Add it with [`Body::collider`](crate::Body::collider).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Collider {
    /// The collider's shape.
    pub shape: Shape,
    /// Where the shape is, in its body's space.
    pub offset: Pose,
    /// The coefficient of friction, 0.5 by default.
    pub friction: f32,
    /// Bounciness, from 0 (the default) to 1.
    pub restitution: f32,
    /// How its friction is combined with the other collider's.
    pub friction_combine: Combine,
    /// How its restitution is combined with the other collider's.
    pub restitution_combine: Combine,
    /// In kilograms a cubic metre. A collider with none takes its share of the body's `mass`.
    pub density: Option<f32>,
    /// The layers that it is on.
    pub layers: Layers,
    /// Two colliders meet if each is on a layer that the other collides with. All by default.
    pub collides_with: Layers,
    /// A sensor stops nothing. It reports each collider that enters or leaves it.
    pub sensor: bool,
    /// Whether there is an event when it begins and ends touching another collider.
    pub reports_touches: bool,
    /// There is an event in each step in which another collider presses on it with over this many newtons.
    pub force_threshold: Option<f32>,
}

impl Collider {
    /// A solid collider at its body's origin.
    pub fn new(shape: impl Into<Shape>) -> Self {
        Self {
            shape: shape.into(),
            offset: Pose::IDENTITY,
            friction: 0.5,
            restitution: 0.0,
            friction_combine: Combine::Average,
            restitution_combine: Combine::Average,
            density: None,
            layers: Layers::DEFAULT,
            collides_with: Layers::ALL,
            sensor: false,
            reports_touches: false,
            force_threshold: None,
        }
    }

    crate::collider::setters!();

    /// Checks all but the shape, which is checked as it is built.
    pub(crate) fn check(&self) -> Result<(), Refused> {
        refused::pose(&self.offset)?;
        number("a body's friction", self.friction, 0.0..=100.0)?;
        number("a body's restitution", self.restitution, 0.0..=1.0)?;
        number("a collider's density", self.density.unwrap_or_default(), 0.0..=1e9)?;
        number("a collider's force threshold", self.force_threshold.unwrap_or_default(), 0.0..=f32::MAX)
    }

    /// Whether release 0.1 could describe it, as a body's only collider.
    pub(crate) fn is_basic(&self) -> bool {
        let Self { friction, restitution, layers, collides_with, .. } = *self;
        *self == Self { friction, restitution, layers, collides_with, ..Self::new(self.shape.clone()) }
    }
}

/// The setters of a collider's fields. A body has the same fields, for its first collider.
macro_rules! setters {
    () => {
        fogline_protocol::setters! {
            friction: f32, restitution: f32, friction_combine: Combine, restitution_combine: Combine,
            layers: Layers, collides_with: Layers, sensor: bool, reports_touches: bool,
        }

        /// Sets where the shape is on its body: a [`Pose`], or a position alone.
        #[must_use]
        pub fn offset(self, offset: impl Into<Pose>) -> Self {
            Self { offset: offset.into(), ..self }
        }

        /// Gives the shape a mass of its own, by its density in kilograms a cubic metre.
        #[must_use]
        pub fn density(self, density: f32) -> Self {
            Self { density: Some(density), ..self }
        }

        /// Asks for an event in each step in which a collider presses on the shape with over this many newtons.
        #[must_use]
        pub fn force_threshold(self, newtons: f32) -> Self {
            Self { force_threshold: Some(newtons), ..self }
        }
    };
}
pub(crate) use setters;
