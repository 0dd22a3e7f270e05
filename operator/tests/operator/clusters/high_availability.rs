//! A hub with three NATS servers, and what it takes to lose one, all of them, or the hub itself.

use std::time::Duration;

use serde_json::json;

use super::{
    faults::games_at_both_sites,
    games::Games,
    rig::{Rig, say, so, until},
    worlds::{World, add_volumes},
};

/// The link has a port of its own, as it would have a name, so that a standby can take that over.
const HUB_VALUES: &str = "--set gateway.service.type=NodePort,edgeLink.service.type=NodePort,edgeLink.service.nodePort=30422 \
    --set pools.physics.cpuBudget=0.25,pools.physics.scaleDownDelaySeconds=10,pools.ai=null";

fn install_hub(rig: &Rig, more: &str) {
    rig.on("hub", &format!("helm install fogline charts/fogline --kube-context hub -n fogline --create-namespace --wait {HUB_VALUES} {more}"));
}

pub fn install(rig: &Rig) {
    add_volumes(rig, 3);
    install_hub(rig, "--set nats.replicas=3,worlds.enabled=true,ingest.replicas=2");
    rig.follow_manual("Add an edge", "");
}

fn until_whole(rig: &Rig) {
    until("each NATS server has routes to both others", || {
        let read = |index| {
            rig.try_on("hub", &format!("k get --raw /api/v1/namespaces/fogline/pods/fogline-nats-worlds-{index}:8222/proxy/routez"))
        };
        let has_all = |index| {
            read(index).is_ok_and(|routes| {
                (0..3).all(|other| routes.contains(&format!("hub-fogline-nats-worlds-{other}")))
            })
        };
        so((0..3).all(has_all), ())
    });
}

pub fn games_live_through_the_loss_of_one_nats_server(rig: &Rig) {
    let [mut games, at_hub] = games_at_both_sites(rig);
    rig.patch("edgesite/paris", json!({ "cordoned": true }));
    games.join(at_hub);
    let mut world = World::new(rig);
    world.drop_a_ball();
    let pod = |turn: usize| format!("fogline-nats-worlds-{}", turn % 3);
    let mut fall_backs = 0;
    for turn in 0..10 {
        let back = games.fall_back_during(Duration::from_secs(3), || rig.signal("hub", &pod(turn), "KILL"));
        say(format_args!("killing {}: the longest fall-back was {back:.1?}", pod(turn)));
        fall_backs += usize::from(back.is_some());
        // A new pod starts with no back-off.
        rig.on("hub", &format!("k delete pod {} --force", pod(turn)));
        until_whole(rig);
    }
    let mut longest = None;
    for turn in 0..6 {
        let back = games.fall_back_during(Duration::from_secs(5), || rig.signal("hub", &pod(turn), "STOP"));
        say(format_args!("freezing {}: the longest fall-back was {back:.1?}", pod(turn)));
        longest = longest.max(back);
        rig.signal("hub", &pod(turn), "CONT");
        until_whole(rig);
    }
    assert!(
        fall_backs <= 1 && longest <= Some(Duration::from_secs(3)),
        "{fall_backs} kills caused a fall-back; {longest:?}"
    );
    world.until_running();
    world.drop_a_ball();
    games.keep(0);
    rig.patch("edgesite/paris", json!({ "cordoned": false }));
    rig.until_reason("edgesite/paris", "Ready", "Ready");
}

fn game_at_the_edge(rig: &Rig) -> Games {
    rig.patch("workerpool/physics", json!({ "minReplicas": 0, "allowedSites": { "names": ["paris"] } }));
    rig.patch("game/default", json!({ "allowedSites": { "names": ["paris"] } }));
    std::thread::sleep(Duration::from_secs(3));
    let game = Games::start(rig, 1, &[]);
    game.until_at("paris");
    game
}

pub fn sessions_go_on_with_no_nats(rig: &Rig) {
    let mut game = game_at_the_edge(rig);
    let key = rig.secret("hub", "game-default", "api-key");
    rig.on("hub", "k scale statefulset fogline-nats-worlds --replicas 0");
    assert!(rig.until_reason("workerpool/physics", "Ready", "BusDown").contains("NATS"));
    rig.until_reason("edgesite/hub", "Ready", "BusDown");
    // Long enough for a gateway's readiness probe to have given up.
    std::thread::sleep(Duration::from_secs(15));
    let session = rig.call("POST", "/v1/sessions", &key, "").1["session"].take();
    assert_eq!(
        rig.call("POST", &format!("/v1/sessions/{}/token", session.as_str().unwrap()), &key, "").0,
        200
    );
    assert!(rig.on("hub", "k events --types Warning").contains("BusDown"));
    rig.on("hub", "k scale statefulset fogline-nats-worlds --replicas 3");
    rig.until_reason("edgesite/paris", "Ready", "Ready");
    game.assert_none_fell_back();
    game.keep(0);
}

pub fn a_standby_takes_over_from_a_backup(rig: &Rig) {
    let mut game = game_at_the_edge(rig);
    let key = rig.secret("hub", "game-default", "api-key");
    let token = rig.secret("hub", "join-paris", "token");
    let backup = "$CLUSTER_STATE_DIR/hub.json";
    rig.on("hub", &format!("k exec deployment/fogline-operator --container operator -- fogline-operator backup --settings fogline-operator >{backup}"));
    rig.wipe("hub");
    install_hub(rig, "");
    rig.on("hub", &format!("k apply --filename {backup}"));
    rig.until_reason("edgesite/paris", "Ready", "Ready");
    assert_eq!(
        (rig.secret("hub", "game-default", "api-key"), rig.secret("hub", "join-paris", "token")),
        (key, token)
    );
    assert_eq!(
        rig.get("hub", "secret/fogline-join-paris")["metadata"]["ownerReferences"][0]["name"],
        "paris"
    );
    let newcomer = Games::start(rig, 1, &[]);
    newcomer.until_at("paris");
    game.assert_none_fell_back();
    game.join(newcomer);
    game.keep(0);
}
