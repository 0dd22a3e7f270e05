//! An EdgeSite's status.

use fogline_protocol::one_line;
use kube::ResourceExt;

use super::{
    bus_state::View,
    credentials::Credentials,
    status::{BUS_DOWN, condition},
};
use crate::{
    plan::Plan,
    resources::{EdgeSite, EdgeSiteStatus},
};

pub(super) fn status(
    site: &EdgeSite,
    view: &View,
    credentials: &Credentials,
    plan: Option<&Plan>,
    is_hub: bool,
) -> EdgeSiteStatus {
    let name = site.name_any();
    let spec = &site.spec;
    let last = site.status.clone().unwrap_or_default();
    let progress = view.progress.get(&name);
    let join_secret = credentials.secrets.get(&name).cloned();
    let url = view.gateways.get(&name).and_then(|status| status.site.as_ref()).map(|site| site.url.as_str());
    let address = url.and_then(|url| url.split('/').nth(2)).map(one_line);
    let workers = progress
        .map_or(last.workers, |progress| progress.pools.values().map(|pool| pool.pods.min(1 << 16)).sum());
    let disconnection = match (progress, &join_secret) {
        _ if spec.revoked && !is_hub => Some(("Revoked", "its credential has been revoked".into())),
        _ if view.is_bus_down => Some(("BusDown", BUS_DOWN.into())),
        _ if is_hub => None,
        (Some(progress), _) if progress.hears_hub => None,
        (Some(progress), _) if progress.generation == 0 => {
            Some(("Joining", "it has yet to hear its first plan".into()))
        }
        (Some(_), _) => Some(("CutOff", "it is heard from, but the hub's plans do not reach it".into())),
        (None, _) if last.applied_generation > 0 => {
            Some(("CutOff", "it is not heard from, and keeps to its last plan".into()))
        }
        (None, Some(secret)) => {
            Some(("NotJoined", format!("install the chart there with the token in the Secret {secret}")))
        }
        (None, None) => Some((
            "NoHubAddress",
            "edges cannot reach the hub: set edgeLink.service.type or edgeLink.publicAddress".to_owned(),
        )),
    };
    let connected = match &disconnection {
        Some((reason, message)) => condition("Connected", false, reason, message),
        None => condition("Connected", true, "Connected", "it hears the hub's plans, and the hub hears it"),
    };
    let unready = disconnection.or_else(|| {
        let (reason, message) = match () {
            () if spec.drained && workers > 0 => ("Draining", "its groups are moving to other sites"),
            () if spec.drained => ("Drained", "it has no workers"),
            () if spec.cordoned => ("Cordoned", "it gets no more groups or workers"),
            () if address.is_none() => ("NoGateway", "no gateway of its is heard from"),
            () if !is_hub && address.as_ref().is_some_and(|address| address.contains(".svc:")) => (
                "NoPublicAddress",
                "games cannot reach it: set gateway.service.type or gateway.publicAddress there",
            ),
            () => return None,
        };
        Some((reason, message.into()))
    });
    let ready = match unready {
        Some((reason, message)) => condition("Ready", false, reason, &message),
        None => condition("Ready", true, "Ready", "it takes groups"),
    };
    let drained = spec.drained && workers == 0 && progress.is_some();
    EdgeSiteStatus {
        join_secret,
        workers,
        address: address.unwrap_or(last.address),
        version: progress.map_or(last.version, |progress| one_line(&progress.version)),
        plan_generation: plan.map_or(last.plan_generation, |plan| plan.generation),
        applied_generation: progress.map_or(last.applied_generation, |progress| progress.generation),
        conditions: vec![
            ready,
            connected,
            condition(
                "Drained",
                drained,
                if drained { "Drained" } else { "NotDrained" },
                "whether it has been drained of every worker",
            ),
        ],
    }
}
