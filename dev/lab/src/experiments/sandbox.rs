//! What modules that loop, hoard and trap on a worker do to another game's group there.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use fogline_sample::herd::{self, HerdGame, Model};
use fogline_sdk::{Access, Component, Config, Graph, GroupConfig, Module, Side};
use fogline_testkit::stack::{OTHER_KEY, Stack};
use serde_json::{Map, Value, json};
use wasm_encoder::{
    BlockType, CodeSection, EntityType, ExportKind, ExportSection, Function, FunctionSection, ImportSection,
    Instruction, MemorySection, MemoryType, TypeSection, ValType,
};

use super::{PATIENCE, worst};

const TICK: Duration = Duration::from_nanos(16_666_667);
const ROUNDS: usize = 5;

/// Builds a module whose export `act` runs `misdeed`, inside a `loop` block, once its input is not empty.
fn module(misdeed: &[Instruction<'_>]) -> Result<Module> {
    let mut types = TypeSection::new();
    let mut imports = ImportSection::new();
    let mut functions = FunctionSection::new();
    let mut memories = MemorySection::new();
    let mut exports = ExportSection::new();
    let mut code = CodeSection::new();
    types.ty().function([ValType::I32; 3], [ValType::I32]);
    types.ty().function([], []);
    imports.import("fogline", "read", EntityType::Function(0));
    memories.memory(MemoryType {
        minimum: 1,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    });
    exports.export("memory", ExportKind::Memory, 0).export("act", ExportKind::Func, 1);
    let mut act = Function::new([]);
    act.instructions()
        .i32_const(0)
        .i32_const(0)
        .i32_const(0)
        .call(0)
        .if_(BlockType::Empty)
        .loop_(BlockType::Empty);
    for instruction in misdeed {
        act.instruction(instruction);
    }
    act.instructions().end().end().end();
    let mut module = wasm_encoder::Module::new();
    module
        .section(&types)
        .section(&imports)
        .section(functions.function(1))
        .section(&memories)
        .section(&exports);
    module.section(code.function(&act));
    Ok(Module::new(module.finish())?)
}

/// Runs `module` on the worker with the most fuel allowed, triggers it, and returns the error that its game gets.
fn misbehave(access: Access, module: &Module) -> Result<String> {
    let act = Component::new("act", module).reads(["shouts"]).fuel(500_000_000).on(Side::Worker);
    let graph = Graph::new().input("shouts").then(act);
    let mut game = HerdGame::new(Config::new(access), None, None, GroupConfig::new("rogue"), graph)?;
    while game.remote()? == "none" {
        ensure!(game.wall < PATIENCE, "no worker took the module");
        game.idle()?;
    }
    loop {
        ensure!(game.wall < PATIENCE, "the module was never stopped");
        if let Err(error) = game.frame() {
            return Ok(error.to_string());
        }
    }
}

pub(super) fn run() -> Result<Value> {
    use Instruction::{Br, Drop, I32Const, MemoryGrow, Unreachable};
    let stack = Stack::components(&std::env::current_exe()?, &["--cpu-budget=2"])?;
    let graph = herd::graph(&Module::new(herd::WASM)?, &Model::built_in()?, 8)?;
    let group = GroupConfig::new("herd").pin(fogline_sdk::Pin::Remote);
    let mut game = HerdGame::new(Config::new(stack.access()), None, None, group, graph)?;
    game.place(|_| true)?;
    while game.wall < Duration::from_secs(2) {
        game.frame()?;
    }
    let misdeeds = [
        ("loop", &[Br(0)][..]),
        ("hoard", &[I32Const(1), MemoryGrow(0), Drop, Br(0)]),
        ("trap", &[Unreachable]),
    ];
    let mut results = Map::new();
    for (name, misdeed) in misdeeds {
        let module = module(misdeed)?;
        let access = Access::api_key(stack.url(), OTHER_KEY);
        let rogue = std::thread::spawn(move || {
            (0..ROUNDS).map(|_| misbehave(access.clone(), &module)).collect::<Result<Vec<_>>>()
        });
        let mut last = game.wall;
        let mut longest = Duration::ZERO;
        while !rogue.is_finished() {
            if !game.frame()?.is_empty() {
                longest = longest.max(game.wall - std::mem::replace(&mut last, game.wall));
            }
        }
        ensure!(game.remote()? == herd::MOVABLE_COMPONENTS.join(","), "the other group lost its worker");
        let errors = rogue.join().map_err(|_| anyhow!("the rogue's game crashed"))??;
        let missed = (longest.div_duration_f64(TICK).round() - 1.0).max(0.0);
        results.insert(
            name.into(),
            json!({ "error": errors.last().context("nothing was run")?, "most_ticks_missed": missed }),
        );
    }
    let failed = stack.metric("dev", "fogline_component_worker_failed_leases_total");
    Ok(
        json!({ "most_ticks_missed": worst(&results, "most_ticks_missed", f64::max), "failed_on_the_worker": failed, "modules": results }),
    )
}
