//! Answers the questions that `fogline path` and the HTTP API ask about a level.

use fogline_navigation::{Area, AreaCosts, BakeSettings, NavMeshError, Volume};
use fogline_protocol::{
    bus::paths_answer::Path as Answer,
    paths::{AreaVolume, LevelAreas, OffMeshLink, PathQuestion, PathRules},
};
use fogline_simulation::Refused;
use glam::Vec3;

use crate::{Link, NavMesh, NavMeshBuilder, NavQuery, NoPath, PathOptions};

fn volume(given: &AreaVolume) -> (Volume, Area) {
    match *given {
        AreaVolume::Box { area, centre, size, yaw_degrees } => {
            (Volume::cuboid(centre, size, yaw_degrees.to_radians()), Area(area))
        }
        AreaVolume::Cylinder { area, centre, radius_m, height_m } => {
            (Volume::cylinder(centre, radius_m, height_m), Area(area))
        }
        AreaVolume::Prism { area, ref corners, bottom_m, top_m } => {
            (Volume::prism(corners.iter().copied(), bottom_m, top_m), Area(area))
        }
    }
}

/// Bakes a level's file with its areas. A material that the file does not have is an error, since it may be misspelt.
pub fn bake_with_areas(
    file: &[u8],
    settings: &BakeSettings,
    areas: &LevelAreas,
) -> Result<NavMesh, NavMeshError> {
    let naming = |what: String| move |error: NavMeshError| NavMeshError::Setting(format!("{what}: {error}"));
    let mut builder = NavMeshBuilder::new(settings)?;
    for (name, area) in &areas.materials {
        builder.set_material_area(name, Area(*area)).map_err(naming(format!("the material {name:?}")))?;
    }
    builder.add_file(file)?;
    if let Some(name) = builder.unused_materials().next() {
        return Err(NavMeshError::Setting(format!(
            "the level has no material {name:?}: give a name from a `usemtl` line, or one character of a grid map"
        )));
    }
    for (index, (volume, area)) in areas.volumes.iter().map(volume).enumerate() {
        builder.add_volume(volume, area).map_err(naming(format!("volume {index}")))?;
    }
    builder.bake()
}

/// A query of a level under some rules.
#[derive(Debug)]
pub struct Solver {
    query: NavQuery,
    gives_costs: bool,
}

impl Solver {
    /// `options` gives the radius and the snap distance.
    pub fn new(mesh: &NavMesh, options: PathOptions, rules: &PathRules) -> Result<Self, Refused> {
        let costs = rules
            .costs
            .iter()
            .fold(AreaCosts::default(), |costs, (area, cost)| costs.cost(Area(*area), *cost));
        let costs = rules.forbidden.iter().copied().map(Area).fold(costs, AreaCosts::forbid);
        let link = |given: &OffMeshLink| {
            Link::new(given.from, given.to).is_two_way(given.two_way).cost(given.cost).area(Area(given.area))
        };
        let links: Vec<_> = rules.links.iter().map(link).collect();
        let query = mesh.query(options.costs(costs).allows_partial(rules.partial), &links)?;
        Ok(Self { query, gives_costs: *rules != PathRules::default() })
    }

    pub fn answer(&self, question: PathQuestion) -> Answer {
        self.try_answer(question)
            .unwrap_or_else(|error| Answer { error: error.to_string(), ..Answer::default() })
    }

    fn try_answer(&self, question: PathQuestion) -> Result<Answer, NoPath> {
        let flat = |points: &[Vec3]| points.iter().flat_map(Vec3::to_array).collect();
        Ok(match question {
            PathQuestion::Path { from, to } => {
                let path = self.query.path(from, to)?;
                Answer {
                    points: flat(&path.points),
                    cost: self.gives_costs.then_some(path.cost),
                    links: path.links.iter().flat_map(|taken| [taken.point as u32, taken.link.0]).collect(),
                    is_partial: path.is_partial,
                    ..Answer::default()
                }
            }
            PathQuestion::Ray { from, to } => {
                let hit = self.query.cast_ray(from, to)?;
                Answer {
                    points: flat(&[from.into(), hit.point]),
                    is_partial: hit.normal.is_some(),
                    normal: flat(hit.normal.as_slice()),
                    ..Answer::default()
                }
            }
            PathQuestion::RandomPoint { from, within_m, seed } => Answer {
                points: flat(&[self.query.random_point(from, within_m, seed)?]),
                ..Answer::default()
            },
        })
    }
}
