//! A group's components and context, as a game declares them.

use std::time::Duration;

use bytes::Bytes;
use fogline_protocol::{Malformed, components as wire};
use fogline_simulation::{Asset, Assets};

use crate::{Module, sandbox::Limits};

/// Where a component runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    /// In the game.
    Device,
    /// On the group's worker. While it has none, in the game.
    Worker,
}

/// One function of a module, with its own instance, and the parts of the context that it reads and writes.
#[derive(Debug, Clone)]
#[must_use]
pub struct Component {
    pub(crate) name: String,
    /// `None` on a worker if the component is fixed to the device, since that module is never sent.
    pub(crate) module: Option<Module>,
    pub(crate) export: String,
    pub(crate) reads: Vec<String>,
    pub(crate) writes: Vec<String>,
    pub(crate) fixed: Option<Side>,
    pub(crate) is_stateless: bool,
    pub(crate) limits: Limits,
}

fn names<T: Into<String>>(names: impl IntoIterator<Item = T>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

impl Component {
    /// A free component, which may run on either side. In each pass it calls the module's export of the same name.
    pub fn new(name: impl Into<String>, module: &Module) -> Self {
        let name: String = name.into();
        Self {
            export: name.clone(),
            name,
            module: Some(module.clone()),
            reads: Vec::new(),
            writes: Vec::new(),
            fixed: None,
            is_stateless: false,
            limits: Limits::DEFAULT,
        }
    }

    /// Calls this export, in place of the one with the component's name.
    pub fn export(self, export: impl Into<String>) -> Self {
        Self { export: export.into(), ..self }
    }

    /// Sets what the component reads. The guest refers to each by its index in this list, from 0.
    pub fn reads<T: Into<String>>(self, reads: impl IntoIterator<Item = T>) -> Self {
        Self { reads: names(reads), ..self }
    }

    /// Sets what the component writes. The guest refers to each by its index, and each starts empty in each pass.
    pub fn writes<T: Into<String>>(self, writes: impl IntoIterator<Item = T>) -> Self {
        Self { writes: names(writes), ..self }
    }

    /// Fixes the component to one side. If that is the device, its code never leaves the device.
    pub fn on(self, side: Side) -> Self {
        Self { fixed: Some(side), ..self }
    }

    /// Promises that the component's writes depend only on its reads. Its memory is then neither moved nor saved.
    pub fn stateless(self) -> Self {
        Self { is_stateless: true, ..self }
    }

    /// The most memory that the component may have, up to 64 MiB. The default is 16 MiB.
    pub fn memory_bytes(self, memory_bytes: usize) -> Self {
        Self { limits: Limits { memory_bytes, ..self.limits }, ..self }
    }

    /// The most fuel that the component may use in a pass, at about one unit for each instruction.
    /// The limit is 500 million, and the default is 50 million.
    pub fn fuel(self, fuel: u64) -> Self {
        Self { limits: Limits { fuel, ..self.limits }, ..self }
    }
}

/// Components in the order of a pass, and the context that they share. Each read gives the latest write before it.
#[derive(Debug, Clone)]
#[must_use]
pub struct Graph {
    pub(crate) inputs: Vec<String>,
    pub(crate) values: Vec<(String, Bytes)>,
    pub(crate) components: Vec<Component>,
    pub(crate) outputs: Vec<String>,
    pub(crate) latency_limit: Duration,
}

impl Default for Graph {
    fn default() -> Self {
        Self {
            inputs: Vec::new(),
            values: Vec::new(),
            components: Vec::new(),
            outputs: Vec::new(),
            latency_limit: Duration::from_millis(100),
        }
    }
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares a queue. A pass reads all that the game has sent to it since the last one began, end to end.
    pub fn input(mut self, name: impl Into<String>) -> Self {
        self.inputs.push(name.into());
        self
    }

    /// Declares a value that stands until the game sets it. If a component writes it, this is only what the
    /// first pass starts with, and each later pass starts with what the one before left.
    pub fn value(mut self, name: impl Into<String>, initial: impl Into<Vec<u8>>) -> Self {
        self.values.push((name.into(), initial.into().into()));
        self
    }

    /// Adds the next component.
    pub fn then(mut self, component: Component) -> Self {
        self.components.push(component);
        self
    }

    /// Declares an output. The game receives its value as each pass leaves it.
    pub fn output(mut self, name: impl Into<String>) -> Self {
        self.outputs.push(name.into());
        self
    }

    /// The longest expected time, from the beginning of a pass to its output, that a placement may have.
    /// The default is 100 ms.
    pub fn latency_limit(self, latency_limit: Duration) -> Self {
        Self { latency_limit, ..self }
    }

    /// Whether any of its components is fixed to a worker.
    pub fn wants_worker(&self) -> bool {
        self.components.iter().any(|component| component.fixed == Some(Side::Worker))
    }

    /// The modules that a worker needs.
    pub(crate) fn modules(&self) -> impl Iterator<Item = Module> {
        self.components.iter().filter_map(|component| component.worker_module().cloned())
    }

    pub(crate) fn encode(&self) -> wire::Graph {
        let component = |component: &Component| wire::graph::Component {
            name: component.name.clone(),
            module: component.worker_module().map(|module| module.hash().into()).unwrap_or_default(),
            export: component.export.clone(),
            reads: component.reads.clone(),
            writes: component.writes.clone(),
            is_stateless: component.is_stateless,
            memory_bytes: component.limits.memory_bytes as u64,
            fuel: component.limits.fuel,
        };
        wire::Graph {
            inputs: self.inputs.clone(),
            values: self.values.iter().map(|(name, _)| name.clone()).collect(),
            components: self.components.iter().map(component).collect(),
            outputs: self.outputs.clone(),
        }
    }

    pub(crate) fn decode(graph: wire::Graph, modules: &Assets<Module>) -> Result<Self, Malformed> {
        let component = |component: wire::graph::Component| {
            let wire::graph::Component { name, module, export, reads, writes, is_stateless, fuel, .. } =
                component;
            let module = match &module[..] {
                [] => None,
                hash => Some(
                    modules.get(&hash.try_into()?).ok_or(Malformed::new("a module was not offered"))?.clone(),
                ),
            };
            let limits =
                Limits { memory_bytes: component.memory_bytes.try_into().unwrap_or(usize::MAX), fuel };
            let fixed = module.is_none().then_some(Side::Device);
            Ok(Component { name, module, export, reads, writes, fixed, is_stateless, limits })
        };
        Ok(Self {
            inputs: graph.inputs,
            values: graph.values.into_iter().map(|name| (name, Bytes::new())).collect(),
            components: graph.components.into_iter().map(component).collect::<Result<_, Malformed>>()?,
            outputs: graph.outputs,
            ..Self::default()
        })
    }
}

impl Component {
    fn worker_module(&self) -> Option<&Module> {
        self.module.as_ref().filter(|_| self.fixed != Some(Side::Device))
    }
}
