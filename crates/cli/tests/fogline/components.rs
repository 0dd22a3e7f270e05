//! Component groups on real workers, with guests in Rust and C.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use fogline_sample::herd::{self, HerdGame, MOVABLE_COMPONENTS, Model};
use fogline_sdk::{
    Access, Component, Config, EmulatedLink, Error, Graph, GroupConfig, Mode, Module, Output, Pin, Session,
    Side,
};
use fogline_testkit::{
    servers::{installed, or_skip},
    stack::{KEY, Stack},
};

use crate::{program, repository, services};

/// A game, with all that it has been given and told.
struct Run {
    game: HerdGame,
    outputs: Vec<Output>,
    events: Vec<String>,
}

impl Run {
    fn new(access: Access, pin: Pin, graph: &Graph) -> Self {
        Self::on(access, None, GroupConfig::new("test").pin(pin), graph)
    }

    fn on(access: Access, link: Option<EmulatedLink>, group: GroupConfig, graph: &Graph) -> Self {
        let config = Config::new(access).log(|level, line| eprintln!("{level:?}: {line}"));
        Self {
            game: HerdGame::new(config, link, None, group, graph.clone()).unwrap(),
            outputs: Vec::new(),
            events: Vec::new(),
        }
    }

    #[track_caller]
    fn until(&mut self, what: &str, mut is_done: impl FnMut(&mut Self) -> bool) {
        let end = self.game.wall + Duration::from_secs(60);
        while !is_done(self) {
            assert!(self.game.wall < end, "gave up waiting for {what}: {:#?}", self.events);
            self.outputs.extend(self.game.frame().unwrap());
            self.events
                .extend(std::iter::from_fn(|| self.game.session.next_event()).map(|event| event.to_string()));
        }
    }

    #[track_caller]
    fn until_remote(&mut self, names: &str) {
        self.until(names, |run| run.game.remote().unwrap() == names);
    }

    fn play(&mut self, passes: usize) {
        let end = self.outputs.len() + passes;
        self.until("passes", |run| run.outputs.len() >= end);
    }

    #[track_caller]
    fn assert_as_if_alone(&self, graph: &Graph) {
        let mut alone = Self::new(Access::offline(), Pin::Local, graph);
        alone.game = alone.game.uncapped();
        alone.play(self.outputs.len());
        let vertices = |output: &Output| output.get("vertices").unwrap().to_vec();
        assert!(vertices(&self.outputs[0]) != vertices(&self.outputs[50]), "nothing moves");
        for (output, expected) in self.outputs.iter().zip(&alone.outputs) {
            assert!(
                output.pass() == expected.pass() && vertices(output) == vertices(expected),
                "pass {}",
                expected.pass()
            );
        }
    }
}

fn herd_of(wasm: &[u8], animals: u32) -> Graph {
    herd::graph(&Module::new(wasm).unwrap(), &Model::built_in().unwrap(), animals).unwrap()
}

fn stack() -> Stack {
    Stack::components(program(), &[]).unwrap()
}

#[test]
fn a_herd_is_drawn_alike_while_its_workers_are_killed_and_drained() {
    let Some(mut stack) = services() else { return };
    stack.add("first", "component-worker", &[]).unwrap();
    let graph = herd_of(herd::WASM, 4);
    let mut run = Run::new(stack.access(), Pin::Remote, &graph);
    run.game.place(|name| name != "sample").unwrap();
    run.until_remote("think,reach,pose");
    run.play(70);
    assert_eq!(stack.metric("first", "fogline_component_worker_leases"), Some(1.0));
    stack.server("first").kill();
    run.until_remote("none");
    stack.server("first").restart().unwrap();
    run.until_remote("think,reach,pose");
    std::thread::scope(|scope| {
        let adding = scope
            .spawn(|| stack.add("second", "component-worker", &[]).and_then(|()| stack.wait_for_workers(4)));
        run.until("a second worker", |_| adding.is_finished());
    });
    run.events.clear();
    stack.server("first").terminate().unwrap();
    run.until("the first worker to end", |_| stack.server("first").exit().is_some());
    run.until_remote("think,reach,pose");
    run.play(30);
    assert!(
        run.events.iter().any(|event| event.contains("its last worker is shutting down")),
        "{:#?}",
        run.events
    );
    run.assert_as_if_alone(&graph);
}

