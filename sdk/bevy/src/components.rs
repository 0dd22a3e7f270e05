//! The components with which a game says more than its Rapier components do.

use bevy::prelude::*;
use fogline_sdk::Pin;

/// Marks a body that the game steers. It and the bodies near it always run in the game, so touching them has no lag.
///
/// A character controller, and a body that the game moves or pushes in every frame, needs no mark.
#[derive(Component, Debug, Clone, Copy, Default)]
pub struct Controlled;

/// Keeps a body in the game's own Rapier, with its neighbours, such as one whose contacts the game reads.
#[derive(Component, Debug, Clone, Copy, Default)]
pub struct KeepLocal;

/// On a Rapier context, says where its physics is to run.
#[derive(Component, Debug, Clone, Copy)]
pub struct Pinned(pub Pin);

/// On a Rapier context, orders it among the others. The lowest is offloaded and shed first, and the default is 0.
///
/// It is read when the context is first stepped.
#[derive(Component, Debug, Clone, Copy, Default)]
pub struct Priority(pub i32);

/// On a Rapier context, lets Fogline ask the game to do without some of its bodies when nobody can help.
///
/// It is read when the context is first stepped.
#[derive(Component, Debug, Clone, Copy)]
pub struct Sheddable {
    /// The fewest bodies that the game is asked to keep.
    pub core: usize,
}
