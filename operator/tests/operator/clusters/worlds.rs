//! A shared world on the chart's own store.

use serde_json::{Value, json};

use super::rig::{Rig, so, until};

/// Local clusters make no volumes by themselves.
pub fn add_volumes(rig: &Rig, count: usize) {
    for index in (0..count).filter(|_| rig.is_local) {
        let node = json!({ "matchExpressions": [{ "key": "kubernetes.io/hostname", "operator": "Exists" }] });
        let path = format!("/var/lib/worlds-{index}");
        let volume = json!({ "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": format!("worlds-{index}") }, "spec": {
            "capacity": { "storage": "8Gi" }, "accessModes": ["ReadWriteOnce"], "local": { "path": path },
            "nodeAffinity": { "required": { "nodeSelectorTerms": [node] } },
        } });
        rig.on(
            "hub",
            &format!(
                "infra/local-cluster.sh exec hub -- mkdir -p {path}; k apply --filename - <<<'{volume}'"
            ),
        );
    }
}

/// A floor, on which balls are dropped.
pub struct World<'a> {
    rig: &'a Rig,
    key: String,
    path: String,
    balls: usize,
}

impl<'a> World<'a> {
    pub fn new(rig: &'a Rig) -> Self {
        let key = rig.secret("hub", "game-default", "api-key");
        let ground = json!({ "objects": [{ "shape": { "box": [99, 2, 99] }, "fixed": true }] });
        let made = until("a world is made", || {
            let (status, made) = rig.call("POST", "/v1/worlds", &key, &ground.to_string());
            so(status == 201, &made).map(|()| made)
        });
        Self { rig, key, path: format!("/v1/worlds/{}", made["world"].as_str().unwrap()), balls: 0 }
    }

    fn call(&self, method: &str, path: &str, body: Value) -> Value {
        self.rig.call(method, &format!("{}{path}", self.path), &self.key, &body.to_string()).1
    }

    /// Drops one more, and waits until it and all the others are on the floor.
    #[track_caller]
    pub fn drop_a_ball(&mut self) {
        self.balls += 1;
        let spawn = json!({ "commands": [{ "spawn": { "body": { "shape": { "sphere": 0.5 }, "position": [self.balls, 9, 0] } } }] });
        let spawned = self.call("POST", "/commands", spawn);
        assert_eq!(spawned["ids"][0], self.balls, "{spawned}");
        until("a worker has let a ball fall", || {
            let objects = self.call("GET", "/objects", json!({}))["objects"].take();
            so(
                (1..=self.balls).all(|at| objects[at]["position"][1].as_f64().is_some_and(|y| y < 2.0)),
                objects,
            )
        });
    }

    #[track_caller]
    pub fn until_running(&self) {
        until("the world runs", || {
            let status = self.call("GET", "", json!({}));
            so(status["state"] == "running", status)
        });
    }
}

pub fn one_wakes_a_worker_and_outlives_every_pod(rig: &Rig) {
    add_volumes(rig, 1);
    rig.patch("workerpool/physics", json!({ "allowedSites": null }));
    rig.follow_manual("Shared worlds", "");
    rig.until_none_terminate("hub");
    rig.until_no_workers("hub");

    let mut world = World::new(rig);
    world.drop_a_ball();
    rig.on("hub", "k delete pod --selector 'app.kubernetes.io/component in (nats,gateway,worker)'");
    rig.on("hub", "k rollout status deployment/fogline-nats; k rollout status deployment/fogline-gateway");
    world.until_running();
    world.drop_a_ball();
}
