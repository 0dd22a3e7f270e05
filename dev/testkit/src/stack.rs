//! Fogline as real processes on loopback, for experiments and tests.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use fogline_platform::Signer;
use fogline_sdk::Access;

use crate::{
    cgroup::Cgroup,
    client::Backend,
    rogue,
    servers::{Server, free_address, wait_for},
};

/// The API keys of the games `default`, `other` and `third`.
pub const KEY: &str = "default-key";
pub const OTHER_KEY: &str = "other-key";
pub const THIRD_KEY: &str = "third-key";

/// The chart's memory limit for each pod, in mebibytes.
pub const POD_LIMITS_MIB: [(&str, usize); 7] = [
    ("nats", 1_024),
    ("redis", 512),
    ("ingest", 512),
    ("decision", 512),
    ("gateway", 1_024),
    ("physics-worker", 2_048),
    ("ai-worker", 2_048),
];

#[derive(Debug)]
pub struct Stack {
    /// The processes, named by subcommand or program. A second worker or gateway has a name of its own.
    servers: BTreeMap<String, Server>,
    /// The cgroups of the servers that have limits. They are dropped after the servers.
    cgroups: BTreeMap<String, Cgroup>,
    program: PathBuf,
    /// The environment variables that each service is given, as `NAME=VALUE`.
    variables: Vec<String>,
    folder: tempfile::TempDir,
}

impl Stack {
    fn new(program: &Path) -> io::Result<Self> {
        Ok(Self {
            servers: BTreeMap::new(),
            cgroups: BTreeMap::new(),
            program: program.into(),
            variables: Vec::new(),
            folder: tempfile::tempdir()?,
        })
    }

    /// Starts `fogline dev`.
    pub fn dev(program: &Path, flags: &[&str]) -> io::Result<Self> {
        let mut stack = Self::new(program)?;
        stack.add("dev", "dev", flags)?;
        stack.wait_for_workers(2)?;
        Ok(stack)
    }

    /// Starts `fogline dev` with a component worker.
    pub fn components(program: &Path, flags: &[&str]) -> io::Result<Self> {
        let mut stack = Self::new(program)?;
        stack.add("dev", "dev", &[&["--enable-components"], flags].concat())?;
        stack.wait_for_workers(3).map(|()| stack)
    }

    /// Starts `fogline dev` with a render worker and worlds.
    pub fn render(program: &Path, flags: &[&str]) -> io::Result<Self> {
        let mut stack = Self::new(program)?;
        stack.add("dev", "dev", &[&["--enable-render", "--enable-worlds"], flags].concat())?;
        stack.wait_for_workers(3).map(|()| stack)
    }

    /// Starts NATS, Redis and the five services.
    pub fn services(program: &Path) -> io::Result<Self> {
        Self::services_with(program, &[], &[])
    }

    /// Starts the five services with peers enabled, and with workers that have room for nothing.
    pub fn with_full_workers(program: &Path) -> io::Result<Self> {
        Self::services_with(program, &["--enable-peers"], &["--cpu-budget=0.001"])
    }

    pub fn services_with(program: &Path, engine_flags: &[&str], worker_flags: &[&str]) -> io::Result<Self> {
        Self::new(program)?.start(engine_flags, worker_flags)
    }

    /// Starts the five services with these environment variables, each as `NAME=VALUE`.
    pub fn services_in(program: &Path, variables: Vec<String>) -> io::Result<Self> {
        let mut stack = Self::new(program)?;
        stack.variables = variables;
        stack.start(&[], &[])
    }

    /// Starts NATS, Redis, ingest and a decision engine, with no gateway or worker.
    pub fn hub(program: &Path, engine_flags: &[&str]) -> io::Result<Self> {
        let mut stack = Self::new(program)?;
        stack.start_hub(engine_flags).map(|()| stack)
    }

    fn start_hub(&mut self, engine_flags: &[&str]) -> io::Result<()> {
        std::fs::write(self.signing_key(), Signer::generate_pem())?;
        self.servers.extend([("nats".into(), Server::nats(&[])?), ("redis".into(), Server::redis()?)]);
        self.add("ingest", "ingest", &[])?;
        self.add("decision", "decision", engine_flags)
    }

    /// Starts what worlds need: NATS with JetStream, a gateway, and the physics workers `a` and `b`.
    pub fn worlds(program: &Path) -> io::Result<Self> {
        Self::worlds_in(program, None, 1 << 30)
    }

