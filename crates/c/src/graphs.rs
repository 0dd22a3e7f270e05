//! Modules of WebAssembly, and the graphs of components that are declared with them.

#![cfg_attr(not(feature = "components"), allow(unused))]

use std::{
    ffi::{c_char, c_void},
    mem::MaybeUninit,
    sync::Arc,
};

#[cfg(feature = "components")]
use fogline_sdk::{Component, Graph, Module, Side};
use parking_lot::Mutex;

use crate::{
    handles::{self, FoglineHandle, HandleTarget, bad_handle},
    memory::{Out, duration, read, read_enum, slice, text, text_or_none, unless_zero, versioned},
    outcome::{CallResult, FoglineResult, component_call},
};

/// Where a component runs.
#[repr(u32)]
#[derive(Debug, Clone, Copy)]
#[allow(dead_code, reason = "only callers give `Auto`")]
pub enum FoglineSide {
    /// Wherever gives the best frame rate.
    Auto,
    /// In the game.
    Device,
    /// On the group's worker. While it has none, in the game.
    Worker,
}

#[cfg(feature = "components")]
pub(crate) fn side(side: MaybeUninit<FoglineSide>) -> CallResult<Option<Side>> {
    read_enum("side", side, &[None, Some(Side::Device), Some(Side::Worker)])
}

/// One function of a module, with its own instance. But for its name and module, all zeros is the default.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct FoglineComponentConfig {
    size: u32,
    /// The code of one that is fixed to the device never leaves it.
    side: MaybeUninit<FoglineSide>,
    wasm_module: FoglineHandle,
    /// The most that it may do in a pass, at about one for each instruction, up to 500 million. 0: 50 million.
    fuel: u64,
    /// The most memory that it may have, up to 64 MiB. 0: 16 MiB.
    memory_bytes: u32,
    /// A promise that what it writes follows from what it reads alone. Its memory is then neither moved nor saved.
    is_stateless: bool,
    name: *const c_char,
    /// The export that each pass calls. Null: the one called `name`.
    function: *const c_char,
    /// The names of what it reads. The guest gives each by its place in this list, from 0.
    reads: *const *const c_char,
    read_count: usize,
    /// The names of what it writes, likewise. Each starts empty in each pass.
    writes: *const *const c_char,
    write_count: usize,
}

versioned!(FoglineComponentConfig, first_ended_with: write_count);

#[cfg(feature = "components")]
impl FoglineComponentConfig {
    unsafe fn component(&self) -> CallResult<Component> {
        let Some(HandleTarget::Module(module)) = handles::get(self.wasm_module) else {
            return Err(bad_handle("a module"));
        };
        let names = |list, each, pointer, count| -> CallResult<Vec<&str>> {
            unsafe { slice(list, pointer, count)?.iter().map(|name| text(each, *name)).collect() }
        };
        let name = unsafe { text("name", self.name) }?;
        let mut component = Component::new(name, &module)
            .export(unsafe { text_or_none("function", self.function) }?.unwrap_or(name))
            .reads(names("reads", "a name in reads", self.reads, self.read_count)?)
            .writes(names("writes", "a name in writes", self.writes, self.write_count)?);
        if let Some(side) = side(self.side)? {
            component = component.on(side);
        }
        if let Some(fuel) = unless_zero(self.fuel) {
            component = component.fuel(fuel);
        }
        if let Some(bytes) = unless_zero(self.memory_bytes) {
            component = component.memory_bytes(bytes as usize);
        }
        Ok(if self.is_stateless { component.stateless() } else { component })
    }
}

#[cfg(feature = "components")]
pub(crate) fn lookup(graph: FoglineHandle) -> CallResult<Arc<Mutex<Graph>>> {
    if let Some(HandleTarget::Graph(graph)) = handles::get(graph) {
        Ok(graph)
    } else {
        Err(bad_handle("a graph"))
    }
}

#[cfg(feature = "components")]
fn extend<T>(graph: FoglineHandle, by: fn(Graph, T) -> Graph, part: T) -> CallResult {
    let graph = lookup(graph)?;
    let mut graph = graph.lock();
    *graph = by(std::mem::take(&mut graph), part);
    Ok(())
}

/// Checks and compiles the contents of a .wasm file, of up to 4 MiB. It takes a tenth of a second or more, so do it while loading.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_module_new(
    wasm: *const u8,
    bytes: usize,
    wasm_module: *mut FoglineHandle,
) -> FoglineResult {
    component_call!(|| {
        let out = unsafe { Out::new("wasm_module", wasm_module) }?;
        let wasm = unsafe { slice("wasm", wasm, bytes) }?;
        out.set(handles::add(HandleTarget::Module(Module::new(wasm)?)))
    })
}

/// An empty graph: components in the order of a pass, and the context that they share. Each read gives the latest write before
/// it. A name has 1 to 64 bytes. That its parts go together is checked by `fogline_session_add_components`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_graph_new(graph: *mut FoglineHandle) -> FoglineResult {
    component_call!(
        || unsafe { Out::new("graph", graph) }?.set(handles::add(HandleTarget::Graph(Arc::default())))
    )
}

/// Declares a queue. A pass reads all that the game has sent to it since the last one began, end to end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_graph_add_input(graph: FoglineHandle, name: *const c_char) -> FoglineResult {
    component_call!(|| extend(graph, Graph::input, unsafe { text("name", name) }?))
}

/// Declares a value that stands until the game sets it. If a component writes it, this is only what the first pass starts with,
/// and each later pass starts with what the one before left. The game cannot set such a one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_graph_add_value(
    graph: FoglineHandle,
    name: *const c_char,
    data: *const c_void,
    bytes: usize,
) -> FoglineResult {
    component_call!(|| {
        let value = unsafe { (text("name", name)?, slice::<u8>("data", data.cast(), bytes)?) };
        extend(graph, |graph, (name, data)| graph.value(name, data), value)
    })
}

/// Adds the next component.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_graph_add_component(
    graph: FoglineHandle,
    component: *const FoglineComponentConfig,
) -> FoglineResult {
    component_call!(|| extend(graph, Graph::then, unsafe { read("component", component)?.component() }?))
}

/// Has the game given this, as each pass leaves it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fogline_graph_add_output(
    graph: FoglineHandle,
    name: *const c_char,
) -> FoglineResult {
    component_call!(|| extend(graph, Graph::output, unsafe { text("name", name) }?))
}

/// The longest from the beginning of a pass to its output, that a placement may be expected to take. By default, 0.1 s.
#[unsafe(no_mangle)]
pub extern "C" fn fogline_graph_set_latency_limit(graph: FoglineHandle, seconds: f64) -> FoglineResult {
    component_call!(|| extend(graph, Graph::latency_limit, duration("the latency limit", seconds)?))
}
