//! Keeps the two ports of the gateway's public Service in step.
//!
//! UDP and TCP have one number there. Helm 3 and client-side apply merge a Service's ports by number alone, so a change
//! can lose or mix up the two. The API server also gives them one node port only when the Service is created.

use k8s_openapi::api::core::v1::{Service, ServicePort};
use kube::ResourceExt;
use serde_json::Value;

use crate::cluster::Cluster;

/// The annotation in which the chart repeats the ports that it means the Service to have.
const MEANT_PORTS: &str = "fogline.dev/ports";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The ports that a Service should have, if it has others.
fn mended_ports(service: &Service) -> Option<Vec<ServicePort>> {
    let mut meant: Vec<ServicePort> = serde_json::from_str(service.annotations().get(MEANT_PORTS)?).ok()?;
    let ports = service.spec.as_ref()?.ports.as_ref()?;
    // Games have been given UDP's node port, so that is the one to keep.
    let udp = ports.iter().find(|port| port.protocol.as_deref() == Some("UDP"));
    let node_port = udp.or(ports.first())?.node_port;
    for port in &mut meant {
        port.node_port = port.node_port.or(node_port);
    }
    (meant != *ports).then_some(meant)
}

/// Client-side apply's record of the Service without TCP's port, if it has that port. A later apply that has only UDP
/// would otherwise remove both by their number, and be refused.
fn last_applied_without_tcp(service: &Service) -> Option<String> {
    let mut last: Value = serde_json::from_str(service.annotations().get(LAST_APPLIED)?).ok()?;
    let ports = last.pointer_mut("/spec/ports")?.as_array_mut().filter(|ports| ports.len() > 1)?;
    ports.truncate(1);
    Some(last.to_string())
}

pub(crate) async fn mend(cluster: &Cluster) {
    let Some(service) = cluster.services.get(&cluster.settings().name_of("gateway-public")) else { return };
    let mut mended = Service::clone(&service);
    if let Some(ports) = mended_ports(&service) {
        tracing::info!("putting the public Service's ports back in step");
        mended.spec.get_or_insert_default().ports = Some(ports);
    }
    if let Some(last_applied) = last_applied_without_tcp(&service) {
        mended.annotations_mut().insert(LAST_APPLIED.into(), last_applied);
    }
    if mended != *service {
        cluster.log_error("mend the public Service", cluster.services.replace_unowned(&mended).await);
    }
}
