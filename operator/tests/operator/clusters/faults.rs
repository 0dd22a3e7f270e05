//! What games live through: an upgrade, and the loss of everything but their own site.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{
    games::Games,
    rig::{Rig, say, so, until},
};

const CUT: Duration = Duration::from_secs(60);

pub fn games_live_through_it_all(rig: &Rig) {
    let mut games = an_upgrade_sends_no_group_back(rig);
    if rig.is_local {
        leases_outlive_the_link_prometheus_and_the_leader(rig, &mut games);
    } else {
        say("SKIPPED: cutting the link and killing the leader take the nodes themselves");
    }
    games_offload_again_after_nats_restarts(rig, games);
}

/// Two at the edge, and two at the hub.
pub fn games_at_both_sites(rig: &Rig) -> [Games; 2] {
    rig.patch("workerpool/physics", json!({ "minReplicasPerSite": 1, "maxReplicas": 6 }));
    let games = [("hub", "paris"), ("paris", "hub")].map(|(closed, open)| {
        rig.patch(&format!("edgesite/{open}"), json!({ "cordoned": false }));
        rig.patch(&format!("edgesite/{closed}"), json!({ "cordoned": true }));
        until(&format!("the engines know that only {open} is open"), || {
            let sites = rig.game_status()["sites"].take();
            so(
                sites.as_array().is_some_and(|sites| {
                    sites.len() == 2 && sites.iter().all(|site| site["open"] == (site["name"] == open))
                }),
                sites,
            )
        });
        // The other engine's files may be a moment behind.
        std::thread::sleep(Duration::from_secs(2));
        let games = Games::start(rig, 2, &[]);
        games.until_at(open);
        games
    });
    rig.patch("edgesite/paris", json!({ "cordoned": false }));
    games
}

fn pods(rig: &Rig, components: &[&str]) -> Vec<String> {
    ["hub", "edge"]
        .iter()
        .flat_map(|node| components.iter().flat_map(|component| rig.pods(node, component)))
        .collect()
}

fn an_upgrade_sends_no_group_back(rig: &Rig) -> [Games; 2] {
    let mut games = games_at_both_sites(rig);
    let (old, servers) = (pods(rig, &["worker", "gateway"]), pods(rig, &["nats"]));
    // An earlier release, whose CRD differs.
    rig.on("hub", "cd $CLUSTER_STATE_DIR; cp -r $OLDPWD/charts/fogline earlier; sed -i 's/Offload %/Earlier/' earlier/files/games.json");
    rig.on(
        "hub",
        "helm upgrade fogline $CLUSTER_STATE_DIR/earlier --kube-context hub -n fogline --reuse-values",
    );
    let is_crd_old = || rig.get("hub", "crd/games.fogline.dev")["spec"].to_string().contains("Earlier");
    assert!(is_crd_old());
    rig.follow_manual("Upgrade", concat!("--set image.tag=", env!("CARGO_PKG_VERSION"), "-next"));
    until("every worker and gateway has been replaced", || {
        let now = pods(rig, &["worker", "gateway"]);
        so(now.iter().all(|pod| !old.contains(pod)), now)
    });
    assert!(!is_crd_old() && servers == pods(rig, &["nats"]));
    for games in &mut games {
        games.assert_none_fell_back();
        assert!(games.moves().iter().all(|moves| moves.len() >= 2));
    }
    games
}

fn leases_outlive_the_link_prometheus_and_the_leader(rig: &Rig, games: &mut [Games; 2]) {
    // Spare workers, which would go within seconds if the operator could see that they are idle.
    rig.patch("workerpool/physics", json!({ "minReplicasPerSite": 3 }));
    until("each site has three workers", || {
        so(rig.pool()["readyReplicas"] == 6 && pods(rig, &["worker"]).len() == 6, rig.pool())
    });
    let (workers, port) = (
        pods(rig, &["worker"]),
        rig.get("hub", "service/fogline-link")["spec"]["ports"][0]["nodePort"].take(),
    );
    let firewall =
        |change| rig.on("hub", &format!("iptables -t raw {change} PREROUTING -p tcp --dport {port} -j DROP"));
    firewall("-I");
    let began = Instant::now();
    rig.on("hub", "k scale deployment fogline-prometheus --replicas 0");
    rig.until_reason("workerpool/physics", "ScalingActive", "PrometheusUnavailable");
    rig.patch("workerpool/physics", json!({ "minReplicasPerSite": 0 }));
    for node in ["hub", "edge"] {
        let leader = || {
            rig.get(node, "lease/fogline-operator")["spec"]["holderIdentity"]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        let old = leader();
        // SIGKILL, so that it cannot hand over. Its pod goes too, so that it does not come back as the same replica.
        rig.signal(node, &old, "KILL");
        rig.on(node, &format!("k delete pod {old} --force"));
        until(&format!("the {node}'s operator has a new leader"), || {
            so(![&old, ""].contains(&leader().as_str()), leader())
        });
    }
    assert!(rig.until_reason("edgesite/paris", "Connected", "CutOff").contains("last plan"));
    assert!(rig.until_reason("workerpool/physics", "Ready", "SiteCutOff").contains("paris"));
    std::thread::sleep(CUT.saturating_sub(began.elapsed()));
    assert_eq!((pods(rig, &["worker"]), rig.pool()["placement"].take()), (workers, json!("hub=3 paris=3")));

    let lost = rig.pods("edge", "worker");
    let idle = rig
        .scrape("edge", "worker", "7703/metrics")
        .iter()
        .position(|text| text.contains("fogline_physics_worker_leases 0\n"));
    rig.on("edge", &format!("k delete pod {}", lost[idle.unwrap_or(0)]));
    until("the edge has replaced a worker, by its last plan", || {
        so(rig.pods("edge", "worker").len() == 3, rig.pods("edge", "worker"))
    });
    games.iter_mut().for_each(Games::assert_none_fell_back);

    firewall("-D");
    say(format_args!("{:>5.1} s  was how long the link was cut", began.elapsed().as_secs_f32()));
    rig.on("hub", "k scale deployment fogline-prometheus --replicas 1");
    rig.until_reason("edgesite/paris", "Ready", "Ready");
    rig.until_reason("workerpool/physics", "ScalingActive", "Active");
    until("the spare workers have gone", || so(pods(rig, &["worker"]).len() < 6, rig.pool()));
    rig.until_reason("workerpool/physics", "Ready", "Ready");
    games.iter_mut().for_each(Games::assert_none_fell_back);
}

fn games_offload_again_after_nats_restarts(rig: &Rig, [mut at_edge, mut at_hub]: [Games; 2]) {
    at_edge.keep(0);
    rig.patch("workerpool/physics", json!({ "allowedSites": { "names": ["hub"] } }));
    at_hub.until_at("hub");
    rig.on("hub", "k delete pod --selector app.kubernetes.io/component=nats");
    at_hub.until_logged("now runs in the game");
    at_hub.until_at("hub");
    at_hub.keep(0);
    rig.until_reason("edgesite/paris", "Ready", "Ready");
}
