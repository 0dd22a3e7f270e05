//! Runs a game's own logic, as WebAssembly, partly on its device and partly on a worker.
//!
//! Internal, though `fogline-sdk` re-exports the types that a game names. It has no I/O and no clock.
//!
//! A [`Graph`] of [`Component`]s is run in passes. Each value goes down a wire from the one component that
//! writes it, and a component runs once its wires are filled, so where it runs changes nothing that it computes.
//! The [`Owner`], in the SDK, says where each runs in each pass. A [`ComponentServer`] is the worker's end.

mod bandwidth_estimator;
mod graph;
mod module;
mod owner;
mod pipeline;
mod planner;
mod routes;
mod sandbox;
mod server;
mod state;
mod validation;
mod value_channel;
mod wiring;

pub use graph::{Component, Graph, Side};
pub use module::Module;
pub use owner::{ComponentStatus, Device, Output, Owner};
pub use server::ComponentServer;

/// Why a module, a graph or a call was refused, or why a group has stopped.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module is broken, too big, or does what a component may not.
    #[error("the module is refused: {0}")]
    Module(String),
    /// The graph's parts do not go together.
    #[error("the graph is refused: {0}")]
    Graph(String),
    /// A call does not fit the graph. The group is as it was.
    #[error("{0}")]
    Call(String),
    /// An input or a value would be over its limit for one pass. The group is as it was.
    #[error("{0:?} holds at most {mebibytes} MiB for one pass", mebibytes = sandbox::MAX_VALUE_BYTES >> 20)]
    Full(String),
    /// A component has trapped or passed a limit, and its group has stopped.
    #[error("the component {component:?} failed in pass {pass}: {cause}")]
    #[non_exhaustive]
    Fault {
        /// The component's name.
        component: String,
        /// The first pass that has no output.
        pass: u64,
        /// What the component did.
        cause: String,
    },
}

impl From<Error> for fogline_protocol::Malformed {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

/// A set of a graph's components. Bit 0 is the first component.
type Mask = u32;

/// Updates an exponential moving average, which starts at the first sample.
fn update_mean(mean: &mut Option<f32>, sample: f32) {
    *mean = Some(mean.map_or(sample, |mean| mean + (sample - mean) / 8.0));
}
