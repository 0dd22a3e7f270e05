//! The gateway's public ports, as each tool changes them.

use super::{
    games::Games,
    rig::{Rig, so, until},
};

/// Each is a shell function that installs or upgrades the release, with its arguments as the values.
pub const HELM_4: &str = r#"helm upgrade --install fogline charts/fogline -n fogline --wait "$@""#;
pub const HELM_3: &str =
    r#".tools/helm3/bin/helm upgrade --install fogline charts/fogline -n fogline --wait "$@""#;
pub const CLIENT_SIDE_APPLY: &str = r#"helm template fogline charts/fogline -n fogline --no-hooks "$@" | k apply --filename -
    k rollout status deployment/fogline-gateway"#;

pub fn both_transports_work_after_each_change(rig: &Rig, tool: &str) {
    rig.on("hub", "k create namespace fogline");
    let mut values = String::from("gateway.replicas=1,decision.replicas=1,operator.replicas=1");
    let mut change = |more: &str| {
        values = format!("{values},{more}");
        rig.on("hub", &format!("deploy() {{ {tool}\n}}; deploy --set {values}"));
    };
    change("gateway.service.type=ClusterIP");
    for (more, transports) in [
        ("gateway.service.type=NodePort", &["quic", "websocket"][..]),
        ("gateway.service.port=443", &["quic", "websocket"]),
        ("gateway.websocket=false", &["quic"]),
        ("gateway.websocket=true", &["quic", "websocket"]),
        ("gateway.service.nodePort=30044", &["quic", "websocket"]),
        ("gateway.websocketService.enabled=true", &["quic", "websocket"]),
    ] {
        change(more);
        rig.until_none_terminate("hub");
        let key = rig.secret("hub", "game-default", "api-key");
        until(&format!("after {more}, games are given the Service's ports"), || {
            let ports = rig.get("hub", "service/fogline-gateway-public")["spec"]["ports"].take();
            let url = rig.call("POST", "/v1/sessions", &key, "").1["url"].to_string();
            let ports = ports.as_array().unwrap();
            let is_split = more.contains("websocketService");
            let is_right = ports.len() == transports.len() - usize::from(is_split)
                && ports[0]["protocol"] == "UDP"
                && ports.iter().all(|port| url.contains(&format!(":{}/", port["nodePort"])))
                && url.contains("?websocket=") == is_split;
            so(is_right, (url, ports))
        });
        for transport in transports {
            let mut game = Games::run(
                rig,
                1,
                &["play", "--objects=1", "--placement=local", &format!("--transport={transport}")],
            );
            game.until_logged("connected to hub");
            game.keep(0);
        }
    }
    rig.wipe("hub");
    rig.on("hub", "k delete crd --selector app.kubernetes.io/name=fogline");
}

pub fn the_api_server_takes_each_platforms_values(rig: &Rig) {
    let script = "for values in charts/fogline/platforms/*.yaml; do
        helm template fogline charts/fogline --no-hooks --values $values --set gateway.ingress.host=api.example.com,worlds.enabled=true |
            kubectl --context hub apply --dry-run=server --validate=strict --filename -
    done";
    assert_eq!(rig.on("hub", script).matches("horizontalpodautoscaler").count(), 4);
}
