//! The list of experiments, their flags, and what they share.

mod arrivals;
mod assignment;
pub mod autoscale;
mod bandwidth;
mod baseline;
mod costs;
mod crowd;
mod decisions;
mod density;
mod detour;
mod device;
mod failover;
mod faults;
mod fleet;
mod handover;
mod isolation;
mod links;
mod markings;
mod modes;
mod offload;
mod overload;
mod partition;
mod paths;
mod peers;
mod pile;
mod placement;
mod rays;
mod render;
mod rubble;
mod sandbox;
mod script;
mod seam;
mod sessions;
mod shedding;
mod step_probe;
mod thesis;
mod touch;
mod trips;
mod walls;
mod weak_run;
mod worker;
mod world;
mod zones;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use fogline_sample::{
    game::Game,
    scene::SceneName,
    smoothness::{PATIENCE, Smoothness},
};
use fogline_sdk::Placement;
use serde_json::Value;

/// The share of a core that the experiments' weak device has.
const CPU_SHARE: f32 = 0.15;
const BOXES: u32 = 1_000;
const AGENTS: u32 = 5_000;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Name {
    /// Whether the pile is real work, on three levels, in the game and on a worker
    Pile,
    /// A weak device's frame rate, alone and with help
    Offload,
    /// How far objects stray from their authority's motion in a hand-over, in virtual time
    Seam,
    /// What the player sees when each process is killed or drained
    Failover,
    /// Whether every path on the benchmark maps is sound and short, and how paths compare with Detour's
    Paths,
    /// Whether paths over weighted areas and links are sound and cheap, beside an exact search and Detour
    Costs,
    /// What it takes for a crowd to cross the tumbling chunks of an offloaded physics group
    Rubble,
    /// Whether crowds get to their goals in time, and keep out of walls and one another, in virtual time
    Arrivals,
    /// A crowd's step beside DetourCrowd's, also with areas and links, and with ten times the agents
    Crowd,
    /// The memory of one crowd, which `crowd` measures in a fresh process
    #[value(hide = true)]
    CrowdMemory,
    /// A weak device's frame rate as its scene fills, alone and in each mode
    Modes,
    /// Both strategies beside the best possible assignment, on round trips between real cities
    Placement,
    /// How many decisions one core makes among 1,000 sites
    Decisions,
    /// A weak device with no platform, which sheds load as its scene fills
    Shedding,
    /// A weak device whose peers are killed, frozen and lie, until a worker appears
    Peers,
    /// The operator's scaling beside the Horizontal Pod Autoscaler's, on real games' player counts
    Autoscale,
    /// What the hub takes for a million sessions, through a launch and the loss of a region, in virtual time
    Fleet,
    /// What one gateway takes to hold 20,000 QUIC sessions, and 19,600 WebSockets
    Sessions,
    /// Whether 20 games lose anything while every process is killed, frozen and restarted at random, and whether a
    /// world's readers agree after its store is restored or full
    Faults,
    /// What a game that floods the gateway, or takes all that it may, does to the services and to other games
    Isolation,
    /// What a gateway keeps and serves when it is offered three times the leases that its CPU can relay
    Overload,
    /// A weak game over QUIC on bad links and recorded ones: its freezes, its errors and its inputs' delay
    Links,
    /// How many round trips a hand-over takes
    HandOver,
    /// What a scene costs the game's process, in the game and offloaded
    Device,
    /// The stream's traffic beside that of compressed snapshots, in virtual time
    Bandwidth,
    /// A worker's whole tick beside Box3D's step, and what a second core gives
    Worker,
    /// What 100 small groups cost a worker, its gateway and NATS, awake and asleep
    Density,
    /// A ray among 10,000 bodies beside Rapier's own, and what keeping the tree up to date takes
    Rays,
    /// What a player who touches offloaded bodies feels, beside the same play all in the game
    Touch,
    /// The eight experiments of Hull's thesis, with a report in HTML
    Thesis,
    /// How soon 400 bots have their inputs confirmed, in one region that is mirrored on two workers
    World,
    /// How soon play resumes when a world's worker is killed, and whether any acknowledged command is lost
    WorldFailover,
    /// A world's seam through splits and merges, and a player's traffic with ten times the players, in virtual time
    Zones,
    /// Each placement of four components beside the automatic one, on three links
    Partition,
    /// What modules that loop, hoard and trap on a worker do to another game's group there
    Sandbox,
    /// What caching saves of a thin client's traffic, and what a render proxy saves of its CPU, in virtual time
    Render,
    /// The game that floods, which `isolation` runs in a process of its own
    #[value(hide = true)]
    Flooder,
    /// The game that takes all that it may, which `isolation` runs in a process of its own
    #[value(hide = true)]
    GreedyGame,
    /// The peer that lies, which `peers` runs in a process of its own
    #[value(hide = true)]
    RoguePeer,
}