#[test]
fn a_weak_game_sends_less_across_once_its_link_has_narrowed() {
    // 3,000 kB/s for 12 s, and then 50.
    let moments: Vec<u32> =
        (0..24_000).map(|packet| packet / 2).chain((12_000..200_000).step_by(30)).collect();
    let link = EmulatedLink::default().rtt(Duration::from_millis(10)).capacity(&moments, &moments);
    let (stack, graph) = (stack(), herd_of(herd::WASM, 48).latency_limit(Duration::from_millis(300)));
    let group = GroupConfig::new("test").pin(Pin::Remote).tick_hz(240);
    let mut run = Run::on(stack.access(), Some(link), group, &graph);
    run.game = run.game.with_thread_share(0.1);
    run.until("the joints to cross", |run| run.game.remote().unwrap().contains("reach"));
    println!("the joints crossed after {:?}", run.game.wall);
    run.until("the link to narrow", |run| run.game.wall.as_secs() >= 12);
    run.until_remote("think");
    run.play(60);
    run.assert_as_if_alone(&graph);
}

#[test]
fn a_module_that_fails_on_a_worker_stops_only_its_own_group_and_says_why() {
    let text = r#"(module (import "fogline" "read" (func $read (param i32 i32 i32) (result i32))) (memory (export "memory") 1)
        (func (export "spin") (loop $again (br_if $again (call $read (i32.const 0) (i32.const 0) (i32.const 0))))))"#;
    let spin = Component::new("spin", &Module::new(wat::parse_str(text).unwrap()).unwrap()).reads(["go"]);
    let (stack, graph) = (stack(), herd_of(herd::WASM, 4));
    let mut run = Run::new(stack.access(), Pin::Remote, &graph);
    run.game.place(|_| true).unwrap();
    let rogue = Graph::new().input("go").then(spin.fuel(5_000_000).on(Side::Worker));
    let rogue = run.game.session.add_components(GroupConfig::new("rogue"), rogue).unwrap();
    run.until_remote(&MOVABLE_COMPONENTS.join(","));
    run.until("the rogue to be on the worker", |run| {
        let group = run.game.session.components_mut(rogue).unwrap();
        group.begin().unwrap();
        group.components().all(|status| status.side == Side::Worker)
    });
    run.game.session.components_mut(rogue).unwrap().send("go", &[1]).unwrap();
    run.until("the rogue to fail", |run| run.game.session.components_mut(rogue).unwrap().begin().is_err());
    run.play(60);
    let told = "rogue has stopped: the component \"spin\" failed in pass";
    assert_eq!(
        run.events
            .iter()
            .filter(|event| event.starts_with(told) && event.contains("it ran out of time"))
            .count(),
        1
    );
    assert!(
        !run.events.iter().any(|event| event.starts_with("test now runs in the game")),
        "{:#?}",
        run.events
    );
    assert_eq!(stack.metric("dev", "fogline_component_worker_failed_leases_total"), Some(1.0));
    run.assert_as_if_alone(&graph);
}

#[test]
fn a_worker_that_is_short_of_memory_looks_full_and_then_sends_the_group_that_grew_home() {
    let text = r#"(module (import "fogline" "read" (func $read (param i32 i32 i32) (result i32))) (memory (export "memory") 1)
        (func (export "grow") (drop (memory.grow (call $read (i32.const 0) (i32.const 0) (i32.const 0))))))"#;
    let grow = Component::new("grow", &Module::new(wat::parse_str(text).unwrap()).unwrap()).reads(["pages"]);
    let stack = Stack::components(program(), &["--memory-budget-mib=48"]).unwrap();
    let mut run = Run::new(stack.access(), Pin::Remote, &herd_of(herd::WASM, 4));
    run.game.place(|_| true).unwrap();
    run.until_remote(&MOVABLE_COMPONENTS.join(","));
    let hoard = Graph::new().input("pages").then(grow.stateless().memory_bytes(64 << 20).on(Side::Worker));
    let hoard = run.game.session.add_components(GroupConfig::new("hoard"), hoard).unwrap();
    let begin = |run: &mut Run| {
        let group = run.game.session.components_mut(hoard).unwrap();
        group.begin().unwrap();
        group.components().all(|status| status.side == Side::Worker)
    };
    let take = |run: &mut Run, mebibytes: usize| {
        run.game.session.components_mut(hoard).unwrap().send("pages", &vec![0; 16 * mebibytes]).unwrap()
    };
    let cores = |name| stack.metric("dev", &format!("fogline_component_worker_{name}_cores")).unwrap();
    run.until("the hoard to be on the worker", begin);
    take(&mut run, 30);
    run.until("the worker to look nearly full", |run| begin(run) && cores("used") > 0.7 * cores("capacity"));
    take(&mut run, 16);
    let told = "MiB there, and its share is 45 MiB";
    run.until("the hoard to be sent home", |run| {
        !begin(run) && run.events.iter().any(|event| event.contains(told))
    });
    run.play(30);
    assert!(
        !run.events.iter().any(|event| event.starts_with("test now runs in the game")),
        "{:#?}",
        run.events
    );
}

