//! Areas, links and costs in JSON, as `fogline path` and the HTTP API take them, and the answers that both give.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::bus::{paths_answer::Path, paths_request::Batch};

/// Which ground of a level has which area. An area is a number from 0 to 31, and all other ground has area 0.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct LevelAreas {
    /// The area of each of an OBJ file's materials, or of a grid map's characters.
    pub materials: BTreeMap<String, u8>,
    /// A volume overrides the materials, and the volumes before it.
    pub volumes: Vec<AreaVolume>,
}

/// An upright shape that gives its area to the ground inside it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "shape", rename_all = "snake_case", deny_unknown_fields)]
pub enum AreaVolume {
    /// A box, by its centre and its whole size.
    Box {
        area: u8,
        centre: [f32; 3],
        size: [f32; 3],
        /// How far it is turned about Y.
        #[serde(default)]
        yaw_degrees: f32,
    },
    Cylinder {
        area: u8,
        centre: [f32; 3],
        radius_m: f32,
        height_m: f32,
    },
    /// A polygon between two heights. Each corner is an X and a Z.
    Prism {
        area: u8,
        corners: Vec<[f32; 2]>,
        bottom_m: f32,
        top_m: f32,
    },
}

/// A way from one place to another that is not walked, such as a jump or a ladder.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct OffMeshLink {
    pub from: [f32; 3],
    pub to: [f32; 3],
    /// Whether it can also be taken from `to`.
    #[serde(default)]
    pub two_way: bool,
    /// What it costs, as so many metres of its area. By default, its length.
    pub cost: Option<f32>,
    #[serde(default)]
    pub area: u8,
}

/// What a walker pays for, and where it may go.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PathRules {
    /// The cost of a metre of each area that does not cost 1.
    pub costs: BTreeMap<u8, f32>,
    pub forbidden: Vec<u8>,
    pub links: Vec<OffMeshLink>,
    pub partial: bool,
}

/// A leg of a path that is a link.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TakenLink {
    /// The index of the point at which the link is taken. It leads to the next point.
    pub point: u32,
    /// The link's index in the list that was given.
    pub link: u32,
}

/// The answer to one problem.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(untagged)]
pub enum PathAnswer {
    /// A path. A ray has its start and where it ends, and a random point is alone.
    Found {
        points: Vec<[f32; 3]>,
        /// What the path costs. It is given only if there are costs, forbidden areas or links, or partial paths.
        #[serde(skip_serializing_if = "Option::is_none")]
        cost: Option<f32>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        #[cfg_attr(feature = "openapi", schema(required = false))]
        links: Vec<TakenLink>,
        /// True if the path or the ray ends short of its goal.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        #[cfg_attr(feature = "openapi", schema(required = false))]
        partial: bool,
        /// The direction that leads away from what stopped a ray.
        #[serde(skip_serializing_if = "Option::is_none")]
        normal: Option<[f32; 3]>,
    },
    Failed {
        error: String,
    },
}

impl From<Path> for PathAnswer {
    fn from(path: Path) -> Self {
        if !path.error.is_empty() {
            return Self::Failed { error: path.error };
        }
        Self::Found {
            points: path.points.as_chunks().0.into(),
            cost: path.cost,
            links: path.links.as_chunks().0.iter().map(|&[point, link]| TakenLink { point, link }).collect(),
            partial: path.is_partial,
            normal: path.normal.try_into().ok(),
        }
    }
}

/// One question about a level.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PathQuestion {
    Path { from: [f32; 3], to: [f32; 3] },
    Ray { from: [f32; 3], to: [f32; 3] },
    RandomPoint { from: [f32; 3], within_m: f32, seed: u64 },
}

impl Batch {
    pub fn push(&mut self, question: PathQuestion) {
        let index = (self.ends.len() / 6) as u32;
        let ends = match question {
            PathQuestion::Path { from, to } => [from, to],
            PathQuestion::Ray { from, to } => {
                self.rays.push(index);
                [from, to]
            }
            PathQuestion::RandomPoint { from, within_m, seed } => {
                self.seeds.insert(index, seed);
                [from, [within_m, 0.0, 0.0]]
            }
        };
        self.ends.extend(ends.as_flattened());
    }

    pub fn questions(&self) -> impl Iterator<Item = PathQuestion> {
        let ends = self.ends.as_chunks::<3>().0.as_chunks().0;
        (0..).zip(ends).map(|(index, &[from, to])| match self.seeds.get(&index) {
            Some(&seed) => PathQuestion::RandomPoint { from, within_m: to[0], seed },
            None if self.rays.binary_search(&index).is_ok() => PathQuestion::Ray { from, to },
            None => PathQuestion::Path { from, to },
        })
    }

    /// Whether a worker of release 0.1 would get the batch wrong.
    pub fn needs_revision_1(&self) -> bool {
        !(self.rules_json.is_empty() && self.rays.is_empty() && self.seeds.is_empty())
    }
}
