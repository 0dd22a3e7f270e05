//! `fogline decide`, and both strategies on real round trips.

use serde_json::{Value, json};

use crate::{commands::run_on, test_data};

fn decisions(file: &str, flags: &str) -> Result<Value, String> {
    run_on(file, &format!("decide input --json{flags}"))
        .map(|text| serde_json::from_str::<Value>(&text).unwrap()["decisions"].take())
}

/// Each client's `field`, or else its action. It must be the same in any order of the file's rows.
fn answers(file: &str, field: &str) -> String {
    let (expected, mut file) = (decisions(file, "").unwrap(), serde_json::from_str::<Value>(file).unwrap());
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        ["sites", "clients", "links"]
            .into_iter()
            .for_each(|rows| random.shuffle(file[rows].as_array_mut().unwrap()));
        let groups = file["clients"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .filter_map(|client| client.get_mut("groups")?.as_array_mut());
        groups.for_each(|groups| random.shuffle(groups));
        assert_eq!(decisions(&file.to_string(), "").unwrap(), expected, "seed {seed}");
    }
    let answers =
        expected.as_array().unwrap().iter().map(|it| it[field].as_str().or(it["action"].as_str()).unwrap());
    answers.collect::<Vec<_>>().join(" ")
}

#[test]
fn the_thesiss_worked_examples_come_out_right_in_any_order() {
    let Some((table, figure)) =
        test_data("decisions/table-4-1.json").zip(test_data("decisions/figure-4-3.json"))
    else {
        return;
    };
    assert_eq!(answers(&table, "group"), "ai physics graphics ai physics graphics physics physics");
    assert_eq!(answers(&figure, "site"), "cloud adapt 7 8 9 adapt");
}

fn situation() -> Value {
    json!({
        "sites": [{"id": "cloud", "tier": "cloud", "slots": 1}, {"id": "edge", "tier": "edge", "slots": 1}],
        "clients": [{"id": "a", "fps": 20, "groups": [{"name": "pile", "kind": "physics", "count": 900}]}],
        "links": [{"client": "a", "site": "cloud", "rtt_ms": 70}, {"client": "a", "site": "edge", "rtt_ms": 9}],
    })
}

#[test]
fn a_decision_is_explained_under_either_strategy_however_its_file_was_saved() {
    let file = format!("{:#}", situation());
    let text = run_on(&file, "decide input").unwrap();
    assert!(
        text.starts_with("client a: offload pile to edge\n")
            && text.ends_with("  not cloud: it scores 70.0 ms against 9.0\n"),
        "{text}"
    );
    assert_eq!(
        decisions(&file, " --strategy cloud-first").unwrap()[0]["losers"][0],
        json!({"site": "edge", "reason": "the cloud comes first"})
    );
    let saved = format!(
        "\u{feff}\r\n{}",
        file.replace('\n', "\r\n")
            .replace("\"physics\"", "\"Physics\"")
            .replace("rtt_ms", "RTT_ms")
            .replace("900", "900.0")
    );
    assert_eq!(run_on(&saved, "decide input").unwrap(), text);
}

#[test]
fn a_bad_file_is_refused_with_the_place_and_the_cause() {
    for (pointer, value, cause) in [
        ("/links/0/rtt_ms", json!(-1), "to \"cloud\": rtt_ms is -1"),
        ("/links/0/site", json!("mars"), "no such site"),
        ("/links/0/site", json!("edge"), "given twice"),
        ("/links/1/client", json!("b"), "no such client"),
        ("/sites/1/id", json!("cloud"), "two sites called"),
        ("/sites/1/tier", json!("fog"), "sites[1].tier"),
        ("/sites/0/slots", json!(-3), "sites[0].slots"),
        ("/clients/0/fps", json!(1e30), "client \"a\": fps is"),
        ("/clients/0/groups/0/kind", json!("audio"), "not ai, physics or graphics"),
        ("", json!([]), "it has no `sites`"),
    ] {
        let mut file = situation();
        *file.pointer_mut(pointer).unwrap() = value;
        let error = decisions(&file.to_string(), "").unwrap_err();
        assert!(error.contains(cause), "{pointer}: {error}");
    }
    assert!(decisions(&"[".repeat(100_000), "").unwrap_err().contains("recursion limit"));
}
