//! Reports and decisions: over HTTP, with profiles, and with two engines.

use std::time::Duration;

use fogline_sdk::{Access, Config, DeviceKind, GroupConfig, Hints, Pin};
use fogline_testkit::{
    servers::{or_skip, wait_for},
    stack::{KEY, OTHER_KEY, Stack},
};
use serde_json::{Value, json};

use crate::{
    commands::run_on,
    dev,
    http::{call, credentials},
    player::{FRAME, Player},
    program, services,
};

fn report(fps: f32) -> Value {
    json!({"fps": fps, "groups": [{"name": "pile", "kind": "physics", "objects": 100}], "links": [{"site": "hub", "rtt_ms": 30}]})
}

fn post(stack: &Stack, session: &str, key: &str, body: &str) -> (u16, Value) {
    call("POST", &format!("{}/v1/sessions/{session}/reports", stack.url()), Some(key), body)
}

pub fn get(stack: &Stack, session: &str, rest: &str) -> Value {
    call("GET", &format!("{}/v1/sessions/{session}{rest}", stack.url()), Some(KEY), "").1
}

#[test]
fn a_game_server_posts_reports_and_reads_each_decision_with_the_sites_that_lost() {
    let Some(mut stack) = services() else { return };
    stack.add("edge-gateway", "gateway", &["--site", "east", "--tier", "edge"]).unwrap();
    stack.add("edge-worker", "physics-worker", &["--site", "east"]).unwrap();
    stack.wait_for_workers(3).unwrap();
    let (server, mut slow) = (credentials(&stack.url(), "{}"), report(20.0));
    slow["links"].as_array_mut().unwrap().push(json!({"site": "east", "rtt_ms": 5}));
    let granted = wait_for("the edge", || {
        Some(post(&stack, &server.session, &server.token, &slow.to_string()).1)
            .filter(|it| it["decision"]["site"] == "east")
    })
    .unwrap();
    assert_eq!(granted["grant"]["url"], stack.server("edge-gateway").url("https") + "/v1/connect");
    assert!(
        granted["grant"]["deadline_ms"] == 2_025 && granted["decision"]["losers"][0]["site"] == "hub",
        "{granted}"
    );

    let far = json!({"fps": 9, "rtt_ms": 900, "groups": slow["groups"], "links": [{"site": "east", "rtt_ms": 800}]});
    let far = post(&stack, &credentials(&stack.url(), "{}").session, KEY, &far.to_string()).1;
    assert!(
        far["decision"]["reason"].as_str().unwrap().contains("at hub, the round trip is 900 ms"),
        "{far}"
    );

    slow["device"] = json!({"cpu_percent": 30, "gpu_percent": 99});
    let bound = post(&stack, &server.session, KEY, &slow.to_string()).1;
    assert!(
        bound["decision"]["reason"].as_str().unwrap().contains("GPU") && bound["grant"].is_null(),
        "{bound}"
    );
    let well = post(&stack, &server.session, KEY, &report(60.0).to_string()).1;
    assert_eq!([&bound["decision"]["action"], &well["decision"]["action"]], ["adapt", "none"]);
    let stored = wait_for("the records", || {
        Some(get(&stack, &server.session, "/decisions")).filter(|it| it["decisions"][0] == well["decision"])
    })
    .unwrap();
    assert_eq!(
        [&stored["decisions"][1], &stored["decisions"][2]],
        [&bound["decision"], &granted["decision"]]
    );
    wait_for("the report", || (get(&stack, &server.session, "")["report"]["fps"] == 60.0).then_some(()))
        .unwrap();
}

