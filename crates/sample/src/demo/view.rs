//! What the demo's two panels show.

use anyhow::Result;
use fogline_sdk::{Placement, Vec3};

use crate::{
    game::Game,
    pile::BALL_RADIUS,
    playground::PLAYER_RADIUS,
    scene::{Scene, SceneGroup},
};

pub(super) const THE_GAME: &str = "the game";
/// The width of the ground that is shown round the playground's player.
const PLAYGROUND_SIDE: f32 = 20.0;

/// Some objects on screen, projected onto a square.
#[derive(Debug, Default)]
pub(super) struct View {
    pub(super) title: &'static str,
    /// What the objects are called.
    pub(super) noun: &'static str,
    pub(super) objects: Vec<[f32; 2]>,
    /// The ball or the player.
    pub(super) actor: [f32; 2],
    pub(super) actor_radius: f32,
    pub(super) side: f32,
    pub(super) simulated_by: String,
}

fn simulated_by(game: &Game, scene_group: &SceneGroup) -> Result<String> {
    let status = game.session.status(scene_group.group)?;
    Ok(match (&status.placement, status.link) {
        (Placement::Remote { .. }, Some(link)) => {
            format!("{} worker, {:.1} ms", status.placement, link.rtt.as_secs_f32() * 1e3)
        }
        _ => THE_GAME.into(),
    })
}

fn scene_view(game: &Game, scene_group: &SceneGroup, flatten: impl Fn(Vec3) -> [f32; 2]) -> Result<View> {
    Ok(View {
        objects: scene_group
            .objects(&game.session)
            .map(|(_, motion)| flatten(motion.pose.position))
            .collect(),
        actor: flatten(scene_group.actor(&game.session)),
        simulated_by: simulated_by(game, scene_group)?,
        ..View::default()
    })
}

/// The whole playground from above, and the part of it that the game simulates.
fn playground_views(game: &Game, scene_group: &SceneGroup) -> Result<[View; 2]> {
    let physics = game.session.physics(scene_group.group)?;
    let side = PLAYGROUND_SIDE;
    let corner = scene_group.actor(&game.session) - side / 2.0;
    let view = |title, noun, only_near: bool, simulated_by| {
        let poses = physics.poses().filter(|(id, _)| !only_near || physics.is_near(*id));
        let objects =
            poses.map(|(_, pose)| [pose.position.x - corner.x, pose.position.z - corner.z]).collect();
        View { title, noun, objects, actor: [side / 2.0; 2], actor_radius: PLAYER_RADIUS, side, simulated_by }
    };
    Ok([
        view(" The playground, from above ", "bodies", false, simulated_by(game, scene_group)?),
        view(" Its near field ", "near", true, THE_GAME.into()),
    ])
}

pub(super) fn views(game: &Game) -> Result<[View; 2]> {
    let mut views = <[View; 2]>::default();
    for scene_group in &game.scene_groups {
        match &scene_group.scene {
            Scene::Pile(pile) => {
                let side = pile.arena.side;
                let view = scene_view(game, scene_group, |at| [at.x + side / 2.0, at.y])?;
                views[0] = View {
                    title: " The pile, from the side ",
                    noun: "boxes",
                    actor_radius: BALL_RADIUS,
                    side,
                    ..view
                };
            }
            Scene::Crowd(crowd) => {
                let side = crowd.starts.iter().fold(0.0, |side, start| start.max_element().max(side));
                let view = scene_view(game, scene_group, |at| [at.x, side - at.z])?;
                views[1] = View {
                    title: " The crowd, from above ",
                    noun: "agents",
                    actor_radius: 1.0,
                    side,
                    ..view
                };
            }
            Scene::Playground(_) => views = playground_views(game, scene_group)?,
            Scene::Particles(_) => {}
        }
    }
    Ok(views)
}
