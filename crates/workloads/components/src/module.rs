//! A checked and compiled module.

use std::{
    fmt,
    sync::{Arc, LazyLock},
};

use bytes::Bytes;
use fogline_protocol::{AssetHash, Malformed, one_line};
use fogline_simulation::{Asset, Reserve};
use wasmtime::{Config, Engine, ExternType, InstancePre, WasmFeatures};

use crate::{
    Error,
    sandbox::{HostState, Limits, STACK_BYTES, Sandbox, linker},
    state::Image,
    validation::{BadModule, FEATURES, Validated, validate},
};

/// Compiling takes up to this many times a module's bytes.
const COMPILING_GROWTH: usize = 64;

static ENGINE: LazyLock<wasmtime::Result<Engine>> = LazyLock::new(|| {
    let mut config = Config::new();
    config.wasm_features(WasmFeatures::all(), false).wasm_features(FEATURES, true);
    // Fuel, unlike a timer, runs out at the same instruction on every machine. Processors differ in the bits of a NaN.
    config.consume_fuel(true).cranelift_nan_canonicalization(true);
    config.max_wasm_stack(STACK_BYTES).wasm_backtrace_max_frames(None);
    // Traps arrive as signals, as docs/components.md warns. Explicit checks in their place would halve the speed.
    Engine::new(&config)
});

/// WebAssembly that has been checked and compiled. A clone is cheap.
#[derive(Clone)]
pub struct Module(Arc<Compiled>);

struct Compiled {
    bytes: Bytes,
    hash: AssetHash,
    code: Code,
    /// The memory of a new instance.
    image: Image,
}

pub(crate) struct Code {
    pub(crate) linked: InstancePre<HostState>,
    pub(crate) globals: Vec<String>,
}

impl Module {
    /// Compiles a `.wasm` file of up to 4 MiB. This takes a tenth of a second or more, so do it while loading.
    pub fn new(wasm: impl Into<Vec<u8>>) -> Result<Self, Error> {
        // The compiler recurses, and takes megabytes of stack when it is not optimised itself.
        stacker::maybe_grow(4 << 20, 8 << 20, || Self::compile(wasm.into().into()))
            .map_err(|cause| Error::Module(one_line(&cause.to_string())))
    }

    fn compile(bytes: Bytes) -> Result<Self, BadModule> {
        let Validated { wasm, globals } = validate(&bytes)?;
        let engine = ENGINE.as_ref().map_err(BadModule::NoEngine)?;
        let module = wasmtime::Module::from_binary(engine, &wasm).map_err(BadModule::Invalid)?;
        if !matches!(module.get_export("memory"), Some(ExternType::Memory(_))) {
            return Err(BadModule::NoMemory);
        }
        let linked = linker(engine).and_then(|linker| linker.instantiate_pre(&module));
        let code = Code { linked: linked.map_err(BadModule::Invalid)?, globals };
        let first = Sandbox::new(&code, Limits::MAX).map_err(BadModule::FailedToStart)?;
        let image = Image::of(first.memory());
        Ok(Self(Arc::new(Compiled { hash: AssetHash::of(&bytes), bytes, code, image })))
    }

    pub(crate) fn code(&self) -> &Code {
        &self.0.code
    }

    pub(crate) fn image(&self) -> &Image {
        &self.0.image
    }

    /// Whether the module exports a function of this name that takes and returns nothing.
    pub(crate) fn has_entry(&self, export: &str) -> bool {
        let found = self.0.code.linked.module().get_export(export);
        matches!(found, Some(ExternType::Func(ty)) if ty.params().len() + ty.results().len() == 0)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("hash", &self.0.hash).finish_non_exhaustive()
    }
}

impl Asset for Module {
    fn decode(bytes: Bytes) -> Result<Self, Malformed> {
        Ok(Self::new(bytes)?)
    }

    fn decode_within(bytes: Bytes, reserve: Reserve<'_>) -> Result<Self, Malformed> {
        reserve(COMPILING_GROWTH * bytes.len())?;
        Self::decode(bytes)
    }

    fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    fn hash(&self) -> AssetHash {
        self.0.hash
    }

    fn weight_bytes(&self) -> usize {
        self.0.bytes.len() + self.0.code.linked.module().text().len() + self.0.image.weight_bytes()
    }
}
