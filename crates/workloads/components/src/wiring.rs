//! Checks a graph, and turns its names into wires: each has one writer, and is filled once in a pass.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use crate::{
    Component, Error, Graph, Mask, Side,
    sandbox::{Limits, MAX_VALUE_BYTES},
};

pub(crate) const MAX_COMPONENTS: usize = 16;
/// The most components that are not fixed to a side. The planner tries every placement of them.
const MAX_FREE: usize = 8;
const MAX_DECLARED: usize = 32;
const MAX_WRITES: usize = 64;
const MAX_NAME_BYTES: usize = 64;
const MAX_GROUP_MEMORY_BYTES: usize = 256 << 20;

/// A set of wires, with one bit for each. The limits above keep a graph within 128 wires.
pub(crate) type Wires = u128;

/// Where a wire's value comes from. `by` and `of` are indices of components.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Input,
    Value,
    Written {
        by: usize,
    },
    /// What the wire `source` held in the pass before.
    Carried {
        by: usize,
        source: usize,
    },
    /// A component's instance, as the pass before left it.
    State {
        of: usize,
    },
}

#[derive(Debug)]
pub(crate) struct Wire {
    pub(crate) name: String,
    pub(crate) origin: Origin,
    pub(crate) readers: Mask,
    pub(crate) is_output: bool,
    pub(crate) initial: Bytes,
}

/// The indices of the wires that one component reads, writes and keeps its state in.
#[derive(Debug, Default)]
pub(crate) struct Ports {
    pub(crate) reads: Vec<usize>,
    pub(crate) writes: Vec<usize>,
    pub(crate) state: Option<usize>,
}

/// A checked graph, with its names resolved to wires.
#[derive(Debug)]
pub(crate) struct Wiring {
    pub(crate) graph: Graph,
    pub(crate) wires: Vec<Wire>,
    /// The ports of each component, in the graph's order.
    pub(crate) ports: Vec<Ports>,
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Graph(otherwise())) }
}

fn at_most(count: usize, limit: usize, what: &str) -> Result<(), Error> {
    require(count <= limit, || format!("it has {count} {what}, and the limit is {limit}"))
}

fn distinct<'a>(what: &str, names: impl IntoIterator<Item = &'a String>) -> Result<(), Error> {
    let mut seen = HashSet::new();
    names.into_iter().try_for_each(|name| {
        let is_sized = (1..=MAX_NAME_BYTES).contains(&name.len());
        require(is_sized, || {
            format!("a name has {} bytes, and must have 1 to {MAX_NAME_BYTES}", name.len())
        })?;
        require(seen.insert(name), || format!("{name:?} is twice among {what}"))
    })
}

fn check_component(
    Component { name, module, export, reads, writes, limits, .. }: &Component,
) -> Result<(), Error> {
    distinct(&format!("the reads of {name:?}"), reads)?;
    distinct(&format!("the writes of {name:?}"), writes)?;
    let Limits { memory_bytes, fuel } = Limits::MAX;
    require(limits.memory_bytes <= memory_bytes && (1..=fuel).contains(&limits.fuel), || {
        format!("{name:?} may have up to {} MiB of memory, and 1 to {fuel} fuel", memory_bytes >> 20)
    })?;
    let Some(module) = module else { return Ok(()) };
    require(module.has_entry(export), || {
        format!("the module of {name:?} exports no function {export:?} that takes and returns nothing")
    })?;
    let needed = module.image().len();
    let limit = limits.memory_bytes;
    require(needed <= limit, || {
        format!("{name:?} starts with {} KiB of memory, and its limit is {} KiB", needed >> 10, limit >> 10)
    })
}

fn check(Graph { inputs, values, components, outputs, .. }: &Graph) -> Result<(), Error> {
    require(!components.is_empty(), || "it has no components".into())?;
    at_most(components.len(), MAX_COMPONENTS, "components")?;
    at_most(inputs.len() + values.len(), MAX_DECLARED, "inputs and values")?;
    at_most(components.iter().map(|component| component.writes.len()).sum(), MAX_WRITES, "writes")?;
    distinct("its inputs and values", inputs.iter().chain(values.iter().map(|(name, _)| name)))?;
    distinct("its components", components.iter().map(|component| &component.name))?;
    distinct("its outputs", outputs)?;
    components.iter().try_for_each(check_component)?;
    let memory_bytes = components.iter().map(|component| component.limits.memory_bytes).sum();
    at_most(memory_bytes, MAX_GROUP_MEMORY_BYTES, "bytes of memory for its components")?;
    values
        .iter()
        .try_for_each(|(name, value)| at_most(value.len(), MAX_VALUE_BYTES, &format!("bytes in {name:?}")))
}