/// The total of 1 to 200, from a worker.
fn score(stack: &Stack, wasm: &Path) -> u64 {
    let module = Module::new(std::fs::read(wasm).unwrap()).unwrap();
    let score = Component::new("score", &module).reads(["points"]).writes(["total"]).on(Side::Worker);
    let mut run = Run::new(
        stack.access(),
        Pin::Auto,
        &Graph::new().input("points").input("shouts").then(score).output("total"),
    );
    let mut points = 1..=200_u32;
    let mut send = |run: &mut Run, count| {
        let group = run.game.session.components_mut(run.game.group).unwrap();
        points.by_ref().take(count).for_each(|points| group.send("points", &points.to_le_bytes()).unwrap());
    };
    send(&mut run, 100);
    run.until_remote("score");
    send(&mut run, 100);
    run.play(20);
    let total = u64::from_le_bytes(run.outputs.last().unwrap().get("total").unwrap().try_into().unwrap());
    run.game.session.components_mut(run.game.group).unwrap().send("points", &[1]).unwrap();
    let fault = (0..600).find_map(|_| run.game.frame().err()).unwrap().to_string();
    assert!(fault.contains("it said: ") && fault.contains("bytes"), "{fault}");
    total
}

#[test]
fn the_guests_build_from_their_sources_and_keep_their_state_as_they_move() {
    let rust = repository(".tools/guest/bin/cargo").canonicalize();
    let rust =
        rust.map_err(|error| std::io::Error::new(error.kind(), "the Rust for wasm32 is not installed"));
    let Some(_) = or_skip(rust.and(installed("clang")).and(installed("wasm-ld"))) else { return };
    let folder = tempfile::tempdir().unwrap();
    let built = Command::new(repository("scripts/build-guests.sh")).arg(folder.path()).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    // As C++, with a total that a constructor sets.
    let source = std::fs::read_to_string(repository("sdk/guest/examples/score.c")).unwrap();
    let source = source.replace("uint64_t total;", "volatile int first = 7; static uint64_t total = first;");
    std::fs::write(folder.path().join("score.cpp"), source).unwrap();
    let flags = "--target=wasm32 -O2 -nostdlib -Wl,--no-entry,--stack-first -o score-cpp.wasm score.cpp -I"
        .split(' ');
    let mut clang = Command::new("clang");
    assert!(
        clang
            .args(flags)
            .arg(repository("sdk/guest/include"))
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    let stack = stack();
    assert_eq!(
        ["score.wasm", "score-c.wasm", "score-cpp.wasm"].map(|name| score(&stack, &folder.path().join(name))),
        [20_100, 20_100, 20_107]
    );

    let mut fresh = Run::new(
        Access::offline(),
        Pin::Local,
        &herd_of(&std::fs::read(folder.path().join("herd.wasm")).unwrap(), 4),
    );
    fresh.play(60);
    println!("if the next check fails, run `make generate`");
    fresh.assert_as_if_alone(&herd_of(herd::WASM, 4));
}

#[test]
fn a_group_that_could_not_work_is_refused_as_it_is_added() {
    let (mut session, graph) =
        (Session::start(Config::new(Access::offline())).unwrap(), herd_of(herd::WASM, 1));
    for config in [
        GroupConfig::new("a").mode(Mode::Partial),
        GroupConfig::new("a").watchable(),
        GroupConfig::new("a").core(1),
    ] {
        assert!(matches!(session.add_components(config, graph.clone()), Err(Error::Config(_))));
    }
    let refusal = session.add_components(GroupConfig::new("a"), graph.clone().output("nothing")).unwrap_err();
    assert_eq!(refusal.to_string(), "the graph is refused: no component writes the output \"nothing\"");
    let group = session.add_components(GroupConfig::new("a"), graph).unwrap();
    assert!(matches!(session.physics(group), Err(Error::WrongKind { kind: "component", .. })));
}

#[test]
fn the_sample_asks_for_a_worker_when_it_falls_behind() {
    let stack = stack();
    // The seconds are only a deadline. The slower the machine, the longer the frames that a move takes.
    let flags = ["--api-key", KEY, "--cpu-share=0.08", "--objects=100", "--seconds=90"];
    let mut game = Command::new(program())
        .args(["animate", "--gateway", &stack.url()])
        .args(flags)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(game.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.next().unwrap();
    let has_moved = lines.any(|line| line.contains("on a worker: think"));
    game.kill().unwrap();
    game.wait().unwrap();
    assert!(first.contains("on a worker: none"), "{first}");
    assert!(has_moved);
}