#[derive(Debug, clap::Args)]
pub struct Settings {
    name: Name,
    /// Print one line of JSON, not a table
    #[arg(long, env = "FOGLINE_JSON")]
    json: bool,
    /// The scene of `offload`, `seam`, `failover`, `modes`, `peers`, `links`, `device` and `shedding` [default: crowd for `modes`, all for `shedding`, otherwise pile]
    #[arg(long, env = "FOGLINE_SCENE")]
    scene: Option<SceneName>,
    /// How many boxes or agents [default: 1000 boxes or 5000 agents; 2000 for `arrivals` and `bandwidth`; 1000 for `thesis` and `hand-over`; 300 for `rubble`], or sessions, games, players, animals or problems
    #[arg(long, env = "FOGLINE_OBJECTS", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=50_000))]
    objects: Option<u32>,
    /// How many sessions `fleet` has. Its sites and workers follow from that
    #[arg(long, env = "FOGLINE_SESSIONS", default_value = "1000000", value_name = "N", value_parser = clap::value_parser!(u32).range(1_000..=10_000_000))]
    sessions: u32,
    /// The length of each run, where an experiment does not set its own [default: 30; 600 for `faults` and the greedy game of `isolation`; 180 for `fleet`; 1 for `partition`]
    #[arg(long, env = "FOGLINE_SECONDS", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    seconds: Option<u32>,
    /// Chooses the starts and goals of `arrivals` and `crowd`, the areas of `costs`, the chunks of `rubble`, the faults of `faults`, the acts of the greedy game of `isolation`, and the first of the five draws of `placement`
    #[arg(long, env = "FOGLINE_SEED", default_value = "1", value_name = "N")]
    seed: u64,
    /// Only these runs of `links`, `faults`, `fleet`, `worker`, `density`, `rubble`, `sessions` or `isolation`, scenes of `hand-over`, trials of `touch`, rates of `partition`, or experiments of `thesis`
    #[arg(long, env = "FOGLINE_ONLY", value_name = "NAME,…", value_delimiter = ',')]
    only: Vec<String>,
    /// Where `thesis` writes its report
    #[arg(long, env = "FOGLINE_OUTPUT", default_value = "thesis.html", value_name = "FILE")]
    output: PathBuf,
    /// The folder that holds levels/, maps/, models/, network/ and demand/, for `pile`, `paths`, `costs`, `arrivals`, `crowd`, `placement`, `autoscale`, `links`, `partition` and `render`
    #[arg(long = "test-data", env = "FOGLINE_TEST_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
}

impl Settings {
    /// Whether the experiment plays games and nothing else. A game's frames drive its socket only outside any runtime.
    pub fn only_plays(&self) -> bool {
        use Name::{Density, Device, HandOver, Links, Modes, Offload, Rubble, Thesis, Touch};
        matches!(self.name, Density | Device | HandOver | Links | Modes | Offload | Rubble | Thesis | Touch)
    }
}

