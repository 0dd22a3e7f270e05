//! The operator with 2,000 pods on a real API server. No scheduler takes them, so no kubelet runs them.

use std::time::Duration;

use serde_json::json;

use super::rig::{Rig, say, so, until};

const PODS: u64 = 2_000;

/// The sum of an operator's series, over its replicas.
fn metric(rig: &Rig, series: &str) -> f64 {
    rig.metric("hub", "operator", 7705, series)
}

/// How many requests to make, change or delete a pod the API server has had.
fn pod_writes(rig: &Rig) -> f64 {
    let text = rig.on("hub", "k get --raw /metrics | grep '^apiserver_request_total.*resource=\"pods\"'");
    let is_write =
        |line: &&str| ["POST", "PATCH", "PUT", "APPLY", "DELETE"].iter().any(|verb| line.contains(verb));
    let writes = text.lines().filter(is_write).filter(|line| line.contains("subresource=\"\""));
    writes.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

fn until_pods(rig: &Rig, count: u64) {
    let quick_steps = r#"fogline_operator_step_seconds_bucket{le="5"}"#;
    let counts = || {
        ["fogline_operator_step_seconds_count", "fogline_operator_step_seconds_sum"]
            .map(|series| metric(rig, series))
    };
    let slow_steps = || {
        let texts = rig.scrape("hub", "operator", "7705/metrics").join("\n");
        let sum = |series: &str| -> f64 {
            texts.lines().filter_map(|line| line.strip_prefix(series)?.trim().parse::<f64>().ok()).sum()
        };
        sum("fogline_operator_step_seconds_count") - sum(quick_steps)
    };
    let ([steps_before, seconds_before], slow_before) = (counts(), slow_steps());
    until(&format!("the pool has {count} pods"), || {
        std::thread::sleep(Duration::from_secs(3));
        let list = "k get pods --selector app.kubernetes.io/component=worker --no-headers --ignore-not-found | wc -l";
        let found: u64 = rig.on("hub", list).parse().unwrap();
        so(found == count, found)
    });
    let [steps, seconds] = counts();
    say(format_args!("a step took {:.2} s on average", (seconds - seconds_before) / (steps - steps_before)));
    assert_eq!(slow_steps(), slow_before, "some steps took over 5 s");
}

pub fn two_thousand_pods_come_and_go_with_no_needless_write(rig: &Rig) {
    // No worker may run first. Its template would be the last good one, and the pool would grow on that.
    rig.on(
        "hub",
        "helm install fogline charts/fogline --kube-context hub -n fogline --create-namespace --wait",
    );
    until("the pool exists", || so(rig.pool()["desiredReplicas"] == 0, rig.pool()));
    let at_first = pod_writes(rig);
    let template = json!({ "spec": { "schedulerName": "nobody", "containers": [] } });
    rig.patch(
        "workerpool/physics",
        json!({ "minReplicas": PODS, "maxReplicas": PODS, "scaleDownDelaySeconds": 10, "template": template }),
    );
    until_pods(rig, PODS);

    let cpu_before = metric(rig, "process_cpu_seconds_total");
    std::thread::sleep(Duration::from_secs(30));
    say(format_args!(
        "at rest, the two operators take {:.2} cores and {:.0} MB",
        (metric(rig, "process_cpu_seconds_total") - cpu_before) / 30.0,
        metric(rig, "process_resident_memory_bytes") / 1e6
    ));
    rig.patch("workerpool/physics", json!({ "minReplicas": 0 }));
    until_pods(rig, 0);
    let writes = pod_writes(rig) - at_first;
    say(format_args!("that took {writes} writes"));
    assert!(writes < 2.02 * PODS as f64);
    assert!(!rig.on("hub", "k get pods --selector app.kubernetes.io/component=operator").contains("ago)"));
}
