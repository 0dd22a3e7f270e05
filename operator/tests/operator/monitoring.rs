//! The dashboards, the rules and their docs, against a real Prometheus that scrapes a real run.

use std::{collections::BTreeSet, fs, io, path::Path};

use fogline_testkit::servers::{Server, free_address, or_skip, wait_for};
use serde_json::Value;

use crate::{repository, tool};

fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

fn rules() -> Vec<Value> {
    let file: Value = serde_saphyr::from_str(&read("charts/fogline/files/rules.yaml")).unwrap();
    file["groups"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|group| group["rules"].as_array().unwrap().clone())
        .collect()
}

/// Each panel's, with its variables at their defaults.
fn panel_queries() -> Vec<String> {
    let mut queries = Vec::new();
    for name in ["overview", "players", "workers", "sites", "games"] {
        let board: Value = serde_json::from_str(&read(&format!("dashboards/{name}.json"))).unwrap();
        assert!(board["__inputs"].is_null() && board["templating"]["list"][0]["type"] == "datasource");
        for target in
            board["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap())
        {
            let query =
                target["expr"].as_str().unwrap().replace("$__rate_interval", "5m").replace("$__range", "5m");
            queries.push(query.replace("$namespace", ".*").replace("$site", ".*").replace("$game", ".*"));
        }
    }
    queries
}

/// Those of the panels and rules that are about the operator, or else the rest. An alert's is without its threshold.
pub fn queries(of_operator: bool) -> Vec<String> {
    let of_rule = |rule: Value| match rule["expr"].as_str().unwrap() {
        query if rule["alert"].is_null() => query.to_owned(),
        query => query.rsplitn(3, ' ').last().unwrap().to_owned(),
    };
    let all = panel_queries().into_iter().chain(rules().into_iter().map(of_rule));
    all.filter(|query| query.contains("fogline_operator_") == of_operator).collect()
}

/// Whether Prometheus's answer holds a number.
pub fn has_data(answer: &Value) -> bool {
    let mut results = answer["data"]["result"].as_array().into_iter().flatten();
    results.any(|series| series["value"][1].as_str().unwrap().parse::<f64>().unwrap().is_finite())
}

/// The names of the metrics in an exposition, without their prefix.
pub fn names(exposition: &str) -> BTreeSet<String> {
    exposition
        .lines()
        .filter_map(|line| Some(line.strip_prefix("# TYPE fogline_")?.split(' ').next()?.to_owned()))
        .collect()
}

/// Those in the first column of the manual's tables.
pub fn documented(of_operator: bool) -> BTreeSet<String> {
    let manual = read("docs/metrics.md");
    let cells = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split(" |").next());
    let names = cells
        .flat_map(|cell| cell.split('`').step_by(2))
        .filter(|name| !name.is_empty() && !name.contains(':'));
    let names = names
        .flat_map(|name| ["physics", "ai", "component", "render"].map(|kind| name.replace("KIND", kind)));
    names.filter(|name| name.starts_with("operator_") == of_operator).collect()
}

fn get(url: &str, query: &str) -> Option<String> {
    ureq::get(url)
        .query("query", query)
        .config()
        .proxy(None)
        .build()
        .call()
        .ok()?
        .body_mut()
        .read_to_string()
        .ok()
}

#[test]
fn every_metric_is_documented_and_there_from_the_start_and_every_query_has_data() {
    let fogline = Path::new(env!("CARGO_BIN_EXE_fogline-operator")).with_file_name("fogline").canonicalize();
    let fogline =
        fogline.map_err(|error| io::Error::new(error.kind(), "fogline is not built: test with --workspace"));
    let (Some(fogline), Some(program)) = (or_skip(fogline), or_skip(tool("prometheus"))) else { return };
    let Some(chromium) = or_skip(fogline_testkit::servers::installed("chromium")) else { return };
    let (folder, [target, address]) =
        (tempfile::tempdir().unwrap(), [(); 2].map(|()| free_address().unwrap()));
    let dev = Server::start(
        &fogline,
        &["dev", "--api-key=key", "--enable-components", "--enable-render", &format!("--listen={target}")],
        target,
    )
    .unwrap();
    let exposition = || get(&(dev.url("http") + "/metrics"), "").unwrap_or_default();
    _ = wait_for("every service to start", || (names(&exposition()) == documented(false)).then_some(()));
    assert_eq!(names(&exposition()), documented(false));
    fs::write(folder.path().join("metrics"), exposition()).unwrap();
    let mut lint = std::process::Command::new(tool("promtool").unwrap());
    crate::output(
        lint.args(["check", "metrics"]).stdin(fs::File::open(folder.path().join("metrics")).unwrap()),
    )
    .unwrap();

    let config = format!(
        "global: {{scrape_interval: 1s, evaluation_interval: 1s}}\nrule_files: ['{}']\n\
         scrape_configs: [{{job_name: a, static_configs: [{{targets: ['{target}']}}]}}]",
        repository("charts/fogline/files/rules.yaml").display()
    );
    fs::write(folder.path().join("config"), config).unwrap();
    let [a, b] = [("config.file", "config"), ("storage.tsdb.path", "data")]
        .map(|(flag, name)| format!("--{flag}={}", folder.path().join(name).display()));
    let prometheus =
        Server::start(&program, &[&a, &b, &format!("--web.listen-address={address}")], address).unwrap();
    let answers = |query: &str| {
        get(&(prometheus.url("http") + "/api/v1/query"), query)
            .is_some_and(|answer| has_data(&serde_json::from_str(&answer).unwrap()))
    };
    wait_for("a scrape", || answers("fogline_build_info").then_some(())).unwrap();
    let games = [
        ["play", "--scene=pile", "--placement=remote"],
        ["play", "--scene=crowd", "--placement=remote"],
        ["animate", "--remote=think", "--seconds=120"],
    ];
    let _games = games.map(|game| {
        let flags = ["--gateway", &dev.url("http"), "--api-key=key", "--objects=4"];
        Server::spawn(&fogline, &[&game[..], &flags].concat(), address).unwrap()
    });
    let (script, page) =
        (repository("crates/cli/tests/view/figures.js"), dev.url("http") + "/view/#key=key&pass=no.group");
    let _browser = Server::spawn(
        Path::new("node"),
        &[script.to_str().unwrap(), chromium.to_str().unwrap(), &page],
        address,
    )
    .unwrap();
    let mut left = queries(false);
    assert!(left.len() > 90);
    _ = wait_for("data", || {
        left.retain(|query| !answers(query));
        left.is_empty().then_some(())
    });
    assert_eq!(left, [""; 0]);
    let panels = panel_queries().concat();
    assert!(
        documented(false).iter().filter(|name| panels.contains(&format!("fogline_{name}"))).count() >= 15
    );
}

#[test]
fn each_rule_has_a_test_and_each_alert_a_runbook_entry() {
    let [tests, runbook, manual] = ["infra/alerts.test.yaml", "docs/runbook.md", "docs/metrics.md"].map(read);
    for rule in rules() {
        let name = rule["alert"].as_str().or(rule["record"].as_str()).unwrap();
        assert!(tests.contains(name), "{name} has no test");
        match rule["annotations"]["runbook_url"].as_str() {
            Some(url) => assert!(
                url.ends_with(&format!("#{}", name.to_lowercase()))
                    && runbook.contains(&format!("\n### {name}\n")),
                "{name}"
            ),
            None => assert!(rule["alert"].is_null() && manual.contains(name), "{name}"),
        }
    }
}
