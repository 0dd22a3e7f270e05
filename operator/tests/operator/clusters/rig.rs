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
    /// Whether the clusters are `infra/local-cluster.sh`'s, whose nodes the tests can enter.
    pub is_local: bool,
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
    /// Uses two clusters that are running, and have the images already.
    fn adopt(kubeconfigs: [std::ffi::OsString; 2]) -> io::Result<Self> {
        let temporary = tempfile::tempdir()?;
        for (node, kubeconfig) in ["hub", "edge"].into_iter().zip(kubeconfigs) {
            let view = ["config", "view", "--flatten", "--minify", "--output=json"];
            let own =
                output(Command::new(tool("kubectl")?).args(view).env("KUBECONFIG", kubeconfig)).unwrap();
            let mut own: Value = serde_json::from_str(&own).unwrap();
            for list in ["clusters", "users", "contexts"] {
                own[list][0]["name"] = node.into();
            }
            own["contexts"][0]["context"] = serde_json::json!({ "cluster": node, "user": node });
            own["current-context"] = node.into();
            std::fs::create_dir(temporary.path().join(node))?;
            std::fs::write(temporary.path().join(node).join("kubeconfig"), own.to_string())?;
        }
        let fogline = Path::new(env!("CARGO_BIN_EXE_fogline-operator")).with_file_name("fogline");
        Ok(Self { folder: temporary.path().into(), temporary: Some(temporary), is_local: false, fogline })
    }

    pub fn start() -> io::Result<Self> {
        if let [Some(hub), Some(edge)] =
            ["FOGLINE_HUB_KUBECONFIG", "FOGLINE_EDGE_KUBECONFIG"].map(std::env::var_os)
        {
            return Self::adopt([hub, edge]);
        }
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
        let rig = Self { folder, temporary, is_local: true, fogline: operator.with_file_name("fogline") };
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
        if self.is_local {
            command.env_clear().env("HOME", state);
        }
        command.env("PATH", path).env("CLUSTER_STATE_DIR", state).env("KUBECONFIG", configs);
        command
    }

    /// The file of a node's network namespace.
    pub fn network(&self, node: &str) -> String {
        format!(
            "/proc/{}/ns/net",
            std::fs::read_to_string(self.folder.join(node).join("pid")).unwrap().trim()
        )
    }

    /// What comes before a command that is to run in a node's network. With others' clusters, it runs on this machine.
    pub fn enter(&self, node: &str) -> Vec<String> {
        if self.is_local {
            vec!["nsenter".into(), format!("--net={}", self.network(node))]
        } else {
            Vec::new()
        }
    }

    /// The `HOST:PORT` of the hub's HTTP API, through a Service of the tests' own.
    pub fn api(&self) -> String {
        let find = r#"k get service tests-api >/dev/null 2>&1 ||
                k expose deployment fogline-gateway --name tests-api --type NodePort --port 7700 >/dev/null
            k get nodes --output 'jsonpath={.items[0].status.addresses[?(@.type=="InternalIP")].address}:'
            k get service tests-api --output 'jsonpath={.spec.ports[0].nodePort}'"#;
        let address = self.on("hub", find);
        // A new node port is refused until kube-proxy has heard of it.
        let socket = address.replace(':', "/");
        self.on(
            "hub",
            &format!("for _ in {{1..40}}; do (: <>/dev/tcp/{socket}) 2>/dev/null && break; sleep 0.25; done"),
        );
        address
    }

    /// Upgrades a node's release to the chart in the repository, with more flags.
    #[track_caller]
    pub fn upgrade(&self, node: &str, flags: &str) {
        let began = Instant::now();
        self.on(node, &format!("helm upgrade fogline charts/fogline --kube-context {node} -n fogline --reset-then-reuse-values --wait {flags}"));
        say(format_args!(
            "{:>5.1} s  the {node} is upgraded: {}",
            began.elapsed().as_secs_f32(),
            flags.split("join.token").next().unwrap()
        ));
    }

    /// Sends a signal to the first container of a pod, from its node.
    pub fn signal(&self, node: &str, pod: &str, signal: &str) {
        let status = self.get(node, &format!("pod/{pod}"));
        let name = &status["spec"]["containers"][0]["name"];
        let mut containers = status["status"]["containerStatuses"].as_array().unwrap().iter();
        let id = containers.find(|it| it["name"] == *name).unwrap()["containerID"]
            .as_str()
            .unwrap()
            .replace("containerd://", "");
        self.on(
            node,
            &format!("infra/local-cluster.sh exec {node} -- ctr -n k8s.io tasks kill --signal {signal} {id}"),
        );
    }

    /// The hub's Prometheus's answer to a query.
    pub fn query(&self, query: &str) -> Value {
        let query: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        serde_json::from_str(
            &self.scrape("hub", "prometheus", &format!("9090/api/v1/query?query={query}"))[0],
        )
        .unwrap()
    }

    /// Runs a script in a node's network, where `k` is kubectl for that cluster's namespace.
    pub fn try_on(&self, node: &str, script: &str) -> Result<String, String> {
        let script = format!("k() {{ kubectl --context {node} --namespace fogline \"$@\"; }}\n{script}");
        output(
            self.command("env")
                .args(self.enter(node))
                .args(["nice", "-n15", "bash", "-euo", "pipefail", "-c", &script]),
        )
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

    /// An answer from a port of each running pod of a component.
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
        let running = format!("{component} --field-selector status.phase=Running");
        self.pods(node, &running).iter().map(read).collect()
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
    pub fn until_none_terminate(&self, node: &str) {
        until("only the new pods are left", || so(!self.on(node, "k get pods").contains("Terminating"), ()));
    }

    /// Takes away the releases and all that they have left.
    pub fn wipe(&self, node: &str) {
        self.on(node, &format!("helm uninstall fogline --kube-context {node} -n fogline --ignore-not-found
            k delete deployments,statefulsets --all; k delete configmaps,secrets,services,persistentvolumeclaims --all --wait=false
            k delete pods --all --force; k delete fogline --all || true
            k delete clusterrole,clusterrolebinding fogline-fogline-nodes --ignore-not-found; k delete namespace fogline --ignore-not-found"));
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
            if std::thread::panicking() && (!self.is_local || self.folder.join(node).join("pid").is_file()) {
                let look = "k get pods; k events --types Warning | tail -n 20; k get workerpools,edgesites,games || true
                            k logs --selector app.kubernetes.io/component=operator --tail 60";
                eprintln!("--- {node}\n{}", self.try_on(node, look).unwrap_or_else(|error| error));
            }
            if self.is_local && self.temporary.is_some() {
                _ = output(self.command("infra/local-cluster.sh").args(["down", node]));
            }
        }
    }
}
