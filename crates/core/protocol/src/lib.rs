//! Ids, messages and the wire format that every part of Fogline shares.
//!
//! Internal: the wire format is a public promise, but this Rust API is not. It has no I/O and no
//! clock. `docs/protocol.md` explains how the messages are used.

mod handshake;
mod ids;
mod kind;
pub mod limits;
mod motion;
mod name;
pub mod paths;
mod prediction;
mod route;
pub mod subjects;
mod text;
pub mod world;

pub use handshake::{LEASE_REVISION, VERSIONS, negotiate};
pub use ids::{
    AssetHash, Epoch, FieldId, JointId, LeaseId, LinkId, ObjectId, ObstacleId, Seq, Tick, WatcherId,
};
pub use kind::GroupKind;
pub use motion::{Motion, Pose};
pub use name::{BadName, Name};
pub use prediction::{CommandPrediction, Plane, PredictedOutcome};
pub use route::{PROBE, route, split_route};
pub use text::one_line;

/// Messages between the two ends of a lease.
pub mod lease {
    include!("../generated/fogline.lease.rs");
}

/// Messages between the SDK and a gateway.
pub mod control {
    include!("../generated/fogline.control.rs");

    impl Tier {
        /// The name of this tier in JSON, metrics and logs.
        pub fn name(self) -> &'static str {
            match self {
                Tier::Unspecified => "local",
                Tier::Cloud => "cloud",
                Tier::Edge => "edge",
                Tier::Peer => "peer",
            }
        }
    }

    impl Fallback {
        /// The name of this cause in JSON and metrics.
        pub fn name(self) -> &'static str {
            match self {
                Fallback::None => "none",
                Fallback::Silence => "silence",
                Fallback::Ended => "ended",
                Fallback::Nonsense => "nonsense",
                Fallback::Evicted => "evicted",
                Fallback::BadLink => "bad-link",
            }
        }
    }

    impl Report {
        /// Whether the game is shedding any objects or detail.
        pub fn is_shedding(&self) -> bool {
            self.lod > 0 || self.groups.iter().any(|group| group.allowance.is_some())
        }
    }

    impl Action {
        /// The name of this action in JSON, metrics and logs.
        pub fn name(self) -> &'static str {
            match self {
                Action::Adapt => "adapt",
                Action::Offload => "offload",
                Action::None => "none",
            }
        }
    }
}

/// Messages between services.
#[allow(clippy::large_enum_variant)]
pub mod bus {
    include!("../generated/fogline.bus.rs");

    /// What every peer's name starts with.
    pub const PEER_PREFIX: &str = "peer-";

    /// A short name for a session, which takes little memory in a long list.
    pub fn session_key(session: &str) -> u64 {
        crate::AssetHash::of(session.as_bytes()).prefix()
    }

    /// A short name for one session's group.
    pub fn group_key(session: &str, group: &str) -> u64 {
        session_key(&format!("{session}:{group}"))
    }

    impl SiteStatus {
        /// Whether this status describes the site that sent it, or a peer that the sender relays.
        pub fn is_from(&self, sender: &crate::Name) -> bool {
            self.site.as_ref().is_some_and(|site| match site.tier() {
                crate::control::Tier::Peer => {
                    site.name.starts_with(PEER_PREFIX)
                        && site.relay.iter().any(|relay| relay.name == sender.as_str())
                }
                _ => site.name == sender.as_str() && site.relay.is_none(),
            })
        }
    }
}

/// Commands, events and checkpoints of physics groups.
#[allow(clippy::large_enum_variant)]
pub mod physics {
    use glam::Vec3;

    include!("../generated/fogline.physics.rs");

    pub fn put_vector(Vec3 { x, y, z }: Vec3) -> Option<Vector> {
        Some(Vector { x, y, z })
    }

    pub fn vector(vector: Option<Vector>) -> Vec3 {
        vector.map_or(Vec3::ZERO, |Vector { x, y, z }| Vec3::new(x, y, z))
    }
}

/// Commands, events and checkpoints of AI groups, and baked navigation meshes.
pub mod ai {
    include!("../generated/fogline.ai.rs");
}

/// Messages between the two ends of a component group's lease.
pub mod components {
    include!("../generated/fogline.components.rs");
}

/// Messages between a thin client and its render proxy.
pub mod render {
    include!("../generated/fogline.render.rs");
}

/// Gives a public struct that may grow a chainable setter for each of these fields.
#[macro_export]
macro_rules! setters {
    ($($field:ident: $type:ty),* $(,)?) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](Self#structfield.", stringify!($field), ").")]
        #[must_use]
        pub fn $field(self, $field: $type) -> Self {
            Self { $field, ..self }
        }
    )*};
}

/// Bytes from the other end that break the protocol.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

impl Malformed {
    pub fn new(what: impl Into<String>) -> Self {
        Self(what.into())
    }
}

impl From<prost::DecodeError> for Malformed {
    fn from(error: prost::DecodeError) -> Self {
        Self(error.to_string())
    }
}
