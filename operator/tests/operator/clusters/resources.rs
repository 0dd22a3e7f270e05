//! What the custom resources refuse, and the keys and credentials that they stand for.

use serde_json::{Value, json};

use super::{
    games::Games,
    rig::{Rig, so, until},
};

impl Rig {
    pub fn secret(&self, node: &str, name: &str, entry: &str) -> String {
        self.on(
            node,
            &format!(
                "k get secret fogline-{name} --output 'jsonpath={{.data.{}}}' | base64 -d",
                entry.replace('.', "\\.")
            ),
        )
    }

    /// The status and the body of the HTTP API's answer.
    pub fn call(&self, method: &str, path: &str, key: &str, body: &str) -> (u16, Value) {
        let address = self.api().replace(':', "/");
        let request = format!(
            "{method} {path} HTTP/1.0\\r\\nAuthorization: Bearer {key}\\r\\nContent-Length: {}\\r\\n\\r\\n{body}",
            body.len()
        );
        let answer = self.on("hub", &format!("exec 3<>/dev/tcp/{address}; printf '{request}' >&3; cat <&3"));
        (answer[9..12].parse().unwrap(), serde_json::from_str(answer.lines().last().unwrap()).unwrap())
    }

    pub fn game_status(&self) -> Value {
        self.call("GET", "/v1/game", &self.secret("hub", "game-default", "read-only-key"), "").1
    }

    pub fn apply(&self, kind: &str, name: &str, spec: Value) -> Result<String, String> {
        let object = json!({ "apiVersion": "fogline.dev/v1", "kind": kind, "metadata": { "name": name }, "spec": spec });
        self.try_on("hub", &format!("k apply --filename - <<<'{object}'"))
    }
}

pub fn bad_ones_are_refused_by_field(rig: &Rig) {
    for (kind, name, spec, field) in [
        ("WorkerPool", "a", json!({ "kind": "physics", "maxReplica": 3 }), "spec.maxReplica"),
        ("WorkerPool", "a", json!({ "kind": "physics", "minReplicas": 11 }), "spec.minReplicas"),
        ("WorkerPool", "a", json!({ "kind": "graphics" }), "spec.kind"),
        ("WorkerPool", "a", json!({ "kind": "ai", "cpuBudget": 0 }), "spec.cpuBudget"),
        (
            "WorkerPool",
            "a",
            json!({ "kind": "ai", "template": { "spec": { "nodeSelecter": {} } } }),
            "spec.template.spec.nodeSelecter",
        ),
        ("WorkerPool", "ai", json!({ "kind": "physics" }), "spec.kind"),
        (
            "WorkerPool",
            "a",
            json!({ "kind": "ai", "schedules": [{ "from": "2027-03-01T16:00:00Z", "until": "2027-03-01T15:00:00Z" }] }),
            "spec.schedules",
        ),
        ("Game", "a", json!({ "allowedOrigins": ["game.example"] }), "spec.allowedOrigins"),
        ("EdgeSite", "a", json!({ "capacityCores": -1 }), "spec.capacityCores"),
        ("EdgeSite", "a.b", json!({}), "metadata.name"),
        ("EdgeSite", "peers", json!({}), "metadata.name"),
        ("Game", "a", json!({ "offloadPercent": 101 }), "spec.offloadPercent"),
        ("Game", "a", json!({ "profile": { "strategy": "cloudfirst" } }), "spec.profile.strategy"),
    ] {
        let outcome = rig.apply(kind, name, spec);
        assert!(outcome.as_ref().is_err_and(|error| error.contains(field)), "{field}: {outcome:?}");
    }
    let table = rig.on("hub", "k get fogline");
    assert!(
        ["DESIRED", "SCALING", "ADDRESS", "fogline-game-default"].iter().all(|word| table.contains(word)),
        "{table}"
    );
    for denied in
        ["get secrets --namespace kube-system", "create pods --subresource exec", "patch deployments"]
    {
        assert!(
            rig.try_on(
                "hub",
                &format!("k auth can-i {denied} --as system:serviceaccount:fogline:fogline-operator")
            )
            .is_err()
        );
    }
}

pub fn keys_rotate_and_an_edge_is_revoked(rig: &Rig) {
    rig.apply("Game", "racer", json!({ "keysSecret": "racer", "quota": { "groups": 7 } })).unwrap();
    assert!(rig.until_reason("game/racer", "Ready", "BadKeys").contains("no Secret racer"));
    let key = "the-racers-own-key";
    rig.on("hub", &format!("k create secret generic racer --from-literal admin-key={key}"));
    until("a game's own key works", || {
        so(rig.call("GET", "/v1/game", key, "").1["quota_groups"] == 7, rig.call("GET", "/v1/game", key, ""))
    });
    rig.on("hub", "k delete game racer");
    until("a deleted game's key does not", || so(rig.call("GET", "/v1/game", key, "").0 == 401, ()));

    rig.patch("workerpool/physics", json!({ "allowedSites": { "names": ["paris"] } }));
    let signing_key = || rig.secret("hub", "decision", "signing-key.pem");
    let old = signing_key();
    rig.follow_manual("Rotate keys", "");
    until("the new key signs", || so(signing_key() != old, ()));
    assert_eq!(rig.secret("edge", "gateway", "public-keys.pem").matches("BEGIN PUBLIC KEY").count(), 2);
    assert!(!rig.on("edge", "k get secrets --output yaml").contains("signing-key.pem:"));

    let token = || rig.secret("hub", "join-paris", "token");
    let old = token();
    rig.patch("edgesite/paris", json!({ "revoked": true }));
    rig.until_reason("edgesite/paris", "Ready", "Revoked");
    until("the hub no longer hears the edge", || {
        so(rig.game_status()["sites"].as_array().is_some_and(|sites| sites.len() == 1), rig.game_status())
    });
    rig.patch("edgesite/paris", json!({ "revoked": false }));
    rig.until_reason("edgesite/paris", "Ready", "CutOff");
    assert!(token() != old && rig.game_status()["sites"].as_array().unwrap().len() == 1);
    rig.on("edge", &format!("helm upgrade fogline charts/fogline --kube-context edge -n fogline --reuse-values --set join.token={}", token()));
    rig.until_reason("edgesite/paris", "Ready", "Ready");
    let mut games = Games::start(rig, 1, &[]);
    games.until_at("paris");
    games.keep(0);
    rig.patch("workerpool/physics", json!({ "allowedSites": null }));
}
