//! Stands in for what the examples take from Bevy's and Rapier's renderers. Each example imports these by name, which
//! takes precedence over its preludes.

use std::cell::Cell;

use bevy::{diagnostic::FrameCount, input::InputPlugin, prelude::*};
use bevy_rapier3d::prelude::TimestepMode;
use fogline_bevy_conformance::HeadlessPlugins;

thread_local! {
    static STARTED: Cell<Option<App>> = const { Cell::new(None) };
}

/// The app that an example's `main` builds.
pub fn app_of(main: fn()) -> App {
    main();
    STARTED.take().unwrap()
}

pub struct DefaultPlugins;

impl Plugin for DefaultPlugins {
    fn build(&self, app: &mut App) {
        app.add_plugins((HeadlessPlugins, InputPlugin))
            .init_resource::<DebugRenderContext>()
            // The example with its own system setup needs this, and lacks it.
            .init_resource::<TimestepMode>()
            // In frame 0 it despawns a box that has only just been weighed, at which bevy_rapier3d panics.
            .insert_resource(FrameCount(1))
            .set_runner(|app| {
                STARTED.set(Some(app));
                AppExit::Success
            });
    }
}

#[derive(Default)]
pub struct RapierDebugRenderPlugin {}

impl Plugin for RapierDebugRenderPlugin {
    fn build(&self, _: &mut App) {}
}

#[derive(Resource, Default)]
pub struct DebugRenderContext {
    pub enabled: bool,
}

#[derive(Component)]
pub struct ColliderDebugColor(#[expect(dead_code, reason = "nothing is drawn")] pub Hsla);

#[derive(Component)]
pub enum ColliderDebug {
    AlwaysRender,
    NeverRender,
}
