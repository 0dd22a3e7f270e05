//! The six ways in which a rigid body can move.

use std::ops::BitOr;

use fogline_simulation::{Refused, refused::require};

/// One way of moving: along an axis, or turning about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Axis {
    /// Along X.
    X,
    /// Along Y.
    Y,
    /// Along Z.
    Z,
    /// About X.
    AngularX,
    /// About Y.
    AngularY,
    /// About Z.
    AngularZ,
}

impl Axis {
    /// Every axis, each at the index that `axis as usize` gives.
    pub const ALL: [Self; 6] = [Self::X, Self::Y, Self::Z, Self::AngularX, Self::AngularY, Self::AngularZ];

    pub(crate) fn is_angular(self) -> bool {
        Axes::ANGULAR.contains(self)
    }
}

/// A set of axes, one for each bit in the order of [`Axis::ALL`]. Combine them with `|`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Axes(pub u32);

impl Axes {
    /// No axis.
    pub const NONE: Self = Self(0);
    /// X, Y and Z.
    pub const LINEAR: Self = Self(0b000_111);
    /// The turns about X, Y and Z.
    pub const ANGULAR: Self = Self(0b111_000);
    /// All six.
    pub const ALL: Self = Self(0b111_111);

    /// Whether the set has `axis`.
    pub fn contains(self, axis: Axis) -> bool {
        self.0 & Self::from(axis).0 != 0
    }

    /// The set less the axes of `other`.
    #[must_use]
    pub fn without(self, other: impl Into<Self>) -> Self {
        Self(self.0 & !other.into().0)
    }

    pub(crate) fn check(self) -> Result<(), Refused> {
        require(self.without(Self::ALL) == Self::NONE, "a set of axes has only six bits")
    }
}

impl From<Axis> for Axes {
    fn from(axis: Axis) -> Self {
        Self(1 << axis as u32)
    }
}

impl<T: Into<Self>> BitOr<T> for Axes {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Axes>> BitOr<T> for Axis {
    type Output = Axes;

    fn bitor(self, other: T) -> Axes {
        Axes::from(self) | other
    }
}
