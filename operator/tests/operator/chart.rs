//! What the chart renders, and what it refuses.

use std::process::Command;

use fogline_testkit::servers::or_skip;
use serde_json::{Value, json};

use crate::{output, tool};

const EDGE: &str = "role=edge,join.existingSecret=join";

/// `None` without Helm.
fn template(set: &str) -> Option<Result<String, String>> {
    Some(output(Command::new(or_skip(tool("helm"))?).args([
        "template",
        "fogline",
        "charts/fogline",
        "--set",
        set,
    ])))
}

fn objects(set: &str) -> Option<Vec<Value>> {
    Some(parse(&template(set)?.unwrap()))
}

fn parse(yaml: &str) -> Vec<Value> {
    let mut options = serde_saphyr::Options::default();
    options.budget = None;
    serde_saphyr::from_multiple_with_options(yaml, options).unwrap()
}

fn names(objects: &[Value], kind: &str) -> String {
    let of_kind = objects.iter().filter(|object| object["kind"] == kind);
    let mut names: Vec<_> =
        of_kind.map(|object| object["metadata"]["name"].as_str().unwrap().replace("fogline-", "")).collect();
    names.sort();
    names.join(" ")
}

fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    objects
        .iter()
        .find(|object| object["kind"] == kind && object["metadata"]["name"] == format!("fogline-{name}"))
        .unwrap()
}

fn settings(objects: &[Value]) -> Value {
    serde_json::from_str(find(objects, "ConfigMap", "operator")["data"]["settings.json"].as_str().unwrap())
        .unwrap()
}

#[test]
fn with_no_values_it_is_a_guarded_trial_hub_and_the_same_each_time() {
    let Some(hub) = objects("") else { return };
    assert_eq!(template(""), template(""));
    assert_eq!(names(&hub, "Deployment"), "decision gateway ingest nats operator prometheus redis");
    assert_eq!(names(&hub, "NetworkPolicy"), "decision gateway ingest nats operator prometheus redis worker");
    assert_eq!(names(&hub, "PodDisruptionBudget"), "decision gateway ingest operator");
    assert_eq!(
        names(&hub, "Secret") + &names(&objects("operator.watchNodes=false").unwrap(), "ClusterRole"),
        ""
    );
    assert_eq!(
        find(&hub, "ClusterRole", "default-nodes")["rules"],
        json!([{ "apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch"] }])
    );
    let crds =
        hub.iter().filter(|object| object["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep");
    assert_eq!(crds.count(), 3);
    let edge = objects(EDGE).unwrap();
    assert_eq!(
        (names(&edge, "Deployment"), names(&edge, "CustomResourceDefinition")),
        ("gateway nats operator".into(), String::new())
    );
}

#[test]
fn a_new_image_leaves_the_bundled_servers_running() {
    let (Some(old), Some(new)) = (objects(""), objects("image.tag=20261226,networkPolicy.apiFrom=null"))
    else {
        return;
    };
    let is_same = |name| find(&old, "Deployment", name)["spec"] == find(&new, "Deployment", name)["spec"];
    assert_eq!(
        ["nats", "redis", "prometheus", "gateway", "operator"].map(is_same),
        [true, true, true, false, false]
    );
}

#[test]
fn external_servers_replace_the_bundled_ones_and_their_secrets_reach_each_pod() {
    let set = "nats.external.urlSecret=n,nats.external.credsSecret=c,redis.external.url=rediss://r,redis.external.certSecret=rc,\
               prometheus.external.url=https://p,prometheus.external.tokenSecret=t,prometheus.external.caSecret=ca";
    let Some(hub) = objects(set) else { return };
    assert_eq!(names(&hub, "Deployment"), "decision gateway ingest operator");
    let pod = |name| find(&hub, "Deployment", name)["spec"]["template"].clone();
    for (pod, variable, secret) in [
        (settings(&hub)["worker"].clone(), "FOGLINE_NATS_CREDS", "c"),
        (pod("ingest"), "FOGLINE_REDIS_KEY", "rc"),
        (pod("operator"), "FOGLINE_PROMETHEUS_TOKEN", "t"),
        (pod("operator"), "FOGLINE_PROMETHEUS_CA", "ca"),
    ] {
        let mut variables = pod["spec"]["containers"][0]["env"].as_array().unwrap().iter();
        let path = variables.find(|found| found["name"] == variable).unwrap()["value"]
            .as_str()
            .unwrap()
            .replace("/etc/fogline/", "");
        let mut sources = pod["spec"]["volumes"][0]["projected"]["sources"].as_array().unwrap().iter();
        assert_eq!(
            sources.find(|source| source["secret"]["items"][0]["path"] == path).unwrap()["secret"]["name"],
            secret
        );
    }
}