    /// The same, with JetStream's store in a folder of the caller's, and of a given size.
    pub fn worlds_in(program: &Path, store: Option<&Path>, store_bytes: usize) -> io::Result<Self> {
        let mut stack = Self::new(program)?;
        stack.start_jetstream(store, store_bytes)?;
        stack.add("gateway", "gateway", &["--enable-worlds"])?;
        ["a", "b"].into_iter().try_for_each(|name| stack.add(name, "physics-worker", &[])).map(|()| stack)
    }

    /// Starts a site with one physics worker, at which a game may have this many worlds.
    pub fn one_worker(program: &Path, worker_flags: &[&str], worlds: usize) -> io::Result<Self> {
        let mut stack = Self::new(program)?;
        stack.start_jetstream(None, 8 << 30)?;
        stack.add_engine()?;
        stack.add("ingest", "ingest", &[])?;
        stack.add("gateway", "gateway", &["--enable-worlds", &format!("--max-worlds-per-game={worlds}")])?;
        stack.add("physics-worker", "physics-worker", worker_flags)?;
        stack.wait_for_workers(1).map(|()| stack)
    }

    fn start_jetstream(&mut self, store: Option<&Path>, store_bytes: usize) -> io::Result<()> {
        std::fs::write(self.signing_key(), Signer::generate_pem())?;
        let store = store.unwrap_or(self.folder.path());
        let config = self.folder.path().join("nats.conf");
        std::fs::write(
            &config,
            format!("jetstream {{ store_dir: {store:?}, max_file_store: {store_bytes} }}"),
        )?;
        self.servers.insert("nats".into(), Server::nats(&["-c", &config.to_string_lossy()])?);
        Ok(())
    }

    /// Starts the five services with worlds, and each process within [`POD_LIMITS_MIB`]. `profiles` is the text of the
    /// engine's file.
    pub fn within_pod_limits(program: &Path, profiles: &str, gateway_cores: Option<f32>) -> io::Result<Self> {
        let mut stack = Self::new(program)?;
        for (name, mebibytes) in POD_LIMITS_MIB {
            let cgroup = Cgroup::new(mebibytes << 20, gateway_cores.filter(|_| name == "gateway"))?;
            stack.cgroups.insert(name.into(), cgroup);
        }
        stack.start_jetstream(None, 1 << 30)?;
        let redis =
            Server::redis_with("--port", &["--maxmemory", "256mb", "--maxmemory-policy", "volatile-lru"])?;
        stack.servers.insert("redis".into(), redis);
        for name in ["nats", "redis"] {
            stack.cgroups[name].add(stack.servers[name].pid())?;
        }
        let file = stack.folder.path().join("profiles.json");
        std::fs::write(&file, profiles)?;
        stack.add("decision", "decision", &[&format!("--profiles={}", file.display())])?;
        stack.add("gateway", "gateway", &["--enable-worlds"])?;
        ["ingest", "physics-worker", "ai-worker"]
            .into_iter()
            .try_for_each(|name| stack.add(name, name, &[]))?;
        stack.wait_for_workers(2).map(|()| stack)
    }

    /// Adds Redis and a decision engine to a stack from [`Self::worlds`], so that it can grant leases.
    pub fn add_engine(&mut self) -> io::Result<()> {
        self.servers.insert("redis".into(), Server::redis()?);
        self.add("decision", "decision", &[])
    }

    fn start(self, engine_flags: &[&str], worker_flags: &[&str]) -> io::Result<Self> {
        let mut stack = self;
        stack.start_hub(engine_flags)?;
        stack.add("gateway", "gateway", &[])?;
        for worker in ["physics-worker", "ai-worker"] {
            stack.add(worker, worker, worker_flags)?;
        }
        stack.wait_for_workers(2)?;
        Ok(stack)
    }

    pub fn signing_key(&self) -> PathBuf {
        self.folder.path().join("key.pem")
    }

