//! The sample of components: a herd of animals, each a skinned glTF model. The guest's source is `sdk/guest/herd`.

mod clips;
mod container;
mod model;

use std::time::Duration;

use anyhow::{Result, ensure};
use fogline_sdk::{Component, Config, Graph, GroupConfig, GroupId, Module, Output, Session, Side};
pub use model::Model;

use crate::pacer::{Pacer, Throttle};

/// The herd's WebAssembly module, which `make generate` builds.
pub const WASM: &[u8] = include_bytes!("herd.wasm");
/// A body and four legs, made of boxes.
pub const BUILT_IN_MODEL: &[u8] = include_bytes!("beast.gltf");
/// The components that may run on a worker, in the order of a pass. `skin` follows them, always on the device.
pub const MOVABLE_COMPONENTS: [&str; 4] = ["think", "sample", "reach", "pose"];
/// The vertices, of 12 bytes each, that fit in the 4 MiB that a component may write in a pass.
const MAX_VERTICES: usize = (4 << 20) / 12;
/// The player shouts once in this many passes.
const SHOUT_PASSES: u64 = 40;

pub fn graph(module: &Module, model: &Model, animals: u32) -> Result<Graph> {
    let most = MAX_VERTICES / model.vertices;
    ensure!(animals as usize <= most, "a herd of this model has at most {most} animals");
    let component = |name, reads: &[&str], write| {
        Component::new(name, module).reads(reads.iter().copied()).writes([write]).fuel(500_000_000)
    };
    Ok(Graph::new()
        .input("shouts")
        .value("count", animals.to_le_bytes())
        .value("skeleton", &*model.skeleton)
        .value("clips", &*model.clips)
        .value("mesh", &*model.mesh)
        .then(component("think", &["count", "shouts"], "gaits"))
        .then(component("sample", &["skeleton", "clips", "gaits"], "joints").stateless())
        .then(component("reach", &["skeleton", "gaits", "joints"], "joints").stateless())
        .then(component("pose", &["skeleton", "joints"], "palette").stateless())
        .then(component("skin", &["mesh", "gaits", "palette"], "vertices").stateless().on(Side::Device))
        .output("vertices"))
}

/// A game whose every frame is a pass of the herd.
#[derive(Debug)]
pub struct HerdGame {
    pub session: Session,
    pub group: GroupId,
    pacer: Pacer,
    /// The number of the last pass that was begun.
    begun: u64,
    /// The total time of the frames so far.
    pub wall: Duration,
}

impl HerdGame {
    /// The game may use `cpu_share` of a core, not counting the time spent on emulating `link`.
    pub fn new(
        config: Config,
        link: Option<fogline_sdk::EmulatedLink>,
        cpu_share: Option<f32>,
        group: GroupConfig,
        graph: Graph,
    ) -> Result<Self> {
        let throttle = cpu_share.map_or(Throttle::None, |share| {
            Throttle::ProcessExceptLink(share, link.clone().unwrap_or_default().into())
        });
        let config = if let Some(link) = link { config.emulate(link) } else { config };
        let mut session = Session::start(config)?;
        let group = session.add_components(group, graph)?;
        Ok(Self { session, group, pacer: Pacer::new(throttle), begun: 0, wall: Duration::ZERO })
    }

    /// Limits only the calling thread to `cpu_share` of a core, for a game in a process that does other work.
    #[must_use]
    pub fn with_thread_share(self, cpu_share: f32) -> Self {
        Self { pacer: Pacer::new(Throttle::Thread(cpu_share)), ..self }
    }

    /// Removes the cap of 60 FPS.
    #[must_use]
    pub fn uncapped(mut self) -> Self {
        self.pacer.period = Duration::ZERO;
        self
    }

    /// Begins a pass if the group is ready, and returns the outputs of the passes that have finished.
    /// The player shouts in certain passes, so any two runs have the same inputs.
    pub fn frame(&mut self) -> Result<Vec<Output>> {
        let group = self.session.components_mut(self.group)?;
        if group.is_ready() && self.begun % SHOUT_PASSES == SHOUT_PASSES / 2 {
            let (sine, cosine) = (self.begun as f32).sin_cos();
            group.send("shouts", &[4.0 * sine, 4.0 * cosine].map(f32::to_le_bytes).concat())?;
        }
        self.idle()
    }

    /// Runs a frame as [`Self::frame`] does, but sends no shout.
    pub fn idle(&mut self) -> Result<Vec<Output>> {
        match self.session.components_mut(self.group)?.begin()? {
            Some(pass) => self.begun = pass,
            // A game with nothing new to draw waits, and does not spin.
            None => std::thread::sleep(Duration::from_millis(1)),
        }
        let (elapsed, busy) = self.pacer.wait();
        self.session.frame_with_busy(elapsed, busy);
        self.wall += elapsed;
        let group = self.session.components_mut(self.group)?;
        Ok(std::iter::from_fn(|| group.next_output()).collect())
    }

    /// The names of the components that the worker runs, separated by commas, or "none".
    pub fn remote(&self) -> Result<String> {
        let components = self.session.components(self.group)?.components();
        let names: Vec<_> =
            components.filter(|status| status.side == Side::Worker).map(|status| status.name).collect();
        Ok(if names.is_empty() { "none".into() } else { names.join(",") })
    }

    /// Puts each movable component on the worker if its name passes `is_remote`, and otherwise on the device.
    pub fn place(&mut self, is_remote: impl Fn(&str) -> bool) -> Result<()> {
        let group = self.session.components_mut(self.group)?;
        for name in MOVABLE_COMPONENTS {
            group.place(name, Some(if is_remote(name) { Side::Worker } else { Side::Device }))?;
        }
        Ok(())
    }

    /// Replaces the group with a new one, in the same session.
    pub fn restart(&mut self, group: GroupConfig, graph: Graph) -> Result<()> {
        self.session.remove_group(self.group)?;
        self.group = self.session.add_components(group, graph)?;
        self.begun = 0;
        Ok(())
    }
}
