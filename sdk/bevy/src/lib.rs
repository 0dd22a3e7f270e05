//! Keeps a Bevy game that uses `bevy_rapier3d` at its frame rate. When the game falls behind, its physics moves live to a
//! spare core or a worker, and back.
//!
//! ```no_run
//! # use bevy::prelude::*;
//! # use bevy_rapier3d::prelude::*;
//! # use fogline_bevy::FoglinePlugin;
//! App::new().add_plugins((MinimalPlugins, RapierPhysicsPlugin::<NoUserData>::default(), FoglinePlugin)).run();
//! ```
//!
//! The game goes on reading and writing its own Rapier world. The plug-in mirrors each Rapier context as a physics group
//! of [`sdk`]. While a group is away, the game's Rapier steps only the bodies near the player, and the rest follow the
//! stream.

#![warn(missing_docs)]
#![expect(clippy::type_complexity, reason = "a system's queries are types")]

mod components;
mod convert;
mod crowd;
mod describe;
pub mod diagnostics;
mod frame;
#[cfg(feature = "gizmos")]
mod gizmos;
mod mirror;
mod pace;
mod resource;
mod step;

use bevy::{app::MainScheduleOrder, prelude::*};
use bevy_rapier3d::prelude::PhysicsSet;
pub use components::{Controlled, KeepLocal, Pinned, Priority, Sheddable};
pub use crowd::{
    AvoidedBodies, CrowdEvent, CrowdSettings, NavAgent, NavArea, NavCosts, NavGoal, NavLink, NavVolume,
};
pub use describe::LocalReason;
/// The SDK, whose session the plug-in runs.
pub use fogline_sdk as sdk;
pub use frame::FoglineEvent;
#[cfg(feature = "gizmos")]
pub use gizmos::FoglineGizmosPlugin;
pub use resource::{BodyPlacement, Fogline, FoglineSettings};

/// Offloads the game's Rapier physics and its [crowd](NavAgent) when the frame rate falls.
///
/// With no [`FoglineSettings`], it uses a spare core of the device and no network.
#[derive(Debug, Clone, Copy, Default)]
pub struct FoglinePlugin;

impl Plugin for FoglinePlugin {
    fn build(&self, app: &mut App) {
        app.add_message::<FoglineEvent>()
            .init_resource::<frame::FrameClock>()
            .init_resource::<step::Run>()
            .add_systems(PreStartup, (resource::start, add_step_systems))
            .add_systems(First, frame::begin)
            .add_systems(frame::AfterLast, frame::end.run_if(resource_exists::<Fogline>));
        app.world_mut().resource_mut::<MainScheduleOrder>().insert_after(Last, frame::AfterLast);
        crowd::build(app);
        diagnostics::build(app);
    }
}

/// Puts the plug-in's systems round Rapier's step, in whichever schedule the game has put that.
fn add_step_systems(mut schedules: ResMut<Schedules>, mut clock: ResMut<frame::FrameClock>) {
    // A schedule also has a set that its systems are only ordered against, but has nothing in it.
    let has_step = |(_, schedule): &(_, &mut Schedule)| {
        let graph = schedule.graph();
        let set = graph.system_sets.get_key(PhysicsSet::StepSimulation.intern());
        set.is_some_and(|set| graph.hierarchy().graph().neighbors(set.into()).next().is_some())
    };
    let Some((_, schedule)) = schedules.iter_mut().find(has_step) else {
        return warn!(
            "FoglinePlugin has no physics to offload, since no schedule has PhysicsSet::StepSimulation"
        );
    };
    clock.is_physics_fixed = pace::is_fixed_schedule(schedule.label());
    let systems = (
        step::before.after(PhysicsSet::SyncBackend).before(PhysicsSet::StepSimulation),
        step::note_running.in_set(PhysicsSet::StepSimulation),
        (step::after, frame::advance_once, step::follow)
            .chain()
            .after(PhysicsSet::StepSimulation)
            .before(PhysicsSet::Writeback),
    );
    schedule.add_systems(systems.run_if(resource_exists::<Fogline>));
}