#[test]
fn cert_manager_issues_for_the_public_addresses_and_services_take_their_options() {
    let set = "gateway.publicAddress=play.example.com:443,gateway.tls.certManager.issuer=acme,gateway.service.type=LoadBalancer,\
               gateway.service.port=443,gateway.service.spec.externalTrafficPolicy=Local,gateway.ingress.host=api.example.com,\
               edgeLink.publicAddress=192.0.2.1:7422,edgeLink.tls.certManager.issuer=own";
    let Some(hub) = objects(set) else { return };
    let [gateway, link] = ["gateway-public", "link"].map(|name| &find(&hub, "Certificate", name)["spec"]);
    assert_eq!(
        (&gateway["dnsNames"], &link["ipAddresses"]),
        (&json!(["play.example.com"]), &json!(["192.0.2.1"]))
    );
    for (name, certificate) in [("gateway", gateway), ("nats", link)] {
        assert!(find(&hub, "Deployment", name).to_string().contains(&certificate["secretName"].to_string()));
    }
    let service = &find(&hub, "Service", "gateway-public")["spec"];
    assert_eq!(
        service["ports"],
        json!([{ "name": "quic", "port": 443, "protocol": "UDP", "targetPort": "quic" },
               { "name": "websocket", "port": 443, "protocol": "TCP", "targetPort": "websocket" }])
    );
    assert!(
        service["externalTrafficPolicy"] == "Local"
            && !find(&hub, "Ingress", "gateway").to_string().contains("metrics")
    );
}

#[test]
fn monitoring_is_offered_with_a_teams_own_labels() {
    let set = "monitoring.serviceMonitor.enabled=true,monitoring.serviceMonitor.labels.release=kps,monitoring.dashboards.enabled=true,\
               monitoring.dashboards.namespace=grafana,monitoring.prometheusRule.enabled=true,monitoring.prometheusRule.labels.release=kps,\
               monitoring.prometheusRule.alertLabels.team=games,monitoring.prometheusRule.disabled={FoglineGamesSlow},\
               monitoring.prometheusRule.runbookUrl=https://wiki.example/fogline";
    let Some(hub) = objects(set) else { return };
    let (monitor, rule) = (find(&hub, "ServiceMonitor", "metrics"), find(&hub, "PrometheusRule", "rules"));
    assert!([monitor, rule].iter().all(|object| object["metadata"]["labels"]["release"] == "kps"));
    let (service, wanted) =
        (find(&hub, "Service", "metrics"), monitor["spec"]["selector"]["matchLabels"].as_object().unwrap());
    assert!(wanted.iter().all(|(label, value)| service["metadata"]["labels"][label] == *value));
    assert_eq!(service["spec"]["ports"][0]["name"], monitor["spec"]["endpoints"][0]["port"]);

    let alert = &rule["spec"]["groups"][1]["rules"][1];
    assert_eq!(
        alert["expr"],
        r#"namespace_component:fogline_replicas:count{namespace="default",component!~".*-worker"} < 1"#
    );
    assert_eq!(alert["labels"], json!({ "severity": "critical", "team": "games", "namespace": "default" }));
    assert_eq!(alert["annotations"]["runbook_url"], "https://wiki.example/fogline#foglineservicedown");
    assert!(!rule.to_string().contains("FoglineGamesSlow"));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), rule["spec"].to_string()).unwrap();
    or_skip(tool("promtool"))
        .map(|promtool| output(Command::new(promtool).args(["check", "rules"]).arg(file.path())).unwrap());

    let boards = find(&hub, "ConfigMap", "dashboards");
    assert!(
        boards["metadata"]["namespace"] == "grafana"
            && boards["metadata"]["labels"]["grafana_dashboard"] == "1"
    );
    assert_eq!(
        boards["data"]["fogline-sites.json"],
        std::fs::read_to_string(crate::repository("dashboards/sites.json")).unwrap()
    );
}

