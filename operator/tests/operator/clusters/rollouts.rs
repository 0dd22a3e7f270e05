//! A pool under a bad template, a drain, and a platform team's own controls.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{
    games::Games,
    rig::{Rig, so, until},
};

const BAD_IMAGE: &str = "fogline:missing";

/// The image of each of the hub's workers that is not ending, by its pod.
fn images(rig: &Rig) -> Vec<(String, String)> {
    let pods = rig.get("hub", "pods --selector app.kubernetes.io/component=worker")["items"].take();
    let running =
        pods.as_array().unwrap().iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    running
        .map(|pod| (text(&pod["metadata"]["name"]), text(&pod["spec"]["containers"][0]["image"])))
        .collect()
}

#[track_caller]
fn until_workers(rig: &Rig, good: usize, bad: usize) {
    until(&format!("the hub has {good} good workers and {bad} bad"), || {
        let images = images(rig);
        let bad_ones = images.iter().filter(|(_, image)| image == BAD_IMAGE).count();
        so(
            images.len() == good + bad && bad_ones == bad && rig.pool()["readyReplicas"] == good,
            (images, rig.pool()),
        )
    });
}

fn one_worker_at_the_hub(rig: &Rig) {
    rig.patch("workerpool/physics", json!({ "minReplicas": 1, "minReplicasPerSite": 0, "maxReplicas": 4, "allowedSites": { "names": ["hub"] } }));
    until_workers(rig, 1, 0);
}

fn set_bad_image(rig: &Rig) {
    rig.patch(
        "workerpool/physics",
        json!({ "template": { "spec": { "containers": [{ "name": "worker", "image": BAD_IMAGE }] } } }),
    );
}

pub fn a_bad_image_stops_at_its_canary(rig: &Rig) {
    one_worker_at_the_hub(rig);
    let helm_test = || rig.try_on("hub", "helm test fogline --kube-context hub -n fogline");
    helm_test().unwrap();
    set_bad_image(rig);
    assert!(
        rig.until_reason("workerpool/physics", "Ready", "PodsStuck")
            .contains("the last good one stays in use")
    );
    assert!(helm_test().unwrap_err().contains("fogline-check"));
    assert!(rig.on("hub", "k logs fogline-check").contains("the pool physics has PodsStuck"));

    // The good template must also outlive the operator, and every pod that was made from it.
    rig.on("hub", "k delete pod --selector app.kubernetes.io/component=operator");
    let (lost, _) = images(rig).into_iter().find(|(_, image)| image != BAD_IMAGE).unwrap();
    rig.on("hub", &format!("k delete pod {lost}"));
    until_workers(rig, 1, 1);
    rig.on("hub", "k scale pool/physics --replicas 2");
    until_workers(rig, 2, 1);
    let mut game = Games::start(rig, 1, &[]);
    game.until_at("hub");

    rig.patch("workerpool/physics", json!({ "template": null }));
    rig.until_reason("workerpool/physics", "Ready", "Ready");
    until_workers(rig, 2, 0);
    game.assert_none_fell_back();
    game.keep(0);
}

pub fn a_pool_is_scaled_paused_and_scheduled(rig: &Rig) {
    one_worker_at_the_hub(rig);
    rig.patch("workerpool/physics", json!({ "paused": true }));
    rig.until_reason("workerpool/physics", "ScalingActive", "Paused");
    rig.on("hub", "k scale pool/physics --replicas 2");
    set_bad_image(rig);
    rig.on("hub", "k delete pod --selector app.kubernetes.io/component=worker");
    std::thread::sleep(Duration::from_secs(3));
    until_workers(rig, 1, 0);
    rig.patch("workerpool/physics", json!({ "paused": false, "template": null }));
    until_workers(rig, 2, 0);

    let in_seconds =
        |seconds| (Timestamp::now() + SignedDuration::from_secs(seconds)).strftime("%FT%TZ").to_string();
    let launch = json!({ "from": in_seconds(4), "until": in_seconds(15), "minReplicas": 3 });
    let next_year =
        json!({ "from": in_seconds(3e7 as i64), "until": in_seconds(4e7 as i64), "minReplicas": 4 });
    rig.patch("workerpool/physics", json!({ "minReplicas": 1, "schedules": [launch, next_year] }));
    until_workers(rig, 3, 0);
    until_workers(rig, 1, 0);
    rig.patch("workerpool/physics", json!({ "schedules": null }));
}

pub fn a_drain_waits_for_a_busy_worker_to_be_emptied(rig: &Rig) {
    rig.patch(
        "workerpool/physics",
        json!({ "minReplicas": 0, "minReplicasPerSite": 1, "allowedSites": null }),
    );
    rig.patch("edgesite/hub", json!({ "cordoned": true }));
    std::thread::sleep(Duration::from_secs(3));
    let mut game = Games::start(rig, 1, &[]);
    game.until_at("paris");
    rig.patch("workerpool/physics", json!({ "minReplicasPerSite": 2 }));
    let marks = || {
        let marks = r#"{range .items[*]}{.metadata.annotations.cluster-autoscaler\.kubernetes\.io/safe-to-evict}/{.metadata.annotations.karpenter\.sh/do-not-disrupt} {end}"#;
        let marks = rig.on(
            "edge",
            &format!("k get pods --selector app.kubernetes.io/component=worker --output 'jsonpath={marks}'"),
        );
        let mut marks: Vec<_> = marks.split(' ').map(String::from).collect();
        marks.sort();
        marks
    };
    until("autoscalers may take only the idle worker", || so(marks() == ["false/true", "true/"], marks()));
    let busy = rig.on("edge", "k get pods --selector fogline.dev/busy --output name");

    let drain =
        "k drain --selector kubernetes.io/os --pod-selector app.kubernetes.io/component=worker --timeout 8s";
    assert!(rig.try_on("edge", drain).unwrap_err().contains("disruption budget"));
    assert!(rig.until_reason("workerpool/physics", "Ready", "PodsStuck").contains("at paris"));
    game.assert_none_fell_back();
    assert_eq!(game.moves()[0].len(), 1);

    // The edge has one node. A replacement that tolerates the cordon stands for one on another node.
    let toleration = json!({ "key": "node.kubernetes.io/unschedulable", "operator": "Exists" });
    for pod in rig.pods("edge", "worker").iter().filter(|pod| !busy.ends_with(*pod)) {
        let patch = json!([{ "op": "add", "path": "/spec/tolerations/-", "value": toleration }]);
        rig.on("edge", &format!("k patch pod {pod} --type json --patch '{patch}'"));
    }
    until("the operator has emptied and deleted the cordoned worker", || {
        so(rig.try_on("edge", &format!("k get {busy}")).is_err(), rig.pool())
    });
    game.until_at("paris");
    game.assert_none_fell_back();
    game.keep(0);
    rig.on("edge", "k uncordon --selector kubernetes.io/os");
    rig.patch("edgesite/hub", json!({ "cordoned": false }));
    rig.patch("workerpool/physics", json!({ "minReplicasPerSite": 0 }));
}