impl Wiring {
    pub(crate) fn new(graph: Graph) -> Result<Self, Error> {
        check(&graph)?;
        let mut wires = Vec::new();
        let mut latest = HashMap::new();
        let mut ports = Vec::new();
        let add = |wires: &mut Vec<Wire>, name: &String, origin, initial: Option<&Bytes>| {
            let initial = initial.cloned().unwrap_or_default();
            wires.push(Wire { name: name.clone(), origin, readers: 0, is_output: false, initial });
            wires.len() - 1
        };
        let last_writer =
            |name| graph.components.iter().rposition(|component| component.writes.contains(name));
        for name in &graph.inputs {
            require(last_writer(name).is_none(), || format!("a component writes the input {name:?}"))?;
            latest.insert(name, add(&mut wires, name, Origin::Input, None));
        }
        for (name, initial) in graph.values.iter().filter(|(name, _)| last_writer(name).is_none()) {
            latest.insert(name, add(&mut wires, name, Origin::Value, Some(initial)));
        }
        for (index, component) in graph.components.iter().enumerate() {
            let mut own = Ports::default();
            for name in &component.reads {
                if !latest.contains_key(name) {
                    let refuse = |why| Error::Graph(format!("{:?} reads {name:?}, {why}", component.name));
                    let by = last_writer(name).ok_or_else(|| refuse("which nothing writes"))?;
                    let (_, initial) = graph.values.iter().find(|(value, _)| value == name).ok_or_else(|| {
                        refuse("before anything writes it: change the order, or declare a value for the first pass")
                    })?;
                    latest.insert(
                        name,
                        add(&mut wires, name, Origin::Carried { by, source: 0 }, Some(initial)),
                    );
                }
                wires[latest[name]].readers |= 1 << index;
                own.reads.push(latest[name]);
            }
            for name in &component.writes {
                own.writes.push(add(&mut wires, name, Origin::Written { by: index }, None));
                latest.insert(name, wires.len() - 1);
            }
            let origin = Origin::State { of: index };
            own.state = (!component.is_stateless).then(|| add(&mut wires, &component.name, origin, None));
            ports.push(own);
        }
        for wire in &mut wires {
            if let Origin::Carried { source, .. } = &mut wire.origin {
                *source = latest[&wire.name];
            }
        }
        for name in &graph.outputs {
            require(last_writer(name).is_some(), || format!("no component writes the output {name:?}"))?;
            wires[latest[name]].is_output = true;
        }
        Ok(Self { graph, wires, ports })
    }

    /// Checks the number of free components. Only the game can do so, since a worker does not know which are free.
    pub(crate) fn check_free(&self) -> Result<(), Error> {
        at_most(self.fixed(None).count_ones() as usize, MAX_FREE, "free components")
    }

    pub(crate) fn all(&self) -> Mask {
        (1 << self.ports.len()) - 1
    }

    /// The components that are fixed to `side`, or with `None` the free components.
    pub(crate) fn fixed(&self, side: Option<Side>) -> Mask {
        let components = self.graph.components.iter().enumerate();
        components.map(|(index, component)| Mask::from(component.fixed == side) << index).sum()
    }

    /// The components that a later pass depends on. A replay runs no others.
    pub(crate) fn lasting(&self) -> Mask {
        let mut lasting = 0;
        for wire in &self.wires {
            if let Origin::Carried { by, .. } | Origin::State { of: by } = wire.origin {
                lasting |= 1 << by;
            }
        }
        for wire in self.wires.iter().rev() {
            if let Origin::Written { by } = wire.origin {
                lasting |= Mask::from(wire.readers & lasting != 0) << by;
            }
        }
        lasting
    }
}
