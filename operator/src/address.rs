//! The address at which a Service is reached from outside its cluster.

use k8s_openapi::api::core::v1::Service;

use crate::cluster::Cluster;

fn join(host: &str, port: i32) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// The host of `HOST:PORT`.
pub(crate) fn host(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']'])
}

/// The address of a Service's first port. `nodes` run its pods, and the node in `last` is kept while it is among them.
fn of_service(service: &Service, nodes: &[String], last: &str) -> Option<String> {
    let spec = service.spec.as_ref()?;
    let port = spec.ports.as_ref()?.first()?;
    match spec.type_.as_deref()? {
        "LoadBalancer" => {
            let ingress = service.status.as_ref()?.load_balancer.as_ref()?.ingress.as_ref()?.first()?;
            Some(join(ingress.hostname.as_ref().or(ingress.ip.as_ref())?, port.port))
        }
        "NodePort" => match nodes.iter().find(|node| *node == host(last)).or(nodes.first()) {
            Some(node) => Some(join(node, port.node_port?)),
            None => (!last.is_empty()).then(|| last.into()),
        },
        _ => Some(join(spec.external_ips.as_ref()?.first()?, port.port)),
    }
}

/// The public address: `given`, or else what the Service shows. It is empty while there is none.
pub(crate) fn public(cluster: &Cluster, given: &str, service: &str, component: &str, last: &str) -> String {
    let found = || {
        let nodes: Vec<_> = cluster
            .pods_of(component)
            .iter()
            .filter_map(|pod| pod.status.as_ref()?.host_ip.clone())
            .collect();
        of_service(&*cluster.services.get(&cluster.settings().name_of(service))?, &nodes, last)
    };
    if given.is_empty() { found().unwrap_or_default() } else { given.into() }
}

/// The entries of the gateways' Secret that have their public addresses: for UDP, and for TCP if that has its own.
pub(crate) fn of_gateway(cluster: &Cluster) -> [(&'static str, String); 2] {
    let settings = cluster.settings();
    let old = cluster.read_secret(&settings.name_of("gateway")).unwrap_or_default();
    [
        ("public-addr", &settings.gateway_address, "gateway-public"),
        ("public-websocket-addr", &settings.websocket_address, "gateway-websocket"),
    ]
    .map(|(entry, given, service)| {
        (entry, public(cluster, given, service, "gateway", old.get(entry).map_or("", String::as_str)))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn each_type_of_service_gives_its_own_address() {
        let address = |kind: &str, ingress: Value, last: &str| {
            let spec = json!({ "type": kind, "ports": [{ "port": 7700, "nodePort": 30700 }] });
            let service = serde_json::from_value(
                json!({ "spec": spec, "status": { "loadBalancer": { "ingress": ingress } } }),
            );
            of_service(&service.unwrap(), &["10.0.0.1".into(), "fd00::2".into()], last).unwrap_or_default()
        };
        assert_eq!(
            address("LoadBalancer", json!([{ "hostname": "lb.example.com" }]), ""),
            "lb.example.com:7700"
        );
        assert_eq!(address("LoadBalancer", json!([]), ""), "");
        assert_eq!(address("NodePort", json!([]), "10.0.0.9:30700"), "10.0.0.1:30700");
        assert_eq!(address("NodePort", json!([]), "[fd00::2]:30700"), "[fd00::2]:30700");
        assert_eq!(address("ClusterIP", json!([]), ""), "");
    }
}