#[test]
fn every_limit_can_be_set_and_workers_may_reach_the_trace_receiver() {
    let flags = std::fs::read_to_string(crate::repository("services/game-gateway/src/limits.rs")).unwrap();
    let flags: Vec<_> = flags
        .split("env = \"FOGLINE_MAX_")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap().to_lowercase())
        .collect();
    let camel = |flag: &String| {
        flag.split('_')
            .map(String::from)
            .reduce(|name, word| name + &word[..1].to_uppercase() + &word[1..])
            .unwrap()
    };
    let limits: String =
        flags.iter().map(|flag| format!("gateway.limits.{}=7000000,", camel(flag))).collect();
    let Some(hub) = objects(&(limits + "tracing.endpoint=http://otel.watch:4318,tracing.samplePercent=5"))
    else {
        return;
    };
    let gateway = find(&hub, "Deployment", "gateway").to_string();
    assert!(
        flags.len() > 10
            && flags
                .iter()
                .all(|flag| gateway.contains(&format!("--max-{}=7000000", flag.replace('_', "-"))))
    );
    assert!(
        settings(&hub)["worker"].to_string().contains(r#"{"name":"OTEL_TRACES_SAMPLER_ARG","value":"0.05"}"#)
    );
    assert_eq!(
        find(&hub, "NetworkPolicy", "worker")["spec"]["egress"][2]["ports"],
        json!([{ "port": 4318 }])
    );
}

#[test]
fn replicas_are_left_to_an_autoscaler() {
    let Some(hub) = objects("gateway.autoscaling.enabled=true,decision.replicas=null") else { return };
    let replicas = |name| find(&hub, "Deployment", name)["spec"].get("replicas").cloned();
    assert_eq!(["gateway", "decision", "ingest"].map(replicas), [None, None, Some(json!(1))]);
    assert_eq!(
        find(&hub, "HorizontalPodAutoscaler", "gateway")["spec"]["scaleTargetRef"]["name"],
        "fogline-gateway"
    );
}

#[test]
fn each_component_is_scheduled_by_its_own_values_or_else_by_every_pods() {
    let set = "pods.priorityClassName=low,pods.nodeSelector.pool=shared,nats.replicas=3,nats.priorityClassName=high,worker.nodeSelector.pool=fast,\
               gateway.topologySpreadConstraints[0].maxSkew=2,gateway.topologySpreadConstraints[0].topologyKey=rack,\
               gateway.topologySpreadConstraints[0].whenUnsatisfiable=DoNotSchedule";
    let Some(hub) = objects(set) else { return };
    let nats = &find(&hub, "StatefulSet", "nats")["spec"]["template"]["spec"];
    let gateway = &find(&hub, "Deployment", "gateway")["spec"]["template"]["spec"];
    let worker = &settings(&hub)["worker"]["spec"];
    let placing = |pod: &Value| {
        let spread = &pod["topologySpreadConstraints"][0];
        let affinity = pod["affinity"].as_object().unwrap().keys().next();
        let own = &spread["labelSelector"]["matchLabels"]["app.kubernetes.io/component"];
        json!([pod["priorityClassName"], pod["nodeSelector"]["pool"], spread["topologyKey"], own, affinity])
    };
    assert_eq!(
        placing(nats),
        json!(["high", "shared", "topology.kubernetes.io/zone", "nats", "podAntiAffinity"])
    );
    assert_eq!(placing(gateway), json!(["low", "shared", "rack", "gateway", "podAntiAffinity"]));
    assert_eq!(
        placing(worker),
        json!(["low", "fast", "topology.kubernetes.io/zone", "worker", "podAffinity"])
    );
}

