//! A hub cluster and an edge cluster, and the commands that a platform team runs on them.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::{output, repository, tool};

pub const HUB_IP: &str = "10.200.1.1";
const PATIENCE: Duration = Duration::from_secs(240);

pub struct Rig {
    folder: PathBuf,
    /// `None` for clusters that are kept.
    temporary: Option<tempfile::TempDir>,
    pub fogline: PathBuf,
}

/// The test harness would swallow `eprintln!`.
pub fn say(line: impl std::fmt::Display) {
    _ = writeln!(io::stderr(), "clusters: {line}");
}

/// Waits for `check`, and says how long that took. Its error is what was last seen.
#[track_caller]
pub fn until<T>(what: &str, mut check: impl FnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match check() {
            Ok(value) => {
                say(format_args!("{:>5.1} s  {what}", began.elapsed().as_secs_f32()));
                return value;
            }
            Err(seen) => assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}: {seen}"),
        }
        std::thread::sleep(Duration::from_millis(250));
    }
}

pub fn so(is_so: bool, seen: impl std::fmt::Debug) -> Result<(), String> {
    is_so.then_some(()).ok_or_else(|| format!("{seen:?}"))
}

impl Rig {
    pub fn start() -> io::Result<Self> {
        if !rustix::process::geteuid().is_root() || !Path::new("/sys/fs/cgroup/memory").is_dir() {
            return Err(io::Error::new(
                io::ErrorKind::NotFound,
                "starting a cluster takes root and cgroup v1",
            ));
        }
        ["helm", "kubelet", "containerd", "busybox", "redis-server", "prometheus"]
            .into_iter()
            .try_for_each(|name| tool(name).map(drop))?;
        let nats_server = repository(".tools/nats/nats-server").canonicalize();
        let nats_server = nats_server
            .map_err(|error| io::Error::new(error.kind(), "`make tools` has not installed NATS"))?;
        let operator = Path::new(env!("CARGO_BIN_EXE_fogline-operator"));
        let kept = std::env::var_os("FOGLINE_KEEP_CLUSTERS").map(PathBuf::from);
        let temporary = kept.is_none().then(tempfile::tempdir).transpose()?;
        let folder = kept.or(temporary.as_ref().map(|folder| folder.path().into())).unwrap();
        let rig = Self { folder, temporary, fogline: operator.with_file_name("fogline") };
        if !rig.fogline.is_file() {
            return Err(io::Error::new(
                io::ErrorKind::NotFound,
                "fogline is not built: test with --workspace",
            ));
        }
        if rig.folder.join("hub").is_dir() {
            return Ok(rig);
        }
        std::fs::create_dir_all(&rig.folder)?;
        // The images take the names that the chart has by default.
        let values = std::fs::read_to_string(repository("charts/fogline/values.yaml"))?;
        let values: Value = serde_saphyr::from_str(&values).unwrap();
        let [nats, redis, prometheus] =
            ["nats", "redis", "prometheus"].map(|name| values[name]["image"].as_str().unwrap());
        let (version, shell) = (env!("CARGO_PKG_VERSION"), rig.folder.display());
        let nats_server = nats_server.display();
        let script = format!(
            r#"up() {{
                 infra/local-cluster.sh up $1 $2
                 infra/local-cluster.sh image $1 fogline:{version} '{}' '{}'
                 infra/local-cluster.sh image $1 {nats} '{nats_server}' '{shell}'/{{sh,cat,sleep}}
                 infra/local-cluster.sh exec $1 -- ctr -n k8s.io images tag "$(infra/local-cluster.sh exec $1 -- ctr -n k8s.io images ls -q | grep fogline:)"{{,-next}}
               }}
               for name in sh cat sleep; do ln -s "$(type -P busybox)" '{shell}'/$name; done
               up edge 2 & edge=$!
               up hub 1
               infra/local-cluster.sh image hub {redis} redis-server
               infra/local-cluster.sh image hub {prometheus} prometheus
               wait $edge
               infra/local-cluster.sh link hub edge"#,
            rig.fogline.display(),
            operator.display()
        );
        let began = Instant::now();
        output(rig.command("bash").args(["-euc", &script])).unwrap();
        say(format_args!("{:>5.1} s  two clusters are up", began.elapsed().as_secs_f32()));
        Ok(rig)
    }

    fn command(&self, program: &str) -> Command {
        let (mut command, state) = (Command::new(program), &self.folder);
        let path = format!(
            "{}:{}:/usr/sbin",
            repository(".tools/bin").display(),
            std::env::var("PATH").unwrap_or_default()
        );
        let configs = format!("{0}/hub/kubeconfig:{0}/edge/kubeconfig", state.display());
        // No proxy setting may send a cluster's traffic elsewhere.
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", state)
            .env("CLUSTER_STATE_DIR", state)
            .env("KUBECONFIG", configs);
        command
    }

    /// The file of a node's network namespace.
    pub fn network(&self, node: &str) -> String {
        format!(
            "/proc/{}/ns/net",
            std::fs::read_to_string(self.folder.join(node).join("pid")).unwrap().trim()
        )
    }

    /// Runs a script in a node's network, where `k` is kubectl for that cluster's namespace.
    pub fn try_on(&self, node: &str, script: &str) -> Result<String, String> {
        let script = format!("k() {{ kubectl --context {node} --namespace fogline \"$@\"; }}\n{script}");
        output(self.command("nsenter").args([
            &format!("--net={}", self.network(node)),
            "nice",
            "-n15",
            "bash",
            "-euo",
            "pipefail",
            "-c",
            &script,
        ]))
    }

    #[track_caller]
    pub fn on(&self, node: &str, script: &str) -> String {
        self.try_on(node, script).unwrap_or_else(|error| panic!("{script}\n{error}"))
    }

    /// Runs the first commands under a heading of the manual, with `more` after each line that runs Helm.
    #[track_caller]
    pub fn follow_manual(&self, heading: &str, more: &str) {
        let (manual, began) =
            (std::fs::read_to_string(repository("docs/kubernetes.md")).unwrap(), Instant::now());
        let section = manual.split_once(&format!("\n## {heading}\n")).unwrap().1;
        let commands = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
        self.on("hub", &commands.replace("--wait\n", &format!("--wait {more}\n")));
        say(format_args!("{:>5.1} s  the manual's \"{heading}\" has run", began.elapsed().as_secs_f32()));
    }

    pub fn get(&self, node: &str, what: &str) -> Value {
        self.try_on(node, &format!("k get {what} --output json"))
            .map_or(Value::Null, |json| serde_json::from_str(&json).unwrap())
    }

    pub fn patch(&self, what: &str, spec: Value) {
        self.on(
            "hub",
            &format!("k patch {what} --type merge --patch '{}'", serde_json::json!({ "spec": spec })),
        );
    }

    /// Those of a component, with any that are still ending.
    pub fn pods(&self, node: &str, component: &str) -> Vec<String> {
        let names = self.on(
            node,
            &format!("k get pods --selector app.kubernetes.io/component={component} --output name"),
        );
        names.lines().map(|name| name.replace("pod/", "")).collect()
    }

    /// An answer from a port of each pod of a component.
    pub fn scrape(&self, node: &str, component: &str, port_and_path: &str) -> Vec<String> {
        let read = |pod: &String| {
            self.on(
                node,
                &format!(
                    "k get --raw /api/v1/namespaces/fogline/pods/{pod}:{}",
                    port_and_path.replacen('/', "/proxy/", 1)
                ),
            )
        };
        self.pods(node, component).iter().map(read).collect()
    }

    /// The sum of the series that start with `prefix`.
    pub fn metric(&self, node: &str, component: &str, port: u16, prefix: &str) -> f64 {
        let text = self.scrape(node, component, &format!("{port}/metrics")).join("\n");
        text.lines()
            .filter(|line| line.starts_with(prefix))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    pub fn pool(&self) -> Value {
        self.get("hub", "workerpool/physics")["status"].take()
    }

    #[track_caller]
    pub fn until_reason(&self, what: &str, kind: &str, reason: &str) -> String {
        until(&format!("{what} has {kind}: {reason}"), || {
            let conditions = self.get("hub", what)["status"]["conditions"].take();
            let found = conditions
                .as_array()
                .into_iter()
                .flatten()
                .find(|one| one["type"] == kind && one["reason"] == reason);
            found
                .map(|found| found["message"].as_str().unwrap().to_owned())
                .ok_or_else(|| conditions.to_string())
        })
    }

    #[track_caller]
    pub fn until_no_workers(&self, node: &str) {
        until(&format!("the {node} has no worker pods"), || {
            so(self.pods(node, "worker").is_empty(), self.pool())
        });
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        for node in ["hub", "edge"] {
            if std::thread::panicking() && self.folder.join(node).join("pid").is_file() {
                let look = "k get pods; k events --types Warning | tail -n 20; k get workerpools,edgesites,games || true
                            k logs --selector app.kubernetes.io/component=operator --tail 60";
                eprintln!("--- {node}\n{}", self.try_on(node, look).unwrap_or_else(|error| error));
            }
            if self.temporary.is_some() {
                _ = output(self.command("infra/local-cluster.sh").args(["down", node]));
            }
        }
    }
}