pub fn run(settings: &Settings) -> Result<()> {
    let seconds = settings.seconds.unwrap_or(match settings.name {
        Name::Faults => 600,
        Name::Fleet => 180,
        Name::Partition => 1,
        _ => 30,
    });
    let length = Duration::from_secs(seconds.into());
    let seed = settings.seed;
    let objects = |usual: u32| settings.objects.unwrap_or(usual) as usize;
    let scene = |usual: SceneName| {
        let name = settings.scene.unwrap_or(usual);
        ensure!(
            name != SceneName::Particles,
            "particles are never offloaded: `fogline-lab shedding` measures them"
        );
        name.plain(objects(if name == SceneName::Pile { BOXES } else { AGENTS }))
    };
    let data = || {
        settings
            .data
            .as_deref()
            .context("give the folder of outside data as --test-data or FOGLINE_TEST_DATA")
    };
    let figures = match settings.name {
        Name::Pile => pile::run(objects(BOXES), length, data()?),
        Name::Offload => offload::run(&scene(SceneName::Pile)?, length),
        Name::Seam => seam::run(&scene(SceneName::Pile)?),
        Name::Failover => failover::run(&scene(SceneName::Pile)?),
        Name::Rays => rays::run(objects(10_000), seed),
        Name::Touch => touch::run(&settings.only),
        Name::Paths => paths::run(data()?),
        Name::Costs => costs::run(objects(300), data()?, seed),
        Name::Rubble => rubble::run(objects(300), seed, &settings.only),
        Name::Arrivals => arrivals::run(objects(2_000), data()?, seed),
        Name::Crowd => crowd::run(objects(AGENTS), length, data()?, seed),
        Name::CrowdMemory => crowd::memory(objects(AGENTS), seed),
        Name::Modes => modes::run(&scene(SceneName::Crowd)?, length),
        Name::Placement => placement::run(data()?, seed),
        Name::Decisions => decisions::run(),
        Name::Shedding => shedding::run(settings.scene),
        Name::Peers => peers::run(&scene(SceneName::Pile)?),
        Name::Autoscale => autoscale::run(data()?),
        Name::Fleet => fleet::run(settings.sessions as usize, length, &settings.only),
        Name::Sessions => sessions::run(settings.objects, length, &settings.only),
        Name::Faults => faults::run(objects(20), length, seed, &settings.only),
        Name::Isolation => isolation::run(settings.seconds, seed, &settings.only),
        Name::Overload => overload::run(length),
        Name::Links => links::run(&scene(SceneName::Pile)?, length, data(), &settings.only),
        Name::HandOver => handover::run(
            vec![
                ("pile", SceneName::Pile.plain(objects(BOXES))?, 4),
                ("crowd", SceneName::Crowd.plain(objects(BOXES))?, 6),
                ("big_crowd", SceneName::Crowd.plain(objects(BOXES) * (AGENTS / BOXES) as usize)?, 6),
            ],
            &settings.only,
        ),
        Name::Device => device::run(&scene(SceneName::Pile)?, length),
        Name::Bandwidth => bandwidth::run(objects(2 * BOXES), length),
        Name::Worker => worker::run(objects(BOXES), length, &settings.only),
        Name::Density => density::run(objects(100), length, &settings.only),
        Name::Thesis => thesis::run(objects(BOXES), length, &settings.only, &settings.output),
        Name::World => world::run(objects(400), length),
        Name::WorldFailover => world::failover::run(objects(1_000)),
        Name::Zones => zones::run(objects(100), seed),
        Name::Partition => partition::run(objects(32) as u32, length, data()?, &settings.only, seed),
        Name::Sandbox => sandbox::run(),
        Name::Render => render::run(objects(BOXES), length, data()?, seed),
        Name::Flooder => return isolation::flooder::run(),
        Name::GreedyGame => return isolation::greedy_game::run(seed),
        Name::RoguePeer => {
            return tokio::runtime::Handle::current().block_on(fogline_testkit::rogue::run(data()?));
        }
    }?;
    if settings.json {
        println!("{figures}");
    } else {
        print_table("", &figures);
    }
    Ok(())
}

/// Keeps the runs that `--only` names, if it names any.
fn choose<T>(runs: &mut Vec<T>, only: &[String], name: impl Fn(&T) -> String) -> Result<()> {
    let names: Vec<_> = runs.iter().map(&name).collect();
    ensure!(only.iter().all(|wanted| names.contains(wanted)), "--only takes {}", names.join(", "));
    runs.retain(|run| only.is_empty() || only.contains(&name(run)));
    Ok(())
}

fn print_table(path: &str, value: &Value) {
    match value {
        Value::Object(fields) => {
            for (name, value) in fields {
                print_table(&format!("{path}.{name}"), value);
            }
        }
        Value::Number(number) if number.is_f64() => {
            println!("{:<63} {:.3}", &path[1..], number.as_f64().unwrap_or_default())
        }
        value => println!("{:<63} {value}", &path[1..]),
    }
}

/// The greatest value of a figure over some runs, or with `f64::min` the least.
fn worst(runs: &serde_json::Map<String, Value>, figure: &str, pick: fn(f64, f64) -> f64) -> Option<f64> {
    runs.values().filter_map(|run| run[figure].as_f64()).reduce(pick)
}

/// The value that this share of `values` is at or under.
fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(((values.len() as f64 * share).ceil() as usize).checked_sub(1)?).copied()
}

fn is_remote(game: &Game) -> bool {
    game.status().is_ok_and(|status| status.placement != Placement::Local)
}