#[test]
fn each_platforms_values_give_both_transports_a_balancer_that_takes_them() {
    let Some(helm) = or_skip(tool("helm")) else { return };
    for (platform, protocols) in
        [("aws", "UDP; TCP"), ("gke", "UDP; TCP"), ("azure", "UDP TCP"), ("openshift", "UDP; TCP")]
    {
        let values = format!("--values=charts/fogline/platforms/{platform}.yaml");
        let hub = parse(
            &output(Command::new(&helm).args(["template", "fogline", "charts/fogline", &values])).unwrap(),
        );
        let balancers = hub.iter().filter(|object| object["spec"]["type"] == "LoadBalancer").map(|service| {
            let ports = service["spec"]["ports"].as_array().unwrap().iter();
            ports.map(|port| port["protocol"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
        });
        assert_eq!(balancers.collect::<Vec<_>>().join("; "), protocols);
        assert_eq!(json!(hub).to_string().contains("65532"), platform != "openshift");
    }
}

#[test]
fn policies_let_in_a_clouds_ingress_unless_they_have_been_narrowed() {
    let api_rule = |set| Some(find(&objects(set)?, "NetworkPolicy", "gateway")["spec"]["ingress"][1].clone());
    let Some(open) = api_rule("gateway.ingress.host=a.example") else { return };
    assert_eq!(open, json!({ "ports": [{ "port": 7700, "protocol": "TCP" }] }));
    let narrowed =
        api_rule("gateway.ingress.host=a.example,networkPolicy.apiFrom[0].ipBlock.cidr=10.0.0.0/8").unwrap();
    assert!(narrowed["from"].is_array() && api_rule("").unwrap()["from"].is_array());
}

#[test]
fn a_fraction_may_be_set_on_the_command_line_and_a_default_pool_removed() {
    let Some(hub) = objects("pools.physics.cpuBudget=0.25,pools.ai=null,games.default.quota.cores=1.5")
    else {
        return;
    };
    let settings = settings(&hub);
    assert_eq!(settings["pools"], json!({ "physics": { "kind": "physics", "cpuBudget": 0.25 } }));
    assert_eq!(settings["games"]["default"]["quota"]["cores"], 1.5);
}

#[test]
fn a_misspelt_or_impossible_value_is_refused_by_name() {
    for (set, named) in [
        ("gatway.replicas=2", "gatway"),
        ("gateway.service.typ=NodePort", "typ"),
        ("gateway.service.spec.externalTraficPolicy=Local", "externalTraficPolicy"),
        ("gateway.replicas=0", "replicas"),
        ("gateway.publicAddress=example.com", "publicAddress"),
        ("gateway.resources.requests.memory=2Gi", "gateway.resources.requests.memory"),
        ("gateway.resources.request.cpu=1", "request"),
        ("gateway.tls.certManager.issuer=acme", "gateway.publicAddress"),
        ("gateway.resources.limits.memory=4GB", "memory"),
        ("worker.resources.limits.cpu=500m", "cpuBudget"),
        ("gateway.limits.requestPerGame=5", "requestPerGame"),
        ("gateway.limits.uploads=0", "uploads"),
        ("tracing.endpoint=collector:4318", "endpoint"),
        (
            "monitoring.prometheusRule.enabled=true,monitoring.prometheusRule.disabled={FoglineSlow}",
            "FoglineSlow",
        ),
        ("nats.replicas=2", "replicas"),
        ("worlds.copies=3", "nats.replicas"),
        ("nats.replicas=3,worlds.enabled=true,worlds.storage.existingClaim=own", "existingClaim"),
        ("gateway.autoscaling.minReplicas=11", "minReplicas"),
        ("gateway.websocket=false,gateway.websocketService.enabled=true", "gateway.websocket"),
        ("role=egde", "role"),
        ("role=edge", "join.token"),
        ("role=edge,join.token=abc", "token"),
        ("pools.physics.maxReplica=3", "maxReplica"),
        ("pools.physics.minReplicas=11", "pools.physics.minReplicas"),
        ("pools.physics.headroomPercent=100", "headroomPercent"),
        ("pools.physics.cpuBudget=0.0001", "pools.physics.cpuBudget"),
        ("pools.physics.template.spec.nodeSelecter.a=b", "nodeSelecter"),
        ("pools.big.maxReplicas=3", "kind"),
        ("games.default.profile.genre=racing", "genre"),
        ("games.My_Game.offloadPercent=5", "My_Game"),
        ("redis.external.caSecret=ca", "redis.external.url"),
        ("prometheus.external.url=prometheus:9090", "prometheus.external.url"),
    ] {
        let Some(outcome) = template(set) else { return };
        assert!(outcome.as_ref().is_err_and(|error| error.contains(named)), "{set}: {:?}", outcome.err());
    }
}
