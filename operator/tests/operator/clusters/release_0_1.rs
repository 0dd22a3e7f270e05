//! An upgrade from the chart and the programs of release 0.1, which `scripts/build-last-release.sh` builds.

use std::{path::PathBuf, time::Duration};

use serde_json::json;

use super::{
    games::Games,
    rig::{Rig, say, so, until},
    worlds::{World, add_volumes},
};

pub fn an_upgrade_under_load_loses_nothing(rig: &Rig) {
    if !rig.is_local {
        return say("SKIPPED: loading the last release's image takes the nodes themselves");
    }
    let release =
        PathBuf::from(std::env::var_os("FOGLINE_LAST_RELEASE").expect("`make test-production` sets this"));
    let old = release.display();
    for node in ["hub", "edge"] {
        rig.on(node, &format!("infra/local-cluster.sh image {node} fogline:last {old}/fogline {old}/fogline-operator
            infra/local-cluster.sh image {node} nats:2.10-alpine nats-server $CLUSTER_STATE_DIR/{{sh,cat,sleep}}"));
    }
    add_volumes(rig, 1);
    let install = |node: &str, values: &str| {
        rig.on(
            node,
            &format!(
                "helm install fogline {old}/chart --kube-context {node} -n fogline --create-namespace --wait \
            --set image.tag=last,gateway.service.type=NodePort,{values}"
            ),
        );
    };
    install(
        "hub",
        "edgeLink.service.type=NodePort,worlds.enabled=true,sites.paris.costPerCoreHour=2,pools.ai=null,\
        pools.physics.cpuBudget=0.25,pools.physics.minReplicasPerSite=1",
    );
    rig.on("hub", "k wait edgesite/paris --for 'jsonpath={.status.joinSecret}'");
    install("edge", &format!("role=edge,join.token={}", rig.secret("hub", "join-paris", "token")));
    rig.until_reason("edgesite/paris", "Ready", "Ready");
    let sites = ["hub", "paris"];
    for site in sites {
        rig.apply("Game", site, json!({ "allowedSites": { "names": [site] }, "quota": { "groups": 5 } }))
            .unwrap();
        rig.until_reason(&format!("game/{site}"), "Ready", "Ready");
    }
    let play = |program: &std::path::Path, site: &str| {
        let games = Games::run_as(rig, program, site, 1, &["play", "--objects=20", "--placement=remote"]);
        games.until_at(site);
        games
    };
    let [mut at_hub, mut at_edge] = sites.map(|site| play(&release.join("fogline"), site));
    let mut world = World::new(rig);
    world.drop_a_ball();
    let stored = || {
        let secrets = [
            ("game-default", "api-key"),
            ("game-paris", "admin-key"),
            ("join-paris", "token"),
            ("keys", "signing-key.pem"),
        ];
        (
            secrets.map(|(name, entry)| rig.secret("hub", name, entry)),
            rig.get("hub", "edgesite/hub")["status"]["address"].take(),
        )
    };
    let before = stored();

    let new_image = concat!("--set image.tag=", env!("CARGO_PKG_VERSION"));
    let upgrade = |node: &str| {
        rig.upgrade(node, new_image);
        until(&format!("the {node} has no pod of the last release"), || {
            let images = rig.on(node, "k get pods --output 'jsonpath={..image}'");
            so(!images.contains("fogline:last"), rig.pool())
        });
    };
    // The bundled NATS has a new image too, and is one server, so the groups at its site go back to their games meanwhile.
    let back = at_hub.fall_back_during(Duration::ZERO, || upgrade("hub"));
    say(format_args!("the longest fall-back at the hub was {back:.1?}"));
    at_hub.until_at("hub");
    world.until_running();
    world.drop_a_ball();
    assert_eq!(stored(), before);

    rig.until_reason("edgesite/paris", "Ready", "Ready");
    at_edge.join(play(&rig.fogline, "paris"));
    rig.patch("workerpool/physics", json!({ "minReplicasPerSite": 2 }));
    until("the edge follows the new hub's plan", || so(rig.pods("edge", "worker").len() >= 2, rig.pool()));
    rig.patch("workerpool/physics", json!({ "minReplicasPerSite": 1 }));
    at_edge.assert_none_fell_back();

    let back = at_edge.fall_back_during(Duration::ZERO, || upgrade("edge"));
    say(format_args!("the longest fall-back at the edge was {back:.1?}"));
    at_edge.until_at("paris");
    rig.until_reason("workerpool/physics", "Ready", "Ready");
    at_hub.keep(0);
    at_edge.keep(0);
}
