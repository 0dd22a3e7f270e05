//! Workers come and go with demand, and go to where the players are.

use std::time::Duration;

use serde_json::json;

use super::{
    games::Games,
    relay,
    rig::{HUB_IP, Rig, say, so, until},
};

fn reason(rig: &Rig, site: &str) -> String {
    let sites = rig.pool()["sites"].take();
    sites
        .as_array()
        .unwrap()
        .iter()
        .find(|one| one["name"] == site)
        .map_or(String::new(), |one| one["reason"].to_string())
}

fn events(rig: &Rig) -> String {
    rig.on("hub", "k events --for workerpool/physics")
}

pub fn pods_follow_demand(rig: &Rig) {
    rig.patch(
        "workerpool/physics",
        json!({ "allowedSites": { "matchLabels": null, "names": ["hub"] }, "headroomPercent": 0 }),
    );
    rig.until_no_workers("edge");
    let mut first = Games::start(rig, 1, &["--spawn-rate=5"]);
    first.until_logged("no help");
    until("unmet demand has made a pod, from zero", || so(!rig.pods("hub", "worker").is_empty(), rig.pool()));
    first.until_at("hub");

    // The pile grows on its worker, and nobody asks for anything.
    rig.patch("workerpool/physics", json!({ "headroomPercent": 90, "maxReplicas": 2 }));
    let refusals = || rig.metric("hub", "decision", 7702, "fogline_decisions_total{action=\"adapt\"}");
    let before = refusals();
    until("a rise that only Prometheus shows has added a worker", || {
        so(rig.pool()["readyReplicas"] == 2, rig.pool())
    });
    assert!(refusals() == before && events(rig).contains("cores are needed"), "{}", events(rig));

    rig.patch("workerpool/physics", json!({ "headroomPercent": 0, "maxReplicas": 1 }));
    until("the idle worker has gone", || so(rig.pods("hub", "worker").len() == 1, rig.pool()));
    assert_eq!(first.moves()[0].len(), 1, "it was not the emptiest that went");
    let (mut crowd, used) = (Games::start(rig, 1, &[]), || rig.scrape("hub", "worker", "7703/metrics"));
    let most_used = || {
        let cores = |text: &String| {
            text.lines()
                .find_map(|line| line.strip_prefix("fogline_physics_worker_used_cores ")?.parse().ok())
        };
        used().iter().filter_map(cores).fold(0.0, f32::max)
    };
    while !crowd.has_logged("no help") {
        // Until the worker has measured it.
        std::thread::sleep(Duration::from_secs(3));
        crowd.join(Games::start(rig, usize::from(!crowd.has_logged("no help")) * 2, &[]));
        assert!(most_used() < 0.6, "a full worker is still taking groups");
    }
    assert!(
        rig.until_reason("workerpool/physics", "ScalingLimited", "DemandUnmet").contains("maxReplicas of 1")
    );
    rig.patch("workerpool/physics", json!({ "maxReplicas": 4, "minReplicas": 4 }));
    crowd.until_at("hub");
    until("no worker is over its budget", || so(most_used() < 0.25, most_used()));

    rig.patch("workerpool/physics", json!({ "minReplicas": 0 }));
    crowd.assert_none_fell_back();
    crowd.keep(1);
    until("load has fallen, and pods have gone", || so(rig.pods("hub", "worker").len() <= 2, rig.pool()));
    [&mut first, &mut crowd].into_iter().for_each(|games| {
        games.assert_none_fell_back();
        games.keep(0);
    });

    rig.patch("workerpool/physics", json!({ "minReplicas": 1 }));
    until("one worker is left", || {
        so(rig.pool()["desiredReplicas"] == 1 && rig.pods("hub", "worker").len() == 1, rig.pool())
    });
    // No node has this label.
    rig.patch(
        "workerpool/physics",
        json!({ "minReplicas": 1, "template": { "spec": { "nodeSelector": { "disk": "none" } } } }),
    );
    assert!(rig.until_reason("workerpool/physics", "Ready", "PodsStuck").contains("is Pending"));
    assert_eq!(rig.pods("hub", "worker").len(), 2, "a Pending pod must not replace one that runs");
    rig.patch("workerpool/physics", json!({ "minReplicas": 0, "template": null, "headroomPercent": 20 }));

    rig.patch("workerpool/ai", json!({ "cpuBudget": 0.25, "scaleDownDelaySeconds": 10 }));
    let key = rig.secret("hub", "game-default", "api-key");
    until("the paths API has woken an AI worker", || {
        let answer = rig.call("POST", "/v1/levels", &key, "type octile\nheight 2\nwidth 2\nmap\n..\n..\n");
        so(answer.0 == 201, answer)
    });
    rig.until_no_workers("hub");
}

pub fn workers_follow_the_players(rig: &Rig) {
    if !rig.is_local {
        return say("SKIPPED: a distant gateway takes a relay on the hub's node");
    }
    let port = rig.get("hub", "service/fogline-gateway-public")["spec"]["ports"][0]["nodePort"].to_string();
    let [far, near] = ["7800", &port].map(|port| format!("{HUB_IP}:{port}"));
    let _relay = relay::start(
        rig.network("hub"),
        [&far, &near].map(|address| address.parse().unwrap()),
        Duration::from_millis(40),
    );
    let set_address = |address: &str| {
        rig.on("hub", &format!("helm upgrade fogline charts/fogline --kube-context hub -n fogline --reuse-values --wait --set gateway.publicAddress={address}"));
        let is_set = |site: serde_json::Value| so(site["status"]["address"] == address, site);
        until(&format!("the hub's gateway is at {address}"), || is_set(rig.get("hub", "edgesite/hub")));
    };
    set_address(&far);
    let mut games = Games::start(rig, 2, &[]);
    games.until_at("hub");
    until("Prometheus shows them there", || {
        so(reason(rig, "hub").contains("in use by 2 groups"), rig.pool())
    });

    rig.patch("workerpool/physics", json!({ "allowedSites": null }));
    games.until_at("paris");
    assert!(events(rig).contains("ms from hub"), "{}", events(rig));
    rig.until_no_workers("hub");

    rig.patch("edgesite/paris", json!({ "drained": true }));
    games.until_at("hub");
    rig.until_reason("edgesite/paris", "Drained", "Drained");
    assert!(reason(rig, "paris").contains("emptied"));
    games.assert_none_fell_back();
    games.keep(0);
    rig.patch("edgesite/paris", json!({ "drained": false }));
    set_address(&near);
}
