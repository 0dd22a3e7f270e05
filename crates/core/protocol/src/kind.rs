//! The kinds of group.

use std::fmt;

/// What a group is made of, and so which worker can run it.
///
/// Messages carry a kind as its [name](Self::name), since a newer sender may name one that this build does not know.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum GroupKind {
    Physics,
    /// A crowd of agents.
    Ai,
    /// A graph of the game's own WebAssembly.
    Component,
    /// A thin client's view.
    Render,
    /// Particles and the like, which the game draws itself. They can be shed, but no worker takes them.
    Graphics,
}

impl GroupKind {
    /// The kinds that a worker can run. Each is a capability in the handshake.
    pub const HOSTED: [Self; 4] = [Self::Physics, Self::Ai, Self::Component, Self::Render];

    /// The name of this kind in messages, JSON, metrics and logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Physics => "physics",
            Self::Ai => "ai",
            Self::Component => "component",
            Self::Render => "render",
            Self::Graphics => "graphics",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::HOSTED.into_iter().chain([Self::Graphics]).find(|kind| kind.name() == name)
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl From<GroupKind> for String {
    fn from(kind: GroupKind) -> Self {
        kind.name().into()
    }
}

/// Compares the name in a message with a kind.
impl PartialEq<GroupKind> for String {
    fn eq(&self, kind: &GroupKind) -> bool {
        self == kind.name()
    }
}
