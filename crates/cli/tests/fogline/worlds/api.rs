use fogline_testkit::{
    client::Backend,
    stack::{KEY, OTHER_KEY},
};
use serde_json::{Value, json};

use super::Party;
use crate::{dev, http::call};

#[test]
fn each_bad_request_gets_a_problem_that_names_the_cause() {
    let (stack, plain) = (dev(&["--enable-worlds", "--max-worlds-per-game=1"]), dev(&[]));
    let party = Party::new(&stack, json!({}), 0);
    let (world, commands) = (format!("/{}", party.world), format!("/{}/commands", party.world));
    let many = json!({ "commands": vec![json!({ "remove": { "id": 1 } }); 1_001] }).to_string();
    for (method, path, key, body, status, cause) in [
        ("POST", "", KEY, r#"{"rules": {"tick_hz": 5}}"#, 400, "tick_hz is 5, and must be from 20 to 60"),
        ("POST", "", KEY, r#"{"rules": {"tickhz": 30}}"#, 400, "unknown field `tickhz`"),
        (
            "POST",
            "",
            KEY,
            r#"{"objects": [{"shape": {"sphere": -1}}]}"#,
            400,
            "objects[0]: a sphere's radius is -1",
        ),
        ("POST", "", KEY, r#"{"props": [{"shape": {"box": [1, 1, 1e99]}}]}"#, 400, "props[0]"),
        ("POST", "", KEY, "{}", 429, "--max-worlds-per-game"),
        ("GET", &world, OTHER_KEY, "", 404, "no such world"),
        ("DELETE", &world, OTHER_KEY, "", 404, "no such world"),
        ("GET", "/a.b*", KEY, "", 404, "no such world"),
        ("GET", &format!("{world}/events?wait_ms=99999"), KEY, "", 400, "wait_ms"),
        ("POST", &commands, KEY, "", 400, "send the commands"),
        ("POST", &commands, KEY, r#"{"commands": [{"explode": {}}]}"#, 400, "unknown variant `explode`"),
        (
            "POST",
            &commands,
            KEY,
            r#"{"commands": [{"remove": {"id": 9}}]}"#,
            400,
            "commands[0]: the world has no object 9",
        ),
        ("POST", &commands, KEY, &many, 413, "the limit is 1000"),
    ] {
        let (got, problem) = call(method, &format!("{}/v1/worlds{path}", stack.url()), Some(key), body);
        assert!(
            got == status && problem["detail"].as_str().unwrap().contains(cause),
            "{method} {path}: {problem}"
        );
    }
    let listed = |key| {
        Backend::new(&stack.url(), key).call("GET", "/worlds", &Value::Null).unwrap().1["worlds"].clone()
    };
    assert_eq!((&listed(KEY)[0]["world"], listed(OTHER_KEY)), (&json!(party.world), json!([])));
    assert!(
        call("POST", &format!("{}/v1/worlds", plain.url()), Some(KEY), "{}").1["detail"]
            .as_str()
            .unwrap()
            .contains("--enable-worlds")
    );
}

#[test]
fn a_batch_that_repeats_its_key_is_carried_out_once_and_objects_come_in_pages() {
    let stack = dev(&["--enable-worlds"]);
    let party = Party::new(&stack, json!({}), 0);
    let spawn = |at: u32| json!({ "spawn": { "body": { "shape": { "box": [1, 1, 1] }, "position": [at, 0, 9], "fixed": true, "tag": at } } });
    let batch = json!({ "commands": (0..1_000).map(spawn).collect::<Vec<_>>() }).to_string();
    let [first, again, other] = ["one", "one", "two"].map(|key| {
        let request = ureq::http::Request::builder().method("POST").header("Idempotency-Key", key);
        party.backend.send(request, &format!("/worlds/{}/commands", party.world), batch.as_bytes()).unwrap().1
            ["ids"]
            .clone()
    });
    assert!(first == again && first != other && first[999].is_u64());
    let page = party.get("/objects");
    let rest = party.get(&format!("/objects?from={}", page["next"]));
    assert_eq!(
        (&page["objects"][1_999]["id"], &rest["objects"][0]["tag"], &rest["next"]),
        (&other[998], &json!(999), &Value::Null)
    );
}

#[test]
fn a_backend_hangs_a_barrel_from_a_rope_which_a_player_sees() {
    let stack = dev(&["--enable-worlds"]);
    let mut party = Party::new(&stack, json!({}), 1);
    let barrel = json!({
        "shape": { "cylinder": { "half_height": 0.5, "radius": 0.3 } }, "rounding": 0.05, "density": 200, "position": [5, 8, 0],
        "colliders": [{ "shape": { "cone": { "half_height": 0.1, "radius": 0.2 } }, "position": [0, 0.6, 0] }],
    });
    let rope = |barrel: Value, length: f32| json!({ "kind": "rope", "a": { "id": 0, "anchor": [5, 9.5, 0] }, "b": barrel, "limits": [{ "axis": "x", "max": length }] });
    let batch = json!({ "commands": [{ "spawn": { "body": barrel } }, { "join": rope(json!({ "index": 0 }), 3.0) }] });
    let (_, made) = party.backend.call("POST", &format!("/worlds/{}/commands", party.world), &batch).unwrap();
    let [barrel, joint] = [0, 1].map(|at| made["ids"][at].as_u64().unwrap());
    assert_eq!(party.get("/objects")["objects"][0]["joints"], json!([joint]));
    for (length, height) in [(3.0, 6.0), (5.0, 4.0)] {
        party
            .command(json!({ "set_joint": { "id": joint, "joint": rope(json!({ "id": barrel }), length) } }));
        party.until("the barrel to hang", |party| {
            let motion = party.guests[0].world().motion(fogline_sdk::ObjectId::from_bits(barrel));
            motion.is_some_and(|it| {
                (it.pose.position.y - height).abs() < 0.05 && it.linear_velocity.length() < 0.1
            })
        });
    }
    let (status, problem) = party.try_command(json!({ "join": rope(json!({}), 1.0) }));
    assert!(status == 400 && problem["detail"].as_str().unwrap().contains("an id or an index"), "{problem}");
}

#[test]
fn a_mesh_lands_on_a_heightfield_which_a_player_sees_and_bad_ones_are_refused() {
    let stack = dev(&["--enable-worlds"]);
    let terrain = |heights: Value| json!({ "shape": { "heightfield": { "heights": heights, "width": 8, "depth": 8 } }, "fixed": true, "position": [12, 0, 0] });
    let mut party = Party::new(&stack, json!({}), 1);
    let plateau = || terrain(json!([[2, 2], [2, 2]]));
    party.backend.create_world(&json!({ "objects": [plateau()] })).unwrap();
    party.command(json!({ "spawn": { "body": plateau() } }));
    let corners = [[1, 0, 0], [0, 0, 1], [-1, 0, -1], [0, 1, 0]];
    let pyramid = |last: u32| json!({ "shape": { "mesh": { "vertices": corners, "triangles": [[0, 1, 2], [1, 0, 3], [2, 1, 3], [0, 2, last]] } }, "position": [12, 4, 0] });
    let (_, made) = party.try_command(json!({ "spawn": { "body": pyramid(3) } }));
    let id = fogline_sdk::ObjectId::from_bits(made["ids"][0].as_u64().unwrap());
    party.until("the mesh to land", |party| {
        party.guests[0]
            .world()
            .motion(id)
            .is_some_and(|it| it.is_at_rest() && (it.pose.position.y - 2.0).abs() < 0.05)
    });
    for (body, status, cause) in [
        (pyramid(4), 400, "a vertex that does not exist"),
        (terrain(json!([[2, 2], [2]])), 400, "ragged"),
        (terrain(json!(vec![vec![0; 800]; 800])), 413, "triangles"),
    ] {
        let (answer, problem) = party.try_command(json!({ "spawn": { "body": body } }));
        assert!(answer == status && problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
}
