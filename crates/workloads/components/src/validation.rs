//! Checks what a module contains, and rewrites it so that its state can be saved.
//!
//! A component's state moves as its memory and its globals. So nothing else in it may change, and each mutable
//! global is given an export, by which it can be read.

use wasm_encoder::{ExportKind, ExportSection, RawSection};
use wasmparser::{ExternalKind, Operator, Parser, Payload, Validator, WasmFeatures};

use crate::sandbox::Fault;

pub(crate) const MAX_MODULE_BYTES: usize = 4 << 20;
/// The time to compile a function grows faster than its size.
const MAX_FUNCTION_BYTES: usize = 256 << 10;
const MAX_MUTABLE_GLOBALS: usize = 64;
pub(crate) const IMPORTS: [&str; 3] = ["read", "write", "fail"];

/// WebAssembly 2.0, and what compilers have since turned on. Threads and relaxed SIMD are not deterministic.
pub(crate) const FEATURES: WasmFeatures = WasmFeatures::WASM2
    .difference(WasmFeatures::GC_TYPES)
    .union(WasmFeatures::TAIL_CALL)
    .union(WasmFeatures::EXTENDED_CONST);

#[derive(Debug)]
pub(crate) struct Validated {
    pub(crate) wasm: Vec<u8>,
    /// The export names of the module's mutable globals.
    pub(crate) globals: Vec<String>,
}

/// Why a module is refused.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadModule {
    #[error("it has {0} bytes, and the limit is {mebibytes} MiB", mebibytes = MAX_MODULE_BYTES >> 20)]
    TooLarge(usize),
    #[error("it is not a core WebAssembly module in the binary format, as a .wasm file is")]
    NotWasm,
    /// It is not valid WebAssembly, or does what a component may not.
    #[error("{0:#}")]
    Invalid(wasmtime::Error),
    #[error("it exports no memory called \"memory\"")]
    NoMemory,
    #[error("as it started, {0}")]
    FailedToStart(Fault),
    #[error("this machine cannot run WebAssembly: {0}")]
    NoEngine(&'static wasmtime::Error),
}

pub(crate) fn validate(wasm: &[u8]) -> Result<Validated, BadModule> {
    if wasm.len() > MAX_MODULE_BYTES {
        return Err(BadModule::TooLarge(wasm.len()));
    } else if !Parser::is_core_wasm(wasm) {
        return Err(BadModule::NotWasm);
    }
    Validator::new_with_features(FEATURES)
        .validate_all(wasm)
        .map_err(|error| BadModule::Invalid(error.into()))?;
    rewrite(wasm).map_err(BadModule::Invalid)
}

fn rewrite(wasm: &[u8]) -> wasmtime::Result<Validated> {
    let mut module = wasm_encoder::Module::new();
    let mut mutable = Vec::new();
    let name = |index: &u32| format!("fogline:global:{index}");
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload?;
        match &payload {
            Payload::ImportSection(imports) => {
                for import in imports.clone().into_imports() {
                    let wasmparser::Import { module, name, .. } = import?;
                    wasmtime::ensure!(
                        module == "fogline" && IMPORTS.contains(&name),
                        "it imports {module:?}.{name:?}. A component has no files, network or clock, and may import only fogline.read, write and fail"
                    );
                }
            }
            Payload::GlobalSection(globals) => {
                for (index, global) in (0..).zip(globals.clone()) {
                    let ty = global?.ty;
                    let is_plain = !(ty.mutable && ty.content_type.is_reference_type());
                    wasmtime::ensure!(is_plain, "it has a mutable global that holds a reference");
                    if ty.mutable {
                        mutable.push(index);
                    }
                }
                let is_few = mutable.len() <= MAX_MUTABLE_GLOBALS;
                wasmtime::ensure!(is_few, "it has over {MAX_MUTABLE_GLOBALS} mutable globals");
            }
            Payload::ExportSection(own) => {
                let mut exports = ExportSection::new();
                for export in own.clone() {
                    let export = export?;
                    match export.kind {
                        ExternalKind::Func => exports.export(export.name, ExportKind::Func, export.index),
                        ExternalKind::Memory => exports.export(export.name, ExportKind::Memory, export.index),
                        _ => continue,
                    };
                }
                for index in &mutable {
                    exports.export(&name(index), ExportKind::Global, *index);
                }
                module.section(&exports);
                continue;
            }
            Payload::CodeSectionEntry(body) => check_code(body)?,
            Payload::CustomSection(_) => continue,
            _ => {}
        }
        if let Some((id, range)) = payload.as_section() {
            module.section(&RawSection { id, data: &wasm[range] });
        }
    }
    Ok(Validated { wasm: module.finish(), globals: mutable.iter().map(name).collect() })
}

fn check_code(body: &wasmparser::FunctionBody<'_>) -> wasmtime::Result<()> {
    let is_short = body.range().len() <= MAX_FUNCTION_BYTES;
    wasmtime::ensure!(is_short, "it has a function of over {} KiB", MAX_FUNCTION_BYTES >> 10);
    for operator in body.get_operators_reader()? {
        let is_unmovable = matches!(
            operator?,
            Operator::TableSet { .. }
                | Operator::TableGrow { .. }
                | Operator::TableFill { .. }
                | Operator::TableCopy { .. }
                | Operator::TableInit { .. }
                | Operator::ElemDrop { .. }
                | Operator::DataDrop { .. }
        );
        wasmtime::ensure!(
            !is_unmovable,
            "it changes a table or drops a segment, and such state cannot be moved"
        );
    }
    Ok(())
}
