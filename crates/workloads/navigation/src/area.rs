//! Kinds of ground, and what each costs to cross.

use fogline_simulation::{Refused, refused};

/// How many areas there are.
pub const MAX_AREAS: usize = 32;

/// A kind of ground, such as road or mud, numbered from 0 to 31. The game decides what each number means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Area(pub u8);

impl Area {
    /// The area of all ground that has not been given another.
    pub const GROUND: Self = Self(0);
    /// The ground under a [`Footprint`](crate::Footprint) that is not solid. No level has it.
    pub(crate) const OBSTRUCTED: Self = Self(MAX_AREAS as u8);

    /// Refuses a number that is too high.
    pub fn check(self) -> Result<(), Refused> {
        refused::number("an area's number", self.0.into(), 0.0..=MAX_AREAS as f32 - 1.0)
    }
}

/// A set of areas, as a bit for each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct AreaSet(pub u64);

impl AreaSet {
    pub fn contains(self, area: Area) -> bool {
        self.0.checked_shr(area.0.into()).is_some_and(|bits| bits & 1 == 1)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[must_use]
    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = Area> {
        (0..=Area::OBSTRUCTED.0).map(Area).filter(move |area| self.contains(*area))
    }
}

impl FromIterator<Area> for AreaSet {
    fn from_iter<T: IntoIterator<Item = Area>>(areas: T) -> Self {
        Self(areas.into_iter().fold(0, |bits, area| bits | 1 << area.0))
    }
}

/// What a metre of each area costs an agent, and which areas it may not enter. By default, every area costs 1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct AreaCosts {
    costs: [f32; MAX_AREAS],
    forbidden: AreaSet,
    /// An area that was named and does not exist, for [`Self::check`] to refuse.
    unknown: Option<Area>,
}

impl Default for AreaCosts {
    fn default() -> Self {
        Self { costs: [1.0; MAX_AREAS], forbidden: AreaSet::default(), unknown: None }
    }
}

impl AreaCosts {
    /// Allows an area, at a cost from 0.001 to 1,000,000 for each metre.
    #[must_use]
    pub fn cost(mut self, area: Area, cost: f32) -> Self {
        if area.check().is_err() {
            return Self { unknown: Some(area), ..self };
        }
        self.costs[usize::from(area.0)] = cost;
        self.forbidden.0 &= !(1 << area.0);
        self
    }

    /// Forbids an area. Its edge is then like a wall, and its links are not used.
    #[must_use]
    pub fn forbid(mut self, area: Area) -> Self {
        if area.check().is_err() {
            return Self { unknown: Some(area), ..self };
        }
        self.forbidden.0 |= 1 << area.0;
        self
    }

    /// The cost of a metre of an area, or `None` if it is forbidden.
    pub fn of(&self, area: Area) -> Option<f32> {
        self.costs.get(usize::from(area.0)).copied().filter(|_| !self.forbidden.contains(area))
    }

    #[doc(hidden)]
    pub fn forbidden(&self) -> AreaSet {
        self.forbidden
    }

    /// Refuses an area that does not exist, or a cost that is out of range.
    pub fn check(&self) -> Result<(), Refused> {
        self.unknown.map_or(Ok(()), Area::check)?;
        (0..).zip(self.costs).try_for_each(|(area, cost)| refused::cost(|| format!("area {area}"), cost))
    }
}
