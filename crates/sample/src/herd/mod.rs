//! The sample of components: a herd of animals, each a skinned glTF model. The guest's source is `sdk/guest/herd`.

mod clips;
mod container;
mod model;

use std::time::Duration;

use anyhow::{Result, ensure};
use fogline_sdk::{Component, Config, Graph, GroupConfig, GroupId, Module, Output, Session, Side};
pub use model::Model;

use crate::pacer::{Pacer, Throttle};

/// `make generate` builds it.
pub const WASM: &[u8] = include_bytes!("herd.wasm");
/// A body and four legs, made of boxes.
pub const BUILT_IN_MODEL: &[u8] = include_bytes!("beast.gltf");
/// In the order of a pass. `skin` follows them, on the device.
pub const MOVABLE_COMPONENTS: [&str; 4] = ["think", "sample", "reach", "pose"];
/// What one component may write in a pass, over the bytes of a vertex.
const MAX_VERTICES: usize = (4 << 20) / 12;
const SHOUT_PASSES: u64 = 40;

pub fn graph(module: &Module, model: &Model, animals: u32) -> Result<Graph> {
    let most = MAX_VERTICES / model.vertices;
    ensure!(animals as usize <= most, "a herd of this model has at most {most} animals");
    let part = |name, reads: &[&str], write| {
        Component::new(name, module).reads(reads.iter().copied()).writes([write]).fuel(500_000_000)
    };
    Ok(Graph::new()
        .input("shouts")
        .value("count", animals.to_le_bytes())
        .value("skeleton", &*model.skeleton)
        .value("clips", &*model.clips)
        .value("mesh", &*model.mesh)
        .then(part("think", &["count", "shouts"], "gaits"))
        .then(part("sample", &["skeleton", "clips", "gaits"], "joints").stateless())
        .then(part("reach", &["skeleton", "gaits", "joints"], "joints").stateless())
        .then(part("pose", &["skeleton", "joints"], "palette").stateless())
        .then(part("skin", &["mesh", "gaits", "palette"], "vertices").stateless().on(Side::Device))
        .output("vertices"))
}

/// A game whose every frame is a pass of the herd.
#[derive(Debug)]
pub struct HerdGame {
    pub session: Session,
    pub group: GroupId,
    pacer: Pacer,
    begun: u64,
    /// The sum of its frames.
    pub wall: Duration,
}

impl HerdGame {
    /// It has `cpu_share` of a core, not counting what `link` takes.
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
        let mut session = Session::start(link.into_iter().fold(config, Config::emulate))?;
        let group = session.add_components(group, graph)?;
        Ok(Self { session, group, pacer: Pacer::new(throttle), begun: 0, wall: Duration::ZERO })
    }

    /// The calling thread has `cpu_share` of a core, for a game in a process that does other work.
    #[must_use]
    pub fn with_thread_share(self, cpu_share: f32) -> Self {
        Self { pacer: Pacer::new(Throttle::Thread(cpu_share)), ..self }
    }

    /// It no longer waits for 60 FPS.
    #[must_use]
    pub fn uncapped(mut self) -> Self {
        self.pacer.period = Duration::ZERO;
        self
    }

    /// Begins a pass if it can, and returns those that have finished. The player shouts in certain passes, so any two runs have the same inputs.
    pub fn frame(&mut self) -> Result<Vec<Output>> {
        let group = self.session.components_mut(self.group)?;
        if group.is_ready() && self.begun % SHOUT_PASSES == SHOUT_PASSES / 2 {
            let (sine, cosine) = (self.begun as f32).sin_cos();
            group.send("shouts", &[4.0 * sine, 4.0 * cosine].map(f32::to_le_bytes).concat())?;
        }
        self.idle()
    }

    /// The same, with no shout.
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

    /// Those of the free components that the worker runs, with commas.
    pub fn remote(&self) -> Result<String> {
        let components = self.session.components(self.group)?.components();
        let names: Vec<_> =
            components.filter(|status| status.side == Side::Worker).map(|status| status.name).collect();
        Ok(if names.is_empty() { "none".into() } else { names.join(",") })
    }

    /// Puts just these on the worker.
    pub fn place(&mut self, is_remote: impl Fn(&str) -> bool) -> Result<()> {
        let group = self.session.components_mut(self.group)?;
        Ok(MOVABLE_COMPONENTS.iter().try_for_each(|name| {
            group.place(name, Some(if is_remote(name) { Side::Worker } else { Side::Device }))
        })?)
    }

    /// Starts afresh, in the same session.
    pub fn restart(&mut self, group: GroupConfig, graph: Graph) -> Result<()> {
        self.session.remove_group(self.group)?;
        (self.group, self.begun) = (self.session.add_components(group, graph)?, 0);
        Ok(())
    }
}
