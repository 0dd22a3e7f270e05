//! What release 0.1 left in JetStream and Redis, opened by today's services.

use std::{fs, process::Command};

use fogline_sdk::Config;
use fogline_testkit::{
    client::Backend,
    servers::{or_skip, release_0_1_file, wait_for},
    stack::{KEY, Stack},
};
use serde_json::Value;

use crate::{http::call, program, services};

fn recorded_answers() -> Value {
    serde_json::from_slice(&fs::read(release_0_1_file("answers.json")).unwrap()).unwrap()
}

/// Checks that `now` has every value of `recorded`. It may have more fields.
#[track_caller]
fn assert_holds(now: &Value, recorded: &Value) {
    match recorded {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| assert_holds(&now[name], value)),
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{now}");
            items.iter().enumerate().for_each(|(at, item)| assert_holds(&now[at], item));
        }
        _ => assert_eq!(now, recorded),
    }
}

#[test]
fn a_world_comes_back_from_its_log_and_runs_on() {
    let Some(mut stack) = or_skip(Stack::worlds(program())) else { return };
    let recorded = recorded_answers();
    let world = recorded["world"]["world"].as_str().unwrap();
    stack.server("nats").kill();
    let stream = stack.signing_key().with_file_name(format!("jetstream/$G/streams/fogline_world_{world}"));
    fs::create_dir_all(stream.join("msgs")).unwrap();
    for file in ["meta.inf", "meta.sum", "msgs/1.blk"] {
        fs::copy(release_0_1_file("jetstream").join(file), stream.join(file)).unwrap();
    }
    stack.server("nats").restart().unwrap();
    stack.server("gateway").restart().unwrap();

    let backend = Backend::new(&stack.url(), KEY);
    let get = |path: &str| Some(backend.call("GET", &format!("/worlds/{world}{path}"), &Value::Null).ok()?.1);
    let has_new_worker = |now: &Value| {
        let partition = &now["parts"][0];
        partition["state"] == "running" && partition["worker"] != recorded["world"]["parts"][0]["worker"]
    };
    let now = wait_for("a worker to take the world over", || get("").filter(has_new_worker)).unwrap();
    for field in ["name", "created_unix_ms", "rules", "growth", "object_count"] {
        assert_holds(&now[field], &recorded["world"][field]);
    }
    let objects = get("/objects").unwrap();
    for (at, saved) in recorded["objects"]["objects"].as_array().unwrap().iter().enumerate() {
        let object = &objects["objects"][at];
        assert!(["id", "kind", "tag"].iter().all(|field| object[field] == saved[field]), "{object}");
        let shift = |axis: usize| {
            object["position"][axis].as_f64().unwrap() - saved["position"][axis].as_f64().unwrap()
        };
        assert!((0..3).all(|axis| shift(axis).abs() < 0.01), "{object}");
    }

    let mut session = fogline_sdk::Session::start(Config::new(stack.access())).unwrap();
    let joined = session.join_world(world).unwrap();
    wait_for("a player to see the four objects and its avatar", || {
        session.frame(crate::player::FRAME);
        (session.world(joined).unwrap().poses().count() == 5).then_some(())
    })
    .unwrap();
}

#[test]
fn a_sessions_records_give_the_same_answers() {
    let Some(mut stack) = services() else { return };
    let redis = stack.server("redis").url("redis");
    for line in fs::read_to_string(release_0_1_file("redis.txt")).unwrap().lines() {
        let [command, key, value] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let mut file = tempfile::NamedTempFile::new().unwrap();
        std::io::Write::write_all(&mut file, &hex::decode(value).unwrap()).unwrap();
        let mut client = Command::new("redis-cli");
        client.args(["-u", &redis, "-x", command, key]).stdin(file.reopen().unwrap());
        assert!(client.output().unwrap().status.success());
    }
    let mut recorded = recorded_answers()["session"].take();
    // The report is more than a minute old by now.
    recorded["last_report"] = recorded["report"].take();
    let url = format!("{}/v1/sessions/{}", stack.url(), recorded["session"].as_str().unwrap());
    assert_holds(&call("GET", &url, Some(KEY), "").1, &recorded);
    let history = call("GET", &format!("{url}/history"), Some(KEY), "").1;
    let moves =
        history["moments"].as_array().unwrap().iter().flat_map(|moment| moment["moves"].as_array().unwrap());
    assert_eq!(moves.map(|moved| &moved["to"]).collect::<Vec<_>>(), ["cloud"]);
}
