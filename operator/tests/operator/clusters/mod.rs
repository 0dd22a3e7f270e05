//! One installation's life on two real clusters, with real games. The stages share the clusters, which take a while to
//! start and most of two cores to run.
//!
//! To work on one, set `FOGLINE_KEEP_CLUSTERS` to a folder, where they are then left running and used again, and
//! `FOGLINE_STAGES` to some names, with commas. To use clusters of your own, set `FOGLINE_HUB_KUBECONFIG` and
//! `FOGLINE_EDGE_KUBECONFIG`, as `infra/kind/test.sh` does.

mod components;
mod exposure;
mod faults;
mod games;
mod high_availability;
mod large_pool;
mod metering;
mod relay;
mod release_0_1;
mod rendering;
mod resources;
mod rig;
mod rollouts;
mod scaling;
mod worlds;

use fogline_testkit::servers::or_skip;
use games::Games;
use rig::{Rig, say, so, until};
use serde_json::{Value, json};

use crate::monitoring;

#[test]
fn a_hub_and_an_edge_are_installed_scaled_upgraded_broken_and_removed() {
    run(&[
        ("install", install),
        ("refusals", resources::bad_ones_are_refused_by_field),
        ("edge", state_stays_at_the_edge),
        ("demand", scaling::pods_follow_demand),
        ("placement", scaling::workers_follow_the_players),
        ("monitoring", the_operators_queries_have_data),
        ("faults", faults::games_live_through_it_all),
        ("keys", resources::keys_rotate_and_an_edge_is_revoked),
        ("worlds", worlds::one_wakes_a_worker_and_outlives_every_pod),
        ("components", components::a_game_wakes_a_worker_of_its_kind),
        ("rendering", rendering::a_browser_wakes_a_proxy_and_is_shown_a_game),
        ("uninstall", uninstall),
    ]);
}

#[test]
#[ignore = "it is long: `make test-production` runs it"]
fn in_production_nothing_is_lost_to_a_bad_image_a_drain_a_nats_server_or_the_hub() {
    run(&[
        ("install", high_availability::install),
        ("metering", metering::each_games_core_seconds_are_the_kernels),
        ("nats", high_availability::games_live_through_the_loss_of_one_nats_server),
        ("canary", rollouts::a_bad_image_stops_at_its_canary),
        ("controls", rollouts::a_pool_is_scaled_paused_and_scheduled),
        ("drain", rollouts::a_drain_waits_for_a_busy_worker_to_be_emptied),
        ("no-nats", high_availability::sessions_go_on_with_no_nats),
        ("standby", high_availability::a_standby_takes_over_from_a_backup),
    ]);
}

#[test]
#[ignore = "it is long: `make test-production` runs it"]
fn both_transports_outlive_each_change_of_the_service_by_each_tool() {
    run(&[
        ("helm-4", |rig| exposure::both_transports_work_after_each_change(rig, exposure::HELM_4)),
        ("helm-3", |rig| exposure::both_transports_work_after_each_change(rig, exposure::HELM_3)),
        ("apply", |rig| exposure::both_transports_work_after_each_change(rig, exposure::CLIENT_SIDE_APPLY)),
        ("platforms", exposure::the_api_server_takes_each_platforms_values),
    ]);
}

#[test]
#[ignore = "it needs a build of release 0.1: `make test-production` runs it"]
fn an_upgrade_from_release_0_1_loses_nothing() {
    run(&[("upgrade", release_0_1::an_upgrade_under_load_loses_nothing)]);
}

#[test]
#[ignore = "it is long: `make test-production` runs it"]
fn a_pool_of_two_thousand_pods_is_made_and_removed() {
    run(&[("large-pool", large_pool::two_thousand_pods_come_and_go_with_no_needless_write)]);
}