#[test]
fn an_impossible_report_or_one_for_another_session_is_refused_and_counted() {
    let stack = dev(&[]);
    let [ours, theirs] = [(); 2].map(|()| credentials(&stack.url(), "{}"));
    let bad = [
        (KEY, r#"{"fps": -1}"#, 400, "fps is -1"),
        (
            KEY,
            r#"{"fps": 9, "groups": [{"name": "a", "kind": "ai", "objects": 1}, {"name": "a", "kind": "ai", "objects": 1}]}"#,
            400,
            "two groups",
        ),
        (KEY, r#"{"fps": 1e39}"#, 400, "fps"),
        (KEY, r#"{"fps": NaN}"#, 400, "line 1"),
        (KEY, r#"{"fps": 9, "device": {"cpu_percent": 101}}"#, 400, "cpu_percent is 101"),
        (
            KEY,
            r#"{"fps": 9, "links": [{"site": "hub", "rtt_ms": 5, "loss_percent": 200}]}"#,
            400,
            "loss_percent is 200",
        ),
        (KEY, &json!({"fps": 9, "session": theirs.session}).to_string(), 400, "another session"),
        (&theirs.token, r#"{"fps": 9}"#, 403, "another session"),
        (OTHER_KEY, r#"{"fps": 9}"#, 404, "does not belong"),
    ];
    for (key, body, status, cause) in bad {
        let (got, problem) = post(&stack, &ours.session, key, body);
        assert!(got == status && problem["detail"].as_str().unwrap().contains(cause), "{body}: {problem}");
    }
    let count = |outcome| stack.metric("dev", &format!("fogline_reports_total{{outcome=\"{outcome}\"}}"));
    wait_for("the count", || (count("rejected") == Some(bad.len() as f64)).then_some(())).unwrap();
    assert_eq!((count("accepted"), &get(&stack, &ours.session, "")["report"]), (Some(0.0), &Value::Null));
}

#[test]
fn the_sdk_reports_what_it_measures_and_what_the_game_tells_it() {
    let stack = dev(&[]);
    let hints = Hints::default().device(Some(DeviceKind::Laptop)).bandwidth_cap_kbps(Some(900)).is_hot(true);
    let mut player =
        Player::with(Config::new(stack.access()).hints(hints), GroupConfig::new("debris").priority(3));
    player.until_told("connected");
    player.session.set_target_fps(30.0).unwrap();
    player.pace = (FRAME, FRAME / 4);
    let (session, mut report) = (player.session.connection().unwrap().session, Value::Null);
    player.until("a whole report", |player| {
        player.session.set_gpu_percent(55.0).unwrap();
        report = get(&stack, &session, "")["report"].take();
        report["links"][0]["site"] == "hub"
            && report["device"]["cpu_percent"].is_number()
            && report["device"]["gpu_percent"] == 55.0
    });
    for (pointer, value) in [
        ("/target_fps", json!(30.0)),
        ("/device/kind", json!("laptop")),
        ("/device/hot", json!(true)),
        ("/device/bandwidth_cap_kbps", json!(900)),
        ("/groups/0/priority", json!(3)),
    ] {
        assert_eq!(report.pointer(pointer), Some(&value), "{report}");
    }
    let figure = |pointer| report.pointer(pointer).unwrap().as_f64().unwrap();
    assert!((figure("/fps") - 60.0).abs() < 0.1 && (figure("/busy_ms") - 4.167).abs() < 0.01, "{report}");
    assert!(
        ["/device/memory_percent", "/groups/0/cores", "/links/0/rtt_ms"]
            .map(figure)
            .iter()
            .all(|value| *value > 0.0),
        "{report}"
    );
    player.session.suspend();
    player
        .until("the suspension to be reported", |_| get(&stack, &session, "")["report"]["suspended"] == true);
}

#[test]
fn a_profile_sets_the_strategy_and_the_quota_of_its_own_game() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "\u{feff}{\"default\": {\"strategy\": \"cloud-first\", \"quota\": {\"groups\": 1}}}\r\n",
    )
    .unwrap();
    let stack = dev(&["--profiles", file.path().to_str().unwrap()]);
    let (first, mut second) = (Player::offloaded(stack.access()), Player::new(stack.access(), Pin::Remote));
    second.until_told("its quota of groups");
    let session = second.session.connection().unwrap().session;
    second.until("the record", |_| {
        get(&stack, &session, "/decisions")["decisions"][0]["strategy"] == "cloud-first"
    });
    Player::offloaded(Access::api_key(stack.url(), OTHER_KEY));
    drop(first);
    second.until_remote();

    for (file, cause) in [
        (r#"{"a": {"genre": "golf"}}"#, "a.genre"),
        (r#"{"a": {"weights": {"rtt": -1}}}"#, "weights.rtt is -1"),
        (r#"{"a": {"quotas": 1}}"#, "unknown field"),
    ] {
        let error = run_on(file, "dev --profiles input").unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn two_engines_never_overbook_a_worker() {
    // Room for three leases, however little they do.
    let Some(mut stack) = or_skip(Stack::services_with(program(), &[], &["--cpu-budget=0.009"])) else {
        return;
    };
    stack.add("second", "decision", &[]).unwrap();
    let mut players: Vec<_> = (0..12).map(|_| Player::new(stack.access(), Pin::Remote)).collect();
    let (mut frames, mut admitted) = (0, 0.0);
    wait_for("the room to change hands ten times", || {
        std::thread::sleep(Duration::from_millis(5));
        players.iter_mut().for_each(|player| player.session.frame(FRAME));
        frames += 1;
        if frames % 5 == 0 {
            assert!(stack.metric("physics-worker", "fogline_physics_worker_leases").unwrap() <= 3.0);
            admitted = stack
                .metric("physics-worker", "fogline_physics_worker_admissions_total{outcome=\"admitted\"}")
                .unwrap();
        }
        let remote = players.iter().filter(|player| player.is_remote()).count();
        assert!(remote <= 3);
        if remote == 3 {
            players
                .iter_mut()
                .filter(|player| player.is_remote())
                .for_each(|player| *player = Player::new(stack.access(), Pin::Remote));
        }
        (admitted >= 12.0).then_some(())
    })
    .unwrap();
    for engine in ["decision", "second"] {
        assert!(stack.metric(engine, "fogline_decisions_total").unwrap() > 0.0, "{engine} decided nothing");
    }
}
