//! One instance of a module, and all that it can reach.

use std::fmt;

use bytes::Bytes;
use fogline_protocol::one_line;
use wasmtime::{
    Caller, Engine, Global, Instance, Linker, Memory, ResourceLimiter, Result, Store, Trap, bail, ensure,
};

use crate::module::Code;

/// What a component may write in one run, and what the game may give for one input or value.
pub(crate) const MAX_VALUE_BYTES: usize = 4 << 20;
const MAX_TABLE_ELEMENTS: usize = 100_000;
/// A call to the host takes about as long as this many instructions.
const CALL_FUEL: u64 = 100;
/// Copying this many bytes takes about as long as one instruction.
const BYTES_PER_FUEL: u64 = 4;
pub(crate) const STACK_BYTES: usize = 256 << 10;

/// Runs `work` with enough stack for a guest. A game's job threads often have less, and then a new stack is allocated.
fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES + (128 << 10), 4 * STACK_BYTES, work)
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) memory_bytes: usize,
    pub(crate) fuel: u64,
}

impl Limits {
    pub(crate) const DEFAULT: Self = Self { memory_bytes: 16 << 20, fuel: 50_000_000 };
    pub(crate) const MAX: Self = Self { memory_bytes: 64 << 20, fuel: 500_000_000 };
}

/// The host's data for one instance: its limits, and the current run's reads and writes.
#[derive(Debug)]
pub(crate) struct HostState {
    limits: Limits,
    memory: Option<Memory>,
    reads: Vec<Bytes>,
    writes: Vec<Vec<u8>>,
}

impl ResourceLimiter for HostState {
    /// Traps when over the limit. Merely refusing to grow would make most guests abort without saying why.
    fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        let limit = self.limits.memory_bytes;
        ensure!(
            desired <= limit,
            "it wanted {} KiB of memory, and its limit is {} KiB",
            desired >> 10,
            limit >> 10
        );
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        ensure!(desired <= MAX_TABLE_ELEMENTS, "it has a table of over {MAX_TABLE_ELEMENTS} elements");
        Ok(true)
    }

    fn tables(&self) -> usize {
        1
    }
}

/// Charges fuel for a call that moves `length` bytes, and finds those bytes in the guest's memory.
fn guest_bytes<'a>(
    caller: &'a mut Caller<'_, HostState>,
    at: u32,
    length: u32,
) -> Result<(&'a mut [u8], &'a mut HostState)> {
    let fuel = caller.get_fuel()?.checked_sub(CALL_FUEL + u64::from(length) / BYTES_PER_FUEL);
    caller.set_fuel(fuel.ok_or(Trap::OutOfFuel)?)?;
    let Some(memory) = caller.data().memory else { bail!("it called the host before its first pass") };
    let (memory, host_state) = memory.data_and_store_mut(caller);
    let bytes = memory.get_mut(at as usize..).and_then(|rest| rest.get_mut(..length as usize));
    Ok((bytes.ok_or(Trap::MemoryOutOfBounds)?, host_state))
}

fn read(mut caller: Caller<'_, HostState>, index: u32, at: u32, capacity: u32) -> Result<u32> {
    let reads = &caller.data().reads;
    let Some(value) = reads.get(index as usize).cloned() else {
        bail!("it asked for read {index}, and declares {}", reads.len())
    };
    let (buffer, _) = guest_bytes(&mut caller, at, capacity.min(value.len() as u32))?;
    buffer.copy_from_slice(&value[..buffer.len()]);
    Ok(value.len() as u32)
}

fn write(mut caller: Caller<'_, HostState>, index: u32, at: u32, length: u32) -> Result<()> {
    let (bytes, HostState { writes, .. }) = guest_bytes(&mut caller, at, length)?;
    let declared = writes.len();
    let written = writes.iter().map(Vec::len).sum::<usize>();
    ensure!(written + bytes.len() <= MAX_VALUE_BYTES, "it wrote over {} MiB", MAX_VALUE_BYTES >> 20);
    let Some(value) = writes.get_mut(index as usize) else {
        bail!("it asked for write {index}, and declares {declared}")
    };
    value.extend_from_slice(bytes);
    Ok(())
}

fn fail(mut caller: Caller<'_, HostState>, at: u32, length: u32) -> Result<()> {
    let (message, _) = guest_bytes(&mut caller, at, length.min(1_000))?;
    bail!("it said: {}", one_line(&String::from_utf8_lossy(message)))
}

pub(crate) fn linker(engine: &Engine) -> Result<Linker<HostState>> {
    let mut linker = Linker::new(engine);
    linker.func_wrap("fogline", "read", read)?.func_wrap("fogline", "write", write)?;
    linker.func_wrap("fogline", "fail", fail)?;
    Ok(linker)
}

/// Why a component has stopped.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("it ran out of time: it may use {0} fuel, about one for each instruction")]
    OutOfFuel(u64),
    #[error("it trapped: {}", .0.to_string().trim_start_matches("wasm trap: "))]
    Trapped(Trap),
    /// It broke a limit or a rule of the host's functions, or called `fail`.
    #[error("{}", .0.root_cause())]
    Stopped(wasmtime::Error),
    #[error("it is fixed to the device")]
    NoModule,
    #[error("its saved state does not fit its module")]
    WrongState,
}

impl Fault {
    fn of(error: wasmtime::Error, limits: Limits) -> Self {
        match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => Self::OutOfFuel(limits.fuel),
            Some(trap) => Self::Trapped(*trap),
            None => Self::Stopped(error),
        }
    }
}

pub(crate) struct Sandbox {
    pub(crate) store: Store<HostState>,
    instance: Instance,
    pub(crate) memory: Memory,
    pub(crate) globals: Vec<Global>,
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").finish_non_exhaustive()
    }
}

impl Sandbox {
    pub(crate) fn new(code: &Code, limits: Limits) -> Result<Self, Fault> {
        let start = || {
            let host_state = HostState { limits, memory: None, reads: Vec::new(), writes: Vec::new() };
            let mut store = Store::new(code.linked.module().engine(), host_state);
            store.limiter(|host_state| host_state);
            store.set_fuel(limits.fuel)?;
            let instance = code.linked.instantiate(&mut store)?;
            // C and C++ run their constructors here.
            if let Ok(initialize) = instance.get_typed_func::<(), ()>(&mut store, "_initialize") {
                initialize.call(&mut store, ())?;
            }
            let Some(memory) = instance.get_memory(&mut store, "memory") else { bail!("it has no memory") };
            store.data_mut().memory = Some(memory);
            let globals =
                code.globals.iter().filter_map(|name| instance.get_global(&mut store, name)).collect();
            Ok(Self { store, instance, memory, globals })
        };
        with_stack(start).map_err(|error| Fault::of(error, limits))
    }

    pub(crate) fn memory(&self) -> &[u8] {
        self.memory.data(&self.store)
    }

    /// Calls `export`, and returns what it has written to each of its `writes`.
    pub(crate) fn run(
        &mut self,
        export: &str,
        reads: Vec<Bytes>,
        writes: usize,
    ) -> Result<Vec<Bytes>, Fault> {
        let Self { store, instance, .. } = self;
        let host_state = store.data_mut();
        host_state.reads = reads;
        host_state.writes = vec![Vec::new(); writes];
        let limits = host_state.limits;
        let ran = with_stack(|| {
            store.set_fuel(limits.fuel)?;
            instance.get_typed_func::<(), ()>(&mut *store, export)?.call(&mut *store, ())
        });
        ran.map_err(|error| Fault::of(error, limits))?;
        Ok(store.data_mut().writes.drain(..).map(Bytes::from).collect())
    }
}
