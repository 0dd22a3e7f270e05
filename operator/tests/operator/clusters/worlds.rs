//! A shared world on the chart's own store.

use serde_json::{Value, json};

use super::rig::{Rig, so, until};

pub fn one_wakes_a_worker_and_outlives_every_pod(rig: &Rig) {
    // These clusters make no volumes by themselves.
    let node = json!({ "matchExpressions": [{ "key": "kubernetes.io/hostname", "operator": "Exists" }] });
    let volume = json!({ "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": "worlds" }, "spec": {
        "capacity": { "storage": "8Gi" }, "accessModes": ["ReadWriteOnce"], "local": { "path": "/var/lib/worlds" },
        "nodeAffinity": { "required": { "nodeSelectorTerms": [node] } },
    } });
    rig.on(
        "hub",
        &format!(
            "infra/local-cluster.sh exec hub -- mkdir -p /var/lib/worlds; k apply --filename - <<<'{volume}'"
        ),
    );
    rig.patch("workerpool/physics", json!({ "allowedSites": null }));
    rig.follow_manual("Shared worlds", "");
    until("only the new gateways are left", || {
        so(rig.on("hub", "k get pods").lines().all(|pod| !pod.contains("Terminating")), ())
    });
    rig.until_no_workers("hub");

    let key = rig.secret("hub", "game-default", "api-key");
    let call = |method, path: &str, body: Value| {
        rig.call(method, &format!("/v1/worlds{path}"), &key, &body.to_string()).1
    };
    let ground = json!({ "shape": { "box": [99, 2, 99] }, "fixed": true });
    let made = call("POST", "", json!({ "objects": [ground] }));
    let world = format!("/{}", made["world"].as_str().unwrap_or_else(|| panic!("{made}")));
    let drop_a_ball = |at: usize| {
        let spawn = json!({ "commands": [{ "spawn": { "body": { "shape": { "sphere": 0.5 }, "position": [at, 9, 0] } } }] });
        let spawned = call("POST", &format!("{world}/commands"), spawn);
        assert_eq!(spawned["ids"][0], at, "{spawned}");
        until("a worker has let a ball fall", || {
            let objects = call("GET", &format!("{world}/objects"), json!({}))["objects"].take();
            so((1..=at).all(|at| objects[at]["position"][1].as_f64().is_some_and(|y| y < 2.0)), objects)
        });
    };
    drop_a_ball(1);
    rig.on("hub", "k delete pod --selector 'app.kubernetes.io/component in (nats,gateway,worker)'");
    rig.on("hub", "k rollout status deployment/fogline-nats; k rollout status deployment/fogline-gateway");
    until("the world runs again", || {
        let status = call("GET", &world, json!({}));
        so(status["state"] == "running", status)
    });
    drop_a_ball(2);
}