type Stage = (&'static str, fn(&Rig));

fn run(stages: &[Stage]) {
    let Some(rig) = or_skip(Rig::start()) else { return };
    let chosen = std::env::var("FOGLINE_STAGES").ok();
    for (name, stage) in stages {
        let is_chosen = chosen.as_ref().is_none_or(|chosen| chosen.split(',').any(|one| one == *name));
        say(format_args!("--- {name}{}", if is_chosen { "" } else { ": SKIPPED" }));
        if is_chosen {
            stage(&rig);
        }
    }
}

fn install(rig: &Rig) {
    for node in ["hub", "edge"] {
        rig.on(node, "k create namespace fogline; k label namespace fogline pod-security.kubernetes.io/enforce=restricted");
    }
    rig.follow_manual("Install a hub", "");
    rig.follow_manual("Add an edge", "");
    rig.patch("workerpool/physics", json!({ "cpuBudget": 0.25, "scaleDownDelaySeconds": 10, "allowedSites": { "matchLabels": { "region": "eu" } } }));
    rig.until_no_workers("hub");
}

/// The bytes that have crossed the leaf link, either way.
fn leaf_bytes(rig: &Rig) -> f64 {
    let leafs: Value = serde_json::from_str(&rig.scrape("hub", "nats", "8222/leafz")[0]).unwrap();
    ["in_bytes", "out_bytes"].iter().map(|figure| leafs["leafs"][0][figure].as_f64().unwrap()).sum()
}

fn state_stays_at_the_edge(rig: &Rig) {
    let mut games = Games::start(rig, 1, &["--transport=websocket"]);
    games.until_at("paris");
    let streamed = || rig.metric("edge", "gateway", 7700, "fogline_gateway_datagram_bytes_total");
    let (leaf_before, before) = (leaf_bytes(rig), streamed());
    until("the edge has streamed 200 kB", || so(streamed() > before + 200e3, streamed()));
    let (leaf, state) = (leaf_bytes(rig) - leaf_before, streamed() - before);
    say(format_args!("{leaf} bytes crossed the leaf link, while the edge streamed {state}"));
    assert!(leaf < state / 4.0);
    // Nothing crosses a leaf link that its other end has not subscribed to.
    for (node, own) in [("hub", "fogline.plans.paris."), ("edge", "fogline.sites.paris.")] {
        let leafs: Value = serde_json::from_str(&rig.scrape(node, "nats", "8222/leafz?subs=1")[0]).unwrap();
        let subjects = leafs["leafs"][0]["subscriptions_list"]
            .as_array()
            .unwrap()
            .iter()
            .map(|subject| subject.as_str().unwrap());
        let ours: Vec<_> = subjects.filter(|subject| !subject.starts_with('$')).collect();
        assert!(!ours.is_empty() && ours.iter().all(|subject| subject.starts_with(own)), "{ours:?}");
    }
    games.assert_none_fell_back();
    games.keep(0);
}

fn the_operators_queries_have_data(rig: &Rig) {
    let exported = monitoring::names(&rig.scrape("hub", "operator", "7705/metrics").join("\n"));
    assert!(
        exported.into_iter().filter(|name| name.starts_with("operator_")).eq(monitoring::documented(true))
    );
    let mut left = monitoring::queries(true);
    assert!(left.len() >= 7);
    left.push("namespace_component:fogline_replicas:count".into());
    until("Prometheus has data for each of the operator's queries", || {
        left.retain(|query| !monitoring::has_data(&rig.query(query)));
        so(left.is_empty(), &left)
    });
}

fn uninstall(rig: &Rig) {
    rig.patch("workerpool/physics", json!({ "minReplicasPerSite": 1 }));
    until("each site has a worker", || {
        so(["hub", "edge"].iter().all(|node| !rig.pods(node, "worker").is_empty()), rig.pool())
    });
    rig.follow_manual("Uninstall", "");
    let left = |node, kinds| rig.on(node, &format!("k get {kinds} --output name"));
    for node in ["hub", "edge"] {
        until(&format!("the {node} has no pods"), || {
            so(left(node, "pods,poddisruptionbudgets,leases").is_empty(), left(node, "pods"))
        });
    }
    until("only what was applied by hand is left", || {
        so(left("hub", "fogline") == "edgesite.fogline.dev/paris", left("hub", "fogline"))
    });
    assert!(left("hub", "secrets").contains("fogline-keys"));
    rig.on("hub", "k delete edgesite/paris --timeout 60s");
}