    /// Starts another process, and waits until it is ready.
    pub fn add(&mut self, name: &str, subcommand: &str, flags: &[&str]) -> io::Result<()> {
        let url = |name: &str| self.servers.get(name).map(|server| format!("--{name}={}", server.url(name)));
        let address = free_address()?;
        let key = format!("--signing-key={}", self.signing_key().display());
        let games = format!("--game=default={KEY},other={OTHER_KEY},third={THIRD_KEY}");
        let needs = match subcommand {
            "dev" => vec![Some(games)],
            "gateway" if flags.iter().any(|flag| flag.starts_with("--public-keys")) => vec![Some(games)],
            "gateway" => vec![Some(games), Some(key)],
            "decision" => vec![Some(key), url("redis")],
            "ingest" => vec![url("redis")],
            _ => vec![],
        };
        let needs: Vec<_> =
            needs.into_iter().chain([url("nats"), Some(format!("--listen={address}"))]).flatten().collect();
        let program = self.program.to_string_lossy();
        let in_cgroup = self.cgroups.get(name).map(Cgroup::command);
        let arguments: Vec<_> = (self.variables.iter().chain(in_cgroup.iter().flatten()).map(String::as_str))
            .chain([&program, subcommand])
            .chain(needs.iter().map(String::as_str))
            .chain(flags.iter().copied())
            .collect();
        self.servers.insert(name.into(), Server::start(Path::new("env"), &arguments, address)?);
        wait_for(&format!("{name} to be ready"), || self.get(name, "/readyz")).map(drop)
    }

    /// Starts `fogline peer`, which joins in its own time.
    pub fn add_peer(&mut self, name: &str, flags: &[&str]) -> io::Result<()> {
        self.spawn(name, &[&["peer", "--gateway", &self.url(), "--api-key", KEY], flags].concat())
    }

    /// Makes the folder for a [`rogue`] peer, which sends nonsense after [`Self::set_rogue_lying`].
    pub fn prepare_rogue(&self) -> io::Result<PathBuf> {
        let credentials = Backend::new(&self.url(), KEY).session().map_err(io::Error::other)?;
        std::fs::write(self.folder.path().join(rogue::CREDENTIALS), serde_json::to_vec(&credentials)?)?;
        Ok(self.folder.path().into())
    }

    pub fn set_rogue_lying(&self) -> io::Result<()> {
        std::fs::write(self.folder.path().join(rogue::LIE), "")
    }

    /// Runs the stack's program with these arguments, and does not wait for it.
    pub fn spawn(&mut self, name: &str, arguments: &[&str]) -> io::Result<()> {
        self.servers.insert(name.into(), Server::spawn(&self.program, arguments, free_address()?)?);
        Ok(())
    }

    /// # Panics
    ///
    /// If the stack has no such server.
    pub fn server(&mut self, name: &str) -> &mut Server {
        self.servers.get_mut(name).unwrap_or_else(|| panic!("the stack has no {name}"))
    }

    fn or_dev(&self, name: &str) -> Option<&Server> {
        self.servers.get(name).or(self.servers.get("dev"))
    }

    /// # Panics
    ///
    /// If the stack has no such server.
    pub fn pid(&self, name: &str) -> u32 {
        self.servers[name].pid()
    }

    /// The gateway's HTTP address.
    pub fn url(&self) -> String {
        self.or_dev("gateway").map(|server| server.url("http")).unwrap_or_default()
    }

    pub fn access(&self) -> Access {
        Access::api_key(self.url(), KEY)
    }

    /// The body of a successful answer from a service.
    pub fn get(&self, name: &str, path: &str) -> Option<String> {
        let url = self.or_dev(name)?.url("http") + path;
        ureq::get(url)
            .config()
            .proxy(None)
            .timeout_global(Some(Duration::from_secs(10)))
            .build()
            .call()
            .ok()?
            .body_mut()
            .read_to_string()
            .ok()
    }

    /// The sum of a service's series whose name and labels start with `prefix`.
    pub fn metric(&self, name: &str, prefix: &str) -> Option<f64> {
        let text = self.get(name, "/metrics")?;
        let lines = text.lines().filter(|line| line.starts_with(prefix));
        lines.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).reduce(|sum, value| sum + value)
    }

    /// Waits until the hub has heard of this many workers.
    pub fn wait_for_workers(&self, count: u32) -> io::Result<()> {
        wait_for("workers", || {
            self.metric("ingest", "fogline_site_workers").filter(|found| *found == f64::from(count))
        })
        .map(drop)
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        for (name, server) in self.servers.iter().filter(|_| std::thread::panicking()) {
            eprintln!("--- {name}\n{}", server.log());
        }
    }
}
