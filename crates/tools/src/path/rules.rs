//! The flags and files that give a level its areas, and paths their costs and links.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fogline_protocol::paths::{LevelAreas, PathRules};
use serde::de::DeserializeOwned;

use crate::files::read_text;

#[derive(Debug, clap::Args)]
pub(super) struct Rules {
    /// Give an area, from 0 to 31, to an OBJ file's material or a grid map's character
    #[arg(long = "material", env = "FOGLINE_MATERIAL", value_name = "NAME=AREA", value_parser = material, value_delimiter = ',')]
    materials: Vec<(String, u8)>,
    /// A JSON file of `materials` and `volumes` that mark areas
    #[arg(long, env = "FOGLINE_AREAS", value_name = "FILE")]
    areas: Option<PathBuf>,
    /// What a metre of an area costs [default: 1]
    #[arg(long = "cost", env = "FOGLINE_COST", value_name = "AREA=COST", value_parser = cost, value_delimiter = ',')]
    costs: Vec<(u8, f32)>,
    /// Keep paths out of an area
    #[arg(long = "forbid", env = "FOGLINE_FORBID", value_name = "AREA", value_delimiter = ',')]
    forbidden: Vec<u8>,
    /// A JSON file with a list of links, such as jumps and ladders
    #[arg(long, env = "FOGLINE_LINKS", value_name = "FILE")]
    links: Option<PathBuf>,
    /// If a goal cannot be reached, give the way to the nearest point that can
    #[arg(long, env = "FOGLINE_PARTIAL")]
    partial: bool,
}

fn material(text: &str) -> Result<(String, u8), &'static str> {
    let pair = text
        .rsplit_once('=')
        .and_then(|(name, area)| Some((name.trim().to_owned(), area.trim().parse().ok()?)));
    pair.ok_or("give a name and an area's number, as in mud=3")
}

fn cost(text: &str) -> Result<(u8, f32), &'static str> {
    let pair =
        text.split_once('=').and_then(|(area, cost)| area.trim().parse().ok().zip(cost.trim().parse().ok()));
    pair.ok_or("give an area's number and its cost, as in 3=2.5")
}

/// Reads a JSON file, or gives the default if there is none.
fn read_json<T: DeserializeOwned + Default>(what: &str, path: Option<&Path>) -> Result<T> {
    let Some(path) = path else { return Ok(T::default()) };
    let parse = |text: String| {
        Ok(serde_path_to_error::deserialize(serde_json::from_str::<serde_json::Value>(&text)?)?)
    };
    read_text(path).and_then(parse).with_context(|| format!("cannot read the {what} in {}", path.display()))
}

impl Rules {
    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.areas.iter().chain(&self.links)
    }

    pub(super) fn read_areas(&self) -> Result<LevelAreas> {
        let mut areas: LevelAreas = read_json("areas", self.areas.as_deref())?;
        areas.materials.extend(self.materials.iter().cloned());
        Ok(areas)
    }

    pub(super) fn read_rules(&self) -> Result<PathRules> {
        Ok(PathRules {
            costs: self.costs.iter().copied().collect(),
            forbidden: self.forbidden.clone(),
            links: read_json("links", self.links.as_deref())?,
            partial: self.partial,
        })
    }
}
